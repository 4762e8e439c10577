"""What a PET image shows of the body, as a witness against its header: how much tissue, how active, how corrected."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracersep.volume import Volume, finite_copy

SAMPLES = (32, 64, 64)
"""The body is measured on at most so many axial sections, rows and columns."""
FAT_LEVEL, SKIN_LEVEL = 0.4, 0.8
"""Of a section's usual uptake. The first outlines all of a corrected body; the second, the skin of an uncorrected."""
CUT_SHARE = 0.15
"""Arms may touch so much of a side of the image."""
TRUNK_CM2, TRUNK_MM = 300.0, 100.0
"""The attenuation correction is judged where sections this large, which no head or limb has, run on for so long."""
SKIN_MM, DEEP_MM, HALO_MM = (8.0, 28.0), 50.0, (40.0, 70.0)
"""Depths below the outline, and distances outside it."""
HALO_LEVEL = 0.03
"""Of the skin's uptake, or of the depths' where that is higher."""
MOST_DEEP = 1.3
"""Uncorrected, even a belly with its liver is at most so much brighter than its skin."""


@dataclass(frozen=True)
class Body:
    """Uptake is in the units of the image.

    Attributes
    ----------
    total
        All the uptake in view, times mL.
    volume_ml, section_cm2, length_mm
        Of the body in view, with its lungs: its volume, the area of its larger axial sections, and its length.
    median, bright
        The median uptake of the body, and of the voxels above the image's mean.
    is_whole_across
        No side of the image cuts much of the body off.
    looks_uncorrected
        The trunk shows that attenuation was not corrected.
    """

    total: float = 0.0
    volume_ml: float = 0.0
    section_cm2: float = 0.0
    length_mm: float = 0.0
    median: float = 0.0
    bright: float = 0.0
    is_whole_across: bool = False
    looks_uncorrected: bool = False


def survey_body(image: Volume, factors: ArrayLike = 1.0) -> Body:
    """Measure the body in the image times `factors`, of which there is one, or one per slice."""
    factors = np.broadcast_to(factors, len(image.array))
    total = float(np.nansum(image.array.sum(axis=(1, 2), dtype=np.float32) * factors)) * image.voxel_ml
    sections, (step_mm, *pixel_mm) = _sections(image, factors)
    if not sections.mean() > 0:
        return Body(total)
    bright = _usual(sections)
    # Capped, so that a hot organ does not set its section's level.
    levels = [max(FAT_LEVEL * _usual(np.minimum(each, bright)), bright / 20) for each in sections]
    bodies = np.array([_fill_holes(each > level) for each, level in zip(sections, levels, strict=True)])
    areas_cm2 = bodies.sum(axis=(1, 2)) * np.prod(pixel_mm) / 100
    signs = [sign for each in sections[areas_cm2 > TRUNK_CM2] if (sign := _attenuation_signs(each, pixel_mm))]
    return Body(
        total=total,
        volume_ml=float(areas_cm2.sum() * step_mm / 10),
        section_cm2=float(np.percentile(areas_cm2, 80)),
        length_mm=float(np.count_nonzero(areas_cm2) * step_mm),
        median=float(np.median(sections[bodies])),
        bright=bright,
        is_whole_across=all(bodies.take(end, axis).mean() < CUT_SHARE for end in (0, -1) for axis in (1, 2)),
        looks_uncorrected=len(signs) * step_mm >= TRUNK_MM and _is_uncorrected(*np.median(signs, axis=0)),
    )


def _is_uncorrected(deep: float, organs: float, halo: float) -> bool:
    """Without the correction, the skin outshines even the organs; unless scatter fills them in, and the air too.

    With it, skin and fat are the palest tissues. Lungs are as pale, but leave the air clear.
    """
    return bool(organs < 0.8 or (deep < MOST_DEEP and halo > HALO_LEVEL * max(deep, 1)))


def _attenuation_signs(section: NDArray, pixel_mm: list[float]) -> tuple[float, float, float] | None:
    """Return the usual and the high uptake deep in the trunk, and the halo round it, as shares of the skin's."""
    from scipy import ndimage

    level = SKIN_LEVEL * _usual(np.minimum(section, np.percentile(section, 99)))
    body = _fill_holes(ndimage.binary_closing(section > level, iterations=2))
    if body.sum() * np.prod(pixel_mm) / 100 < TRUNK_CM2:
        return None
    depth_mm, away_mm = (ndimage.distance_transform_edt(mask, pixel_mm) for mask in (body, ~body))
    skin, deep = section[(depth_mm > SKIN_MM[0]) & (depth_mm <= SKIN_MM[1])], section[depth_mm > DEEP_MM]
    near, far = section[(away_mm > HALO_MM[0]) & (away_mm <= HALO_MM[1])], section[away_mm > HALO_MM[1]]
    if not (skin.size and deep.size and near.size and np.median(skin) > 0):
        return None
    halo = np.median(near) - np.median(far if far.size else near)
    usual, high, halo = np.array([*np.percentile(deep, [50, 90]), halo]) / np.median(skin)
    return usual, high, halo


def _sections(image: Volume, factors: NDArray) -> tuple[NDArray, NDArray]:
    """Return evenly spaced axial sections, averaged onto coarse pixels, and their spacing."""
    from tracersep.pet.grids import averaged

    upright = image.upright()
    weights = image.like(np.broadcast_to(factors.astype(np.float32)[:, None, None], image.array.shape)).upright()
    steps = np.ceil(np.divide(upright.array.shape, SAMPLES)).astype(int)
    levels = slice(steps[0] // 2, None, steps[0])
    sections = averaged(upright.array[levels] * weights.array[levels], np.array([1, *steps[1:]]))
    return finite_copy(sections), upright.spacing_mm * steps


def _usual(values: NDArray) -> float:
    """Return the median of the values from their mean up, which leaves out the air."""
    return float(np.median(values[values >= min(values.mean(), values.max())]))


def _fill_holes(mask: NDArray) -> NDArray[np.bool_]:
    from scipy import ndimage

    background = ndimage.label(np.pad(~mask, 1, constant_values=True))[0]
    return background[1:-1, 1:-1] != background[0, 0]
