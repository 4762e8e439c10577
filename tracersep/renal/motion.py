"""Patient motion in a planar study: find it, and undo it.

Tracer moves as well, so images are compared tile by tile, each tile with its own brightness and contrast, and a tile
whose pattern has changed counts for little. docs/methods/motion.md has the details.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.errors import InputError
from tracersep.renal.preprocessing.frames import Clock, mirrored
from tracersep.study import DynamicStudy

WORKING_PIXEL_MM = 7.0
"""About a gamma camera's resolution: smaller pixels only add time."""
JUMP_TILE_PIXELS = 8
DRIFT_TILE_PIXELS = 4
"""Small tiles forgive more change in the image, and large ones see a fainter move."""
SHORTEST_FRAME_S = 8.0
FIRST_PASS_S = 15.0
"""For this long after it arrives the bolus really does travel across the image."""
PLATEAU_S = 40.0
"""A jump is measured between the sums of this much time before and after it."""
PLATEAU_SHARE = 1 / 3
"""Early on the image changes fast, so that time is at most this share of the time gone by."""
POOLED_FRAMES = 3
"""With few counts a jump shows only between sums of frames."""
DRIFT_BLOCKS = 12
MIXING_S = 30.0
"""Drift is not looked for this early, while the tracer is still mixing with the blood."""
TOLERATED_MISFIT = 4.0
"""A tile whose chi-square exceeds its expectation by this much has its weight halved."""
SUSPECT_CHI_SQUARE = 9.0
JUMP_CHI_SQUARE = 25.0
DRIFT_CHI_SQUARE = 150.0
"""High, since the slow changes of a still patient's image do not average out as noise does."""
SMALLEST_JUMP_MM = 2.0
SMALLEST_DRIFT_MM = 3.0
SETTLED_PIXELS = 0.02
MOST_STEPS = 12
REWEIGHTINGS = 3
BATCH = 16


def estimate_motion(study: DynamicStudy) -> NDArray[np.float64]:
    """How far the patient has moved since the start, in each frame.

    Returns
    -------
    shifts_mm
        Shape (time, 2): down the rows, then along the columns, of the study's own view. Exactly zero throughout
        where there is no evidence of motion.
    """
    if not study.is_planar:
        raise InputError("Motion can be corrected only in a planar study, and this one has several slices.")
    # Pixels and tiles do not divide evenly. With the brighter edge put first, a mirror image gets mirrored shifts.
    profile = _finite(study.frames[:, 0].max(axis=0)).sum(axis=0, dtype=float)
    if profile[::-1].tolist() > profile.tolist():
        return _estimate(mirrored(study)) * [1, -1] + 0.0
    return _estimate(study)


def _estimate(study: DynamicStudy) -> NDArray[np.float64]:
    joined = np.maximum(np.round(WORKING_PIXEL_MM / study.pixel_mm), 1).astype(int)
    pixel_mm = study.pixel_mm * joined
    counts, seen = _working_counts(study, joined)
    starts = _group_starts(study, counts.sum(axis=(1, 2)))
    if len(starts) < 2 or min(seen.shape) < DRIFT_TILE_PIXELS:
        return np.zeros((len(counts), 2))
    images = _sum_groups(counts, starts)
    duration_s = np.add.reduceat(study.frame_duration_s, starts)
    shifts = _jumps(_Matcher(images, seen, pixel_mm, JUMP_TILE_PIXELS), images, duration_s)
    shifts += _drift(_Matcher(images, seen, pixel_mm, DRIFT_TILE_PIXELS), images, duration_s, shifts)
    group_of = np.maximum(np.searchsorted(starts, np.arange(len(counts)), side="right") - 1, 0)
    return shifts[group_of] * pixel_mm


def correct_motion(study: DynamicStudy, shifts_mm: NDArray) -> DynamicStudy:
    """Move each frame back by its shift, in both views. Counts are conserved, but for those that cross the border."""
    moved = np.flatnonzero(np.any(shifts_mm, axis=1))
    if not len(moved):
        return study
    frames = study.frames.astype(np.float32)
    for index in moved:
        frames[index, 0] = _translate(_finite(frames[index, 0]), -shifts_mm[index] / study.pixel_mm, sharp=True)
    opposite = study.opposite and correct_motion(study.opposite, shifts_mm * [1, -1])
    return replace(study, frames=frames, opposite=opposite)


def _finite(frame: NDArray) -> NDArray[np.float32]:
    return np.where(np.isfinite(frame), frame, 0).astype(np.float32)


