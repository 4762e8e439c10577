"""Ticks, tags, the boundary and edits, and that neither a rerun nor saving the scene loses them."""

import json

import numpy as np
import pytest
import qt
import slicer

from Testing.tnnmu_segment.user import LEFT, RIGHT, in_world, phantom, slice_position
from tracersep.contour import resample_mask
from tracersep.io.images import read_volume
from tracersep.pet import delineate, rebuild_outline
from tracersep.phantoms.pet import pet_phantom
from tracersep.scene import layouts
from tracersep.scene.segments import segment_tag
from tracersep.source import Source

BESIDE_RIGHT = np.add(RIGHT, (0, 0, 22))


@pytest.fixture(params=["apart", "shared"])
def labelmaps(request, monkeypatch):
    """With few lesions, and as with many."""
    if request.param == "shared":
        monkeypatch.setattr("tracersep.scene.labelmaps.MANY_SEGMENTS", 1)


def test_a_row_jumps_to_its_lesion_and_draws_a_rejected_one(applied):
    heart_id, heart = next((key, each) for key, each in applied.logic.lesions().items() if "heart" in each.reason)
    display = applied.logic.lesionNode.GetDisplayNode()
    assert not display.GetSegmentVisibility(heart_id)
    applied.select("heart")
    assert np.allclose(slice_position(), heart.seed_ras)
    assert display.GetSegmentVisibility(heart_id)


def test_with_clear_lungs_apply_jumps_to_the_first_suspicious_focus(user):
    from TNNMUSegmentLib.Scans import addScan

    scan = pet_phantom(tumours=(), superior_mm=(-170, 140), spread=True).scan
    user.pick("scanSelector", addScan(scan, Source(), "chest"))
    user.press("applyButton")
    result = user.logic.result()
    assert not result.accepted
    assert np.allclose(slice_position(), result.suspicious[0].seed_ras)
    assert user.ui.lesionTable.currentRow() == 0


def test_ticks_change_the_totals_and_their_scope(applied):
    right = applied.lesion("right")[1].measures
    applied.tick(f"Lesion {applied.lesion('left')[1].label}", False)
    assert applied.ui.summaryLabel.text.startswith(f"1 lesion, {right.volume_ml:.1f} mL (lung only).")
    applied.tick("heart")
    assert applied.ui.summaryLabel.text.startswith("2 lesions")
    assert "lung only" not in applied.ui.summaryLabel.text


def test_a_tick_renumbers_nothing_and_the_export_keeps_the_tables_numbers(applied, tmp_path):
    before, heart = applied.rows(), applied.row_of("heart")
    applied.tick("Lesion 1", False)
    applied.tick("heart")
    names = [row[0] for row in before]
    names[0], names[heart] = "Rejected 1", f"Lesion {heart + 1}"
    assert [row[0] for row in applied.rows()] == names
    applied.export(tmp_path)
    assert [each["label"] for each in json.loads((tmp_path / "result.json").read_text())["lesions"]] == [2, heart + 1]
    assert np.unique(read_volume(tmp_path / "labels.nii.gz").array).tolist() == [0, 2, heart + 1]


def test_keys_step_through_the_table_and_decide(applied):
    def state():
        lesions = list(applied.logic.lesions().values())
        row = applied.widget.lesionPanel.table.selectedRow
        assert np.allclose(slice_position(), lesions[row].seed_ras)
        return row, [each.status == "accepted" for each in lesions[:2]]

    steps = [("P", 0, [1, 1]), ("N", 1, [1, 1]), ("P", 0, [1, 1]), ("X", 1, [0, 1]), ("P", 0, [0, 1]), ("A", 1, [1, 1])]
    for key, row, ticks in steps:
        applied.host.press_key(key)
        assert state() == (row, ticks)
    applied.press("editButton")
    applied.host.press_key("X")
    assert state() == (1, [1, 1])


def test_a_ticked_candidate_is_outlined_by_the_method_and_stays_so(applied):
    heart_id = next(key for key, each in applied.logic.lesions().items() if "heart" in each.reason)
    sketch = next(each for each in delineate(phantom().scan).lesions if "heart" in each.reason)
    outlined = rebuild_outline(phantom().scan, sketch.recipe).mask()
    applied.tick("heart")
    applied.press("applyButton")
    heart = applied.logic.lesions()[heart_id]
    assert np.array_equal(heart.mask.array, outlined.array)
    assert not heart.edited


def test_a_tag_reaches_the_name_and_the_terminology(applied):
    applied.select("right")
    applied.ui.tagBox.currentText = "Primary"
    segment = applied.logic.review().segment(applied.lesion("right")[0])
    assert segment.GetName().endswith("(primary)")
    assert "Neoplasm, Primary" in segment.GetTerminology()


