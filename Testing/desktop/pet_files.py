"""PET from DICOM and from a batch, in desktop Slicer."""

import csv

import numpy as np

from Testing.desktop.pet import MODULE, assert_routine_in_view, first_lesion, rows
from Testing.io import scanner
from tracersep.cli import main
from tracersep.io.images import read_volume, write_volume
from tracersep.phantoms.pet import pet_phantom


def chest(seed):
    return pet_phantom(seed, superior_mm=(-140, 140)).scan


def save_patient(folder, seed):
    """Write a chest PET in Bq/mL as a scanner would, and return it in SUV."""
    scan = chest(seed)
    stored = np.round(scan.array[:, ::-1, ::-1] / scanner.suv_factor(3600) / 10).astype(np.int16)
    place = {"spacing": (4.0, 4.0, 4.0), "origin": scan.ijk_to_ras[:3, 3]}
    identity = {"PatientName": f"Phantom^{seed}", "PatientID": str(seed), "StudyInstanceUID": f"2.25.{seed + 1}"}
    scanner.save(scanner.pet(stored, place=place, RescaleSlope=10, number=seed + 1, **identity), folder)
    return scan


def flow_one_dicom_patient_after_another(desktop):
    for seed in (0, 1):
        scan = save_patient(desktop.folder / str(seed), seed)
        desktop.module("DICOM")
        (node,) = desktop.load_dicom(desktop.folder / str(seed))
        widget = desktop.module(MODULE)
        ui = widget.ui
        assert (ui.scanSelector.currentNode(), rows(ui.lesionTable)) == (node, [])
        assert ui.unitsLabel.text.startswith("SUVbw (70.0 kg")
        desktop.click(ui.applyButton)
        assert np.isclose(scan.array, first_lesion(widget).measures.max, atol=0.002).any()
        assert_routine_in_view(desktop, ui)
    desktop.picture("pet-dicom")


def flow_batch(desktop):
    for seed in (0, 1):
        write_volume(chest(seed), desktop.folder / f"{seed}.nii.gz")
    (desktop.folder / "cases.csv").write_text("id,scan\na,0.nii.gz\nb,1.nii.gz\n")
    out = desktop.folder / "out"
    assert main(["batch", str(desktop.folder / "cases.csv"), "--out", str(out), "--jobs", "1", "--no-report"]) == 0
    widget = desktop.module(MODULE)
    ui, batch = widget.ui, widget.batch
    if ui.batchSection.collapsed:
        desktop.click(ui.batchSection)
    desktop.chosen_path = out
    desktop.click(batch.open_button)
    desktop.picture("pet-batch")
    desktop.assert_in_view(batch.accept_button, ui.lesionTable, ui.boundarySlider, ui.editButton)
    desktop.click(ui.boundarySlider)
    desktop.click(ui.resetButton)
    labels = read_volume(out / "a" / "labels.nii.gz")
    assert np.array_equal(widget.logic.result().labels(labels), labels.array)
    desktop.click(batch.accept_button)
    desktop.click(batch.exclude_button)
    with (out / "cohort.csv").open(newline="") as file:
        assert {row["id"]: row["decision"] for row in csv.DictReader(file)} == {"a": "accepted", "b": "excluded"}
