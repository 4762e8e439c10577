"""The posterior of all the images, given the curves: f(A|D) of Tichý's equation 5, with priors in space.

A background's image is a Gaussian process, so it continues under whatever lies over it. An organ's image is free
within its region and zero outside (FAROI, section 2.1), but for the halo that scatter gives it. Each cell's own
amounts are integrated out, which leaves a few hundred coefficients for one linear solve.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from tracersep.renal.preprocessing.frames import Image

FUNCTIONS_PER_LENGTH = 1.2
SCATTER = (0.3, 0.15)
"""The prior mean and standard deviation of the counts in an organ's halo, over those in its image."""


class Field:
    """A Gaussian process with a Matérn 3/2 covariance along each axis, as a sum of separable basis functions.

    `sd` is its standard deviation in each cell. `positions` are those of the rows, then of the columns, in units of
    its correlation length. The coefficients of the functions are unit normal.
    """

    def __init__(self, sd: Image, positions: list[NDArray]) -> None:
        self.sd = sd
        self.down, self.across = (_eigenfunctions(along) for along in positions)
        self.size = self.down.shape[1] * self.across.shape[1]

    def image(self, coefficients: NDArray) -> Image:
        return self.sd * (self.down @ coefficients.reshape(self.down.shape[1], -1) @ self.across.T)

    def project(self, images: NDArray) -> NDArray:
        return (self.down.T @ (self.sd * images) @ self.across).reshape(*images.shape[:-2], self.size)

    def gram(self, other: "Field", weights: Image) -> NDArray:
        down, across = (a[:, :, None] * b[:, None] for a, b in ((self.down, other.down), (self.across, other.across)))
        products = np.tensordot(down, np.tensordot(weights * self.sd * other.sd, across, 1), (0, 0))
        return products.swapaxes(1, 2).reshape(self.size, other.size)


def _eigenfunctions(positions: NDArray) -> NDArray:
    """Give the covariance's leading eigenvectors, each times its standard deviation."""
    lag = np.sqrt(3) * np.abs(positions[:, None] - positions)
    variances, vectors = np.linalg.eigh((1 + lag) * np.exp(-lag))
    return (vectors * np.sqrt(variances.clip(0)))[:, ::-1][:, : int(FUNCTIONS_PER_LENGTH * np.ptp(positions)) + 2]


@dataclass(frozen=True, eq=False)
class ImagePrior:
    """An image is `mean`, plus white noise of `cell_sd`, plus a smooth `field` if it is a background's."""

    mean: Image
    cell_sd: Image
    field: Field | None = None


@dataclass(frozen=True, eq=False)
class ImagePosterior:
    """The images' means, indexed (factor, row, column); each halo's share; and the smooth fields' precision."""

    images: NDArray
    scatter: NDArray
    fields: list[Field]
    cholesky: NDArray

    def covariance(self, weights: Image) -> NDArray:
        """Give the covariance between the backgrounds of their images' weighted sums."""
        sums = linalg.block_diag(*(field.project(weights) for field in self.fields)).T
        sums = np.pad(sums, ((0, len(self.cholesky) - len(sums)), (0, 0)))
        root = linalg.solve_triangular(self.cholesky, sums, lower=True, check_finite=False)
        return root.T @ root


