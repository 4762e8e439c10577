"""Finding lung lesions in a PET scan with no input: the foci of uptake, and what each one is."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import trimmed
from tracersep.pet.chest import tissue_level
from tracersep.pet.coarse import VOXEL_MM, coarsen
from tracersep.pet.foci import hills, summits
from tracersep.pet.grids import grown, part_at
from tracersep.pet.lungs import Mask, Thorax, place_lungs
from tracersep.progress import Progress, silent
from tracersep.volume import Box, Volume

Status = Literal["accepted", "rejected", "not assessed"]

EXTENT = 0.45
FAINTEST = 0.8
MOST_LISTED = 10
SPILL_MM = 12.0
VOXEL_ML = VOXEL_MM**3 / 1000
FDG = re.compile(r"fdg|deoxy.*glucose", re.IGNORECASE)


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
        Accepted ones first, largest first within each status.
    """

    lungs: Volume | None
    midline: float | None
    candidates: tuple[Candidate, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Focus:
    """A hill's upper part: `mask` in the block `box` of the coarse grid."""

    summit: tuple[int, ...]
    peak: float
    box: Box
    mask: Mask

    @property
    def volume_ml(self) -> float:
        return float(self.mask.sum()) * VOXEL_ML

    def mean(self, array: NDArray) -> float:
        return float(array[self.box][self.mask].mean())


def find_candidates(scan: Volume, *, progress: Progress = silent) -> Survey:
    grid = coarsen(scan)
    image = grid.array
    progress(0.5)
    thorax = place_lungs(image) if image.size else None
    if thorax is None:
        return Survey(None, None, (), ())
    blood = thorax.chest.blood
    heart = _myocardium(image, thorax)
    organs = heart | thorax.liver
    floor = np.where(thorax.lungs, np.float32(FAINTEST * blood), np.float32(1.3 * blood))
    judged = []
    for hill in hills(image, (image > floor) & ~organs):
        peak = image.flat[hill[0]]
        if peak < (1.0 if thorax.lungs.flat[hill[0]] else 2.0) * blood:
            continue
        level = np.where(thorax.lungs.flat[hill], min(1.15 * blood, 0.8 * peak), min(1.8 * blood, 0.8 * peak))
        focus = _focus(image, hill[image.flat[hill] >= np.maximum(level, EXTENT * peak)])
        judged.append((focus, *_judge(focus, image, thorax)))
    candidates = []
    for focus, status, reason in judged:
        block = grid.crop(focus.box)
        seed = tuple(grid.to_ras(focus.summit).tolist())
        avoid = organs[focus.box]
        candidates.append(
            Candidate(seed, status, reason, trimmed(block.like(focus.mask)), block.like(avoid) if avoid.any() else None)
        )
    midline = float(grid.to_ras([0, 0, thorax.midline_mm / VOXEL_MM])[0])
    return Survey(None if thorax.doubt else grid.like(thorax.lungs), midline, tuple(candidates), ())


def _focus(image: NDArray, voxels: NDArray) -> _Focus:
    index = np.array(np.unravel_index(voxels, image.shape))
    starts, stops = np.maximum(index.min(axis=1) - 5, 0), np.minimum(index.max(axis=1) + 6, image.shape)
    mask = np.zeros(stops - starts, bool)
    mask[tuple(index - starts[:, None])] = True
    box = tuple(map(slice, starts.tolist(), stops.tolist()))
    return _Focus(tuple(index[:, 0]), float(image.flat[voxels[0]]), box, part_at(mask, tuple(index[:, 0] - starts)))


def _myocardium(image: NDArray, thorax: Thorax) -> Mask:
    beyond_mm, blood = thorax.beyond_ventricle_mm, thorax.chest.blood
    heart = beyond_mm < 0
    near = (beyond_mm < 2 * SPILL_MM) & (image > FAINTEST * blood)
    heart[near] |= (beyond_mm.flat[summits(image, near)] < 3) & (beyond_mm[near] < SPILL_MM)
    return heart


def _judge(focus: _Focus, image: NDArray, thorax: Thorax) -> tuple[Status, str]:
    blood = thorax.chest.blood
    shell = grown(focus.mask, 3) & ~grown(focus.mask, 1)
    aerated = thorax.aerated[focus.box][shell].mean()
    info = f" p{focus.peak / blood:.2f} a{aerated:.2f} l{focus.mean(thorax.lungs):.2f} v{focus.volume_ml:.1f} h{focus.mean(thorax.beyond_ventricle_mm):.0f}"
    if focus.mean(thorax.beyond_ventricle_mm) < 0.7 * np.cbrt(focus.volume_ml * 239) or (
        thorax.beyond_ventricle_mm[focus.summit] < SPILL_MM + VOXEL_MM and focus.volume_ml < 2.5
    ):
        return "rejected", "heart" + info
    if focus.mean(thorax.lungs) < 0.4:
        return "not assessed", "outside" + info
    if focus.peak < np.interp(aerated, (0.2, 0.5, 0.8), (2.1, 1.55, 1.15)) * blood or focus.volume_ml < 0.6:
        return "rejected", "faint" + info
    if focus.box[0].start == 0 and focus.mask[0].any() and focus.peak < 2.1 * blood:
        return "rejected", "liver" + info
    if focus.mean(thorax.hila) > 0.5 and focus.volume_ml < 12:
        return "not assessed", "hilar" + info
    return "accepted", "lung" + info
