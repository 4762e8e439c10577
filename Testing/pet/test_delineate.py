from dataclasses import replace

import numpy as np
import pytest

from Testing.pet.chests import clean_chest, whole_body, with_tumour
from Testing.pet.public import contoured_case, nema_spheres, random_box, random_click
from Testing.pet.scans import BOX, CENTRE, overlap, scan_of
from Testing.volumes import ball, grid
from tracersep.agreement import dice
from tracersep.contour import resample_mask
from tracersep.errors import InputError
from tracersep.io.images import read_volume
from tracersep.pet import ORDERS, TAUS, PetParameters, PreparedScan, delineate, dice_grid
from tracersep.phantoms.pet import pet_phantom

LEFT, RIGHT = (-40, 0, 0), (40, 0, 0)
CHEST_MM = (-170, 150)


@pytest.fixture(scope="module")
def pair():
    return scan_of((14, 5, LEFT), (20, 14, RIGHT))


@pytest.fixture(scope="module")
def chest():
    return pet_phantom(superior_mm=CHEST_MM)


def test_unaided_the_lung_lesion_is_accepted_and_the_heart_kept_as_rejected(chest):
    fractions = []
    result = delineate(chest.scan, progress=fractions.append)
    assert dice(result.labels(chest.scan) > 0, resample_mask(chest.lesions[0].mask, chest.scan)) > 0.92
    assert (result.totals.scope, result.accepted[0].measures.side) == ("lung only", "right")
    heart = next(lesion for lesion in result.lesions if lesion.status == "rejected")
    assert heart.reason
    assert resample_mask(heart.mask, chest.scan)[chest.organs["myocardium"].array].mean() > 0.7
    assert fractions == sorted(fractions)


def test_clean_lungs_hold_no_lesion():
    clean = pet_phantom(tumours=(), superior_mm=CHEST_MM)
    for where in ({}, {"region": clean.lungs}):
        assert delineate(clean.scan, **where).summary.startswith("No lesion found")


def test_a_scan_without_lungs_is_never_called_clean():
    assert "could not be placed" in delineate(scan_of()).summary


def test_a_tight_crop_gives_its_main_focus_with_a_warning():
    scan = scan_of((15, 6), (20, 25, (85, 0, 0)))
    result = delineate(scan)
    (lesion,) = result.accepted
    assert overlap(lesion.mask, scan, 15) > 0.9
    assert any("tight crop" in warning for warning in result.warnings)


def test_a_lung_mask_gives_the_lesion_and_not_the_heart(chest):
    result = delineate(chest.scan, region=chest.lungs)
    assert dice(result.labels(chest.scan) > 0, resample_mask(chest.lesions[0].mask, chest.scan)) > 0.92


def test_a_box_gives_every_lesion_inside_from_any_two_corners(pair):
    result = delineate(pair, box=((70, -40, 40), (-70, 40, -40)))
    assert [lesion.label for lesion in result.accepted] == [1, 2]
    assert sorted(round(lesion.measures.centre_ras[0]) for lesion in result.accepted) == [-40, 40]
    assert result.totals.volume_ml == pytest.approx(np.count_nonzero(result.labels(pair)) * pair.voxel_ml)


def test_an_organ_cut_by_the_box_is_not_accepted(pair):
    (lesion,) = delineate(pair, box=((-85, -40, -40), (44, 40, 40))).accepted
    assert overlap(lesion.mask, pair, 14, LEFT) > 0.9


def test_a_mask_on_another_grid_that_cuts_the_lesion_limits_it(pair):
    region = ball(grid((40, 40, 40), (1.0, 1.0, 1.0), RIGHT), 14, RIGHT)
    assert np.array_equal(delineate(pair, region=region).labels(pair) > 0, resample_mask(region, pair))


def test_a_box_that_cuts_the_lesion_is_warned_of(pair):
    result = delineate(pair, box=((28, -12, -12), (52, 12, 12)))
    assert any("edge of the box" in warning for warning in result.warnings)


