import numpy as np
import pytest
from scipy import ndimage
from skimage import morphology

from tracersep.pet.ascent import local_maxima
from tracersep.pet.detection.tree import component_tree


@pytest.fixture(scope="module")
def image():
    return ndimage.gaussian_filter(np.random.default_rng(0).random((12, 14, 16)), 1)


def test_steepest_ascent_ends_at_the_local_maxima(image):
    reached = local_maxima(image, image > 0)
    assert np.array_equal(np.unique(reached), np.flatnonzero(morphology.local_maxima(image)))
    assert (image.flat[reached] >= image.ravel()).all()


@pytest.mark.parametrize("quantile", [0.5, 0.8, 0.95])
def test_each_region_is_the_connected_part_that_scipy_labels(image, quantile):
    """Basins join through faces, and ascent also passes corners, so a region lies between the two labellings."""
    tree, level = component_tree(image, image > np.quantile(image, 0.3)), np.quantile(image, quantile)
    by_faces, by_corners = (ndimage.label(image > level, each)[0].ravel() for each in (None, np.ones((3, 3, 3))))
    basins = np.flatnonzero(image.flat[tree.summits] > level)
    assert len(basins) > 5
    for basin in basins:
        region, summit = set(tree.region(tree.run(basin, level), level)), tree.summits[basin]
        assert set(np.flatnonzero(by_faces == by_faces[summit])) <= region
        assert region <= set(np.flatnonzero(by_corners == by_corners[summit]))
