"""Find the factors that are only motion.

When the patient moves, an organ's factor gives way to a displaced copy. Such a copy's curve rises in a step, at a
moment when the whole picture changes as a shift would change it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

STEP = 0.4
"""The share of its peak by which a copy's curve rises, within two frames, above all that it was before."""
MOST_GAINED = 0.25
"""A move changes the whole picture's activity by less than this share."""
EXPLAINED = 0.4
"""The share of the picture's change that a shift must explain. Of a still patient's it explains up to a quarter."""
SMALLEST_SHIFT_MM = 4.0
BLUR_MM = 7.0


def motion_factors(images: NDArray, curves: NDArray, spacing_mm: NDArray) -> tuple[int, ...]:
    """Return the indices of the displaced copies among factors (factor, k, j, i) with curves (factor, time)."""
    rises = curves[:, 2:] - np.maximum.accumulate(curves, axis=1)[:, :-2] > STEP * curves.max(axis=1, keepdims=True)
    total = images.sum(axis=(1, 2, 3)) @ curves
    rises &= np.abs(total[2:] - total[:-2]) < MOST_GAINED * total[:-2]
    moments = [t for t in np.flatnonzero(rises.any(axis=0)) if _is_shift(images, curves[:, [t, t + 2]], spacing_mm)]
    return tuple(np.flatnonzero(rises[:, moments].any(axis=1)).tolist())


def _is_shift(images: NDArray, before_and_after: NDArray, spacing_mm: NDArray) -> bool:
    """Regress the change in the picture on its slopes, which is what a small shift would give."""
    axes = np.flatnonzero(np.array(images.shape[1:]) > 1)
    pictures = np.tensordot(before_and_after.T.astype(np.float32), images, axes=1)
    before, after = (ndimage.gaussian_filter(each, BLUR_MM / spacing_mm[axes], axes=axes) for each in pictures)
    slopes = np.array([np.gradient((before + after) / 2, spacing_mm[axis], axis=axis).ravel() for axis in axes])
    change = (after - before).ravel().astype(float)
    pull = slopes @ change
    shift_mm = np.linalg.lstsq(slopes @ slopes.T, pull)[0]
    return bool(shift_mm @ pull > EXPLAINED * (change @ change) and np.linalg.norm(shift_mm) > SMALLEST_SHIFT_MM)
