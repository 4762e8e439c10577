"""PERCIST's reference regions: a 3 cm sphere in the right lobe of the liver, and a cylinder in the descending aorta."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import bounding_box, resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.pet.anatomy.chest import LIVER_SPREAD, Chest, body_mask, find_chest, measure_trunk, without_air
from tracersep.pet.anatomy.coarse import VOXEL_MM, coarsen, fit_shape, positions_mm, sample
from tracersep.pet.grids import dilate, hottest
from tracersep.pet.result import Lesion
from tracersep.volume import Volume

LIVER, AORTA = "liver", "aorta"
SPHERE_RADIUS_MM = 15.0
CYLINDER_RADIUS_MM, CYLINDER_LENGTH_MM = 5.0, 20.0
CLEARANCE_MM = 8.0
"""Kept between a region and any edge or lesion, for the blur of the scanner."""
LOBE_HEIGHT_MM, LOBE_LATERAL_MM = 140.0, 25.0
"""The right lobe is sought this far down from the dome, and from this far beside the midline."""
AORTA_EVIDENCE = 40.0
"""The weight of the image against usual anatomy."""
HOT = 2.5
"""The multiple of the blood above which uptake, such as the heart's, spills into its neighbours."""
BLOOD_RANGE = (0.7, 1.6)
"""The aorta's uptake, as a multiple of that of the heart and great vessels."""


@dataclass(frozen=True, eq=False)
class Reference:
    """A region of normal uptake in the `organ`, "liver" or "aorta". `by_hand` tells that the user placed it."""

    organ: str
    centre_ras: tuple[float, ...]
    mean: float
    sd: float
    mask: Volume
    by_hand: bool = False

    @property
    def threshold(self) -> float:
        """The least SULpeak that is measurable at baseline."""
        return (1.5 if self.organ == LIVER else 2.0) * self.mean + 2 * self.sd


def body_grid(scan: Volume) -> Volume:
    """Average the scan onto the coarse grid, without the air round the body."""
    return without_air(coarsen(scan))


def is_scanned_at(scan: Volume, ras: ArrayLike) -> NDArray[np.bool_]:
    """Tell which points (..., 3) lie within the scan."""
    index = scan.to_index(ras) + 0.5
    return np.asarray(((index >= 0) & (index <= scan.array.shape)).all(axis=-1))


def place_references(
    scan: Volume,
    lesions: Sequence[Lesion] = (),
    *,
    liver_ras: ArrayLike | None = None,
    aorta_ras: ArrayLike | None = None,
    grid: Volume | None = None,
) -> dict[str, Reference]:
    """Place and measure the regions, by organ. One for which there is no clear place is left out.

    Parameters
    ----------
    lesions
        What to keep clear of.
    liver_ras, aorta_ras
        A centre chosen by the user, in RAS millimetres.
    grid
        The scan's `body_grid`, if it is at hand.

    Examples
    --------
    >>> from tracersep.phantoms.pet import pet_phantom
    >>> scan = pet_phantom(superior_mm=(-260, 160)).scan
    >>> {organ: round(region.mean, 1) for organ, region in place_references(scan).items()}
    {'liver': 2.8, 'aorta': 1.9}
    """
    grid = body_grid(scan) if grid is None else grid
    chest = find_chest(grid.array, measure_trunk(body_mask(grid.array))) if grid.array.any() else None
    diseased = np.zeros(grid.array.shape, bool)
    for lesion in lesions:
        box = grid.box_around(lesion.mask.corners_ras())
        diseased[box] |= resample_mask(lesion.mask, grid.crop(box))
    regions = {}
    for organ, given, find in ((LIVER, liver_ras, _find_liver), (AORTA, aorta_ras, _find_aorta)):
        if given is not None:
            regions[organ] = _placed_by_hand(scan, organ, given, lesions)
        elif chest and (place_mm := find(grid.array, chest, diseased)) is not None:
            region = _measure(scan, organ, grid.to_ras(place_mm / VOXEL_MM), by_hand=False)
            regions |= {organ: region} if region else {}
    return regions


def _placed_by_hand(scan: Volume, organ: str, centre_ras: ArrayLike, lesions: Sequence[Lesion]) -> Reference:
    region = _measure(scan, organ, np.asarray(centre_ras, float), by_hand=True)
    if region is None:
        raise InputError(f"The {organ}'s region lies outside the scanned body. Give its centre in RAS millimetres.")
    for lesion in lesions:
        if resample_mask(lesion.mask, region.mask).ravel()[region.mask.array.ravel()].any():
            raise InputError(f"The {organ}'s region overlaps lesion {lesion.label}. Move it to normal tissue.")
    return region


