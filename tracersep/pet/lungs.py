"""Placing the lungs and their neighbours from the PET alone.

The lungs are what is left of the rib cage, a dome fitted to the chest wall, without the mediastinum, the heart and
what lies under the diaphragm.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.pet.chest import LIVER_SPREAD, Chest, body_mask, find_chest
from tracersep.pet.coarse import directions, fit_shape, positions_mm, sample
from tracersep.pet.heart import ABOVE_DOME_MM, Ventricle, find_ventricle

Mask = NDArray[np.bool_]

SQUARENESS, BLUNTNESS = 2.5, 3.0
"""Exponents of the rib cage across and along the body; 2 would make it an ellipsoid."""
LEAN_MM = 12.0
"""The apices lie this far behind the middle of the chest."""
WALL_MM = 12.0
"""The chest wall is compared with the lung this far inside it."""
FULL_WALL = np.log(1.5)
EVIDENCE = 150.0
"""The weight of the image against usual anatomy."""
MEDIASTINUM_MM = 22.0
"""Half the width of the spine and the great vessels."""
RECESS_MM = 50.0
"""How far the diaphragm falls from its dome to the back of the chest."""
AIRLESS_PER_BLOOD = 0.68
AIRLESS_PER_LUNG = 1.6
"""A lung is not aerated if it is nearly as warm as the blood, or this much warmer than the other lung."""


@dataclass(frozen=True, eq=False)
class Thorax:
    """Regions of the chest, as masks on the coarse grid.

    Attributes
    ----------
    lungs
        The space that the lungs take up, lesions included.
    aerated
        The part of it that is as cold as lung.
    liver
        The liver, and the spleen if it is as warm.
    beyond_ventricle_mm
        Distance from the left ventricle's outer surface, negative inside.
    doubt
        Why the lungs cannot be taken as placed, if they cannot.
    """

    chest: Chest
    lungs: Mask
    aerated: Mask
    mediastinum: Mask
    hila: Mask
    abdomen: Mask
    liver: Mask
    beyond_ventricle_mm: NDArray
    midline_mm: float
    doubt: str | None


def place_lungs(image: NDArray) -> Thorax | None:
    """Divide a coarse scan into regions. None if it shows no chest."""
    body = body_mask(image)
    chest = find_chest(image, body)
    if chest is None:
        return None
    logarithm = np.log(np.maximum(image, 0.1 * chest.blood))
    apex_mm, half_width_mm, midline_mm, back_mm, front_mm = _fit_cage(logarithm, chest)
    ventricle = find_ventricle(logarithm, chest)

    superior, anterior, right = positions_mm(image.shape)
    lateral_mm = np.abs(right - midline_mm)
    across, forward = lateral_mm / half_width_mm, (2 * anterior - back_mm - front_mm) / (front_mm - back_mm)
    height = np.maximum(superior - chest.dome_mm, 0) / (apex_mm - chest.dome_mm)
    lean = 2 * LEAN_MM * height**2 / (front_mm - back_mm)
    cage = body & (across**SQUARENESS + np.abs(forward + lean) ** SQUARENESS <= 1 - height**BLUNTNESS)
    fall = np.minimum(((across - 0.45) / 0.8) ** 2 + ((forward - 0.2) / 1.2) ** 2, 1)
    under_heart = (right - midline_mm) * ventricle.side > 0
    dome_mm = np.where(under_heart, ventricle.centre_mm[0] - ABOVE_DOME_MM, chest.dome_mm)
    abdomen = superior < dome_mm - RECESS_MM * fall

    beyond_ventricle_mm = ventricle.distance_mm(image.shape)
    middle = (lateral_mm < MEDIASTINUM_MM) | _other_chambers(image.shape, ventricle) | (beyond_ventricle_mm < 0)
    liver = _liver(image, chest)
    lungs = cage & ~middle & ~abdomen & ~liver
    hila = ((lateral_mm - 38) / 18) ** 2 + (forward / 0.28) ** 2 + ((height - 0.42) / 0.18) ** 2 < 1

    levels = {
        name: _lung_level(image[lungs & side], chest)
        for name, side in (("right", right > midline_mm), ("left", right < midline_mm))
    }
    aerated = image < (min(levels.values()) + chest.blood) / 2
    mediastinum = cage & middle & ~abdomen
    doubt = _doubt(levels, chest)
    return Thorax(chest, lungs, aerated, mediastinum, hila, abdomen, liver, beyond_ventricle_mm, midline_mm, doubt)


def _fit_cage(logarithm: NDArray, chest: Chest) -> list[float]:
    """The rib cage's apex, half-width, midline, back and front: where the uptake rises from lung to chest wall."""
    unit = directions(500)
    unit = unit[(unit[:, 0] > 0.1) & (np.abs(unit[:, 2]) > 0.3)]
    radius = (1 - unit[:, :1] ** BLUNTNESS) / (np.abs(unit[:, 1:]) ** SQUARENESS).sum(axis=1, keepdims=True)
    dome = np.hstack([unit[:, :1], unit[:, 1:] * radius ** (1 / SQUARENESS)])

    def evidence(parameters: NDArray) -> NDArray:
        apex, half_width, midline, back, front = parameters.T
        base = np.stack([np.full_like(apex, chest.dome_mm), (back + front) / 2, midline], axis=-1)[:, None]
        wall = base + dome * np.stack([apex - chest.dome_mm, (front - back) / 2, half_width], axis=-1)[:, None]
        wall[..., 1] -= LEAN_MM * dome[:, 0] ** 2
        outer, inner = sample(logarithm, wall + WALL_MM / 4 * unit), sample(logarithm, wall - WALL_MM * unit)
        rise = np.where(np.maximum(outer, inner) < np.log(chest.blood), outer - inner, 0)  # lesions say nothing
        return EVIDENCE * np.maximum(np.clip(rise, -FULL_WALL, FULL_WALL).mean(axis=1), 0) ** 2

    depth_mm = chest.front_mm - chest.back_mm
    fat_mm = max(depth_mm - 200, 0) / 4
    length_mm = 200 if chest.shoulder_mm is None else np.clip(chest.shoulder_mm + 15 - chest.dome_mm, 140, 240)
    usual, spread = zip(
        (chest.dome_mm + length_mm, 15),
        (np.clip(0.3 * depth_mm + 62, 100, 145), 10),
        (chest.midline_mm, 3),
        (chest.back_mm + 26 + fat_mm, 8),
        (chest.front_mm - 16 - fat_mm, 8),
        strict=True,
    )
    return fit_shape(evidence, usual, spread, searched=2).tolist()


