"""The controls that compare a follow-up with its baseline."""

from collections.abc import Callable
from functools import partial
from typing import Any

import slicer
from slicer.i18n import tr as _

from TNNMUSegmentLib import ResponseViews
from TNNMUSegmentLib.Response import UNCORRECTED
from TNNMUSegmentLib.ResponseViews import HANDLES, ORGANS
from TNNMUSegmentLib.Tables import Table
from tracersep.pet import Lesion
from tracersep.pet.response import TIMEPOINTS, Pair, Response
from tracersep.report.numbers import change, number
from tracersep.report.wording import pair_place, place_name
from tracersep.scene.nodes import owned_nodes
from tracersep.scene.panels import WarningBox, fill_combo, reveal

SEXES = (None, "F", "M", "O")


class ResponsePanel:
    def __init__(self, widget: Any) -> None:
        self.widget, self.ui, self.logic = widget, widget.ui, widget.logic.response
        self.table = Table(self.ui.pairTable, mostRows=6)
        self.warnings = WarningBox(self.ui.responseWarningLabel)
        self._actions: list[Callable[[], None]] = []
        ui, scans = self.ui, self.logic.scans
        ui.responseSexBox.addItems([_("sex from the header"), _("female"), _("male"), _("other")])
        widget.on_pick(ui.baselineSelector, lambda node: self.logic.select(node, scans["followup"].scanNode))
        widget.on_pick(ui.followupSelector, lambda node: self.logic.select(scans["baseline"].scanNode, node))
        widget.on(ui.responseHeightBox, "valueChanged(double)", self.takeChoices)
        widget.on(ui.responseSexBox, "currentIndexChanged(int)", self.takeChoices)
        widget.on(ui.samePatientBox, "toggled(bool)", self.takeChoices)
        widget.on(ui.incomparableBox, "toggled(bool)", self.takeChoices)
        widget.on(ui.assessButton, "clicked()", self.assess)
        widget.on(ui.pairTable, "itemSelectionChanged()", self.showRow)
        widget.on(ui.pairTable, "cellClicked(int,int)", self.showRow)
        widget.on(ui.correctionBox, "activated(int)", self.correct)
        widget.on(ui.responseExportButton, "clicked()", self.export)

    def watched(self) -> list[tuple[Any, int]]:
        return [
            (node, slicer.vtkMRMLMarkupsNode.PointEndInteractionEvent) for node in owned_nodes(self._owner, HANDLES)
        ]

    def settled(self) -> None:
        """Follow a reference region that was dragged. One that cannot lie there goes back."""
        moves = ResponseViews.movedHandles(self._owner)
        if moves and self.logic.analysis():
            regions = self.logic["regions"]
            for move in moves:
                self.logic.moveRegion(*move)
            self.assess()
            if not self.logic.analysis():
                self.logic.choose(regions=regions)
                self.assess()

    def refresh(self) -> None:
        ui, analysis, whyNot = self.ui, self.logic.analysis(), self.logic.whyNot()
        for selector, selection in zip(
            (ui.baselineSelector, ui.followupSelector), self.logic.scans.values(), strict=True
        ):
            selector.setCurrentNode(selection.scanNode)
        ui.responseHeightBox.value = self.logic["height_cm"] or 0
        ui.responseSexBox.currentIndex = SEXES.index(self.logic["sex"])
        ui.samePatientBox.checked = self.logic["allow_mismatch"]
        ui.incomparableBox.checked = self.logic["allow_incomparable"]
        for control in (
            ui.responseHeightBox,
            ui.responseSexBox,
            ui.samePatientBox,
            ui.incomparableBox,
            ui.assessButton,
        ):
            self.widget.disable(control, whyNot)
        for control in (ui.responseLabel, ui.pairTable, ui.correctionBox, ui.responseExportButton):
            control.visible = analysis is not None
        response = analysis and analysis.response
        self.warnings.show(analysis.warnings[len(response.failures) :] if analysis else ())
        if response:
            changes = map(
                change, (response.peak_change_percent, response.volume_change_percent, response.tlg_change_percent)
            )
            totals = _("SULpeak {}, volume {}, TLG {}.").format(*changes)
            ui.responseLabel.text = "\n".join([*response.failures, response.summary, totals])
            self.table.fill([_("Pair"), _("SUL"), _("Change"), _("Status"), _("Site")], _rows(response))
            self._offerCorrections(response)

    def takeChoices(self) -> None:
        self.logic.choose(
            height_cm=self.ui.responseHeightBox.value or None,
            sex=SEXES[self.ui.responseSexBox.currentIndex],
            allow_mismatch=self.ui.samePatientBox.checked,
            allow_incomparable=self.ui.incomparableBox.checked,
        )

    def assess(self) -> None:
        with self.widget.job(_("Comparing the scans…")) as progress:
            self.logic.assess(progress)
        if self.logic.analysis():
            self._showRow(self.table.selectedRow or 0)

    def present(self) -> None:
        """Show an assessment that was made elsewhere, from its first pair, above the controls of one scan."""
        self.ui.responseSection.collapsed = False
        self.ui.responseSection.parentWidget().layout().insertWidget(1, self.ui.responseSection)
        self.refresh()
        self._showRow(0)

    def edit(self) -> None:
        """Open the selected pair's outline for editing: the follow-up's, if it has one."""
        analysis, row = self.logic.analysis(), self.table.selectedRow or 0
        pair = analysis.response.pairs[row] if analysis and row < len(analysis.response.pairs) else None
        key = "baseline" if pair and not pair.followup.labels else "followup"
        segmentIds = self.logic.segmentIds(pair, key) if pair else []
        self.widget.onScan(self.logic.scans[key].scanNode)
        self.widget.logic.edit(next(iter(segmentIds), None))

    def _showRow(self, row: int) -> None:
        self.table.select(row)
        self.showRow()
        reveal(self.ui.responseSection)

    def showRow(self) -> None:
        analysis, row = self.logic.analysis(), self.table.selectedRow
        if analysis and row is not None:
            response = analysis.response
            places = [(pair.baseline.centre_ras, pair.followup.centre_ras) for pair in response.pairs]
            places += [_bothPlaces(response, *each) for each in response.not_counted]
            places += zip(*(ResponseViews.handlePlaces(response, index) for index in range(2)), strict=True)
            ResponseViews.show(self._owner, *places[row])

    def correct(self) -> None:
        if row := self.ui.correctionBox.currentIndex:
            self._actions[row - 1]()
            self.assess()

    def export(self) -> None:
        self.widget.export(lambda folder, progress: self.logic.export(folder, overwrite=True, progress=progress))

    @property
    def _owner(self) -> Any:
        return self.widget.settings.parameter_node()

    def _offerCorrections(self, response: Response) -> None:
        row = self.table.selectedRow
        actions = (
            self._correctionsOf(response.pairs[row], response) if row is not None and row < len(response.pairs) else {}
        )
        if row is not None and 0 <= (index := row - len(response.pairs)) < len(response.not_counted):
            actions[_("It is a lesion")] = partial(self.logic.count, *response.not_counted[index])
        if any(self.logic[name] for name in UNCORRECTED):
            actions[_("Undo the pairs and regions set by hand")] = partial(self.logic.choose, **UNCORRECTED)
        self._actions = list(actions.values())
        fill_combo(self.ui.correctionBox, [_("Correct the selected pair…"), *actions], 0)

    def _correctionsOf(self, pair: Pair, response: Response) -> dict[str, Callable[[], None]]:
        actions: dict[str, Callable[[], None]] = {_("It is no lesion"): partial(self.logic.dismiss, pair)}
        if pair.doubt:
            actions[_("It is a lesion")] = partial(self.logic.confirm, pair)
        if pair.baseline.labels and pair.followup.labels:
            actions[_("One has vanished, the other is new")] = partial(self.logic.separate, pair)
        elif pair.status not in ("new", "vanished"):
            actions[_("It has vanished") if pair.baseline.labels else _("It is new")] = partial(
                self.logic.separate, pair
            )
        for other in response.pairs:
            if other is not pair and pair.baseline.labels and other.followup.labels:
                actions[_("At follow-up it is pair {}").format(other.number)] = partial(self.logic.join, pair, other)
            if other is not pair and pair.followup.labels and other.baseline.labels:
                actions[_("At baseline it was pair {}").format(other.number)] = partial(self.logic.join, other, pair)
        return actions


def _bothPlaces(response: Response, key: str, focus: Lesion) -> tuple[Any, Any]:
    ras, registration = focus.measures.centre_ras, response.registration
    return (ras, registration.to_followup(ras)) if key == "baseline" else (registration.to_baseline(ras), ras)


def _rows(response: Response) -> list[list[str]]:
    """List the pairs with their SULpeak, the foci that are not counted, and the reference regions with their mean."""

    def course(*values: float | None) -> str:
        return " \N{RIGHTWARDS ARROW} ".join(map(number, values))

    rows = [
        [
            str(pair.number),
            course(pair.baseline.peak, pair.followup.peak),
            change(pair.peak_change_percent),
            pair.status + "?" * bool(pair.doubt),
            pair_place(response, pair),
        ]
        for pair in response.pairs
    ]
    for key, focus in response.not_counted:
        peaks = (focus.measures.peak if each == key else None for each in TIMEPOINTS)
        rows.append(["", course(*peaks), "", _("not counted"), place_name(focus.site, focus.measures.side)])
    for organ in ORGANS:
        means = (regions[organ].mean if organ in regions else None for regions in response.references)
        rows.append(["", course(*means), "", _("reference") if organ == response.organ else "", organ])
    return rows