def test_the_slider_moves_one_boundary_without_factorising(applied, monkeypatch):
    monkeypatch.setattr("tracersep.pet.outlining.outlines.factorise", None)
    applied.select("right")
    own, left = applied.lesion("right")[1].measures.volume_ml, applied.lesion("left")[1].measures
    start, volumes = applied.ui.boundarySlider.value, []
    for value in (2, 80, start):
        applied.ui.boundarySlider.value = value
        volumes.append(applied.lesion("right")[1].measures.volume_ml)
        assert applied.rows()[applied.row_of("right")][2] == f"{volumes[-1]:.1f}"
        assert applied.lesion("right")[1].edited == (value != start)
    assert volumes[0] > own == volumes[2] > volumes[1]
    assert applied.lesion("left")[1].measures == left


def test_components_are_scored_shown_and_can_be_chosen(applied):
    applied.select("right")
    segment_id, before = applied.lesion("right")
    applied.ui.advancedSection.collapsed = False
    assert len(applied.rows("componentTable")) == 9
    applied.press("componentsButton")
    assert layouts.shown_tags() == ["TNNMUComponents", "TNNMUScores"]
    layers = layouts.slice_logic("TNNMUComponents").GetSliceCompositeNode()
    shown = slicer.util.arrayFromVolume(slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID()))
    third = applied.logic.components(segment_id)[2].image.array
    assert np.allclose(shown[:, -1 - third.shape[1] : -1, 1 : 1 + third.shape[2]], third)  # at the view's top right
    chart = slicer.mrmlScene.GetSingletonNode("TNNMUScores", "vtkMRMLPlotViewNode").GetPlotChartNode()
    assert chart.GetNumberOfPlotSeriesNodes() == 3

    applied.ui.componentTable.selectRow(3)
    assert applied.lesion("right")[1].measures.volume_ml != before.measures.volume_ml
    applied.press("resetButton")
    assert applied.lesion("right")[1].measures == before.measures
    applied.press("viewsButton")
    assert slicer.util.getNodesByClass("vtkMRMLPlotChartNode") == []


def test_measures_follow_the_segment_editor(applied, pet):
    applied.select("right")
    segment_id = applied.lesion("right")[0]
    applied.press("editButton")
    editor = applied.host.segment_editor
    assert (editor.segmentation, editor.source, editor.segment_id) == (applied.logic.lesionNode, pet, segment_id)
    painted = applied.paint(segment_id, BESIDE_RIGHT, 10)
    row = applied.rows()[applied.row_of("right")]
    assert row[2] == f"{painted.sum() * phantom().scan.voxel_ml:.1f}"
    assert row[-1].startswith("edited")
    assert segment_tag(applied.logic.review().segment(segment_id), "DICOM.SegmentAlgorithmType") == "SEMIAUTOMATIC"
    assert "edited by hand" in applied.ui.boundarySlider.toolTip


def test_measures_follow_undo_and_redo(labelmaps, applied):
    segment_id, before = applied.lesion("right")[0], applied.rows()
    with applied.host.undoable(applied.logic.lesionNode) as history:
        applied.paint(segment_id, BESIDE_RIGHT, 10)
    painted = applied.rows()
    assert painted != before
    for step, expected in [(history.RestorePreviousState, before), (history.RestoreNextState, painted)] * 2:
        assert step()
        applied.host.settle()
        assert applied.rows() == expected


def test_only_a_confirmed_reset_discards_an_edit(applied):
    applied.select("right")
    segment_id, before = applied.lesion("right")
    applied.paint(segment_id, BESIDE_RIGHT, 10)
    for answer in (qt.QMessageBox.Cancel, qt.QMessageBox.Ok):
        assert applied.lesion("right")[1].edited
        applied.host.answer = answer
        applied.press("resetButton")
        assert "Discard" in applied.read_dialog()
    assert applied.lesion("right")[1].measures == before.measures


def test_a_rerun_keeps_edits_ticks_and_tags(labelmaps, applied):
    (right_id, _), (left_id, left) = applied.lesion("right"), applied.lesion("left")
    painted = applied.paint(right_id, BESIDE_RIGHT, 10)
    applied.logic.setTag(left_id, "metastasis")
    applied.tick("heart")
    applied.ui.tauBox.value = 0.6
    applied.press("applyButton")
    lesions = applied.logic.lesions()
    assert np.array_equal(in_world(applied.logic.lesionNode, right_id), painted)
    assert lesions[left_id].tag == "metastasis"
    assert lesions[left_id].measures.volume_ml < left.measures.volume_ml
    assert len(applied.logic.result().accepted) == 3
    assert "with other settings" in applied.ui.warningLabel.text


def test_an_edit_kept_outside_a_new_box_is_not_said_to_be_inside_it(applied):
    applied.paint(applied.lesion("right")[0], BESIDE_RIGHT, 10)
    slicer.vtkMRMLSliceNode.JumpAllSlices(slicer.mrmlScene, *LEFT)
    applied.press("boxButton")
    applied.ui.regionSelector.currentNode().SetSize(60, 60, 60)
    applied.press("applyButton")
    assert applied.logic.result().totals.count == 2
    assert applied.logic.result().totals.scope == "chosen lesions only"


