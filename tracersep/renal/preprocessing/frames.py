"""A planar study as decay-corrected count rates, and the weighted sums over time and space that everything else is."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.renal.result import Curve, Mask
from tracersep.study import DynamicStudy

Image = NDArray[np.floating]
"""Indexed (row, column)."""
BLOCKS = 10
MOST_COUNTS_PER_S = 20_000
"""A study with less noise than this many counts would have is no better described by the model."""


@dataclass(frozen=True, eq=False)
class Clock:
    """The times of the frames."""

    start_s: Curve
    duration_s: Curve

    @property
    def mid_s(self) -> Curve:
        return self.start_s + self.duration_s / 2

    @property
    def end_s(self) -> Curve:
        return self.start_s + self.duration_s

    def overlap_s(self, from_s: float, to_s: float) -> Curve:
        """How much of each frame lies between two times."""
        return (np.minimum(self.end_s, to_s) - np.maximum(self.start_s, from_s)).clip(0)

    def average(self, from_s: float, to_s: float) -> Curve:
        """Weights that average a curve between two times, or pick the nearest frame if none lies there."""
        weights = self.overlap_s(from_s, to_s)
        if not weights.any():
            weights[np.abs(self.mid_s - (from_s + to_s) / 2).argmin()] = 1
        return weights / weights.sum()

    def arrival_s(self, total: Curve) -> float:
        """When the whole field's count rate first reaches a quarter of its level just after the bolus."""
        usual = float(np.quantile(total, 0.75))
        rough_s = self.start_s[np.argmax(total >= usual / 4)]
        # A frame cropped round the kidneys goes on brightening for minutes.
        first = int(np.argmax(total >= min(usual, float(self.average(rough_s, rough_s + 60) @ total)) / 4))
        following = total[min(first + 1, len(total) - 1)]
        filled = min(total[first] / following, 1) if following > 0 else 1
        return float(self.end_s[first] - filled * self.duration_s[first])

    def area_until(self, curve: Curve, time_s: NDArray) -> Curve:
        """Give the area under a curve from the first frame to each time. Pauses are bridged by straight lines."""
        pauses = (self.start_s[1:] - self.end_s[:-1]).clip(0) * (curve[1:] + curve[:-1]) / 2
        at_ends = np.cumsum(curve * self.duration_s + np.append(0, pauses))
        knots_s = np.maximum.accumulate(np.column_stack([self.start_s, self.end_s]).ravel())
        return np.interp(time_s, knots_s, np.column_stack([at_ends - curve * self.duration_s, at_ends]).ravel())

    def integral(self, curve: Curve) -> Curve:
        """Give the area under a curve up to the middle of each frame."""
        return self.area_until(curve, self.mid_s)

    def resampled(self, curve: Curve, step_s: float, until_s: float) -> Curve:
        """Give a curve's mean in even steps from time zero."""
        return np.diff(self.area_until(curve, np.arange(0, until_s + step_s, step_s))) / step_s


