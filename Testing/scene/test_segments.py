"""Volumes and masks keep their voxels and their place on the way through the scene."""

import numpy as np
import pytest
import slicer
import vtk

from Testing.tnnmu_segment.user import move
from Testing.volumes import ball, grid, restored
from tracersep.agreement import dice
from tracersep.contour import Contour, resample_mask
from tracersep.scene.labelmaps import MANY_SEGMENTS, separate_labelmaps, share_labelmaps
from tracersep.scene.segments import (
    SegmentReader,
    add_segment,
    add_segmentation,
    contour_from_segment,
    set_segment_mask,
)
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


@pytest.fixture
def crowd():
    """A node of many segments, with what each holds: small cubes, a ball over some of them, and nothing."""
    node, masks = add_segmentation("crowd", add_volume(GRID, "scan")), []
    for corner in np.argwhere(np.ones((3, 3, 3))) * 5 + 2:
        masks.append(np.zeros(GRID.array.shape, bool))
        masks[-1][tuple(slice(start, start + 3) for start in corner)] = True
    masks += [ball(GRID, 12, (8, 0, 0)).array > 0, np.zeros(GRID.array.shape, bool)]
    assert len(masks) > MANY_SEGMENTS
    return node, {add_segment(node, Contour("one", GRID.like(mask)), RED): mask for mask in masks}


def assert_holds(node, masks):
    assert all(np.array_equal(on_grid(node, segment_id), mask) for segment_id, mask in masks.items())


def test_many_segments_share_an_image_and_part_again_without_a_voxel_changing(crowd):
    node, masks = crowd
    segmentation = node.GetSegmentation()
    node.CreateClosedSurfaceRepresentation()
    for rearrange, image_count in [(share_labelmaps, 2), (separate_labelmaps, len(masks)), (share_labelmaps, 2)]:
        rearrange(segmentation)
        assert segmentation.GetNumberOfLayers() == image_count
        assert segmentation.ContainsRepresentation("Closed surface")
        assert_holds(node, masks)


def test_a_segment_on_another_grid_is_not_resampled_to_share_an_image(crowd):
    node, masks = crowd
    fine = ball(grid((12, 12, 12), (1.0, 1.0, 1.0)), 4, (0, 0, 0))
    segment_id = add_segment(node, Contour("on the CT", fine), RED)
    share_labelmaps(node.GetSegmentation())
    assert np.array_equal(resample_mask(contour_from_segment(node, segment_id).mask, fine), fine.array)
    assert_holds(node, masks)


def test_replacing_one_of_many_segments_leaves_the_others_as_they_were_and_unread(crowd):
    node, masks = crowd
    share_labelmaps(node.GetSegmentation())
    reader, first = SegmentReader(None, lambda mask: mask), next(iter(masks))
    for new in (np.roll(masks[first], -1, axis=0), ball(GRID, 15, (0, 0, 0)).array > 0, masks[first] & False):
        before, masks[first] = {each: reader.mask(node, each) for each in masks}, new
        set_segment_mask(node, first, GRID.like(new))
        share_labelmaps(node.GetSegmentation())
        assert_holds(node, masks)
        assert [each for each in masks if reader.mask(node, each) is not before[each]] == [first]
