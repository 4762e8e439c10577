"""A map of the body: the site of every voxel, and the uptake that is normal there."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import bounding_box, trimmed
from tracersep.pet.anatomy.chest import Chest, Trunk, body_mask, measure_trunk, tissue_level, without_air
from tracersep.pet.anatomy.coarse import VOXEL_MM, Mask, coarsen, positions_mm, working_copy
from tracersep.pet.anatomy.ct import segment_ct
from tracersep.pet.anatomy.lungs import (
    CENTRAL_MM,
    CLEAR_OF_BLOOD,
    CLEAR_OF_ORGANS,
    SPINE_MM,
    SQUARENESS,
    Thorax,
    place_lungs,
)
from tracersep.pet.anatomy.organs import (
    KIDNEY_ASIDE_MM,
    KIDNEY_BELOW_MM,
    TOP,
    find_bladder,
    find_brain,
    find_hot_heart,
    find_kidneys,
    with_blur,
)
from tracersep.pet.grids import close, dilate, resampled
from tracersep.volume import Volume

CROP_MM = 300.0
"""A scan narrower than this cannot hold a chest, and is taken to have been cropped round a lesion."""
BLOOD_PER_TISSUE = 2.4
"""The usual blood pool as a multiple of the body's median, for a scan that shows no chest."""
FLOOR_PER_TISSUE, FLOOR_IN_LUNG = 1.6, 0.6
"""Uptake is followed down to this multiple of the body's median, where noise joins it all; in lung, of the blood."""
FLOOR_IN_ORGAN, CEILING_IN_ORGAN = 1.15, 1.3
"""The multiples of an organ's own level that its noise seldom passes, and that its normal uptake stays under."""
BLADDER_MM, PERINEUM_MM, PELVIS_MM = 410.0, 42.0, 170.0
"""The usual drop from the liver's dome to the bladder's base, and on to the perineum; and the pelvis's height."""
NECK_MM, ROOT_MM = 88.0, 28.0
"""The neck's length, and how far it and the head reach to each side; and how far its root overlaps the chest."""
CAVITY = 0.44
"""The belly's cavity has this radius, and the lumbar spine reaches as far forwards, as shares of the trunk's depth."""
SPINE_REACH_MM, HOT_MARROW = 170.0, 2.2
"""The marrow is read this near to the diaphragm, and is hot from this multiple of the blood."""
NO_CHEST = "The lungs could not be placed: the scan shows no mediastinum between two lungs."


class Site(IntEnum):
    """Where a voxel lies. `TRUNK` and `UNKNOWN` are all that can be said without a chest to go by."""

    UNKNOWN = 0
    TRUNK = 1
    LIMB = 2
    HEAD = 3
    BRAIN = 4
    NECK = 5
    THROAT = 6
    CHEST_WALL = 7
    LUNG = 8
    HILUM = 9
    MEDIASTINUM = 10
    HEART = 11
    BONE = 12
    ABDOMEN = 13
    ABDOMINAL_WALL = 14
    LIVER = 15
    SPLEEN = 16
    KIDNEY = 17
    RETROPERITONEUM = 18
    BLADDER = 19
    FOREARM = 20
    PELVIS = 21
    URETER = 22
    LUNG_EDGE = 23


