"""The headers of `Testing.io.scanner` have identifiers planted throughout."""

import gzip

import numpy as np
import pydicom
import pytest
from pypdf import PdfReader

from Testing.cli.conftest import small_scan, stored
from Testing.io import scanner
from Testing.volumes import ball
from tracersep.contour import Contour
from tracersep.io.dicom_export import Segment, write_dicom_segments
from tracersep.io.images import write_volume
from tracersep.io.pet import read_pet

FOLDER, MASK = "Wqrst", "Vutsr"
"""Names in the inputs' paths."""

COMMANDS = {
    "pet": f"pet {FOLDER}/pet --point {{point}} --reference {FOLDER}/rtstruct.dcm --reference {FOLDER}/{MASK}.nrrd",
    "measure": f"measure {FOLDER}/pet {FOLDER}/segmentation.dcm {FOLDER}/{MASK}.nrrd",
    "factors": f"factors {FOLDER}/nm.dcm",
    "renal": f"renal {FOLDER}/nm.dcm",
    "batch": f"batch {FOLDER}/cases.csv --method th50 --point {{point}}",
}


@pytest.fixture(scope="module")
def hospital(kidneys, tmp_path_factory):
    """The folder above the exports, and the tumour's place."""
    folder = tmp_path_factory.mktemp("hospital") / FOLDER
    pixels = (small_scan().array * 500).astype(np.int16)
    scan, source = read_pet(scanner.save(scanner.pet(pixels, place={"spacing": (4.0, 4.0, 4.0)}), folder / "pet"))
    centre = scan.to_ras((13.5, 8.5, 12))
    tumour = ball(scan, 14, centre)
    write_volume(tumour, folder / f"{MASK}.nrrd")
    write_dicom_segments(folder, [Segment(Contour("Zyxwv GTV", tumour))], source, units=scan.units, method="th40")
    scanner.save(scanner.nm(kidneys.study.frames[:, 0], [(80, 15)], PixelSpacing=[7.5, 7.5]), folder / "nm.dcm")
    rows = [f"1,pet,{MASK}.nrrd,", f"2,{MASK},,", f"3,pet,{MASK}.nrrd::GTV,", f"4,pet,,{MASK}.nrrd"]
    (folder / "cases.csv").write_text("\n".join(["id,scan,reference,weight_kg", *rows]))
    return folder.parent, " ".join(map(str, centre))


@pytest.fixture
def run_at_hospital(tracersep, in_process, hospital, tmp_path, monkeypatch):
    """Run a command, and return the text of the terminal and of every file written, by name."""

    def run(command, *more):
        monkeypatch.chdir(hospital[0])
        terminal = tracersep(*COMMANDS[command].format(point=hospital[1]).split(), "--out", tmp_path / "out", *more)
        files = {str(path.relative_to(tmp_path)): text_of(path) for path in tmp_path.rglob("*") if path.is_file()}
        return {"terminal": terminal.out + terminal.err, **files}

    return run


def text_of(path):
    if path.suffix == ".pdf":
        pdf = PdfReader(path)
        return " ".join([str(pdf.metadata), *(page.extract_text() for page in pdf.pages)])
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return content.decode(errors="replace")


@pytest.mark.parametrize("command", COMMANDS)
def test_only_a_cases_report_names_the_patient(run_at_hospital, command):
    texts = run_at_hospital(command)
    (report,) = (name for name in texts if name.endswith("report.pdf"))
    assert "MRN8675309" in texts.pop(report)
    scanner.assert_no_identifier(*texts, *texts.values())


@pytest.mark.parametrize("command", COMMANDS)
def test_anonymous_leaves_the_patient_and_the_paths_out_of_everything(run_at_hospital, command):
    texts = run_at_hospital(command, "--anonymous")
    assert any(name.endswith("report.pdf") for name in texts)
    scanner.assert_no_identifier(*texts, *texts.values())
    assert [name for name, text in texts.items() if FOLDER in text or MASK in text] == []


def test_the_anonymous_default_folder_is_not_named_after_the_input(tracersep, hospital, tmp_path):
    tracersep("measure", hospital[0] / FOLDER, hospital[0] / FOLDER / f"{MASK}.nrrd", "--anonymous", "--no-report")
    assert [path.name for path in tmp_path.iterdir()] == ["tracersep-measure"]


@pytest.mark.parametrize(("command", "modalities"), [("pet", {"SEG", "SR", "RTSTRUCT", "DOC"}), ("renal", {"DOC"})])
def test_dicom_exports_join_the_patients_study(run_at_hospital, tmp_path, command, modalities):
    run_at_hospital(command, "--dicom")
    exports = [pydicom.dcmread(tmp_path / "out" / name) for name in stored(tmp_path / "out")["files"] if ".dcm" in name]
    assert [each.SegmentSequence[0].SegmentAlgorithmType for each in exports if each.Modality == "SEG"] == [
        "SEMIAUTOMATIC"
    ] * (command == "pet")
    assert {export.Modality for export in exports} == modalities
    assert {(export.PatientID, export.StudyInstanceUID[-4:]) for export in exports} == {("MRN8675309", "7772")}


def test_exports_cite_the_ct_on_request(run_at_hospital, tmp_path):
    ct = scanner.ct((64, 48, 80), spacing=(2.0, 2.0, 2.0))
    run_at_hospital("pet", "--dicom", "--no-report", "--ct", scanner.save(ct, tmp_path / "ct"))
    (cited,) = pydicom.dcmread(tmp_path / "out" / "segmentation.dcm").ReferencedSeriesSequence
    assert cited.SeriesInstanceUID == ct[0].SeriesInstanceUID
