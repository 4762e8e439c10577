"""A scan's maximum intensity along any direction, by shear and warp.

Whole planes of voxels are shifted and laid on one another, so that no voxel is stepped over. It needs no graphics
card, without which Slicer's ray casting takes half a second for each picture.
"""

import numpy as np
from numpy.typing import NDArray

from tracersep.volume import Volume


class Projector:
    """Projects a scan in 256 levels, from nothing at `low` to full at `high`."""

    def __init__(self, scan: NDArray, low: float, high: float) -> None:
        self._levels = np.empty(scan.shape, np.uint8)
        scale = np.float32(255 / max(high - low, 1e-30))
        for plane, levels in zip(scan, self._levels, strict=True):
            levels[:] = (np.fmin(np.fmax(plane, np.float32(low)), np.float32(high)) - np.float32(low)) * scale + 0.5
        self._stacks: dict[int, NDArray[np.uint8]] = {}

    def along(self, direction: NDArray, ijkToWorld: NDArray) -> tuple[NDArray[np.uint8], NDArray]:
        """Return the picture, and its corners (4, 3) on the plane through the scan's centre that faces the viewer.

        The first corner is beside the first pixel, the second ends that row, and the third ends that column.
        """
        grid = Volume(self._levels, ijkToWorld)
        step = np.linalg.solve(grid.axes_mm, direction)
        axis = int(np.abs(step).argmax())
        if axis not in self._stacks:
            planes = np.moveaxis(self._levels, axis, 0)
            self._stacks[axis] = np.ascontiguousarray(planes) if axis == 2 else planes
        stack = self._stacks[axis]
        shifts = np.rint(np.arange(len(stack))[:, None] * -np.delete(step, axis) / step[axis]).astype(int)
        first, (rows, columns) = shifts.min(axis=0), stack.shape[1:]
        picture = np.zeros(np.ptp(shifts, axis=0) + stack.shape[1:], np.uint8)
        for plane, (row, column) in zip(stack, (shifts - first).tolist(), strict=True):
            beneath = picture[row : row + rows, column : column + columns]
            np.maximum(beneath, plane, out=beneath)

        inFirstPlane = first - 0.5 + np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * picture.shape
        corners = grid.to_ras(np.insert(inFirstPlane, axis, 0, axis=1))
        depths = (corners - grid.corners_ras().mean(axis=0)) @ direction / (direction @ direction)
        return picture, corners - depths[:, None] * direction