OUTER_SITES = (Site.LIMB, Site.FOREARM, Site.HEAD, Site.THROAT, Site.NECK, Site.CHEST_WALL, Site.ABDOMINAL_WALL)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """What is known of a patient, on the coarse grid.

    Attributes
    ----------
    sites
        The `Site` of each voxel.
    uptake, chest
        The scan on that grid, and its landmarks if it shows a chest.
    working
        The scan in the finder's voxels.
    blood
        The uptake of the blood pool, in the scan's units.
    floor
        The lowest uptake that can be part of a focus.
    hot_organs
        The sites of the brain, the bladder and a left ventricle that is hotter than liver, without their blur.
    levels
        The uptake of each organ in this patient, by site.
    calyces
        Where urine collects in the kidneys.
    midline_mm
        The R coordinate of the midline. None where the scan shows no chest.
    lungs
        None where they could not be placed, or do not look aerated.
    is_aerated
        Whether a CT shows air in both lungs. PET alone cannot tell a part that is collapsed or under fluid.
    """

    sites: Volume
    uptake: Volume
    working: Volume
    blood: float
    floor: NDArray[np.float32]
    hot_organs: NDArray[np.uint8]
    levels: NDArray[np.float32]
    calyces: Mask
    midline_mm: float | None = None
    lungs: Volume | None = None
    is_aerated: bool = False
    warnings: tuple[str, ...] = ()
    ct_warnings: tuple[str, ...] = ()
    oriented: bool = True
    chest: Chest | None = None

    @property
    def has_hot_marrow(self) -> bool:
        return bool(self.levels[Site.BONE] > HOT_MARROW * self.blood)

    def side_of(self, ras: ArrayLike) -> str | None:
        """Say on which side of the midline a point lies, if the scan shows that."""
        if self.midline_mm is None or not self.oriented:
            return None
        return "right" if np.ravel(ras)[0] > self.midline_mm else "left"

    def on(self, grid: Volume, array: NDArray) -> NDArray:
        """Give each voxel of an upright grid the value of the nearest one in an array on the coarse grid."""
        steps, first = np.linalg.solve(self.sites.axes_mm, grid.axes_mm), self.sites.to_index(grid.to_ras([0, 0, 0]))
        if np.count_nonzero(np.abs(steps) > 1e-6) > 3:
            return resampled(self.sites.like(array), grid, 0, "nearest")
        for axis in (2, 1, 0):  # the slow one first, while the array is small
            size = grid.array.shape[axis]
            index = np.floor(first[axis] + steps[axis, axis] * np.arange(size) + 0.501).astype(int)
            array = array.take(index, axis, mode="clip")
        return array

    def ceilings(self) -> NDArray[np.float32]:
        """Give each site the uptake that its normal tissues stay under."""
        ceilings = np.full(len(Site), CLEAR_OF_ORGANS * self.blood, np.float32)
        ceilings[Site.LUNG] = CLEAR_OF_BLOOD * self.blood
        ceilings[Site.LIMB], ceilings[Site.UNKNOWN] = FLOOR_PER_TISSUE / BLOOD_PER_TISSUE * self.blood, self.blood
        return np.maximum(ceilings, CEILING_IN_ORGAN * self.levels)


def is_crop(scan: Volume) -> bool:
    """Tell whether a scan is too narrow to hold a trunk."""
    return bool(np.ptp(scan.corners_ras(), axis=0)[:2].max() < CROP_MM)


def map_anatomy(scan: Volume, ct: Volume | None = None) -> Anatomy:
    """Map a patient from a PET, and from a CT in Hounsfield units that lies in the same space."""
    working = working_copy(scan)
    grid = coarsen(working)
    if not grid.array.size:
        grid = Volume(np.zeros((1, 1, 1), np.float32), scan.upright().ijk_to_ras)
    if is_crop(scan) or not grid.array.any():
        return _without_chest(working, grid, _cropped_tissue(grid.array), False)
    grid = without_air(grid)
    body = body_mask(grid.array)
    trunk = measure_trunk(body)
    seen = None if ct is None else segment_ct(ct, grid, body)
    ct_warnings = ("The CT does not line up with the PET, so it was not used.",) if ct and not seen else ()
    thorax = place_lungs(grid.array, body, trunk, seen)
    if thorax is None:
        anatomy = _without_chest(working, grid, tissue_level(grid.array), trunk.is_wide[:, None, None] & body)
        return replace(anatomy, ct_warnings=ct_warnings)

    (sites, hot_organs, calyces), chest = _sites(grid.array, trunk, thorax), thorax.chest
    levels = _levels(grid.array, sites, hot_organs, chest)
    floors = np.maximum(FLOOR_IN_ORGAN * levels, chest.blood)
    floors[[Site.HEART, Site.BRAIN, Site.BLADDER]] = chest.blood  # they are subtracted where they are hot
    floors[[*OUTER_SITES, Site.HILUM, Site.LUNG_EDGE]] = FLOOR_PER_TISSUE * chest.tissue
    floors[Site.LUNG] = FLOOR_IN_LUNG * chest.blood
    floor = floors[sites]
    floor[dilate(sites == Site.KIDNEY, (2, 0, 0))] = floors[Site.KIDNEY]  # their poles are left to the adrenal glands
    return Anatomy(
        sites=grid.like(sites),
        uptake=grid,
        working=working,
        chest=chest,
        blood=chest.blood,
        floor=floor,
        hot_organs=hot_organs,
        levels=levels,
        calyces=calyces,
        is_aerated=thorax.is_aerated,
        midline_mm=float(grid.to_ras([0, 0, thorax.midline_mm / VOXEL_MM])[0]),
        lungs=trimmed(grid.like(thorax.lungs)) if thorax.is_placed else None,
        warnings=_warnings(thorax, scan.oriented),
        ct_warnings=ct_warnings,
        oriented=scan.oriented,
    )


