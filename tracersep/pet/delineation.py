"""The three ways in: no input, clicks, and a box or mask."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from tracersep.contour import resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.pet.candidates import SPILL_MM, Candidate, Survey, find_candidates
from tracersep.pet.detection.extent import Extent
from tracersep.pet.detection.fusion import FUSED_ML, HEART_ML, heart_contact_ml, holds_ventricle, lesions_in
from tracersep.pet.detection.search import (
    CLEAR_CONTRAST,
    MOST_PEAKS,
    central,
    check_point,
    describe_point,
    describe_scan,
    extent_at_click,
    extents_within,
    is_at,
    judged,
)
from tracersep.pet.grids import voxel_at
from tracersep.pet.measures import measure
from tracersep.pet.outlining.methods import check_units
from tracersep.pet.outlining.neighbourhood import Neighbourhood, neighbourhood
from tracersep.pet.outlining.outlines import Outline, outline_in, quick_mask
from tracersep.pet.outlining.recipes import to_recipe
from tracersep.pet.parameters import DEFAULTS, PetParameters
from tracersep.pet.result import ACCEPTED, REJECTED, Lesion, PetResult
from tracersep.progress import Progress, part, silent
from tracersep.volume import Volume

CROP_MM = 300.0
"""A scan narrower than this cannot hold a chest, and is taken to have been cropped round a lesion."""
SLAB_MARGIN_MM = 80.0
"""This much above and below a lesion at the heart shows enough of the chest to place the ventricle."""
ORGAN_ML = 1000.0
RESOLVED_ML = 2.2
"""A sphere of 16 mm, about twice a scanner's resolution. Volumes are validated from 17 mm."""
SPECK_ML = 0.25
"""Smaller pieces of a thresholded box or mask are noise: a scanner shows a point as about this volume."""


def delineate(
    scan: Volume,
    parameters: PetParameters = DEFAULTS,
    *,
    points: Sequence[ArrayLike] = (),
    box: ArrayLike | None = None,
    region: Volume | None = None,
    progress: Progress = silent,
) -> PetResult:
    """Find, outline and measure the lesions of a PET scan. Given nothing else, search the lungs.

    Parameters
    ----------
    points
        A click in each lesion, in RAS millimetres. One that yields nothing is named in the warnings.
    box
        Two opposite corners in RAS millimetres: the lesions inside are outlined.
    region
        The same for a mask on any grid. With a box, both apply; with points, they limit the outlines.

    Raises
    ------
    InputError
        For a point, box or region outside the scan, or an SUV threshold without SUV.

    Examples
    --------
    >>> k, j, i = np.indices((30, 30, 30)) - 15
    >>> scan = Volume(np.where(k**2 + j**2 + i**2 < 5**2, 8.0, 1.0), np.diag([4.0, 4.0, 4.0, 1.0]))
    >>> delineate(scan, points=[(60, 60, 60)]).summary
    '1 lesion, 31.0 mL (chosen lesions only).'
    """
    check_units(parameters.method, scan.units)
    for point in points:
        check_point(scan, point)
    job = _Job(scan, parameters, _limits(scan, box, region))
    lungs_placed = None
    if len(points):
        search = "points"
        _outline_clicks(job, points, progress)
    elif job.within is not None:
        search = "box" if region is None else "region"
        if parameters.algorithm.on_contrast:
            _outline_within(job, job.within, region is None, progress)
        else:
            _outline_as_one(job)
    elif parameters.algorithm.factorises and not parameters.algorithm.on_contrast:
        search = "scan"
        job.notes.append("As published, TNNMU outlines every hot organ in the scan. Give a box round the tumour.")
        _outline_as_one(job)
    else:
        lungs_placed = _outline_unaided(job, progress)
        search = "scan" if job.midline_mm is None else "lungs"
    progress(1.0)
    job.lesions = [replace(lesion, prompted=len(points) > 0 or job.within is not None) for lesion in job.lesions]
    return PetResult((), scan.units, parameters, search, lungs_placed, tuple(job.notes)).with_lesions(job.lesions)


