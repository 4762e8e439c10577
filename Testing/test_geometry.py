import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from Testing.volumes import ball, grid, restored
from tracersep.contour import resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.study import DynamicStudy, planar_geometry
from tracersep.volume import Volume

storages = st.tuples(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3))


def a_volume():
    return grid((5, 6, 7), (3.0, 2.0, 1.5)).like(np.random.default_rng(0).random((5, 6, 7)))


def test_indices_are_k_j_i_and_points_are_ras():
    volume = Volume(np.zeros((2, 3, 4)), np.array([[-2.0, 0, 0, 10], [0, 3, 0, 20], [0, 0, 4, 30], [0, 0, 0, 1]]))
    assert volume.to_ras([1, 2, 3]).tolist() == [4, 26, 34]
    assert volume.to_index([4, 26, 34]) == pytest.approx([1, 2, 3])
    assert volume.spacing_mm.tolist() == [4, 3, 2]
    assert volume.voxel_ml == pytest.approx(0.024)


@given(storages)
def test_every_storage_of_a_scan_is_the_same_upright(storage):
    volume = a_volume()
    upright = restored(volume, *storage).upright()
    assert np.array_equal(upright.array, volume.array)
    assert upright.ijk_to_ras == pytest.approx(volume.ijk_to_ras)


@given(storages)
def test_a_cropped_mask_returns_exactly_to_any_storage_of_its_grid(storage):
    volume = a_volume()
    mask = volume.like(volume.array > 0.97)
    expected = restored(mask, *storage)
    assert np.array_equal(resample_mask(trimmed(mask), expected), expected.array)


def test_a_mask_keeps_its_volume_on_a_coarser_grid():
    fine, coarse = ball(grid((70, 70, 70), (1, 1, 1)), 30), grid((30, 20, 20), (3.27, 5.47, 5.47))
    assert resample_mask(fine, coarse).sum() * coarse.voxel_ml == pytest.approx(4 / 3 * np.pi * 3**3, rel=0.04)


@pytest.mark.parametrize("degrees", [0, 25])
def test_a_resampled_mask_holds_the_voxels_whose_centres_lie_in_it(degrees):
    volume = a_volume()
    mask = volume.like(volume.array > 0.5)
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("x", degrees, degrees=True).as_matrix()
    other = restored(grid((15, 14, 13), (1.3, 1.1, 0.9), centre=(0.37, 0.21, 0.13)), (1, 2, 0), (True, False, False))
    other = Volume(other.array, turn @ other.ijk_to_ras)
    index = np.rint(mask.to_index(other.to_ras(np.moveaxis(np.indices(other.array.shape), 0, -1)))).astype(int)
    assert np.array_equal(resample_mask(mask, other), np.pad(mask.array, 9)[tuple(np.moveaxis(index + 9, -1, 0))])


def test_an_empty_or_distant_mask_gives_nothing():
    volume = a_volume()
    assert not resample_mask(volume.like(volume.array > 2), volume).any()
    assert not resample_mask(ball(grid((9, 9, 9), (1, 1, 1), centre=(500, 0, 0)), 3, (500, 0, 0)), volume).any()


def test_a_study_needs_a_time_for_each_frame():
    with pytest.raises(InputError, match="3 frames, but times for 2"):
        DynamicStudy(np.zeros((3, 1, 4, 4)), np.arange(2.0), np.ones(2), planar_geometry("posterior", 4, 4))
