"""Registering two PET scans of one patient by their normal tissues.

A cross-correlation finds the table's shift, however large. Lucas-Kanade steps in ever smaller windows then follow the
posture. Uptake above the liver's is cut off, so that lesions, heart and urine, which change, cannot pull on the result.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.pet.anatomy.chest import AIR, tissue_level
from tracersep.pet.anatomy.coarse import VOXEL_MM
from tracersep.pet.grids import averaged, refined, uptake
from tracersep.volume import Volume

STEP_MM = 2 * VOXEL_MM
CEILING = 3.5
"""The multiple of the body's median at which uptake is cut off: about the liver's."""
LEAST_OVERLAP = 0.5
"""The share of the shorter scan that both must cover."""
WINDOWS_MM = (130.0,) * 5 + (70.0,) * 4 + (40.0,) * 4
"""The window's SD at each step."""
NODE_STEPS = np.array([3, 3, 3])
"""Each step is solved at every third voxel, which is finer than the smallest window."""
DAMPING = 0.05
"""Of the mean squared gradient. It holds still what shows no structure to go by."""
OUTLIER = 0.1
"""A difference that counts half, in images where air is 0 and muscle 1. An arm that has moved counts for nothing."""
NEIGHBOURHOOD_MM = 20.0
MOST_MISFIT = 0.25
"""The share of a neighbourhood that may be body in one scan and air in the other, as where an arm has moved."""


@dataclass(frozen=True, eq=False)
class Registration:
    """Where each place of the baseline lies in the follow-up.

    Attributes
    ----------
    misfit
        On a grid in the baseline's space: the share of the neighbourhood that is body in only one of the scans.
    shifts_mm
        (3, k, j, i) on that grid: what to add to a point's R, A and S.
    correlation
        Of the normal tissues' uptake, once registered.
    """

    misfit: Volume
    shifts_mm: NDArray
    correlation: float

    def to_followup(self, baseline_ras: ArrayLike) -> NDArray[np.float64]:
        """Carry points (..., 3) over to the follow-up."""
        return np.asarray(baseline_ras, float) + np.stack([self._at(each, baseline_ras) for each in self.shifts_mm], -1)

    def to_baseline(self, followup_ras: ArrayLike) -> NDArray[np.float64]:
        """Carry points (..., 3) back, by fixed-point iteration."""
        points = np.asarray(followup_ras, float) - self.shifts_mm.mean(axis=(1, 2, 3))
        for _ in range(5):
            points = points + followup_ras - self.to_followup(points)
        return points

    def holds_at(self, baseline_ras: ArrayLike) -> bool:
        """Tell whether the two bodies lie alike round a point."""
        return bool(self._at(self.misfit.array, baseline_ras) < MOST_MISFIT)

    def _at(self, array: NDArray, ras: ArrayLike) -> NDArray:
        index = self.misfit.to_index(ras)
        return ndimage.map_coordinates(array, index.reshape(-1, 3).T, order=1, mode="nearest").reshape(index.shape[:-1])


def register(baseline: Volume, followup: Volume) -> Registration:
    """Register two scans, each given on the coarse grid of its anatomy."""
    fixed, moving = _normal_tissues(baseline), _normal_tissues(followup)
    voxels = np.indices(fixed.array.shape, np.float32)
    flow = np.zeros_like(voxels) + _table_shift(fixed.array, moving.array).reshape(3, 1, 1, 1)
    for window_mm in WINDOWS_MM:
        flow += _lucas_kanade(fixed.array, *_warp(moving.array, voxels + flow), window_mm)
    warped, seen = _warp(moving.array, voxels + flow)
    bodies = [each > np.sqrt(AIR) for each in (fixed.array, warped)]
    lone = seen & (np.minimum(fixed.array, warped) < np.maximum(fixed.array, warped) / 2) & (bodies[0] != bodies[1])
    either = seen & (bodies[0] | bodies[1])
    near = [ndimage.gaussian_filter(each.astype(np.float32), NEIGHBOURHOOD_MM / STEP_MM) for each in (lone, either)]
    both = seen & bodies[0] & bodies[1]
    correlation = np.corrcoef(fixed.array[both], warped[both])[0, 1] if both.sum() > 1 else 0
    shifts_mm = moving.to_ras(np.moveaxis(voxels + flow, 0, -1)) - fixed.to_ras(np.moveaxis(voxels, 0, -1))
    misfit = fixed.like((near[0] + 1e-6) / (near[1] + 1e-6))
    return Registration(misfit, np.moveaxis(shifts_mm, -1, 0), float(np.nan_to_num(correlation)))


