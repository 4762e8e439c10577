"""What is on screen: the panel's size, colours and one patient after another."""

from pathlib import Path

import numpy as np
import slicer

from Testing.host.views import render_slice
from Testing.tnnmu_segment.user import RIGHT, phantom, slice_position
from tracersep.io.images import write_volume
from tracersep.scene import layouts
from tracersep.scene.panels import PANEL_PIXELS
from tracersep.scene.volumes import add_volume


def load(folder, name):
    """Load a PET from a file, as Slicer's reader does."""
    write_volume(phantom().scan, folder / f"{name}.nrrd")
    node = slicer.modules.volumes.logic().AddArchetypeVolume(str(folder / f"{name}.nrrd"), name)
    slicer.util.setSliceViewerLayers(background=node)
    return node


def add_ct(user):
    scan = phantom().scan
    add_volume(scan.like(np.where(scan.array > 0.1, 30, -1000).astype(np.int16)), "ct")
    user.host.settle()


def test_the_panel_fits_a_laptop_with_every_section_open_and_long_texts(applied, pet):
    pet.SetName("A series whose description goes on and on " * 3)
    applied.draw(phantom().lesions[0])
    applied.tick("manual", name="readerTable")
    applied.press("compareButton")
    applied.widget.warnings.show(["A warning that runs over many lines. " * 9, "x" * 200])
    assert applied.host.panel_width(applied.widget) <= PANEL_PIXELS
    assert applied.widget.warnings.area.height < 60


def test_on_a_laptop_the_data_probe_is_folded_only_while_the_module_is_open(applied):
    assert applied.host.data_probe.collapsed
    applied.press("editButton")
    assert not applied.host.data_probe.collapsed


def test_in_fusion_the_hottest_part_keeps_its_colour(applied):
    add_ct(applied)
    slicer.vtkMRMLSliceNode.JumpAllSlices(slicer.mrmlScene, *RIGHT, slicer.vtkMRMLSliceNode.CenteredJumpSlice)
    red, green, blue = render_slice("Red")[200, 200].astype(int)
    assert red >= green > blue + 50


def test_a_rejected_outline_is_not_grey(applied):
    applied.select("heart")
    picture = render_slice("Red").astype(int)
    assert (picture[..., 2] - picture[..., 0] > 150).sum() > 50


def test_the_axial_view_opens_where_a_short_ct_and_the_pet_overlap(user, pet):
    scan = phantom().scan.upright()
    top = scan.crop((slice(3 * len(scan.array) // 4, len(scan.array)), slice(0, None), slice(0, None)))
    user.logic.selectCt(add_volume(top.like(np.where(top.array > 0.1, 30, -1000).astype(np.int16)), "ct"))
    user.logic.showReview()
    assert abs(slice_position()[2] - top.corners_ras()[:, 2].mean()) < 4


def test_corner_labels_have_a_dark_ground(applied):
    text = slicer.app.layoutManager().sliceWidget("Red").sliceView().cornerAnnotation().GetTextProperty()
    assert text.GetBackgroundOpacity() > 0.5 > max(text.GetBackgroundColor())


def test_the_next_patients_pet_takes_the_place_of_the_last(applied, tmp_path):
    lesions = applied.logic.lesionNode
    applied.host.select_module(None)
    second = load(tmp_path, "second")
    applied.host.settle()
    assert not lesions.GetDisplayVisibility()
    applied.host.select_module("TNNMUSegment")
    assert (applied.ui.scanSelector.currentNode(), applied.rows()) == (second, [])


def test_after_a_renogram_the_pet_is_chosen_and_shown(user):
    user.host.load_module(Path(__file__).parents[2] / "VBFactorAnalysis" / "VBFactorAnalysis.py")
    renal = user.host.select_module("VBFactorAnalysis")
    user.host.samples[next(name for name in user.host.samples if "PET" not in name)]()
    user.host.click(renal.ui.applyButton)
    pet = add_volume(phantom().scan, "next patient")
    user.host.select_module("TNNMUSegment")
    assert user.ui.scanSelector.currentNode() is pet
    assert sorted(layouts.shown_tags()) == ["Green", "Red", "TNNMUMip", "Yellow"]
    assert layouts.slice_logic("Red").GetSliceCompositeNode().GetBackgroundVolumeID() == pet.GetID()


def test_choosing_the_stored_units_is_no_change_of_the_values(user):
    node = add_volume(phantom().scan, "plain")
    user.host.settle()
    user.click_at(RIGHT)
    user.ui.unitsBox.currentText = "SUVbw"
    assert user.logic.result().units == "SUVbw"
    assert "changed" not in user.ui.warningLabel.text
    slicer.util.arrayFromVolume(node)[:10] = 0
    slicer.util.arrayFromVolumeModified(node)
    user.host.settle()
    assert "values changed" in user.ui.warningLabel.text


def test_the_last_patients_outlines_stay_out_of_a_renogram_and_come_back(applied):
    applied.host.select_module(None)
    layouts.show_layout(7599, layouts.row(layouts.slice_view("Other", "O")))
    assert not applied.logic.lesionNode.GetDisplayVisibility()
    applied.host.select_module("TNNMUSegment")
    assert applied.logic.lesionNode.GetDisplayVisibility()


def test_accepted_lesions_are_drawn_after_loading_whatever_hid_them(applied, tmp_path):
    applied.logic.lesionNode.GetDisplayNode().SetAllSegmentsVisibility(False)
    applied.host.save_and_reopen(tmp_path / "scene.mrb")
    assert applied.logic.lesionNode.GetDisplayNode().GetSegmentVisibility(applied.lesion("right")[0])
