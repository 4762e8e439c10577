"""Slices into a volume. DICOM's space is LPS; ours is RAS."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.dicom.header import Header
from tracersep.io.images import LPS_TO_RAS
from tracersep.io.limits import check_size
from tracersep.volume import Volume

SAME_PLANE_MM = 0.05
"""Positions are decimal text, often rounded to a hundredth of a millimetre."""
MISPLACED_SLICES = 0.2
"""How far from its place on an even grid a slice may lie, in slices."""


@dataclass(frozen=True, eq=False)
class Stack:
    """`slices[t][k]` is the header of slice k, counted along the normal, at the t-th time that it occurs."""

    slices: list[list[Header]]
    ijk_to_ras: NDArray[np.float64]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.slices), len(self.slices[0]), *self.slices[0][0].shape[1:]

    @property
    def headers(self) -> list[Header]:
        return [header for volume in self.slices for header in volume]

    @property
    def grid(self) -> Volume:
        """The geometry of one volume, with no memory behind it."""
        return Volume(np.broadcast_to(False, self.shape[1:]), self.ijk_to_ras)


def plane_axes(headers: Sequence[Header]) -> NDArray[np.float64]:
    """Columns, in LPS: a step along a row, a step down a column, and the unit normal. All slices must share them."""
    unlike = {(each.text("PixelSpacing"), each.text("ImageOrientationPatient"), each.shape): each for each in headers}
    sizes = {tuple(header.numbers("PixelSpacing").round(3)) + header.shape[1:] for header in unlike.values()}
    cosines = [header.numbers("ImageOrientationPatient") for header in unlike.values()]
    spacing = headers[0].numbers("PixelSpacing")
    if spacing.size != 2 or (spacing <= 0).any() or any(each.size != 6 for each in cosines):
        raise _no_geometry()
    if len(sizes) > 1 or np.ptp(cosines, axis=0).max() > 1e-3:
        raise InputError(
            "The slices differ in size or orientation, so they are not one volume. Export the reconstructed series, "
            "without projections or reformatted views."
        )
    along, down = cosines[0].reshape(2, 3)
    normal = np.cross(along, down)
    if abs(np.linalg.norm(normal) - 1) > 0.01:
        raise _no_geometry()
    return np.column_stack([along * spacing[1], down * spacing[0], normal / np.linalg.norm(normal)])


def positions_lps(headers: Sequence[Header]) -> NDArray[np.float64]:
    positions = [header.numbers("ImagePositionPatient") for header in headers]
    if any(each.size != 3 for each in positions):
        raise _no_geometry()
    return np.array(positions)


def geometry(axes_lps: NDArray, origin_lps: NDArray) -> NDArray[np.float64]:
    """`ijk_to_ras`, from the steps along i, j and k as columns."""
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3] = np.column_stack([axes_lps, origin_lps])
    return LPS_TO_RAS @ ijk_to_lps


def stack_slices(files: Sequence[Header]) -> Stack:
    """Sort by position, and by time where positions repeat. File names and order do not matter."""
    check_size(files[0].shape)
    headers = [frame for file in files for frame in file.frames()]
    axes, positions = plane_axes(headers), positions_lps(headers)
    heights = positions @ axes[:, 2]
    order = np.argsort(heights, kind="stable")
    planes = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLANE_MM) + 1)
    check_size([len(planes[0]), len(planes), *headers[0].shape[1:]])
    if len({len(plane) for plane in planes}) > 1:
        raise InputError(
            "Some slice positions occur more often than others: slices are missing from a time frame, or two scans "
            "are mixed in one series. Export the whole series again."
        )
    corners = positions[[plane[0] for plane in planes]]
    axes[:, 2] = _slice_step(corners, axes[:, 2], [headers[plane[0]] for plane in planes])
    in_time = [_in_time([headers[index] for index in plane]) for plane in planes]
    return Stack([list(volume) for volume in zip(*in_time, strict=True)], geometry(axes, corners[0]))


def _slice_step(corners: NDArray, normal: NDArray, slices: Sequence[Header]) -> NDArray[np.float64]:
    thickness = slices[0].positive("SliceThickness")
    if len(corners) == 1:
        return normal * (thickness or 1.0)
    gaps = np.diff(corners @ normal)
    usual_mm = np.sort(gaps)[(len(gaps) - 1) // 2]
    if thickness and usual_mm > 1.5 * thickness:  # most slices are gone, if their numbers skip as their places do
        skips = np.abs(np.diff([header.number("InstanceNumber") or 0 for header in slices]))
        usual_mm = thickness if np.allclose(skips, gaps / thickness, atol=MISPLACED_SLICES) else usual_mm
    missing = int((np.round(gaps / usual_mm) - 1).clip(0).sum())
    if missing:
        raise InputError(f"{missing} slice(s) are missing from within the series. Copy or export all of it again.")
    # Along the normal, unless the slices themselves drift sideways, as under a tilted gantry.
    for step in (normal * gaps.mean(), (corners[-1] - corners[0]) / len(gaps)):
        offsets = corners - corners[0] - np.outer(range(len(corners)), step)
        if np.linalg.norm(offsets, axis=1).max() <= MISPLACED_SLICES * gaps.mean():
            return step
    raise InputError("The slices are unevenly spaced, or some are missing. Export the series again, on one even grid.")


def _in_time(headers: list[Header]) -> list[Header]:
    if len(headers) == 1:
        return headers
    first = headers[0].acquired

    def when(header: Header) -> tuple[float, ...]:
        acquired = header.acquired
        counters = [header.number(key) or 0 for key in ("FrameReferenceTime", "TemporalPositionIndex", "ImageIndex")]
        return acquired.clock_since(first) if acquired and first else 0, *counters

    return sorted(headers, key=when)


def _no_geometry() -> InputError:
    return InputError("The slices lack a valid position, orientation or pixel size. Export the original series.")
