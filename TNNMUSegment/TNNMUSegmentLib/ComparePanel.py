"""The controls that compare methods with manual contours."""

from textwrap import wrap
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from TNNMUSegmentLib.Comparison import SegmentKey, manualSegments
from TNNMUSegmentLib.Selection import CURRENT
from TNNMUSegmentLib.Tables import Table
from tracersep.agreement import AGREEMENT_LABELS, LESION_LABELS
from tracersep.pet import METHODS
from tracersep.report.numbers import number
from tracersep.scene.panels import reveal

CHOICES = (CURRENT, *METHODS)
COLUMNS = (
    dict.fromkeys(["dice", "lesions_found", "lesions_missed", "lesions_false"], "") | AGREEMENT_LABELS | LESION_LABELS
)
"""Dice leaves out a method's false lesions, so their count stands beside it."""


class ComparePanel:
    def __init__(self, widget: Any) -> None:
        self.widget, self.ui, self.logic = widget, widget.ui, widget.logic
        self.comparison = self.logic.comparison
        self._segments: list[SegmentKey] = []
        self.readerTable = Table(self.ui.readerTable, mostRows=6, leastRows=6)
        self.methodTable = Table(self.ui.methodTable, mostRows=6)
        self.agreementTable = Table(self.ui.agreementTable, mostRows=8)
        widget.on(self.ui.readerTable, "cellChanged(int,int)", self.takeReaders)
        widget.on(self.ui.methodTable, "cellChanged(int,int)", self.takeMethods)
        widget.on(self.ui.agreementTable, "itemSelectionChanged()", self.showRow)
        widget.on(self.ui.agreementTable, "cellClicked(int,int)", self.showRow)
        widget.on(self.ui.loadReadersButton, "clicked()", self.loadReaders)
        widget.on(self.ui.compareButton, "clicked()", self.compare)

    def refresh(self, whyNoScan: str | None) -> None:
        segments, readers, methods = manualSegments(), self.comparison.readerKeys(), self.logic.settings["methods"]
        self._segments = list(segments)
        names = [[name] for name in segments.values()]
        self.readerTable.fill([_("Manual contours")], names, [key in readers for key in segments])
        names = [[_methodTitle(name)] for name in CHOICES]
        self.methodTable.fill([_("Methods")], names, [name in methods for name in CHOICES])
        self.widget.disable(self.ui.readerTable, whyNoScan)
        self.widget.disable(self.ui.loadReadersButton, whyNoScan)
        self.widget.disable(self.ui.compareButton, whyNoScan or self._whyNot(bool(segments)))

        agreement = () if whyNoScan else self.comparison.agreement()
        rows = [[each.test, each.reference, *(_cell(getattr(each, name)) for name in COLUMNS)] for each in agreement]
        head = ["\n".join(wrap(label, 16)) for label in COLUMNS.values()]
        self.agreementTable.fill([_("Method"), _("Against"), *head], rows)
        self.ui.agreementTable.visible = self.ui.legendLabel.visible = bool(rows)
        self.ui.staleLabel.visible = not rows and bool(self.logic.settings["comparison"])

    def loadReaders(self) -> None:
        source, warnings = self.logic.scan().source, []
        beside = next(iter(source.dicom_files), source.path)
        window, folder = slicer.util.mainWindow(), str(beside.parent) if beside else ""
        if path := qt.QFileDialog.getOpenFileName(window, _("A manual contour of this PET"), folder):
            with self.widget.job(_("Reading the contour…")):
                warnings = self.comparison.loadReaders(path)
        if warnings:
            slicer.util.infoDisplay("\n".join(warnings), textFormat=qt.Qt.PlainText)

    def takeReaders(self) -> None:
        ticks = zip(self._segments, self.readerTable.ticks, strict=True)
        self.comparison.selectReaders(
            [(slicer.mrmlScene.GetNodeByID(node), each) for (node, each), ticked in ticks if ticked]
        )

    def takeMethods(self) -> None:
        ticks = zip(CHOICES, self.methodTable.ticks, strict=True)
        self.logic.settings["methods"] = [name for name, ticked in ticks if ticked]

    def compare(self) -> None:
        with self.widget.job(_("Comparing…")) as progress:
            self.comparison.run(progress)
            self.comparison.show()
            self.agreementTable.select(None)
        reveal(self.ui.compareSection)

    def showRow(self) -> None:
        if self.agreementTable.selectedRow is not None:
            self.comparison.show(self.agreementTable.selectedRow)

    def _whyNot(self, hasSegments: bool) -> str | None:
        if not hasSegments:
            return _("Load a manual contour, or draw one in the Segment Editor.")
        if not self.comparison.readerKeys() or not self.logic.settings["methods"]:
            return _("Tick at least one manual contour and one method.")
        if CURRENT in self.logic.settings["methods"] and self.logic.lesionNode is None:
            return _("There are no current lesions yet. Press Apply, or untick them.")
        return None


def _cell(value: float | None) -> str:
    return str(value) if isinstance(value, int) else number(value, 2)


def _methodTitle(name: str) -> str:
    """Return its name in the tables and on the command line, with its meaning where that is not plain."""
    meanings = {
        CURRENT: _("lesions above"),
        "tnnmu-paper": _("as published"),
        "th40": _("40% of the max"),
        "th50": _("50% of the max"),
    }
    return f"{name} ({meanings[name]})" if name in meanings else name
