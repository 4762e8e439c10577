"""The small table, cells by time bins, on which the factors are found; and the way back to frames and voxels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import csc_array

from tracersep.errors import InputError
from tracersep.factors.cells import group_voxels
from tracersep.factors.counts import Counts, time_bins
from tracersep.factors.engine import State
from tracersep.factors.posterior import Prior, Regression, update_indicators
from tracersep.progress import Progress

SETTLED_SD = 0.05
"""A regression has settled when a sweep moves its means by less than this many posterior standard deviations."""
MOST_SWEEPS = 200
CELL_BLUR_PIXELS = 1.2
FAINTEST_PRIOR_SD = 0.3
"""A voxel is expected to hold its share of its cell, and this many standard deviations more."""
ROI_DOUBT = 0.02
"""A voxel's prior of lying in a region is its cell's posterior, but never nearer to certainty than this."""


@dataclass(frozen=True, eq=False)
class Table:
    """Counts summed over cells and time bins, and divided by the scale of their noise.

    Attributes
    ----------
    data
        Indexed (cell, bin).
    frame_counts
        Indexed (cell, frame), and not scaled.
    cell_of, bin_of
        For each fitted voxel and frame.
    voxel_variance, frame_variance
        The noise variance of a count is proportional to their product. That of a cell or a bin is their sum.
    """

    data: NDArray
    frame_counts: NDArray
    cell_of: NDArray[np.intp]
    bin_of: NDArray[np.intp]
    voxel_variance: NDArray
    frame_variance: NDArray
    cell_scale: NDArray
    bin_scale: NDArray


@dataclass(frozen=True, eq=False)
class Voxels:
    """Images, region probabilities and residual on the study's flattened grid."""

    images: NDArray[np.float32]
    rois: NDArray[np.float32] | None
    residual: NDArray[np.float32]
    explained_variance: float


def tabulate(counts: Counts, isotropic: bool, first_pass: bool | None = False, cell_count: int | None = None) -> Table:
    """Sum the study into a table, and scale it: unless `isotropic`, as in correspondence analysis (equation 3)."""
    cell_of = group_voxels(counts.magnitude.reshape(counts.shape), cell_count)
    frame_counts = np.zeros((cell_of.max() + 1, len(counts.frames)))
    frame_magnitude = np.zeros(len(counts.frames))
    for run, block in counts.blocks():
        cells, member_of = np.unique(cell_of[run], return_inverse=True)
        membership = csc_array((np.ones(len(member_of), np.float32), member_of, np.arange(len(member_of) + 1)))
        frame_counts[cells] += membership @ block.T
        frame_magnitude += np.abs(block).sum(axis=1)

    if frame_counts.sum() <= 0:
        raise InputError("The study's values add up to no more than zero. Give images of activity, not differences.")
    bin_of = time_bins(counts.start_s, counts.duration_s, frame_magnitude, first_pass)
    voxel_variance = np.ones(len(cell_of), np.float32) if isotropic else counts.magnitude[counts.voxels]
    frame_variance = counts.exposure.astype(float) ** 2 if isotropic else frame_magnitude
    cell_scale = np.sqrt(np.bincount(cell_of, voxel_variance))
    bin_scale = np.sqrt(np.bincount(bin_of, frame_variance))
    data = frame_counts @ np.eye(len(bin_scale))[bin_of] / np.outer(cell_scale, bin_scale)
    level = np.sqrt(np.mean(data**2))
    return Table(
        data / level,
        frame_counts,
        cell_of,
        bin_of,
        voxel_variance,
        frame_variance * level**2,
        cell_scale,
        bin_scale * level,
    )


def frame_curves(table: Table, state: State) -> NDArray:
    """Each factor's counts in every frame: those of each bin, shared out as its frames fit the images."""
    scale, bins = np.sqrt(table.frame_variance), table.bin_of
    projection = (state.images.mean * state.noise.cells / table.cell_scale) @ table.frame_counts / scale
    weight = np.broadcast_to(state.noise.bins, table.bin_scale.shape)[bins]
    share = scale / table.bin_scale[bins]
    curves = state.curves.mean[:, bins] * share
    _coordinate_ascent(curves, projection, state.images.gram(state.noise.cells), weight, state.curves.prior)
    curves = curves * scale + np.finfo(np.float32).tiny
    return curves * (state.curves.mean * table.bin_scale / (curves @ np.eye(bins[-1] + 1)[bins]))[:, bins]


