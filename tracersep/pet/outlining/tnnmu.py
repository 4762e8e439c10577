"""Algorithm 1 of Kopriva et al. (2017): thresholded nonlinear non-negative matrix underapproximation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.pet.outlining.nmu import underapproximate
from tracersep.pet.parameters import PetParameters

LARGEST_SHIFT = 5
"""k_max of equation 9: the predictors see the samples less than this far back."""
SCORED_VOXELS = 2**14
"""Predictability is estimated at this many evenly spread voxels of a larger image."""
HOLLOW_PENALTY = 1.0
"""Added to equation 10 for a component no higher in the hottest voxels than in the coldest, such as a shell."""


@dataclass(frozen=True)
class Score:
    """A component's place in the paper's Fig. 4. Each value is between 0 and 1; the lowest complexity is chosen."""

    predictability: float
    entropy: float
    complexity: float


@dataclass(frozen=True, eq=False)
class Factorisation:
    """The components of an image. Each depends on intensity alone, so it is a look-up table.

    Attributes
    ----------
    bins
        Each voxel's place in the tables.
    tables
        (components, bins), each scaled to a range of 1, so that equation 11 is a comparison with tau.
    chosen
        The index of the tumour component.
    """

    bins: NDArray
    tables: NDArray
    scores: tuple[Score, ...]
    chosen: int

    def threshold(self, tau: float, component: int | None = None) -> NDArray[np.bool_]:
        """Step 5, equation 11: mark the bins in which a component, by default the chosen one, reaches tau."""
        return self.tables[self.chosen if component is None else component] >= tau

    def fold(self, table: NDArray) -> NDArray:
        """Step 6: turn a value for each bin back into an image."""
        return table[self.bins]


def factorise(image: NDArray, parameters: PetParameters, bin_count: int = 2048) -> Factorisation:
    """Run steps 1 to 4 of Algorithm 1. The result's `threshold` and `fold` are steps 5 and 6.

    Parameters
    ----------
    image
        Finite and non-negative with a positive maximum, and upright: predictability runs along its last axis.
    parameters
        D, M and alpha are used.
    bin_count
        Intensities are rounded to this many levels, and NMU runs on the levels weighted by their counts.
    """
    unfolded = unfold(image, bin_count)
    counts = np.bincount(unfolded, minlength=bin_count).astype(float)
    channels = map_to_powers(np.linspace(0, 1, bin_count), parameters.order)
    sources = separate_sources(channels, counts, parameters.component_count)
    ranges = np.ptp(sources, axis=1, keepdims=True)
    tables = sources / np.where(ranges > 1e-7, ranges, 1)

    # The first component is the mapping's constant channel, which is never the tumour and sets no scale.
    predictabilities = _share_of_largest([0, *predictability(tables[1:], unfolded)])
    entropies = _share_of_largest([0, *(entropy(source, counts) for source in sources[1:])])
    hollowness = 1 - np.array([0, *np.maximum(tables[1:, -1] - tables[1:, 0], 0)])
    complexities = complexity(predictabilities, entropies, hollowness, parameters.alpha)
    scores = tuple(Score(*row) for row in np.column_stack([predictabilities, entropies, complexities]).tolist())
    return Factorisation(unfolded.reshape(image.shape), tables, scores, int(complexities.argmin()))


def unfold(image: NDArray, bin_count: int) -> NDArray[np.intp]:
    """Step 1: unfold an image into a vector, rounded to levels from zero to its maximum.

    >>> unfold(np.array([[[0.0, 2.1], [3.9, 8.0]]]), bin_count=5).tolist()
    [0, 1, 2, 4]
    """
    return (image * np.float32((bin_count - 1) / image.max()) + np.float32(0.5)).astype(np.intp).ravel()


def map_to_powers(intensities: NDArray, order: int) -> NDArray:
    """Step 2, equation 3: map each intensity x to the column (1, x, ..., x^D).

    >>> map_to_powers(np.array([0.5, 1.0]), order=2).tolist()
    [[1.0, 1.0], [0.5, 1.0], [0.25, 1.0]]
    """
    return intensities ** np.arange(order + 1)[:, None]


def separate_sources(channels: NDArray, counts: NDArray, component_count: int) -> NDArray[np.float32]:
    """Step 3, equation 8: extract sources (components, bins) by NMU. Those of empty bins are interpolated."""
    used = np.flatnonzero(counts)
    sources = underapproximate(channels[:, used], counts[used], component_count)
    return np.array([np.interp(np.arange(len(counts)), used, source) for source in sources], np.float32)


def complexity(predictabilities: NDArray, entropies: NDArray, hollowness: NDArray, alpha: float) -> NDArray:
    """Step 4, equation 10: score the components, of which the lowest is the tumour.

    As published, the equation adds the entropy, and so chooses a nearly empty component on real scans. Here entropy
    counts in a component's favour, and hollowness against it.
    """
    weighed = alpha * (1 - predictabilities) + (1 - alpha) * (1 - entropies)
    return (weighed + HOLLOW_PENALTY * hollowness) / (1 + HOLLOW_PENALTY)


def predictability(tables: NDArray, unfolded: NDArray) -> NDArray:
    """Equation 9: give each component the log ratio of long-term to short-term squared prediction error.

    As in Stone (2001), the short-term weights halve with each step back and the long-term ones are all but equal.
    """
    if len(unfolded) < LARGEST_SHIFT:
        return np.zeros(len(tables))
    runs = np.lib.stride_tricks.sliding_window_view(unfolded, LARGEST_SHIFT)
    runs = np.ascontiguousarray(runs[np.linspace(0, len(runs) - 1, min(len(runs), SCORED_VOXELS)).astype(int)])
    short = 2.0 ** np.arange(LARGEST_SHIFT - 1)
    past = np.column_stack([np.full(len(short), 1 / len(short)), short / short.sum()])
    filters = np.vstack([past, [-1, -1]]).astype(np.float32)
    errors = np.array([np.square(table[runs] @ filters).T.sum(axis=1) for table in tables]) + 1e-20
    return np.log(errors[:, 0] / errors[:, 1])


def entropy(table: NDArray, counts: NDArray) -> float:
    """Give the H of equation 10: entropy in bits over 256 equal steps from 0 to 1, as MATLAB's `entropy` has it."""
    shares = np.bincount(np.round(255 * np.minimum(table, 1)).astype(int), counts) / counts.sum()
    shares = shares[shares > 0]
    return float(-shares @ np.log2(shares))


def _share_of_largest(values: list[float]) -> NDArray:
    return np.maximum(values, 0) / max(*values, 1e-12)
