"""The layout manager, over Slicer's own layout and slice logic, and pictures of slice views."""

from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import slicer
import vtk
from PySide6 import QtCore, QtWidgets
from vtk.util.numpy_support import vtk_to_numpy

from .proxy import unwrap
from .renal_fakes import qMRMLPlotWidget, qMRMLTableWidget

VIEW_SIZE = (400, 400)
MANAGERS = {
    "vtkMRMLSliceNode": ("Slice", ["vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager"]),
    "vtkMRMLViewNode": (
        "ThreeD",
        [
            "vtkMRMLCameraDisplayableManager",
            "vtkMRMLViewDisplayableManager",
            "vtkMRMLSegmentationsDisplayableManager3D",
        ],
    ),
}


class View(QtWidgets.QWidget):
    """It takes the mouse's events, and is never drawn: `render_slice` and `render_3d` draw a view."""

    def __init__(self):
        super().__init__()
        self.renderer, self._interactor = offscreen()
        self.resize(*VIEW_SIZE)

    def interactor(self):
        return self._interactor

    def renderWindow(self):
        return self._interactor.GetRenderWindow()

    def scheduleRender(self):
        pass

    def click(self, x, y, drag_pixels=0):
        for event, across in (("LeftButtonPressEvent", x), ("LeftButtonReleaseEvent", x + drag_pixels)):
            self._interactor.SetEventPosition(round(across), round(y))
            self._interactor.InvokeEvent(event)


class qMRMLSliceView(View):
    def __init__(self, node):
        super().__init__()
        self._node, self._labels = node, vtk.vtkCornerAnnotation()

    def mrmlSliceNode(self):
        return self._node

    def setViewCursor(self, shape):
        self.pointer = QtCore.Qt.CursorShape(shape)

    setDefaultViewCursor = setViewCursor

    def cornerAnnotation(self):
        return self._labels

    def setBackgroundColor(self, colour):
        self.background = colour


class qMRMLSliceControllerWidget(QtWidgets.QWidget):
    visible = True


class qMRMLSliceWidget(QtWidgets.QWidget):
    def __init__(self, node, application_logic):
        super().__init__()
        self._logic = slicer.vtkMRMLSliceLogic()
        self._logic.SetMRMLApplicationLogic(application_logic)
        self._logic.SetMRMLScene(node.GetScene())
        self._logic.SetSliceNode(node)
        self._logic.ResizeSliceNode(*VIEW_SIZE)
        self._view, self._bar = qMRMLSliceView(node), qMRMLSliceControllerWidget()
        self._caption = vtk.vtkCornerAnnotation()

    def sliceView(self):
        return self._view

    def sliceController(self):
        return self._bar

    def overlayCornerAnnotation(self):
        return self._caption

    def sliceLogic(self):
        return self._logic

    def mrmlSliceNode(self):
        return self._logic.GetSliceNode()

    def mrmlSliceCompositeNode(self):
        return self._logic.GetSliceCompositeNode()


class qMRMLThreeDView(View):
    pass


class qMRMLThreeDWidget(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self._view = qMRMLThreeDView()

    def threeDView(self):
        return self._view


class qSlicerLayoutManager(QtCore.QObject):
    layoutChanged = QtCore.Signal(int)

    def __init__(self, scene, application_logic):
        super().__init__()
        self._application_logic, self._widgets = application_logic, {}
        self._three_d_widgets = defaultdict(qMRMLThreeDWidget)
        self._other_widgets = {}
        self._slice_logics = vtk.vtkCollection()
        application_logic.SetSliceLogics(self._slice_logics)
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(scene)
        self._logic.GetLayoutNode().AddObserver(vtk.vtkCommand.ModifiedEvent, self._create_widgets, -1)
        self._create_widgets()
        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._step_aside)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _step_aside(self, scene, event, node):
        """When a view's volume is deleted, the selector in the view's bar moves on to a neighbour and shows that."""
        if node.IsA("vtkMRMLVolumeNode") and not scene.IsBatchProcessing():
            others = [each for each in slicer.util.getNodesByClass("vtkMRMLVolumeNode") if each is not node]
            for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
                if others and layers.GetBackgroundVolumeID() == node.GetID():
                    layers.SetBackgroundVolumeID(others[-1].GetID())

    def _create_widgets(self, *_):
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if node.GetLayoutName() not in self._widgets:
                self._widgets[node.GetLayoutName()] = widget = qMRMLSliceWidget(node, self._application_logic)
                self._slice_logics.AddItem(widget.sliceLogic())
        for node in slicer.util.getNodesByClass("vtkMRMLViewNode"):  # a 3-D view makes its own camera node
            if slicer.vtkMRMLViewLogic.GetCameraNode(node.GetScene(), node.GetLayoutName()) is None:
                camera = slicer.vtkMRMLCameraNode()
                camera.SetLayoutName(node.GetLayoutName())
                node.GetScene().AddNode(camera)

    @property
    def layout(self):
        return self._logic.GetLayoutNode().GetViewArrangement()

    def setLayout(self, layout):
        assert self._logic.GetLayoutNode().IsLayoutDescription(layout), "Slicer would show the conventional layout"
        self._logic.GetLayoutNode().SetViewArrangement(layout)
        self.layoutChanged.emit(layout)

    def layoutLogic(self):
        return self._logic

    def mrmlSliceLogics(self):
        return self._slice_logics

    def viewWidget(self, view):
        kind = {"vtkMRMLPlotViewNode": qMRMLPlotWidget, "vtkMRMLTableViewNode": qMRMLTableWidget}[view.GetClassName()]
        return self._other_widgets.setdefault(view.GetID(), kind())

    def sliceViewNames(self):
        return list(self._widgets)

    def threeDWidget(self, name):
        return self._three_d_widgets[name]

    def sliceWidget(self, name):
        return next((each for each in self._widgets.values() if each.mrmlSliceNode().GetName() == name), None)


