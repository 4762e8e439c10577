"""The one finder: of the nested regions round each peak, the one that looks most like a mass is a focus."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import resample_mask
from tracersep.pet.anatomy.lungs import CLEAR_OF_BLOOD
from tracersep.pet.anatomy.sites import FLOOR_IN_LUNG, Anatomy, Site
from tracersep.pet.detection.bodies import bodies
from tracersep.pet.detection.focus import ELLIPSOID_ML, HOLLOW_ML, Focus, moments
from tracersep.pet.detection.tree import component_tree
from tracersep.pet.grids import dilate, fill_holes, hottest, smoothed
from tracersep.progress import Progress, silent
from tracersep.volume import Box, Volume

SMOOTHING_MM = 2.5
LEVEL_STEP = 0.87
PROMINENT = 0.78
"""A summit is a peak if every path to a higher one, and to the floor, dips below this share of its height."""
EVEN = 0.7
"""A region of normal uptake is a mass of its own if its mean is this share of its peak. Else it is background."""
POINT_ML, LARGE_ML, HUGE_ML = 0.25, 600.0, 1500.0
"""Size counts in a region's favour from that of a blurred point to the second, and against it from that of a liver."""
RELATIVE_SLOPE = 0.6
"""An edge's slope is divided by this power of its level. At 0 a hot spot wins, and at 1 the faint halo round it."""
NEARLY_BEST = 0.85
"""The largest region that scores this share of the best is taken, since a boundary is easier to trim than to find."""
HOTTER, FAIR = 1.8, 0.5
"""Two peaks can be one mass if neither is this many times the other, and it has this share of the hotter's score."""
RAGGED, SPRAWL_ML, SPRAWL_OF_BLOOD = (0.85, 0.6), (5.0, 50.0), 2.2
"""A focus has spread into normal tissue if it is less compact than this, from this size, and under this mean. The
second of each pair is for a large mass that is wholly in view."""
BOX_SLACK_MM, LOOSE_BOX = 45.0, 0.3
"""A box is seldom wider than its lesion by more than the slack, so a smaller region's score falls, to this share."""
NOISE_MM = 4.0
"""What smoothing by this much takes away counts as noise."""
BLUR_MM, SHARP_BLUR_MM = 5.5, 4.5
"""The standard deviation of a hot organ's blur: beyond its mask on the coarse grid, and beyond its true edge."""
FLOOR_IN_KIDNEY = 0.6
"""A focus in a kidney is followed down to this share of its peak. Any lower, and it joins the urine round it."""
RIM = 3
"""Voxels round a focus that show its background."""


@dataclass(frozen=True, eq=False)
class _Region:
    """A node of the tree, in a block of the image. `solid` includes its core."""

    run: tuple[int, int]
    box: Box
    active: NDArray[np.bool_]
    solid: NDArray[np.bool_]
    score: float


