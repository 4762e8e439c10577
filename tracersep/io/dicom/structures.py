"""Reading an RT Structure Set (PS3.3 A.19). Each structure may have been drawn on another series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.io.dicom.header import Header
from tracersep.io.dicom.planes import Slices, distinct_planes, infer_slices, lie_on_slices, own_spacing_mm, stack_planes
from tracersep.io.images import LPS_TO_RAS
from tracersep.io.limits import check_size, cut_short
from tracersep.io.polygons import fill
from tracersep.volume import Volume

FINE_MM = 1.0
"""Polygons drawn on another series are filled on pixels no larger than this."""
REFINEMENTS = (1, 3, 9, 27)
"""A marker that holds no pixel's centre is filled on finer pixels, so that it is not lost."""
FLAT_MM = 0.25
"""How far a polygon's points may stray from its plane."""
PARALLEL_MM = 0.02
"""And from a plane of the scan's, to count as parallel with it."""


@dataclass(frozen=True, eq=False)
class _Structure:
    """Polygons in LPS, on a lattice.

    Attributes
    ----------
    axes
        As columns: the steps along i and j, and the unit normal. The scan's own, where the polygons lie along them.
    series
        The UID of the series that the polygons cite, or "".
    """

    polygons: list[NDArray[np.float64]]
    axes: NDArray[np.float64]
    series: str

    def heights_mm(self, along: "_Structure | None" = None) -> NDArray[np.float64]:
        return np.array([polygon.mean(axis=0) for polygon in self.polygons]) @ (along or self).axes[:, 2]


def read_structures(header: Header, scan: Volume, scan_series: str | None) -> list[tuple[int, str, Volume | None]]:
    """Return the place, name and mask of each structure with a volume. Planes that are not parallel give no mask."""
    # pydicom reads what there is of a sequence whose stated length runs past the end of the file.
    raw = header.dataset.get_item("ROIContourSequence", keep_deferred=True)
    is_cut = raw is not None and raw.is_raw and raw.value_tell + raw.length > header.pixel_span.stop
    if is_cut or not (rois := header.items("ROIContourSequence")):
        raise cut_short()
    names = {item.number("ROINumber"): item.text("ROIName") for item in header.items("StructureSetROISequence")}
    cited = _cited_series(header)
    series_of = {image: series for series, images in cited.items() for image in images}
    steps = (LPS_TO_RAS @ scan.ijk_to_ras)[:3]
    structures: dict[int, _Structure | None] = {}
    for place, roi in enumerate(rois):
        if polygons := _polygons(roi):
            image = roi.item("ContourSequence").item("ContourImageSequence").text("ReferencedSOPInstanceUID")
            axes = _lattice_axes(polygons, steps[:, :3])
            structures[place] = None if axes is None else _Structure(polygons, axes, series_of.get(image, ""))
    planar = [each for each in structures.values() if each]
    return [
        (
            place + 1,
            names.get(rois[place].number("ReferencedROINumber"), ""),
            _mask(each, planar, steps, scan_series, set(cited)) if each else None,
        )
        for place, each in structures.items()
    ]


def _mask(
    structure: _Structure, others: Sequence[_Structure], scan_steps: NDArray, scan_series: str | None, cited: set[str]
) -> Volume:
    """Fill the structure: on the scan's own voxels if it was drawn on them, and else on finer ones."""
    axes, origin, heights = structure.axes.copy(), scan_steps[:, 3], structure.heights_mm()
    scan_step_mm = float(np.abs(axes[:, 2] @ scan_steps[:, :3]).max())
    on_slices = lie_on_slices(heights, origin @ axes[:, 2], scan_step_mm)
    skips_slices = (own_spacing_mm(heights) or 0) > 1.5 * scan_step_mm
    cites_scan = structure.series == scan_series if structure.series else cited == {scan_series} and not skips_slices
    if on_slices and cites_scan:
        slices = infer_slices(heights, scan_step_mm)
    else:
        slices = infer_slices(np.concatenate([heights, _shared_heights(structure, others)]), None, scan_step_mm)
    if not (on_slices and np.isclose(slices.step_mm, scan_step_mm, rtol=0.05)):
        # An odd number of fine pixels to each of the scan's keeps its centres among ours.
        axes[:, :2] /= 2 * np.ceil((np.linalg.norm(axes[:, :2], axis=0) / FINE_MM - 1) / 2) + 1
    for factor in REFINEMENTS:
        mask = _fill_planes(structure, axes / [factor, factor, 1], origin, slices)
        if mask.array.size:
            break
    return mask


