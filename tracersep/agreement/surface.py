"""Distances between the surfaces of two masks on one grid."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from tracersep.volume import Volume


@dataclass(frozen=True, eq=False)
class Surface:
    """The voxel corners where a mask meets its outside, each with the area that it stands for."""

    points_ras: NDArray[np.float64]
    area_mm2: NDArray[np.float64]

    def distances_to(self, other: "Surface") -> NDArray[np.float64]:
        """Measure from each point to the nearest point of the other surface, in millimetres."""
        from scipy.spatial import KDTree

        return KDTree(other.points_ras).query(self.points_ras)[0]

    def percentile(self, values: NDArray[np.float64], percent: float) -> float:
        """Return the value that this share of the area does not exceed."""
        return float(np.percentile(values, percent, weights=self.area_mm2, method="inverted_cdf"))


def surface_of(mask: Volume) -> Surface:
    """Return the surface of a mask that is not empty, inner surfaces included.

    A corner's area is the length of the summed outward normals of the voxel faces that meet there. Unlike the plain
    sum of their areas, that does not overweight the staircase of a slanting surface.
    """
    padded = np.pad(mask.array, 1)
    cells = np.lib.stride_tricks.sliding_window_view(padded, (2, 2, 2))
    neighbours = [cells[(..., *corner)] for corner in np.ndindex(2, 2, 2)]
    corners = np.nonzero(reduce(np.logical_or, neighbours) & ~reduce(np.logical_and, neighbours))
    mixed = cells[corners].astype(np.int8)
    normals = np.stack([np.diff(mixed, axis=axis).sum(axis=(1, 2, 3)) for axis in (1, 2, 3)], axis=1)
    quarter_face_mm2 = np.prod(mask.spacing_mm) / mask.spacing_mm / 4
    return Surface(mask.to_ras(np.transpose(corners) - 0.5), np.linalg.norm(normals * quarter_face_mm2, axis=1))
