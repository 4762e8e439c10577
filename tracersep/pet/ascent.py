"""Steepest ascent, which divides an image into watershed basins."""

from functools import reduce
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tracersep.pet.grids import with_margin

_OFFSETS = np.array(list(product((-1, 0, 1), repeat=3)))
_FACES = _OFFSETS[np.abs(_OFFSETS).sum(axis=1) == 1]


def local_maxima(image: NDArray, mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Give each voxel of the mask, in array order, the flat index of the summit that steepest ascent leads to."""
    voxels, uphill, _ = ranked(image, mask)
    return voxels[roots(uphill)][np.argsort(voxels)]


def ranked(image: NDArray, mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.int32]]:
    """Give the mask's flat indices from the highest value down, and the ranks of their neighbours.

    Those are the highest of the 27 round each voxel, and the six (6, voxels) with which it shares a face.
    """
    voxels = np.flatnonzero(mask)
    order = np.argsort(-image.ravel()[voxels], kind="stable")
    ranks = np.full(np.add(image.shape, 2), len(voxels), np.int32)
    padded, line = np.flatnonzero(with_margin(mask, (1, 1, 1), False)), ranks.ravel()
    line[padded[order]] = np.arange(len(voxels))
    steps, faces = (each @ ranks.strides // ranks.itemsize for each in (_OFFSETS, _FACES))
    uphill = reduce(np.minimum, (line.take(padded + step) for step in steps))
    return voxels[order], uphill[order], line.take(padded[order] + faces[:, None])


def roots(parents: NDArray) -> NDArray[np.intp]:
    """Follow each element's parents to the end."""
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents.astype(np.intp)
