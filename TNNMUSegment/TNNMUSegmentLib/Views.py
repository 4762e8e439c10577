"""What the slice views show: the three planes, fused where there is a CT, and methods side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from TNNMUSegmentLib import Mip, Segments
from TNNMUSegmentLib.Colours import INVERTED_GREY, colourScan
from TNNMUSegmentLib.Records import lesionNodes, readRecords
from tracersep.pet import METHODS
from tracersep.pet.response import TIMEPOINTS
from tracersep.scene import layouts
from tracersep.scene.segments import in_one_change
from tracersep.scene.settings import store, stored
from tracersep.scene.volumes import moved_points

PLANES = {"Red": ("Axial", "#F34A33"), "Green": ("Coronal", "#6EB04B"), "Yellow": ("Sagittal", "#EDD54C")}
METHOD_VIEW, COMPONENT_VIEW, SCORES_VIEW = "TNNMUMethod", "TNNMUComponents", "TNNMUScores"
RESPONSE_VIEW = "TNNMUResponse"
REVIEW_LAYOUT, COMPONENTS_LAYOUT, RESPONSE_LAYOUT = 7400, 7401, 7402
METHODS_LAYOUT = 7410  # plus the number of views
FORMAT_1_LAYOUTS = range(7451, 7472)
"""A view for each component, too wide for a laptop. A scene that was saved in one opens in the three planes."""
RENAL_LAYOUTS = range(7500, 7600)
READERS_ROLE = "TracerSep.readers"
MOST_COLUMNS = 3
FUSION_OPACITY = 0.55
CHEST_MM, CLOSE_UP_MM = 320.0, 110.0


def descriptions() -> dict[int, str]:
    """Describe every layout, by its number."""
    axial, coronal, sagittal = (layouts.slice_view(tag, tag[0], *look) for tag, look in PLANES.items())
    planes = layouts.column(axial, layouts.row(coronal, sagittal))
    review = layouts.beside(planes, layouts.three_d_view(Mip.VIEW, "MIP"))
    montage = layouts.slice_view(COMPONENT_VIEW, _("Components"), "Axial")
    described = dict.fromkeys([REVIEW_LAYOUT, *FORMAT_1_LAYOUTS], review)
    described[COMPONENTS_LAYOUT] = layouts.beside(montage, layouts.plot_view(SCORES_VIEW, _("Scores")))
    pairs = [(f"{RESPONSE_VIEW}{key}{plane}", plane) for plane in ("Coronal", "Axial") for key in TIMEPOINTS]
    described[RESPONSE_LAYOUT] = layouts.grid([layouts.slice_view(tag, plane[0], plane) for tag, plane in pairs], 2)
    for count in range(1, len(METHODS) + 2):
        views = [layouts.slice_view(f"{METHOD_VIEW}{index}", str(index + 1), "Axial") for index in range(count)]
        described[METHODS_LAYOUT + count] = layouts.grid(views, 2 if count == 4 else min(count, MOST_COLUMNS))
    return described


def arrange(number: int) -> bool:
    """Switch to one of the layouts. False where Slicer has no window."""
    releaseSegmentations()
    return layouts.show_layout(number, descriptions()[number])


def restore() -> None:
    """Put back what a saved scene does not hold."""
    layouts.style_views()
    for node in lesionNodes():
        _showStatuses(node)
    Mip.restore()
    stylePlanes()


def followLayout() -> None:
    """Keep this patient's outlines out of the other module's views, which show another."""
    if slicer.app.layoutManager().layout in RENAL_LAYOUTS:
        showOverlays(None)
    Mip.refresh()
    stylePlanes()


def stylePlanes() -> None:
    """Put white round an inverted grey PET in our layouts, and give the planes back their usual look in others."""
    manager = slicer.app.layoutManager()
    for tag in layouts.shown_tags():
        if tag.startswith((*PLANES, METHOD_VIEW, RESPONSE_VIEW)) and (widget := manager.sliceWidget(tag)):
            display = widget.sliceLogic().GetBackgroundLayer().GetVolumeDisplayNode()
            isWhite = manager.layout in layouts.OUR_LAYOUTS and display and display.GetColorNodeID() == INVERTED_GREY
            widget.sliceView().setBackgroundColor(qt.QColor("white" if isWhite else "black"))
            if tag in ("Green", "Yellow"):  # too narrow for their corner labels, which the axial view has in full
                widget.sliceView().cornerAnnotation().SetVisibility(manager.layout != REVIEW_LAYOUT)


def isComparing() -> bool:
    return f"{METHOD_VIEW}0" in layouts.shown_tags()


def isOnScreen(scanNode: Any) -> bool:
    """Tell whether the layout shows this scan: in a plane, in a comparison or as components."""
    return isInPlanes(scanNode) or isComparing() or COMPONENT_VIEW in layouts.shown_tags()


def isInPlanes(volumeNode: Any) -> bool:
    """Tell whether one of the three planes is on screen with this volume in it."""
    composites = [layouts.slice_logic(tag).GetSliceCompositeNode() for tag in PLANES if tag in layouts.shown_tags()]
    shown = [(each.GetBackgroundVolumeID(), each.GetForegroundVolumeID()) for each in composites]
    return volumeNode is not None and any(volumeNode.GetID() in layers for layers in shown)


def showScan(scanNode: Any, ctNode: Any, top: float) -> None:
    """Put a PET, over its CT if it has one, in the three planes, and hide what belongs to other scans."""
    colourScan(scanNode, ctNode, top)
    for composite in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        if composite.GetLayoutName() in PLANES or composite.GetLayoutName().startswith(METHOD_VIEW):
            setLayers(composite, ctNode or scanNode, scanNode if ctNode else None)
    showOverlays(scanNode)
    stylePlanes()


def showOverlays(scanNode: Any) -> None:
    """Show this scan's lesions, readers and MIP, and no other's. None hides them all."""
    for node, itsScan in lesionNodes().items():
        node.SetDisplayVisibility(scanNode is not None and itsScan is scanNode)
        if itsScan is scanNode:
            _showStatuses(node)
    for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if readers := node.GetNodeReference(READERS_ROLE):
            readers.SetDisplayVisibility(node is scanNode)
    Mip.showOnly(scanNode)


def showReview(scanNode: Any, ctNode: Any, top: float, lesionNode: Any) -> None:
    """Show the three planes, and the lesions' surfaces in the MIP."""
    if not arrange(REVIEW_LAYOUT):
        return
    showScan(scanNode, ctNode, top)
    Mip.show(scanNode)
    if lesionNode:
        with in_one_change(lesionNode):
            lesionNode.CreateClosedSurfaceRepresentation()
    for tag, (orientation, _colour) in PLANES.items():
        layouts.slice_logic(tag).GetSliceNode().SetOrientation(orientation)
        layouts.slice_logic(tag).FitSliceToBackground()
    if ctNode:  # which may cover only a part of the PET
        bounds = np.zeros((2, 6))
        for node, each in zip((scanNode, ctNode), bounds, strict=True):
            node.GetRASBounds(each)
        shared = (bounds[:, ::2].max(axis=0) + bounds[:, 1::2].min(axis=0)) / 2
        layouts.slice_logic("Red").GetSliceNode().JumpSliceByOffsetting(*shared)


