"""An ROI box or a segment, as the limit of a search."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.scene.nodes import add_box
from tracersep.scene.segments import contour_from_segment
from tracersep.scene.volumes import NEGLIGIBLE_MM, matrix_between
from tracersep.volume import Volume

BOX_MM = 100.0
Corners = tuple[float, ...]


def searchLimit(regionNode: Any, segmentId: str | None, scanNode: Any) -> tuple[Corners | None, Volume | None]:
    """Return a box or a mask, or neither, in the scan's own coordinates."""
    if regionNode is None:
        return None, None
    if regionNode.IsA("vtkMRMLSegmentationNode"):
        return None, contour_from_segment(regionNode, segmentId or "", scanNode).mask
    if min(regionNode.GetSize()) <= 0:
        raise InputError(_("The box is flat. Drag its handles until it holds the lesion in all three views."))
    objectToNode = slicer.util.arrayFromVTKMatrix(regionNode.GetObjectToNodeMatrix())
    box = Volume(np.ones((1, 1, 1), bool), objectToNode @ np.diag([*regionNode.GetSize(), 1]))  # one big voxel
    toScan = matrix_between(regionNode, scanNode, box)
    if toScan is None:
        raise InputError(_("A warp lies between the box and the PET. Put the box under the PET's transform."))
    box = Volume(box.array, toScan @ box.ijk_to_ras)
    if np.count_nonzero(np.abs(box.axes_mm) > NEGLIGIBLE_MM) == 3:
        return tuple(box.corners_ras()[[0, -1]].ravel().tolist()), None
    return None, box  # a turned box has no two corners that say it all


def segmentNames(regionNode: Any) -> dict[str, str]:
    """Return the segments to choose among, by ID; none for a box."""
    if regionNode is None or not regionNode.IsA("vtkMRMLSegmentationNode"):
        return {}
    segmentation = regionNode.GetSegmentation()
    return {each: segmentation.GetSegment(each).GetName() for each in segmentation.GetSegmentIDs()}


def addBox(centre: list[float]) -> Any:
    node = add_box(_("Search box"), centre, [BOX_MM] * 3)
    node.GetDisplayNode().SetVisibility3D(False)  # its handles would cover the lesion in the MIP
    return node
