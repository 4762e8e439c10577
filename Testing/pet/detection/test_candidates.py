from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from Testing.pet.chests import accepted, between, clean_chest, is_found, moved, nearest, whole_body, with_tumour
from Testing.volumes import ball, grid, restored
from tracersep.agreement import dice
from tracersep.contour import resample_mask
from tracersep.errors import InputError
from tracersep.pet import delineate
from tracersep.pet.candidates import find_candidates
from tracersep.phantoms.pet import HEARTS, pet_phantom
from tracersep.phantoms.pet_lesions import Tumour


def finds_only(scan, *truths):
    survey = find_candidates(scan)
    return len(accepted(survey)) == len(truths) and all(is_found(truth, survey) for truth in truths)


def test_a_whole_body_scan_gives_its_tumour_and_lists_the_hot_organs():
    phantom = whole_body()
    survey = find_candidates(phantom.scan)

    def verdicts(organ):
        mask = phantom.organs[organ]
        return {
            (each.status, each.site)
            for each in survey.candidates
            if mask.array[mask.box_around(each.seed_ras, 1)].any()
        }

    assert finds_only(phantom.scan, phantom.lesions[0].mask)
    for organ, site in {"myocardium": "heart", "bladder": "bladder", "brain": "brain", "kidneys": "kidney"}.items():
        assert verdicts(organ) == {("rejected", site)}
    assert dice(resample_mask(survey.lungs, phantom.scan), phantom.lungs.array) > 0.8
    assert survey.midline == pytest.approx(0, abs=5)
    assert survey.warnings == ()


@pytest.mark.parametrize(("seed", "heart"), list(zip([1, 2, 3] * 2, HEARTS * 2, strict=False)))
def test_clean_lungs_are_placed_and_nothing_is_accepted(seed, heart):
    survey = find_candidates(clean_chest(seed, heart=heart, arms_up=seed != 2).scan)
    assert survey.lungs is not None
    assert accepted(survey) == []


@pytest.mark.parametrize(
    ("centre_ras", "volume_ml", "suv", "necrosis"),
    [
        pytest.param((80, -20, 30), 0.5, 5, 0, id="a nodule of 10 mm"),
        pytest.param((38, 30, 100), 0.5, 6, 0, id="a nodule by the root of the neck"),
        pytest.param((80, -20, 30), 4, 3.5, 0, id="small and faint"),
        pytest.param((78, -10, 20), 500, 4, 0, id="fills the lung"),
        pytest.param((-80, -25, 30), 150, 9, 0.4, id="necrotic"),
        pytest.param((122, -10, 0), 10, 6, 0, id="chest wall"),
        pytest.param((52, 20, 50), 30, 5, 0, id="mediastinum"),
        pytest.param((65, 0, -38), 25, 4, 0, id="liver dome"),
        pytest.param((-100, -55, -75), 15, 7, 0, id="behind the left dome"),
        pytest.param((45, -20, 100), 10, 7, 0, id="apex"),
    ],
)
def test_a_lung_lesion_is_accepted(centre_ras, volume_ml, suv, necrosis):
    assert finds_only(*with_tumour(clean_chest().scan, centre_ras, volume_ml, suv, necrosis=necrosis))


@pytest.mark.parametrize("heart", HEARTS)
@pytest.mark.parametrize("suv", [5, 13])
def test_a_lesion_that_touches_the_heart_is_parted_from_it(heart, suv):
    phantom = clean_chest(heart=heart)
    scan, truth = with_tumour(phantom.scan, (-85, 2, -35), 45, suv)
    (lesion,) = delineate(scan).accepted
    drawn, tumour = resample_mask(lesion.mask, scan), resample_mask(truth, scan)
    wall = phantom.organs["myocardium"].array & ~tumour
    assert dice(drawn, tumour) > 0.85
    assert (drawn & wall).sum() * scan.voxel_ml < 3


