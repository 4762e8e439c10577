"""Whether a case's files have changed. They count by content, so a cohort may be copied or moved."""

from pathlib import Path

from tracersep.io.cohort.cases import digest
from tracersep.io.dicom.archive import is_zip
from tracersep.io.images import files_behind, is_image_file
from tracersep.io.inputs.dynamic import StudyFiles
from tracersep.io.inputs.files import file_error_context
from tracersep.io.inputs.pet import PetFiles
from tracersep.io.limits import files_under
from tracersep.io.pet import describe_pet
from tracersep.io.results.folder import checksum


def input_key(files: PetFiles | StudyFiles, batch_folder: Path) -> str:
    """Return a digest of the content of every file that the case reads."""
    checksums = {}
    for role, file in files.by_role.items():
        with file_error_context(role.replace("_", " "), file.path):
            read = _files_read(file.path, batch_folder)
            if role == "scan" and isinstance(files, PetFiles) and _is_one_slice(file.path):
                read = list(describe_pet(file.path, series=files.series)[1].dicom_files)
            checksums[role] = sorted(checksum(each) for each in read if each.is_file())
    return digest(checksums)


def _is_one_slice(path: Path) -> bool:
    """Tell whether this is one DICOM slice, which stands for its series."""
    return not (is_image_file(path) or _is_folder(path) or is_zip(path))


def _is_folder(path: Path) -> bool:
    return path.is_dir() or path.name.upper() == "DICOMDIR"


def _files_read(path: Path, batch_folder: Path) -> list[Path]:
    if not _is_folder(path):
        return files_behind(path)
    folder = (path if path.is_dir() else path.parent).resolve()
    results = batch_folder.resolve() if folder in batch_folder.resolve().parents else None
    return [file for file in files_under(folder) if results not in file.parents and not file.name.startswith(".")]
