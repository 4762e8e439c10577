"""Finding the chest in a coarse PET scan.

Lung is often no colder than the muscle and fat round it, so no threshold outlines it. What every chest does show is a
warm mediastinum between two cold flanks, with the liver under one of them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.contour import bounding_box
from tracersep.pet.anatomy.coarse import VOXEL_MM
from tracersep.volume import Volume

AIR = 0.35
"""Air, with its scatter, shows less than this share of the body's median uptake."""
LEAST_DEPTH_MM = 120.0
"""A trunk is at least this deep from front to back."""
LEAST_LENGTH_MM = 72.0
"""Of the lungs, for a scan to count as one of the chest."""
WINDOW_SLICES = 13
"""About 80 mm: the length over which every chest shows its mediastinum between two lungs."""
FULL_CONTRAST = 2.5
"""Blood and liver are about this much warmer than lung. A higher ratio is no better sign of a chest."""
LEAST_CONTRAST = 1.35
BLOOD_PER_TISSUE = (1.6, 3.5)
"""The blood pool as a multiple of the body's median. A mediastinum outside this range is no measure of the blood."""
HOT_PER_TISSUE = 5.0
"""Blood and liver stay under this multiple of the body's median. The brain, bladder or heart shows no mediastinum."""
LIVER_PER_BLOOD = (0.85, 2.15)
"""The range in which the liver is sought. It is usually about 1.4."""
LEAST_LIVER_MM = 36.0
"""The liver fills a flank over at least this length, unless the scan ends in it. Most tumours do not."""
LIVER_SPREAD = 0.3
"""Normal liver stays within this fraction of its median."""
SHOULDER_DEPTH = 0.78
"""Just under the apices the chest has about this share of its depth at the heart."""


@dataclass(frozen=True)
class Chest:
    """Landmarks, in millimetres on the coarse grid, and normal levels of uptake, in the scan's units.

    Attributes
    ----------
    dome_mm
        The top of the liver, or the lungs' lower end. It lies below the grid if the scan stops short of that.
    shoulder_mm
        The height at which the chest thins towards the neck, close to the lungs' apices. None if it is not seen.
    back_mm, front_mm
        The skin, half-way up the lungs.
    liver_side, liver
        1 for the right, as usual, or -1 for the left; and its uptake. None if the scan does not show the liver.
    full_of_blood
        Whether the middle of the trunk is warm throughout, as the heart and great vessels make it and bowel does not.
    """

    dome_mm: float
    shoulder_mm: float | None
    midline_mm: float
    back_mm: float
    front_mm: float
    liver_side: int | None
    liver: float | None
    blood: float
    tissue: float
    full_of_blood: bool


@dataclass(frozen=True, eq=False)
class Trunk:
    """The trunk's place in each slice, in voxels, and the voxels of body in each column (slices, columns)."""

    midline: NDArray
    back: NDArray
    depth: NDArray
    column_depth: NDArray

    @cached_property
    def is_wide(self) -> NDArray[np.bool_]:
        """Slices that could hold two lungs, unlike those through the neck or a limb."""
        room_mm = np.minimum(self.midline, self.column_depth.shape[1] - 1 - self.midline) * VOXEL_MM
        return (room_mm >= 102) & (self.depth * VOXEL_MM >= LEAST_DEPTH_MM) & (self.thickness(96) >= self.depth / 2)

    def columns(self, right_mm: tuple[float, float]) -> NDArray:
        offsets = np.arange(min(right_mm), max(right_mm) + 1, VOXEL_MM) / VOXEL_MM
        return np.clip(np.rint(self.midline[:, None] + offsets).astype(int), 0, self.column_depth.shape[1] - 1)

    def band(self, image: NDArray, right_mm: tuple[float, float], forward: tuple[float, float]) -> NDArray:
        """Values (slices, n) at these distances from the midline and these fractions of the way from back to front."""
        rows = np.rint(self.back[:, None] + self.depth[:, None] * np.linspace(*forward, 16)).astype(int)
        rows = np.clip(rows, 0, image.shape[1] - 1)
        slices = np.arange(len(image))[:, None, None]
        return image[slices, rows[:, :, None], self.columns(right_mm)[:, None, :]].reshape(len(image), -1)

    def thickness(self, right_mm: float) -> NDArray:
        """Give the thickness at this distance from the midline, on the thinner side."""
        both = np.hstack([self.columns((right_mm, right_mm)), self.columns((-right_mm, -right_mm))])
        return np.take_along_axis(self.column_depth, both, axis=1).min(axis=1)


def tissue_level(image: NDArray) -> float:
    """Give the median uptake of the body, which is that of muscle, fat and lung."""
    values = image[image > 0][::5]
    level = np.median(values[values >= values.mean() / 2])
    for _ in range(3):
        level = np.median(values[values > AIR * level])
    return float(level)


