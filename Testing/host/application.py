"""Importing this turns the process into a stand-in for desktop Slicer. `HOST` is the tests' handle on it."""

import importlib
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtWidgets

from . import api, renal_fakes, scripted, views, widgets
from .proxy import ClassProxy, qt_classes, unwrap, wrap

MODULE_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Data": "vtkSlicerDataModuleLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "VolumeRendering": "vtkSlicerVolumeRenderingLogic",  # scenes of format 1 hold its nodes
    "Volumes": "vtkSlicerVolumesLogic",
}


class qSlicerApplication(QtCore.QObject):
    applicationName = "Slicer"
    temporaryPath = None
    processEvents = staticmethod(QtWidgets.QApplication.processEvents)
    setOverrideCursor = staticmethod(QtWidgets.QApplication.setOverrideCursor)
    restoreOverrideCursor = staticmethod(QtWidgets.QApplication.restoreOverrideCursor)

    def __init__(self, scene, logic, temporary_path):
        super().__init__()
        self._logic, self.temporaryPath = logic, temporary_path
        self._layout_manager = views.qSlicerLayoutManager(scene, logic)

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self._layout_manager

    def testingEnabled(self):
        return False

    def pauseRender(self):
        """Nothing is painted here unless a test asks."""

    resumeRender = pauseRender


class qSlicerLoadableModule(QtCore.QObject):
    def __init__(self, logic=None):
        super().__init__()
        self._logic = logic

    def logic(self):
        return self._logic


class qSlicerScriptedLoadableModule(qSlicerLoadableModule):
    path = title = helpText = acknowledgementText = ""
    categories = contributors = dependencies = ()


class qSlicerScriptedLoadableModuleWidget(QtWidgets.QWidget):
    isEntered = False


class ctkDICOMDatabase(QtCore.QObject):
    """Tests fill `files`, by instance UID."""

    isOpen = True

    def __init__(self):
        super().__init__()
        self.files = {}

    def fileValue(self, file, tag):
        from pydicom import dcmread

        element = dcmread(file, stop_before_pixels=True).get(int(tag.replace(",", ""), 16))
        return "" if element is None else "\\".join(map(str, element.value if element.VM > 1 else [element.value]))

    def fileForInstance(self, uid):
        return str(self.files.get(uid, ""))


def provide(name, **members):
    """Make a module importable."""
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    package, _, leaf = name.rpartition(".")
    if package:
        setattr(sys.modules[package], leaf, module)
    return module


