"""Table and chart nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import qt
import slicer
import vtk
from numpy.typing import ArrayLike

from tracersep.colours import Colour
from tracersep.scene.layouts import share_equally, view_node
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


def fill_chart(
    chart: Any,
    lines: Sequence[Series],
    title: str,
    x_title: str,
    y_title: str,
    y_range: Sequence[float] | None = None,
) -> None:
    """Replace a chart node's lines. Without a `y_range`, the axis fits them.

    Each line has a table of its own, so they need not share their x values. Those of an unsaved chart are hidden.
    """
    clear_chart(chart)
    with slicer.util.NodeModify(chart):
        for line in lines:
            chart.AddAndObservePlotSeriesNodeID(_add_series(line, chart, x_title, y_title).GetID())
        chart.SetTitle(title)
        chart.SetXAxisTitle(x_title)
        chart.SetYAxisTitle(y_title)
        chart.SetYAxisRangeAuto(y_range is None)
        if y_range:
            chart.SetYAxisRange(*y_range)
        chart.SetLegendVisibility(len(lines) > 1)
        chart.SetTitleFontSize(14)
        chart.SetAxisTitleFontSize(12)
        chart.SetLegendFontSize(12)


def show_chart(tag: str, chart: Any, *, has_bar: bool = True) -> None:
    """Put a chart, or None, into a plot view of the present layout. Its legend stands beside the lines, not on them."""
    view = view_node(tag, "vtkMRMLPlotViewNode")
    view.SetPlotChartNodeID(chart.GetID() if chart else None)
    widget = slicer.app.layoutManager().viewWidget(view)
    widget.plotView().chart().GetLegend().SetInline(False)
    widget.plotController().visible = has_bar
    share_equally(widget)


def show_table(tag: str, table: Any) -> None:
    """Put a table, or None, into a table view, if there is one. Its first column wraps, so that all are in view."""
    view = view_node(tag, "vtkMRMLTableViewNode")
    if view and view.GetTableNode() is not table:
        view.SetTableNodeID(table.GetID() if table else None)
    if table and view and (widget := slicer.app.layoutManager().viewWidget(view)):
        rows, columns = widget.tableView().verticalHeader(), widget.tableView().horizontalHeader()
        rows.visible = False
        for header in (rows, columns):
            header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        if columns.count():
            columns.setSectionResizeMode(0, qt.QHeaderView.Stretch)


def _add_series(line: Series, chart: Any, x_title: str, y_title: str) -> Any:
    table = slicer.vtkMRMLTableNode()
    table.SetName(f"{chart.GetName()}: {line.name}")
    table.SetHideFromEditors(not chart.GetSaveWithScene())  # before it is added, or the Data module lists it
    slicer.util.updateTableFromArray(table, [np.asarray(line.x, float), np.asarray(line.y, float)], [x_title, y_title])
    series = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", line.name)
    for node in (slicer.mrmlScene.AddNode(table), series):
        node.SetSaveWithScene(chart.GetSaveWithScene())
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName(x_title)
    series.SetYColumnName(y_title)
    series.SetPlotType(series.PlotTypeScatter)  # PlotTypeLine would ignore x
    series.SetMarkerStyle(series.MarkerStyleCircle if line.dots else series.MarkerStyleNone)
    stroke = series.LineStyleDash if line.dashed else series.LineStyleSolid
    series.SetLineStyle(series.LineStyleNone if line.dots else stroke)
    series.SetColor(*line.colour)
    return series
