import numpy as np
import pydicom
import pytest
from pypdf import PdfReader

from Testing.cli.conftest import stored, table
from tracersep.cli import main
from tracersep.cli.demo import FOLLOWUP, PET_PATIENT
from tracersep.contour import Contour, resample_mask
from tracersep.io.contours import read_contours
from tracersep.io.images import read_volume, write_segmentation, write_volume
from tracersep.io.nm_writer import write_nm
from tracersep.renal import RenalParameters, analyse
from tracersep.source import Source
from tracersep.study import DynamicStudy, planar_geometry


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder


def test_the_demo_runs_both_jobs_with_reports_and_leaves_a_cohort(tracersep, in_process, demo, tmp_path):
    assert stored(demo / "pet")["agreement"][0]["dice"] > 0.75
    assert stored(demo / "renal")["left_percent"] == pytest.approx(35, abs=3)
    for job in ("pet", "renal"):
        assert "UNREVIEWED" in PdfReader(demo / job / "report.pdf").pages[0].extract_text()
    tracersep("demo", "--out", demo, status=2)
    tracersep("batch", demo / "inputs" / "CASES.csv", "--method", "suv2.5", "--no-report", "--out", "out")
    assert [(row["id"], row["status"]) for row in table(tmp_path / "out" / "cohort.csv")] == [
        (case_id, "done") for case_id in ("001", "002", "003")
    ]


def test_the_demos_follow_up_is_a_partial_response(tracersep, demo, tmp_path):
    scans = demo / "inputs" / "pet.nii.gz", demo / "inputs" / FOLLOWUP
    tracersep("response", *scans, *PET_PATIENT.split(), "--no-report", "--out", "out")
    assert stored(tmp_path / "out")["category"] == "PMR"


def test_the_factors_of_a_full_size_nm_file_add_up_to_the_study(tracersep, demo, tmp_path):
    tracersep("factors", demo / "inputs" / "renal.dcm", "--no-report", "--out", "out")
    result, curves = stored(tmp_path / "out"), table(tmp_path / "out" / "curves.csv")
    names = [f"factor_{factor['number']}" for factor in result["factors"]]
    images = [read_volume(tmp_path / "out" / f"{name}.nii.gz").array[0] for name in names]
    fit = 10 * np.tensordot([column(curves, name) for name in names], images, axes=(0, 0))
    counts = pydicom.dcmread(demo / "inputs" / "renal.dcm").pixel_array
    assert counts.shape == (180, 128, 128)
    assert result["converged"]
    assert len(names) >= 3
    assert np.var(fit - counts) < 0.2 * np.var(counts)


def test_two_segments_give_two_curves_against_real_time_in_a_table_and_a_plot(tracersep, tmp_path):
    duration_s = np.array([2.0] * 10 + [10.0] * 20)
    rates = np.zeros((30, 1, 16, 16))
    rates[..., :8], rates[..., 8:] = 5, np.arange(30).reshape(-1, 1, 1, 1)
    frames, start_s = rates * duration_s.reshape(-1, 1, 1, 1), np.cumsum(duration_s) - duration_s
    study = DynamicStudy(frames, start_s, duration_s, planar_geometry("posterior", 4, 4), "posterior")
    write_nm(study, tmp_path / "study.dcm")
    steady = study.volume(np.indices((16, 16))[1] < 8)
    write_segmentation(
        [Contour("steady", steady), Contour("@rising", steady.like(~steady.array))], steady, "s.seg.nrrd"
    )
    tracersep("factors", "study.dcm", "--contour", "s.seg.nrrd", "--model", "cfa", "--out", "out")
    curves = table(tmp_path / "out" / "contour_curves.csv")
    assert column(curves, "time_s") == pytest.approx(start_s + duration_s / 2)
    assert column(curves, "steady mean (counts/s)") == pytest.approx(5)
    assert column(curves, "'@rising sum (counts/s)") == pytest.approx(128 * np.arange(30))
    assert "@rising" in PdfReader(tmp_path / "out" / "report.pdf").pages[0].extract_text()
    assert "lag_s" in table(tmp_path / "out" / "kernels.csv")[0]


def test_renal_writes_the_numbers_curves_and_regions_of_the_core(tracersep, kidneys, nm_file, tmp_path):
    run = tracersep("renal", nm_file, "--furosemide-s", "-900", "--uptake-window-s", 45, 120, "--no-report")
    out = tmp_path / "study-renal"
    result, expected = (
        stored(out),
        analyse(kidneys.study, RenalParameters(furosemide_s=-900, uptake_window_s=(45, 120))),
    )
    assert result["left_percent"] == pytest.approx(expected.left_percent, abs=0.01)
    assert result["left_percent_interval"] == pytest.approx(expected.left_percent_interval, abs=0.01)
    for side, kidney in expected.kidneys.items():
        assert result["kidneys"][side]["tmax_s"] == pytest.approx(kidney.tmax_s, abs=0.1)
        assert result["kidneys"][side]["pelvis_appearance_s"] == pytest.approx(kidney.pelvis_appearance_s, abs=0.1)
        assert column(table(out / "kidney_curves.csv"), f"{side}_kidney") == pytest.approx(
            kidney.curve, rel=1e-3, abs=0.1
        )
    grid = kidneys.study.volume(kidneys.study.frames[0])
    (left,) = read_contours(out / "regions.seg.nrrd", grid, Source(), names=["left kidney"])
    assert np.array_equal(resample_mask(left.mask, grid)[0], expected.regions["left kidney"])
    assert "Tmax (s)" in run.out
    assert "Half-time after furosemide: left " in run.out.splitlines()[1]


def test_a_users_regions_names_and_later_image_reach_the_renogram(tracersep, kidneys, nm_file, tmp_path):
    study = kidneys.study
    upper_half = kidneys.masks["left kidney"].copy()
    upper_half[int(np.argwhere(upper_half)[:, 0].mean()) :] = False
    write_volume(study.volume(upper_half), tmp_path / "half.nrrd")
    later = kidneys.post_void.frames[0]
    write_volume(study.volume(later), tmp_path / "later.nrrd")
    tracersep(
        *("renal", nm_file, "--roi", "left-kidney=half.nrrd", "--factor-name", "1=other", "--depths-mm", 60, 60),
        *("--post-void", "later.nrrd", "--post-void-start-s", 1500, "--post-void-frame-times", 60),
        *("--view", "posterior", "--no-motion-correction", "--no-report", "--out", "out"),
    )
    result = stored(tmp_path / "out")
    assert result["splits"]["integral"] < 24
    assert result["factors"][0]["name"] == "other"
    assert 0 <= result["kidneys"]["right"]["post_void_to_max"] < 0.5
    assert result["given"] == {"regions": ["left kidney"], "boxes": {}, "factor_names": {"1": "other"}}
    assert "depth_corrected" in result["splits"]


def test_the_result_records_the_arrival_and_each_factors_side(tracersep, nm_file, tmp_path):
    tracersep("renal", nm_file, "--no-report", "--out", "out")
    result = stored(tmp_path / "out")
    assert 0 <= result["zero_s"] <= result["arrival_s"] < 30
    assert {each["side"] for each in result["factors"] if each["name"] == "parenchyma"} == {"left", "right"}
    assert result["kidneys"]["left"]["half_time_over_s"] is None
