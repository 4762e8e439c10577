"""CFA's curves: one shared input, convolved with a kernel per factor (equation 2).

A kernel is zero until the tracer arrives, rises until its delay is over, and never rises again.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tracersep.factors.posterior import Posterior, Prior

MOST_LAGS = 50
ARRIVAL_LEVEL = 0.15
"""The first guess at a delay is the time at which a curve reaches this share of its peak."""


@dataclass(frozen=True, eq=False)
class Convolved(Posterior):
    """Curves with their input (per bin), kernels (factor, lag) and delays (in lags): parameters, with no spread."""

    input: NDArray
    kernels: NDArray
    delays: NDArray[np.intp]
    turn: int

    def extrapolate(self, before: Self, momentum: float) -> Self:
        """Carry the input on too, since it trades against the kernels only slowly."""
        rate = np.maximum(self.input + momentum * (self.input - before.input), 0)
        return replace(super().extrapolate(before, momentum), input=rate)


class Convolution:
    """Convolves on an even grid of times, and sums the result over bins that may be uneven and may have pauses.

    Parameters
    ----------
    start_s, duration_s, bin_of
        For each frame.
    bin_scale
        What a bin's counts are divided by.
    """

    def __init__(self, start_s: NDArray, duration_s: NDArray, bin_of: NDArray, bin_scale: NDArray) -> None:
        membership = np.eye(len(bin_scale))[bin_of].T
        span_s = start_s[-1] + duration_s[-1] - start_s[0]
        lags = min(round(span_s / np.median(membership @ duration_s)), MOST_LAGS)
        edges_s = start_s[0] + np.linspace(0, span_s, lags + 1)
        self.source = 0
        self.grid_s = (edges_s[:-1] + edges_s[1:]) / 2
        overlap_s = np.diff(np.clip(edges_s - start_s[:, None], 0, duration_s[:, None]), axis=1)
        self.to_bins = membership @ overlap_s / bin_scale[:, None]
        padded = np.hstack([self.to_bins, np.zeros_like(self.to_bins)])
        self.lagged = np.ascontiguousarray(padded[:, np.add.outer(np.arange(lags), np.arange(lags))])
        bin_s = membership @ (duration_s * (start_s + duration_s / 2)) / (membership @ duration_s)
        self.to_grid = np.array([np.interp(self.grid_s, bin_s, unit) for unit in np.eye(len(bin_s))]).T

    def start(self, curves: Posterior, gram: NDArray) -> Convolved:
        """Approximate free curves, taking as the input the one that explains the others best.

        That factor's kernel stays an impulse, for otherwise the input could be traded against all the kernels.
        """
        rates = curves.mean / self.to_bins.sum(axis=1)
        on_grid = rates @ self.to_grid.T
        arrivals = (on_grid > ARRIVAL_LEVEL * on_grid.max(axis=1, keepdims=True)).argmax(axis=1)
        candidates = []
        for rate, arrival in zip(rates, arrivals, strict=True):
            response = self._convolver(self.to_grid @ rate)
            delays = np.maximum(arrivals - arrival, 0)
            fits = [_fit_kernel(response, curve, delay) for curve, delay in zip(curves.mean, delays, strict=True)]
            misfit = np.diag(gram) @ [misfit for _, misfit in fits]
            candidates.append((misfit, rate, np.array([kernel for kernel, _ in fits]), delays))
        self.source = int(np.argmin([candidate[0] for candidate in candidates]))
        _, rate, kernels, delays = candidates[self.source]
        kernels[self.source] = np.arange(len(self.grid_s)) == 0
        return self._curves(rate, kernels, delays, curves.prior, 0)

    def update(self, last: Posterior, projection: NDArray, gram: NDArray, weight: NDArray | float) -> Convolved:
        """Maximise the bound over each kernel in turn, then over the input. One factor tries other delays."""
        assert isinstance(last, Convolved)
        root = np.sqrt(np.broadcast_to(weight, projection.shape[1]))
        kernels, delays = self.update_kernels(last, projection, gram, root)
        rate = self.update_input(last.input, kernels, projection, gram, root)
        return self._curves(rate, kernels, delays, last.prior, last.turn + 1)

    def update_kernels(
        self, last: Convolved, projection: NDArray, gram: NDArray, root: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Maximise the bound over each kernel u of equation 2, and its delay. `root` is that of the precisions."""
        mean, kernels, delays = last.mean.copy(), last.kernels.copy(), last.delays.copy()
        response = self._convolver(self.to_grid @ last.input)
        weighted = root[:, None] * response
        for k in np.delete(np.arange(len(mean)), self.source):
            target = root * (mean[k] + (projection[k] - gram[k] @ mean) / gram[k, k])
            changes = (0, -1, 1) if k == last.turn % len(mean) else (0,)
            tried = [delays[k] + change for change in changes if 0 <= delays[k] + change < len(self.grid_s)]
            fits = [_fit_kernel(weighted, target, delay) for delay in tried]
            best = np.argmin([misfit for _, misfit in fits])
            if fits[best][0].any():  # A factor with no curve could never recover.
                kernels[k], delays[k] = fits[best][0], tried[best]
            mean[k] = response @ kernels[k]
        return kernels, delays

    def update_input(
        self, last: NDArray, kernels: NDArray, projection: NDArray, gram: NDArray, root: NDArray
    ) -> NDArray:
        """Maximise the bound over the input b of equation 2, which is a non-negative least-squares problem."""
        designs = root[:, None] * (self._convolver(kernels).swapaxes(0, 1) @ self.to_grid)
        stacked = designs.reshape(-1, designs.shape[2])
        # Factor by factor, since BLAS would hand one large product to threads that take longer to wake than to work.
        normal = (designs.swapaxes(1, 2) @ np.tensordot(gram, designs, 1)).sum(axis=0)
        # A slight pull to the last input settles what the data do not, and cannot lower the bound.
        pull = 1e-9 * np.trace(normal)
        lower = np.linalg.cholesky(normal + pull * np.eye(len(normal)))
        target = np.linalg.solve(lower, stacked.T @ (root * projection).ravel() + pull * last)
        return _nnls(lower.T, target)[0]

    def sample(self, curves: Convolved, time_s: NDArray, lag_s: NDArray) -> tuple[NDArray, NDArray]:
        """Give the input at these times and the kernels at these lags, each scaled to peak at 1."""
        rows = np.array(
            [np.interp(time_s, self.grid_s, self.to_grid @ curves.input)]
            + [np.interp(lag_s, self.grid_s - self.grid_s[0], kernel) for kernel in curves.kernels]
        )
        rows /= np.maximum(rows.max(axis=1, keepdims=True), np.finfo(float).tiny)
        return rows[0], rows[1:]

    def _convolver(self, series: NDArray) -> NDArray:
        """Indexed (bin, lag): the matrix that convolves with `series` and sums over the bins."""
        return series @ self.lagged

    def _curves(self, rate: NDArray, kernels: NDArray, delays: NDArray, prior: Prior, turn: int) -> Convolved:
        mean = kernels @ self._convolver(self.to_grid @ rate).T
        return Convolved(mean, mean**2, None, prior, 0.0, rate, kernels, delays, turn)


def _fit_kernel(response: NDArray, target: NDArray, delay: int) -> tuple[NDArray, float]:
    """Least squares over non-negative increments in the second half of the delay, and decrements after it."""
    boxes = _boxes(response.shape[1], int(delay))
    heights, norm = _nnls(response @ boxes, target)
    return boxes @ heights, norm**2


@lru_cache(maxsize=MOST_LAGS)
def _boxes(lags: int, delay: int) -> NDArray:
    """Columns of ones that end at the delay, or start just after it."""
    lag, edge = np.ogrid[:lags, (delay + 1) // 2 : lags]
    return np.where(lag <= delay, lag >= edge, lag <= edge).astype(float)


def _nnls(matrix: NDArray, target: NDArray) -> tuple[NDArray, float]:
    from scipy.optimize import nnls  # Slow to import, and only CFA needs it.

    return nnls(matrix, target, maxiter=50 * matrix.shape[1])
