from dataclasses import replace

import pytest

from Testing.pet.response.patient import LEFT, LIVER, RIGHT, later, lesion, response, timepoint
from tracersep.errors import InputError
from tracersep.pet import NOT_ASSESSED, REJECTED
from tracersep.pet.response import Correction
from tracersep.pet.response.pairing import trend
from tracersep.pet.result import FAINT

TWO = [lesion(RIGHT, 10), lesion(LEFT, 4)]


@pytest.mark.parametrize(
    ("after", "category", "rule"),
    [
        ([], "CMR", "No lesion can be told"),
        ([lesion(RIGHT, 5)], "PMR", "down by"),
        ([lesion(RIGHT, 2, 5, outlined=False)], "PMR", "down by"),
        ([lesion(LEFT, 4)], "PMR", "down by"),
        ([lesion(RIGHT, 8), lesion(LEFT, 4)], "SMD", "less than 30%"),
        ([lesion(RIGHT, 3), lesion(LEFT, 6.3)], "SMD", "another lesion has grown (pair 2)"),
        ([lesion(RIGHT, 15), lesion(LEFT, 2)], "PMD", "up by"),
        ([lesion(RIGHT, 10, 35), lesion(LEFT, 4)], "PMD", "extent"),
        ([lesion(RIGHT, 3), lesion(LIVER, 6)], "PMD", "new lesion (pair 3)"),
    ],
)
def test_each_rule_decides_its_category(after, category, rule):
    found = response(TWO, after)
    assert (found.category, rule in found.summary) == (category, True), found.summary


@pytest.mark.parametrize(
    ("before", "after", "expected"), [(10, 7, -1), (10, 7.1, 0), (2, 1.3, 0), (2, 2.7, 0), (5, 6.5, 1)]
)
def test_a_change_must_reach_both_30_percent_and_0_8(before, after, expected):
    assert trend(before, after) == expected


def test_the_changes_are_the_true_ones():
    found = response([lesion(RIGHT, 10, 30)], [lesion(RIGHT, 5, 15)])
    changes = found.peak_change_percent, found.volume_change_percent, found.tlg_change_percent
    assert changes == pytest.approx((-50, -50, -75), abs=4)


def test_what_is_left_of_a_lesion_counts_in_the_volume_though_the_search_rejected_it():
    found = response([lesion(RIGHT, 10, 30)], [lesion(RIGHT, 4, 30, status=REJECTED, reason=FAINT)])
    assert (found.category, found.volume_change_percent) == ("PMR", pytest.approx(0, abs=5))
    unlisted = response([lesion(RIGHT, 10, 30)], [lesion(RIGHT, 4, 30, outlined=False)])
    assert "Pair 1 shows in the follow-up but has no outline" in " ".join(unlisted.warnings)


def test_a_vanished_lesion_is_measured_at_its_old_place_even_in_the_liver():
    found = response([lesion(RIGHT, 10), lesion(LIVER, 8)], [])
    lung, liver = (pair.followup for pair in found.pairs)
    assert found.category == "CMR"
    assert lung.centre_ras == pytest.approx(later(RIGHT), abs=6)
    assert lung.peak < 0.7 < 1.8 < liver.peak < 2.4


def test_a_lesion_that_splits_is_not_new():
    parts = [lesion((75, -10, 14), 5, 4), lesion((75, -10, 46), 5, 4)]
    found = response([lesion(RIGHT, 10, 60)], parts)
    assert (found.category, [pair.followup.labels for pair in found.pairs]) in [
        ("PMR", [each]) for each in ((1, 2), (2, 1))
    ]


def test_a_lesion_that_was_missed_at_baseline_is_not_new():
    found = response([lesion(RIGHT, 10), lesion(LEFT, 4, outlined=False)], [lesion(RIGHT, 5), lesion(LEFT, 4)])
    assert (found.category, found.pairs[1].status) == ("PMR", "paired")


def test_a_faint_baseline_has_no_category():
    found = response([lesion(RIGHT, 2.5)], [])
    assert (found.category, "No lesion is measurable" in found.summary) == (None, True)


