"""When the numbers should not be trusted, and why some are missing. Each function yields warnings."""

from collections.abc import Iterator

import numpy as np

from tracersep.renal.anatomy.backgrounds import share_in_chest
from tracersep.renal.anatomy.outlines import OUTLINE_LEVEL
from tracersep.renal.anatomy.pelves import hepatic_uptake
from tracersep.renal.anatomy.regions import NOTABLE_CUT, Anatomy
from tracersep.renal.model.state import LIVER, State
from tracersep.renal.preprocessing.body import BLUR_MM, DEPOT_CONTRAST, MIXING_S, UPTAKE_S, Body
from tracersep.renal.preprocessing.frames import Frames, Image, peak_of
from tracersep.renal.result import NO_FUNCTION, SIDES, SPLIT_LABELS, Mask, RenalResult

POOR_KIDNEY_TO_BACKGROUND = 2.0
MOST_DISAGREEMENT = 5.0
WIDEST_INTERVAL = 8.0
NOTABLE_OVERLAP = 0.15
"""Of a kidney's peak."""
NOTABLE_MOTION_MM = 3.0
BODY_MM2 = 1.1e6
"""An adult's whole body, seen as the kidneys are, gives as many counts as this area of the trunk's dim parts."""
MOST_GROWTH_PER_S = 2e-4
"""Of the tracer in the patient, after a clean injection: 12% in ten minutes, which is the error of its estimate."""
NEAR_MIDLINE_MM = 18.0
GRAFT_TO_BLADDER_MM = 125.0
"""Between their centres, head to foot. A kidney in its own place lies about 200 mm above the bladder."""

WHY_MISSING = {
    "pelvis_appearance_s": "no filling of the pelvis was seen",
    "tmax_s": "the curve is still rising at the end",
    "half_time_s": "the curve does not fall to half its peak during the study",
    "ratio_20_min_to_max": "the frames do not cover minute 20",
    "nora": "the frames do not cover minutes 2 and 20",
    "output_efficiency_percent": "the frames do not cover minute 20",
    "mean_transit_s": "transit outlasts the study, or its part before furosemide",
    "parenchymal_transit_s": "transit outlasts the study, or its part before furosemide",
    "cortical_tmax_s": "the curve is still rising at the end",
    "cortical_20_min_to_max": "the frames do not cover minute 20",
    "diuretic_half_time_s": "the frames end too soon after furosemide",
    "washout_percent": "the frames end too soon after furosemide",
}


def is_graft(frames: Frames, anatomy: Anatomy, views: set[str | None]) -> bool:
    """Tell a single kidney, imaged from the front, that cannot be shown to lie well above the bladder."""
    if len(anatomy.sides) != 1 or "anterior" not in views:
        return False
    above_mm = _above_bladder_mm(frames, anatomy, anatomy.sides[0])
    return "posterior" not in views if above_mm is None else above_mm < GRAFT_TO_BLADDER_MM


def side_is_unclear(anatomy: Anatomy) -> bool:
    """Tell a single kidney on the midline, which may be either, or both."""
    offset_mm = anatomy.body.rightwards_mm[anatomy.kidneys].mean() if len(anatomy.sides) == 1 else np.inf
    return bool(abs(offset_mm) < NEAR_MIDLINE_MM * anatomy.body.size)


