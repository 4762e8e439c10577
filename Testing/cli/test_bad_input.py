"""Each kind of bad input ends with status 2 and its cause, no traceback, and nothing written."""

import re
import socket

import nibabel
import numpy as np
import pytest

from Testing.cli.conftest import TUMOUR_RAS, small_scan
from Testing.io import scanner
from Testing.volumes import ball, grid
from tracersep.contour import Contour
from tracersep.io.dicom_export import Segment, write_dicom_segments
from tracersep.io.images import write_volume
from tracersep.io.pet import read_pet

POINT = "--point " + " ".join(map(str, TUMOUR_RAS))
FRAMES = np.ones((20, 16, 16))

BAD_INPUT = {
    "pet missing.nii.gz": "missing.nii.gz: .*not exist",
    "renal missing.dcm": "not exist",
    "batch missing.csv": "cannot be read",
    "pet empty.nii": "empty",
    "pet nothing": "no DICOM",
    "batch empty.nii": "no header",
    "pet cut.nii.gz": "truncated",
    "factors cut.dcm": "truncated",
    "pet gap": "[Mm]issing",
    "pet huge.nii": "too large",
    "pet nm.dcm": "gamma camera",
    "renal pet": "static",
    "factors spect.dcm": "SPECT",
    "renal gated.dcm": "gated",
    "renal no-view.dcm": "view",
    "factors pet.nii": "frame",
    "renal nm.dcm --second-view stranger.dcm": "another patient",
    "pet pet.nii --point 900 0 0": "outside",
    "pet pet.nii --box 500 500 500 600 600 600": "no voxel of the scan",
    "pet pet.nii --point nan 0 0": "a number",
    "pet pet.nii --point 1 2": "3 arguments",
    "pet pet.nii --point -900, 0, 0": "outside",
    "pet pet.nii --weight 70": "Give --weight-kg",
    "renal nm.dcm --furosemide-s 20": "minutes. Give 1200",
    "pet pet.nii --method best": "one of: .*tnnmu",
    "pet pet.nii --tau 2": "between 0 and 1",
    f"pet pet.nii {POINT} --method suv2.5": "SUV",
    f"pet pet.nii {POINT} --reference far.nii": "far.nii: .*outside the scan",
    f"pet pet.nii {POINT} --dicom": "needs the original DICOM",
    "pet pet --dicom --anonymous": "cannot be anonymous",
    "pet pet --ct pet": "no CT",
    "pet pet --ct pet --no-ct": "Leave one",
    f"pet pet.nii {POINT} --reject 40 0 30": "No focus is listed at 40 0 30",
    f"pet pet.nii {POINT} --reject -30 -12 -8 --accept -30 -12 -4": "both accepted and rejected",
    f"pet pet.nii {POINT} --tag -30 -12 -8 tumour": "one of: primary",
    f"pet pet.nii {POINT} --tag node -30 -12 -8": "a point and then the tag",
    "pet pet.nii --out empty.nii": "is a file",
    "measure pet.nii far.nii": "outside the scan",
    "measure pet.nii pet.nii": "intensities",
    "measure other-patient contours/rtstruct.dcm": "another patient",
    "measure other-frame contours/segmentation.dcm": "frame of reference",
    "renal nm.dcm --roi spleen=far.nii": "left-kidney",
    "batch cases.csv --model fa": "does not apply",
    "batch cases.csv --tau 0": "between 0 and 1",
    "batch cases.csv --jobs 0": "1 or more",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    (folder / "nothing").mkdir()
    (folder / "empty.nii").touch()
    (folder / "cases.csv").write_text("id,scan\n1,pet.nii")
    for name in ("pet.nii", "cut.nii.gz"):
        write_volume(small_scan(), folder / name)
    write_volume(ball(grid((8, 8, 8), (4, 4, 4), (900, 0, 0)), 10, (900, 0, 0)), folder / "far.nii")
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    header.set_data_offset(352)
    (folder / "huge.nii").write_bytes(header.binaryblock + bytes(100))
    series = scanner.pet(scanner.pattern((8, 6, 8)))
    for name, content in {
        "pet": series,
        "gap": series[:3] + series[4:],
        "other-patient": scanner.pet(PatientID="2", PatientName="Other^Person"),
        "other-frame": scanner.pet(FrameOfReferenceUID="1.2.3"),
        "nm.dcm": scanner.nm(FRAMES),
        "cut.dcm": scanner.nm(FRAMES),
        "no-view.dcm": scanner.nm(FRAMES, detectors=[scanner.detector()]),
        "stranger.dcm": scanner.nm(FRAMES, detectors=[scanner.detector(scanner.ANTERIOR)], PatientID="2"),
        "spect.dcm": scanner.nm(FRAMES, ImageType=["ORIGINAL", "PRIMARY", "TOMO", "EMISSION"]),
        "gated.dcm": scanner.nm(FRAMES, ImageType=["ORIGINAL", "PRIMARY", "GATED", "EMISSION"]),
    }.items():
        scanner.save(content, folder / name)
    for path in folder.glob("cut.*"):
        path.write_bytes(path.read_bytes()[:-3000])
    scan, source = read_pet(folder / "pet")
    (folder / "contours").mkdir()
    segment = Segment(Contour("GTV", scan.like(scan.array > np.quantile(scan.array, 0.1))))
    write_dicom_segments(folder / "contours", [segment], source, units=scan.units, method="th40")
    return folder


@pytest.mark.parametrize(("command", "cause"), BAD_INPUT.items(), ids=list(BAD_INPUT))
def test_bad_input_is_refused(tracersep, files, monkeypatch, command, cause):
    monkeypatch.chdir(files)
    before = sorted(files.rglob("*"))
    run = tracersep(*command.split(), status=2)
    assert re.search(cause, run.err), run.err
    assert "Traceback" not in run.err
    assert sorted(files.rglob("*")) == before
    scanner.assert_no_identifier(run.out, run.err)


def test_a_contour_from_another_frame_of_reference_is_used_when_asked(tracersep, files):
    run = tracersep("measure", files / "other-frame", files / "contours" / "segmentation.dcm", "--allow-mismatch")
    assert "GTV" in run.out


def test_a_scheduler_that_does_not_answer_is_bad_input(tracersep, files, tmp_path, monkeypatch):
    monkeypatch.setattr("tracersep.workflows.batch.workers.CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run = tracersep("batch", files / "cases.csv", "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}", status=2)
    assert "No Dask scheduler" in run.err
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["demo", "pet", "measure", "factors", "renal", "batch"])
def test_each_command_explains_itself(tracersep, command):
    assert "--no-report" in tracersep(command, "--help").out
