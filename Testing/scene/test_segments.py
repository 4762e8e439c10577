"""Volumes and masks keep their voxels and their place on the way through the scene."""

import numpy as np
import pytest
import slicer
import vtk

from Testing.tnnmu_segment.user import move
from Testing.volumes import ball, grid, restored
from tracersep.agreement import dice
from tracersep.contour import Contour, resample_mask
from tracersep.scene.segments import add_segment, add_segmentation, contour_from_segment, set_segment_mask
from tracersep.scene.volumes import add_volume, matrix_between, moved_points, volume_from_node

pytestmark = pytest.mark.usefixtures("host")

GRID = restored(grid((20, 24, 28), (3.0, 2.0, 2.5), centre=(5, -3, 2)), (1, 2, 0), (True, False, False))
RED = (1, 0, 0)


def on_grid(node, segment_id, frame=None):
    return resample_mask(contour_from_segment(node, segment_id, frame).mask, GRID)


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


def test_parent_transforms_count():
    volume_node = add_volume(GRID, "scan")
    node = add_segmentation("masks", volume_node)
    segment_id = add_segment(node, Contour("ball", ball(GRID, 10, (-5, 0, 0))), RED)
    move(node, (15, 0, 0))
    move(volume_node, (5, 0, 0))
    assert np.array_equal(on_grid(node, segment_id), ball(GRID, 10, (10, 0, 0)).array)
    assert np.array_equal(on_grid(node, segment_id, volume_node), ball(GRID, 10, (5, 0, 0)).array)
    assert np.allclose(moved_points([0, 0, 0], node, volume_node), [[10, 0, 0]])


def test_a_warp_counts():
    node, mask = add_segmentation("masks", add_volume(GRID, "scan")), ball(GRID, 15)
    segment_id = add_segment(node, Contour("ball", mask), RED)
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    for point in [*GRID.corners_ras(), np.zeros(3)]:
        source.InsertNextPoint(point)
        target.InsertNextPoint(point if point.any() else (10, 0, 0))
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetBasisToR()
    spline.SetSourceLandmarks(source)
    spline.SetTargetLandmarks(target)
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformFromParent(spline)
    node.SetAndObserveTransformNodeID(warp.GetID())

    assert matrix_between(node, None, mask) is None
    points = GRID.to_ras(np.argwhere(np.ones(GRID.array.shape)))
    inside = np.linalg.norm([spline.TransformPoint(point) for point in points], axis=1) <= 15
    assert dice(on_grid(node, segment_id).ravel(), inside) > 0.9 > 0.75 > dice(mask.array.ravel(), inside)