@dataclass(frozen=True, eq=False)
class Frames:
    """Counts indexed (frame, row, column), and per frame what turns a count into a decay-corrected rate."""

    counts: NDArray[np.float32]
    rate_per_count: Curve
    clock: Clock
    pixel_mm: NDArray[np.float64]

    @classmethod
    def of(cls, study: DynamicStudy) -> "Frames":
        counts = study.frames[:, 0].astype(np.float32, copy=False)
        if not np.isfinite(counts.sum()):
            counts = np.nan_to_num(counts, posinf=0, neginf=0)
        if study.units != "counts":
            counts = counts * study.frame_duration_s.astype(np.float32)[:, None, None]
        decay = 2 ** (study.frame_mid_s / study.half_life_s) if study.half_life_s else 1.0
        clock = Clock(study.frame_start_s, study.frame_duration_s)
        scale = _value_per_count(counts, study.frame_duration_s)
        if 0.4 < scale < 2.5:
            return cls(counts, decay / study.frame_duration_s, clock, study.pixel_mm)
        return cls(counts / np.float32(scale), scale * decay / study.frame_duration_s, clock, study.pixel_mm)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.counts.shape[1:]

    def followed_by(self, later: "Frames") -> "Frames":
        clock = Clock(
            np.append(self.clock.start_s, later.clock.start_s), np.append(self.clock.duration_s, later.clock.duration_s)
        )
        rate_per_count = np.append(self.rate_per_count, later.rate_per_count)
        return Frames(np.concatenate([self.counts, later.counts]), rate_per_count, clock, self.pixel_mm)

    @property
    def coordinates_mm(self) -> tuple[Image, Image]:
        """Of each pixel: down the rows, and along the columns."""
        rows, columns = np.indices(self.shape)
        return rows * self.pixel_mm[0], columns * self.pixel_mm[1]

    def image(self, weights: Curve) -> Image:
        """Give a weighted sum of the frames' rates."""
        return self._over_time(weights * self.rate_per_count)

    def image_variance(self, weights: Curve) -> Image:
        return self._over_time((weights * self.rate_per_count) ** 2).clip(0)

    def mean_image(self, from_s: float, to_s: float) -> Image:
        return self.image(self.clock.average(from_s, to_s))

    def curve(self, weights: NDArray) -> Curve:
        """Give a weighted sum of the pixels' rates; for a mask, its count rate."""
        return self._over_space(weights) * self.rate_per_count

    def smooth(self, image: NDArray, sigma_mm: float) -> Image:
        return ndimage.gaussian_filter(image.astype(float), sigma_mm / self.pixel_mm)

    def smoothed_sd(self, variance: Image, sigma_mm: float) -> Image:
        """Give the noise that `smooth` leaves in an image with this variance."""
        averaged_pixels = max(4 * np.pi * sigma_mm**2 / self.pixel_mm.prod(), 1)
        return np.sqrt(self.smooth(variance, sigma_mm) / averaged_pixels)

    def opened(self, image: Image, extent_mm: float | NDArray) -> Image:
        """Give what remains of an image without the bright things that are smaller than this, down or across."""
        size = 2 * np.round((extent_mm / self.pixel_mm - 1) / 2).clip(1).astype(int) + 1
        return ndimage.grey_opening(image, size=tuple(size))

    def distance_mm(self, mask: Mask) -> Image:
        """From each pixel to the nearest of a mask."""
        if not mask.any():
            return np.full(self.shape, np.inf)
        return ndimage.distance_transform_edt(~mask, sampling=self.pixel_mm)

    def centre_mm(self, mask: Mask) -> NDArray[np.float64]:
        return np.argwhere(mask).mean(axis=0) * self.pixel_mm

    def _over_time(self, weights: Curve) -> Image:
        run = _run_of(weights)
        return np.tensordot(weights[run].astype(np.float32), self.counts[run], axes=1).astype(float)

    def _over_space(self, weights: NDArray) -> Curve:
        run = _run_of(weights)
        return (self.counts.reshape(len(self.counts), -1)[:, run] @ weights.ravel()[run].astype(np.float32)).astype(
            float
        )


def _run_of(weights: NDArray) -> slice:
    """From the first weight that is not zero to the last, in the flattened array."""
    used = np.flatnonzero(weights)
    return slice(used[0], used[-1] + 1) if len(used) else slice(0)


def frames_of(study: DynamicStudy, kept: NDArray[np.bool_]) -> DynamicStudy:
    """Give the study with only some of its frames, in both views."""
    return replace(
        study,
        frames=study.frames[kept],
        frame_start_s=study.frame_start_s[kept],
        frame_duration_s=study.frame_duration_s[kept],
        opposite=study.opposite and frames_of(study.opposite, kept),
    )


def mirrored(study: DynamicStudy) -> DynamicStudy:
    """Give the study of the patient's mirror image."""
    return replace(study, frames=study.frames[..., ::-1], opposite=study.opposite and mirrored(study.opposite))


def _value_per_count(values: NDArray[np.float32], duration_s: Curve) -> float:
    """Variance over mean in the second half of a study: 1 for counts, and otherwise what they were scaled by.

    It is read in large blocks of pixels and frames, whose noise is still there after a workstation has smoothed them.
    """
    end_s = np.cumsum(duration_s)
    firsts = np.unique(np.searchsorted(end_s, np.linspace(end_s[-1] / 2, end_s[-1], BLOCKS, endpoint=False)))
    blocks, seconds = np.add.reduceat(values, firsts), np.add.reduceat(duration_s, firsts)[:, None, None]
    for axis in (1, 2):
        blocks = np.add.reduceat(blocks, np.arange(0, blocks.shape[axis], -(-blocks.shape[axis] // BLOCKS)), axis)
    rates = blocks / seconds
    poisson = rates / seconds
    expected = poisson[2:] + 4 * poisson[1:-1] + poisson[:-2]
    lit = expected > expected.max(initial=0) / 100
    if lit.sum() < 100:
        return 1.0
    median_of_chi_square = 0.455
    scale = np.median(np.diff(rates, 2, axis=0)[lit] ** 2 / expected[lit]) / median_of_chi_square
    return float(max(scale, rates[0].sum() / MOST_COUNTS_PER_S))


def peak_of(image: Image, within: Mask) -> tuple[int, int]:
    """Give the row and column of the brightest pixel in a mask."""
    row, column = np.unravel_index(np.where(within, image, -np.inf).argmax(), image.shape)
    return int(row), int(column)


def brightest(image: Image, within: Mask, pixels: float) -> Mask:
    """Give that many of a mask's brightest pixels, but no more than a twelfth of it."""
    if not within.any():
        return within
    return within & (image >= np.sort(image[within])[-1 - int(min(pixels, within.sum() / 12))])


def union(shape: tuple[int, ...], masks: list[Mask]) -> Mask:
    """Empty if there are no masks."""
    return np.any([np.zeros(shape, bool), *masks], axis=0)
