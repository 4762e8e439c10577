"""Flows that cross the two modules, and those that concern the extension as a whole."""

import sys
from pathlib import Path

import numpy as np
import slicer
from pydicom.uid import generate_uid
from scipy.ndimage import gaussian_filter

from Testing.desktop.user import MODULES
from Testing.io import scanner
from tracersep.io.nm_writer import write_nm
from tracersep.phantoms.pet import FIELD_RAS_MM, pet_phantom
from tracersep.phantoms.renal import RenalPatient, renal_phantom

PET, RENAL = MODULES
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def load_pet(desktop, seed, name, superior_mm=(-140, 140)):
    """Load a patient's PET/CT from DICOM, and return the PET's node and the tumour's true volume in mL."""
    phantom = pet_phantom(seed, superior_mm=superior_mm)
    suv = phantom.scan.array[:, ::-1, ::-1]  # the phantom's axes are RAS
    lungs = phantom.lungs.array[:, ::-1, ::-1] & (suv < 2.5)
    hounsfield = gaussian_filter(np.select([lungs, suv > 0.2], [-800.0, 40.0], -1000.0), 0.5)
    place = {"spacing": (4.0, 4.0, 4.0), "origin": (-2 * suv.shape[2], -2 * suv.shape[1], superior_mm[0])}
    pet = scanner.pet(np.rint(suv / scanner.suv_factor(3600) / 10).astype(np.int16), place=place, RescaleSlope=10)
    ct = [
        scanner.change(image, PixelData=plane.astype("<i2").tobytes())
        for image, plane in zip(scanner.ct(suv.shape, **place), hounsfield, strict=True)
    ]
    patient = {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": name,
        "PatientID": str(seed),
        "StudyDescription": "Simulated",
    }
    patient |= {"StudyInstanceUID": generate_uid(), "FrameOfReferenceUID": generate_uid()}
    for label, series in {"PET": pet, "CT": ct}.items():
        facts = {"SeriesInstanceUID": generate_uid(), "SeriesDescription": f"Simulated {label}", **patient}
        scanner.save([scanner.change(image, **facts) for image in series], desktop.folder / name / label)
    (node,) = (node for node in desktop.load_dicom(desktop.folder / name, browser=True) if "PET" in node.GetName())
    return node, phantom.lesions[0].mask.array.sum() * phantom.lesions[0].mask.voxel_ml


def load_renogram(desktop, left_percent):
    folder = desktop.folder / f"renal {left_percent}"
    folder.mkdir()
    write_nm(renal_phantom(RenalPatient(left_percent=left_percent, matrix=64)).study, folder / "study.dcm")
    desktop.load_dicom(folder, browser=True)


def apply(desktop, module):
    widget = desktop.module(module)
    desktop.click(widget.ui.applyButton)
    return widget


def node_ids():
    return {node.GetID() for node in slicer.mrmlScene.GetNodes() if not node.GetSingletonTag()}


def on_screen():
    """Return the images, outlines, charts and tables that the views in the layout show."""
    layout, shown = slicer.app.layoutManager(), []
    views = [view for view in slicer.util.getNodesByClass("vtkMRMLAbstractViewNode") if view.IsMappedInLayout()]
    for view in views:
        if view.IsA("vtkMRMLSliceNode"):
            logic = layout.sliceWidget(view.GetLayoutName()).sliceLogic()
            shown += [logic.GetBackgroundLayer().GetVolumeNode(), logic.GetForegroundLayer().GetVolumeNode()]
        elif view.IsA("vtkMRMLPlotViewNode"):
            shown.append(view.GetPlotChartNode())
        elif view.IsA("vtkMRMLTableViewNode"):
            shown.append(view.GetTableNode())
        elif view.IsA("vtkMRMLViewNode"):
            shown.append(view.GetNodeReference("TracerSep.scan"))  # its MIP
        if view.IsA("vtkMRMLViewNode") or view.IsA("vtkMRMLSliceNode"):
            displays = slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode")
            shown += [each.GetDisplayableNode() for each in displays if each.GetVisibility(view.GetID())]
    return [node for node in shown if node]


def assert_shows_none_of(earlier):
    shown = on_screen()
    assert shown, "The views are empty."
    stale = {node.GetName() for node in shown if node.GetID() in earlier}
    assert not stale, f"The last patient is still on screen: {stale}"


