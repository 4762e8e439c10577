import numpy as np
import pytest

from tracersep.agreement import compare, compare_lesions, match_lesions, union
from tracersep.contour import Contour
from tracersep.volume import Volume

GRID = Volume(np.zeros((1, 1, 60)), np.diag([10.0, 10, 10, 1]))


def lesions(**spans):
    """Lesions along one row of 1 mL voxels, each from a first voxel up to a last."""
    row = np.arange(60).reshape(1, 1, 60)
    return union("", [Contour(name, GRID.like((row >= a) & (row < b))) for name, (a, b) in spans.items()], GRID)


def statuses(test, reference):
    return [(each.test_lesion, each.reference_lesion, each.status) for each in match_lesions(test, reference, GRID)]


@pytest.mark.parametrize("primary", [(0, 30), (0, 41)], ids=["apart", "touching the reader's node"])
def test_a_nodes_dice_does_not_fall_when_the_primary_is_outlined_too(primary):
    reader = lesions(node=(40, 46))
    both = compare_lesions(lesions(primary=primary, node=(42, 46)), reader, GRID)
    assert both.dice == compare(lesions(node=(42, 46)), reader, GRID).dice == 0.8
    assert (both.lesions_found, both.lesions_missed, both.lesions_false) == (1, 0, 1)
    assert both.false_ml == pytest.approx(primary[1])
    assert both.overall_dice == pytest.approx(8 / 40 if primary[1] == 30 else 10 / 51)


def test_a_missed_lesion_is_counted_and_lowers_dice():
    agreement = compare_lesions(lesions(a=(0, 10)), lesions(a=(0, 10), b=(20, 30)), GRID)
    assert (agreement.lesions_found, agreement.lesions_missed, agreement.dice) == (1, 1, pytest.approx(2 / 3))


def test_no_lesion_serves_two_partners():
    one, two = lesions(whole=(0, 20)), lesions(large=(0, 14), small=(14, 20))
    assert statuses(one, two) == [("whole", "large", "found"), (None, "small", "merged")]
    assert statuses(two, one) == [("large", "whole", "found"), ("small", None, "fragment")]
    assert compare_lesions(two, one, GRID).dice == 1


def test_the_pairs_are_the_best_together_and_not_one_by_one():
    test, reference = lesions(x=(4, 16), y=(16, 20)), lesions(a=(0, 9), b=(9, 20))
    assert statuses(test, reference) == [("x", "a", "found"), ("y", "b", "found")]


def test_with_nothing_in_common_or_nothing_at_all_dice_is_zero():
    for test, false in [(lesions(a=(0, 5)), 1), (lesions(), 0)]:
        agreement = compare_lesions(test, lesions(b=(20, 30)), GRID)
        assert (agreement.dice, agreement.lesions_missed, agreement.lesions_false) == (0, 1, false)
