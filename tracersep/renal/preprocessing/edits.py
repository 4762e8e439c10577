"""What a user gives in place of the automatic regions and names, checked against the study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.renal.result import FACTOR_NAMES, REGION_NAMES, SIDES, Mask


@dataclass(frozen=True, eq=False)
class Edits:
    """Regions by name, the boxes' masks by side, and factors' names by their index from zero."""

    regions: dict[str, Mask]
    boxes: dict[str, Mask]
    names: dict[int, str]

    @classmethod
    def checked(
        cls,
        regions: Mapping[str, NDArray],
        boxes: Mapping[str, Sequence[float]],
        names: Mapping[int, str],
        shape: tuple[int, ...],
    ) -> "Edits":
        for name in names.values():
            if name not in FACTOR_NAMES:
                raise InputError(f"A factor cannot be named {name!r}. Choose from: {', '.join(FACTOR_NAMES)}.")
        return cls(_region_masks(regions, shape), _box_masks(boxes, shape), dict(names))

    @property
    def kidneys(self) -> dict[str, Mask]:
        """Those that were drawn, by side."""
        return {side: self.regions[f"{side} kidney"] for side in SIDES if f"{side} kidney" in self.regions}

    def organ_names(self, backgrounds: int, groups: list[list[int]]) -> dict[int, str]:
        """Give the names by organ. The factors are that many backgrounds, and then these groups of organs."""
        for index, name in self.names.items():
            if not 0 <= index < backgrounds + len(groups):
                raise InputError(f"There is no such factor to rename: the model found {backgrounds + len(groups)}.")
            if index < backgrounds and name in ("parenchyma", "pelvis"):
                raise InputError(
                    f"The first {backgrounds} factors spread over the whole body, and cannot be part of a kidney. "
                    "Draw the kidney's region instead."
                )
        return {
            k: self.names[index]
            for index, group in enumerate(groups, backgrounds)
            if index in self.names
            for k in group
        }


def _region_masks(regions: Mapping[str, NDArray], shape: tuple[int, ...]) -> dict[str, Mask]:
    """Give boolean masks of one frame's shape."""
    for name, mask in regions.items():
        if name not in REGION_NAMES:
            raise InputError(f"There is no region {name!r}. Choose from: {', '.join(REGION_NAMES)}.")
        if np.shape(mask) not in (shape, (1, *shape)):
            raise InputError(f"The {name} region has shape {np.shape(mask)}, and a frame {shape}. Use the same grid.")
    return {name: np.reshape(mask, shape) > 0 for name, mask in regions.items()}


def _box_masks(boxes: Mapping[str, Sequence[float]], shape: tuple[int, ...]) -> dict[str, Mask]:
    """Fill each box: the row and column of one corner pixel, then of the opposite one."""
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
