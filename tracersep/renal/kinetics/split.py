"""The left kidney's share of the uptake: by each factor model, with a second view, and corrected for depth."""

from dataclasses import dataclass, field

import numpy as np

from tracersep.factors import MODELS, FactorParameters, FactorResult
from tracersep.factors.counts import FIRST_BIN_S
from tracersep.factors.separation import separate_by_each_model
from tracersep.progress import Progress
from tracersep.renal.anatomy.regions import NOTABLE_CUT, RING_WIDTH_MM, WIDEST_CUT, Anatomy
from tracersep.renal.kinetics.rings import net_weights
from tracersep.renal.model.blood import Blood
from tracersep.renal.model.fit import LEAST_SHARE
from tracersep.renal.model.state import State
from tracersep.renal.preprocessing.frames import Frames, Image, frames_of
from tracersep.renal.result import SIDES, Kidney, RenalParameters
from tracersep.study import DynamicStudy

EFFECTIVE_ATTENUATION_PER_MM = 0.012
"""Of 140 keV photons in tissue, scatter included."""
UPTAKE_MODEL = FactorParameters(max_factors=2, tolerance=1e-3, first_pass=False)
"""Until urine leaves the kidneys, every curve is a mixture of the blood's and its integral."""
UPTAKE_CELLS = 200
"""Three minutes hold few counts. In smaller cells, positivity turns their noise into uptake."""
IN_PELVIS_S = 30.0
"""The first urine stays at least this long in the pelvis, which is within the kidney's region."""
FEWEST_FRAMES = 4

METHODS = ("joint", *MODELS, "integral", "patlak")
REGION_ERROR = 0.012
"""Of the ratio between the kidneys: they differ in shape, and so in what they absorb and what their regions hold."""
VAGUEST_OPPOSITE_RATIO = 0.3


@dataclass(frozen=True)
class Split:
    """The left kidney's share, its 95% interval, and the share by each method; by default, none."""

    left_percent: float | None = None
    interval: tuple[float, float] | None = None
    by_method: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(METHODS))
    warnings: tuple[str, ...] = ()


def split_function(
    state: State,
    checks: dict[str, float | None],
    opposite: dict[str, tuple[float, float]] | None,
    anatomy: Anatomy,
    parameters: RenalParameters,
) -> Split:
    """Give the split of a study with at least one kidney, corrected for depth as far as the input allows.

    `checks` holds the share by the other methods. With two views, `opposite` holds each kidney's ratio between them.
    """
    # Where the only kidney is cut, a second may be out of sight too.
    if max(map(anatomy.cut_by_frame, state.sides)) >= (WIDEST_CUT if len(state.sides) == 2 else NOTABLE_CUT):
        return Split(warnings=("Too much of a kidney may be out of the frame, so there is no split function.",))
    if len(state.sides) == 1:
        only, share = state.transits[state.sides[0]], 100.0 if "left" in state.sides else 0.0
        # The other side may hold as much as the model could have overlooked.
        unseen = max(100 * LEAST_SHARE, left_share(max(state.overlooked, 2 * only.uptake_sd), only.uptake) or 0)
        interval = _with_unexplained(max(share - unseen, 0), min(share + unseen, 100), anatomy)
        return Split(share, interval, dict.fromkeys(METHODS, share))

    left, right = (state.transits[side] for side in SIDES)
    joint = left_share(left.uptake, right.uptake)
    by_method = dict.fromkeys(METHODS) | checks | {"joint": joint}
    chosen = by_method[parameters.model or "joint"]
    if chosen is None or joint is None:
        return Split(
            by_method=by_method, warnings=("The uptake could not be measured, so there is no split function.",)
        )
    gain, gain_error, warnings = 1.0, 0.0, []
    if parameters.depths_mm is not None:
        gain = depth_gain(parameters.depths_mm)
        by_method["depth_corrected"] = reweighted(chosen, gain)
    if opposite is not None:
        ratios, errors = np.transpose([opposite[side] for side in SIDES])
        by_method["geometric_mean"] = None
        if ratios.min() > 0 and errors.max() < VAGUEST_OPPOSITE_RATIO:
            gain, gain_error = float(np.sqrt(ratios[0] / ratios[1])), float(np.hypot(*errors) / 2)
            by_method["geometric_mean"] = reweighted(chosen, gain)
        else:
            warnings.append(
                "A kidney is too faint in the anterior view for a geometric mean, so that view is not used."
            )

    total = max(left.uptake, 0) + max(right.uptake, 0)
    sd = np.hypot(left.uptake_sd * (100 - joint), right.uptake_sd * joint) / total
    sd = np.hypot(sd, joint * (1 - joint / 100) * np.hypot(REGION_ERROR, gain_error))
    # A single model's interval reaches as far again as the model lies from the joint one.
    reach = 1.96 * sd + abs(chosen - joint)
    low = reweighted(float(max(chosen - reach, 0)), gain * (1 - anatomy.out_of_sight("right")))
    high = reweighted(float(min(chosen + reach, 100)), gain / (1 - anatomy.out_of_sight("left")))
    return Split(reweighted(chosen, gain), _with_unexplained(low, high, anatomy), by_method, tuple(warnings))