def without_air(grid: Volume) -> Volume:
    """Cut the coarse scan down to the rows and columns that the body passes through, with a little air round it."""
    if not grid.array.size:
        return grid
    shadow = grid.array.mean(axis=0) > 0.08 * tissue_level(grid.array)
    return grid.crop((slice(0, len(grid.array)), *bounding_box(ndimage.maximum_filter(shadow, 5))))


def body_mask(image: NDArray) -> NDArray[np.bool_]:
    """Mark the body in a PET."""
    return inside_skin(image > AIR * tissue_level(image))


def inside_skin(tissue: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Add to a mask all that it encloses within each slice."""
    in_plane = ndimage.generate_binary_structure(3, 1) & [[[False]], [[True]], [[False]]]
    air, count = ndimage.label(~tissue, in_plane)
    outside = np.zeros(count + 1, bool)
    outside[air[:, [0, -1]]] = outside[air[:, :, [0, -1]]] = True
    outside[0] = False
    return ~outside[air]


def find_chest(image: NDArray, trunk: Trunk, level: int | None = None) -> Chest | None:
    """Find the landmarks of the chest at a slice, or of the part most like one. None if no part could be one."""
    tissue = tissue_level(image)
    flanks = {side: trunk.band(image, (42 * side, 102 * side), (0.2, 0.8)) for side in (1, -1)}
    between = trunk.band(image, (-21, 21), (0.4, 0.75))
    centre = np.quantile(np.where(between > HOT_PER_TISSUE * tissue, tissue, between), 0.6, axis=1)
    cold = np.mean([np.quantile(flank, 0.25, axis=1) for flank in flanks.values()], axis=0)
    cold = np.maximum(cold, 0.1 * tissue)
    solid = np.max([np.median(flank, axis=1) for flank in flanks.values()], axis=0)

    contrast = ndimage.uniform_filter1d(trunk.is_wide * _log_ratio(centre, cold), WINDOW_SLICES, mode="mirror")
    best = int(np.argmax(contrast * _support(solid, cold) * _build(trunk))) if level is None else level
    if level is None and contrast[best] < np.log(LEAST_CONTRAST):
        return None

    window = _slices(best, -40, 40)
    lung = float(np.median(cold[window]))
    plausible = BLOOD_PER_TISSUE[0] * tissue, BLOOD_PER_TISSUE[1] * max(lung, tissue)
    blood = float(np.clip(np.median(centre[window]), *plausible))
    liver_side, liver, dome = _find_liver(flanks, best, blood, tissue) or (None, None, _lower_end(cold, best, lung))
    middle = _slices(dome, 30, 100)
    if (len(image) - dome) * VOXEL_MM < LEAST_LENGTH_MM or trunk.is_wide[middle].mean() < 0.8:
        return None

    blood = float(np.clip(_blood(image, trunk, _slices(dome, 48, 114)), *plausible))
    back, depth = np.median(trunk.back[middle]), np.median(trunk.depth[middle])
    sloping = np.flatnonzero(trunk.thickness(66)[middle.stop :] < SHOULDER_DEPTH * depth)
    vessels = trunk.band(image, (-18, 18), (0.45, 0.75))[_slices(dome, 15, 110)]
    return Chest(
        dome_mm=dome * VOXEL_MM,
        shoulder_mm=float(middle.stop + sloping[0]) * VOXEL_MM if sloping.size else None,
        midline_mm=float(np.median(trunk.midline[middle])) * VOXEL_MM + _spine_offset_mm(image, trunk, middle, blood),
        back_mm=float(back) * VOXEL_MM,
        front_mm=float(back + depth) * VOXEL_MM,
        liver_side=liver_side,
        liver=liver,
        blood=min(blood, liver or np.inf),
        tissue=tissue,
        full_of_blood=bool(np.quantile(vessels, 0.2) > max(0.68 * blood, LEAST_CONTRAST * lung)),
    )


def _blood(image: NDArray, trunk: Trunk, slices: slice) -> float:
    """Give the uptake of the great vessels, on the side of the midline that the heart or a tumour warms less."""
    halves = [trunk.band(image, (0, 24 * side), (0.4, 0.75))[slices] for side in (1, -1)]
    return min(float(np.median(np.quantile(half, 0.7, axis=1))) for half in halves)


def _slices(index: int, start_mm: float, stop_mm: float) -> slice:
    """Give the slices between these heights above one slice."""
    return slice(max(index + round(start_mm / VOXEL_MM), 0), max(index + round(stop_mm / VOXEL_MM) + 1, 0))


def _log_ratio(warm: NDArray, cold: NDArray) -> NDArray:
    return np.log(np.clip(warm / cold, 1, FULL_CONTRAST))


def _support(solid: NDArray, cold: NDArray) -> NDArray:
    """Per slice, from 1 to about 2: how clearly a large warm organ fills a flank a little further down."""
    large = ndimage.minimum_filter1d(solid, 5)
    below = np.array([large[_slices(index, -130, -36)].max(initial=0) for index in range(len(large))])
    return 1 + _log_ratio(below, ndimage.median_filter(cold, WINDOW_SLICES, mode="mirror"))


def _build(trunk: Trunk) -> NDArray:
    """Per slice, from 0 to 1: how well the body's outline suits a chest.

    Its flanks are deep, unlike the neck's. The trunk thins soon above it and goes on below it, unlike at the pelvis.
    """
    flank = ndimage.median_filter(trunk.thickness(66), 5)
    depth = ndimage.median_filter(trunk.depth, 5)
    weights = np.minimum(flank / max(0.85 * flank.max(), 1), 1)
    for index in range(len(flank)):
        above_mm = np.cumprod(flank[index:] > SHOULDER_DEPTH * flank[index]).sum() * VOXEL_MM
        below = depth[_slices(index, -200, 0)].min() / max(depth[index], 1)
        weights[index] *= np.interp(above_mm, (220, 400), (1, 0.3)) * np.interp(below, (0.5, 0.75), (0.2, 1))
    return weights


def _spine_offset_mm(image: NDArray, trunk: Trunk, middle: slice, blood: float) -> float:
    """How far to the right of the trunk's centre the spine lies: the warm ridge between the backs of the lungs."""
    offsets_mm = np.arange(-48, 49, VOXEL_MM)
    band = trunk.band(image, (-48, 48), (0.18, 0.33))[middle].reshape(-1, len(offsets_mm))
    tops = band.max(axis=1)
    band = band[tops <= 2 * np.quantile(tops, 0.25)]  # or a lesion beside the spine would draw the ridge to it
    profile = ndimage.gaussian_filter1d(np.median(np.minimum(band, 1.5 * blood), axis=0), 1.5)
    ridge = np.maximum(profile[4:-4] - np.maximum(profile[:-8], profile[8:]), 0)
    return float(ridge @ offsets_mm[4:-4] / (ridge.sum() + 0.05 * blood))


def _find_liver(flanks: dict[int, NDArray], chest: int, blood: float, tissue: float) -> tuple[int, float, int] | None:
    """Find the liver's side, uptake and top slice: a flank under the chest filled with uptake like the blood's."""
    under = _slices(chest, -220, 20)
    low, high = LIVER_PER_BLOOD[0] * blood, max(LIVER_PER_BLOOD[1] * blood, HOT_PER_TISSUE * tissue)
    filled = {side: ((flank > low) & (flank < high))[under].mean(axis=1) for side, flank in flanks.items()}
    bulk = {side: share[share > 0.5].sum() for side, share in filled.items()}
    side = -1 if bulk[-1] > 1.3 * bulk[1] else 1
    if not bulk[side] or (filled[side][0] < 1 / 3 and (filled[side] > 0.5).sum() * VOXEL_MM < LEAST_LIVER_MM):
        return None
    fullest = under.start + int(np.argmax(ndimage.uniform_filter1d(filled[side], 5)))
    values = flanks[side][_slices(fullest, -12, 12)]
    liver = float(np.quantile(values[(values > low) & (values < high)], 0.6))
    share = (np.abs(flanks[side][fullest:] / liver - 1) < LIVER_SPREAD).mean(axis=1)
    dome = fullest + int(np.cumprod(share > 0.2).sum())
    return None if side == -1 and dome >= chest else (side, liver, dome)  # that high on the left, it is the heart


def _lower_end(cold: NDArray, chest: int, lung: float) -> int:
    """With no liver in sight: the slice at which the cold flanks end abruptly, or one a little below the scan."""
    warm = np.flatnonzero((cold[:-3] > 1.4 * np.maximum(cold[3:], lung))[: max(chest - WINDOW_SLICES // 2, 0)])
    return int(warm[-1]) + 3 if warm.size else max(chest - round(150 / VOXEL_MM), -2)


def measure_trunk(body: NDArray[np.bool_]) -> Trunk:
    """Arms and breasts are left out by looking only at the thickest columns and at the middle."""
    thickness = body.sum(axis=1)
    weights = np.maximum(thickness - 0.6 * thickness.max(axis=1, keepdims=True), 0) + 1e-6
    midline = ndimage.median_filter(weights @ np.arange(body.shape[2]) / weights.sum(axis=1), WINDOW_SLICES)
    central = np.abs(np.arange(body.shape[2]) - midline[:, None]) <= 42 / VOXEL_MM
    filled = (body & central[:, None, :]).sum(axis=2) > central.sum(axis=1, keepdims=True) / 2
    depth = filled.sum(axis=1)
    middle = filled @ np.arange(body.shape[1]) / np.maximum(depth, 1)
    return Trunk(midline, middle - depth / 2, depth, thickness)