def test_a_focus_that_nobody_assessed_withholds_the_category_that_depends_on_it():
    focus = lesion(LIVER, 6, status=NOT_ASSESSED)
    assert "It is PMR or PMD" in response(TWO, [lesion(RIGHT, 5), focus]).summary
    assert "It is CMR or PMR" in response([*TWO, focus], [focus]).summary
    assert response([*TWO, focus], [lesion(RIGHT, 5), focus]).category == "PMR"


def test_new_uptake_in_the_throat_is_not_progression():
    assert response(TWO, [*TWO, lesion((0, 10, 150), 8, 4, site="throat")]).category is None


def test_an_organ_that_lights_up_beside_an_old_place_is_not_the_lesion():
    organ = lesion((75, 30, 30), 20, 60, site="heart", status=REJECTED)
    assert response([lesion(RIGHT, 8)], [organ]).category == "CMR"
    assert response([lesion((75, 25, 30), 8)], [organ]).category is None
    mild = lesion((75, 30, 30), 4, 60, site="heart", status=REJECTED)
    assert response([lesion(LEFT, 10), lesion((75, 25, 30), 5)], [lesion(LEFT, 6), mild]).category == "PMR"


def test_an_old_place_that_is_warmer_than_the_liver_is_no_complete_response():
    inflamed = lesion(RIGHT, 2.6, 400, outlined=False)
    assert "It is CMR or PMR" in response([lesion(RIGHT, 10)], [inflamed]).summary


def test_what_the_reviewer_rejects_at_follow_up_has_vanished():
    scar = lesion(RIGHT, 5, status=REJECTED, reason="Rejected by the reviewer.")
    assert response(TWO, [scar]).category == "CMR"


def test_a_lesion_beyond_the_follow_up_withholds_the_category():
    found = response([*TWO, lesion((60, 0, -312), 6, 3)], [])
    assert (found.category, found.peak_change_percent, found.pairs[1].status) == (None, None, "not compared")


def test_the_user_can_join_and_part_a_pair():
    before, after = [lesion(RIGHT, 10)], [lesion(LEFT, 10)]
    assert response(before, after).category == "PMD"
    assert response(before, after, [Correction(RIGHT, later(LEFT))]).category == "SMD"
    parted = response(before, before, [Correction(followup_ras=later(RIGHT)), Correction(baseline_ras=RIGHT)])
    assert [pair.status for pair in parted.pairs] == ["vanished", "new"]
    with pytest.raises(InputError, match="both paired and"):
        response(before, after, [Correction(RIGHT, later(LEFT)), Correction(RIGHT)])


def test_a_wrong_scale_is_not_a_response():
    after = timepoint(1, TWO)
    scan = replace(after.scan, array=0.6 * after.scan.array)
    result = after.result.with_lesions(each.with_mask(scan, each.mask, edited=False) for each in after.result.lesions)
    found = response(TWO, replace(after, scan=scan, result=result))
    assert found.category is None
    assert found.warnings[0].startswith("Comparability check failed. The liver's SUL")
    assert response(TWO, found.followup, allow_incomparable=True).category == "PMR"


@pytest.mark.parametrize(
    ("facts", "category", "failures"),
    [
        ({"uptake_min": 69}, "SMD", 0),
        ({"uptake_min": 72}, "SMD", 1),
        ({}, "SMD", 0),
        ({"uptake_min": 80}, None, 2),
        ({"uptake_min": 48}, "SMD", 1),
        ({"scanner": "other", "dose_mbq": 200}, "SMD", 2),
    ],
)
def test_failed_checks_are_named_and_an_uptake_time_bars_the_category(facts, category, failures):
    found = response(timepoint(0, TWO, uptake_min=60, scanner="one", dose_mbq=300), timepoint(1, TWO, **facts))
    assert (found.category, len(found.failures)) == (category, failures)
    assert any("uptake time is unknown" in each for each in found.warnings) == ("uptake_min" not in facts)


def test_the_slope_of_an_unlisted_organ_beside_an_old_place_is_no_residue():
    organ = lesion((75, 41, 30), 7, 100, outlined=False)
    assert response([lesion(RIGHT, 10)], [organ]).category == "CMR"