def anatomy_warnings(frames: Frames, anatomy: Anatomy, transplant: bool, has_split: bool) -> Iterator[str]:
    """Warn about where the kidneys lie."""
    if not anatomy.sides:
        yield "No kidney function was detected, so there is no split function. If a kidney shows, draw its region."
    elif transplant:
        yield "The kidney was taken for a transplant, so there is no split function."
    elif len(anatomy.sides) == 1 and not has_split and side_is_unclear(anatomy):
        yield "One kidney was found, on the midline. The sides cannot be told apart, so there is no split function."
    elif len(anatomy.sides) == 1:
        yield f"On the {next(side for side in SIDES if side not in anatomy.sides)}: {NO_FUNCTION}."
    for side in anatomy.sides:
        if _touch(frames, _bright(anatomy, side, OUTLINE_LEVEL), anatomy.body.injection_site):
            yield f"The injection site hides part of the {side} kidney, so its function is underestimated."
        if anatomy.cut_by_frame(side) >= NOTABLE_CUT:
            yield f"The {side} kidney is cut by the edge of the frame, so its function is underestimated."
        if f"{side} background" not in anatomy.regions:
            yield f"The {side} kidney has no background region, so only the joint model takes its background off."
        if not transplant and _is_low(frames, anatomy, side):
            yield (
                f"The {side} kidney lies low, as a pelvic kidney does. It is probably deeper than usual: "
                "trust the split function only as the geometric mean of two views."
            )
    if len(anatomy.sides) == 2 and _touch(frames, *(_bright(anatomy, side, OUTLINE_LEVEL / 2) for side in SIDES)):
        yield "The kidneys touch, as in a horseshoe kidney, and cannot be told apart reliably. Check the regions."


def model_warnings(state: State, anatomy: Anatomy, result: RenalResult) -> Iterator[str]:
    """Warn of a doubtful input, of what the model gave to no kidney, and of a liver that may hide one."""
    if share_in_chest(state.table, state.survey.regions.heart, state.region(state.named("parenchyma"))) < 0.5:
        yield (
            "The heart is not in view, so the blood curve comes from other blood pools. "
            "Output efficiency and mean transit time are less certain."
        )
    if side := anatomy.unexplained_side:
        yield (
            f"Unexplained uptake: {anatomy.unexplained_share:.0%} of the uptake that looks renal lies outside the "
            f"kidneys' regions, mostly on the {side}. If it is kidney, draw that kidney's region to include it."
        )
    for side in anatomy.sides:
        kidney = result.kidneys[side]
        inside = (result.factors.images[:, 0] * anatomy.regions[f"{side} kidney"]).sum(
            axis=(1, 2)
        ) * result.factors.curves[:, -1]
        for index in np.flatnonzero(np.equal(result.factor_names, "other")):
            if kidney and inside[index] > NOTABLE_OVERLAP * kidney.curve.max():
                yield (
                    f"Factor {index + 1} lies over the {side} kidney and was left out of its curves, as bile, a ureter "
                    "or a bag should be. If it is that kidney's collecting system, name it pelvis."
                )
    if anatomy.sides and not result.transplant and _liver_rivals_kidney(state):
        yield (
            "The liver takes up tracer about as fast as a weak kidney. A faint right kidney may be missed beside it, "
            "or outlined wrongly, and bile behind it may pass for poor drainage. Check its region and its pelvis."
        )


def injection_warnings(frames: Frames, anatomy: Anatomy, result: RenalResult) -> Iterator[str]:
    """Warn about the injection and the start of the study."""
    clock, body = frames.clock, anatomy.body
    total = frames.curve(np.ones(frames.shape))
    at_five_minutes = clock.average(body.arrival_s + 270, body.arrival_s + 330)
    share = float(at_five_minutes @ frames.curve(body.injection_site)) / max(float(at_five_minutes @ total), 1e-9)
    spot = frames.smooth(frames.image(at_five_minutes), BLUR_MM)
    if share > 0.02 and spot[body.injection_site].max() > DEPOT_CONTRAST * np.median(spot[body.trunk]):
        yield (
            f"Extravasation: at five minutes the injection site still gives {100 * share:.0f}% of the counts. "
            "It is left out, but slow entry of tracer delays the peak and mimics poor drainage."
        )
    elif result.study.view == "posterior" and keeps_entering(result.automatic_fit.state):
        yield (
            "The body loses less tracer than the kidneys take up, as when extravasated tracer seeps in. "
            "Tmax, half-times, NORA and washout then mimic poor drainage: image the injection site. "
            "Split function, pelvis appearance and transit times still hold."
        )
    is_late = starts_late(frames, body)
    if is_late and misses_uptake(frames, body):
        yield (
            "The study starts late, after the uptake phase. Kidneys are not searched for, and there is no split "
            "function. Give the series that starts at injection, or draw the kidneys to get their curves."
        )
    elif is_late:
        yield (
            "The study seems to start late: tracer is throughout the body from the first frame. There is no split "
            "function, and no measure that counts from the injection. Give the series that starts at injection."
        )


