"""Two scans side by side, linked, on one scale.

The views show copies in SUL. The follow-up's is shifted so that the chosen pair lies at one place in both, which lets
Slicer's own link move them together and leaves the user's volumes where they are.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from TNNMUSegmentLib import Views
from TNNMUSegmentLib.Colours import INVERTED_GREY
from tracersep.colours import NEW_LESION, NOT_COUNTED, OUTLINE, REFERENCE_REGION
from tracersep.contour import Contour
from tracersep.pet.response import TIMEPOINTS, Response
from tracersep.pet.response.pairing import NEW
from tracersep.scene import layouts
from tracersep.scene.nodes import mark_derived, owned_nodes, replace_nodes
from tracersep.scene.segments import add_segment, add_segmentation
from tracersep.scene.settings import store, stored
from tracersep.scene.volumes import add_volume

SHIFT, SCANS, OUTLINES, HANDLES = "responseShift", "responseScans", "responseOutlines", "responseHandles"
"""The parameter node's references. The last three each hold the baseline's node, then the follow-up's."""
ORGANS = ("liver", "aorta")
TOP_SUL = 5.0
FIELD_MM = {"Coronal": 460.0, "Axial": 300.0}
UNPLACED_MM = np.array([0.0, 0.0, -40.0])
"""A region that could not be placed has its handle this far from the other's, or from the middle of the scan."""


def draw(owner: Any, response: Response, selections: Mapping[str, Any], *, keepsScans: bool) -> None:
    """Make the nodes that the views show. With `keepsScans`, the copies and their window stay."""
    if not keepsScans or len(owned_nodes(owner, SCANS)) < 2 or not owner.GetNodeReference(SHIFT):
        remove(owner)
        shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "Response shift")
        scans = [add_volume(getattr(response, key).scan, f"Response: {name}, SUL") for key, name in TIMEPOINTS.items()]
        for scan, selection in zip(scans, selections.values(), strict=True):
            mark_derived(scan, selection.scanNode)
            scan.SetHideFromEditors(True)
            scan.GetDisplayNode().SetAndObserveColorNodeID(INVERTED_GREY)
            scan.GetDisplayNode().AutoWindowLevelOff()
            scan.GetDisplayNode().SetWindowLevelMinMax(0, TOP_SUL)
        for scan, other in zip(scans, scans[::-1], strict=True):
            _passWindowOn(scan.GetDisplayNode(), other.GetDisplayNode().GetID())
        scans[1].SetAndObserveTransformNodeID(shift.GetID())
        replace_nodes(owner, SHIFT, [shift])
        replace_nodes(owner, SCANS, scans)
    scans = list(enumerate(owned_nodes(owner, SCANS)))
    replace_nodes(owner, OUTLINES, [_outlines(response, index, scan) for index, scan in scans])
    replace_nodes(owner, HANDLES, [_handles(response, index, scan) for index, scan in scans])


def remove(owner: Any) -> None:
    for role in (HANDLES, OUTLINES, SCANS, SHIFT):
        replace_nodes(owner, role)


def show(owner: Any, baselineRas: Sequence[float], followupRas: Sequence[float]) -> None:
    """Bring both scans' views to these points, each in its scan's own coordinates."""
    isOpen = f"{Views.RESPONSE_VIEW}baselineAxial" in layouts.shown_tags()
    nodes = [owned_nodes(owner, role) for role in (SCANS, OUTLINES, HANDLES)]
    if not owner.GetNodeReference(SHIFT) or min(map(len, nodes)) < 2 or not Views.arrange(Views.RESPONSE_LAYOUT):
        return
    shift = np.eye(4)
    shift[:3, 3] = np.subtract(baselineRas, followupRas)
    slicer.util.updateTransformMatrixFromArray(owner.GetNodeReference(SHIFT), shift)
    Views.showOverlays(None)
    for key, caption, scan, *overlays in zip(TIMEPOINTS, (_("Baseline"), _("Follow-up")), *nodes, strict=True):
        views = [_showPlane(key, plane, caption, scan, isOpen) for plane in FIELD_MM]
        for overlay in overlays:
            overlay.GetDisplayNode().SetViewNodeIDs([view.GetID() for view in views])
            overlay.SetDisplayVisibility(True)
        for view in views:
            view.JumpSliceByCentering(*baselineRas)
    Views.stylePlanes()
    Views.keepSegmentationsOut(Views.RESPONSE_VIEW)


