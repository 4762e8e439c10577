"""The panel's tables."""

import html
from collections.abc import Sequence
from typing import Any

import qt

LAST_COLUMN_PIXELS = 40


class Table:
    """A read-only QTableWidget, whose first column may hold ticks.

    Cells are reused, never replaced: the table is refilled from within its own signals, while Qt still holds a cell.
    """

    def __init__(self, widget: Any, mostRows: int, leastRows: int = 1) -> None:
        self.widget, self.mostRows, self.leastRows = widget, mostRows, leastRows
        self._cells: list[list[Any]] = []
        self._shown: tuple[Sequence[str], Sequence[Sequence[str]]] | None = None
        widget.editTriggers = qt.QAbstractItemView.NoEditTriggers
        widget.selectionBehavior = qt.QAbstractItemView.SelectRows
        widget.selectionMode = qt.QAbstractItemView.SingleSelection
        widget.horizontalScrollMode = qt.QAbstractItemView.ScrollPerPixel
        widget.wordWrap = False
        widget.verticalHeader().hide()
        widget.verticalHeader().defaultSectionSize = round(0.8 * widget.verticalHeader().defaultSectionSize)
        widget.horizontalHeader().defaultSectionSize = LAST_COLUMN_PIXELS
        widget.horizontalHeader().highlightSections = False
        widget.horizontalHeader().defaultAlignment = qt.Qt.AlignLeft | qt.Qt.AlignVCenter
        widget.horizontalHeader().stretchLastSection = True

    def fill(self, head: Sequence[str], rows: Sequence[Sequence[str]], ticks: Sequence[bool] = ()) -> None:
        if (head, rows) != self._shown:
            self._fillTexts(head, rows)
        for cells, ticked in zip(self._cells, ticks, strict=False):
            cells[0].setCheckState(qt.Qt.Checked if ticked else qt.Qt.Unchecked)
        if (head, rows) != self._shown:
            self._fit(head, len(rows))
        self._shown = head, rows

    def _fillTexts(self, head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        before = self._shown[1] if self._shown else []
        self.widget.columnCount, self.widget.rowCount = len(head), len(rows)
        self.widget.setHorizontalHeaderLabels(list(head))
        del self._cells[len(rows) :]
        for row, texts in enumerate(rows):
            if row == len(self._cells):
                self._cells.append([qt.QTableWidgetItem() for _ in head])
                for column, cell in enumerate(self._cells[row]):
                    self.widget.setItem(row, column, cell)
            elif texts == before[row]:
                continue
            for cell, text in zip(self._cells[row], texts, strict=True):
                cell.setText(text)
                cell.setToolTip(f"<p>{html.escape(text)}</p>")  # a narrow panel cuts the text short

    def _fit(self, head: Sequence[str], rowCount: int) -> None:
        for column in range(len(head) - 1):  # the last takes what is left
            self.widget.resizeColumnToContents(column)
        lineCount = max(label.count("\n") + 1 for label in head) + min(max(rowCount, self.leastRows), self.mostRows)
        height = (lineCount + 0.6) * self.widget.verticalHeader().defaultSectionSize  # with room for a scroll bar
        self.widget.setFixedHeight(round(height))

    @property
    def ticks(self) -> list[bool]:
        return [cells[0].checkState() == qt.Qt.Checked for cells in self._cells]

    @property
    def selectedRow(self) -> int | None:
        cells = self.widget.selectedItems()
        return cells[0].row() if cells else None

    def select(self, row: int | None) -> None:
        if row is None:
            self.widget.clearSelection()
        elif row != self.selectedRow:
            self.widget.selectRow(row)
