"""Segments to and from masks. See `volumes` for what `frame` means."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from typing import Any

import numpy as np
import slicer
import vtk

from tracersep.contour import Contour, trimmed
from tracersep.errors import InputError
from tracersep.scene.labelmaps import (
    LABELMAP,
    MANY_SEGMENTS,
    has_many_labelmaps,
    image_from_labels,
    labels_from_image,
    masks_in,
)
from tracersep.scene.volumes import matrix_between, place_with, transform_between
from tracersep.volume import Volume


def add_segmentation(name: str, volume_node: Any) -> Any:
    """Add an empty segmentation on a volume's grid and under its transform, so that the two share coordinates."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    place_with(node, volume_node)
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume_node)
    return node


@contextmanager
def in_one_change(node: Any) -> Iterator[None]:
    """Let Slicer hear of the block's changes to a segmentation once. It lists every segment anew at each."""
    with ExitStack() as stack:
        for each in filter(None, (node.GetDisplayNode(), node)):
            stack.enter_context(slicer.util.NodeModify(each))
        yield


def add_segment(node: Any, contour: Contour, colour: Sequence[float]) -> str:
    """Add a mask, given in the node's own coordinates, and return its ID. It erases nothing that it overlaps."""
    segment = slicer.vtkSegment()
    segment.SetName(contour.name)
    segment.SetColor(*colour)
    segment.AddRepresentation(LABELMAP, _labelmap(contour.mask))
    segmentation = node.GetSegmentation()
    if not segmentation.AddSegment(segment):
        raise InputError(f"'{node.GetName()}' cannot take a new segment. Make its source a binary labelmap.")
    return segmentation.GetSegmentIdBySegment(segment)


def set_segment_mask(node: Any, segment_id: str, mask: Volume) -> None:
    """Replace a segment's voxels with a mask in the node's own coordinates. Other segments keep theirs."""
    if not has_many_labelmaps(node.GetSegmentation()):  # else Slicer does so only at an overlap
        node.GetSegmentation().SeparateSegmentLabelmap(segment_id)
    if mask.array.any():
        slicer.vtkSlicerSegmentationsModuleLogic.SetBinaryLabelmapToSegment(_labelmap(mask), node, segment_id)
    else:  # an empty labelmap makes VTK log errors
        node.GetSegmentation().ClearSegment(segment_id)


def contour_from_segment(node: Any, segment_id: str, frame: Any = None) -> Contour:
    """Return a segment on its own grid, trimmed, in the coordinates of `frame`. Parent transforms count, warps too."""
    segment = node.GetSegmentation().GetSegment(segment_id)
    if segment is None:
        raise InputError(f"The segment is no longer in '{node.GetName()}'. Choose another.")
    image = slicer.vtkOrientedImageData()
    if not node.CreateBinaryLabelmapRepresentation() or not node.GetBinaryLabelmapRepresentation(segment_id, image):
        raise InputError(f"'{segment.GetName()}' has no voxels. Convert it to a binary labelmap in Segmentations.")
    mask = _mask(image)
    to_frame = matrix_between(node, frame, mask) if mask.array.size else np.eye(4)
    if to_frame is None:
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, transform_between(node, frame))
        return Contour(segment.GetName(), _mask(image))
    return Contour(segment.GetName(), Volume(mask.array, to_frame @ mask.ijk_to_ras))


class SegmentReader:
    """Segments' masks in the coordinates of `frame`, each put through `convert` only when it has changed or moved."""

    def __init__(self, frame: Any, convert: Callable[[Volume], Volume]) -> None:
        self.frame, self._convert = frame, convert
        self._read: dict[tuple[str, str], tuple[Any, Volume]] = {}
        self._contents: dict[int, dict[int, Any]] = {}

    def mask(self, node: Any, segment_id: str) -> Volume:
        key, version = (node.GetID(), segment_id), self._version(node, segment_id)
        if key not in self._read or self._read[key][0] != version:
            self._read[key] = version, self._convert(contour_from_segment(node, segment_id, self.frame).mask)
        return self._read[key][1]

    def remember(self, node: Any, segment_id: str, converted: Volume) -> None:
        """Take the mask that was just written to a segment as read."""
        self._read[node.GetID(), segment_id] = self._version(node, segment_id), converted

    def _version(self, node: Any, segment_id: str) -> list[Any]:
        segmentation = node.GetSegmentation()
        segment = segmentation.GetSegment(segment_id)
        source = segment.GetRepresentation(segmentation.GetSourceRepresentationName())
        parents = [each and each.GetParentTransformNode() for each in (node, self.frame)]
        if has_many_labelmaps(segmentation):  # which share an image: it changes with any of them
            voxels = self._contents_of(source).get(segment.GetLabelValue())
        else:
            voxels = source and source.GetMTime(), segment.GetLabelValue()
        return [voxels, *(each and (each.GetID(), each.GetTransformToWorldMTime()) for each in parents)]

    def _contents_of(self, image: Any) -> dict[int, Any]:
        """Describe each label's voxels, in terms that do not depend on what else the image holds."""
        time = image.GetMTime()  # no two images have the same
        if time not in self._contents:
            if len(self._contents) > len(self._read) + MANY_SEGMENTS:
                self._contents.clear()
            self._contents[time] = {
                label: (mask.ijk_to_ras.round(3).tolist(), mask.array.shape, zlib.crc32(mask.array.data))
                for label, mask in masks_in(image).items()
            }
        return self._contents[time]


def segment_edits() -> list[tuple[Any, int]]:
    """List each (node, event) pair by which a segment can change or move. Undo and Redo fire SegmentModified."""
    kind = slicer.vtkSegmentation
    events = [kind.SourceRepresentationModified, kind.SegmentModified, kind.SegmentAdded, kind.SegmentRemoved]
    events.append(slicer.vtkMRMLTransformableNode.TransformModifiedEvent)
    return list(product(slicer.util.getNodesByClass("vtkMRMLSegmentationNode"), events))


def segment_tag(segment: Any, name: str) -> str | None:
    value = vtk.reference("")
    return str(value) if segment.GetTag(name, value) else None


def open_segment_editor(node: Any, volume_node: Any, segment_id: str | None = None) -> None:
    """Switch to the Segment Editor, set so that painting one segment erases no other."""
    module = slicer.util.getModuleWidget("SegmentEditor")
    module.selectParameterNode()
    editor = module.editor
    editor.setSegmentationNode(node)
    editor.setSourceVolumeNode(volume_node)
    editor.mrmlSegmentEditorNode().SetOverwriteMode(slicer.vtkMRMLSegmentEditorNode.OverwriteNone)
    if segment_id:
        editor.setCurrentSegmentID(segment_id)
    # Last: entered empty, the editor takes the scene's first segmentation and puts some volume into every view.
    slicer.util.selectModule("SegmentEditor")


def _labelmap(mask: Volume) -> Any:
    return image_from_labels(trimmed(mask))


def _mask(image: Any) -> Volume:
    return trimmed(labels_from_image(image))
