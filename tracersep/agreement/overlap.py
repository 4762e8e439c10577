"""Agreement between contours, in patient space, whatever grids they were drawn on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tracersep.agreement.lattice import canvas, painted, patch_of
from tracersep.agreement.surface import surface_of
from tracersep.contour import Contour, trimmed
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
    lesions_found, lesions_missed, lesions_false, false_ml, overall_dice
        Only from `compare_lesions`, which leaves the false lesions out of all the other measures.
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
    lesions_found: int | None = None
    lesions_missed: int | None = None
    lesions_false: int | None = None
    false_ml: float | None = None
    overall_dice: float | None = None


@dataclass(frozen=True, eq=False)
class JoinedContour(Contour):
    """Several lesions as one contour, which still knows them apart where they touch."""

    parts: tuple[Contour, ...] = ()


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
    """Return the Dice coefficient of two boolean arrays on one grid; None where both are empty."""
    return _ratio(2 * _count(first & second), _count(first) + _count(second))


def compare(test: Contour, reference: Contour, grid: Volume) -> Agreement:
    """Compare two contours on the voxels of `grid`, usually the scan, continued past its edges where they are.

    Examples
    --------
    >>> grid = Volume(np.zeros((1, 1, 4)), np.diag([10, 10, 10, 1]))
    >>> test, reference = (Contour("", grid.like(np.array([[row]], bool))) for row in ([1, 1, 1, 0], [0, 1, 1, 0]))
    >>> agreement = compare(test, reference, grid)
    >>> agreement.dice, round(agreement.extra_ml, 3), agreement.largest_margin_mm
    (0.8, 1.0, 10.0)
    """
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


def consensus(readers: Sequence[Contour], grid: Volume) -> Contour:
    """Take the voxels that more than half of the readers include. Of two readers, that is what both include.

    Examples
    --------
    >>> grid = Volume(np.zeros((1, 1, 3)), np.eye(4))
    >>> readers = [Contour("", grid.like(np.array([[row]], bool))) for row in ([1, 1, 1], [1, 1, 0], [1, 0, 0])]
    >>> int(consensus(readers, grid).mask.array.sum())
    2
    """
    patches = [patch_of(reader.mask, grid) for reader in readers]
    votes = painted(canvas(patches, np.uint16), patches).volume(grid)
    return Contour("consensus", votes.like(votes.array > len(readers) / 2))


def union(name: str, contours: Sequence[Contour], grid: Volume) -> JoinedContour:
    """Take the voxels that any of the contours includes; none where there are no contours."""
    patches = [patch_of(contour.mask, grid) for contour in contours]
    warnings = tuple(dict.fromkeys(warning for contour in contours for warning in contour.warnings))
    return JoinedContour(name, painted(canvas(patches), patches).volume(grid), warnings, parts=tuple(contours))


def disagreement(test: Contour, reference: Contour, grid: Volume) -> tuple[Contour, Contour]:
    """Return what the test missed, and what it has extra.

    Examples
    --------
    >>> grid = Volume(np.zeros((1, 1, 4)), np.eye(4))
    >>> test, reference = (Contour("", grid.like(np.array([[row]], bool))) for row in ([1, 1, 1, 0], [0, 0, 1, 1]))
    >>> [(each.name, int(each.mask.array.sum())) for each in disagreement(test, reference, grid)]
    [('missed', 1), ('extra', 2)]
    """
    block, (tested, true) = _on_one_grid([test, reference], grid)
    return Contour("missed", block.like(true & ~tested)), Contour("extra", block.like(tested & ~true))


def _count(mask: NDArray) -> int:
    return int(np.count_nonzero(mask))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _on_one_grid(contours: Sequence[Contour], grid: Volume) -> tuple[Volume, list[NDArray[np.bool_]]]:
    """Return the block of the grid's lattice that holds all the contours, and each contour on it."""
    patches = [patch_of(contour.mask, grid) for contour in contours]
    block = canvas(patches)
    return block.volume(grid), [painted(block, [patch]).array for patch in patches]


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
    """Tell whether each voxel corner is in the mask. For a corner on the mask's own surface, either answer may come."""
    return mask.array[tuple(np.floor(mask.to_index(corners_ras)).astype(int).T)]
