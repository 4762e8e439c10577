"""A CT on a grid about as coarse as a PET's, which is all that finding the anatomy needs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tracersep.progress import Progress
from tracersep.volume import Volume

HU = "HU"
AIR_HU = -1024
"""Lower values, and NaN, are padding outside the field of view."""
VOXEL_MM = 2.5
MARGIN_MM = 30.0
"""Kept beyond the PET's ends, for breathing."""

Slice = tuple[NDArray, float, float]
"""Stored values, with the slope and intercept that turn them into HU."""


def coverage(ct: Volume, pet: Volume) -> float:
    """Return the share of the PET's field of view, taken as a box in patient space, that lies within the CT's."""
    ours, theirs = pet.corners_ras(), ct.corners_ras()
    shared_mm = np.minimum(ours.max(axis=0), theirs.max(axis=0)) - np.maximum(ours.min(axis=0), theirs.min(axis=0))
    return float(np.prod(shared_mm.clip(0) / np.ptp(ours, axis=0)))


def is_tilted(grid: Volume) -> bool:
    cosines = grid.axes_mm / grid.spacing_mm
    return not np.allclose(cosines.T @ cosines, np.eye(3), atol=0.01)


def downsample(grid: Volume, pet: Volume, read_slice: Callable[[int], Slice], progress: Progress) -> Volume:
    """Read the slices beside the PET, one about every `VOXEL_MM`, and average their pixels in blocks of that size.

    The means are whole HU. Only one slice is held at its full size, and those that are passed over are never read.
    """
    steps = np.rint(VOXEL_MM / grid.spacing_mm).astype(int).clip(1, grid.array.shape)
    beside = grid.box_around(pet.corners_ras(), MARGIN_MM)[0]
    levels = range(beside.start, beside.stop, steps[0])
    rows, columns = grid.array.shape[1:] // steps[1:]
    voxels = np.empty((len(levels), rows, columns), np.int16)
    for done, level in enumerate(levels):
        progress(done / len(levels))
        stored, slope, intercept = read_slice(level)
        sums = _sum_rows(_sum_rows(stored, steps[1]).T, steps[2]).T
        sums *= np.float32(slope / steps[1:].prod())
        sums += np.float32(intercept)
        voxels[done] = np.minimum(np.fmax(sums, AIR_HU).round(), np.iinfo(np.int16).max)
    ijk_to_ras = grid.ijk_to_ras * [*steps[::-1], 1]
    ijk_to_ras[:3, 3] = grid.to_ras([beside.start, *(steps[1:] - 1) / 2])
    return Volume(voxels, ijk_to_ras, HU)


def _sum_rows(plane: NDArray, step: int) -> NDArray[np.float32]:
    """Add the rows up in runs of `step`, leaving out the remainder."""
    stop = len(plane) - len(plane) % step
    sums = plane[:stop:step].astype(np.float32)
    for start in range(1, step):
        sums += plane[start:stop:step]
    return sums
