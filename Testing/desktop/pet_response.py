"""Response between two DICOM studies, in desktop Slicer."""

import json

import numpy as np
import slicer

from Testing.desktop.pet import MODULE, rows
from Testing.pet.response.patient import LEFT, RIGHT, later, lesion, save_dicom
from tracersep.scene import layouts

NEW = (60, -40, -20)


def centre(key, plane="Axial"):
    """Where a view looks, in its scan's own coordinates."""
    logic = layouts.slice_logic(f"TNNMUResponse{key}{plane}")
    world = slicer.util.arrayFromVTKMatrix(logic.GetSliceNode().GetSliceToRAS())[:3, 3]
    shift = logic.GetBackgroundLayer().GetVolumeNode().GetParentTransformNode()
    return world - (slicer.util.arrayFromTransformMatrix(shift)[:3, 3] if shift else 0)


def flow_response(desktop):
    lesions = [lesion(RIGHT, 10, 25), lesion(LEFT, 6)], [lesion(RIGHT, 5, 15), lesion(NEW, 5, 5)]
    widget = desktop.module(MODULE)
    nodes = [desktop.load_dicom(save_dicom(desktop.folder / str(n), n, each))[0] for n, each in enumerate(lesions)]
    ui = widget.ui
    ui.responseSection.collapsed = False
    for selector, node, name in zip((ui.baselineSelector, ui.followupSelector), nodes, ("April", "June"), strict=True):
        node.SetName(name)
        desktop.choose(selector, name)
    desktop.click(ui.assessButton)
    assert ui.responseLabel.text.startswith("PMD")
    assert [row[3] for row in rows(ui.pairTable)] == ["paired", "vanished", "new", "reference", ""]
    desktop.assert_fits()
    desktop.assert_in_view(ui.responseLabel, ui.pairTable, ui.responseExportButton)
    desktop.picture("pet-response")

    desktop.click_cell(ui.pairTable, 1)
    assert np.allclose([centre("baseline"), centre("followup")], [LEFT, later(LEFT)], atol=6)
    before = centre("followup")
    view = slicer.app.layoutManager().sliceWidget("TNNMUResponsebaselineAxial").sliceView()
    view.setFocus()
    desktop.click(view.childAt(view.rect.center()))
    desktop.key("Up")
    assert abs(centre("followup")[2] - before[2]) > 2, "The views are not linked."
    first, second = (
        slicer.util.getNode(f"Response: {name}, SUL").GetDisplayNode() for name in ("baseline", "follow-up")
    )
    first.SetWindowLevelMinMax(0, 8)
    assert second.GetWindow() == 8

    desktop.click_cell(ui.pairTable, 3)
    liver = np.array(widget.logic.response.analysis().response.references[0]["liver"].centre_ras)
    desktop.click_in_slice("TNNMUResponsebaselineAxial", liver, np.add(liver, (0, 8, 0)), np.add(liver, (0, 15, 0)))
    desktop.wait_until(lambda: widget.logic.response["regions"], 5)
    moved = widget.logic.response.analysis().response.references[0]["liver"]
    assert moved.by_hand
    assert np.allclose(moved.centre_ras, np.add(liver, (0, 15, 0)), atol=3)
    desktop.picture("pet-response-liver")

    desktop.click_cell(ui.pairTable, 2)
    desktop.choose(ui.correctionBox, "At baseline it was pair 2")
    assert ui.responseLabel.text.startswith("PMR")
    desktop.reopen()
    desktop.click(ui.assessButton)
    assert [row[3] for row in rows(ui.pairTable)][:2] == ["paired", "paired"]
    desktop.picture("pet-response-reopened")
    desktop.chosen_path = folder = desktop.folder / "response"
    folder.mkdir()
    desktop.click(ui.responseExportButton)
    desktop.read_dialog()
    assert json.loads((folder / "result.json").read_text())["category"] == "PMR"
