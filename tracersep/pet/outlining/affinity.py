"""Thresholds from affinity propagation on the histogram, after Foster et al. (2014)."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

LEVEL_COUNT = 64
DAMPING = 0.8
STABLE_ITERATIONS = 50
MOST_ITERATIONS = 500


def affinity_level(values: NDArray) -> float:
    """Give the lowest uptake of the lesion.

    Affinity propagation groups the histogram's levels into layers. The hottest layers are merged, down to the border
    between layers that leaves the least variance within lesion and background (Otsu's criterion).
    """
    counts, edges = np.histogram(values, LEVEL_COUNT, (0, values.max()))
    similarity = level_similarity(counts)
    layers = propagate(similarity, float(np.median(similarity)))
    borders = np.flatnonzero(np.diff(layers)) + 1
    if not borders.size:
        return float(values.max())
    share = np.cumsum(counts)[borders - 1] / counts.sum()
    moment = np.cumsum(counts * edges[:-1]) / counts.sum()
    between = (moment[-1] * share - moment[borders - 1]) ** 2 / (share * (1 - share) + 1e-12)
    return float(edges[borders[between.argmax()]])


def level_similarity(counts: NDArray) -> NDArray:
    """Minus Foster's distance between levels, which grows with their difference and the histogram's length between."""
    density = ndimage.gaussian_filter1d(counts.astype(float), 1.0)
    length = np.cumsum(np.hypot(1, np.diff(density, prepend=density[0]) * len(counts) / density.max()))
    levels = np.arange(len(counts))
    return -np.sqrt(np.abs(levels[:, None] - levels) ** 3 + np.abs(length[:, None] - length))


def propagate(similarity: NDArray, preference: float) -> NDArray[np.intp]:
    """Each point's exemplar, by Frey and Dueck's (2007) exchange of responsibilities and availabilities."""
    points = np.arange(len(similarity))
    similarity = similarity.copy()
    similarity[points, points] = preference * (1 + 1e-9 * points)  # ties would make the messages oscillate
    responsibility, availability = np.zeros_like(similarity), np.zeros_like(similarity)
    exemplars, unchanged = points[:0], 0
    for _ in range(MOST_ITERATIONS):
        offers = availability + similarity
        second, best = np.partition(offers, -2, axis=1)[:, -2:].T
        rivals = np.where(points == offers.argmax(axis=1)[:, None], second[:, None], best[:, None])
        responsibility += (1 - DAMPING) * (similarity - rivals - responsibility)

        support = np.maximum(responsibility, 0)
        support[points, points] = responsibility.diagonal()
        from_others = support.sum(axis=0) - support
        available = np.minimum(from_others, 0)
        available[points, points] = from_others.diagonal()
        availability += (1 - DAMPING) * (available - availability)

        previous, exemplars = exemplars, np.flatnonzero(availability.diagonal() + responsibility.diagonal() > 0)
        unchanged = unchanged + 1 if exemplars.size and np.array_equal(previous, exemplars) else 0
        if unchanged == STABLE_ITERATIONS:
            break
    if not exemplars.size:
        return np.zeros_like(points)
    nearest = exemplars[similarity[:, exemplars].argmax(axis=1)]
    nearest[exemplars] = exemplars
    return nearest
