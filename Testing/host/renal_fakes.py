"""Fakes that VBFactorAnalysis needs: sequence controls, plot and table views, the Data tree and DICOM plugins."""

from types import SimpleNamespace

import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from . import widgets


@widgets.fake
class qMRMLSequenceBrowserPlayWidget(QtWidgets.QPushButton):
    RecordingControlsVisible = True
    browser = None

    def __init__(self, parent=None):
        super().__init__("Play", parent)

    def setMRMLSequenceBrowserNode(self, browser):
        self.browser = browser


@widgets.fake
class qMRMLSequenceBrowserSeekWidget(QtWidgets.QSlider):
    browser = None

    def __init__(self, parent=None):
        super().__init__(QtCore.Qt.Horizontal, parent)
        self.valueChanged.connect(self._seek)

    def setMRMLSequenceBrowserNode(self, browser):
        self.browser = None
        if browser:
            self.setMaximum(browser.GetNumberOfItems() - 1)
            self.setValue(browser.GetSelectedItemNumber())
        self.browser = browser

    def _seek(self, number):
        if self.browser:
            self.browser.SetSelectedItemNumber(number)


class qMRMLPlotView(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self._chart = vtk.vtkChartXY()

    def chart(self):
        return self._chart


class qMRMLPlotViewControllerWidget(QtWidgets.QWidget):
    visible = True


class qMRMLPlotWidget(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self._view, self._bar = qMRMLPlotView(), qMRMLPlotViewControllerWidget()

    def plotView(self):
        return self._view

    def plotController(self):
        return self._bar


class qMRMLTableWidget(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self._view = QtWidgets.QTableWidget(1, 3, self)

    def tableView(self):
        return self._view


class DICOMLoadable:
    __slots__ = ("confidence", "files", "name", "selected", "tooltip", "warning")


class DICOMPlugin:
    def __init__(self):
        self.tags = {"modality": "0008,0060", "seriesInstanceUID": "0020,000E"}

    def examineForImport(self, fileList):
        return [loadable for files in fileList for loadable in self.examineFiles(files)]

    def defaultSeriesNodeName(self, seriesUID):
        assert seriesUID
        return "1: Series"

    def addSeriesInSubjectHierarchy(self, loadable, dataNode):
        tree = slicer.mrmlScene.GetSubjectHierarchyNode()
        tree.CreateItem(tree.GetSceneItemID(), dataNode)


@vtk.calldata_type(vtk.VTK_OBJECT)
def remove_tree_item(scene, event, node):
    """As the Subject Hierarchy module does, which is part of the application."""
    tree = None if scene.IsClosing() else scene.GetSubjectHierarchyNode()
    if tree and (item := tree.GetItemByDataNode(node)):
        tree.RemoveItem(item, False, False)


@vtk.calldata_type(vtk.VTK_OBJECT)
def add_tree_item(scene, event, node):
    """It also lists each chart's line, at the top of the tree."""
    if node.IsA("vtkMRMLPlotSeriesNode") and not scene.IsImporting():
        tree = scene.GetSubjectHierarchyNode()
        tree.CreateItem(tree.GetSceneItemID(), node)


def drop_first_line(scene, event):
    """As the selector in a plot view's bar does to the chart that the view shows, when a scene is imported."""
    for view in slicer.util.getNodesByClass("vtkMRMLPlotViewNode"):
        if (chart := view.GetPlotChartNode()) and chart.GetNumberOfPlotSeriesNodes():
            chart.RemoveNthPlotSeriesNodeID(0)


def remove_empty_tree_items(scene, event):
    """As the Subject Hierarchy module does with the names that a saved scene keeps of its unsaved nodes."""
    tree, items = scene.GetSubjectHierarchyNode(), vtk.vtkIdList()
    tree.GetItemChildren(tree.GetSceneItemID(), items, True)
    for item in map(items.GetId, range(items.GetNumberOfIds())):
        if not tree.GetItemLevel(item) and not tree.GetItemDataNode(item):
            tree.RemoveItem(item, False, False)


def install(host):
    """Called once, when the rest of the host is in place."""
    from .application import provide

    slicer.modules.sequences = SimpleNamespace(  # the index lacks this module's own class
        logic=slicer.modules.sequences.logic, setToolBarActiveBrowserNode=lambda browser: None
    )
    provide("DICOMLib", DICOMLoadable=DICOMLoadable, DICOMPlugin=DICOMPlugin)
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAboutToBeRemovedEvent, remove_tree_item)
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndBatchProcessEvent, remove_empty_tree_items)
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, add_tree_item)
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, drop_first_line)
