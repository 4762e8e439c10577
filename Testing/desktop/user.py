"""Someone at desktop Slicer: their mouse and keys, the dialogs that they answer, and what they see."""

import time
from itertools import combinations
from pathlib import Path

import ctk
import numpy as np
import qt
import slicer
from DICOMLib import DICOMUtils
from PIL import Image

from Testing.desktop.log import Log

TITLE_AND_TASK_BARS_PX = 64
PANEL_PX = 420
MODULES = "TNNMUSegment", "VBFactorAnalysis"


def with_palette(picture):
    """Return a screenshot in 128 colours and 128 even greys: small, yet without bands in the scans."""
    pixels = np.asarray(picture.convert("RGB"))
    is_coloured = np.ptp(pixels, axis=2) > 1
    coloured = Image.fromarray(pixels[is_coloured][np.newaxis]).quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2)
    indices = pixels[..., 1] // 2
    indices[is_coloured] = 128 + np.asarray(coloured)[0]
    small = Image.fromarray(indices)
    small.putpalette(np.linspace(0, 255, 128).round().astype(int).repeat(3).tolist() + coloured.getpalette())
    return small


class Desktop:
    """What a flow is given.

    `folder` is an empty folder for the flow's files. A file dialog is given `chosen_path`. A message box is answered
    with the button whose text is `answer`, or else its default, and its text joins `dialogs`: a flow fails unless it
    takes each with `read_dialog`.
    """

    def __init__(self, job):
        width, height = map(int, job["size"].split("x"))
        self.size = width, height - TITLE_AND_TASK_BARS_PX
        self.window = slicer.util.mainWindow()
        self.log = Log(slicer.app.errorLogModel().filePath)
        self.pictures, self._manual = Path(job["pictures"]), Path(job["manual"])
        self.folder, self.chosen_path, self.answer, self.dialogs = None, None, None, []
        slicer.app.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
        self._watch = qt.QTimer()
        self._watch.connect("timeout()", self._answer_dialog)
        self._watch.start(100)

    def begin(self, folder):
        """Start as Slicer starts, with an empty DICOM database."""
        self.folder, self.chosen_path, self.answer, self.dialogs = folder, None, None, []
        DICOMUtils.openTemporaryDatabase(str(folder / "database"))
        slicer.mrmlScene.SetURL("")  # or the Data Probe's title shows the last flow's folder
        self._child("DataProbeCollapsibleWidget").text = "Data Probe"
        slicer.util.selectModule("Data")
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        slicer.modules.sequences.setToolBarVisible(False)
        self.window.showNormal()
        self.settle()
        self.window.setGeometry(0, 0, *self.size)
        self.window.resizeDocks([self._child("PanelDockWidget")], [PANEL_PX], qt.Qt.Horizontal)
        self.settle()

    def settle(self, seconds=0.3):
        """Let Slicer's timers and drawing catch up."""
        for _ in range(round(seconds / 0.03)):
            slicer.app.processEvents()
            time.sleep(0.03)

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "It never happened."
            self.settle(0.1)

    # Modules, samples and files

    def module(self, name):
        """Open a module, and return its Python widget."""
        slicer.util.selectModule(name)
        self.settle()
        return slicer.util.getModuleWidget(name)

    def sample(self, name):
        """Press a button of the Sample Data module."""
        slicer.util.selectModule("SampleData")
        self.settle()
        buttons = slicer.util.findChildren(slicer.modules.sampledata.widgetRepresentation(), className="QToolButton")
        (button,) = (each for each in buttons if each.text == name)
        button.click()
        self.settle()

    def load_dicom(self, folder, browser=False):
        """Import a folder into the DICOM database, load its new series, and return the new nodes.

        With `browser`, go to the DICOM module and press Load. Otherwise the present module stays open.
        """
        database = slicer.dicomDatabase

        def series():
            studies = (study for patient in database.patients() for study in database.studiesForPatient(patient))
            return [uid for study in studies for uid in database.seriesForStudy(study)]

        known, before = series(), set(slicer.mrmlScene.GetNodes())
        DICOMUtils.importDicom(str(folder))
        new = [uid for uid in series() if uid not in known]
        if browser:
            page = self.module("DICOM").browserWidget
            page.onSeriesSelected(new)
            self.click(page.loadButton)
            return [node for node in slicer.util.getNodesByClass("vtkMRMLStorableNode") if node not in before]
        loaded = DICOMUtils.loadSeriesByUID(new)
        self.settle()
        return [slicer.mrmlScene.GetNodeByID(node_id) for node_id in loaded]

    def close_scene(self):
        slicer.mrmlScene.Clear()
        self.settle()

    def open_scene(self, path):
        slicer.util.loadScene(str(path))
        self.settle()

    def reopen(self):
        """Save the scene as a bundle, close it, and open the bundle."""
        path = self.folder / "scene.mrb"
        assert slicer.util.saveScene(str(path))
        self.close_scene()
        self.open_scene(path)

    # Mouse and keys

    def click(self, widget, point=None):
        """Click a widget: at a QPoint of its own, or where it takes clicks. It may be scrolled out of view."""
        assert widget.visible, f"{widget.objectName} is hidden."
        assert widget.enabled, f"{widget.objectName} is disabled."
        if point is None:
            point = widget.rect.center()
            if widget.inherits("QCheckBox") or widget.inherits("QRadioButton"):
                point.setX(8)
            elif widget.inherits("ctkCollapsibleButton"):
                point.setY(8)
        self.drag(widget, [point])

    def click_cell(self, table, row, column=0, tick=False):
        """Click a table's cell, or its tick box."""
        index = table.model().index(row, column)
        table.scrollTo(index)
        cell = table.visualRect(index)
        self.click(table.viewport(), qt.QPoint(cell.left() + 10, cell.center().y()) if tick else cell.center())

    def drag(self, widget, points):
        """Press the left button at the first of a widget's points, and release it at the last."""
        left, none = qt.Qt.LeftButton, qt.Qt.NoButton
        steps = [(qt.QEvent.MouseMove, points[0], none, none), (qt.QEvent.MouseButtonPress, points[0], left, left)]
        steps += [(qt.QEvent.MouseMove, point, none, left) for point in points[1:]]
        steps += [(qt.QEvent.MouseButtonRelease, points[-1], left, none)]
        if widget.focusPolicy & qt.Qt.ClickFocus:
            widget.setFocus()
        for kind, point, button, held in steps:
            slicer.app.sendEvent(widget, qt.QMouseEvent(kind, qt.QPointF(point), button, held, qt.Qt.NoModifier))
        self.settle()

    def click_in_slice(self, name, *points_ras):
        """Click in a slice view at a point in RAS, or drag through several. The view must show their slice."""
        view = slicer.app.layoutManager().sliceWidget(name).sliceView()
        self._drag_in_view(view, [view.convertRASToXYZ(list(map(float, ras)))[:2] for ras in points_ras])

    def click_in_3d(self, name, ras):
        """Click in a 3D view where it shows a point in RAS."""
        node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLViewNode")
        view = slicer.app.layoutManager().viewWidget(node).threeDView()
        renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
        renderer.SetWorldPoint(*ras, 1)
        renderer.WorldToDisplay()
        self._drag_in_view(view, [renderer.GetDisplayPoint()[:2]])

    def key(self, keys):
        """Press a key or a combination, such as "Down" or "Ctrl+Z", in the widget that has the focus."""
        *held, name = keys.split("+")
        flags = {"Ctrl": qt.Qt.ControlModifier, "Shift": qt.Qt.ShiftModifier, "Alt": qt.Qt.AltModifier}
        code, modifiers = getattr(qt.Qt, f"Key_{name}"), sum(flags[each] for each in held)
        slicer.app.setActiveWindow(self.window)
        for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
            event = qt.QKeyEvent(kind, code, modifiers, name.lower() if len(name) == 1 and not held else "")
            slicer.app.sendEvent(slicer.app.focusWidget() or self.window, event)
        self.settle()

    def choose(self, box, text):
        """Choose an entry of a combo box, or a node by its name in a node selector."""
        assert box.enabled, f"{box.objectName} is disabled."
        if box.inherits("qMRMLNodeComboBox"):
            box = slicer.util.findChildren(box, className="ctkComboBox")[0]
        entries = [box.itemText(row) for row in range(box.count)]
        assert text in entries, f"There is no {text!r} in {entries}."
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(entries.index(text), 0, box.rootModelIndex()))
        slicer.app.sendEvent(box.view(), qt.QKeyEvent(qt.QEvent.ShortcutOverride, qt.Qt.Key_Return, qt.Qt.NoModifier))
        self.settle()

    # The Segment Editor

    @property
    def editor(self):
        return slicer.modules.segmenteditor.widgetRepresentation().self().editor

    def paint(self, view, *points_ras, diameter_mm=20, effect="Paint"):
        """Make a stroke with the open Segment Editor's round brush: "Paint" or "Erase"."""
        self.editor.setActiveEffectByName(effect)
        brush = self.editor.activeEffect()
        for name, value in {
            "BrushDiameterIsRelative": 0,
            "BrushAbsoluteDiameter": diameter_mm,
            "BrushSphere": 1,
        }.items():
            brush.setCommonParameter(name, value)
        self.settle()  # the effect's options may widen the panel
        self.click_in_slice(view, *points_ras)
        self.editor.setActiveEffect(None)

    def undo(self):
        self.click(slicer.util.findChild(self.editor, "UndoButton"))

    def redo(self):
        self.click(slicer.util.findChild(self.editor, "RedoButton"))

    # What is on screen

    def read_dialog(self):
        """Return the text of the one message box that has appeared."""
        assert len(self.dialogs) == 1, self.dialogs
        return self.dialogs.pop()

    def assert_in_view(self, *widgets):
        """Require that all of each widget shows without scrolling."""
        for widget in widgets:
            shown = widget.visibleRegion().boundingRect()
            assert (shown.width(), shown.height()) == (widget.width, widget.height), f"{widget.objectName} is cut off."

    def assert_fits(self):
        """Require that the window fits the screen, and that the panel needs only its share."""
        needed = self.window.minimumSizeHint
        size = max(self.window.width, needed.width()), max(self.window.height, needed.height())
        assert size == self.size, f"The window takes {size}, and the screen has {self.size}."
        panel = self._child("ModulePanel").minimumSizeHint.width()  # the module's sizeHint, and a scroll bar
        assert panel <= PANEL_PX, f"The panel needs {panel} px."
        self.assert_nothing_overprints()

    def assert_nothing_overprints(self):
        """Require that none of the module's controls is squashed or lies on another."""
        module = slicer.util.getModule(slicer.util.selectedModule()).widgetRepresentation()
        assert module.height >= module.heightForWidth(module.width), "The panel is squashed."
        for parent in (each for each in slicer.util.findChildren(module) if each.isWidgetType() and each.layout()):
            shown = [each for each in parent.children() if each.isWidgetType() and each.visible and not each.isWindow()]
            for one, other in combinations(shown, 2):
                assert not one.geometry.intersects(other.geometry), f"{one.objectName} overprints {other.objectName}."

    @property
    def panel(self):
        return self._child("PanelDockWidget")

    @property
    def views(self):
        return slicer.app.layoutManager().viewport()

    def picture(self, name, widget=None, manual=False):
        """Check and save the window, or a part such as `panel` or `views`. `manual` marks a picture of the manual's."""
        self.settle()
        if slicer.util.selectedModule() in MODULES:
            self.assert_nothing_overprints()
        self.save_picture((self._manual if manual else self.pictures) / f"{name}.png", widget)

    def save_picture(self, path, widget=None):
        self.window.errorLogWidget().userViewed()  # puts out the light that Slicer's own messages have lit
        slicer.util.forceRenderAllViews()
        ctk.ctkWidgetsUtils.grabWidget(widget or self.window).save(str(path))
        with_palette(Image.open(path)).save(path, optimize=True)

    def _child(self, name):
        return slicer.util.findChild(self.window, name)

    def _drag_in_view(self, view, pixels):
        """Drag through device pixels that count from the bottom left, as VTK's do."""
        assert view.visible, "The view is not on screen."
        scale = view.devicePixelRatioF()
        points = [qt.QPoint(round(x / scale), view.height - 1 - round(y / scale)) for x, y in pixels]
        assert all(view.rect.contains(point) for point in points), "The point is outside the view."
        self.drag(view.childAt(points[0]), points)

    def _answer_dialog(self):
        dialog = slicer.app.activeModalWidget()
        if dialog is None or dialog.inherits("QProgressDialog"):
            return
        if dialog.inherits("QFileDialog") and self.chosen_path:
            slicer.util.findChild(dialog, "fileNameEdit").text = str(self.chosen_path)
            self.chosen_path = None
            dialog.accept()
        elif dialog.inherits("QMessageBox"):
            self.dialogs.append(dialog.text)
            named = [button for button in dialog.buttons() if button.text.replace("&", "") == self.answer]
            (named or [dialog.defaultButton() or dialog.buttons()[0]])[0].click()
        else:
            self.dialogs.append(dialog.windowTitle)
            dialog.reject()