def _measure(scan: Volume, organ: str, centre_ras: NDArray, *, by_hand: bool) -> Reference | None:
    """Measure the voxels whose centre the region holds. None if part of it was not scanned, or it shows nothing."""
    block = scan.crop(scan.box_around(centre_ras, SPHERE_RADIUS_MM))
    offsets = block.to_ras(np.moveaxis(np.indices(block.array.shape), 0, -1)) - centre_ras
    if organ == LIVER:
        reach_mm = np.full(3, SPHERE_RADIUS_MM)
        inside = np.linalg.norm(offsets, axis=-1) <= SPHERE_RADIUS_MM
    else:
        reach_mm = np.array([CYLINDER_RADIUS_MM, CYLINDER_RADIUS_MM, CYLINDER_LENGTH_MM / 2])
        inside = (np.linalg.norm(offsets[..., :2], axis=-1) <= reach_mm[0]) & (np.abs(offsets[..., 2]) <= reach_mm[2])
    values = block.array[inside].astype(float)
    is_scanned = is_scanned_at(scan, centre_ras + np.vstack([np.diag(reach_mm), -np.diag(reach_mm)])).all()
    if not (is_scanned and values.size > 1 and np.median(values) > 0):
        return None
    mean, sd = float(values.mean()), float(values.std(ddof=1))
    return Reference(organ, tuple(centre_ras.tolist()), mean, sd, trimmed(block.like(inside)), by_hand)


def _find_liver(image: NDArray, chest: Chest, diseased: NDArray) -> NDArray | None:
    """Find the place in the right lobe that is farthest from all that is not normal liver, if the sphere fits there."""
    if chest.liver is None or chest.liver_side is None:
        return None
    superior, _, right = positions_mm(image.shape)
    below_mm, lateral_mm = chest.dome_mm - superior, (right - chest.midline_mm) * chest.liver_side
    normal = np.abs(ndimage.gaussian_filter(image, 0.7) / chest.liver - 1) < LIVER_SPREAD
    normal &= ~diseased & (below_mm > 0) & (below_mm < LOBE_HEIGHT_MM) & (lateral_mm > LOBE_LATERAL_MM)
    if not normal.any():
        return None
    box = bounding_box(normal)
    depth_mm = ndimage.distance_transform_edt(np.pad(normal[box], 1), VOXEL_MM)[1:-1, 1:-1, 1:-1]
    if depth_mm.max() < SPHERE_RADIUS_MM + CLEARANCE_MM:
        return None
    deepest = hottest(ndimage.gaussian_filter(depth_mm, 1), depth_mm >= SPHERE_RADIUS_MM + CLEARANCE_MM)
    return np.add(deepest, [side.start for side in box]) * VOXEL_MM


def _find_aorta(image: NDArray, chest: Chest, diseased: NDArray) -> NDArray | None:
    """Find an upright column of blood before the spine, with lung beside and behind it, at the height of the heart."""
    side = -(chest.liver_side or 1)
    relative = np.where(dilate(diseased | (image > HOT * chest.blood), 2), np.nan, image / chest.blood)
    along = np.outer([-24, -12, 0, 12, 24], [1, 0, 0])
    towards_lung = 24 * np.array([(0, 0, side), (0, -0.7, 0.7 * side)])
    lumen = 7 * np.array([(0, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])

    def levels(centres: NDArray, offsets: NDArray) -> NDArray:
        return sample(relative, centres[:, None, None] + along[:, None] + offsets)

    def evidence(centres: NDArray) -> NDArray:
        inside = np.nan_to_num(levels(centres, lumen))
        filled = np.minimum(inside, 2 * BLOOD_RANGE[1] - inside).clip(0).mean(axis=(1, 2))
        lung = np.nan_to_num(levels(centres, towards_lung), nan=1).clip(0.4, 1).mean(axis=(1, 2))
        return AORTA_EVIDENCE * (filled - lung)

    front_of_spine_mm = chest.back_mm + 0.42 * (chest.front_mm - chest.back_mm)
    usual_mm = chest.dome_mm + 65, front_of_spine_mm, chest.midline_mm + 26 * side
    centre_mm, _ = fit_shape(evidence, usual_mm, (16, 8, 6), searched=3)
    column = levels(centre_mm[None], lumen[:1]).ravel()[1:-1]
    return centre_mm if ((column > BLOOD_RANGE[0]) & (column < BLOOD_RANGE[1])).all() else None
