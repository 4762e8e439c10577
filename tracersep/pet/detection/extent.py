"""The rough extent of a lesion: of the nested regions round its peak, the one that looks most like a mass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import bounding_box, part_at, resample_mask
from tracersep.pet.detection.bodies import bodies
from tracersep.pet.grids import dilate, fill_holes, hottest, steps, uptake, voxel_at
from tracersep.volume import Box, Volume

VOXEL_MM = 4.5
SMOOTHING_MM = 2.5
REACH_RAS_MM = np.array([120.0, 120.0, 170.0])
"""How far from its peak a lesion is followed."""
SURROUND_MM = 45.0
"""A box or mask is seen with this much of its surroundings, to tell what reaches in from outside."""

LEVEL_STEP = 0.86
LOWEST_LEVEL = 1.6
"""Times the background. Below this, noise joins all of the body's tissue."""
OPEN_SURFACE = 1.5
OPEN_ML = 300.0
"""A region of this size that leaves the window through that many faces of a cube of its volume is anatomy."""
RELATIVE_SLOPE = 0.6
"""An edge's slope is divided by this power of its level. At 0 a hot spot wins, and at 1 the faint halo round it."""
NEARLY_BEST = 0.85
"""The largest region that scores this share of the best is taken, since a boundary is easier to trim than to find."""
HOTTER = 1.8
"""A body this much hotter than the peak may be an organ, so a fair region that stops short of it is preferred."""
LARGE_ML, HUGE_ML = 600.0, 1500.0
"""Size counts in a region's favour up to the first, and against it from the second: the size of a liver."""
SPRAWLING = 0.75
"""A region of twice the first size that fills less of its ellipsoid than this is several organs."""
BOX_SLACK_MM = 60.0
LOOSE_BOX = 0.5
"""A box is seldom wider than its lesion by more than the slack, so a smaller region's score falls, to this share."""


@dataclass(frozen=True, eq=False)
class Window:
    """A coarse, smoothed copy of the part of an upright scan in which a lesion is sought.

    Attributes
    ----------
    inside
        The voxels within the user's box or mask; all of them where there is none.
    background, spread
        The median uptake of the body's tissue here, and its robust standard deviation.
    box_mm
        The size of the user's box or mask, or zero.
    """

    image: Volume
    inside: NDArray[np.bool_]
    background: float
    spread: float
    box_mm: NDArray

    def stands_out(self, height: ArrayLike) -> NDArray[np.bool_]:
        """Whether an uptake is beyond the ordinary tissue here: by a wide ratio, or by far more than its spread."""
        return np.greater(height, min(2.5 * self.background, self.background + 5 * self.spread))


@dataclass(frozen=True, eq=False)
class Extent:
    """A lesion on the coarse grid.

    Attributes
    ----------
    mask, neighbours
        Its active part, and the other bodies that touch it at the same level.
    contrast
        Its peak over the upper quartile of the tissue round it.
    share_inside
        How much of it, with its blurred edge, lies within the user's box or mask.
    share_filled
        How much of that box or mask it fills.
    """

    mask: Volume
    neighbours: Volume
    peak_ras: NDArray
    height: float
    contrast: float
    share_inside: float
    share_filled: float

    @property
    def volume_ml(self) -> float:
        return np.count_nonzero(self.mask.array) * self.mask.voxel_ml


@dataclass(frozen=True, eq=False)
class _Region:
    """The voxels above a level that connect to the peak, in a block of the window; `solid` includes their core."""

    level: float
    box: Box
    active: NDArray[np.bool_]
    solid: NDArray[np.bool_]


def window_at(scan: Volume, ras: ArrayLike) -> Window:
    """The window round a point of an upright scan."""
    image = _coarse(scan, scan.box_around(np.add(ras, [-REACH_RAS_MM, REACH_RAS_MM])))
    return Window(image, np.ones(image.array.shape, bool), *_background(image), np.zeros(3))


