"""Find and outline the kidneys.

Blood pools, the spleen among them, are removed in time: they follow the blood's curve. Soft tissue is removed in space:
it is wider than a kidney. The liver is wide too, so its curve can be read in its middle and then removed in time.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from tracersep.renal.anatomy.body import Body
from tracersep.renal.anatomy.outlines import MARGIN_MM, outline_at, surroundings, with_margins
from tracersep.renal.kinetics.blood import POOL_DELAYS_S, Blood, coefficient_weights, delayed, running_total
from tracersep.renal.preprocessing.frames import Frames, Image, brightest, peak_of, touches_edge, union
from tracersep.renal.result import Mask

BEFORE_PELVIS_S = 120.0
UPTAKE_UNTIL_S = 180.0
USUAL_TRANSIT_S = (140.0, 70.0)
"""The shortest passage through a parenchyma, and the mean of what is added to it, for want of the patient's own."""
LIVER_CORE_MM = np.array([40.0, 90.0])
"""Down and across: a block that fits into a liver, and lies athwart even a large kidney."""
KIDNEY_CORE_MM = np.array([65.0, 25.0])
PEAK_OVER_CORE = 1.3
"""A block this long and wide fits into a kidney, whose parenchyma is nowhere much brighter than the block's dimmest."""
WIDER_THAN_KIDNEY_MM = 80.0
BLUR_MM = 8.0
MOST_CANDIDATES = 8
LIVER_AREA_MM2 = 3000.0

LEAST_SIGNIFICANCE = 8.0
"""In standard deviations. Hundreds of places are searched, and the edges of other organs add to what chance gives."""
SIGNIFICANCE_OPPOSITE = 3.5
OPPOSITE_WITHIN_MM = 45.0
"""Across the midline from a kidney there is only one place to search, and a second kidney is expected."""
LEAST_SHARE = 0.03
"""Of the other kidney's uptake. Its scatter and the errors of the blood curve come to about this much."""
BEYOND_DOUBT = 20.0
"""A kidney this significant may be of any size, and may be cut by the edge of the frame."""
LARGEST_MM2 = 8000.0
BLURRED_RIM_MM2 = 2000.0
"""What the camera adds to a kidney's area. It goes with the perimeter, so it counts for more in a child."""
NEAREST_CENTRES_MM = 60.0
LEAST_UPTAKE_OVER_BLOOD = 0.4
"""Blood that lingers in a spleen mimics uptake, but adds under a third to its count rate in the uptake phase."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Smoothed images, in units of uptake: the count rate gained per unit of area under the blood curve.

    Attributes
    ----------
    blood
        The first pass, as the uptake that would give the same count rate in the uptake phase.
    late
        The second half of the study, as the uptake that would give it if nothing drained.
    renal, sd
        The uptake that tissue and liver cannot account for, and its noise.
    """

    blood: Image
    uptake: Image
    late: Image
    renal: Image
    sd: Image
    liver: Mask


def gather_evidence(frames: Frames, body: Body, blood: Blood, liver: Mask | None, closely: bool = False) -> Evidence:
    """Reduce the study to the few images that tell a kidney from its neighbours.

    Fitting the blood `closely` is noisier, but a sharp bolus then leaves no shadow of the liver to hide a kidney.
    """
    curves = [blood.accumulated, *blood.pools]
    if closely:
        curves.append(blood.per_frame(delayed(blood.series, float(np.mean(POOL_DELAYS_S)))))
    clock, blur_mm = frames.clock, BLUR_MM * np.sqrt(body.size)

    def image(weights: np.ndarray) -> Image:
        return frames.smooth(frames.image(weights) * ~body.injection_site, blur_mm)

    def noise(weights: np.ndarray) -> Image:
        return frames.smoothed_sd(frames.image_variance(weights), blur_mm)

    first_pass, middle, late = body.first_pass(frames), body.uptake(frames), clock.average(clock.end_s[-1] / 2, np.inf)
    per_blood = first_pass / (first_pass @ blood.curve)
    to_uptake = coefficient_weights(clock, curves, body.arrival_s + UPTAKE_UNTIL_S)
    uptake, uptake_sd = image(to_uptake), noise(to_uptake)
    # An early pelvis is a hot spot in the uptake, and the rest of its kidney would fall below the outline's level.
    to_early = coefficient_weights(clock, curves, body.arrival_s + BEFORE_PELVIS_S)
    uptake = np.minimum(uptake, image(to_early) + 2.5 * noise(to_early))
    vascular = image(per_blood * (middle @ blood.curve) / (middle @ blood.accumulated))
    retained = image((late - per_blood * (late @ blood.curve)) / (late @ blood.accumulated))
    if liver is None:
        liver = _middle_of_liver(frames, body, uptake, uptake_sd)

    drained = blood.per_frame(running_total(delayed(blood.inflow, USUAL_TRANSIT_S[1])), USUAL_TRANSIT_S[0])
    others = [*blood.pools, frames.curve(body.tissue), frames.curve(liver)]
    to_transit = coefficient_weights(clock, [blood.accumulated - drained, *others], body.arrival_s + 1200)
    transit, excess = _above_tissue(image(to_transit), body), _above_tissue(uptake, body)
    # Uptake is renal if the liver cannot hold it all, or if it leaves again within minutes.
    beyond_liver = excess - _hepatic_uptake(uptake, (vascular, retained), liver, body)
    renal = np.maximum(beyond_liver, np.minimum(transit, excess + 2 * uptake_sd))
    return Evidence(vascular, uptake, retained, renal, uptake_sd, liver)


