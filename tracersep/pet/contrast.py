"""A lesion's neighbourhood as contrast: 0 at the local background and 1 at the lesion's local level."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.pet.grids import grown


def local_contrast(image: NDArray, spacing_mm: NDArray, extent: NDArray, allowed: NDArray) -> NDArray:
    near = grown(extent, np.ceil(7 / spacing_mm).astype(int))
    background = np.median(image[~near]) if not near.all() else 0
    top = np.percentile(image[extent], 80)
    return np.clip((image - background) / max(top - background, 1e-20), 0, 1) * (near & allowed)