def test_a_deleted_lesion_comes_back_only_as_rejected(applied):
    applied.logic.lesionNode.RemoveSegment(applied.lesion("left")[0])
    applied.host.settle()
    assert applied.ui.summaryLabel.text.startswith("1 lesion,")
    applied.press("applyButton")
    assert applied.ui.summaryLabel.text.startswith("1 lesion,")
    assert applied.rows()[applied.row_of("by the reviewer")][1] == "left lung"


def test_a_voxel_in_two_lesions_counts_once(applied):
    applied.paint(applied.lesion("left")[0], RIGHT, 10)
    result = applied.logic.result()
    assert result.totals.volume_ml == pytest.approx(np.count_nonzero(result.labels(phantom().scan)) * 0.064)
    assert "overlaps" in applied.ui.warningLabel.text


def test_two_runs_agree_and_spare_a_manual_contour_in_the_same_segmentation(labelmaps, applied):
    """User report 11."""
    node, manual_id = applied.draw(phantom().lesions[0], applied.logic.lesionNode)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    first, rows = in_world(node, applied.lesion("right")[0]), applied.rows()
    applied.press("applyButton")
    assert np.array_equal(in_world(node, manual_id), resample_mask(phantom().lesions[0].mask, phantom().scan))
    assert node.GetSegmentation().GetSegment(manual_id).GetName() == "Lesion 1"
    assert np.array_equal(in_world(node, applied.lesion("right")[0]), first)
    assert applied.rows() == rows


def test_a_change_after_the_review_makes_it_unreviewed_again(applied, tmp_path):
    applied.press("reviewedBox")
    applied.export(tmp_path / "signed")
    painted = applied.paint(applied.lesion("right")[0], BESIDE_RIGHT, 10)
    assert not applied.ui.reviewedBox.checked
    applied.export(tmp_path / "changed")
    signed, changed = (json.loads((tmp_path / name / "result.json").read_text()) for name in ("signed", "changed"))
    assert (signed["reviewed"], changed["reviewed"]) == (True, False)
    labels = read_volume(tmp_path / "changed" / "labels.nii.gz").array
    assert np.array_equal(labels == applied.lesion("right")[1].label, painted)


def test_a_saved_scene_reopens_with_settings_results_and_edits(applied, tmp_path):
    applied.ui.alphaBox.value = 0.4
    applied.paint(applied.lesion("right")[0], BESIDE_RIGHT, 10)
    applied.select("left")
    applied.ui.boundarySlider.value = 50
    applied.ui.tagBox.currentText = "Node"
    applied.tick("heart")
    applied.draw(phantom().lesions[0])
    applied.tick("manual", name="readerTable")
    applied.press("compareButton")
    applied.press("reviewedBox")
    rows, agreement, totals = applied.rows(), applied.rows("agreementTable"), applied.logic.result().totals

    applied.host.save_and_reopen(tmp_path / "scene.mrb")
    assert (applied.rows(), applied.rows("agreementTable")) == (rows, agreement)
    assert applied.logic.result().totals == totals
    assert applied.ui.alphaBox.value == 0.4
    assert applied.ui.reviewedBox.checked
    applied.select("(node)")
    assert applied.ui.boundarySlider.value == 50
    applied.ui.boundarySlider.value = 10
    assert applied.logic.result().totals.volume_ml > totals.volume_ml
    applied.press("applyButton")
    assert applied.rows()[applied.row_of("right")] == rows[applied.row_of("right")]


def test_a_reopened_outline_is_rebuilt_voxel_for_voxel_though_its_box_cut_it(user, pet, tmp_path):
    user.press("boxButton")
    box = user.ui.regionSelector.currentNode()
    box.SetCenter(np.add(RIGHT, (0, 0, 15)))
    box.SetSize(70, 70, 48)
    user.press("applyButton")
    segment_id, start = next(iter(user.logic.lesions())), user.ui.boundarySlider.value
    boxed = in_world(user.logic.lesionNode, segment_id)
    assert boxed.sum() < 0.9 * phantom().lesions[0].mask.array.sum()
    user.ui.boundarySlider.value = start + 30
    nudged = in_world(user.logic.lesionNode, segment_id)
    user.paint(segment_id, BESIDE_RIGHT, 10)
    slicer.mrmlScene.RemoveNode(box)

    user.host.save_and_reopen(tmp_path / "scene.mrb")
    user.logic.resetOutline(segment_id)
    user.host.settle()
    assert np.array_equal(in_world(user.logic.lesionNode, segment_id), boxed)
    user.ui.boundarySlider.value = start + 30
    assert np.array_equal(in_world(user.logic.lesionNode, segment_id), nudged)


def test_the_result_knows_a_users_name_and_a_moved_boundary_from_a_painted_one(applied):
    segment_id = applied.lesion("right")[0]
    applied.logic.review().segment(segment_id).SetName("GTVp")
    applied.logic.setBoundary(segment_id, tau=0.3)
    assert [(each.name, each.is_moved) for _, each in map(applied.lesion, ("right", "left"))] == [
        ("GTVp", True),
        (None, False),
    ]
    applied.paint(segment_id, BESIDE_RIGHT, 10)
    assert not applied.lesion("right")[1].is_moved
