"""A finished analysis into the scene, and back on screen after the scene is reopened.

A scene saves the study, the user's edits, the images that the regions lie on, and the numbers, as JSON. Tables, charts
and the playable frames are drawn from those again. A renogram's factors are not saved: a new fit gives them.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from uuid import uuid4

import numpy as np
from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.io.results.dynamic import FactorAnalysis, RenalAnalysis
from tracersep.io.results.text import plain
from tracersep.renal.motion import correct_motion
from tracersep.scene.charts import fill_table
from tracersep.scene.settings import store, stored
from tracersep.study import DynamicStudy

from . import Charts, Drawing, Inputs
from .Charts import Chart
from .Edits import Edits
from .Outputs import Outputs
from .Record import FACTORS, Run, storedRun, storeRun

Analysis = RenalAnalysis | FactorAnalysis


@dataclass(frozen=True)
class Alignment:
    """The frames that were analysed, by their starts, and how far each was moved back: down, then across."""

    startS: list[float]
    shiftsMm: list[list[float]]


def publish(edits: Edits, analysis: Analysis, isNewFit: bool) -> Run:
    """Draw an analysis and record it. It stays accepted only if both the choices and the numbers are the same."""
    outputs, before = edits.outputs, storedRun(edits.outputs.studyNode)
    outputs.drop(*(f"{group}." for group in (before.cells if before else ()) if group != FACTORS))
    if isinstance(analysis, RenalAnalysis):
        run = _publishRenogram(edits, analysis, None if isNewFit else before)
    else:
        run = _publishFactors(edits, analysis)
    if before:
        isAskedAlike, isFoundAlike = before.request.inThisVersion() == run.request, before.hasNumbersOf(run)
        run = replace(run, accepted=before.accepted and isAskedAlike and isFoundAlike)
        if not isFoundAlike and (isAskedAlike or not before.isOfThisVersion):
            run = replace(run, notes=[_supersede(outputs, before), *run.notes])
    storeRun(outputs.studyNode, run := replace(run, token=uuid4().hex))
    return run


def restore(outputs: Outputs, run: Run) -> None:
    """Draw whatever of a recorded result is not in the scene, without analysing anything."""
    outputs.drop(*(f"{group}." for group in run.cells if not outputs.get(f"{group}.0.image")))  # ROIs alone
    charts = stored(outputs.studyNode, "charts", {})
    Drawing.drawCharts(outputs, {role: Chart.fromJson(each) for role, each in charts.items() if not outputs.get(role)})
    if run.table and not outputs.get("renogram.table"):
        Drawing.drawTable(outputs, run.table)
    alignment = stored(outputs.studyNode, "alignment")
    if run.window and alignment and outputs.get("renogram.play.frame") and not outputs.get("renogram.play"):
        with suppress(InputError):  # a further series is gone, and the saved frame stands still
            study = _realigned(outputs, run, Alignment(**alignment))
            Drawing.drawFrames(outputs, study)
            Drawing.seekPastUptake(outputs, study, run.window)


def drawRenalFactors(outputs: Outputs, analysis: Analysis) -> None:
    """Draw a renogram's factors, unless they are in the scene. That is slow, so they wait until they are asked for."""
    if isinstance(analysis, RenalAnalysis) and not outputs.get(f"{FACTORS}.0.image"):
        result = analysis.result
        Drawing.drawFactors(outputs, FACTORS, result.study, result.factors, Charts.renalFactorTitles(result))
        outputs.leaveUnsaved(f"{FACTORS}.")


def _publishRenogram(edits: Edits, analysis: RenalAnalysis, revised: Run | None) -> Run:
    outputs, result = edits.outputs, analysis.result
    window, names = plain([result.uptake_window_s, result.factor_names])
    if revised is None:
        Drawing.drawStudy(outputs, result)
        shifts = result.shifts_mm * result.parameters.correct_motion
        store(outputs.studyNode, "alignment", plain(Alignment(result.study.frame_start_s.tolist(), shifts.tolist())))
    if revised is None or window != revised.window:
        Drawing.drawUptake(outputs, result.study, window)
    table, charts = Charts.resultTable(result), Charts.renogramCharts(result)
    Drawing.drawTable(outputs, table)
    Drawing.drawCharts(outputs, charts)
    store(outputs.studyNode, "charts", plain(charts))
    notes = edits.adopt(analysis)
    outputs.drop(f"{FACTORS}.")
    summary = "\n".join(filter(None, [result.summary, result.drainage, result.depth_note]))
    cells = {FACTORS: len(result.factors.curves) + 1}
    later = float(analysis.post_void.frame_start_s[0]) if analysis.post_void else None
    return Run(
        edits.choices(), summary, _warnings(analysis), result.study.view, cells, table, window, names, later, notes
    )


def _publishFactors(edits: Edits, analysis: FactorAnalysis) -> Run:
    """Draw the factors. Here their images and ROIs are the result, so they are saved."""
    outputs, result = edits.outputs, analysis.result
    outputs.drop("renogram.")
    cells = {FACTORS: Drawing.drawFactors(outputs, FACTORS, analysis.study, result)}
    store(outputs.studyNode, "charts", plain(Charts.factorCharts(FACTORS, result, Charts.factorTitles(result))))
    summary = _("{count} factors explain {share:.1%} of the variance.")
    summary = summary.format(count=len(result.curves), share=result.explained_variance)
    return Run(edits.choices(), summary, _warnings(analysis), analysis.study.view, cells)


def _warnings(analysis: Analysis) -> list[str]:
    return list(dict.fromkeys([*analysis.source.warnings, *analysis.result.warnings]))


def _supersede(outputs: Outputs, earlier: Run) -> str:
    """Say that stored numbers were replaced, by other than the user's changes. An accepted table stays in the scene."""
    if earlier.accepted and earlier.table:
        title = _("results accepted in version {version}").format(version=earlier.version)
        fill_table(outputs.make("superseded", "vtkMRMLTableNode", title), earlier.table)
        outputs.release("superseded")
    note = _("This result replaces another, which version {version} stored: {summary}")
    return note.format(version=earlier.version, summary=earlier.summary)


def _realigned(outputs: Outputs, run: Run, alignment: Alignment) -> DynamicStudy:
    reading = run.request.reading
    if Inputs.withCompanions(reading, outputs.studyNode) != reading:
        raise InputError(_("The study's further series have changed."))
    study = Inputs.readStudy(outputs.studyNode, reading, needsView=True)[0]
    isKept = np.isin(study.frame_start_s, alignment.startS)
    kept = slice(None) if isKept.all() else isKept  # a slice copies nothing
    startS, durationS = study.frame_start_s[kept], study.frame_duration_s[kept]
    study = replace(study, frames=study.frames[kept], frame_start_s=startS, frame_duration_s=durationS, opposite=None)
    return correct_motion(study, np.array(alignment.shiftsMm))
