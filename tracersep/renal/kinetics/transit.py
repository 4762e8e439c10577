"""One kidney's uptake rate and pelvis appearance time, from a convolution model of its curves.

The kidney clears the blood at a steady rate. After a transit through the parenchyma the tracer reaches the pelvis,
which empties with a time constant. The fit is averaged over a grid of transits and time constants, by their evidence.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tracersep.renal.anatomy.body import FIRST_PASS_S
from tracersep.renal.kinetics.blood import STEP_S, Blood, delayed, held, running_total
from tracersep.renal.result import Curve

SHORTEST_TRANSITS_S = np.arange(40.0, 600.0, 6.0)
ADDED_TRANSITS_S = (8.0, 25.0, 50.0, 100.0)
EMPTYING_S = (25.0, 50.0, 100.0, 200.0, 500.0, 5000.0)
PELVIS_VISIBILITY = (0.9, 1.0, 1.1)
"""The camera sees the pelvis about as well as the parenchyma, but it may be deeper or partly outside the region."""
LONGEST_FIT_S = 780.0
PAST_APPEARANCE_S = 160.0
"""The fit ends this long after the pelvis appears: later frames say little about uptake, and much about drainage."""
OTHER_POOLS = np.array([[0.085], [0.085], [0.06]])
"""Of the blood in a kidney's region, about these shares may come sooner than its own, later, and through the gut."""
BACKGROUND_ERROR = 0.04
"""Of the background that is taken off: the tissue under a kidney is not quite like that round it."""
TILT_ERROR = 0.15
"""Of what liver or spleen add to the ring's upper half: their edge under the kidney can only be interpolated."""
TEMPERING = 2.0
"""The two curves share their counts, so their evidence is not added at full weight."""
MODEL_ERROR = 0.02
"""Of each value. It keeps a study with very many counts from being fitted more closely than the model deserves."""
LEAST_PELVIS_SIGNIFICANCE = 3.0
VAGUEST_APPEARANCE_S = 60.0


@dataclass(frozen=True, eq=False)
class Measured:
    """A background-corrected curve, its counting variance, and the background that was taken off it.

    `tilt` is the part of that background from the ring's upper half, less the part from its lower.
    """

    curve: Curve
    variance: Curve
    background: Curve
    tilt: Curve


@dataclass(frozen=True, eq=False)
class Transit:
    """`uptake` is the count rate gained per unit of area under the blood curve.

    `parenchyma` and `pelvis` are the fitted contents per unit of uptake, over the first frames.
    """

    uptake: float
    uptake_sd: float
    appearance_s: float | None
    parenchyma: Curve
    pelvis: Curve


class Templates:
    """For each transit on the grid: what parenchyma and pelvis hold per unit of uptake, and the appearance time."""

    def __init__(self, blood: Blood, arrival_s: float) -> None:
        self.blood, self.arrival_s = blood, arrival_s
        self.count = int(np.searchsorted(blood.clock.mid_s, arrival_s + LONGEST_FIT_S))
        inflow, frames = blood.inflow[: int((arrival_s + LONGEST_FIT_S + 120) / STEP_S)], slice(self.count)
        parenchyma, pelvis, appearance_s = [], [], []
        for added_s in ADDED_TRANSITS_S:
            outflow = delayed(inflow, added_s)
            left = blood.per_frame(running_total(outflow), SHORTEST_TRANSITS_S, frames)
            for emptying_s in EMPTYING_S:
                content = held(outflow, emptying_s)
                parenchyma.append(blood.accumulated[frames] - left)
                pelvis.append(blood.per_frame(content, SHORTEST_TRANSITS_S, frames))
                appearance_s.append(SHORTEST_TRANSITS_S + tangent_onset_s(content))
        self.parenchyma, self.pelvis = np.concatenate(parenchyma), np.concatenate(pelvis)
        self.appearance_s = np.concatenate(appearance_s)


def tangent_onset_s(series: NDArray) -> float:
    """Where the tangent at a series' steepest rise meets zero."""
    slope = np.gradient(series, STEP_S)
    steepest = int(slope.argmax())
    return float((steepest + 0.5) * STEP_S - series[steepest] / max(slope[steepest], 1e-30))


