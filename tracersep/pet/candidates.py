"""Finding lung lesions in a PET scan with no input: the foci of uptake, and what each one is.

Every level here is a multiple of the patient's own blood pool, so the scan's units do not matter.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import bounding_box, trimmed
from tracersep.pet.anatomy.chest import HOT_PER_TISSUE, Chest, tissue_level, without_air
from tracersep.pet.anatomy.coarse import VOXEL_MM, Mask, coarsen
from tracersep.pet.anatomy.lungs import CLEAR_OF_BLOOD, CLEAR_OF_ORGANS, EVENLY_COLD, Thorax, place_lungs
from tracersep.pet.detection.foci import Focus, joined, local_maxima, watershed_basins
from tracersep.pet.grids import dilate, hottest
from tracersep.progress import Progress, silent
from tracersep.volume import Volume

Status = Literal["accepted", "rejected", "not assessed"]
Verdict = tuple[Status, str]

LESION: Verdict = ("accepted", "in the lung")
MYOCARDIUM: Verdict = ("rejected", "the heart")
ON_HEART: Verdict = ("rejected", "lies against the heart, and is probably part of it")
LIVER_DOME: Verdict = ("rejected", "probably the top of the liver or spleen, where the scan ends")
FAINT: Verdict = ("rejected", "too faint to tell from blood vessels and noise")
HILAR: Verdict = ("not assessed", "at the hilum")
MEDIASTINAL: Verdict = ("not assessed", "in the mediastinum or the spine")
EMBEDDED: Verdict = ("not assessed", "at the lung's edge, and mostly in the liver, the heart or other warm tissue")
ABDOMINAL: Verdict = ("not assessed", "below the diaphragm")
OUTSIDE: Verdict = ("not assessed", "outside the lungs")
NO_CHEST: Verdict = ("not assessed", "the lungs could not be placed")

EXTENT, SUMMIT = 0.45, 0.75
"""A focus reaches down to the first share of its height, and however faint it is, to the second."""
FOOT_IN_LUNG, FOOT_ELSEWHERE = 0.8, 1.3
"""Hills are followed down to these multiples of the blood."""
FAINTEST_LISTED = 0.9
"""The multiple of the blood that a hill in the lung must reach to be looked at."""
CONTRAST, LISTED_CONTRAST = 2.7, 2.0
"""How many times warmer than its surroundings a lesion is, and a focus worth listing. Vessels reach about 2.5."""
UNMISTAKABLE = 2.2
"""The multiple of the blood above which a focus in the lung is a lesion whatever surrounds it."""
SPILL_MM = 15.0
"""How far the blur of a hot myocardium reaches."""
LEAST_IN_LUNG = 0.35
"""The share of a lesion that lies in the fitted lung, given that it may invade the wall and that the fit is rough."""
EMBEDDED_SHARE = 0.55
"""A small lesion that rests on an organ has less than this share of its rim in it."""
LEAST_ML, NODE_ML, MASS_ML = 1.0, 12.0, 36.0
"""Extents, blur included: of a speck of noise, of an enlarged lymph node, and of a mass too large to be one."""
MOST_LISTED = 10
"""Of the candidates that are not accepted."""
FDG = re.compile("fdg|deoxy.*glucose", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A focus of uptake.

    Attributes
    ----------
    seed_ras
        Its hottest place, in RAS millimetres.
    status
        "accepted": a lung lesion. "rejected": normal uptake, or too faint. "not assessed": outside the lungs.
    reason
        Why, in words for the user.
    extent
        A rough boolean mask of it, on a coarse grid.
    avoid
        A rough boolean mask of the hot organs next to it, which its outline must not enter. None if there are none.
    """

    seed_ras: tuple[float, float, float]
    status: Status
    reason: str
    extent: Volume
    avoid: Volume | None = None


@dataclass(frozen=True, eq=False)
class Survey:
    """What a look at the whole scan found.

    Attributes
    ----------
    lungs
        A coarse boolean mask of the lungs. None where they could not be placed: then an empty list of accepted
        candidates does not mean that there is no lesion.
    midline
        The R coordinate of the body's midline in millimetres, or None where the scan does not show it.
    candidates
        The accepted ones, largest first; then the others, those in the chest first.
    ventricle, myocardium
        Coarse boolean masks of the left ventricle, and of the uptake in and round it that is hotter than liver. None
        where there is no such uptake.
    """

    lungs: Volume | None
    midline: float | None
    candidates: tuple[Candidate, ...]
    warnings: tuple[str, ...] = ()
    ventricle: Volume | None = None
    myocardium: Volume | None = None