def window_within(scan: Volume, within: Volume) -> Window:
    """The window round a box or mask. Both volumes are upright."""
    image = _coarse(scan, scan.box_around(within.corners_ras(), SURROUND_MM))
    return Window(image, resample_mask(within, image), *_background(image), within.array.shape * within.spacing_mm)


def _coarse(scan: Volume, box: Box) -> Volume:
    # Coarse voxels are counted from the scan's corner, so that they do not depend on the click.
    factors = steps(VOXEL_MM, scan.spacing_mm)
    box = tuple(slice(side.start - side.start % factor, side.stop) for side, factor in zip(box, factors, strict=True))
    coarse = uptake(scan.crop(box), VOXEL_MM)
    return coarse.like(ndimage.gaussian_filter(coarse.array, SMOOTHING_MM / coarse.spacing_mm, truncate=2.5))


def _background(image: Volume) -> tuple[float, float]:
    """The median uptake of ordinary tissue, and its robust standard deviation."""
    sample = image.array[::2, ::2, ::2]
    if image.array.size * image.voxel_ml < HUGE_ML:  # a crop, most of which may be lesion
        tissue = sample[sample <= 3 * np.percentile(sample, 25)]
    else:  # much of it may be air
        tissue = sample[sample >= 0.3 * np.percentile(sample, 75)]
    if tissue.any():
        tissue = tissue[tissue > 0]
    median = float(np.median(tissue))
    return median, 1.48 * float(np.median(np.abs(tissue - median)))


def climb(window: Window, ras: ArrayLike) -> tuple[int, ...]:
    """The peak that lies uphill from a point. One next to the point comes before the steeper slope of an organ."""
    image, index = window.image.array, voxel_at(window.image, ras)
    box = _around(index)
    beside = [
        tuple(place) for place in (np.argwhere(image[box] >= image[index]) + [side.start for side in box]).tolist()
    ]
    if peaks := [place for place in beside if image[place] >= image[_around(place)].max()]:
        return max(peaks, key=image.__getitem__)
    while image[box].max() > image[index]:
        index = tuple(np.add(hottest(image[box]), [side.start for side in box]).tolist())
        box = _around(index)
    return index


def _around(index: tuple[int, ...]) -> Box:
    return tuple(slice(max(place - 1, 0), place + 2) for place in index)


def extent_at(window: Window, peak: tuple[int, ...]) -> Extent | None:
    """The lesion round a peak. None if the uptake round it runs on at every level."""
    image = window.image.array
    regions = list(_regions(window, peak))
    scores = np.array([_score(region, window) for region in regions])
    if not scores.any():
        return None
    extent = _body_at(window, regions[np.argmax(scores >= NEARLY_BEST * scores.max())], peak)
    if extent.height > HOTTER * image[peak]:
        apart = scores * [image[each.box][each.active].max() <= HOTTER * image[peak] for each in regions]
        if apart.max() >= scores.max() / 2:
            return _body_at(window, regions[apart.argmax()], peak)
    return extent


def _body_at(window: Window, region: _Region, peak: tuple[int, ...]) -> Extent:
    """The part of a region that is one body with the peak."""
    image, spacing_mm = window.image.array, window.image.spacing_mm
    box = _widened(region.box, 2, image.shape)
    padding = [
        (inner.start - outer.start, outer.stop - inner.stop) for inner, outer in zip(region.box, box, strict=True)
    ]
    active, solid = np.pad(region.active, padding), np.pad(region.solid, padding)
    parts = bodies(image[box], spacing_mm, solid)
    own = parts == parts[_within(peak, box)]
    surround = image[box][dilate(own, 3) & ~dilate(solid, 1)]
    around = np.percentile(surround, 75) if surround.size else region.level
    block, top = window.image.crop(box), hottest(image[box], own)
    return Extent(
        mask=block.like(own & active),
        neighbours=block.like(active & ~own),
        peak_ras=block.to_ras(top),
        height=float(block.array[top]),
        contrast=float(block.array[top] / (around + 1e-6 * region.level)),
        share_inside=float(window.inside[box][dilate(own, 1)].mean()),
        share_filled=int(window.inside[box][own].sum()) / max(int(window.inside.sum()), 1),
    )


