"""Units and SUV of scans from the DICOM module, exports, and a batch's cases."""

import csv
import gc
import json
import weakref

import numpy as np
import pydicom
import pytest
import slicer
import vtk

from Testing.cli.conftest import TUMOUR_RAS, small_scan, write_case
from Testing.host.proxy import unwrap
from Testing.io import scanner
from Testing.tnnmu_segment.user import move, scene_nodes
from Testing.volumes import ball
from tracersep.agreement import dice
from tracersep.cli import main
from tracersep.contour import Contour, resample_mask
from tracersep.io.contours import read_contours
from tracersep.io.images import read_volume, write_volume
from tracersep.io.pet import read_pet
from tracersep.scene.volumes import add_volume
from tracersep.source import Source
from tracersep.volume import Volume

SCAN = small_scan()
TO_SUV = scanner.suv_factor(3600)


def save_series(host, folder, series, voxels):
    """Add a series to the database, and its node as Slicer's DICOM module makes it.

    That is in the stored units, and under the slight warp that it adds for rounded slice positions.
    """
    for dataset, file in zip(series, sorted(scanner.save(series, folder).iterdir()), strict=True):
        host.dicom_database.files[dataset.SOPInstanceUID] = file
    size, first = float(series[0].PixelSpacing[0]), np.array(series[0].ImagePositionPatient, float)
    ijk_to_ras = np.diag([-size, -size, size, 1])
    ijk_to_ras[:3, 3] = first * (-1, -1, 1)
    node = add_volume(Volume(voxels, ijk_to_ras), folder.name)
    node.SetAttribute("DICOM.instanceUIDs", " ".join(dataset.SOPInstanceUID for dataset in series))
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    displacements = vtk.vtkImageData()
    displacements.SetDimensions(2, 2, len(series))
    displacements.SetOrigin(ijk_to_ras[:3, 3])
    displacements.SetSpacing(size, size, size)
    displacements.AllocateScalars(vtk.VTK_DOUBLE, 3)
    warp.GetTransformFromParent().SetDisplacementGridData(displacements)
    slicer.util.arrayFromGridTransform(warp)[:] = np.arange(len(series))[:, None, None, None] % 3 * (0, 0, 0.04)
    node.SetAndObserveTransformNodeID(warp.GetID())
    return node


def load_pet(user, folder, **changes):
    stored = np.round(SCAN.array[:, ::-1, ::-1] / TO_SUV / 10).astype(np.int16)
    place = {"spacing": (4.0, 4.0, 4.0), "origin": SCAN.ijk_to_ras[:3, 3]}  # it is centred, so LPS starts alike
    series = scanner.pet(stored, place=place, RescaleSlope=10, **changes)
    node = save_series(user.host, folder, series, stored * np.float32(10))
    user.pick("scanSelector", node)
    return node


def tumour(user):
    user.click_at(TUMOUR_RAS)
    (lesion,) = user.logic.result().accepted
    return lesion


def test_one_scan_loaded_four_ways_gives_one_mask_and_always_its_units(user, tmp_path):
    """User report 7."""
    load_pet(user, tmp_path / "bq")
    first = tumour(user)
    assert user.ui.unitsLabel.text == "SUVbw (70.0 kg, 350.0 MBq, 60 min uptake)"
    assert first.measures.max == pytest.approx(8, abs=0.5)

    converted = load_pet(user, tmp_path / "suv")  # as the PET DICOM extension leaves it
    slicer.util.arrayFromVolume(converted)[:] *= TO_SUV
    slicer.util.arrayFromVolumeModified(converted)
    assert tumour(user).measures == first.measures

    coded, units = add_volume(user.logic.scan().volume, "coded"), slicer.vtkCodedEntry()
    units.SetValueSchemeMeaning("{SUVbw}g/ml", "UCUM", "Standardized Uptake Value body weight")
    coded.SetVoxelValueUnits(units)
    user.pick("scanSelector", coded)
    assert (tumour(user).measures, user.ui.unitsLabel.text) == (first.measures, "SUVbw")

    user.pick("scanSelector", add_volume(user.logic.scan().volume.like(user.logic.scan().volume.array * 1024), "plain"))
    assert np.array_equal(tumour(user).mask.array, first.mask.array)
    assert user.ui.lesionTable.horizontalHeaderItem(3).text() == "Max (stored units)"
    user.ui.methodBox.currentText = "suv2.5"
    user.press("applyButton")
    assert "SUV" in user.read_dialog()


