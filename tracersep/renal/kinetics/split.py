"""The left kidney's share of the uptake: by each factor model, with a second view, and corrected for depth."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from tracersep.factors import MODELS, FactorParameters, FactorResult, separate
from tracersep.progress import Progress, part
from tracersep.renal.anatomy.regions import RING_WIDTH_MM, Anatomy
from tracersep.renal.anatomy.search import LEAST_SHARE
from tracersep.renal.kinetics.curves import Probe
from tracersep.renal.kinetics.kidneys import Measurements
from tracersep.renal.kinetics.transit import Measured
from tracersep.renal.preprocessing.frames import Frames, frames_of
from tracersep.renal.result import SIDES, Curve, RenalParameters
from tracersep.study import DynamicStudy

EFFECTIVE_ATTENUATION_PER_MM = 0.012
"""Of 140 keV photons in tissue, scatter included."""
UPTAKE_FACTORS = 4
"""Until the pelves fill there are parenchyma, tissue, and blood that comes sooner or later."""
FEWEST_FRAMES = 4

METHODS = ("combined", *MODELS, "integral", "patlak")
FACTOR_MODEL_ERROR = 4.5
"""In points. The factor models are quiet, but leave some blood in the parenchyma whatever the number of counts."""
REGION_ERROR = 0.027
"""Of the ratio between the kidneys: they differ in shape, and so in what they absorb and what their regions hold."""
OPPOSITE_BACKGROUND_ERROR = 0.15
"""From the front, a kidney lies behind the liver's edge, and its ring is a poorer guide to its background."""
VAGUEST_OPPOSITE_RATIO = 0.3


@dataclass(frozen=True)
class Split:
    """The left kidney's share, its 95% interval, and the share by each method; by default, none."""

    left_percent: float | None = None
    interval: tuple[float, float] | None = None
    by_method: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(METHODS))
    warnings: tuple[str, ...] = ()


def split_function(
    study: DynamicStudy,
    frames: Frames,
    anatomy: Anatomy,
    measured: Measurements,
    models: dict[str, FactorResult],
    parameters: RenalParameters,
) -> Split:
    """The split of a study with at least one kidney, corrected for depth as far as the input allows."""
    if len(anatomy.sides) == 1:
        (transit,), share = measured.transits.values(), 100.0 if anatomy.sides == ("left",) else 0.0
        # The other side may hold as much as the search could have overlooked.
        unseen = 100 * max(LEAST_SHARE, 2 * transit.uptake_sd / max(transit.uptake, transit.uptake_sd))
        return Split(share, (max(share - unseen, 0), min(share + unseen, 100)), dict.fromkeys(METHODS, share))

    by_method = _by_method(frames, measured, models)
    by_method["combined"], sd = _combined(measured, [by_method[model] for model in MODELS])
    chosen, combined = by_method[parameters.model or "combined"], by_method["combined"]
    if chosen is None or combined is None:
        return Split(
            by_method=by_method, warnings=("The uptake could not be measured, so there is no split function.",)
        )
    gain, gain_error, warnings = 1.0, 0.0, []
    if parameters.depths_mm is not None:
        gain = depth_gain(parameters.depths_mm)
        by_method["depth_corrected"] = reweighted(chosen, gain)
    if study.opposite is not None:
        two_views = _two_view_gain(Frames.of(study.opposite), frames, anatomy, measured)
        by_method["geometric_mean"] = None if two_views is None else reweighted(chosen, two_views[0])
        if two_views is None:
            warnings.append(
                "A kidney is too faint in the anterior view for a geometric mean, so that view is not used."
            )
        else:
            gain, gain_error = two_views

    sd = float(np.hypot(sd, combined * (1 - combined / 100) * np.hypot(REGION_ERROR, gain_error)))
    # A single model's interval reaches as far again as the model lies from the combined estimate.
    reach = 1.96 * sd + abs(chosen - combined)
    low, high = (reweighted(float(np.clip(chosen + sign * reach, 0, 100)), gain) for sign in (-1, 1))
    return Split(reweighted(chosen, gain), (low, high), by_method, tuple(warnings))


def _combined(measured: Measurements, model_shares: list[float | None]) -> tuple[float | None, float]:
    """The convolution fit's share and the factor models' mean, weighted by their precisions; and its error."""
    left, right = (measured.transits[side] for side in SIDES)
    share = left_share(left.uptake, right.uptake)
    if share is None:
        return None, np.inf
    total = max(left.uptake, 0) + max(right.uptake, 0)
    sd = float(np.hypot(left.uptake_sd * (100 - share), right.uptake_sd * share) / total)
    others = [other for other in model_shares if other is not None]
    if not others:
        return share, sd
    # Now and then the models fail badly, and the farther they lie from the fit the likelier that is.
    difference = float(np.mean(others)) - share
    weight = sd**2 / (sd**2 + FACTOR_MODEL_ERROR**2 + (difference / 3) ** 2)
    return share + weight * difference, sd * float(np.sqrt(1 - weight))


