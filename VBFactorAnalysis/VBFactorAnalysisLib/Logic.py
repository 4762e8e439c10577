"""The analyses in Slicer's scene. It needs no Widget, and is the scripting interface."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from tracersep import __version__
from tracersep.errors import InputError
from tracersep.factors import MODELS, FactorResult, separate
from tracersep.io.dynamic import load_dynamic
from tracersep.io.images import stem
from tracersep.io.results.dynamic import RenalAnalysis, write_factor_results
from tracersep.io.results.output import OutputOptions
from tracersep.io.results.text import plain
from tracersep.progress import Progress, part, silent
from tracersep.renal import RenalResult, analyse, revise
from tracersep.scene.jobs import undone_on_failure
from tracersep.scene.settings import STUDY, Settings, store, stored
from tracersep.source import Source
from tracersep.study import DynamicStudy

from . import Boxes, Drawing, Inputs, Studies, Views
from .Curves import SegmentCurves
from .Inputs import FACTORS, POST_VOID, RENOGRAM, SECOND_VIEW
from .Outputs import Outputs
from .Regions import Regions

MODELS_PAGE, CHECKS_PAGE = "models", "checks"
INJECTION_SITE = "injection site"
"""The factors are fitted without this region, so an edit of it needs a new fit."""


@dataclass(frozen=True, eq=False)
class FactorAnalysis:
    study: DynamicStudy
    source: Source
    result: FactorResult

    def write(self, folder: Path, options: OutputOptions, progress: Progress) -> tuple[str, ...]:
        return write_factor_results(folder, self.study, self.result, self.source, options=options, progress=progress)


class VBFactorAnalysisLogic(ScriptedLoadableModuleLogic):
    """Choose a study, set `settings`, and call `apply`.

    The scene holds all the state. The last analysis is also kept in memory; where that is gone, as in a reopened
    scene, it is repeated from the scene when it is next needed.
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        perStudy = Inputs.READING | Inputs.METHOD | Inputs.REVIEW | {"page": RENOGRAM, "sheet": 1}
        self.settings = Settings(self.getParameterNode, {"anonymous": False, "dicom": False}, perStudy)
        self._last: tuple[str, RenalAnalysis | FactorAnalysis] | None = None
        self._regions: Regions | None = None

    @property
    def studyNode(self) -> Any:
        return self.settings.node(STUDY)

    @property
    def outputs(self) -> Outputs:
        if self.studyNode is None:
            raise InputError(_("Choose a study, or open a file."))
        return Outputs(self.studyNode)

    @property
    def regions(self) -> Regions:
        if self._regions is None or self._regions.outputs.studyNode is not self.studyNode:
            self._regions = Regions(self.outputs)
        return self._regions

    @property
    def run(self) -> dict[str, Any]:
        """What the study's last analysis was asked and what it found, as JSON values. Empty before the first."""
        return stored(self.studyNode, "run", {})

    def loadStudy(self, path: str | Path, progress: Progress = silent) -> Any:
        """Read a file or a DICOM folder, make it the study, and return its sequence."""
        return self.selectStudy(Studies.addStudy(load_dynamic(Path(path), progress=progress), stem(Path(path))))

    def loadSample(self) -> Any:
        """The same for a simulated MAG3 study, whose left kidney has 35% of the function."""
        from tracersep.phantoms.renal import RenalPatient, renal_phantom

        study = renal_phantom(RenalPatient(left_percent=35)).study
        return self.selectStudy(Studies.addSettledStudy(study, Source(), "Simulated renogram"))

    def selectStudy(self, node: Any) -> Any:
        """Make a sequence, or a volume whose slices are frames, the study. Return the sequence that is analysed."""
        self.settings.set_node(STUDY, Studies.asStudy(node) if node else None)
        if node is not None:
            if not Studies.isPlanar(self.studyNode):
                self.settings["analysis"] = FACTORS
            self.show()
        return self.studyNode

    def selectCompanion(self, role: str, node: Any) -> None:
        """Give the study its "secondView", "secondSeries" or "postVoid" image, as a sequence or volume; or None."""
        studyNode = self.outputs.studyNode
        other = Studies.asStudy(node, isStatic=role == POST_VOID) if node else None
        if other is studyNode:
            raise InputError(_("That is the study itself. Choose another series."))
        if other and not Studies.isSamePatient(studyNode, other):
            raise InputError(_("That series is of another patient. Choose one of this patient."))
        Inputs.setCompanion(studyNode, role, other)
        self.getParameterNode().Modified()

    def whatIsMissing(self) -> str | None:
        """Why `apply` cannot run yet, or None."""
        return Inputs.whatIsMissing(self.settings, needsView=self.settings["analysis"] == RENOGRAM)

    def apply(self, progress: Progress = silent) -> RenalResult | FactorResult:
        """Analyse the study, keeping the user's edits, and show the result."""
        return self._publish(self._analyse(progress), isNewFit=True).result

    def result(self, progress: Progress = silent) -> RenalResult | FactorResult:
        """The result for the settings and edits as they now stand. The scene is brought up to date with it."""
        return self._analysis(progress).result

    def request(self) -> dict[str, Any]:
        """Everything on which the result depends."""
        checksums, edited = self.regions.state()
        leftOut = checksums[INJECTION_SITE] if INJECTION_SITE in edited else None
        return {
            "reading": Inputs.reading(self.settings),
            "method": {name: self.settings[name] for name in Inputs.METHOD} | {"version": __version__, "out": leftOut},
            "review": {name: self.settings[name] for name in Inputs.REVIEW} | {"boxes": self.boxes()},
            "regions": checksums,
            "edited": edited,
        }

    def isCurrent(self) -> bool:
        return bool(self.run) and self.run["request"] == self.request()

    def needsApply(self) -> bool:
        """Whether there is no result, or more has changed than a review changes."""
        if not self.run:
            return True
        asked = self.request()
        return any(self.run["request"][group] != asked[group] for group in ("reading", "method"))

    def renameFactor(self, index: int, name: str) -> None:
        """Give a factor, counted from 0, one of `FACTOR_NAMES`."""
        self.settings["factorNames"] = {**self.settings["factorNames"], str(index): name}

    def boxes(self) -> dict[str, list[int]]:
        """Where each kidney is looked for, in pixels: its box in the views, or else the one in the settings."""
        return self.settings["boxes"] | Boxes.pixelBoxes(self.outputs)

    def setBoxed(self, side: str, isBoxed: bool) -> None:
        """Put a box round the "left" or "right" kidney, for the user to drag; or take it away."""
        self.outputs.drop(Boxes.ROLE + side)
        self.settings["boxes"] = {each: box for each, box in self.settings["boxes"].items() if each != side}
        if isBoxed:
            Boxes.addBox(self.outputs, side, self.regions.mask(f"{side} kidney"))
            self.show(RENOGRAM)

    def discardEdits(self) -> None:
        self.outputs.drop(Boxes.ROLE)
        self.regions.forgetEdits()
        self.settings["factorNames"] = {}
        self.settings["boxes"] = {}

    def accept(self) -> None:
        """Mark the result as reviewed. Any later change takes the mark off."""
        self._requireCurrent()
        self._record(self.run | {"accepted": True})

    def export(self, folder: str | Path, overwrite: bool = False, progress: Progress = silent) -> tuple[str, ...]:
        """Write the command line's files, and return notes on any that were spared."""
        analysis = self._analysis(part(progress, 0, 0.3))
        if not Studies.hasItsFiles(self.studyNode):
            analysis = replace(analysis, source=replace(analysis.source, dicom_files=()))
        flags = {name: self.settings[name] for name in ("anonymous", "dicom")}
        options = OutputOptions(overwrite=overwrite, reviewed=self.run["accepted"], **flags)
        return analysis.write(Path(folder), options, part(progress, 0.3, 1))

    def show(self, page: str | None = None, progress: Progress = silent) -> None:
        """Lay out the "renogram", its "checks", the "factors" or the "models"; by default, what was shown last."""
        if page == MODELS_PAGE and not set(MODELS) & set(self.run.get("cells", ())):
            self._drawModels(progress)
        if page and page != self.settings["page"]:
            self.settings["page"], self.settings["sheet"] = page, 1
        page, view = self.settings["page"], self.run.get("view")
        if sheets := self.sheets():
            Views.showCells(self.outputs, view, sheets[min(self.settings["sheet"], len(sheets)) - 1])
        elif "window" in self.run:
            Views.showRenogram(self.outputs, view, withChecks=page == CHECKS_PAGE)
        else:
            Views.showStudy(self.outputs, self._certainView(self.outputs.get("study.frame")))

    def sheets(self) -> list[list[list[str]]]:
        """The sheets of the page that is shown, if it is one of factors."""
        groups = {FACTORS: [FACTORS], MODELS_PAGE: MODELS}.get(self.settings["page"], [])
        cells = {group: count for group, count in self.run.get("cells", {}).items() if group in groups}
        return Views.sheetsOf(cells) if cells else []

    def segmentCurves(self, segmentation: Any) -> SegmentCurves:
        """The time-activity curve of each of its segments. Call the result's `save` for a CSV file."""
        return SegmentCurves(self.outputs, Inputs.readStudy(self.settings, needsView=False)[0], segmentation)

    def plotSegmentCurves(self, segmentation: Any) -> None:
        curves = self.segmentCurves(segmentation)
        curves.draw()
        Views.showCurves(self.outputs, self._certainView(curves.frame), curves.frame, segmentation)

    def openCase(self, name: str, analysis: RenalAnalysis) -> None:
        """Put a batch's case into the scene, with the result and the edits that it has there."""
        self.settings.set_node(STUDY, Studies.addSettledStudy(analysis.study, analysis.source, name))
        if later := analysis.post_void:
            startS = float(later.frame_start_s[0])
            node = Studies.addSettledStudy(later, Source(), self.outputs.named(_("post-void")), startS)
            Inputs.setCompanion(self.studyNode, POST_VOID, node)
            self.settings["postVoidStartMin"] = f"{startS / 60:.10g}"
        Inputs.setRenalParameters(self.settings, analysis.result.parameters)
        self.settings["boxes"], self.settings["factorNames"] = plain([analysis.boxes, analysis.factor_names])
        self._publish(analysis, isNewFit=True)
        store(self.studyNode, "opened", self.request())

    def closeCase(self, studyNode: Any) -> None:
        if postVoid := Inputs.companion(studyNode, POST_VOID):
            Outputs(postVoid).removeAll()
        Outputs(studyNode).removeAll()

    def isCaseEdited(self) -> bool:
        return stored(self.studyNode, "opened") != self.request()

    def reviewedCase(self, progress: Progress = silent) -> RenalAnalysis:
        self._requireCurrent()
        analysis = self._analysis(progress)
        isRead = stored(self.studyNode, "opened")["reading"] == Inputs.reading(self.settings)
        if not isinstance(analysis, RenalAnalysis) or not isRead:
            raise InputError(
                _("A case is a renogram of the view, times and files in the case list. Change them there, and run it.")
            )
        return analysis

    def _requireCurrent(self) -> None:
        if not self.isCurrent():
            raise InputError(_("The result on screen is out of date. Press Apply and look at it first."))

    def _certainView(self, frame: Any) -> str | None:
        """The view with which to mark a volume's sides: none where the user's word or another geometry may differ."""
        if frame is self.outputs.get("renogram.play.frame"):
            return self.run.get("view")
        stated = next(iter(Studies.headerViews(self.studyNode)), None)
        return stated if frame is self.outputs.get("study.frame") and self.settings["view"] in (None, stated) else None

    def _analysis(self, progress: Progress) -> RenalAnalysis | FactorAnalysis:
        last = self._last[1] if self._last and self._last[0] == self.run.get("token") else None
        if last is None or self.needsApply():
            return self._publish(self._analyse(progress), isNewFit=self.needsApply())
        if self.isCurrent():
            return last
        if isinstance(last, RenalAnalysis):
            given = self._given()
            parameters = Inputs.renalParameters(self.settings)
            result = revise(last.result, parameters, post_void=last.post_void, progress=progress, **given)
            last = replace(last, result=result, **given)
        return self._publish(last, isNewFit=False)

    def _analyse(self, progress: Progress) -> RenalAnalysis | FactorAnalysis:
        isRenogram = self.settings["analysis"] == RENOGRAM
        study, source = Inputs.readStudy(self.settings, needsView=isRenogram)
        if not isRenogram:
            result = separate(study, Inputs.factorParameters(self.settings), progress=progress)
            return FactorAnalysis(study, source, result)
        parameters = Inputs.renalParameters(self.settings)
        isRead = self.run and self.run["request"]["reading"] == Inputs.reading(self.settings)
        postVoid, source = Inputs.readPostVoid(self.settings, study, source, self.run.get("later") if isRead else None)
        given = self._given()
        renogram = analyse(study, parameters, post_void=postVoid, progress=progress, **given)
        return RenalAnalysis(study, source, renogram, postVoid, **given)

    def _given(self) -> dict[str, Any]:
        """The user's corrections, as far as they were made on these frames and these factors."""
        areFactorsSame = stored(self.studyNode, "named") in (None, self._fit())
        names = self.settings["factorNames"] if areFactorsSame else {}
        boxes = self.settings["boxes"] if self._isPictureChanged() else self.boxes()
        return {
            "regions": {} if self._isPictureChanged() else self.regions.edited(),
            "boxes": {side: tuple(box) for side, box in boxes.items()},
            "factor_names": {int(index): name for index, name in names.items()},
        }

    def _picture(self) -> list[Any]:
        """What decides the picture under the regions: its sides, and its detector."""
        view = self.settings["view"] or next(iter(Studies.headerViews(self.studyNode)), None)
        return [view, Inputs.reading(self.settings)[SECOND_VIEW] if view == "anterior" else None]

    def _isPictureChanged(self) -> bool:
        return stored(self.regions.node, "picture") not in (None, self._picture())

    def _fit(self) -> list[Any]:
        """What decides a renogram's factors, whose order the user's names rely on."""
        reading, method = (self.request()[group] for group in ("reading", "method"))
        frames = {name: value for name, value in reading.items() if name != "view" and not name.startswith(POST_VOID)}
        return [self._picture(), frames, method | {"transplant": None}]

    def _publish(self, analysis: Any, isNewFit: bool) -> Any:
        """Put a finished analysis into the scene."""
        outputs, before = self.outputs, self.run
        with undone_on_failure(self.getParameterNode()):
            outputs.drop(*(f"{model}." for model in MODELS))
            if isinstance(analysis, RenalAnalysis):
                found = self._drawRenogram(analysis, isNewFit)
            else:
                outputs.drop("renogram.")
                cells = Drawing.drawFactors(outputs, FACTORS, analysis.study, analysis.result, ())
                found = {
                    "summary": Drawing.describeFit(analysis.result),
                    "view": analysis.study.view,
                    "cells": {FACTORS: cells},
                }
            found["warnings"] = list(dict.fromkeys([*analysis.source.warnings, *analysis.result.warnings]))
            found = plain(found | {"request": self.request()})
            isSame = all(before.get(name) == value for name, value in found.items() if name != "cells")
            self._last = (uuid4().hex, analysis)
            self._record(found | {"token": self._last[0], "accepted": isSame and before["accepted"]})
        # The renogram's nodes change in place. Its views are left alone, as the user may be painting in them.
        if isNewFit or self.settings["page"] in (FACTORS, MODELS_PAGE):
            self.show(self.settings["analysis" if isNewFit else "page"])
        return analysis

    def _drawRenogram(self, analysis: RenalAnalysis, isNewFit: bool) -> dict[str, Any]:
        outputs, regions, result = self.outputs, self.regions, analysis.result
        if isNewFit:
            Drawing.drawStudy(outputs, result)
        if isNewFit or list(result.uptake_window_s) != self.run["window"]:
            Drawing.drawUptake(outputs, result)
        Drawing.drawRenogram(outputs, result)
        if self._isPictureChanged():
            regions.setAside()
            outputs.drop(Boxes.ROLE)
        if regions.node is None:
            regions.create(result.study, outputs.get("renogram.uptake"))
            store(regions.node, "picture", self._picture())
        regions.write(result.regions | analysis.regions, given=analysis.regions)
        cells = self.run.get("cells", {}).get(FACTORS)
        if isNewFit or list(result.factor_names) != self.run["names"]:
            cells = Drawing.drawFactors(outputs, FACTORS, result.study, result.factors, result.factor_names)
        self.settings["factorNames"] = plain(analysis.factor_names)
        store(self.studyNode, "named", self._fit())
        return {
            "summary": f"{result.summary} {result.depth_note}".rstrip(),
            "view": result.study.view,
            "cells": {FACTORS: cells},
            "table": Drawing.resultTable(result),
            "window": result.uptake_window_s,
            "names": result.factor_names,
            "later": analysis.post_void.frame_start_s[0] if analysis.post_void else None,
        }

    def _drawModels(self, progress: Progress) -> None:
        """For a renogram, the three fits to its uptake phase from which the splits come; else each to the study."""
        analysis = self._analysis(silent)
        if isinstance(analysis, RenalAnalysis):
            study, fits = analysis.result.study, analysis.result.uptake_factors
        else:
            study, chosen, share = analysis.study, analysis.result.parameters, 1 / len(MODELS)
            fits = {
                model: separate(
                    study, replace(chosen, model=model), progress=part(progress, n * share, (n + 1) * share)
                )
                for n, model in enumerate(MODELS)
            }
        if not fits:
            raise InputError(_("The models are fitted to split function, and this study has none. Show the factors."))
        cells = {model: Drawing.drawFactors(self.outputs, model, study, fit, ()) for model, fit in fits.items()}
        self._record(self.run | {"cells": self.run["cells"] | cells})

    def _record(self, run: dict[str, Any]) -> None:
        store(self.studyNode, "run", run)
        self.getParameterNode().Modified()
