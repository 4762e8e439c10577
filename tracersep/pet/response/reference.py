"""PERCIST's reference regions: a 3 cm sphere in the right lobe of the liver, and a cylinder in the descending aorta."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import bounding_box, resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.pet.anatomy.chest import LIVER_SPREAD, Chest
from tracersep.pet.anatomy.coarse import VOXEL_MM, positions_mm
from tracersep.pet.candidates import PreparedScan
from tracersep.pet.grids import hottest
from tracersep.pet.response.aorta import find_aorta
from tracersep.pet.result import Lesion
from tracersep.volume import Volume

LIVER, AORTA = "liver", "aorta"
SPHERE_RADIUS_MM = 15.0
CYLINDER_RADIUS_MM, CYLINDER_LENGTH_MM = 5.0, 20.0
CLEARANCE_MM = 8.0
"""Kept between a region and any edge or lesion, for the blur of the scanner."""
LOBE_HEIGHT_MM, LOBE_LATERAL_MM = 140.0, 25.0
"""The right lobe is sought this far down from the dome, and from this far beside the midline."""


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


def aligned_ct(prepared: PreparedScan) -> Volume | None:
    """Give the scan's CT, unless it does not line up with the PET."""
    return None if prepared.anatomy.ct_warnings else prepared.ct


def is_scanned_at(scan: Volume, ras: ArrayLike) -> NDArray[np.bool_]:
    """Tell which points (..., 3) lie within the scan."""
    index = scan.to_index(ras) + 0.5
    return np.asarray(((index >= 0) & (index <= scan.array.shape)).all(axis=-1))


def place_references(
    scan: Volume | PreparedScan,
    lesions: Sequence[Lesion] = (),
    *,
    liver_ras: ArrayLike | None = None,
    aorta_ras: ArrayLike | None = None,
) -> dict[str, Reference]:
    """Place and measure the regions, by organ. One for which there is no clear place is left out.

    Parameters
    ----------
    scan
        A `PreparedScan` saves time, and its CT shows the aorta.
    lesions
        What to keep clear of.
    liver_ras, aorta_ras
        A centre chosen by the user, in RAS millimetres.

    Examples
    --------
    >>> from tracersep.phantoms.pet import pet_phantom
    >>> scan = pet_phantom(superior_mm=(-260, 160)).scan
    >>> {organ: round(region.mean, 1) for organ, region in place_references(scan).items()}
    {'liver': 2.8, 'aorta': 1.9}
    """
    prepared = PreparedScan.of(scan, None)
    scan, grid, chest = prepared.scan, prepared.anatomy.uptake, prepared.anatomy.chest
    diseased = np.zeros(grid.array.shape, bool)
    for lesion in lesions:
        box = grid.box_around(lesion.mask.corners_ras())
        diseased[box] |= resample_mask(lesion.mask, grid.crop(box))
    regions = {}
    aorta = partial(find_aorta, ct=aligned_ct(prepared))
    for organ, given, find in ((LIVER, liver_ras, _find_liver), (AORTA, aorta_ras, aorta)):
        if given is not None:
            regions[organ] = _placed_by_hand(scan, organ, given, lesions)
        elif chest and (place_mm := find(grid, chest, diseased)) is not None:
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


def _find_liver(grid: Volume, chest: Chest, diseased: NDArray) -> NDArray | None:
    """Find the place in the right lobe that is farthest from all that is not normal liver, if the sphere fits there."""
    if chest.liver is None or chest.liver_side is None:
        return None
    superior, _, right = positions_mm(grid.array.shape)
    below_mm, lateral_mm = chest.dome_mm - superior, (right - chest.midline_mm) * chest.liver_side
    normal = np.abs(ndimage.gaussian_filter(grid.array, 0.7) / chest.liver - 1) < LIVER_SPREAD
    normal &= ~diseased & (below_mm > 0) & (below_mm < LOBE_HEIGHT_MM) & (lateral_mm > LOBE_LATERAL_MM)
    if not normal.any():
        return None
    box = bounding_box(normal)
    depth_mm = ndimage.distance_transform_edt(np.pad(normal[box], 1), VOXEL_MM)[1:-1, 1:-1, 1:-1]
    if depth_mm.max() < SPHERE_RADIUS_MM + CLEARANCE_MM:
        return None
    deepest = hottest(ndimage.gaussian_filter(depth_mm, 1), depth_mm >= SPHERE_RADIUS_MM + CLEARANCE_MM)
    return np.add(deepest, [side.start for side in box]) * VOXEL_MM
