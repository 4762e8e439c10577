"""Reviewing from the command line, and the CT."""

import numpy as np
import pytest

from Testing.cli.conftest import TUMOUR_RAS, small_scan, stored, table
from Testing.io import scanner
from tracersep.io.images import write_volume
from tracersep.io.results.pet import read_pet_result
from tracersep.pet import rebuild_outline
from tracersep.phantoms.pet import pet_phantom

THREE_POINTS = ("--point", *TUMOUR_RAS, "--point", 40, 0, 30, "--point", 40, 0, -36)


def test_lesions_are_rejected_and_tagged_by_place(tracersep, case, tmp_path):
    decisions = ("--reject", 42, 2, -34, "--tag", 40, 0, 30, "Node", "--tag", *TUMOUR_RAS, "primary")
    run = tracersep("pet", case / "pet.nii.gz", *THREE_POINTS, *decisions, "--no-report", "--out", "out")
    result = stored(tmp_path / "out")
    assert {(lesion["tag"], round(lesion["max"])) for lesion in result["lesions"]} == {("primary", 8), ("node", 12)}
    assert result["totals_by_tag"]["node"]["volume_ml"] == pytest.approx(17.2, rel=0.15)
    assert result["totals"]["dmax_mm"] == pytest.approx(np.linalg.norm([70, 12, 38]), abs=1.5)
    assert [(row["label"], row["status"]) for row in table(tmp_path / "out" / "candidates.csv")] == [("3", "rejected")]
    assert "Node: 1 lesion," in run.out


def test_an_accepted_candidate_gets_the_outline_that_a_review_would_make(tracersep, tmp_path):
    scan = pet_phantom(superior_mm=(-140, 140)).scan
    write_volume(scan, tmp_path / "pet.nii")
    tracersep("pet", "pet.nii", "--units", "SUVbw", "--no-report", "--out", "first")
    first = read_pet_result(tmp_path / "first")
    candidate = first.lesions[-1]
    (tmp_path / "cases.csv").write_text(f"id,scan,lesion_accept\na,pet.nii,{' '.join(map(str, candidate.seed_ras))}")
    tracersep("batch", "cases.csv", "--units", "SUVbw", "--no-report", "--jobs", 1, "--out", "out")
    second = read_pet_result(tmp_path / "out" / "a")
    assert len(second.accepted) == len(first.accepted) + 1
    assert second.accepted[-1].mask.array.sum() == rebuild_outline(scan, candidate.recipe).mask().array.sum()


def test_the_exports_ct_is_used_unless_declined(tracersep, tmp_path):
    pixels = (small_scan().array * 500).astype(np.int16)
    hu = np.pad(np.zeros((30, 20, 30), np.int16), ((0, 0), (4, 4), (4, 4)), constant_values=-1000)
    ct = scanner.slices(scanner.uid.CTImageStorage, "CT", hu, spacing=(4.0, 4.0, 4.0), number=7)
    scanner.save([*scanner.pet(pixels, place={"spacing": (4.0, 4.0, 4.0)}), *ct], tmp_path / "export")
    for name, more in {"with": (), "anonymous": ("--anonymous",), "without": ("--no-ct",)}.items():
        tracersep("pet", "export", "--no-report", "--out", name, *more)
    assert stored(tmp_path / "with")["input"]["ct"]["path"] == "export"
    assert stored(tmp_path / "anonymous")["input"]["ct"]["path"] is None
    assert stored(tmp_path / "without")["input"]["ct"] is None
