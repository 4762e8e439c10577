"""Steepest ascent, which divides an image into watershed basins."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

_OFFSETS = np.array(list(product((-1, 0, 1), repeat=3)))
FACES = np.abs(_OFFSETS).sum(axis=1) == 1
"""Which of the 27 neighbours share a face with a voxel."""


def local_maxima(image: NDArray, mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Give each voxel of the mask, in array order, the flat index of the summit that steepest ascent leads to."""
    voxels, neighbours = ranked(image, mask)
    return voxels[roots(neighbours.min(axis=0, initial=len(voxels)))][np.argsort(voxels)]


def ranked(image: NDArray, mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Give the mask's flat indices from the highest value down, and the ranks (27, voxels) of their neighbours."""
    voxels = np.flatnonzero(mask)
    order = np.argsort(-image.ravel()[voxels], kind="stable")
    ranks = np.full(np.add(image.shape, 2), len(voxels), np.int32)
    padded = np.flatnonzero(np.pad(mask, 1))
    ranks.ravel()[padded[order]] = np.arange(len(voxels))
    steps = _OFFSETS @ ranks.strides // ranks.itemsize
    return voxels[order], np.array([ranks.ravel()[padded + step][order] for step in steps])


def roots(parents: NDArray) -> NDArray[np.intp]:
    """Follow each element's parents to the end."""
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents.astype(np.intp)