def restricted(evidence: Evidence, parenchyma: Image) -> Evidence:
    """The evidence, with no renal uptake except where an image of the parenchyma is bright."""
    return replace(evidence, renal=evidence.renal * (parenchyma > LEAST_SHARE * parenchyma.max()))


def _above_tissue(image: Image, body: Body) -> Image:
    return image - np.median(image[body.tissue])


def _middle_of_liver(frames: Frames, body: Body, uptake: Image, uptake_sd: Image) -> Mask:
    """The broad organ that is bright early and late and has the most uptake, clear of any kidney, on either side.

    Where the liver takes up nothing this may be another blood pool, which does no harm.
    """
    core_mm = LIVER_CORE_MM * body.size
    broad = frames.opened(uptake, core_mm)
    narrow = uptake - broad > np.maximum(4 * uptake_sd, 0.5 * _above_tissue(broad, body))
    allowed = body.usable & (frames.distance_mm(narrow) > 12 * body.size)
    early, late = (
        frames.opened(frames.smooth(frames.mean_image(from_s, to_s), BLUR_MM), core_mm).clip(0)
        for from_s, to_s in ((body.arrival_s + 60, body.arrival_s + 150), (frames.clock.end_s[-1] / 2, np.inf))
    )
    brightness = np.minimum(early * np.median(late[body.trunk]), late * np.median(early[body.trunk]))
    excess = _above_tissue(broad, body).clip(0)
    preference = 1 + excess / (excess[allowed].max(initial=0) + 3 * np.median(uptake_sd[body.trunk]) + 1e-30)
    return brightest(brightness * preference, allowed, LIVER_AREA_MM2 * body.size**2 / frames.pixel_mm.prod())


def _hepatic_uptake(uptake: Image, limits: tuple[Image, ...], liver: Mask, body: Body) -> Image:
    """The most uptake that could be the liver's, given how much blood and how much late activity a pixel has."""
    if not liver.any():
        return np.zeros(liver.shape)
    in_liver = max(_above_tissue(uptake, body)[liver].mean(), 0)
    images = [_above_tissue(image, body) for image in limits]
    thickness = [image / image[liver].mean() for image in images if image[liver].mean() > 0]
    return in_liver * np.min(thickness, axis=0).clip(0, 1.5) if thickness else np.zeros(liver.shape)


