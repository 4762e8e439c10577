from dataclasses import replace

import pytest
from scipy import ndimage

from Testing.volumes import ball, grid
from tracersep.pet.anatomy.coarse import VOXEL_MM, coarsen, fit_shape, working_copy


@pytest.mark.parametrize("spacing_mm", [(2, 2, 2), (3.27, 5.47, 5.47), (8, 1, 4)])
def test_the_coarse_grid_keeps_activity_and_its_place(spacing_mm):
    fine = ball(grid(tuple(int(140 / step) for step in spacing_mm), spacing_mm), 25, (11, -7, 5))
    coarse = coarsen(working_copy(replace(fine, array=fine.array + 0.001)))
    activity = coarse.array - 0.001
    assert coarse.spacing_mm == pytest.approx(VOXEL_MM)
    assert activity.sum() * coarse.voxel_ml == pytest.approx(fine.array.sum() * fine.voxel_ml, rel=1e-3)
    centre = fine.to_ras(ndimage.center_of_mass(fine.array))
    assert coarse.to_ras(ndimage.center_of_mass(activity)) == pytest.approx(centre, abs=0.2)


def test_a_fit_follows_clear_evidence_and_is_usual_where_there_is_none():
    best, _ = fit_shape(lambda parameters: -10 * (parameters[:, 0] - 14) ** 2, (10, 50), (3, 5), searched=1)
    assert best == pytest.approx((14, 50), abs=0.35)
