"""From a loaded scan to lesions: unaided, in a region, and by a click."""

from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk

from Testing.host.proxy import unwrap
from Testing.host.views import click_in_slice, render_3d, render_slice
from Testing.tnnmu_segment.user import LEFT, RIGHT, in_world, move, phantom, scene_nodes, slice_position
from Testing.volumes import ball, restored
from tracersep.agreement import dice
from tracersep.colours import OUTLINE
from tracersep.contour import Contour, resample_mask
from tracersep.io.images import read_volume
from tracersep.pet import candidates, delineate
from tracersep.scene.segments import segment_tag
from tracersep.scene.volumes import add_volume
from tracersep.source import Source


def truth(index):
    return resample_mask(phantom().lesions[index].mask, phantom().scan)


def sides(user):
    return [lesion.measures.side for lesion in user.logic.result().accepted]


def test_a_disabled_button_says_why(user):
    assert not user.ui.applyButton.enabled
    assert user.ui.applyButton.toolTip == "Choose a PET scan."
    add_volume(phantom().scan, "chest")
    user.host.settle()
    assert user.ui.applyButton.enabled
    assert not user.ui.exportButton.enabled
    assert "Press Apply" in user.ui.exportButton.toolTip


def test_one_press_gives_the_cores_lesions_and_shows_the_first(applied):
    expected = delineate(phantom().scan)
    result = applied.logic.result()
    assert [(each.label, each.status, each.reason) for each in result.lesions] == [
        (each.label, each.status, each.reason) for each in expected.lesions
    ]
    assert np.array_equal(result.labels(phantom().scan), expected.labels(phantom().scan))
    assert (result.totals, result.warnings) == (expected.totals, expected.warnings)
    assert applied.rows()[0][:3] == [
        "Lesion 1",
        expected.accepted[0].site,
        f"{expected.accepted[0].measures.volume_ml:.1f}",
    ]
    assert "heart" in applied.rows()[applied.row_of("Normal")][-1]
    assert np.allclose(slice_position(), expected.accepted[0].seed_ras)
    assert dice(in_world(applied.logic.lesionNode, applied.lesion("right")[0]), truth(0)) > 0.8


def test_the_views_draw_the_outline_and_its_surface_in_the_mip(applied):
    outline = np.abs(render_slice("Red") - 255 * np.array(OUTLINE)).max(axis=-1) < 10
    assert outline.sum() > 50
    mip = render_3d("TNNMUMip").astype(int)
    surface = mip[..., 0] - mip[..., 2] > 30
    assert (
        surface[:, :200].sum() > surface[:, 200:].sum() > 50
    )  # from the front, the larger, right tumour is on the left
    assert (mip.max(axis=-1) < 120).sum() > 200  # the heart


def test_segments_carry_terminology_and_the_algorithm(applied):
    segment = applied.logic.review().segment(applied.lesion("right")[0])
    assert "SCT^4147007^Mass" in segment.GetTerminology()
    assert segment_tag(segment, "DICOM.SegmentAlgorithmType") == "AUTOMATIC"
    assert segment_tag(segment, "DICOM.SegmentAlgorithmName").endswith("local-contrast")


def test_a_ct_is_fused_under_the_pet_and_refused_as_one(user):
    scan = phantom().scan
    ct = add_volume(scan.like(np.where(scan.array > 0.1, 30, -1000).astype(np.int16)), "ct")
    pet = add_volume(scan, "pet")
    user.host.settle()
    user.press("applyButton")
    layers = slicer.app.layoutManager().sliceWidget("Green").mrmlSliceCompositeNode()
    assert (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()) == (ct.GetID(), pet.GetID())
    assert "PET" in pet.GetDisplayNode().GetColorNode().GetName()
    user.pick("scanSelector", ct)
    assert "is a CT" in user.ui.applyButton.toolTip


@pytest.mark.parametrize("degrees", [0, 30])
def test_a_box_limits_the_search_however_it_is_turned(user, pet, degrees):
    slicer.vtkMRMLSliceNode.JumpAllSlices(slicer.mrmlScene, *LEFT)
    user.press("boxButton")
    box, turn = user.ui.regionSelector.currentNode(), vtk.vtkTransform()
    assert tuple(box.GetCenter()) == LEFT
    box.SetSize(60, 60, 60)
    turn.Translate(LEFT)
    turn.RotateZ(degrees)
    box.GetObjectToNodeMatrix().DeepCopy(turn.GetMatrix())
    user.press("applyButton")
    assert sides(user) == ["left"]
    assert user.logic.result().search == ("region" if degrees else "box")


