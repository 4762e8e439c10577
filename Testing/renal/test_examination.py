from dataclasses import replace

import numpy as np
import pydicom
import pytest

from Testing.benchmarks.examination_accuracy import is_accepted
from Testing.benchmarks.sketched_studies import OTHER, RENAL, sketched_study
from Testing.renal.studies import phantom
from tracersep.errors import InputError
from tracersep.io.dynamic import read_dynamic
from tracersep.io.nm_writer import write_nm
from tracersep.phantoms.clinic import OTHER_KINDS, clinic_phantom, other_phantom
from tracersep.renal import analyse
from tracersep.renal.preprocessing.examination import check_is_renal, measure_signs
from tracersep.renal.preprocessing.frames import mirrored

REASONS = {"hepatobiliary": "liver", "gastric": "meal", "salivary": "glands", "thyroid": "glands"}


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_another_kind_of_study_is_known_by_its_pixels_and_sent_to_the_factor_analysis(kind):
    with pytest.raises(InputError, match=f"{REASONS.get(kind, '')}.*tracersep factors"):
        analyse(other_phantom(0, kind).study)


@pytest.mark.parametrize("kind", OTHER | RENAL)
def test_most_awkward_studies_of_each_kind_are_judged_rightly(kind):
    assert sum(is_accepted(sketched_study(seed, kind)) == (kind in RENAL) for seed in range(70_000, 70_005)) >= 4


def test_a_mirror_image_with_other_units_has_the_same_signs():
    study = sketched_study(0, "renal failure")
    other = mirrored(replace(study, frames=study.frames * 0.01))
    assert measure_signs(other) == pytest.approx(measure_signs(study), abs=1e-3)


def test_a_flood_is_no_renal_study():
    study = replace(phantom().study, tracer=None)
    with pytest.raises(InputError, match="not look like a renal"):
        check_is_renal(replace(study, frames=np.random.default_rng(0).poisson(20, study.frames.shape)))


@pytest.mark.parametrize("kind", ["renal failure", "graft", "neonate", "single kidney", "ectopic", "thin rim"])
def test_a_sick_kidney_is_known_by_its_pixels(kind):
    assert check_is_renal(replace(clinic_phantom(0, kind).study, tracer=None)) is None


@pytest.mark.parametrize(("seed", "kind"), [(61193, "extravasation"), (61216, "horseshoe")])
def test_a_depot_is_no_meal_and_a_horseshoe_kidney_no_liver(seed, kind):
    assert check_is_renal(replace(clinic_phantom(seed, kind).study, tracer=None)) is None


def test_a_renal_tracer_settles_it_even_where_no_kidney_works():
    study = phantom(function=0).study
    assert check_is_renal(study) is None
    with pytest.raises(InputError):
        check_is_renal(replace(study, tracer=None))


def test_a_user_who_marks_the_kidneys_overrules_the_header():
    simulated = phantom()
    study = replace(simulated.study, tracer="DTPA", examination="bone")
    with pytest.raises(InputError, match="header says that it is a bone study"):
        analyse(study)
    regions = {name: simulated.masks[name] for name in ("left kidney", "right kidney")}
    assert analyse(study, regions=regions).left_percent == pytest.approx(simulated.left_percent, abs=3)


@pytest.mark.parametrize(
    ("drug", "attributes", "examination"),
    [
        ("Tc-99m Mebrofenin", {}, "hepatobiliary"),
        ("DTPA", {"StudyDescription": "NM GASTRIC_EMPTYING"}, "gastric"),
        ("Pertechnetate", {"BodyPartExamined": "THYROID"}, "thyroid"),
        ("DTPA", {"ProtocolName": "Scintigraphie rénale"}, "renal"),
        ("DTPA", {"StudyDescription": "Liver and kidney transplant"}, None),
        ("Pertechnetate", {"SeriesDescription": "Adrenal, delivery by Dr Boneham"}, None),
    ],
)
def test_the_header_names_the_examination_where_it_is_of_one_mind(tmp_path, drug, attributes, examination):
    path = tmp_path / "study.dcm"
    write_nm(replace(phantom().study, tracer=drug), path)
    dataset = pydicom.dcmread(path)
    dataset.update({"SpecificCharacterSet": "ISO_IR 192", **attributes})
    dataset.save_as(path)
    assert read_dynamic(path)[0].examination == examination
