"""Tracer left where it was injected: in a vein of the arm or hand, or in a port under the collarbone."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.pet.anatomy.chest import AIR, Chest, inside_skin
from tracersep.pet.anatomy.coarse import VOXEL_MM
from tracersep.pet.anatomy.sites import Anatomy
from tracersep.pet.grids import uptake, voxel_at
from tracersep.volume import Volume

TRUNK_MM = 65.0
"""A ball of this radius fits in the trunk, the head and the thighs, and in no arm."""
LATERAL_MM, HAND_MM, RAISED_MM = 105.0, 650.0, (200.0, 260.0)
"""An arm lies this far to the side, and up to this far under the liver's dome. A raised one begins this far over it."""
SHOULDER_MM, CLEAR_MM = 75.0, 12.0
"""An arm lies this far outside what that ball can reach: at the height of shoulders and breasts, and elsewhere."""
FLANK_MM = 170.0
"""From this far beside the midline, an arm may be pressed so closely to the belly that no gap shows."""
VEIN_MM, PORT_DEPTH_MM = 30.0, 24.0
"""A vein and a port lie no deeper than this, with the blur of the skin. The humerus does."""
PORT_MM = (35.0, 120.0), (75.0, 230.0)
"""From the midline, and above the liver's dome."""


def depth_mm(anatomy: Anatomy, chest: Chest, ras: NDArray) -> float:
    """Give the distance of a point from the skin, up to twice `VEIN_MM`."""
    block = anatomy.uptake.crop(anatomy.uptake.box_around(ras, 2 * VEIN_MM))
    air = block.to_ras(np.argwhere(block.array < 1.5 * AIR * chest.tissue))
    is_beyond = not block.array[block.box_around(ras, 1)].size
    return 0.0 if is_beyond else float(np.linalg.norm(air - ras, axis=1).min(initial=2 * VEIN_MM))


def beyond_trunk_mm(anatomy: Anatomy, chest: Chest) -> Volume:
    """Map the distance from the thick parts of the body."""
    grid = uptake(anatomy.uptake, 2 * VOXEL_MM)
    body = np.pad(inside_skin(grid.array > AIR * chest.tissue), ((0, 0), (1, 1), (1, 1)))
    core = ndimage.distance_transform_edt(body, grid.spacing_mm)[:, 1:-1, 1:-1] > TRUNK_MM
    return grid.like(ndimage.distance_transform_edt(~core, grid.spacing_mm) - TRUNK_MM)


def is_in_arm(anatomy: Anatomy, chest: Chest, beyond_mm: Volume, ras: NDArray) -> bool:
    """Tell whether a point lies in an arm, away from the shoulder, or in a hand that rests on the body."""
    above_mm, _, lateral_mm = _place(anatomy, chest, ras)
    outside_mm = beyond_mm.array[voxel_at(beyond_mm, ras)]
    least_mm = np.interp(above_mm, (0, *RAISED_MM), (SHOULDER_MM, SHOULDER_MM, CLEAR_MM), left=CLEAR_MM)
    return bool(outside_mm > least_mm and (lateral_mm > LATERAL_MM or above_mm < 0) and above_mm > -HAND_MM)


def may_be_injected(anatomy: Anatomy, chest: Chest, ras: NDArray) -> bool:
    """Tell whether a point lies where a port is set, beside the breastbone, or where an arm may touch the flank."""
    above_mm, forward, lateral_mm = _place(anatomy, chest, ras)
    (near, far), (low, high) = PORT_MM
    is_at_port = forward > 0.6 and near < lateral_mm < far and low < above_mm < high
    return bool(is_at_port or (lateral_mm > FLANK_MM and -HAND_MM < above_mm < -60))


def _place(anatomy: Anatomy, chest: Chest, ras: NDArray) -> tuple[float, float, float]:
    superior, anterior, right = anatomy.uptake.to_index(ras) * VOXEL_MM
    forward = (anterior - chest.back_mm) / (chest.front_mm - chest.back_mm)
    return superior - chest.dome_mm, forward, abs(right - chest.midline_mm)
