"""Image files that lack geometry: what is evident is used, and the rest is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracersep.errors import InputError
from tracersep.io.images import Image
from tracersep.source import Source
from tracersep.volume import Volume

VOXEL_MM = (0.05, 50)
"""From finer than a small-animal scanner's to coarser than any camera's. Sizes in the wrong unit fall outside."""
DIRECTIONS = {"R": (0, 1), "L": (0, -1), "A": (1, 1), "P": (1, -1), "S": (2, 1), "I": (2, -1)}
"""The RAS axis of each letter, and its sign."""
BY_HAND = "geometry_by_hand"
"""The key in `Source.details` under which a scan's given geometry is recorded."""


@dataclass(frozen=True)
class Geometry:
    """What a scan's file does not state, given by hand.

    Attributes
    ----------
    voxel_mm
        The voxel's size along the file's first, second and third axes, or one size for all.
    orientation
        Where those axes point in the patient: "LPS" is left, posterior, superior.

    Examples
    --------
    >>> print(Geometry(voxel_mm=(4, 4, 3.27), orientation="LPS"))
    4 x 4 x 3.27 mm, LPS
    """

    voxel_mm: Sequence[float] | None = None
    orientation: str | None = None

    def __post_init__(self) -> None:
        sizes, letters = self.voxel_mm, self.orientation
        if sizes is not None and (len(sizes) not in (1, 3) or not _is_plausible(sizes)):
            raise InputError(f"The voxel size is one or three numbers, each from {VOXEL_MM[0]} to {VOXEL_MM[1]} mm.")
        if letters is not None and sorted(DIRECTIONS.get(each, [3])[0] for each in letters.upper()) != [0, 1, 2]:
            raise InputError(
                "The orientation is three letters that say where the file's axes point: R or L, A or P, and S or I, "
                "in the order of the axes, such as LPS."
            )

    def __str__(self) -> str:
        sizes = "" if self.voxel_mm is None else " x ".join(f"{size:g}" for size in self.voxel_mm) + " mm"
        return ", ".join(filter(None, [sizes, (self.orientation or "").upper()]))


AS_STORED = Geometry()


def place_scan(image: Image, given: Geometry) -> Volume:
    """Complete a scan's geometry. Without a voxel size it is refused, and without an orientation it has no sides."""
    scan = image.volume()
    sized = _is_sized(image)
    oriented = image.oriented and not _is_default(scan)
    if given.voxel_mm is None and not sized:
        stated = " x ".join(f"{size:g}" for size in scan.spacing_mm[::-1])
        raise InputError(
            f"The file does not state its voxel size: {stated} mm is a writer's default, or not a scanner's. "
            "Give the voxel size in mm."
        )
    spacing = scan.spacing_mm[::-1] if given.voxel_mm is None else np.broadcast_to(given.voxel_mm, 3)
    cosines = (scan.axes_mm / scan.spacing_mm)[:, ::-1]
    if given.orientation and not oriented:
        cosines = _cosines(given.orientation)
    ijk_to_ras = scan.ijk_to_ras.copy()
    if str(given):
        ijk_to_ras[:3, :3] = cosines * spacing
    scan = replace(scan, ijk_to_ras=ijk_to_ras, oriented=oriented or bool(given.orientation))
    check_stated(image.volume() if sized else scan, replace(given, orientation=None))
    check_stated(scan, given)
    return scan


def check_stated(scan: Volume, given: Geometry) -> None:
    """Refuse a given geometry that contradicts the scan's own. One option may have been meant for other cases."""
    cosines = (scan.axes_mm / scan.spacing_mm)[:, ::-1]
    if (given.voxel_mm is not None and not np.allclose(given.voxel_mm, scan.spacing_mm[::-1], rtol=0.01)) or (
        given.orientation and ((cosines * _cosines(given.orientation)).sum(axis=0) < 0.7).any()
    ):
        raise InputError(f"The scan states its geometry, which is not the one given ({given}). Leave that out.")


def place_mask(image: Image, scan: Volume, source: Source) -> Image:
    """Put a mask where its header says or, if either header says too little, voxel by voxel on the scan.

    A mask that was saved from a bare array has a writer's defaults: no origin, no rotation, and perhaps 1 mm.
    """
    grid = Volume(image.array[0], image.ijk_to_ras)
    sized, same_matrix = _is_sized(image), grid.array.shape == scan.array.shape
    by_hand = BY_HAND in source.details
    if image.oriented and scan.oriented and not by_hand and _same_field(grid, scan):
        return image
    unplaced = by_hand or not image.oriented or not scan.oriented
    alike = same_matrix and (not sized or np.allclose(grid.spacing_mm, scan.spacing_mm, rtol=0.01))
    if alike and (unplaced or not sized or _is_at_origin(grid)):
        return replace(image, ijk_to_ras=scan.ijk_to_ras)
    if by_hand or not sized or (unplaced and not _share_axes(grid, scan)):
        raise InputError(
            f"The {'scan' if by_hand or (sized and image.oriented) else 'mask'}'s file does not say where it lies in "
            "the patient, and the mask and the scan differ in matrix or voxel size. Save both with their geometry."
        )
    return image


def is_placed(image: Image, scan: Volume) -> bool:
    """Tell whether an image's header places it in the patient. A writer's default does so only if it spans the scan."""
    return image.oriented and (_is_sized(image) or _same_field(image.volume(), scan))


def _is_plausible(sizes_mm: Sequence[float]) -> bool:
    return all(VOXEL_MM[0] <= size <= VOXEL_MM[1] for size in sizes_mm)


def _is_sized(image: Image) -> bool:
    grid = Volume(image.array[0], image.ijk_to_ras)
    unit = np.allclose(grid.spacing_mm, 1) and not image.oriented
    return image.sized and _is_plausible(grid.spacing_mm.tolist()) and not (unit or _is_default(grid))


def _is_at_origin(grid: Volume) -> bool:
    """Tell whether the grid has no offset and no rotation."""
    return not (grid.ijk_to_ras - np.diag(grid.ijk_to_ras.diagonal())).any()


def _is_default(grid: Volume) -> bool:
    return _is_at_origin(grid) and np.allclose(grid.spacing_mm, 1)


def _same_field(grid: Volume, scan: Volume) -> bool:
    """Tell whether the grid spans the scan's field of view, to within a voxel or two."""
    ends, scan_ends = (np.sort(each.corners_ras(), axis=0)[[0, -1]] for each in (grid, scan))
    return np.allclose(ends, scan_ends, rtol=0, atol=2 * scan.spacing_mm.max())


def _share_axes(grid: Volume, scan: Volume) -> bool:
    """Tell whether two files that lack only their orientation run the same way, and so still fit each other."""
    same_way = np.allclose(grid.axes_mm / grid.spacing_mm, scan.axes_mm / scan.spacing_mm, atol=1e-3)
    return same_way and (_same_field(grid, scan) or not (_is_at_origin(grid) or _is_at_origin(scan)))


def _cosines(orientation: str) -> np.ndarray:
    cosines = np.zeros((3, 3))
    for column, letter in enumerate(orientation.upper()):
        row, cosines[row, column] = DIRECTIONS[letter]
    return cosines
