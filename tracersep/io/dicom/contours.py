"""Reading contours from a DICOM Segmentation (PS3.3 A.51) or structure set."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import Contour
from tracersep.errors import InputError, private
from tracersep.io.dicom.folder import find_series
from tracersep.io.dicom.header import Header, check_same_patient, header_of, suppress_dicom_logging
from tracersep.io.dicom.pixels import check_pixels, stored_pixels
from tracersep.io.dicom.planes import distinct_planes, infer_slices, lie_on_slices, own_spacing_mm, stack_planes
from tracersep.io.dicom.stack import plane_axes, positions_lps
from tracersep.io.dicom.structures import read_structures
from tracersep.io.images import LPS_TO_RAS
from tracersep.io.limits import Files, check_size, cut_short
from tracersep.io.privacy import identifies
from tracersep.source import Source
from tracersep.volume import Volume

IDENTIFIERS = ("PatientID", "OtherPatientIDs", "PatientBirthDate", "AccessionNumber")


def read_dicom_contours(
    path: Files, scan: Volume, source: Source, names: Sequence[str], allow_mismatch: bool
) -> list[Contour]:
    """Read all of a file's contours. One that cannot be filled is refused, unless `names` leaves it out."""
    with suppress_dicom_logging():
        export = find_series(path, ["SEG", "RTSTRUCT"])
        if not export.series:
            raise export.lacks("contours", "Give a DICOM SEG or RTSTRUCT, or a mask as NIfTI or NRRD.")
        files = [header for series in export.series for header in series]
        if len(files) > 1:
            raise InputError(f"The folder holds {len(files)} segmentations or structure sets. Give one file.")
        export.check_intact(files)
        header = files[0]
        scanned = header_of(source.dicom_files[0]) if source.dicom_files else None
        frames = {item.text("ReferencedFrameOfReferenceUID") for item in header.items("StructureSetROISequence")} - {""}
        if scanned and not allow_mismatch:
            check_same_patient(scanned, header, "contour", frames=frames or _stated_frames(header))
        read = _read_segments if header.text("Modality") == "SEG" else read_structures
        found = read(header, scan, scanned.text("SeriesInstanceUID") if scanned else None)
        owners = [header, scanned or header]
        masks = [(_safe_name(name, number, owners), mask) for number, name, mask in found]
    for name, mask in masks:
        if mask is None and (name in names or not names):
            raise InputError(
                f"The polygons of {private(name, 'a structure')} do not lie in parallel planes. Export it as a mask or "
                "DICOM SEG, or choose other structures by name."
            )
    return [Contour(name, mask) for name, mask in masks if mask]


def _stated_frames(header: Header) -> set[str]:
    return {each.text("FrameOfReferenceUID") for each in (header, *header.items("ReferencedFrameOfReferenceSequence"))}


def _safe_name(text: str, number: int, owners: Sequence[Header]) -> str:
    """Return the author's name for a contour, unless it identifies the patient: it goes into tables."""
    is_private = any(
        identifies(text, each.text("PatientName"), [code for key in IDENTIFIERS for code in each.texts(key)])
        for each in owners
    )
    return text if text and not is_private else f"Contour {number}"


def _read_segments(header: Header, scan: Volume, scan_series: str | None) -> list[tuple[int, str, Volume | None]]:
    """Return the number, label and mask of each segment."""
    check_pixels(header)
    stored, frames = stored_pixels(header), header.frames()
    if len(frames) != len(stored):
        raise cut_short()
    axes, corners = plane_axes(frames), positions_lps(frames)
    heights = corners @ axes[:, 2]
    slices = infer_slices(heights, _slice_step_mm(frames[0], axes, heights, scan, scan_series))
    kind = header.text("SegmentationType")
    least = (header.positive("MaximumFractionalValue") or 255) / 2 if kind == "FRACTIONAL" else 1
    # Frames may be cropped, each to its own corner.
    shifts = np.rint(np.linalg.solve(axes, (corners - corners[0]).T).T[:, 1::-1]).astype(int)
    corner = corners[0] + axes[:, 1::-1] @ shifts.min(axis=0) - axes[:, 2] * heights[0]
    shifts -= shifts.min(axis=0)
    shape = tuple(stored.shape[1:] + shifts.max(axis=0))
    numbers = [frame.number("ReferencedSegmentNumber") for frame in frames]
    segments: list[tuple[int, str, Volume | None]] = []
    for item in header.items("SegmentSequence"):
        number = int(item.number("SegmentNumber") or 0)
        places = [n for n in range(len(frames)) if kind == "LABELMAP" or numbers[n] == number]
        if not number or not places:
            continue
        levels, level_of = distinct_planes(heights[places])
        check_size([len(levels), *shape])
        planes = np.zeros((len(levels), *shape), bool)
        for place, level in zip(places, level_of, strict=True):
            window = planes[level, shifts[place, 0] :, shifts[place, 1] :][: stored.shape[1], : stored.shape[2]]
            window |= stored[place] == number if kind == "LABELMAP" else stored[place] >= least
        mask = stack_planes(planes, levels, slices, axes, corner)
        segments.append((number, item.text("SegmentLabel"), mask))
    return segments


def _slice_step_mm(
    frame: Header, axes: NDArray, heights: NDArray, scan: Volume, scan_series: str | None
) -> float | None:
    """Return the distance between the slices that were segmented, which Slice Thickness need not be.

    The scan's counts where the frames lie on its grid: writers leave the spacing out, or copy a stale one.
    """
    stated_mm = abs(frame.number("SpacingBetweenSlices") or 0)
    steps = (LPS_TO_RAS @ scan.ijk_to_ras)[:3]
    *in_plane, across = sorted(steps.T[:3], key=lambda step: abs(step @ axes[:, 2]) / np.linalg.norm(step))
    scan_step_mm = abs(float(across @ axes[:, 2]))
    same_pixels = np.allclose(np.abs(np.linalg.solve(axes, np.transpose(in_plane))).sum(axis=1), [1, 1, 0], atol=0.01)
    cites_scan = any(each.text("SeriesInstanceUID") == scan_series for each in frame.items("ReferencedSeriesSequence"))
    if same_pixels and lie_on_slices(heights, steps[:, 3] @ axes[:, 2], scan_step_mm):
        own_mm = stated_mm or own_spacing_mm(heights) or 0
        if cites_scan or own_mm < 1.5 * scan_step_mm:
            return scan_step_mm
    return stated_mm or own_spacing_mm(heights) or frame.positive("SliceThickness")
