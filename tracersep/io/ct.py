"""The CT that goes with a PET scan, in HU, on voxels of about 2 to 3 mm."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tracersep.errors import InputError
from tracersep.io.ct_grid import Slice, coverage, downsample, is_tilted
from tracersep.io.geometry import AS_STORED, Geometry, check_stated, is_placed
from tracersep.io.images import is_image_file, read_image
from tracersep.io.limits import Files
from tracersep.io.pet import read_pet
from tracersep.io.suv import NO_OVERRIDES, SuvOverrides
from tracersep.progress import Progress, part, silent
from tracersep.source import Source
from tracersep.volume import Volume

if TYPE_CHECKING:
    from tracersep.io.dicom.folder import Export
    from tracersep.io.dicom.stack import Stack

FAT_HU, WATER_HU = -30, (-200, 200)
"""Any CT of a patient shows some fat or air, and some soft tissue."""


def read_ct(
    path: Files, scan: Volume, source: Source, *, allow_mismatch: bool = False, progress: Progress = silent
) -> tuple[Volume, Source]:
    """Read a given CT, as far as it lies beside the PET.

    Parameters
    ----------
    path
        An image file in HU; or a DICOM folder, zip or file. Of several series, that which best covers the PET.
    scan, source
        The PET.
    allow_mismatch
        Accept a DICOM series from another patient or frame of reference.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from tracersep.io.images import write_volume
    >>> scan = Volume(np.ones((8, 8, 8)), np.diag([4.0, 4.0, 4.0, 1.0]))
    >>> water_in_air = np.pad(np.zeros((20, 20, 20)), 5, constant_values=-1000)
    >>> with TemporaryDirectory() as folder:
    ...     write_volume(Volume(water_in_air, np.diag([0.8, 0.8, 1.25, 1.0])), f"{folder}/ct.nii")
    ...     ct, _ = read_ct(f"{folder}/ct.nii", scan, Source())
    >>> ct.units, ct.spacing_mm.round(1).tolist()
    ('HU', [2.5, 2.4, 2.4])
    """
    if is_image_file(path):
        return _read_image_file(Path(str(path)), scan, progress)
    from tracersep.io.dicom import ct, folder, header

    with header.suppress_dicom_logging():
        export = folder.find_series(path, ["CT"], part(progress, 0, 0.6))
        pet = header.header_of(source.dicom_files[0]) if source.dicom_files else None
        stack = ct.choose_ct(export, pet, scan, any_frame=allow_mismatch)
        if pet and not allow_mismatch:
            header.check_same_patient(pet, stack.headers[0], "CT")
        return _read_series(export, stack, scan, part(progress, 0.6, 1))


def read_pet_ct(
    path: Files,
    overrides: SuvOverrides = NO_OVERRIDES,
    series: str | int | None = None,
    *,
    geometry: Geometry = AS_STORED,
    progress: Progress = silent,
) -> tuple[Volume, Source, tuple[Volume, Source] | None]:
    """Read a PET as `read_pet` does, and with it the CT that its export holds in the same frame of reference.

    The CT is None where there is none. One that cannot be used is None too, with a warning in the PET's source.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from tracersep.io.images import write_volume
    >>> with TemporaryDirectory() as folder:
    ...     write_volume(Volume(np.ones((8, 8, 8)), np.diag([4.0, 4.0, 4.0, 1.0])), f"{folder}/pet.nii")
    ...     scan, source, ct = read_pet_ct(f"{folder}/pet.nii")
    >>> ct is None
    True
    """
    if is_image_file(path):
        return *read_pet(path, overrides, series, geometry=geometry, progress=progress), None
    from tracersep.io.dicom import ct, folder, header
    from tracersep.io.dicom.pet import read_scan

    with header.suppress_dicom_logging():
        export = folder.find_series(path, ["PT", "CT"], part(progress, 0, 0.6))
        scan, source = read_scan(export, overrides, series, part(progress, 0.6, 0.75))
        check_stated(scan, geometry)
        try:
            if not ct.ct_volumes(export):
                return scan, source, None
            pet = header.header_of(source.dicom_files[0])
            stack = ct.choose_ct(export, pet, scan)
            header.check_same_patient(pet, stack.headers[0], "CT")
            if not pet.text("FrameOfReferenceUID"):
                raise InputError("Neither series names its frame of reference, so the two may not line up.")
            if is_tilted(stack.grid):
                raise InputError("Its gantry was tilted, which a PET/CT scanner's cannot be.")
            return scan, source, _read_series(export, stack, scan, part(progress, 0.75, 1))
        except InputError as problem:
            cause = problem.anonymous.partition(". ")[0].rstrip(".")
            return scan, replace(source, warnings=(*source.warnings, f"The export's CT was not used. {cause}.")), None


def _read_series(export: "Export", stack: "Stack", scan: Volume, progress: Progress) -> tuple[Volume, Source]:
    from tracersep.io.dicom.pixels import stored_pixels

    slices = stack.slices[0]
    files = {header.path: header for header in slices}
    decode = lru_cache(1)(lambda path: stored_pixels(files[path]))  # an Enhanced CT has all its slices in one file

    def read_slice(level: int) -> Slice:
        header = slices[level]
        slope, intercept = header.number("RescaleSlope") or 1, header.number("RescaleIntercept") or 0
        return decode(header.path)[header.frame], slope, intercept

    _check_overlap(stack.grid, scan)
    volume = _in_hu(downsample(stack.grid, scan, read_slice, progress))
    details = {"series_number": slices[0].number("SeriesNumber"), **_details(stack.grid)}
    return volume, replace(export, damaged={}).source(slices, details, ())


def _read_image_file(path: Path, scan: Volume, progress: Progress) -> tuple[Volume, Source]:
    image = read_image(path)
    grid = image.volume()
    if min(grid.array.shape) == 1:
        raise InputError("The CT has only one slice. Give a 3-D CT.")
    if not is_placed(image, scan):
        raise InputError("The CT does not say where it lies in the patient. Export it again with its geometry.")
    _check_overlap(grid, scan)
    volume = _in_hu(downsample(grid, scan, lambda level: (grid.array[level], 1, 0), progress))
    return volume, Source(path, details=_details(grid), warnings=image.warnings)


def _check_overlap(grid: Volume, scan: Volume) -> None:
    if not coverage(grid, scan) or not grid.crop(grid.box_around(scan.corners_ras())).array.size:
        raise InputError("The CT lies outside the PET. Give the CT of the same examination, or register the two.")


def _in_hu(volume: Volume) -> Volume:
    sample = volume.array[::2, ::2, ::2]
    shares = np.mean(sample < FAT_HU), np.mean((sample > WATER_HU[0]) & (sample < WATER_HU[1]))
    if min(shares) < 0.01:
        raise InputError("The CT's values are not Hounsfield units, in which air is -1000. Give the original CT.")
    return volume


def _details(grid: Volume) -> dict[str, str | float | None]:
    step_mm, pixel_mm, _ = grid.spacing_mm.round(3).tolist()
    return {"slices": len(grid.array), "slice_spacing_mm": step_mm, "pixel_mm": pixel_mm}
