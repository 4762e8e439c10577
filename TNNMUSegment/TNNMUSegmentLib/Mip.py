"""The maximum intensity projection, which can be turned and clicked."""

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from scipy import ndimage
from vtk.util.numpy_support import numpy_to_vtk

from TNNMUSegmentLib.Colours import FUSION_RANGE, isGrey
from TNNMUSegmentLib.Projection import Projector
from tracersep.scene import layouts
from tracersep.scene.volumes import matrix_between, moved_points, volume_from_node
from tracersep.volume import Volume

VIEW = "TNNMUMip"
PICTURE = "TracerSep MIP"
SCAN_ROLE, FORMAT_1_ROLE = "TracerSep.scan", "TracerSep.mip"
WIDEST_MM = 420.0
AIM_MM = 6.0
"""How far a click may miss a focus."""


def hottestAlong(worldRay: NDArray, scan: Volume, scanNode: Any) -> NDArray | None:
    """Find the voxel that the MIP shows along a line through two points. None where the line misses the scan."""
    first, second = moved_points(worldRay, None, scanNode)
    direction, corners = (second - first) / np.linalg.norm(second - first), scan.corners_ras()
    reach = (corners - first) @ direction
    points = first + np.arange(reach.min(), reach.max(), scan.spacing_mm.min() / 2)[:, None] * direction
    values = np.nan_to_num(ndimage.map_coordinates(scan.array, scan.to_index(points).T, order=0))
    if values.max() <= 0:
        return None
    near = scan.crop(scan.box_around(points[values.argmax()], AIM_MM))
    return near.to_ras(np.unravel_index(np.nanargmax(near.array), near.array.shape))


class Picture(vtk.vtkActor):
    """The projection, black on white, behind all else in the view. It is made again only when it would differ."""

    def __init__(self, renderer: Any) -> None:
        self._projector: tuple[Any, Projector] | None = None
        self._shown: Any = None
        self._plane, self._texture, mapper = vtk.vtkPlaneSource(), vtk.vtkTexture(), vtk.vtkPolyDataMapper()
        mapper.SetInputConnection(self._plane.GetOutputPort())
        self._texture.InterpolateOn()
        self._texture.RepeatOff()
        self._texture.EdgeClampOn()
        self.SetMapper(mapper)
        self.SetTexture(self._texture)
        self.SetObjectName(PICTURE)
        self.GetProperty().LightingOff()
        self.GetShaderProperty().AddFragmentShaderReplacement(
            "//VTK::Depth::Impl", True, "gl_FragDepth = 0.99999;", False
        )
        self.PickableOff()
        self.VisibilityOff()
        renderer.AddViewProp(self)
        renderer.AddObserver("StartEvent", lambda caller, _event: self.follow(caller))

    def follow(self, renderer: Any) -> bool:
        """Follow the scan, its window, its transform and the camera. Tell whether the picture has changed."""
        scanNode = shownScan()
        scan = volume_from_node(scanNode) if scanNode and scanNode.GetImageData() else None
        toWorld = matrix_between(scanNode, None, scan) if scan else None
        wasVisible = self.GetVisibility()
        self.SetVisibility(toWorld is not None)
        if scan is None or toWorld is None:
            self._projector = self._shown = None
            return bool(wasVisible)
        voxels = scanNode.GetImageData().GetMTime(), _window(scanNode)
        direction, ijkToWorld = renderer.GetActiveCamera().GetDirectionOfProjection(), toWorld @ scan.ijk_to_ras
        shown, self._shown = self._shown, (voxels, direction, ijkToWorld.tobytes())
        if shown == self._shown:
            return False
        if self._projector is None or self._projector[0] != voxels:
            self._projector = voxels, Projector(scan.array, *voxels[1])
        levels, corners = self._projector[1].along(np.array(direction), ijkToWorld)
        image = vtk.vtkImageData()
        image.SetDimensions(*levels.shape[::-1], 1)
        image.GetPointData().SetScalars(numpy_to_vtk((255 - levels).ravel(), deep=True))
        self._texture.SetInputData(image)
        self._plane.SetOrigin(*corners[0])
        self._plane.SetPoint1(*corners[1])
        self._plane.SetPoint2(*corners[2])
        return True


def show(scanNode: Any) -> None:
    """Show this scan's MIP from the front, in a view that the layout has made."""
    view = layouts.view_node(VIEW, "vtkMRMLViewNode")
    with slicer.util.NodeModify(view):
        view.SetRenderMode(view.Orthographic)
        view.SetBackgroundColor(1, 1, 1)
        view.SetBackgroundColor2(1, 1, 1)
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetOrientationMarkerType(view.OrientationMarkerTypeCube)
        view.SetOrientationMarkerSize(view.OrientationMarkerSizeSmall)
    _faceFront(view, scanNode)
    showOnly(scanNode)


def showOnly(scanNode: Any) -> None:
    """Make it this scan's MIP, or with None an empty view, and leave the camera where it is."""
    if view := layouts.view_node(VIEW, "vtkMRMLViewNode"):
        view.SetNodeReferenceID(SCAN_ROLE, scanNode and scanNode.GetID())
    refresh()


def shownScan() -> Any:
    view = layouts.view_node(VIEW, "vtkMRMLViewNode")
    return view and view.GetNodeReference(SCAN_ROLE)


def refresh() -> None:
    """Paint the view again if its picture has changed, which Slicer cannot know."""
    if view := shownView():
        renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
        picture = next((each for each in renderer.GetViewProps() if each.GetObjectName() == PICTURE), None)
        if (picture or Picture(renderer)).follow(renderer):
            renderer.ResetCameraClippingRange()
            view.scheduleRender()


def restore() -> None:
    """Draw a loaded scene's MIP. One of format 1 was a volume rendering, which would now darken it twice."""
    for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        rendering = node.GetNodeReference(FORMAT_1_ROLE)
        if rendering and rendering.GetDisplayableNode() is node and rendering.GetVisibility():
            rendering.SetVisibility(False)
            showOnly(node)
    refresh()


def shownView() -> Any:
    node = layouts.view_node(VIEW, "vtkMRMLViewNode") if VIEW in layouts.shown_tags() else None
    widget = node and slicer.app.layoutManager().threeDWidget(node.GetName())
    return widget and widget.threeDView()


def _window(scanNode: Any) -> tuple[float, float]:
    """Return the values that are white and black, which follow the window in the planes."""
    display = scanNode.GetDisplayNode()
    if display is None:
        return scanNode.GetImageData().GetScalarRange()
    low, width = display.GetWindowLevelMin(), display.GetWindow()
    return low, low + (width if isGrey(scanNode) else width / FUSION_RANGE)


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
    widget = slicer.app.layoutManager().threeDWidget(view.GetName()).threeDView()
    heightMm = max(size[2], min(size[0], WIDEST_MM) * widget.height / widget.width)
    view.SetFieldOfView(heightMm / 2)  # the view gives this to its camera as the parallel scale
    camera.ResetClippingRange()
