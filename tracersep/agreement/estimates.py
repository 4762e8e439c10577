"""Estimates over a cohort, with their 95% confidence intervals. What too few cases leave undefined is None."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Interval = tuple[float, float]

UPPER_TAIL = 0.975
TUKEY_FENCE = 1.5
"""Interquartile ranges beyond a quartile."""


@dataclass(frozen=True)
class Summary:
    """A sample's mean, with its t interval, and its quartiles, interpolated linearly."""

    cases: int
    mean: float | None = None
    sd: float | None = None
    mean_interval: Interval | None = None
    median: float | None = None
    quartiles: Interval | None = None


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval


def mean_sd(values: ArrayLike) -> tuple[float | None, float | None]:
    """Return the mean and the sample standard deviation."""
    values = np.asarray(values, float)
    return float(values.mean()) if values.size else None, float(values.std(ddof=1)) if values.size > 1 else None


def summarise(values: ArrayLike) -> Summary:
    values = np.asarray(values, float)
    mean, sd = mean_sd(values)
    if mean is None:
        return Summary(0)
    low, median, high = np.percentile(values, [25, 50, 75]).tolist()
    interval = None if sd is None else t_interval(mean, sd / np.sqrt(values.size), values.size)
    return Summary(values.size, mean, sd, interval, median, (low, high))


def t_interval(centre: float, standard_error: float, cases: int) -> Interval:
    from scipy.special import stdtrit

    reach = float(stdtrit(cases - 1, UPPER_TAIL) * standard_error)
    return centre - reach, centre + reach


def proportion(hits: int, total: int) -> Estimate | None:
    """Return the share of hits, with Wilson's score interval."""
    from scipy.special import ndtri

    if not total:
        return None
    z = float(ndtri(UPPER_TAIL))
    centre = (hits + z**2 / 2) / (total + z**2)
    reach = z * (hits * (total - hits) / total + z**2 / 4) ** 0.5 / (total + z**2)
    return Estimate(hits / total, (max(centre - reach, 0.0), min(centre + reach, 1.0)))


def intraclass_correlation(ratings: ArrayLike) -> Estimate | None:
    """Estimate the absolute agreement of single ratings, (cases, raters), in a two-way model. It takes three cases.

    This is ICC(A,1) of McGraw and Wong (1996), with their interval, and ICC(2,1) of Shrout and Fleiss (1979).

    Examples
    --------
    >>> round(intraclass_correlation([[10, 12], [20, 19], [30, 33], [40, 41]]).value, 3)
    0.989
    """
    from scipy.special import fdtri

    ratings = np.asarray(ratings, float)
    if ratings.ndim != 2 or len(ratings) < 3 or not np.ptp(ratings.mean(axis=1)):
        return None
    n, k = ratings.shape
    by_case, by_rater = ratings.mean(axis=1, keepdims=True), ratings.mean(axis=0)
    cases, raters = k * by_case.var(ddof=1), n * by_rater.var(ddof=1)
    error = ((ratings - by_case - by_rater + ratings.mean()) ** 2).sum() / ((n - 1) * (k - 1))
    icc = float((cases - error) / (cases + (k - 1) * error + k * (raters - error) / n))
    if np.isclose(icc, 1, rtol=0, atol=1e-12):
        return Estimate(1.0, (1.0, 1.0))
    a = k * icc / (n * (1 - icc))
    b = 1 + a * (n - 1)
    freedom = (a * raters + b * error) ** 2 / ((a * raters) ** 2 / (k - 1) + (b * error) ** 2 / ((n - 1) * (k - 1)))
    f_low, f_high = fdtri(n - 1, freedom, UPPER_TAIL), fdtri(freedom, n - 1, UPPER_TAIL)
    rest = k * raters + (k * n - k - n) * error
    low = n * (cases - f_low * error) / (f_low * rest + n * cases)
    high = n * (f_high * cases - error) / (rest + n * f_high * cases)
    return Estimate(icc, (float(low), float(high)))


def outliers(values: ArrayLike) -> NDArray[np.bool_]:
    """Mark the values beyond Tukey's fences."""
    values = np.asarray(values, float)
    if not values.size:
        return np.zeros(0, bool)
    low, high = np.percentile(values, [25, 75])
    reach = TUKEY_FENCE * (high - low)
    return (values < low - reach) | (values > high + reach)
