"""Attributes of a file or of one of its frames, read without ever quoting them in a warning or an error."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, cached_property
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import Tag

from tracersep.errors import InputError
from tracersep.io.dicom.archive import File, files_at
from tracersep.io.examinations import examination_in
from tracersep.io.limits import cut_short
from tracersep.io.tracers import DAY_S, LABELLED_WITH, NUCLIDES, Nuclide, tracer_in
from tracersep.source import Patient

DEFERRED_BYTES = 4096
"""Longer values stay on disk until they are asked for."""


@contextmanager
def suppress_dicom_logging() -> Iterator[None]:
    """Silence pydicom and highdicom, whose warnings quote the names, dates and UIDs that they find fault with."""
    loggers = [logging.getLogger(name) for name in ("pydicom", "highdicom")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings(action="ignore"):
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


@dataclass(frozen=True)
class Moment:
    """Seconds since midnight, and the day's ordinal where the header has a date."""

    clock_s: float
    day: int | None

    def since(self, earlier: "Moment") -> float:
        """Seconds from `earlier`. Without both dates, the nearer way round the clock, which may cross midnight."""
        if self.day is None or earlier.day is None:
            return self.clock_since(earlier)
        return (self.day - earlier.day) * DAY_S + self.clock_s - earlier.clock_s

    def clock_since(self, earlier: "Moment") -> float:
        return (self.clock_s - earlier.clock_s + DAY_S / 2) % DAY_S - DAY_S / 2


