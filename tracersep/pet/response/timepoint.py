"""One of the two scans, and what it shows at a place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.contour import resample_mask, trimmed
from tracersep.pet.candidates import PreparedScan
from tracersep.pet.grids import dilate, steps, uptake
from tracersep.pet.measures import PEAK_ML, measure
from tracersep.pet.response.reference import is_scanned_at
from tracersep.pet.result import ACCEPTED, Lesion, PetResult
from tracersep.volume import Volume

SLACK_MM = 8.0
"""How far a lesion may lie from its registered place; and how far a neighbour's blur reaches beyond its outline."""
SURROUNDINGS_MM = 22.0
STANDING_OUT = 1.25, 0.2
"""A focus exceeds the warmest of its surroundings by this factor and this much SUL, which noise does not."""
OVER_RIVAL = 1.15
"""It exceeds the unlisted bumps beside it by this factor, which one vertebra's marrow does not the next's."""
LEAST_CLEAR = 0.25
"""The share of a lesion's place that must be clear of its neighbours, for it to be measured."""


@dataclass(frozen=True, eq=False)
class Timepoint:
    """A scan in SUL, with its lesions as measured on it.

    Attributes
    ----------
    reviewed
        Someone has checked the lesions, so none is doubted.
    liver_ras, aorta_ras
        Where the user has put a reference region.
    scanner
        Any text that is the same for the same scanner. It is compared, and never shown.
    prepared
        The scan with its CT, as it was searched. Without one, the anatomy is mapped again from the PET alone.
    """

    scan: Volume
    result: PetResult
    reviewed: bool = False
    liver_ras: tuple[float, ...] | None = None
    aorta_ras: tuple[float, ...] | None = None
    uptake_min: float | None = None
    dose_mbq: float | None = None
    scanner: str | None = None
    prepared: PreparedScan = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.prepared is None or self.prepared.scan is not self.scan:
            object.__setattr__(self, "prepared", PreparedScan(self.scan, self.prepared.ct if self.prepared else None))


@dataclass(frozen=True, eq=False)
class Finding:
    """What one scan shows of a lesion.

    Attributes
    ----------
    labels
        Its lesions in that scan's result: several if it has split or will merge. With none, `mask` is the place to
        which the registration carried the other scan's outline, and there is no volume.
    peak
        SULpeak. None where the place was not scanned, or a neighbour hides it.
    stands_out
        It can be told from its surroundings.
    at_most
        Where an organ hides it: the SULpeak of its place, with that organ's uptake.
    median, highest
        Of its place, where it has no outline. The second is `peak` without a neighbour's slope just outside the place.
    """

    centre_ras: tuple[float, ...]
    mask: Volume
    labels: tuple[int, ...] = ()
    peak: float | None = None
    stands_out: bool = False
    volume_ml: float | None = None
    tlg: float | None = None
    at_most: float | None = None
    median: float | None = None
    highest: float | None = None


def finding_of(scan: Volume, lesions: Sequence[Lesion]) -> Finding:
    """Join outlined lesions. The hottest gives the place."""
    measures = [lesion.measures for lesion in lesions]
    block = scan.crop(scan.box_around(np.vstack([lesion.mask.corners_ras() for lesion in lesions])))
    return Finding(
        centre_ras=max(measures, key=lambda each: each.max).centre_ras,
        mask=block.like(_union(lesions, block)),
        labels=tuple(lesion.label for lesion in lesions),
        peak=max((each.peak for each in measures if each.peak is not None), default=None),
        stands_out=True,
        volume_ml=sum(each.volume_ml for each in measures),
        tlg=sum(each.tlg for each in measures),
    )


def _moved(mask: Volume, shift_mm: ArrayLike) -> Volume:
    """Shift a mask in the patient."""
    ijk_to_ras = mask.ijk_to_ras.astype(float)
    ijk_to_ras[:3, 3] += shift_mm
    return Volume(mask.array, ijk_to_ras)


def measure_place(timepoint: Timepoint, centre_ras: NDArray, other: Finding) -> Finding:
    """Measure where the other scan has a lesion, leaving out other lesions and the organs that reach into the place.

    If they hide it, it is measured with them. Against an organ, that must give under half of the lesion's uptake.
    """
    mask = _moved(other.mask, centre_ras - other.centre_ras)
    scan, unseen = timepoint.scan, Finding(tuple(centre_ras.tolist()), mask)
    points = mask.to_ras(np.argwhere(mask.array))
    if is_scanned_at(scan, points).mean() < 0.9:
        return unseen
    block = scan.crop(scan.box_around(mask.corners_ras(), SURROUNDINGS_MM + SLACK_MM))
    place = resample_mask(mask, block)
    place[block.box_around(centre_ras)] |= not place.any()
    slack = steps(SLACK_MM, block.spacing_mm)
    region = dilate(place, slack)
    neighbours = [
        lesion
        for lesion in timepoint.result.lesions
        if lesion.status == ACCEPTED or (lesion.is_normal and share_within(lesion, block.like(region)) < 0.5)
    ]
    clear = ~dilate(_union(neighbours, block), slack)
    if is_hidden := (place & clear).sum() <= LEAST_CLEAR * place.sum():
        organs = dilate(_union([each for each in neighbours if each.is_normal], block), slack)
        ceiling = (other.peak or 0) / 2 if (organs & place).any() else np.inf
        clear[:] = True
    peak = measure(scan, block.like(place if is_hidden else region & clear), midline_mm=0).peak
    if peak is None or (is_hidden and peak >= ceiling):
        return replace(unseen, at_most=peak)
    means = ndimage.uniform_filter(uptake(block).array, steps(10 * PEAK_ML ** (1 / 3), block.spacing_mm))
    surroundings = means[dilate(place, steps(SURROUNDINGS_MM, block.spacing_mm)) & ~region & clear]
    level = float(np.percentile(surroundings, 95)) if surroundings.size else 0.0
    summits = (ndimage.maximum_filter(means, 3) == means) & clear  # a neighbour's slope has none
    beside = dilate(place, steps(SURROUNDINGS_MM + SLACK_MM, block.spacing_mm)) & ~region
    own, rival = (float(means.max(where=summits & where, initial=0)) for where in (region, beside))
    stands_out = min(peak, own) > max(STANDING_OUT[0] * level + STANDING_OUT[1], OVER_RIVAL * rival)
    within, mask = means[place & clear], trimmed(block.like(place))
    median, highest = float(np.median(within)), min(peak, max(own, float(within.max())))
    return Finding(unseen.centre_ras, mask, peak=peak, stands_out=stands_out, median=median, highest=highest)


def _union(lesions: Sequence[Lesion], block: Volume) -> NDArray[np.bool_]:
    union = np.zeros(block.array.shape, bool)
    for lesion in lesions:
        if block.array[block.box_around(lesion.mask.corners_ras())].size:
            union |= resample_mask(lesion.mask, block)
    return union


def share_within(lesion: Lesion, region: Volume) -> float:
    return float((_union([lesion], region) & region.array).sum() * region.voxel_ml / lesion.measures.volume_ml)
