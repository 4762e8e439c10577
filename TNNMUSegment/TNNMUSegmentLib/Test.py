"""The module's own test, for Reload and Test. It closes the scene."""

# ruff: noqa: PT009  (Slicer runs it with unittest, where a bare assert does not say what failed)

import json
import tempfile
from importlib.util import find_spec
from pathlib import Path

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from TNNMUSegmentLib.Logic import TNNMUSegmentLogic


class TNNMUSegmentTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_findReviewCompareAndExport(self) -> None:
        logic = TNNMUSegmentLogic()
        logic.loadSample()

        self.delayDisplay("Finding the simulated tumour")
        (lesion,) = logic.apply().accepted
        logic.showReview()
        self.assertEqual(lesion.measures.side, "right")
        self.assertGreater(logic.comparison.run()[0].dice or 0, 0.85)
        logic.comparison.show()

        self.delayDisplay("Moving its boundary")
        segmentId = next(iter(logic.lesions()))
        logic.showComponents(segmentId)
        logic.setBoundary(segmentId, tau=0.6)
        logic.showReview()
        smaller = logic.result().totals.volume_ml
        self.assertLess(smaller, lesion.measures.volume_ml)
        self.assertEqual(logic.apply().totals.volume_ml, smaller)

        self.delayDisplay("Exporting")
        logic.setReviewed(True)
        hasReportlab = find_spec("reportlab") is not None
        with tempfile.TemporaryDirectory() as folder:
            logic.export(folder, report=hasReportlab)
            written = json.loads((Path(folder) / "result.json").read_text(encoding="utf-8"))
            self.assertEqual((Path(folder) / "report.pdf").is_file(), hasReportlab)
        self.assertTrue(written["reviewed"])
        self.assertAlmostEqual(written["lesions"][0]["volume_ml"], smaller, places=2)
        self.delayDisplay("Test passed")
