"""A lesion's neighbourhood as local contrast, and the settling of a mask drawn on it.

TNNMU assumes that a tissue has one uptake. A real lesion is hotter in one part than another, and borders lung on one
side and mediastinum on the other. As contrast, it is 1 throughout and all of its surroundings are 0.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.pet.grids import coarsening, enclosed, grown, refined, uptake
from tracersep.volume import Volume

EDGE = 0.41
"""The contrast at a lesion's true edge. It is under a half because the edge curves and the level is a noisy maximum."""
SMOOTHING_MM = 1.7
BLUR_MM = 7.0
"""About a scanner's resolution: how far a lesion's uptake spills, and so how far its boundary may move in one round."""
LEVEL_MM = 6.5
"""The lesion's local level is its highest uptake within this distance."""
DOUBT = 0.1
"""Where lesion and background differ by less than this share of the lesion's uptake, the rough extent decides."""
ROUNDS = 2
CLEFT_MM = 11.0
"""Gaps in the rim of a lesion are closed by a ball of this radius."""
WORKING_VOXELS = 60_000


def working_mm(grid: Volume) -> float:
    """The voxel size to work at. Detail finer than half of a scanner's resolution costs time and adds nothing."""
    return float(np.clip(np.cbrt(1000 * grid.voxel_ml * grid.array.size / WORKING_VOXELS), 2.0, 3.5))


def local_contrast(image: Volume, extent: NDArray, allowed: NDArray) -> NDArray:
    """Each voxel's place between the local background (0) and the lesion's local level (1).

    Parameters
    ----------
    extent
        The lesion's active part, roughly. The contrast is 0 away from it.
    allowed
        Where the lesion may be. Hot neighbours are not, and do not count as background either.
    """
    voxel_mm = working_mm(image)
    coarse = uptake(image, voxel_mm)
    extent, clear = uptake(image.like(extent), voxel_mm).array, uptake(image.like(allowed), voxel_mm).array > 0
    extent = extent >= extent.max() / 2
    values = ndimage.gaussian_filter(coarse.array / coarse.array.max(), SMOOTHING_MM / coarse.spacing_mm)
    for _ in range(ROUNDS):
        contrast = _contrast(values, coarse.spacing_mm, extent, clear)
        if (contrast >= EDGE).any():
            extent = contrast >= EDGE
    return refined(contrast, coarsening(image, voxel_mm), image.array.shape)


def _contrast(image: NDArray, spacing_mm: NDArray, extent: NDArray, clear: NDArray) -> NDArray:
    near = grown(enclosed(extent), _steps(BLUR_MM, spacing_mm))
    background = _local_mean(image, clear & ~near, BLUR_MM / spacing_mm)
    tops = ndimage.maximum_filter(image * extent, 2 * _steps(LEVEL_MM, spacing_mm) + 1)
    level = _local_mean(tops, extent, LEVEL_MM / spacing_mm)
    doubt = DOUBT * np.median(tops[extent]) + 1e-9
    contrast = (image - background + np.float32(2 * EDGE * doubt) * extent) / (
        np.maximum(level - background, 0) + doubt
    )
    return contrast * (near & clear)


def _local_mean(image: NDArray, mask: NDArray, sigma: NDArray) -> NDArray:
    """The mean of the mask's voxels near each voxel; far from them, the mean of them all."""
    weight = mask.astype(np.float32)
    total, weight = (ndimage.gaussian_filter(each, sigma, truncate=2.5) for each in (image * weight, weight))
    return (total + (1e-3 * image[mask].mean() if mask.any() else 0)) / (weight + 1e-3)


def _steps(distance_mm: float, spacing_mm: NDArray) -> NDArray[np.int_]:
    return np.maximum(np.round(distance_mm / spacing_mm + 1e-3), 1).astype(int)


def settled(mask: Volume, extent: NDArray, include_core: bool) -> NDArray[np.bool_]:
    """The parts of a thresholded mask that belong to the lesion, and if wished, the cold core that they surround."""
    factors = coarsening(mask, working_mm(mask))
    centres = np.ix_(*map(_block_centres, mask.array.shape, factors))
    coarse = mask.array[centres]
    parts, count = ndimage.label(coarse)
    coarse &= (np.bincount(parts[extent[centres]], minlength=count + 1) > 0)[parts]
    if include_core:
        steps = _steps(CLEFT_MM, mask.spacing_mm * factors)
        padded = np.pad(enclosed(coarse), np.column_stack([steps, steps]))
        coarse = ~grown(~grown(padded, steps), steps)[tuple(slice(step, -step) for step in steps)]
    share = refined(coarse.astype(np.float32), factors, mask.array.shape)
    return (mask.array & (share > 0)) | (share > 0.99)


def _block_centres(size: int, factor: int) -> NDArray[np.int_]:
    return np.minimum(np.arange(0, size, factor) + factor // 2, size - 1)
