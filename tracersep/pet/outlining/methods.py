"""The table of outlining methods, and those that TNNMU is compared with, each of which seeds itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import part_at
from tracersep.errors import InputError
from tracersep.pet.grids import dilate, hottest, refined, steps, uptake
from tracersep.pet.outlining.affinity import affinity_level
from tracersep.pet.outlining.graphs import graph_cut, random_walk
from tracersep.pet.outlining.neighbourhood import Neighbourhood
from tracersep.volume import SUV

VOTERS = ("th40", "th50", "affinity-propagation", "graph-cut", "random-walk")
"""The paper's five comparison methods: an odd number, and none needs SUV."""
LESION_SEED_SHARE = 0.5
BACKGROUND_SEED_SHARE = 0.1
GRAPH_VOXELS = 100_000
"""Graph methods cost more than in proportion to the voxels, so a larger neighbourhood is averaged down to this."""


@dataclass(frozen=True)
class Method:
    """A way to outline.

    Attributes
    ----------
    select
        Gives the voxels of a neighbourhood that it selects. None for the methods whose boundary tau moves.
    on_contrast
        Whether it works on one lesion's local contrast. The others work on uptake, and take a box as a whole.
    """

    select: Callable[[Neighbourhood], NDArray[np.bool_]] | None = None
    on_contrast: bool = False
    needs_suv: bool = False
    factorises: bool = False

    @property
    def has_tau(self) -> bool:
        return self.select is None


def _relative_threshold(share: float, place: Neighbourhood) -> NDArray[np.bool_]:
    return place.image.array >= share * place.image.array[place.peak]


def _absolute_threshold(suv: float, place: Neighbourhood) -> NDArray[np.bool_]:
    return place.image.array >= suv


def _affinity_propagation(place: Neighbourhood) -> NDArray[np.bool_]:
    values = place.image.array
    return values >= affinity_level(np.minimum(values[place.allowed], values[place.peak]))


def _majority_vote(place: Neighbourhood) -> NDArray[np.bool_]:
    votes = [select(place) for voter in VOTERS if (select := method_named(voter).select)]
    return np.sum(votes, axis=0) > len(VOTERS) / 2


def automatic_seeds(image: NDArray, peak: tuple[int, ...]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Place lesion and background seeds in an image whose lesion has a maximum of 1.

    The lesion's are the connected voxels above half of that. The background's are those in the lowest tenth of the
    range from the median to the maximum, unless they touch the lesion's, and the faces of the block.
    """
    lesion = part_at(image >= LESION_SEED_SHARE * image[peak], peak)
    faces = np.ones(image.shape, bool)
    faces[tuple(slice(1, -1) if size > 2 else slice(None) for size in image.shape)] = False
    median = np.median(image)
    return lesion, (faces | (image <= median + BACKGROUND_SEED_SHARE * (1 - median))) & ~dilate(lesion, 1)


def _graph_mask(solve: Callable[..., NDArray], place: Neighbourhood) -> NDArray[np.bool_]:
    values, peak = place.image.array * place.allowed, place.peak
    image = place.image.like(np.minimum(values / values[peak], 1))
    voxel_mm = np.cbrt(1000 * image.voxel_ml * image.array.size / GRAPH_VOXELS)
    coarse, factors = uptake(image, voxel_mm), steps(voxel_mm, image.spacing_mm)
    around = np.zeros(coarse.array.shape, bool)
    around[tuple(peak // factors)] = True
    lesion, background = automatic_seeds(coarse.array, hottest(coarse.array, dilate(around, 1)))
    if not background.any():
        return np.ones(image.array.shape, bool)
    share = solve(coarse.array, coarse.spacing_mm, lesion, background)
    return refined(share.astype(np.float32), factors, image.array.shape) >= 0.5


_TABLE = {
    "local-contrast": Method(on_contrast=True),
    "tnnmu": Method(on_contrast=True, factorises=True),
    "tnnmu-paper": Method(factorises=True),
    "affinity-propagation": Method(_affinity_propagation),
    "graph-cut": Method(partial(_graph_mask, graph_cut)),
    "random-walk": Method(partial(_graph_mask, random_walk)),
    "majority-vote": Method(_majority_vote),
}
METHODS = (
    "local-contrast",
    "tnnmu",
    "tnnmu-paper",
    "th40",
    "th50",
    "affinity-propagation",
    "graph-cut",
    "random-walk",
    "suv2.5",
    "suv4",
    "majority-vote",
)
"""The methods that are offered by name. Any other threshold is written like these: "th41", "suv3"."""


def method_named(name: str) -> Method:
    """Look a method up.

    >>> method_named("suv3.5").needs_suv, method_named("th41").needs_suv
    (True, False)
    """
    if name in _TABLE:
        return _TABLE[name]
    if match := re.fullmatch(r"(th|suv)([0-9]+(?:\.[0-9]+)?)", str(name)):
        kind, level = match[1], float(match[2])
        if kind == "suv" and level > 0:
            return Method(partial(_absolute_threshold, level), needs_suv=True)
        if kind == "th" and 1 <= level < 100:
            return Method(partial(_relative_threshold, level / 100))
    raise InputError(
        f"There is no method {name!r}. Choose one of: {', '.join(METHODS)}; or another threshold, such as th41 for "
        "41% of the maximum or suv3 for an SUV of 3."
    )


def check_units(method: str, units: str) -> None:
    """Refuse a fixed SUV threshold on a scan that is not in SUV."""
    if method_named(method).needs_suv and units != SUV:
        raise InputError(
            f"The method {method} needs a scan in {SUV}, and this one's units are {units}. Give the weight and dose, "
            "state the units, or choose another method."
        )