def test_several_lesions_are_accepted_largest_first():
    scan, truths = clean_chest().scan, []
    for centre_ras, volume_ml, suv in [((80, -30, 0), 60, 5), ((-80, -30, 50), 20, 12), ((70, 10, 70), 5, 7)]:
        scan, truth = with_tumour(scan, centre_ras, volume_ml, suv)
        truths.append(truth)
    lesions = accepted(find_candidates(scan))
    assert all(
        truth.array[truth.box_around(each.seed_ras, 1)].any() for each, truth in zip(lesions, truths, strict=True)
    )


@pytest.mark.parametrize(
    ("centre_ras", "volume_ml", "site"),
    [
        ((38, -3, 15), 3, "right hilum"),
        ((8, 15, 60), 8, "mediastinum"),
        ((0, -55, 40), 8, "bone"),
        ((60, 0, -100), 20, "liver"),
        ((150, -10, 115), 6, "chest wall"),
    ],
)
def test_a_focus_outside_the_lungs_is_listed_as_not_assessed(centre_ras, volume_ml, site):
    survey = find_candidates(with_tumour(clean_chest().scan, centre_ras, volume_ml, 9)[0])
    focus = nearest(survey, centre_ras)
    assert (focus.status, focus.site) == ("not assessed", site)
    assert accepted(survey) == []


def test_every_metastasis_is_listed_however_many_there_are():
    scan, places = clean_chest().scan, [(right, 100, up) for right in (-90, -30, 30, 90) for up in (-20, 20, 60, 100)]
    for number, place in enumerate(places):
        scan, _ = with_tumour(scan, place, 2.5, 7 + number / 2)
    survey = find_candidates(scan)
    assert all(np.linalg.norm(np.subtract(nearest(survey, place).seed_ras, place)) < 10 for place in places)
    scores = [each.score for each in survey.candidates if each.status == "not assessed"]
    assert scores == sorted(scores, reverse=True)
    assert len(scores) + len(accepted(survey)) == 16


def test_a_sharp_nodule_little_warmer_than_blood_is_accepted_in_a_warm_lung():
    phantom = clean_chest()
    warm = replace(phantom.scan, array=phantom.scan.array + 0.55 * phantom.lungs.array)
    assert finds_only(*with_tumour(warm, (80, -20, 30), 0.5, 4.2))


def test_a_nodule_cooler_than_the_blood_is_kept_as_rejected():
    phantom = clean_chest()
    blood = np.median(phantom.scan.array[phantom.organs["blood"].array])
    focus = nearest(
        find_candidates(with_tumour(phantom.scan, (85, -20, 30), 15, 0.9 * blood, heterogeneity=0)[0]), (85, -20, 30)
    )
    assert focus.status == "rejected"
    assert "too faint" in focus.reason


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (True, True, True)), ((2, 0, 1), (False, True, False))])
def test_neither_units_nor_storage_change_the_survey(order, flips):
    scan = with_tumour(clean_chest().scan, (80, -20, 30))[0]
    usual = find_candidates(scan)
    other = find_candidates(restored(replace(scan, array=scan.array * 3517), order, flips))
    for first, second in zip(usual.candidates, other.candidates, strict=True):
        assert first.reason == second.reason
        assert first.seed_ras == pytest.approx(second.seed_ras)
        assert np.array_equal(first.extent.array, second.extent.array)


@pytest.mark.parametrize(
    "matrix",
    [
        pytest.param(np.diag([-1, 1, 1]), id="heart on the right"),
        pytest.param(np.diag([0.8, 0.8, 0.8]), id="small patient"),
        pytest.param(np.diag([1.2, 1.3, 1.1]), id="large patient"),
        pytest.param(Rotation.from_euler("zx", (10, 8), degrees=True).as_matrix(), id="oblique"),
    ],
)
def test_other_builds_and_poses(matrix):
    scan, truth = with_tumour(clean_chest().scan, (80, -20, 30))
    assert finds_only(moved(scan, matrix), moved(truth, matrix))


