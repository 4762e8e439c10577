"""What the views show: fused slices with a MIP, methods side by side, and a lesion's components."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from TNNMUSegmentLib.Review import lesionNodes
from tracersep.colours import colour
from tracersep.pet import METHODS, Component
from tracersep.pet.parameters import MOST_COMPONENTS
from tracersep.scene import layouts
from tracersep.scene.charts import Series, fill_chart
from tracersep.scene.nodes import remove_node
from tracersep.scene.settings import store, stored
from tracersep.scene.volumes import add_volume, moved_points, place_with

PLANES = {"Red": ("Axial", "#F34A33"), "Green": ("Coronal", "#6EB04B"), "Yellow": ("Sagittal", "#EDD54C")}
MIP_VIEW, SCORES_VIEW = "TNNMUMip", "TNNMUScores"
METHOD_VIEW, COMPONENT_VIEW = "TNNMUMethod", "TNNMUComponent"
REVIEW_LAYOUT = 7400
FIRST_LAYOUT = {METHOD_VIEW: 7410, COMPONENT_VIEW: 7450}  # plus the number of views
MIP_ROLE = "TracerSep.mip"
INVERTED_GREY, PET_COLOURS = "vtkMRMLColorTableNodeInvertedGrey", "vtkMRMLPETProceduralColorNodePET-HotMetalBlue"
"""Slicer's PET-Heat is full yellow from a third of its range, so that blood and liver would look like tumour."""
SOFT_TISSUE_HU = (-160, 240)
CHEST_MM, CLOSE_UP_MM = 360.0, 160.0
MIP_DARKEST = 0.7
"""Short of black, or the uptake in front of a lesion would hide its surface."""


def reviewLayout() -> str:
    axial, coronal, sagittal = (layouts.slice_view(tag, tag[0], *look) for tag, look in PLANES.items())
    return layouts.column(layouts.row(axial, layouts.three_d_view(MIP_VIEW, "MIP")), layouts.row(coronal, sagittal))


def galleryLayout(prefix: str, count: int) -> str:
    views = [layouts.slice_view(f"{prefix}{index}", str(index + 1), "Axial") for index in range(count)]
    width = math.ceil(math.sqrt(count))
    grid = layouts.column(*(layouts.row(*views[first : first + width]) for first in range(0, count, width)))
    return layouts.beside(grid, layouts.plot_view(SCORES_VIEW, "S")) if prefix == COMPONENT_VIEW else grid


def descriptions() -> dict[int, str]:
    """Every layout by its number."""
    galleries = {
        FIRST_LAYOUT[prefix] + count: galleryLayout(prefix, count)
        for prefix, most in ((METHOD_VIEW, len(METHODS) + 1), (COMPONENT_VIEW, MOST_COMPONENTS))
        for count in range(1, most + 1)
    }
    return {REVIEW_LAYOUT: reviewLayout(), **galleries}


def isComparing() -> bool:
    return f"{METHOD_VIEW}0" in layouts.shown_tags()


def isInPlanes(volumeNode: Any) -> bool:
    """Whether one of the three planes is on screen with this volume in it."""
    composites = [layouts.slice_logic(tag).GetSliceCompositeNode() for tag in PLANES if tag in layouts.shown_tags()]
    shown = [(each.GetBackgroundVolumeID(), each.GetForegroundVolumeID()) for each in composites]
    return volumeNode is not None and any(volumeNode.GetID() in layers for layers in shown)


def showScan(scanNode: Any, ctNode: Any, top: float) -> None:
    """Put a PET, over its CT if it has one, in the three planes, and hide what belongs to other scans."""
    display = scanNode.GetDisplayNode()
    if not stored(scanNode, "isWindowed"):  # once only: after that the window is the user's
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(0, top)
        store(scanNode, "isWindowed", True)
    if ctNode and ctNode.GetDisplayNode().GetAutoWindowLevel():  # which makes soft tissue too pale to carry colours
        ctNode.GetDisplayNode().AutoWindowLevelOff()
        ctNode.GetDisplayNode().SetWindowLevelMinMax(*SOFT_TISSUE_HU)
    display.SetAndObserveColorNodeID(PET_COLOURS if ctNode else INVERTED_GREY)
    for composite in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        if composite.GetLayoutName() in PLANES or composite.GetLayoutName().startswith(METHOD_VIEW):
            _setLayers(composite, ctNode or scanNode, scanNode if ctNode else None)
    for node, itsScan in lesionNodes().items():
        node.SetDisplayVisibility(itsScan is scanNode)
    for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if mip := node.GetNodeReference(MIP_ROLE):
            mip.SetVisibility(mip.GetDisplayableNode() is scanNode)


