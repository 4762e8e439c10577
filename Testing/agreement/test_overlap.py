import numpy as np
import pytest
from surface_distance import metrics

from Testing.volumes import ball, grid, restored
from tracersep.agreement import compare, compare_all, consensus, disagreement, union
from tracersep.contour import Contour, resample_mask

SCAN = grid((20, 20, 20), (2.0, 1.0, 1.0))


def block(name, columns):
    mask = np.zeros(SCAN.array.shape, bool)
    mask[5:10, 5:15, columns] = True
    return Contour(name, SCAN.like(mask))


def test_overlap_of_two_blocks_is_what_counting_gives():
    agreement = compare(block("method", slice(4, 10)), block("reader", slice(6, 16)), SCAN)
    assert (agreement.dice, agreement.sensitivity, agreement.ppv) == pytest.approx((0.5, 0.4, 4 / 6))
    assert (agreement.missed_ml, agreement.extra_ml, agreement.volume_difference_ml) == pytest.approx((0.6, 0.2, -0.4))
    assert (agreement.largest_miss_mm, agreement.largest_margin_mm) == pytest.approx((6, 2))
    assert SCAN.to_index(agreement.worst_ras)[2] == pytest.approx(15.5)


def test_a_contour_inside_the_reference_has_a_miss_and_no_margin():
    scan = grid((50, 50, 50), (1, 1, 1))
    agreement = compare(Contour("small", ball(scan, 12)), Contour("large", ball(scan, 20)), scan)
    assert agreement.largest_margin_mm == 0
    assert (agreement.largest_miss_mm, agreement.mean_surface_mm) == pytest.approx((8, 8), abs=0.8)


@pytest.mark.parametrize("spacing", [(1.0, 1.0, 1.0), (3.27, 1.2, 1.2)])
def test_surface_distances_agree_with_the_surface_distance_package(spacing):
    scan = grid((60, 60, 60), spacing)
    first = ball(scan, 18).array | ball(scan, 9, (18, 5, 0)).array
    second = ball(scan, 15, (-3, 2, 6)).array
    agreement = compare(Contour("a", scan.like(first)), Contour("b", scan.like(second)), scan)
    theirs = metrics.compute_surface_distances(first, second, spacing)
    distances = np.r_[theirs["distances_gt_to_pred"], theirs["distances_pred_to_gt"]]
    areas = np.r_[theirs["surfel_areas_gt"], theirs["surfel_areas_pred"]]
    assert agreement.mean_surface_mm == pytest.approx(np.average(distances, weights=areas), rel=0.02)
    assert agreement.surface_95_mm == pytest.approx(metrics.compute_robust_hausdorff(theirs, 95), rel=0.02)


def test_one_sphere_on_pet_and_on_a_flipped_ct_grid_agrees():
    pet = grid((30, 20, 20), (3.27, 5.47, 5.47))
    ct = restored(ball(grid((70, 70, 70), (1, 1, 1), centre=(3.3, -2.1, 4.4)), 25), (2, 0, 1), (True, False, True))
    assert compare(Contour("PET", ball(pet, 25)), Contour("CT", ct), pet).dice > 0.97


def test_the_part_of_a_reference_outside_the_scan_counts_as_missed():
    reference = ball(grid((20, 40, 40), (2.0, 1.0, 1.0)), 8, (10, 0, 0))
    agreement = compare(Contour("cut", ball(SCAN, 8, (10, 0, 0))), Contour("whole", reference), SCAN)
    assert (agreement.sensitivity, agreement.ppv) == pytest.approx((0.5, 1))


def test_the_same_contour_agrees_fully_and_has_no_worst_point():
    agreement = compare(block("a", slice(4, 10)), block("b", slice(4, 10)), SCAN)
    assert (agreement.dice, agreement.surface_95_mm, agreement.worst_ras) == (1, 0, None)


def test_a_miss_scores_zero_and_has_no_distances():
    nothing = block("nothing", slice(0, 0))
    agreement = compare(nothing, block("reader", slice(4, 10)), SCAN)
    assert (agreement.dice, agreement.sensitivity, agreement.ppv, agreement.mean_surface_mm) == (0, 0, None, None)
    assert agreement.missed_ml == pytest.approx(0.6)
    assert compare(nothing, nothing, SCAN).dice is None


def test_methods_meet_every_reader_and_readers_meet_each_other():
    method, first, second = (block(name, slice(4, 10)) for name in "mab")
    assert [row.test + row.reference for row in compare_all([method], [first, second], SCAN)] == ["ma", "mb", "ab"]


def test_consensus_is_the_majority():
    readers = [block("a", slice(2, 8)), block("b", slice(4, 12)), block("c", slice(6, 16))]
    assert np.array_equal(resample_mask(consensus(readers, SCAN).mask, SCAN), block("", slice(4, 12)).mask.array)


def test_union_holds_every_contour_and_may_be_empty():
    both = union("both", [block("a", slice(2, 8)), block("b", slice(6, 12))], SCAN)
    assert np.array_equal(resample_mask(both.mask, SCAN), block("", slice(2, 12)).mask.array)
    assert not union("none", [], SCAN).mask.array.any()


def test_missed_and_extra_regions_lie_where_the_contours_differ():
    missed, extra = disagreement(block("method", slice(4, 10)), block("reader", slice(6, 16)), SCAN)
    assert np.array_equal(resample_mask(missed.mask, SCAN), block("", slice(10, 16)).mask.array)
    assert np.array_equal(resample_mask(extra.mask, SCAN), block("", slice(4, 6)).mask.array)
