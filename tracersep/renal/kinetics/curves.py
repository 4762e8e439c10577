"""The background-corrected curves of a kidney's regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from tracersep.renal.kinetics.transit import Measured, Templates, Transit, fit_transit
from tracersep.renal.preprocessing.frames import Frames, Image
from tracersep.renal.result import Mask

SOFTENING_MM = 15.0
"""Added to every distance, so that the few pixels of a ring that touch the kidney do not give it all their noise."""
BEFORE_URINE_S = (40.0, 110.0)
"""After the bolus: a time when the pelvis's region shows only the parenchyma over it."""


@dataclass(frozen=True, eq=False)
class Probe:
    """Weights on the pixels that give a region's count rate, and the background's under it."""

    region: Image
    background: Image

    @property
    def net(self) -> Image:
        return self.region - self.background

    def read(self, frames: Frames) -> Measured:
        above = np.cumsum(self.background.sum(axis=1))[:, None]
        tilt = frames.curve(np.where(above <= above[-1] / 2, self.background, -self.background))
        return Measured(frames.curve(self.net), frames.curve_variance(self.net), frames.curve(self.background), tilt)


@dataclass(frozen=True, eq=False)
class Probes:
    """Of one kidney. The pelvis's has the parenchyma over it taken off, and is None where it has no region."""

    kidney: Probe
    parenchyma: Probe
    pelvis: Probe | None

    def fit(self, frames: Frames, templates: Templates, until_s: float = np.inf) -> Transit:
        pelvis = None if self.pelvis is None else self.pelvis.read(frames)
        return fit_transit(templates, self.kidney.read(frames), pelvis, until_s)


def kidney_probes(frames: Frames, regions: dict[str, Mask], side: str, arrival_s: float) -> Probes:
    """`regions` holds at least the side's kidney."""

    def probe(part: str) -> Probe:
        region = regions.get(f"{side} {part}", regions[f"{side} kidney"])
        return Probe(region * 1.0, background_weights(frames, region, regions.get(f"{side} background")))

    kidney, parenchyma = probe("kidney"), probe("parenchyma")
    if f"{side} pelvis" not in regions:
        return Probes(kidney, parenchyma, None)
    early, both = frames.mean_image(*(arrival_s + np.array(BEFORE_URINE_S))), probe("pelvis")
    overlap = np.clip((both.net * early).sum() / max((parenchyma.net * early).sum(), 1e-9), 0, 1)
    pelvis = Probe(both.region - overlap * parenchyma.region, both.background - overlap * parenchyma.background)
    return Probes(kidney, parenchyma, pelvis)


def background_weights(frames: Frames, region: Mask, background: Mask | None) -> Image:
    """Weights on the background's pixels whose sum estimates the background under a region.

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
