"""Is this a renal study? The header says so or, where it is silent, the organs that take up the tracer do.

Sizes and contrasts are those of the picture, blurred and at about half an organ's height. docs/methods/examination.md
gives the reasoning.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tracersep.errors import InputError
from tracersep.renal.preprocessing.body import depot_halo
from tracersep.renal.preprocessing.frames import Frames, Image, peak_of, touches_edge
from tracersep.renal.result import Mask
from tracersep.study import DynamicStudy

RENAL_TRACERS = {"MAG3", "EC", "hippuran"}
"""These serve no other study, as DTPA does."""

MIXING_S, UPTAKE_S, FULL_S, DRAINED_S = (20.0, 60.0), (90.0, 180.0), (150.0, 270.0), (440.0, 560.0)
"""After the tracer's arrival. The last ends before a salivary study's lemon juice is given."""
BLOOD_LEFT = 0.7
"""Between mixing and uptake, the blood's activity falls to about this share."""
SMOOTHING_MM = 5.0
RING_MM = (8.0, 25.0)
MOST_ORGANS = 5

LEAST_RISE = 1.2
"""From mixing to uptake a kidney about doubles. A blood pool falls, and an inflamed joint or a meal stays level."""
LEAST_CONTRAST = 1.5
LEAST_UPTAKE = 0.008
"""Of the field's counts. A kidney with a twentieth of the normal clearance has twice this."""
MINOR_SHARE = 0.35
"""The kidneys clear a little of a liver's tracer too, but less than this share of what the liver does."""
MOST_HELD = 0.53
"""An injected tracer fills the whole body, so nothing but a small depot under the skin holds more at first."""
WIDEST = 0.25
"""Against the body's width. A kidney has about 0.17 and a liver 0.35; a wider kidney is a tall sac."""
UPRIGHT = 1.4
"""Height over breadth, which no liver reaches."""
LONGEST_MM = 240.0
SMALLEST_ADULT_MM = (80.0, 45.0)
"""The length and width that set a kidney apart from a parotid gland or a thyroid lobe."""
AVID_UPTAKE = 0.04
"""The uptake, as a share of the field's counts, that sets a kidney apart from an inflamed joint."""
DISTINCT = 2.0
"""A kidney, and at first the heart, liver and spleen, are this much brighter than the soft tissue round them."""


@dataclass(frozen=True)
class Organ:
    """Something that stands out from its surroundings while the tracer is being cleared.

    Attributes
    ----------
    uptake, held
        Its gain from mixing to uptake, and what it holds beyond an even spread, as shares of the field's counts.
    rises, drains
        Whether it gains after the first minute, and whether it has begun to empty by nine minutes.
    is_under_blood_pool
        Whether it lies wholly in view, below a heart, liver or spleen.
    """

    uptake: float
    held: float
    contrast: float
    length_mm: float
    width_mm: float
    is_too_wide: bool
    rises: bool
    drains: bool
    is_under_blood_pool: bool

    @property
    def takes_up(self) -> bool:
        return self.rises and self.uptake > LEAST_UPTAKE and self.contrast > LEAST_CONTRAST

    @property
    def may_be_kidney(self) -> bool:
        """One that does not drain must show by its place, or by its size, that it is no liver, gland or bone."""
        is_adults = self.length_mm > SMALLEST_ADULT_MM[0] and self.width_mm > SMALLEST_ADULT_MM[1]
        is_avid = self.uptake > AVID_UPTAKE and self.contrast > DISTINCT
        return self.drains or (not self.is_too_wide and (self.is_under_blood_pool or (is_adults and is_avid)))


def check_is_renal(study: DynamicStudy) -> None:
    """Raise an `InputError` if a planar study is of something other than the kidneys.

    Examples
    --------
    >>> from tracersep.phantoms.clinic import other_phantom
    >>> check_is_renal(other_phantom(0, "hepatobiliary").study)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    tracersep.errors.InputError: This does not look like a renal study: ...
    """
    if study.examination == "renal" or RENAL_TRACERS & set((study.tracer or "").split()):
        return
    reason = f"its header says that it is a {study.examination} study" if study.examination else _objection(study)
    if reason:
        raise InputError(
            f"This does not look like a renal study: {reason}. Use the factor analysis (`tracersep factors`), which "
            "suits any dynamic study. If it does show kidneys, mark each with a box or a region."
        )


