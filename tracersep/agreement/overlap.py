"""Agreement between contours, in patient space, whatever grids they were drawn on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from tracersep.agreement.surface import surface_of
from tracersep.contour import Contour, resample_mask, trimmed
from tracersep.volume import Volume


@dataclass(frozen=True)
class Agreement:
    """One contour against a reference. A ratio or distance that an empty contour leaves undefined is None.

    Attributes
    ----------
    volume_difference_ml
        Test minus reference.
    missed_ml, extra_ml
        In the reference alone, and in the test alone.
    mean_surface_mm
        Mean distance to the other surface, over the area of both.
    surface_95_mm
        The larger of the two one-way 95th percentiles of that distance.
    largest_miss_mm, largest_margin_mm
        How far the reference reaches beyond the test, and the test beyond the reference.
    worst_ras
        Where the larger of those two lies; None where the contours are the same.
    """

    test: str
    reference: str
    dice: float | None
    sensitivity: float | None
    ppv: float | None
    test_ml: float
    reference_ml: float
    volume_difference_ml: float
    missed_ml: float
    extra_ml: float
    mean_surface_mm: float | None = None
    surface_95_mm: float | None = None
    largest_miss_mm: float | None = None
    largest_margin_mm: float | None = None
    worst_ras: tuple[float, ...] | None = None


AGREEMENT_LABELS = {
    "dice": "Dice",
    "sensitivity": "Sensitivity",
    "ppv": "PPV",
    "volume_difference_ml": "Volume difference (mL)",
    "missed_ml": "Missed (mL)",
    "extra_ml": "Extra (mL)",
    "mean_surface_mm": "Mean surface distance (mm)",
    "surface_95_mm": "95% surface distance (mm)",
}
"""The fields of `Agreement` that tables show, with their headings."""


def dice(first: NDArray, second: NDArray) -> float | None:
    """Dice coefficient of two boolean arrays on one grid; None where both are empty."""
    return _ratio(2 * _count(first & second), _count(first) + _count(second))


def compare(test: Contour, reference: Contour, grid: Volume) -> Agreement:
    """Compare two contours on the voxels of `grid`, usually the scan, continued past its edges where they are."""
    block, (tested, true) = _on_one_grid([test, reference], grid)
    test_ml, reference_ml, shared_ml = (_count(mask) * block.voxel_ml for mask in (tested, true, tested & true))
    overlap = Agreement(
        test.name,
        reference.name,
        dice=dice(tested, true),
        sensitivity=_ratio(shared_ml, reference_ml),
        ppv=_ratio(shared_ml, test_ml),
        test_ml=test_ml,
        reference_ml=reference_ml,
        volume_difference_ml=test_ml - reference_ml,
        missed_ml=reference_ml - shared_ml,
        extra_ml=test_ml - shared_ml,
    )
    if test_ml and reference_ml:
        return _with_distances(overlap, block.like(tested), block.like(true))
    if test_ml or reference_ml:
        voxels = np.argwhere(tested | true)
        central = voxels[np.linalg.norm(voxels - voxels.mean(axis=0), axis=1).argmin()]
        return replace(overlap, worst_ras=tuple(block.to_ras(central).tolist()))
    return overlap


def compare_all(methods: Sequence[Contour], readers: Sequence[Contour], grid: Volume) -> tuple[Agreement, ...]:
    """Each method against each reader, then each pair of readers."""
    pairs = [*product(methods, readers), *combinations(readers, 2)]
    return tuple(compare(test, reference, grid) for test, reference in pairs)


def consensus(readers: Sequence[Contour], grid: Volume) -> Contour:
    """The voxels that more than half of the readers include. Of two readers, that is what both include."""
    block, masks = _on_one_grid(readers, grid)
    return Contour("consensus", block.like(np.greater(np.sum(masks, axis=0, dtype=np.uint16), len(masks) / 2)))


def union(name: str, contours: Sequence[Contour], grid: Volume) -> Contour:
    """The voxels that any of the contours includes; none where there are no contours."""
    block, masks = _on_one_grid(contours, grid)
    return Contour(name, block.like(reduce(np.logical_or, masks, block.array)))


def disagreement(test: Contour, reference: Contour, grid: Volume) -> tuple[Contour, Contour]:
    """What the test missed, and what it has extra."""
    block, (tested, true) = _on_one_grid([test, reference], grid)
    return Contour("missed", block.like(true & ~tested)), Contour("extra", block.like(tested & ~true))


def _count(mask: NDArray) -> int:
    return int(np.count_nonzero(mask))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _on_one_grid(contours: Sequence[Contour], grid: Volume) -> tuple[Volume, list[NDArray[np.bool_]]]:
    """The block of the grid's lattice that holds all the contours, and each contour on it."""
    masks = [trimmed(contour.mask) for contour in contours]
    corners = [grid.to_index(mask.corners_ras()) for mask in masks if mask.array.size] or [np.zeros((1, 3))]
    first, last = np.floor(np.vstack(corners).min(axis=0)), np.ceil(np.vstack(corners).max(axis=0))
    ijk_to_ras = grid.ijk_to_ras.astype(float)
    ijk_to_ras[:3, 3] = grid.to_ras(first)
    block = Volume(np.broadcast_to(False, (last - first + 1).astype(int)), ijk_to_ras)
    return block, [resample_mask(mask, block) for mask in masks]


def _with_distances(overlap: Agreement, tested: Volume, true: Volume) -> Agreement:
    test_surface, true_surface = surface_of(trimmed(tested)), surface_of(trimmed(true))
    outward, inward = test_surface.distances_to(true_surface), true_surface.distances_to(test_surface)
    margins = np.where(_holds(true, test_surface.points_ras), 0, outward)
    misses = np.where(_holds(tested, true_surface.points_ras), 0, inward)
    distances = np.concatenate([outward, inward])
    reaches = np.concatenate([margins, misses])
    points = np.vstack([test_surface.points_ras, true_surface.points_ras])
    worst = (reaches if reaches.any() else distances).argmax()  # a hole in one contour reaches beyond neither
    return replace(
        overlap,
        mean_surface_mm=float(np.average(distances, weights=np.r_[test_surface.area_mm2, true_surface.area_mm2])),
        surface_95_mm=max(test_surface.percentile(outward, 95), true_surface.percentile(inward, 95)),
        largest_miss_mm=float(misses.max()),
        largest_margin_mm=float(margins.max()),
        worst_ras=tuple(points[worst].tolist()) if overlap.missed_ml or overlap.extra_ml else None,
    )


def _holds(mask: Volume, corners_ras: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each voxel corner is in the mask. For a corner on the mask's own surface, either answer may come."""
    return mask.array[tuple(np.floor(mask.to_index(corners_ras)).astype(int).T)]
