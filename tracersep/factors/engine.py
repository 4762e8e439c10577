"""The variational Bayes iteration that all three models share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from tracersep.factors.posterior import Posterior, Prior, Regression, fit_gamma
from tracersep.progress import Progress, silent

MODEL_ERROR = 0.005
"""No patient is a sum of factors to better than this share of the signal, so the noise is never taken for less."""
NOISE_SHAPE = 10.0
"""An estimated precision starts from that of correspondence analysis, with the weight of 20 measurements."""
FACTOR_NATS_PER_BIN = 4.0
"""The prior against each further factor. Without it, a few cells that are noisier than modelled get their own."""
USUAL_ITERATIONS = 100
SETTLING_ITERATIONS = 10
SEARCH_TOLERANCE = 3e-4
"""Fits with different numbers of factors are compared before they have quite settled."""
DOUBTFUL_NATS_PER_ELEMENT = 3.0
"""A factor that explains more than this for each element of its image and curve has paid for itself."""


@dataclass(frozen=True, eq=False)
class Noise:
    """The precision of a value is its cell's times its time bin's."""

    cells: NDArray | float
    bins: NDArray | float


@dataclass(frozen=True, eq=False)
class State:
    images: Posterior
    curves: Posterior
    noise: Noise
    bound: float


@dataclass(frozen=True, eq=False)
class Fit:
    state: State
    bounds: list[float]
    iterations: int
    converged: bool


CurveUpdate = Callable[[Posterior, NDArray, NDArray, NDArray | float], Posterior]
"""New curves from the last ones, the data's projection on the images, the images' products, and the bins' precision."""


def free_curves(last: Posterior, projection: NDArray, gram: NDArray, weight: NDArray | float) -> Posterior:
    return Regression(projection, gram, weight, last.prior).posterior(last.mean)