def _levels(image: NDArray, sites: NDArray, hot_organs: NDArray, chest: Chest) -> NDArray[np.float32]:
    """Measure the organs' own uptake. The marrow's is that of its cooler slices, since disease may fill the others."""
    levels = np.zeros(len(Site), np.float32)
    levels[[Site.LIVER, Site.SPLEEN]] = chest.liver or 0
    marrow = ndimage.maximum_filter1d(image.max(axis=(1, 2), where=sites == Site.BONE, initial=0), 3)  # past the discs
    marrow *= np.abs(positions_mm(image.shape)[0].ravel() - chest.dome_mm) < SPINE_REACH_MM
    for site, values, quantile in (
        *((organ, image[hot_organs == organ], TOP) for organ in (Site.HEART, Site.BRAIN, Site.BLADDER)),
        (Site.KIDNEY, image[(sites == Site.KIDNEY) & (image > chest.blood / 2)], 0.75),
        (Site.BONE, marrow[marrow > 0], 1 / 3),
    ):
        levels[site] = np.quantile(values, quantile) if values.size else 0
    return levels


def _warnings(thorax: Thorax, oriented: bool) -> tuple[str, ...]:
    warnings = []
    if thorax.airless:
        one = f"the {thorax.airless[0]} lung" if oriented else "one lung"
        which = "neither lung looks" if len(thorax.airless) == 2 else f"{one} does not look"
        start = (
            "A tumour may be hidden: on the CT"
            if thorax.is_placed
            else "The lungs could not be placed with confidence:"
        )
        warnings.append(f"{start} {which} aerated (collapse, effusion, surgery or widespread disease).")
    if thorax.cut_short:
        warnings.append("The scan seems to cover only part of the lungs. The rest was not searched.")
    return tuple(warnings)


def _cropped_tissue(image: NDArray) -> float:
    """Estimate the uptake of ordinary tissue in a crop, much of which may be lesion or air."""
    values = (
        image[image >= 0.3 * np.percentile(image, 75)]
        if image.size * VOXEL_MM**3 > 1.5e6
        else image[image <= 3 * np.percentile(image, 25)]
    )
    return float(np.median(values[values > 0])) if values.any() else 0.02 * float(image.max())


def _without_chest(working: Volume, grid: Volume, tissue: float, trunk: ArrayLike) -> Anatomy:
    nothing = np.zeros(grid.array.shape, bool)
    tissue = tissue or 1.0  # the scan is empty
    sites = np.where(nothing | trunk, Site.TRUNK, Site.UNKNOWN).astype(np.uint8)
    floor = np.full(sites.shape, FLOOR_PER_TISSUE * tissue, np.float32)
    return Anatomy(
        grid.like(sites),
        grid,
        working,
        BLOOD_PER_TISSUE * tissue,
        floor,
        np.zeros_like(sites),
        np.zeros(len(Site), np.float32),
        nothing,
        warnings=(NO_CHEST,),
    )


