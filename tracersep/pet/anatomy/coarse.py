"""The coarse grid on which a scan is searched, and fitting shapes to it.

Its voxels are cubes and its array axes run exactly towards superior, anterior and right. So anatomy can be described
in millimetres from the first voxel, in (S, A, R) order, whatever the scanner and however the scan was stored.
"""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import bounding_box
from tracersep.errors import InputError
from tracersep.pet.grids import smoothed, uptake, weighted
from tracersep.volume import Volume

Mask = NDArray[np.bool_]

VOXEL_MM, WORKING_MM = 6.0, 4.5
"""About a scanner's resolution; and the size of the finder's voxels, which is a little under it."""
VOXEL_ML = VOXEL_MM**3 / 1000
LARGEST_M3 = 3.0
"""A scan from head to toe covers about one."""
SMOOTHING_MM = 3.0
OBLIQUE_COSINE = 0.999
"""Axes within 2.5 degrees of the patient's are taken as they are."""


def working_copy(scan: Volume) -> Volume:
    """Average a scan, upright, to the voxels in which foci are sought. This is the one pass over all of it."""
    if np.prod(scan.array.shape) * scan.voxel_ml > LARGEST_M3 * 1e6:
        raise InputError(
            f"The scan covers over {LARGEST_M3:g} cubic metres, so its voxel size is wrong. Correct its header."
        )
    return uptake(scan.upright(), WORKING_MM)


def coarsen(scan: Volume) -> Volume:
    """Average a `working_copy` onto the coarse grid and smooth it lightly, without empty borders."""
    array = weighted(scan.array, *map(_averaging, scan.array.shape, scan.spacing_mm))

    steps = VOXEL_MM / scan.spacing_mm
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, 2::-1] = scan.axes_mm * steps
    ijk_to_ras[:3, 3] = scan.to_ras((np.array(scan.array.shape) - 1 - (np.array(array.shape) - 1) * steps) / 2)
    coarse = Volume(array, ijk_to_ras)
    if np.diag(ijk_to_ras)[:3].min() < OBLIQUE_COSINE * VOXEL_MM:
        coarse = _straighten(coarse)
    coarse = coarse.crop(bounding_box(coarse.array > 0))
    return coarse.like(smoothed(coarse.array, np.full(3, SMOOTHING_MM / VOXEL_MM))) if coarse.array.size else coarse


def _averaging(size: int, spacing_mm: float) -> NDArray[np.float32]:
    """(coarse, fine) weights along one axis: how much of each coarse voxel each fine voxel fills."""
    step = VOXEL_MM / spacing_mm
    count = max(1, round(size / step + 1e-3))
    edges = (np.arange(count + 1) - count / 2) * step + size / 2
    overlap = np.diff(np.clip(edges[:, None] - np.arange(size), 0, 1), axis=0)
    return (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)


def _straighten(oblique: Volume) -> Volume:
    corners = oblique.corners_ras()
    ijk_to_ras = np.diag([VOXEL_MM, VOXEL_MM, VOXEL_MM, 1])
    ijk_to_ras[:3, 3] = corners.min(axis=0)
    array = ndimage.affine_transform(
        oblique.array,
        np.linalg.solve(oblique.axes_mm, ijk_to_ras[:3, 2::-1]),
        offset=oblique.to_index(corners.min(axis=0)),
        output_shape=tuple(np.ceil(np.ptp(corners, axis=0)[::-1] / VOXEL_MM).astype(int)),
        order=1,
    )
    return Volume(array, ijk_to_ras)


def positions_mm(shape: tuple[int, ...]) -> list[NDArray[np.float32]]:
    """Give the S, A and R positions of the voxels, as three arrays that broadcast together."""
    return [(axis * VOXEL_MM).astype(np.float32) for axis in np.indices(shape, sparse=True)]


def ellipsoid(offsets_mm: Iterable[NDArray], radii_mm: Iterable[float]) -> Mask:
    """Mark an ellipsoid, given each voxel's offset from its centre along its three axes."""
    first, second, third = (
        (offset / np.float32(radius)) ** 2 for offset, radius in zip(offsets_mm, radii_mm, strict=True)
    )
    return third < 1 - first - second


def sample(image: NDArray, points_mm: NDArray) -> NDArray:
    """Interpolate the image at points (..., 3); NaN outside it."""
    return ndimage.map_coordinates(image, np.moveaxis(points_mm, -1, 0) / VOXEL_MM, order=1, cval=np.nan)


def directions(count: int) -> NDArray[np.float64]:
    """Spread unit vectors (count, 3) evenly over the sphere."""
    height = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.stack([height, *np.sqrt(1 - height**2) * [np.cos(angle), np.sin(angle)]], axis=-1)


def fit_shape(
    evidence: Callable[[NDArray], NDArray], prior_mean: ArrayLike, prior_sd: ArrayLike, searched: int
) -> tuple[NDArray, float]:
    """Find the parameters of a shape that have the highest log posterior, and give that too.

    Parameters
    ----------
    evidence
        Gives a log likelihood (n,) for parameter sets (n, p).
    prior_mean, prior_sd
        Mean and standard deviation (p,) of each parameter among patients. The prior has lighter tails than a normal
        one, as anatomy does, so that no tumour can draw the shape far from home.
    searched
        The first so many parameters are searched on a grid. All are then refined, one step at a time. Those and the
        next may step in pairs, since a shape that grows must also move to keep the edges that it has found.
    """
    prior_mean, prior_sd = np.asarray(prior_mean, float), np.asarray(prior_sd, float)

    def log_posterior(scores: NDArray) -> NDArray:
        return evidence(prior_mean + scores * prior_sd) - (scores**2 / 2 + scores**4 / 8).sum(axis=1)

    def best(scores: NDArray) -> NDArray:
        return scores[np.argmax(log_posterior(scores))]

    grid = np.array(list(product(range(-2, 3), repeat=searched)), float)
    scores = best(np.pad(grid, ((0, 0), (0, len(prior_mean) - searched))))
    moves = np.vstack([np.zeros(len(prior_mean)), np.eye(len(prior_mean)), -np.eye(len(prior_mean))])
    leading = moves[~moves[:, searched + 1 :].any(axis=1)]
    pairs = np.unique(np.vstack([moves, *(leading[:, None] + leading)]), axis=0)
    for step, ways in ((0.4, pairs), (0.15, moves)):
        while not np.array_equal(moved := best(scores + step * ways), scores):
            scores = moved
    return prior_mean + scores * prior_sd, float(log_posterior(scores[None])[0])