def showReview(scanNode: Any, ctNode: Any, top: float, lesionNode: Any) -> None:
    """Three planes, and the lesions' surfaces in a maximum intensity projection that can be turned."""
    releaseSegmentations()
    if not layouts.show_layout(REVIEW_LAYOUT, reviewLayout()):
        return
    isFirstTime = _mip(scanNode) is None
    view = layouts.view_node(MIP_VIEW, "vtkMRMLViewNode")
    if isFirstTime:
        _addMip(scanNode, view, top)
    showScan(scanNode, ctNode, top)
    if lesionNode:
        lesionNode.CreateClosedSurfaceRepresentation()
    _faceFront(view, scanNode)
    for tag in PLANES:
        layouts.slice_logic(tag).FitSliceToBackground()


def zoomToChest() -> None:
    for view in filter(None, (layouts.view_node(tag, "vtkMRMLSliceNode") for tag in PLANES)):
        _zoom(view, min(*view.GetFieldOfView()[:2], CHEST_MM))


def showMethods(nodes: Sequence[Any]) -> None:
    """One linked view per comparison node. `showScan` gives them their images."""
    views = _showGallery(METHOD_VIEW, [stored(node, "method") for node in nodes], CLOSE_UP_MM)
    _keepSegmentationsOut(exempt=nodes)
    for node, view in zip(nodes, views, strict=False):
        node.GetDisplayNode().SetViewNodeIDs([view.GetID()])


def showComponents(components: Sequence[Component], scanNode: Any) -> list[Any]:
    """Each component in a linked view, beside a chart of their scores. Returns the nodes that it adds."""
    releaseSegmentations()
    extentMm = float(np.ptp(components[0].image.corners_ras(), axis=0).max())
    views = _showGallery(COMPONENT_VIEW, [str(number + 1) for number in range(len(components))], extentMm)
    nodes = []
    for number, (component, view) in enumerate(zip(components, views, strict=False), 1):
        nodes.append(node := add_volume(component.image, _("Component {number}").format(number=number)))
        node.SetHideFromEditors(True)
        place_with(node, scanNode)
        node.GetDisplayNode().AutoWindowLevelOff()
        node.GetDisplayNode().SetWindowLevelMinMax(0, 1)
        _setLayers(layouts.slice_logic(view.GetLayoutName()).GetSliceCompositeNode(), node, None)
        view.JumpSliceByCentering(*moved_points(component.image.corners_ras().mean(axis=0), scanNode, None)[0])
    chart = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotChartNode", _("Component scores"))
    names = {"complexity": _("Complexity"), "predictability": _("Predictability"), "entropy": _("Entropy")}
    lines = [
        Series(name, range(1, len(components) + 1), [getattr(each, score) for each in components], colour(index))
        for index, (score, name) in enumerate(names.items())
    ]
    fill_chart(chart, lines, _("The least complex component is the tumour"), _("Component"), _("Score"))
    if views:
        layouts.view_node(SCORES_VIEW, "vtkMRMLPlotViewNode").SetPlotChartNodeID(chart.GetID())
    return [*nodes, chart]


def removeMip(scanNode: Any) -> None:
    if mip := _mip(scanNode):
        remove_node(mip.GetVolumePropertyNode())
        remove_node(mip)


def releaseSegmentations() -> None:
    """Undo `_keepSegmentationsOut`."""
    for display in slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode"):
        if stored(display, "isKeptOut"):
            display.RemoveAllViewNodeIDs()
            store(display, "isKeptOut", False)


def jumpTo(ras: Sequence[float], scanNode: Any) -> None:
    """Bring this module's slice views to a point of the scan. The axial and the components keep their frame."""
    point = moved_points(ras, scanNode, None)[0]
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        tag = view.GetLayoutName()
        if tag.startswith(("Red", COMPONENT_VIEW)) and _isInFrame(view, point):
            view.JumpSliceByOffsetting(*point)
        elif tag.startswith((*PLANES, *FIRST_LAYOUT)):
            view.JumpSliceByCentering(*point)


def crossing() -> list[float]:
    """Where the sagittal, coronal and axial views cross, in world coordinates."""
    views = [layouts.view_node(tag, "vtkMRMLSliceNode") for tag in ("Yellow", "Green", "Red")]
    return [view.GetSliceToRAS().GetElement(axis, 3) for axis, view in enumerate(views)]


def _isInFrame(view: Any, point: Sequence[float]) -> bool:
    pixel = np.linalg.pinv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())) @ [*point, 1]
    return all(0 <= pixel[axis] < view.GetDimensions()[axis] for axis in (0, 1))


