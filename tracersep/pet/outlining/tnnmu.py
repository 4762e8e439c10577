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

    def select(self, tau: float, component: int | None = None) -> NDArray[np.bool_]:
        """Step 5: the bins in which a component, by default the chosen one, reaches tau. Step 6 is to look them up."""
        return self.tables[self.chosen if component is None else component] >= tau


def factorise(
    image: NDArray, parameters: PetParameters, bin_count: int = 2048, weights: NDArray | None = None
) -> Factorisation:
    """Steps 1 to 4: unfold, map to powers, factorise, and choose the tumour component.

    Parameters
    ----------
    image
        Finite and non-negative with a positive maximum, and upright: predictability runs along its last axis.
    parameters
        D, M and alpha are used.
    bin_count
        Intensities are rounded to this many levels, and NMU runs on the levels weighted by their counts.
    weights
        How much each voxel counts, if not all alike.
    """
    bins = (image * np.float32((bin_count - 1) / image.max()) + np.float32(0.5)).astype(np.intp)
    counts = np.bincount(bins.ravel(), None if weights is None else weights.ravel(), bin_count).astype(float)
    used = np.flatnonzero(counts)
    powers = (used / (bin_count - 1)) ** np.arange(parameters.order + 1)[:, None]
    sources = underapproximate(powers, counts[used], parameters.component_count)
    sources = np.array([np.interp(np.arange(bin_count), used, source) for source in sources], np.float32)
    ranges = np.ptp(sources, axis=1, keepdims=True)
    tables = sources / np.where(ranges > 1e-7, ranges, 1)

    # The first component is the mapping's constant channel, which is never the tumour and sets no scale.
    predictability = _share_of_largest([0, *_predictability(tables[1:], bins.ravel())])
    entropy = _share_of_largest([0, *(_entropy(source, counts) for source in sources[1:])])
    hollowness = 1 - np.array([0, *np.maximum(tables[1:, -1] - tables[1:, 0], 0)])
    # Equation 10 adds the entropy, and so chooses a nearly empty component on real scans. Here it counts in favour.
    complexity = parameters.alpha * (1 - predictability) + (1 - parameters.alpha) * (1 - entropy)
    complexity = (complexity + HOLLOW_PENALTY * hollowness) / (1 + HOLLOW_PENALTY)
    scores = tuple(Score(*row) for row in np.column_stack([predictability, entropy, complexity]).tolist())
    return Factorisation(bins, tables, scores, int(complexity.argmin()))


def _predictability(tables: NDArray, unfolded: NDArray) -> NDArray:
    """Equation 9 for each component: the log ratio of long-term to short-term squared prediction error.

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


def _entropy(table: NDArray, counts: NDArray) -> float:
    """Entropy in bits over 256 equal steps from 0 to 1, as MATLAB's `entropy` has it."""
    shares = np.bincount(np.round(255 * np.minimum(table, 1)).astype(int), counts) / counts.sum()
    shares = shares[shares > 0]
    return float(-shares @ np.log2(shares))


def _share_of_largest(values: list[float]) -> NDArray:
    return np.maximum(values, 0) / max(*values, 1e-12)
