"""Statistics over a cohort, after Kopriva et al. 2017, section IV. What too few cases leave undefined is None."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracersep.agreement.estimates import Interval, mean_sd, t_interval

NORMAL_95 = 1.96


@dataclass(frozen=True)
class Regression:
    """The least-squares line y = slope * x + intercept, and Pearson's r."""

    slope: float
    intercept: float
    r: float


@dataclass(frozen=True, eq=False)
class BlandAltman:
    """Each pair's mean and difference, the mean difference, and the 95% limits of agreement.

    The intervals are 95% confidence intervals, by Bland and Altman (1999).
    """

    means: NDArray[np.float64]
    differences: NDArray[np.float64]
    bias: float
    lower: float
    upper: float
    bias_interval: Interval
    lower_interval: Interval
    upper_interval: Interval


@dataclass(frozen=True)
class Anova:
    f: float
    p: float
    degrees_of_freedom: tuple[int, int]


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """For each case, the setting that was best on all the others, as indices (cases, axes), and its score there."""

    choices: NDArray[np.intp]
    scores: NDArray[np.float64]


def regression(x: ArrayLike, y: ArrayLike) -> Regression | None:
    """Fit y on x. It takes three cases, and some spread in both.

    Examples
    --------
    >>> round(regression([1, 2, 3], [3, 5, 7]).slope, 6)
    2.0
    """
    x, y = np.asarray(x, float), np.asarray(y, float)
    if x.size < 3 or not np.ptp(x) or not np.ptp(y):
        return None
    slope, intercept = np.polyfit(x, y, 1)
    return Regression(float(slope), float(intercept), float(np.corrcoef(x, y)[0, 1]))


def bland_altman(first: ArrayLike, second: ArrayLike, *, relative: bool = False) -> BlandAltman | None:
    """Take first minus second; with `relative`, in percent of their mean, as in the paper's Fig. 6. It takes two cases.

    Examples
    --------
    >>> limits = bland_altman([11, 22, 33], [10, 20, 30])
    >>> limits.bias, limits.upper
    (2.0, 3.96)
    """
    first, second = np.asarray(first, float), np.asarray(second, float)
    means, differences = (first + second) / 2, first - second
    if relative:
        differences = 100 * np.divide(differences, means, out=np.zeros_like(means), where=differences != 0)
    bias, sd = mean_sd(differences)
    if bias is None or sd is None:
        return None
    count, lower, upper = differences.size, bias - NORMAL_95 * sd, bias + NORMAL_95 * sd
    limit_error = sd * np.sqrt(1 / count + NORMAL_95**2 / (2 * (count - 1)))
    intervals = (
        t_interval(centre, error, count)
        for centre, error in [(bias, sd / np.sqrt(count)), (lower, limit_error), (upper, limit_error)]
    )
    return BlandAltman(means, differences, bias, lower, upper, *intervals)


def repeated_measures_anova(scores: ArrayLike) -> Anova | None:
    """Test whether the methods' mean scores are equal, from `scores` (cases, methods).

    Sphericity is assumed, which always holds for the two methods at a time of the paper's Table II. It takes two
    cases and two methods, and differences that vary from case to case.

    Examples
    --------
    >>> round(repeated_measures_anova([[0.8, 0.7], [0.9, 0.7], [0.7, 0.4]]).f, 6)
    12.0
    """
    from scipy.special import fdtrc

    scores = np.asarray(scores, float)
    if scores.ndim != 2 or min(scores.shape) < 2:
        return None
    cases, methods = scores.shape
    effects = scores.mean(axis=0) - scores.mean()
    residuals = scores - scores.mean(axis=1, keepdims=True) - effects
    if np.allclose(residuals, 0, atol=1e-12):
        return None
    between, within = methods - 1, (methods - 1) * (cases - 1)
    f = float(cases * (effects**2).sum() / between / ((residuals**2).sum() / within))
    return Anova(f, float(fdtrc(between, within, f)), (between, within))


def leave_one_out(scores: ArrayLike) -> LeaveOneOut | None:
    """Choose a setting for each case from the other cases. It takes two.

    `scores` is (cases, ...), with one further axis per parameter: (cases, D, tau) for the paper's Fig. 7.

    Examples
    --------
    >>> leave_one_out([[0.9, 0.5], [0.6, 0.7], [0.6, 0.7]]).scores.tolist()
    [0.5, 0.6, 0.6]
    """
    scores = np.asarray(scores, float)
    if len(scores) < 2:
        return None
    flat = scores.reshape(len(scores), -1)
    best = (flat.sum(axis=0) - flat).argmax(axis=1)
    return LeaveOneOut(np.transpose(np.unravel_index(best, scores.shape[1:])), flat[np.arange(len(flat)), best])
