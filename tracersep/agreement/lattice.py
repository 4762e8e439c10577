"""Masks on the voxels of a scan, continued past its edges, each no larger than what it holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import resample_mask, trimmed
from tracersep.volume import Box, Volume


@dataclass(frozen=True, eq=False)
class Patch:
    """A boolean block, and the scan's index of its first voxel."""

    first: NDArray[np.int_]
    array: NDArray[np.bool_]

    @property
    def stop(self) -> NDArray[np.int_]:
        return self.first + self.array.shape

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.array))

    def box_of(self, first: NDArray, stop: NDArray) -> Box:
        """Return the part of the array between these indices of the scan."""
        return tuple(map(slice, first - self.first, stop - self.first))

    def volume(self, grid: Volume) -> Volume:
        ijk_to_ras = grid.ijk_to_ras.astype(float)
        ijk_to_ras[:3, 3] = grid.to_ras(self.first)
        return Volume(self.array, ijk_to_ras)


def patch_of(mask: Volume, grid: Volume) -> Patch:
    """Resample a mask from any grid."""
    mask = trimmed(mask)
    if not mask.array.size:
        return Patch(np.zeros(3, int), np.zeros((0, 0, 0), bool))
    corners = grid.to_index(mask.corners_ras())
    first, last = np.floor(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)
    return Patch(first, resample_mask(mask, Patch(first, np.broadcast_to(False, last - first + 1)).volume(grid)))


def canvas(patches: Sequence[Patch], dtype: type = bool) -> Patch:
    """Make a block of zeros that would hold all the patches."""
    filled = [patch for patch in patches if patch.array.size]
    if not filled:
        return Patch(np.zeros(3, int), np.zeros((1, 1, 1), dtype))
    first, stop = np.min([each.first for each in filled], axis=0), np.max([each.stop for each in filled], axis=0)
    return Patch(first, np.zeros(stop - first, dtype))


def painted(block: Patch, patches: Sequence[Patch]) -> Patch:
    """Add the patches up on a blank copy of the block. A boolean block gets their union."""
    total = Patch(block.first, np.zeros_like(block.array))
    for patch in patches:
        if patch.array.size:
            total.array[total.box_of(patch.first, patch.stop)] += patch.array
    return total


def overlaps(rows: Sequence[Patch], columns: Sequence[Patch]) -> NDArray[np.int_]:
    """Count the voxels that each patch of the rows shares with each of the columns."""
    shared = np.zeros((len(rows), len(columns)), int)
    for row, column, first, stop in _meeting_boxes(rows, columns):
        one, other = rows[row], columns[column]
        shared[row, column] = np.count_nonzero(
            one.array[one.box_of(first, stop)] & other.array[other.box_of(first, stop)]
        )
    return shared


def _meeting_boxes(rows: Sequence[Patch], columns: Sequence[Patch]) -> Iterator[tuple[int, int, NDArray, NDArray]]:
    firsts, stops = (np.reshape([getattr(each, end) for each in columns], (-1, 3)) for end in ("first", "stop"))
    for row, patch in enumerate(rows):
        first, stop = np.maximum(patch.first, firsts), np.minimum(patch.stop, stops)
        for column in np.flatnonzero((stop > first).all(axis=1)).tolist():
            yield row, column, first[column], stop[column]
