"""The checks that come before reading: the input exists, and its header declares a size that we accept."""

import os
from collections.abc import Sequence
from math import prod
from pathlib import Path

from tracersep.errors import InputError

Files = str | Path | Sequence[str | Path]
"""A file, a folder, or a list of DICOM files."""

MAX_VOXELS = 2**30
"""4 GiB as float32: four total-body PET scans of 440 x 440 x 1,400, or sixteen studies of 256 x 256 x 1,000."""
MAX_AXIS = 20_000
"""Voxels along one axis, or frames."""
GZIP_MAGIC = b"\x1f\x8b"
FOREIGN_STARTS = {b"!INTERFILE": "Interfile", b"MATRIX7": "ECAT 7", b"MATRIX6": "ECAT 6"}
FOREIGN_SUFFIXES = {".i33": "Interfile", ".v": "ECAT or Interfile"}
"""For data files, which may have no mark of their own."""


def check_size(shape: Sequence[int]) -> None:
    if min(shape) < 1:
        raise InputError("The header declares an image with no voxels, so the file is damaged. Export it again.")
    if prod(shape) > MAX_VOXELS or max(shape) > MAX_AXIS:
        raise InputError(
            f"The image is too large: {' x '.join(map(str, shape))} voxels, where the limits are {MAX_VOXELS:,} in all "
            f"and {MAX_AXIS:,} along an axis. Crop it or resample it."
        )


def existing(path: str | Path) -> Path:
    """Return the path, once it is known to hold something. Messages leave it out, since it may name the patient."""
    path = Path(path)
    if not path.exists():
        raise InputError("The file or folder does not exist. Check its path.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError("The file is empty. Copy or export it again.")
    if path.is_file():
        refuse_foreign(path)
    return path


def refuse_foreign(path: Path) -> None:
    """Name a file's format, if it is one of nuclear medicine's that are not read."""
    with path.open("rb") as file:
        start = file.read(132)
    names = (name for mark, name in FOREIGN_STARTS.items() if start.lstrip().upper().startswith(mark))
    if start[128:] != b"DICM" and (name := next(names, FOREIGN_SUFFIXES.get(path.suffix.lower()))):
        raise InputError(f"The file is in the {name} format, which is not read. Export it as DICOM, NIfTI or NRRD.")


def files_under(folder: Path) -> list[Path]:
    """List the files in order of their paths. Links to folders are followed, each folder once."""
    files: list[Path] = []
    seen = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        fresh = {Path(parent, name).resolve(): name for name in sorted(folders)}
        folders[:] = [
            name for target, name in fresh.items() if target not in seen and target not in folder.resolve().parents
        ]
        seen |= fresh.keys()
        files += filter(Path.is_file, (Path(parent, name) for name in names))
    return sorted(files)


def cut_short() -> InputError:
    return InputError("The file is truncated or damaged: its data cannot be read to the end. Copy or export it again.")


def invalid_header() -> InputError:
    return InputError(
        "The file has no valid NIfTI-1, Analyze, NRRD or MetaImage header: it is truncated, damaged, of another "
        "format, or its axes are not at right angles. Export it again."
    )