def outline(scan: Volume, seed_ras: ArrayLike, parameters: PetParameters = DEFAULTS) -> Outline:
    """Outline the lesion at a point, given in RAS millimetres.

    Raises
    ------
    InputError
        If the point is outside the scan, or there is no lesion at it. The message says which.

    Examples
    --------
    >>> k, j, i = np.indices((30, 30, 30)) - 15
    >>> scan = Volume(np.where(k**2 + j**2 + i**2 < 5**2, 8.0, 1.0), np.diag([4.0, 4.0, 4.0, 1.0]))
    >>> int(outline(scan, (60, 60, 60)).mask().array.sum()), int((scan.array == 8).sum())
    (485, 485)
    """
    result = delineate(scan, parameters, points=[seed_ras])
    if not result.lesions:
        raise InputError(result.notes[0])
    assert result.lesions[0].outline is not None
    return result.lesions[0].outline


@dataclass
class _Job:
    """One run of `delineate`, and what it has found so far."""

    scan: Volume
    parameters: PetParameters
    within: Volume | None
    midline_mm: float | None = None
    survey: Survey | None = None
    lesions: list[Lesion] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def outline(self, extent: Volume, avoid: Volume | None, status: str = ACCEPTED, reason: str = "") -> bool:
        """Outline a rough extent, clear of the lesions before it. False if nothing came of it."""
        taken = [lesion.mask for lesion in self.lesions] + ([] if avoid is None else [avoid])
        place = neighbourhood(self.scan, extent, self.within, taken)
        if place is None:
            return False
        if status != ACCEPTED and self.parameters.algorithm.on_contrast:
            drawn, mask = None, quick_mask(place, self.parameters)
        else:
            drawn = outline_in(place, self.parameters)
            mask = drawn.mask()
        if not mask.array.size:
            return False
        self.add(mask, place, drawn, status, reason)
        if status == ACCEPTED:
            self._note_doubts(mask, place.block, place.peak_ras)
        return True

    def add(
        self, mask: Volume, place: Neighbourhood, drawn: Outline | None, status: str = ACCEPTED, reason: str = ""
    ) -> None:
        measures, recipe = measure(self.scan, mask, self.midline_mm), to_recipe(self.scan, place)
        self.lesions.append(Lesion(0, mask, measures, status, reason, place.peak_ras, outline=drawn, recipe=recipe))

    def holds(self, ras: ArrayLike) -> bool:
        """Whether a point is in a lesion already outlined."""
        return any(each.mask.array[each.mask.box_around(ras, 0.01)].any() for each in self.lesions)

    @property
    def is_crop(self) -> bool:
        return bool(np.ptp(self.scan.corners_ras(), axis=0)[:2].max() < CROP_MM)

    def survey_near(self, mask: Volume) -> Survey:
        """The survey of the slab round a mask, or round the box or region if there is one, which is made once."""
        if self.survey is None or self.within is None:
            scan, middle = self.scan.upright(), mask if self.within is None else self.within
            slices = scan.box_around(middle.corners_ras(), SLAB_MARGIN_MM)[0]
            slab = scan.crop((slices, *(slice(0, size) for size in scan.array.shape[1:])))
            self.survey = Survey(None, None, ()) if self.is_crop else find_candidates(slab)
        return self.survey

    def beside_heart(self, extent: Extent) -> list[Candidate]:
        """The lung lesions in an extent, if it has taken in the heart as well."""
        if extent.volume_ml < HEART_ML:
            return []
        survey = self.survey_near(extent.mask)
        return lesions_in(extent.mask, survey) if holds_ventricle(extent.mask, survey) else []

    def _note_doubts(self, mask: Volume, block: Volume, seed_ras: ArrayLike) -> None:
        lesion, volume_ml = f"The lesion at {describe_point(seed_ras)}", np.count_nonzero(mask.array) * mask.voxel_ml
        if volume_ml > ORGAN_ML:
            self.notes.append(f"{lesion} is as large as an organ. Check that it is not normal uptake.")
        elif volume_ml < RESOLVED_ML:
            self.notes.append(f"{lesion} is near the scanner's resolution: its volume is uncertain and its uptake low.")
        if self.survey is not None and heart_contact_ml(mask, self.survey) > FUSED_ML:
            self.notes.append(
                f"{lesion} cannot be cleanly parted from the heart, so its volume may be far off. Check that the "
                "outline holds all of the lesion and none of the heart."
            )
        limits = {"the scan": self.scan, "the box or region": self.within, "its neighbourhood": block}
        for name, grid in limits.items():
            if grid is not None and _reaches_edge(mask, grid):
                self.notes.append(f"{lesion} reaches the edge of {name}, so it may be larger.")
                return


