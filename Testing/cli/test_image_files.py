"""Image files that lack something, through the commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from Testing.volumes import ball, grid
from tracersep.contour import Contour
from tracersep.io.images import read_image, write_segmentation, write_volume

GRID = grid((12, 60, 100), (4, 4, 4))
LESION = ball(GRID, 14, (60, 0, 0))
SCAN = GRID.like(np.float32(ball(GRID, 110).array + 7 * LESION.array))
LESION_ML = LESION.array.sum() * 0.064


def stored(folder):
    return json.loads(Path(folder, "result.json").read_bytes())


def test_a_bare_scan_gets_volumes_and_sides_only_as_its_geometry_is_given(tracersep):
    for name, volume in {"pet.mha": SCAN, "mask.mha": LESION}.items():
        sitk.WriteImage(sitk.GetImageFromArray(np.float32(volume.array)), name)
    command = "measure", "pet.mha", "mask.mha", "--no-report", "--overwrite", "--out", "out"
    assert "Give the voxel size" in tracersep(*command, status=2).err
    for orientation, side in [((), None), (("--orientation", "RAS"), "right"), (("--orientation", "LAS"), "left")]:
        tracersep(*command, "--voxel-mm", 4, 4, 4, *orientation)
        (contour,) = stored("out")["contours"]
        assert (contour["volume_ml"], contour["mean"], contour["side"]) == (pytest.approx(LESION_ML), 8, side)


def test_a_case_list_gives_the_geometry_and_a_batch_notices_new_data_behind_a_header(tracersep, in_process):
    Path("cases.csv").write_text(
        "case,scan,voxel_mm,scan_orientation,point,method\na,pet.mhd,4 4 4,RAS,260 118 22,th40\n"
    )
    for uptake in (1, 2):
        sitk.WriteImage(sitk.GetImageFromArray(uptake * SCAN.array), "pet.mhd")
        Path("pet.raw").replace("voxels.bin")
        Path("pet.mhd").write_text(Path("pet.mhd").read_text().replace("pet.raw", "voxels.bin"))
        tracersep("batch", "cases.csv", "--out", "out", "--no-report")
        (lesion,) = stored(next(Path("out").rglob("labels.nii.gz")).parent)["lesions"]
        assert (lesion["volume_ml"], lesion["max"], lesion["side"]) == (pytest.approx(LESION_ML), 8 * uptake, "right")


def test_a_marker_smaller_than_a_voxel_is_named_and_the_rest_is_measured(tracersep):
    fine = grid((32, 32, 32), (1, 1, 1), (60.5, 0.5, 0.5))
    marker = Contour("Marker", ball(fine, 0.4, (60, 0, 0)))
    write_volume(SCAN, "pet.nii")
    write_segmentation([Contour("GTV", ball(fine, 14, (60, 0, 0))), marker], fine, "both.seg.nrrd")
    tracersep("measure", "pet.nii", "both.seg.nrrd", "--out", "out")
    volumes = {each["name"]: each["volume_ml"] for each in stored("out")["contours"]}
    assert (volumes["GTV"], "Marker" in volumes) == (pytest.approx(4 / 3 * np.pi * 1.4**3, rel=0.01), False)
    assert any(warning.startswith("Marker is not measured") for warning in stored("out")["warnings"])
    assert "holds no voxel" in tracersep("measure", "pet.nii", "both.seg.nrrd::Marker", status=2).err


@pytest.mark.parametrize("encoding", ["cp437", "cp1252"])
def test_a_run_under_any_name_finishes_on_a_console_that_cannot_show_it(tmp_path, encoding):
    folder = tmp_path / "Müller" / "王"
    folder.mkdir(parents=True)
    write_volume(SCAN, folder / "王.nii.gz")
    write_volume(LESION, folder / "肺.nrrd")
    command = [sys.executable, "-m", "tracersep", "measure", "王.nii.gz", "肺.nrrd", "--no-report", "--out", "结果"]
    environment = os.environ | {"PYTHONIOENCODING": encoding, "TMPDIR": str(folder.parent)}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    assert (run.returncode, run.stderr) == (0, b"")
    assert [(each["name"], each["mean"]) for each in stored(folder / "结果")["contours"]] == [("肺", 8)]
    assert read_image(folder / "结果" / "contours.seg.nrrd").fields["Segment0_Name"] == "肺"


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has drives")
def test_a_missing_output_drive_is_named(tracersep):
    drive = next(f"{letter}:" for letter in "QRSTUV" if not Path(f"{letter}:/").exists())
    write_volume(SCAN, "pet.nii")
    Path("cases.csv").write_text("id,scan\na,pet.nii")
    for command in (("pet", "pet.nii"), ("batch", "cases.csv"), ("demo",)):
        assert f"The drive {drive}" in tracersep(*command, "--out", f"{drive}/results", status=2).err