def find_candidates(scan: Volume, *, progress: Progress = silent) -> Survey:
    """Place the lungs from the PET alone, list the foci of uptake, and accept those that are lung lesions.

    Parameters
    ----------
    scan
        An attenuation-corrected whole-body scan or chest slab, in any units and stored in any orientation.

    Returns
    -------
    Survey
        Where the scan shows no chest, as in a limb or a tight crop, its hottest foci are listed and none is accepted.
    """
    warnings = []
    if scan.tracer and not FDG.search(scan.tracer):
        warnings.append(
            f"The tracer is {scan.tracer}, not FDG. The search relies on FDG's normal pattern: check every candidate."
        )
    grid = without_air(coarsen(scan))
    progress(0.4)
    thorax = place_lungs(grid.array) if grid.array.size else None
    progress(0.7)
    if thorax is None:
        warnings.append("The lungs could not be placed: the scan shows no mediastinum between two lungs.")
        candidates = tuple(_candidate(grid, focus, NO_CHEST) for focus in _hot_spots(grid.array))
        return Survey(None, None, candidates, tuple(warnings))

    if doubt := thorax.aeration.doubt:
        warnings.append(f"The lungs could not be placed with confidence: {doubt}.")
    if thorax.cut_short:
        warnings.append("The scan seems to cover only part of the lungs. The rest was not searched.")
    heart = _heart(grid.array, thorax)
    candidates = _candidates(grid, thorax, heart)
    if any((each.status, each.reason) in (HILAR, MEDIASTINAL, ON_HEART, EMBEDDED) for each in candidates):
        warnings.append("A focus beside the lungs was not accepted. Review it: it may be a basal or central tumour.")
    midline = float(grid.to_ras([0, 0, thorax.midline_mm / VOXEL_MM])[0])
    lungs = None if doubt else trimmed(grid.like(thorax.lungs))
    return Survey(lungs, midline, candidates, tuple(warnings), *_hot_heart(grid, thorax, heart))


def _hot_heart(grid: Volume, thorax: Thorax, heart: Mask) -> tuple[Volume | None, Volume | None]:
    """The ventricle and the myocardium of a `Survey`."""
    ventricle, hot = thorax.beyond_ventricle_mm < 0, heart & (grid.array > CLEAR_OF_ORGANS * thorax.chest.blood)
    if not (ventricle & hot).any():
        return None, None
    box = bounding_box(thorax.beyond_ventricle_mm < SPILL_MM + VOXEL_MM)
    return grid.like(ventricle).crop(box), grid.like(hot).crop(box)


def _hot_spots(image: NDArray) -> list[Focus]:
    """The hottest foci of a scan whose anatomy is unknown."""
    if not image.size:
        return []
    highest = watershed_basins(image, image > 3 * tissue_level(image))[:MOST_LISTED]
    return [Focus.of(image, hill[image.flat[hill] >= EXTENT * image.flat[hill[0]]]) for hill in highest]


def _candidates(grid: Volume, thorax: Thorax, heart: Mask) -> tuple[Candidate, ...]:
    image, blood = grid.array, thorax.chest.blood
    organs = heart | thorax.liver
    judged = [(focus, _judge(focus, image, thorax)) for focus in _foci(image, thorax, organs)]

    lesions = joined(image, [focus for focus, verdict in judged if verdict == LESION])
    others = [(focus, verdict) for focus, verdict in judged if verdict and verdict != LESION]
    for focus, verdict in others:
        if verdict != FAINT:
            organs[focus.box] |= focus.mask
    if (peak := image[hottest(image, heart)]) > CLEAR_OF_ORGANS * blood and heart.any():
        others.append((Focus.of(image, np.flatnonzero(heart & (image > EXTENT * peak))), MYOCARDIUM))
    others.sort(key=lambda pair: (pair[1] in (ABDOMINAL, OUTSIDE), pair[1] in (FAINT, ON_HEART), -pair[0].peak))
    return (
        *(_candidate(grid, focus, LESION, organs) for focus in sorted(lesions, key=lambda focus: -focus.volume_ml)),
        *(_candidate(grid, focus, verdict, organs) for focus, verdict in others[:MOST_LISTED]),
    )


def _candidate(grid: Volume, focus: Focus, verdict: Verdict, organs: Mask | None = None) -> Candidate:
    block = grid.crop(focus.box)
    avoid = None
    if organs is not None and verdict != MYOCARDIUM and (near := organs[focus.box] & ~focus.mask).any():
        avoid = block.like(near)
    right, anterior, superior = grid.to_ras(focus.summit).tolist()
    return Candidate((right, anterior, superior), *verdict, trimmed(block.like(focus.mask)), avoid)


def _heart(image: NDArray, thorax: Thorax) -> Mask:
    """The left ventricle, and the slopes round it that climb to its wall. A lesion's slopes climb to the lesion."""
    beyond_mm = thorax.beyond_ventricle_mm
    heart = beyond_mm < 0
    near = (beyond_mm < 2 * SPILL_MM) & (image > FOOT_IN_LUNG * thorax.chest.blood)
    heart[near] |= (beyond_mm.flat[local_maxima(image, near)] < VOXEL_MM / 2) & (beyond_mm[near] < SPILL_MM)
    return heart


