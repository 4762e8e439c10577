"""Whether a case's files have changed. They count by content, so a cohort may be copied or moved."""

from pathlib import Path

from tracersep.io.cohort.batch import digest
from tracersep.io.images import is_image_file, stem
from tracersep.io.limits import files_under
from tracersep.io.pet import describe_pet
from tracersep.io.results.folder import checksum
from tracersep.workflows.settings import Settings, about, input_files, split_segments

DATA_SUFFIXES = (".raw", ".raw.gz", ".zraw")
"""Where the voxels of an .mhd or .nhdr header lie."""


def input_key(settings: Settings, batch_folder: Path) -> str:
    """A digest of the content of every file that the case reads."""
    checksums = {}
    for role, text in input_files(settings).items():
        with about(role.replace("_", " "), split_segments(text)[0]) as path:
            files = _files_behind(path, batch_folder)
            if role == "scan" and files == [path]:  # one DICOM slice stands for its series
                files = list(describe_pet(path, series=settings.get("series"))[1].dicom_files)
            checksums[role] = sorted(checksum(file) for file in files if file.is_file())
    return digest(checksums)


def _files_behind(path: Path, batch_folder: Path) -> list[Path]:
    if is_image_file(path):
        return [path, *(path.with_name(stem(path) + suffix) for suffix in DATA_SUFFIXES)]
    if path.is_dir() or path.name.upper() == "DICOMDIR":
        folder = (path if path.is_dir() else path.parent).resolve()
        results = batch_folder.resolve() if folder in batch_folder.resolve().parents else None
        return [file for file in files_under(folder) if results not in file.parents and not file.name.startswith(".")]
    return [path]
