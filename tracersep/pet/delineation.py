"""The three ways in: no input, clicks, and a box or mask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from tracersep.contour import resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.pet import candidates
from tracersep.pet.comparison import check_units
from tracersep.pet.grids import hottest, uptake
from tracersep.pet.measures import measure
from tracersep.pet.outlines import DEFAULTS, Outline, check_point, describe_point, neighbourhood, outline, outline_in
from tracersep.pet.parameters import PetParameters
from tracersep.pet.result import ACCEPTED, Lesion, PetResult
from tracersep.progress import Progress, silent
from tracersep.volume import Volume


def delineate(
    scan: Volume,
    parameters: PetParameters = DEFAULTS,
    *,
    points: Sequence[ArrayLike] = (),
    box: ArrayLike | None = None,
    region: Volume | None = None,
    progress: Progress = silent,
) -> PetResult:
    check_units(parameters.method, scan.units)
    within = region
    if box is not None:
        block = scan.crop(scan.box_around(np.reshape(box, (2, 3))))
        within = block.like(np.ones(block.array.shape, bool))
    lesions, notes, placed = [], [], None
    search = "points" if len(points) else "box" if box is not None else "region" if region is not None else "lungs"
    if search == "lungs":
        survey = candidates.find_candidates(scan)
        placed, notes = survey.lungs is not None, list(survey.warnings)
        found = [
            (outline_in(neighbourhood(scan, each.extent, None, each.avoid), parameters), each.status, each.reason)
            for each in survey.candidates
        ]
    else:
        if not len(points):
            image = uptake(scan.crop(scan.box_around(within.corners_ras())))
            points = [image.to_ras(hottest(image.array, resample_mask(within, image)))]
        found = [(outline(scan, point, parameters, within=within), ACCEPTED, "") for point in points]
    for each, status, reason in found:
        mask = each.mask()
        if mask.array.size:
            lesions.append(Lesion(0, mask, measure(scan, mask), status, reason, each.seed_ras, outline=each))
    progress(1.0)
    return PetResult((), scan.units, parameters, search, placed, tuple(notes)).with_lesions(lesions)
