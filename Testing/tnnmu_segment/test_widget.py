"""The module among Slicer's other parts: the Segment Editor, the views, imported scenes and Reload."""

import sys

import numpy as np
import slicer

from Testing.tnnmu_segment.user import RIGHT, User, phantom, scene_nodes
from tracersep.scene import layouts
from tracersep.scene.volumes import add_volume


def layers(tag="Red"):
    composite = layouts.slice_logic(tag).GetSliceCompositeNode()
    return composite.GetBackgroundVolumeID(), composite.GetForegroundVolumeID()


def test_editing_keeps_the_fusion_and_leaves_a_comparison(user, pet):
    scan = phantom().scan
    ct = add_volume(scan.like(np.where(scan.array > 0.1, 30, -1000).astype(np.int16)), "ct")
    user.draw(phantom().lesions[0])
    user.press("applyButton")
    layouts.show_layout(7998, layouts.row(layouts.slice_view("Other", "O")))
    layouts.slice_logic("Other").GetSliceCompositeNode().SetBackgroundVolumeID(add_volume(scan, "another").GetID())
    user.tick("manual", name="readerTable")
    user.press("compareButton")
    user.press("editButton")
    assert "Red" in layouts.shown_tags()
    assert layers() == (ct.GetID(), pet.GetID())
    assert user.logic.lesionNode.GetDisplayNode().IsDisplayableInView("vtkMRMLSliceNodeRed")


def test_a_row_keeps_the_users_colours_but_not_another_lesions_components(applied, pet):
    pet.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeRainbow")
    applied.select("left")
    assert pet.GetDisplayNode().GetColorNodeID() == "vtkMRMLColorTableNodeRainbow"
    applied.press("componentsButton")
    applied.select("right")
    assert "Red" in layouts.shown_tags()


def test_a_chosen_scan_is_shown_whatever_layout_was_up(user, pet):
    layouts.show_layout(7998, layouts.row(layouts.slice_view("Other", "O")))
    other = add_volume(phantom().scan, "another patient")
    user.pick("scanSelector", other)
    assert "Red" in layouts.shown_tags()
    assert layers() == (other.GetID(), None)


def test_an_imported_scene_keeps_its_own_scan_box_and_reader(user, pet, tmp_path):
    user.pick("scanSelector", add_volume(phantom().scan, "second"))
    user.press("boxButton")
    before, _ = user.draw(phantom().lesions[0])
    user.tick("manual", name="readerTable")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.host.settle()
    assert user.ui.scanSelector.currentNode().GetName().startswith("second")
    assert user.ui.regionSelector.currentNode() is not None
    ((reader_id, _),) = user.logic.comparison.readerKeys()
    assert reader_id != before.GetID()


def test_a_rerun_keeps_the_users_name_and_terminology(applied):
    segment = applied.logic.review().segment(applied.lesion("right")[0])
    terminology = segment.GetTerminology().replace("4147007^Mass", "27925004^Nodule")
    segment.SetName("Upper lobe")
    segment.SetTerminology(terminology)
    applied.press("applyButton")
    assert (segment.GetName(), segment.GetTerminology()) == ("Upper lobe", terminology)


def test_a_cancelled_export_writes_nothing(applied, tmp_path):
    applied.host.chosen_path, before = tmp_path, scene_nodes()
    with applied.host.cancelling():
        applied.press("exportButton")
    assert (list(tmp_path.iterdir()), scene_nodes()) == ([], before)


def test_reload_gives_a_working_panel_and_leaves_the_shared_package(user, pet):
    shared, old = sys.modules["tracersep.errors"], user.widget
    user.press("addButton")
    assert type(user.host.reload_module("TNNMUSegment")) is not type(old)
    assert sys.modules["tracersep.errors"] is shared
    again = User(user.host)
    again.click_at(RIGHT)
    assert again.ui.summaryLabel.text.startswith("1 lesion")
    assert old.ui.summaryLabel.text.startswith("Press Apply")
