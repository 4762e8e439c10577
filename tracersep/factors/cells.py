"""Join pixels into cells: small where there are many counts, and large where there are few.

A sum of pixels obeys the same factor model with the same curves, so the curves can be found on a thousand cells.
"""

import numpy as np
from numpy.typing import NDArray

FEWEST_CELLS = 800
VOXELS_PER_CELL = 100
"""Large 3-D studies get more cells, so that a small structure is not lost in its surroundings."""
MOST_CELLS = 8000


def group_voxels(magnitude: NDArray, wanted: int | None = None) -> NDArray[np.intp]:
    """Label the non-zero voxels of a (k, j, i) image, in storage order, by their cell.

    The grid is halved along each axis again and again, the block with the most counts first, until there are enough.
    """
    voxels = np.flatnonzero(magnitude)
    wanted = wanted or int(np.clip(len(voxels) // VOXELS_PER_CELL, FEWEST_CELLS, MOST_CELLS))
    if len(voxels) <= wanted:
        return np.arange(len(voxels))
    pyramid, gained = [magnitude], []
    while pyramid[-1].size > 1:
        gained.append(np.maximum(_halve((pyramid[-1] > 0).astype(np.int8)) - 1, 0).ravel())
        pyramid.append(_halve(pyramid[-1]))
    sums = np.concatenate([level.ravel() for level in pyramid[1:]])
    order = np.argsort(-sums)
    fullest_cell = sums[order[np.searchsorted(np.cumsum(np.concatenate(gained)[order]), wanted - 1)]]

    labels = np.zeros((1, 1, 1), np.int32)
    used = 1
    for parents, children in zip(pyramid[:0:-1], pyramid[-2::-1], strict=True):
        parent_of = np.ix_(*(np.arange(size) // 2 for size in children.shape))
        labels = labels[parent_of]
        fresh = (parents >= fullest_cell)[parent_of]
        labels[fresh] = used + np.arange(np.count_nonzero(fresh))
        used += int(np.count_nonzero(fresh))
    labels = labels.ravel()[voxels]
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def _halve(image: NDArray) -> NDArray:
    for axis, size in enumerate(image.shape):
        image = np.add.reduceat(image, np.arange(0, size, 2), axis=axis)
    return image


def neighbouring_cells(cell_of: NDArray, fitted: NDArray) -> NDArray[np.intp]:
    """Each pair of cells that touch, once, as an array (2, pair). `fitted` is the (k, j, i) mask of their voxels."""
    labels = np.full(fitted.shape, -1, np.int32)
    labels[fitted] = cell_of
    keys = []
    for axis in range(labels.ndim):
        lower, upper = labels.swapaxes(0, axis)[:-1], labels.swapaxes(0, axis)[1:]
        border = (lower != upper) & (lower >= 0) & (upper >= 0)
        keys.append(np.unique(lower[border].astype(np.intp) * len(cell_of) + upper[border]))
    return np.array(np.divmod(np.concatenate(keys), len(cell_of)))
