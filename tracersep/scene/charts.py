"""Table and chart nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike

from tracersep.colours import Colour
from tracersep.scene.nodes import clear_chart, leave_unsaved


@dataclass(frozen=True, eq=False)
class Series:
    """One line of a chart. Its name is shown in the legend."""

    name: str
    x: ArrayLike
    y: ArrayLike
    colour: Colour
    dashed: bool = False
    dots: bool = False


@dataclass(frozen=True, eq=False)
class Chart:
    """Lines on shared axes. Without a `y_range`, the axis fits them."""

    lines: Sequence[Series]
    title: str
    x_title: str
    y_title: str
    y_range: tuple[float, float] | None = None

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Chart":
        return cls(**values | {"lines": [Series(**line) for line in values["lines"]]})


def fill_table(table: Any, columns: Mapping[str, Sequence[Any]]) -> None:
    """Replace a table node's content with columns of text, and lock it against typing."""
    with slicer.util.NodeModify(table):
        table.RemoveAllColumns()
        for name, cells in columns.items():
            column = vtk.vtkStringArray()
            column.SetName(name)
            for cell in cells:
                column.InsertNextValue(str(cell))
            table.AddColumn(column)
        table.SetUseColumnTitleAsColumnHeader(True)
        table.SetLocked(True)


def fill_chart(node: Any, chart: Chart) -> None:
    """Replace a chart node's lines. Each has a hidden table of its own, so they need not share their x values.

    None of these nodes is saved with the scene, so draw the chart again in a reopened one.
    """
    clear_chart(node)
    leave_unsaved(node)
    with slicer.util.NodeModify(node):
        for line in chart.lines:
            node.AddAndObservePlotSeriesNodeID(_add_series(line, chart.x_title, chart.y_title).GetID())
        node.SetTitle(chart.title)
        node.SetXAxisTitle(chart.x_title)
        node.SetYAxisTitle(chart.y_title)
        node.SetYAxisRangeAuto(chart.y_range is None)
        if chart.y_range:
            node.SetYAxisRange(*chart.y_range)
        node.SetLegendVisibility(len(chart.lines) > 1)
        node.SetTitleFontSize(14)
        node.SetAxisTitleFontSize(12)
        node.SetLegendFontSize(12)


def _add_series(line: Series, x_title: str, y_title: str) -> Any:
    table = slicer.vtkMRMLTableNode()
    table.SetName(line.name)
    table.SetHideFromEditors(True)  # before it is added, or the Data module lists it
    slicer.util.updateTableFromArray(table, [np.asarray(line.x, float), np.asarray(line.y, float)], [x_title, y_title])
    series = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", line.name)
    for node in (slicer.mrmlScene.AddNode(table), series):
        leave_unsaved(node)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName(x_title)
    series.SetYColumnName(y_title)
    series.SetPlotType(series.PlotTypeScatter)  # PlotTypeLine would ignore x
    series.SetMarkerStyle(series.MarkerStyleCircle if line.dots else series.MarkerStyleNone)
    stroke = series.LineStyleDash if line.dashed else series.LineStyleSolid
    series.SetLineStyle(series.LineStyleNone if line.dots else stroke)
    series.SetColor(*line.colour)
    return series
