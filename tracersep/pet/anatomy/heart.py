"""Placing the left ventricle, which may show as a ring, part of a ring, a ball, or only its blood."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.pet.anatomy.chest import Chest
from tracersep.pet.anatomy.coarse import directions, fit_shape, positions_mm, sample

ABOVE_DOME_MM = 18.0
"""The height of the ventricle's centre above the diaphragm's domes."""
INSIDE_MM, OUTSIDE_MM = 4.0, 9.0
"""The surface is judged by the fall from the middle of the wall, just inside it, to beyond the wall's blur."""
FULL_EDGE = np.log(2.5)
"""No edge counts for more than this, so that a very hot neighbour cannot pull the fit."""
EVIDENCE = 60.0
"""The weight of the image against usual anatomy."""
ENLARGED, ENLARGED_HANDICAP = 1.23, 2.0
"""A ventricle is also sought at this many times its usual size, or a large one would pass for a tumour."""
MIRRORED_HANDICAP = 8.0
"""How much better it must fit for a ventricle to be placed on the right, when no liver shows the side."""


@dataclass(frozen=True, eq=False)
class Ventricle:
    """An ellipsoid on the coarse grid. The rows of `axes` are its three semi-axes; `side` is -1 on the left."""

    centre_mm: NDArray
    axes: NDArray
    side: int
    log_posterior: float

    def distance_mm(self, shape: tuple[int, ...]) -> NDArray:
        """How far each voxel is beyond its surface, along the line from its centre. Negative inside."""
        offsets = [
            position - float(centre) for position, centre in zip(positions_mm(shape), self.centre_mm, strict=True)
        ]
        inverse = np.linalg.inv(self.axes).astype(np.float32)
        relative = np.sqrt(sum(sum(map(np.multiply, offsets, column)) ** 2 for column in inverse.T))
        return (np.sqrt(sum(offset**2 for offset in offsets)) + 1e-3) * (1 - 1 / np.maximum(relative, 1e-5))


def find_ventricle(logarithm: NDArray, chest: Chest) -> Ventricle:
    """Fit the ellipsoid, of a ventricle's usual place and size, across whose surface the uptake falls most.

    A tumour that touches the heart spoils that fall in a few directions only, so it is left outside.
    """
    fits = []
    for side in (-1, 1) if chest.liver_side is None else (-chest.liver_side,):
        usual, enlarged = (_fit(logarithm, chest, side, is_enlarged) for is_enlarged in (False, True))
        is_same_organ = np.linalg.norm(enlarged.centre_mm - usual.centre_mm) < np.linalg.norm(usual.axes[1])
        fits += [usual, enlarged] if is_same_organ else [usual]  # elsewhere, it has found a large tumour
    return max(fits, key=lambda fit: fit.log_posterior - MIRRORED_HANDICAP * (fit.side > 0))


def _fit(logarithm: NDArray, chest: Chest, side: int, is_enlarged: bool) -> Ventricle:
    unit = directions(100)

    def edges(parameters: NDArray) -> NDArray:
        radial = unit @ _axes(parameters, side)
        step = radial / np.linalg.norm(radial, axis=-1, keepdims=True)
        surface = parameters[:, None, :3] + radial
        inside, outside = sample(logarithm, surface - INSIDE_MM * step), sample(logarithm, surface + OUTSIDE_MM * step)
        fall = np.clip(inside - outside, -FULL_EDGE, FULL_EDGE)
        fall -= FULL_EDGE / 2 * (outside > np.log(3 * chest.blood))  # the surface runs through a mass here
        return np.nansum(fall, axis=1) / np.maximum(np.isfinite(fall).sum(axis=1), len(unit) / 2)

    size = ENLARGED**is_enlarged * np.sqrt((chest.front_mm - chest.back_mm) / 220)
    prior_mean, prior_sd = zip(
        (chest.dome_mm + ABOVE_DOME_MM, 24),
        (chest.back_mm + 0.7 * (chest.front_mm - chest.back_mm), 12),
        (chest.midline_mm + 38 * size * side, 11),
        (35 * size, 4),  # radius across the long axis
        (47 * size, 7),  # half the length
        (0.8, 0.3),  # radians by which the apex turns from the front to the side
        (0.4, 0.3),  # radians by which it dips
        strict=True,
    )
    best, log_posterior = fit_shape(lambda parameters: EVIDENCE * edges(parameters), prior_mean, prior_sd, searched=3)
    return Ventricle(best[:3], _axes(best[None], side)[0], side, log_posterior - ENLARGED_HANDICAP * is_enlarged)


def _axes(parameters: NDArray, side: int) -> NDArray:
    """Semi-axes (n, 3, 3) for sets of parameters."""
    radius, length, turn, dip = parameters[:, 3:].T
    along = np.stack([-np.sin(dip), np.cos(dip) * np.cos(turn), side * np.cos(dip) * np.sin(turn)], axis=-1)
    across = np.stack([np.zeros_like(turn), -np.sin(turn), side * np.cos(turn)], axis=-1)
    return np.stack([along * length[:, None], across * radius[:, None], np.cross(along, across) * radius[:, None]], 1)
