"""Small volumes for tests."""

from dataclasses import replace

import numpy as np

from tracersep.volume import Volume


def grid(shape, spacing_mm, centre=(0, 0, 0)):
    """An empty upright volume round an RAS centre. Shape and spacing are in (k, j, i) order."""
    ijk_to_ras = np.diag([*spacing_mm[::-1], 1.0])
    ijk_to_ras[:3, 3] = centre - (np.array(shape[::-1]) - 1) / 2 * spacing_mm[::-1]
    return Volume(np.zeros(shape, np.float32), ijk_to_ras)


def ball(volume, radius_mm, centre=(0, 0, 0)):
    """A spherical mask on the volume's grid."""
    points = volume.to_ras(np.moveaxis(np.indices(volume.array.shape), 0, -1))
    return volume.like(np.linalg.norm(points - centre, axis=-1) <= radius_mm)


def restored(volume, order, flips):
    """The same scan stored another way: array axes reversed where `flips` says, then put in `order`."""
    first = np.where(flips, np.array(volume.array.shape) - 1, 0)
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, 2::-1] = (volume.axes_mm * np.where(flips, -1, 1))[:, list(order)]
    ijk_to_ras[:3, 3] = volume.to_ras(first)
    array = np.flip(volume.array, tuple(np.flatnonzero(flips))).transpose(order)
    return replace(volume, array=np.ascontiguousarray(array), ijk_to_ras=ijk_to_ras)
