"""Choosing the CT series that goes with a PET."""

import numpy as np

from tracersep.errors import InputError
from tracersep.io.ct_grid import coverage, is_tilted
from tracersep.io.dicom.folder import Export, Series
from tracersep.io.dicom.header import Header
from tracersep.io.dicom.pixels import check_pixels, is_grey
from tracersep.io.dicom.stack import Stack, stack_slices
from tracersep.volume import Volume

NOT_ANATOMY = {"LOCALIZER", "SCOUT", "TOPOGRAM", "MIP", "MINIP", "MIN IP", "PROJECTION IMAGE", "SCREEN SAVE"}
"""Values of Image Type."""
USUAL_SLICE_MM = 3.0
SAME_COVERAGE = 0.05
"""CT series that cover the PET as well as the best one, to within this share, are chosen by their other merits."""


def ct_volumes(export: Export) -> list[Series]:
    """Return the CT series of several slices, less any scout filed among them."""
    kept = [[each for each in series if _shows_anatomy(each)] for series in export.only("CT").series]
    return [series for series in kept if len(series) > 1 or (series and series[0].shape[0] > 1)]


def choose_ct(export: Export, pet: Header | None, grid: Volume, *, any_frame: bool = False) -> Stack:
    """Choose the readable CT that covers most of the PET's `grid`; of equals, an original with slices near 3 mm.

    It must share the PET's frame of reference, unless `any_frame` is set or the PET has no header.
    """
    candidates = ct_volumes(export)
    if not candidates:
        raise export.lacks("CT volume", "Give the folder of the CT's slices.")
    if pet:
        frame = pet.text("FrameOfReferenceUID")
        aligned = [series for series in candidates if series[0].text("FrameOfReferenceUID") == frame]
        if not aligned and not any_frame:
            raise InputError(
                "The CT is in another frame of reference than the PET, so the two may not line up. Give the CT of "
                "the same examination, or register the two in Slicer."
            )
        candidates = aligned or candidates
        for key in ("PatientID", "StudyInstanceUID"):
            candidates = [series for series in candidates if series[0].text(key) == pet.text(key)] or candidates
    stacks, problems = [], []
    for series in candidates:
        try:
            export.check_intact(series)
            for header in series:
                check_pixels(header)
            stacks.append(stack_slices(series))
        except InputError as problem:
            problems.append(problem)
    if not stacks:
        raise problems[0]
    least = max(coverage(stack.grid, grid) for stack in stacks) - SAME_COVERAGE
    return min((stack for stack in stacks if coverage(stack.grid, grid) >= least), key=_drawbacks)


def _shows_anatomy(header: Header) -> bool:
    return is_grey(header) and not NOT_ANATOMY.intersection(header.texts("ImageType"))


def _drawbacks(stack: Stack) -> tuple[bool, bool, float]:
    is_derived = "DERIVED" in stack.slices[0][0].texts("ImageType")
    return is_tilted(stack.grid), is_derived, round(abs(np.log(stack.grid.spacing_mm[0] / USUAL_SLICE_MM)), 2)
