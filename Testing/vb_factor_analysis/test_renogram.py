"""From a loaded study to a reviewed renogram, through the panel."""

import json

import numpy as np
import pytest
import slicer
from pypdf import PdfReader

from Testing.host.proxy import unwrap
from tracersep.cli import main
from tracersep.colours import colour, region_colour
from tracersep.phantoms.clinic import other_phantom
from tracersep.renal import RenalParameters, analyse
from tracersep.scene.segments import contour_from_segment

from .user import ENTRY, node_ids, phantom


def result_json(folder):
    return json.loads((folder / "result.json").read_text())


def report_text(folder):
    return " ".join(page.extract_text() for page in PdfReader(folder / "report.pdf").pages).lower()


def test_the_self_test_passes(user):
    user.module.VBFactorAnalysisTest().runTest()


def test_disabled_buttons_say_why(user):
    for button in (user.ui.applyButton, user.ui.plotButton):
        assert not button.enabled
        assert "Choose a study" in button.toolTip
    assert not user.ui.exportButton.enabled
    assert "Press Apply" in user.ui.exportButton.toolTip


def test_one_press_shows_the_sample_under_its_regions_with_curves_and_table(user):
    user.host.samples["Simulated renogram"]()
    user.apply()
    assert user.left_percent == pytest.approx(35, abs=8)
    assert (
        user.logic.outputs.get("renogram.uptake").GetID() in user.ui.studySelector.sortFilterProxyModel().hiddenNodeIDs
    )
    assert f"{user.left_percent:.1f}" in user.ui.summaryLabel.text
    assert "leaves out the kidneys' depth" in user.ui.summaryLabel.text
    lines, result = user.chart(), user.logic.result()
    minutes, curve, shade = lines["Left kidney"]
    assert np.allclose(60 * minutes, result.time_s)
    assert np.allclose(curve, result.kidneys["left"].curve)
    assert shade == pytest.approx(region_colour("left kidney"))
    assert set(60 * lines["Uptake window"][0]) == set(result.uptake_window_s)
    assert np.array_equal(user.region("right kidney"), result.regions["right kidney"])


def test_the_study_plays_as_loaded_and_then_scaled_to_one_frame_length(user):
    user.open(user.file(phantom().study))
    unwrap(user.ui.seekWidget).setValue(40)
    assert np.array_equal(slicer.util.arrayFromVolume(user.image(user.views.PLAY)), phantom().study.frames[40])
    user.apply()
    study = user.logic.result().study
    for frame in (3, 40):
        unwrap(user.ui.seekWidget).setValue(frame)
        shown = slicer.util.arrayFromVolume(user.image(user.views.PLAY))
        assert np.allclose(shown, 20 * study.frames[frame] / study.frame_duration_s[frame])


def test_export_writes_the_command_lines_files_and_numbers(user, tmp_path):
    user.analyse()
    user.type(user.ui.furosemideMinEdit, "10")
    ours, theirs = user.export(), tmp_path / "cli"
    assert main(["renal", str(tmp_path / "study.dcm"), "--furosemide-s", "600", "--out", str(theirs)]) == 0
    assert result_json(ours) == result_json(theirs)
    assert {file.name for file in ours.iterdir()} == {file.name for file in theirs.iterdir()}
    assert user.chart()["Furosemide"][0].tolist() == [10, 10]


def test_a_report_is_unreviewed_until_accepted_and_again_after_a_change(user):
    user.analyse()
    assert "unreviewed" in report_text(user.export("first"))
    user.host.click(user.ui.acceptButton)
    assert "unreviewed" not in report_text(user.export("second"))
    user.erase_lower_half("left kidney")
    assert "Unreviewed" in user.ui.summaryLabel.text
    assert not result_json(user.export("third"))["reviewed"]


def test_editing_a_region_updates_the_numbers_and_apply_keeps_the_edit(user):
    user.analyse()
    automatic = user.left_percent
    user.host.click(user.ui.editButton)
    assert user.host.segment_editor.segmentation is user.logic.regions.node
    assert user.host.segment_editor.source is user.image(user.views.UPTAKE)
    painted = user.erase_lower_half("right kidney")
    expected = analyse(phantom().study, regions={"right kidney": painted})
    assert user.left_percent == pytest.approx(expected.left_percent, abs=0.06)
    assert user.left_percent > automatic + 5
    assert user.host.segment_editor.source is user.image(user.views.UPTAKE)
    assert np.array_equal(user.region("right background"), expected.regions["right background"])

    user.apply()
    assert np.array_equal(user.region("right kidney"), painted)
    user.host.click(user.ui.discardButton)
    assert user.left_percent == automatic