def movedHandles(owner: Any) -> list[tuple[str, str, list[float]]]:
    """List the scan, organ and own coordinates of each reference region that was dragged since it was drawn."""
    return [
        (key, organ, list(node.GetNthControlPointPosition(index)))
        for key, node in zip(TIMEPOINTS, owned_nodes(owner, HANDLES), strict=False)
        for index, organ in enumerate(ORGANS[: node.GetNumberOfControlPoints()])
        if not np.allclose(node.GetNthControlPointPosition(index), stored(node, "places")[index], atol=0.01)
    ]


def handlePlaces(response: Response, index: int) -> list[list[float]]:
    """Give the liver's and the aorta's centre in the baseline (0) or the follow-up (1)."""
    regions, scan = response.references[index], (response.baseline, response.followup)[index].scan
    anchor = next((each.centre_ras for each in regions.values()), scan.corners_ras().mean(axis=0))
    return [
        list(regions[organ].centre_ras) if organ in regions else (anchor + (1 + n) * UNPLACED_MM).tolist()
        for n, organ in enumerate(ORGANS)
    ]


def _showPlane(key: str, plane: str, caption: str, scan: Any, isOpen: bool) -> Any:
    tag = f"{Views.RESPONSE_VIEW}{key}{plane}"
    logic = layouts.slice_logic(tag)
    view, composite = logic.GetSliceNode(), logic.GetSliceCompositeNode()
    composite.SetBackgroundVolumeID(scan.GetID())
    composite.SetDoPropagateVolumeSelection(False)
    composite.SetLinkedControl(True)
    composite.SetHotLinkedControl(True)
    layouts.set_caption(tag, caption, has_bar=False)  # the bar's selector would give both sides one scan
    if not isOpen:
        view.SetViewGroup(Views.RESPONSE_LAYOUT)
        view.SetOrientation(plane)
        Views.zoom(view, FIELD_MM[plane])
    return view


def _passWindowOn(display: Any, otherId: str) -> None:
    def follow(caller: Any, _event: str) -> None:
        if other := slicer.mrmlScene.GetNodeByID(otherId):
            other.SetWindowLevel(caller.GetWindow(), caller.GetLevel())

    display.AddObserver(vtk.vtkCommand.ModifiedEvent, follow)


def _outlines(response: Response, index: int, scan: Any) -> Any:
    key, name = list(TIMEPOINTS.items())[index]
    node = add_segmentation(f"Response: {name}, pairs", scan)
    store(node, "pairs", True)
    node.GetDisplayNode().SetOpacity2DFill(0)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    for pair in response.pairs:
        finding = getattr(pair, key)
        colour = NOT_COUNTED if not finding.labels else NEW_LESION if pair.status == NEW else OUTLINE
        add_segment(node, Contour(f"Pair {pair.number}", finding.mask), colour)
    for focus in (each for scan, each in response.not_counted if scan == key):
        add_segment(node, Contour(focus.site, focus.mask), NOT_COUNTED)
    for region in response.references[index].values():
        add_segment(node, Contour(region.organ, region.mask), REFERENCE_REGION)
    node.SetDisplayVisibility(False)
    return node


def _handles(response: Response, index: int, scan: Any) -> Any:
    name = f"Response: {list(TIMEPOINTS.values())[index]}, regions"
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    node.SetAndObserveTransformNodeID(scan.GetTransformNodeID())
    store(node, "places", handlePlaces(response, index))
    for organ, place in zip(ORGANS, stored(node, "places"), strict=True):
        node.AddControlPoint(place, organ if organ in response.references[index] else _("drag to the {}").format(organ))
    node.SetFixedNumberOfControlPoints(True)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSelectedColor(*REFERENCE_REGION)
    node.GetDisplayNode().SetTextScale(4)
    node.SetDisplayVisibility(False)
    return node
