"""The organs that are normally hot: the heart, the brain, the kidneys and the bladder."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.contour import bounding_box
from tracersep.pet.anatomy.chest import Chest
from tracersep.pet.anatomy.coarse import VOXEL_ML, VOXEL_MM, Mask, directions, fit_shape, positions_mm, sample
from tracersep.pet.anatomy.lungs import CLEAR_OF_ORGANS, Thorax
from tracersep.pet.ascent import local_maxima
from tracersep.pet.grids import dilate

SPILL_MM = 15.0
"""How far the blur of a hot organ reaches."""
HOT_WALL = 0.15
"""A ventricle is hot if this share of it is hotter than liver can be. A tumour that presses on it fills less."""
BRAIN_ML, BRAIN_HEIGHT_MM = 300.0, 140.0
"""A whole brain is well over this volume, and no taller than this."""
KIDNEY_RADII_MM = np.array([56.0, 28.0, 28.0])
KIDNEY_MARGINS_MM = np.array([3.0, 11.0, 11.0])
"""The fit is rough, but the margin is slight at the poles, since an adrenal gland sits on the upper one."""
KIDNEY_TILT = 0.2
"""Per millimetre down, a kidney's long axis runs this far outwards and forwards."""
KIDNEY_EVIDENCE = 40.0
"""The weight of the image against usual anatomy."""


def find_hot_heart(image: NDArray, thorax: Thorax) -> Mask:
    """Mark a hot left ventricle, and the slopes round it that climb to its wall. A lesion's climb to the lesion."""
    beyond_mm, blood = thorax.beyond_ventricle_mm, thorax.chest.blood
    heart = beyond_mm < 0
    if np.count_nonzero(image[heart] > CLEAR_OF_ORGANS * blood) <= HOT_WALL * np.count_nonzero(heart):
        return np.zeros(image.shape, bool)
    near = (beyond_mm < 2 * SPILL_MM) & (image > blood / 2)
    heart[near] |= (beyond_mm.flat[local_maxima(image, near)] < VOXEL_MM / 2) & (beyond_mm[near] < SPILL_MM)
    return heart


def find_brain(image: NDArray, head: Mask, chest: Chest) -> Mask:
    """Mark the largest hot mass in the head, with the eyes beside it, if it is a brain's size or the scan cuts it."""
    hot = head & (image > CLEAR_OF_ORGANS * chest.blood)
    brain = _largest(image, ~dilate(~hot, 1))
    brain &= np.count_nonzero(brain) * VOXEL_ML > BRAIN_ML or brain[-1].any()
    brain[: max(bounding_box(brain)[0].stop - round(BRAIN_HEIGHT_MM / VOXEL_MM), 0)] = False
    brain[-1] |= hot[-1]
    return dilate(brain, (2, 5, 3))


def find_bladder(image: NDArray, pelvis: Mask, chest: Chest) -> Mask:
    """Mark the mass with the most uptake in the middle of the pelvis, and its blur."""
    hot = image > max(CLEAR_OF_ORGANS * chest.blood, 0.25 * image.max(where=pelvis, initial=0))
    return dilate(_largest(image * pelvis, hot & pelvis.any(axis=(1, 2), keepdims=True)), 2)


def _largest(weights: NDArray, mask: Mask) -> Mask:
    """Keep the connected part of a mask that has the greatest weight, if any has some."""
    largest, box = np.zeros(mask.shape, bool), bounding_box(mask)
    if weights[mask].any():
        parts = ndimage.label(mask[box])[0]
        largest[box] = parts == np.bincount(parts[mask[box]], weights[mask]).argmax()
    return largest


def find_kidneys(image: NDArray, chest: Chest, midline_mm: NDArray, back_mm: NDArray, depth_mm: NDArray) -> Mask:
    """Mark on each side the ellipsoid, of a kidney's size and usual place, that is warmest against its surroundings.

    The trunk's midline, back and depth are given for each slice. The mask takes in the renal pelvis and the blur.
    """
    usual_mm = chest.dome_mm - 140
    level = int(np.clip(usual_mm / VOXEL_MM, 0, len(image) - 1))
    logarithm, unit = np.log(np.clip(image / chest.blood, 0.4, 2.2)), directions(40)
    kidneys = np.zeros(image.shape, bool)
    for side in (1, -1):
        shear = np.array([[1, -KIDNEY_TILT, -KIDNEY_TILT * side], [0, 1, 0], [0, 0, 1]])
        surface = unit * KIDNEY_RADII_MM @ shear

        def evidence(centres: NDArray, surface: NDArray = surface) -> NDArray:
            inside, outside = (sample(logarithm, centres[:, None] + scale * surface) for scale in (0.65, 1.35))
            return KIDNEY_EVIDENCE * np.nan_to_num(inside - outside).mean(axis=1)

        prior_mean = usual_mm, back_mm[level] + 0.32 * depth_mm[level], midline_mm[level] + 76 * side
        centre, _ = fit_shape(evidence, prior_mean, (32, 12, 12), searched=3)
        up, forward, right = map(np.subtract, positions_mm(image.shape), centre.astype(np.float32))
        offsets = up, forward + KIDNEY_TILT * up, right + KIDNEY_TILT * side * up
        kidneys |= (
            sum((each / radius) ** 2 for each, radius in zip(offsets, KIDNEY_RADII_MM + KIDNEY_MARGINS_MM, strict=True))
            < 1
        )
    for _ in range(round(SPILL_MM / VOXEL_MM)):
        kidneys |= dilate(kidneys, 1) & (image > CLEAR_OF_ORGANS * chest.blood)
    return kidneys
