"""The component tree of an image: its connected regions above every level, each nested in those below."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.pet.ascent import ranked, roots


@dataclass(frozen=True, eq=False)
class ComponentTree:
    """The watershed basins of an image, in an order in which every region is a run of neighbours.

    Attributes
    ----------
    voxels, heights
        Flat indices and values, basin by basin, each from its summit down.
    starts
        Where each basin starts among the voxels, and where the last one ends.
    passes
        The level at which each basin joins a higher summit, which is that at which it joins the one before it. It is 0
        where it never does, and after the last.
    """

    voxels: NDArray[np.intp]
    heights: NDArray
    starts: NDArray[np.intp]
    passes: NDArray

    @property
    def summits(self) -> NDArray[np.intp]:
        return self.voxels[self.starts[:-1]]

    def basin_of(self, voxel: int) -> int | None:
        """Find the basin that holds a flat index."""
        found = np.flatnonzero(self.voxels == voxel)
        return int(np.searchsorted(self.starts, found[0], "right")) - 1 if found.size else None

    def run(self, basin: int, level: float) -> tuple[int, int]:
        """Give the range of the basins that are connected to one above a level."""
        apart = self.passes <= level
        return basin - int(apart[basin::-1].argmax()), basin + 1 + int(apart[basin + 1 :].argmax())

    def region(self, run: tuple[int, int], level: float) -> NDArray[np.intp]:
        """Give the flat indices of a run's voxels above a level."""
        span = slice(self.starts[run[0]], self.starts[run[1]])
        return self.voxels[span][self.heights[span] > level]


def component_tree(image: NDArray, mask: NDArray[np.bool_]) -> ComponentTree:
    """Build the tree of the positive voxels in a mask, by merging basins from the highest pass down.

    >>> image = np.array([[[5.0, 2, 9, 6, 7, 1]]])
    >>> tree = component_tree(image, image > 0)
    >>> tree.summits.tolist(), tree.passes.tolist()
    ([2, 4, 0], [0.0, 6.0, 2.0, 0.0])
    >>> tree.region(tree.run(1, 5.5), 5.5).tolist()
    [2, 3, 4]
    """
    voxels, uphill, beside = ranked(image, mask)
    heights, ranks = image.ravel()[voxels], np.arange(len(voxels))
    tops = roots(uphill)
    count = int(np.count_nonzero(tops == ranks))
    basins = (np.cumsum(tops == ranks) - 1)[tops]

    faces = np.minimum(beside.T, ranks[:, None])
    rank, face = np.nonzero(basins[faces] != basins[:, None])
    pairs = np.sort([basins[rank], basins[faces[rank, face]]], axis=0)
    first = np.sort(np.unique(pairs[0] * count + pairs[1], return_index=True)[1])
    order, passes = _merge(count, heights[rank[first]], pairs[:, first])

    places = np.argsort(order)[basins]
    grouped = np.argsort(places, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(places, minlength=count)))
    return ComponentTree(voxels[grouped], heights[grouped], starts, np.append(passes[order], 0))


def _merge(count: int, levels: NDArray, pairs: NDArray) -> tuple[NDArray[np.intp], NDArray]:
    """Run Kruskal's algorithm. The lower of two summits, with all that has joined it, follows the higher."""
    parents, members, passes = list(range(count)), {basin: [basin] for basin in range(count)}, np.zeros(count)

    def root(basin: int) -> int:
        while parents[basin] != basin:
            parents[basin] = parents[parents[basin]]
            basin = parents[basin]
        return basin

    for level, one, other in zip(levels.tolist(), *pairs.tolist(), strict=True):
        higher, lower = sorted((root(one), root(other)))
        if higher != lower:
            parents[lower], passes[lower] = higher, level
            members[higher] += members.pop(lower)
    return np.array([basin for run in members.values() for basin in run], np.intp), passes
