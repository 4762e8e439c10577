"""Stored pixel values, before any rescaling."""

from math import prod
from typing import Any

from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.filereader import read_dataset
from pydicom.pixels import pixel_array

from tracersep.errors import InputError
from tracersep.io.dicom.header import Header
from tracersep.io.itk import itk_folder, quiet_itk
from tracersep.io.limits import check_size, cut_short

PIXEL_MODULE = ("Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation")


def is_grey(header: Header) -> bool:
    return (header.number("SamplesPerPixel") or 1) == 1


def check_pixels(header: Header) -> None:
    """Refuse, from the header, a file that is too large, is in colour, or ends before its pixels do."""
    check_size(header.shape)
    if not is_grey(header):
        raise InputError("The images are in colour, like a screen capture. Export the original series.")
    needed_bits = prod(header.shape) * (header.number("BitsAllocated") or 16) if _is_native(header) else 1
    if 8 * len(header.pixel_span) < needed_bits:
        raise cut_short()


def stored_pixels(header: Header) -> NDArray:
    """Decode a file that `check_pixels` has passed, as (frames, rows, columns)."""
    try:
        bare = _pixel_module(header)
        # Slicer's pydicom has no decoder for lossless JPEG, and SimpleITK has none for a segmentation's single bits.
        by_pydicom = _is_native(header) or _syntax(header) == uid.RLELossless or bare.BitsAllocated == 1
        return (pixel_array(bare) if by_pydicom else _decode_with_itk(bare)).reshape(header.shape)
    except Exception:  # decoders fail in many ways, and their messages may quote the file
        raise InputError(
            "The pixels cannot be decoded: the file is truncated or damaged, or its compression is not supported. "
            "Export it again, uncompressed."
        ) from None


def _syntax(header: Header) -> uid.UID:
    implicit = header.dataset.original_encoding[0]
    unstated = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return header.dataset.file_meta.get("TransferSyntaxUID") or unstated


def _is_native(header: Header) -> bool:
    return _syntax(header) in uid.UncompressedTransferSyntaxes


def _pixel_module(header: Header) -> Any:
    """Read the pixels alone: no slope for a decoder to apply in a type of its choosing, and no patient to log."""
    dataset = header.dataset
    with header.file.open() as file:
        stream = dataset.buffer or file  # pydicom keeps a deflated file's content
        stream.seek(header.pixel_span.start)
        pixels = read_dataset(stream, *dataset.original_encoding).get_item("PixelData")
    bare: Any = Dataset({each.tag: each for each in (*(dataset[key] for key in PIXEL_MODULE), pixels)})
    bare.set_original_encoding(*dataset.original_encoding)
    bare.SamplesPerPixel, bare.PhotometricInterpretation, bare.NumberOfFrames = 1, "MONOCHROME2", header.shape[0]
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = _syntax(header)
    return bare


def _decode_with_itk(bare: Any) -> NDArray:
    bare.HighBit = bare.BitsStored - 1
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "1.2"
    with itk_folder() as folder, quiet_itk() as sitk:
        path = folder / "pixels.dcm"
        bare.save_as(path, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