def render_slice(name):
    """A slice view as (rows, columns, RGB), drawn offscreen by Slicer's own displayable managers."""
    logic = slicer.app.layoutManager().sliceWidget(name).sliceLogic()
    mapper, image = vtk.vtkImageMapper(), vtk.vtkActor2D()
    mapper.SetInputConnection(logic.GetImageDataConnection())
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    image.SetMapper(mapper)
    image.GetProperty().SetDisplayLocationToBackground()
    renderer, _interactor = offscreen()
    with managed(logic.GetSliceNode(), renderer):
        renderer.AddViewProp(image)
        return picture(renderer)


def render_3d(name):
    """The same for a 3-D view."""
    node, view = three_d(name)
    with managed(node, view.renderer):
        view.renderer.ResetCameraClippingRange()
        return picture(view.renderer)


def click_in_slice(name, ras):
    """Go to a point's slice, and click it."""
    view = unwrap(slicer.app.layoutManager().sliceWidget(name).sliceView())
    node = view.mrmlSliceNode()
    node.JumpSliceByOffsetting(*ras)
    view.click(*np.linalg.solve(slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()), [*ras, 1])[:2])


def click_in_3d(name, ras, drag_pixels=0):
    """Press the mouse where a 3-D view shows a point, move it, and let go."""
    _node, view = three_d(name)
    view.renderer.SetWorldPoint(*ras, 1)
    view.renderer.WorldToDisplay()
    view.click(*view.renderer.GetDisplayPoint()[:2], drag_pixels)


def three_d(name):
    node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLViewNode")
    view = unwrap(slicer.app.layoutManager().threeDWidget(node.GetName()).threeDView())
    view.renderer.SetActiveCamera(slicer.vtkMRMLViewLogic.GetCameraNode(slicer.mrmlScene, name).GetCamera())
    return node, view


def offscreen():
    """A renderer, and the interactor that holds its window."""
    renderer, window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(*VIEW_SIZE)
    window.AddRenderer(renderer)
    interactor = vtk.vtkGenericRenderWindowInteractor()
    interactor.SetRenderWindow(window)
    interactor.SetInteractorStyle(None)
    return renderer, interactor


@contextmanager
def managed(view, renderer):
    """The displayable managers of a view node, on an offscreen renderer."""
    kind, names = MANAGERS[view.GetClassName()]
    factory = getattr(slicer, f"vtkMRML{kind}ViewDisplayableManagerFactory").GetInstance()
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    for name in names:
        if not factory.IsDisplayableManagerRegistered(name):
            factory.RegisterDisplayableManager(name)
    managers = factory.InstantiateDisplayableManagers(renderer)
    managers.UnRegister(None)
    managers.SetMRMLDisplayableNode(view)
    try:
        yield managers
    finally:
        managers.SetMRMLDisplayableNode(None)


def picture(renderer):
    renderer.GetRenderWindow().Render()
    grabber = vtk.vtkWindowToImageFilter()
    grabber.SetInput(renderer.GetRenderWindow())
    grabber.ReadFrontBufferOff()
    grabber.Update()
    pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
    return np.array(pixels.reshape(*VIEW_SIZE[::-1], 3)[::-1])
