"""Writing an RT Structure Set (PS3.3 A.19)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from tracersep.colours import colour
from tracersep.io.dicom.cited import Cited, identity
from tracersep.io.dicom.findings import STATUS, Segment
from tracersep.io.dicom.header import Header
from tracersep.io.dicom.writing import PRODUCT, item, new_instance, reference_to, save
from tracersep.io.images import LPS_TO_RAS
from tracersep.io.polygons import trace

STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
"""Detached Study Management, retired, by which planning systems still expect a study to be cited."""


def write_rtstruct(path: Path, cited: Cited, segments: Sequence[Segment], method: str) -> None:
    """Each segment's mask is a block of the cited grid."""
    first = cited.slices[0]
    frame = first.text("FrameOfReferenceUID")
    dataset = new_instance(RTStructureSetStorage, "RTSTRUCT")
    dataset.update(identity(first))
    dataset.update(
        item(
            SeriesNumber=9003,
            SeriesDescription=f"{PRODUCT} contours ({STATUS})",
            OperatorsName=None,
            FrameOfReferenceUID=frame,
            PositionReferenceIndicator=None,
            StructureSetLabel=PRODUCT,
            StructureSetDate=dataset.InstanceCreationDate,
            StructureSetTime=dataset.InstanceCreationTime,
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[
                item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[_study(cited)])
            ],
        )
    )
    numbered = list(enumerate(segments, 1))
    dataset.StructureSetROISequence = [
        item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=frame,
            ROIName=segment.label,
            ROIDescription=segment.description,
            ROIGenerationAlgorithm=segment.algorithm_type,
            ROIGenerationDescription=f"{PRODUCT} {method}",
        )
        for number, segment in numbered
    ]
    dataset.ROIContourSequence = [
        item(
            ReferencedROINumber=number,
            ROIDisplayColor=[round(255 * part) for part in colour(number - 1)],
            ContourSequence=_contours(cited, segment),
        )
        for number, segment in numbered
    ]
    # No GTV: to call an outline a target is the oncologist's decision.
    dataset.RTROIObservationsSequence = [
        item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType=None, ROIInterpreter=None)
        for number, _ in numbered
    ]
    save(dataset, path, ImplicitVRLittleEndian)  # explicit VR has no room for a polygon of over 64 kB


def _study(cited: Cited) -> Any:
    first = cited.slices[0]
    series = item(
        SeriesInstanceUID=first.text("SeriesInstanceUID"),
        ContourImageSequence=[_image(header) for header in cited.slices],
    )
    return item(
        ReferencedSOPClassUID=STUDY_CLASS,
        ReferencedSOPInstanceUID=first.text("StudyInstanceUID"),
        RTReferencedSeriesSequence=[series],
    )


def _image(header: Header) -> Any:
    image = reference_to(header)
    if header.shape[0] > 1:
        image.ReferencedFrameNumber = header.frame + 1
    return image


def _contours(cited: Cited, segment: Segment) -> list[Any]:
    mask, grid = segment.contour.mask, cited.stack.grid
    corner = np.rint(grid.to_index(mask.to_ras([0, 0, 0]))).astype(int)
    steps_lps = (LPS_TO_RAS[:3, :3] @ grid.axes_mm)[:, 1:].T
    contours = []
    for header, plane in zip(cited.slices[corner[0] :], mask.array, strict=False):
        for polygon in trace(plane):
            points = header.numbers("ImagePositionPatient") + (polygon + corner[1:]) @ steps_lps
            contours.append(
                item(
                    ContourImageSequence=[_image(header)],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=[f"{value:.4f}" for value in points.ravel()],
                )
            )
    return contours
