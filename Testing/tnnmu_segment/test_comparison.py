"""Methods beside manual contours."""

from dataclasses import replace

import numpy as np
import slicer

from Testing.host.views import render_slice
from Testing.tnnmu_segment.user import RIGHT, move, phantom, scene_nodes
from Testing.volumes import ball, grid
from tracersep.agreement import compare_lesions, union
from tracersep.contour import Contour
from tracersep.io.images import write_segmentation
from tracersep.pet import PetParameters, delineate
from tracersep.volume import Volume


def view(index):
    return slicer.app.layoutManager().sliceWidget(f"TNNMUMethod{index}")


def add_reader(user, contour):
    node, _ = user.draw(contour)
    user.tick(contour.name, name="readerTable")
    return node


def test_the_table_holds_each_method_against_each_reader_and_the_readers_against_each_other(applied):
    assert "Load a manual contour" in applied.ui.compareButton.toolTip
    on_ct = Contour("second", ball(grid((50, 50, 50), (1.0, 1.0, 1.0), RIGHT), 18, RIGHT))
    add_reader(applied, union("first", phantom().lesions, phantom().scan))
    add_reader(applied, on_ct)
    applied.tick("th50", name="methodTable")
    applied.press("compareButton")
    pairs = [tuple(row[:2]) for row in applied.rows("agreementTable")]
    assert pairs == [
        ("current", "first"),
        ("current", "second"),
        ("th50", "first"),
        ("th50", "second"),
        ("first", "second"),
    ]
    threshold = [Contour("", each.mask) for each in delineate(phantom().scan, PetParameters("th50")).accepted]
    expected = compare_lesions(union("th50", threshold, phantom().scan), on_ct, phantom().scan)
    assert applied.rows("agreementTable")[3][2:6] == [f"{expected.dice:.2f}", "1", "0", "1"]  # the left one is false

    applied.ui.agreementTable.selectRow(3)
    for index, label in enumerate(["current", "th50"]):
        assert view(index).overlayCornerAnnotation().GetText(2) == label
        centre = slicer.util.arrayFromVTKMatrix(view(index).mrmlSliceNode().GetSliceToRAS())[:3, 3]
        assert np.linalg.norm(centre - expected.worst_ras) <= 4
        assert np.allclose(phantom().scan.to_index(centre) % 1, 0)  # on a slice, not between two


def test_linked_views_show_missed_and_extra_regions_and_nothing_else(applied):
    node = add_reader(applied, Contour("off", ball(phantom().scan, 19, np.add(RIGHT, (12, 0, 0)))))
    applied.tick("th40", name="methodTable")
    applied.press("compareButton")

    logic, red = view(0).sliceLogic(), slicer.app.layoutManager().sliceWidget("Red").sliceLogic()
    red_offset = red.GetSliceOffset()
    logic.StartSliceOffsetInteraction()
    logic.SetSliceOffset(RIGHT[2] + 1)
    logic.EndSliceOffsetInteraction()
    assert (view(1).sliceLogic().GetSliceOffset(), red.GetSliceOffset()) == (RIGHT[2] + 1, red_offset)

    view(0).mrmlSliceNode().JumpSliceByCentering(*RIGHT)
    r, g, b = np.moveaxis(render_slice("TNNMUMethod0").astype(int), -1, 0)
    missed, extra, manual = b - r > 80, (r - b > 80) & (abs(r - g) < 40), (g - r > 80) & (g - b > 80)
    assert np.nonzero(missed)[1].mean() < 180 < 200 < np.nonzero(extra)[1].mean()  # the patient's right is on the left
    assert not manual.any()
    applied.press("viewsButton")
    assert node.GetDisplayNode().GetNumberOfViewNodeIDs() == 0


def test_a_parent_transform_counts(applied):
    """User report 12: the same mask, stored 20 mm away under a transform that brings it back."""
    mask = phantom().scan.like(applied.logic.result().labels(phantom().scan) > 0)
    away = mask.ijk_to_ras.copy()
    away[0, 3] += 20
    node = add_reader(applied, Contour("away", Volume(mask.array, away)))
    applied.press("compareButton")
    assert applied.logic.comparison.agreement()[0].dice < 0.5
    move(node, (-20, 0, 0))
    applied.host.settle()
    assert applied.rows("agreementTable") == []  # no longer true, so no longer shown
    applied.press("compareButton")
    assert applied.logic.comparison.agreement()[0].dice == 1


def test_other_methods_outline_the_lesions_that_the_reviewer_kept(applied):
    add_reader(applied, replace(phantom().lesions[0], name="reader"))
    applied.tick(f"Lesion {applied.lesion('left')[1].label}", False)
    applied.tick("th40", name="methodTable")
    applied.press("compareButton")
    assert applied.logic.comparison.agreement()[1].ppv > 0.85


def test_a_contour_that_misses_the_scan_is_refused(applied):
    add_reader(applied, Contour("elsewhere", ball(grid((9, 9, 9), (2.0, 2.0, 2.0), (0, 0, 900)), 6, (0, 0, 900))))
    before = scene_nodes()
    applied.press("compareButton")
    assert "'elsewhere' is empty or misses the PET" in applied.read_dialog()
    assert scene_nodes() == before


def test_cancel_keeps_the_last_comparison(applied):
    add_reader(applied, replace(phantom().lesions[0], name="reader"))
    applied.press("compareButton")
    rows, before = applied.rows("agreementTable"), scene_nodes()
    with applied.host.cancelling():
        applied.press("compareButton")
    assert (applied.rows("agreementTable"), scene_nodes()) == (rows, before)


def test_a_loaded_contour_is_scored_as_the_command_line_reads_it(applied, tmp_path):
    applied.host.chosen_path = tmp_path / "reader.seg.nrrd"
    write_segmentation(phantom().lesions, phantom().scan, applied.host.chosen_path)
    applied.press("loadReadersButton")
    applied.press("compareButton")
    (row,) = applied.rows("agreementTable")  # its two lesions are one opinion
    assert row[:2] == ["current", "reader (joined)"]
    assert float(row[2]) > 0.8
    assert row[3:6] == ["2", "0", "0"]


def test_a_contour_of_another_place_is_refused_and_leaves_nothing(applied, tmp_path):
    far = ball(grid((9, 9, 9), (2.0, 2.0, 2.0), (0, 0, 900)), 5, (0, 0, 900))
    applied.host.chosen_path, before = tmp_path / "far.seg.nrrd", scene_nodes()
    write_segmentation([Contour("far", far)], far, applied.host.chosen_path)
    applied.press("loadReadersButton")
    assert "outside the scan" in applied.read_dialog()
    assert scene_nodes() == before


def test_the_views_hold_the_whole_of_a_large_contour(applied):
    add_reader(applied, Contour("large", ball(phantom().scan, 70, RIGHT)))
    applied.press("compareButton")
    node = view(0).mrmlSliceNode()
    centre = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:2, 3]
    assert np.abs(centre - RIGHT[:2]).max() + 70 < min(node.GetFieldOfView()[:2]) / 2 < 170