def fit_transit(templates: Templates, kidney: Measured, pelvis: Measured | None, until_s: float = np.inf) -> Transit:
    """Fit the whole kidney's curve and the pelvis's together, using no frame after `until_s` for the uptake.

    The pelvis's curve may hold some parenchyma and blood.
    """
    mid_s = templates.blood.clock.mid_s[: templates.count]
    first = _fit(templates, kidney, pelvis, len(mid_s))
    end_s = (first.appearance_s or templates.arrival_s + 300) + PAST_APPEARANCE_S
    second = _fit(templates, kidney, pelvis, int(np.searchsorted(mid_s, end_s)))
    appearance_s = second.appearance_s or first.appearance_s
    if until_s < end_s:
        second = _fit(templates, kidney, pelvis, int(np.searchsorted(mid_s, until_s)))
    return replace(first, uptake=second.uptake, uptake_sd=second.uptake_sd, appearance_s=appearance_s)


def _fit(templates: Templates, kidney: Measured, pelvis: Measured | None, count: int) -> Transit:
    blood = templates.blood
    parenchyma, filling = templates.parenchyma[:, :count], templates.pelvis[:, :count]
    sooner, own, later = blood.pools[:, :count]
    first_pass = blood.clock.average(0, templates.arrival_s + FIRST_PASS_S)[:count]
    volume = first_pass @ (kidney.curve + kidney.background)[:count] / (first_pass @ sooner)
    shapes = np.array([parenchyma + visibility * filling for visibility in PELVIS_VISIBILITY])
    pools = OTHER_POOLS * volume * (np.array([sooner, later, blood.portal[:count]]) - own)
    likely = np.vstack([pools, BACKGROUND_ERROR * kidney.background[:count], TILT_ERROR * kidney.tilt[:count]])
    uptake, variance = _amplitudes(shapes, kidney, [own], likely)
    log_evidence = uptake.clip(0) ** 2 / variance / 2
    significance = np.zeros(len(filling))
    if pelvis is not None:
        amount, amount_variance = _amplitudes(filling, pelvis, [own, blood.accumulated[:count]], np.empty((0, count)))
        significance = amount.clip(0) / np.sqrt(amount_variance)
        log_evidence = log_evidence + significance**2 / 2
    weight = np.exp((log_evidence - log_evidence.max()) / TEMPERING)
    weight /= weight.sum()

    mean = float((weight * uptake).sum())
    sd = float(np.sqrt((weight * (variance + (uptake - mean) ** 2)).sum()))
    weight = weight.sum(axis=0)
    appearance_s = float(weight @ templates.appearance_s)
    is_seen = (
        weight @ significance > LEAST_PELVIS_SIGNIFICANCE
        and np.sqrt(weight @ (templates.appearance_s - appearance_s) ** 2) < VAGUEST_APPEARANCE_S
    )
    return Transit(
        mean, sd, appearance_s if is_seen else None, weight @ templates.parenchyma, weight @ templates.pelvis
    )


def _amplitudes(shapes: NDArray, measured: Measured, free: list[Curve], likely: NDArray) -> tuple[NDArray, NDArray]:
    """Weighted least squares of a curve on each shape in turn: the amounts, and their variances.

    Beside the shape there may be any amount of the `free` curves, and about one of each `likely` curve, either way.
    """
    count = shapes.shape[-1]
    curve = measured.curve[:count]
    sd = np.sqrt(measured.variance[:count] + (MODEL_ERROR * curve) ** 2)
    priors = np.eye(len(free) + len(likely))[len(free) :]
    basis = np.linalg.qr(np.vstack([(np.vstack([free, likely]) / sd).T, priors]))[0][:count]
    whitened, target = shapes / sd, curve / sd
    along = whitened @ basis
    information = ((whitened**2).sum(axis=-1) - (along**2).sum(axis=-1)).clip(1e-30)
    return (whitened @ target - along @ (target @ basis)) / information, 1 / information
