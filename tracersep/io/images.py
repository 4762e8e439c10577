"""NIfTI, NRRD and MetaImage files, through SimpleITK. ITK's space is LPS; ours is RAS."""

import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracersep.colours import colour
from tracersep.contour import Contour, bounding_box, resample_mask
from tracersep.errors import InputError
from tracersep.io import nifti
from tracersep.io.limits import Files, check_size, cut_short, existing
from tracersep.volume import Volume

SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd")
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""And back again."""


@dataclass(frozen=True, eq=False)
class Image:
    """A file's voxels as (t, k, j, i), where t counts frames or layers, with its grid and header fields.

    `warnings` are doubts about the grid.
    """

    array: NDArray
    ijk_to_ras: NDArray[np.float64]
    fields: Mapping[str, str]
    warnings: tuple[str, ...] = ()

    @property
    def is_oriented(self) -> bool:
        """False where the header does not say how the axes lie in the patient."""
        if "sform_code" in self.fields:
            return self.fields["sform_code"] != "0" or self.fields["qform_code"] != "0"
        return "NRRD_space" in self.fields or not any(key.startswith("NRRD_") for key in self.fields)

    def volume(self) -> Volume:
        if len(self.array) > 1:
            raise InputError(
                f"The file holds {len(self.array)} frames or channels, and one 3-D image is needed. "
                "Save one of them on its own, or analyse them as a dynamic study."
            )
        return Volume(self.array[0], self.ijk_to_ras)


def is_image_file(path: Files) -> bool:
    """Whether the name is that of a format read here. DICOM files are named anyhow."""
    return isinstance(path, str | Path) and str(path).lower().endswith(SUFFIXES) and not Path(path).is_dir()


def stem(path: Path) -> str:
    return next((path.name[: -len(suffix)] for suffix in SUFFIXES if path.name.lower().endswith(suffix)), path.stem)


def read_volume(path: str | Path) -> Volume:
    """One 3-D image, with unknown units."""
    return read_image(path).volume()


def read_image(path: str | Path) -> Image:
    """An image of 2 to 4 dimensions. Voxels that are not finite, as in NaN padding, become zero."""
    path = existing(path)
    with quiet_itk() as sitk:
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        try:
            reader.ReadImageInformation()
        except RuntimeError:
            raise InputError(
                "The file has no valid NIfTI-1, NRRD or MetaImage header: it is truncated, damaged, of another "
                "format, or its axes are not at right angles. Export it again."
            ) from None
        size, channels = reader.GetSize(), reader.GetNumberOfComponents()
        check_size([*size, channels] if channels > 1 else size)
        if len(size) + (channels > 1) > 4:
            raise InputError("The image has more than 4 dimensions. Save one scan or one dynamic study on its own.")
        fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
        ijk_to_ras = _ijk_to_ras(reader)
        if "vox_offset" in fields:
            warnings = nifti.geometry_warnings(fields, ijk_to_ras)
            array = nifti.read_voxels(path, [channels, *size[::-1]] if channels > 1 else size[::-1])
        else:
            warnings, array = (), _read_voxels(reader, sitk)
    return Image(finite(array[(np.newaxis,) * (4 - array.ndim)]), ijk_to_ras, fields, warnings)


def finite(array: NDArray) -> NDArray:
    """The array, changed in place, with zero for each value that is not finite."""
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        for index in np.ndindex(array.shape[:-2]):
            np.nan_to_num(array[index], copy=False, posinf=0, neginf=0)
    return array


def write_volume(volume: Volume, path: str | Path) -> None:
    """Write in the format that the name ends with."""
    _write([volume.array], volume, Path(path), {})


def write_segmentation(contours: Sequence[Contour], grid: Volume, path: str | Path) -> None:
    """Write Slicer's .seg.nrrd on this grid. Segments that overlap go into separate layers."""
    layers = [np.zeros(grid.array.shape, np.min_scalar_type(len(contours)))]
    fields = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, contour in enumerate(contours):
        box = grid.box_around(contour.mask.corners_ras())
        mask = resample_mask(contour.mask, grid.crop(box))
        layer = next((n for n, labels in enumerate(layers) if not labels[box][mask].any()), len(layers))
        if layer == len(layers):
            layers.append(np.zeros(grid.array.shape, layers[0].dtype))  # unlike zeros_like, it takes no memory yet
        layers[layer][box][mask] = index + 1
        sides = zip(box[::-1], bounding_box(mask)[::-1], strict=True)
        segment = {
            "ID": f"Segment_{index + 1}",
            "Name": contour.name,
            "Color": " ".join(f"{part:g}" for part in colour(index)),
            "Layer": layer,
            "LabelValue": index + 1,
            "Extent": " ".join(f"{at.start + side.start} {at.start + side.stop - 1}" for at, side in sides),
        }
        fields |= {f"Segment{index}_{key}": str(value) for key, value in segment.items()}
    _write(layers, grid, Path(path), fields)