def test_clicks_give_one_lesion_each_and_name_those_that_do_not(pair):
    result = delineate(pair, points=[LEFT, (0, 55, 0), RIGHT, (44, 4, 0)])
    assert [round(lesion.measures.centre_ras[0]) for lesion in result.accepted] == [-40, 40]
    assert "No lesion at (0.0, 55.0, 0.0)" in result.warnings[0]
    assert "already outlined" in result.warnings[1]


@pytest.mark.parametrize(
    "where",
    [
        {"points": [(0, 0, 900)]},
        {"points": [(0, 0, np.nan)]},
        {"box": ((500, 0, 0), (600, 50, 50))},
        {"region": ball(grid((9, 9, 9), (4.0, 4.0, 4.0), (900, 0, 0)), 10, (900, 0, 0))},
        {"region": grid((9, 9, 9), (4.0, 4.0, 4.0))},
    ],
)
def test_places_that_miss_the_scan_are_refused(pair, where):
    with pytest.raises(InputError):
        delineate(pair, **where)


def test_totals_are_given_by_tag_with_the_distance_between_the_lesions(pair):
    result = delineate(pair, points=[LEFT, RIGHT])
    left, right = result.lesions
    tagged = result.with_lesions([replace(left, tag="node"), replace(right, tag="primary")])
    volumes_ml = {tag: totals.volume_ml for tag, totals in tagged.totals_by_tag.items()}
    assert volumes_ml == pytest.approx({"primary": 33.5, "node": 11.5}, rel=0.12)
    assert (tagged.totals.dmax_mm, tagged.totals_by_tag["node"].dmax_mm) == (pytest.approx(80, abs=1), None)


def test_a_review_relabels_the_lesions_and_the_totals_follow(pair):
    result = delineate(pair, points=[LEFT, RIGHT])
    left, right = result.lesions
    edit = ball(pair, 10, RIGHT)
    reviewed = result.with_lesions([replace(left, status="rejected"), right.with_mask(pair, edit)])
    assert np.array_equal(reviewed.labels(pair), edit.array)
    assert reviewed.accepted[0].edited
    assert reviewed.totals.volume_ml == pytest.approx(edit.array.sum() * pair.voxel_ml)


@pytest.mark.parametrize("method", ["tnnmu", "tnnmu-paper"])
def test_the_grid_of_d_and_tau_holds_the_dice_of_separate_runs(method):
    scan = scan_of((20, 8))
    truth = ball(scan, 20)
    (scores,) = dice_grid(scan, delineate(scan, PetParameters(method), box=BOX), [truth])
    other = delineate(scan, PetParameters(method, order=4, component_count=5, tau=0.3), box=BOX)
    assert scores[ORDERS.index(4), TAUS.index(0.3)] == pytest.approx(dice(other.labels(scan) > 0, truth.array))
    assert np.ptp(scores) > 0.05


def test_a_scan_with_no_lesion_scores_zero_throughout_the_grid():
    scan = scan_of()
    assert not dice_grid(scan, delineate(scan, points=[CENTRE]), [ball(scan, 20)]).any()


def test_real_contours_are_matched_from_a_box_and_from_a_click(public_data):
    rng, scores = np.random.default_rng(0), []
    for folder in sorted((public_data / "contoured").iterdir()):
        scan, truth = contoured_case(folder)
        ways = {"box": random_box(truth, rng)}, {"points": [random_click(scan, truth.array, rng)]}
        scores.append([dice(delineate(scan, **where).labels(scan) > 0, truth.array) for where in ways])
    assert np.all(np.mean(scores, axis=0) >= (0.76, 0.72))


def test_the_real_lung_tumour_is_outlined_every_way(public_data):
    scan, truth = contoured_case(public_data / "contoured" / "lung_001")
    rng = np.random.default_rng(0)
    for where in ({}, {"box": random_box(truth, rng)}, {"points": [random_click(scan, truth.array, rng)]}):
        assert dice(delineate(scan, **where).labels(scan) > 0, truth.array) >= 0.82


