"""The rough extent of the lesion at a point."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from tracersep.contour import resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.pet.grids import hottest, part_at, uptake, voxel_at
from tracersep.volume import Volume


def find_extent(scan: Volume, seed_ras: ArrayLike, within: Volume | None = None, avoid: Volume | None = None) -> Volume:
    window = uptake(scan.crop(scan.box_around(seed_ras, 100)), 4.5)
    image = ndimage.gaussian_filter(window.array, 2.5 / window.spacing_mm)
    if within is not None:
        image *= resample_mask(within, window)
    if avoid is not None:
        image *= ~resample_mask(avoid, window)
    seed = voxel_at(window, seed_ras)
    region = part_at(image > 0.7 * image[seed], seed)
    seed = hottest(image, region)
    region = part_at(image > 0.4 * image[seed], seed)
    if not region.any() or region.mean() > 0.3:
        raise InputError("Nothing there stands out from its surroundings. Click on the lesion's hottest part.")
    return trimmed(window.like(region))
