"""Small scans of balls, with known truth."""

import numpy as np
from scipy import ndimage

from Testing.volumes import ball, grid
from tracersep.agreement import dice
from tracersep.contour import resample_mask
from tracersep.volume import SUV, Volume

CENTRE = (0, 0, 0)
BOX = ((-40, -40, -40), (40, 40, 40))


def scan_of(*balls, shape=(40, 40, 44), spacing_mm=(3.3, 4.0, 4.0), background=1.0, noise=0.08):
    """Balls given as (radius, uptake[, centre]), each painted over the last, then blurred to 7 mm with noise."""
    space = grid(shape, spacing_mm)
    array = np.full(shape, background, np.float32)
    for radius_mm, uptake, *centre in balls:
        array[ball(space, radius_mm, *centre).array] = uptake
    array = ndimage.gaussian_filter(array, 3 / space.spacing_mm)
    array += noise * np.sqrt(array) * np.random.default_rng(0).standard_normal(shape, np.float32)
    return Volume(array, space.ijk_to_ras, SUV)


def overlap(mask, scan, radius_mm, centre=CENTRE):
    """Dice of a mask with a ball."""
    return dice(resample_mask(mask, scan), ball(scan, radius_mm, centre).array)
