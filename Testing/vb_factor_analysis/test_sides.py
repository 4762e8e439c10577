"""Left and right, on slices drawn by Slicer's own displayable managers."""

from dataclasses import replace

import numpy as np
import pytest
import slicer

from Testing.host.views import render_slice
from tracersep.colours import region_colour
from tracersep.io.dynamic import read_dynamic
from tracersep.renal import analyse
from tracersep.study import planar_geometry

from .user import phantom


def mean_column(pixels):
    assert pixels.sum() > 20
    return np.nonzero(pixels)[1].mean() / pixels.shape[1]


def coloured(picture, colour):
    return np.abs(picture / 255 - colour).max(axis=-1) < 0.08


def letter_columns(user, tag):
    """Where each letter is drawn: what vanishes from the picture when that point is hidden."""
    marks, whole, columns = user.logic.outputs.get("sides"), render_slice(tag), {}
    for index in range(marks.GetNumberOfControlPoints()):
        marks.SetNthControlPointVisibility(index, False)
        columns[marks.GetNthControlPointLabel(index)] = mean_column((render_slice(tag) != whole).any(axis=-1))
        marks.SetNthControlPointVisibility(index, True)
    return columns


def without_view(study):
    return replace(study, view=None, ijk_to_ras=planar_geometry(None, *study.pixel_mm))


@pytest.mark.parametrize("is_typed", [False, True], ids=["from the header", "typed"])
@pytest.mark.parametrize("view", ["posterior", "anterior"])
def test_the_weak_left_kidney_is_drawn_under_the_letter_l(user, view, is_typed):
    study = phantom(views=(view,)).study
    user.open(user.file(without_view(study) if is_typed else study))
    if is_typed:
        assert "Choose the view" in user.ui.applyButton.toolTip
        assert user.logic.outputs.get("sides") is None
        user.choose(user.ui.viewBox, view.capitalize())
    user.apply()
    assert user.left_percent < 40

    tag = user.views.UPTAKE
    picture, letters = render_slice(tag), letter_columns(user, tag)
    outlines = {side: coloured(picture, region_colour(f"{side} kidney")) for side in ("left", "right")}
    left_is_on_the_left = view == "posterior"
    assert (letters["L"] < 0.5) == (letters["R"] > 0.5) == left_is_on_the_left
    assert (mean_column(outlines["left"]) < 0.5) == (mean_column(outlines["right"]) > 0.5) == left_is_on_the_left

    def darkness(outline):
        rows, columns = np.nonzero(outline)
        return 255 - np.median(picture[rows.min() : rows.max(), columns.min() : columns.max()])

    assert darkness(outlines["left"]) < darkness(outlines["right"])
    heart, bladder = (np.nonzero(coloured(picture, region_colour(name)))[0].mean() for name in ("heart", "bladder"))
    assert heart < bladder


def test_the_letters_follow_the_patient_when_the_view_is_turned(user):
    user.analyse()
    tag = user.views.UPTAKE
    slicer.app.layoutManager().sliceWidget(tag).mrmlSliceNode().SetOrientationToCoronal()
    assert mean_column(coloured(render_slice(tag), region_colour("left kidney"))) > 0.5
    assert letter_columns(user, tag)["L"] > 0.5


def test_correcting_the_view_swaps_the_sides_and_sets_edits_aside(user):
    user.analyse()
    left = user.left_percent
    user.erase_lower_half("left kidney")
    user.host.click(user.ui.rightBoxCheckBox)
    edited = user.logic.regions.node
    user.choose(user.ui.viewBox, "Anterior")
    assert "out of date" in user.ui.summaryLabel.text
    user.apply()
    assert user.left_percent == pytest.approx(100 - left, abs=3)
    assert "the header says posterior" in user.ui.warningsLabel.text
    assert edited.GetScene()
    assert not edited.GetDisplayVisibility()
    assert not user.logic.regions.edited()
    assert not user.logic.boxes()


def test_another_studys_regions_are_not_drawn_over_this_one(user):
    user.analyse()
    user.analyse(phantom(left_percent=0).study, "single.dcm")
    assert not coloured(render_slice(user.views.UPTAKE), region_colour("left kidney")).any()


def test_two_detectors_of_unknown_view_are_told_apart_by_the_one_shown(user):
    both = phantom(views=("anterior", "posterior")).study
    path = user.file(replace(without_view(both), opposite=without_view(both.opposite)))
    user.open(path)
    assert not user.ui.applyButton.enabled
    user.choose(user.ui.viewBox, "Anterior")
    user.apply()
    assert user.logic.result().splits == analyse(read_dynamic(path, view="anterior,posterior")[0]).splits
    assert float(user.table["Geometric mean (%)"][0]) < 40
    assert letter_columns(user, user.views.UPTAKE)["L"] < 0.5
