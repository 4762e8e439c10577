"""A second scan made from a first: the patient lies otherwise, on another scanner's grid, with fresh noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from tracersep.volume import Volume


@dataclass(frozen=True)
class Posture:
    """A table shift of up to 300 mm, a turn of about 3 degrees on each axis, a bent spine, and another breath."""

    centre: np.ndarray
    shift: np.ndarray
    turn: np.ndarray
    bend: np.ndarray
    breath_mm: float
    dome_mm: float

    @classmethod
    def draw(cls, scan, dome_mm, rng):
        turn = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * (3, 3, 5), degrees=True).as_matrix()
        shift = rng.uniform(-1, 1, 3) * (30, 60, 300)
        bend = rng.uniform(-1, 1, 3) * (12, 12, 6)
        return cls(
            scan.corners_ras().mean(axis=0), shift, turn * rng.uniform(0.97, 1.03), bend, rng.uniform(-12, 12), dome_mm
        )

    def to_baseline(self, ras):
        points = (np.asarray(ras) - self.centre - self.shift) @ self.turn + self.centre
        height = points[..., 2:] - self.dome_mm
        return points + self.bend * np.sin(height / 130) + [0, 0, self.breath_mm] * np.exp(-((height / 90) ** 2))

    def to_followup(self, ras):
        points = np.asarray(ras) + self.shift
        for _ in range(15):
            points = points + ras - self.to_baseline(points)
        return points


def rescanned(scan, posture, rng):
    """The scan in that posture, on voxels of 3 to 5.5 mm, and up to 30 mm shorter at each end. A CT's are finer."""
    is_ct = scan.units == "HU"
    spacing = np.array([*[rng.uniform(3.6, 5.5)] * 2, rng.uniform(3, 5)]) * ((0.6, 0.6, 1) if is_ct else 1)
    corners = scan.corners_ras() + posture.shift
    low = corners.min(axis=0) + np.array([-20, -20, rng.uniform(15, 30)])
    high = corners.max(axis=0) + np.array([20, 20, -rng.uniform(15, 30)])
    ijk_to_ras = np.diag([*spacing * (-1, -1, 1), 1])
    ijk_to_ras[:3, 3] = high[0], high[1], low[2]
    grid = Volume(np.empty(((high - low) / spacing)[::-1].astype(int), np.float32), ijk_to_ras)
    plane = np.moveaxis(np.indices((1, *grid.array.shape[1:]))[:, 0], 0, -1)
    for level in range(len(grid.array)):
        index = scan.to_index(posture.to_baseline(grid.to_ras(np.add(plane, (level, 0, 0)))))
        index[..., 0] = index[..., 0].clip(0, len(scan.array) - 1)
        grid.array[level] = ndimage.map_coordinates(scan.array, np.moveaxis(index, -1, 0), order=1, cval=-1000 * is_ct)
    return replace(scan, array=grid.array, ijk_to_ras=ijk_to_ras)


def with_noise(scan, rng, sd=0.12):
    """Add grain that grows with the root of the uptake, and is `sd` at an uptake of 1."""
    grain = ndimage.gaussian_filter(rng.standard_normal(scan.array.shape, np.float32), 2.5 / scan.spacing_mm)
    return replace(scan, array=np.maximum(scan.array + sd * np.sqrt(scan.array.clip(0)) * grain / grain.std(), 0))
