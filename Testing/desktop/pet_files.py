"""PET from DICOM and from a batch, in desktop Slicer."""

import csv

import numpy as np

from Testing.desktop.pet import MODULE, assert_routine_in_view, first_lesion, rows
from Testing.fixtures import unpack_batches
from Testing.io import scanner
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
    out = unpack_batches(desktop.folder) / "pet"
    widget = desktop.module(MODULE)
    ui, batch = widget.ui, widget.batch
    if ui.batchSection.collapsed:
        desktop.click(ui.batchSection)
    desktop.chosen_path = out
    desktop.click(batch.open_button)
    desktop.choose(batch.case_box, "edited: edited")
    assert rows(ui.lesionTable)[0][2] == "17.2"
    desktop.assert_in_view(batch.accept_button, ui.lesionTable, ui.boundarySlider, ui.editButton)
    desktop.picture("pet-batch")
    desktop.click(batch.exclude_button)
    desktop.click(batch.next_button)
    desktop.click(batch.accept_button)
    with (out / "cohort.csv").open(newline="") as file:
        decisions = {row["id"]: row["decision"] for row in csv.DictReader(file)}
    assert (decisions["edited"], decisions["excluded"]) == ("excluded", "accepted")
