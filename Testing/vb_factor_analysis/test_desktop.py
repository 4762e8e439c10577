"""What only the desktop application showed: Undo, a small screen, saved scenes and one patient after another."""

import zipfile
from dataclasses import replace

import numpy as np
import slicer
import vtk

from tracersep.renal import analyse
from tracersep.scene.nodes import is_derived
from tracersep.scene.panels import PANEL_PIXELS
from tracersep.scene.volumes import add_volume
from tracersep.volume import Volume

from .test_studies import plugin_load, segments_on
from .user import phantom


def load_volume():
    """As Add Data and the DICOM module do."""
    node, logic = add_volume(Volume(np.ones((4, 4, 4), np.float32), np.eye(4)), "PET"), slicer.app.applicationLogic()
    logic.GetSelectionNode().SetActiveVolumeID(node.GetID())
    logic.PropagateVolumeSelection()
    return node


def on_screen():
    """The volumes, charts and tables in the views of the present layout."""
    manager, nodes = slicer.app.layoutManager(), []
    for view in manager.layoutLogic().GetViewNodes():
        if view.IsA("vtkMRMLSliceNode"):
            logic = manager.sliceWidget(view.GetLayoutName()).sliceLogic()
            nodes += [logic.GetBackgroundLayer().GetVolumeNode(), logic.GetForegroundLayer().GetVolumeNode()]
        elif not view.IsA("vtkMRMLViewNode"):
            nodes.append(view.GetTableNode() if view.IsA("vtkMRMLTableViewNode") else view.GetPlotChartNode())
    return set(filter(None, nodes))


def tree_items(parent=None):
    """The names under an item of the Data module's tree, each with those under it."""
    tree, children = slicer.mrmlScene.GetSubjectHierarchyNode(), vtk.vtkIdList()
    tree.GetItemChildren(parent or tree.GetSceneItemID(), children)
    items = map(children.GetId, range(children.GetNumberOfIds()))
    return [(tree.GetItemName(item), tree.GetItemDataNode(item), tree_items(item)) for item in items]


def test_the_table_follows_undo_and_redo(user):
    user.analyse()
    automatic = user.table
    with user.host.undoable(user.logic.regions.node) as history:
        user.erase_lower_half("left kidney")
    edited = user.table
    assert edited != automatic
    for step, table in ((history.RestorePreviousState, automatic), (history.RestoreNextState, edited)):
        assert step()
        user.host.settle()
        assert user.table == table


def test_the_panel_fits_a_laptop_with_every_section_open_and_long_texts(user):
    user.analyse(name=f"{'A long name ' * 12}.dcm")
    user.choose(user.ui.viewBox, "Anterior")
    user.apply()
    assert user.ui.warningsLabel.text
    assert user.host.panel_width(user.widget) <= PANEL_PIXELS


