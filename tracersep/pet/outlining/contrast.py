"""A lesion's neighbourhood as local contrast, and the settling of a mask drawn on it.

TNNMU assumes that a tissue has one uptake. A real lesion is hotter in one part than another, and borders lung on one
side and mediastinum on the other. As contrast, it is 1 throughout and all of its surroundings are 0.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.pet.grids import dilate, fill_holes, steps
from tracersep.volume import Volume

EDGE = 0.4
"""The contrast at a lesion's true edge. It is under a half because the edge curves and the level is a noisy maximum."""
SMOOTHING_MM = 1.9
BLUR_MM = 7.0
"""About a scanner's resolution: how far a lesion's uptake spills, and so how far its boundary may move in one round."""
LEVEL_MM = 6.5
"""The lesion's local level is its highest uptake within this distance."""
HOT_SPOT = 1.5
"""The level is held to this many times its median, or a hot spot would dent the boundary next to it."""
DOUBT = 0.1
"""Where lesion and background differ by less than this share of the lesion's uptake, the rough extent decides."""
PLAIN_EDGE = 8.0
"""Where the lesion is this many times its background, as against lung, a tight extent does not hold its edge back."""
ROUNDS = 2
CLEFT_MM = 11.0
"""Gaps in the rim of a lesion are closed by a ball of this radius."""
WORKING_GRID, SKETCH_GRID = (60_000, 3.5), (15_000, 5.5)
"""The voxels that a neighbourhood is averaged down to, and their largest size in mm. Most sketches are of organs."""


def working_factors(grid: Volume, is_sketch: bool) -> NDArray[np.int_]:
    """How many voxels to average along each axis. Detail under half a scanner's resolution costs time for nothing."""
    voxels, largest_mm = SKETCH_GRID if is_sketch else WORKING_GRID
    voxel_mm = np.clip(np.cbrt(1000 * grid.voxel_ml * grid.array.size / voxels), 2.0, largest_mm)
    return steps(voxel_mm, grid.spacing_mm)


def local_contrast(image: NDArray, spacing_mm: NDArray, extent: NDArray, allowed: NDArray) -> NDArray:
    """Each voxel's place between the local background (0) and the lesion's local level (1).

    Parameters
    ----------
    extent
        The lesion's active part, roughly. The contrast is 0 away from it.
    allowed
        Where the lesion may be. Hot neighbours are not, and do not count as background either.
    """
    image = ndimage.gaussian_filter(image / image.max(), SMOOTHING_MM / spacing_mm)
    for _ in range(ROUNDS):
        contrast = _contrast(image, spacing_mm, extent, allowed)
        if (contrast >= EDGE).any():
            extent = contrast >= EDGE
    return contrast


def _contrast(image: NDArray, spacing_mm: NDArray, extent: NDArray, allowed: NDArray) -> NDArray:
    near = dilate(fill_holes(extent), steps(BLUR_MM, spacing_mm))
    background = _local_mean(image, allowed & ~near, BLUR_MM / spacing_mm)
    tops = ndimage.maximum_filter(image * extent, 2 * steps(LEVEL_MM, spacing_mm) + 1)
    typical = np.median(tops[extent])
    level = _local_mean(np.minimum(tops, HOT_SPOT * typical), extent, LEVEL_MM / spacing_mm)
    doubt = DOUBT * typical + 1e-9
    favoured = extent | (level > PLAIN_EDGE * background)
    contrast = (image - background + np.float32(2 * EDGE * doubt) * favoured) / (
        np.maximum(level - background, 0) + doubt
    )
    return contrast * (near & allowed)


def _local_mean(image: NDArray, mask: NDArray, sigma: NDArray) -> NDArray:
    """Give the mean of the mask's voxels near each voxel; far from them, the mean of them all."""
    weight = mask.astype(np.float32)
    total, weight = (ndimage.gaussian_filter(each, sigma, truncate=2.5) for each in (image * weight, weight))
    return (total + (1e-3 * image[mask].mean() if mask.any() else 0)) / (weight + 1e-3)


def postprocess_mask(mask: NDArray, spacing_mm: NDArray, extent: NDArray, include_core: bool) -> NDArray[np.bool_]:
    """Keep the parts of a thresholded mask that touch the extent, and if wished, the cold core that they surround."""
    parts, count = ndimage.label(mask)
    mask = mask & (np.bincount(parts[extent], minlength=count + 1) > 0)[parts]
    if not include_core:
        return mask
    reach = steps(CLEFT_MM, spacing_mm)
    padded = np.pad(fill_holes(mask), np.column_stack([reach, reach]))
    return ~dilate(~dilate(padded, reach), reach)[tuple(slice(step, -step) for step in reach)]
