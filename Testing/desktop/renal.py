"""The renal tutorial, and what follows from it, with the real widgets."""

import json
from dataclasses import replace

import numpy as np
import slicer
import vtk

from Testing.fixtures import unpack_batches
from tracersep.io.images import write_volume
from tracersep.io.nm_writer import write_nm
from tracersep.phantoms.clinic import clinic_phantom, draw_case
from tracersep.phantoms.renal import RenalPatient, renal_phantom
from tracersep.volume import Volume

NAME = "VBFactorAnalysis"
SMALL = RenalPatient(left_percent=25, matrix=64, phases=((10, 6.0), (60, 20.0)))


def phantom(**changes):
    return renal_phantom(replace(SMALL, **changes), seed=3).study


def analyse_dicom(desktop, study, name="first"):
    (folder := desktop.folder / name).mkdir()
    write_nm(study, folder / "study.dcm")
    desktop.load_dicom(folder)
    widget = desktop.module(NAME)
    desktop.click(widget.ui.applyButton)
    return widget


def table_view():
    node = slicer.mrmlScene.GetSingletonNode("VBFATable", "vtkMRMLTableViewNode")
    return slicer.app.layoutManager().viewWidget(node).tableView()


def left_percent():
    """The table's first figure as the view shows it, or None."""
    model = table_view().model()
    return float(model.data(model.index(0, 1))) if table_view().visible and model.rowCount() else None


def slice_widgets():
    manager = slicer.app.layoutManager()
    return [widget for widget in map(manager.sliceWidget, manager.sliceViewNames()) if widget.visible]


def assert_readable(desktop):
    """The window fits, and each slice view is large enough and shows the whole of its image."""
    desktop.assert_fits()
    for widget in slice_widgets():
        assert min(widget.width, widget.height) > 150, f"{widget.objectName} is {widget.size}."
        if image := widget.sliceLogic().GetBackgroundLayer().GetVolumeNode():
            field_mm = image.GetImageData().GetDimensions()[0] * image.GetSpacing()[0]
            assert 0.95 < min(widget.mrmlSliceNode().GetFieldOfView()[:2]) / field_mm < 1.3, widget.objectName


def assert_reviewable(desktop, ui):
    assert_readable(desktop)
    desktop.assert_in_view(ui.applyButton, ui.summaryLabel, ui.editButton, ui.acceptButton, ui.exportButton)
    assert not table_view().horizontalScrollBar().maximum, "A column of the table is out of view."
    assert not table_view().verticalScrollBar().maximum, "A row of the table is out of view."


def export(desktop, widget, name):
    desktop.chosen_path = folder = desktop.folder / name
    folder.mkdir()
    desktop.click(widget.ui.exportButton)
    assert desktop.read_dialog() == "The results are written."
    return json.loads((folder / "result.json").read_text())


