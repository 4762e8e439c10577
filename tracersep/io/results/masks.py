"""Cropped masks in one small file, from which a review starts again."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tracersep.errors import InputError
from tracersep.volume import Volume

MASKS = "masks.npz"
_GEOMETRY = " ijk_to_ras"


def write_masks(path: Path, masks: Mapping[str, Volume]) -> None:
    arrays = {name: mask.array for name, mask in masks.items()}
    arrays |= {name + _GEOMETRY: mask.ijk_to_ras for name, mask in masks.items()}
    np.savez_compressed(path, **arrays)  # type: ignore[arg-type]


def read_masks(path: Path) -> dict[str, Volume]:
    try:
        with np.load(path) as arrays:
            return {name: Volume(arrays[name], arrays[name + _GEOMETRY]) for name in arrays if _GEOMETRY not in name}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is missing or damaged. Run the analysis again.") from error
