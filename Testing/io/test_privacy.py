"""Nothing that a reader says, returns for tables, or lets a library print may identify the patient."""

import logging
import traceback

import pytest
from pydicom import uid

from Testing.io.scanner import assert_no_identifier, detector, nm, pattern, pet, save
from Testing.io.test_contours import square, structure_set
from tracersep.errors import InputError
from tracersep.io.contours import read_contours
from tracersep.io.dicom_export import Segment, write_dicom_segments
from tracersep.io.dynamic import read_dynamic
from tracersep.io.pet import read_pet

# Values that break their VR's rules, which pydicom quotes in its warnings.
MISPLACED = {"StudyID": "MRN8675309 " * 3, "PatientSex": "Zyxwv", "SUVType": "Zyxwv", "StudyInstanceUID": "MRN8675309"}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Zyxwv^Qüentin"


@pytest.fixture
def said(capfd, caplog, recwarn):
    """Call it once the files are written. The function that it returns gives all output since."""
    caplog.set_level(logging.DEBUG)

    def listen():
        capfd.readouterr(), caplog.clear(), recwarn.clear()
        return lambda: [*capfd.readouterr(), caplog.text, *(warning.message for warning in recwarn)]

    return listen


def test_a_good_scan_names_its_patient_for_the_report_alone(folder, tmp_path, said):
    series = pet(pattern((4, 16, 16)), drug={"Radiopharmaceutical": "Zyxwv"}, **MISPLACED)
    for dataset in series:
        dataset.compress(uid.JPEGLSLossless)
    save(series, folder)
    save(structure_set({"GTV Zyxwv": [square(0, -20, 103, 9)]}), folder / "rs")
    heard = said()
    scan, source = read_pet(folder)
    (contour,) = read_contours(folder, scan, source)
    write_dicom_segments(tmp_path, [Segment(contour)], source, units=scan.units, method="tnnmu")
    assert_no_identifier(source.details, source.warnings, scan.tracer, scan.units, contour.name, *heard())
    assert (source.patient.name, source.patient.birth_date) == ("Zyxwv Qüentin", "1951-02-03")


def test_a_good_study_keeps_its_free_text_to_itself(folder, said):
    windows = [(1, 2, "Zyxwv"), (3, 4, "ACC31337")]
    save([nm([[pattern()]] * 2, detectors=[detector(("1", "99", "Zyxwv"))], windows=windows, **MISPLACED)], folder)
    heard = said()
    study, source = read_dynamic(folder)
    assert len(source.warnings) == 2
    assert_no_identifier(source.details, source.warnings, study.tracer, *heard())


@pytest.mark.parametrize("read", [read_pet, read_dynamic])
@pytest.mark.parametrize("fault", ["choice", "kind", "cut header", "cut pixels", "missing"])
def test_a_refusal_and_its_traceback_name_nobody(folder, said, read, fault):
    if fault == "choice":
        save([*pet(**MISPLACED), *pet(number=2, PatientID="ACC31337"), nm(pattern()), nm(pattern(), number=2)], folder)
    elif fault == "kind":
        save([nm(pattern(), ImageType=["Zyxwv", "Zyxwv", "TOMO"]), nm(pattern(), Modality="Zyxwv")], folder)
    elif fault != "missing":
        for path in save([*pet(**MISPLACED), nm(pattern(), **MISPLACED)], folder).iterdir():
            path.write_bytes(path.read_bytes()[: 700 if fault == "cut header" else -9])
    heard = said()
    with pytest.raises(InputError) as refusal:
        read(folder)
    assert_no_identifier(*traceback.format_exception(refusal.value), *heard())
