from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage import morphology

from Testing.volumes import ball, grid
from tracersep.pet.anatomy.coarse import VOXEL_MM, coarsen, fit_shape
from tracersep.pet.detection.foci import Focus, joined, local_maxima, watershed_basins


def line(*heights):
    return np.array(heights, float).reshape(1, 1, -1)


def test_steepest_ascent_ends_at_the_local_maxima():
    image = ndimage.gaussian_filter(np.random.default_rng(0).random((12, 14, 16)), 1)
    reached = local_maxima(image, image > 0)
    assert np.array_equal(np.unique(reached), np.flatnonzero(morphology.local_maxima(image)))
    assert (image.flat[reached] >= image.ravel()).all()


def test_a_deep_valley_parts_two_hills_and_a_shallow_one_does_not():
    image = line(1, 10, 7, 8, 2, 3, 6, 1)
    assert [hill.tolist() for hill in watershed_basins(image, image > 1)] == [[1, 3, 2, 4], [6, 5]]


def test_only_foci_that_touch_are_joined():
    image = line(5, 4, 6, 0, 7)
    foci = [Focus.of(image, np.array(voxels)) for voxels in ([0, 1], [2], [4])]
    assert [(focus.peak, focus.mask.sum()) for focus in joined(image, foci)] == [(6, 3), (7, 1)]


@pytest.mark.parametrize("spacing_mm", [(2, 2, 2), (3.27, 5.47, 5.47), (8, 1, 4)])
def test_the_coarse_grid_keeps_activity_and_its_place(spacing_mm):
    fine = ball(grid(tuple(int(140 / step) for step in spacing_mm), spacing_mm), 25, (11, -7, 5))
    coarse = coarsen(replace(fine, array=fine.array + 0.001))
    activity = coarse.array - 0.001
    assert coarse.spacing_mm == pytest.approx(VOXEL_MM)
    assert activity.sum() * coarse.voxel_ml == pytest.approx(fine.array.sum() * fine.voxel_ml, rel=1e-3)
    centre = fine.to_ras(ndimage.center_of_mass(fine.array))
    assert coarse.to_ras(ndimage.center_of_mass(activity)) == pytest.approx(centre, abs=0.2)


def test_a_fit_follows_clear_evidence_and_is_usual_where_there_is_none():
    best, _ = fit_shape(lambda parameters: -10 * (parameters[:, 0] - 14) ** 2, (10, 50), (3, 5), searched=1)
    assert best == pytest.approx((14, 50), abs=0.35)