class Finder:
    """The component tree of the block of a scan between some corners. Every way in asks it for foci.

    Parameters
    ----------
    within
        The user's box or mask, which favours the regions that fit it.
    without_organs
        Whether the brain, the bladder and a hot ventricle are subtracted. No valley parts them from what touches them.

    Attributes
    ----------
    whole, image
        The smoothed block, before and after that subtraction.
    organs, subtracted
        The sites of those organs; and the voxels whose uptake was mostly theirs.
    """

    def __init__(
        self,
        anatomy: Anatomy,
        corners_ras: ArrayLike,
        within: Volume | None = None,
        without_organs: bool = True,
    ) -> None:
        sharp = anatomy.working.crop(anatomy.working.box_around(corners_ras))
        image = smoothed(sharp.array, SMOOTHING_MM / sharp.spacing_mm)
        self.whole, self.image, self.anatomy = sharp.like(image), sharp.like(image.copy()), anatomy
        self.sites, self._ceilings = anatomy.on(self.image, anatomy.sites.array), anatomy.ceilings()
        self.organs = anatomy.on(self.image, anatomy.hot_organs * without_organs)
        for site, organ in enumerate(ndimage.find_objects(self.organs), 1):
            if organ:
                self._subtract(site, organ)
        image = self.image.array
        self.subtracted = (image < self.whole.array / 2) | (self.organs > 0)
        self.inside = np.ones(image.shape, bool) if within is None else resample_mask(within, self.image)
        self._box_mm = np.zeros(3) if within is None else within.array.shape * within.spacing_mm
        self.floor = anatomy.on(self.image, anatomy.floor)
        self.tree = component_tree(image, image > self.floor)
        self._summits = self.tree.summits
        self._nodes: dict[tuple[int, int], _Region | None] = {}
        self._bodies: dict[_Region, NDArray] = {}

    def _subtract(self, site: int, organ: Box) -> None:
        """Take a hot organ and its blur out of the image. What is hotter than the organ, or than its blur, stays."""
        box = self.image.box_around(self.image.crop(organ).corners_ras(), 3 * BLUR_MM)
        block, cold = self.image.array[box], np.float32(FLOOR_IN_LUNG * self.anatomy.blood)
        top, inside, blur_mm = self._ceilings[site], self.organs[box] == site, BLUR_MM
        if site == Site.BLADDER:  # no lesion is as hot as its edge, which can thus be placed to a voxel
            inside, blur_mm = dilate(inside, 1) & (block > top / 3), SHARP_BLUR_MM
        blur = (np.minimum(block, top) - cold).clip(0) * inside
        for axis, step_mm in enumerate(self._spacing_mm):
            lines, source = blur.swapaxes(axis, 0), blur.swapaxes(axis, 0).copy()
            for shift in range(1, int(3 * BLUR_MM / step_mm) + 1):
                spread = source * np.float32(np.exp(-((shift * step_mm / blur_mm) ** 2) / 2))
                np.maximum(lines[shift:], spread[:-shift], out=lines[shift:])
                np.maximum(lines[:-shift], spread[shift:], out=lines[:-shift])
        np.maximum(block - blur, np.minimum(block, cold), out=block)

    def peaks(self) -> NDArray[np.intp]:
        """List the basins whose summits are prominent, and inside the box or mask."""
        base = np.maximum(self.tree.passes[:-1], self.floor.flat[self._summits])
        prominent = PROMINENT * self.image.array.flat[self._summits] > base
        return np.flatnonzero(prominent & self.inside.flat[self._summits])

    def peaks_with(self, basin: int) -> NDArray[np.intp]:
        """List a basin, and the peaks that could be one mass with it."""
        peaks, regions = self.peaks(), list(self._regions(basin))
        start, stop = regions[-1].run if regions else (0, 0)
        return np.union1d(peaks[(peaks >= start) & (peaks < stop)], basin)

    def foci(self, basins: NDArray, progress: Progress = silent, largest_ml: float = np.inf) -> list[Focus]:
        """Find the foci round these summits, and round the bodies that are cut off them, hottest first."""
        image, owners = self.image.array, np.zeros(self.sites.shape, np.int32)
        found: dict[int, Focus] = {}
        waiting = {int(basin) for basin in basins}
        seen = set(waiting)
        while waiting:
            basin = max(waiting, key=lambda each: (image.flat[self._summits[each]], each))
            waiting.remove(basin)
            if owners.flat[self._summits[basin]] or (focus := self._focus(basin, owners, found, largest_ml)) is None:
                continue
            found[basin + 1] = focus
            owners[focus.box][focus.solid] = basin + 1
            if (left := focus.neighbours & (owners[focus.box] == 0) & ~self.subtracted[focus.box]).any():
                top = self.tree.basin_of(self.flat_index(focus.box, hottest(focus.block.array, left)))
                if top is not None and top not in seen:
                    waiting.add(top)
                    seen.add(top)
            progress(1 - len(waiting) / len(seen))
        return sorted(found.values(), key=lambda focus: -focus.peak)

    def hot_spots(self, mass: Focus, largest_ml: float) -> list[Focus]:
        """Find the foci within a mass that are far hotter than most of it."""
        hot = mass.active & (mass.block.array > HOTTER * np.median(mass.block.array[mass.active]))
        voxels = np.argwhere(hot) + [side.start for side in mass.box]
        basins = np.flatnonzero(np.isin(self._summits, np.ravel_multi_index(voxels.T, self.sites.shape)))
        return self.foci(np.intersect1d(basins, self.peaks()), largest_ml=largest_ml) if basins.size else []

    def flat_index(self, box: Box, index: tuple[int, ...]) -> int:
        """Turn an index in a block of the image into a flat one."""
        return int(np.ravel_multi_index(tuple(np.add(index, [side.start for side in box])), self.sites.shape))

    def organ(self, mask: NDArray[np.bool_], box: Box) -> Focus:
        """Make a focus of a mask in a block of the image, with the organs in it."""
        return Focus(box, self.whole.crop(box), mask, np.zeros_like(mask), np.zeros_like(mask))

    @cached_property
    def noise(self) -> float:
        """The median size of the ripples in ordinary tissue, scaled to the blood pool and as a share of it."""
        slices = np.flatnonzero((self.sites == Site.LUNG).any(axis=(1, 2)))
        image = self.image.array[slice(slices[0], slices[-1] + 1) if slices.size else ...] / self.anatomy.blood
        ripples = (image - smoothed(image, NOISE_MM / self._spacing_mm))[::2, ::2, ::2]
        image = image[::2, ::2, ::2]
        tissue = (image > 0.25) & (image < CLEAR_OF_BLOOD)
        return float(np.median(np.abs(ripples[tissue]) / np.sqrt(image[tissue]))) if tissue.any() else 0.0

    def _focus(self, basin: int, owners: NDArray, found: dict[int, Focus], largest_ml: float) -> Focus | None:
        """Find the best region round a summit, and remove from `found` the foci that it takes in.

        It may take in one of a like uptake that scores little better, as a tumour does its hot spot. It must stop short
        of any other.
        """
        regions = [
            each for each in self._regions(basin) if np.count_nonzero(each.active) * self.image.voxel_ml <= largest_ml
        ]
        summit = self._summits[basin]
        while regions:
            scores = np.array([region.score for region in regions])
            best = np.flatnonzero(scores >= NEARLY_BEST * scores.max())[-1]
            focus = self._body(regions[best], summit)
            if self._is_tissue(focus):
                del regions[best:]
                continue
            met = found.keys() & np.unique(owners[focus.box][focus.active]).tolist()
            held = [other for other in met if _holds(focus, found[other])]
            is_alike = focus.peak <= HOTTER * self.image.array.flat[summit]
            if all(is_alike and focus.mass_score >= FAIR * found[other].mass_score for other in held):
                for other in held:
                    del found[other]
                return focus
            del regions[best:]
        return None

    def _is_tissue(self, focus: Focus) -> bool:
        """Tell whether a focus is a ragged stretch of vessel or organ. In the lung, little is normally that warm."""
        if focus.volume_ml < SPRAWL_ML[0]:
            return False
        is_lung = self.sites[focus.box][focus.active] == Site.LUNG
        normal = np.where(is_lung, self._ceilings[Site.LUNG], SPRAWL_OF_BLOOD * self.anatomy.blood)
        if focus.total > normal.mean() * focus.volume_ml:
            return False
        is_cut = any(focus.active.swapaxes(axis, 0)[[0, -1]].any() for axis in range(3))
        return focus.compactness < RAGGED[int(focus.volume_ml > SPRAWL_ML[1] and not is_cut)]

    def _regions(self, basin: int) -> Iterator[_Region]:
        """Yield the regions round a summit from the top down, until they become background."""
        summit, blood = self._summits[basin], self.anatomy.blood
        height, floor = self.image.array.flat[summit], self.floor.flat[summit]
        if self.sites.flat[summit] == Site.KIDNEY:
            floor = max(floor, FLOOR_IN_KIDNEY * height)
        first, last = np.log(
            np.array([height * np.sqrt(LEVEL_STEP), max(floor * LEVEL_STEP, height / 50)]) / blood
        ) / np.log(LEVEL_STEP)
        for step in range(int(np.ceil(first)), int(np.ceil(last))):
            level = blood * LEVEL_STEP**step
            run = self.tree.run(basin, level)
            if (run[0], step) not in self._nodes:
                self._nodes[run[0], step] = self._region(run, level)
            if (region := self._nodes[run[0], step]) is None:
                return
            yield region

    def _region(self, run: tuple[int, int], level: float) -> _Region | None:
        voxels, image = self.tree.region(run, level), self.image.array
        if len(voxels) * self.image.voxel_ml > 2 * HUGE_ML:
            return None
        heights = image.ravel()[voxels]
        is_normal = np.log(heights / self._ceilings[self.sites.ravel()[voxels]]).mean() < 0
        if is_normal and heights.mean() < EVEN * heights[0]:
            return None
        index = np.array(np.unravel_index(voxels, image.shape))
        starts, stops = np.maximum(index.min(axis=1) - 1, 0), np.minimum(index.max(axis=1) + 2, image.shape)
        box, active = tuple(map(slice, starts.tolist(), stops.tolist())), np.zeros(stops - starts, bool)
        active[tuple(index - starts[:, None])] = True
        solid = fill_holes(active) if len(voxels) * self.image.voxel_ml > HOLLOW_ML else active
        return _Region(run, box, active, solid, self._score(box, solid, level))

    def _score(self, box: Box, solid: NDArray, level: float) -> float:
        """Score how much a region looks like a whole mass: by a steep edge, a compact shape, and its size."""
        image, spacing_mm = self.image.array[box], self._spacing_mm
        area = fall = cut = 1e-20
        for axis, step_mm in enumerate(spacing_mm):
            lines, values = solid.swapaxes(axis, 0), image.swapaxes(axis, 0)
            faces = lines[1:] != lines[:-1]
            area += np.count_nonzero(faces) / step_mm
            cut += np.count_nonzero(lines[[0, -1]]) / step_mm
            fall += np.abs(values[1:][faces] - values[:-1][faces]).sum(dtype=float) / step_mm**2
        steepness = fall / area / level**RELATIVE_SLOPE

        index = np.array(np.nonzero(solid))
        volume_ml = index.shape[1] * self.image.voxel_ml
        compactness = volume_ml / (ELLIPSOID_ML * np.sqrt(np.linalg.det(moments(index, spacing_mm))))
        size = min(max(volume_ml - POINT_ML, 0), LARGE_ML) ** (1 / 3) * min(1, HUGE_ML / volume_ml)
        fits_box = 1.0
        if self._box_mm.any():
            spans_mm = np.ptp(index, axis=1) * spacing_mm + BOX_SLACK_MM
            fits_box = np.sqrt(self.inside[box][solid].mean())
            fits_box *= max(np.prod(spans_mm / np.maximum(self._box_mm, spans_mm)), LOOSE_BOX)
        return float(steepness * compactness**3 * area / (area + cut) * size * fits_box)

    @cached_property
    def _spacing_mm(self) -> NDArray:
        return self.image.spacing_mm

    def _body(self, region: _Region, summit: int) -> Focus:
        """Keep the part of a region that is one body with a summit."""
        shape = self.sites.shape
        box = tuple(
            slice(max(side.start - RIM, 0), min(side.stop + RIM, size))
            for side, size in zip(region.box, shape, strict=True)
        )
        inner = tuple(
            slice(side.start - outer.start, side.stop - outer.start)
            for side, outer in zip(region.box, box, strict=True)
        )
        block = self.image.crop(box)
        active, solid = np.zeros((2, *block.array.shape), bool)
        active[inner], solid[inner] = region.active, region.solid
        own = solid
        if region.run[1] - region.run[0] > 1:
            if region not in self._bodies:
                self._bodies[region] = bodies(block.array, self._spacing_mm, solid)
            parts = self._bodies[region]
            own = parts == parts[tuple(np.subtract(np.unravel_index(summit, shape), [side.start for side in box]))]
        neighbours = (active | self.subtracted[box]) & ~own
        return Focus(
            box, block, own & active, neighbours, dilate(own, RIM) & ~dilate(solid, 1) & ~neighbours, region.score
        )


def _holds(focus: Focus, other: Focus) -> bool:
    return bool(focus.active[focus.block.box_around(other.seed_ras, 0.01)].any())
