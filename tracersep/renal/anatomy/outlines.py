"""The outline of a kidney and of its pelvis, once it is known where the kidney is."""

import numpy as np
from scipy import ndimage

from tracersep.contour import part_at
from tracersep.renal.anatomy.body import Body
from tracersep.renal.kinetics.blood import Blood
from tracersep.renal.kinetics.transit import MODEL_ERROR, Transit
from tracersep.renal.preprocessing.frames import Frames, Image, peak_of
from tracersep.renal.result import Mask

OUTLINE_LEVEL = 0.3
REACH_MM = (115.0, 65.0)
"""No part of a kidney is farther from its brightest point, along the body and across it."""
MARGIN_MM = 9.0
"""Beyond the outline, so that the region holds the counts that the camera has spread."""
BLUR_MM = 6.0
PELVIS_LEVEL = 0.4
PELVIS_FILLS_S = (180.0, 600.0)
POOL_VARIATION = 0.3
BACKGROUND_VARIATION = 0.12
LIVER_VARIATION = 0.5
"""How much the blood, the tissue and the liver vary from place to place near a kidney."""


def outline_at(frames: Frames, body: Body, image: Image, peak: tuple[int, int], allowed: Mask) -> Mask:
    """Cut between a positive peak and its surroundings, and fill out dents to the ellipse of the same moments."""
    along, across = ((mm - mm[peak]) / reach for mm, reach in zip(frames.coordinates_mm, REACH_MM, strict=True))
    reach = allowed & (np.hypot(along, across) < body.size)
    outline = part_at(reach & (image >= image[peak] / 2), peak)
    for _ in range(2):
        top = min(np.quantile(image[outline], 0.8), image[peak])
        base = np.clip(np.median(image[surroundings(frames, body, outline)]), 0, 0.8 * top)
        outline = part_at(reach & (image >= base + OUTLINE_LEVEL * (top - base)), peak)
    pixels = np.argwhere(outline)
    offsets = np.moveaxis(np.indices(frames.shape), 0, -1) - pixels.mean(axis=0)
    moments = np.cov(pixels.T, bias=True) + np.eye(2) / 12
    ellipse = ((offsets @ np.linalg.inv(moments)) * offsets).sum(axis=-1) <= 4
    return ndimage.binary_fill_holes(outline | (ellipse & allowed))


def surroundings(frames: Frames, body: Body, outline: Mask) -> Mask:
    distance_mm = frames.distance_mm(outline)
    around = body.usable & (distance_mm > 8 * body.size) & (distance_mm <= 28 * body.size + frames.pixel_mm.max())
    return around if around.any() else body.tissue


def with_margins(frames: Frames, body: Body, outlines: dict[str, Mask], boxes: dict[str, Mask]) -> dict[str, Mask]:
    """Widen the outlines, by side. Where two would overlap, each keeps what is nearer to it."""
    distances_mm = {side: frames.distance_mm(outline) for side, outline in outlines.items()}
    nearest_mm = np.min(
        [np.full(frames.shape, MARGIN_MM * body.size + frames.pixel_mm.max() / 2), *distances_mm.values()], axis=0
    )
    regions = {side: (mm <= nearest_mm) & boxes.get(side, ~body.injection_site) for side, mm in distances_mm.items()}
    if len(regions) == 2:
        regions["left"] &= ~(regions["right"] & (body.rightwards_mm >= 0))
        regions["right"] &= ~regions["left"]
    return regions


def sharper_outline(frames: Frames, body: Body, blood: Blood, liver: Mask, kidney: Mask, transit: Transit) -> Mask:
    """Outline a kidney again, on the image that its own fitted curves give; empty if that shows nothing.

    The image is each pixel's amount of the parenchyma's curve, by generalised least squares beside the curves of
    pelvis, blood, tissue and liver. It is quieter than an image of the uptake phase, and has no hot pelvis.
    """
    count, around = len(transit.pelvis), surroundings(frames, body, kidney)
    own, beside, hepatic = (frames.curve(mask)[:count] / max(mask.sum(), 1) for mask in (kidney, around, liver))
    first_pass = body.first_pass(frames)[:count]
    pools = blood.pools[:, :count] * (first_pass @ own) / (first_pass @ blood.curve[:count])
    pelvis = 3 * transit.pelvis * transit.uptake / kidney.sum()
    others = np.vstack([POOL_VARIATION * pools, BACKGROUND_VARIATION * beside, LIVER_VARIATION * hepatic, pelvis])
    averaged_pixels = 4 * np.pi * BLUR_MM**2 / frames.pixel_mm.prod()
    noise = own.clip(own.max() / 20) * frames.rate_per_count[:count] / averaged_pixels + (MODEL_ERROR * own) ** 2
    weights = np.linalg.solve(np.diag(noise) + others.T @ others, transit.parenchyma)
    image = frames.smooth(frames.image(np.pad(weights, (0, len(frames.counts) - count))), BLUR_MM * np.sqrt(body.size))
    image -= np.median(image[around])
    peak = peak_of(image, kidney)
    if image[peak] <= 0:
        return np.zeros(frames.shape, bool)
    return outline_at(frames, body, image, peak, frames.distance_mm(kidney) < 15)


def find_pelvis(frames: Frames, body: Body, kidney: Mask, named: Image | None) -> Mask:
    """Where, towards the hilum, there is more tracer after uptake than the parenchyma's shape explains.

    `named`, the image of the factors that a user called pelvis, takes the place of that excess.
    """
    near = frames.distance_mm(kidney) <= 12 * body.size
    excess = _filling(frames, body, near) if named is None else named
    rows_mm, rightwards_mm = frames.coordinates_mm[0], body.rightwards_mm
    spread_mm = np.sqrt(kidney.sum() * frames.pixel_mm.prod()) / 3.5
    centre_mm = rightwards_mm[kidney].mean()
    from_hilum_mm = np.hypot(
        rows_mm - rows_mm[kidney].mean(), rightwards_mm - centre_mm + np.sign(centre_mm) * spread_mm / 2
    )
    prior = np.exp(-((from_hilum_mm / spread_mm) ** 2) / 2)
    peak = peak_of(excess * prior, near)
    return part_at(near & (prior > 0.1) & (excess > PELVIS_LEVEL * abs(excess[peak])), peak)


def _filling(frames: Frames, body: Body, near: Mask) -> Image:
    """An image of the minutes after uptake, less what earlier images and a sloping plane explain of it."""
    filled, *earlier = (
        frames.smooth(frames.mean_image(body.arrival_s + from_s, body.arrival_s + to_s), BLUR_MM * np.sqrt(body.size))
        for from_s, to_s in (PELVIS_FILLS_S, (60, 130), (0, 40))
    )
    design = np.array([*earlier, *frames.coordinates_mm, np.ones(frames.shape)])
    return filled - np.tensordot(np.linalg.lstsq(design[:, near].T, filled[near])[0], design, axes=1)
