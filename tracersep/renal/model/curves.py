"""The curves, given the images: f(X|D) of Tichý's equation 5, under the convolution model of his equation 2."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

RIDGE = 1e-7
"""Of each shape's own information. It settles the choice among shapes that the data cannot tell apart."""


@dataclass(frozen=True, eq=False)
class CurveLikelihood:
    """What the data say of the curves: for each bin, a Gram matrix of the images and the data's projection on them."""

    gram: NDArray
    projection: NDArray

    @classmethod
    def of(cls, data: NDArray, precision: NDArray, images: NDArray) -> "CurveLikelihood":
        """Project `data`, indexed (bin, row, column) as its `precision` is, on the images."""
        flat, weights = images.reshape(len(images), -1), precision.reshape(len(data), -1)
        first, second = np.triu_indices(len(flat))
        gram = np.empty((len(data), len(flat), len(flat)))
        gram[:, first, second] = gram[:, second, first] = weights @ (flat[first] * flat[second]).T
        return cls(gram, (data.reshape(weights.shape) * weights) @ flat.T)

    def update_curves(self, shapes: list[NDArray]) -> NDArray:
        """Give the likeliest curves (factor, bin), each a non-negative sum of its own `shapes` (shape, bin)."""
        owner = np.repeat(np.arange(len(shapes)), [len(own) for own in shapes])
        stacked = np.vstack(shapes)
        normal = np.vstack([own @ (self.gram[:, k, owner] * stacked.T) for k, own in enumerate(shapes)])
        scale = 1 / np.sqrt(np.diag(normal) + np.finfo(float).tiny)
        lower = np.linalg.cholesky(normal * scale * scale[:, None] + RIDGE * np.eye(len(scale)))
        target = linalg.solve_triangular(lower, scale * (self.projection.T[owner] * stacked).sum(axis=1), lower=True)
        amounts = scale * optimize.nnls(lower.T, target, maxiter=50 * len(scale))[0]
        return np.eye(len(shapes))[:, owner] @ (amounts[:, None] * stacked)

    def free_curves(self, prior_mean: NDArray, prior_sd: NDArray) -> tuple[NDArray, NDArray]:
        """Give each bin's own estimate of the curves (factor, bin), and its covariance (bin, factor, factor).

        The priors are indexed (factor, bin). A standard deviation of zero holds a curve at its prior mean.
        """
        scale = prior_sd.T[:, :, None] * prior_sd.T[:, None]
        covariance = np.linalg.inv(self.gram * scale + np.eye(len(prior_sd))) * scale
        misfit = self.projection - np.einsum("tkl,lt->tk", self.gram, prior_mean)
        return prior_mean + np.einsum("tkl,tl->kt", covariance, misfit), covariance