def _normal_tissues(grid: Volume) -> Volume:
    """Scale to the body's median and cut off. The root makes the noise even, and lets skin count as much as liver."""
    image = np.sqrt(np.minimum(grid.array / tissue_level(grid.array), CEILING))
    return uptake(grid.like(image), STEP_MM)


def _table_shift(fixed: NDArray, moving: NDArray) -> NDArray[np.float32]:
    """Find the shift, in voxels, with the highest normalised cross-correlation over the slices that both cover."""
    from scipy import fft

    size = [fft.next_fast_len(one + other, real=True) for one, other in zip(fixed.shape, moving.shape, strict=True)]
    products = fft.irfftn(fft.rfftn(moving, size) * fft.rfftn(fixed, size).conj(), size)
    area = max(fixed[0].size, moving[0].size)
    best, shift = -np.inf, np.zeros(3, np.float32)
    sums = [[(each**power).sum(axis=(1, 2)) for power in (1, 2)] for each in (fixed, moving)]
    least = int(np.ceil(LEAST_OVERLAP * min(len(fixed), len(moving))))
    for up in range(least - len(fixed), len(moving) - least + 1):
        start, stop = max(-up, 0), min(len(fixed), len(moving) - up)
        first, second = (
            np.sum(each, axis=1)
            for each in ([s[start:stop] for s in sums[0]], [s[start + up : stop + up] for s in sums[1]])
        )
        count = area * (stop - start)
        variances = [max(squares - total**2 / count, 1e-6) for total, squares in (first, second)]
        score = (products[up].max() - first[0] * second[0] / count) / np.sqrt(np.prod(variances))
        if score > best:
            across = np.array(np.unravel_index(products[up].argmax(), size[1:]))
            best, shift = score, np.array([up, *np.where(across < moving.shape[1:], across, across - size[1:])])
    return shift.astype(np.float32)


def _warp(image: NDArray, places: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
    """Sample the image, and tell which places lie within its slices. Beside it there is air."""
    seen = (places[0] > -0.5) & (places[0] < len(image) - 0.5)
    return ndimage.map_coordinates(image, places, order=1, mode="nearest"), seen


def _lucas_kanade(fixed: NDArray, warped: NDArray, seen: NDArray, window_mm: float) -> NDArray:
    """Solve for the shift that best explains the images' difference in a window round each voxel."""
    gradient = np.array(np.gradient((fixed + warped) / 2))
    difference = fixed - warped
    weighted = gradient * (seen / (1 + (difference / OUTLIER) ** 2))

    def in_window(array: NDArray) -> NDArray:
        return ndimage.gaussian_filter(averaged(array, NODE_STEPS), window_mm / STEP_MM / NODE_STEPS, mode="constant")

    pull = np.stack([in_window(each * difference) for each in weighted], axis=-1)
    stiffness = np.empty((*pull.shape, 3), np.float32)
    for row, column in zip(*np.triu_indices(3), strict=True):
        stiffness[..., row, column] = stiffness[..., column, row] = in_window(weighted[row] * gradient[column])
    stiffness += (DAMPING * np.trace(stiffness, axis1=-2, axis2=-1).mean() / 3 + 1e-9) * np.eye(3, dtype=np.float32)
    step = np.linalg.solve(stiffness, pull[..., None])[..., 0]
    return np.array([refined(step[..., axis], NODE_STEPS, fixed.shape) for axis in range(3)])
