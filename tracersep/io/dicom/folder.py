"""Finding the series in an export: nested folders, any file names, other files mixed in."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydicom.uid import UID

from tracersep.errors import InputError
from tracersep.io.dicom.header import Header, read_header
from tracersep.io.limits import Files, cut_short, existing, files_under
from tracersep.progress import Progress, silent
from tracersep.source import Source

Series = list[Header]

KINDS = {
    "PT": "PET",
    "NM": "a gamma camera study (NM)",
    "CT": "CT",
    "MR": "MR",
    "SEG": "a segmentation",
    "RTSTRUCT": "a structure set",
}


@dataclass(frozen=True)
class Export:
    """The series of the wanted modalities, in order of their numbers, and what else was there."""

    path: Path
    series: list[Series]
    kinds: frozenset[str]
    warnings: tuple[str, ...]

    def source(self, headers: Sequence[Header], details: dict, warnings: Sequence[str]) -> Source:
        files = tuple(dict.fromkeys(header.path for header in headers))
        lossy = any(header.text("LossyImageCompression") == "01" for header in headers)
        notes = ["The images were compressed with loss, so their values are not exact."] if lossy else []
        return Source(self.path, headers[0].patient, files, details, (*self.warnings, *notes, *warnings))

    def lacks(self, wanted: str, remedy: str) -> InputError:
        return InputError(f"The input holds no {wanted}, only {', '.join(sorted(self.kinds))}. {remedy}")


def find_series(files: Files, modalities: Sequence[str], progress: Progress = silent) -> Export:
    """Read each header once. A DICOMDIR stands for its folder, and one slice for its series."""
    if not isinstance(files, str | Path):
        if not files:
            raise InputError("No files were given. Choose a series.")
        return _survey(Path(files[0]).parent, [existing(file) for file in files], modalities, progress)
    path = existing(files)
    if path.is_dir() or path.name.upper() == "DICOMDIR":
        folder = path if path.is_dir() else path.parent
        return _survey(path, files_under(folder), modalities, progress)
    export = _survey(path, [path], modalities, silent)
    if export.series and (header := export.series[0][0]).text("Modality") in ("PT", "CT") and header.shape[0] == 1:
        beside = _survey(path, sorted(file for file in path.parent.iterdir() if file.is_file()), modalities, progress)
        series = [each for each in beside.series if _series_key(each[0]) == _series_key(header)]
        return Export(path, series, export.kinds, beside.warnings)
    return export


def choose(candidates: list[Series], wanted: str | int | None, describe: Callable[[Series], str]) -> Series:
    """The only candidate, or the one wanted by number or UID. Descriptions are left out: they may name the patient."""
    if wanted is None and len(candidates) == 1:
        return candidates[0]
    numbers = [each[0].number("SeriesNumber") for each in candidates]
    unique = None not in numbers and len(set(numbers)) == len(numbers)
    labels = [f"{number:.0f}" if unique else str(place) for place, number in enumerate(numbers, 1)]
    for label, series in zip(labels, candidates, strict=True):
        if wanted is not None and str(wanted).strip() in (label, series[0].text("SeriesInstanceUID")):
            return series
    problem = "The input holds several series that fit" if wanted is None else "The input has no such series"
    if len({each[0].text("PatientID") for each in candidates}) > 1:
        problem += ", and they are from different patients"
    choices = "".join(f"\n  {label}: {describe(each)}" for label, each in zip(labels, candidates, strict=True))
    raise InputError(f"{problem}. Choose a series by its number:{choices}")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Headers are a great many small objects, all kept. Searching them for garbage took a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def _survey(path: Path, files: list[Path], modalities: Sequence[str], progress: Progress) -> Export:
    found: dict[tuple[str, ...], dict[tuple[str, ...], Header]] = {}
    kinds = set()
    damaged: list[Path] = []
    for done, file in enumerate(files):
        progress(done / len(files))
        try:
            header = read_header(file)
        except InputError:
            if len(files) == 1:
                raise
            damaged.append(file)
            continue
        if header is None:
            if file.stat().st_size < 132 and not file.read_bytes().strip(b"\0DIC"):  # empty, or a bare preamble
                damaged.append(file)
            continue
        modality, sop_class = _modality(header), _sop_class(header)
        if not any(key in header.dataset for key in ("SeriesInstanceUID", "PixelData", "ROIContourSequence")):
            damaged += [] if "Directory" in sop_class else [file]
            continue
        kinds.add(KINDS.get(modality, "other DICOM objects"))
        if modality in modalities:
            if not any(key in header.dataset for key in ("PixelData", "ROIContourSequence")):
                raise cut_short()
            copy = (header.text("SOPInstanceUID") or str(file), header.text("ImagePositionPatient"))
            found.setdefault(_series_key(header), {}).setdefault(copy, header)
    if damaged and not kinds:
        raise cut_short()
    if not kinds:
        raise InputError(
            "The input holds no DICOM image, and is not named as a NIfTI (.nii, .nii.gz) or NRRD (.nrrd) file. "
            "Give one of those, or the folder that the scanner or PACS exported. Unpack an archive first."
        )
    series = sorted((list(each.values()) for each in found.values()), key=lambda s: s[0].number("SeriesNumber") or 0)
    _check_none_damaged(series, damaged)
    warnings = [f"{len(damaged)} empty or damaged file(s) among the input were left out."] if damaged else []
    return Export(path, series, frozenset(kinds), tuple(warnings))


def _check_none_damaged(series: list[Series], damaged: list[Path]) -> None:
    """A damaged file that is named like a series' files, and lies among them, is likely one of its slices."""
    places = {(header.path.parent, _name_pattern(header.path)) for each in series for header in each}
    if any((file.parent, _name_pattern(file)) in places for file in damaged):
        raise InputError("A file of the series is empty, truncated or unreadable. Copy or export the series again.")


def _name_pattern(path: Path) -> str:
    return "".join(character for character in path.name if not character.isdigit())


def _sop_class(header: Header) -> str:
    """Its name; for a private class, its UID."""
    return UID(header.dataset.file_meta.get("MediaStorageSOPClassUID") or header.text("SOPClassUID")).name


def _modality(header: Header) -> str:
    """Screen captures and raw data carry their study's modality, but are not its images."""
    name = _sop_class(header)
    foreign = "Secondary Capture" in name or "Raw Data" in name or (name[:1].isdigit() and "Rows" not in header.dataset)
    return "OT" if foreign else header.text("Modality")


def _series_key(header: Header) -> tuple[str, ...]:
    """More than the UID, which some anonymisers make the same for every series."""
    keys = ("PatientID", "SeriesInstanceUID", "Modality", "SeriesNumber")
    return *(header.text(key) for key in keys), str("ATTN" in header.texts("CorrectedImage"))
