import numpy as np
import pytest

from Testing.renal.studies import phantom
from tracersep.phantoms.renal import SimulatedKidney, random_patient, renal_phantom


def test_a_seed_gives_the_same_study_and_another_seed_a_different_one():
    patient = phantom().patient
    assert np.array_equal(renal_phantom(patient, 0).study.frames, phantom().study.frames)
    assert not np.array_equal(renal_phantom(patient, 1).study.frames, phantom().study.frames)


def test_the_kidneys_take_up_tracer_in_the_stated_ratio():
    contents = phantom(left_percent=25).contents
    assert contents["left"][5] / (contents["left"][5] + contents["right"][5]) == pytest.approx(0.25)


@pytest.mark.parametrize(("view", "is_on_image_left"), [("posterior", True), ("anterior", False)])
def test_the_left_kidney_lies_where_the_camera_sees_it(view, is_on_image_left):
    single = phantom(left_percent=100, views=(view,))
    image = single.study.frames[12:20, 0, 22:45].sum(axis=(0, 1))
    assert (image.argmax() < 32) == is_on_image_left
    assert single.masks["left kidney"][:, image.argmax()].any()


def test_a_kidney_two_centimetres_deeper_loses_a_quarter_of_its_counts():
    def counts(simulated):
        return simulated.study.frames[8:20, 0][:, simulated.masks["left pelvis"]].sum()

    assert counts(phantom(left=SimulatedKidney(depth_mm=85))) / counts(phantom()) == pytest.approx(0.76, abs=0.06)


def test_the_population_covers_the_hard_cases():
    patients = [random_patient(seed) for seed in range(100)]
    assert {0, 100} < {patient.left_percent for patient in patients}
    assert {patient.views for patient in patients} == {
        ("posterior",),
        ("posterior", "anterior"),
        ("anterior", "posterior"),
    }
    assert min(patient.function for patient in patients) < 0.33
    assert all(any(getattr(patient, flag) for patient in patients) for flag in ("cropped", "arm_in_view"))