def test_a_missing_weight_can_be_typed_in_and_stays_with_its_scan(user, tmp_path):
    """User report 6."""
    first = load_pet(user, tmp_path / "first", PatientWeight=None)
    before = tumour(user).measures
    assert user.ui.unitsLabel.text.startswith("Bq/mL")
    assert "weight" in user.ui.warningLabel.text
    user.press("reviewedBox")
    user.ui.weightBox.value = 70.0
    after = user.logic.result().accepted[0].measures
    assert (after.volume_ml, after.max) == (before.volume_ml, pytest.approx(before.max * TO_SUV))
    assert "typed in: weight" in user.ui.unitsLabel.text
    assert not user.ui.reviewedBox.checked
    user.export(tmp_path / "out")
    assert json.loads((tmp_path / "out" / "result.json").read_text())["input"]["entered_by_hand"] == "weight"

    load_pet(user, tmp_path / "second", PatientWeight=None)
    assert (user.ui.weightBox.value, user.rows()) == (0, [])
    assert user.ui.unitsLabel.text.startswith("Bq/mL")
    user.pick("scanSelector", first)
    assert user.ui.weightBox.value == 70


def test_a_scene_keeps_its_suv_where_the_dicom_files_are_missing(user, tmp_path):
    load_pet(user, tmp_path / "pet")
    before = tumour(user).measures
    user.press("reviewedBox")
    user.host.dicom_database.files.clear()
    user.host.save_and_reopen(tmp_path / "scene.mrb")
    assert user.logic.result().accepted[0].measures.mean == pytest.approx(before.mean)
    assert user.ui.reviewedBox.checked
    assert user.ui.warningLabel.text.count("changed") == 0
    user.ui.weightBox.value = 90.0
    assert "not in the database" in user.ui.applyButton.toolTip


def test_a_volume_that_was_changed_after_loading_is_analysed_as_shown(user, tmp_path):
    node = load_pet(user, tmp_path / "pet")
    slicer.util.arrayFromVolume(node)[:, :, :15] = 0
    slicer.util.arrayFromVolumeModified(node)
    user.host.settle()
    assert user.ui.unitsLabel.text == "unknown"
    assert "changed after it was loaded" in user.ui.warningLabel.text


def test_the_export_is_the_command_lines(user, tmp_path):
    load_pet(user, tmp_path / "pet")
    write_volume(ball(SCAN, 14, TUMOUR_RAS), tmp_path / "reader.nii.gz")
    user.draw(Contour("reader", ball(SCAN, 14, TUMOUR_RAS)))
    user.tick("reader", name="readerTable")
    user.tick("th40", name="methodTable")
    user.press("boxButton")
    box = user.ui.regionSelector.currentNode()
    box.SetCenter(TUMOUR_RAS)
    box.SetSize(58, 58, 58)
    user.press("applyButton")
    user.press("compareButton")
    user.export(tmp_path / "slicer")

    corners = [*np.subtract(TUMOUR_RAS, 29), *np.add(TUMOUR_RAS, 29)]
    words = ["pet", tmp_path / "pet", "--box", *corners, "--reference", tmp_path / "reader.nii.gz"]
    assert (
        main([*map(str, words), "--method", "local-contrast", "--method", "th40", "--out", str(tmp_path / "cli")]) == 0
    )
    ours, theirs = (json.loads((tmp_path / name / "result.json").read_text()) for name in ("slicer", "cli"))
    for key in ("parameters", "lesions", "totals", "agreement", "input", "warnings", "files"):
        assert ours[key] == theirs[key]
    labels = [read_volume(tmp_path / name / "labels.nii.gz").array for name in ("slicer", "cli")]
    assert np.array_equal(*labels)


def test_dicom_objects_cite_the_pet_or_the_ct_through_the_users_transform(user, tmp_path):
    pet = load_pet(user, tmp_path / "pet")
    series = scanner.ct((40, 40, 40), spacing=(2.0, 2.0, 2.0), origin=(-29, -27, -47))
    ct = save_series(user.host, tmp_path / "ct", series, np.full((40, 40, 40), -1000, np.int16))
    user.pick("ctSelector", ct)
    mask = tumour(user).mask
    assert user.logic.lesionNode.GetParentTransformNode() is None  # the brush works under no warp
    move(pet.GetParentTransformNode(), (20, 0, 0))

    user.ui.dicomBox.currentText = "On the PET"
    user.export(tmp_path / "on-pet")
    scan, source = read_pet(tmp_path / "pet")
    (read,) = read_contours(tmp_path / "on-pet" / "segmentation.dcm", scan, source)
    assert np.array_equal(resample_mask(read.mask, scan), resample_mask(mask, scan))

    user.ui.dicomBox.currentText = "On the CT"
    user.export(tmp_path / "on-ct")
    path = tmp_path / "on-ct" / "segmentation.dcm"
    assert pydicom.dcmread(path).ReferencedSeriesSequence[0].SeriesInstanceUID == series[0].SeriesInstanceUID
    (read,) = read_contours(path, scan, Source())
    assert dice(resample_mask(read.mask, SCAN), np.roll(resample_mask(mask, SCAN), 5, axis=2)) == 1

    user.ui.marginBox.value = 5.0
    user.export(tmp_path / "margin")
    plain, grown = (pydicom.dcmread(tmp_path / name / "rtstruct.dcm") for name in ("on-ct", "margin"))
    assert len(grown.StructureSetROISequence) > len(plain.StructureSetROISequence)

    move(ct, (0, 8, 0))
    ct.HardenTransform()
    assert "no longer lies where its files say" in user.export(tmp_path / "hardened")
    assert not (tmp_path / "hardened").exists()


