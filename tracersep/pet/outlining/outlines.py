"""The outline of one lesion, by any method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracersep.contour import part_at
from tracersep.errors import InputError
from tracersep.pet.detection.search import check_point, extent_at_click
from tracersep.pet.outlining.comparison import check_units, compare_mask
from tracersep.pet.outlining.contrast import EDGE
from tracersep.pet.outlining.neighbourhood import Neighbourhood, neighbourhood
from tracersep.pet.outlining.tnnmu import Factorisation, factorise
from tracersep.pet.parameters import PetParameters
from tracersep.volume import Volume

CONTRAST_BINS = 128
CONTRASTS, INTENSITIES = (0.0, EDGE, 0.8), (0.0, 0.71, 1.0)
"""What is factorised for each contrast. The paper's D and tau cut at an intensity of about 0.71: the lesion's edge."""
BAND_WEIGHTS = (0.96, 0.02, 0.02)
"""The shares of the histogram given to background, flank and plateau, so that a lesion's size does not move the cut."""
DEFAULTS = PetParameters()


@dataclass(frozen=True, eq=False)
class Component:
    """One component of a factorisation, with its scores as in the paper's Fig. 4. The lowest complexity is chosen."""

    image: Volume
    predictability: float
    entropy: float
    complexity: float


@dataclass(frozen=True, eq=False)
class Outline:
    """A lesion's neighbourhood and its factorisation, from which a mask follows at little cost."""

    place: Neighbourhood
    parameters: PetParameters
    factorisation: Factorisation | None
    """None for the comparison methods, which have no components and no tau."""

    @property
    def seed_ras(self) -> tuple[float, ...]:
        """The lesion's hottest voxel."""
        return self.place.peak_ras

    @property
    def chosen(self) -> int | None:
        """The index of the tumour component."""
        return None if self.factorisation is None else self.factorisation.chosen

    @property
    def components(self) -> tuple[Component, ...]:
        if self.factorisation is None:
            return ()
        return tuple(
            Component(self.place.on_scan(self.factorisation.tables[index][self._bins]), **vars(score))
            for index, score in enumerate(self.factorisation.scores)
        )

    def mask(self, tau: float | None = None, component: int | None = None) -> Volume:
        """The lesion on the scan's grid, cropped to what it holds, which may be nothing.

        Another threshold or component needs no new factorisation.
        """
        place, parameters, factorisation = self.place, self.parameters, self.factorisation
        if factorisation is None:
            mask = compare_mask(parameters.method, place.image, place.peak, place.allowed)
        else:
            selected = factorisation.select(parameters.tau if tau is None else tau, component)
            mask = selected[self._bins]
            if parameters.method == "tnnmu":
                return place.mask_on_scan(place.settle(selected[factorisation.bins], mask, parameters.include_core))
        return place.mask_on_scan(part_at(mask & place.allowed, place.peak) if place.is_one_lesion else mask)

    @cached_property
    def _bins(self) -> NDArray:
        """Each voxel's place in the factorisation's tables. `tnnmu` factorises on the working grid."""
        assert self.factorisation is not None
        if self.parameters.method != "tnnmu":
            return self.factorisation.bins
        return (self.place.refined(self.factorisation.bins.astype(np.float32)) + 0.5).astype(np.uint8)


def outline_in(place: Neighbourhood, parameters: PetParameters) -> Outline:
    """Run a method on a neighbourhood."""
    factorisation = None
    if parameters.method == "tnnmu-paper":
        factorisation = factorise(place.image.array * place.allowed, parameters)
    elif parameters.method == "tnnmu":
        intensity = np.interp(place.contrast, CONTRASTS, INTENSITIES) + 1e-9
        bands = np.digitize(place.contrast, CONTRASTS[1:])
        weights = (BAND_WEIGHTS / np.maximum(np.bincount(bands.ravel(), minlength=3), 1))[bands]
        factorisation = factorise(intensity, parameters, CONTRAST_BINS, weights)
    return Outline(place, parameters, factorisation)


def quick_mask(place: Neighbourhood, parameters: PetParameters) -> Volume:
    """Nearly the mask of `tnnmu` at the paper's D and tau, without the cost of factorising."""
    place = replace(place, is_sketch=True)
    fine = place.refined(place.contrast) >= EDGE
    return place.mask_on_scan(place.settle(place.contrast >= EDGE, fine, parameters.include_core))


def outline(scan: Volume, seed_ras: ArrayLike, parameters: PetParameters = DEFAULTS) -> Outline:
    """Outline the lesion at a point, given in RAS millimetres.

    Raises
    ------
    InputError
        If the point is outside the scan, or there is no lesion at it. The message says which.
    """
    check_units(parameters.method, scan.units)
    check_point(scan, seed_ras)
    extent = extent_at_click(scan.upright(), seed_ras)
    place = neighbourhood(scan, extent.mask, avoid=[extent.neighbours])
    if place is None:
        raise InputError("The scan shows no uptake at that point. Click on the lesion's hottest part.")
    return outline_in(place, parameters)
