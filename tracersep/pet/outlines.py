"""The outline of one lesion, by any method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.pet.comparison import check_units, compare_mask
from tracersep.pet.contrast import local_contrast
from tracersep.pet.extent import find_extent
from tracersep.pet.grids import enclosed, hottest, part_at, uptake
from tracersep.pet.parameters import PetParameters
from tracersep.pet.tnnmu import Factorisation, factorise
from tracersep.volume import Volume

MARGIN_MM = 20.0
"""A neighbourhood reaches this far beyond the lesion: past its blurred edge, and into plain background."""
CONTRAST_BINS = 128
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
        return hottest(self.image.array, self.allowed if self.extent is None else self.extent)

    def on_scan(self, array: NDArray) -> Volume:
        """An upright array, with the scan's axes again."""
        volume = self.block.like(np.empty(self.block.array.shape, array.dtype))
        volume.upright().array[...] = array
        return volume


def neighbourhood(scan: Volume, extent: Volume | None, within: Volume | None, avoid: Volume | None) -> Neighbourhood:
    """The block round a rough extent, or without one, round all that may be searched."""
    if extent is not None:
        block = scan.crop(scan.box_around(trimmed(extent).corners_ras(), MARGIN_MM))
    else:
        block = scan if within is None else scan.crop(scan.box_around(within.corners_ras()))
    image = uptake(block.upright())
    allowed = np.isfinite(block.upright().array)
    if within is not None:
        allowed &= resample_mask(within.upright(), image)
    if avoid is not None:
        allowed &= ~resample_mask(avoid.upright(), image)
    rough = None if extent is None else resample_mask(extent.upright(), image) & allowed
    if not image.array[allowed if rough is None else rough].any():
        raise InputError("The scan shows no uptake there. Choose a place inside the lesion.")
    return Neighbourhood(block, image, rough, allowed)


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
        return tuple(self.place.image.to_ras(self.place.peak).tolist())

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
                mask = _settled(mask, place, parameters.include_core)
            elif place.extent is not None:
                mask = part_at(mask, place.peak)
        return trimmed(place.on_scan(mask & place.allowed))


def _settled(mask: NDArray, place: Neighbourhood, include_core: bool) -> NDArray[np.bool_]:
    parts, count = ndimage.label(mask)
    mask = (np.bincount(parts[place.extent], minlength=count + 1) > 0)[parts] & mask
    return enclosed(mask) if include_core else mask


def outline_in(place: Neighbourhood, parameters: PetParameters) -> Outline:
    """Run a method on a neighbourhood."""
    check_units(parameters.method, place.image.units)
    factorisation = None
    if parameters.method == "tnnmu-paper":
        factorisation = factorise(place.image.array * place.allowed, parameters)
    elif parameters.method == "tnnmu":
        contrast = local_contrast(place.image.array, place.image.spacing_mm, place.extent, place.allowed)
        factorisation = factorise(contrast, parameters, CONTRAST_BINS)
    return Outline(place, parameters, factorisation)


def check_point(scan: Volume, ras: ArrayLike) -> None:
    """Refuse a point outside the scan."""
    index = scan.to_index(ras)
    if not np.all((index >= -0.5) & (index <= np.array(scan.array.shape) - 0.5)):
        corners = scan.corners_ras()
        spans = ", ".join(
            f"{axis} {span.min():.0f} to {span.max():.0f}" for axis, span in zip("RAS", corners.T, strict=True)
        )
        raise InputError(
            f"The point {describe_point(ras)} is outside the scan, which covers {spans} mm. Give RAS millimetres, as "
            "Slicer shows them: for LPS, change the sign of the first two."
        )


def describe_point(ras: ArrayLike) -> str:
    return "({:.1f}, {:.1f}, {:.1f})".format(*np.asarray(ras, float))


def outline(
    scan: Volume,
    seed_ras: ArrayLike,
    parameters: PetParameters = DEFAULTS,
    *,
    within: Volume | None = None,
    avoid: Volume | None = None,
) -> Outline:
    """Outline the lesion at a point.

    Parameters
    ----------
    seed_ras
        Any point in the lesion's active part, in RAS millimetres.
    within, avoid
        Masks on any grid that the outline must stay inside, and outside.

    Raises
    ------
    InputError
        If the point is outside the scan, or there is no lesion at it. The message says which.
    """
    check_point(scan, seed_ras)
    extent = find_extent(scan.upright(), seed_ras, within, avoid)
    return outline_in(neighbourhood(scan, extent, within, avoid), parameters)
