import pytest

from Testing.benchmarks.inserted_lesions import (
    airless_cases,
    clean_cases,
    is_found,
    lesion_cases,
    read_hosts,
    slabs_off_chest,
)
from Testing.pet.chests import accepted
from tracersep.io.pet import read_pet
from tracersep.pet.candidates import find_candidates


@pytest.fixture(scope="module")
def hosts(public_data):
    return read_hosts()


def test_a_real_scan_with_clean_lungs_and_a_hot_heart_has_no_lesion(hosts):
    for case in clean_cases(hosts):
        survey = find_candidates(case.scan)
        assert survey.lungs is not None, case.variant
        assert accepted(survey) == [], case.variant


def test_lesions_set_into_a_real_scan_are_found(hosts):
    found = []
    for case in lesion_cases(hosts, count=16, seed=7):
        survey = find_candidates(case.scan)
        assert len(accepted(survey)) <= len(case.truths)
        found += [is_found(truth, survey) for truth in case.truths]
    assert sum(found) >= 0.95 * len(found)


def test_real_lungs_filled_with_soft_tissue_are_not_called_placed(hosts):
    for case in airless_cases(hosts, suv=0.9):
        assert find_candidates(case.scan).lungs is None


def test_a_real_abdomen_pelvis_or_neck_is_not_taken_for_a_chest(hosts):
    for scan in slabs_off_chest(hosts):
        survey = find_candidates(scan)
        assert survey.lungs is None
        assert accepted(survey) == []


def test_limbs_and_the_nema_phantom_have_no_lungs(public_data):
    paths = [*public_data.glob("contoured/sts_*/pet.nii.gz"), *public_data.glob("nema/*.nii.gz")]
    assert paths
    for path in paths:
        survey = find_candidates(read_pet(path)[0])
        assert survey.lungs is None, path
        assert accepted(survey) == [], path
