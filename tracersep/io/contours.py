"""Contours from label images, Slicer's segmentations, DICOM SEG and RTSTRUCT, each on a grid of its own."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tracersep.contour import Contour, bounding_box, trimmed
from tracersep.errors import InputError, private
from tracersep.io.geometry import place_mask
from tracersep.io.images import Image, finite, is_image_file, read_image, stem
from tracersep.io.labels import split_labels
from tracersep.io.limits import Files
from tracersep.io.privacy import names_patient
from tracersep.source import Source
from tracersep.volume import Volume


def read_contours(
    path: Files, scan: Volume, source: Source, *, names: Sequence[str] = (), allow_mismatch: bool = False
) -> tuple[Contour, ...]:
    """Read each label, segment or structure that is not empty, cropped to what it holds.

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

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from tracersep.io.images import write_volume
    >>> scan = Volume(np.ones((8, 8, 8)), np.diag([5.0, 5.0, 4.0, 1.0]))
    >>> labels = np.zeros((8, 8, 8), np.uint8)
    >>> labels[:2, :2, :5], labels[4:, 4:, 3:] = 1, 2
    >>> with TemporaryDirectory() as folder:
    ...     write_volume(scan.like(labels), f"{folder}/reader.nii.gz")
    ...     contours = read_contours(f"{folder}/reader.nii.gz", scan, Source())
    >>> [(contour.name, int(contour.mask.array.sum())) for contour in contours]
    [('reader 1', 20), ('reader 2', 80)]
    """
    planar = len(scan.array) == 1
    if is_image_file(path):
        image, name = read_image(Path(str(path))), stem(Path(str(path)))
        finite(image.array)
        contours = (_place_on_picture if planar else _place_on_scan)(image, name, scan, source)
    elif planar:
        raise InputError("A region of a planar study must be a mask. Give it as NIfTI or NRRD.")
    else:
        from tracersep.io.dicom.contours import read_dicom_contours

        contours = read_dicom_contours(path, scan, source, names, allow_mismatch)
    contours = _make_names_unique([contour for contour in contours if contour.mask.array.any()])
    if not contours:
        raise InputError("The contour file is empty: it outlines nothing. Check that it is the right file.")
    contours = _select(contours, names, source)
    missed = [contour.name for contour in contours if not _overlaps_scan(contour.mask, scan)]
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


def _select(contours: list[Contour], names: Sequence[str], source: Source) -> list[Contour]:
    """Pick those asked for. One that bears the patient's name answers to it, and goes on under a number."""
    shown = [
        replace(contour, name=f"Contour {place}") if names_patient(contour.name, source) else contour
        for place, contour in enumerate(contours, 1)
    ]
    if unknown := [name for name in names if all(name != contour.name for contour in (*contours, *shown))]:
        name = "of that name" if names_patient(unknown[0], source) else private(f"named {unknown[0]!r}", "of that name")
        choice = private(f"from: {', '.join(contour.name for contour in shown)}", "another")
        raise InputError(f"The file has no contour {name}. Choose {choice}.")
    return [new for old, new in zip(contours, shown, strict=True) if not names or {old.name, new.name} & set(names)]


def _make_names_unique(contours: list[Contour]) -> list[Contour]:
    """Add its place in the file to each name that contours share."""
    counts = Counter(contour.name for contour in contours)
    return [
        replace(contour, name=f"{contour.name} ({place})") if counts[contour.name] > 1 else contour
        for place, contour in enumerate(contours, 1)
    ]


def _place_on_scan(image: Image, name: str, scan: Volume, source: Source) -> list[Contour]:
    placed = place_mask(image, scan, source)
    contours = _from_image(placed, name)
    if np.allclose(placed.ijk_to_ras, image.ijk_to_ras):
        return contours
    note = "was laid on the scan voxel by voxel, for want of geometry in the files: check that it lies as it was drawn"
    return [replace(contour, warnings=(note,)) for contour in contours]


def _place_on_picture(image: Image, name: str, picture: Volume, source: Source) -> list[Contour]:
    """Match a mask pixel by pixel, since a planar study has no place in space that other programs share."""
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
        layers = [Volume(layer, image.ijk_to_ras).crop(bounding_box(layer)) for layer in image.array]
        return [_segment(layers, image.fields, number) for number in numbers]
    whole = image.volume()
    masks = split_labels(whole.crop(bounding_box(whole.array)))
    return [Contour(name if len(masks) == 1 else f"{name} {label}", mask) for label, mask in masks.items()]


def _segment(layers: Sequence[Volume], fields: Mapping[str, str], number: int) -> Contour:
    """Read one segment. Before Slicer 4.11 each had a layer of its own, and no label value."""
    field = {key.partition("_")[2]: value for key, value in fields.items() if key.startswith(f"Segment{number}_")}
    try:
        layer = layers[int(field.get("Layer", number if len(layers) > 1 else 0))]
        mask = layer.array == int(field["LabelValue"]) if "LabelValue" in field else layer.array != 0
    except (ValueError, IndexError):
        raise InputError("The segmentation's header does not match its layers. Save it again from Slicer.") from None
    return Contour(field.get("Name") or f"Segment {number + 1}", trimmed(layer.like(mask)))


def _overlaps_scan(mask: Volume, scan: Volume) -> bool:
    near = mask.crop(mask.box_around(scan.corners_ras()))
    for k, plane in enumerate(near.array):
        index = scan.to_index(near.to_ras(np.insert(np.argwhere(plane), 0, k, axis=1)))
        if ((index > -0.5) & (index < np.array(scan.array.shape) - 0.5)).all(axis=1).any():
            return True
    return False
