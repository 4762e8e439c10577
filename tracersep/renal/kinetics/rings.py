"""A kidney's curve as a clinic reads it, without the model: the counts in its region, less those of a ring round it."""

import numpy as np
from numpy import fft
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.renal.preprocessing.frames import Frames, Image
from tracersep.renal.result import Mask

SOFTENING_MM = 15.0
"""Added to every distance, so that the few pixels of a ring that touch the kidney do not give it all their noise."""


def net_weights(frames: Frames, regions: dict[str, Mask], side: str) -> Image:
    """Give the weights on the pixels whose sum is a kidney's count rate above its background."""
    kidney = regions[f"{side} kidney"]
    return kidney - background_weights(frames, kidney, regions.get(f"{side} background"))


def background_weights(frames: Frames, region: Mask, background: Mask | None) -> Image:
    """Give weights on the background's pixels whose sum estimates the background under a region.

    Each pixel of the region takes the mean of the background's, weighted by the inverse cube of their distance.
    Inside a ring that is a smooth surface which meets the ring, so a liver over one pole counts under that pole.
    """
    weights = np.zeros(frames.shape)
    if background is not None and background.any():
        (box,) = ndimage.find_objects((region | background).astype(np.uint8))
        rows, columns = region[box].shape
        period = (2 * rows, 2 * columns)
        down, across = (fft.fftfreq(size, 1 / size) * mm for size, mm in zip(period, frames.pixel_mm, strict=True))
        nearness = fft.rfft2((down[:, None] ** 2 + across**2 + SOFTENING_MM**2) ** -1.5)

        def spread(image: NDArray) -> Image:
            return fft.irfft2(fft.rfft2(image, period) * nearness, period)[:rows, :columns]

        weights[box] = background[box] * spread(region[box] / spread(background[box] * 1.0))
    return weights