def test_a_dragged_box_limits_its_kidney_until_it_is_unticked(user):
    user.analyse()
    automatic, whole = user.table, user.region("left kidney")
    user.host.click(user.ui.leftBoxCheckBox)
    top, first, bottom, last = user.logic.boxes()["left"]
    assert whole[top : bottom + 1, first : last + 1].sum() == whole.sum()

    box = user.logic.outputs.get("box.left")
    box.SetCenter(*np.add(box.GetCenter(), (0, 0, box.GetSize()[2] / 3)))
    user.host.settle()
    expected = analyse(phantom().study, boxes=user.logic.boxes())
    assert user.logic.boxes()["left"][2] < bottom
    assert np.array_equal(user.region("left kidney"), expected.regions["left kidney"])
    assert user.table != automatic
    user.host.click(user.ui.leftBoxCheckBox)
    assert user.table == automatic


def test_a_side_without_a_region_gets_its_box_on_that_side(user):
    user.analyse(phantom(left_percent=0).study)
    user.host.click(user.ui.leftBoxCheckBox)
    assert user.logic.boxes()["left"][3] < np.nonzero(user.region("right kidney"))[1].min()
    assert "out of date" not in user.ui.summaryLabel.text


def test_a_study_that_is_not_renal_gets_no_numbers(user):
    user.open(user.file(other_phantom(0, "hepatobiliary").study))
    user.host.click(user.ui.applyButton)
    assert "does not look like a renal study" in user.host.dialogs.pop()
    assert "no result" in user.ui.summaryLabel.text
    assert user.ui.leftBoxCheckBox.enabled


def test_a_box_can_be_placed_before_any_result_and_reaches_the_analysis(user):
    user.open(user.file(phantom().study))
    user.host.click(user.ui.rightBoxCheckBox)
    assert user.image(user.views.PLAY) is user.logic.outputs.get("renogram.uptake")
    assert user.logic.outputs.get("box.right").GetDisplayVisibility()
    top, first, bottom, last = box = user.logic.boxes()["right"]
    assert phantom().masks["right kidney"][top : bottom + 1, first : last + 1].any()
    user.apply()
    assert user.logic.analysis().boxes == {"right": tuple(box)}


def test_uptake_that_no_kidney_was_given_is_outlined_until_one_takes_it(user):
    user.analyse()
    node = user.logic.regions.node

    def outlined():
        segment_id = node.GetSegmentation().GetSegmentIdBySegmentName("unexplained uptake")
        return contour_from_segment(node, segment_id).mask.array.sum()

    assert outlined() == 0
    user.erase_lower_half("right kidney")
    assert outlined() == user.logic.result().unexplained.sum() > 0
    user.host.click(user.ui.discardButton)
    assert outlined() == 0


def test_a_deleted_region_is_drawn_again(user):
    user.analyse()
    heart = user.region("heart")
    user.logic.regions.node.RemoveSegment(user.logic.regions.segmentIds()["heart"])
    user.host.settle()
    assert np.array_equal(user.region("heart"), heart)


def test_a_kidney_painted_on_the_wrong_side_withdraws_the_numbers(user):
    user.analyse()
    left, right = user.region("left kidney"), user.region("right kidney")
    user.paint("left kidney", right)
    user.paint("right kidney", left)
    assert "other side" in user.ui.summaryLabel.text
    assert not user.table
    assert not user.ui.acceptButton.enabled
    assert not user.ui.exportButton.enabled


def test_moving_the_window_updates_the_numbers(user):
    user.analyse()
    automatic = user.table
    user.ui.windowStartSpinBox.value = 40.0
    user.ui.windowEndSpinBox.value = 100.0
    user.host.settle()
    expected = analyse(phantom().study, RenalParameters(uptake_window_s=(40, 100)))
    assert user.table["Integral (%)"][0] == f"{expected.splits['integral']:.1f}"
    assert np.allclose(60 * user.chart()["Uptake window"][0], [40, 40, 100, 100])
    user.host.click(user.ui.automaticWindowButton)
    assert user.table == automatic


def test_renaming_a_factor_updates_the_numbers_and_its_title(user):
    user.analyse()
    index = user.logic.result().factor_names.index("pelvis")
    automatic = user.table
    user.choose(user.ui.pageBox, "Factors")
    user.choose(user.ui.factorBox, f"{index + 1} pelvis")
    user.choose(user.ui.factorNameBox, "liver")
    expected = analyse(phantom().study, factor_names={index: "liver"})
    assert user.logic.result().factor_names == expected.factor_names
    assert all(np.array_equal(user.region(name), mask) for name, mask in expected.regions.items())
    assert user.table != automatic
    lines = {}
    for sheet in range(user.ui.sheetSpinBox.maximum):
        user.ui.sheetSpinBox.value = sheet + 1
        for tag in user.cells():
            lines |= user.chart(tag)
    (title,) = (name for name in lines if name.startswith(f"{index + 1} "))
    assert title.endswith("liver")
    assert lines[title][2] == pytest.approx(colour(index))


def test_a_mistyped_value_withdraws_the_numbers_until_it_is_mended(user):
    user.analyse()
    uncorrected = user.left_percent
    user.type(user.ui.leftDepthMmEdit, "60")
    assert "both kidneys" in user.ui.summaryLabel.text
    user.type(user.ui.rightDepthMmEdit, "8 cm")
    assert "not a number" in user.ui.summaryLabel.text
    user.type(user.ui.rightDepthMmEdit, "80,5")
    assert user.logic.result().parameters.depths_mm == (60, 80.5)
    assert float(user.table["Depth-corrected (%)"][0]) == user.left_percent < uncorrected
    assert not user.host.dialogs


