"""VBFactorAnalysis: separate a dynamic study into factors, and report kidney function."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# From a source checkout, Slicer puts only the module's own folder on the path.
ROOT = Path(__file__).resolve().parents[1]
if (ROOT / "tracersep").is_dir() and str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

# Reload runs this file again, and no other. It leaves tracersep alone, which the other module is using too.
for name in [name for name in sys.modules if name.partition(".")[0] == "VBFactorAnalysisLib"]:
    del sys.modules[name]

from VBFactorAnalysisLib import Views  # noqa: E402
from VBFactorAnalysisLib.Logic import VBFactorAnalysisLogic  # noqa: E402
from VBFactorAnalysisLib.Pages import SceneFollower  # noqa: E402
from VBFactorAnalysisLib.Test import VBFactorAnalysisTest  # noqa: E402
from VBFactorAnalysisLib.Widget import VBFactorAnalysisWidget  # noqa: E402

from tracersep.scene.layouts import register_layouts  # noqa: E402
from tracersep.scene.samples import register_sample  # noqa: E402

__all__ = ["VBFactorAnalysis", "VBFactorAnalysisLogic", "VBFactorAnalysisTest", "VBFactorAnalysisWidget"]


class VBFactorAnalysis(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Renogram and Factor Analysis")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Nuclear Medicine")]
        parent.dependencies = ["DICOM", "Markups", "Plots", "SegmentEditor", "Segmentations", "Sequences", "Tables"]
        parent.contributors = ["TracerSep contributors"]
        parent.helpText = _(
            "<p>Separates a dynamic study into factors, each an image with its curve, and takes kidney function from "
            "a renal study with no region drawn by hand. Choose the study and press Apply, then check L and R, the "
            "regions and the warnings.</p>"
            "<p>The models are those of O. Tichý, <i>Model Considerations for Blind Source Separation of Medical "
            "Image Sequences</i>: variational Bayes factor analysis (FA), with regions of interest (FAROI), and with "
            "a convolution model of the curves (CFA).</p>"
            "<p>Research software, not a medical device. Its renal accuracy has been measured on simulations only.</p>"
        )
        parent.acknowledgementText = _("An independent implementation. The paper's author has no part in it.")
        self.registerDicomPlugin()

    def registerDicomPlugin(self) -> None:
        from VBFactorAnalysisLib.NMPlugin import DynamicNMPlugin

        if not hasattr(slicer.modules, "dicomPlugins"):
            slicer.modules.dicomPlugins = {}
        slicer.modules.dicomPlugins["TracerSepDynamicNMPlugin"] = DynamicNMPlugin

    def setup(self) -> None:
        """Register the layouts and the sample, once Slicer's window exists; also for a module added later."""
        register_layouts(Views.descriptions())
        self.follower = SceneFollower(lambda: VBFactorAnalysisLogic().settings)
        icon = self.resourcePath("Icons/VBFactorAnalysis.png")
        register_sample("Simulated renogram", icon, lambda: VBFactorAnalysisLogic().loadSample())
