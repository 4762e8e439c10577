"""Where an image came from. It travels beside the arrays, so that the core never sees who the patient is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Patient:
    """Identifying text, for the PDF alone."""

    name: str = ""
    id: str = ""
    birth_date: str = ""
    study_date: str = ""


@dataclass(frozen=True)
class Source:
    """What a reader learnt beside the voxels.

    Attributes
    ----------
    path
        The file or folder that the user gave.
    patient
        None where the format holds no identity.
    dicom_files
        The instances that were read, for exports to cite. Empty for other formats.
    details
        JSON values that identify nobody, such as the SUV rule, weight, dose and uptake time. Keys end in their units.
    warnings
        What the user should know about the input.
    turned
        A planar study's frames were flipped or rotated to stand upright, so its pixels are not in the file's order.
    """

    path: Path | None = None
    patient: Patient | None = None
    dicom_files: tuple[Path, ...] = ()
    details: Mapping[str, str | float | None] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    turned: bool = False
