"""From a dynamic study to its renogram."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.factors import FactorParameters, FactorResult, separate
from tracersep.progress import Progress, part, silent
from tracersep.renal import checks
from tracersep.renal.anatomy.body import find_body
from tracersep.renal.anatomy.naming import name_factors, renamed_images
from tracersep.renal.anatomy.regions import find_anatomy
from tracersep.renal.kinetics.kidneys import measure_kidneys
from tracersep.renal.kinetics.split import Split, fit_models, split_function
from tracersep.renal.motion import correct_motion, estimate_motion
from tracersep.renal.preprocessing import edits
from tracersep.renal.preprocessing.examination import check_is_renal
from tracersep.renal.preprocessing.frames import Frames, frames_of
from tracersep.renal.preprocessing.later import later_frames
from tracersep.renal.result import SIDES, RenalParameters, RenalResult
from tracersep.study import DynamicStudy

SHORTEST_STUDY_S = 120.0
FEWEST_FRAMES = 6
PIXEL_RANGE_MM = (0.5, 20.0)
SMALLEST_FIELD_MM = 50.0


def analyse(
    study: DynamicStudy,
    parameters: RenalParameters = RenalParameters(),  # noqa: B008 (it is frozen)
    *,
    regions: Mapping[str, NDArray] | None = None,
    boxes: Mapping[str, Sequence[float]] | None = None,
    factor_names: Mapping[int, str] | None = None,
    post_void: DynamicStudy | None = None,
    progress: Progress = silent,
) -> RenalResult:
    """Find the kidneys in a planar dynamic study, and measure their function and drainage.

    Parameters
    ----------
    study
        Its view must be known. Of two views the posterior is analysed, and the anterior gives the geometric mean.
    regions
        Masks, indexed (row, column) on the analysed view, that replace the automatic regions of those names. An empty
        kidney means that the side has no function.
    boxes
        By side, where to look for the kidney: the row and column of one corner pixel, then of the opposite one.
    factor_names
        By index from zero, names that replace the automatic ones. The regions then follow the factors.
    post_void
        An image after voiding, or a second series, timed from the start of `study`.

    See Also
    --------
    revise : the same after an edit, without repeating the slow steps.
    """
    _check(study)
    recorded = len(study.frames)
    study = _posterior_first(_without_lost_frames(study))
    if not boxes and not any(name.endswith("kidney") for name in regions or {}):
        check_is_renal(study)
    shifts_mm = estimate_motion(study)
    progress(0.2)
    if parameters.correct_motion:
        study = correct_motion(study, shifts_mm)
    result = _measure(
        study, shifts_mm, None, parameters, regions, boxes, factor_names, post_void, part(progress, 0.2, 1)
    )
    return _noting_lost_frames(result, recorded - len(study.frames))


def revise(
    result: RenalResult,
    parameters: RenalParameters | None = None,
    *,
    regions: Mapping[str, NDArray] | None = None,
    boxes: Mapping[str, Sequence[float]] | None = None,
    factor_names: Mapping[int, str] | None = None,
    post_void: DynamicStudy | None = None,
    progress: Progress = silent,
) -> RenalResult:
    """What `analyse` gives with these arguments, reusing the motion correction and the factors of `result`.

    Nothing else carries over, so give every edit each time. Turning motion correction on or off needs `analyse`.
    """
    parameters = parameters or result.parameters
    if parameters.correct_motion != result.parameters.correct_motion and result.shifts_mm.any():
        raise InputError("Motion correction cannot be changed in a finished result. Analyse the study again.")
    revised = _measure(
        result.study, result.shifts_mm, result.factors, parameters, regions, boxes, factor_names, post_void, progress
    )
    return _noting_lost_frames(revised, result.lost_frames)


def _check(study: DynamicStudy) -> None:
    """Refuse what cannot be a renogram."""
    if not study.is_planar:
        raise InputError("The renal analysis needs planar frames, and this study is 3-D. Use the factor analysis.")
    if study.view is None:
        raise InputError("The view is unknown, so left cannot be told from right. Give it: posterior or anterior.")
    length_s = study.frame_start_s[-1] + study.frame_duration_s[-1] - study.frame_start_s[0]
    if length_s < SHORTEST_STUDY_S or len(study.frames) < FEWEST_FRAMES:
        raise InputError(
            f"The study has {len(study.frames)} frames over {length_s:.0f} s, and a renogram needs at least "
            f"{FEWEST_FRAMES} over {SHORTEST_STUDY_S:.0f} s. Check the frame times, and that every phase is there."
        )
    pixel_mm, field_mm = study.pixel_mm, study.pixel_mm * study.frames.shape[2:]
    if pixel_mm.min() < PIXEL_RANGE_MM[0] or pixel_mm.max() > PIXEL_RANGE_MM[1] or field_mm.min() < SMALLEST_FIELD_MM:
        raise InputError(
            f"Pixels of {pixel_mm[1]:.3g} mm in a field of {field_mm[1]:.0f} x {field_mm[0]:.0f} mm are not a gamma "
            "camera's. Check the pixel size in the file."
        )
    if _holds_counts(study).sum() < FEWEST_FRAMES:
        raise InputError(f"Fewer than {FEWEST_FRAMES} frames hold any counts. Check that it is the right file.")
    other = study.opposite
    if other is not None and (other.view == study.view or other.frames.shape != study.frames.shape):
        raise InputError("Two views must be one posterior and one anterior, with the same frames. Check each.")


def _holds_counts(study: DynamicStudy) -> NDArray[np.bool_]:
    return np.array([np.any(frame > 0) for frame in study.frames])


def _without_lost_frames(study: DynamicStudy) -> DynamicStudy:
    """Once tracer is in view an empty frame was not acquired, as when a study is stopped early. It becomes a pause."""
    total = np.array([np.nansum(frame) for frame in study.frames]) / study.frame_duration_s
    kept = (total > 0) | (np.maximum.accumulate(total) < total.max() / 4)
    return study if kept.all() else frames_of(study, kept)


def _noting_lost_frames(result: RenalResult, count: int) -> RenalResult:
    warning = f"Empty frames after the bolus were left out ({count}), as if the study had paused or stopped there."
    return replace(result, lost_frames=count, warnings=(warning, *result.warnings)) if count else result


def _posterior_first(study: DynamicStudy) -> DynamicStudy:
    if study.opposite is None or study.view == "posterior":
        return study
    return replace(study.opposite, view="posterior", opposite=replace(study, opposite=None))


def _measure(
    study: DynamicStudy,
    shifts_mm: NDArray,
    factors: FactorResult | None,
    parameters: RenalParameters,
    regions: Mapping[str, NDArray] | None,
    boxes: Mapping[str, Sequence[float]] | None,
    factor_names: Mapping[int, str] | None,
    post_void: DynamicStudy | None,
    progress: Progress,
) -> RenalResult:
    frames = Frames.of(study)
    given, places = edits.checked_regions(regions or {}, frames.shape), edits.box_masks(boxes or {}, frames.shape)
    body = find_body(frames, study.view == "posterior", given.get("injection site"))
    drawn = {side: given[f"{side} kidney"] for side in SIDES if f"{side} kidney" in given}
    edits.check_sides(places | drawn, body.rightwards_mm, study.view)
    has_uptake = not checks.misses_uptake(frames, body)
    if not has_uptake:
        given = {f"{side} kidney": np.zeros(frames.shape, bool) for side in SIDES if side not in places} | given
    if factors is None:
        settings = FactorParameters("fa" if parameters.model == "fa" else "faroi")
        factors = separate(study, settings, mask=~body.injection_site, progress=part(progress, 0, 0.5))

    anatomy = find_anatomy(frames, body, given, places, {})
    automatic = name_factors(factors, frames, anatomy)
    names = edits.chosen_names(automatic, factor_names or {})
    if names != automatic:
        anatomy = find_anatomy(frames, body, given, places, renamed_images(factors, automatic, names))
    progress(0.6)

    later = None if post_void is None else later_frames(post_void, study, frames, anatomy)
    measured = measure_kidneys(frames, later, anatomy, parameters)
    transplant = parameters.transplant
    if transplant is None:
        transplant = checks.is_graft(frames, anatomy, {study.view, (study.opposite or study).view})
    split, uptake_factors = Split(), {}
    if anatomy.sides and has_uptake and not transplant and (drawn or places or not checks.side_is_unclear(anatomy)):
        uptake_factors = fit_models(study, frames, anatomy, measured.window_s[1], part(progress, 0.7, 1))
        split = split_function(study, frames, anatomy, measured, uptake_factors, parameters)

    result = RenalResult(
        left_percent=split.left_percent,
        left_percent_interval=split.interval,
        splits=split.by_method,
        kidneys={side: measured.kidneys.get(side) for side in SIDES},
        regions=anatomy.regions,
        factors=factors,
        factor_names=names,
        uptake_factors=uptake_factors,
        time_s=measured.time_s,
        blood_curve=measured.blood_curve,
        uptake_window_s=measured.window_s,
        shifts_mm=shifts_mm,
        study=study,
        transplant=transplant,
        parameters=parameters,
        warnings=(),
    )
    warnings = (
        *checks.injection_warnings(frames, anatomy),
        *checks.anatomy_warnings(frames, anatomy, transplant, has_split=split.left_percent is not None),
        *split.warnings,
        *checks.result_warnings(result),
    )
    progress(1)
    return replace(result, warnings=warnings)
