"""A PET scan from a DICOM export or an image file, in SUV where that can be known."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tracersep.errors import InputError
from tracersep.io.gaps import fill_padding
from tracersep.io.geometry import AS_STORED, BY_HAND, Geometry, check_stated, place_scan
from tracersep.io.images import is_image_file, read_image
from tracersep.io.limits import Files
from tracersep.io.suv import NO_OVERRIDES, Conversion, SuvOverrides, plain_conversion
from tracersep.progress import Progress, part, silent
from tracersep.source import Source
from tracersep.volume import Volume

__all__ = ["SuvOverrides", "describe_pet", "read_pet"]


def read_pet(
    path: Files,
    overrides: SuvOverrides = NO_OVERRIDES,
    series: str | int | None = None,
    *,
    geometry: Geometry = AS_STORED,
    progress: Progress = silent,
) -> tuple[Volume, Source]:
    """Read a static PET scan as float32.

    Parameters
    ----------
    path
        A NIfTI, NRRD or MetaImage file; a DICOM folder, zip, DICOMDIR or file; or a list of DICOM files.
    overrides
        Values given by hand. An image file has no units unless they are among them.
    series
        The number or UID of the series to read, where an export holds several.
    geometry
        The voxel size and orientation, where an image file lacks them.

    Examples
    --------
    An image file in Bq/mL, one half-life after 350 MBq were given to a patient of 70 kg:

    >>> from tempfile import TemporaryDirectory
    >>> from tracersep.io.images import write_volume
    >>> given = SuvOverrides("Bq/mL", weight_kg=70, dose_mbq=350, uptake_min=109.77, nuclide="F-18")
    >>> with TemporaryDirectory() as folder:
    ...     write_volume(Volume(np.full((8, 8, 8), 5000.0), np.diag([4.0, 4.0, 4.0, 1.0])), f"{folder}/pet.nii")
    ...     scan, source = read_pet(f"{folder}/pet.nii", given)
    >>> scan.units, round(float(scan.array.max()), 2)
    ('SUVbw', 2.0)
    """
    if is_image_file(path):
        return _read_image_file(Path(str(path)), overrides, geometry)
    from tracersep.io.dicom import folder, header, pet

    with header.suppress_dicom_logging():
        export = folder.find_series(path, ["PT"], part(progress, 0, 0.6))
        scan, source = pet.read_scan(export, overrides, series, part(progress, 0.6, 1))
    check_stated(scan, geometry)
    return scan, source


def describe_pet(
    path: Files, overrides: SuvOverrides = NO_OVERRIDES, series: str | int | None = None
) -> tuple[Conversion, Source]:
    """Find how `read_pet` would convert a DICOM series, from its headers alone, without the image's check on them.

    The factors apply to values already multiplied by Rescale Slope. There is one per slice, in order along the normal.
    """
    from tracersep.io.dicom import folder, header, pet

    with header.suppress_dicom_logging():
        export = folder.find_series(path, ["PT"])
        return pet.conversion_of(export, pet.choose_scan(export, series), overrides)


def _read_image_file(path: Path, overrides: SuvOverrides, geometry: Geometry) -> tuple[Volume, Source]:
    image = read_image(path)
    voxels = image.volume().array.astype(np.float32, copy=False)
    if min(voxels.shape) == 1:
        raise InputError("The image has only one slice. Give a 3-D PET scan.")
    if _looks_like_ct(voxels):
        raise InputError("The image is a CT, by its air at -1000. Give the PET as the scan, and this as its CT.")
    scan, gaps = fill_padding(replace(place_scan(image, geometry), array=voxels))
    conversion = plain_conversion(overrides, scan)
    if conversion.factors != 1:
        voxels *= np.float32(conversion.factors)
    warnings = conversion.warnings + image.warnings + gaps
    if not scan.oriented:
        warnings += ("The file does not say how it lies in the patient, so left and right are unknown.",)
    by_hand = {} if np.allclose(scan.ijk_to_ras, image.ijk_to_ras) else {BY_HAND: str(geometry)}
    return replace(scan, units=conversion.units), Source(path, None, (), {**conversion.details, **by_hand}, warnings)


def _looks_like_ct(voxels: np.ndarray) -> bool:
    """Tell whether much of the image is near -1000. A PET's noise has as many values of the opposite sign."""
    sample = voxels[::4, ::4, ::4]
    air, opposite = (np.mean(np.abs(sample - level) < 150) for level in (-950, 950))
    return bool(air > max(0.05, 3 * opposite))
