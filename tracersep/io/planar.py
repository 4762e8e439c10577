"""From detectors' frames, however they were stored, to one planar study with its opposite view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.views import ASK_FOR_VIEW, OPPOSITE, UPRIGHT, Facing
from tracersep.study import DynamicStudy, View, planar_geometry

SAME_TIME_S = 2.0
"""Headers round their clock times to whole seconds."""


@dataclass(frozen=True, eq=False)
class Detector:
    """One detector's frames, (time, row, column), as the file stores them."""

    frames: NDArray[np.float32]
    start_s: NDArray[np.float64]
    duration_s: NDArray[np.float64]
    pixel_mm: NDArray[np.float64]
    facing: Facing
    units: str = "counts"
    half_life_s: float | None = None
    decay_corrected: bool = False
    tracer: str | None = None
    turned: bool = False
    examination: str | None = None

    @property
    def end_s(self) -> float:
        return float(self.start_s[-1] + self.duration_s[-1])


def joined(first: Detector, then: Detector) -> Detector:
    """Join two recordings that are on one clock."""
    if first.frames.shape[1:] != then.frames.shape[1:] or not np.allclose(first.pixel_mm, then.pixel_mm, rtol=0.01):
        raise InputError("The study's parts differ in matrix or pixel size, so cannot be joined. Give one part alone.")
    if then.start_s[0] < first.end_s - SAME_TIME_S:
        raise InputError("The second series starts before the first has ended. Check their order and times.")
    if first.decay_corrected or then.decay_corrected:
        raise InputError("The study's parts are each decay corrected, so cannot be joined. Export them uncorrected.")
    return replace(
        first,
        frames=np.concatenate([first.frames, then.frames]),
        start_s=np.concatenate([first.start_s, then.start_s + max(first.end_s - then.start_s[0], 0)]),
        duration_s=np.concatenate([first.duration_s, then.duration_s]),
    )


def settle_views(
    detectors: Sequence[Detector], given: Sequence[View], need_view: bool
) -> tuple[list[Detector], tuple[str, ...]]:
    """Choose the one or two detectors to use, the main one first, each turned upright where its view is known.

    `given` names each detector's view, in order. With two detectors whose views the header settles, one view chooses
    the main detector, which is otherwise the posterior one.
    """
    warnings: list[str] = []
    if len(given) > len(detectors):
        raise InputError("Two views were given, but the study has one detector. Give one view.")
    if len(given) == len(detectors):
        detectors = [_override_view(each, view, warnings) for each, view in zip(detectors, given, strict=True)]
    views = [each.facing.view for each in detectors]
    known = [each for each in detectors if each.facing.view]
    doubt = next((each.facing.doubt for each in detectors if each.facing.contradictory), "")
    if any(views.count(view) > 1 for view in OPPOSITE):
        doubt = "the header gives two detectors the same view"
    if need_view and not given and "posterior" not in views and known and any(d.facing.is_silent for d in detectors):
        doubt = "the header states it for the anterior detector only"
    if doubt or not known:
        problem = f"The view is unknown: {doubt or detectors[0].facing.doubt}."
        if len(detectors) > 1 and (given or need_view):
            raise InputError(
                f"{problem} Give a view for each of the {len(detectors)} detectors, in the order of the file, such as "
                '"anterior,posterior".'
            )
        if need_view:
            raise InputError(f"{problem} {ASK_FOR_VIEW}")
        others = " Only the first detector was used." if len(detectors) > 1 else ""
        return [_turn_head_up(detectors[0], None)], (f"{problem} Left and right cannot be told.{others}",)
    main = given[0] if len(given) == 1 else "posterior"
    if len(given) == 1 and main not in views:
        raise InputError(f'The header names no {main} detector. Give a view for each, such as "anterior,posterior".')
    if len(known) < len(detectors):
        warnings.append("A detector whose view is not known to be anterior or posterior was left out.")
    return [_turn_upright(each) for each in sorted(known, key=lambda each: each.facing.view != main)], tuple(warnings)


def detectors_of(study: DynamicStudy) -> list[Detector]:
    """Take a study apart: the reverse of `as_study`."""
    if not study.is_planar:
        raise InputError("Only a planar study has a view, a second view or a post-void image, and this one is 3-D.")
    detector = Detector(
        frames=study.frames[:, 0],
        start_s=study.frame_start_s,
        duration_s=study.frame_duration_s,
        pixel_mm=study.pixel_mm,
        facing=Facing(study.view, doubt="it was not given"),
        units=study.units,
        half_life_s=study.half_life_s,
        tracer=study.tracer,
        examination=study.examination,
    )
    return [detector, *(detectors_of(study.opposite) if study.opposite else [])]


def as_study(detectors: Sequence[Detector]) -> DynamicStudy:
    """Make the study of the first of these upright detectors, with the second, if any, as its opposite."""
    main, *others = detectors
    for other in others:
        alike = other.frames.shape == main.frames.shape and np.allclose(other.pixel_mm, main.pixel_mm, rtol=0.02)
        if not (
            alike
            and np.allclose(other.start_s, main.start_s, atol=SAME_TIME_S)
            and np.allclose(other.duration_s, main.duration_s, rtol=0.02)
        ):
            raise InputError(
                "The two views differ in matrix, pixel size or frame times, so they are not of one acquisition. "
                "Give the matching view, or one view alone."
            )
    return DynamicStudy(
        frames=np.ascontiguousarray(main.frames)[:, np.newaxis],
        frame_start_s=main.start_s,
        frame_duration_s=main.duration_s,
        ijk_to_ras=planar_geometry(main.facing.view, *main.pixel_mm),
        view=main.facing.view,
        units=main.units,
        half_life_s=None if main.decay_corrected else main.half_life_s,
        tracer=main.tracer,
        examination=main.examination,
        opposite=as_study(others) if others else None,
    )


def _override_view(detector: Detector, view: View, warnings: list[str]) -> Detector:
    """Take the user's word on left and right in the picture as it stands head up, whatever the header says."""
    facing = detector.facing
    if facing.view == view:
        return detector
    if not facing.is_silent:
        stated = facing.doubt or f"the header says {facing.view}"
        warnings.append(f"The view was given as {view}, though {stated}. Check left and right.")
    elif facing.layout and facing.layout.sideways != UPRIGHT[view].sideways:
        warnings.append(f"By the file's geometry, this {view} view is stored mirrored. Check left and right.")
    return replace(detector, facing=Facing(view, facing.layout)) if facing.is_silent else _turn_head_up(detector, view)


def _turn_head_up(detector: Detector, view: View | None) -> Detector:
    """Turn the picture as its header suggests, and then call it by this view."""
    facing = detector.facing
    if facing.layout:
        detector = _turn_upright(replace(detector, facing=Facing(facing.view or facing.layout.view, facing.layout)))
    return replace(detector, facing=Facing(view))


def _turn_upright(detector: Detector) -> Detector:
    view, layout = detector.facing.view, detector.facing.layout
    if view is None or layout is None:
        return detector
    frames, pixel_mm = layout.upright(detector.frames, detector.pixel_mm, view)
    return replace(detector, frames=frames, pixel_mm=pixel_mm, facing=Facing(view), turned=layout != UPRIGHT[view])
