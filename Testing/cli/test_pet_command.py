import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest

from Testing.cli.conftest import TUMOUR_RAS, small_scan, stored, table
from Testing.report.test_reports import pages
from Testing.volumes import ball
from tracersep.agreement import dice
from tracersep.cli.pet import _print_rejected
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.io.images import read_volume, write_segmentation, write_volume
from tracersep.io.results.pet import read_pet_result
from tracersep.pet.result import UNSURE
from tracersep.phantoms.pet import pet_phantom

CLICK = ("--point", *TUMOUR_RAS)
BOX = ("--box", -60, -40, -36, 0, 16, 20)
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1" / "pet-result"


def test_a_click_writes_the_promised_files_and_a_summary_with_units(tracersep, case, tmp_path):
    run = tracersep("pet", case / "pet.nii.gz", *CLICK, "--units", "SUVbw", "--reference", case / "first.nii.gz")
    out = tmp_path / "pet-pet"
    result, labels, scan = stored(out), nibabel.load(out / "labels.nii.gz"), nibabel.load(case / "pet.nii.gz")
    inside = labels.get_fdata() == 1
    (lesion,) = result["lesions"]
    assert (result["format"], result["units"], result["parameters"]["points"]) == (1, "SUVbw", [list(TUMOUR_RAS)])
    assert labels.affine == pytest.approx(scan.affine)
    assert lesion["volume_ml"] == pytest.approx(inside.sum() * 0.064)
    assert lesion["max"] == pytest.approx(scan.get_fdata()[inside].max())
    assert result["agreement"][0]["dice"] == dice(inside, nibabel.load(case / "first.nii.gz").get_fdata() > 0) > 0.85
    assert float(table(out / "lesions.csv")[0]["peak"]) == lesion["peak"]
    assert (out / "report.pdf").read_bytes().startswith(b"%PDF")
    assert np.array_equal(read_volume(out / "segmentation.seg.nrrd").array, read_volume(out / "labels.nii.gz").array)
    assert "mL" in run.out
    assert "SUVmax" in run.out


def test_negative_coordinates_parse_in_every_notation(tracersep, case, tmp_path):
    tracersep("pet", "--point", "-3e1", "-12.", "-.8E+1", case / "pet.nii.gz", "--no-report", "--out", "out")
    assert stored(tmp_path / "out")["parameters"]["points"] == [list(TUMOUR_RAS)]
    assert not (tmp_path / "out" / "report.pdf").exists()


@pytest.mark.parametrize(("method", "level"), [("suv2.5", lambda top: 2.5), ("th40", lambda top: 0.4 * top)])
@pytest.mark.parametrize("way", ["box", "region"])
def test_a_threshold_in_a_region_takes_the_tumour_and_not_the_hotter_organs(
    tracersep, case, tmp_path, method, level, way
):
    scan = small_scan()
    lung = ball(scan, 28, TUMOUR_RAS)
    write_volume(lung, tmp_path / "lung.nrrd")
    where = BOX if way == "box" else ("--region", "lung.nrrd")
    tracersep("pet", case / "pet.nii.gz", *where, "--method", method, "--units", "SUV", "--no-report", "--out", "out")
    top = scan.array[lung.array].max()
    tumour = scan.array[lung.array & (scan.array >= level(top))]
    totals = stored(tmp_path / "out")["totals"]
    assert (totals["max"], totals["volume_ml"]) == pytest.approx((top, tumour.size * 0.064))
    assert totals["tlg"] == pytest.approx(tumour.sum() * 0.064, rel=0.01)


def test_without_a_region_the_foci_are_listed_as_candidates(tracersep, tmp_path):
    write_volume(pet_phantom(tumours=(), superior_mm=(-140, 140)).scan, tmp_path / "clean.nii")
    run = tracersep("pet", "clean.nii", "--units", "SUVbw", "--no-report", "--out", "out")
    result = stored(tmp_path / "out")
    assert "No lesion found" in run.out
    assert result["lesions"] == table(tmp_path / "out" / "lesions.csv") == []
    assert not read_volume(tmp_path / "out" / "labels.nii.gz").array.any()
    assert len(table(tmp_path / "out" / "candidates.csv")) == len(result["candidates"])
    assert "candidates.csv" in run.out


