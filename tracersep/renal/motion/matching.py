"""The small shift between two images of counts, between which the tracer has moved as well.

They are compared tile by tile, each tile with its own brightness and contrast. A tile whose pattern has changed counts
for little.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

TILE_PIXELS = 8
"""Small tiles forgive more change in the image, and large ones see a fainter move."""
TOLERATED_MISFIT = 4.0
"""Whatever has a chi-square this much above its expectation has its weight halved."""
REWEIGHTINGS = 3
BATCH = 16
"""So many pairs of images stay in the processor's cache."""
SMOOTHING_PIXELS = 0.7


def trust(misfit: NDArray) -> NDArray:
    """Return the weight that a Student t likelihood gives to a measurement with this excess of chi-square."""
    return 1 / (1 + np.maximum(misfit, 0) / TOLERATED_MISFIT)


class Matcher:
    """Measures shifts between sums of the images (time, row, column) of one study."""

    def __init__(self, images: NDArray, seen: NDArray) -> None:
        self.smooth = [ndimage.gaussian_filter1d(np.eye(n, dtype="f"), SMOOTHING_PIXELS, axis=0) for n in seen.shape]
        self.slope = [np.gradient(matrix, axis=0) for matrix in self.smooth]
        self.slope_noise = np.median((self.slope[0] ** 2).sum(axis=1)) * np.median((self.smooth[1] ** 2).sum(axis=1))
        counts = [max(round(size / TILE_PIXELS), 1) for size in seen.shape]
        self.tiles = [
            np.eye(n, dtype=np.float32)[np.arange(size) * n // size] for n, size in zip(counts, seen.shape, strict=True)
        ]
        # Filtered or rescaled counts are not Poisson's, so their noise is learnt from neighbouring images.
        chosen = np.unique(np.linspace(0, len(images) - 2, 8).astype(int))
        products, freedom, _ = self._tile_products(images[chosen], images[chosen + 1], seen.astype(np.float32))
        filled = freedom > freedom.max() / 2
        self.dispersion = max(float(np.median(products[0, 0][filled] / freedom[filled])), 1e-6) if filled.any() else 1.0

    def match(self, images: NDArray, spans: NDArray, seen: NDArray) -> tuple[NDArray, NDArray]:
        """Return the shifts (pair, 2) in pixels, and their variances, within the pixels `seen`.

        Each of `spans` is the start and stop of the images that are summed for the earlier of a pair, then the later.
        """
        steps = []
        for batch in np.array_split(spans, len(spans) // BATCH + 1):
            before, after = (np.array([images[a:b].sum(axis=0) for a, b in batch[:, n : n + 2]]) for n in (0, 2))
            steps.append(self._step(before, after, seen.astype(np.float32)))
        shifts, variances = zip(*steps, strict=True)
        return np.concatenate(shifts), np.concatenate(variances)

    def _step(self, before: NDArray, after: NDArray, seen: NDArray) -> tuple[NDArray, NDArray]:
        """Take one Gauss-Newton step from no shift."""
        products, freedom, balance = self._tile_products(before, after, seen)
        products /= self.dispersion
        shift = np.zeros((len(before), 2))
        for _ in range(REWEIGHTINGS):
            terms = np.column_stack([np.ones(len(shift)), shift])
            weights = trust(np.einsum("pi,ijpt,pj->pt", terms, products, terms) - freedom)
            sums = np.einsum("ijpt,pt->pij", products, weights)
            information = sums[:, 1:, 1:] + 1e-6 * np.eye(2)
            shift = -np.linalg.solve(information, sums[:, 1:, :1])[..., 0]
        # Noise has slopes too, which tell nothing of a shift. In a flood they are all there is.
        from_noise = self.slope_noise * (weights * freedom * balance).sum(axis=1)
        values, axes = np.linalg.eigh(information)
        real = (1 - from_noise[:, None] / values).clip(0.01)
        shift = np.einsum("pik,pk,pjk,pj->pi", axes, 1 / real, axes, shift)
        return shift, np.einsum("pik,pk->pi", axes**2, 1 / (values * real**2))

    def _tile_products(self, before: NDArray, after: NDArray, seen: NDArray) -> tuple[NDArray, ...]:
        """Return weighted products (3, 3, pair, tile) of the log ratio and the log image's two slopes.

        With them come each tile's degrees of freedom, and the binomial variance of one of its counts.

        Given the sum of a pixel's two counts, the later is binomial. Its log odds are a constant and a multiple of the
        log image, which are fitted and removed in each tile, less the shift times the slope of the log image.
        """
        rows, columns = self.tiles

        def tile_sums(image: NDArray) -> NDArray:
            return rows.T @ image @ columns

        total, after = (before + after) * seen, after * seen
        tiny = np.float32(1e-6 * total.mean() + 1e-20)
        share = np.clip(tile_sums(after) / (tile_sums(total) + tiny), 0.01, 0.99)
        level = self.smooth[0] @ total @ self.smooth[1].T + tiny
        cover = self.smooth[0] @ seen @ self.smooth[1].T + np.float32(1e-6)
        slopes = [
            (down @ total @ along.T) / level - (down @ seen @ along.T) / cover
            for down, along in ((self.slope[0], self.smooth[1]), (self.smooth[0], self.slope[1]))
        ]
        root = np.sqrt(total)
        terms = [root, root * np.log(level / cover), (after - rows @ share @ columns.T * total) / (root + tiny)]
        terms += [root * slope for slope in slopes]
        products = np.empty((5, 5, *share.shape))
        for i, j in zip(*np.triu_indices(5), strict=True):
            products[i, j] = products[j, i] = tile_sums(terms[i] * terms[j])
        for _ in range(2):
            products = products[1:, 1:] - products[1:, :1] * products[:1, 1:] / (products[0, 0] + 1e3 * tiny)
        spread = np.sqrt(share * (1 - share))
        scale = np.array([1 / spread, spread, spread])
        freedom = np.maximum(tile_sums((total > 0).astype(np.float32)) - 2, 0)
        return tuple(x.reshape(*x.shape[:-2], -1) for x in (products * scale * scale[:, None], freedom, spread**2))
