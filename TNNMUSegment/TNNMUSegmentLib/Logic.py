"""Everything that the module does, for the Widget and for scripts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from TNNMUSegmentLib import Candidates, Components, Cts, Mip, Regions, Scans, Views
from TNNMUSegmentLib.Comparison import Comparison
from TNNMUSegmentLib.Masks import holds
from TNNMUSegmentLib.Records import lesionNodes
from TNNMUSegmentLib.Response import Response
from TNNMUSegmentLib.Review import Review
from TNNMUSegmentLib.Selection import CT, CURRENT, REGION, Selection
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.pet import ACCEPTED, REJECTED, TAGS, Component, Lesion, PetParameters, PetResult
from tracersep.progress import Progress, part, silent
from tracersep.scene.nodes import remove_node, replace_nodes
from tracersep.scene.segments import open_segment_editor
from tracersep.scene.settings import STUDY, store, stored
from tracersep.scene.volumes import moved_points
from tracersep.source import Source
from tracersep.volume import Volume

if TYPE_CHECKING:
    from tracersep.io.results.pet import PetAnalysis

COMPONENT_NODES = "componentNodes"


class TNNMUSegmentLogic(ScriptedLoadableModuleLogic):
    """Works on the selected scan. All its state is in the scene, so a script and the panel see the same.

    `settings` holds the fields of `PetParameters`, and for each scan those of `SuvOverrides`. Points that are passed
    in are world coordinates. Results are in the scan's own, before any parent transform, as on the command line.
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self._selection = Selection(self.getParameterNode)
        self.settings = self._selection.settings
        self.comparison = Comparison(self._selection)
        self.response = Response(self.getParameterNode)

    # The input

    @property
    def scanNode(self) -> Any:
        return self._selection.scanNode

    def selectScan(self, node: Any) -> None:
        """Choose the PET. The CT, region and comparison belonged to the last one, and are dropped."""
        Candidates.markSeen()
        if node is not self.scanNode:
            with slicer.util.NodeModify(self.getParameterNode()):
                self.comparison.close()
                replace_nodes(self.getParameterNode(), COMPONENT_NODES)
                self.settings.set_node(STUDY, node)
                self.settings.set_node(REGION, None)
                self.settings.set_node(CT, Candidates.likelyCt(node) if node else None)

    def suggestedScan(self) -> Any:
        """Return the PET to work on: one just loaded, the selected one, or the only one. None if it is unclear."""
        new = Candidates.newScans()
        if new and self.scanNode not in new:
            return new[0] if len(new) == 1 else None
        return self.scanNode or Candidates.likelyScan()

    def suggestedCt(self) -> Any:
        """Return the selected CT, or else one that was loaded after its PET."""
        isOpen = self.scanNode and not stored(self.scanNode, "declinedCt")
        return self.settings.node(CT) or (Candidates.likelyCt(self.scanNode) if isOpen else None)

    def selectCt(self, node: Any) -> None:
        """Choose the CT, which gives the search its anatomy and is shown under the PET."""
        if self.scanNode:
            store(self.scanNode, "declinedCt", node is None)
        self.settings.set_node(CT, node)

    def selectRegion(self, node: Any, segmentId: str | None = None) -> None:
        """Limit the search to an ROI box or a segment, by default the first. None searches the lungs."""
        self.settings["regionSegment"] = segmentId or next(iter(Regions.segmentNames(node)), None)
        self.settings.set_node(REGION, node)

    def scan(self, progress: Progress = silent) -> Scans.Scan:
        """Return the selected PET with its units."""
        return self._selection.scan(progress)

    def loadSample(self) -> Any:
        """Simulate a PET/CT of a lung tumour, a node and a metastasis, with the tumour as a manual contour."""
        from tracersep.phantoms.pet import pet_phantom

        phantom = pet_phantom(spread=True)
        truth = [replace(phantom.lesions[0], name="Truth")]
        self._addStudy(phantom.scan, Source(), truth, "Simulated PET", phantom.ct)
        self.showReview()
        return self.scanNode

    # Finding and reviewing lesions

    @property
    def lesionNode(self) -> Any:
        """The segmentation that holds the selected scan's lesions; None before the first search."""
        return self._selection.lesionNode

    def apply(self, progress: Progress = silent) -> PetResult:
        """Search the lungs, the body or the region. Edits, clicks, ticks and tags from before are kept."""
        request = self._selection.request()
        review = self.review(request.analyse(progress).result)
        store(review.node, "given", {"box": request.box})
        return self.result()

    def review(self, search: PetResult | None = None) -> Review:
        return self._selection.review(search)

    def result(self) -> PetResult:
        """Return the lesions as they now stand, with every edit measured."""
        return self.review().result()

    def lesions(self) -> dict[str, Lesion]:
        """Return the lesions and candidates by segment ID, which the methods below take."""
        return self.review().lesions() if self.lesionNode else {}

    def firstFinding(self) -> str | None:
        """Return the ID of the first accepted lesion, or else of the first suspicious focus."""
        findings = {each: lesion for each, lesion in self.lesions().items() if lesion.status != REJECTED}
        return min(findings, key=lambda each: (findings[each].status != ACCEPTED, findings[each].label), default=None)

    def prepare(self) -> None:
        """Map the body now, which the first click would else wait for."""
        self._selection.prepared()[0].anatomy  # noqa: B018

    def addLesion(self, worldRas: Sequence[float], progress: Progress = silent) -> str:
        """Outline the lesion at a point, anywhere in the body. One that is already listed is accepted instead."""
        points = moved_points(worldRas, None, self.scanNode).tolist()
        found = self._selection.request(points=points).analyse(progress).result
        if not found.lesions:
            raise InputError(" ".join([found.summary, *found.notes]))
        review = self.review(None if self.lesionNode else replace(found, lesions=(), notes=()))
        return review.takeClick(found)

    def setAccepted(self, segmentId: str, accepted: bool) -> None:
        if accepted:
            self.review().accept(segmentId)
        else:
            self.review().decide(segmentId, REJECTED)

    def setTag(self, segmentId: str, tag: str | None) -> None:
        if tag is not None and tag not in TAGS:
            raise InputError(_("A lesion's tag is one of: {tags}.").format(tags=", ".join(TAGS)))
        self.review().setTag(segmentId, tag)

    def boundary(self, segmentId: str) -> tuple[float, int | None]:
        """Return a lesion's tau, and the index of its component; None where it was drawn without one."""
        record = self.review().records()[segmentId]
        component = record.component
        if component is None:
            with suppress(InputError):  # a stored outline that cannot be made again
                component = self.review().outline(segmentId).chosen
        return record.tau or record.parameters["tau"], component

    def components(self, segmentId: str) -> tuple[Component, ...]:
        return self.review().outline(segmentId).components

    def whyFixed(self, segmentId: str) -> str | None:
        """Tell why a lesion's boundary cannot be moved, if it cannot."""
        if self.review().isEditedByHand(segmentId):
            return _("This outline was edited by hand, and a new boundary would undo that. Reset it first.")
        if not PetParameters(**self.review().records()[segmentId].parameters).algorithm.has_tau:
            return _("Only local-contrast and the TNNMU methods have a boundary to move.")
        return None

    def setBoundary(self, segmentId: str, tau: float | None = None, component: int | None = None) -> None:
        """Take another threshold or component, or both, without factorising again. A lower tau gives more."""
        if reason := self.whyFixed(segmentId):
            raise InputError(reason)
        record = self.review().records()[segmentId]
        if tau is not None:
            PetParameters(tau=tau)  # refuses one out of range
        self.review().redraw(segmentId, tau or record.tau, record.component if component is None else component)

    def resetOutline(self, segmentId: str) -> None:
        """Go back to the method's own outline. This is the only way in which an edit is discarded."""
        if segmentId not in self.lesions() or self.lesions()[segmentId].edited:
            self.review().redraw(segmentId, None, None)

    def isReviewed(self) -> bool:
        return stored(self.lesionNode, "reviewed") == self.review().signature()

    def setReviewed(self, reviewed: bool) -> None:
        """Accept the result as it stands. Any later change to the lesions or the units takes that back."""
        store(self.review().node, "reviewed", self.review().signature() if reviewed else None)

    # Showing

    def showScan(self) -> None:
        Views.showScan(self.scanNode, self.settings.node(CT), self.scan().windowTop)

    def showReview(self, segmentId: str | None = None) -> None:
        """Show the planes and the MIP at a lesion: by default `firstFinding`. With none, the whole scan."""
        segmentId = segmentId or self.firstFinding()
        Views.showReview(self.scanNode, self.settings.node(CT), self.scan().windowTop, self.lesionNode)
        replace_nodes(self.getParameterNode(), COMPONENT_NODES)
        if segmentId:
            Views.zoomToChest()
            self._jumpTo(segmentId)

    def showPlanes(self, segmentId: str | None = None) -> None:
        """Make sure that the scan is on screen, to be clicked or painted. Views that show it stay as they are."""
        if not Views.isInPlanes(self.scanNode):
            self.showReview(segmentId)

    def showLesion(self, segmentId: str) -> None:
        """Jump to a lesion's hottest voxel. A rejected candidate is drawn only while it is the one shown."""
        if not Views.isComparing() and not Views.isInPlanes(self.settings.node(CT)):
            self.showPlanes(segmentId)
        self._jumpTo(segmentId)

    def showComponents(self, segmentId: str) -> None:
        nodes = Components.show(self.components(segmentId), self.lesions()[segmentId].seed_ras)
        replace_nodes(self.getParameterNode(), COMPONENT_NODES, nodes)

    def showAlong(self, worldRay: Any) -> str | None:
        """Jump to the hottest point on a line of sight. Return the ID of the listed focus there, if any."""
        point = Mip.hottestAlong(worldRay, self.scan().volume, self.scanNode)
        if point is None:
            return None
        segmentId = next((key for key, each in self.lesions().items() if holds(each.mask, point.tolist())), None)
        if segmentId:
            self._jumpTo(segmentId)
        Views.jumpTo(point.tolist(), self.scanNode)
        return segmentId

    def edit(self, segmentId: str | None = None) -> None:
        self.showPlanes(segmentId)
        open_segment_editor(self.review().node, self.scanNode, segmentId)

    def _jumpTo(self, segmentId: str) -> None:
        lesions = self.lesions()
        for each, lesion in lesions.items():
            if lesion.status == REJECTED:
                self.lesionNode.GetDisplayNode().SetSegmentVisibility(each, each == segmentId)
        Views.jumpTo(lesions[segmentId].seed_ras, self.scanNode)

    # Files

    def export(
        self, folder: Path | str, overwrite: bool = False, report: bool = True, progress: Progress = silent
    ) -> tuple[str, ...]:
        """Write the command line's files, and return notes on any that were spared or left out.

        `settings["dicom"]` is None, or "pet" or "ct" for DICOM objects that cite that series.
        """
        from tracersep.io.results.output import OutputOptions

        dicom = self.settings["dicom"]
        options = OutputOptions(
            report=report,
            anonymous=self.settings["anonymous"],
            overwrite=overwrite,
            dicom=bool(dicom),
            margin_mm=self.settings["margin_mm"] if dicom else None,
            reviewed=self.isReviewed(),
        )
        citedCt = Cts.citedCt(self.settings.node(CT), self.scanNode) if dicom == "ct" else None
        analysis = self.reviewedCase()
        compared = self.settings["methods"] if self.comparison.agreement() else []
        names = [name for name in compared if name not in (CURRENT, analysis.result.parameters.method)]
        share = 1 / (len(names) + 1)
        others = [
            self.comparison.resultOf(name, part(progress, n * share, (n + 1) * share)) for n, name in enumerate(names)
        ]
        analysis = replace(analysis, others=tuple(others), cited_ct=citedCt)
        return analysis.write(Path(folder), options, part(progress, 1 - share, 1))

    # A batch's cases: what `tracersep.scene.review` needs

    def openCase(self, name: str, analysis: "PetAnalysis") -> None:
        self._addStudy(analysis.scan, analysis.source, analysis.references, name, analysis.ct, analysis.ct_source)
        review = self.review(analysis.result)
        store(review.node, "opened", review.signature())
        self.showReview()

    def closeCase(self, scanNode: Any) -> None:
        if scanNode is self.scanNode:
            self.selectScan(None)
        lesions = [node for node, itsScan in lesionNodes().items() if itsScan is scanNode]
        for node in [
            *lesions,
            *map(scanNode.GetNodeReference, (Views.READERS_ROLE, Candidates.CASE_CT_ROLE)),
            scanNode,
        ]:
            remove_node(node)

    def isCaseEdited(self) -> bool:
        return self.lesionNode is not None and stored(self.lesionNode, "opened") != self.review().signature()

    def reviewedCase(self, progress: Progress = silent) -> "PetAnalysis":
        from tracersep.io.results.pet import PetAnalysis

        scan, box = self.scan(), stored(self.lesionNode, "given", {}).get("box")
        readers, (ct, ctSource) = tuple(self.comparison.readers()), self._selection.ct()
        return PetAnalysis(scan.volume, scan.source, self.result(), readers, box=box, ct=ct, ct_source=ctSource)

    def _addStudy(
        self,
        scan: Volume,
        source: Source,
        references: Sequence[Contour],
        name: str,
        ct: Volume | None = None,
        ctSource: Source | None = None,
    ) -> None:
        """Add a scan, its CT and its readers' contours, and select them."""
        self.selectScan(Scans.addScan(scan, source, name))
        self.selectCt(ctNode := ct and Cts.addCt(ct, ctSource or Source(), f"CT of {name}"))
        self.scanNode.SetNodeReferenceID(Candidates.CASE_CT_ROLE, ctNode and ctNode.GetID())
        if references:
            self.comparison.selectReaders(self.comparison.addReaders(references))