def _translate(image: NDArray, shift: NDArray, sharp: bool = False) -> NDArray:
    """Move counts by `shift` pixels, repeating the border. If `sharp`, counts slope within a pixel: less blur."""
    for axis, distance in enumerate(shift):
        if distance:
            whole, fraction = int(np.floor(distance)), float(distance % 1)
            line = np.take(image, np.arange(-2, image.shape[axis] + 1) - whole, axis, mode="clip").swapaxes(0, axis)
            middle = line[1:-1]
            leaving = fraction * middle
            if sharp:
                limit = 2 * np.abs(middle)  # Any steeper, and part of the pixel would be negative.
                leaving += fraction * (1 - fraction) / 2 * np.clip((line[2:] - line[:-2]) / 2, -limit, limit)
            image = (middle[1:] - leaving[1:] + leaving[:-1]).swapaxes(0, axis)
    return image


def _working_counts(study: DynamicStudy, joined: NDArray) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Both views' counts added up on larger pixels, and where the detector sees."""
    rows, columns = np.array(study.frames.shape[2:]) // joined
    views = [study.frames[:, 0]]
    if study.opposite is not None and study.opposite.frames.shape == study.frames.shape:
        views.append(study.opposite.frames[:, 0, :, ::-1])
    counts = np.zeros((len(study.frames), rows, columns), np.float32)
    seen = np.ones((rows, columns), bool)
    for frames in views:
        for row, column in np.ndindex(*joined):
            part = np.fmax(frames[:, row :: joined[0], column :: joined[1]][:, :rows, :columns], 0, dtype=np.float32)
            part[np.isinf(part)] = 0
            seen &= part.any(axis=0)
            counts += part
    if study.units != "counts":
        counts *= study.frame_duration_s[:, None, None]
    # The edge of the detector is the sharpest in the image, and does not move with the patient.
    return counts, ndimage.binary_erosion(seen, border_value=1)


def _group_starts(study: DynamicStudy, totals: NDArray) -> NDArray[np.intp]:
    """The first frame of each group that is long enough to be matched, from the end of the first pass."""
    arrival_s = Clock(study.frame_start_s, study.frame_duration_s).arrival_s(totals / study.frame_duration_s)
    starts, next_s = [], arrival_s + FIRST_PASS_S
    for index in np.flatnonzero(totals):
        if study.frame_start_s[index] >= next_s:
            starts.append(index)
            next_s = study.frame_start_s[index] + SHORTEST_FRAME_S
    return np.array(starts, np.intp)


def _sum_groups(images: NDArray, starts: NDArray) -> NDArray:
    return np.array([group.sum(axis=0) for group in np.split(images, starts)[1:]])


@dataclass(frozen=True, eq=False)
class _Match:
    """Shifts (pair, 2) in working pixels, and their inverse covariances (pair, 2, 2)."""

    shift: NDArray
    information: NDArray

    @property
    def chi_square(self) -> NDArray:
        return np.einsum("pi,pij,pj->p", self.shift, self.information, self.shift)


