"""What a factor analysis is asked for, and what it returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError

MODELS = ("fa", "faroi", "cfa")
JOINT = "joint"
"""What the factors of a renogram give as their model. `separate` does not fit it."""
NOISE_MODELS = ("correspondence", "isotropic", "estimated")
MOST_FACTORS = 32


@dataclass(frozen=True)
class FactorParameters:
    """Settings of `separate`.

    Attributes
    ----------
    model
        "fa": non-negative images and curves. "faroi": each image is also zero outside a region of interest.
        "cfa": each curve is also one shared input convolved with the factor's own kernel. The factors of a
        renogram say "joint".
    max_factors
        Relevance determination keeps as many factors as the data support, up to this number.
    noise
        "correspondence": the variance is the pixel's total times the frame's, as nearly holds for counts.
        "isotropic": it is the same everywhere. "estimated": it is learnt for each place and time.
    remove_ghosts
        Among the solutions that fit equally well, take the one in which no image holds a copy of another.
    max_iterations
        A fit that has not settled by then is returned as not converged.
    tolerance
        The fit has converged when ten iterations raise the lower bound by less than this, in nats per fitted value.
    first_pass
        Whether to follow the bolus from one blood pool to the next, so that the heart's chambers separate. Otherwise
        all blood is one factor. None follows it in a study of up to six minutes that starts with short frames.

    Examples
    --------
    >>> FactorParameters("cfa", max_factors=5).noise
    'correspondence'
    """

    model: str = "faroi"
    max_factors: int = 8
    noise: str = "correspondence"
    remove_ghosts: bool = True
    max_iterations: int = 2000
    tolerance: float = 2e-5
    first_pass: bool | None = None

    def __post_init__(self) -> None:
        if self.model not in (*MODELS, JOINT):
            raise InputError(f"There is no factor model {self.model!r}. Choose one of {', '.join(MODELS)}.")
        if self.noise not in NOISE_MODELS:
            raise InputError(f"There is no noise model {self.noise!r}. Choose one of {', '.join(NOISE_MODELS)}.")
        if not 1 <= self.max_factors <= MOST_FACTORS:
            raise InputError(f"max_factors is {self.max_factors}. Give a number from 1 to {MOST_FACTORS}.")
        if self.max_iterations < 1:
            raise InputError(f"max_iterations is {self.max_iterations}. Give at least 1.")
        if not 0 <= self.tolerance < 1:
            raise InputError(f"tolerance is {self.tolerance}. Give a number from 0 to below 1.")


@dataclass(frozen=True, eq=False)
class FactorResult:
    """Factors in the order in which their curves peak. The sum of image times curve is the study, as a rate.

    Attributes
    ----------
    images
        Indexed (factor, k, j, i); zero where a pixel was left out. For a study in counts each sums to 1, so that its
        curve is the factor's whole count rate. Otherwise each averages 1 in its mask, and its curve is the mean there.
    curves
        Indexed (factor, time), in `units`. Zero in an empty frame.
    time_s
        The middle of each frame.
    masks
        For every model, where each factor is bright: boolean, shaped like `images`.
    rois
        FAROI and CFA only: the probability that a pixel holds any of a factor, shaped like `images`.
    input_curve, kernels, lag_s
        CFA only: the shared input at `time_s`, and each factor's kernel (factor, time) at the lags `lag_s`.
        Their scales cannot be told apart, so each peaks at 1.
    residual
        Indexed (k, j, i): the root mean square over time of the study less the fit, over the pixel's expected noise,
        and scaled to a median of 1. It is even where the fit is good, and bright where something is unexplained.
    explained_variance
        The share of the variance of the fitted pixels' rates that the fit explains. Counting noise keeps it below 1.
    lower_bound
        On the log evidence, after each iteration that was kept. It never falls.
    motion_factors
        The indices of factors that are only motion: a displaced copy of something that another factor shows.
    """

    images: NDArray[np.float32]
    curves: NDArray[np.float64]
    time_s: NDArray[np.float64]
    units: str
    masks: NDArray[np.bool_]
    rois: NDArray[np.float32] | None
    input_curve: NDArray[np.float64] | None
    kernels: NDArray[np.float64] | None
    lag_s: NDArray[np.float64] | None
    residual: NDArray[np.float32]
    explained_variance: float
    converged: bool
    iterations: int
    lower_bound: NDArray[np.float64]
    parameters: FactorParameters
    warnings: tuple[str, ...]
    motion_factors: tuple[int, ...] = ()
