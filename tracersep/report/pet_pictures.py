"""A PET's projection and planes, as radiologists view them: the patient's right is on the left."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.colours import Colour
from tracersep.contour import resample_mask
from tracersep.report.numbers import number
from tracersep.report.pictures import Overlay, Picture
from tracersep.volume import Volume

_PLANES = (("Axial", ("R", "L"), "S"), ("Coronal", ("R", "L"), "A"), ("Sagittal", ("A", "P"), "R"))
_CONTEXT_MM = 40


@dataclass(frozen=True, eq=False)
class Drawn:
    """A mask on any grid, and how to outline it."""

    mask: Volume
    colour: Colour
    label: str = ""
    dashed: bool = False


def projection(scan: Volume, outlines: Sequence[Drawn], width: float, height: float) -> Picture:
    """The maximum-intensity projection from the front, on a scale that brain and bladder do not set."""
    scan = scan.upright()
    image = np.nan_to_num(np.fmax.reduce(scan.array, axis=1).astype(float), posinf=0, neginf=0)
    body = image[image > image.mean() / 2]
    black = min(4 * float(np.median(body)), float(body.max())) if body.size else 1.0
    overlays = []
    for drawn in outlines:
        box = scan.box_around(drawn.mask.corners_ras())
        shadow = np.zeros(image.shape, bool)
        shadow[box[0], box[2]] = resample_mask(drawn.mask, scan.crop(box)).any(axis=1)
        overlays.append(Overlay(_as_viewed(shadow), drawn.colour, drawn.label, drawn.dashed))
    return Picture(
        _as_viewed(image),
        scan.spacing_mm[::2],
        width,
        height,
        black=black,
        overlays=overlays,
        sides=("R", "L") if scan.oriented else ("", ""),
        caption=f"MIP, 0 to {number(black)}",
    )


def planes(scan: Volume, focus: Drawn, outlines: Sequence[Drawn], size: float) -> list[Picture]:
    """Three planes through the part of the focus nearest its centre, black at its maximum; none if it is empty."""
    scan = scan.upright()
    corners = focus.mask.corners_ras()
    reach_mm = np.ptp(corners, axis=0).max() / 2 + _CONTEXT_MM
    block = scan.crop(scan.box_around(corners.mean(axis=0), reach_mm))
    inside = resample_mask(focus.mask, block)
    voxels = np.argwhere(inside)
    if not voxels.size:
        return []
    centre = voxels[np.linalg.norm((voxels - voxels.mean(axis=0)) * block.spacing_mm, axis=1).argmin()]
    black = float(np.nanmax(block.array[inside]))
    masks = [resample_mask(drawn.mask, block) for drawn in outlines]
    pictures = []
    for axis, (name, sides, normal) in enumerate(_PLANES):
        overlays = [
            Overlay(_as_viewed(mask.take(centre[axis], axis)), drawn.colour, drawn.label, drawn.dashed)
            for mask, drawn in zip(masks, outlines, strict=True)
        ]
        caption = f"{name}, {normal} {block.to_ras(centre)[2 - axis]:z.0f} mm, 0 to {number(black)}"
        image, pixel_mm = _as_viewed(block.array.take(centre[axis], axis)), np.delete(block.spacing_mm, axis)
        sides = sides if scan.oriented else ("", "")
        pictures.append(
            Picture(image, pixel_mm, size, size, black=black, overlays=overlays, sides=sides, caption=caption)
        )
    return pictures


def _as_viewed(plane: NDArray) -> NDArray:
    """Upright axes run towards superior, anterior and right, and each view shows them the other way."""
    return plane[::-1, ::-1]