def test_a_segment_limits_the_search(user, pet):
    node, _ = user.draw(Contour("left", ball(phantom().scan, 35, LEFT)))
    user.draw(Contour("right", ball(phantom().scan, 40, RIGHT)), node)
    user.pick("regionSelector", node)
    user.ui.segmentBox.currentIndex = 1
    user.press("applyButton")
    assert sides(user) == ["right"]


def test_a_deleted_box_or_scan_is_not_replaced_by_its_neighbour(user, pet):
    for _ in range(2):
        user.press("boxButton")
        add_volume(phantom().scan, "another patient")
    for selector in (user.ui.regionSelector, user.ui.scanSelector):
        slicer.mrmlScene.RemoveNode(selector.currentNode())
        user.host.settle()
        assert selector.currentNode() is None


def test_a_click_adds_a_lesion_once(user, pet):
    user.click_at(LEFT)
    user.click_at(RIGHT)
    user.click_at(np.add(RIGHT, 4))
    assert sides(user) == ["left", "right"]
    assert "chosen lesions only" in user.ui.summaryLabel.text
    assert slicer.util.getNodesByClass("vtkMRMLMarkupsNode") == []
    user.press("applyButton")
    assert sides(user) == ["left", "right"]
    assert "lung only" in user.ui.summaryLabel.text


def test_a_click_on_nothing_says_so_and_leaves_nothing(user, pet):
    before = scene_nodes()
    user.click_at((-190, 120, 0))
    assert user.read_dialog()
    assert scene_nodes() == before


@pytest.mark.parametrize("how", ["button", "key", "mouse mode"])
def test_a_click_to_add_can_be_called_off(user, pet, how):
    user.press("addButton")
    view = unwrap(slicer.app.layoutManager().sliceWidget("Red").sliceView())
    assert (user.ui.addButton.text, view.pointer.name) == ("Click in a slice", "CrossCursor")
    if how == "button":
        user.press("addButton")
    elif how == "key":
        user.host.press_key("Esc")
    else:
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        interaction.SetCurrentInteractionMode(interaction.AdjustWindowLevel)
    user.host.settle()
    click_in_slice("Red", RIGHT)
    user.host.settle()
    assert (user.ui.addButton.text, view.pointer.name, user.rows()) == ("Click to add", "ArrowCursor", [])


def test_lesions_lie_on_a_scan_that_is_stored_otherwise_and_transformed(user):
    node = add_volume(restored(phantom().scan, (2, 0, 1), (True, False, True)), "turned")
    move(node, (0, 0, -40))
    user.host.settle()
    user.click_at(np.add(RIGHT, (0, 0, -40)))
    segment_id, lesion = user.lesion("right")
    assert dice(in_world(user.logic.lesionNode, segment_id), np.roll(truth(0), -10, axis=0)) > 0.8
    assert np.allclose(slice_position(), np.add(lesion.seed_ras, (0, 0, -40)))


def test_lesions_go_with_their_scan_when_it_is_registered_and_hardened(applied, pet):
    before = applied.logic.result().totals
    move(pet, (20, 0, 0))
    applied.host.settle()
    assert applied.logic.lesionNode.GetParentTransformNode() is pet.GetParentTransformNode()
    pet.HardenTransform()
    applied.host.settle()
    assert applied.logic.result().totals.max == before.max
    assert [lesion.label for lesion in applied.logic.result().lesions if lesion.edited] == []
    applied.press("applyButton")
    assert applied.logic.result().totals.volume_ml == pytest.approx(before.volume_ml)
    assert not any(lesion.edited for lesion in applied.logic.result().lesions)


def test_cancel_leaves_the_scene_as_it_was(user, pet):
    before = scene_nodes()
    with user.host.cancelling():
        user.press("applyButton")
    assert scene_nodes() == before
    user.press("applyButton")
    rows, before = user.rows(), scene_nodes()
    user.ui.methodBox.currentText = "th50"
    with user.host.cancelling():
        user.press("applyButton")
    assert (user.rows(), scene_nodes()) == (rows, before)


