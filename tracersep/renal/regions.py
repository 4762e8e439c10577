"""Every region of a renogram: found automatically, unless the user has drawn it or named its factor."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.renal.blood import Blood
from tracersep.renal.body import Body, blood_curve, find_bladder, find_blood_pool
from tracersep.renal.frames import Frames, Image, part_at, peak_of
from tracersep.renal.result import SIDES, Mask
from tracersep.renal.search import Evidence, find_kidneys, gather_evidence, restricted

RING_WIDTH_MM = 18.0
PELVIS_LEVEL = 0.4
PELVIS_FILLS_S = (180.0, 600.0)
NAMED_LEVEL = 0.4
"""A region that comes from factors holds the pixels above this share of their brightest."""


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Regions by their names in `REGION_NAMES`, with the blood curve and the images from which they were found."""

    body: Body
    regions: dict[str, Mask]
    blood: Blood
    evidence: Evidence

    @property
    def sides(self) -> tuple[str, ...]:
        """Those that have a kidney."""
        return tuple(side for side in SIDES if f"{side} kidney" in self.regions)

    @property
    def kidneys(self) -> Mask:
        return _union(self.body.trunk.shape, [self.regions[f"{side} kidney"] for side in self.sides])


def find_anatomy(
    frames: Frames, body: Body, given: dict[str, Mask], boxes: dict[str, Mask], named: dict[str, Image]
) -> Anatomy:
    """Find the regions that are not `given`.

    `named` holds, for each name that the user gave to a factor or took from one, the sum of the images that now bear it.
    """
    shown = {name: frames.smooth(image, 6) for name, image in named.items()}
    masks = {name: image > NAMED_LEVEL * image.max() for name, image in shown.items()}
    heart = given.get("heart", masks.get("blood"))
    if heart is None or not heart.any():
        heart = find_blood_pool(frames, body)
    blood = Blood(frames.clock, blood_curve(frames, body, heart))
    evidence = gather_evidence(frames, body, blood, masks.get("liver"))
    if "parenchyma" in shown:
        evidence = restricted(evidence, shown["parenchyma"])

    kidneys = find_kidneys(frames, body, evidence, boxes)
    for side in SIDES:
        if f"{side} kidney" in given:
            kidneys[side] = given[f"{side} kidney"]
    kidneys = {side: mask for side, mask in kidneys.items() if mask.any()}
    regions = {"heart": heart, "injection site": body.injection_site}
    for side, kidney in kidneys.items():
        others = _union(frames.shape, [mask for other, mask in kidneys.items() if other != side])
        pelvis = given.get(f"{side} pelvis")
        if pelvis is None:
            pelvis = _pelvis(frames, body, kidney, shown.get("pelvis")) & ~others
        if f"{side} kidney" not in given:
            kidney = kidney | ((frames.distance_mm(pelvis) <= 6) & ~others)
        cortex = kidney & (frames.distance_mm(pelvis) > 6 * body.size)
        regions[f"{side} kidney"], regions[f"{side} pelvis"] = kidney, pelvis
        regions[f"{side} parenchyma"] = given.get(f"{side} parenchyma", cortex if cortex.any() else kidney)

    both = _union(frames.shape, [regions[f"{side} kidney"] for side in kidneys])
    regions["bladder"] = given.get("bladder", masks.get("bladder", find_bladder(frames, body, both)))
    clear = body.usable & ~both & (frames.distance_mm(regions["bladder"]) > 15)
    for side in kidneys:
        regions[f"{side} background"] = given.get(f"{side} background", _ring(frames, regions[f"{side} kidney"], clear))
    return Anatomy(body, {name: mask for name, mask in regions.items() if mask.any()}, blood, evidence)


def background_weights(frames: Frames, region: Mask, background: Mask | None) -> Image:
    """Weights on the background's pixels whose sum estimates the background under a region.

    Each pixel of the region takes the mean of the background's, weighted by the inverse square of their distance. Inside
    a ring that is the smoothest surface which meets the ring, so a liver over one pole counts under that pole.
    """
    weights = np.zeros(frames.shape)
    if background is not None and region.any():
        inside = np.argwhere(region)
        stride = max(len(inside) // 400, 1)
        offsets_mm = (inside[::stride, None] - np.argwhere(background)) * frames.pixel_mm
        nearness = 1 / (np.einsum("ijk,ijk->ij", offsets_mm, offsets_mm) + frames.pixel_mm.prod())
        weights[background] = (nearness / nearness.sum(axis=1, keepdims=True)).mean(axis=0) * len(inside)
    return weights


def _ring(frames: Frames, kidney: Mask, clear: Mask) -> Mask:
    return clear & (frames.distance_mm(kidney) <= RING_WIDTH_MM)


def _pelvis(frames: Frames, body: Body, kidney: Mask, named: Image | None) -> Mask:
    """Where, towards the hilum, there is more tracer after the uptake phase than the parenchyma's shape explains."""
    near = frames.distance_mm(kidney) <= 12 * body.size
    rows_mm, columns_mm = frames.coordinates_mm
    excess = named
    if excess is None:
        blur_mm = 6 * np.sqrt(body.size)
        filled = frames.smooth(frames.mean_image(*(body.arrival_s + np.array(PELVIS_FILLS_S))), blur_mm)
        shape = frames.smooth(frames.mean_image(body.arrival_s + 60, body.arrival_s + 130), blur_mm)
        vascular = frames.smooth(frames.image(body.first_pass(frames)), blur_mm)
        excess = _unexplained(filled, [shape, vascular, rows_mm, columns_mm, np.ones(frames.shape)], near)
    row_mm, column_mm = frames.centre_mm(kidney)
    spread_mm = np.sqrt(kidney.sum() * frames.pixel_mm.prod()) / 3.5
    midline_mm = columns_mm[0, np.abs(body.rightwards_mm[0]).argmin()]
    hilum_mm = column_mm + np.sign(midline_mm - column_mm) * spread_mm / 2
    prior = np.exp(-((rows_mm - row_mm) ** 2 + (columns_mm - hilum_mm) ** 2) / (2 * spread_mm**2))
    peak = peak_of(excess * prior, near)
    return part_at(near & (prior > 0.1) & (excess > PELVIS_LEVEL * abs(excess[peak])), peak)


def _unexplained(image: Image, others: list[Image], within: Mask) -> Image:
    design: NDArray = np.array(others)
    coefficients = np.linalg.lstsq(design[:, within].T, image[within])[0]
    return image - np.tensordot(coefficients, design, axes=1)


def _union(shape: tuple[int, ...], masks: list[Mask]) -> Mask:
    return np.any([np.zeros(shape, bool), *masks], axis=0)
