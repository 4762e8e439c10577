"""Stored pixel values, before any rescaling."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.pixels import pixel_array

from tracersep.errors import InputError
from tracersep.io.dicom.header import Header
from tracersep.io.itk import itk_folder, quiet_itk
from tracersep.io.limits import check_size, cut_short

PIXEL_MODULE = ("Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")


def check_pixels(header: Header) -> None:
    """Refuse, from the header, a file that is too large, is in colour, or ends before its pixels do."""
    check_size(header.shape)
    if (header.number("SamplesPerPixel") or 1) != 1:
        raise InputError("The images are in colour, like a screen capture. Export the original series.")
    element = header.dataset.get_item("PixelData", keep_deferred=True)
    if element is None:
        raise cut_short()
    if _is_plain(header) and element.is_raw:
        held = min(element.length, header.path.stat().st_size - element.value_tell)
        if held * 8 < prod(header.shape) * (header.number("BitsAllocated") or 16):
            raise cut_short()


def stored_pixels(header: Header) -> NDArray:
    """(frames, rows, columns)."""
    check_pixels(header)
    dataset = header.dataset
    element = dataset.get_item("PixelData", keep_deferred=True)
    bits = header.number("BitsAllocated")
    if _is_plain(header) and element.is_raw and bits in (8, 16, 32) and bits == header.number("BitsStored"):
        kind = f"<{'i' if header.number('PixelRepresentation') else 'u'}{bits // 8:.0f}"
        return np.fromfile(header.path, kind, prod(header.shape), offset=element.value_tell).reshape(header.shape)
    syntax = dataset.file_meta.TransferSyntaxUID = _syntax(header)
    try:
        by_pydicom = not syntax.is_encapsulated or syntax == uid.RLELossless
        return (pixel_array(dataset) if by_pydicom else _decompressed(header)).reshape(header.shape)
    except Exception:  # decoders fail in many ways, and their messages may quote the file
        raise InputError(
            "The pixels cannot be decoded: the file is truncated or damaged, or its compression is not supported. "
            "Export it again, uncompressed."
        ) from None
    finally:
        dataset["PixelData"] = element  # back on disk, so that memory does not hold the series twice


def _syntax(header: Header) -> uid.UID:
    implicit = header.dataset.original_encoding[0]
    unstated = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return header.dataset.file_meta.get("TransferSyntaxUID") or unstated


def _is_plain(header: Header) -> bool:
    return _syntax(header) in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)


def _decompressed(header: Header) -> NDArray:
    """SimpleITK gets the pixels alone: no slope to apply in a type of its choosing, and no patient to log."""
    bare: Any = Dataset()
    for key in (*PIXEL_MODULE, "PixelData"):
        bare[key] = header.dataset[key]
    bare.SamplesPerPixel, bare.PhotometricInterpretation, bare.NumberOfFrames = 1, "MONOCHROME2", header.shape[0]
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "1.2"
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = _syntax(header)
    with itk_folder() as folder, quiet_itk() as sitk:
        path = folder / "pixels.dcm"
        bare.save_as(path, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
