"""From a dynamic study to its renogram."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.progress import Progress, part, silent
from tracersep.renal import checks
from tracersep.renal.anatomy.regions import find_anatomy
from tracersep.renal.kinetics.kidneys import (
    FittedStudy,
    check_uptake_window,
    measure_kidney,
    uptake_window_s,
    without_injection,
)
from tracersep.renal.kinetics.split import IN_PELVIS_S, Split, fit_models, independent_shares, split_function
from tracersep.renal.model.blood import Blood
from tracersep.renal.model.constraints import constrain
from tracersep.renal.model.factors import BACKGROUND_NAMES, factor_result, frame_curves, shown_groups
from tracersep.renal.model.fit import AutomaticFit, converge, fit_study
from tracersep.renal.model.opposite import opposite_ratios
from tracersep.renal.model.state import State
from tracersep.renal.motion import correct_motion, estimate_motion
from tracersep.renal.preprocessing import edits
from tracersep.renal.preprocessing.body import Body, find_body
from tracersep.renal.preprocessing.examination import check_is_renal
from tracersep.renal.preprocessing.frames import Frames, frames_of, mirrored
from tracersep.renal.preprocessing.later import later_frames
from tracersep.renal.preprocessing.table import Cells, Table
from tracersep.renal.result import SIDES, Mask, RenalParameters, RenalResult
from tracersep.study import DynamicStudy
from tracersep.threads import one_thread

SHORTEST_STUDY_S = 120.0
FEWEST_FRAMES = 6
PIXEL_RANGE_MM = (0.5, 20.0)
SMALLEST_FIELD_MM = 50.0


@one_thread()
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
        By index from zero, names that replace the automatic ones. A kidney is the factors on its side that are
        named parenchyma or pelvis.
    post_void
        An image after voiding, or a second series, timed from the start of `study`.

    See Also
    --------
    revise : the same after an edit, without repeating the slow steps.

    Examples
    --------
    >>> from tracersep.phantoms.renal import RenalPatient, renal_phantom
    >>> result = analyse(renal_phantom(RenalPatient(left_percent=30, matrix=64)).study)
    >>> low, high = result.left_percent_interval
    >>> low < 30 < high, result.factor_names[:5]
    (True, ('blood', 'tissue', 'liver', 'parenchyma', 'parenchyma'))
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
    given = edits.Edits.checked(regions or {}, boxes or {}, factor_names or {}, study.frames.shape[2:])
    result = _measure(study, shifts_mm, parameters, given, post_void, None, part(progress, 0.2, 1))
    return _noting_lost_frames(result, recorded - len(study.frames))


@one_thread()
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
    """Give what `analyse` gives with these arguments, reusing the motion correction and the search of `result`.

    Nothing else carries over, so give every edit each time. Turning motion correction on or off needs `analyse`.

    Examples
    --------
    >>> from tracersep.phantoms.renal import RenalPatient, renal_phantom
    >>> result = analyse(renal_phantom(RenalPatient(matrix=64)).study)
    >>> revise(result, regions={"left kidney": np.zeros((64, 64), bool)}).summary
    'Left: no function detected; right 100%.'
    """
    parameters = parameters or result.parameters
    if parameters.correct_motion != result.parameters.correct_motion and result.shifts_mm.any():
        raise InputError("Motion correction cannot be changed in a finished result. Analyse the study again.")
    given = edits.Edits.checked(regions or {}, boxes or {}, factor_names or {}, result.study.frames.shape[2:])
    revised = _measure(result.study, result.shifts_mm, parameters, given, post_void, result.automatic_fit, progress)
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
    """Make a pause of each frame that is empty once tracer is in view, as when a study is stopped early."""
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


def _automatic_fit(
    frames: Frames, body: Body, cells: Cells, given: edits.Edits, earlier: AutomaticFit | None, progress: Progress
) -> AutomaticFit:
    """Fit the joint model, unless an earlier fit had the same boxes, heart and injection site."""
    guides = given.boxes | {"injection site": body.injection_site}
    if "heart" in given.regions and given.regions["heart"].any():
        guides["heart"] = given.regions["heart"]
    if earlier is not None and earlier.serves(guides):
        return earlier
    on_cells = {name: cells.mask(mask) for name, mask in guides.items()}
    table = Table.binned(cells.frames(frames), cells.body(body))
    boxes = {side: on_cells[side] for side in given.boxes}
    return AutomaticFit(fit_study(table, on_cells.get("heart"), boxes, progress), guides)


def _edited(state: State, cells: Cells, given: edits.Edits) -> tuple[State, list[list[int]]]:
    """Fit the model again under the user's edits. Also give the organs that make up each shown factor."""
    groups, count = shown_groups(state), len(state.organs)
    drawn = {name: cells.mask(mask) for name, mask in given.regions.items()}
    state = constrain(state, drawn, given.organ_names(len(BACKGROUND_NAMES), groups))
    return state, groups + [[k] for k in range(count, len(state.organs))]