def _by_method(frames: Frames, measured: Measurements, models: dict[str, FactorResult]) -> dict[str, float | None]:
    """From the analysed view alone."""
    kidneys = [measured.kidneys[side] for side in SIDES]
    in_window = frames.clock.average(*measured.window_s)
    by_method: dict[str, float | None] = dict.fromkeys(METHODS)
    by_method |= {model: model_share(fit, measured.probes, measured.window_s) for model, fit in models.items()}
    by_method["integral"] = left_share(*(float(in_window @ kidney.curve[: len(in_window)]) for kidney in kidneys))
    if kidneys[0].patlak and kidneys[1].patlak:
        by_method["patlak"] = left_share(kidneys[0].patlak.slope_per_s, kidneys[1].patlak.slope_per_s)
    return by_method


def _two_view_gain(
    anterior: Frames, posterior: Frames, anatomy: Anatomy, measured: Measurements
) -> tuple[float, float] | None:
    """What turns the posterior ratio of left to right into that of the geometric means, and its relative error."""
    mirrored = replace(anterior, counts=np.ascontiguousarray(anterior.counts[:, :, ::-1]))
    (left, left_error), (right, right_error) = (
        opposite_ratio(probe.read(posterior), probe.read(mirrored), posterior, anatomy.blood.pools[1])
        for probe in (measured.probes[side] for side in SIDES)
    )
    if min(left, right) <= 0 or max(left_error, right_error) > VAGUEST_OPPOSITE_RATIO:
        return None
    return float(np.sqrt(left / right)), float(np.hypot(left_error, right_error) / 2)


def left_share(left: float, right: float) -> float | None:
    """In percent; None if neither side has anything."""
    left, right = max(left, 0), max(right, 0)
    return float(100 * left / (left + right)) if left + right > 0 else None


def reweighted(left_percent: float, left_gain: float) -> float:
    """The share after the left kidney's counts are multiplied by `left_gain`."""
    return 100 * left_percent * left_gain / (left_percent * left_gain + 100 - left_percent)


def depth_gain(depths_mm: tuple[float, float]) -> float:
    """What makes up for the left kidney's lying deeper than the right."""
    return float(np.exp(EFFECTIVE_ATTENUATION_PER_MM * (depths_mm[0] - depths_mm[1])))


def fit_models(
    study: DynamicStudy, frames: Frames, anatomy: Anatomy, until_s: float, progress: Progress
) -> dict[str, FactorResult]:
    """Each model's factors for the uptake phase, round the kidneys, as in the paper's Table 1."""
    used = (study.frame_mid_s < until_s) & (frames.clock.end_s > anatomy.body.arrival_s)
    mask = (frames.distance_mm(anatomy.kidneys) <= RING_WIDTH_MM) | anatomy.regions["heart"]
    for side in anatomy.sides:
        mask |= anatomy.regions.get(f"{side} background", False)
    if used.sum() < FEWEST_FRAMES or len(anatomy.sides) < 2:
        return {}
    uptake = frames_of(study, used)
    return {
        model: separate(
            uptake,
            FactorParameters(model, UPTAKE_FACTORS, first_pass=False),
            mask=mask,
            progress=part(progress, index / len(MODELS), (index + 1) / len(MODELS)),
        )
        for index, model in enumerate(MODELS)
    }


def model_share(factors: FactorResult, probes: dict[str, Probe], window_s: tuple[float, float]) -> float | None:
    """From the factors that rise through the uptake phase: each kidney's part of their images, above its ring."""
    in_window = (factors.time_s >= window_s[0]) & (factors.time_s <= window_s[1])
    if not in_window.any():
        return None
    level = factors.curves[:, in_window].mean(axis=1)
    rise = factors.curves[:, -2:].mean(axis=1) / factors.curves.max(axis=1).clip(1e-30)
    rising = rise > 0.85 * rise.max()
    image = np.tensordot(level * rising, factors.images[:, 0], axes=1)
    return left_share(*(float((probes[side].net * image).sum()) for side in ("left", "right")))


def opposite_ratio(near: Measured, far: Measured, frames: Frames, blood: Curve) -> tuple[float, float]:
    """How bright a kidney is in the opposite view, over this one, and the relative error of that.

    The kidney's curve is the same in both views and its background's is not, so the whole study is used.
    """
    clock = frames.clock
    edges_s = np.append(0, np.geomspace(60, clock.end_s[-1], 14))
    bins = np.array([clock.average(*edge) for edge in pairwise(edges_s)])
    sd = np.sqrt(bins**2 @ far.variance)
    design = bins @ np.column_stack([near.curve, blood, OPPOSITE_BACKGROUND_ERROR * far.background]) / sd[:, None]
    covariance = np.linalg.pinv(design.T @ design + np.diag([0, 0, 1]), rcond=1e-20)
    ratio = float(covariance[0] @ design.T @ (bins @ far.curve / sd))
    return ratio, float(np.sqrt(covariance[0, 0]) / max(ratio, 1e-9))
