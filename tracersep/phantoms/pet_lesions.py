"""Irregular, heterogeneous and necrotic lesions, set into any PET scan."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.contour import trimmed
from tracersep.errors import InputError
from tracersep.volume import Volume

FWHM_PER_SIGMA = 2.3548
NECROTIC_SUV = 0.8
"""Dead tissue holds about as much tracer as resting muscle."""
TEXTURE_MM = 25.0
"""The wavelength of the variation of uptake within a tumour."""


@dataclass(frozen=True)
class Tumour:
    """A lesion to simulate.

    Attributes
    ----------
    suv
        Mean uptake of its living tissue before blurring, in the units of the scan.
    irregularity
        Relative spread of its radius from one direction to another. 0 is a sphere.
    heterogeneity
        Relative spread of its uptake.
    necrosis
        The fraction of its volume that is a cold core.
    """

    centre_ras: tuple[float, float, float]
    volume_ml: float = 30.0
    suv: float = 8.0
    irregularity: float = 0.15
    heterogeneity: float = 0.15
    necrosis: float = 0.0
    seed: int = 0

    @property
    def radius_mm(self) -> float:
        """The radius of a sphere of its volume."""
        return float(np.cbrt(self.volume_ml * 1000 * 3 / (4 * np.pi)))


def insert_tumour(scan: Volume, tumour: Tumour, *, fwhm_mm: float = 7.0, noise: float = 0.1) -> tuple[Volume, Volume]:
    """Replace tissue of a scan by a tumour, as the scanner would have shown it.

    Parameters
    ----------
    fwhm_mm
        The scanner's resolution.
    noise
        Standard deviation of the noise at an uptake of 1. It grows with the square root of uptake, as counts do.

    Returns
    -------
    scan
        A copy that holds the tumour.
    mask
        The truth, cold core included: a cropped boolean volume on the scan's grid.
    """
    reach_mm = tumour.radius_mm * np.exp(3 * tumour.irregularity) + 2 * fwhm_mm
    box = scan.box_around(tumour.centre_ras, reach_mm)
    block = scan.crop(box)
    rng = np.random.default_rng(tumour.seed)
    mask, uptake = _tissue(block, tumour, rng)

    sigma = fwhm_mm / FWHM_PER_SIGMA / scan.spacing_mm
    share = ndimage.gaussian_filter(mask.astype(float), sigma)
    signal = ndimage.gaussian_filter(uptake, sigma)
    grain = ndimage.gaussian_filter(rng.standard_normal(mask.shape), sigma * 0.7)
    signal += noise * np.sqrt(signal * share) * grain / grain.std()

    array = scan.array.astype(np.float32)
    array[box] = block.array * (1 - share) + np.maximum(signal, 0)
    return replace(scan, array=array), trimmed(block.like(mask))


def _tissue(block: Volume, tumour: Tumour, rng: np.random.Generator) -> tuple[NDArray[np.bool_], NDArray]:
    """Give the tumour's voxels, and their true uptake."""
    offsets_mm = block.to_ras(np.moveaxis(np.indices(block.array.shape), 0, -1)) - tumour.centre_ras
    distance_mm = np.linalg.norm(offsets_mm, axis=-1)
    directions = offsets_mm / np.maximum(distance_mm, 1e-6)[..., None]
    depth = distance_mm * np.exp(tumour.irregularity * _waves(directions, 2.0, rng))

    count = round(tumour.volume_ml / block.voxel_ml)
    if not 0 < count < depth.size:
        raise InputError("The tumour does not fit in the scan. Move its centre inside, or change its volume.")
    mask = depth < np.partition(depth, count, axis=None)[count]

    texture = np.exp(tumour.heterogeneity * _waves(offsets_mm, 2 * np.pi / TEXTURE_MM / np.sqrt(3), rng))
    uptake = tumour.suv * texture / texture[mask].mean()
    core_depth = depth * np.exp(tumour.irregularity / 2 * _waves(directions, 1.5, rng))
    uptake[core_depth < np.quantile(core_depth[mask], tumour.necrosis)] = NECROTIC_SUV
    return mask, uptake * mask


def _waves(points: NDArray, wavenumber: float, rng: np.random.Generator, count: int = 12) -> NDArray:
    """Give a smooth random function of position (..., 3), with a variance of about 1 and no value beyond 2."""
    phases = points @ rng.normal(0, wavenumber, (3, count)) + rng.uniform(0, 2 * np.pi, count)
    return np.clip(np.cos(phases.astype(np.float32)).sum(axis=-1) * np.sqrt(2 / count), -2, 2)
