"""Finding the lesion that a user means: at a click, or inside a box or mask."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from tracersep.errors import InputError
from tracersep.pet.detection.extent import VOXEL_MM, Extent, Window, climb, extent_at, window_at, window_within
from tracersep.pet.grids import dilate, fill_holes, hottest
from tracersep.progress import Progress, silent
from tracersep.volume import Volume

CLEAR_CONTRAST = 2.0
"""A focus this many times hotter than its surroundings can be clicked, however faint."""
LEAST_CONTRAST = 1.4
"""Noise in the liver or the blood pool reaches about this."""
DISTINCT_CONTRAST = 2.8
"""Beside a much hotter lesion, a focus needs this contrast to be accepted as another."""
LEAST_ML = 1.0
TIGHT_FILL = 0.3
"""A box or mask that one focus fills this far was drawn round it, however much of it is left outside."""
CLICK_SLACK_MM = 8.0
CORE_RADIUS_MM = 35.0
"""How far a click in a cold core may be from the rim."""
MOST_PEAKS = 100


def describe_point(ras: ArrayLike) -> str:
    return "({:.1f}, {:.1f}, {:.1f})".format(*np.asarray(ras, float))


def check_point(scan: Volume, ras: ArrayLike) -> None:
    """Refuse a point outside the scan."""
    index = scan.to_index(ras)
    if not np.all((index >= -0.5) & (index <= np.array(scan.array.shape) - 0.5)):
        raise InputError(f"The point {describe_point(ras)} is outside the scan. {describe_scan(scan)}")


def describe_scan(scan: Volume) -> str:
    """Where the scan lies, and how to give places in it."""
    spans = zip("RAS", scan.corners_ras().T, strict=True)
    covered = ", ".join(f"{axis} {span.min():.0f} to {span.max():.0f}" for axis, span in spans)
    return f"It covers {covered} mm. Give RAS millimetres, as Slicer shows them; from LPS, negate the first two."


def extent_at_click(scan: Volume, ras: ArrayLike) -> Extent:
    """The lesion at a point of an upright scan.

    It is found again from its own hottest voxel, so that every click in it gives the same extent.
    """
    window = window_at(scan, ras)
    start = climb(window, ras)
    extent = extent_at(window, start)
    if not _is_lesion(extent, window):  # the click may be in a cold core
        near = np.zeros(window.inside.shape, bool)
        near[window.image.box_around(ras, CORE_RADIUS_MM)] = True
        start = climb(window, window.image.to_ras(hottest(window.image.array, near)))
        extent = extent_at(window, start)
    if extent is None or not _is_lesion(extent, window) or not is_at(extent.mask, ras):
        raise InputError(
            f"No lesion at {describe_point(ras)}: the uptake there does not stand out from its surroundings. Click on "
            "the lesion's hottest part, or give a box round it."
        )
    if np.linalg.norm(extent.peak_ras - window.image.to_ras(start)) > VOXEL_MM / 2:
        window = window_at(scan, extent.peak_ras)
        again = extent_at(window, climb(window, extent.peak_ras))
        if again is not None and is_at(again.mask, ras):
            return again
    return extent


def _is_lesion(extent: Extent | None, window: Window) -> bool:
    if extent is None:
        return False
    return extent.contrast >= (LEAST_CONTRAST if window.stands_out(extent.height) else CLEAR_CONTRAST)


def is_at(extent: Volume, ras: ArrayLike, slack_mm: float = CLICK_SLACK_MM) -> bool:
    """Whether a point is in a rough extent or its core, or just beside it."""
    return bool(fill_holes(extent.array)[extent.box_around(ras, slack_mm)].any())


def extents_within(scan: Volume, within: Volume, progress: Progress = silent) -> list[Extent]:
    """The foci whose peak is in a mask, hottest first. Both volumes are upright."""
    window = window_within(scan, within)
    image = window.image.array
    free = window.inside & window.stands_out(image) & (image == ndimage.maximum_filter(image, 3))
    extents: list[Extent] = []
    for number in range(MOST_PEAKS):
        if not free.any():
            break
        progress(number / MOST_PEAKS)
        peak = hottest(image, free)
        free[peak] = False
        if (extent := extent_at(window, peak)) is None:
            continue
        box = window.image.box_around(extent.mask.corners_ras())
        free[box] &= ~dilate(fill_holes(extent.mask.array), 1)
        # A focus whose extent holds a hotter peak is the flank of something already seen, or outside the mask.
        if extent.height <= image[peak] and extent.contrast >= LEAST_CONTRAST:
            extents.append(extent)
    return extents


def central(extents: list[Extent], box: Volume) -> Extent | None:
    """The focus that a box was drawn round: the one at its centre, or else the one near it with most uptake."""
    shape = np.array(box.array.shape)

    def is_central(extent: Extent) -> bool:
        centre = box.to_index(extent.mask.to_ras(np.argwhere(extent.mask.array).mean(axis=0)))
        return bool(np.all(np.abs((centre + 0.5) / shape - 0.5) < 0.3))

    def claim(extent: Extent) -> tuple[bool, float]:
        at_centre = extent.contrast >= CLEAR_CONTRAST and is_at(extent.mask, box.to_ras((shape - 1) / 2))
        return at_centre, extent.height * extent.volume_ml

    return max(filter(is_central, extents), key=claim, default=None)


def judged(extents: list[Extent], box: Volume | None) -> Iterator[tuple[Extent, str]]:
    """The foci of a box, or given None of a mask, that are worth listing. Each has its reason for rejection, or ""."""
    main = next((extent for extent in extents if extent.share_filled > TIGHT_FILL), None)
    if main is None and box is not None:
        main = central(extents, box)
    if main is not None:
        yield main, ""
    others = [extent for extent in extents if extent is not main and extent.volume_ml >= LEAST_ML]
    # A lesion often crosses the edge of a lung mask, but a box is drawn to hold its lesions.
    least_share = 0.5 if box is None else 0.9
    inside = [extent for extent in others if extent.share_inside >= least_share]
    highest = max((extent.height for extent in (main, *inside) if extent is not None), default=0)
    faint = []
    for extent in inside:
        major = extent.height > highest / 2
        if extent.contrast >= (CLEAR_CONTRAST if major else DISTINCT_CONTRAST):
            yield extent, ""
        elif major or extent.contrast >= CLEAR_CONTRAST:
            faint.append(extent)
    yield from ((extent, "Reaches in from outside") for extent in others if extent not in inside)
    yield from ((extent, "Too faint") for extent in faint)
