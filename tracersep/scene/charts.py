"""Table and chart nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike

from tracersep.colours import Colour
from tracersep.scene.nodes import clear_chart


@dataclass(frozen=True, eq=False)
class Series:
    """One line of a chart. Its name is shown in the legend."""

    name: str
    x: ArrayLike
    y: ArrayLike
    colour: Colour
    dashed: bool = False
    dots: bool = False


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


def fill_chart(chart: Any, lines: Sequence[Series], title: str, x_title: str, y_title: str) -> None:
    """Replace a chart node's lines. Each has a table of its own, so they need not share their x values."""
    clear_chart(chart)
    with slicer.util.NodeModify(chart):
        for line in lines:
            chart.AddAndObservePlotSeriesNodeID(_add_series(line, chart.GetName(), x_title, y_title).GetID())
        chart.SetTitle(title)
        chart.SetXAxisTitle(x_title)
        chart.SetYAxisTitle(y_title)
        chart.SetLegendVisibility(len(lines) > 1)
        chart.SetTitleFontSize(14)
        chart.SetAxisTitleFontSize(12)
        chart.SetLegendFontSize(12)


def _add_series(line: Series, chart_name: str, x_title: str, y_title: str) -> Any:
    table = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", f"{chart_name}: {line.name}")
    slicer.util.updateTableFromArray(table, [np.asarray(line.x, float), np.asarray(line.y, float)], [x_title, y_title])
    series = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", line.name)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName(x_title)
    series.SetYColumnName(y_title)
    series.SetPlotType(series.PlotTypeScatter)  # PlotTypeLine would ignore x
    series.SetMarkerStyle(series.MarkerStyleCircle if line.dots else series.MarkerStyleNone)
    stroke = series.LineStyleDash if line.dashed else series.LineStyleSolid
    series.SetLineStyle(series.LineStyleNone if line.dots else stroke)
    series.SetColor(*line.colour)
    return series
