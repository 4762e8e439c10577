"""A batch's cases in the scene, for the review panel."""

from typing import Any

from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.io.results.dynamic import RenalAnalysis
from tracersep.io.results.text import plain
from tracersep.progress import Progress, silent
from tracersep.scene.settings import STUDY, store, stored
from tracersep.source import Source

from . import Inputs, Studies
from .Inputs import POST_VOID
from .Logic import VBFactorAnalysisLogic
from .Outputs import Outputs
from .Record import Choices


class Cases:
    def __init__(self, logic: VBFactorAnalysisLogic) -> None:
        self.logic = logic

    def openCase(self, name: str, analysis: RenalAnalysis) -> None:
        """Put a case into the scene, with the result and the edits that it has in its batch."""
        logic, settings = self.logic, self.logic.settings
        settings.set_node(STUDY, Studies.addSettledStudy(analysis.study, analysis.source, name))
        if later := analysis.post_void:
            startS = float(later.frame_start_s[0])
            node = Studies.addSettledStudy(later, Source(), logic.outputs.named(_("post-void")), startS)
            Inputs.setCompanion(logic.studyNode, POST_VOID, node)
            settings["postVoidStartMin"] = f"{startS / 60:.10g}"
        Inputs.setRenalParameters(settings, analysis.result.parameters)
        settings["boxes"], settings["factorNames"] = plain([analysis.boxes, analysis.factor_names])
        logic.publish(analysis, isNewFit=True)
        store(logic.studyNode, "opened", plain(logic.choices()))

    def closeCase(self, studyNode: Any) -> None:
        if postVoid := Inputs.companion(studyNode, POST_VOID):
            Outputs(postVoid).removeAll()
        Outputs(studyNode).removeAll()

    def isCaseEdited(self) -> bool:
        return self._opened() != self.logic.choices()

    def reviewedCase(self, progress: Progress = silent) -> RenalAnalysis:
        self.logic.currentRun()
        analysis = self.logic.analysis(progress)
        if not isinstance(analysis, RenalAnalysis) or self._opened().reading != self.logic.choices().reading:
            raise InputError(
                _("A case is a renogram of the view, times and files in the case list. Change them there, and run it.")
            )
        return analysis

    def _opened(self) -> Choices:
        return Choices.fromJson(stored(self.logic.studyNode, "opened"))
