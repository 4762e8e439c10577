"""Dividing a coarse scan into hills of uptake."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.contour import part_at
from tracersep.pet.anatomy.coarse import VOXEL_MM
from tracersep.volume import Box

MARGIN = 5
"""Voxels kept round a focus, for looking at its surroundings."""
DISTINCT = 0.72
"""A summit is a hill of its own if every path to a higher one dips below this share of its height."""


@dataclass(frozen=True, eq=False)
class Focus:
    """A connected set of voxels: `mask`, within the block `box` of the coarse grid, and its hottest voxel.

    It `stands_alone` if that voxel is a local maximum of the scan, and not just the top of a slope that was cut off.
    """

    summit: tuple[int, ...]
    peak: float
    stands_alone: bool
    box: Box
    mask: NDArray[np.bool_]

    @classmethod
    def of(cls, image: NDArray, voxels: NDArray) -> "Focus":
        """The part of these voxels (flat indices) that is connected to the hottest of them."""
        index = np.array(np.unravel_index(voxels, image.shape))
        summit = index[:, image.flat[voxels].argmax()]
        starts = np.maximum(index.min(axis=1) - MARGIN, 0)
        stops = np.minimum(index.max(axis=1) + MARGIN + 1, image.shape)
        mask = np.zeros(stops - starts, bool)
        mask[tuple(index - starts[:, None])] = True
        box = tuple(map(slice, starts.tolist(), stops.tolist()))
        peak = float(image[tuple(summit)])
        neighbours = image[tuple(slice(max(place - 1, 0), place + 2) for place in summit)]
        return cls(tuple(summit), peak, bool(neighbours.max() <= peak), box, part_at(mask, tuple(summit - starts)))

    @property
    def volume_ml(self) -> float:
        return float(self.mask.sum()) * VOXEL_MM**3 / 1000

    def mean(self, array: NDArray) -> float:
        """The mean over its voxels of an array on the coarse grid: of a mask, the share of it that lies there."""
        return float(array[self.box][self.mask].mean())


def joined(image: NDArray, foci: list[Focus]) -> list[Focus]:
    """The foci, with those that touch made one."""
    if len(foci) < 2:
        return foci
    union = np.zeros(image.shape, bool)
    for focus in foci:
        union[focus.box] |= focus.mask
    parts, count = ndimage.label(union)
    voxels = np.flatnonzero(union)
    return [Focus.of(image, voxels[parts.flat[voxels] == label]) for label in range(1, count + 1)]


def local_maxima(image: NDArray, mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each voxel of the mask, in array order, the flat index of the summit that steepest ascent leads to."""
    voxels, order, neighbours = _ranked(image, mask)
    return _in_array_order(voxels[order][_roots(neighbours.min(axis=1))], order)


def watershed_basins(image: NDArray, mask: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """The mask's voxels as hills, highest first. Each is an array of flat indices, from its summit downwards.

    This is a watershed in which summits that are not `DISTINCT`, such as those of noise, join their neighbours.
    """
    voxels, order, neighbours = _ranked(image, mask)
    if not voxels.size:
        return []
    heights = image.ravel()[voxels[order]].tolist()
    parents = _roots(neighbours.min(axis=1))

    rank, column = np.nonzero(neighbours < np.arange(len(voxels))[:, None])
    here, there = parents[rank], parents[neighbours[rank, column]]
    crossing = np.flatnonzero(here != there)
    passes = crossing[np.sort(np.unique((here * len(voxels) + there)[crossing], return_index=True)[1])]
    merged = parents.tolist()
    for saddle, *pair in zip(rank[passes].tolist(), here[passes].tolist(), there[passes].tolist(), strict=True):
        higher, lower = sorted(_root(merged, summit) for summit in pair)
        if heights[saddle] > DISTINCT * heights[lower]:
            merged[lower] = higher

    owners = _roots(np.array(merged))
    grouped = np.argsort(owners, kind="stable")
    return np.split(voxels[order][grouped], np.flatnonzero(np.diff(owners[grouped])) + 1)


def _ranked(image: NDArray, mask: NDArray[np.bool_]) -> tuple[NDArray, NDArray, NDArray]:
    """The mask's flat indices; their order from the highest down; and in that order, their 27 neighbours' ranks."""
    voxels = np.flatnonzero(mask)
    order = np.argsort(-image.ravel()[voxels], kind="stable")
    ranks = np.full(np.add(image.shape, 2), len(voxels), np.int32)
    padded = np.flatnonzero(np.pad(mask, 1))[order]
    ranks.ravel()[padded] = np.arange(len(voxels))
    steps = np.array(list(product((-1, 0, 1), repeat=3))) @ ranks.strides // ranks.itemsize
    return voxels, order, ranks.ravel()[padded[:, None] + steps]


def _in_array_order(values: NDArray, order: NDArray) -> NDArray:
    result = np.empty_like(values)
    result[order] = values
    return result


def _roots(parents: NDArray) -> NDArray[np.intp]:
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents.astype(np.intp)


def _root(parents: list[int], index: int) -> int:
    while parents[index] != index:
        index = parents[index]
    return index
