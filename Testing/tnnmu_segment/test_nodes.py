"""Volumes and masks keep their voxels and their place on the way through the scene."""

import numpy as np
import pytest
import slicer
import vtk

from Testing.volumes import ball, grid, restored
from tracersep.agreement import dice
from tracersep.contour import Contour, resample_mask
from tracersep.scene.segments import add_segment, add_segmentation, contour_from_segment, set_segment_mask
from tracersep.scene.volumes import add_volume, moved_points, volume_from_node

pytestmark = pytest.mark.usefixtures("host")

GRID = restored(grid((20, 24, 28), (3.0, 2.0, 2.5), centre=(5, -3, 2)), (1, 2, 0), (True, False, False))
RED = (1, 0, 0)


def on_grid(node, segment_id, frame=None):
    return resample_mask(contour_from_segment(node, segment_id, frame).mask, GRID)


def shift(offset_mm, *, warp=False):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    for corner in GRID.corners_ras():
        source.InsertNextPoint(corner)
        target.InsertNextPoint(corner + offset_mm)
    spline, translation = vtk.vtkThinPlateSplineTransform(), vtk.vtkTransform()
    spline.SetBasisToR()
    spline.SetSourceLandmarks(source)
    spline.SetTargetLandmarks(target)
    translation.Translate(offset_mm)
    node.SetAndObserveTransformToParent(spline if warp else translation)
    return node


def test_a_volume_comes_back_as_it_went_in():
    volume = ball(GRID, 12, (8, 0, 0))
    back = volume_from_node(add_volume(volume, "ball"))
    assert np.array_equal(back.array, volume.array)
    assert np.allclose(back.ijk_to_ras, volume.ijk_to_ras)


def test_slicer_sees_a_segment_where_we_put_it():
    volume_node, mask = add_volume(GRID, "scan"), ball(GRID, 12, (8, 0, 0))
    node = add_segmentation("masks", volume_node)
    segment_id = add_segment(node, Contour("ball", mask), RED)
    assert np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(node, segment_id, volume_node), mask.array)
    assert np.array_equal(on_grid(node, segment_id), mask.array)


@pytest.mark.parametrize("radius_mm", [15, -1])
def test_replacing_a_segment_spares_those_that_it_overlaps(radius_mm):
    node = add_segmentation("masks", add_volume(GRID, "scan"))
    left, right, new = ball(GRID, 8, (-10, 0, 0)), ball(GRID, 8, (15, 0, 0)), ball(GRID, radius_mm)
    ids = [add_segment(node, Contour("ball", mask), RED) for mask in (left, right)]
    node.GetSegmentation().CollapseBinaryLabelmaps(False)  # as saving the scene does
    set_segment_mask(node, ids[1], new)
    assert np.array_equal(on_grid(node, ids[0]), left.array)
    assert np.array_equal(on_grid(node, ids[1]), new.array)


@pytest.mark.parametrize("warp", [False, True])
def test_parent_transforms_count(warp):
    volume_node = add_volume(GRID, "scan")
    node = add_segmentation("masks", volume_node)
    segment_id = add_segment(node, Contour("ball", ball(GRID, 10, (-5, 0, 0))), RED)
    node.SetAndObserveTransformNodeID(shift((15, 0, 0), warp=warp).GetID())
    volume_node.SetAndObserveTransformNodeID(shift((5, 0, 0)).GetID())
    assert dice(on_grid(node, segment_id), ball(GRID, 10, (10, 0, 0)).array) > 0.97
    assert dice(on_grid(node, segment_id, volume_node), ball(GRID, 10, (5, 0, 0)).array) > 0.97
    assert np.allclose(moved_points([0, 0, 0], node, volume_node), [[10, 0, 0]], atol=0.01)
