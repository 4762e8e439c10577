"""A study read as counts, a few voxels at a time, so that no copy of the whole is ever made."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.study import DynamicStudy

BLOCK_VALUES = 2**19
"""A block of this many values stays in the processor's cache."""
MOST_BINS = 48
SHORTEST_BIN_S = 10.0
FEWEST_BINS = 12
FIRST_BIN_S = 50.0
"""The bolus goes round within the first bin. Seen any more finely, each of its stations would become a factor."""
FIRST_PASS_STUDY_S, FIRST_PASS_FRAME_S = 360.0, 3.0
"""A study no longer than this, which starts with frames no longer than this, was made to see those stations."""
FIRST_PASS_BIN_S, BIN_GROWTH = 0.5, 0.1
"""Its bins last this long, or this share of the time since the bolus came."""


@dataclass(frozen=True, eq=False)
class Counts:
    """The frames and voxels of a study that hold something.

    Attributes
    ----------
    values
        Indexed (frame, voxel): the study as it is stored. `shape` is the (k, j, i) of one frame.
    frames, voxels
        Indices of those that are fitted.
    exposure
        Per fitted frame, what turns a stored value into a number proportional to counts.
    magnitude
        Per voxel of the whole grid, its absolute counts over the study; zero if it is not fitted.
    has_gaps
        Whether a fitted voxel is not a number in some fitted frame.
    """

    values: NDArray
    shape: tuple[int, ...]
    frames: NDArray[np.intp]
    voxels: NDArray[np.intp]
    exposure: NDArray[np.float32]
    magnitude: NDArray[np.float32]
    start_s: NDArray[np.float64]
    duration_s: NDArray[np.float64]
    has_gaps: bool

    def blocks(self) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """Yield a run of the fitted voxels, and their counts indexed (frame, voxel)."""
        width = max(BLOCK_VALUES // len(self.frames), 1)
        for start in range(0, len(self.voxels), width):
            run = slice(start, start + width)
            block = np.take(self.values, self.voxels[run], axis=1)
            if len(self.frames) < len(block):
                block = block[self.frames]
            block = np.multiply(block, self.exposure[:, None], dtype=np.float32)
            yield run, _fill_gaps(block, self.duration_s) if self.has_gaps else block


def read_counts(study: DynamicStudy, mask: NDArray | None) -> Counts:
    """Find the frames and voxels, within `mask`, that are neither empty nor NaN throughout."""
    values = study.frames.reshape(len(study.frames), -1)
    if mask is not None and np.squeeze(mask).shape != np.squeeze(study.frames[0]).shape:
        raise InputError(f"The mask has shape {mask.shape}, and a frame {study.frames.shape[1:]}. Use the same grid.")
    wanted = np.ones(values.shape[1], bool) if mask is None else mask.ravel() != 0
    exposure = (np.ones(len(values)) if study.units == "counts" else study.frame_duration_s).astype(np.float32)
    magnitude = np.zeros(values.shape[1], np.float32)
    gaps = np.zeros(values.shape[1], bool)
    frames = []
    for index, stored in enumerate(values):
        frame = np.abs(stored, dtype=np.float32)
        missing = ~np.isfinite(frame)
        frame[missing | ~wanted] = 0
        if frame.any():
            frames.append(index)
            magnitude += exposure[index] * frame
            gaps |= missing
    voxels = np.flatnonzero(magnitude)
    if len(frames) < 3 or len(voxels) < 3:
        raise InputError(
            f"Factor analysis needs activity in at least 3 frames and 3 pixels, and found it in {len(frames)} and "
            f"{len(voxels)}. Give a dynamic study, and a mask (if any) that covers the patient."
        )
    return Counts(
        values=values,
        shape=study.frames.shape[1:],
        frames=np.array(frames),
        voxels=voxels,
        exposure=exposure[frames],
        magnitude=magnitude,
        start_s=study.frame_start_s[frames],
        duration_s=study.frame_duration_s[frames],
        has_gaps=bool(gaps[voxels].any()),
    )


def _fill_gaps(block: NDArray[np.float32], duration_s: NDArray) -> NDArray[np.float32]:
    """Carry a voxel's last known rate through the frames that lack it; before the first, use that one."""
    known = np.isfinite(block)
    source = np.maximum.accumulate(np.where(known, np.arange(len(block))[:, None], known.argmax(axis=0)), axis=0)
    return (np.take_along_axis(block, source, axis=0) * duration_s[:, None] / duration_s[source]).astype(np.float32)


def time_bins(
    start_s: NDArray, duration_s: NDArray, totals: NDArray, first_pass: bool | None = False
) -> NDArray[np.intp]:
    """Label each frame by its time bin: one bin to the end of the first pass, then short frames joined.

    To follow the `first_pass`, bins instead start short and lengthen as the bolus spreads.
    """
    total_s = duration_s.sum()
    shortest_s = max(total_s / MOST_BINS, min(SHORTEST_BIN_S, total_s / FEWEST_BINS))
    rate = totals / duration_s
    arrival_s = start_s[np.argmax(rate >= np.median(rate) / 4)]
    if first_pass is None:
        first_pass = total_s <= FIRST_PASS_STUDY_S and duration_s[0] <= FIRST_PASS_FRAME_S
    lengths_s = np.full(len(start_s), shortest_s)
    if first_pass:
        lengths_s = np.maximum((start_s - arrival_s) * BIN_GROWTH, FIRST_PASS_BIN_S)
    closes_s = arrival_s + (FIRST_PASS_BIN_S if first_pass else min(FIRST_BIN_S, total_s / 4))
    bins = np.zeros(len(start_s), np.intp)
    for index in range(1, len(bins)):
        opens = start_s[index] + duration_s[index] / 2 > closes_s
        bins[index] = bins[index - 1] + opens
        if opens:
            closes_s = start_s[index] + lengths_s[index]
    return bins if bins[-1] >= 2 else np.arange(len(bins))