def _foci(image: NDArray, thorax: Thorax, organs: Mask) -> list[Focus]:
    """The upper part of each hill, cut high enough not to run on into the blood pool, the liver or the marrow."""
    blood = thorax.chest.blood
    ground = (image > FOOT_ELSEWHERE * blood) | (thorax.lungs & (image > FOOT_IN_LUNG * blood))
    foci = []
    for hill in watershed_basins(image, ground & ~organs):
        heights, in_lung = image.flat[hill], thorax.lungs.flat[hill]
        if heights[0] < (FAINTEST_LISTED if in_lung[0] else CLEAR_OF_ORGANS) * blood:
            continue
        clear = np.minimum(np.where(in_lung, CLEAR_OF_BLOOD, CLEAR_OF_ORGANS) * blood, SUMMIT * heights[0])
        top = heights[(heights >= clear).sum() // 40]  # in a large mass, the summit may be one hot spot
        foci.append(Focus.of(image, hill[heights >= np.maximum(clear, EXTENT * top)]))
    return foci


def _judge(focus: Focus, image: NDArray, thorax: Thorax) -> Verdict | None:
    """What a focus is, from where it lies and what surrounds it. None if it is not worth listing."""
    if focus.volume_ml < LEAST_ML:
        return None
    height = focus.peak / thorax.chest.blood
    if elsewhere := _outside_lung(focus, image, thorax):
        return elsewhere if height > CLEAR_OF_ORGANS else None

    shell = dilate(focus.mask, 3) & ~dilate(focus.mask, 1)
    surroundings = float(np.median(image[focus.box][shell])) / thorax.chest.blood
    if height < np.clip(CONTRAST * surroundings, CLEAR_OF_BLOOD, UNMISTAKABLE):
        return FAINT if height > LISTED_CONTRAST * surroundings else None
    return LIVER_DOME if _is_top_of_liver(focus, thorax.chest) else _beside_lung(focus, image, thorax) or LESION


def _beside_lung(focus: Focus, image: NDArray, thorax: Thorax) -> Verdict | None:
    """Where a small focus lies if the fitted lung only seems to hold it: it is a node, or too little lung meets it."""
    rim = image[focus.box][dilate(focus.mask, 2) & ~dilate(focus.mask, 1)]
    embedded = np.mean(rim > EVENLY_COLD * thorax.chest.blood) > EMBEDDED_SHARE
    if focus.volume_ml < NODE_ML and focus.mean(thorax.hila) > 0.5:
        return HILAR
    if embedded and focus.volume_ml < MASS_ML and focus.mean(thorax.central) > 0.5:
        return MEDIASTINAL
    return EMBEDDED if embedded and focus.volume_ml < NODE_ML else None


def _is_top_of_liver(focus: Focus, chest: Chest) -> bool:
    """Whether the scan's lower end cuts it near its widest, and it is no hotter than liver or is hardly in view."""
    areas = focus.mask.sum(axis=(1, 2))
    if focus.box[0].start > 0 or areas[0] <= areas.max() / 2:
        return False
    like_liver = focus.peak < max(CLEAR_OF_ORGANS * chest.blood, HOT_PER_TISSUE * chest.tissue)
    return like_liver or (focus.summit[0] == 0 and focus.volume_ml < NODE_ML)


def _outside_lung(focus: Focus, image: NDArray, thorax: Thorax) -> Verdict | None:
    """Where a focus lies, unless that is in a lung."""
    # A focus is followed lower in the lung than elsewhere, so only its upper part shows a vertebra for what it is.
    level = min(CLEAR_OF_ORGANS * thorax.chest.blood, SUMMIT * focus.peak)
    core = replace(focus, mask=focus.mask & (image[focus.box] >= level))
    if _clings_to_heart(focus, thorax):
        return ON_HEART
    if focus.mean(thorax.abdomen) > 0.45:
        return ABDOMINAL
    if core.mean(thorax.mediastinum) > 0.5 and (core.volume_ml > MASS_ML or core.mean(thorax.lungs) < LEAST_IN_LUNG):
        return MEDIASTINAL
    return None if focus.mean(thorax.lungs) >= LEAST_IN_LUNG else OUTSIDE


def _clings_to_heart(focus: Focus, thorax: Thorax) -> bool:
    """Whether it is a piece of the heart that the fit left out: the foot of a slope, or a sheet on the ventricle."""
    slope_ml = NODE_ML if focus.mean(thorax.central) > 0.5 else 2 * LEAST_ML  # the right ventricle is central
    adjacent = thorax.beyond_ventricle_mm[focus.summit] < SPILL_MM + VOXEL_MM
    if adjacent and not focus.stands_alone and focus.volume_ml < slope_ml:
        return True
    beyond_mm = focus.mean(thorax.beyond_ventricle_mm)
    if beyond_mm > SPILL_MM and focus.mean(thorax.lungs) > 0.9:  # a mass: a heart that was fitted badly is more central
        return False
    radius_mm = np.cbrt(focus.volume_ml * 1000 * 3 / (4 * np.pi))
    return beyond_mm < 0.7 * radius_mm  # a round lesion's centre is a radius away
