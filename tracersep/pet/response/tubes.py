"""The shape that tells bowel and ureter from a lesion."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tracersep.contour import part_at, resample_mask
from tracersep.pet.grids import hottest, uptake
from tracersep.pet.result import Lesion
from tracersep.volume import Volume

FOLLOWED_MM = 40.0
"""How far beyond its outline a focus's uptake is followed."""
ELONGATION = 2.5
"""The least length of a tube, in widths. Lesions stay under 2."""
URETER_MM, BOWEL_MM = 19.0, 35.0
"""Their greatest widths, blur included."""


@dataclass(frozen=True)
class Tube:
    """Whether it is as thin as a ureter, and whether it runs along the body."""

    is_thin: bool
    is_upright: bool


def as_tube(scan: Volume, lesion: Lesion) -> Tube | None:
    """Describe the outline, with the uptake that joins it, as a tube. None if it is too short or too wide for one."""
    scan = scan.upright()
    block = uptake(scan.crop(scan.box_around(lesion.mask.corners_ras(), FOLLOWED_MM)))
    image = ndimage.gaussian_filter(block.array, 2 / block.spacing_mm)
    inside = resample_mask(lesion.mask, block)
    top = hottest(image, inside)
    points = np.argwhere(part_at(image > image[top] / 2, top) | inside) * block.spacing_mm
    spread = np.cov(points.T, bias=True) + np.diag(block.spacing_mm**2 / 12)
    variances, axes = np.linalg.eigh(spread)
    width_mm, _, length_mm = np.sqrt(20 * variances)
    if length_mm < ELONGATION * width_mm or width_mm > BOWEL_MM:
        return None
    return Tube(bool(width_mm < URETER_MM), bool(axes[0, -1] ** 2 > 0.5))
