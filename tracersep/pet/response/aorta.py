"""Finding the descending aorta: on the CT where there is one, and otherwise on the PET.

Places are (S, A, R) millimetres on the coarse grid.
"""

import numpy as np
from numpy.typing import NDArray

from tracersep.pet.anatomy.chest import Chest
from tracersep.pet.anatomy.coarse import VOXEL_MM, fit_shape, sample
from tracersep.pet.grids import dilate
from tracersep.pet.response.sampling import circle, values_at
from tracersep.volume import Volume

EVIDENCE = 40.0
"""The weight of the image against usual anatomy."""
HOT = 2.5
"""The multiple of the blood above which uptake, such as the heart's, spills into its neighbours."""
BLOOD_RANGE = (0.7, 1.6)
"""The aorta's uptake, as a multiple of that of the heart and great vessels."""
HEIGHTS_MM = (65.0, 52.0, 40.0, 78.0, 28.0, 15.0, 0.0, -15.0)
"""Above the liver's dome, in the order in which they are tried. A mass or a hot heart may lie against the first."""
PLAIN_HU, ENHANCED = 90.0, 2.0
"""Blood is no denser than this or, with contrast medium, this multiple of the mediastinum. A vertebra is."""
EDGE_HU = 80.0
"""Fat, lung and bone differ from blood by more than this, and noise does not."""
LEAST_EDGE = 0.35
"""The share of the aorta's border at which the CT shows an edge."""
_ALONG = np.outer([-24, -12, 0, 12, 24], [1, 0, 0])


def find_aorta(grid: Volume, chest: Chest, diseased: NDArray, ct: Volume | None) -> NDArray | None:
    """Find a place in the descending aorta that is clear of lesions and hot organs, and as warm as blood."""
    side, image = -(chest.liver_side or 1), grid.array
    relative, spill = image / chest.blood, dilate(diseased | (image > HOT * chest.blood), 2)
    front_of_spine_mm = chest.back_mm + 0.42 * (chest.front_mm - chest.back_mm)
    usual = [np.array([chest.dome_mm + mm, front_of_spine_mm, chest.midline_mm + 26 * side]) for mm in HEIGHTS_MM]

    def is_blood(centre_mm: NDArray) -> bool:
        column, near = (sample(each, centre_mm + _ALONG[1:-1]) for each in (relative, spill.astype(np.float32)))
        return bool(column.min() > BLOOD_RANGE[0] and column.mean() < BLOOD_RANGE[1] and near.max() < 0.5)

    if ct:
        for usual_mm in usual:
            if (centre_mm := _on_ct(grid, ct, usual_mm)) is not None and is_blood(centre_mm):
                return centre_mm
    return centre_mm if is_blood(centre_mm := _on_pet(np.where(spill, np.nan, relative), usual[0], side)) else None


def _on_ct(grid: Volume, ct: Volume, usual_mm: NDArray) -> NDArray | None:
    """Fit an upright cylinder that has one density within, that of blood, and others round it."""
    ring = circle(12)
    mediastinum = values_at(ct, grid.to_ras((usual_mm + (0, 55, 0) + 20 * ring) / VOXEL_MM))
    densest_hu = max(PLAIN_HU, ENHANCED * float(np.quantile(np.nan_to_num(mediastinum), 0.75)))

    def evidence(shapes: NDArray) -> NDArray:
        centres = np.insert(shapes[:, :2], 0, usual_mm[0], axis=1)[:, None, None] + _ALONG[1:-1, None]
        radii = shapes[:, 2, None, None, None]
        inside, outside = (
            values_at(ct, grid.to_ras((centres + offsets) / VOXEL_MM)).reshape(len(shapes), -1)
            for offsets in ((radii - 3) * ring * np.resize([1, 1, 0.4], (12, 1)), (radii + 3) * ring)
        )
        level = np.median(inside, axis=1, keepdims=True).clip(0, densest_hu)
        within, without = (np.minimum(((each - level) / EDGE_HU) ** 2, 1).mean(axis=1) for each in (inside, outside))
        return EVIDENCE * np.nan_to_num(without - 2 * within, nan=-2)

    shape, _ = fit_shape(evidence, (*usual_mm[1:], 13), (10, 7, 2), searched=2)
    return np.array([usual_mm[0], *shape[:2]]) if evidence(shape[None])[0] > LEAST_EDGE * EVIDENCE else None


def _on_pet(relative: NDArray, usual_mm: NDArray, side: int) -> NDArray:
    """Find an upright column of blood before the spine, with lung beside and behind it."""
    towards_lung = 24 * np.array([(0, 0, side), (0, -0.7, 0.7 * side)])
    lumen = 7 * np.vstack([np.zeros(3), circle(4)])

    def levels(centres: NDArray, offsets: NDArray) -> NDArray:
        return sample(relative, centres[:, None, None] + _ALONG[:, None] + offsets)

    def evidence(centres: NDArray) -> NDArray:
        inside = np.nan_to_num(levels(centres, lumen))
        filled = np.minimum(inside, 2 * BLOOD_RANGE[1] - inside).clip(0).mean(axis=(1, 2))
        lung = np.nan_to_num(levels(centres, towards_lung), nan=1).clip(0.4, 1).mean(axis=(1, 2))
        return EVIDENCE * (filled - lung)

    return fit_shape(evidence, usual_mm, (16, 8, 6), searched=3)[0]