def test_negative_voxels_and_nan_padding_are_ordinary(tracersep, case, tmp_path):
    scan = small_scan()
    scan.array[:2], scan.array[:, :, -1] = np.nan, -0.3
    write_volume(scan, tmp_path / "padded.nrrd")
    for name, path in {"padded": "padded.nrrd", "plain": case / "pet.nii.gz"}.items():
        tracersep("pet", path, *CLICK, "--out", name)
    padded, plain = (stored(tmp_path / name)["totals"]["volume_ml"] for name in ("padded", "plain"))
    assert padded == pytest.approx(plain, rel=0.05)


def test_every_method_is_compared_with_every_reader_and_the_readers_with_each_other(tracersep, case, tmp_path):
    readers = ["--reference", case / "first.nii.gz", "--reference", case / "second.nrrd"]
    tracersep("pet", case / "pet.nii.gz", *BOX, "--method", "tnnmu", "--method", "TH50", *readers, "--out", "out")
    assert [(row["test"], row["reference"]) for row in table(tmp_path / "out" / "agreement.csv")] == [
        ("tnnmu", "first"),
        ("tnnmu", "second"),
        ("th50", "first"),
        ("th50", "second"),
        ("first", "second"),
    ]


def test_measure_gives_each_segment_and_joins_one_readers_lesions_for_agreement(tracersep, case, tmp_path):
    scan = small_scan()
    tumour, heart = ball(scan, 14, TUMOUR_RAS), ball(scan, 10, (40, 0, 30))
    write_segmentation([Contour("=1+1", tumour), Contour("heart", heart)], scan, tmp_path / "both.seg.nrrd")
    tracersep("measure", case / "pet.nii.gz", "both.seg.nrrd", case / "first.nii.gz", "--consensus", "--out", "out")
    result = stored(tmp_path / "out")
    contours = {contour["name"]: contour for contour in result["contours"]}
    assert list(contours) == ["=1+1", "heart", "first", "both (joined)", "consensus"]
    assert contours["heart"]["median"] == pytest.approx(np.median(scan.array[heart.array]))
    assert contours["consensus"]["volume_ml"] == pytest.approx(contours["first"]["volume_ml"])
    assert result["agreement"][0]["dice"] == pytest.approx(dice(tumour.array | heart.array, tumour.array))
    assert table(tmp_path / "out" / "contours.csv")[0]["name"] == "'=1+1"

    tracersep("measure", case / "pet.nii.gz", "both.seg.nrrd::heart", "--no-report", "--out", "one")
    assert stored(tmp_path / "one")["contours"] == [contours["heart"]]


def test_readers_files_of_one_name_are_told_apart_by_their_folders(tracersep, case, tmp_path):
    for reader in ("ann", "bob"):
        (tmp_path / reader).mkdir()
        (tmp_path / reader / "mask.nii.gz").write_bytes((case / "first.nii.gz").read_bytes())
    tracersep("measure", case / "pet.nii.gz", "ann/mask.nii.gz", "bob/mask.nii.gz", "--no-report", "--out", "out")
    (pair,) = stored(tmp_path / "out")["agreement"]
    assert (pair["test"], pair["reference"], pair["dice"]) == ("ann/mask", "bob/mask", 1)


def test_overwrite_replaces_the_result_but_not_an_edited_contour(tracersep, case, tmp_path):
    command = ("pet", case / "pet.nii.gz", *CLICK, "--no-report", "--out", ".")
    tracersep(*command)
    (tmp_path / "segmentation.seg.nrrd").write_text("edited")
    assert "--overwrite" in tracersep(*command, status=2).err
    assert "segmentation.new.seg.nrrd" in tracersep(*command, "--method", "th50", "--overwrite").out
    assert (tmp_path / "segmentation.seg.nrrd").read_text() == "edited"
    assert stored(tmp_path)["files"]["segmentation.seg.nrrd"] == "segmentation.new.seg.nrrd"
    assert stored(tmp_path)["parameters"]["method"] == "th50"


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files through setrlimit")
@pytest.mark.parametrize("limit", [100, 5000])
def test_a_disk_that_fills_leaves_no_output(case, tmp_path, limit):
    script = f"import resource as r, tracersep.cli as c; r.setrlimit(r.RLIMIT_FSIZE, [{limit}] * 2); exit(c.main())"
    words = ["pet", case / "pet.nii.gz", *CLICK, "--out", tmp_path / "out"]
    run = subprocess.run([sys.executable, "-B", "-c", script, *map(str, words)], capture_output=True, text=True)
    assert run.returncode == 1
    assert "could not be written" in run.stderr
    assert "Traceback" not in run.stderr
    assert not any(tmp_path.iterdir())


