"""The analyses in Slicer's scene. It needs no Widget, and is the scripting interface."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from tracersep.errors import InputError
from tracersep.factors import MODELS, FactorResult
from tracersep.io.dynamic import load_dynamic
from tracersep.io.images import stem
from tracersep.io.results.dynamic import FactorAnalysis, RenalAnalysis
from tracersep.io.results.output import OutputOptions
from tracersep.progress import Progress, part, silent
from tracersep.renal import RenalResult, revise
from tracersep.scene.jobs import undone_on_failure
from tracersep.scene.settings import STUDY, Settings
from tracersep.source import Source

from . import Drawing, Inputs, Pages, Results, Studies, Views
from .Curves import SegmentCurves
from .Edits import Edits
from .Inputs import POST_VOID
from .Outputs import Outputs
from .Pages import MODELS_PAGE
from .Record import FACTORS, RENOGRAM, Choices, Run, storedRun, storeRun
from .Regions import Regions
from .Results import Analysis


class VBFactorAnalysisLogic(ScriptedLoadableModuleLogic):
    """Choose a study, set `settings`, and call `apply`.

    The scene holds all the state. The last analysis is also kept in memory; where that is gone, as in a reopened
    scene, it is repeated when it is next needed. If that gives other numbers, they are unreviewed, and a note says so.
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        shared = {"anonymous": False, "dicom": False, Pages.AWAY: False}
        self.settings = Settings(self.getParameterNode, shared, Inputs.DEFAULTS | {"page": RENOGRAM, "sheet": 1})
        self._last: tuple[Any, str, Analysis] | None = None
        self._edits: Edits | None = None

    @property
    def studyNode(self) -> Any:
        return self.settings.node(STUDY)

    @property
    def outputs(self) -> Outputs:
        if self.studyNode is None:
            raise InputError(_("Choose a study, or open a file."))
        return Outputs(self.studyNode)

    @property
    def edits(self) -> Edits:
        if self._edits is None or self._edits.outputs.studyNode is not self.studyNode:
            self._edits = Edits(self.settings, self.outputs)
        return self._edits

    @property
    def regions(self) -> Regions:
        return self.edits.regions

    @property
    def run(self) -> Run | None:
        """The record of the study's last analysis."""
        return storedRun(self.studyNode)

    @property
    def remembered(self) -> Analysis | None:
        """That analysis itself, if this Logic made it."""
        if self._last is None or (run := self.run) is None:
            return None
        node, token, analysis = self._last
        return analysis if node is self.studyNode and token == run.token else None

    def forgetClosed(self) -> None:
        """Free the last analysis, which holds two copies of the frames, once its study has left the scene."""
        if self._last and self._last[0].GetScene() is None:
            self._last = self._edits = None

    def loadStudy(self, path: str | Path, progress: Progress = silent) -> Any:
        """Read a file or a DICOM folder, make it the study, and return its sequence."""
        return self.selectStudy(Studies.addStudy(load_dynamic(Path(path), progress=progress), stem(Path(path))))

    def loadSample(self) -> Any:
        """Do the same for a simulated MAG3 study, whose left kidney has 35% of the function."""
        from tracersep.phantoms.renal import RenalPatient, renal_phantom

        study = renal_phantom(RenalPatient(left_percent=35)).study
        return self.selectStudy(Studies.addSettledStudy(study, Source(), "Simulated renogram"))

    def selectStudy(self, node: Any) -> Any:
        """Make a sequence, or a volume whose slices are frames, the study. Return the sequence that is analysed."""
        self.settings.set_node(STUDY, Studies.asStudy(node) if node else None)
        if node is not None:
            if not Studies.header(self.studyNode).isPlanar:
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
        self.show()

    def whatIsMissing(self) -> str | None:
        """Return why `apply` cannot run yet, or None."""
        needsView = self.settings["analysis"] == RENOGRAM
        return Inputs.whatIsMissing(self.studyNode, Inputs.reading(self.settings), needsView)

    def apply(self, progress: Progress = silent, drawsFactors: bool = True) -> RenalResult | FactorResult:
        """Analyse the study, keeping the user's edits, and show the result. Factors may be left for `show` to draw."""
        analysis = self.publish(self._analyse(progress), isNewFit=True)
        if drawsFactors:
            Results.drawRenalFactors(self.outputs, analysis)
        return analysis.result

    def result(self, progress: Progress = silent) -> RenalResult | FactorResult:
        """Return the result for the settings and edits as they now stand, and bring the scene up to date."""
        Results.drawRenalFactors(self.outputs, analysis := self.analysis(progress))
        return analysis.result

    def choices(self) -> Choices:
        return self.edits.choices()

    def isCurrent(self) -> bool:
        """Return whether the stored result answers to the settings and edits, whichever version made it."""
        run = self.run
        return run is not None and run.request.inThisVersion() == self.choices()

    def needsApply(self) -> bool:
        """Return whether there is no result, or it is out of date by more than a revision can mend."""
        if (run := self.run) is None:
            return True
        asked, now = run.request, self.choices()
        return asked.inThisVersion() != now and (asked.reading, asked.method) != (now.reading, now.method)

    def currentRun(self) -> Run:
        if (run := self.run) is None or not self.isCurrent():
            raise InputError(_("The result on screen is out of date. Press Apply and look at it first."))
        return run

    def renameFactor(self, index: int, name: str) -> None:
        """Give a factor, counted from 0, one of `FACTOR_NAMES`."""
        self.settings["factorNames"] = {**self.settings["factorNames"], str(index): name}

    def boxes(self) -> dict[str, list[int]]:
        """Return where each kidney is looked for, in pixels: its box in the views, or else the one in the settings."""
        return self.edits.boxes()

    def setBoxed(self, side: str, isBoxed: bool) -> None:
        """Put a box round the "left" or "right" kidney, for the user to drag; or take it away."""
        self.edits.setBoxed(side, isBoxed)
        if isBoxed:
            self.show(RENOGRAM)

    def discardEdits(self) -> None:
        self.edits.discard()

    def accept(self) -> None:
        """Mark the result as reviewed. Any later change takes the mark off."""
        self._record(replace(self.currentRun(), accepted=True, notes=[]))

    def export(self, folder: str | Path, overwrite: bool = False, progress: Progress = silent) -> tuple[str, ...]:
        """Write the command line's files. Return notes on any that were spared, and on stored numbers replaced."""
        analysis = self.analysis(part(progress, 0, 0.3))
        if not Studies.header(self.studyNode).hasItsFiles():
            analysis = replace(analysis, source=replace(analysis.source, dicom_files=()))
        flags, run = {name: self.settings[name] for name in ("anonymous", "dicom")}, self.currentRun()
        options = OutputOptions(overwrite=overwrite, reviewed=run.accepted, **flags)
        return *run.notes, *analysis.write(Path(folder), options, part(progress, 0.3, 1))

    def show(self, page: str | None = None, progress: Progress = silent) -> None:
        """Lay out the "renogram", its "checks", the "factors" or the "models"; by default, what was shown last."""
        outputs, run = self.outputs, self.run
        if page in (FACTORS, MODELS_PAGE) and not (run and Pages.drawnCells(outputs, run, page)):
            if run and not run.isOfThisVersion:
                raise InputError(_("An earlier version made this result, and did not save that page. Press Apply."))
            analysis = self.analysis(progress)
            if page == MODELS_PAGE:
                self._drawModels(analysis, progress)
            else:
                Results.drawRenalFactors(outputs, analysis)
        if page and page != self.settings["page"]:
            self.settings["page"], self.settings["sheet"] = page, 1
        Pages.show(self.settings)

    def segmentCurves(self, segmentation: Any) -> SegmentCurves:
        """Return the time-activity curve of each of its segments. Call the result's `save` for a CSV file."""
        study = Inputs.readStudy(self.studyNode, Inputs.reading(self.settings), needsView=False)[0]
        return SegmentCurves(self.outputs, study, segmentation)

    def plotSegmentCurves(self, segmentation: Any) -> None:
        curves = self.segmentCurves(segmentation)
        curves.draw()
        Views.showCurves(self.outputs, Pages.certainView(self.settings, curves.frame), curves.frame, segmentation)

    def analysis(self, progress: Progress = silent) -> Analysis:
        """Return the result with what it was made from: the one in memory, revised or repeated as need be."""
        last, needsApply = self.remembered, self.needsApply()
        if needsApply or last is None:
            return self.publish(self._analyse(progress), isNewFit=True, keepsPage=not needsApply)
        if self.isCurrent():
            return last
        if isinstance(last, RenalAnalysis):
            given, parameters = self.edits.corrections()._asdict(), Inputs.renalParameters(self.choices())
            result = revise(last.result, parameters, post_void=last.post_void, progress=progress, **given)
            last = replace(last, result=result, **given)
        return self.publish(last, isNewFit=False, keepsPage=True)

    def publish(self, analysis: Analysis, isNewFit: bool, keepsPage: bool = False) -> Analysis:
        """Put a finished analysis into the scene, and show it."""
        # In one change of the study's node, since at each its browser shows the frame anew.
        with undone_on_failure(self.getParameterNode()), slicer.util.NodeModify(self.studyNode):
            self._last = self.studyNode, Results.publish(self.edits, analysis, isNewFit).token, analysis
        self.getParameterNode().Modified()
        # The renogram's nodes change in place. Its views are left alone, as the user may be painting in them.
        if not keepsPage or self.settings["page"] in (FACTORS, MODELS_PAGE):
            self.show(self.settings["page" if keepsPage else "analysis"])
        return analysis

    def _analyse(self, progress: Progress) -> Analysis:
        return Inputs.request(self.studyNode, self.choices(), self.edits.corrections()).analyse(progress)

    def _drawModels(self, analysis: Analysis, progress: Progress) -> None:
        """Draw a renogram's three fits to its uptake phase, which check its split; else fit each model."""
        run = self.currentRun()
        if Pages.drawnCells(self.outputs, run, MODELS_PAGE):
            return
        if isinstance(analysis, FactorAnalysis):
            study, fits = analysis.study, {}
            for number, model in enumerate(MODELS):
                request = Inputs.requestLike(analysis, model)
                fits[model] = request.analyse(part(progress, number / len(MODELS), (number + 1) / len(MODELS))).result
        else:
            study, fits = analysis.result.study, analysis.result.uptake_factors
        if not fits:
            raise InputError(_("The models are fitted to split function, and this study has none. Show the factors."))
        cells = {model: Drawing.drawFactors(self.outputs, model, study, fit) for model, fit in fits.items()}
        self.outputs.leaveUnsaved(*(f"{model}." for model in fits))
        self._record(replace(run, cells=run.cells | cells))

    def _record(self, run: Run) -> None:
        storeRun(self.studyNode, run)
        self.getParameterNode().Modified()
