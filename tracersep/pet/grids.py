"""Working copies of part of a scan, and the few operations on masks that the methods share."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.volume import Volume


def uptake(block: Volume, voxel_mm: float = 0.0) -> Volume:
    """A float32 copy without NaN or negative voxels, averaged in whole voxels to about the size given."""
    array = np.array(block.array, np.float32, order="C")
    array[~((array > 0) & (array < np.inf))] = 0
    factors = coarsening(block, voxel_mm)
    for axis, factor in enumerate(factors):
        if factor > 1:
            lines = np.moveaxis(array, axis, 0)
            starts = np.arange(0, len(lines), factor)
            total = sum(lines.take(starts + step, axis=0, mode="clip") for step in range(factor))
            array = np.moveaxis(total / np.float32(factor), 0, axis)
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, 2::-1] = block.axes_mm * factors
    ijk_to_ras[:3, 3] = block.to_ras((factors - 1) / 2)
    return Volume(np.ascontiguousarray(array), ijk_to_ras, block.units)


def coarsening(grid: Volume, voxel_mm: float) -> NDArray[np.int_]:
    """How many voxels along each axis come nearest to a size."""
    return np.maximum(np.round(voxel_mm / grid.spacing_mm + 1e-3), 1).astype(int)


def refined(array: NDArray, factors: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Values of an averaged copy, interpolated linearly back to the voxels that it was made from."""
    for axis in np.flatnonzero(factors > 1):
        place = np.clip((np.arange(shape[axis]) + 0.5) / factors[axis] - 0.5, 0, array.shape[axis] - 1)
        below = place.astype(int)
        weight = np.expand_dims((place - below).astype(np.float32), tuple({0, 1, 2} - {axis}))
        array = array.take(below, axis) * (1 - weight) + array.take(below + 1, axis, mode="clip") * weight
    return array


def voxel_at(grid: Volume, ras: ArrayLike) -> tuple[int, ...]:
    """The index of the voxel nearest to a point."""
    return tuple(np.clip(np.floor(grid.to_index(ras) + 0.501), 0, np.array(grid.array.shape) - 1).astype(int).tolist())


def hottest(image: NDArray, mask: NDArray) -> tuple[int, ...]:
    return tuple(int(index) for index in np.unravel_index(np.where(mask, image, -1).argmax(), image.shape))


def part_at(mask: NDArray, index: tuple[int, ...]) -> NDArray[np.bool_]:
    """The connected part of a mask that holds a voxel; empty if the mask does not."""
    parts = ndimage.label(mask)[0]
    return (parts == parts[index]) & mask


def grown(mask: NDArray, steps: ArrayLike) -> NDArray[np.bool_]:
    """The mask dilated by a number of voxels along each axis. The corners are cut, so that it is nearly a ball."""
    steps = np.broadcast_to(steps, 3)
    for step in range(steps.max()):
        source, mask = mask, mask.copy()
        for axis in np.flatnonzero(steps > step):
            lines, old = np.moveaxis(mask, axis, 0), np.moveaxis(mask.copy() if step % 3 == 1 else source, axis, 0)
            lines[1:] |= old[:-1]
            lines[:-1] |= old[1:]
    return mask


def enclosed(mask: NDArray, axis_count: int = 2) -> NDArray[np.bool_]:
    """The mask, and the voxels that have it on both sides along at least this many axes."""
    votes = np.zeros(mask.shape, np.uint8)
    for axis, size in enumerate(mask.shape):
        place = np.expand_dims(np.arange(size, dtype=np.int16), tuple({0, 1, 2} - {axis}))
        first = np.where(mask.any(axis, keepdims=True), mask.argmax(axis, keepdims=True), size)
        last = size - 1 - np.flip(mask, axis).argmax(axis, keepdims=True)
        votes += (place >= first.astype(np.int16)) & (place <= last.astype(np.int16))
    return votes >= axis_count
