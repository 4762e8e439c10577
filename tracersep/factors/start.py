"""Where the iteration starts: the purest cells of the study. Nothing is random, so every run gives the same result."""

import numpy as np
from numpy.typing import NDArray

from tracersep.factors.engine import MODEL_ERROR, Noise, State, certain

SPARE_FACTORS = 2
"""Organs can outnumber the principal components, since what leaves one enters another. Unneeded ones are removed."""
EDGE_MARGIN = 1.1
"""The largest eigenvalue of pure noise scatters a little about the Marchenko-Pastur edge."""


def starting_state(data: NDArray, max_factors: int, with_regions: bool) -> tuple[State, int]:
    """Take a factor for each principal component above the noise, and some to spare; also return their number."""
    energies, components = np.linalg.eigh(data.T @ data)
    energies, components = energies[::-1][: min(data.shape)], components[:, ::-1]
    supported = _count_above_noise(energies, data.shape)
    count = min(supported + SPARE_FACTORS, max_factors, len(energies) - 1)
    components = components[:, :count]
    scores = data @ components

    smoothed = np.maximum(scores @ components.T, 0)
    curves = smoothed[_purest(scores, smoothed @ np.abs(components[:, 0]))] + MODEL_ERROR
    curves /= np.sqrt(np.mean(curves**2, axis=1, keepdims=True))
    images = np.maximum(np.linalg.lstsq(curves.T, data.T)[0], 0)
    variance = max(energies[count:].sum() / data.size, MODEL_ERROR**2)
    return State(certain(images, with_regions), certain(curves), Noise(1.0, 1 / variance), -np.inf), supported


def _count_above_noise(energies: NDArray, shape: tuple[int, ...]) -> int:
    """The last component that stands above the largest which noise as strong as the later ones would give."""
    count = np.arange(1, max(2 * len(energies) // 3, 1) + 1)
    rows, columns = shape[0] - count, shape[1] - count
    variance = np.maximum((energies.sum() - np.cumsum(energies)[count - 1]) / (rows * columns), MODEL_ERROR**2)
    edge = variance * (np.sqrt(rows) + np.sqrt(columns)) ** 2
    return int(count[energies[count - 1] > EDGE_MARGIN * edge].max(initial=1))


def _purest(scores: NDArray, size: NDArray) -> list[int]:
    """Successive projection: each cell chosen is the least like a mixture of those before it."""
    # A faint cell is mostly noise, and must not pass for a pure one.
    remainder = scores / np.hypot(size, size.mean() / 2)[:, None]
    chosen = []
    for _ in range(scores.shape[1]):
        chosen.append(int((remainder**2).sum(axis=1).argmax()))
        direction = remainder[chosen[-1]] / np.linalg.norm(remainder[chosen[-1]])
        remainder = remainder - np.outer(remainder @ direction, direction)
    return chosen
