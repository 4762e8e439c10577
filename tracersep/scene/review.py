"""The panel that opens a batch's folder and steps through its cases."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import qt
import slicer
from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.progress import Progress
from tracersep.scene.export import ask_folder, ensure_reportlab
from tracersep.scene.panels import fill_combo, reveal
from tracersep.scene.settings import STUDY
from tracersep.scene.widget import ModuleWidget

if TYPE_CHECKING:
    from tracersep.io.cohort import Case


class Reviewer(Protocol):
    """What the panel needs of a module's Logic. An analysis is what `tracersep.io.cohort.load_case` returns."""

    def openCase(self, name: str, analysis: Any) -> None:
        """Put a case into the scene, as the study, and show it."""

    def closeCase(self, study_node: Any) -> None:
        """Take a case out of the scene, with everything that was made from it."""

    def isCaseEdited(self) -> bool:
        """Tell whether the user has changed the study's result since `openCase`."""

    def reviewedCase(self, progress: Progress) -> Any:
        """Return the study's analysis as it now stands."""


class _Job(NamedTuple):
    logic: Reviewer
    edit: Callable[[], None]
    study: Callable[[], Any]


class ReviewPanel:
    """Fills an empty collapsible section. Make it in the Widget's `build`, and call `refresh` from the Widget's.

    Parameters
    ----------
    job
        "pet" or "renal": the batches that this module can review. `add_job` adds another kind.
    edit
        Opens the current result for editing.
    """

    def __init__(self, widget: ModuleWidget, section: Any, job: str, logic: Reviewer, edit: Callable[[], None]) -> None:
        self.widget, self.section, self.job = widget, section, job
        self._jobs = {job: _Job(logic, edit, lambda: widget.settings.node(STUDY))}
        self.cases: list[Case] = []
        self.index = 0
        self._study_node: Any = None

        self.open_button = self._button("open", _("Open folder…"), _("The output of tracersep batch."), self._ask)
        self.next_button = self._button("next", _("Next"), _("Go on without deciding."), self._step)
        self.accept_button = self._button("accept", _("Accept"), _("Save this result and go on."), self._accept)
        self.edit_button = self._button("edit", _("Edit"), _("Correct this result, then accept it."), self._edit)
        self.exclude_button = self._button("exclude", _("Exclude"), _("Leave this case out and go on."), self._exclude)
        self.case_box = qt.QComboBox()
        self.case_box.toolTip = _("The batch's cases, each with its decision.")
        widget.on(self.case_box, "activated(int)", lambda: self._go_to(self.case_box.currentIndex))
        self.label = qt.QLabel()
        self.label.wordWrap = True
        self.label.textFormat = qt.Qt.PlainText

        grid = qt.QGridLayout(section)
        grid.addWidget(self.open_button, 0, 0)
        grid.addWidget(self.case_box, 0, 1, 1, 3)
        grid.addWidget(self.label, 1, 0, 1, 4)
        for column, button in enumerate([self.accept_button, self.edit_button, self.exclude_button, self.next_button]):
            grid.addWidget(button, 2, column)

    def add_job(self, job: str, logic: Reviewer, edit: Callable[[], None], study: Callable[[], Any]) -> None:
        """Review another kind of batch too. `study` gives the node that stands for the case on screen."""
        self._jobs[job] = _Job(logic, edit, study)

    @property
    def logic(self) -> Reviewer:
        return self._jobs[self.job].logic

    @property
    def is_showing_case(self) -> bool:
        """Whether the module's study is the panel's case. A decision must never be taken on another study's looks."""
        return self._study_node is not None and self._study_node is self._jobs[self.job].study()

    def open_folder(self, folder: Path) -> None:
        """List a batch, and open its first case that waits for a decision."""
        from tracersep.io.cohort import list_cases

        cases = list(list_cases(folder))
        if not cases or cases[0].job not in self._jobs:
            raise InputError(_("This batch holds no case for this module. Open it in TracerSep's other module."))
        if self._may_leave():
            self._close()
            self.cases, self.job = cases, cases[0].job
            self.section.parentWidget().layout().insertWidget(0, self.section)  # in view beside the results
            reveal(self.section)
            self._open(next((index for index, case in enumerate(cases) if not _is_decided(case)), 0))

    def refresh(self) -> None:
        fill_combo(self.case_box, [f"{case.id}: {_state(case)}" for case in self.cases], self.index)
        self.label.text = self._progress_text() if self.cases else ""

        no_batch = None if self.cases else _("Open a batch's folder first.")
        not_shown = no_batch or (None if self.is_showing_case else _("This case's result is not on screen."))
        is_last = self.index + 1 >= len(self.cases)
        self.widget.disable(self.accept_button, not_shown)
        self.widget.disable(self.edit_button, not_shown)
        self.widget.disable(self.exclude_button, no_batch or (not_shown if self._study_node else None))
        self.widget.disable(self.next_button, no_batch or (_("This is the last case.") if is_last else None))

    def _button(self, name: str, text: str, tip: str, action: Callable[[], None]) -> Any:
        button = qt.QPushButton(text)
        button.objectName = f"{name}CaseButton"
        button.toolTip = tip
        self.widget.on(button, "clicked()", action)
        return button

    def _progress_text(self) -> str:
        text = _("Case {number} of {count}; {decided} decided.").format(
            number=self.index + 1, count=len(self.cases), decided=sum(map(_is_decided, self.cases))
        )
        return f"{text} {self.cases[self.index].reason or ''}".strip()

    def _ask(self) -> None:
        if folder := ask_folder(_("The batch's folder")):
            self.open_folder(folder)

    def _step(self) -> None:
        self._go_to(self.index + 1)

    def _go_to(self, index: int) -> None:
        if self._may_leave():
            self._open(index)

    def _may_leave(self) -> bool:
        question = _("Your changes to this case are not saved until you accept it. Discard them?")
        return not (self.is_showing_case and self.logic.isCaseEdited()) or slicer.util.confirmOkCancelDisplay(question)

    def _open(self, index: int) -> None:
        """Open a case. The last leaves the screen even if this one fails, so that neither is taken for the other."""
        from tracersep.io.cohort import load_case

        self._close()
        self.index, case = index, self.cases[index]
        if case.status == "done":
            with self.widget.job(_("Opening the case…")) as progress:
                progress(0)
                analysis = load_case(case)
                progress(0.8)
                self.logic.openCase(case.id, analysis)
                self._study_node = self._jobs[self.job].study()

    def _close(self) -> None:
        if self.is_showing_case:
            with self.widget.quietly():
                self.logic.closeCase(self._study_node)
        self._study_node = None

    def _edit(self) -> None:
        self._jobs[self.job].edit()

    def _accept(self) -> None:
        self._decide("edited" if self.logic.isCaseEdited() else "accepted")

    def _exclude(self) -> None:
        self._decide("excluded")

    def _decide(self, decision: str) -> None:
        """Save the decision and go on. The last case is opened again, as it was saved."""
        from tracersep.io.cohort import record_decision

        ensure_reportlab()
        before = self.cases[self.index]
        with self.widget.job(_("Saving the decision…")) as progress:
            analysis = None if decision == "excluded" else self.logic.reviewedCase(progress)
            self.cases[self.index] = record_decision(before, decision, analysis)
        if self.cases[self.index] is not before:
            self._open(min(self.index + 1, len(self.cases) - 1))


def _is_decided(case: "Case") -> bool:
    return case.decision is not None and not case.outdated


def _state(case: "Case") -> str:
    if case.outdated:
        return _("run again since its review")
    states = {
        "accepted": _("accepted"),
        "edited": _("edited"),
        "excluded": _("excluded"),
        "done": _("unreviewed"),
        "failed": _("failed"),
        "pending": _("not yet run"),
    }
    return states[case.decision or case.status]