def _with_unexplained(low: float, high: float, anatomy: Anatomy) -> tuple[float, float]:
    """Widen an interval to hold the split that follows if the unexplained uptake is its side's kidney."""
    if anatomy.unexplained_side == "left":
        return low, high + (100 - high) * anatomy.unexplained_share
    return low * (1 - anatomy.unexplained_share), high


def independent_shares(
    frames: Frames,
    anatomy: Anatomy,
    kidneys: dict[str, Kidney],
    models: dict[str, FactorResult],
    blood: Blood,
    window_s: tuple[float, float],
) -> dict[str, float | None]:
    """Give the left kidney's share by the methods that take only their regions and the input from the joint model."""
    if len(kidneys) < 2:
        return {}
    weights = [net_weights(frames, anatomy.regions, side) for side in SIDES]
    images = {model: uptake_image(fit, blood, anatomy.body.arrival_s) for model, fit in models.items()} | {
        "integral": frames.mean_image(*window_s)
    }
    shares = {method: left_share(*(float((net * image).sum()) for net in weights)) for method, image in images.items()}
    left, right = (kidneys[side].patlak for side in SIDES)
    return shares | {"patlak": left_share(left.slope_per_s, right.slope_per_s) if left and right else None}


def left_share(left: float, right: float) -> float | None:
    """Give the share in percent; None if neither side has anything."""
    left, right = max(left, 0), max(right, 0)
    return float(100 * left / (left + right)) if left + right > 0 else None


def reweighted(left_percent: float, left_gain: float) -> float:
    """Give the share after the left kidney's counts are multiplied by `left_gain`."""
    return left_percent * left_gain / (1 + left_percent / 100 * (left_gain - 1))


def depth_gain(depths_mm: tuple[float, float]) -> float:
    """Give what makes up for the left kidney's lying deeper than the right."""
    return float(np.exp(EFFECTIVE_ATTENUATION_PER_MM * (depths_mm[0] - depths_mm[1])))


def fit_models(
    study: DynamicStudy, frames: Frames, anatomy: Anatomy, until_s: float, progress: Progress
) -> dict[str, FactorResult]:
    """Fit each model to the uptake phase, round the kidneys, as in the paper's Table 1."""
    used = (study.frame_mid_s < until_s) & (frames.clock.end_s > anatomy.body.arrival_s)
    mask = (frames.distance_mm(anatomy.kidneys) <= RING_WIDTH_MM) | anatomy.regions["heart"]
    for side in anatomy.sides:
        mask |= anatomy.regions.get(f"{side} background", False)
    if used.sum() < FEWEST_FRAMES or len(anatomy.sides) < 2:
        return {}
    return separate_by_each_model(frames_of(study, used), UPTAKE_MODEL, mask, UPTAKE_CELLS, progress)


def uptake_image(factors: FactorResult, blood: Blood, arrival_s: float) -> Image:
    """Sum the factors' images, each weighted by how much of its curve is the blood's integral and not the blood.

    The first pass counts only as a whole: its shape differs from organ to organ, but not its area.
    """
    used = np.isin(blood.clock.mid_s, factors.time_s)
    bin_of = np.cumsum(factors.time_s > min(arrival_s + FIRST_BIN_S, (arrival_s + factors.time_s[-1]) / 2))
    seconds = (bin_of == np.unique(bin_of)[:, None]) * blood.clock.duration_s[used]
    to_bins = seconds / np.sqrt(seconds.sum(axis=1, keepdims=True))
    design = to_bins @ np.array([blood.accumulated, blood.pools[1]])[:, used].T
    weights = np.linalg.lstsq(design / np.abs(design).max(axis=0), to_bins @ factors.curves.T)[0][0]
    return np.tensordot(weights, factors.images[:, 0], axes=1)