def update_images(
    data: NDArray, precision: NDArray, curves: NDArray, priors: list[ImagePrior], halos: NDArray, patterns: NDArray
) -> ImagePosterior:
    """Fit every image to `data`, indexed (bin, row, column). The backgrounds come first in `curves` and `priors`.

    Each of `halos` is shaped like `data`, and is what some organs' scatter would add if its share were 1. `patterns`
    are the kidneys' last images. A kidney's curve may hold any background's, so what has their shape is left to them.
    """
    fields = [prior.field for prior in priors if prior.field]
    shape, first = data.shape[1:], 1 + len(halos)
    last = first + len(fields)
    means = np.array([prior.mean.ravel() for prior in priors])
    targets = np.array([data - SCATTER[0] * halos.sum(axis=0), *halos]).reshape(first, len(data), -1)
    targets[0] -= curves.T @ means
    gram = _cell_grams(precision.reshape(len(data), -1), targets, curves)
    regressions = {
        row: _integrate_out(gram[: max(row + 1, last), : max(row + 1, last)], row, prior.cell_sd.ravel() ** 2)
        for row, prior in reversed(list(enumerate(priors, first)))
    }
    rows = [*range(1, first), *np.repeat(np.arange(first, last), len(patterns))]
    extras = np.array([np.full(shape, SCATTER[1])] * len(halos) + list(patterns) * len(fields))
    coefficients, cholesky = _solve_fields(gram[:last, :last].reshape(last, last, *shape), fields, rows, extras)

    *smooth, extra = np.split(coefficients, np.cumsum([field.size for field in fields]))
    lent = (np.eye(len(gram))[:, rows] * extra) @ extras.reshape(len(extras), -1)
    amounts = lent.copy()
    amounts[0] = -1
    amounts[first:last] += [field.image(part).ravel() for field, part in zip(fields, smooth, strict=True)]
    for row, (cells, gain) in reversed(regressions.items()):
        amounts[row, cells] -= (gain * amounts[: len(gain), cells]).sum(axis=0)
    images = (means + (amounts - lent)[first:]).reshape(-1, *shape)
    return ImagePosterior(images, SCATTER[0] + SCATTER[1] * extra[: len(halos)], fields, cholesky)


def _cell_grams(weights: NDArray, targets: NDArray, curves: NDArray) -> NDArray:
    """Sum over time, for each cell, the weighted products of the targets and the curves: (row, column, cell)."""
    first, size = len(targets), len(targets) + len(curves)
    gram = np.empty((size, size, weights.shape[1]))
    gram[first:, first:] = curves[:, None] * curves @ weights
    weighted = targets * weights
    gram[:first, first:] = curves @ weighted
    gram[first:, :first] = gram[:first, first:].swapaxes(0, 1)
    gram[:first, :first] = np.einsum("atc,btc->abc", weighted, targets)
    return gram


def _integrate_out(gram: NDArray, row: int, variance: NDArray) -> tuple[NDArray | slice, NDArray]:
    """Take each cell's own amount of one factor out of `gram`, in place. Return the cells and their regression."""
    cells = np.flatnonzero(variance) if np.mean(variance > 0) < 0.25 else slice(None)
    products = gram[row][:, cells]
    gain = products * (variance[cells] / (1 + variance[cells] * products[row]))
    gram[:, :, cells] -= gain[:, None] * products
    return cells, gain


def _solve_fields(gram: NDArray, fields: list[Field], rows: list[int], extras: NDArray) -> tuple[NDArray, NDArray]:
    """Solve for the coefficients of the fields, the last rows of `gram`, and of each extra image in its own row."""
    edges, first = np.cumsum([0, *(field.size for field in fields)]), len(gram) - len(fields)
    normal = np.zeros((edges[-1] + len(extras),) * 2, order="F")
    target = np.empty(len(normal))
    for i, field in enumerate(fields):
        own, products = slice(edges[i], edges[i + 1]), gram[first + i]
        for j in range(i + 1):
            normal[own, edges[j] : edges[j + 1]] = field.gram(fields[j], products[first + j])
        normal[edges[-1] :, own] = field.project(extras * products[rows])
        target[own] = field.project(products[0])
    flat = extras.reshape(len(extras), -1)
    for row in set(rows):
        chosen = np.flatnonzero(np.equal(rows, row))
        normal[edges[-1] + chosen, edges[-1] :] = flat[chosen] @ (flat * gram[row, rows].reshape(flat.shape)).T
    target[edges[-1] :] = (extras * gram[0, rows]).sum(axis=(1, 2))
    normal[np.diag_indices_from(normal)] += 1
    cholesky = linalg.cholesky(normal, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve((cholesky, True), target, check_finite=False), cholesky