def zoomToChest() -> None:
    for view in filter(None, (layouts.view_node(tag, "vtkMRMLSliceNode") for tag in PLANES)):
        zoom(view, min(*view.GetFieldOfView()[:2], CHEST_MM))


def showMethods(nodes: Sequence[Any]) -> None:
    """Give each comparison node a view, linked to the others. `showScan` gives them their images."""
    if not arrange(METHODS_LAYOUT + len(nodes)):
        return
    for index, node in enumerate(nodes):
        logic = layouts.slice_logic(f"{METHOD_VIEW}{index}")
        view = logic.GetSliceNode()
        layouts.set_caption(view.GetLayoutName(), stored(node, "method"))
        view.SetLayoutLabel(str(index + 1))  # format 1 had the method there, cut to three letters
        view.SetViewGroup(METHODS_LAYOUT)  # linked views follow only their own group
        view.SetOrientationToAxial()
        logic.GetSliceCompositeNode().SetLinkedControl(True)
        logic.GetSliceCompositeNode().SetHotLinkedControl(True)
        node.GetDisplayNode().SetViewNodeIDs([view.GetID()])
    keepSegmentationsOut(METHOD_VIEW)


def zoomMethods(reachMm: float) -> None:
    """Show a close-up in their views, which holds all that lies this near its centre."""
    for tag in layouts.shown_tags():
        if tag.startswith(METHOD_VIEW):
            zoom(layouts.view_node(tag, "vtkMRMLSliceNode"), max(CLOSE_UP_MM, 2.2 * reachMm))


