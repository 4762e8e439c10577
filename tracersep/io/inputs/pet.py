"""The input of `pet` and `measure`: as files, and as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tracersep.agreement import consensus
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.io.ct import read_ct, read_pet_ct
from tracersep.io.geometry import AS_STORED, Geometry
from tracersep.io.inputs.contours import ContourReader
from tracersep.io.inputs.files import (
    InputFile,
    Options,
    by_role,
    file_error_context,
    optional_contours,
    optional_path,
)
from tracersep.io.pet import read_pet
from tracersep.io.results.text import from_values
from tracersep.io.suv import NO_OVERRIDES, SuvOverrides
from tracersep.pet import PetResult
from tracersep.progress import Progress, part, silent
from tracersep.source import Source
from tracersep.volume import Volume


@dataclass(frozen=True, eq=False)
class PetInput:
    """A scan, and what was given with it.

    Attributes
    ----------
    region
        The mask to search in.
    references
        Readers' contours, to compare with.
    segments
        Those contours as their files hold them, before any were joined.
    ct, ct_source
        The CT in the scan's space, in HU, and where it came from.
    """

    scan: Volume
    source: Source
    region: Volume | None = None
    references: tuple[Contour, ...] = ()
    segments: tuple[Contour, ...] = ()
    ct: Volume | None = None
    ct_source: Source | None = None


@dataclass(frozen=True)
class PetFiles:
    """Where a `PetInput` lies, and how to read it.

    Attributes
    ----------
    ct, use_ct
        With no CT given, the one in the PET's export is used, unless `use_ct` is False.
    contours, readers
        References that keep the names in their files, and those that go by a reader's name.
    consensus
        Add the contour on which most references agree.
    """

    scan: Path
    series: str | None = None
    overrides: SuvOverrides = NO_OVERRIDES
    ct: Path | None = None
    use_ct: bool = True
    region: InputFile | None = None
    contours: tuple[InputFile, ...] = ()
    readers: Mapping[str, InputFile] = field(default_factory=dict)
    consensus: bool = False
    allow_mismatch: bool = False
    geometry: Geometry = AS_STORED

    def __post_init__(self) -> None:
        if self.ct and not self.use_ct:
            raise InputError("A CT is given, and --no-ct too. Leave one of them out.")

    @classmethod
    def from_options(cls, options: Options) -> "PetFiles":
        return cls(
            scan=Path(options["scan"]),
            series=options.get("series"),
            overrides=from_values(SuvOverrides, options),
            ct=optional_path(options, "ct"),
            use_ct=options.get("use_ct", True),
            region=optional_contours(options, "region"),
            contours=tuple(map(InputFile.parse, options.get("contours", ()))),
            readers={name: InputFile.parse(text) for name, text in options.get("readers", {}).items()},
            consensus=options.get("consensus", False),
            allow_mismatch=options.get("allow_mismatch", False),
            geometry=from_values(Geometry, options),
        )

    @property
    def by_role(self) -> dict[str, InputFile]:
        contours = {f"contour {number}": file for number, file in enumerate(self.contours, 1)}
        readers = {f"readers {name}": file for name, file in self.readers.items()}
        return by_role({"scan": self.scan, "CT": self.ct, "region": self.region, **contours, **readers})

    def read(self, progress: Progress = silent) -> PetInput:
        scan, source, ct = self._read_images(progress)
        reader = ContourReader(scan, source, self.allow_mismatch)
        segments, references = reader.segments_and_opinions(self.contours)
        references += self.read_readers(scan, source)
        if self.consensus:
            if len(references) < 2:
                raise InputError(
                    "A consensus takes at least two readers' contours. Give more, or leave out --consensus."
                )
            references.append(consensus(references, scan))
        return PetInput(scan, source, reader.region(self.region), tuple(references), tuple(segments), *(ct or ()))

    def _read_images(self, progress: Progress) -> tuple[Volume, Source, tuple[Volume, Source] | None]:
        pet = self.scan, self.overrides, self.series
        with file_error_context("scan", self.scan):
            if self.use_ct and not self.ct:
                return read_pet_ct(*pet, geometry=self.geometry, progress=progress)
            scan, source = read_pet(*pet, geometry=self.geometry, progress=part(progress, 0, 0.5))
        if not self.ct:
            return scan, source, None
        with file_error_context("CT", self.ct):
            ct = read_ct(self.ct, scan, source, allow_mismatch=self.allow_mismatch, progress=part(progress, 0.5, 1))
        return scan, replace(source, warnings=(*source.warnings, *ct[1].warnings)), ct

    def read_readers(self, scan: Volume, source: Source) -> tuple[Contour, ...]:
        reader = ContourReader(scan, source, self.allow_mismatch)
        return tuple(reader.opinion(name, file) for name, file in self.readers.items())


def remeasured(result: PetResult, scan: Volume) -> PetResult:
    """Measure a result's outlines afresh, on its scan in other units or with a corrected weight."""
    lesions = (
        replace(each.with_mask(scan, each.mask, edited=each.edited), is_moved=each.is_moved) for each in result.lesions
    )
    return replace(result, lesions=tuple(lesions), units=scan.units)
