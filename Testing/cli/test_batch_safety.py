"""A batch loses no file, and its table holds no number that the case list did not ask for."""

import os
import subprocess
import sys

import pytest
import SimpleITK as sitk

from Testing.cli.conftest import TUMOUR_RAS, small_scan, stored, table, write_case
from Testing.cli.test_batch import POINT, QUICK, pdf_text
from tracersep.errors import InputError
from tracersep.io.cohort import list_cases, record_decision
from tracersep.io.cohort.lock import locked
from tracersep.io.images import write_volume

BY_HAND = ("pet", "pet.nii.gz", "--point", 40, 0, 30, "--no-report", "--overwrite", "--out")


@pytest.fixture
def batch(tracersep, in_process, tmp_path):
    """Run a list of these rows, each an ID and a reference, on one scan."""
    write_case(tmp_path)

    def run(*rows, more=(), status=0):
        lines = ["scan,point,id,reference", *(f"pet.nii.gz,{POINT},{row}" for row in rows)]
        (tmp_path / "cases.csv").write_text("\n".join(lines))
        return tracersep("batch", "cases.csv", *QUICK, *more, status=status)

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("more", [(), ("--overwrite",)])
@pytest.mark.parametrize("rows", [["a,out/a/labels.nii.gz"], ["a,", "b,out/a/segmentation.seg.nrrd::Lesion 1"]])
def test_a_reference_that_the_run_would_replace_is_refused(batch, tmp_path, rows, more):
    batch("a,")
    before = contents(tmp_path / "out")
    assert "would replace" in batch(*rows, more=more, status=2).err
    assert contents(tmp_path / "out") == before


def test_a_review_does_not_replace_the_reference_that_it_is_scored_against(batch, tmp_path):
    batch("a,")
    record_decision(list_cases(tmp_path / "out")[0], "accepted")
    batch("a,out/a/reviewed/labels.nii.gz")
    with pytest.raises(InputError, match="would replace"):
        record_decision(list_cases(tmp_path / "out")[0], "accepted")


@pytest.mark.parametrize("case_id", ["a", "new"])
def test_a_result_made_by_hand_is_neither_replaced_nor_called_unchanged(tracersep, batch, tmp_path, case_id):
    batch("a,")
    tracersep(*BY_HAND, f"out/{case_id}")
    before = contents(tmp_path / "out")
    assert f"did not write: {case_id}." in batch("a,", "new,", status=2).err
    assert contents(tmp_path / "out") == before
    batch("a,", "new,", more=["--overwrite"])
    assert stored(tmp_path / "out" / case_id)["parameters"]["points"] == [list(TUMOUR_RAS)]


def test_a_review_does_not_replace_a_result_made_by_hand(tracersep, batch, tmp_path):
    batch("a,")
    tracersep(*BY_HAND, "out/a/reviewed")
    with pytest.raises(InputError, match="earlier results"):
        record_decision(list_cases(tmp_path / "out")[0], "accepted")


def test_a_batch_killed_between_a_result_and_its_record_resumes(batch, tmp_path):
    batch("a,")
    (tmp_path / "out" / "a" / "case.json").unlink()
    assert "1 done" in batch("a,").out


@pytest.mark.parametrize("name", ["a/case.json", "a/review.json", "batch.json"])
@pytest.mark.parametrize("content", ["my notes", '{"format": 1, "patient": 7}'])
def test_a_users_file_with_one_of_our_names_is_kept(batch, tmp_path, name, content):
    path = tmp_path / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text(content)
    assert path.name in batch("a,", more=["--overwrite"], status=2).err
    assert contents(tmp_path / "out") == {path: content.encode()}


