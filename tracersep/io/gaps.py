"""Voxels without a value (NaN or infinite): padding round the body, but a false result within it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import trimmed
from tracersep.errors import InputError
from tracersep.volume import Volume

HOT = 2.0
"""Uptake of this many times the body's median may be a lesion or a kidney. The skin, where padding starts, has less."""
LARGEST_HOLE_ML = 1.0
"""A larger hole could hide a lesion."""
BODY_SHARE = 0.03
"""A trunk fills more of a slice than this, and a lesion that was cut out of its scan less."""
_REMEDY = "so nothing can be measured there. Export it again, or crop it to a part that is whole."


def fill_padding(scan: Volume) -> tuple[Volume, tuple[str, ...]]:
    """Zero the voxels that have no value, in place, and mark them `unscanned`. Gaps within the body are refused.

    >>> array = np.pad(np.ones((3, 3, 3)), 1, constant_values=np.nan)
    >>> scan, warnings = fill_padding(Volume(array, np.eye(4)))
    >>> int(scan.array.sum()), int(scan.unscanned.array.sum()), warnings
    (27, 98, ())
    """
    missing = _zero_missing(scan.array)
    # A blank sagittal plane may be the air between arm and trunk.
    stacks = (
        [scan.array] if missing is None else [scan.array, scan.upright().array, scan.upright().array.swapaxes(0, 1)]
    )
    if any(map(_has_blank_slices, stacks)):
        raise InputError(f"The image has slices without values (NaN or zero) within the body, {_REMEDY}")
    if missing is None:
        return scan, ()
    tissue = _tissue_level(scan.array)
    _refuse_cuts(scan.array, missing, tissue)
    holes = _count_holes(scan.array > tissue / 2, missing)
    if holes * scan.voxel_ml > LARGEST_HOLE_ML:
        raise InputError(f"The image has {holes:,} voxels without a value (NaN) inside the body, {_REMEDY}")
    warnings = (f"Voxels inside the body that have no value (NaN) were left out: {holes}.",) if holes else ()
    return replace(scan, unscanned=trimmed(scan.like(missing))), warnings


def fill_frame_padding(frames: NDArray) -> None:
    """Do the same for a dynamic study's frames, (time, k, j, i). Padding may move with the patient."""
    missing = _zero_missing(frames)
    if missing is not None:
        if missing.all(axis=(1, 2, 3)).any():
            raise InputError(f"The study has frames without values (NaN), {_REMEDY}")
        tissue = _tissue_level(frames)
        for frame, its_missing in zip(frames, missing, strict=True):
            _refuse_cuts(frame, its_missing, tissue)


def _zero_missing(array: NDArray) -> NDArray[np.bool_] | None:
    if array.dtype.kind != "f" or np.isfinite([array.min(), array.max()]).all():
        return None
    missing = ~np.isfinite(array)
    array[missing] = 0
    return missing


def _tissue_level(array: NDArray) -> float:
    """Estimate the median of what is not air, from a sample of the voxels."""
    from tracersep.pet.anatomy.chest import tissue_level

    sample = array.flat[:: array.size // 500_009 * 2 + 1]
    return tissue_level(sample) if (sample > 0).any() else 0.0


def _has_blank_slices(array: NDArray) -> bool:
    """Look for slices of zeros that a body runs on across: programs built on ITK turn NaN into zero."""
    filled = np.flatnonzero([plane[len(plane) // 2].any() or plane.any() for plane in array])
    sides = (array[filled[step : step + 2]] for step in np.flatnonzero(np.diff(filled) > 1))
    return any(pair.all(axis=0).mean() > BODY_SHARE for pair in sides)


def _refuse_cuts(array: NDArray, missing: NDArray, tissue: float) -> None:
    """Refuse a run of missing voxels that has measured ones at both ends, and two of high uptake at either."""
    for axis in range(3):
        lines, gaps = np.moveaxis(array, axis, -1), np.moveaxis(missing, axis, -1)
        *line, at = np.nonzero(gaps[..., 1:] != gaps[..., :-1])
        is_run = gaps[*line, at + 1][:-1] & ~np.diff(line).any(axis=0)
        hot = [lines[*line, np.clip(at + step, 0, lines.shape[-1] - 1)] > HOT * tissue for step in (-1, 0, 1, 2)]
        if (is_run & ((hot[0] & hot[1])[:-1] | (hot[2] & hot[3])[1:])).any():
            raise InputError(f"Voxels without a value (NaN) cut through a region of high uptake, {_REMEDY}")


def _count_holes(body: NDArray, missing: NDArray) -> int:
    """Count the missing voxels in parts that touch the body and do not reach the image's edge."""
    from scipy import ndimage

    parts = ndimage.label(missing)[0]
    touching, open_parts = set(), {0}
    for axis in range(3):
        lines, tissue = np.moveaxis(parts, axis, 0), np.moveaxis(body, axis, 0)
        touching.update(np.unique(lines[1:][tissue[:-1]]).tolist())
        open_parts.update(np.unique(lines[[0, -1]]).tolist())
    return int(np.isin(parts, list(touching - open_parts)).sum())