def test_a_failure_after_the_search_leaves_the_scene_as_it_was(user, pet, monkeypatch):
    monkeypatch.setattr("TNNMUSegmentLib.Mip._faceFront", lambda *_: 1 / 0)
    before = scene_nodes()
    user.press("applyButton")
    assert "division by zero" in user.read_dialog()
    assert scene_nodes() == before
    assert user.rows() == []


def test_closing_the_scene_empties_the_panel(applied):
    applied.press("addButton")
    slicer.mrmlScene.Clear()
    applied.host.settle()
    assert applied.rows() == []
    assert applied.ui.summaryLabel.text == ""
    assert not applied.ui.applyButton.enabled
    for kind in ("Volume", "Segmentation", "Markups", "VolumeProperty"):
        assert slicer.util.getNodesByClass(f"vtkMRML{kind}Node") == []


def test_the_modules_own_test_passes_on_its_sample_data(user):
    user.host.samples["Simulated FDG PET"]()
    assert user.ui.unitsLabel.text == "SUVbw"
    from TNNMUSegment import TNNMUSegmentTest

    TNNMUSegmentTest().runTest()


def test_apply_outlines_a_real_lung_tumour(user, public_data):
    scan, mask = (read_volume(public_data / "contoured" / "lung_001" / f"{name}.nii.gz") for name in ("pet", "mask"))
    add_volume(scan, "lung")
    user.host.settle()
    user.press("applyButton")
    assert dice(user.logic.result().labels(scan) > 0, resample_mask(mask, scan)) >= 0.75


def test_the_logic_needs_no_window(user, monkeypatch, capsys):
    """The tutorial's script, and the views that it could ask for, as under Slicer's --no-main-window."""
    monkeypatch.setattr(type(unwrap(slicer.app)), "layoutManager", lambda _: None)
    tutorial = (Path(__file__).parents[2] / "docs" / "tutorial-pet.md").read_text(encoding="utf-8")
    names = {}
    exec(tutorial.partition("```python\n")[2].partition("```")[0], names)
    assert "1 lesion" in capsys.readouterr().out
    logic = names["logic"]
    logic.showReview()
    logic.showComponents(names["segmentId"])
    logic.comparison.show()
    assert logic.result().accepted[0].tag == "primary"


def test_the_body_search_accepts_and_tags_what_the_lung_search_lists(user):
    user.host.samples["Simulated FDG PET"]()
    user.ui.normalBox.checked = False
    user.press("applyButton")
    assert user.ui.summaryLabel.text.endswith("Suspicious foci elsewhere: 2.")
    folded = user.rows()
    user.ui.normalBox.checked = True
    assert {"brain", "bladder"} <= {row[1] for row in user.rows()} - {row[1] for row in folded}

    user.ui.searchBox.currentText = "Body"
    user.press("applyButton")
    assert sorted(user.logic.result().totals_by_tag) == ["metastasis", "node", "primary"]
    assert "Node: " in user.ui.detailsLabel.text
    assert user.logic.reviewedCase().ct.units == "HU"

    user.ui.searchBox.currentText = "Lungs"
    user.press("applyButton")
    assert user.rows()[:3] == folded[:3]  # the search's tags were not the reviewer's


def test_the_anatomy_is_kept_between_clicks_until_the_ct_moves(user, monkeypatch):
    logic, cts, map_anatomy = user.logic, [], candidates.map_anatomy
    monkeypatch.setattr(candidates, "map_anatomy", lambda scan, ct: cts.append(ct) or map_anatomy(scan, ct))
    logic._addStudy(phantom().scan, Source(), [], "chest", phantom().ct)
    seed = logic.apply().accepted[0].seed_ras
    logic.addLesion(seed)
    assert len(cts) == 1
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(shift, np.eye(4) + 4 * np.eye(4, k=3))
    logic.settings.node("ct").SetAndObserveTransformNodeID(shift.GetID())
    logic.addLesion(seed)
    assert cts[1].ijk_to_ras[0, 3] - cts[0].ijk_to_ras[0, 3] == pytest.approx(4)
