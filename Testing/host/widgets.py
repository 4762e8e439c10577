"""Small fakes of CTK's and Slicer's widgets, and the .ui loader.

A fake is a PySide class named as the class that it stands for. Its properties are class attributes or Python
properties, its signals are `Signal`s. The proxy hides whatever the real class lacks.
"""

from xml.etree import ElementTree

import slicer
import vtk
from PySide6 import QtCore, QtUiTools, QtWidgets
from PySide6.QtCore import Signal

from . import api
from .proxy import is_faked, wrap

FAKES = {}


def fake(cls):
    """Offer a fake to .ui files, and as `ctk.<name>` or `slicer.<name>`."""
    FAKES[cls.__name__] = cls
    return cls


@fake
class qMRMLWidget(QtWidgets.QWidget):
    mrmlSceneChanged = Signal(object)

    def setMRMLScene(self, scene):
        self.mrmlSceneChanged.emit(scene)


@fake
class ctkCollapsibleButton(QtWidgets.QGroupBox):
    text = property(QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)
    contentsCollapsed = Signal(bool)
    _collapsed = False

    def __init__(self, parent=None):
        """As the real one, it cannot be narrower than its contents would like to be."""
        super().__init__(parent)
        self.setSizePolicy(QtWidgets.QSizePolicy.Minimum, QtWidgets.QSizePolicy.Preferred)

    @property
    def collapsed(self):
        return self._collapsed

    @collapsed.setter
    def collapsed(self, collapsed):
        self._collapsed = collapsed
        self.setMaximumHeight(self.fontMetrics().height() + 6 if collapsed else 1 << 20)
        self.contentsCollapsed.emit(collapsed)


class qMRMLSortFilterProxyModel(QtCore.QObject):
    hiddenNodeIDs = ()


@fake
class qMRMLNodeComboBox(QtWidgets.QComboBox):
    """As the real one, it is empty until it has the scene, and picks a node by itself unless None is offered."""

    currentNodeChanged = Signal(object)
    nodeActivated = Signal(object)
    nodeTypes = hideChildNodeTypes = ()
    noneEnabled = renameEnabled = editEnabled = showHidden = False
    addEnabled = removeEnabled = showChildNodeTypes = selectNodeUponCreation = True
    noneDisplay, baseName = "None", ""

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._node, self._choices = None, None, []
        self._filter = qMRMLSortFilterProxyModel()
        self.activated.connect(lambda index: self.pick(self._choices[index]))

    def pick(self, node):
        """What a user does. Module code cannot call it."""
        self._refresh()
        assert node in self._choices
        self.setCurrentNode(node)
        self.nodeActivated.emit(node)

    def setMRMLScene(self, scene):
        self._scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._refresh)
        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._step_aside, -10)
        scene.AddObserver(scene.EndImportEvent, self._rebuild)
        self._refresh()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _step_aside(self, scene, event, node):
        """When its node is deleted, the real one moves to a neighbouring row, and says so."""
        if node is self._node and not scene.IsBatchProcessing():
            index = self._choices.index(node)
            self._choices.remove(node)
            self._select(self._choices[min(index, len(self._choices) - 1)] if self._choices else None)

    def _rebuild(self, *_):
        """After an import, the real one loses its rows and says that it has no node. The scene is no longer busy."""
        self._select(None)
        self._refresh()

    def sortFilterProxyModel(self):
        return self._filter

    def _offers(self, node):
        if node.GetID() in self._filter.hiddenNodeIDs or (node.GetHideFromEditors() and not self.showHidden):
            return False
        if self.showChildNodeTypes:
            return any(map(node.IsA, self.nodeTypes)) and not any(map(node.IsA, self.hideChildNodeTypes))
        return node.GetClassName() in self.nodeTypes

    def _refresh(self, *_):
        if self._scene is None or self._scene.IsBatchProcessing():
            return
        nodes = [node for kind in self.nodeTypes for node in slicer.util.getNodesByClass(kind) if self._offers(node)]
        self._choices = [None] * self.noneEnabled + nodes
        self.clear()
        self.addItems([node.GetName() if node else self.noneDisplay for node in self._choices])
        self._select(self._node if self._node in self._choices else next(iter(self._choices), None))

    def _select(self, node):
        changed, self._node = node is not self._node, node
        self.setCurrentIndex(self._choices.index(node) if node in self._choices else -1)
        if changed:
            self.currentNodeChanged.emit(node)

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        if node and node not in self._choices:
            self._refresh()
        self._select(node if node in self._choices else None)

    @property
    def currentNodeID(self):
        return self._node.GetID() if self._node else ""


