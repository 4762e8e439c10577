"""Reading DICOM SEG (PS3.3 A.51) and RTSTRUCT (A.19)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import Contour, trimmed
from tracersep.errors import InputError
from tracersep.io.dicom.folder import find_series
from tracersep.io.dicom.header import Header, check_same_patient, header_of, suppress_dicom_logging
from tracersep.io.dicom.pixels import check_pixels, stored_pixels
from tracersep.io.dicom.stack import MISPLACED_SLICES, SAME_PLANE_MM, geometry, plane_axes, positions_lps
from tracersep.io.images import LPS_TO_RAS
from tracersep.io.limits import Files, check_size, cut_short
from tracersep.io.polygons import fill
from tracersep.source import Source
from tracersep.volume import Volume

IDENTIFIERS = ("PatientID", "OtherPatientIDs", "PatientBirthDate", "AccessionNumber")
FINE_MM = 1.0
"""Polygons drawn on another series are filled on pixels no larger than this."""
THICKEST_MM = 10.5
"""Planes further apart than this have empty slices between them."""
FLAT_MM = 0.25
"""How far a polygon's points may stray from its plane."""
PARALLEL_MM = 0.02
"""And from a plane of the scan's, to count as parallel with it."""


@dataclass(frozen=True, eq=False)
class _Slices:
    """The planes that hold contours, each one's thickness, and the step of an even grid that can stand for them."""

    levels_mm: NDArray[np.float64]
    thickness_mm: NDArray[np.float64]
    step_mm: float


def read_dicom_contours(path: Files, scan: Volume, source: Source, allow_mismatch: bool) -> list[Contour]:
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
        if header.text("Modality") == "SEG":
            return _segments(header)
        return _structures(header, scan, bool(scanned and _cites(header, scanned)))


def _stated_frames(header: Header) -> set[str]:
    return {each.text("FrameOfReferenceUID") for each in (header, *header.items("ReferencedFrameOfReferenceSequence"))}


def _name(header: Header, text: str, number: int) -> str:
    """The author's name for a contour, unless that holds one of the patient's identifiers: it goes into tables."""
    words = [*re.split(r"[\s^=,]+", header.text("PatientName")), *map(header.text, IDENTIFIERS)]
    # A short word, such as Ian, must stand alone: it may be part of another, such as median.
    patterns = [
        re.escape(word) if len(word) > 4 else rf"(?<![a-z\d]){re.escape(word)}(?![a-z\d])"
        for word in words
        if len(word) > 2
    ]
    told = any(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)
    return text if text and not told else f"Contour {number}"


def _segments(header: Header) -> list[Contour]:
    check_pixels(header)
    stored, frames = stored_pixels(header), header.frames()
    if len(frames) != len(stored):
        raise cut_short()
    axes, corners = plane_axes(frames), positions_lps(frames)
    heights = corners @ axes[:, 2]
    stated_mm = frames[0].positive("SpacingBetweenSlices") or frames[0].positive("SliceThickness")
    slices = _slices(heights, stated_mm)
    kind = header.text("SegmentationType")
    least = (header.positive("MaximumFractionalValue") or 255) / 2 if kind == "FRACTIONAL" else 1
    # Frames may be cropped, each to its own corner.
    shifts = np.rint(np.linalg.solve(axes, (corners - corners[0]).T).T[:, 1::-1]).astype(int)
    corner = corners[0] + axes[:, 1::-1] @ shifts.min(axis=0) - axes[:, 2] * heights[0]
    shifts -= shifts.min(axis=0)
    shape = tuple(stored.shape[1:] + shifts.max(axis=0))
    numbers = [frame.number("ReferencedSegmentNumber") for frame in frames]
    contours = []
    for item in header.items("SegmentSequence"):
        number = int(item.number("SegmentNumber") or 0)
        places = [n for n in range(len(frames)) if kind == "LABELMAP" or numbers[n] == number]
        if not number or not places:
            continue
        levels, level_of = _levels(heights[places])
        check_size([len(levels), *shape])
        planes = np.zeros((len(levels), *shape), bool)
        for place, level in zip(places, level_of, strict=True):
            window = planes[level, shifts[place, 0] :, shifts[place, 1] :][: stored.shape[1], : stored.shape[2]]
            window |= stored[place] == number if kind == "LABELMAP" else stored[place] >= least
        mask = _stacked(planes, levels, slices, axes, corner)
        contours.append(Contour(_name(header, item.text("SegmentLabel"), number), mask))
    return contours


