"""Reading an image at points in the patient."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.volume import Volume


def values_at(image: Volume, ras: ArrayLike) -> NDArray[np.float32]:
    """Interpolate an image at RAS points (..., 3); NaN outside it."""
    index = image.to_index(ras)
    values = ndimage.map_coordinates(image.array, index.reshape(-1, 3).T, np.float32, order=1, cval=np.nan)
    return values.reshape(index.shape[:-1])


def circle(count: int) -> NDArray[np.float64]:
    """Spread unit vectors (count, 3), in (S, A, R) order, round an axial circle."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.stack([0 * angles, np.cos(angles), np.sin(angles)], axis=-1)
