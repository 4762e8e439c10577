"""What an outline was made from, in a form that JSON can hold.

A recipe is what the outlining step was given: a block of the scan, the lesion's rough extent in it, and where the
outline may go. It says nothing of how these were found, so it stays valid when the finder changes.
"""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.pet.grids import uptake, voxel_at
from tracersep.pet.outlining.neighbourhood import Neighbourhood
from tracersep.volume import Volume

Recipe = dict[str, Any]
"""Lists, numbers and strings only. Indices are of the upright scan, so the order of its axes does not matter."""


def to_recipe(scan: Volume, place: Neighbourhood) -> Recipe:
    """Record a neighbourhood of a scan."""
    upright = scan.upright()
    return {
        "scan_shape": list(upright.array.shape),
        "start": list(voxel_at(upright, place.image.to_ras([0, 0, 0]))),
        "shape": list(place.allowed.shape),
        "extent": _packed(place.extent) if place.is_one_lesion else None,
        "allowed": _packed(place.allowed),
        "piece": None if place.piece is None else list(place.piece),
    }


def from_recipe(scan: Volume, recipe: Recipe) -> Neighbourhood:
    """Restore the neighbourhood that `to_recipe` recorded."""
    upright, remedy = scan.upright(), "Click the lesion to outline it afresh."
    try:
        first = np.array(recipe["start"], int)
        block = scan.crop(scan.box_around(upright.to_ras([first, first + recipe["shape"] - 1])))
        image = uptake(block.upright())
        fits = [list(upright.array.shape), list(image.array.shape)] == [recipe["scan_shape"], recipe["shape"]]
        if fits:
            allowed = _unpacked(recipe["allowed"], image)
            extent = allowed if recipe["extent"] is None else _unpacked(recipe["extent"], image)
            piece = None if recipe["piece"] is None else tuple(recipe["piece"])
    except (KeyError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"The record of what this outline was made from is damaged. {remedy}") from error
    if not fits or not image.array[extent].any():
        raise InputError(f"This outline was made on another scan, or before this one was resampled. {remedy}")
    return Neighbourhood(block, image, extent, allowed, piece)


def _packed(mask: NDArray) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def _unpacked(text: str, grid: Volume) -> NDArray[np.bool_]:
    bits = np.unpackbits(np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(text), grid.array.size), "u1"))
    return bits[: grid.array.size].reshape(grid.array.shape).astype(bool)
