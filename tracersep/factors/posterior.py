"""The posterior of non-negative images or curves given the other, and the priors' share of the lower bound.

Sections are those of Tichý's paper. docs/methods/factors.md derives these updates.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, digamma, entr, erfcx, gammaln

VAGUE = 1e-3
"""The rate of the Gamma prior, of shape 1, on each factor's relevance: it rules out nothing in data of size 1."""
UNTRUNCATED = 12.0
"""This many standard deviations above zero, truncation changes nothing in double precision."""
FAR_TAIL = -100.0


@dataclass(frozen=True, eq=False)
class Prior:
    """An exponential density. With `odds`, an element is drawn from it at those odds, and is otherwise zero.

    Both have a row per factor, and one column or one per element.
    """

    rate: NDArray
    odds: NDArray | None = None


@dataclass(frozen=True, eq=False)
class Posterior:
    """Moments of the images or of the curves, indexed (factor, element).

    `inside` is the probability that an element is not zero, and `prior` has been fitted to these moments.
    `elbo` is the expected log prior plus the entropy, those of the prior's parameters included.
    """

    mean: NDArray
    square: NDArray
    inside: NDArray | None
    prior: Prior
    elbo: float

    def gram(self, weight: NDArray | float = 1.0) -> NDArray:
        """Give expected products of the factors, summed over the elements with these weights."""
        gram = (self.mean * weight) @ self.mean.T
        np.fill_diagonal(gram, (self.square * weight).sum(axis=1))
        return gram

    def extrapolate(self, before: Self, momentum: float) -> Self:
        """Carry the means on along the step that led here from `before`."""
        mean = self.mean + momentum * (self.mean - before.mean)
        return replace(self, mean=mean, square=self.square + mean**2 - self.mean**2)


def truncated_moments(z: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Mean, mean square and entropy of a unit normal centred at `z` and truncated to the positive numbers."""
    return _moments(z, _mass(z))


def _mass(z: NDArray) -> NDArray:
    """Give the integral of exp(z a - a^2 / 2) over a > 0, over its value at z = 0. It is capped, lest it overflow."""
    return erfcx(np.minimum(z, UNTRUNCATED) * -np.sqrt(0.5))


def _mean(z: NDArray, mass: NDArray) -> NDArray:
    return z + np.sqrt(2 / np.pi) / mass


def _moments(z: NDArray, mass: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    mean = _mean(z, mass)
    square = 1 + z * mean
    if z.min() < FAR_TAIL:  # Both sums cancel there, and the density is all but exponential.
        far = z < FAR_TAIL
        scale = -1 / z[far]
        mean[far] = scale * (1 - 2 * scale**2 + 10 * scale**4)
        square[far] = 2 * scale**2 * (1 - 5 * scale**2 + 37 * scale**4)
    entropy = np.log(mass * np.sqrt(np.pi / 2)) + 1 - np.minimum(square, 1 + UNTRUNCATED**2) / 2
    return mean, square, entropy


class Regression:
    """Non-negative regression of many elements on the same few factors, solved one factor at a time.

    Parameters
    ----------
    projection
        Indexed (factor, element): the data times the other side's mean.
    gram
        Indexed (factor, factor): the other side's expected products.
    weight
        The noise precision: one number, or one per element.
    """

    def __init__(self, projection: NDArray, gram: NDArray, weight: NDArray | float, prior: Prior) -> None:
        self.sd = 1 / np.sqrt(np.diag(gram)[:, None] * weight)
        self.gain = self.sd * weight
        self.projection = projection - prior.rate / weight
        self.coupling = gram - np.diag(np.diag(gram))
        self.odds_against = None if prior.odds is None else np.sqrt(2 / np.pi) / (prior.odds * prior.rate * self.sd)

    def sweep(self, mean: NDArray) -> tuple[NDArray, NDArray]:
        """Replace each factor's row of `mean` by its exact update; return the standard scores and their masses."""
        scores, masses = np.empty_like(mean), np.empty_like(mean)
        for k in range(len(mean)):
            z = scores[k] = self.gain[k] * (self.projection[k] - self.coupling[k] @ mean)
            mass = masses[k] = _mass(z)
            mean[k] = self.sd[k] * _mean(z, mass)
            if self.odds_against is not None:
                mean[k] *= update_indicators(mass, self.odds_against[k])
        return scores, masses

    def posterior(self, start: NDArray) -> Posterior:
        """One sweep from the means `start`, then the update of the prior's parameters."""
        z, mass = self.sweep(start.copy())
        mean, square, entropy = _moments(z, mass)
        mean *= self.sd
        square *= self.sd**2
        entropy += np.log(self.sd)
        members: NDArray = np.full(len(mean), mean.shape[1])
        inside = odds = None
        bound = 0.0
        if self.odds_against is not None:
            inside = update_indicators(mass, self.odds_against)
            mean *= inside
            square *= inside
            entropy = inside * entropy + entr(inside) + entr(1 - inside)
            members = inside.sum(axis=1)
            odds, bound = update_region_size(members, mean.shape[1] - members)
        rate, evidence = update_relevance(members, mean.sum(axis=1))
        return Posterior(mean, square, inside, Prior(rate[:, None], odds), bound + entropy.sum() + evidence.sum())


def update_indicators(mass: NDArray, odds_against: NDArray) -> NDArray:
    """Give the probability that each element lies in its factor's region: FAROI's indicator (section 2.1)."""
    return mass / (mass + odds_against)


def update_region_size(members: NDArray, others: NDArray) -> tuple[NDArray, float]:
    """Update the Beta posterior of each region's size; give the indicators' prior odds, and the log evidence."""
    # One digamma is for the size of the region. The other turns the log mean rate into the mean log rate.
    odds = np.exp(2 * digamma(1 + members) - digamma(1 + others)) / (1 + members)
    return odds[:, None], betaln(1 + members, 1 + others).sum()


def update_relevance(members: NDArray, total: NDArray) -> tuple[NDArray, NDArray]:
    """Update each factor's rate, which is automatic relevance determination (section 2); also give the evidence."""
    return fit_gamma(members, total, VAGUE)


def fit_gamma(count: NDArray | float, total: NDArray, prior_rate: float) -> tuple[NDArray, NDArray]:
    """Posterior mean of g, and log evidence, for the likelihood g^count exp(-g total) and an exponential prior."""
    shape, rate = 1 + count, prior_rate + total
    return shape / rate, gammaln(shape) - shape * np.log(rate) + np.log(prior_rate)