def _reaches_edge(mask: Volume, grid: Volume) -> bool:
    sides = zip(grid.box_around(mask.corners_ras()), grid.array.shape, strict=True)
    return any(side.start == 0 or side.stop == size for side, size in sides)


def _limits(scan: Volume, box: ArrayLike | None, region: Volume | None) -> Volume | None:
    """The voxels that may be searched, as an upright mask. None if all may."""
    if box is None and region is None:
        return None
    block = scan.upright()
    if box is not None:
        corners = np.reshape(np.asarray(box, float), (2, 3))
        if not np.isfinite(corners).all():
            raise InputError("The box has a corner that is not a number. Give two corners in RAS millimetres.")
        block = block.crop(block.box_around(list(product(*corners.T))))
    if region is not None:
        if not region.array.any():
            raise InputError("The region is empty. Give a mask that covers the lesions.")
        block = block.crop(block.box_around(trimmed(region).corners_ras()))
    inside = np.ones(block.array.shape, bool) if region is None else resample_mask(region, block)
    if box is not None:
        index = np.indices(inside.shape, sparse=True)
        for steps, origin, ends in zip(block.axes_mm, block.to_ras([0, 0, 0]), corners.T, strict=True):
            place = origin + sum(index[axis] * steps[axis] for axis in np.flatnonzero(steps))
            inside &= (place >= ends.min() - 1e-3) & (place <= ends.max() + 1e-3)
    if not inside.any():
        raise InputError(
            f"The {'box' if region is None else 'region'} holds no voxel of the scan. {describe_scan(scan)}"
        )
    return trimmed(block.like(inside))


def _outline_clicks(job: _Job, points: Sequence[ArrayLike], progress: Progress) -> None:
    for number, point in enumerate(points):
        progress(number / len(points))
        where = describe_point(point)
        try:
            extent = extent_at_click(job.scan.upright(), point)
        except InputError as error:
            job.notes.append(str(error))
            continue
        seed_ras, rough, avoid = _clicked(job, extent, point)
        if job.holds(seed_ras):
            job.notes.append(f"The point {where} is in a lesion that is already outlined.")
        elif not job.outline(rough, avoid):
            limited = "" if job.within is None else " inside the box or region"
            job.notes.append(
                f"The method {job.parameters.method} selects no voxel of the lesion at {where}{limited}. Try another "
                "method or other limits."
            )


def _clicked(job: _Job, extent: Extent, point: ArrayLike) -> tuple[ArrayLike, Volume, Volume | None]:
    """The peak, the rough extent and the neighbours of the lesion at a click, parted from the heart."""
    for lesion in job.beside_heart(extent):
        if is_at(lesion.extent, point, SPILL_MM):  # the heart is given this much of what lies round it
            return lesion.seed_ras, lesion.extent, lesion.avoid
    return extent.peak_ras, extent.mask, extent.neighbours


