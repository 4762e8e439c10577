"""The layout manager, over Slicer's own layout and slice logic, and pictures of slice views."""

import numpy as np
import slicer
import vtk
from PySide6 import QtCore, QtWidgets
from vtk.util.numpy_support import vtk_to_numpy

VIEW_SIZE = (400, 400)


class qMRMLSliceWidget(QtWidgets.QWidget):
    def __init__(self, node, application_logic):
        super().__init__()
        self._logic = slicer.vtkMRMLSliceLogic()
        self._logic.SetMRMLApplicationLogic(application_logic)
        self._logic.SetMRMLScene(node.GetScene())
        self._logic.SetSliceNode(node)
        self._logic.ResizeSliceNode(*VIEW_SIZE)

    def sliceLogic(self):
        return self._logic

    def mrmlSliceNode(self):
        return self._logic.GetSliceNode()

    def mrmlSliceCompositeNode(self):
        return self._logic.GetSliceCompositeNode()


class qSlicerLayoutManager(QtCore.QObject):
    def __init__(self, scene, application_logic):
        super().__init__()
        self._application_logic, self._widgets = application_logic, {}
        self._slice_logics = vtk.vtkCollection()
        application_logic.SetSliceLogics(self._slice_logics)
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(scene)
        self._logic.GetLayoutNode().AddObserver(vtk.vtkCommand.ModifiedEvent, self._create_widgets, -1)
        self._create_widgets()

    def _create_widgets(self, *_):
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if node.GetLayoutName() not in self._widgets:
                self._widgets[node.GetLayoutName()] = widget = qMRMLSliceWidget(node, self._application_logic)
                self._slice_logics.AddItem(widget.sliceLogic())

    @property
    def layout(self):
        return self._logic.GetLayoutNode().GetViewArrangement()

    def setLayout(self, layout):
        assert self._logic.GetLayoutNode().IsLayoutDescription(layout), "Slicer would show the conventional layout"
        self._logic.GetLayoutNode().SetViewArrangement(layout)

    def layoutLogic(self):
        return self._logic

    def mrmlSliceLogics(self):
        return self._slice_logics

    def sliceViewNames(self):
        return list(self._widgets)

    def sliceWidget(self, name):
        return self._widgets.get(name)


def render_slice(name):
    """A slice view as (rows, columns, RGB), drawn offscreen by Slicer's own displayable managers."""
    logic = slicer.app.layoutManager().sliceWidget(name).sliceLogic()
    renderer, window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(*VIEW_SIZE)
    window.AddRenderer(renderer)
    interactor = vtk.vtkGenericRenderWindowInteractor()
    interactor.SetRenderWindow(window)

    mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
    mapper.SetInputConnection(logic.GetImageDataConnection())
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    actor.SetMapper(mapper)
    actor.GetProperty().SetDisplayLocationToBackground()
    renderer.AddViewProp(actor)

    factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    for manager in ("vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager"):
        if not factory.IsDisplayableManagerRegistered(manager):
            factory.RegisterDisplayableManager(manager)
    managers = factory.InstantiateDisplayableManagers(renderer)
    managers.UnRegister(None)
    managers.SetMRMLDisplayableNode(logic.GetSliceNode())
    window.Render()
    grabber = vtk.vtkWindowToImageFilter()
    grabber.SetInput(window)
    grabber.ReadFrontBufferOff()
    grabber.Update()
    managers.SetMRMLDisplayableNode(None)
    pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
    return np.array(pixels.reshape(*VIEW_SIZE[::-1], 3)[::-1])
