"""Contours from label images, Slicer's segmentations, DICOM SEG and RTSTRUCT, each on a grid of its own."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import Contour, bounding_box, trimmed
from tracersep.errors import InputError, private
from tracersep.io.images import Image, is_image_file, read_image, stem
from tracersep.io.limits import Files
from tracersep.source import Source
from tracersep.volume import Volume

MAX_LABELS = 255


def read_contours(
    path: Files, scan: Volume, source: Source, *, names: Sequence[str] = (), allow_mismatch: bool = False
) -> tuple[Contour, ...]:
    """Each label, segment or structure that is not empty, cropped to what it holds.

    Parameters
    ----------
    path
        A file, or a folder that holds one DICOM SEG or RTSTRUCT.
    scan, source
        The scan that the contours belong to. Every contour must reach into it.
    names
        Read only these. A label image's contours are named after the file, with the label if there are several.
    allow_mismatch
        Accept a DICOM contour from another patient or frame of reference.
    """
    planar = len(scan.array) == 1
    if is_image_file(path):
        image, name = read_image(Path(str(path))), stem(Path(str(path)))
        contours = _on_picture(image, name, scan, source) if planar else _from_image(image, name)
    elif planar:
        raise InputError("A region of a planar study must be a mask. Give it as NIfTI or NRRD.")
    else:
        from tracersep.io.dicom.contours import read_dicom_contours

        contours = read_dicom_contours(path, scan, source, allow_mismatch)
    contours = _named_apart([contour for contour in contours if contour.mask.array.any()])
    if not contours:
        raise InputError("The contour file is empty: it outlines nothing. Check that it is the right file.")
    held = [contour.name for contour in contours]
    if unknown := [name for name in names if name not in held]:
        name, choice = private(f"named {unknown[0]!r}", "of that name"), private(f"from: {', '.join(held)}", "another")
        raise InputError(f"The file has no contour {name}. Choose {choice}.")
    contours = [contour for contour in contours if not names or contour.name in names]
    missed = [contour.name for contour in contours if not _reaches(contour.mask, scan)]
    if len(missed) == len(contours):
        raise InputError(
            "The contour lies outside the scan. Check that it was drawn on this scan, or on one registered to it."
        )
    if missed:
        inside = ", ".join(contour.name for contour in contours if contour.name not in missed)
        raise InputError(
            f"These contours lie outside the scan: {private(', '.join(missed))}. "
            f"Choose by name from: {private(inside)}."
        )
    return tuple(contours)


def _named_apart(contours: list[Contour]) -> list[Contour]:
    """Contours that share a name get their place in the file after it."""
    counts = Counter(contour.name for contour in contours)
    return [
        Contour(f"{contour.name} ({place})", contour.mask) if counts[contour.name] > 1 else contour
        for place, contour in enumerate(contours, 1)
    ]


def _on_picture(image: Image, name: str, picture: Volume, source: Source) -> list[Contour]:
    """A planar study has no place in space that other programs share, so their masks are matched pixel by pixel."""
    grid = Volume(image.array[0], image.ijk_to_ras)
    corners = picture.to_index(grid.corners_ras())
    shape = np.array(picture.array.shape)
    if np.allclose(corners + 0.5, np.rint(corners + 0.5).clip(0, shape), atol=0.05):  # drawn on one of our results
        return _from_image(image, name)
    if grid.array.shape[1:] != picture.array.shape[1:] or source.turned:
        reason = "were turned to stand upright" if source.turned else f"have {shape[2]} x {shape[1]} pixels"
        raise InputError(
            f"The mask does not fit the study, whose frames {reason}. Draw it on a factor image from an earlier run."
        )
    flat = []
    for contour in _from_image(Image(image.array, picture.ijk_to_ras, image.fields), name):
        _, row, column = np.rint(picture.to_index(contour.mask.to_ras([0, 0, 0]))).astype(int)
        block = picture.crop((slice(0, 1), slice(row, None), slice(column, None)))
        flat.append(Contour(contour.name, block.like(contour.mask.array.max(axis=0, keepdims=True, initial=False))))
    return flat


def _from_image(image: Image, name: str) -> list[Contour]:
    numbers = sorted(int(match[1]) for key in image.fields if (match := re.fullmatch(r"Segment(\d+)_ID", key)))
    if numbers:
        return [_segment(image, number) for number in numbers]
    whole = image.volume()
    labels = whole.crop(bounding_box(whole.array))
    values = np.unique(labels.array[labels.array != 0])
    if values.size and values[0] > 0 and values[-1] <= 1 + 1e-3 and not _whole_numbers(values):
        return [Contour(name, trimmed(labels.like(labels.array >= 0.5)))]  # a probability, or an interpolated mask
    if values.size > MAX_LABELS or not _whole_numbers(values) or (values < 0).any():
        raise InputError(
            f"The contour file holds intensities, as a scan does. Give a mask with up to {MAX_LABELS} labels, which "
            "are whole numbers, and zero for the background."
        )
    return [
        Contour(name if values.size == 1 else f"{name} {value:.0f}", trimmed(labels.like(labels.array == value)))
        for value in values
    ]


def _segment(image: Image, number: int) -> Contour:
    """Before Slicer 4.11 each segment had a layer of its own, and no label value."""
    field = {key.partition("_")[2]: value for key, value in image.fields.items() if key.startswith(f"Segment{number}_")}
    try:
        layer = image.array[int(field.get("Layer", number if len(image.array) > 1 else 0))]
        mask = layer == int(field["LabelValue"]) if "LabelValue" in field else layer != 0
    except (ValueError, IndexError):
        raise InputError("The segmentation's header does not match its layers. Save it again from Slicer.") from None
    return Contour(field.get("Name") or f"Segment {number + 1}", trimmed(Volume(mask, image.ijk_to_ras)))


def _whole_numbers(values: NDArray) -> bool:
    return bool(np.allclose(values, np.rint(values), rtol=0, atol=1e-3) and np.abs(values).min(initial=1) > 0.5)


def _reaches(mask: Volume, scan: Volume) -> bool:
    near = mask.crop(mask.box_around(scan.corners_ras()))
    for k, plane in enumerate(near.array):
        index = scan.to_index(near.to_ras(np.insert(np.argwhere(plane), 0, k, axis=1)))
        if ((index > -0.5) & (index < np.array(scan.array.shape) - 0.5)).all(axis=1).any():
            return True
    return False
