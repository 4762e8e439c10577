import numpy as np
import pytest
from scipy import ndimage

from tracersep.pet.grids import LONGEST_PRODUCT, smoothed


@pytest.mark.parametrize("shape", [(9, 20, 13), (1, 2, 5), (LONGEST_PRODUCT + 1, 3, 4)])
def test_smoothing_is_scipys_gaussian_up_to_the_edges(shape):
    array, sigma = np.random.default_rng(0).random(shape, np.float32), np.array([0.6, 2.0, 1.1])
    assert smoothed(array, sigma, 2.5) == pytest.approx(ndimage.gaussian_filter(array, sigma, truncate=2.5), abs=1e-6)
