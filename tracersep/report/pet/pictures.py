"""A PET's projections and planes, as radiologists view them: the patient's right is on the left."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.colours import REFERENCE_REGION, Colour
from tracersep.contour import resample_mask
from tracersep.pet.grids import dilate, steps
from tracersep.pet.response import Reference
from tracersep.report.numbers import number
from tracersep.report.pet.fusion import ct_greys, fused
from tracersep.report.pictures import Overlay, Picture
from tracersep.volume import Volume, finite_copy

AXIAL, FRONTAL, LATERAL = range(3)
"""The axis of an upright scan along which each view looks."""

_PLANES = (("Axial", ("R", "L"), "S"), ("Coronal", ("R", "L"), "A"), ("Sagittal", ("A", "P"), "R"))
_CONTEXT_MM = 50
_CLEARANCE_MM = 5
"""Between a focus and its outline on a projection, where the line would cover a small one."""
LABEL_MARGIN = 13


@dataclass(frozen=True, eq=False)
class Drawn:
    """A mask on any grid, and how to outline it."""

    mask: Volume
    colour: Colour
    label: str = ""
    dashed: bool = False


def reference_outlines(regions: Iterable[Reference]) -> list[Drawn]:
    """Outline PERCIST's reference regions, each labelled by two letters: L and A would read as left and anterior."""
    return [Drawn(region.mask, REFERENCE_REGION, region.organ[:2].title()) for region in regions]


def projections(
    scan: Volume, outlines: Sequence[Drawn], width: float, height: float, black: float | None = None
) -> tuple[Picture, Picture]:
    """Draw the body's maximum-intensity projections from the front and from the left, which share `width`.

    Both have one magnification, and a grey scale that ends at `black`, or else one that brain and bladder do not set.
    """
    scan = scan.upright()
    images = {axis: finite_copy(np.fmax.reduce(scan.array, axis=axis)) for axis in (FRONTAL, LATERAL)}
    body = images[FRONTAL][images[FRONTAL] > images[FRONTAL].mean() / 2]
    black = black or (min(4 * float(np.median(body)), float(body.max())) if body.size else 1.0)
    shadows = [_shadows(scan, drawn.mask) for drawn in outlines]
    columns = {axis: _body_columns(image, black, [each[axis] for each in shadows]) for axis, image in images.items()}
    widths_mm = {axis: (side.stop - side.start) * scan.spacing_mm[3 - axis] for axis, side in columns.items()}
    scale = (width - 4 * LABEL_MARGIN) / sum(widths_mm.values())
    frontal, lateral = (
        Picture(
            _as_viewed(images[axis][:, side]),
            np.delete(scan.spacing_mm, axis),
            widths_mm[axis] * scale + 2 * LABEL_MARGIN,
            height,
            black=black,
            overlays=[_overlay(each[axis][:, side], drawn) for each, drawn in zip(shadows, outlines, strict=True)],
            sides=_PLANES[axis][1],
            caption=f"MIP, 0 to {number(black)}; outlines widened" if axis == FRONTAL else "From the left",
            margin=LABEL_MARGIN,
        )
        for axis, side in columns.items()
    )
    return frontal, lateral


def planes(
    scan: Volume, focus: Drawn, outlines: Sequence[Drawn], size: float, ct: Volume | None = None
) -> list[Picture]:
    """Draw three planes through the focus's hottest voxel, scaled to it; none if it is empty.

    With a CT that covers the focus they are fused, and the axial CT alone comes after them.
    """
    scan = scan.upright()
    corners = focus.mask.corners_ras()
    block = scan.crop(scan.box_around(corners.mean(axis=0), np.ptp(corners, axis=0).max() / 2 + _CONTEXT_MM))
    inside = resample_mask(focus.mask, block)
    if not inside.any():
        return []
    uptake = finite_copy(block.array)
    top = float(uptake[inside].max())
    voxels = np.argwhere(inside & (uptake == top))
    centre = voxels[np.linalg.norm((voxels - voxels.mean(axis=0)) * block.spacing_mm, axis=1).argmin()]
    masks = {drawn: resample_mask(drawn.mask, block) for drawn in outlines if drawn.mask.may_meet(block)}
    greys = ct_greys(ct, block, centre) if ct else None

    def picture(axis: int, caption: str, colours: NDArray | None) -> Picture:
        return Picture(
            _as_viewed(block.array.take(centre[axis], axis)),
            np.delete(block.spacing_mm, axis),
            size,
            size,
            black=top,
            overlays=[_overlay(mask.take(centre[axis], axis), drawn) for drawn, mask in masks.items()],
            sides=_PLANES[axis][1],
            caption=caption,
            colours=None if colours is None else _as_viewed(colours),
        )

    pictures = []
    for axis, (name, _, normal) in enumerate(_PLANES):
        level = uptake.take(centre[axis], axis) / (top or 1)
        caption = f"{name}, {normal} {block.to_ras(centre)[2 - axis]:z.0f} mm, 0 to {number(top)}"
        pictures.append(picture(axis, caption, fused(level, greys[axis]) if greys else None))
    return [*pictures, picture(AXIAL, "Axial CT", greys[AXIAL])] if greys else pictures


def _shadows(scan: Volume, mask: Volume) -> dict[int, NDArray[np.bool_]]:
    box = scan.box_around(mask.corners_ras(), 2 * _CLEARANCE_MM)
    block, shadows = dilate(resample_mask(mask, scan.crop(box)), steps(_CLEARANCE_MM, scan.spacing_mm)), {}
    for axis in (FRONTAL, LATERAL):
        shadows[axis] = np.zeros(np.delete(scan.array.shape, axis), bool)
        shadows[axis][box[0], box[3 - axis]] = block.any(axis=axis)
    return shadows


def _body_columns(image: NDArray, black: float, shadows: Sequence[NDArray]) -> slice:
    """Find the columns that hold the body or an outline. A scanner's field of view is often twice as wide."""
    filled = np.flatnonzero(np.any([(image > black / 20).any(axis=0), *(each.any(axis=0) for each in shadows)], axis=0))
    return (
        slice(max(filled[0] - 2, 0), min(filled[-1] + 3, image.shape[1])) if filled.size else slice(0, image.shape[1])
    )


def _overlay(plane: NDArray, drawn: Drawn) -> Overlay:
    return Overlay(_as_viewed(plane), drawn.colour, drawn.label, drawn.dashed)


def _as_viewed(plane: NDArray) -> NDArray:
    """Turn a plane round: upright axes run towards superior, anterior and right, and each view shows them reversed."""
    return plane[::-1, ::-1]
