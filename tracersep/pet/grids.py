"""Working copies of part of a scan, and the few operations on masks that the methods share."""

from collections.abc import Callable, Sequence
from functools import partial, wraps

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import bounding_box
from tracersep.smoothing import gaussian_matrix
from tracersep.volume import Volume, finite_copy

Morphology = Callable[[NDArray, ArrayLike], NDArray[np.bool_]]

CACHED_VOXELS = 400_000
"""A large array is averaged in slabs of this size, which stay in the processor's cache."""
BAND_ROWS = 16
LARGE_MASK = 100_000
"""From this many voxels, it pays to work only round what a mask holds."""


def uptake(block: Volume, voxel_mm: float = 0.0, of: Callable[[NDArray], NDArray] = np.asarray) -> Volume:
    """Give a float32 copy without NaN or negative voxels, averaged in whole voxels to about the size given.

    `of` converts the values first, a slab at a time.
    """
    factors = steps(voxel_mm, block.spacing_mm)
    array = np.empty(-(-np.array(block.array.shape) // factors), np.float32)
    step = 1 + CACHED_VOXELS // (factors[0] * max(block.array[:1].size, 1))
    with np.errstate(invalid="ignore"):
        for start in range(0, len(array), step):
            slab = of(block.array[start * factors[0] : (start + step) * factors[0]])
            means = averaged(slab, factors)
            means = means if np.isfinite(means).all() else averaged(finite_copy(slab), factors)
            np.maximum(means, 0, out=array[start : start + step])
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, 2::-1] = block.axes_mm * factors
    ijk_to_ras[:3, 3] = block.to_ras((factors - 1) / 2)
    return Volume(array, ijk_to_ras)


def steps(distance_mm: float, spacing_mm: NDArray) -> NDArray[np.int_]:
    """How many voxels along each axis come nearest to a distance; at least one."""
    return np.maximum(np.rint(distance_mm / spacing_mm + 1e-3), 1).astype(int)


def averaged(array: NDArray, factors: NDArray) -> NDArray[np.float32]:
    """Give the means of blocks of voxels. The last block along an axis may be short."""
    for axis in np.flatnonzero(factors > 1):
        lines, factor = array.swapaxes(axis, 0), int(factors[axis])
        total = lines[::factor].astype(np.float32)
        for start in range(1, factor):
            total[: len(lines[start::factor])] += lines[start::factor]
        total[-1:] *= np.float32(factor / (len(lines) % factor or factor))
        array = np.divide(total, factor, out=total).swapaxes(0, axis)
    return np.ascontiguousarray(array, np.float32)


def refined(array: NDArray, factors: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Values of an averaged copy, interpolated linearly back to the voxels that it was made from."""
    for axis in np.flatnonzero(factors > 1)[::-1]:
        place = np.clip((np.arange(shape[axis]) + 0.5) / factors[axis] - 0.5, 0, array.shape[axis] - 1)
        below = place.astype(int)
        weight = (place - below).astype(np.float32).reshape(-1, 1, 1).swapaxes(0, axis)
        array = array.take(below, axis) * (1 - weight) + array.take(below + 1, axis, mode="clip") * weight
    return array


def resampled(image: Volume, grid: Volume, order: int = 1, mode: str = "constant", beyond: float = 0.0) -> NDArray:
    """Interpolate an image at the voxels of another grid. `order`, `mode` and the value `beyond` it are as in scipy."""
    matrix, first = np.linalg.solve(image.axes_mm, grid.axes_mm), image.to_index(grid.to_ras([0, 0, 0]))
    if (order, mode) == (1, "constant") and np.allclose(matrix, np.diag(np.diag(matrix)), rtol=0, atol=1e-9):
        return _resampled_by_axis(image.array, first, np.diag(matrix), grid.array.shape, beyond)
    return ndimage.affine_transform(image.array, matrix, first, grid.array.shape, order=order, mode=mode, cval=beyond)


def _resampled_by_axis(array: NDArray, first: NDArray, step: NDArray, shape: Sequence[int], beyond: float) -> NDArray:
    """Interpolate finite values linearly between parallel grids, ten times as quickly as scipy."""
    places = [first[axis] + step[axis] * np.arange(shape[axis]) for axis in range(3)]
    distances = (np.abs(places[axis][:, None] - np.arange(array.shape[axis])) for axis in range(3))
    result = weighted(array, *((1 - each).clip(0).astype(np.float32) for each in distances))
    for axis, place in enumerate(places):
        result.swapaxes(axis, 0)[(place < 0) | (place > array.shape[axis] - 1)] = beyond
    return result


def smoothed(blocks: NDArray, sigma: NDArray) -> NDArray[np.float32]:
    """Apply a Gaussian filter to the last three axes."""
    matrices = map(partial(gaussian_matrix, truncate=2.5, dtype=np.float32), blocks.shape[-3:], sigma.tolist())
    return weighted(blocks, *matrices)


def weighted(blocks: NDArray, slices: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    """Multiply each of the last three axes by a matrix of weights, (new, old), that lie near its diagonal."""
    if blocks.size < CACHED_VOXELS or blocks.ndim > 3:
        planes = rows @ (blocks @ columns.T)
        shape = *blocks.shape[:-3], len(slices), len(rows), len(columns)
        return (slices @ planes.reshape(*planes.shape[:-2], -1)).reshape(shape)
    result = np.empty((len(slices), len(rows), len(columns)), np.result_type(blocks, slices))
    across, down = _bands(columns), _bands(rows)
    for new, old, weights in _bands(slices):  # a slab at a time, which stays in the processor's cache
        slab = np.tensordot(weights, blocks[old], 1)
        lines = np.empty((len(slab), len(rows), slab.shape[2]), slab.dtype)
        for kept, used, band in down:
            np.matmul(band, slab[:, used], out=lines[:, kept])
        lines, out = lines.reshape(-1, slab.shape[2]), result[new].reshape(-1, len(columns))
        for kept, used, band in across:
            np.matmul(lines[:, used], band.T, out=out[:, kept])
    return result


def _bands(matrix: NDArray) -> list[tuple[slice, slice, NDArray]]:
    """Cut a matrix into runs of rows, each without the columns that hold only zeros."""
    runs = [slice(start, start + BAND_ROWS) for start in range(0, len(matrix), BAND_ROWS)]
    columns = [bounding_box(matrix[run])[1] for run in runs]
    return [(run, used, matrix[run, used].copy()) for run, used in zip(runs, columns, strict=True)]


def with_margin(array: NDArray, widths: Sequence[int], value: float) -> NDArray:
    """Pad both ends of each axis with a value. On a small lesion, `np.pad` takes ten times as long."""
    padded = np.full([size + 2 * width for size, width in zip(array.shape, widths, strict=True)], value, array.dtype)
    padded[tuple(slice(width, width + size) for size, width in zip(array.shape, widths, strict=True))] = array
    return padded


def voxel_at(grid: Volume, ras: ArrayLike) -> tuple[int, ...]:
    """Give the index of the voxel nearest to a point."""
    return tuple(np.clip(np.floor(grid.to_index(ras) + 0.501), 0, np.array(grid.array.shape) - 1).astype(int).tolist())


def hottest(image: NDArray, mask: ArrayLike = True) -> tuple[int, ...]:
    return tuple(int(index) for index in np.unravel_index(np.where(mask, image, -1).argmax(), image.shape))


def _round_contents(operation: Morphology) -> Morphology:
    """Let an operation that reaches so many voxels beyond a mask skip the rest of a large array."""

    @wraps(operation)
    def cropped(mask: NDArray, voxels: ArrayLike) -> NDArray[np.bool_]:
        if mask.size < LARGE_MASK:
            return operation(mask, voxels)
        reach, result = int(np.max(voxels)) + 1, np.zeros(mask.shape, bool)
        box = tuple(slice(max(side.start - reach, 0), side.stop + reach) for side in bounding_box(mask))
        result[box] = operation(mask[box], voxels)
        return result

    return cropped


@_round_contents
def dilate(mask: NDArray, voxels: ArrayLike) -> NDArray[np.bool_]:
    """Dilate a mask by a number of voxels along each axis. The corners are cut, so that it is nearly a ball."""
    counts, (slices, rows, columns) = np.full(3, voxels).tolist(), mask.shape
    padded = np.zeros((slices, rows + counts[1], columns + counts[2]), bool)
    padded[:, :rows, :columns] = mask
    line = padded.ravel()  # shifted as one line, which is three times as quick; the padding keeps its rows apart
    for step in range(max(counts)):
        source = line.copy()
        for stride, count in zip(padded.strides, counts, strict=True):
            if count > step:
                old = line.copy() if step % 3 == 1 else source
                line[stride:] |= old[:-stride]
                line[:-stride] |= old[stride:]
    return padded[:, :rows, :columns].copy()


@_round_contents
def close(mask: NDArray, voxels: ArrayLike) -> NDArray[np.bool_]:
    """Close the gaps and hollows of a mask that are narrower than twice this many voxels."""
    return ~dilate(~dilate(mask, voxels), voxels)


def fill_holes(mask: NDArray, axis_count: int = 2) -> NDArray[np.bool_]:
    """Add to a mask the voxels that have it on both sides along at least this many axes."""
    votes = np.zeros(mask.shape, np.uint8)
    for axis, size in enumerate(mask.shape):
        lines, places = mask.swapaxes(axis, 0).copy(), np.arange(1, size + 1, dtype=np.int16)[:, None, None]
        before_last, after_first = ((lines * each).max(axis=0) >= each for each in (places, places[::-1]))
        votes.swapaxes(axis, 0)[...] += before_last & after_first
    return votes >= axis_count
