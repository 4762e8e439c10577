"""The maximum intensity projection: what it shows from each side, and what it follows."""

import numpy as np
import pytest
import slicer

from Testing.fixtures import FORMAT_1
from Testing.host.views import click_in_3d, render_3d, three_d
from Testing.tnnmu_segment.user import LEFT, move, slice_position
from tracersep.scene.volumes import add_volume
from tracersep.volume import Volume

MIP = "TNNMUMip"


def darkness():
    return 255 - render_3d(MIP).max(axis=-1).astype(int)


def pixel(ras):
    renderer = three_d(MIP)[1].renderer
    renderer.SetWorldPoint(*ras, 1)
    renderer.WorldToDisplay()
    x, y, _depth = renderer.GetDisplayPoint()
    return renderer.GetSize()[1] - 0.5 - y, x - 0.5


@pytest.fixture
def speck(user):
    """A scan, stored askew, that has one hot voxel; and where that is."""
    array = np.random.default_rng(0).uniform(0.9, 1.1, (50, 40, 60)).astype(np.float32)
    array[35, 12, 44], array[:5] = 30, np.nan
    scan = Volume(array, np.array([[0, 0, -3.0, 70], [4, 0, 0, -120], [0, 5, 0, -100], [0, 0, 0, 1]]))
    node = add_volume(scan, "speck")
    user.host.settle()
    node.GetDisplayNode().SetWindowLevelMinMax(0, 6)
    return node, scan.to_ras((35, 12, 44))


def assert_is_darkest_at(ras):
    picture = darkness()
    assert picture.max() > 200
    assert np.linalg.norm(np.argwhere(picture > 150).mean(axis=0) - pixel(ras)) < 6  # a voxel is about 7 pixels


def test_one_hot_voxel_shows_at_its_place_from_every_side(speck):
    assert_is_darkest_at(speck[1])
    camera = slicer.vtkMRMLViewLogic.GetCameraNode(slicer.mrmlScene, MIP).GetCamera()
    for azimuth, elevation in [(30, 0), (60, 0), (70, 20), (100, 55)]:
        camera.Azimuth(azimuth)
        camera.Elevation(elevation)
        camera.OrthogonalizeViewUp()
        assert_is_darkest_at(speck[1])


def test_it_follows_the_window_a_transform_and_the_voxels(speck):
    node, ras = speck
    body = np.median(darkness())
    node.GetDisplayNode().SetWindow(node.GetDisplayNode().GetWindow() / 2)
    node.GetDisplayNode().SetLevel(node.GetDisplayNode().GetLevel() / 2)
    assert np.median(darkness()) == pytest.approx(2 * body, abs=2) != 0
    move(node, (20, 0, 30))
    assert_is_darkest_at(np.add(ras, (20, 0, 30)))
    slicer.util.arrayFromVolume(node)[35] = 0
    slicer.util.arrayFromVolumeModified(node)
    assert darkness().max() < 150


def test_it_is_there_after_reopening_and_goes_with_its_scan(user, speck, tmp_path):
    before = darkness()
    user.host.save_and_reopen(tmp_path / "scene.mrb")
    assert np.abs(darkness() - before).mean() < 0.1
    slicer.mrmlScene.RemoveNode(user.logic.scanNode)
    assert darkness().max() == 0


def test_a_scene_of_format_1_shows_it_once(user):
    user.host.select_module(None)
    assert slicer.mrmlScene.ReadFromMRB(str(FORMAT_1 / "pet.mrb"))
    user.host.settle()
    (rendering,) = slicer.util.getNodesByClass("vtkMRMLVolumeRenderingDisplayNode")
    assert not rendering.GetVisibility()
    assert np.mean(darkness() > 10) > 0.2


def test_a_click_on_the_mip_jumps_to_the_focus_and_a_drag_does_not(applied):
    left_id, left = applied.lesion("left")
    before = slice_position()
    click_in_3d(MIP, LEFT, drag_pixels=20)
    applied.host.settle()
    assert np.array_equal(slice_position(), before)
    click_in_3d(MIP, LEFT)
    applied.host.settle()
    assert applied.widget.lesionPanel.selected == left_id
    assert np.linalg.norm(slice_position() - left.seed_ras) < 15
