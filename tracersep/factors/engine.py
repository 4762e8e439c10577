"""The variational Bayes iteration that all three models share.

Equation numbers are those of O. Tichý, "Model considerations for blind source separation of medical image sequences".
Its equation 5 factorises the posterior of the model D = A X' + E (equation 1) as f(A|D) f(X|D) f(omega|D), and each
term has its update here. docs/methods/factors.md derives them.
"""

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
    """The approximate posterior of equation 5, and its evidence lower bound."""

    images: Posterior
    curves: Posterior
    noise: Noise
    elbo: float


@dataclass(frozen=True, eq=False)
class Fit:
    state: State
    bounds: list[float]
    iterations: int
    converged: bool


CurveUpdate = Callable[[Posterior, NDArray, NDArray, NDArray | float], Posterior]
"""New curves from the last ones, the data's projection on the images, the images' products, and the bins' precision."""


def update_images(data: NDArray, state: State) -> Posterior:
    """Update f(A|D) of equation 5: regress each cell on the curves. With regions, this is FAROI (section 2.1)."""
    curves, noise = state.curves, state.noise
    projection = (curves.mean * noise.bins) @ data.T
    return Regression(projection, curves.gram(noise.bins), noise.cells, state.images.prior).posterior(state.images.mean)


def update_free_curves(last: Posterior, projection: NDArray, gram: NDArray, weight: NDArray | float) -> Posterior:
    """Update f(X|D) of equation 5: regress each time bin on the images. CFA puts equation 2 in its place."""
    return Regression(projection, gram, weight, last.prior).posterior(last.mean)


def update_noise_precision(count: int, misfit: NDArray) -> tuple[NDArray, NDArray]:
    """Update f(omega|D) of equation 5 for `count` errors whose squares sum to `misfit`; also give the log evidence."""
    precision, evidence = fit_gamma(count / 2, misfit / 2, count * MODEL_ERROR**2 / 2)
    return precision, evidence - count / 2 * np.log(2 * np.pi)


def update_separable_noise(data: NDArray, images: Posterior, curves: Posterior, noise: Noise) -> tuple[Noise, NDArray]:
    """Update a precision for each cell and then for each bin, in place of equation 3's; also give the log evidence."""
    (cell_count, bin_count), squares = data.shape, data**2
    weight = np.broadcast_to(noise.bins, bin_count)
    misfit = squares @ weight + _misfit(images, (curves.mean * weight) @ data.T, curves.gram(weight))
    shape, rate = NOISE_SHAPE + bin_count / 2, NOISE_SHAPE + misfit / 2
    cells = shape / rate
    # The cells' expected log precision and log prior, and their entropy; the digammas cancel.
    cell_bound = gammaln(shape) - gammaln(NOISE_SHAPE) + NOISE_SHAPE * np.log(NOISE_SHAPE)
    cell_bound = cell_bound - shape * np.log(rate) + shape - NOISE_SHAPE * cells

    misfit = cells @ squares + _misfit(curves, (images.mean * cells) @ data, images.gram(cells))
    bins, evidence = update_noise_precision(cell_count, misfit)
    return Noise(cells, bins), evidence.sum() + cell_bound.sum()


class Engine:
    """Fits `data`, indexed (cell, time bin) and scaled to even out its noise and to a mean square of 1."""

    def __init__(
        self,
        data: NDArray,
        estimate_noise: bool,
        update_curves: CurveUpdate = update_free_curves,
        progress: Progress = silent,
    ) -> None:
        self.progress, self.steps = progress, 0
        self.data = data
        self.total_square = (data**2).sum()
        self.estimate_noise = estimate_noise
        self.update_curves = update_curves

    def step(self, state: State) -> State:
        """Update the images, the curves and the noise in turn. Each update is exact, so the bound cannot fall."""
        self.steps += 1
        self.progress(self.steps / (self.steps + USUAL_ITERATIONS))
        images, noise = update_images(self.data, state), state.noise
        projection, gram = (images.mean * noise.cells) @ self.data, images.gram(noise.cells)
        curves = self.update_curves(state.curves, projection, gram, noise.bins)

        if self.estimate_noise:
            noise, likelihood = update_separable_noise(self.data, images, curves, noise)
        else:
            misfit = self.total_square + _misfit(curves, projection, gram).sum()
            precision, likelihood = update_noise_precision(self.data.size, misfit)
            noise = Noise(1.0, float(precision))
        count_prior = -FACTOR_NATS_PER_BIN * curves.mean.size
        return State(images, curves, noise, float(likelihood + images.elbo + curves.elbo + count_prior))

    def maximise_elbo(self, state: State, iterations: int, tolerance: float) -> Fit:
        """Iterate with momentum, which crosses the bound's long flat valleys. A step that lowers it is dropped."""
        state = previous = self.step(state)
        bounds, run = [state.elbo], 0
        for iteration in range(2, iterations + 1):
            trial = self.step(_extrapolate(previous, state, run / (run + 3)))
            if run and trial.elbo < state.elbo:
                run //= 2
                previous = state
                continue
            previous, state, run = state, trial, run + 1
            bounds.append(state.elbo)
            recent = bounds[-1 - SETTLING_ITERATIONS :]
            if len(recent) > SETTLING_ITERATIONS and recent[-1] - recent[0] < tolerance * self.data.size:
                return Fit(state, bounds, iteration, True)
        return Fit(state, bounds, iterations, False)

    def fit(self, state: State, iterations: int, tolerance: float) -> Fit:
        """Maximise the bound, then prune the least relevant factor and repeat for as long as that raises it."""
        fit = self.maximise_elbo(state, iterations, SEARCH_TOLERANCE)
        while fit.iterations < iterations and (smaller := self._prune_weakest(fit.state)) is not None:
            trial = self.maximise_elbo(smaller, iterations - fit.iterations, SEARCH_TOLERANCE)
            fit = _better(fit, trial)
            if fit.state is not trial.state:
                break
        if fit.iterations == iterations:
            return replace(fit, converged=False)
        return _better(fit, self.maximise_elbo(fit.state, iterations - fit.iterations, tolerance))

    def _prune_weakest(self, state: State) -> State | None:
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
        return State(point_mass(merged, images.inside is not None), point_mass(curves.mean[kept]), noise, -np.inf)


def _better(fit: Fit, trial: Fit) -> Fit:
    """Go on from the trial if it ends higher. Its iterations count either way, and its bounds once they are higher."""
    gains = [bound for bound in trial.bounds if bound > fit.state.elbo]
    return Fit(
        trial.state if gains else fit.state, fit.bounds + gains, fit.iterations + trial.iterations, trial.converged
    )


def point_mass(mean: NDArray, with_regions: bool = False) -> Posterior:
    """Make a posterior with no spread, to start from."""
    rate = 1 / (mean.mean(axis=1, keepdims=True) + MODEL_ERROR)
    return Posterior(mean, mean**2, None, Prior(rate, np.ones_like(rate) if with_regions else None), 0.0)


def _misfit(side: Posterior, projection: NDArray, gram: NDArray) -> NDArray:
    """Per element of one side, the expected squared residual less the data's own square."""
    spread = np.diag(gram) @ (side.square - side.mean**2)
    return (side.mean * (gram @ side.mean - 2 * projection)).sum(axis=0) + spread


def _extrapolate(previous: State, state: State, momentum: float) -> State:
    """Only a place to start from: the step that follows replaces every mean by a proper posterior."""
    images, curves = (
        state.images.extrapolate(previous.images, momentum),
        state.curves.extrapolate(previous.curves, momentum),
    )
    return State(images, curves, state.noise, -np.inf)
