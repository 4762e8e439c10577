"""Someone at the module's panel, and the small studies that they open."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import slicer

from Testing.host.proxy import unwrap
from tracersep.contour import resample_mask
from tracersep.io.nm_writer import write_nm
from tracersep.phantoms.renal import RenalPatient, renal_phantom
from tracersep.scene.segments import contour_from_segment, set_segment_mask
from tracersep.scene.volumes import volume_from_node

NAME = "VBFactorAnalysis"
ENTRY = Path(__file__).parents[2] / NAME / f"{NAME}.py"
LOPSIDED = RenalPatient(left_percent=25, matrix=64, phases=((10, 6.0), (60, 20.0)))


@cache
def phantom(**changes):
    return renal_phantom(replace(LOPSIDED, **changes), seed=3)


class User:
    def __init__(self, host, folder):
        self.host, self.folder = host, folder
        self.module = host.load_module(ENTRY)
        self.widget = host.select_module(NAME)
        self.ui, self.logic = self.widget.ui, self.widget.logic

    def file(self, study, name="study.dcm"):
        write_nm(study, self.folder / name)
        return self.folder / name

    def open(self, path):
        self.host.chosen_path = path
        self.host.click(self.ui.openButton)
        return self.logic.studyNode

    def analyse(self, study=None, name="study.dcm"):
        node = self.open(self.file(study or phantom().study, name))
        self.apply()
        return node

    def apply(self):
        self.host.click(self.ui.applyButton)
        assert not self.host.dialogs

    def type(self, line_edit, text):
        assert line_edit.enabled
        unwrap(line_edit).selectAll()
        unwrap(line_edit).insert(text)
        self.host.settle()

    def choose(self, combo_box, text):
        box = unwrap(combo_box)
        assert box.isEnabled()
        assert box.findText(text) >= 0
        box.setCurrentIndex(box.findText(text))
        box.activated.emit(box.currentIndex())
        self.host.settle()

    def pick(self, selector, node):
        unwrap(selector).pick(node)
        self.host.settle()

    def export(self, name="out"):
        self.host.chosen_path = self.folder / name
        self.host.click(self.ui.exportButton)
        self.host.dialogs[:] = [text for text in self.host.dialogs if text != "The results are written."]
        return self.folder / name

    def region(self, name):
        regions = self.logic.regions
        mask = contour_from_segment(regions.node, regions.segmentIds()[name]).mask
        return resample_mask(mask, self._grid())[0]

    def paint(self, name, mask):
        regions = self.logic.regions
        set_segment_mask(regions.node, regions.segmentIds()[name], self._grid().like(mask[np.newaxis]))
        self.host.settle()

    def erase_lower_half(self, name):
        mask = self.region(name)
        mask[int(np.nonzero(mask)[0].mean()) :] = False
        self.paint(name, mask)
        return mask

    def _grid(self):
        return volume_from_node(self.logic.outputs.get("renogram.uptake"))

    @property
    def views(self):
        return sys.modules[f"{NAME}Lib.Views"]

    @property
    def cases(self):
        return self.widget.batch.logic

    def read(self, needs_view):
        """The study that Apply would analyse."""
        inputs = sys.modules[f"{NAME}Lib.Inputs"]
        return inputs.readStudy(self.logic.studyNode, inputs.reading(self.logic.settings), needs_view)[0]

    @property
    def table(self):
        """The table on screen, as {measure.strip(): (left, right)}."""
        table = slicer.mrmlScene.GetSingletonNode(self.views.TABLE, "vtkMRMLTableViewNode").GetTableNode()
        if table is None:
            return {}
        rows = [[table.GetCellText(row, column) for column in range(3)] for row in range(table.GetNumberOfRows())]
        return {measure.strip(): (left, right) for measure, left, right in rows}

    @property
    def left_percent(self):
        return float(self.table["Split function (%)"][0])

    def chart(self, tag=None):
        """The lines of a plot view, as {name: (x, y, colour)}."""
        chart = slicer.mrmlScene.GetSingletonNode(tag or self.views.CHART, "vtkMRMLPlotViewNode").GetPlotChartNode()
        lines = {}
        for series in map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes())):
            assert series.GetPlotType() == series.PlotTypeScatter, "any other type ignores x"
            names = series.GetXColumnName(), series.GetYColumnName()
            x, y = (slicer.util.arrayFromTableColumn(series.GetTableNode(), name).copy() for name in names)
            lines[series.GetName()] = x, y, series.GetColor()
        return lines

    def cells(self):
        """The tags of the factor cells on screen that hold an image, in order."""
        layout = slicer.app.layoutManager().layoutLogic().GetLayoutNode().GetCurrentLayoutDescription()
        tags = map(self.views.cellTag, range(6))
        return [tag for tag in tags if f'"{tag}"' in layout and self.image(tag)]

    def image(self, tag):
        return slicer.app.layoutManager().sliceWidget(tag).sliceLogic().GetBackgroundLayer().GetVolumeNode()


def node_ids():
    return {node.GetID() for node in slicer.mrmlScene.GetNodes() if not node.GetSingletonTag()}
