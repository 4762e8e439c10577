"""The masks that an image holds: one for each label, or one soft mask cut at half its height."""

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import trimmed
from tracersep.errors import InputError
from tracersep.volume import Volume

MAX_LABELS = 255
FULL_SCALES = (1, 255)
OVERSHOOT = 1.3
"""Cubic interpolation rings up to this many times a mask's height."""
LEAST_SOFT_HEIGHT = 50
"""Whole numbers below this are labels, even where one is a thin rim round another."""
PLATEAU_VOXELS = 8
LEAST_SLOPING_SHARE = 0.9
MOST_SPREAD = 4.0
"""Blur keeps a mask's sum, which is at most 2.3 times its height times its half-height volume. A scan has far more."""


def split_labels(image: Volume) -> dict[int, Volume]:
    """Return each label's mask, cropped to what it holds. A soft mask has the one label 1.

    >>> def counts(row):
    ...     masks = split_labels(Volume(np.array([[row]]), np.eye(4)))
    ...     return {label: int(mask.array.sum()) for label, mask in masks.items()}
    >>> counts([0, 60, 200, 255, 255, 190, 50, 0])
    {1: 4}
    >>> counts([0, 60, 60, 60, 255, 255, 0, 0])
    {60: 3, 255: 2}
    """
    array = image.array
    values = np.unique(array[array != 0]).astype(float)
    if not values.size:
        return {}
    whole = np.allclose(values, np.rint(values), rtol=0, atol=1e-3) and np.abs(values).min() > 0.5
    if not whole and values[0] > 0 and values[-1] <= 1 + 1e-3:
        return {1: trimmed(image.like(_cut_at_half(array, 1)))}
    if values.size > 1 and (not whole or values[-1] >= LEAST_SOFT_HEIGHT) and _is_all_slopes(array, values[-1]):
        height = _full_height(array, values[-1])
        if height and array.sum(dtype=float) <= MOST_SPREAD * values[-1] * np.count_nonzero(array >= values[-1] / 2):
            return {1: trimmed(image.like(_cut_at_half(array, height)))}
    elif whole and values.size <= MAX_LABELS and values[0] > 0:
        return {round(value): trimmed(image.like(array == value)) for value in values}
    raise InputError(
        f"The contour file holds intensities, as a scan does. Give a mask with up to {MAX_LABELS} labels, which are "
        "whole numbers, and zero for the background. Resample labels by nearest neighbour."
    )


def _between(array: NDArray, top: float) -> NDArray[np.bool_]:
    return (array > 0.1 * top) & (array < 0.9 * top)


def _is_all_slopes(array: NDArray, top: float) -> bool:
    """Tell whether voxels of middling value have a higher neighbour, as in a soft mask. A label is flat within."""
    from scipy import ndimage

    between = _between(array, top)
    return bool(between.any() and (ndimage.maximum_filter(array, 3) > array)[between].mean() >= LEAST_SLOPING_SHARE)


def _full_height(array: NDArray, top: float) -> float | None:
    """Find the value that means wholly inside: a usual one, which a small mask may not reach, or a plateau's."""
    usual = next((scale for scale in FULL_SCALES if scale / 2 < top <= OVERSHOOT * scale), None)
    return usual or (top if top == 100 or np.count_nonzero(array >= 0.9999 * top) >= PLATEAU_VOXELS else None)


def _cut_at_half(array: NDArray, height: float) -> NDArray[np.bool_]:
    """Threshold. A shift by half a voxel leaves a layer at half height: to keep the volume, only one side gets it."""
    inside = array >= height / 2
    ties = np.abs(array - height / 2) <= height / 500
    if ties.sum() > _between(array, height).sum() / 10:
        index, padded = np.argwhere(ties) + 1, np.pad(array.astype(np.float32), 1)
        rises = [padded[*(index + step).T] - padded[*(index - step).T] for step in np.eye(3, dtype=int)]
        inside[ties] = np.dot([1, 0.7, 0.4], rises) >= 0
    return inside
