from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import pdist

from Testing.pet.scans import scan_of
from Testing.volumes import ball, grid, restored
from tracersep.errors import InputError
from tracersep.pet import measure


@pytest.fixture(scope="module")
def scan():
    return scan_of((20, 8, (10, -6, 3)), noise=0.3)


def test_a_contour_on_the_scans_grid_is_measured_exactly(scan):
    mask = ball(scan, 19, (10, -6, 3))
    values, points = scan.array[mask.array].astype(float), scan.to_ras(np.argwhere(mask.array))
    measures = measure(scan, restored(mask, (1, 2, 0), (True, True, False)))
    assert (measures.min, measures.median, measures.max) == (values.min(), np.median(values), values.max())
    assert measures.mean == pytest.approx(values.mean())
    assert measures.volume_ml == measures.active_volume_ml == pytest.approx(len(values) * 3.3 * 4 * 4 / 1000)
    assert measures.tlg == pytest.approx(measures.mean * measures.volume_ml)
    assert measures.centre_ras == pytest.approx(points.mean(axis=0))
    assert measures.longest_diameter_mm == pytest.approx(pdist(points).max(), rel=0.01)


def test_a_contour_on_a_finer_grid_keeps_its_own_volume(scan):
    measures = measure(scan, ball(grid((40, 40, 40), (1.0, 1.0, 1.0), (10, -6, 3)), 12, (10, -6, 3)))
    assert measures.volume_ml == pytest.approx(4 / 3 * np.pi * 1.2**3, rel=0.01)
    assert measures.mean == pytest.approx(8, rel=0.05)


def test_negative_voxels_count_as_they_are(scan):
    assert measure(replace(scan, array=scan.array - 2), ball(scan, 40)).min < -1


@pytest.mark.parametrize("spacing_mm", [(1.0, 1.0, 1.0), (3.27, 5.47, 5.47)])
def test_the_peak_spreads_one_hot_voxel_over_one_millilitre(spacing_mm):
    scan = grid((25, 25, 25), spacing_mm)
    scan.array[12, 12, 12] = 50
    assert measure(scan, ball(scan, 9)).peak == pytest.approx(50 * scan.voxel_ml, rel=0.02)


def test_the_peak_is_the_hottest_sphere_and_need_not_hold_the_hottest_voxel():
    scan = scan_of((10, 8, (-12, 0, 0)), shape=(64, 64, 64), spacing_mm=(1.0, 1.0, 1.0), noise=0.3)
    scan.array[32, 32, 44] = 60
    sphere = ball(grid((13, 13, 13), (1.0, 1.0, 1.0)), 6.2).array
    means = ndimage.correlate(scan.array[24:40, 24:40, 8:32], sphere / sphere.sum())
    assert measure(scan, ball(scan, 24)).peak == pytest.approx(means[6:-6, 6:-6, 6:-6].max(), rel=0.01)


def test_a_peak_that_cannot_be_measured_is_none_with_its_reason():
    scan = scan_of((14, 8, (0, 0, 66)))
    measures = measure(scan, ball(scan, 14, (0, 0, 66)))
    assert measures.peak is None
    assert "edge" in measures.warnings[0]


def test_the_peak_of_a_lesion_under_1_ml_takes_in_its_surroundings():
    small = ball(grid((41, 41, 41), (1.0, 1.0, 1.0)), 5)
    volume_ml = small.array.sum() / 1000
    assert measure(small.like(1 + 7.0 * small.array), small).peak == pytest.approx(1 + 7 * volume_ml, rel=0.01)


def test_the_side_is_judged_from_the_body_and_not_from_the_origin():
    body = scan_of((140, 1, (50, 0, 0)), shape=(6, 80, 110), spacing_mm=(4.0, 4.0, 4.0), background=0)
    sides = [measure(body, ball(body, 10, (right, 0, 0))).side for right in (20, 50, 110)]
    assert sides == ["left", "midline", "right"]


def test_a_crop_gives_no_side(scan):
    assert measure(scan, ball(scan, 15, (50, 0, 0))).side is None


def test_a_contour_that_misses_the_scan_is_refused(scan):
    for mask in (ball(scan, 0), ball(grid((9, 9, 9), (4.0, 4.0, 4.0), (900, 0, 0)), 10, (900, 0, 0))):
        with pytest.raises(InputError, match="no voxel"):
            measure(scan, mask)
