"""The module's self-test, for Slicer's Reload and Test."""

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from tracersep.source import Source

from . import Studies
from .Logic import VBFactorAnalysisLogic


class VBFactorAnalysisTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        from tracersep.phantoms.renal import RenalPatient, renal_phantom  # not at Slicer's start-up

        slicer.mrmlScene.Clear()
        self.study = renal_phantom(RenalPatient(left_percent=30, matrix=64, phases=((80, 15.0),))).study
        self.logic = VBFactorAnalysisLogic()
        self.logic.selectStudy(Studies.addSettledStudy(self.study, Source(), "Phantom"))

    def test_renogramFindsTheWeakerKidney(self) -> None:
        self.logic.apply()
        table = self.logic.outputs.get("renogram.table")
        assert abs(float(table.GetCellText(0, 1)) - 30) < 5
        assert self.logic.regions.segmentIds().keys() >= {"left kidney", "right kidney"}
        self.delayDisplay("The left kidney has 30% of the function, as simulated.")

    def test_factorsAreChartedAgainstRealTime(self) -> None:
        self.logic.settings["analysis"] = "factors"
        self.logic.apply()
        image, chart = (self.logic.outputs.get(f"factors.0.{part}") for part in ("image", "chart"))
        assert slicer.util.arrayFromVolume(image).shape == self.study.frames.shape[1:]
        series = chart.GetNthPlotSeriesNode(0)
        minutes = slicer.util.arrayFromTableColumn(series.GetTableNode(), series.GetXColumnName())
        assert np.allclose(60 * minutes, self.study.frame_mid_s)
        self.delayDisplay("Each factor has its image and its curve.")
