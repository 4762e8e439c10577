"""The list of lesions, and the controls of the selected one."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from TNNMUSegmentLib import Mip, Views
from TNNMUSegmentLib.Clicks import Aim, Clicks
from TNNMUSegmentLib.Tables import Table
from tracersep.errors import InputError
from tracersep.pet import ACCEPTED, TAGS, Component, Lesion, PetResult
from tracersep.report.numbers import number, unit_label
from tracersep.report.wording import place_name
from tracersep.scene.jobs import undone_on_failure
from tracersep.volume import SUV

SLIDER_STEPS = 100


class LesionPanel:
    def __init__(self, widget: Any) -> None:
        self.widget, self.ui, self.logic = widget, widget.ui, widget.logic
        self.selected: str | None = None
        self._lesions: dict[str, Lesion] = {}
        self._segmentation: Any = None
        self.table = Table(self.ui.lesionTable, mostRows=5)
        self.componentTable = Table(self.ui.componentTable, mostRows=9)
        self.ui.tagBox.addItems([_("No tag"), _("Primary"), _("Node"), _("Metastasis")])
        # Not at once: the view is still handling the mouse event.
        self.aim = Aim(widget.timer(0, self.takeClick).start)
        self.mipClicks = Clicks(widget.timer(0, self.takeMipClick).start)
        self._escape = widget.on_key("Esc", self.aim.stop)

        for key, action in {"N": self.next, "P": self.previous, "A": self.accept, "X": self.reject}.items():
            widget.on_key(key, action)
        on = widget.on
        on(self.ui.lesionTable, "cellChanged(int,int)", self.takeTicks)
        on(self.ui.lesionTable, "itemSelectionChanged()", self.takeSelection)
        on(self.ui.lesionTable, "cellClicked(int,int)", self.takeSelection)  # the same row jumps back
        on(self.ui.componentTable, "itemSelectionChanged()", self.takeComponent)
        on(self.ui.boundarySlider, "valueChanged(int)", self.takeBoundary)
        on(self.ui.tagBox, "currentIndexChanged(int)", self.takeTag)
        on(self.ui.advancedSection, "contentsCollapsed(bool)", widget.update)
        on(self.ui.normalBox, "toggled(bool)", widget.update)
        on(self.ui.addButton, "clicked()", self.awaitClick)
        on(self.ui.editButton, "clicked()", self.edit)
        on(self.ui.resetButton, "clicked()", self.reset)
        on(self.ui.componentsButton, "clicked()", lambda: self.logic.showComponents(self.selected))

    def refresh(self, result: PetResult | None, whyNot: str | None) -> None:
        if not self.ui.addButton.enabled:
            self.aim.stop()
        self.aim.refresh()
        self.mipClicks.follow([view] if (view := Mip.shownView()) else [])
        Mip.refresh()
        listed = sorted(self.logic.lesions().items(), key=lambda item: item[1].label) if result else []
        self._segmentation = self.logic.lesionNode.GetSegmentation() if result else None
        isUnfolded, normalCount = self.ui.normalBox.checked, sum(lesion.is_normal for _key, lesion in listed)
        self._lesions = {key: each for key, each in listed if isUnfolded or not each.is_normal or key == self.selected}
        self.ui.normalBox.text = _("List normal uptake too ({count})").format(count=normalCount)
        self.ui.normalBox.visible = bool(normalCount)
        if self.selected not in self._lesions:
            self.selected = self.logic.firstFinding() if result else None
        units = unit_label(result.units) if result else ""
        self._showTable(units)
        details = [self.selected and self._details(self.selected, units), result and self._totals(result)]
        details.append(self.selected and _("Keys: N next, P previous, A accept, X reject."))
        self.ui.detailsLabel.text = "\n".join(each for each in details if each)
        hint = _("Press Apply to find the lesions.") if self.ui.applyButton.enabled else ""
        self.ui.summaryLabel.text = result.summary if result else hint
        self.ui.addButton.text = _("Click in a slice") if self.aim.views else _("Click to add")
        self._escape.enabled = bool(self.aim.views)
        self.widget.disable(self.ui.editButton, whyNot)
        lesion = self._lesions.get(self.selected or "")
        whyNot = whyNot or (None if lesion else _("Select a lesion in the table."))
        self.widget.disable(self.ui.tagBox, whyNot)
        self.ui.tagBox.currentIndex = [None, *TAGS].index(lesion.tag if lesion else None)
        isEdited = lesion is not None and lesion.edited
        self.widget.disable(
            self.ui.resetButton, whyNot or (None if isEdited else _("This outline is the method's own."))
        )
        isTicked = lesion is not None and lesion.status == ACCEPTED  # so that stepping through the rest needs no wait
        self._showBoundary(whyNot or (self.logic.whyFixed(self.selected) if isTicked else _("Tick this row first.")))

    def takeTicks(self) -> None:
        for (segmentId, lesion), ticked in zip(self._lesions.items(), self.table.ticks, strict=True):
            if ticked != (lesion.status == ACCEPTED):
                self.logic.setAccepted(segmentId, ticked)

    def takeSelection(self) -> None:
        if self.table.selectedRow is not None:
            self.selected = list(self._lesions)[self.table.selectedRow]
            self.logic.showLesion(self.selected)

    def takeMipClick(self) -> None:
        if self.ui.applyButton.enabled and not self.aim.views:
            self.selected = self.logic.showAlong(self.mipClicks.ray()) or self.selected

    def next(self) -> None:
        self._step(1)

    def previous(self) -> None:
        self._step(-1)

    def accept(self) -> None:
        self._decide(True)

    def reject(self) -> None:
        self._decide(False)

    def takeTag(self) -> None:
        self.logic.setTag(self.selected, [None, *TAGS][self.ui.tagBox.currentIndex])

    def takeBoundary(self) -> None:
        if Views.isComparing():  # those views hold copies of the outlines
            self.logic.showPlanes(self.selected)
        try:
            self.logic.setBoundary(self.selected, tau=self.ui.boundarySlider.value / SLIDER_STEPS)
        except InputError as error:  # a dialog would break into the drag
            slicer.util.showStatusMessage(str(error), 5000)

    def takeComponent(self) -> None:
        if self.componentTable.selectedRow is not None:
            self.logic.setBoundary(self.selected, component=self.componentTable.selectedRow)

    def edit(self) -> None:
        self.logic.edit(self.selected)

    def reset(self) -> None:
        self.logic.review().outline(self.selected)  # if it cannot be made again, say so before asking
        question = _("Discard your edits of this outline?")
        if not self.logic.review().isEditedByHand(self.selected) or slicer.util.confirmOkCancelDisplay(question):
            self.logic.resetOutline(self.selected)

    def awaitClick(self) -> None:
        """Take the next click in a slice for a lesion. A second press of the button takes that back."""
        if self.aim.views:
            self.aim.stop()
        else:
            self.logic.showPlanes()
            self.logic.prepare()  # while the user aims
            self.aim.start()

    def takeClick(self) -> None:
        self.aim.stop()
        with self.widget.quietly(), undone_on_failure(self.logic.getParameterNode()):  # too quick for a dialog
            isFirst = self.logic.lesionNode is None
            self.selected = self.logic.addLesion(self.aim.point())
            if isFirst:
                self.logic.showReview(self.selected)

    def _step(self, rows: int) -> None:
        """Move through the table. It stops at the ends, so that a run of decisions cannot undo its first."""
        if segmentIds := list(self._lesions):
            row = segmentIds.index(self.selected) + rows if self.selected else 0
            self.selected = segmentIds[min(max(row, 0), len(segmentIds) - 1)]
            self.logic.showLesion(self.selected)

    def _decide(self, accepted: bool) -> None:
        if self.selected:
            self.logic.setAccepted(self.selected, accepted)
            self._step(1)

    def _showTable(self, units: str) -> None:
        highest = _("SUVmax") if units == SUV else _("Max ({units})").format(units=units)
        head = [_("Lesion"), _("Site"), _("mL"), highest, _("Note")]
        rows = [self._row(segmentId, lesion) for segmentId, lesion in self._lesions.items()]
        self.table.fill(head, rows, [lesion.status == ACCEPTED for lesion in self._lesions.values()])
        self.table.select(list(self._lesions).index(self.selected) if self.selected else None)
        self.ui.lesionTable.visible = bool(rows)

    def _row(self, segmentId: str, lesion: Lesion) -> list[str]:
        name, each = self._segmentation.GetSegment(segmentId).GetName(), lesion.measures
        note = "; ".join(filter(None, [_("edited") if lesion.edited else "", lesion.reason]))
        side = None if lesion.is_normal and lesion.site != "kidney" else each.side  # the whole brain has none
        return [name, place_name(lesion.site, side), number(each.volume_ml), number(each.max, 2), note]

    def _details(self, segmentId: str, units: str) -> str:
        name, *_numbers, note = self._row(segmentId, self._lesions[segmentId])
        each = self._lesions[segmentId].measures
        measures = _(
            "Mean {mean}, peak {peak} {units}. Active volume {active} mL, TLG {tlg} {units} mL. "
            "Longest diameter {diameter} mm."
        ).format(
            mean=number(each.mean, 2),
            peak=number(each.peak, 2),
            active=number(each.active_volume_ml),
            tlg=number(each.tlg),
            diameter=number(each.longest_diameter_mm, 0),
            units=units,
        )
        return f"{name}: {note}. {measures}" if note else f"{name}. {measures}"

    def _totals(self, result: PetResult) -> str:
        groups = {_("Ticked rows"): result.totals} if result.accepted else {}
        if len(result.accepted) > 1:
            groups |= {self.ui.tagBox.itemText(1 + TAGS.index(tag)): each for tag, each in result.totals_by_tag.items()}
        pattern, lines = _("{name}: {volume} mL, TLG {tlg}, max {max}"), []
        for name, each in groups.items():
            line = pattern.format(
                name=name, volume=number(each.volume_ml), tlg=number(each.tlg), max=number(each.max, 2)
            )
            lines.append(line + (f", Dmax {each.dmax_mm:.0f} mm" if each.dmax_mm else ""))
        return "\n".join(lines)

    def _showBoundary(self, whyNot: str | None) -> None:
        components: tuple[Component, ...] = ()
        tau, chosen = self.logic.settings["tau"], None
        if not whyNot:
            try:
                tau, chosen = self.logic.boundary(self.selected)
                fitted = self.logic.review().outline(self.selected)
                components = () if self.ui.advancedSection.collapsed else fitted.components  # they take time
            except InputError as error:
                whyNot = str(error)
        for control in (self.ui.boundarySlider, self.ui.componentTable, self.ui.componentsButton):
            self.widget.disable(control, whyNot)
        self.ui.boundarySlider.value = round(tau * SLIDER_STEPS)
        self.ui.boundaryLabel.text = f"\N{GREEK SMALL LETTER TAU} = {tau:.2f}"
        rows = [
            [str(index), *(f"{score:.3f}" for score in (each.predictability, each.entropy, each.complexity))]
            for index, each in enumerate(components, 1)
        ]
        self.componentTable.fill([_("Component"), _("Predictability"), _("Entropy"), _("Complexity")], rows)
        self.componentTable.select(chosen if rows else None)