def _structures(header: Header, scan: Volume, drawn_on_scan: bool) -> list[Contour]:
    # pydicom reads what there is of a sequence whose stated length runs past the end of the file.
    raw = header.dataset.get_item("ROIContourSequence", keep_deferred=True)
    cut = raw is not None and raw.is_raw and raw.value_tell + raw.length > header.pixel_span.stop
    names = {item.number("ROINumber"): item.text("ROIName") for item in header.items("StructureSetROISequence")}
    if cut or not header.items("ROIContourSequence"):
        raise cut_short()
    outlines = {item.number("ReferencedROINumber"): _polygons(item) for item in header.items("ROIContourSequence")}
    polygons = [polygon for each in outlines.values() for polygon in each]
    if not polygons:
        return []
    axes, origin, scan_step_mm = _lattice(polygons, scan)
    heights = np.array([polygon.mean(axis=0) @ axes[:, 2] for polygon in polygons])
    places = (heights - origin @ axes[:, 2]) / scan_step_mm
    on_slices = np.abs(places - np.rint(places)).max() < MISPLACED_SLICES / 4
    slices = _slices(heights, scan_step_mm if on_slices and drawn_on_scan else None, scan_step_mm)
    if not (on_slices and np.isclose(slices.step_mm, scan_step_mm, rtol=0.05)):
        # An odd number of fine pixels to each of the scan's keeps its centres among ours.
        axes[:, :2] /= 2 * np.ceil((np.linalg.norm(axes[:, :2], axis=0) / FINE_MM - 1) / 2) + 1
    return [
        Contour(_name(header, names.get(key, ""), place), _filled(each, axes, origin, slices))
        for place, (key, each) in enumerate(outlines.items(), 1)
        if each
    ]


def _polygons(roi: Header) -> list[NDArray[np.float64]]:
    """Closed polygons as (n, 3) in LPS. Points and open lines hold no volume."""
    polygons = []
    for item in roi.items("ContourSequence"):
        raw = item.dataset.get_item("ContourData")
        if item.text("ContourGeometricType").startswith("CLOSED") and raw is not None and raw.value:
            try:  # straight from the bytes: pydicom would make an object of each number
                polygons.append(np.array(raw.value.rstrip(b"\0 ").split(b"\\"), float).reshape(-1, 3))
            except ValueError:
                raise cut_short() from None
    if not all(np.isfinite(polygon).all() for polygon in polygons):
        raise cut_short()
    return polygons


def _cites(header: Header, scanned: Header) -> bool:
    return any(
        series.text("SeriesInstanceUID") == scanned.text("SeriesInstanceUID")
        for frame in header.items("ReferencedFrameOfReferenceSequence")
        for study in frame.items("RTReferencedStudySequence")
        for series in study.items("RTReferencedSeriesSequence")
    )


def _lattice(polygons: Sequence[NDArray], scan: Volume) -> tuple[NDArray, NDArray, float]:
    """In LPS: steps along i and j with the unit normal, a point of the lattice, and the scan's step along the normal.

    Where the polygons lie along the scan's axes, these are the scan's own pixels.
    """
    ijk_to_lps = LPS_TO_RAS @ scan.ijk_to_ras
    steps, origin = ijk_to_lps[:3, :3], ijk_to_lps[:3, 3]
    spread = np.concatenate([polygon - polygon.mean(axis=0) for polygon in polygons])
    fitted = np.linalg.eigh(spread.T @ spread)[1][:, ::-1] * FINE_MM
    choices = [(steps.T[list(order)], PARALLEL_MM) for order in ((0, 1, 2), (0, 2, 1), (1, 2, 0))]
    for (along, down, across), stray_mm in [*choices, (fitted.T, FLAT_MM)]:
        normal = np.cross(along, down) / np.linalg.norm(np.cross(along, down))
        if np.abs(spread @ normal).max() < stray_mm:
            return np.column_stack([along, down, normal]), origin, abs(float(across @ normal))
    raise InputError("The structure set's polygons do not lie in parallel planes. Export it as a mask or DICOM SEG.")