def _sites(image: NDArray, trunk: Trunk, thorax: Thorax) -> tuple[NDArray[np.uint8], NDArray[np.uint8], Mask]:
    """Paint the sites one over another, from the adult's usual proportions to what was found in this patient.

    The hot organs without their blur, and the calyces, are returned after them.
    """
    chest = thorax.chest
    superior, anterior, right = positions_mm(image.shape)
    midline, back, depth = (
        VOXEL_MM * ndimage.median_filter(each, 15)[:, None, None] for each in (trunk.midline, trunk.back, trunk.depth)
    )
    midline += thorax.midline_mm - midline[thorax.lungs.sum(axis=(1, 2)).argmax()]
    forward = (anterior - back) / np.maximum(depth, VOXEL_MM)
    lateral_mm, liverwards_mm = np.abs(right - midline), (right - midline) * (chest.liver_side or 1)
    below_mm, above_mm = chest.dome_mm - superior, superior - thorax.apex_mm
    bladder = find_bladder(
        image, (np.abs(below_mm / BLADDER_MM - 1) < 1 / 3) & (lateral_mm < CENTRAL_MM) & (forward > 0.3), chest
    )
    floor_mm = (superior[bounding_box(bladder)[0].start] if bladder.any() else chest.dome_mm - BLADDER_MM) - PERINEUM_MM
    belly = thorax.abdomen & (superior > floor_mm)
    across = lateral_mm / (thorax.half_width_mm + 15)
    cavity = belly & (across**SQUARENESS < 1 - np.abs((1 - forward) / CAVITY - 1) ** SQUARENESS)
    is_trunk, is_head = lateral_mm < thorax.half_width_mm + 55, above_mm > NECK_MM
    is_spinal, is_lateral = lateral_mm < SPINE_MM + 2, lateral_mm > CENTRAL_MM
    is_front, is_between_arms = forward > 0.62, lateral_mm < NECK_MM
    behind_gut = cavity & (lateral_mm < KIDNEY_ASIDE_MM) & ~is_front
    pelvis = superior < floor_mm + PELVIS_MM
    liver = close(thorax.liver, 3) & (is_lateral | is_front)

    brain, heart = find_brain(image, is_head, is_between_arms, chest), find_hot_heart(image, thorax)
    hot_organs = np.select([heart, brain, bladder], [Site.HEART, Site.BRAIN, Site.BLADDER]).astype(np.uint8)
    kidneys, calyces = find_kidneys(image, chest, midline.ravel(), back.ravel(), depth.ravel())
    sites = np.full(image.shape, Site.LIMB, np.uint8)
    for site, where in (
        (Site.FOREARM, (~is_trunk & (below_mm > 0)) | (above_mm > 150)),
        (Site.CHEST_WALL, is_trunk & ~thorax.abdomen & (above_mm < ROOT_MM)),
        (Site.ABDOMINAL_WALL, is_trunk & belly),
        (Site.NECK, (above_mm > -ROOT_MM) & is_between_arms),
        (Site.THROAT, (above_mm > 0) & is_spinal & (forward > 0.5)),
        (Site.HEAD, is_head & is_between_arms),
        (Site.BRAIN, with_blur(image, brain, chest)),
        (Site.ABDOMEN, cavity),
        (Site.RETROPERITONEUM, behind_gut),
        (Site.PELVIS, cavity & pelvis),
        (Site.URETER, behind_gut & (below_mm > KIDNEY_BELOW_MM) & ~is_spinal),
        (Site.BONE, belly & pelvis & (forward < 0.25 + across / 3) & (across < 1)),  # the ilia flare forwards
        (Site.BONE, thorax.bone & (pelvis | ~cavity) & ~is_head),
        (Site.MEDIASTINUM, thorax.mediastinum),
        (Site.LIVER, liver),
        (Site.SPLEEN, liver & (liverwards_mm < -CENTRAL_MM) & ~is_front),
        (Site.KIDNEY, kidneys),
        (Site.BONE, is_spinal & (forward < np.where(belly, CAVITY, 0.37)) & ~is_head & ~pelvis),
        (Site.LUNG_EDGE, thorax.edge),
        (Site.LUNG, thorax.lungs),
        (Site.HILUM, thorax.hila),
        (Site.HEART, heart if heart.any() else thorax.beyond_ventricle_mm < 0),
        (Site.BLADDER, with_blur(image, bladder, chest)),
    ):
        np.copyto(sites, site, "unsafe", where)
    return sites, hot_organs, calyces