def _outline_within(job: _Job, within: Volume, is_box: bool, progress: Progress) -> None:
    foci = list(judged(extents_within(job.scan.upright(), within, part(progress, 0, 0.5)), within if is_box else None))
    if all(reason for _, reason in foci):  # a lesion that is fused with a hotter heart passes for its flank
        _outline_surveyed(job, within)
    for number, (extent, reason) in enumerate(foci):
        progress(0.5 + 0.5 * number / len(foci))
        if job.holds(extent.peak_ras):
            continue
        if not (job.beside_heart(extent) and _outline_surveyed(job, within)):
            job.outline(extent.mask, extent.neighbours, REJECTED if reason else ACCEPTED, reason)
    if len(foci) > MOST_PEAKS / 2:
        job.notes.append("There are so many foci that the faintest may not be listed. Search a smaller part at a time.")
    if foci and not any(lesion.status == ACCEPTED for lesion in job.lesions):
        job.notes.append("Every focus is faint or reaches in from outside. If one is a lesion, accept it or click it.")


def _outline_surveyed(job: _Job, within: Volume) -> bool:
    """Outline the lung lesions that the survey finds against the heart in a box or mask. False if there are none."""
    survey, found = job.survey_near(within), False
    for each in lesions_in(within, survey):
        if heart_contact_ml(each.extent, survey) > 0:
            found |= job.holds(each.seed_ras) or job.outline(each.extent, each.avoid)
    return found


def _outline_as_one(job: _Job) -> None:
    """As in the paper: one run of the method on everything that may be searched."""
    place = neighbourhood(job.scan, None, job.within)
    if place is None:
        return
    drawn = outline_in(place, job.parameters)
    mask = drawn.mask()
    if not mask.array.size:
        return
    if job.parameters.algorithm.factorises:
        job.add(mask, place, drawn)
        return
    mask = mask.upright()
    parts, _ = ndimage.label(mask.array, np.ones((3, 3, 3)))
    volumes_ml, boxes = np.bincount(parts.ravel())[1:] * mask.voxel_ml, ndimage.find_objects(parts)
    for rank, index in enumerate(np.argsort(-volumes_ml, kind="stable")):
        if rank == 0 or volumes_ml[index] >= SPECK_ML:
            piece = neighbourhood(job.scan, None, mask.crop(boxes[index]).like(parts[boxes[index]] == index + 1))
            if piece is not None:
                own = replace(place, piece=voxel_at(place.image, piece.peak_ras))
                job.add(piece.mask_on_scan(piece.allowed), own, replace(drawn, place=own))


def _outline_unaided(job: _Job, progress: Progress) -> bool:
    """Outline the candidates of a survey, and say whether it placed the lungs."""
    job.survey = survey = find_candidates(job.scan, progress=part(progress, 0, 0.4))
    job.notes.extend(survey.warnings)
    job.midline_mm = survey.midline
    if survey.midline is None and job.is_crop:
        _outline_crop(job)
    for number, each in enumerate(survey.candidates):
        progress(0.4 + 0.6 * number / len(survey.candidates))
        if job.holds(each.seed_ras) or job.outline(each.extent, each.avoid, each.status, each.reason):
            continue
        if each.status == ACCEPTED:
            job.notes.append(
                f"The method {job.parameters.method} selects no voxel of the lesion at {describe_point(each.seed_ras)}."
            )
    return survey.lungs is not None


def _outline_crop(job: _Job) -> None:
    """Accept the focus in the middle of a scan that was cropped round it."""
    scan = job.scan.upright()
    whole = scan.like(np.ones(scan.array.shape, bool))
    extent = central([each for each in extents_within(scan, whole) if each.contrast >= CLEAR_CONTRAST], whole)
    if extent is not None and job.outline(extent.mask, extent.neighbours, reason="The main focus of a cropped scan"):
        job.notes.append("The scan is a tight crop, so its main focus was accepted. Check that it is the lesion.")
