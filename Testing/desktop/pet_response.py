"""Response between two DICOM studies, in desktop Slicer."""

import io
import json
from contextlib import redirect_stderr

import numpy as np
import slicer

from Testing.desktop.pet import MODULE, rows
from Testing.pet.response.patient import LEFT, RIGHT, later, lesion, save_dicom
from tracersep.cli import main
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


def flow_batch(desktop):
    first = save_dicom(desktop.folder / "first", 0, [lesion(RIGHT, 10, 25), lesion(LEFT, 6)])
    loop = [lesion((-85 + 10 * n, 45, -262), 9, 6) for n in range(-2, 3)]
    second = save_dicom(desktop.folder / "second", 1, [lesion(RIGHT, 5, 15), lesion(NEW, 5, 5), *loop])
    (desktop.folder / "cases.csv").write_text(f"id,baseline,followup\na,{first},{second}\nb,{first},{second}\n")
    desktop.chosen_path = out = desktop.folder / "cohort"
    with redirect_stderr(io.StringIO()):  # Slicer logs its progress as an error
        main(["batch", str(desktop.folder / "cases.csv"), "--out", str(out), "--no-report", "--jobs", "1"])
    widget = desktop.module(MODULE)
    ui, batch = widget.ui, widget.batch
    ui.batchSection.collapsed = False
    desktop.click(batch.open_button)
    assert ui.responseLabel.text.startswith("PMD")
    desktop.picture("pet-response-batch")
    desktop.assert_in_view(batch.accept_button, ui.responseLabel, ui.pairTable, ui.correctionBox)
    desktop.click_cell(ui.pairTable, 2)
    desktop.choose(ui.correctionBox, "It is no lesion")
    assert ui.responseLabel.text.startswith("PMR")
    desktop.click_cell(ui.pairTable, [row[3] for row in rows(ui.pairTable)].index("not counted"))
    desktop.picture("pet-response-not-counted")
    desktop.click(batch.accept_button)

    assert ui.responseLabel.text.startswith("PMD")
    desktop.click(batch.edit_button)
    assert slicer.util.selectedModule() == "SegmentEditor"
    desktop.module(MODULE)
    desktop.click(batch.accept_button)
    assert [case.decision for case in batch.cases] == ["edited", "accepted"]
    assert json.loads((out / "cohort.json").read_text())["categories"] == {"CMR": 0, "PMR": 1, "SMD": 0, "PMD": 1}