@fake
class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    """Remembers what it was given, and changes the views as the real one does. Tests edit through the scene."""

    segmentation = source = segment_id = None

    def __init__(self, parent=None):
        super().__init__(parent)
        self.settings = slicer.vtkMRMLSegmentEditorNode()

    def mrmlSegmentEditorNode(self):
        return self.settings

    def setSegmentationNode(self, node):
        self.segmentation, self.source, self.segment_id = node, None, None

    def setSourceVolumeNode(self, node):
        assert self.segmentation, "The Segment Editor takes its segmentation first"
        self.source = node
        for logic in slicer.app.layoutManager().mrmlSliceLogics():
            layers = logic.GetSliceCompositeNode()
            is_shown = node.GetID() in (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID())
            if not is_shown and self.segmentation.GetDisplayNode().IsDisplayableInView(logic.GetSliceNode().GetID()):
                layers.SetBackgroundVolumeID(node.GetID())
                layers.SetForegroundVolumeID(None)

    def enter(self):
        """With no segmentation, the module takes the scene's first, and the background of any view, even hidden."""
        if not (self.segmentation and self.segmentation.GetScene()):
            self.setSegmentationNode(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentationNode"))
            shown = [each.GetBackgroundLayer().GetVolumeNode() for each in slicer.app.layoutManager().mrmlSliceLogics()]
            self.setSourceVolumeNode(
                [each for each in slicer.util.getNodesByClass("vtkMRMLVolumeNode") if each in shown][-1]
            )

    def setCurrentSegmentID(self, segment_id):
        self.segment_id = segment_id


def ui_value(element):
    if element.tag == "stringlist":
        return [item.text for item in element]
    return {"bool": "true".__eq__, "number": int, "double": float, "string": str}[element.tag](element.text or "")


def take_faked_properties(root):
    """Check each widget's properties, and take out of the file those that Qt's loader cannot set on a fake."""
    declared = {element.findtext("class") for element in root.iter("customwidget")}
    for element in root.iter("widget"):
        kind = element.get("class")
        if kind not in api.CLASSES or (kind in FAKES and kind not in declared):
            raise ValueError(f"{kind} is not in the host's index, or not among the file's custom widgets")
        for setting in element.findall("property"):
            name = setting.get("name")
            if name not in api.properties(kind) and name != "buddy":
                raise AttributeError(f"{kind} has no property '{name}' in desktop Slicer")
            if kind in FAKES and is_faked(FAKES[kind], name):
                element.remove(setting)
                yield element.get("name"), name, ui_value(setting[0])


def loadUI(path):
    root = ElementTree.parse(path).getroot()
    settings = list(take_faked_properties(root))
    connections = list(root.iter("connection"))
    for element in root.findall("connections"):
        root.remove(element)
    loader = QtUiTools.QUiLoader()
    for cls in FAKES.values():
        loader.registerCustomWidget(cls)
    text = QtCore.QBuffer()
    text.setData(ElementTree.tostring(root))
    top = loader.load(text)
    named = {widget.objectName(): wrap(widget) for widget in [top, *top.findChildren(QtWidgets.QWidget)]}
    for widget, name, value in settings:
        setattr(named[widget], name, value)
    for connection in connections:
        slot = getattr(named[connection.findtext("receiver")], connection.findtext("slot").partition("(")[0])
        named[connection.findtext("sender")].connect(connection.findtext("signal"), slot)
    return wrap(top)