def voxel_images(table: Table, counts: Counts, state: State, curves: NDArray, progress: Progress) -> Voxels:
    """Each factor's image at full resolution, given the curves, and what remains of the study."""
    # Each array first holds what a voxel's surroundings lead one to expect, and then what is inferred.
    images = _upsample(state.images.mean / table.cell_scale, table, counts)
    rois = None if state.images.inside is None else _upsample(state.images.inside, table, counts)
    residual = np.zeros(len(counts.magnitude), np.float32)
    projector = (state.curves.mean * state.noise.bins / table.bin_scale)[:, table.bin_of].astype(np.float32)
    gram = state.curves.gram(state.noise.bins)
    floor = FAINTEST_PRIOR_SD / np.sqrt(np.diag(gram))[:, None]
    per_second = (1 / counts.duration_s).astype(np.float32)
    total = total_square = 0.0
    for run, block in counts.blocks():
        progress(run.start / len(counts.voxels))
        voxels, cells, scale = counts.voxels[run], table.cell_of[run], np.sqrt(table.voxel_variance[run])
        mean = np.take(images, voxels, axis=1) * scale.astype(float)
        weight = np.broadcast_to(state.noise.cells, table.cell_scale.shape)[cells]
        odds = None if rois is None else (1 + 2 * ROI_DOUBT) / (1 + ROI_DOUBT - np.take(rois, voxels, axis=1)) - 1
        probability = _coordinate_ascent(mean, projector @ block / scale, gram, weight, Prior(1 / (mean + floor), odds))
        images[:, voxels] = fitted = (mean * scale).astype(np.float32)
        if rois is not None:
            rois[:, voxels] = probability
        total += float(block.sum())
        total_square += float((per_second @ block**2).sum())
        block -= curves.T.astype(np.float32) @ fitted
        residual[voxels] = per_second @ block**2
    total_s = counts.duration_s.sum()
    variation = total_square - total**2 / (total_s * len(counts.voxels))
    explained = max(1 - float(residual.sum()) / variation, 0.0) if variation > 0 else 0.0
    relative = residual[counts.voxels] / table.voxel_variance
    residual[counts.voxels] = np.sqrt(relative / max(np.median(relative), np.finfo(np.float32).tiny))
    return Voxels(images, rois, residual, explained)


def keep_cell_amounts(images: NDArray[np.float32], table: Table, counts: Counts, state: State) -> None:
    """Scale the voxels, in place, to add up to what was found for their cell. Few counts bias a voxel to its prior."""
    for image, amounts in zip(images, state.images.mean * table.cell_scale, strict=True):
        shares = image[counts.voxels] + np.finfo(np.float32).tiny
        image[counts.voxels] = shares * (amounts / np.bincount(table.cell_of, shares))[table.cell_of]


def _upsample(cell_values: NDArray, table: Table, counts: Counts) -> NDArray[np.float32]:
    """Give each voxel its cell's values, blurred so that the cells' borders do not show."""
    blur = [CELL_BLUR_PIXELS * (size > 1) for size in counts.shape]
    spread = np.zeros((len(cell_values), len(counts.magnitude)), np.float32)
    cover = ndimage.gaussian_filter((counts.magnitude > 0).reshape(counts.shape), blur, output=np.float32, radius=2)
    for image, values in zip(spread, cell_values.astype(np.float32), strict=True):
        image[counts.voxels] = values[table.cell_of]
        blurred = ndimage.gaussian_filter(image.reshape(counts.shape), blur, radius=2)
        image[counts.voxels] = blurred.ravel()[counts.voxels] / cover.ravel()[counts.voxels]
    return spread


def _coordinate_ascent(
    mean: NDArray, projection: NDArray, gram: NDArray, weight: NDArray, prior: Prior
) -> NDArray | None:
    """Sweep `mean`, in place, until it stops moving. Return the probability of not being zero, if there is one."""
    regression = Regression(projection, gram, weight, prior)
    for _ in range(MOST_SWEEPS):
        before = mean.copy()
        _, mass = regression.sweep(mean)
        if np.mean(((mean - before) / regression.sd) ** 2) < SETTLED_SD**2:
            break
    np.maximum(mean, 0, out=mean)
    return None if regression.odds_against is None else update_indicators(mass, regression.odds_against)
