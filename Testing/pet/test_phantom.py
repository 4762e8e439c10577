from dataclasses import replace

import numpy as np
import pytest

from Testing.pet.chests import CHEST_MM, clean_chest, whole_body
from Testing.volumes import grid, restored
from tracersep.contour import resample_mask
from tracersep.errors import InputError
from tracersep.phantoms.pet import pet_phantom
from tracersep.phantoms.pet_lesions import Tumour, insert_tumour


def background(spacing_mm=(3, 4, 4)):
    empty = grid((60, 50, 50), spacing_mm)
    return replace(empty, array=empty.array + 0.5)


def test_a_seed_always_gives_the_same_patient_and_another_seed_another():
    again = pet_phantom(0, tumours=(), superior_mm=CHEST_MM)
    assert np.array_equal(again.scan.array, clean_chest(0).scan.array)
    assert again.lungs.array.sum() != clean_chest(1).lungs.array.sum()


def test_organs_have_their_usual_uptake_and_side():
    phantom = whole_body()
    suv = {name: np.median(phantom.scan.array[mask.array]) for name, mask in phantom.organs.items() if mask.array.any()}
    assert np.median(phantom.scan.array[phantom.lungs.array]) < suv["muscle"] < suv["blood"] < suv["liver"]
    assert suv["liver"] < min(suv["myocardium"], suv["brain"], suv["bladder"])
    right_mm = {name: phantom.scan.to_ras(np.argwhere(phantom.organs[name].array))[:, 0].mean() for name in suv}
    assert right_mm["myocardium"] < -20 < 20 < right_mm["liver"]


def test_attenuation_makes_the_trunk_noisier_than_the_neck():
    phantom = whole_body()
    neck, trunk = (phantom.scan.array[phantom.scan.box_around(ras, 16)] for ras in [(0, 10, 205), (0, 20, -360)])
    assert trunk.std() > 1.4 * neck.std()


@pytest.mark.parametrize("seed", range(4))
def test_the_usual_tumour_lies_in_the_right_lung(seed):
    phantom = pet_phantom(seed, superior_mm=(-40, 100))
    tumour = resample_mask(phantom.lesions[0].mask, phantom.scan)
    assert phantom.lungs.array[tumour].mean() > 0.95
    assert phantom.scan.to_ras(np.argwhere(tumour))[:, 0].min() > 0


@pytest.mark.parametrize("volume_ml", [4, 60, 500])
def test_a_tumour_has_its_volume_and_blur_keeps_its_activity(volume_ml):
    scan = background()
    result, mask = insert_tumour(scan, Tumour((5, -3, 2), volume_ml, suv=9), noise=0)
    assert mask.array.sum() * mask.voxel_ml == pytest.approx(volume_ml, abs=mask.voxel_ml)
    assert (result.array - 0.5).sum() * scan.voxel_ml == pytest.approx(volume_ml * 8.5, rel=0.01)
    assert (scan.array == 0.5).all()


def test_a_necrotic_core_is_cold_and_part_of_the_truth():
    result, mask = insert_tumour(background(), Tumour((0, 0, 0), 200, suv=9, necrosis=0.3))
    assert (result.array[resample_mask(mask, result)] < 3).mean() == pytest.approx(0.25, abs=0.07)


def test_a_tumour_is_the_same_however_the_scan_is_stored():
    scan, tumour = background(), Tumour((20, -10, 5), 40)
    usual, other = (insert_tumour(each, tumour)[1] for each in (scan, restored(scan, (2, 0, 1), (True, False, True))))
    assert np.array_equal(resample_mask(usual, scan), resample_mask(other, scan))


def test_a_tumour_outside_the_scan_is_refused():
    with pytest.raises(InputError, match="does not fit"):
        insert_tumour(background(), Tumour((900, 0, 0)))
