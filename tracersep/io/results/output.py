"""What every job's result folder has: result.json, the report, and the privacy rule."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tracersep.agreement.overlap import JoinedContour
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.io.privacy import names_patient
from tracersep.io.results.folder import INDEX, Staging, staged
from tracersep.io.results.text import write_json
from tracersep.progress import Progress, silent
from tracersep.source import Source

MARGINS_MM = (1, 50)


@dataclass(frozen=True)
class OutputOptions:
    """How a result is written.

    Attributes
    ----------
    anonymous
        Leave the patient, the input paths and the contours' names, which often come from paths, out of every file.
    overwrite
        Replace earlier results. Files that a user edited or added are spared all the same.
    dicom
        Also write the DICOM objects, which cite the original images.
    margin_mm
        Add to the RTSTRUCT each lesion with this margin.
    reviewed
        Someone has accepted the result.
    batch_key
        Set by a batch, which later knows its own results by it.
    """

    report: bool = True
    anonymous: bool = False
    overwrite: bool = False
    dicom: bool = False
    reviewed: bool = False
    margin_mm: float | None = None
    batch_key: str | None = None

    def __post_init__(self) -> None:
        if self.anonymous and self.dicom:
            raise InputError("DICOM files must name the patient, so they cannot be anonymous. Choose one of the two.")
        if self.margin_mm is not None and not self.dicom:
            raise InputError("A margin is a structure of the RTSTRUCT. Ask for the DICOM export too, with --dicom.")
        if self.margin_mm is not None and not MARGINS_MM[0] <= self.margin_mm <= MARGINS_MM[1]:
            raise InputError(
                f"The margin is {self.margin_mm:g} mm. Give {MARGINS_MM[0]} to {MARGINS_MM[1]} millimetres."
            )


DEFAULTS = OutputOptions()
BATCH_KEY = "batch_key"
USUAL_FILE_COUNT = 5
"""The number of files is not known beforehand, so progress is half way at this one."""


@dataclass
class Output:
    """A result being written. `content` becomes result.json, and `source` holds only what may be shown."""

    staging: Staging
    source: Source
    options: OutputOptions
    progress: Progress
    content: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)

    def described(self, source: Source) -> dict[str, Any]:
        """Return what result.json may say of an input."""
        return {"path": None if self.options.anonymous else source.path, **source.details}

    def file(self, name: str) -> Path:
        begun = len(self.staging.names)
        self.progress(begun / (begun + USUAL_FILE_COUNT))
        return self.staging.file(name)

    def named(self, contours: Sequence[Contour], word: str) -> list[Contour]:
        """Return the contours, each under its own name, or under `word` and a number where names may not be shown."""
        named: dict[str, Contour] = {}
        for number, contour in enumerate(contours, start=1):
            is_private = self.options.anonymous or names_patient(contour.name, self.source)
            name = f"{word} {number}" if is_private else contour.name
            name = f"{name} ({number})" if name in named else name
            named[name] = replace(contour, name=name)
            self.warnings += [f"{name} {warning}." for warning in contour.warnings]
            if isinstance(contour, JoinedContour):
                named[name] = replace(contour, name=name, parts=tuple(self.named(contour.parts, "lesion")))
        return list(named.values())


@contextmanager
def output(
    folder: Path, command: str, source: Source, options: OutputOptions, progress: Progress = silent
) -> Iterator[Output]:
    """Write one result, which appears in `folder` when the block ends, unless `progress` has raised."""
    if options.anonymous:
        source = Source(details=source.details, warnings=source.warnings)
    if options.dicom:
        from tracersep.io.dicom_export import require_dicom, write_dicom_pdf

        require_dicom(source)
        if command != "pet" and not options.report:
            raise InputError("The DICOM export of this result is its report. Ask for the report, or for no DICOM.")
    with staged(folder, overwrite=options.overwrite) as staging:
        result = Output(staging, source, options, progress)
        yield result
        if options.dicom and options.report:
            write_dicom_pdf(
                staging.file("report.dcm"), staging.file("report.pdf"), source, f"TracerSep {command} report"
            )
        content = {
            "command": command,
            "reviewed": options.reviewed,
            "warnings": list(dict.fromkeys([*source.warnings, *result.warnings, *staging.notes])),
            "input": result.described(source) | result.inputs,
            **result.content,
            "files": dict(staging.names),
            **({BATCH_KEY: options.batch_key} if options.batch_key else {}),
        }
        write_json(staging.file(INDEX), content)
        progress(1)