def _filled(polygons: Sequence[NDArray], axes: NDArray, origin: NDArray, slices: _Slices) -> Volume:
    to_lattice = np.linalg.inv(axes).T
    points = [((polygon - origin) @ to_lattice)[:, 1::-1] for polygon in polygons]
    first = np.floor(np.concatenate(points).min(axis=0))
    shape = tuple(int(size) + 2 for size in np.concatenate(points).max(axis=0) - first)
    levels, level_of = _levels(np.array([polygon.mean(axis=0) @ axes[:, 2] for polygon in polygons]))
    check_size([len(levels), *shape])
    planes = [fill([points[n] - first for n in np.flatnonzero(level_of == k)], shape) for k in range(len(levels))]
    corner = origin + axes[:, 1::-1] @ first - axes[:, 2] * (origin @ axes[:, 2])
    return _stacked(np.array(planes), levels, slices, axes, corner)


def _levels(heights_mm: NDArray) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The distinct planes, from the lowest, and the plane of each height."""
    ordered = np.sort(heights_mm)
    levels = ordered[np.diff(ordered, prepend=-np.inf) > SAME_PLANE_MM]
    return levels, np.searchsorted(levels, heights_mm, side="right") - 1


def _slices(heights_mm: NDArray, stated_mm: float | None, lone_mm: float = 1.0) -> _Slices:
    """Empty planes are not stored, so a wide gap holds empty slices, unless the next is as wide: those are thicker."""
    levels = _levels(heights_mm)[0]
    gaps = np.diff(levels)
    if not gaps.size or (gaps.min() > THICKEST_MM and not stated_mm):
        return _Slices(levels, np.full(len(levels), stated_mm or lone_mm), stated_mm or lone_mm)
    usual_mm = float(np.quantile(gaps[gaps <= max(THICKEST_MM, gaps.min())], 0.5, method="lower"))
    alike = np.pad(np.isclose(gaps[1:], gaps[:-1], rtol=0.05), 1)
    filled = (gaps < 1.5 * usual_mm) | ((alike[1:] | alike[:-1]) & (gaps <= THICKEST_MM))
    even = gaps[filled].max() < 1.5 * usual_mm
    for step_mm in (stated_mm, usual_mm if even else None):
        if step_mm and np.abs(gaps / step_mm - np.rint(gaps / step_mm).clip(1)).max() < MISPLACED_SLICES / 2:
            mean_mm = float(gaps.sum() / np.rint(gaps / step_mm).sum())  # since positions are rounded
            return _Slices(levels, np.full(len(levels), mean_mm), mean_mm)
    beside = np.pad(gaps * filled, 1)
    beside[1:-1] = gaps * (filled | (gaps < np.maximum(beside[2:], beside[:-2])))  # from thick slices to thin ones
    thickness_mm = np.maximum(beside[1:], beside[:-1])
    return _Slices(levels, np.where(thickness_mm > 0, thickness_mm, usual_mm), float(gaps.min()) / 3)


def _stacked(planes: NDArray, levels: NDArray, slices: _Slices, axes: NDArray, corner: NDArray) -> Volume:
    """Planes at their heights above `corner`, on an even grid. Each slice takes the nearest plane within reach."""
    step_mm, thickness_mm = slices.step_mm, np.interp(levels, slices.levels_mm, slices.thickness_mm)
    margin = int(thickness_mm.max() / 2 / step_mm - 1e-3)
    count = round((levels[-1] - levels[0]) / step_mm) + 1 + 2 * margin
    check_size([count, *planes.shape[1:]])
    heights = levels[0] + (np.arange(count) - margin) * step_mm
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, heights)
    array = planes[nearest]
    array[np.abs(levels[nearest] - heights) > thickness_mm[nearest] / 2 + SAME_PLANE_MM] = False
    return trimmed(Volume(array, geometry(axes * [1, 1, step_mm], corner + axes[:, 2] * heights[0])))