@pytest.mark.parametrize("spacing_mm", [(3.27, 5.47, 5.47), (2, 2, 2), (8, 4, 4)])
def test_any_voxel_size(spacing_mm):
    phantom = pet_phantom(4, spacing_mm=spacing_mm, superior_mm=(-100, 120))
    assert finds_only(phantom.scan, phantom.lesions[0].mask)


def test_padding_that_is_not_a_number_is_ignored_and_left_as_it_is():
    scan, truth = with_tumour(clean_chest().scan, (80, -20, 30))
    array = np.where(scan.array < 0.05, np.nan, scan.array)
    array[:3], array[-1], array[40, 40, 40] = np.nan, -np.inf, np.inf
    array.flags.writeable = False
    assert finds_only(replace(scan, array=array), truth)


@pytest.mark.parametrize("heights_mm", [(-65, 100), (-30, 134), (-110, 54)])
def test_a_slab_shorter_than_the_lungs_is_searched_with_a_warning(heights_mm):
    scan, truth = with_tumour(clean_chest().scan, (80, -20, 20))
    assert finds_only(between(scan, *heights_mm), truth)
    assert "only part of the lungs" in " ".join(find_candidates(between(scan, *heights_mm)).warnings)


@pytest.mark.parametrize(("side", "tumour_right_mm"), [("left", 80), ("right", -80)])
def test_an_airless_lung_is_not_called_placed_but_the_other_is_searched(side, tumour_right_mm):
    scan, truth = with_tumour(clean_chest(airless=side).scan, (tumour_right_mm, -20, 30))
    survey = find_candidates(scan)
    assert survey.lungs is None
    assert f"the {side} lung does not look aerated" in survey.warnings[0]
    assert is_found(truth, survey)


@pytest.mark.parametrize("heights_mm", [(-540, -330), (-540, -110), (140, 400)])
def test_a_scan_that_misses_the_chest_has_no_lungs(heights_mm):
    survey = find_candidates(between(whole_body().scan, *heights_mm))
    assert survey.lungs is None
    assert survey.candidates[0].status == "not assessed"
    assert "could not be placed" in survey.warnings[0]


@pytest.mark.parametrize("value", [0, 1, -1, np.nan])
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 90, 90), (40, 60, 90)])
def test_a_featureless_image_has_no_lungs_and_no_candidates(shape, value):
    empty = grid(shape, (4, 4, 4))
    survey = find_candidates(replace(empty, array=np.full(shape, value)))
    assert (survey.lungs, survey.candidates) == (None, ())


def test_an_impossible_voxel_size_is_refused():
    with pytest.raises(InputError, match="voxel size"):
        find_candidates(ball(grid((30, 30, 30), (4000, 4000, 4000)), 9000))


@pytest.mark.parametrize(
    ("tracer", "warned"), [("PSMA", True), ("FDG", False), ("Fluorodeoxyglucose F^18^", False), (None, False)]
)
def test_another_tracer_is_warned_of(tracer, warned):
    survey = find_candidates(replace(clean_chest().scan, tracer=tracer))
    assert any("not FDG" in warning for warning in survey.warnings) == warned


def test_a_faint_ragged_tumour_in_the_lung_is_not_taken_for_vessels():
    shape = {"irregularity": 0.4, "heterogeneity": 0.25, "necrosis": 0.3, "seed": 1}
    scan, truth = with_tumour(clean_chest().scan, (78, -15, 25), 30, 3.6, **shape)
    assert dice(delineate(scan).labels(scan) > 0, resample_mask(truth, scan)) > 0.75


@pytest.mark.parametrize("asked", [{"search": "body"}, {"points": [(-80, 0, -115)]}], ids=["search", "click"])
def test_a_hot_lesion_against_the_stomach_does_not_pass_for_normal_with_it(asked):
    scan = pet_phantom(tumours=[Tumour((-80, 0, -115), volume_ml=4, suv=12)]).scan
    (lesion,) = delineate(scan, **asked).accepted
    assert lesion.measures.volume_ml == pytest.approx(4, abs=1)
    assert np.allclose(lesion.measures.centre_ras, (-80, 0, -115), atol=4)
