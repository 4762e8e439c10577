"""Where the iteration starts: the purest cells of the study. Nothing is random, so every run gives the same result."""

import numpy as np
from numpy.typing import NDArray

from tracersep.factors.engine import MODEL_ERROR, Noise, State, point_mass

STARTING_SWEEPS = 30
EDGE_MARGIN = 1.1
"""The largest eigenvalue of pure noise scatters a little about the Marchenko-Pastur edge."""


def initial_state(data: NDArray, max_factors: int, with_regions: bool) -> tuple[State, int]:
    """Take a factor for each principal component above the noise, and one more; also return the number of the former.

    Organs can outnumber the components, since what leaves one enters another. The curve that is then missed is not an
    extreme but a background's, so the spare factor starts as the typical cell. If it is not needed, it is removed.
    """
    energies, components = np.linalg.eigh(data.T @ data)
    energies, components = energies[::-1][: min(data.shape)], components[:, ::-1]
    supported = _count_above_noise(energies, data.shape)
    count = min(supported, max_factors)
    components = components[:, :count] * np.copysign(1, components[:, 0].sum())
    scores = data @ components
    # A faint cell is mostly noise, and must not pass for a pure one.
    shapes = scores / np.hypot(scores[:, :1], np.abs(scores[:, 0]).mean() / 2)
    chosen = shapes[_successive_projection(shapes)]
    if 1 < count < max_factors:
        chosen = np.vstack([chosen, np.median(shapes, axis=0)])
    curves = np.maximum(chosen @ components.T, 0) + MODEL_ERROR / len(components)
    curves /= np.sqrt(np.mean(curves**2, axis=1, keepdims=True))
    images = _least_squares_images(data, curves)
    variance = max(energies[count:].sum() / data.size, MODEL_ERROR**2)
    return State(point_mass(images, with_regions), point_mass(curves), Noise(1.0, 1 / variance), -np.inf), supported


def _count_above_noise(energies: NDArray, shape: tuple[int, ...]) -> int:
    """Give the last component that stands above the largest which noise as strong as the later ones would give."""
    count = np.arange(1, max(2 * len(energies) // 3, 1) + 1)
    rows, columns = shape[0] - count, shape[1] - count
    variance = np.maximum((energies.sum() - np.cumsum(energies)[count - 1]) / (rows * columns), MODEL_ERROR**2)
    edge = variance * (np.sqrt(rows) + np.sqrt(columns)) ** 2
    return int(count[energies[count - 1] > EDGE_MARGIN * edge].max(initial=1))


def _successive_projection(shapes: NDArray) -> list[int]:
    """Successive projection: each cell chosen is the least like a mixture of those before it."""
    chosen = []
    for _ in range(shapes.shape[1]):
        chosen.append(int((shapes**2).sum(axis=1).argmax()))
        direction = shapes[chosen[-1]] / np.linalg.norm(shapes[chosen[-1]])
        shapes = shapes - np.outer(shapes @ direction, direction)
    return chosen


def _least_squares_images(data: NDArray, curves: NDArray) -> NDArray:
    """Roughly, and non-negative. The last curve goes first, so that the background takes all that it can."""
    gram, projection = curves @ curves.T, curves @ data.T
    images = np.zeros_like(projection)
    for k in STARTING_SWEEPS * list(reversed(range(len(curves)))):
        images[k] = np.maximum(images[k] + (projection[k] - gram[k] @ images) / gram[k, k], 0)
    return images
