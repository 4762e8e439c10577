"""What both modules' Widgets share: controls that follow the settings, through closing and loading of scenes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from tracersep.progress import Progress
from tracersep.scene.export import ask_export_folder
from tracersep.scene.jobs import error_dialog, progress_dialog, undone_on_failure
from tracersep.scene.layouts import style_views
from tracersep.scene.panels import fit_panel, fit_width, make_room
from tracersep.scene.segments import segment_edits
from tracersep.scene.settings import Settings

SETTLING_MS = 150
"""How long the scene must be still, after a brush stroke, a load or a deletion, before the panel follows it."""


class Watch:
    """Observes a set of nodes that changes. Slicer's `addObserver` would keep every case of a batch in memory."""

    def __init__(self, timer: Any) -> None:
        self._timer = timer
        self._tags: list[tuple[Any, int]] = []

    def follow(self, events: Iterable[tuple[Any, int]] = ()) -> None:
        """From now on, start the timer at these (node, event) pairs, and at no others."""
        for node, tag in self._tags:
            node.RemoveObserver(tag)
        self._tags = [(node, node.AddObserver(event, self._start)) for node, event in events if node]

    def _start(self, *_event: Any) -> None:
        self._timer.start()


class ModuleWidget(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A panel loaded from `UI/<module>.ui` into `self.ui`.

    A subclass fills in `build` and `refresh`. The settings are the only state: a control writes to them, and
    whenever they change every control is set from them again.
    """

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        self._showers: list[Callable[[], None]] = []
        self._tips: dict[str, str] = {}
        self._timers: list[Any] = []
        self._shortcuts: list[Any] = []
        self._folded: list[Any] = []
        self._observed: Any = None
        self._quiet = False
        ScriptedLoadableModuleWidget.__init__(self, parent)  # last: without a parent, it calls setup()

    def build(self) -> Settings:
        """Make the Logic, bind and connect the controls, and return the Logic's settings."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Show whatever is not a bound control: results, and which buttons can be pressed."""
        raise NotImplementedError

    def watched(self) -> Iterable[tuple[Any, int]]:
        """List the (node, event) pairs that refresh the panel, as new or deleted nodes and edited segments do."""
        raise NotImplementedError

    def settled(self) -> None:
        """React to the scene, before that refresh."""

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.panel = panel = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(panel)
        self.ui = slicer.util.childWidgetVariables(panel)
        self._watch = Watch(self.timer(SETTLING_MS, self.settled))
        with self.quietly():
            self.settings = self.build()
        fit_panel(panel)
        # From a module's second visit on, Slicer's panel remembers an old height for wrapped text, and rows overprint.
        self.parent.setSizePolicy(qt.QSizePolicy.Minimum, qt.QSizePolicy.Minimum)
        # Closing a scene and loading one are both batch processes.
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.EndBatchProcessEvent, self._follow_scene)
        self._follow_scene()

    def cleanup(self) -> None:
        self.removeObservers()
        self._watch.follow()
        for timer in self._timers:
            timer.stop()
        for shortcut in self._shortcuts:
            self.parent.removeAction(shortcut)

    def enter(self) -> None:
        self._folded += make_room()
        self._follow_scene()

    def exit(self) -> None:
        """Unfold what `enter` folded, but go on following the scene, since edits are made in the Segment Editor."""
        while self._folded:
            self._folded.pop().collapsed = False

    def update(self, *_event: Any) -> None:
        """Set every control from the settings."""
        if self.is_listening:
            with self.quietly():
                for show in self._showers:
                    show()
                self.refresh()
            fit_width(self.panel)
            scene = slicer.mrmlScene
            comings = [(scene, scene.NodeAddedEvent), (scene, scene.NodeRemovedEvent)]
            self._watch.follow([*comings, *segment_edits(), *self.watched()])

    @property
    def is_listening(self) -> bool:
        """False while a control's signal comes from the program or a changing scene, and not from the user."""
        return not self._quiet and not slicer.mrmlScene.IsBatchProcessing()

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Act on neither signals nor changed settings within the block."""
        was_quiet, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = was_quiet

    @contextmanager
    def job(self, label: str) -> Iterator[Progress]:
        """Run the block under a progress dialog. A failure or Cancel ends it, and takes back the nodes it added."""
        with (
            error_dialog(),
            self.quietly(),
            slicer.util.RenderBlocker(),
            undone_on_failure(self.settings.parameter_node()),
            progress_dialog(label) as progress,
        ):
            yield progress
        self.update()

    def export(self, write: Callable[[Path, Progress], Sequence[str]]) -> None:
        """Ask for a folder, call `write` on it under a progress dialog, and show the notes that it returns."""
        folder, notes = ask_export_folder(), None
        if folder:
            with self.job(_("Writing the results…")) as progress:
                notes = write(folder, progress)
        if notes is not None:
            slicer.util.infoDisplay("\n".join([_("The results are written."), *notes]), textFormat=qt.Qt.PlainText)

    def timer(self, delay_ms: int, action: Callable[[], None]) -> Any:
        """Make a timer that runs `action` once, this long after its last `start()`, and then refreshes the panel."""
        self._timers.append(timer := qt.QTimer(self.parent))
        timer.setSingleShot(True)
        timer.interval = delay_ms
        self.on(timer, "timeout()", action)
        return timer

    def on(self, control: Any, signal: str, action: Callable[[], None]) -> None:
        """Call `action()` when the user causes this signal, given by its full signature. Errors go to a dialog."""

        def slot(*_arguments: Any) -> None:
            if self.is_listening:
                with slicer.util.RenderBlocker():  # the views are painted once, when all is in place
                    with error_dialog():
                        action()
                    self.update()

        if not control.connect(signal, slot):
            raise RuntimeError(f"{control.objectName} has no signal {signal}")

    def on_key(self, key: str, action: Callable[[], None]) -> Any:
        """Call `action()` at this key, pressed outside a text field while the module is open. Return its QAction."""
        shortcut = qt.QAction(self.parent)
        shortcut.shortcut, shortcut.autoRepeat = qt.QKeySequence(key), False
        self.parent.addAction(shortcut)
        self._shortcuts.append(shortcut)
        self.on(shortcut, "triggered(bool)", action)
        return shortcut

    def disable(self, control: Any, reason: str | None) -> None:
        """Disable a control, with the reason as its tooltip. With no reason, give it back its own tooltip."""
        tip = self._tips.setdefault(control.objectName, control.toolTip)
        if reason:
            control.clearFocus()  # or Qt passes the focus on, and the panel scrolls after it
        control.enabled = not reason
        control.toolTip = reason or tip

    def bind_node(self, selector: Any, role: str) -> None:
        """Tie a qMRMLNodeComboBox, with noneEnabled, to a node reference."""
        self._showers.append(lambda: selector.setCurrentNode(self.settings.node(role)))
        self.on_pick(selector, lambda node: self.settings.set_node(role, node))

    def on_pick(self, selector: Any, action: Callable[[Any], None]) -> None:
        """Call `action(node)` when the user picks one. A selector also moves by itself, at a deletion or an import."""
        selector.setMRMLScene(slicer.mrmlScene)
        self.on(selector, "nodeActivated(vtkMRMLNode*)", lambda: action(selector.currentNode()))

    def bind_flag(self, check_box: Any, name: str) -> None:
        self._bind(check_box, "toggled(bool)", "checked", name)

    def bind_integer(self, spin_box: Any, name: str) -> None:
        self._bind(spin_box, "valueChanged(int)", "value", name)

    def bind_number(self, spin_box: Any, name: str) -> None:
        """Tie a QDoubleSpinBox or slider widget to a setting. Turn a spin box's keyboardTracking off."""
        self._bind(spin_box, "valueChanged(double)", "value", name)

    def bind_optional(self, spin_box: Any, name: str) -> None:
        """Bind as `bind_number` does, where the minimum, which shows the box's specialValueText, stands for None."""
        self._bind(
            spin_box,
            "valueChanged(double)",
            "value",
            name,
            to_setting=lambda shown: None if shown == spin_box.minimum else shown,
            to_control=lambda value: spin_box.minimum if value is None else value,
        )

    def bind_text(self, line_edit: Any, name: str) -> None:
        self._bind(line_edit, "textEdited(QString)", "text", name, to_control=str)

    def bind_choice(self, combo_box: Any, name: str, choices: Sequence[tuple[Any, str]]) -> None:
        """Fill a QComboBox from (value, label) pairs, and tie it to a setting."""
        values = [value for value, _label in choices]
        combo_box.addItems([label for _value, label in choices])
        self._bind(combo_box, "currentIndexChanged(int)", "currentIndex", name, values.__getitem__, values.index)

    def _bind(
        self,
        control: Any,
        signal: str,
        field: str,
        name: str,
        to_setting: Callable[[Any], Any] = lambda shown: shown,
        to_control: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        def show() -> None:
            value = to_control(self.settings[name])
            if getattr(control, field) != value:  # setting a text again would move its cursor
                setattr(control, field, value)

        def keep() -> None:
            self.settings[name] = to_setting(getattr(control, field))

        self._showers.append(show)
        self.on(control, signal, keep)

    def _follow_scene(self, *_event: Any) -> None:
        node = self.settings.parameter_node()
        if node is not self._observed:
            self.removeObservers(self.update)
            self.addObserver(node, vtk.vtkCommand.ModifiedEvent, self.update)
            self._observed = node
        style_views()
        self.update()
