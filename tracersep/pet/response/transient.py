"""Bowel and ureter, which a search may take for lesions, and which their shape and a second scan betray."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from tracersep.contour import part_at, resample_mask
from tracersep.pet.grids import hottest, uptake
from tracersep.pet.response.pairing import NEW, VANISHED, Pair, is_in_belly
from tracersep.pet.response.timepoint import Timepoint
from tracersep.pet.result import REJECTED, Lesion
from tracersep.volume import Volume

FOLLOWED_MM = 40.0
"""How far beyond its outline a focus's uptake is followed."""
TUBE = 2.5
"""The least length of a tube, in widths. Lesions stay under 2."""
URETER_MM, BOWEL_MM = 19.0, 35.0
"""Their greatest widths, blur included."""
REASON = "a tube in the belly, which the other scan does not confirm as a lesion"


def without_tubes(timepoint: Timepoint, pairs: Sequence[Pair], key: str) -> Timepoint:
    """Reject each ureter, and each loop of bowel that only this scan shows. `key` names the scan in a pair.

    What a user has decided stands. A wider tube along the spine may be a chain of nodes, and is left in doubt.
    """
    tubes = {}
    for pair in pairs:
        for lesion in timepoint.result.lesions:
            if lesion.label not in getattr(pair, key).labels or pair.is_sure or not is_in_belly(lesion):
                continue
            width_mm, length_mm, is_upright = _shape(timepoint.scan, lesion)
            may_be_bowel = pair.status in (NEW, VANISHED) and not (is_upright and "posterior" in lesion.site)
            if length_mm > TUBE * width_mm and width_mm < (BOWEL_MM if may_be_bowel else URETER_MM):
                site = "ureter" if width_mm < URETER_MM else "bowel"
                tubes[lesion] = replace(lesion, status=REJECTED, reason=REASON, site=site, tag=None)
    if not tubes:
        return timepoint
    result = timepoint.result.with_lesions(tubes.get(lesion, lesion) for lesion in timepoint.result.lesions)
    return replace(timepoint, result=result)


def _shape(scan: Volume, lesion: Lesion) -> tuple[float, float, bool]:
    """Give the width and length of the outline and the uptake that joins it, and whether it runs lengthwise."""
    scan = scan.upright()
    block = uptake(scan.crop(scan.box_around(lesion.mask.corners_ras(), FOLLOWED_MM)))
    image = ndimage.gaussian_filter(block.array, 2 / block.spacing_mm)
    inside = resample_mask(lesion.mask, block)
    top = hottest(image, inside)
    points = np.argwhere(part_at(image > image[top] / 2, top) | inside) * block.spacing_mm
    spread = np.cov(points.T, bias=True) + np.diag(block.spacing_mm**2 / 12)
    variances, axes = np.linalg.eigh(spread)
    width_mm, _, length_mm = np.sqrt(20 * variances)
    return width_mm, length_mm, bool(axes[0, -1] ** 2 > 0.5)
