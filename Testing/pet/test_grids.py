"""Operations on masks, against scipy's."""

import numpy as np
import pytest
from scipy import ndimage

from tracersep.pet.grids import dilate, fill_holes, resampled, smoothed
from tracersep.volume import Volume

SHAPES = [(9, 11, 10), (1, 7, 1), (2, 1, 30)]


def speckle(shape, share):
    return np.random.default_rng(0).random(shape) < share


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("counts", [(1, 1, 1), (4, 4, 4), (3, 0, 2), (1, 5, 2)])
def test_dilation_alternates_a_cross_and_a_cube_and_does_not_wrap_round(shape, counts):
    mask = speckle(shape, 0.005)
    mask[0, -1, -1] = True
    expected = mask
    for step in range(max(counts)):
        sides = tuple(slice(None) if count > step else slice(1, 2) for count in counts)
        expected = ndimage.binary_dilation(
            expected, ndimage.generate_binary_structure(3, 3 if step % 3 == 1 else 1)[sides]
        )
    assert np.array_equal(dilate(mask, counts), expected)
    assert np.array_equal(dilate(np.asfortranarray(mask), counts), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_voxel_is_filled_with_the_mask_on_both_sides_along_two_axes(shape):
    mask = speckle(shape, 0.2)
    before = [mask.cumsum(axis) for axis in range(3)]
    votes = sum((each > 0) & (each - mask < mask.sum(axis, keepdims=True)) for axis, each in enumerate(before))
    assert np.array_equal(fill_holes(mask), votes >= 2)


@pytest.mark.parametrize("shape", [(7, 9, 5), (70, 90, 75)], ids=["whole", "by slabs"])
def test_smoothing_and_resampling_are_scipys(shape):
    image = Volume(np.random.default_rng(0).random(shape, np.float32), np.diag([2.0, 3.0, 4.0, 1.0]))
    sigma = np.array([0.6, 1.0, 2.5])
    assert np.allclose(
        smoothed(image.array, sigma), ndimage.gaussian_filter(image.array, sigma, truncate=2.5), atol=1e-5
    )

    other = Volume(np.zeros((50, 40, 35)), np.array([[-4.7, 0, 0, 151], [0, 7, 0, -9], [0, 0, 6.1, 1], [0, 0, 0, 1]]))
    places = image.to_index(other.to_ras(np.indices(other.array.shape).reshape(3, -1).T)).T
    expected = ndimage.map_coordinates(image.array, places, order=1, cval=np.nan)
    assert 0 < np.isnan(expected).mean() < 1
    assert np.allclose(resampled(image, other, beyond=np.nan).ravel(), expected, atol=1e-5, equal_nan=True)