def test_a_scan_that_is_not_dicom_has_no_dicom_export(applied, tmp_path):
    applied.ui.dicomBox.currentText = "On the PET"
    assert "needs the original DICOM series" in applied.export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_batch_is_accepted_edited_and_excluded_case_by_case(user, tmp_path):
    point = " ".join(map(str, TUMOUR_RAS))
    lines = [f"{name},{write_case(tmp_path / name).name}/pet.nii.gz,{name}/first.nii.gz,{point}" for name in "abc"]
    (tmp_path / "cases.csv").write_text("\n".join(["id,scan,reference,point", *lines]))
    assert (
        main(["batch", str(tmp_path / "cases.csv"), "--out", str(tmp_path / "out"), "--jobs", "1", "--no-report"]) == 0
    )
    batch, user.host.chosen_path = user.widget.batch, tmp_path / "out"
    user.host.click(batch.open_button)
    first, node_count = weakref.ref(user.logic.scanNode), len(scene_nodes())
    user.host.click(batch.accept_button)

    assert user.logic.scanNode.GetName() == "b"
    user.host.click(batch.edit_button)
    painted = user.paint(user.host.segment_editor.segment_id, np.add(TUMOUR_RAS, (0, 0, 14)), 8)
    user.host.select_module("TNNMUSegment")
    user.host.click(batch.accept_button)
    user.host.click(batch.exclude_button)

    with (tmp_path / "out" / "cohort.csv").open(newline="") as file:
        decisions = {row["id"]: row["decision"] for row in csv.DictReader(file)}
    assert decisions == {"a": "accepted", "b": "edited", "c": "excluded"}
    batch.case_box.currentIndex = 1
    unwrap(batch.case_box).activated.emit(1)
    assert np.array_equal(user.logic.result().labels(SCAN) > 0, painted)
    assert user.logic.result().accepted[0].edited
    user.logic.resetOutline(next(iter(user.logic.lesions())))
    automatic = read_volume(tmp_path / "out" / "b" / "labels.nii.gz").array
    assert np.array_equal(user.logic.result().labels(SCAN), automatic)
    gc.collect()
    assert (first(), len(scene_nodes())) == (None, node_count)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("space: left-posterior-superior\nspace directions: (4,0,0) (0,4,0) (0,0,-4)\nspace origin: (1,2,3)", ""),
        ('space: LPS\nspace units: "cm" "cm" "cm"\nspace directions: (.4,0,0) (0,.4,0) (0,0,.4)', "misread"),
        ("spacings: 4 4 4", "left and right are unknown"),
        ("content: bare", "voxel size"),
    ],
)
def test_a_file_that_slicer_loaded_is_held_to_its_own_header(user, tmp_path, header, expected):
    sizes = " ".join(map(str, SCAN.array.shape[::-1]))
    head = f"NRRD0004\ntype: float\ndimension: 3\nsizes: {sizes}\nendian: little\nencoding: raw\n{header}\n\n"
    (tmp_path / "pet.nrrd").write_bytes(head.encode() + SCAN.array.astype("<f4").tobytes())
    user.pick("scanSelector", slicer.modules.volumes.logic().AddArchetypeVolume(str(tmp_path / "pet.nrrd"), "pet"))
    assert expected in user.ui.unitsLabel.text + user.ui.warningLabel.text
    assert user.ui.applyButton.enabled == (expected in ("", "left and right are unknown"))


def test_slices_without_values_are_refused_and_left_as_they_are(user):
    voxels = SCAN.array.astype(np.float32)
    voxels[len(voxels) // 2] = np.nan
    user.pick("scanSelector", node := add_volume(SCAN.like(voxels), "gap"))
    assert "without values" in user.ui.applyButton.toolTip
    assert np.isnan(slicer.util.arrayFromVolume(node)).any()