class Engine:
    """Fits `data`, indexed (cell, time bin) and scaled to even out its noise and to a mean square of 1."""

    def __init__(
        self, data: NDArray, estimate_noise: bool, update_curves: CurveUpdate = free_curves, progress: Progress = silent
    ) -> None:
        self.progress, self.steps = progress, 0
        self.data = data
        self.squares = data**2
        self.total_square = self.squares.sum()
        self.estimate_noise = estimate_noise
        self.update_curves = update_curves

    def step(self, state: State) -> State:
        """Update the images, the curves and the noise in turn. Each update is exact, so the bound cannot fall."""
        self.steps += 1
        self.progress(self.steps / (self.steps + USUAL_ITERATIONS))
        noise = state.noise
        projection = (state.curves.mean * noise.bins) @ self.data.T
        regression = Regression(projection, state.curves.gram(noise.bins), noise.cells, state.images.prior)
        images = regression.posterior(state.images.mean)

        projection, gram = (images.mean * noise.cells) @ self.data, images.gram(noise.cells)
        curves = self.update_curves(state.curves, projection, gram, noise.bins)

        if self.estimate_noise:
            noise, likelihood = self._separable_noise(images, curves, noise)
        else:
            misfit = self.total_square + _misfit(curves, projection, gram).sum()
            precision, likelihood = _fit_precision(self.data.size, misfit)
            noise = Noise(1.0, float(precision))
        count_prior = -FACTOR_NATS_PER_BIN * curves.mean.size
        return State(images, curves, noise, float(likelihood + images.bound + curves.bound + count_prior))

    def _separable_noise(self, images: Posterior, curves: Posterior, noise: Noise) -> tuple[Noise, NDArray]:
        cell_count, bin_count = self.data.shape
        weight = np.broadcast_to(noise.bins, bin_count)
        misfit = self.squares @ weight + _misfit(images, (curves.mean * weight) @ self.data.T, curves.gram(weight))
        shape, rate = NOISE_SHAPE + bin_count / 2, NOISE_SHAPE + misfit / 2
        cells = shape / rate
        # The cells' expected log precision and log prior, and their entropy; the digammas cancel.
        cell_bound = gammaln(shape) - gammaln(NOISE_SHAPE) + NOISE_SHAPE * np.log(NOISE_SHAPE)
        cell_bound = cell_bound - shape * np.log(rate) + shape - NOISE_SHAPE * cells

        misfit = cells @ self.squares + _misfit(curves, (images.mean * cells) @ self.data, images.gram(cells))
        bins, evidence = _fit_precision(cell_count, misfit)
        return Noise(cells, bins), evidence.sum() + cell_bound.sum()

    def climb(self, state: State, iterations: int, tolerance: float) -> Fit:
        """Iterate with momentum, which crosses the bound's long flat valleys. A step that lowers it is dropped."""
        state = previous = self.step(state)
        bounds, run = [state.bound], 0
        for iteration in range(2, iterations + 1):
            trial = self.step(_extrapolate(previous, state, run / (run + 3)))
            if run and trial.bound < state.bound:
                run //= 2
                previous = state
                continue
            previous, state, run = state, trial, run + 1
            bounds.append(state.bound)
            recent = bounds[-1 - SETTLING_ITERATIONS :]
            if len(recent) > SETTLING_ITERATIONS and recent[-1] - recent[0] < tolerance * self.data.size:
                return Fit(state, bounds, iteration, True)
        return Fit(state, bounds, iterations, False)

    def fit(self, state: State, iterations: int, tolerance: float) -> Fit:
        """Climb, then remove the least relevant factor and climb again for as long as that raises the bound."""
        fit = self.climb(state, iterations, SEARCH_TOLERANCE)
        while fit.iterations < iterations and (smaller := self._without_weakest(fit.state)) is not None:
            trial = self.climb(smaller, iterations - fit.iterations, SEARCH_TOLERANCE)
            fit = _better(fit, trial)
            if fit.state is not trial.state:
                break
        if fit.iterations == iterations:
            return replace(fit, converged=False)
        return _better(fit, self.climb(fit.state, iterations - fit.iterations, tolerance))

    def _without_weakest(self, state: State) -> State | None:
        """Share out the factor that the others can best stand in for; None if it is plainly needed."""
        images, curves, noise = state.images, state.curves, state.noise
        if len(curves.mean) == 1:
            return None
        image_inverse = np.linalg.pinv(images.gram(noise.cells))
        curve_inverse = np.linalg.pinv(curves.gram(noise.bins))
        own_nats = 0.5 / np.maximum(np.diag(image_inverse) * np.diag(curve_inverse), np.finfo(float).tiny)
        weakest = own_nats.argmin()
        if own_nats[weakest] > DOUBTFUL_NATS_PER_ELEMENT * sum(self.data.shape):
            return None
        kept = np.arange(len(own_nats)) != weakest
        shares = np.linalg.lstsq(curves.mean[kept].T, curves.mean[weakest])[0]
        merged = np.maximum(images.mean[kept] + np.outer(shares, images.mean[weakest]), 0)
        return State(certain(merged, images.inside is not None), certain(curves.mean[kept]), noise, -np.inf)


def _better(fit: Fit, trial: Fit) -> Fit:
    """Go on from the trial if it ends higher. Its iterations count either way, and its bounds once they are higher."""
    gains = [bound for bound in trial.bounds if bound > fit.state.bound]
    return Fit(
        trial.state if gains else fit.state, fit.bounds + gains, fit.iterations + trial.iterations, trial.converged
    )


def certain(mean: NDArray, with_regions: bool = False) -> Posterior:
    """A posterior with no spread, to start from."""
    rate = 1 / (mean.mean(axis=1, keepdims=True) + MODEL_ERROR)
    return Posterior(mean, mean**2, None, Prior(rate, np.ones_like(rate) if with_regions else None), 0.0)


def _fit_precision(count: int, misfit: NDArray) -> tuple[NDArray, NDArray]:
    """The precision of `count` normal errors whose squares sum to `misfit`, and their log evidence."""
    precision, evidence = fit_gamma(count / 2, misfit / 2, count * MODEL_ERROR**2 / 2)
    return precision, evidence - count / 2 * np.log(2 * np.pi)


def _misfit(side: Posterior, projection: NDArray, gram: NDArray) -> NDArray:
    """Per element of one side, the expected squared residual less the data's own square."""
    spread = np.diag(gram) @ (side.square - side.mean**2)
    return (side.mean * (gram @ side.mean - 2 * projection)).sum(axis=0) + spread


def _extrapolate(previous: State, state: State, momentum: float) -> State:
    """Only a place to start from: the step that follows replaces every mean by a proper posterior."""
    images, curves = state.images.ahead(previous.images, momentum), state.curves.ahead(previous.curves, momentum)
    return State(images, curves, state.noise, -np.inf)
