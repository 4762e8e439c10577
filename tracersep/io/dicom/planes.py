"""From the planes of a contour, of which only those that hold something are stored, to a mask on an even grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import trimmed
from tracersep.io.dicom.stack import MISPLACED_SLICES, SAME_PLANE_MM, geometry
from tracersep.io.limits import check_size
from tracersep.volume import Volume

THICKEST_MM = 10.5
"""Planes further apart than this have empty slices between them."""


@dataclass(frozen=True, eq=False)
class Slices:
    """The planes that hold contours, each one's thickness, and the step of an even grid that can stand for them."""

    levels_mm: NDArray[np.float64]
    thickness_mm: NDArray[np.float64]
    step_mm: float


def lie_on_slices(heights_mm: NDArray, first_mm: float, step_mm: float) -> bool:
    """Tell whether all these heights are those of evenly spaced slices."""
    places = (heights_mm - first_mm) / step_mm
    return bool(np.abs(places - np.rint(places)).max() < MISPLACED_SLICES / 4)


def own_spacing_mm(heights_mm: NDArray) -> float | None:
    """Return the least distance between planes, if there are enough neighbours for it to be that of their slices."""
    gaps = np.diff(distinct_planes(heights_mm)[0])
    return float(gaps.min()) if np.count_nonzero(gaps <= THICKEST_MM) >= 2 else None


def distinct_planes(heights_mm: NDArray) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the distinct planes, from the lowest, and the plane of each height."""
    ordered = np.sort(heights_mm)
    levels = ordered[np.diff(ordered, prepend=-np.inf) > SAME_PLANE_MM]
    return levels, np.searchsorted(levels, heights_mm, side="right") - 1


def infer_slices(heights_mm: NDArray, stated_mm: float | None, lone_mm: float = 1.0) -> Slices:
    """Find each plane's thickness. A wide gap holds empty slices, unless the next is as wide: those are thicker."""
    levels = distinct_planes(heights_mm)[0]
    gaps = np.diff(levels)
    if not gaps.size or (gaps.min() > THICKEST_MM and not stated_mm):
        return Slices(levels, np.full(len(levels), stated_mm or lone_mm), stated_mm or lone_mm)
    usual_mm = float(np.quantile(gaps[gaps <= max(THICKEST_MM, gaps.min())], 0.5, method="lower"))
    alike = np.pad(np.isclose(gaps[1:], gaps[:-1], rtol=0.05), 1)
    filled = (gaps < 1.5 * usual_mm) | ((alike[1:] | alike[:-1]) & (gaps <= THICKEST_MM))
    even = gaps[filled].max() < 1.5 * usual_mm
    for step_mm in (stated_mm, usual_mm if even else None):
        if step_mm and np.abs(gaps / step_mm - np.rint(gaps / step_mm).clip(1)).max() < MISPLACED_SLICES / 2:
            mean_mm = float(gaps.sum() / np.rint(gaps / step_mm).sum())  # since positions are rounded
            return Slices(levels, np.full(len(levels), mean_mm), mean_mm)
    beside = np.pad(gaps * filled, 1)
    beside[1:-1] = gaps * (filled | (gaps < np.maximum(beside[2:], beside[:-2])))  # from thick slices to thin ones
    thickness_mm = np.maximum(beside[1:], beside[:-1])
    return Slices(levels, np.where(thickness_mm > 0, thickness_mm, usual_mm), float(gaps.min()) / 3)


def stack_planes(planes: NDArray, levels: NDArray, slices: Slices, axes: NDArray, corner: NDArray) -> Volume:
    """Put planes at their heights above `corner` on an even grid, where a slice takes the nearest within reach."""
    step_mm, thickness_mm = slices.step_mm, np.interp(levels, slices.levels_mm, slices.thickness_mm)
    margin = int(thickness_mm.max() / 2 / step_mm - 1e-3)
    count = round((levels[-1] - levels[0]) / step_mm) + 1 + 2 * margin
    check_size([count, *planes.shape[1:]])
    heights = levels[0] + (np.arange(count) - margin) * step_mm
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, heights)
    array = planes[nearest]
    array[np.abs(levels[nearest] - heights) > thickness_mm[nearest] / 2 + SAME_PLANE_MM] = False
    return trimmed(Volume(array, geometry(axes * [1, 1, step_mm], corner + axes[:, 2] * heights[0])))