def _shared_heights(structure: _Structure, others: Sequence[_Structure]) -> NDArray[np.float64]:
    """Return the planes of another structure on the same slices, which show those that this one leaves empty.

    One with planes enough to show its own slices borrows only from a structure that cites the same series.
    """
    own = structure.heights_mm()
    stands_alone = own_spacing_mm(own) is not None
    partners = []
    for other in others:
        same_series = bool(structure.series) and other.series == structure.series
        if other is structure or not (same_series or not (stands_alone or (structure.series and other.series))):
            continue
        heights = other.heights_mm(along=structure)
        if abs(other.axes[:, 2] @ structure.axes[:, 2]) > 0.9999 and (step_mm := own_spacing_mm(heights)):
            nearest = heights[np.abs(own[:, np.newaxis] - heights).argmin(axis=1)]
            partners += [heights] if lie_on_slices(own - nearest, 0, step_mm) else []
    return max(partners, key=len, default=np.empty(0))


def _cited_series(header: Header) -> dict[str, list[str]]:
    """Return the UIDs of the images that the structure set lists, by their series'."""
    return {
        series.text("SeriesInstanceUID"): [
            image.text("ReferencedSOPInstanceUID") for image in series.items("ContourImageSequence")
        ]
        for frame in header.items("ReferencedFrameOfReferenceSequence")
        for study in frame.items("RTReferencedStudySequence")
        for series in study.items("RTReferencedSeriesSequence")
    }


def _polygons(roi: Header) -> list[NDArray[np.float64]]:
    """Return the closed polygons as (n, 3) in LPS. Points and open lines hold no volume."""
    polygons = []
    for item in roi.items("ContourSequence"):
        raw = item.dataset.get_item("ContourData")
        if item.text("ContourGeometricType").startswith("CLOSED") and raw is not None and raw.value:
            try:  # from the bytes: pydicom, making an object of each number, takes 12 times as long over millions
                polygons.append(np.array(raw.value.rstrip(b"\0 ").split(b"\\"), float).reshape(-1, 3))
            except ValueError:
                raise cut_short() from None
    if not all(np.isfinite(polygon).all() for polygon in polygons):
        raise cut_short()
    return polygons


def _lattice_axes(polygons: Sequence[NDArray], scan_steps: NDArray) -> NDArray[np.float64] | None:
    spread = np.concatenate([polygon - polygon.mean(axis=0) for polygon in polygons])
    fitted = np.linalg.eigh(spread.T @ spread)[1][:, :0:-1] * FINE_MM
    choices = [(scan_steps.T[list(pair)], PARALLEL_MM) for pair in ((0, 1), (0, 2), (1, 2))]
    for (along, down), stray_mm in [*choices, (fitted.T, FLAT_MM)]:
        normal = np.cross(along, down) / np.linalg.norm(np.cross(along, down))
        if np.abs(spread @ normal).max() < stray_mm:
            return np.column_stack([along, down, normal])
    return None


def _fill_planes(structure: _Structure, axes: NDArray, origin: NDArray, slices: Slices) -> Volume:
    to_lattice = np.linalg.inv(axes).T
    points = [((polygon - origin) @ to_lattice)[:, 1::-1] for polygon in structure.polygons]
    first = np.floor(np.concatenate(points).min(axis=0))
    shape = tuple(int(size) + 2 for size in np.concatenate(points).max(axis=0) - first)
    levels, level_of = distinct_planes(structure.heights_mm())
    check_size([len(levels), *shape])
    planes = [fill([points[n] - first for n in np.flatnonzero(level_of == k)], shape) for k in range(len(levels))]
    corner = origin + axes[:, 1::-1] @ first - axes[:, 2] * (origin @ axes[:, 2])
    return stack_planes(np.array(planes), levels, slices, axes, corner)
