"""The cases of a response batch in the scene, for the review panel."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from TNNMUSegmentLib.Logic import TNNMUSegmentLogic
from tracersep.errors import InputError
from tracersep.pet.decisions import focus_at
from tracersep.pet.response import TIMEPOINTS
from tracersep.progress import Progress, silent
from tracersep.scene.settings import store

if TYPE_CHECKING:
    from tracersep.io.results.response import ResponseAnalysis


class ResponseCases:
    """A case is two scans, of which the follow-up's node stands for both. `present` shows it once it is open."""

    def __init__(self, logic: TNNMUSegmentLogic, present: Callable[[], None]) -> None:
        self.logic, self.response, self.present = logic, logic.response, present
        self._nodes: list[Any] = []
        self._opened: list[Any] = []

    def study(self) -> Any:
        """Return the follow-up, while the two chosen scans are the case's."""
        return self._nodes[1] if self._nodes == [each.scanNode for each in self.response.scans.values()] else None

    def openCase(self, name: str, analysis: "ResponseAnalysis") -> None:
        """Put both scans into the scene, with the lesions, pairs and regions that they have in the batch."""
        from tracersep.io.inputs.response import is_same_patient

        logic, response, self._nodes = self.logic, self.response, []
        for key, title in zip(TIMEPOINTS, (_("baseline"), _("follow-up")), strict=True):
            logic.openCase(f"{name} {title}", getattr(analysis, key))
            logic.setReviewed(getattr(analysis.response, key).reviewed)
            store(logic.lesionNode, "isCase", True)
            self._nodes.append(logic.scanNode)
        response.select(*self._nodes)
        pairs = [
            [self._segmentAt(analysis, key, getattr(each, f"{key}_ras")) for key in TIMEPOINTS]
            for each in analysis.corrections
        ]
        isMismatch = not is_same_patient(analysis.baseline.source, analysis.followup.source)
        response.choose(pairs=pairs, allow_mismatch=isMismatch, allow_incomparable=analysis.allow_incomparable)
        for key, regions in zip(TIMEPOINTS, analysis.response.references, strict=True):
            for region in (each for each in regions.values() if each.by_hand):
                response.moveRegion(key, region.organ, region.centre_ras)
        response.assess(registration=analysis.response.registration)
        self._opened = response.signature()
        self.present()

    def closeCase(self, _studyNode: Any) -> None:
        self.response.select(None, None)
        for node in self._nodes:
            self.logic.closeCase(node)
        self._nodes = []

    def isCaseEdited(self) -> bool:
        return self.response.signature() != self._opened

    def reviewedCase(self, progress: Progress = silent) -> "ResponseAnalysis":
        """Return the assessment on screen, so that no category is saved that the reviewer has not seen."""
        if self.response["height_cm"] or self.response["sex"]:
            raise InputError(_("A case has the height and sex of the case list. Change them there, and run it again."))
        analysis = self.response.analysis()
        if analysis is None:
            raise InputError(_("The lesions have changed. Press Assess response, and check the category."))
        return analysis

    def _segmentAt(self, analysis: "ResponseAnalysis", key: str, ras: tuple[float, ...] | None) -> str | None:
        focus = ras and focus_at(getattr(analysis, key).result, ras)
        return self.response.segmentsOf(key, [focus])[0] if focus else None
