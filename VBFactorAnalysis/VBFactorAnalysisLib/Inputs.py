"""From the panel's values to a job's request."""

import math
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray
from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.factors import FactorParameters
from tracersep.io.dynamic import DynamicOptions, read_dynamic, read_post_void
from tracersep.io.inputs.dynamic import StudyInput
from tracersep.io.results.dynamic import FactorAnalysis, PixelBox
from tracersep.io.views import OPPOSITE
from tracersep.renal.result import RenalParameters
from tracersep.scene.settings import STUDY, Settings
from tracersep.source import Source
from tracersep.study import DynamicStudy
from tracersep.workflows.factors import FactorRequest
from tracersep.workflows.renal import RenalRequest

from . import Studies
from .Record import RENOGRAM, Choices, Method, Reading, Review, Typed, storedRun

SECOND_VIEW, SECOND_SERIES, POST_VOID = COMPANIONS = "secondView", "secondSeries", "postVoid"
"""Studies that go with the study. They are node references on its node."""

DEFAULTS = {
    name: value
    for name, value in (asdict(Reading()) | asdict(Method()) | asdict(Review())).items()
    if name not in (*COMPANIONS, "version", "out")
}
"""The settings that are kept on the study's node."""

Group = TypeVar("Group", Reading, Method, Review)


class Corrections(NamedTuple):
    """What the user has corrected of a renogram, under the names of `analyse`'s arguments."""

    regions: dict[str, NDArray]
    boxes: dict[str, PixelBox]
    factor_names: dict[int, str]


def companion(studyNode: Any, role: str) -> Any:
    return studyNode.GetNodeReference(f"TracerSep.{role}") if studyNode else None


def setCompanion(studyNode: Any, role: str, node: Any) -> None:
    studyNode.SetNodeReferenceID(f"TracerSep.{role}", node.GetID() if node else None)


def fromSettings(kind: type[Group], settings: Settings, **others: Any) -> Group:
    return kind(**{each.name: settings[each.name] for each in fields(kind) if each.name in DEFAULTS} | others)


def reading(settings: Settings) -> Reading:
    return withCompanions(fromSettings(Reading, settings), settings.node(STUDY))


def withCompanions(chosen: Reading, studyNode: Any) -> Reading:
    nodes = {role: companion(studyNode, role) for role in COMPANIONS}
    ids: dict[str, Any] = {role: node and Studies.header(node).id for role, node in nodes.items()}
    return replace(chosen, **ids)


def whatIsMissing(node: Any, chosen: Reading, needsView: bool) -> str | None:
    """Return what the user must still give, or None."""
    if node is None:
        return _("Choose a study, or open a file.")
    header = Studies.header(node)
    if not header.timed and not _text(chosen.frameTimes):
        return _("This study does not say how long its frames are. Type the frame times.")
    if needsView and not header.isPlanar:
        return _("A renogram needs a planar study, and this one is 3-D. Choose the analysis Factors only.")
    if needsView and not chosen.view and not any(header.views):
        return _("This study does not say from which side it was taken. Choose the view.")
    if needsView and not header.sized and not _text(chosen.pixelMm):
        return _("This study does not say how large its pixels are. Type the pixel size.")
    return None


def request(node: Any, choices: Choices, corrections: Corrections) -> RenalRequest | FactorRequest:
    """Return the job that the command line would run, given the same values."""
    method = choices.method
    if method.analysis != RENOGRAM:
        parameters = FactorParameters(method.model or FactorParameters.model, method.maxFactors, noise=method.noise)
        given = StudyInput(*readStudy(node, choices.reading, needsView=False))
        return FactorRequest(given, parameters, method.correctMotion)
    given = StudyInput(*readStudy(node, choices.reading, needsView=True), regions=corrections.regions)
    given = _withPostVoid(given, node, choices.reading)
    return RenalRequest(given, renalParameters(choices), corrections.boxes, corrections.factor_names)


