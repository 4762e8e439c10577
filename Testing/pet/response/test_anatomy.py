from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from Testing.pet.response.patient import LIVER, RIGHT, lesion, registration, response, scans, timepoint
from tracersep.contour import resample_mask
from tracersep.errors import InputError
from tracersep.pet import PreparedScan
from tracersep.pet.response import place_references
from tracersep.pet.response.registration import register
from tracersep.phantoms.pet import pet_phantom
from tracersep.phantoms.pet_lesions import Tumour


def test_registration_follows_the_table_and_the_posture():
    points = np.array(list(product((-80, 0, 80), (-40, 40), (-250, -120, 0, 80))), float)
    carried = registration().to_followup(points)
    assert np.linalg.norm(carried - scans()[2].to_followup(points), axis=1).max() < 8
    assert registration().to_baseline(carried) == pytest.approx(points, abs=0.5)


def test_an_arm_that_moved_is_not_followed_and_a_short_scan_is():
    down, up = (
        pet_phantom(arms_up=arms_up, spacing_mm=(6, 6, 6), superior_mm=range_mm).scan
        for arms_up, range_mm in ((False, (-540, 400)), (True, (-250, 150)))
    )
    found = register(*(PreparedScan(each).anatomy.uptake for each in (down, up)))
    assert found.to_followup(RIGHT) == pytest.approx(RIGHT, abs=6)
    assert (found.holds_at(RIGHT), found.holds_at((215, -15, -100))) == (True, False)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_regions_lie_in_the_liver_and_the_descending_aorta(seed):
    phantom = pet_phantom(seed, superior_mm=(-260, 160))
    regions = place_references(phantom.scan)
    for organ, tissue in (("liver", "liver"), ("aorta", "blood")):
        mask = regions[organ].mask
        assert resample_mask(phantom.organs[tissue], mask)[mask.array].all()
    assert regions["aorta"].centre_ras[:2] == pytest.approx((-24, -32), abs=8)
    assert regions["liver"].mask.array.sum() * phantom.scan.voxel_ml == pytest.approx(14.1, rel=0.1)


def test_the_sphere_avoids_a_lesion_and_may_not_be_moved_onto_it():
    first = place_references(scans()[0])["liver"]
    sick = timepoint(0, [lesion(first.centre_ras, 6, 5)])
    second = place_references(sick.scan, sick.result.accepted)["liver"]
    assert np.linalg.norm(np.subtract(first.centre_ras, second.centre_ras)) > 28
    assert second.mean == pytest.approx(first.mean, rel=0.05)
    for place, message in ((first.centre_ras, "overlaps lesion 1"), ((0, 0, 900), "outside")):
        with pytest.raises(InputError, match=message):
            place_references(sick.scan, sick.result.accepted, liver_ras=place)


def test_the_aorta_serves_where_the_liver_is_full_of_lesions():
    many = [lesion(np.add(LIVER, offset), 8, 14) for offset in product((-20, 25), (-35, 0, 35), (-40, 0, 35))]
    found = response(many, many)
    aorta = found.references[0]["aorta"]
    assert (found.organ, found.category, found.threshold) == ("aorta", "SMD", 2 * aorta.mean + 2 * aorta.sd)


def test_the_user_can_choose_the_aorta():
    before = replace(timepoint(0, [lesion(RIGHT, 10)]), aorta_ras=(-24, -32, 0))
    assert response(before, []).organ == "aorta"


def test_the_ct_shows_the_aorta_where_a_mass_hides_it_on_the_pet():
    phantom = pet_phantom(tumours=[Tumour((-58, -38, 5), 40, 9)], superior_mm=(-260, 160))
    prepared = PreparedScan(phantom.scan, phantom.ct)
    aorta = place_references(prepared)["aorta"]
    assert resample_mask(phantom.organs["blood"], aorta.mask)[aorta.mask.array].all()
    assert aorta.centre_ras[:2] == pytest.approx((-24, -32), abs=5)
    assert aorta.mean == pytest.approx(np.median(phantom.scan.array[phantom.organs["blood"].array]), rel=0.15)
