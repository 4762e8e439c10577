"""The original images that an export refers to."""

import re
from dataclasses import dataclass, replace
from typing import Any

from pydicom import Dataset

from tracersep.errors import InputError
from tracersep.io.dicom.ct import choose_ct
from tracersep.io.dicom.folder import find_series
from tracersep.io.dicom.header import Header, check_same_patient
from tracersep.io.dicom.stack import Stack, stack_slices
from tracersep.io.dicom.writing import item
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
    """Return the patient and study, as text that can be written in any character set."""
    dataset = Dataset()
    for key in (*IDENTITY, *(key for key in FURTHER_IDENTITY if header.text(key))):
        setattr(dataset, key, header.text(key) if re.fullmatch(FORMS.get(key, "(?s).*"), header.text(key)) else "")
    return dataset


def cite_pet(source: Source) -> Cited:
    series = find_series(source.dicom_files, ["PT"]).series
    if len(series) != 1:
        raise InputError("The PET's DICOM files have changed since they were read. Load the scan again.")
    return _cited(stack_slices(series[0]))


def cite_ct(files: Files, pet: Cited, *, transformed: bool) -> Cited:
    """Cite the CT in the PET's frame of reference. With a transform, any CT of the same patient."""
    export = find_series(files, ["CT"])
    stack = choose_ct(export, pet.slices[0], pet.stack.grid, any_frame=transformed)
    check_same_patient(pet.slices[0], stack.headers[0], "CT", frames=set())
    return _cited(replace(stack, slices=stack.slices[:1]))


def _cited(stack: Stack) -> Cited:
    cited = Cited(stack)
    if not all(header.text(key) for header in cited.slices for key in REFERENCES):
        raise InputError("The images lack the UIDs by which to refer to them. Export them again with their UIDs.")
    # highdicom copies the patient and the grid as they stand. It fails on what an anonymiser has removed and on
    # cosines that are rounded differently from slice to slice, and passes on a stale Spacing Between Slices.
    first, grid = cited.slices[0], stack.grid
    step_mm = f"{1000 * grid.voxel_ml / grid.spacing_mm[1:].prod():.6g}"
    measures = item(PixelSpacing=first.get("PixelSpacing"), SliceThickness=step_mm, SpacingBetweenSlices=step_mm)
    orientation = item(ImageOrientationPatient=first.get("ImageOrientationPatient"))
    shared = item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])
    if "PerFrameFunctionalGroupsSequence" in first.dataset:
        changes = [identity(first), item(SharedFunctionalGroupsSequence=[shared])]
    else:
        changes = [identity(first), measures, orientation]
    for dataset in cited.datasets:
        dataset.pop("ReferencedStudySequence", None)  # optional, and often left half empty
        for change in changes:
            dataset.update(change)
    return cited
