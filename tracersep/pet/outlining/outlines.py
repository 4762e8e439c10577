"""The outline of one lesion, by any method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tracersep.pet.outlining.contrast import EDGE
from tracersep.pet.outlining.methods import check_units
from tracersep.pet.outlining.neighbourhood import Neighbourhood
from tracersep.pet.outlining.recipes import Recipe, from_recipe
from tracersep.pet.outlining.tnnmu import Factorisation, factorise
from tracersep.pet.parameters import DEFAULTS, PetParameters
from tracersep.volume import Volume

CONTRAST_BINS = 128
CONTRASTS, INTENSITIES = (0.0, EDGE, 0.8), (0.0, 0.71, 1.0)
"""What is factorised for each contrast. The paper's D and tau cut at an intensity of about 0.71: the lesion's edge."""
BAND_WEIGHTS = (0.96, 0.02, 0.02)
"""The shares of the histogram given to background, flank and plateau, so that a lesion's size does not move the cut."""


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
        """Give the lesion on the scan's grid, cropped to what it holds, which may be nothing.

        Another threshold or component needs no new factorisation.
        """
        place, parameters, factorisation = self.place, self.parameters, self.factorisation
        if select := parameters.algorithm.select:
            return place.mask_on_scan(place.own_part(select(place)))
        assert factorisation is not None
        selected = factorisation.threshold(parameters.tau if tau is None else tau, component)
        if not parameters.algorithm.on_contrast:
            return place.mask_on_scan(place.own_part(factorisation.fold(selected)))
        working, fine = factorisation.fold(selected), selected[self._bins]
        return place.mask_on_scan(place.postprocess(working, fine, parameters.include_core))

    @cached_property
    def _bins(self) -> NDArray:
        """Each voxel's place in the factorisation's tables. `tnnmu` factorises on the working grid."""
        assert self.factorisation is not None
        if not self.parameters.algorithm.on_contrast:
            return self.factorisation.bins
        return (self.place.refined(self.factorisation.bins.astype(np.float32)) + 0.5).astype(np.uint8)


def outline_in(place: Neighbourhood, parameters: PetParameters) -> Outline:
    """Run a method on a neighbourhood."""
    if not parameters.algorithm.factorises:
        return Outline(place, parameters, None)
    if not parameters.algorithm.on_contrast:
        return Outline(place, parameters, factorise(place.image.array * place.allowed, parameters))
    intensity = np.interp(place.contrast, CONTRASTS, INTENSITIES) + 1e-9
    bands = np.digitize(place.contrast, CONTRASTS[1:])
    weights = (BAND_WEIGHTS / np.maximum(np.bincount(bands.ravel(), minlength=3), 1))[bands]
    return Outline(place, parameters, factorise(intensity, parameters, CONTRAST_BINS, weights))


def quick_mask(place: Neighbourhood, parameters: PetParameters) -> Volume:
    """Nearly the mask of `tnnmu` at the paper's D and tau, without the cost of factorising."""
    place = replace(place, is_sketch=True)
    fine = place.refined(place.contrast) >= EDGE
    return place.mask_on_scan(place.postprocess(place.contrast >= EDGE, fine, parameters.include_core))


def rebuild_outline(scan: Volume, recipe: Recipe, parameters: PetParameters = DEFAULTS) -> Outline:
    """Make a lesion's `Outline` again from its `recipe`, with no new search.

    With the scan and parameters of the first run, its mask is the same, voxel for voxel. A focus that was only listed
    had been sketched, and now gets the method's own outline.

    Raises
    ------
    InputError
        If the recipe is damaged or was made on another grid.
    """
    check_units(parameters.method, scan.units)
    return outline_in(from_recipe(scan, recipe), parameters)