class Host:
    """What a user would see and do.

    Attributes
    ----------
    dialogs
        The text of each message box shown.
    answer
        The button that the user presses in them.
    chosen_path
        What the user picks in a file dialog; "" cancels.
    errors
        Exceptions from slots and VTK observers, which desktop Slicer only prints.
    logged
        The errors that VTK wrote to the log, but for those that come of the host's lack of colour files.
    samples
        The registered sample data, by name: call one to load it.
    """

    def __init__(self):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        self._qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
        self._folder = tempfile.TemporaryDirectory()
        self._main_window = QtWidgets.QMainWindow()
        self.data_probe = widgets.ctkCollapsibleButton(self._main_window)
        self.data_probe.setObjectName("DataProbeCollapsibleWidget")
        self._widgets, self.samples, self.selected_module = {}, {}, None
        self.dicom_database, self.segment_editor = ctkDICOMDatabase(), widgets.qMRMLSegmentEditorWidget()
        self._hide_what_the_desktop_lacks()
        self._start_scene()
        self._provide_modules()
        self._forget()
        vtk.vtkOutputWindow.GetInstance().AddObserver(vtk.vtkCommand.ErrorEvent, self._log)
        renal_fakes.install(self)

    def _hide_what_the_desktop_lacks(self):
        for name in list(vars(slicer)):
            if name.startswith("vtkITK") or not (name.startswith(("vtk", "__")) or name == "util"):
                delattr(slicer, name)
        for name in list(vars(slicer.util)):
            if not name.startswith("_") and name not in api.INDEX["slicer.util"]:
                delattr(slicer.util, name)

    def _start_scene(self):
        scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        cache = slicer.vtkCacheManager()
        cache.SetRemoteCacheDirectory(self._folder.name)
        scene.SetCacheManager(cache)
        scene.SetDataIOManager(slicer.vtkDataIOManager())
        scene.GetDataIOManager().SetCacheManager(cache)
        application_logic = slicer.vtkSlicerApplicationLogic()
        application_logic.SetMRMLScene(scene)
        application_logic.SetTemporaryPath(self._folder.name)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        modules = provide("slicer.modules")
        vtk.vtkObject.GlobalWarningDisplayOff()  # the wheel has no colour files or terminologies
        for name, kind in MODULE_LOGICS.items():
            logic = getattr(slicer, kind)()
            logic.SetMRMLApplicationLogic(application_logic)
            application_logic.SetModuleLogic(name, logic)
            logic.SetMRMLScene(scene)
            setattr(modules, name.lower(), wrap(qSlicerLoadableModule(logic)))
        vtk.vtkObject.GlobalWarningDisplayOn()
        slicer.app = wrap(qSlicerApplication(scene, application_logic, self._folder.name))
        slicer.dicomDatabase = wrap(self.dicom_database)

    def _provide_modules(self):
        class QFileDialog(QtWidgets.QDialog):
            getExistingDirectory = getOpenFileName = getSaveFileName = staticmethod(lambda *_: str(self.chosen_path))

        provide("qt", **{**qt_classes(), "QFileDialog": ClassProxy(QFileDialog)})
        provide("ctk")
        for name, cls in widgets.FAKES.items():
            setattr(sys.modules[api.CLASSES[name]["namespace"]], name, ClassProxy(cls))
        provide("slicer.ScriptedLoadableModule", **{k: v for k, v in vars(scripted).items() if "Scripted" in k})
        provide("slicer.i18n", tr=lambda text: text, translate=lambda context, text: text)
        provide("SampleData", SampleDataLogic=SimpleNamespace(registerCustomSampleDataSource=self._register_sample))
        vars(slicer.util).update(
            loadUI=widgets.loadUI,
            mainWindow=lambda: wrap(self._main_window),
            messageBox=self._show_message,
            selectModule=self.select_module,
            getModuleWidget=self._module_widget,
        )

    def _register_sample(self, *, category, sampleName, customDownloader, uris, fileNames, thumbnailFileName=None):
        assert len(uris) == len(fileNames), "Slicer measures both lists, so neither may be left out"
        assert thumbnailFileName is None or Path(thumbnailFileName).is_file()
        self.samples[sampleName] = lambda: customDownloader(SimpleNamespace(sampleName=sampleName))

    def _show_message(self, text, parent=None, **settings):
        self.dialogs.append(text)
        return self.answer

    def _module_widget(self, name):
        editor = SimpleNamespace(editor=wrap(self.segment_editor), selectParameterNode=lambda: None)
        return editor if name == "SegmentEditor" else self._widgets[name]

    @vtk.calldata_type(vtk.VTK_STRING)
    def _log(self, window, event, text):
        if "vtkMRMLColorTableNodeFile" not in text:
            self.logged.append(text)

    def _forget(self):
        self.dialogs, self.errors, self.logged, self.chosen_path = [], [], [], ""
        self.answer = wrap(QtWidgets.QMessageBox.Ok)
        self.dicom_database.files.clear()

    def load_module(self, entry_file):
        """Import a scripted module as Slicer does, once, and return it."""
        path = Path(entry_file)
        if not hasattr(slicer.modules, path.stem.lower()):
            sys.path.insert(0, str(path.parent))
            parent = qSlicerScriptedLoadableModule()
            parent.path = str(path)
            setattr(slicer.modules, path.stem.lower(), wrap(parent))
            instance = getattr(importlib.import_module(path.stem), path.stem)(wrap(parent))
            setattr(slicer.modules, path.stem + "Instance", instance)
            instance.setup()
        return sys.modules[path.stem]

    def select_module(self, name):
        """Leave the open module and enter this one. A loaded module's Widget is made the first time, and returned."""
        if previous := self._widgets.get(self.selected_module):
            unwrap(previous.parent).isEntered = False
            previous.exit()
        self.selected_module = name
        if name == "SegmentEditor":
            self.segment_editor.enter()
        if name in (None, "SegmentEditor"):
            return None
        if name not in self._widgets:
            parent = qSlicerScriptedLoadableModuleWidget()
            QtWidgets.QVBoxLayout(parent).setContentsMargins(0, 0, 0, 0)
            self._widgets[name] = getattr(sys.modules[name], name + "Widget")(wrap(parent))
            self._widgets[name].setup()
        unwrap(self._widgets[name].parent).isEntered = True
        self._widgets[name].enter()
        return self._widgets[name]

    def reload_module(self, name):
        """As the Reload button: run the entry file again, clean the Widget up, and set a new one up in its place."""
        old = self._widgets[name]
        module = importlib.reload(sys.modules[name])
        old.cleanup()
        self._widgets[name] = getattr(module, name + "Widget")(old.parent)
        self._widgets[name].setup()
        return self._widgets[name]

    @contextmanager
    def session(self):
        """An empty scene, closed afterwards. It raises what a slot or an observer raised meanwhile."""
        self._forget()
        slicer.mrmlScene.GetSubjectHierarchyNode()  # the desktop's scene is never without one
        excepthook, sys.excepthook = sys.excepthook, lambda kind, error, traceback: self.errors.append(error)
        try:
            yield self
        finally:
            slicer.mrmlScene.Clear()
            self.settle()
            self.select_module(None)
            sys.excepthook = excepthook
        if self.errors:
            raise self.errors[0]

    def settle(self):
        """Let the event loop run, and the pending single-shot timers of the modules' panels fire without waiting."""
        self._qt.processEvents()
        timers = [timer for w in self._widgets.values() for timer in unwrap(w.parent).findChildren(QtCore.QTimer)]
        while pending := [timer for timer in timers if timer.isActive() and timer.isSingleShot()]:
            first = min(pending, key=QtCore.QTimer.remainingTime)
            first.stop()
            first.timeout.emit()

    def click(self, button):
        assert button.enabled, f"{button.name} is disabled: {button.toolTip}"
        button.click()
        self.settle()
        if self.errors:
            raise self.errors.pop(0)

    @contextmanager
    def cancelling(self):
        """Within this, the user presses Cancel as soon as a progress dialog lets events through."""
        timer = QtCore.QTimer()
        timer.timeout.connect(
            lambda: [each.cancel() for each in self._main_window.findChildren(QtWidgets.QProgressDialog)]
        )
        timer.start(0)
        try:
            yield
        finally:
            timer.stop()

    def save_and_reopen(self, path):
        """Write the scene as an .mrb, close it and read it back."""
        assert slicer.mrmlScene.WriteToMRB(str(path))
        slicer.mrmlScene.Clear()
        assert slicer.mrmlScene.ReadFromMRB(str(path))
        self.settle()

    @contextmanager
    def undoable(self, node):
        """The block is one edit of a segmentation. It yields the history that the editor's Undo and Redo restore."""
        history = slicer.vtkSegmentationHistory()
        history.SetSegmentation(node.GetSegmentation())
        history.SaveState()
        yield history

    def press_key(self, key):
        """With the focus in a view. Only the open module's shortcuts are live."""
        if widget := self._widgets.get(self.selected_module):
            for action in unwrap(widget.parent).actions():
                if action.shortcut() == QtGui.QKeySequence(key):
                    action.trigger()
        self.settle()

    def panel_width(self, widget):
        """The width that the panel needs, with every section open and its scroll bar. Slicer grants the ideal one."""
        panel = unwrap(widget.parent)
        for section in panel.findChildren(widgets.ctkCollapsibleButton):
            section.collapsed = False
        panel.show()
        self.settle()
        contents = unwrap(widget.panel).minimumSizeHint().width()
        width = max(panel.sizeHint().width(), contents) + QtWidgets.QScrollBar(QtCore.Qt.Horizontal).sizeHint().width()
        panel.hide()
        return width

    def save_panel(self, widget, path, width=480):
        panel = unwrap(widget.parent)
        panel.resize(width, 10)
        panel.show()
        self.settle()
        panel.resize(width, panel.heightForWidth(width) if panel.hasHeightForWidth() else panel.sizeHint().height())
        assert panel.grab().save(str(path))
        panel.hide()


HOST = Host()
