"""Finding the series in an export: nested folders, any file names, other files mixed in."""

import gc
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom.uid import UID

from tracersep.errors import InputError
from tracersep.io.dicom.archive import File, files_at, is_zip, zip_members
from tracersep.io.dicom.header import Header, read_header
from tracersep.io.limits import Files, cut_short, existing, files_under, refuse_foreign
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
    """The series of the wanted modalities, in order of their numbers, and what else was there.

    `damaged` gives the modality of each file that could not be read, or "" where even that is lost.
    """

    path: Path
    series: list[Series]
    kinds: frozenset[str]
    damaged: dict[Path, str]

    def only(self, modality: str) -> "Export":
        return replace(self, series=[each for each in self.series if each[0].text("Modality") == modality])

    def check_intact(self, headers: Sequence[Header]) -> None:
        """Refuse a series that a damaged file may belong to: by its modality, or else by its name and place."""
        if not self.damaged or headers[0].number("NumberOfSlices") == len(headers):
            return
        places = {_place(header.path) for header in headers}
        modality = headers[0].text("Modality")
        if any(kind == modality if kind else _place(path) in places for path, kind in self.damaged.items()):
            raise InputError("A file of the series is empty, truncated or unreadable. Copy or export the series again.")

    def source(self, headers: Sequence[Header], details: dict, warnings: Sequence[str]) -> Source:
        files = tuple(dict.fromkeys(header.path for header in headers))
        notes = [f"{len(self.damaged)} empty or damaged file(s) among the input were left out."] if self.damaged else []
        if any(header.text("LossyImageCompression") == "01" for header in headers):
            notes.append("The images were compressed with loss, so their values are not exact.")
        return Source(self.path, headers[0].patient, files, details, (*notes, *warnings))

    def lacks(self, wanted: str, remedy: str) -> InputError:
        damage = f", and {len(self.damaged)} truncated or damaged file(s)" if self.damaged else ""
        return InputError(f"The input holds no {wanted}, only {', '.join(sorted(self.kinds))}{damage}. {remedy}")


def find_series(files: Files, modalities: Sequence[str], progress: Progress = silent) -> Export:
    """Read each header once. A DICOMDIR stands for its folder, and one slice for its series."""
    if not isinstance(files, str | Path):
        if not files:
            raise InputError("No files were given. Choose a series.")
        return _survey(Path(files[0]).parent, files_at(files), modalities, progress)
    path = existing(files)
    if path.is_dir() or path.name.upper() == "DICOMDIR":
        folder = path if path.is_dir() else path.parent
        return _survey(path, [File(each) for each in files_under(folder)], modalities, progress)
    if is_zip(path):
        return _survey(path, list(zip_members(path).values()), modalities, progress)
    export = _survey(path, [File(path)], modalities, silent)
    if not export.series or not _is_part_of_series(header := export.series[0][0]):
        return export
    beside = _survey(
        path, [File(each) for each in sorted(path.parent.iterdir()) if each.is_file()], modalities, progress
    )
    key, modality = _series_key(header), header.text("Modality")
    series = [
        each for each in beside.series if _series_key(each[0]) == key or each[0].text("Modality") == "CT" != modality
    ]
    return replace(beside, series=series, kinds=export.kinds)


def choose(candidates: list[Series], wanted: str | int | None, describe: Callable[[Series], str]) -> Series:
    """Pick the only candidate, or the one wanted by number or UID. No description is shown: it may hold a name."""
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
def _survey(path: Path, files: list[File], modalities: Sequence[str], progress: Progress) -> Export:
    found: dict[tuple[str, ...], dict[tuple[str, ...], Header]] = {}
    kinds = set()
    damaged: dict[Path, str] = {}
    parsed: dict[tuple, list[str]] = {}
    problem = cut_short()
    for done, file in enumerate(files):
        progress(done / len(files))
        try:
            header = read_header(file, parsed)
        except InputError as error:
            damaged[file.path], problem = "", error
            continue
        if header is None or "Directory" in (sop_class := _sop_class(header)):
            continue
        modality = header.text("Modality") if _holds_images(header, sop_class) else "OT"
        has_content = header.pixel_span or header.dataset.get_item("ROIContourSequence", keep_deferred=True)
        if not has_content and (modality in modalities or "SeriesInstanceUID" not in header.dataset):
            damaged[file.path] = modality if modality in KINDS else ""
            continue
        kinds.add(KINDS.get(modality, "other DICOM objects"))
        if modality in modalities:
            copy = (header.text("SOPInstanceUID") or str(file.path), header.text("ImagePositionPatient"))
            found.setdefault(_series_key(header), {}).setdefault(copy, header)
    if damaged and not kinds:
        raise problem
    if not kinds:
        for file in files:
            if not file.member:
                refuse_foreign(file.path)
        raise InputError(
            "The input holds no DICOM image, and is not named as a NIfTI (.nii, .nii.gz) or NRRD (.nrrd) file. Give "
            "one of those, or the folder or zip that the scanner or PACS exported. Unpack any other archive first."
        )
    series = sorted((list(each.values()) for each in found.values()), key=lambda s: s[0].number("SeriesNumber") or 0)
    return Export(path, series, frozenset(kinds), damaged)


def _is_part_of_series(header: Header) -> bool:
    """Tell whether the file is a single slice, or a single frame of a dynamic NM study."""
    is_part = header.text("Modality") in ("PT", "CT") or "DYNAMIC" in header.texts("ImageType")
    return is_part and header.shape[0] == 1


def _place(path: Path) -> tuple[Path, str]:
    return path.parent, "".join(character for character in path.name if not character.isdigit())


def _sop_class(header: Header) -> str:
    """Its name; for a private class, its UID."""
    return UID(header.text("SOPClassUID") or header.dataset.file_meta.get("MediaStorageSOPClassUID") or "").name


def _holds_images(header: Header, sop_class: str) -> bool:
    """Tell a study's images from its reports, screen captures and raw data, which may carry the same modality."""
    if not sop_class[:1].isalpha():
        return "Rows" in header.dataset or "ROIContourSequence" in header.dataset
    return bool(re.match("(?!.*(Secondary Capture|Surface)).*(Image|Segmentation|Structure Set) Storage", sop_class))


def _series_key(header: Header) -> tuple[str, ...]:
    """More than the UID, which some anonymisers make the same for every series."""
    keys = ("PatientID", "SeriesInstanceUID", "Modality", "SeriesNumber")
    return *(header.text(key) for key in keys), str("ATTN" in header.texts("CorrectedImage"))