def keeps_entering(state: State) -> bool:
    """Tell whether tracer goes on entering the blood, as from a depot under the skin, in view or not.

    After a clean injection, the body loses what kidneys and liver take up. Here the sum grows, from 2-5 to 11-15 min.
    """
    table, end_s = state.table, min(state.table.since_s[-1], 900)
    rest = table.body.usable & ~table.widened(state.region(state.named()), 10)
    windows = np.array([table.window(120, 300), table.window(end_s - 240, end_s)])
    blood = windows @ state.backgrounds.blood.curve
    if end_s < 660 or not rest.any() or blood[1] < blood[0] / 2:  # Blood that is being fed does not halve.
        return False
    blood_pool = table.smooth(table.image(table.window(20, 60)), 8)
    dim = rest & (blood_pool <= np.quantile(blood_pool[rest], 0.4))
    # The tissue in view stands for the whole body's, but the liver only for itself.
    liver = state.backgrounds.images[LIVER].clip(0)
    in_body = windows @ (table.curve(rest) - liver[rest].sum() * state.backgrounds.curves[LIVER])
    per_mm2 = table.image(windows[0])[dim].mean() / table.pixel_mm.prod()
    in_body *= per_mm2 * BODY_MM2 * table.body.size**2 / max(in_body[0], 1e-9)
    uptake = sum(kidney.uptake for kidney in state.transits.values()) + max(hepatic_uptake(state), 0) * liver.sum()
    sooner, later = in_body + uptake * windows @ state.backgrounds.blood.accumulated
    return bool(later > sooner * np.exp(MOST_GROWTH_PER_S * (np.diff(windows @ table.since_s)[0])))


def starts_late(frames: Frames, body: Body) -> bool:
    """Tell whether the first seconds show no bolus, and the trunk and its soft tissue at their full count rate."""
    first, mixing, uptake = _from_start(frames, body)
    tissue = body.usable & (uptake <= np.median(uptake[body.trunk]))
    if any(first[place].sum() <= 0.8 * mixing[place].sum() for place in (body.usable, tissue)):
        return False
    # A bolus in the first frame is far brighter in some blood pool than the mixed blood is there a minute later.
    pool = peak_of(first - uptake, body.usable)
    return bool(first[pool] < 2 * max(uptake[pool], np.median(first[body.trunk])))


def misses_uptake(frames: Frames, body: Body) -> bool:
    """Tell whether a study that starts late does so when its brightest organ has all but stopped gaining."""
    first, _, uptake = _from_start(frames, body)
    organ = peak_of(uptake, body.usable)
    # One that falls steeply is the heart of a patient with poor function.
    return bool(first[organ] > 3 * np.median(first[body.trunk]) and abs(np.log(uptake[organ] / first[organ])) < 1 / 3)


def _from_start(frames: Frames, body: Body) -> list[Image]:
    """Give smooth images of the trunk: the first, and those of mixing and uptake had that one held the bolus."""
    first_s = max(frames.clock.duration_s[0], MIXING_S[0] / 2)
    spans_s = frames.clock.start_s[0] + first_s + np.array([(-first_s, 0), MIXING_S, UPTAKE_S])
    return [frames.smooth(frames.mean_image(*span_s) * body.usable, 3 * BLUR_MM) for span_s in spans_s]


