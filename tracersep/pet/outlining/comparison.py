"""The methods that TNNMU is compared with. Each takes a lesion's neighbourhood and seeds itself."""

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import part_at
from tracersep.errors import InputError
from tracersep.pet.grids import grown, hottest, refined, steps, uptake
from tracersep.pet.outlining.affinity import affinity_level
from tracersep.pet.outlining.graphs import graph_cut, random_walk
from tracersep.volume import SUV, Volume

SHARES_OF_MAXIMUM = {"th40": 0.4, "th50": 0.5}
SUV_LEVELS = {"suv2.5": 2.5, "suv4": 4.0}
VOTERS = ("th40", "th50", "affinity-propagation", "graph-cut", "random-walk")
"""The paper's five comparison methods: an odd number, and none needs SUV."""
LESION_SEED_SHARE = 0.5
BACKGROUND_SEED_SHARE = 0.1
GRAPH_VOXELS = 100_000
"""Graph methods cost more than in proportion to the voxels, so a larger neighbourhood is averaged down to this."""


def check_units(method: str, units: str) -> None:
    """Refuse a fixed SUV threshold on a scan that is not in SUV."""
    if method in SUV_LEVELS and units != SUV:
        raise InputError(
            f"The method {method} needs a scan in {SUV}, and this one's units are {units}. Give the weight and dose, "
            "state the units, or choose another method."
        )


def compare_mask(method: str, image: Volume, peak: tuple[int, ...], allowed: NDArray) -> NDArray[np.bool_]:
    """The voxels that a comparison method selects among those allowed, given the lesion's hottest one."""
    values = image.array * allowed
    if method in SHARES_OF_MAXIMUM:
        mask = values >= SHARES_OF_MAXIMUM[method] * values[peak]
    elif method in SUV_LEVELS:
        mask = values >= SUV_LEVELS[method]
    elif method == "affinity-propagation":
        mask = values >= affinity_level(np.minimum(values[allowed], values[peak]))
    elif method == "majority-vote":
        mask = np.sum([compare_mask(voter, image, peak, allowed) for voter in VOTERS], axis=0) > len(VOTERS) / 2
    else:
        mask = _graph_mask(method, image.like(np.minimum(values / values[peak], 1)), peak)
    return mask & allowed


def automatic_seeds(image: NDArray, peak: tuple[int, ...]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Lesion and background seeds for an image whose lesion has a maximum of 1.

    The lesion's are the connected voxels above half of that. The background's are those in the lowest tenth of the
    range from the median to the maximum, unless they touch the lesion's, and the faces of the block.
    """
    lesion = part_at(image >= LESION_SEED_SHARE * image[peak], peak)
    faces = np.ones(image.shape, bool)
    faces[tuple(slice(1, -1) if size > 2 else slice(None) for size in image.shape)] = False
    median = np.median(image)
    return lesion, (faces | (image <= median + BACKGROUND_SEED_SHARE * (1 - median))) & ~grown(lesion, 1)


def _graph_mask(method: str, image: Volume, peak: tuple[int, ...]) -> NDArray[np.bool_]:
    voxel_mm = np.cbrt(1000 * image.voxel_ml * image.array.size / GRAPH_VOXELS)
    coarse, factors = uptake(image, voxel_mm), steps(voxel_mm, image.spacing_mm)
    around = np.zeros(coarse.array.shape, bool)
    around[tuple(peak // factors)] = True
    lesion, background = automatic_seeds(coarse.array, hottest(coarse.array, grown(around, 1)))
    if not background.any():
        return np.ones(image.array.shape, bool)
    solve = graph_cut if method == "graph-cut" else random_walk
    share = solve(coarse.array, coarse.spacing_mm, lesion, background)
    return refined(share.astype(np.float32), factors, image.array.shape) >= 0.5