class _Matcher:
    """Measures the shift between pairs of images of counts."""

    def __init__(self, images: NDArray, seen: NDArray, pixel_mm: NDArray, tile_pixels: int) -> None:
        self.seen = seen.astype(np.float32)
        self.pixel_mm = pixel_mm
        self.smooth = [ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), 1.0, axis=0) for size in seen.shape]
        self.slope = [np.gradient(matrix, axis=0) for matrix in self.smooth]
        self.slope_noise = np.median((self.slope[0] ** 2).sum(axis=1)) * np.median((self.smooth[1] ** 2).sum(axis=1))
        counts = [max(round(size / tile_pixels), 1) for size in seen.shape]
        self.tiles = [
            np.eye(n, dtype=np.float32)[np.arange(size) * n // size] for n, size in zip(counts, seen.shape, strict=True)
        ]
        self.dispersion = self._dispersion(images)

    def length_mm(self, shift: NDArray) -> NDArray:
        return np.linalg.norm(shift * self.pixel_mm, axis=-1)

    def _dispersion(self, images: NDArray) -> float:
        """Learn the noise from neighbouring frames, since filtered or rescaled counts are not Poisson's."""
        chosen = np.unique(np.linspace(0, len(images) - 2, 8).astype(int))
        products, freedom, _ = self._tile_products(images[chosen], images[chosen + 1], self.seen)
        filled = freedom > freedom.max() / 2
        return max(float(np.median(products[0, 0][filled] / freedom[filled])), 1e-6) if filled.any() else 1.0

    def align(self, before: NDArray, after: NDArray, margin: NDArray | float = 0.0) -> _Match:
        """Move each pair towards one another, half the way each so that both blur alike, until they match.

        Pixels within `margin` of the detector's edge are not used.
        """
        shift, information = np.zeros((len(before), 2)), np.zeros((len(before), 2, 2))
        active = np.arange(len(before))
        for _ in range(MOST_STEPS):
            halves = shift[active] / 2
            step = self.step(
                np.array([_translate(image, half) for image, half in zip(before[active], halves, strict=True)]),
                np.array([_translate(image, -half) for image, half in zip(after[active], halves, strict=True)]),
                np.array([self._seen_within(np.abs(half) + margin) for half in halves]),
                np.prod(1 - 2 * (halves % 1) * (-halves % 1), axis=1)[:, None],
            )
            shift[active] += np.clip(step.shift, -1, 1)
            information[active] = step.information
            active = active[(np.abs(step.shift).max(axis=1) > SETTLED_PIXELS) & (step.chi_square > 0.1)]
            if not len(active):
                break
        return _Match(shift, information)

    def step(self, before: NDArray, after: NDArray, seen: NDArray, noise_left: NDArray | float = 1.0) -> _Match:
        """One Gauss-Newton step. `noise_left` is the share of the noise variance that interpolation has left."""
        products, freedom, balance = self._tile_products(before, after, seen)
        shift = np.zeros((len(before), 2))
        for _ in range(REWEIGHTINGS):
            terms = np.column_stack([np.ones(len(shift)), shift])
            chi_square = np.einsum("pi,ijpt,pj->pt", terms, products, terms) / (self.dispersion * noise_left)
            trust = _trust(chi_square - freedom)
            sums = np.einsum("ijpt,pt->pij", products, trust / self.dispersion)
            information = sums[:, 1:, 1:] + 1e-6 * np.eye(2)
            shift = -np.linalg.solve(information, sums[:, 1:, :1])[..., 0]
        # Noise has slopes too, which tell nothing of a shift. In a flood they are all there is.
        from_noise = self.slope_noise * (trust * freedom * balance * noise_left).sum(axis=1)
        values, axes = np.linalg.eigh(information)
        real = (values - from_noise[:, None]).clip(1e-3) ** 2 / values.clip(1e-3)
        return _Match(shift, np.einsum("pik,pk,pjk->pij", axes, real, axes))

    def _seen_within(self, distance: NDArray) -> NDArray:
        padded = np.pad(self.seen, 1)
        return (np.minimum(_translate(padded, distance), _translate(padded, -distance))[1:-1, 1:-1] > 0.99).astype("f")

    def _tile_products(self, before: NDArray, after: NDArray, seen: NDArray) -> tuple[NDArray, ...]:
        """Weighted products (3, 3, pair, tile) of the log ratio and the log image's two slopes.

        With them come each tile's degrees of freedom, and the binomial variance of one of its counts.

        Given the sum of a pixel's two counts, the later is binomial. Its log odds are a constant and a multiple of the
        log image, which are fitted and removed in each tile, less the shift times the slope of the log image.
        """
        rows, columns = self.tiles

        def tile_sums(image: NDArray) -> NDArray:
            return rows.T @ image @ columns

        total, after = (before + after) * seen, after * seen
        tiny = np.float32(1e-6 * total.mean() + 1e-20)
        share = np.clip(tile_sums(after) / (tile_sums(total) + tiny), 0.01, 0.99)
        level = self.smooth[0] @ total @ self.smooth[1].T + tiny
        cover = self.smooth[0] @ seen @ self.smooth[1].T + np.float32(1e-6)
        slopes = [
            (down @ total @ along.T) / level - (down @ seen @ along.T) / cover
            for down, along in ((self.slope[0], self.smooth[1]), (self.smooth[0], self.slope[1]))
        ]
        root = np.sqrt(total)
        terms = [root, root * np.log(level / cover), (after - rows @ share @ columns.T * total) / (root + tiny)]
        terms += [root * slope for slope in slopes]
        products = np.empty((5, 5, *share.shape))
        for i, j in zip(*np.triu_indices(5), strict=True):
            products[i, j] = products[j, i] = tile_sums(terms[i] * terms[j])
        for _ in range(2):
            products = products[1:, 1:] - products[1:, :1] * products[:1, 1:] / (products[0, 0] + 1e3 * tiny)
        spread = np.sqrt(share * (1 - share))
        scale = np.array([1 / spread, spread, spread])
        freedom = np.maximum(tile_sums((total > 0).astype(np.float32)) - 2, 0)
        return tuple(x.reshape(*x.shape[:-2], -1) for x in (products * scale * scale[:, None], freedom, spread**2))


def _trust(misfit: NDArray) -> NDArray:
    return 1 / (1 + np.maximum(misfit, 0) / TOLERATED_MISFIT)


def _suspect_changes(matcher: _Matcher, images: NDArray) -> NDArray[np.bool_]:
    """Whether the patient may have moved between each image and the next."""

    def scores(reach: int) -> NDArray:
        padded = np.pad(images, ((reach - 1, reach - 1), (0, 0), (0, 0)))
        sums = np.sum([padded[offset : offset + len(images) + reach - 1] for offset in range(reach)], axis=0)
        batches = (sums[start : start + BATCH + reach] for start in range(0, len(images) - 1, BATCH))
        return np.concatenate([matcher.step(run[:-reach], run[reach:], matcher.seen).chi_square for run in batches])

    suspect = scores(1) > SUSPECT_CHI_SQUARE
    pooled = scores(POOLED_FRAMES)
    suspect |= (pooled > 2 * SUSPECT_CHI_SQUARE) & (pooled == ndimage.maximum_filter1d(pooled, 2 * POOLED_FRAMES + 1))
    return ndimage.binary_dilation(suspect)  # The frame beside a change may hold part of the move.


def _jumps(matcher: _Matcher, images: NDArray, duration_s: NDArray) -> NDArray:
    """Sudden moves: suspect them from neighbouring frames, and measure them between the still spells on either side."""
    events, _ = ndimage.label(_suspect_changes(matcher, images))
    spans = [(span.start, span.stop) for (span,) in ndimage.find_objects(events)]
    shifts = np.zeros((len(images), 2))
    for number, (last_still, next_still) in enumerate(spans):
        plateau_s = min(PLATEAU_S, duration_s[:last_still].sum() * PLATEAU_SHARE)
        reach = max(round(plateau_s / duration_s[last_still]), 1)
        earliest = max(last_still + 1 - reach, spans[number - 1][1] if number else 0)
        latest = min(next_still + reach, spans[number + 1][0] + 1 if number + 1 < len(spans) else len(images))
        after = np.array([*images[last_still + 1 : next_still], images[next_still:latest].sum(axis=0)])
        match = matcher.align(np.broadcast_to(images[earliest : last_still + 1].sum(axis=0), after.shape), after)
        real = (match.chi_square > JUMP_CHI_SQUARE) & (matcher.length_mm(match.shift) > SMALLEST_JUMP_MM)
        # A frame that shows no clear shift of its own lies somewhere on the way from the old place to the new.
        jump = match.shift[-1] * real[-1]
        along = np.clip(match.shift @ jump / max(jump @ jump, SETTLED_PIXELS**2), 0, 1)
        moves = np.where(real[:, None], match.shift, np.outer(along, jump))
        shifts[last_still + 1 : next_still] += moves[:-1]
        shifts[next_still:] += moves[-1]
    return shifts


def _drift(matcher: _Matcher, images: NDArray, duration_s: NDArray, jumps: NDArray) -> NDArray:
    """Slow moves: match long blocks of time, near and far apart, and find the path that agrees best with all."""
    middle_s = np.cumsum(duration_s) - duration_s / 2
    # Blocks lengthen with time, as the image changes more slowly.
    edges_s = MIXING_S + (duration_s.sum() - MIXING_S) * (np.arange(DRIFT_BLOCKS) / DRIFT_BLOCKS) ** 1.5
    starts = np.unique(np.minimum(np.searchsorted(middle_s, edges_s), len(images) - 1))
    if len(starts) < 2:
        return np.zeros_like(jumps)
    blocks = _sum_groups(np.array([_translate(*pair) for pair in zip(images, -jumps, strict=True)]), starts)
    pairs = np.array([(first, first + lag) for lag in (1, 2, 4) for first in range(len(blocks) - lag)])
    match = matcher.align(blocks[pairs[:, 0]], blocks[pairs[:, 1]], margin=np.abs(jumps).max(axis=0))
    path, chi_square = _best_path(pairs, match)
    if chi_square < DRIFT_CHI_SQUARE or matcher.length_mm(path).max() < SMALLEST_DRIFT_MM:
        return np.zeros_like(jumps)
    block_s = np.add.reduceat(middle_s * duration_s, starts) / np.add.reduceat(duration_s, starts)
    return np.column_stack([np.interp(middle_s, block_s, along) for along in path.T])


def _best_path(pairs: NDArray, match: _Match) -> tuple[NDArray, float]:
    """The blocks' positions whose differences agree best with the shifts matched, and their evidence against rest."""
    block = np.eye(pairs.max() + 1)[:, 1:]
    difference = block[pairs[:, 1]] - block[pairs[:, 0]]
    trust = 1 / (pairs[:, 1] - pairs[:, 0]) ** 2  # Blocks far apart look less alike, so they start with less say.
    for _ in range(REWEIGHTINGS):
        information = match.information * trust[:, None, None]
        pull = np.einsum("pa,pij,pj->ai", difference, information, match.shift).ravel()
        normal = np.einsum("pa,pij,pb->aibj", difference, information, difference).reshape(len(pull), -1)
        path = np.linalg.solve(normal, pull).reshape(-1, 2)
        trust = _trust(replace(match, shift=match.shift - difference @ path).chi_square)
    return block @ path, float(path.ravel() @ pull)
