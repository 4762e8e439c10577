import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from pypdf import PdfReader
from scipy.stats import ttest_rel

from Testing.cli.conftest import TUMOUR_RAS, stored, table, write_case
from Testing.io import scanner
from Testing.volumes import ball
from tracersep.errors import InputError
from tracersep.io.cohort import list_cases, load_case, record_decision
from tracersep.io.images import write_volume
from tracersep.phantoms.pet import pet_phantom
from tracersep.renal import analyse

POINT = " ".join(map(str, TUMOUR_RAS))
IDS = ("007", "7", "=2+2")
QUICK = ("--method", "th50", "--no-report", "--out", "out")


@pytest.fixture
def cases(tmp_path):
    """Three patients with two readers each, in a folder that is not the working one."""
    lines = ["id,scan,reference_a,reference_b,point"]
    for seed, case_id in enumerate(IDS):
        write_case(tmp_path / "data" / str(seed), 12 + 3 * seed, seed)
        lines.append(f"{case_id},{seed}/pet.nii.gz,{seed}/first.nii.gz,{seed}/second.nrrd,{POINT}")
    (tmp_path / "data" / "cases.csv").write_text("\n".join(lines))
    return tmp_path / "data" / "cases.csv"


def pdf_text(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def test_seven_methods_and_two_readers_give_one_table_and_a_corrupt_file_fails_only_its_case(
    tracersep, cases, tmp_path
):
    corrupt = cases.parent / "1" / "pet.nii.gz"
    corrupt.write_bytes(corrupt.read_bytes()[:2000])
    run = tracersep("batch", cases, "--jobs", 2)
    out = tmp_path / "cases-batch"
    rows, statistics = table(out / "cohort.csv"), stored(out, "cohort.json")
    assert "3 of 3" in run.err
    assert "Failed: 7: " in run.out
    assert "truncated" in run.out
    assert [sum(row["id"] == case_id for row in rows) for case_id in ("007", "7", "'=2+2")] == [15, 14, 15]
    assert {row["status"] for row in rows if row["id"] == "7"} == {"failed"}
    assert (rows[14]["method"], rows[14]["reader"]) == ("reference_a", "reference_b")
    assert float(rows[0]["dice"]) == stored(out / "007")["agreement"][0]["dice"]

    def scores(method, reader):
        return [float(row["dice"] or 0) for row in rows if (row["method"], row["reader"]) == (method, reader)]

    th40 = statistics["dice"]["th40"]
    without = statistics["dice"]["local-contrast"]["mean"] * 3 / 2
    assert f"Without those, the mean of local-contrast is {without:.2f}." in run.out
    assert (th40["cases"], th40["failed"]) == (3, 1)
    assert th40["mean"] == pytest.approx(np.mean(scores("th40", "reference_a") + scores("th40", "reference_b")))
    paired = ttest_rel(scores("local-contrast", "reference_b"), scores("th40", "reference_b"))
    assert th40["readers"]["reference_b"]["p"] == pytest.approx(paired.pvalue)
    assert statistics["leave_one_out"]["reference_a"]["ids"] == list(IDS)
    report = pdf_text(out / "cohort.pdf")
    for words in [
        "Dice of each method",
        "P values",
        "Volumes, local-contrast",
        "leave-one-out",
        "ICC",
        f"{th40['mean']:.2f} ±",
        "truncated",
    ]:
        assert words in report


def test_a_miss_a_refusing_method_and_an_unreadable_row_all_count_as_zero(tracersep, in_process, cases, tmp_path):
    first, *others = cases.read_text().splitlines()[1:]
    rows = [f"{first},SUVbw", f"{others[0].replace(POINT, '40 0 30')},", f"{others[1].replace(POINT, 'here')},"]
    cases.write_text("\n".join(["id,scan,reference_a,reference_b,point,units", *rows]))
    run = tracersep("batch", cases, *QUICK, "--method", "suv4")
    dice = stored(tmp_path / "out", "cohort.json")["dice"]
    found = np.mean([float(row["dice"]) for row in table(tmp_path / "out" / "cohort.csv")[:2]])
    assert (dice["th50"]["missed"], dice["th50"]["failed"], dice["suv4"]["failed"]) == (1, 1, 2)
    assert dice["th50"]["mean"] == pytest.approx(found / 3)
    assert dice["th50"]["without_failed"]["mean"] == pytest.approx(found / 2)
    assert "Line 4 of the case list, column 'point'" in run.out
    assert "Failed: 7: suv4" in run.out


def test_lungs_that_cannot_be_placed_are_not_counted_as_free_of_tumour(tracersep, in_process, tmp_path):
    write_volume(pet_phantom(tumours=(), superior_mm=(-520, -220)).scan, tmp_path / "belly.nii")
    (tmp_path / "cases.csv").write_text("id,scan,site\nbelly,belly.nii,B")
    run = tracersep("batch", "cases.csv", "--out", "out")
    (row,) = table(tmp_path / "out" / "cohort.csv")
    assert (row["status"], row["volume_ml"]) == ("not assessed", "")
    assert stored(tmp_path / "out", "cohort.json")["lesion_free"] == 0
    assert "could not be placed" in pdf_text(tmp_path / "out" / "cohort.pdf")
    assert "not used: site" in run.out


def test_a_change_to_any_slice_of_a_dicom_series_is_noticed(tracersep, in_process, tmp_path):
    series = scanner.save(scanner.pet(), tmp_path / "pet")
    (tmp_path / "cases.csv").write_text("id,scan\nfolder,pet\nslice,pet/IM0000")
    tracersep("batch", "cases.csv", *QUICK)
    assert "last run: 2" in tracersep("batch", "cases.csv", *QUICK).out
    scanner.edit(series / "IM0002", RescaleSlope=2)
    assert "2 done, 0 failed, 0 excluded.\n" in tracersep("batch", "cases.csv", *QUICK).out


def test_a_second_run_redoes_only_what_changed(tracersep, in_process, cases, tmp_path):
    def redone(*words, case_list=cases):
        results = [case.folder / "result.json" for case in list_cases(tmp_path / "out")]
        for path in filter(os.path.exists, results):
            os.utime(path, (0, 0))
        tracersep("batch", case_list, *QUICK, *words)
        return [case_id for case_id, path in zip(IDS, results, strict=True) if path.stat().st_mtime]

    tracersep("batch", cases, *QUICK)
    assert redone() == []
    assert redone(case_list=shutil.copytree(cases.parent, tmp_path / "moved") / cases.name) == []
    shutil.copy2(cases.parent / "0" / "first.nii.gz", cases.parent / "1")
    assert redone() == ["7"]
    cases.write_text(cases.read_text().replace(POINT, "-31 -12 -8", 1))
    assert redone() == ["007"]
    (tmp_path / "out" / "7" / "labels.nii.gz").unlink()
    assert redone() == ["7"]
    assert redone("--units", "SUVbw") == redone("--units", "SUVbw", "--overwrite") == list(IDS)


def test_a_case_whose_input_is_gone_keeps_its_files_but_not_its_result(tracersep, in_process, cases, tmp_path):
    tracersep("batch", cases, *QUICK)
    (cases.parent / "0").rename(cases.parent / "away")
    tracersep("batch", cases, *QUICK)
    names = {path.name for path in (tmp_path / "out" / "007").iterdir()}
    assert {"result.outdated.json", "labels.nii.gz", "result.json"} - names == {"result.json"}
    (cases.parent / "away").rename(cases.parent / "0")
    tracersep("batch", cases, *QUICK)
    assert [path.name for path in (tmp_path / "out" / "007").glob("result*")] == ["result.json"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="holds the batch at its second case with a named pipe")
def test_a_killed_batch_leaves_no_worker_behind_and_resumes(tracersep, in_process, cases, tmp_path):
    second = cases.parent / "1" / "pet.nii.gz"
    real = second.rename(tmp_path / "real")
    os.mkfifo(second)
    command = [sys.executable, "-m", "tracersep", "batch", cases, *QUICK, "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as batch:
        while not (tmp_path / "out" / "007" / "case.json").exists() and batch.poll() is None:
            time.sleep(0.02)
        batch.kill()
        batch.communicate(timeout=60)  # ends only when the worker, which shares the pipe, has ended too
    assert [case.status for case in list_cases(tmp_path / "out")] == ["done", "pending", "pending"]
    real.replace(second)
    assert "3 done, 0 failed, 0 excluded. Unchanged since the last run: 1." in tracersep("batch", cases, *QUICK).out


def test_dask_gives_the_same_table(tracersep, in_process, cases, tmp_path):
    from distributed import LocalCluster

    tracersep("batch", cases, *QUICK)
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, scheduler_kwargs=scheduler, **loopback
    ) as cluster:
        address = cluster.scheduler_address
        tracersep("batch", cases, *QUICK, "--out", "cluster", "--scheduler", address)
        assert cluster.scheduler.n_tasks == 3
    assert table(tmp_path / "cluster" / "cohort.csv") == table(tmp_path / "out" / "cohort.csv")


def test_decisions_and_edits_reach_the_table_and_outlive_a_rerun(tracersep, in_process, cases, tmp_path):
    out = tmp_path / "out"
    tracersep("batch", cases, *QUICK)
    first, second, third = list_cases(out)
    analysis = load_case(first)
    assert analysis.result.totals.volume_ml == stored(first.folder)["totals"]["volume_ml"]
    edit = analysis.result.accepted[0].with_mask(analysis.scan, analysis.references[0].mask)
    record_decision(first, "edited", replace(analysis, result=analysis.result.with_lesions([edit])))
    record_decision(second, "accepted")
    record_decision(third, "excluded")

    def reviewed_dice():
        rows = table(out / "cohort.csv")
        return {
            row["id"]: float(row["dice"])
            for row in rows
            if (row["method"], row["reader"]) == ("reviewed", "reference_a")
        }

    expected = {"007": 1, "7": stored(second.folder)["agreement"][0]["dice"]}
    assert reviewed_dice() == expected
    assert stored(out, "cohort.json")["dice"]["th50"]["cases"] == 2
    tracersep("batch", cases, *QUICK, "--overwrite")
    assert reviewed_dice() == expected

    assert "reviewed again: 007, 7" in tracersep("batch", cases, "--method", "th40", *QUICK).out
    first, second, third = list_cases(out)
    assert [row["decision"] for row in table(out / "cohort.csv")[::5]] == [
        "edited (outdated)",
        "accepted (outdated)",
        "excluded",
    ]
    assert load_case(first).result.accepted[0].edited
    assert load_case(second).result.parameters.method == "th40"
    assert record_decision(first, "accepted").decision == "edited"
    assert reviewed_dice() == {"007": 1}


def test_a_case_whose_scan_changed_is_not_opened_under_its_old_outline(tracersep, in_process, cases, tmp_path):
    tracersep("batch", cases, *QUICK)
    case = list_cases(tmp_path / "out")[0]
    write_volume(ball(load_case(case).scan, 30), cases.parent / "0" / "pet.nii.gz")
    with pytest.raises(InputError, match="moved or changed"):
        load_case(case)


def test_an_edited_table_is_kept_and_other_results_are_not_taken_over(tracersep, in_process, cases, tmp_path):
    tracersep("batch", cases, *QUICK)
    (tmp_path / "out" / "cohort.csv").write_text("mine")
    tracersep("batch", cases, *QUICK)
    assert (tmp_path / "out" / "cohort.edited.csv").read_text() == "mine"
    assert "not anonymous" in tracersep("batch", cases, *QUICK, "--anonymous", status=2).err
    tracersep("pet", cases.parent / "0" / "pet.nii.gz", "--point", *TUMOUR_RAS, *QUICK, "--out", "single/007")
    assert "--overwrite" in tracersep("batch", cases, *QUICK, "--out", "single", status=2).err


def test_a_renal_cohort_is_compared_with_its_experts_and_can_be_edited(tracersep, in_process, nm_file, tmp_path):
    rows = [f"a,{nm_file},28-31,", f"b,{nm_file},50,cfa", "c,missing.dcm,45,"]
    (tmp_path / "cases.csv").write_text("\n".join(["id,study,expert,model", *rows]))
    run = tracersep("batch", "cases.csv", "--out", "out")
    a, b, c = table(tmp_path / "out" / "cohort.csv")
    assert f"share: median {(float(a['left_percent']) + float(b['left_percent'])) / 2:.1f}%, in 2" in run.out
    drainage = f"a {float(a['left_nora']):.2f} {float(a['right_nora']):.2f}"
    assert drainage in " ".join(pdf_text(tmp_path / "out" / "cohort.pdf").split())
    errors = stored(tmp_path / "out", "cohort.json")["errors"][0]
    assert (a["method"], b["method"], c["status"]) == ("joint", "cfa", "failed")
    assert float(c["reader_low"]) == 45
    assert float(a["left_tmax_s"]) == stored(tmp_path / "out" / "a")["kidneys"]["left"]["tmax_s"]
    assert (errors["cases"], errors["close"], errors["not_measured"]) == (3, 1, 1)
    assert errors["bland_altman"]["bias"] == pytest.approx(
        (float(a["left_percent"]) + float(b["left_percent"]) - 79.5) / 2
    )
    for words in ["case by case", "28\N{EN DASH}31", "FAROI", "1 of 3", "Bias"]:
        assert words in pdf_text(tmp_path / "out" / "cohort.pdf")

    case = list_cases(tmp_path / "out")[0]
    analysis = load_case(case)
    regions = {"left kidney": np.zeros((64, 64), bool)}
    edited = replace(analysis, result=analyse(analysis.study, regions=regions), regions=regions)
    assert load_case(record_decision(case, "edited", edited)).result.left_percent == 0
    assert [row["left_percent"] for row in table(tmp_path / "out" / "cohort.csv")[:2]] == [a["left_percent"], "0.0"]

    (tmp_path / "cases.csv").write_text(f"id,study,furosemide_s\na,{nm_file},600")
    tracersep("batch", "cases.csv", "--no-report", "--out", "out")
    again = load_case(list_cases(tmp_path / "out")[0]).result
    assert (again.left_percent, again.parameters.furosemide_s) == (0, 600)


def test_a_cohort_says_which_cases_have_disease_outside_the_lungs_that_it_searched(tracersep, in_process, tmp_path):
    for name, spread in {"spread": True, "alone": False}.items():
        phantom = pet_phantom(spread=spread, superior_mm=(-200, 140), spacing_mm=(5, 5, 5))
        write_volume(phantom.scan, tmp_path / f"{name}.nii")
    (tmp_path / "cases.csv").write_text("id,scan\nspread,spread.nii\nalone,alone.nii")
    run = tracersep("batch", "cases.csv", "--units", "SUVbw", "--out", "out")
    spread, alone = table(tmp_path / "out" / "cohort.csv")
    assert (spread["suspicious"], alone["suspicious"]) == ("2", "0")
    assert "Total lesion volume (lung only): median" in run.out
    assert "not counted: spread.\n" in run.out
    report = " ".join(pdf_text(tmp_path / "out" / "cohort.pdf").split())
    assert f"spread lung only 1 {float(spread['volume_ml']):.1f}" in report
