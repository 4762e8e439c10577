"""Results as DICOM objects that cite the original images: SEG, TID 1500 report, RTSTRUCT and encapsulated PDF."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydicom.uid import EncapsulatedPDFStorage

from tracersep.contour import Contour, on_grid
from tracersep.errors import InputError, private
from tracersep.io.dicom.cited import cite_ct, cite_pet, identity
from tracersep.io.dicom.findings import Segment
from tracersep.io.dicom.header import headers_of, suppress_dicom_logging
from tracersep.io.dicom.rtstruct import structures_of, write_rtstruct
from tracersep.io.dicom.writing import item, new_instance, reference_to, save
from tracersep.io.limits import Files
from tracersep.source import Source
from tracersep.volume import Volume

__all__ = ["Segment", "require_dicom", "write_dicom_pdf", "write_dicom_segments"]


def require_dicom(source: Source) -> None:
    if not source.dicom_files:
        raise InputError(
            "DICOM export needs the original DICOM series, to refer to its patient, study and images, and this input "
            "was not read from one. Give the DICOM series, or leave out the DICOM export."
        )


def write_dicom_segments(
    folder: Path,
    segments: Sequence[Segment],
    source: Source,
    *,
    units: str,
    method: str,
    ct: Files | None = None,
    transformed: bool = False,
    margin_mm: float | None = None,
) -> list[Path]:
    """Write segmentation.dcm, rtstruct.dcm and, where segments have measures, measurements.dcm.

    Parameters
    ----------
    source
        Of the PET, whose images are cited unless `ct` is given.
    units, method
        Of the measures, and the name of the method that drew the outlines.
    ct
        A CT of the same patient and frame of reference, to cite instead and on whose grid to write.
    transformed
        The masks were moved into the CT's space by the user's transform, so its frame of reference may differ.
    margin_mm
        Add to the RTSTRUCT each outline widened by this much.
    """
    require_dicom(source)
    if not segments:
        raise InputError("There is no contour to export. Accept or draw one first.")
    from tracersep.io.dicom.segmentation import measurement_report, segmentation

    paths = [folder / "segmentation.dcm", folder / "rtstruct.dcm"]
    with suppress_dicom_logging():
        pet = cite_pet(source)
        cited = pet if ct is None else cite_ct(ct, pet, transformed=transformed)
        outlines = segments
        segments = [_on_grid(segment, cited.stack.grid) for segment in segments]
        stored = segmentation(cited, segments, method)
        save(stored, paths[0])
        write_rtstruct(paths[1], cited, structures_of(outlines, cited.stack.grid, ct is not None, margin_mm), method)
        if any(segment.measures for segment in segments):
            paths.append(folder / "measurements.dcm")
            save(measurement_report(pet, cited, stored, segments, units, method), paths[2])
    return paths


def write_dicom_pdf(path: Path, pdf_path: Path, source: Source, title: str) -> None:
    """Wrap a PDF as a new, unverified series of the study that it reports on (PS3.3 A.45.1)."""
    require_dicom(source)
    document = pdf_path.read_bytes()
    with suppress_dicom_logging():
        headers = headers_of(source.dicom_files)
        dataset = new_instance(EncapsulatedPDFStorage, "DOC")
        dataset.update(identity(headers[0]))
        cited = [reference_to(header) for header in headers]
        dataset.update(
            item(
                SeriesNumber=9004,
                SeriesDescription=title[:64],
                ConversionType="WSD",
                ContentDate=dataset.InstanceCreationDate,
                ContentTime=dataset.InstanceCreationTime,
                AcquisitionDateTime=None,
                BurnedInAnnotation="YES",
                SourceInstanceSequence=cited,
                DocumentTitle=title,
                ConceptNameCodeSequence=[],
                VerificationFlag="UNVERIFIED",
                MIMETypeOfEncapsulatedDocument="application/pdf",
                EncapsulatedDocumentLength=len(document),
                EncapsulatedDocument=document + b"\0" * (len(document) % 2),
            )
        )
        save(dataset, path)


def _on_grid(segment: Segment, grid: Volume) -> Segment:
    """Return the segment with its mask as a block of the grid."""
    name, block = segment.contour.name, on_grid(segment.contour.mask, grid)
    if not block.array.size:
        raise InputError(
            f"The contour {private(repr(name))} covers no voxel of the images that it is to refer to. Refer to the PET "
            "instead, or leave the contour out."
        )
    return replace(segment, contour=Contour(name, block))