def find_kidneys(
    frames: Frames, body: Body, evidence: Evidence, boxes: dict[str, Mask], strictly: bool
) -> dict[str, Mask]:
    """A region for the best kidney on each side that has one. A side with a box is searched only there.

    Searching `strictly`, a candidate gains nothing by lying opposite a kidney.
    """
    contrast = evidence.renal - frames.opened(evidence.renal, WIDER_THAN_KIDNEY_MM * body.size).clip(0)
    free = body.usable & ~union(frames.shape, list(boxes.values()))
    halves = {"left": free & (body.rightwards_mm < 0), "right": free & (body.rightwards_mm >= 0)} | boxes
    untried = (evidence.renal == ndimage.maximum_filter(evidence.renal, 3)) & (contrast > 0)
    untried &= halves["left"] | halves["right"]
    # A pelvis that fills early is a hot spot, beside which the rest of its kidney would fall below the outline's level.
    ceiling = PEAK_OVER_CORE * frames.opened(evidence.renal, KIDNEY_CORE_MM * body.size).clip(0) + 5 * evidence.sd
    levelled = np.minimum(evidence.renal, ceiling)
    found: dict[str, Mask] = {}
    strongest, taken = 0.0, np.zeros(frames.shape, bool)
    for _ in range(MOST_CANDIDATES):
        if not untried.any():
            break
        peak = peak_of(contrast, untried)
        side = "left" if halves["left"][peak] else "right"
        straddles = side not in boxes and abs(body.rightwards_mm[peak]) < 30 * body.size
        outline = outline_at(frames, body, levelled, peak, (free if straddles else halves[side]) & ~taken)
        untried &= ~outline
        untried[peak] = False
        row_mm, rightwards_mm = _place_mm(frames, body, outline)
        other_row_mm, other_rightwards_mm = _place_mm(frames, body, taken) if found else (np.inf, np.inf)
        if np.hypot(row_mm - other_row_mm, rightwards_mm - other_rightwards_mm) < NEAREST_CENTRES_MM:
            continue
        is_opposite = np.hypot(row_mm - other_row_mm, (rightwards_mm + other_rightwards_mm) / 1.5) < OPPOSITE_WITHIN_MM
        needed = SIGNIFICANCE_OPPOSITE if (is_opposite and not strictly) or side in boxes else LEAST_SIGNIFICANCE
        if needed == LEAST_SIGNIFICANCE and _fades(frames, body, outline):
            continue
        strength = _renal_strength(frames, body, evidence, outline, needed)
        if strength > LEAST_SHARE * strongest:
            found[side], strongest = outline, max(strongest, strength)
            taken |= frames.distance_mm(outline) <= MARGIN_MM * body.size
            untried &= ~halves[side] & ~taken
    return with_margins(frames, body, found, boxes)


def _fades(frames: Frames, body: Body, outline: Mask) -> bool:
    """Whether a region dims in the uptake phase, as a blood pool does. This holds even if the blood curve is wrong."""
    around = surroundings(frames, body, outline)
    contrast = frames.curve(outline / outline.sum() - around / around.sum())
    sooner, later = (frames.clock.average(*(body.arrival_s + np.array(s))) @ contrast for s in ((40, 80), (110, 190)))
    return bool(later < sooner)


def _place_mm(frames: Frames, body: Body, region: Mask) -> tuple[float, float]:
    """Down the frame and towards the patient's right, as in an adult."""
    return frames.centre_mm(region)[0] / body.size, body.rightwards_mm[region].mean() / body.size


def _renal_strength(frames: Frames, body: Body, evidence: Evidence, outline: Mask, needed: float) -> float:
    """A candidate's uptake above its surroundings, or zero if it does not look and behave as a kidney does."""
    around = surroundings(frames, body, outline)
    blood, uptake, late, renal = (
        image[outline].mean() - np.median(image[around])
        for image in (evidence.blood, evidence.uptake, evidence.late, evidence.renal)
    )
    unevenness = np.quantile(evidence.renal[around], 0.75) - np.median(evidence.renal[around])
    structure = np.sqrt(max(unevenness**2 - (0.67 * evidence.sd[around].mean()) ** 2, 0))  # less what noise gives
    area_mm2 = outline.sum() * frames.pixel_mm.prod()
    independent_samples = max(area_mm2 / (4 * np.pi * BLUR_MM**2 * body.size), 1)
    significance = (renal - unevenness) * np.sqrt(independent_samples) / max(evidence.sd[outline].mean(), 1e-30)
    is_large = area_mm2 > LARGEST_MM2 * body.size**2 + BLURRED_RIM_MM2 * body.size
    is_shaped = not is_large and not touches_edge(outline & (evidence.renal > 0.75 * evidence.renal[outline].max()))
    stands_out = significance > (needed if is_shaped else BEYOND_DOUBT) and renal > 3 * structure
    broad = frames.opened(evidence.renal, LIVER_CORE_MM * body.size)[outline].mean() - np.median(evidence.renal[around])
    is_liver = broad > 0.7 * renal or (is_large and 4 * (outline & evidence.liver).sum() > evidence.liver.sum())
    # What holds more than it took up was filled from elsewhere: a bladder, a ureter or a gall bladder.
    takes_up = renal > LEAST_UPTAKE_OVER_BLOOD * blood and late < 2 * uptake and renal < 1.7 * uptake
    return float(renal * outline.sum()) if stands_out and takes_up and not is_liver else 0.0