def _measure(
    study: DynamicStudy,
    shifts_mm: NDArray,
    parameters: RenalParameters,
    given: edits.Edits,
    post_void: DynamicStudy | None,
    earlier: AutomaticFit | None,
    progress: Progress,
) -> RenalResult:
    frames = Frames.of(study)
    body = find_body(frames, study.view == "posterior", given.regions.get("injection site"))
    if not body.usable.any():
        raise InputError("The injection site covers the whole patient. Draw it round the depot or the vein alone.")
    edits.check_sides(given.boxes | given.kidneys, body.rightwards_mm, study.view)
    chosen_s = parameters.uptake_window_s
    check_uptake_window(chosen_s, body.arrival_s, frames.clock.end_s[-1])
    is_late, is_placed = checks.starts_late(frames, body), bool(given.boxes or given.kidneys)
    if is_late and checks.misses_uptake(frames, body):  # Only where the user points is a kidney looked for.
        given = replace(given, boxes={side: np.zeros(frames.shape, bool) for side in SIDES} | given.boxes)
    cells = Cells.of(frames, body.size)
    automatic = _automatic_fit(frames, body, cells, given, earlier, part(progress, 0, 0.6))
    state, groups = _edited(automatic.state, cells, given)
    covers = {name: cells.mean(mask) for name, mask in given.regions.items()}
    state = converge(state, covers, chosen_s[1] if chosen_s else np.inf)
    anatomy = find_anatomy(state, cells, frames, body, given.regions)
    progress(0.6)

    whole = frames
    if post_void is not None:
        bladder: Mask = anatomy.regions.get("bladder", np.zeros(frames.shape, bool))
        whole = frames.followed_by(later_frames(post_void, study, frames, bladder))
    curves, window_s = frame_curves(state, cells.frames(whole)), chosen_s or uptake_window_s(state)
    blood = Blood(frames.clock, curves.blood.curve[: len(study.frames)])
    fit = FittedStudy(state, curves, whole, anatomy, covers, blood, window_s)
    kidneys = {side: measure_kidney(side, fit, parameters.furosemide_s) for side in state.sides}
    if is_late:
        kidneys = {side: without_injection(kidney) for side, kidney in kidneys.items()}
    transplant = parameters.transplant
    if transplant is None:
        transplant = checks.is_graft(frames, anatomy, {study.view, (study.opposite or study).view})
    split, uptake_factors, opposite = Split(), {}, None
    if kidneys and not is_late and not transplant and (is_placed or not checks.side_is_unclear(anatomy)):
        until_s = window_s[1] + (0 if chosen_s else IN_PELVIS_S)
        uptake_factors = fit_models(study, frames, anatomy, until_s, part(progress, 0.7, 1))
        if study.opposite is not None and len(kidneys) == 2:
            far = Table.binned(cells.frames(Frames.of(mirrored(study.opposite))), state.table.body)
            opposite = opposite_ratios(state, far)
        shares = independent_shares(frames, anatomy, kidneys, uptake_factors, blood, window_s)
        split = split_function(state, shares, opposite, anatomy, parameters)

    organs = [state.organs[group[0]] for group in groups]
    result = RenalResult(
        left_percent=split.left_percent,
        left_percent_interval=split.interval,
        splits=split.by_method,
        kidneys={side: kidneys.get(side) for side in SIDES},
        regions=anatomy.regions,
        factors=factor_result(state, curves, groups, cells, study, frames),
        factor_names=(
            *(given.names.get(k, name) for k, name in enumerate(BACKGROUND_NAMES)),
            *(o.name for o in organs),
        ),
        factor_sides=(None,) * len(BACKGROUND_NAMES) + tuple(organ.side for organ in organs),
        uptake_factors=uptake_factors,
        time_s=whole.clock.mid_s,
        blood_curve=curves.blood.curve * state.survey.regions.heart.sum() / state.survey.regions.unmixing[0, 0],
        arrival_s=body.arrival_s,
        uptake_window_s=window_s,
        unexplained=anatomy.unexplained,
        shifts_mm=shifts_mm,
        study=study,
        transplant=transplant,
        parameters=parameters,
        warnings=(),
        automatic_fit=automatic,
    )
    warnings = (
        *checks.injection_warnings(frames, anatomy, result),
        *checks.anatomy_warnings(frames, anatomy, transplant, has_split=split.left_percent is not None),
        *checks.model_warnings(state, anatomy, result),
        *split.warnings,
        *checks.result_warnings(result, is_late),
    )
    progress(1)
    return replace(result, warnings=warnings)
