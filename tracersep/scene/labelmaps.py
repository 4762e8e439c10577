"""The images behind a segmentation's segments, and sharing them among many.

Slicer draws each image through a pipeline of its own, and renews them all at every change. With an image for each
of 200 lesions, a step through the table took a second, and saving the scene over a minute.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from scipy import ndimage
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from tracersep.volume import Volume

LABELMAP = "Binary labelmap"
MANY_SEGMENTS = 25
"""Up to here, a small image for each segment is the quicker to change."""


def image_from_labels(labels: Volume) -> Any:
    image, array = slicer.vtkOrientedImageData(), labels.array
    image.SetDimensions(*array.shape[::-1])
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(labels.ijk_to_ras))
    image.GetPointData().SetScalars(numpy_to_vtk(array.astype(np.result_type(array, np.uint8)).ravel(), deep=True))
    return image


def labels_from_image(image: Any) -> Volume:
    """Return a view of the image's voxels."""
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    ijk_to_ras = slicer.util.arrayFromVTKMatrix(matrix)
    if image.IsEmpty() or image.GetPointData().GetScalars() is None:
        return Volume(np.zeros((0, 0, 0), np.uint8), ijk_to_ras)
    ijk_to_ras[:, 3] = ijk_to_ras @ [*image.GetExtent()[::2], 1]  # a labelmap's indices need not start at zero
    return Volume(vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]), ijk_to_ras)


def has_many_labelmaps(segmentation: Any) -> bool:
    """Tell whether there are many segments, each of which is a mask."""
    return segmentation.GetNumberOfSegments() > MANY_SEGMENTS and segmentation.GetSourceRepresentationName() == LABELMAP


def masks_in(image: Any) -> dict[int, Volume]:
    """Return the trimmed mask of each label that has voxels, in one pass over the image."""
    labels = labels_from_image(image)
    array = labels.array if labels.array.dtype.kind in "iu" else labels.array.astype(int)
    boxes = enumerate(ndimage.find_objects(array) if array.size else (), 1)
    return {label: labels.crop(box).like(array[box] == label) for label, box in boxes if box}


def separate_labelmaps(segmentation: Any) -> None:
    """Give each of many segments a small image of its own, in which it is quick to replace. No voxel changes."""
    if has_many_labelmaps(segmentation):
        for segment, mask in _masks(segmentation).items():
            segment.AddRepresentation(LABELMAP, image_from_labels(mask) if mask else slicer.vtkOrientedImageData())
            segment.SetLabelValue(1)


def share_labelmaps(segmentation: Any) -> None:
    """Put many segments into as few images as their overlaps allow. No voxel changes, and the surfaces stay.

    Slicer's `CollapseBinaryLabelmaps` does the same, with a pass over the whole image for each segment.
    """
    if not has_many_labelmaps(segmentation) or (image_count := segmentation.GetNumberOfLayers()) == 1:
        return
    masks = _masks(segmentation)
    if not any(masks.values()) or not (grid := _common_grid(list(filter(None, masks.values())))):
        return
    layers: list[NDArray] = []
    depths = list(_lay(list(masks.values()), grid, layers))
    if len(layers) < image_count:
        shared = [image_from_labels(grid.like(each)) for each in layers]
        for label, (segment, depth) in enumerate(zip(masks, depths, strict=True), 1):
            segment.AddRepresentation(LABELMAP, shared[depth])
            segment.SetLabelValue(label)


def _masks(segmentation: Any) -> dict[Any, Volume | None]:
    """Return each segment's mask; None for an empty one."""
    segments = list(map(segmentation.GetSegment, segmentation.GetSegmentIDs()))
    images = {image: masks_in(image) for image in {each.GetRepresentation(LABELMAP) for each in segments}}
    return {each: images[each.GetRepresentation(LABELMAP)].get(each.GetLabelValue()) for each in segments}


def _common_grid(masks: list[Volume]) -> Volume | None:
    """Return empty voxels that just hold these masks; None unless they all lie on one lattice."""
    first = masks[0]
    starts = first.to_index([each.ijk_to_ras[:3, 3] for each in masks])
    is_parallel = np.allclose([each.axes_mm for each in masks], first.axes_mm, rtol=0, atol=1e-5)
    if not is_parallel or not np.allclose(starts, starts.round(), rtol=0, atol=0.01):
        return None
    low, high = starts.round().min(axis=0), (starts.round() + [each.array.shape for each in masks]).max(axis=0)
    ijk_to_ras = first.ijk_to_ras.copy()
    ijk_to_ras[:3, 3] = first.to_ras(low)
    return Volume(np.broadcast_to(False, (high - low).astype(int)), ijk_to_ras)


def _lay(masks: list[Volume | None], grid: Volume, layers: list[NDArray]) -> Iterator[int]:
    """Write each mask's number, from 1, into the first layer that has room for it, and yield which that is."""
    for label, mask in enumerate(masks, 1):
        if mask is None:
            yield 0
            continue
        start = grid.to_index(mask.ijk_to_ras[:3, 3]).round().astype(int)
        box = tuple(map(slice, start, start + mask.array.shape))
        depth = next((n for n, layer in enumerate(layers) if not layer[box][mask.array].any()), len(layers))
        if depth == len(layers):
            layers.append(np.zeros(grid.array.shape, np.min_scalar_type(len(masks))))
        layers[depth][box][mask.array] = label
        yield depth