@pytest.mark.parametrize("header", ["pet.mhd", "pet.nhdr"])
def test_new_data_behind_an_unchanged_header_are_noticed(tracersep, in_process, tmp_path, header):
    write_volume(small_scan(), tmp_path / "pet.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "pet.nii"), tmp_path / header)
    data = (tmp_path / "pet.raw").rename(tmp_path / "voxels.bin")
    (tmp_path / header).write_text((tmp_path / header).read_text().replace("pet.raw", data.name))
    (tmp_path / "cases.csv").write_text(f"id,scan,point\na,{header},{POINT}")
    tracersep("batch", "cases.csv", *QUICK)
    data.write_bytes(small_scan(radius_mm=20).array.tobytes())
    assert "Unchanged" not in tracersep("batch", "cases.csv", *QUICK).out
    assert float(table(tmp_path / "out" / "cohort.csv")[0]["volume_ml"]) == pytest.approx(33.5, rel=0.1)


def test_a_folder_in_use_refuses_a_second_batch_and_a_decision(batch, tmp_path):
    batch("a,")
    before = contents(tmp_path / "out")
    with locked(tmp_path / "out"):
        command = [sys.executable, "-m", "tracersep", "batch", "cases.csv", *QUICK, "--overwrite"]
        second = subprocess.run(command, capture_output=True, text=True)
        with pytest.raises(InputError, match="Another batch is running"):
            record_decision(list_cases(tmp_path / "out")[0], "excluded")
    assert (second.returncode, "Another batch is running" in second.stderr) == (2, True)
    assert contents(tmp_path / "out") == before
    assert "Unchanged" in batch("a,").out


def test_a_cases_warnings_reach_the_terminal_and_the_report(tracersep, in_process, tmp_path):
    scan = small_scan()
    write_volume(scan.like(scan.array - 0.95), tmp_path / "negative.nii")
    (tmp_path / "cases.csv").write_text(f"id,scan,point\np1,negative.nii,{POINT}\np2,negative.nii,{POINT}")
    for _ in ("first run", "unchanged"):
        run = tracersep("batch", "cases.csv", "--out", "out")
        warnings = stored(tmp_path / "out" / "p1")["warnings"]
        assert warnings
        for warning in warnings:
            assert f"Warning: p1, p2: {warning}" in run.out
            assert warning in pdf_text(tmp_path / "out" / "cohort.pdf")


def test_a_users_own_order_column_is_not_taken_for_tnnmus(tracersep, in_process, tmp_path):
    write_case(tmp_path)
    rows = [f"mine,pet.nii.gz,{POINT},2,3,0.05,", f"ours,pet.nii.gz,{POINT},,,,6"]
    (tmp_path / "cases.csv").write_text("\n".join(["id,scan,point,order,components,alpha,tnnmu_order", *rows]))
    assert "To set --order, call it tnnmu_order." in tracersep("batch", "cases.csv", "--no-report", "--out", "out").out
    mine, ours = (stored(tmp_path / "out" / name)["parameters"] for name in ("mine", "ours"))
    assert (mine["order"], mine["component_count"], mine["alpha"], ours["order"]) == (8, 9, 0.5, 6)


def test_a_refused_first_method_gives_no_result_and_a_later_one_a_warning(tracersep, batch, tmp_path):
    single = ("pet", "pet.nii.gz", "--point", *TUMOUR_RAS, "--no-report", "--out", "single")
    tracersep(*single, "--method", "suv4", "--method", "th50", status=2)
    batch("a,")
    tracersep("batch", "cases.csv", "--method", "suv4", *QUICK, status=1)
    assert {row["status"] for row in table(tmp_path / "out" / "cohort.csv")} == {"failed"}
    assert not (tmp_path / "out" / "a" / "result.json").exists()

    tracersep(*single, "--method", "th50", "--method", "suv4")
    batch("a,", more=["--method", "suv4"])
    alone, in_batch = stored(tmp_path / "single"), stored(tmp_path / "out" / "a")
    assert (alone["lesions"], alone["warnings"]) == (in_batch["lesions"], in_batch["warnings"])
    assert any(warning.startswith("suv4 gave no outline") for warning in alone["warnings"])


@pytest.mark.parametrize("words", [["batch", "cases.csv", *QUICK, "--jobs", "1"], ["pet", "--help"]])
def test_a_closed_pipe_does_not_stop_the_job(tmp_path, words):
    write_case(tmp_path)
    (tmp_path / "cases.csv").write_text(f"id,scan,point,unused\na,pet.nii.gz,{POINT},x")
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([sys.executable, "-m", "tracersep", *words], cwd=tmp_path, stdout=writer, stderr=writer)
    os.close(writer)
    assert run.returncode == 0
    assert (tmp_path / "out" / "cohort.csv").exists() == (words[0] == "batch")
