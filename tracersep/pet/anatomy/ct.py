"""Body, lungs and bone from a CT, on the PET's coarse grid."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.pet.anatomy.chest import inside_skin
from tracersep.pet.anatomy.coarse import VOXEL_ML, VOXEL_MM, Mask
from tracersep.pet.grids import close, dilate, resampled, steps, uptake
from tracersep.volume import Volume

AIR_HU, BONE_HU = -400.0, 180.0
"""Half-way between lung and soft tissue; and above all soft tissue without contrast medium."""
GAS_HU = -950.0
"""Lung holds tissue, so on average it is denser than this. The gas in bowel and airways is not."""
LUNG_ML = 250.0
"""An aerated lung is larger than this, even in part."""
SAME_BODY = 0.8
"""The share of the CT's body that the PET's must hold, and the reverse, for them to be one patient in one pose."""


@dataclass(frozen=True, eq=False)
class CtAnatomy:
    """Masks of what the CT covers, of aerated lung without the airways, and of bone with its marrow."""

    covered: Mask
    air: Mask
    bone: Mask


def segment_ct(ct: Volume, grid: Volume, body: Mask) -> CtAnatomy | None:
    """Segment a CT in Hounsfield units. None if it does not show the body that the PET shows."""
    ct = ct.upright()
    ct, strides = ct.crop(ct.box_around(grid.corners_ras(), VOXEL_MM)), steps(VOXEL_MM / 3, ct.spacing_mm)
    if not ct.array.size:
        return None
    samples = ct.array[tuple(slice(None, None, stride) for stride in strides)]  # three to a coarse voxel are enough
    ct = Volume(samples, ct.ijk_to_ras * np.append(strides[::-1], 1))
    density = _averaged_onto(grid, ct, lambda hu: hu + np.float32(1000)) - 1000
    covered = np.isfinite(density)
    tissue = density > AIR_HU
    skin = inside_skin(tissue)
    flesh = ~dilate(~tissue, 1)  # without the couch, whose shell is thin
    pairs = (flesh, body), (body & covered, skin)
    if any(np.count_nonzero(inner & outer) <= SAME_BODY * np.count_nonzero(inner) for inner, outer in pairs):
        return None

    air = skin & body & covered & ~tissue
    parts, count = ndimage.label(~dilate(~air, 1))  # erosion takes away the airways, and parts lung from bowel
    volumes_ml = np.bincount(parts[air], minlength=count + 1) * VOXEL_ML
    sums = np.bincount(parts[air], density[air], count + 1) * VOXEL_ML
    is_lung = (volumes_ml > LUNG_ML) & (sums > GAS_HU * volumes_ml) & (np.arange(count + 1) > 0)
    cortex = _averaged_onto(grid, ct, lambda hu: hu > BONE_HU) > 0.2
    return CtAnatomy(covered, dilate(is_lung[parts], 2) & air, close(cortex & skin, 1))


def _averaged_onto(grid: Volume, ct: Volume, of: Callable[[NDArray], NDArray]) -> NDArray:
    """Average a non-negative function of a CT onto a coarser grid, with NaN beyond its edge."""
    return resampled(uptake(ct, VOXEL_MM * 0.8, of), grid, beyond=np.nan)