@dataclass(frozen=True, eq=False)
class Header:
    """Looks an attribute up in `layers`, the most particular first. One that is empty or malformed is absent.

    Attributes
    ----------
    pixel_span
        From the file's Pixel Data to its end, in bytes. Empty where it has none.
    parsed
        What pydicom made of an attribute's bytes, shared by the files that are read together. Slices repeat most of
        their values, and parsing each anew makes reading a series a third slower.
    """

    file: File
    layers: tuple[Dataset, ...]
    frame: int = 0
    pixel_span: range = range(0)
    parsed: dict[tuple, list[str]] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.file.path

    def under(self, other: "Header") -> "Header":
        """Return this header, with the other's attributes over its own."""
        return replace(self, layers=(*other.layers, *self.layers))

    @property
    def dataset(self) -> Any:
        """The whole file."""
        return self.layers[-1]

    def get(self, key: str | int) -> Any:
        tag = _tag(key)
        for layer in self.layers:
            if tag not in layer.keys():  # noqa: SIM118 - several times quicker than asking the dataset
                continue
            try:
                value = layer[tag].value
            except Exception:  # pydicom parses a value here, at first use, and fails in many ways
                continue
            if value is not None and value != "":
                return value
        return None

    def texts(self, key: str | int) -> list[str]:
        tag = _tag(key)
        elements = [layer.get_item(tag, keep_deferred=True) for layer in self.layers]
        stored = [each.value if each.is_raw else None for each in elements if each is not None]
        if None in stored:  # parsed already, or still on disk
            return self._parse(tag)
        known = (int(tag), self._encoding, *stored)
        if known not in self.parsed:
            self.parsed[known] = self._parse(tag)
        return list(self.parsed[known])

    @cached_property
    def _encoding(self) -> str:
        return str([(layer.original_encoding, layer.original_character_set) for layer in self.layers[-1:]])

    def _parse(self, key: int) -> list[str]:
        value = self.get(key)
        if isinstance(value, bytes):  # a private attribute in implicit VR
            value = value.decode("latin-1").split("\\")
        values = [] if value is None else value if isinstance(value, MultiValue | list) else [value]
        return [str(each).strip(" \0") for each in values]

    def text(self, key: str | int) -> str:
        return "\\".join(self.texts(key))

    def numbers(self, key: str | int) -> NDArray[np.float64]:
        try:
            values = np.array(self.texts(key), float)
        except ValueError:
            return np.empty(0)
        return values if np.isfinite(values).all() else np.empty(0)

    def number(self, key: str | int) -> float | None:
        try:
            value = float(self.texts(key)[0])
        except (IndexError, ValueError):
            return None
        return value if isfinite(value) else None

    def positive(self, key: str | int) -> float | None:
        """For quantities where zero stands for unknown."""
        value = self.number(key)
        return value if value and value > 0 else None

    def items(self, key: str) -> list["Header"]:
        value = self.get(key)
        return [Header(self.file, (item,), parsed=self.parsed) for item in value] if isinstance(value, Sequence) else []

    def item(self, key: str) -> "Header":
        """Return a sequence's first item, or an empty one."""
        return next(iter(self.items(key)), Header(self.file, ()))

    def moment(self, time_key: str, date_key: str | None = None) -> Moment | None:
        return _moment(self.text(date_key) if date_key else "", self.text(time_key))

    def date_time(self, key: str | int) -> Moment | None:
        """Return a DT value, on the file's own clock where both state their offset from UTC."""
        match = re.fullmatch(r"(\d{8})([\d.]+)([+-]\d{4})?", self.text(key))
        if not match or not (moment := _moment(match[1], match[2])):
            return None
        zone = self.text("TimezoneOffsetFromUTC")
        if match[3] and re.fullmatch(r"[+-]\d{4}", zone):
            return replace(moment, clock_s=moment.clock_s + _zone_s(zone) - _zone_s(match[3]))
        return moment

    @property
    def acquired(self) -> Moment | None:
        return (
            self.date_time("FrameAcquisitionDateTime")
            or self.moment("AcquisitionTime", "AcquisitionDate")
            or self.date_time("AcquisitionDateTime")
        )

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """Frames, rows and columns."""
        rows, columns = self.positive("Rows"), self.positive("Columns")
        if not rows or not columns:
            raise cut_short()
        return int(self.positive("NumberOfFrames") or 1), int(rows), int(columns)

    def frames(self) -> list["Header"]:
        """Return a header per frame, in which the functional groups' attributes read as if they stood at the top."""
        per_frame = self.items("PerFrameFunctionalGroupsSequence")
        if not per_frame:
            return [self]
        if len(per_frame) != self.shape[0]:
            raise cut_short()
        shared = self.item("SharedFunctionalGroupsSequence")._groups()
        return [
            replace(self, layers=(*own._groups(), *shared, self.dataset), frame=n) for n, own in enumerate(per_frame)
        ]

    def _groups(self) -> list[Dataset]:
        groups = [self.get(tag) for layer in self.layers for tag in list(layer.keys())]
        return [*(group[0] for group in groups if isinstance(group, Sequence) and group), *self.layers]

    @cached_property
    def drug(self) -> "Header":
        """The radiopharmaceutical's attributes, over the file's."""
        return self.under(self.item("RadiopharmaceuticalInformationSequence"))

    @property
    def nuclide(self) -> Nuclide | None:
        code = self.drug.item("RadionuclideCodeSequence")
        text = f"{code.text('CodeMeaning')}; {self._drug_text}; {LABELLED_WITH.get(tracer_in(self._drug_text) or '')}"
        coded = (each for each in NUCLIDES if code.text("CodeValue") in each.codes)
        return next(coded, None) or next((each for each in NUCLIDES if each.is_named_in(text)), None)

    @property
    def half_life_s(self) -> float | None:
        stated = self.drug.positive("RadionuclideHalfLife")
        nuclide = self.nuclide
        if nuclide and (stated is None or np.isclose(stated * 60, nuclide.half_life_s, rtol=0.02)):  # in minutes
            return nuclide.half_life_s
        return stated

    @property
    def tracer(self) -> str | None:
        """Its usual name; failing that its nuclide, unless that is F-18 and so leaves FDG open."""
        nuclide = self.nuclide
        if name := tracer_in(self._drug_text):
            return name
        if nuclide and nuclide.name != "F-18":
            return nuclide.name
        return "unrecognised" if re.search("[a-z]{2}", re.sub("fluorine", "", self._drug_text.lower())) else None

    @property
    def examination(self) -> str | None:
        """What the radiopharmaceutical, the descriptions and the body part say that the study is of."""
        described = ("StudyDescription", "SeriesDescription", "ProtocolName", "BodyPartExamined")
        return examination_in("; ".join([self._drug_text, *map(self.text, described)]))

    @property
    def _drug_text(self) -> str:
        code = self.drug.item("RadiopharmaceuticalCodeSequence")
        return f"{code.text('CodeMeaning')}; {self.drug.text('Radiopharmaceutical')}"

    @property
    def patient(self) -> Patient:
        name = " ".join(self.text("PatientName").replace("^", " ").split())
        born, studied = (re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", self.text(key)) for key in _DATES)
        return Patient(name, self.text("PatientID"), born, studied)


_tag = cache(Tag)
_DATES = ("PatientBirthDate", "StudyDate")


def read_header(file: File, parsed: dict[tuple, list[str]]) -> Header | None:
    """Read the file's header; return None where it is not DICOM. Some archives leave out the preamble."""
    try:
        with file.open() as stream:
            start = stream.read(132)
            if len(start) < 132 and not start.strip(b"\0DIC"):  # empty, or a bare preamble
                raise EOFError
            if start[128:] != b"DICM" and not (start[:2] in (b"\2\0", b"\10\0") and start[3:4] == b"\0"):
                return None
            stream.seek(0)
            deferred = None if file.member else DEFERRED_BYTES
            dataset: Any = dcmread(stream, deferred, stop_before_pixels=True, force=True)
            inflated = dataset.buffer
            span = range(inflated.tell(), len(inflated.getvalue())) if inflated else range(stream.tell(), file.size)
    except PermissionError as error:
        raise InputError(f"A file cannot be opened: {error.strerror}. Check its permissions.") from None
    except NotImplementedError:
        raise InputError("The zip archive's compression is not supported. Unpack it, and give the folder.") from None
    except Exception:  # whatever pydicom makes of a broken file, its message may quote it
        raise cut_short() from None
    return Header(file, (dataset,), pixel_span=span, parsed=parsed)


def headers_of(paths: Iterable[Path]) -> list[Header]:
    """Read the headers of files that were read before."""
    parsed: dict[tuple, list[str]] = {}
    headers = [read_header(file, parsed) for file in files_at(paths)]
    if not all(headers):
        raise cut_short()
    return [header for header in headers if header]


def header_of(path: Path) -> Header:
    return headers_of([path])[0]


def check_same_patient(first: Header, second: Header, what: str, *, frames: set[str] | None = None) -> None:
    """Refuse `second` if it names another patient or frame of reference (its own, or else one of `frames`)."""
    remedy = "Check that the files belong together. If they do, allow the mismatch."
    if any(ours and theirs and ours != theirs for ours, theirs in zip(_who(first), _who(second), strict=True)):
        raise InputError(f"The {what} is from another patient. {remedy}")
    frame = first.text("FrameOfReferenceUID")
    stated = ({second.text("FrameOfReferenceUID")} if frames is None else frames) - {""}
    if frame and stated - {frame}:
        raise InputError(f"The {what} is in another frame of reference, so it may not line up. {remedy}")


def _who(header: Header) -> tuple[str, str]:
    """Return the ID, and the family name's plain letters and digits, which every character set spells alike."""
    return header.text("PatientID"), re.sub(r"[^a-z\d]", "", header.text("PatientName").lower().partition("^")[0])


def _moment(day: str, clock: str) -> Moment | None:
    """From DA and TM values, with or without the separators of older files."""
    match = re.fullmatch(r"([01]\d|2[0-3]):?([0-5]\d)?:?([0-6]\d(?:\.\d*)?)?", clock)
    if not match:
        return None
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    try:
        ordinal = date.fromisoformat(day.replace(".", "")).toordinal()
    except ValueError:
        ordinal = None
    return Moment(3600 * hours + 60 * minutes + seconds, ordinal)


def _zone_s(offset: str) -> int:
    return int(offset[:3]) * 3600 + int(offset[0] + offset[3:]) * 60
