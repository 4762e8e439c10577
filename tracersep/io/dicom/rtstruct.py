"""Writing an RT Structure Set (PS3.3 A.19)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from tracersep.colours import colour
from tracersep.contour import on_grid
from tracersep.io.dicom.cited import Cited, identity
from tracersep.io.dicom.findings import STATUS, Segment, long_string
from tracersep.io.dicom.header import Header
from tracersep.io.dicom.writing import PRODUCT, item, new_instance, reference_to, save
from tracersep.io.images import LPS_TO_RAS
from tracersep.io.polygons import trace, trace_level
from tracersep.pet.target import expanded, sections, smooth_surface
from tracersep.volume import Volume

NAME_BYTES = 48
"""Of DICOM's 64, which leaves room for a number and a margin."""
STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
"""Detached Study Management, retired, by which planning systems still expect a study to be cited."""


@dataclass(frozen=True, eq=False)
class Structure:
    """One structure. `sections` lie on the cited planes: a mask, or a field that is positive inside."""

    name: str
    sections: Volume
    segment: Segment
    kind: str | None = "GTV"


def structures_of(
    segments: Sequence[Segment], planes: Volume, smooth: bool, margin_mm: float | None
) -> list[Structure]:
    """Make each segment a gross tumour volume, followed by its margin. Only an oncologist can say what that is for."""
    structures, uses = [], Counter[str]()
    for segment in segments:
        name = long_string(segment.structure_name or segment.contour.name, NAME_BYTES)
        uses[name.casefold()] += 1
        name += f" ({uses[name.casefold()]})" * (uses[name.casefold()] > 1)  # planning systems refuse namesakes
        mask = segment.contour.mask
        if smooth and not segment.is_painted:
            drawn = sections(smooth_surface(mask), planes, mask.array.sum() * mask.voxel_ml)
        else:
            drawn = on_grid(mask, planes)
        structures.append(Structure(name, drawn, segment))
        if margin_mm:
            wider = sections(expanded(drawn.like(drawn.array > 0), margin_mm), planes)
            structures.append(Structure(f"{name}+{margin_mm:g}mm", wider, segment, kind=None))
    return structures


def write_rtstruct(path: Path, cited: Cited, structures: Sequence[Structure], method: str) -> None:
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
    numbered = list(enumerate(structures, 1))
    dataset.StructureSetROISequence = [
        item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=frame,
            ROIName=structure.name,
            ROIDescription=structure.segment.description,
            ROIGenerationAlgorithm=structure.segment.algorithm_type,
            ROIGenerationDescription=f"{PRODUCT} {method}",
        )
        for number, structure in numbered
    ]
    dataset.ROIContourSequence = [
        item(
            ReferencedROINumber=number,
            ROIDisplayColor=[round(255 * part) for part in colour(number - 1)],
            ContourSequence=_contours(cited, structure.sections),
        )
        for number, structure in numbered
    ]
    dataset.RTROIObservationsSequence = [
        item(
            ObservationNumber=number,
            ReferencedROINumber=number,
            RTROIInterpretedType=structure.kind,
            ROIInterpreter=None,
        )
        for number, structure in numbered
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


def _contours(cited: Cited, block: Volume) -> list[Any]:
    grid = cited.stack.grid
    first, *corner = grid.to_index(block.to_ras([0, 0, 0]))
    pixels = block.spacing_mm[1:] / grid.spacing_mm[1:]
    steps_lps = (LPS_TO_RAS[:3, :3] @ grid.axes_mm)[:, 1:].T
    contours = []
    for index, plane in enumerate(block.array, round(first)):
        if not 0 <= index < len(cited.slices):
            continue
        header = cited.slices[index]
        for polygon in trace(plane) if plane.dtype == bool else trace_level(plane):
            points = header.numbers("ImagePositionPatient") + (polygon * pixels + corner) @ steps_lps
            contours.append(
                item(
                    ContourImageSequence=[_image(header)],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=[f"{value:.4f}" for value in points.ravel()],
                )
            )
    return contours
