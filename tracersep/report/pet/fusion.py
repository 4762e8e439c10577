"""A PET's plane in colour over its CT."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tracersep.volume import Volume

PIXELS = 128
"""Along each side of a plane, which is finer than the CT that it samples."""
AIR_HU = -1000
GREY_SCALE = ((AIR_HU, -200, 250, 1000), (0, 70, 215, 255))
"""HU and their greys: one scale that shows lung, mediastinum and bone, since a focus may border on all three."""


def ct_greys(ct: Volume, block: Volume, centre: NDArray) -> list[NDArray[np.uint8]] | None:
    """Sample the CT on the block's three planes through a voxel; None where the CT does not reach that voxel."""
    from scipy import ndimage

    index = ct.to_index(block.to_ras(centre))
    if (index < -0.5).any() or (index > np.array(ct.array.shape) - 0.5).any():
        return None
    greys = []
    for axis in range(3):
        along = [(np.arange(PIXELS) + 0.5) * size / PIXELS - 0.5 for size in block.array.shape]
        along[axis] = centre[axis : axis + 1]
        points = np.stack(np.meshgrid(*along, indexing="ij"), axis=-1).squeeze(axis)
        indices = np.moveaxis(ct.to_index(block.to_ras(points)), -1, 0)
        hu = ndimage.map_coordinates(ct.array, indices, np.float32, order=1, cval=AIR_HU)
        greys.append(np.interp(hu, *GREY_SCALE).astype(np.uint8))
    return greys


def fused(uptake: NDArray[np.float32], grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Lay uptake from 0 to 1 over the CT's greys, from clear through red to yellow."""
    resized = Image.fromarray(uptake).resize(grey.shape[::-1], Image.Resampling.BILINEAR)
    level = np.asarray(resized).clip(0, 1)[..., None]
    heat = 255 * np.clip(level * [2.5, 1.8, 0] - [-0.3, 0.8, 0], 0, 1)
    opacity = 0.85 * np.clip(1.6 * level - 0.1, 0, 1)
    return (opacity * heat + (1 - opacity) * grey[..., None]).astype(np.uint8)