def test_pet_without_a_report_loads_nothing_that_it_does_not_need(case, tmp_path):
    script = "import sys; from tracersep.cli import main; main(); print(*sys.modules)"
    words = ["pet", case / "pet.nii.gz", *CLICK, "--no-report", "--out", tmp_path]
    loaded = subprocess.check_output([sys.executable, "-c", script, *map(str, words)], text=True).split()
    assert "tracersep.pet" in loaded
    assert not {"reportlab", "pydicom", "highdicom", "tracersep.renal", "tracersep.factors", "scipy.stats"} & {*loaded}


def test_the_command_runs_without_zlib_ng_as_in_slicers_python(case, tmp_path):
    script = "import sys; sys.modules['zlib_ng'] = None; from tracersep.cli import main; sys.exit(main())"
    words = ["pet", case / "pet.nii.gz", *CLICK, "--no-report", "--out", tmp_path]
    subprocess.run([sys.executable, "-c", script, *map(str, words)], check=True)
    assert len(read_pet_result(tmp_path).accepted) == 1


def test_a_result_stored_in_format_1_still_opens():
    result = read_pet_result(FORMAT_1)
    tumour, heart = result.lesions
    assert (tumour.status, tumour.tag, tumour.edited, heart.status) == ("accepted", "primary", True, "rejected")
    assert np.array_equal(result.labels(small_scan()) == 1, ball(small_scan(), 14, TUMOUR_RAS).array)
    assert result.totals.volume_ml == pytest.approx(tumour.mask.array.sum() * 0.064)
    assert (result.units, result.parameters.tau) == ("SUVbw", 0.2)


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "result.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"format 2.*Update"):
        read_pet_result(tmp_path)


def test_the_real_lung_tumour_is_outlined_with_no_input(tracersep, public_data, tmp_path):
    lung = public_data / "contoured" / "lung_001"
    tracersep("pet", lung / "pet.nii.gz", "--no-report", "--out", "out")
    assert (
        dice(read_volume(tmp_path / "out" / "labels.nii.gz").array > 0, read_volume(lung / "mask.nii.gz").array > 0)
        >= 0.75
    )


def test_a_real_dicom_series_runs_and_is_compared_with_its_own_rtstruct(tracersep, unzipped, tmp_path):
    folder = unzipped("sts_003-dicom.zip")
    tracersep("pet", folder, "--reference", folder, "--out", "out")
    result = stored(tmp_path / "out")
    assert result["units"] == "SUVbw"
    assert result["agreement"][0]["reference_ml"] > 1


def test_a_reader_who_outlined_a_focus_outside_the_search_is_told_why_the_dice_is_0(tracersep, tmp_path):
    phantom = pet_phantom(spread=True, superior_mm=(-200, 140), spacing_mm=(5, 5, 5))
    in_liver = min(phantom.lesions, key=lambda each: each.mask.corners_ras()[:, 2].mean())
    write_volume(phantom.scan, tmp_path / "pet.nii")
    write_volume(in_liver.mask, tmp_path / "reader.nii")
    run = tracersep("pet", "pet.nii", "--reference", "reader.nii", "--out", "out")
    result = stored(tmp_path / "out")
    (label,) = (each["label"] for each in result["candidates"] if each["site"] == "liver")
    (warning,) = (each for each in result["warnings"] if "lies in reader" in each)
    assert (result["agreement"][0]["dice"], warning.split()[1]) == (0, str(label))
    assert warning in run.out
    assert warning in pages(tmp_path / "out" / "report.pdf")[0]


def test_rejected_foci_that_are_in_doubt_are_counted_apart_from_normal_organs(capsys):
    result = read_pet_result(FORMAT_1)
    tumour, heart = result.lesions
    doubted = replace(tumour, status="rejected", reason=UNSURE, site="neck")
    _print_rejected(result.with_lesions([doubted, *[replace(heart, site="heart")] * 2]))
    assert capsys.readouterr().out.startswith(
        f"Rejected foci to check: 1, with SUVmax up to {tumour.measures.max:.2f}. Taken for normal uptake: 2."
    )