def test_the_next_image_takes_the_last_patients_pictures_and_numbers_off_the_screen(user):
    user.analyse()
    table, ours = user.table, on_screen()
    assert len(ours) == 4
    assert all(map(is_derived, slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")))
    scan = load_volume()
    lesions, mine = segments_on(scan, all=np.s_[:]), segments_on(user.logic.outputs.get("study.frame"), all=np.s_[:])
    user.host.settle()
    assert on_screen() == {scan}
    assert "Left" not in user.ui.summaryLabel.text
    assert not user.ui.acceptButton.enabled

    user.choose(user.ui.pageBox, "Renogram")
    assert (user.table, on_screen()) == (table, ours)
    assert (lesions.GetDisplayVisibility(), mine.GetDisplayVisibility()) == (0, 1)
    plugin_load(user.file(phantom(left_percent=70).study, "next.dcm"))
    assert on_screen() == {user.logic.outputs.get("study.frame")}


def test_a_study_is_one_entry_in_the_tree_and_saves_only_what_cannot_be_remade(user, tmp_path):
    user.analyse()
    user.choose(user.ui.pageBox, "Models side by side")
    user.choose(user.ui.pageBox, "Renogram")
    user.host.save_and_reopen(tmp_path / "scene.mrb")
    saved = [name.rpartition("/")[2] for name in zipfile.ZipFile(tmp_path / "scene.mrb").namelist() if "/Data/" in name]
    saved = [name for name in saved if "ROI" not in name]  # a few kB, out of the Save dialog
    assert {name.replace("%3a", ":") for name in saved if name} == {
        "study.seq.nrrd",
        "study.nrrd",
        "study: as analysed.nrrd",
        "study: uptake phase.nrrd",
        "study: regions.seg.nrrd",
    }
    ((name, _frame, ((folder, _none, contents),)),) = tree_items()
    assert (name, folder) == ("study", "TracerSep")
    assert all(node for _name, node, _children in contents)


def test_a_reopened_scene_draws_the_rest_again_without_analysing(user, tmp_path, monkeypatch):
    user.analyse(phantom(motion_mm=(14.0, 0.0), motion_s=300.0).study)
    study, table, lines = user.logic.result().study, user.table, user.chart()
    with monkeypatch.context() as patch:
        patch.delattr("tracersep.workflows.renal.analyse")
        user.host.save_and_reopen(tmp_path / "scene.mrb")
    assert user.table == table
    assert all(np.array_equal(user.chart()[name][1], line[1]) for name, line in lines.items())
    user.logic.outputs.get("renogram.play.browser").SetSelectedItemNumber(60)
    played = slicer.util.arrayFromVolume(user.image(user.views.PLAY))
    assert np.allclose(played, study.frames[60])
    assert user.logic.outputs.get("sides").GetDisplayVisibility()
    user.choose(user.ui.pageBox, "Factors")
    assert len(user.cells()) > 2


def test_reopened_factors_are_shown_without_a_new_fit(user, tmp_path, monkeypatch):
    user.open(user.file(phantom().study))
    user.choose(user.ui.analysisBox, "Factors only")
    user.apply()
    result = user.logic.result()
    monkeypatch.delattr("tracersep.workflows.factors.separate")
    user.host.save_and_reopen(tmp_path / "scene.mrb")
    assert np.array_equal(slicer.util.arrayFromVolume(user.image(user.cells()[1])), result.images[1])
    assert np.array_equal(user.chart(user.cells()[1])["FAROI 2"][1], result.curves[1])


def test_export_stops_to_show_numbers_that_differ_from_the_accepted_ones(user, tmp_path, monkeypatch):
    user.analyse()
    user.host.click(user.ui.acceptButton)
    user.host.save_and_reopen(tmp_path / "scene.mrb")
    monkeypatch.setattr(
        "tracersep.workflows.renal.analyse", lambda *given, **more: replace(analyse(*given, **more), left_percent=40.0)
    )
    assert not user.export().exists()
    assert user.left_percent == 40
    assert "replaces another" in user.ui.warningsLabel.text
    assert "Unreviewed" in user.ui.summaryLabel.text


def test_the_checks_chart_no_rounding_noise_as_motion_and_hide_no_point_under_the_legend(user):
    user.analyse()
    assert user.logic.outputs.get("renogram.motion").GetYAxisRange() == (-10, 10)
    user.choose(user.ui.pageBox, "Checks")
    view = slicer.mrmlScene.GetSingletonNode(user.views.CHART, "vtkMRMLPlotViewNode")
    assert not slicer.app.layoutManager().viewWidget(view).plotView().chart().GetLegend().GetInline()


def test_no_planar_view_has_a_slider_that_would_move_off_its_image(user):
    user.analyse()
    for tag in (user.views.UPTAKE, user.views.PLAY):
        assert not slicer.app.layoutManager().sliceWidget(tag).sliceController().visible


def test_the_scene_shares_its_frames_with_the_analysis_and_a_changed_picture_reaches_neither(user):
    user.analyse()
    analysis, played = user.logic.analysis(), user.logic.outputs.get("renogram.play")
    frames = analysis.result.study.frames
    for sequence, analysed in ((user.logic.studyNode, analysis.study.frames), (played, frames)):
        assert np.shares_memory(slicer.util.arrayFromVolume(sequence.GetNthDataNode(30)), analysed)
    shown = user.image(user.views.PLAY)
    slicer.util.arrayFromVolume(shown)[:] = 0
    slicer.util.arrayFromVolumeModified(shown)
    assert np.array_equal(frames, phantom().study.frames)