def assert_no_view_is_blank():
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        if view.IsMappedInLayout():
            layer = slicer.app.layoutManager().sliceWidget(view.GetLayoutName()).sliceLogic().GetBackgroundLayer()
            lowest, highest = layer.GetReslice().GetOutput().GetScalarRange()
            assert highest > lowest, f"{view.GetName()} shows no image."
            assert min(view.GetFieldOfView()[:2]) > 50, f"{view.GetName()} shows {view.GetFieldOfView()} mm."


def left_percent(renal):
    return float(renal.ui.summaryLabel.text.partition("%")[0].split()[-1])


def flow_one_patient_after_another(desktop):
    """Alternate between the modules with a new patient each time, and never close the scene."""
    for seed, left in ((1, 30), (2, 60)):
        earlier = node_ids()
        load_renogram(desktop, left)
        desktop.module(RENAL)
        assert_shows_none_of(earlier)
        renal = apply(desktop, RENAL)
        desktop.picture(f"renogram-{seed}")
        assert abs(left_percent(renal) - left) < 3
        assert_shows_none_of(earlier)
        assert_no_view_is_blank()
        desktop.assert_fits()

        earlier = node_ids()
        node, true_ml = load_pet(desktop, seed, f"Phantom^{seed}")
        pet = desktop.module(PET)
        desktop.picture(f"pet-{seed}-loaded")
        assert pet.ui.scanSelector.currentNode() is node
        assert pet.ui.lesionTable.rowCount == 0
        assert_shows_none_of(earlier)
        apply(desktop, PET)
        desktop.picture(f"pet-{seed}")
        assert abs(pet.logic.result().totals.volume_ml / true_ml - 1) < 0.3
        assert_shows_none_of(earlier)
        assert_no_view_is_blank()
        desktop.assert_fits()


def flow_one_scene_holds_both_results(desktop):
    load_renogram(desktop, 30)
    renal = apply(desktop, RENAL)
    renal_nodes = node_ids()
    load_pet(desktop, 1, "Phantom^1")
    pet = apply(desktop, PET)
    pet_nodes, summary = node_ids() - renal_nodes, pet.ui.summaryLabel.text
    for _ in ("as analysed", "reopened"):
        desktop.module(RENAL)
        desktop.choose(renal.ui.pageBox, "Renogram")
        desktop.picture("both-renal")
        assert abs(left_percent(renal) - 30) < 3
        assert_shows_none_of(pet_nodes)
        desktop.module(PET)
        desktop.picture("both-pet")
        assert pet.ui.summaryLabel.text == summary
        assert_shows_none_of(renal_nodes)
        desktop.reopen()


def flow_an_arabic_name_reaches_the_report(desktop):
    load_pet(desktop, 1, "السلامي^محمد")
    pet = apply(desktop, PET)
    desktop.chosen_path = desktop.folder
    desktop.click(pet.ui.exportButton)
    desktop.read_dialog()
    assert b"/FontFile2" in (desktop.folder / "report.pdf").read_bytes(), "The report carries no font of the system's."


def flow_pet_scene_of_format_1(desktop):
    desktop.open_scene(FORMAT_1 / "pet.mrb")
    pet = desktop.module(PET)
    for name in ("opened", "saved-again"):
        desktop.picture(f"format-1-pet-{name}")
        assert "5 lesions, 82.6 mL" in pet.ui.summaryLabel.text
        assert pet.ui.reviewedBox.checked
        assert pet.logic.scanNode in on_screen()
        assert pet.logic.lesionNode in on_screen()
        assert pet.logic.lesionNode.GetDisplayNode().GetSegmentVisibility(next(iter(pet.logic.lesions())))
        desktop.reopen()


def flow_renal_scene_of_format_1(desktop):
    desktop.open_scene(FORMAT_1 / "renal.mrb")
    # Slicer's parser says this of the views that version 0.1 saved, before any module sees them.
    assert all("preset name: Reformat" in fault for fault in desktop.log.new_faults())
    renal = desktop.module(RENAL)
    for name in ("opened", "saved-again"):
        desktop.picture(f"format-1-renal-{name}")
        assert left_percent(renal) == 26.5
        assert any(node.IsA("vtkMRMLPlotChartNode") for node in on_screen())
        desktop.reopen()


def flow_reload_and_test(desktop):
    """Do what Slicer's Reload and Test button does."""
    for module in MODULES:
        desktop.module(module)
        slicer.util.reloadScriptedModule(module)
        getattr(sys.modules[module], f"{module}Test")().runTest()


def flow_overview(desktop):
    """Draw the README's picture."""
    load_pet(desktop, 0, "Phantom^0", FIELD_RAS_MM[2])
    apply(desktop, PET)
    desktop.picture("overview", manual=True)