def _setLayers(composite: Any, background: Any, foreground: Any) -> None:
    composite.SetBackgroundVolumeID(background.GetID())
    composite.SetForegroundVolumeID(foreground.GetID() if foreground else None)
    composite.SetForegroundOpacity(0.5)
    composite.SetClipToBackgroundVolume(False)  # the CT may cover less than the PET


def _showGallery(prefix: str, labels: Sequence[str], extentMm: float) -> list[Any]:
    """Switch to linked close-up views and return their nodes; none where Slicer has no window."""
    if not layouts.show_layout(FIRST_LAYOUT[prefix] + len(labels), galleryLayout(prefix, len(labels))):
        return []
    views = []
    for index, label in enumerate(labels):
        logic = layouts.slice_logic(f"{prefix}{index}")
        views.append(view := logic.GetSliceNode())
        view.SetLayoutLabel(label)
        view.SetViewGroup(FIRST_LAYOUT[prefix])  # linked views follow only their own group
        view.SetOrientationToAxial()
        _zoom(view, extentMm)
        logic.GetSliceCompositeNode().SetLinkedControl(True)
        logic.GetSliceCompositeNode().SetHotLinkedControl(True)
    return views


def _zoom(view: Any, extentMm: float) -> None:
    """Show this much along the view's shorter side."""
    width, height, _depth = view.GetDimensions()
    pixelMm = extentMm / max(min(width, height), 1)
    view.SetFieldOfView(width * pixelMm, height * pixelMm, view.GetFieldOfView()[2])


def _keepSegmentationsOut(exempt: Sequence[Any]) -> None:
    """Segmentations show in every view unless told otherwise, and would cover a comparison. They stay in the rest."""
    views = slicer.util.getNodesByClass("vtkMRMLAbstractViewNode")
    others = [view.GetID() for view in views if not view.GetLayoutName().startswith(METHOD_VIEW)]
    for display in slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode"):
        if display.GetNumberOfViewNodeIDs() == 0 and display.GetDisplayableNode() not in exempt:
            display.SetViewNodeIDs(others)
            store(display, "isKeptOut", True)


def _mip(scanNode: Any) -> Any:
    mip = scanNode.GetNodeReference(MIP_ROLE)
    return mip if mip and mip.GetDisplayableNode() is scanNode else None  # a clone copies the reference


def _addMip(scanNode: Any, view: Any, top: float) -> None:
    """Black on white: the view's white shows through in proportion to the highest uptake along each ray."""
    view.SetRaycastTechnique(view.MaximumIntensityProjection)
    view.SetRenderMode(view.Orthographic)
    view.SetBackgroundColor(1, 1, 1)
    view.SetBackgroundColor2(1, 1, 1)
    view.SetBoxVisible(False)
    view.SetAxisLabelsVisible(False)
    view.SetOrientationMarkerType(view.OrientationMarkerTypeCube)

    opacity, black = vtk.vtkPiecewiseFunction(), vtk.vtkColorTransferFunction()
    for value, level in ((0, 0), (top, MIP_DARKEST)):
        opacity.AddPoint(value, level)
        black.AddRGBPoint(value, 0, 0, 0)
    properties = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVolumePropertyNode", "MIP")
    properties.SetScalarOpacity(opacity)
    properties.SetColor(black)
    properties.GetVolumeProperty().ShadeOff()
    properties.GetVolumeProperty().SetInterpolationTypeToLinear()

    mip = slicer.modules.volumerendering.logic().CreateVolumeRenderingDisplayNode()
    mip.UnRegister(None)  # Python holds it now
    slicer.mrmlScene.AddNode(mip)
    mip.AddViewNodeID(view.GetID())
    mip.SetAndObserveVolumePropertyNodeID(properties.GetID())
    scanNode.AddAndObserveDisplayNodeID(mip.GetID())
    scanNode.SetNodeReferenceID(MIP_ROLE, mip.GetID())


def _faceFront(view: Any, scanNode: Any) -> None:
    camera = slicer.vtkMRMLViewLogic.GetCameraNode(slicer.mrmlScene, view.GetLayoutName())
    if camera is None:  # the view makes its camera when it is first shown
        return
    bounds = np.zeros(6)
    scanNode.GetRASBounds(bounds)
    centre, size = bounds.reshape(3, 2).mean(axis=1), np.ptp(bounds.reshape(3, 2), axis=1)
    camera.SetFocalPoint(*centre)
    camera.SetPosition(*(centre + np.array([0, 2 * size.max(), 0])))
    camera.SetViewUp(0, 0, 1)
    heightMm = max(size[2], min(size[0], CHEST_MM * 1.5))
    view.SetFieldOfView(heightMm / 2)  # the view gives this to its camera as the parallel scale
    camera.ResetClippingRange()
