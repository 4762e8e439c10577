from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from Testing.pet.chests import CHEST_MM, between, clean_chest, moved
from Testing.volumes import restored
from tracersep.agreement import dice
from tracersep.contour import resample_mask
from tracersep.pet import delineate
from tracersep.pet.anatomy.sites import map_anatomy
from tracersep.phantoms.pet import pet_phantom
from tracersep.phantoms.pet_lesions import Tumour


def lung_dice(phantom, ct):
    return dice(resample_mask(map_anatomy(phantom.scan, ct).lungs, phantom.scan), phantom.lungs.array)


def sites(phantom, ct):
    return [lesion.site for lesion in delineate(phantom.scan, ct=ct).lesions if lesion.status != "rejected"]


def test_the_ct_places_the_lungs_better_than_the_pet_does_however_it_is_stored():
    phantom = clean_chest()
    assert lung_dice(phantom, restored(phantom.ct, (2, 0, 1), (True, False, True))) > lung_dice(phantom, None)


def test_a_focus_in_a_rib_is_bone_and_one_on_the_pleura_is_lung():
    rib, pleural = Tumour((139, -10, -10), 2.5, 9), Tumour((-124, -10, -10), 2.5, 7)
    phantom = pet_phantom(tumours=[rib, pleural], superior_mm=CHEST_MM)
    in_rib = ndimage.binary_dilation(resample_mask(phantom.lesions[0].mask, phantom.ct))
    assert sites(phantom, replace(phantom.ct, array=np.where(in_rib, 400, phantom.ct.array))) == ["left lung", "bone"]


def test_a_tumour_in_a_lung_under_fluid_is_that_lungs_and_the_fluid_is_warned_of():
    phantom = pet_phantom(tumours=[Tumour((-80, -20, 30))], airless="left", superior_mm=CHEST_MM)
    result = delineate(phantom.scan, ct=phantom.ct)
    assert [lesion.site for lesion in result.accepted] == ["left lung"]
    assert any("on the CT the left lung does not look aerated" in warning for warning in result.warnings)


def test_only_a_ct_lets_lungs_without_a_lesion_pass_for_clear():
    phantom = clean_chest()
    assert delineate(phantom.scan, ct=phantom.ct).summary == "No lesion found (lung only)."
    for ct in (None, between(phantom.ct, 20, 150)):
        assert delineate(phantom.scan, ct=ct).summary.endswith("is not excluded without a CT of the whole chest.")


def test_lungs_that_hold_no_air_on_the_ct_are_never_called_clear():
    phantom = clean_chest()
    ct = replace(phantom.ct, array=np.where(phantom.lungs.array, 10, phantom.ct.array))
    assert not delineate(phantom.scan, ct=ct).summary.startswith("No lesion found")


@pytest.mark.parametrize("change", ["a deep breath", "a shallow breath", "a short CT"])
def test_a_basal_tumour_is_accepted_with_the_same_outline_where_the_ct_differs(change):
    phantom = pet_phantom(tumours=[Tumour((70, -10, -35), 8, 7)], superior_mm=CHEST_MM)
    ct = {
        "a deep breath": moved(phantom.ct, np.diag([1, 1, 1.3])),
        "a shallow breath": moved(phantom.ct, np.diag([1, 1, 0.6])),
        "a short CT": between(phantom.ct, 20, 150),
    }[change]
    result = delineate(phantom.scan, ct=ct)
    assert [lesion.site for lesion in result.accepted] == ["right lung"]
    assert result.totals.volume_ml == pytest.approx(delineate(phantom.scan).totals.volume_ml, rel=0.03)


def test_a_ct_that_lies_elsewhere_is_not_used_and_the_result_says_so():
    phantom, shift = clean_chest(), np.eye(4)
    shift[1, 3] = 90
    result = delineate(phantom.scan, ct=replace(phantom.ct, ijk_to_ras=shift @ phantom.ct.ijk_to_ras))
    assert result.warnings == ("The CT does not line up with the PET, so it was not used.",)