def requestLike(analysis: FactorAnalysis, model: Any) -> FactorRequest:
    """Return the same job with another model, on the frames as they were corrected."""
    parameters = replace(analysis.result.parameters, model=model)
    return FactorRequest(StudyInput(analysis.study, analysis.source), parameters, correct_motion=False)


def readStudy(node: Any, chosen: Reading, needsView: bool) -> tuple[DynamicStudy, Source]:
    if missing := whatIsMissing(node, chosen, needsView):
        raise InputError(missing)
    second, later = companion(node, SECOND_VIEW), companion(node, SECOND_SERIES)
    options = DynamicOptions(
        view=_givenViews(chosen, node),
        frame_times=_text(chosen.frameTimes),
        pixel_mm=_number(chosen.pixelMm, _("the pixel size")),
        nuclide=chosen.nuclide,
        second_view=Studies.loadedFrom(second) if second else None,
        continued_in=Studies.loadedFrom(later) if later else None,
        need_view=needsView,
    )
    return read_dynamic(Studies.loadedFrom(node), options)


def renalParameters(choices: Choices) -> RenalParameters:
    method, review = choices.method, choices.review
    left, right = (_number(depth, _("the kidney's depth")) for depth in (review.leftDepthMm, review.rightDepthMm))
    if (left is None) != (right is None):
        raise InputError(_("Give the depths of both kidneys, or of neither."))
    window = review.uptakeWindowS
    return RenalParameters(
        model=method.model,
        correct_motion=method.correctMotion,
        uptake_window_s=(window[0], window[1]) if window else None,
        furosemide_s=_seconds(review.furosemideMin, _("the time of furosemide")),
        depths_mm=None if left is None or right is None else (left, right),
        transplant=method.transplant,
    )


def setRenalParameters(settings: Settings, parameters: RenalParameters) -> None:
    """Do the reverse of `renalParameters`."""
    settings["model"] = parameters.model
    settings["correctMotion"] = parameters.correct_motion
    settings["uptakeWindowS"] = parameters.uptake_window_s
    settings["furosemideMin"] = "" if parameters.furosemide_s is None else f"{parameters.furosemide_s / 60:.10g}"
    settings["leftDepthMm"], settings["rightDepthMm"] = parameters.depths_mm or ("", "")
    settings["transplant"] = parameters.transplant


def _withPostVoid(given: StudyInput, studyNode: Any, chosen: Reading) -> StudyInput:
    """Add the post-void image, if one is chosen, and its warnings."""
    node = companion(studyNode, POST_VOID)
    if node is None:
        return given
    header, times, run = Studies.header(node), _text(chosen.postVoidFrameTimes), storedRun(studyNode)
    startS = _seconds(chosen.postVoidStartMin, _("the post-void start"))
    if startS is None and run and run.later is not None and run.request.reading == chosen:
        startS = run.later - (0 if times else header.startS[0])  # the series' own delay is added again
    isAlike = len(header.views) == len(Studies.header(studyNode).views)
    view = _givenViews(chosen, node) if isAlike and not any(header.views) else None
    postVoid, later = read_post_void(
        Studies.loadedFrom(node), given.study, given.source, start_s=startS, frame_times=times, view=view
    )
    source = replace(given.source, warnings=(*given.source.warnings, *later.warnings))
    return replace(given, post_void=postVoid, source=source)


def _givenViews(chosen: Reading, node: Any) -> str | None:
    """Take the user's view for that of the detector shown, which a second detector faces."""
    view = chosen.view
    return f"{view},{OPPOSITE[view]}" if view and len(Studies.header(node).views) == 2 else view


def _text(typed: Typed) -> str | None:
    return str(typed).strip() or None


def _seconds(minutes: Typed, what: str) -> float | None:
    value = _number(minutes, what)
    return None if value is None else 60 * value


def _number(typed: Typed, what: str) -> float | None:
    text = _text(typed)
    try:
        value = float(text.replace(",", ".")) if text else None
    except ValueError:
        value = math.nan
    if value is not None and not math.isfinite(value):
        raise InputError(_("'{text}' is not a number. Type {what} without a unit.").format(text=text, what=what))
    return value
