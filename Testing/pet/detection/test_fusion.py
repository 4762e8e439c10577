from functools import cache

import pytest

from Testing.pet.chests import clean_chest, with_tumour
from tracersep.agreement import dice
from tracersep.contour import resample_mask
from tracersep.pet import delineate

WARNING = "cannot be cleanly parted from the heart"


@cache
def fused():
    """A large necrotic lesion that shares a wall with the left ventricle."""
    return with_tumour(clean_chest(1, heart="ring").scan, (-83, -6, -21), 336, 6, necrosis=0.3, seed=1)


@pytest.mark.parametrize(
    "where",
    [{}, {"points": [(-83, -6, 14)]}, {"box": [(-155, -75, -85), (-20, 60, 45)]}],
    ids=["no input", "click", "box"],
)
def test_a_lesion_fused_with_the_heart_is_parted_from_it_with_a_warning(where):
    scan, truth = fused()
    result = delineate(scan, **where)
    drawn, tumour = result.labels(scan) > 0, resample_mask(truth, scan)
    wall = clean_chest(1, heart="ring").organs["myocardium"].array & ~tumour
    assert dice(drawn, tumour) > 0.88
    assert (drawn & wall).sum() < 0.1 * wall.sum()
    assert any(WARNING in warning for warning in result.warnings)


def test_a_click_on_the_heart_says_so():
    scan = clean_chest(1, heart="ring").scan
    (heart,) = (each for each in delineate(scan).lesions if each.reason == "the heart")
    assert any(WARNING in warning for warning in delineate(scan, points=[heart.seed_ras]).warnings)


def test_a_large_lesion_clear_of_the_heart_raises_no_warning():
    scan, _ = with_tumour(clean_chest(1, heart="ring").scan, (78, -10, 20), 200)
    assert delineate(scan, points=[(78, -10, 20)]).warnings == ()