def _objection(study: DynamicStudy) -> str | None:
    organs = [organ for organ in find_organs(Frames.of(study)) if organ.length_mm < LONGEST_MM]
    if any(organ.held > MOST_HELD and organ.width_mm > SMALLEST_ADULT_MM[1] for organ in organs):
        return "the tracer is in one organ and not in the blood, as after a meal"
    organs = [organ for organ in organs if organ.takes_up]
    liver = max((organ.uptake for organ in organs if organ.is_too_wide), default=0)
    if any(organ.may_be_kidney and organ.uptake > MINOR_SHARE * liver for organ in organs):
        return None
    if liver:
        return "the organ that takes up the tracer is too broad for a kidney, as a liver is"
    if organs:
        return "what takes up the tracer neither drains nor has a kidney's place or size, as with glands or bone"
    return "no organ takes up the tracer from the blood in the first three minutes"


def find_organs(frames: Frames) -> Iterator[Organ]:
    """Yield the peaks of the image of uptake, from which blood and all that is as broad as the body are removed."""
    arrival_s = frames.clock.arrival_s(frames.curve(np.ones(frames.shape)))
    images = first_pass, mixing, uptake, _, drained = [
        frames.smooth(frames.mean_image(arrival_s + from_s, arrival_s + to_s), SMOOTHING_MM).clip(0)
        for from_s, to_s in ((0.0, MIXING_S[1]), MIXING_S, UPTAKE_S, FULL_S, DRAINED_S)
    ]
    clear = ~depot_halo(frames, mixing)
    total = uptake[clear].sum()
    if not total:
        return
    typical = min(np.quantile(uptake, 0.5, weights=uptake * clear, method="inverted_cdf"), np.quantile(uptake, 0.75))
    body = uptake > typical / 5
    body_mm = float(np.quantile(body.sum(axis=1)[body.any(axis=1)], 0.6) * frames.pixel_mm[1])
    gain = (uptake - BLOOD_LEFT * mixing).clip(0)
    gain -= frames.opened(gain, 0.7 * body_mm)
    pools = frames.opened(first_pass * (mixing > 0.8 * drained), 0.12 * body_mm)
    lasts = frames.clock.end_s[-1] > arrival_s + DRAINED_S[0]
    for mask, distance_mm in _peaks(frames, gain * clear):
        ring = (distance_mm > RING_MM[0]) & (distance_mm < RING_MM[1] + frames.pixel_mm.max())
        if not ring.any():
            continue
        first, early, middle, fullest, late = (image[mask].mean() - np.median(image[ring]) for image in images)
        spread = np.cov((np.argwhere(mask) * frames.pixel_mm).T, bias=True) + np.diag(frames.pixel_mm**2 / 12)
        width_mm, length_mm = 4 * np.sqrt(np.linalg.eigvalsh(spread))
        above = pools[: int(np.argwhere(mask)[:, 0].min())]
        near = distance_mm < RING_MM[1]
        tissue = max(np.median(first_pass[ring]), np.median(first_pass[body]))
        yield Organ(
            uptake=gain[mask].sum() / total,
            held=uptake[near & clear].sum() / total - near.mean(),
            contrast=uptake[mask].mean() / max(float(np.median(uptake[ring])), 1e-9),
            length_mm=length_mm,
            width_mm=width_mm,
            is_too_wide=width_mm > max(WIDEST * body_mm, SMALLEST_ADULT_MM[1])
            and spread[0, 0] < UPRIGHT**2 * spread[1, 1],
            rises=middle > LEAST_RISE * max(first, early, 0),
            drains=lasts and late < max(middle, fullest),
            is_under_blood_pool=not touches_edge(mask) and above.max(initial=0) > DISTINCT * tissue,
        )


def _peaks(frames: Frames, image: Image) -> Iterator[tuple[Mask, Image]]:
    """Yield each peak's outline at about half its height, brightest first, and every pixel's distance from it."""
    free = np.ones(frames.shape, bool)
    for _ in range(MOST_ORGANS):
        peak = peak_of(image, free)
        if image[peak] <= 0 or not free[peak]:
            return
        labels, _ = ndimage.label(image >= 0.45 * image[peak])
        mask = labels == labels[peak]
        distance_mm = frames.distance_mm(mask)
        if free[mask].all():  # Otherwise it is the skirt of a brighter one.
            yield mask, distance_mm
        free &= distance_mm > RING_MM[0]