def _other_chambers(shape: tuple[int, ...], ventricle: Ventricle) -> Mask:
    """The atria and the right ventricle, which lie next to the left ventricle, towards and across the midline."""
    centre_mm = ventricle.centre_mm + np.array([8, -5, -35 * ventricle.side])
    offsets = map(np.subtract, positions_mm(shape), centre_mm.astype(np.float32))
    return sum((offset / radius_mm) ** 2 for offset, radius_mm in zip(offsets, (50, 48, 48), strict=True)) < 1


def _liver(image: NDArray, chest: Chest) -> Mask:
    """Thick masses of the liver's uptake, up to the dome, with their blurred edge."""
    if chest.liver is None:
        return np.zeros(image.shape, bool)
    superior = positions_mm(image.shape)[0]
    near = (superior < chest.dome_mm + 12) & (superior > chest.dome_mm - 200)
    not_hotter = near & (image < (1 + LIVER_SPREAD) * chest.liver)
    warm = image > (1 - LIVER_SPREAD) * chest.liver
    core = ndimage.minimum_filter(not_hotter & warm, 3) & (superior < chest.dome_mm - 6)
    return ndimage.maximum_filter(core, 5) & not_hotter & (image > chest.liver / 2)


def _lung_level(values: NDArray, chest: Chest) -> float:
    """The uptake of one lung, without its lesions."""
    values = values[values < 1.3 * chest.blood]
    return float(np.median(values)) if values.size else np.inf


def _doubt(levels: dict[str, float], chest: Chest) -> str | None:
    limit = min(AIRLESS_PER_BLOOD * chest.blood, AIRLESS_PER_LUNG * min(levels.values()))
    airless = [side for side, level in levels.items() if level > limit]
    if not airless:
        return None
    which = "neither lung looks" if len(airless) == 2 else f"the {airless[0]} lung does not look"
    return f"{which} aerated (collapse, effusion, surgery or widespread disease)"