def erase_lower_left_kidney(desktop, widget):
    kidney = widget.logic.regions.mask("left kidney")
    pixels = np.argwhere(kidney.array)
    desktop.click(widget.ui.editButton)
    desktop.paint("VBFAUptake", kidney.to_ras(pixels[-len(pixels) // 6]), diameter_mm=70, effect="Erase")


def wait_for_numbers(desktop, widget):
    desktop.settle(0.6)
    desktop.wait_until(widget.logic.isCurrent)
    return left_percent()


def flow_tutorial(desktop):
    desktop.sample("Simulated renogram")
    widget = desktop.module(NAME)
    ui = widget.ui
    desktop.click(ui.applyButton)
    assert abs(left_percent() - 35) < 5
    assert_reviewable(desktop, ui)
    desktop.picture("renal-review", manual=True)
    for index in reversed(range(ui.pageBox.count)):
        desktop.choose(ui.pageBox, page := ui.pageBox.itemText(index))
        assert_readable(desktop)
        desktop.picture(f"renal-{page.split()[0].lower()}", manual=page == "Factors")
    desktop.click(ui.acceptButton)
    exported = export(desktop, widget, "out")
    assert exported["reviewed"]
    assert round(exported["left_percent"], 1) == left_percent()


def flow_a_duplex_kidney(desktop):
    widget = analyse_dicom(desktop, clinic_phantom(900, draw_case(900, "duplex")).study)
    model = table_view().model()
    assert any("moiety" in model.data(model.index(row, 0)) for row in range(model.rowCount()))
    desktop.picture("renal-duplex")
    assert_reviewable(desktop, widget.ui)


def flow_undo_and_reopen(desktop):
    widget = analyse_dicom(desktop, phantom(motion_mm=(14.0, 0.0), motion_s=300.0))
    automatic = left_percent()
    erase_lower_left_kidney(desktop, widget)
    edited = wait_for_numbers(desktop, widget)
    assert edited < automatic - 2
    desktop.picture("renal-editing")
    desktop.undo()
    assert wait_for_numbers(desktop, widget) == automatic
    desktop.redo()
    assert wait_for_numbers(desktop, widget) == edited

    desktop.module(NAME)
    desktop.click(widget.ui.rightBoxCheckBox)
    edited = wait_for_numbers(desktop, widget)
    desktop.click(widget.ui.acceptButton)
    desktop.reopen()
    assert left_percent() == edited
    assert "Reviewed." in widget.ui.summaryLabel.text
    assert_reviewable(desktop, widget.ui)
    desktop.picture("renal-reopened")
    exported = export(desktop, widget, "out")
    assert (exported["reviewed"], round(exported["left_percent"], 1)) == (True, edited)


def flow_data_tree(desktop):
    widget = analyse_dicom(desktop, phantom())
    for _before_and_after_reopening in range(2):
        tree, path = slicer.mrmlScene.GetSubjectHierarchyNode(), []
        item, children = tree.GetSceneItemID(), vtk.vtkIdList()
        while tree.GetNumberOfItemChildren(item) == 1:
            tree.GetItemChildren(item, children)
            path.append(tree.GetItemLevel(item := children.GetId(0)))
        assert (path[:2], path[3:]) == (["Patient", "Study"], ["Folder"]), (path, tree.GetNumberOfItemChildren(item))
        nodes = slicer.util.getNodesByClass("vtkMRMLStorableNode")
        saved = [node.GetName() for node in nodes if node.GetSaveWithScene() and not node.GetHideFromEditors()]
        assert len([name for name in saved if widget.logic.studyNode.GetName() in name]) == 5, saved
        desktop.reopen()


def flow_every_section_open_with_warnings(desktop):
    widget = analyse_dicom(desktop, phantom(left_percent=0, motion_mm=(30.0, 0.0), motion_s=300.0))
    ui = widget.ui
    desktop.click(ui.acquisitionSection)
    desktop.choose(ui.viewBox, "Anterior")
    desktop.click(ui.applyButton)
    assert ui.warningsLabel.text.count("\n") >= 1
    for section in slicer.util.findChildren(widget.parent, className="ctkCollapsibleButton"):
        if section.objectName.endswith("Section"):
            section.collapsed = False
    desktop.picture("renal-warnings")
    assert_reviewable(desktop, ui)


def flow_a_stack_after_another_patient(desktop):
    widget = analyse_dicom(desktop, phantom())
    study, ui = phantom(left_percent=70), widget.ui
    write_volume(Volume(study.frames[:, 0], np.diag([-1, -1, 1, 1])), desktop.folder / "stack.nrrd")
    stack = slicer.util.loadVolume(str(desktop.folder / "stack.nrrd"))
    desktop.settle()
    assert left_percent() is None
    assert "Left" not in ui.summaryLabel.text
    assert {each.sliceLogic().GetBackgroundLayer().GetVolumeNode() for each in slice_widgets()} == {stack}

    desktop.choose(ui.studySelector, "stack")
    desktop.choose(ui.viewBox, "Posterior")
    for field, text in ((ui.frameTimesEdit, "10x6, 60x20"), (ui.pixelMmEdit, f"{study.pixel_mm[0]:.2f}")):
        assert not ui.applyButton.enabled
        desktop.assert_in_view(field)
        field.insert(text)
    desktop.click(ui.leftBoxCheckBox)
    desktop.picture("renal-box")
    desktop.click(ui.leftBoxCheckBox)
    desktop.click(ui.applyButton)
    assert abs(left_percent() - 70) < 8
    assert_reviewable(desktop, ui)


def flow_batch(desktop):
    out = unpack_batches(desktop.folder) / "renal"
    widget = desktop.module(NAME)
    batch, desktop.chosen_path = widget.batch, out
    widget.ui.batchSection.collapsed = False
    desktop.click(batch.open_button)
    assert left_percent() is not None
    desktop.picture("renal-batch")
    assert_readable(desktop)
    desktop.assert_in_view(batch.accept_button, widget.ui.summaryLabel)
    desktop.click(batch.accept_button)
    assert len(slicer.util.getNodesByClass("vtkMRMLSequenceNode")) == 2
    assert batch.cases[0].decision in ("accepted", "edited")
