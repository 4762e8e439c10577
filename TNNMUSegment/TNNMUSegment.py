"""TNNMUSegment: find and outline lung tumours in PET, review them, and compare them with manual contours."""

import sys
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# From a source checkout, Slicer puts only the module's own folder on the path.
ROOT = Path(__file__).resolve().parents[1]
if (ROOT / "tracersep").is_dir() and str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

# Reload runs this file again, and no other. It leaves tracersep alone, which the other module is using too.
for name in [name for name in sys.modules if name.partition(".")[0] == "TNNMUSegmentLib"]:
    del sys.modules[name]

from TNNMUSegmentLib import Views  # noqa: E402
from TNNMUSegmentLib.Logic import TNNMUSegmentLogic  # noqa: E402
from TNNMUSegmentLib.Test import TNNMUSegmentTest  # noqa: E402
from TNNMUSegmentLib.Widget import TNNMUSegmentWidget  # noqa: E402

from tracersep.scene.layouts import register_layouts  # noqa: E402
from tracersep.scene.samples import register_sample  # noqa: E402

__all__ = ["TNNMUSegment", "TNNMUSegmentLogic", "TNNMUSegmentTest", "TNNMUSegmentWidget"]


class TNNMUSegment(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("PET Lung Tumour Outline (TNNMU)")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Nuclear Medicine")]
        parent.dependencies = ["Markups", "SegmentEditor", "Segmentations"]
        parent.contributors = ["TracerSep contributors"]
        parent.helpText = _(
            "<p>Finds lung tumours in an attenuation-corrected FDG PET, outlines and measures them, and compares the "
            "outlines with manual contours. Choose the PET and press Apply, then check every row of the table.</p>"
            "<p>The outline builds on thresholded nonlinear non-negative matrix underapproximation: Kopriva et al., "
            "<i>Single-Channel Sparse Non-Negative Blind Source Separation Method for Automatic 3-D Delineation of "
            "Lung Tumor in PET Images</i>, IEEE Journal of Biomedical and Health Informatics, 2017, "
            '<a href="https://doi.org/10.1109/JBHI.2016.2624798">doi:10.1109/JBHI.2016.2624798</a>.</p>'
            "<p>Research software, not a medical device.</p>"
        )
        parent.acknowledgementText = _("An independent implementation. The paper's authors have no part in it.")

    def setup(self) -> None:
        """Slicer calls this once its window exists; also for a module added later, which sees no startupCompleted."""
        register_layouts(Views.descriptions())
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, lambda *_: qt.QTimer.singleShot(0, Views.restore))
        if manager := slicer.app.layoutManager():
            manager.connect("layoutChanged(int)", lambda: Views.followLayout())
        icon = self.resourcePath("Icons/TNNMUSegment.png")
        register_sample("Simulated FDG PET", icon, lambda: TNNMUSegmentLogic().loadSample())
