"""The outline of one lesion, by any method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracersep.contour import resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.pet.comparison import check_units, compare_mask
from tracersep.pet.contrast import EDGE, local_contrast, settled
from tracersep.pet.grids import hottest, part_at, uptake
from tracersep.pet.parameters import PetParameters
from tracersep.pet.search import check_point, extent_at_click
from tracersep.pet.tnnmu import Factorisation, factorise
from tracersep.volume import Volume

MARGIN_MM = 20.0
"""A neighbourhood reaches this far beyond the lesion: past its blurred edge, and into plain background."""
CONTRAST_BINS = 128
CONTRASTS, INTENSITIES = (0.0, EDGE, 0.8), (0.0, 0.73, 1.0)
"""What is factorised for each contrast. The paper's D and tau cut at an intensity of about 0.73: the lesion's edge."""
BAND_WEIGHTS = (0.96, 0.02, 0.02)
"""The shares of the histogram given to background, flank and plateau, so that a lesion's size does not move the cut."""
DEFAULTS = PetParameters()


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The part of a scan in which one lesion is outlined.

    Attributes
    ----------
    block
        A view of the scan, with the scan's own axes.
    image
        Its uptake, upright. The two masks are on this grid.
    extent
        The lesion, roughly. None where a whole region is analysed as one.
    allowed
        Where the outline may go.
    """

    block: Volume
    image: Volume
    extent: NDArray[np.bool_] | None
    allowed: NDArray[np.bool_]

    @cached_property
    def peak(self) -> tuple[int, ...]:
        return hottest(self.image.array, self.searched)

    @property
    def peak_ras(self) -> tuple[float, ...]:
        return tuple(self.image.to_ras(self.peak).tolist())

    @cached_property
    def contrast(self) -> NDArray:
        return local_contrast(self.image, self.searched, self.allowed)

    @property
    def searched(self) -> NDArray[np.bool_]:
        return self.allowed if self.extent is None else self.extent

    def settle(self, mask: NDArray, include_core: bool) -> NDArray[np.bool_]:
        return settled(self.image.like(mask), self.searched, include_core)

    def mask_on_scan(self, mask: NDArray) -> Volume:
        return trimmed(self.on_scan(mask & self.allowed))

    def on_scan(self, array: NDArray) -> Volume:
        """An upright array, with the scan's axes again."""
        volume = self.block.like(np.empty(self.block.array.shape, array.dtype))
        volume.upright().array[...] = array
        return volume


def neighbourhood(
    scan: Volume, extent: Volume | None, within: Volume | None = None, avoid: Sequence[Volume] = ()
) -> Neighbourhood | None:
    """The block round a rough extent, or without one, round all that may be searched. None if it has no uptake.

    The outline must stay inside the mask `within`, and outside the masks in `avoid`. All may be on any grid.
    """
    if extent is not None:
        block = scan.crop(scan.box_around(trimmed(extent).corners_ras(), MARGIN_MM))
    else:
        block = scan if within is None else scan.crop(scan.box_around(within.corners_ras()))
    image = uptake(block.upright())
    allowed = np.ones(image.array.shape, bool) if within is None else resample_mask(within.upright(), image)
    for mask in avoid:
        allowed &= ~resample_mask(mask.upright(), image)
    rough = None if extent is None else resample_mask(extent.upright(), image) & allowed
    return (
        Neighbourhood(block, image, rough, allowed) if image.array[allowed if rough is None else rough].any() else None
    )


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
            Component(self.place.on_scan(self.factorisation.image(index)), **vars(score))
            for index, score in enumerate(self.factorisation.scores)
        )

    def mask(self, tau: float | None = None, component: int | None = None) -> Volume:
        """The lesion on the scan's grid, cropped to what it holds, which may be nothing.

        Another threshold or component needs no new factorisation.
        """
        place, parameters = self.place, self.parameters
        if self.factorisation is None:
            mask = compare_mask(parameters.method, place.image, place.peak, place.allowed)
        else:
            mask = self.factorisation.threshold(parameters.tau if tau is None else tau, component)
        if parameters.method == "tnnmu":
            mask = place.settle(mask, parameters.include_core)
        elif place.extent is not None:
            mask = part_at(mask & place.allowed, place.peak)
        return place.mask_on_scan(mask)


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
    return place.mask_on_scan(place.settle(place.contrast >= EDGE, parameters.include_core))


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
