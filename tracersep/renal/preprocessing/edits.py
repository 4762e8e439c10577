"""What a user gives in place of the automatic regions and names, checked against the study."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.renal.result import FACTOR_NAMES, REGION_NAMES, SIDES, Mask


def checked_regions(regions: Mapping[str, NDArray], shape: tuple[int, ...]) -> dict[str, Mask]:
    """Boolean masks of one frame's shape."""
    for name, mask in regions.items():
        if name not in REGION_NAMES:
            raise InputError(f"There is no region {name!r}. Choose from: {', '.join(REGION_NAMES)}.")
        if np.shape(mask) not in (shape, (1, *shape)):
            raise InputError(f"The {name} region has shape {np.shape(mask)}, and a frame {shape}. Use the same grid.")
    return {name: np.reshape(mask, shape) > 0 for name, mask in regions.items()}


def box_masks(boxes: Mapping[str, Sequence[float]], shape: tuple[int, ...]) -> dict[str, Mask]:
    """Each box is the row and column of one corner pixel, then of the opposite one."""
    masks = {}
    rows, columns = np.indices(shape)
    for side, box in boxes.items():
        if side not in SIDES or len(box) != 4:
            raise InputError('A box belongs to "left" or "right", and is a row and column for each of two corners.')
        (top, bottom), (first, last) = sorted(box[0::2]), sorted(box[1::2])
        masks[side] = (rows >= top) & (rows <= bottom) & (columns >= first) & (columns <= last)
        if masks[side].sum() < 4:
            raise InputError(f"The {side} box misses the frame of {shape[0]} x {shape[1]}. Give its corners in pixels.")
    return masks


def check_sides(kidneys: Mapping[str, Mask], rightwards_mm: NDArray, view: str | None) -> None:
    """Refuse kidneys, or boxes round them, that lie on the other side than their names say."""
    place_mm = {side: rightwards_mm[mask].mean() for side, mask in kidneys.items() if mask.any()}
    left_mm, right_mm = place_mm.get("left", -np.inf), place_mm.get("right", np.inf)
    if left_mm > right_mm or (len(place_mm) == 1 and (left_mm > 30 or right_mm < -30)):
        where = "left" if view == "posterior" else "right"
        raise InputError(
            f"A kidney's region or box lies on the other side of the body. In this {view} view the patient's left "
            f"is on the image's {where}. Swap the names, or correct the view."
        )


def chosen_names(automatic: tuple[str, ...], given: Mapping[int, str]) -> tuple[str, ...]:
    """`given` is by index, counted from zero."""
    for index, name in given.items():
        if not 0 <= index < len(automatic):
            raise InputError(f"There is no such factor to rename: the study has {len(automatic)}.")
        if name not in FACTOR_NAMES:
            raise InputError(f"A factor cannot be named {name!r}. Choose from: {', '.join(FACTOR_NAMES)}.")
    return tuple(given.get(index, name) for index, name in enumerate(automatic))