def keepSegmentationsOut(prefix: str) -> None:
    """Keep segmentations from covering the views whose tags begin so. They show in every view unless told otherwise."""
    views = slicer.util.getNodesByClass("vtkMRMLAbstractViewNode")
    others = [view.GetID() for view in views if not view.GetLayoutName().startswith(prefix)]
    for display in slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode"):
        if display.GetNumberOfViewNodeIDs() == 0:
            display.SetViewNodeIDs(others)
            store(display, "isKeptOut", True)


def releaseSegmentations() -> None:
    """Undo `keepSegmentationsOut`."""
    for display in slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode"):
        if stored(display, "isKeptOut"):
            display.RemoveAllViewNodeIDs()
            store(display, "isKeptOut", False)


def jumpTo(ras: Sequence[float], scanNode: Any) -> None:
    """Bring this module's slice views to a point of the scan. The axial keeps its frame."""
    point = moved_points(ras, scanNode, None)[0]
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        tag = view.GetLayoutName()
        if tag == "Red" and _isInFrame(view, point):
            view.JumpSliceByOffsetting(*point)
        elif tag.startswith((*PLANES, METHOD_VIEW)):
            view.JumpSliceByCentering(*point)


def crossing() -> list[float]:
    """Return where the sagittal, coronal and axial views cross, in world coordinates."""
    views = [layouts.view_node(tag, "vtkMRMLSliceNode") for tag in ("Yellow", "Green", "Red")]
    return [view.GetSliceToRAS().GetElement(axis, 3) for axis, view in enumerate(views)]


def _showStatuses(lesionNode: Any) -> None:
    """Draw the lesions that count. While a scene loads, the segment selector in a view's bar can hide them all."""
    with in_one_change(lesionNode):
        for segmentId, record in readRecords(lesionNode).items():
            if lesionNode.GetSegmentation().GetSegment(segmentId):
                Segments.showStatus(lesionNode, segmentId, record.status)


def _isInFrame(view: Any, point: Sequence[float]) -> bool:
    pixel = np.linalg.pinv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())) @ [*point, 1]
    return all(0 <= pixel[axis] < view.GetDimensions()[axis] for axis in (0, 1))


def setLayers(composite: Any, background: Any, foreground: Any) -> None:
    composite.SetBackgroundVolumeID(background.GetID())
    composite.SetForegroundVolumeID(foreground.GetID() if foreground else None)
    composite.SetForegroundOpacity(FUSION_OPACITY)
    composite.SetClipToBackgroundVolume(False)  # the CT may cover less than the PET


def zoom(view: Any, extentMm: float) -> None:
    """Show this much along the view's shorter side."""
    width, height, _depth = view.GetDimensions()
    pixelMm = extentMm / max(min(width, height), 1)
    view.SetFieldOfView(width * pixelMm, height * pixelMm, view.GetFieldOfView()[2])