def result_warnings(result: RenalResult, is_late: bool) -> Iterator[str]:
    """Warn about the numbers themselves."""
    yield from _split_warnings(result)
    moved_mm = np.hypot(*result.shifts_mm.T).max()
    if moved_mm > NOTABLE_MOTION_MM:
        done = "This was corrected." if result.parameters.correct_motion else "Correction was turned off."
        yield f"The patient moved by up to {moved_mm:.0f} mm. {done}"
    if result.study.half_life_s is None and result.study.units == "counts":
        yield "The nuclide is unknown, so the curves are not corrected for decay."
    fits = {"the whole study": result.factors} | {f"uptake by {m.upper()}": f for m, f in result.uptake_factors.items()}
    for name, fit in fits.items():
        if not fit.converged:
            yield f"The factor analysis of {name} did not converge."
    for side, kidney in result.kidneys.items():
        if kidney is None:
            continue
        if kidney.kidney_to_background is not None and kidney.kidney_to_background <= POOR_KIDNEY_TO_BACKGROUND:
            yield (
                f"The {side} kidney-to-background ratio is poor ({kidney.kidney_to_background:.1f}). "
                "Split function reproduces badly at 2 or less."
            )
        missing: dict[str, list[str]] = {}
        # That the curve is still rising is a finding, which `drainage` gives unless it speaks of furosemide instead.
        is_said = kidney.is_rising and result.parameters.furosemide_s is None
        expected = ("upper_moiety_percent", *("tmax_s", "half_time_s") * is_said)
        for measure in () if is_late else result.measures:
            if not measure.phrase(kidney) and measure.name not in expected:
                missing.setdefault(WHY_MISSING.get(measure.name, "there are too few counts"), []).append(measure.label)
        if missing:
            reasons = "; ".join(f"{', '.join(labels)} ({why})" for why, labels in missing.items())
            yield f"Not measured on the {side}: {reasons}."


def _split_warnings(result: RenalResult) -> Iterator[str]:
    if result.left_percent is None:
        return
    compared = {"joint", "integral", "patlak", result.parameters.model}
    values = {SPLIT_LABELS[key]: value for key, value in result.splits.items() if key in compared and value is not None}
    if values and max(values.values()) - min(values.values()) > MOST_DISAGREEMENT:
        listed = ", ".join(f"{label} {value:.0f}%" for label, value in values.items())
        yield f"The methods disagree by more than {MOST_DISAGREEMENT:.0f} points on the left kidney's share: {listed}."
    if result.left_percent_interval and np.ptp(result.left_percent_interval) > WIDEST_INTERVAL:
        yield "The split function is imprecise: the kidneys give few counts, or a part of one is in doubt."
    if result.study.view == "anterior":
        yield "There is only an anterior view, in which kidneys in their own place are faint and unequally deep."


def _bright(anatomy: Anatomy, side: str, level: float) -> Mask:
    """Give the part of a kidney's region whose uptake is above a share of its highest."""
    kidney, renal = anatomy.regions[f"{side} kidney"], anatomy.uptake
    return kidney & (renal >= level * renal[kidney].max())


def _touch(frames: Frames, first: Mask, second: Mask) -> bool:
    return bool((frames.distance_mm(first)[second] <= max(np.hypot(*frames.pixel_mm), BLUR_MM)).any())


def _liver_rivals_kidney(state: State) -> bool:
    """Compare uptakes per cell. With only a left kidney, the right might have had a quarter of its uptake."""
    side, share = ("right", 1.0) if "right" in state.sides else ("left", 0.25)
    renal = share * state.transits[side].uptake / state.region(state.named("parenchyma", side)).sum()
    return bool(hepatic_uptake(state) > 0.7 * renal)


def _above_bladder_mm(frames: Frames, anatomy: Anatomy, side: str) -> float | None:
    if "bladder" not in anatomy.regions:
        return None
    bladder, kidney = (frames.centre_mm(anatomy.regions[name]) for name in ("bladder", f"{side} kidney"))
    return float(bladder[0] - kidney[0]) / anatomy.body.size


def _is_low(frames: Frames, anatomy: Anatomy, side: str) -> bool:
    rows_mm = {each: frames.centre_mm(anatomy.regions[f"{each} kidney"])[0] for each in anatomy.sides}
    above_mm = _above_bladder_mm(frames, anatomy, side)
    is_near_bladder = above_mm is not None and above_mm < 0.8 * GRAFT_TO_BLADDER_MM
    return is_near_bladder or rows_mm[side] - min(rows_mm.values()) > 75 * anatomy.body.size
