"""The original images that an export refers to."""

import re
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset

from tracersep.errors import InputError
from tracersep.io.dicom.folder import find_series
from tracersep.io.dicom.header import Header, check_same_patient
from tracersep.io.dicom.stack import Stack, stack_slices
from tracersep.io.limits import Files
from tracersep.source import Source

IDENTITY = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyInstanceUID",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
"""What files an object under its patient and study. Each must be present, if only empty."""
FURTHER_IDENTITY = ("IssuerOfPatientID", "StudyDescription")
_DATE = r"[1-9]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
FORMS = {
    "PatientSex": "[MFO]",
    "PatientBirthDate": _DATE,
    "StudyID": ".{,16}",
    "StudyDate": _DATE,
    "StudyTime": r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?",
}
"""Anonymisers leave values that break the standard, such as a date of 00000000. These are not passed on."""
REFERENCES = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID")


@dataclass(frozen=True, eq=False)
class Cited:
    stack: Stack

    @property
    def slices(self) -> list[Header]:
        return self.stack.slices[0]

    @property
    def datasets(self) -> list[Any]:
        """One for each file, in slice order."""
        return list({header.path: header.dataset for header in self.slices}.values())


def identity(header: Header) -> Dataset:
    """The patient and study, as text that can be written in any character set."""
    dataset = Dataset()
    for key in (*IDENTITY, *(key for key in FURTHER_IDENTITY if header.text(key))):
        setattr(dataset, key, header.text(key) if re.fullmatch(FORMS.get(key, "(?s).*"), header.text(key)) else "")
    return dataset


def cite_pet(source: Source) -> Cited:
    series = find_series(source.dicom_files, ["PT"]).series
    if len(series) != 1:
        raise InputError("The PET's DICOM files have changed since they were read. Load the scan again.")
    return _cited(series[0])


def cite_ct(files: Files, pet: Cited, *, transformed: bool) -> Cited:
    """The CT in the PET's frame of reference. With a transform, any CT of the same patient."""
    export = find_series(files, ["CT"])
    candidates = [series for series in export.series if "LOCALIZER" not in series[0].texts("ImageType")]
    if not candidates:
        raise export.lacks("CT volume", "Give the folder of the CT that the contours are to refer to.")
    frame = pet.slices[0].text("FrameOfReferenceUID")
    if not transformed:
        candidates = [series for series in candidates if series[0].text("FrameOfReferenceUID") == frame]
    if not candidates:
        raise InputError(
            "The CT is in another frame of reference than the PET, so the contours may not line up with it. "
            "Give the CT of the same examination, or register the two in Slicer and export from there."
        )
    if len(candidates) > 1:
        raise InputError(f"The folder holds {len(candidates)} CT series that fit. Give one file of the one to use.")
    check_same_patient(pet.slices[0], candidates[0][0], "CT", frames=set())
    return _cited(candidates[0])


def _cited(series: list[Header]) -> Cited:
    if not all(header.text(key) for header in series for key in REFERENCES):
        raise InputError("The images lack the UIDs by which to refer to them. Export them again with their UIDs.")
    stack = stack_slices(series)
    for header in series:
        # highdicom copies these as they stand, and fails on any that an anonymiser has removed.
        header.dataset.update(identity(header))
        if header.shape[0] == 1 and not header.positive("SliceThickness"):
            header.dataset.SliceThickness = f"{stack.grid.spacing_mm[0]:.6g}"
    return Cited(stack)