@contextmanager
def quiet_itk() -> Iterator[Any]:
    """SimpleITK, imported late, with the warnings off in which it would quote headers."""
    import SimpleITK as sitk

    shown = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield sitk
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(shown)


def _read_voxels(reader: Any, sitk: Any) -> NDArray:
    """With any channels along the first axis."""
    try:
        array = np.asarray(_Voxels(reader.Execute(), sitk))
    except RuntimeError:
        raise cut_short() from None
    if array.dtype.kind == "c":
        raise InputError("The image holds complex numbers. Give a scan or a mask.")
    return np.moveaxis(array, -1, 0) if reader.GetNumberOfComponents() > 1 else array


class _Voxels:
    """Lends an image's buffer to numpy without a copy, and keeps the image alive for as long as the array."""

    def __init__(self, image: Any, sitk: Any) -> None:
        self.image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def _ijk_to_ras(reader: Any) -> NDArray[np.float64]:
    count = reader.GetDimension()
    used = min(count, 3)
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:used, :used] = (np.reshape(reader.GetDirection(), (count, count)) * reader.GetSpacing())[:used, :used]
    ijk_to_lps[:used, 3] = reader.GetOrigin()[:used]
    return LPS_TO_RAS @ ijk_to_lps


def _itk_image(layers: Sequence[NDArray], sitk: Any) -> Any:
    """Several layers become channels. They are mostly empty, so only the block that holds something is copied."""
    if len(layers) == 1:
        return sitk.GetImageFromArray(layers[0].view(np.uint8) if layers[0].dtype == bool else layers[0])
    sides = zip(*(bounding_box(layer) for layer in layers), strict=True)
    box = tuple(slice(min(side.start for side in axis), max(side.stop for side in axis)) for axis in sides)
    block = sitk.GetImageFromArray(np.stack([layer[box] for layer in layers], axis=-1), isVector=True)
    image = sitk.Image(layers[0].shape[::-1], block.GetPixelID(), len(layers))
    image[box[::-1]] = block
    return image


def _write(layers: Sequence[NDArray], grid: Volume, path: Path, fields: Mapping[str, str]) -> None:
    cosines = grid.axes_mm / grid.spacing_mm
    if ".nii" in path.name.lower()[-7:] and not np.allclose(cosines.T @ cosines, np.eye(3), atol=1e-3):
        raise InputError(  # ITK would square the axes up, and so move the voxels
            "The scan's axes are not at right angles, as under a tilted gantry, so its results cannot be written as "
            "NIfTI. Resample it to a rectangular grid."
        )
    with quiet_itk() as sitk:
        image = _itk_image(layers, sitk)
        ijk_to_lps, spacing = LPS_TO_RAS @ grid.ijk_to_ras, grid.spacing_mm[::-1]
        image.SetSpacing(spacing.tolist())
        image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
        image.SetOrigin(ijk_to_lps[:3, 3].tolist())
        for key, value in fields.items():
            image.SetMetaData(key, value)
        # ITK reports success on a NIfTI file that a full disk has cut short, so look at what it left.
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        try:
            sitk.WriteImage(image, str(path), useCompression=True)
            reader.ReadImageInformation()
            whole = not reader.HasMetaDataKey("vox_offset") or _is_whole_nifti(path, reader)
        except RuntimeError:
            whole = False
    if not whole:
        raise OSError(errno.EIO, f"{path.name} could not be written. Check that the disk has room and is writable")


def _is_whole_nifti(path: Path, reader: Any) -> bool:
    """Judged without unpacking: gzip ends with the unpacked length, modulo 2**32."""
    voxels = prod(reader.GetSize()) * reader.GetNumberOfComponents()
    length = int(float(reader.GetMetaData("vox_offset"))) + voxels * int(reader.GetMetaData("bitpix")) // 8
    if path.suffix.lower() != ".gz":
        return path.stat().st_size >= length
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return int.from_bytes(file.read(), "little") == length % 2**32
