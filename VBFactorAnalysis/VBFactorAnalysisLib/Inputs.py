"""From the settings to what the core is given."""

import math
from dataclasses import replace
from typing import Any

from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.factors import FactorParameters
from tracersep.io.dynamic import read_dynamic, read_post_void
from tracersep.io.views import OPPOSITE
from tracersep.renal.result import RenalParameters
from tracersep.scene.settings import STUDY, Settings
from tracersep.source import Source
from tracersep.study import DynamicStudy

from . import Studies

RENOGRAM, FACTORS = "renogram", "factors"
SECOND_VIEW, SECOND_SERIES, POST_VOID = COMPANIONS = "secondView", "secondSeries", "postVoid"
"""Studies that go with the study. They are node references on its node."""

# All of these are kept on the study's node. Numbers may be given as text, which is empty where there is none.
READING = {"view": None, "frameTimes": "", "nuclide": None, "postVoidStartMin": "", "postVoidFrameTimes": ""}
METHOD = {
    "analysis": RENOGRAM,
    "model": None,
    "correctMotion": True,
    "transplant": None,
    "maxFactors": FactorParameters.max_factors,
    "noise": FactorParameters.noise,
}
REVIEW: dict[str, Any] = {
    "furosemideMin": "",
    "leftDepthMm": "",
    "rightDepthMm": "",
    "uptakeWindowS": None,
    "factorNames": {},
    "boxes": {},
}
"""A change of these revises a renogram without fitting its factors again."""


def companion(studyNode: Any, role: str) -> Any:
    return studyNode.GetNodeReference(f"TracerSep.{role}") if studyNode else None


def setCompanion(studyNode: Any, role: str, node: Any) -> None:
    studyNode.SetNodeReferenceID(f"TracerSep.{role}", node.GetID() if node else None)


def reading(settings: Settings) -> dict[str, Any]:
    """All that decides which frames are read, and how."""
    nodes = {role: companion(settings.node(STUDY), role) for role in COMPANIONS}
    ids = {role: Studies.header(node).get("id") for role, node in nodes.items()}
    return ids | {name: settings[name] for name in READING}


def whatIsMissing(settings: Settings, needsView: bool) -> str | None:
    """What the user must still give, or None."""
    node = settings.node(STUDY)
    if node is None:
        return _("Choose a study, or open a file.")
    if not Studies.header(node)["timed"] and not str(settings["frameTimes"]).strip():
        return _("This study does not say how long its frames are. Type the frame times.")
    if needsView and not Studies.isPlanar(node):
        return _("A renogram needs a planar study, and this one is 3-D. Choose the analysis Factors only.")
    if needsView and not settings["view"] and not any(Studies.headerViews(node)):
        return _(
            "This study does not say from which side it was taken, so left and right are unknown. Choose the view."
        )
    return None


def readStudy(settings: Settings, needsView: bool) -> tuple[DynamicStudy, Source]:
    """The study as the command line would read it, given the same view and times."""
    if missing := whatIsMissing(settings, needsView):
        raise InputError(missing)
    node = settings.node(STUDY)
    second, later = companion(node, SECOND_VIEW), companion(node, SECOND_SERIES)
    return read_dynamic(
        Studies.loadedFrom(node),
        view=_givenViews(settings, node),
        frame_times=str(settings["frameTimes"]).strip() or None,
        second_view=Studies.loadedFrom(second) if second else None,
        continued_in=Studies.loadedFrom(later) if later else None,
        nuclide=settings["nuclide"],
        need_view=needsView,
    )


def readPostVoid(
    settings: Settings, study: DynamicStudy, source: Source, knownStartS: float | None
) -> tuple[DynamicStudy | None, Source]:
    """The post-void image, if one is chosen, and the study's source with its warnings added.

    `knownStartS` is when its first frame began at an earlier run: a saved scene may no longer have the headers.
    """
    node = companion(settings.node(STUDY), POST_VOID)
    if node is None:
        return None, source
    typedS = _seconds(settings["postVoidStartMin"], _("the post-void start"))
    times = str(settings["postVoidFrameTimes"]).strip() or None
    if knownStartS is not None and not times:
        knownStartS -= Studies.header(node)["parts"][0]["start_s"][0]  # the series' own delay is added again
    isAlike = len(Studies.headerViews(node)) == len(Studies.headerViews(settings.node(STUDY)))
    postVoid, later = read_post_void(
        Studies.loadedFrom(node),
        study,
        source,
        start_s=knownStartS if typedS is None else typedS,
        frame_times=times,
        view=_givenViews(settings, node) if isAlike and not any(Studies.headerViews(node)) else None,
    )
    return postVoid, replace(source, warnings=(*source.warnings, *later.warnings))


def renalParameters(settings: Settings) -> RenalParameters:
    left, right = (_number(settings[name], _("the kidney's depth")) for name in ("leftDepthMm", "rightDepthMm"))
    if (left is None) != (right is None):
        raise InputError(_("Give the depths of both kidneys, or of neither."))
    window = settings["uptakeWindowS"]
    return RenalParameters(
        model=settings["model"],
        correct_motion=settings["correctMotion"],
        uptake_window_s=(window[0], window[1]) if window else None,
        furosemide_s=_seconds(settings["furosemideMin"], _("the time of furosemide")),
        depths_mm=None if left is None or right is None else (left, right),
        transplant=settings["transplant"],
    )


def setRenalParameters(settings: Settings, parameters: RenalParameters) -> None:
    """The reverse of `renalParameters`."""
    settings["model"] = parameters.model
    settings["correctMotion"] = parameters.correct_motion
    settings["uptakeWindowS"] = parameters.uptake_window_s
    settings["furosemideMin"] = "" if parameters.furosemide_s is None else f"{parameters.furosemide_s / 60:.10g}"
    settings["leftDepthMm"], settings["rightDepthMm"] = parameters.depths_mm or ("", "")
    settings["transplant"] = parameters.transplant


def factorParameters(settings: Settings) -> FactorParameters:
    model = settings["model"] or FactorParameters.model
    return FactorParameters(model=model, max_factors=settings["maxFactors"], noise=settings["noise"])


def _givenViews(settings: Settings, node: Any) -> str | None:
    """The user's view is that of the detector shown. A second detector faces it."""
    view = settings["view"]
    return f"{view},{OPPOSITE[view]}" if view and len(Studies.headerViews(node)) == 2 else view


def _seconds(minutes: str | float, what: str) -> float | None:
    value = _number(minutes, what)
    return None if value is None else 60 * value


def _number(typed: str | float, what: str) -> float | None:
    text = str(typed).strip()
    try:
        value = float(text.replace(",", ".")) if text else None
    except ValueError:
        value = math.nan
    if value is not None and not math.isfinite(value):
        raise InputError(_("'{text}' is not a number. Type {what} without a unit.").format(text=text, what=what))
    return value
