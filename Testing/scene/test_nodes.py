"""Removing nodes."""

import slicer

from tracersep.scene import layouts
from tracersep.scene.charts import Series, fill_chart
from tracersep.scene.nodes import remove_node


def add(kind):
    return slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node")


def test_a_chart_leaves_nothing_behind_when_refilled_or_removed(host):
    count, chart = slicer.mrmlScene.GetNumberOfNodes(), add("PlotChart")
    for lines in (3, 1):
        fill_chart(chart, [Series(f"{n}", [0, 2], [n, n], (0, 0, 0)) for n in range(lines)], "Title", "x", "y")
        assert len(slicer.util.getNodesByClass("vtkMRMLTableNode")) == chart.GetNumberOfPlotSeriesNodes() == lines
    remove_node(chart)
    assert slicer.mrmlScene.GetNumberOfNodes() == count


def test_a_removed_volume_leaves_its_view_empty(host):
    _another_patient, shown = add("ScalarVolume"), add("ScalarVolume")
    layers = layouts.slice_logic("Red").GetSliceCompositeNode()
    layers.SetBackgroundVolumeID(shown.GetID())
    remove_node(shown)
    assert layers.GetBackgroundVolumeID() is None