def test_a_side_without_function_is_not_called_absent(user):
    user.analyse(phantom(left_percent=0).study)
    assert user.table["Function"] == ("no function detected", "")
    assert not user.region("left kidney").any()


def test_the_checks_show_motion_and_the_patlak_plot(user):
    user.analyse(phantom(motion_mm=(14.0, 0.0), motion_s=300.0).study)
    user.choose(user.ui.pageBox, "Checks")
    assert np.ptp(user.chart(user.views.SECOND_CHART)["Down"][1]) == pytest.approx(14, abs=4)
    assert set(user.chart()) == {"Left", "Left, fit", "Right", "Right, fit"}


def test_typed_values_and_results_stay_with_their_study(user):
    first = user.analyse()
    user.type(user.ui.furosemideMinEdit, "10")
    user.choose(user.ui.viewBox, "Posterior")
    user.apply()
    table = user.table

    user.open(user.file(phantom(left_percent=70).study, "next.dcm"))
    assert (user.ui.furosemideMinEdit.text, user.ui.viewBox.currentIndex) == ("", 0)
    assert "no result" in user.ui.summaryLabel.text
    user.apply()
    assert user.left_percent > 60
    assert user.logic.result().parameters == RenalParameters()

    user.pick(user.ui.studySelector, first)
    assert user.ui.furosemideMinEdit.text == "10"
    assert user.table == table


def test_cancel_and_failure_leave_the_scene_as_it_was(user):
    user.analyse()
    nodes, table = node_ids(), user.table
    with user.host.cancelling():
        user.host.click(user.ui.applyButton)
    assert not user.host.dialogs
    assert "Left" in user.ui.summaryLabel.text
    user.host.chosen_path = user.folder / "cancelled"
    with user.host.cancelling():
        user.host.click(user.ui.exportButton)
    assert not user.host.chosen_path.exists()
    user.type(user.ui.frameTimesEdit, "5x10")
    user.host.click(user.ui.applyButton)
    assert "has 70" in user.host.dialogs.pop()
    user.type(user.ui.frameTimesEdit, "")
    assert (node_ids(), user.table) == (nodes, table)


def test_running_again_leaves_no_nodes_behind(user):
    user.analyse()
    count = len(node_ids())
    user.apply()
    assert len(node_ids()) == count


def test_closing_the_scene_or_deleting_the_study_empties_the_panel(user):
    for remove in (slicer.mrmlScene.RemoveNode, lambda _study: slicer.mrmlScene.Clear()):
        remove(user.analyse())
        user.host.settle()
        assert not user.ui.applyButton.enabled
        assert "no result" in user.ui.summaryLabel.text
        assert unwrap(user.ui.playWidget).browser is None


def test_a_saved_scene_reopens_with_settings_results_and_edits_without_its_files(user, tmp_path):
    user.analyse()
    user.type(user.ui.furosemideMinEdit, "12.5")
    painted = user.erase_lower_half("left kidney")
    user.host.click(user.ui.acceptButton)
    table, summary, before = user.table, user.ui.summaryLabel.text, result_json(user.export("before"))
    (tmp_path / "study.dcm").unlink()

    user.host.save_and_reopen(tmp_path / "scene.mrb")
    assert user.ui.furosemideMinEdit.text == "12.5"
    assert (user.table, user.ui.summaryLabel.text) == (table, summary)
    assert np.array_equal(user.region("left kidney"), painted)
    after = result_json(user.export("after"))
    assert after["reviewed"]
    assert after["left_percent"] == pytest.approx(before["left_percent"], abs=1e-3)
    assert after["given"]["regions"] == ["left kidney"]
    user.erase_lower_half("right kidney")
    assert user.table != table


def test_the_tutorials_script_runs_without_the_panel_and_the_panel_follows(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tutorial = (ENTRY.parents[1] / "docs" / "tutorial-renal.md").read_text(encoding="utf-8")
    exec(tutorial.split("```python")[1].split("```")[0], {})
    assert result_json(tmp_path / "renogram")["uptake_window_s"] == [60, 150]
    assert "left kidney mean (counts/s)" in (tmp_path / "curves.csv").read_text()
    assert (user.ui.furosemideMinEdit.text, user.ui.windowEndSpinBox.value) == ("20", 150)
    assert "Left" in user.ui.summaryLabel.text


def test_curves_of_the_regions_are_rates_on_the_analysed_frames_and_of_this_study_only(user):
    user.analyse()
    user.pick(user.ui.segmentationSelector, user.logic.regions.node)
    user.host.click(user.ui.plotButton)
    study = user.logic.result().study
    expected = study.frames[:, 0, user.region("heart")].mean(axis=1) / study.frame_duration_s
    assert np.allclose(user.chart()["heart"][1], expected)
    user.open(user.file(study, "next.dcm"))
    user.host.click(user.ui.plotButton)
    assert "another study" in user.host.dialogs.pop()
