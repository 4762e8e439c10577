"""Volume nodes to and from `Volume`, and positions between nodes that lie under different transforms.

A node's *own* coordinates are those of its file, before any parent transform. Analysing a scan in its own
coordinates gives the command line's numbers; everything else is brought there with `frame=scan_node`.
A `frame` of None is the world, as the views show it.
"""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike, NDArray

from tracersep.errors import InputError
from tracersep.volume import Volume

NEGLIGIBLE_MM = 0.5
"""The DICOM module puts a series under a warp as soon as its slice positions are rounded by over 0.001 mm."""


def volume_from_node(node: Any) -> Volume:
    """Return a scalar volume in its own coordinates. The array is a view of the node's voxels."""
    image = node.GetImageData()
    if image is None or image.GetNumberOfPoints() == 0:
        raise InputError("The selected volume is empty. Load the scan again.")
    ijk_to_ras = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(ijk_to_ras)
    return Volume(slicer.util.arrayFromVolume(node), slicer.util.arrayFromVTKMatrix(ijk_to_ras))


def add_volume(volume: Volume, name: str) -> Any:
    """Add a scalar volume node with a copy of the voxels."""
    is_storable = volume.array.dtype not in (np.bool_, np.int64, np.uint64)
    array = np.ascontiguousarray(volume.array, None if is_storable else np.float32)
    return slicer.util.addVolumeFromArray(array, volume.ijk_to_ras, name)


def dicom_files(node: Any) -> tuple[Path, ...]:
    """Return the files behind a node that the DICOM module loaded; none unless the database still has them all."""
    uids = (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    if not uids or not slicer.dicomDatabase or not slicer.dicomDatabase.isOpen:
        return ()
    files = tuple(Path(slicer.dicomDatabase.fileForInstance(uid)) for uid in dict.fromkeys(uids))
    return files if all(file.is_file() for file in files) else ()


def transform_between(node: Any, frame: Any) -> Any:
    """Return the VTK transform from one node's own coordinates to another's. It may be a warp."""
    transform = vtk.vtkGeneralTransform()
    parents = [each.GetParentTransformNode() if each else None for each in (node, frame)]
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, transform)
    return transform


def matrix_between(node: Any, frame: Any, block: Volume | None = None) -> NDArray[np.float64] | None:
    """Return that as a 4 x 4 matrix; None for a warp, unless it is nearly linear over `block`, a part of the node."""
    linear = vtk.vtkTransform()
    if slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform_between(node, frame), linear):
        return slicer.util.arrayFromVTKMatrix(linear.GetMatrix())
    if block is None:
        return None
    points = block.to_ras(list(product(*(np.linspace(-0.5, size - 0.5, 5) for size in block.array.shape))))
    before, after = (np.c_[each, np.ones(len(points))] for each in (points, moved_points(points, node, frame)))
    for matrix in (np.eye(4), np.linalg.lstsq(before, after)[0].T):
        if np.abs(before @ matrix.T - after).max() < NEGLIGIBLE_MM:
            return matrix
    return None


def placing_transform(volume_node: Any) -> Any:
    """Return the transform under which to put what belongs to a volume, or None.

    It is the volume's parent, but for a negligible warp: the Segment Editor cannot paint under any warp.
    """
    parent = volume_node.GetParentTransformNode()
    if parent is None or parent.IsLinear():
        return parent
    matrix = matrix_between(volume_node, parent, volume_from_node(volume_node))
    return parent.GetParentTransformNode() if matrix is not None and np.array_equal(matrix, np.eye(4)) else parent


def place_with(node: Any, volume_node: Any) -> None:
    """Make a node share a volume's own coordinates."""
    transform = placing_transform(volume_node)
    node.SetAndObserveTransformNodeID(transform.GetID() if transform else None)


def moved_points(points: ArrayLike, node: Any, frame: Any) -> NDArray[np.float64]:
    """Move points (n, 3) from one node's own coordinates to another's."""
    transform = transform_between(node, frame)
    return np.reshape([transform.TransformPoint(point) for point in np.reshape(points, (-1, 3)).tolist()], (-1, 3))