def test_nema_spheres_have_their_true_volume(public_data):
    scan = read_volume(public_data / "nema" / "recon_1.nii.gz")
    volumes_ml = [lesion.measures.volume_ml for lesion in delineate(scan, points=nema_spheres(scan)[:4]).accepted]
    assert volumes_ml == pytest.approx(np.pi / 6 * np.array([3.7, 2.8, 2.2, 1.7]) ** 3, rel=0.15)


def test_a_lesion_in_the_lung_has_the_same_outline_unaided_as_after_a_click():
    scan = pet_phantom(1, superior_mm=CHEST_MM).scan
    unaided = delineate(scan)
    clicked = delineate(scan, points=[unaided.accepted[0].seed_ras])
    assert unaided.totals.volume_ml == pytest.approx(clicked.totals.volume_ml, rel=0.01)


def test_spread_is_counted_by_default_and_accepted_with_tags_by_the_body_search():
    phantom = pet_phantom(spread=True)
    lungs, body = (delineate(phantom.scan, search=search, ct=phantom.ct) for search in ("lungs", "body"))
    assert lungs.summary.endswith("(lung only). Suspicious foci elsewhere: 2.")
    (node,) = (each for each in lungs.suspicious if each.site == "mediastinum")
    assert [warning[:21] for warning in lungs.warnings] == [f"Focus {node.label} (mediastinum)"]
    assert {each.tag: each.site for each in body.accepted} == {
        "primary": "right lung",
        "node": "mediastinum",
        "metastasis": "liver",
    }
    volumes_ml = [totals.volume_ml for totals in body.totals_by_tag.values()]
    assert volumes_ml == pytest.approx(
        [each.mask.array.sum() * each.mask.voxel_ml for each in phantom.lesions], rel=0.2
    )
    assert {"brain", "heart", "kidney", "bladder"} <= {each.site for each in body.lesions if each.is_normal}


@pytest.mark.parametrize(
    ("place", "site"), [((60, 0, -120), "liver"), ((0, -55, 40), "bone"), ((5, 15, 50), "mediastinum")]
)
def test_a_click_on_a_small_lesion_in_warm_tissue_does_not_leak(place, site):
    scan, _ = with_tumour(clean_chest().scan, place, 1.5, 7)
    (lesion,) = delineate(scan, points=[place]).accepted
    assert (lesion.site, lesion.prompted) == (site, True)
    assert 0.7 < lesion.measures.volume_ml < 3.5


def test_a_click_in_a_crop_of_the_liver_does_not_leak():
    scan, _ = with_tumour(whole_body().scan, (60, 0, -130), 1.5, 6)
    assert 0.7 < delineate(scan.crop(scan.box_around((60, 0, -130), 90)), points=[(60, 0, -130)]).totals.volume_ml < 3.5


def test_a_prepared_scan_gives_the_same_results_and_takes_up_a_new_ct(chest):
    prepared = PreparedScan(chest.scan)
    for where in ({}, {"search": "body"}, {"points": [chest.lesions[0].mask.corners_ras().mean(axis=0)]}):
        assert np.array_equal(*(delineate(each, **where).labels(chest.scan) for each in (prepared, chest.scan)))
    assert (delineate(prepared).lungs_aerated, delineate(prepared, ct=chest.ct).lungs_aerated) == (False, True)


def test_lesions_with_the_same_doubt_share_one_warning():
    result = delineate(scan_of((7, 9, LEFT), (7, 9, RIGHT)), points=[LEFT, RIGHT])
    assert sum(warning.startswith("Each of lesions 1 and 2 is near the scanner's") for warning in result.warnings) == 1


def test_an_unknown_search_is_refused(pair):
    with pytest.raises(InputError, match="lungs, body"):
        delineate(pair, search="head")