def _regions(window: Window, peak: tuple[int, ...]) -> Iterator[_Region]:
    """The regions round a peak from the lowest level up. Each lies within the last, so the work shrinks."""
    image = window.image.array
    if image[peak] == 0:
        return
    lowest = np.clip(LOWEST_LEVEL * window.background / image[peak], 0.02, 0.6)
    box = tuple(slice(0, size) for size in image.shape)
    for step in range(int(np.log(lowest) / np.log(LEVEL_STEP)), 0, -1):
        level = image[peak] * LEVEL_STEP**step
        active = part_at(image[box] > level, _within(peak, box))
        inner = _widened(bounding_box(active), 1, active.shape)
        box = tuple(slice(old.start + new.start, old.start + new.stop) for old, new in zip(box, inner, strict=True))
        if not _runs_on(active[inner], window.image):
            yield _Region(level, box, active[inner], fill_holes(active[inner]))


def _runs_on(region: NDArray, grid: Volume) -> bool:
    """Whether a region is large and leaves its block, as a limb, the liver or the mediastinum does."""
    volume_ml = np.count_nonzero(region) * grid.voxel_ml
    faces_mm2 = grid.spacing_mm.prod() / grid.spacing_mm
    open_mm2 = sum(np.count_nonzero(region.take([0, -1], axis)) * faces_mm2[axis] for axis in range(3))
    return bool(volume_ml > OPEN_ML and open_mm2 > OPEN_SURFACE * (1000 * volume_ml) ** (2 / 3))


def _score(region: _Region, window: Window) -> float:
    """How much a region looks like a whole lesion: a steep edge, a compact shape, and size, to outweigh a hot spot."""
    image, spacing_mm = window.image.array[region.box], window.image.spacing_mm
    area = fall = cut = 1e-20
    for axis, step_mm in enumerate(spacing_mm):
        lines, values = region.solid.swapaxes(axis, 0), image.swapaxes(axis, 0)
        faces = lines[1:] != lines[:-1]
        area += np.count_nonzero(faces) / step_mm
        cut += np.count_nonzero(lines[[0, -1]]) / step_mm
        fall += np.abs(values[1:][faces] - values[:-1][faces]).sum(dtype=float) / step_mm**2
    steepness = fall / area / region.level**RELATIVE_SLOPE

    points_mm = np.array(np.nonzero(region.solid)) * spacing_mm[:, None]
    volume_ml = points_mm.shape[1] * window.image.voxel_ml
    covariance = np.cov(points_mm, bias=True) + np.diag(spacing_mm**2 / 12)
    compactness = 1000 * volume_ml / (4 / 3 * np.pi * np.sqrt(np.linalg.det(5 * covariance)))  # 1 for an ellipsoid
    if volume_ml > 2 * LARGE_ML and compactness < SPRAWLING:
        return 0.0
    closedness = area / (area + cut) if volume_ml <= OPEN_ML else 1.0  # larger ones have passed `_runs_on`
    size = np.cbrt(min(volume_ml, LARGE_ML)) * min(1, HUGE_ML / volume_ml)

    spans_mm = np.ptp(points_mm, axis=1) + BOX_SLACK_MM
    fits_box = np.sqrt(window.inside[region.box][region.solid].mean())
    fits_box *= max(np.prod(spans_mm / np.maximum(window.box_mm, spans_mm)), LOOSE_BOX)
    return float(steepness * (compactness * closedness) ** 3 * size * fits_box)


def _widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, size)) for side, size in zip(box, shape, strict=True)
    )


def _within(index: tuple[int, ...], box: Box) -> tuple[int, ...]:
    return tuple(place - side.start for place, side in zip(index, box, strict=True))
