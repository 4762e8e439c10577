"""What can be found before the kidneys: the bolus, the trunk, the injection site and the blood."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from tracersep.contour import part_at
from tracersep.renal.preprocessing.frames import Frames, Image, brightest, peak_of
from tracersep.renal.result import Curve, Mask

FIRST_PASS_S = 40.0
"""From its arrival, the time in which the bolus has been through every organ."""
UPTAKE_S = (70.0, 150.0)
"""After the bolus: late enough for the kidneys to stand out, and too early for the bladder to."""
ADULT_WIDTH_MM = 310.0
ADULT_REGION_MM = 128.0
"""The length of an adult kidney's region, margin included."""
ADULT_OFFSET_MM = 65.0
"""From the midline to a kidney's centre."""
SIZE_RANGE = (0.35, 1.15)
FAINTEST_TISSUE = 0.004
"""Of the brightest organ. What is fainter is air."""
NARROWEST_CAMERA_MM = 350.0
TRUNK_OVER_CROP = 1.3
"""A narrower frame with no air in it was cropped round the kidneys, and the trunk is this much wider."""
HEART_AREA_MM2 = 4000.0
HEART_RADIUS_MM = 50.0
HEART_FROM_MIDLINE_MM = 70.0
HEART_TO_LOWER_POLE_MM = 300.0
"""A shorter frame round the kidneys holds no whole heart, and every scrap of blood pool in it is needed."""
TISSUE_OVER_HEART = 0.5
"""Heart and lungs take the place of about half the soft tissue that lies before the camera elsewhere."""


@dataclass(frozen=True, eq=False)
class Body:
    """The patient in the frames.

    Attributes
    ----------
    arrival_s
        When the bolus came into view.
    tissue
        The dim parts of the trunk, where no organ shows.
    size
        The trunk's width over an adult's. Lengths in this package are an adult's, and are multiplied by it.
    rightwards_mm
        Of each pixel, from the midline towards the patient's right.
    """

    arrival_s: float
    trunk: Mask
    tissue: Mask
    size: float
    rightwards_mm: Image
    injection_site: Mask

    @property
    def usable(self) -> Mask:
        return self.trunk & ~self.injection_site

    def first_pass(self, frames: Frames) -> Curve:
        """Weights that average the first pass of the bolus."""
        return frames.clock.average(0, self.arrival_s + FIRST_PASS_S)

    def uptake(self, frames: Frames) -> Curve:
        """Weights that average the time when only the parenchyma holds urine."""
        return frames.clock.average(self.arrival_s + UPTAKE_S[0], self.arrival_s + UPTAKE_S[1])


def find_body(frames: Frames, is_posterior: bool, injection_site: Mask | None = None) -> Body:
    """Time the bolus, and find the trunk, its midline and (unless it is given) the injection site."""
    arrival_s = frames.clock.arrival_s(frames.curve(np.ones(frames.shape)))
    trunk, middle = _trunk(frames, arrival_s)
    width_mm = trunk.any(axis=0).sum() * frames.pixel_mm[1]
    if trunk.all() and width_mm < NARROWEST_CAMERA_MM:
        width_mm *= TRUNK_OVER_CROP
    from_midline_mm = frames.coordinates_mm[1] - middle * frames.pixel_mm[1]
    size = float(np.clip(width_mm / ADULT_WIDTH_MM, *SIZE_RANGE))
    if injection_site is None:
        injection_site = _injection_site(frames, arrival_s, size, np.abs(from_midline_mm) > 0.39 * width_mm)
    brightness = frames.smooth(frames.mean_image(arrival_s, np.inf), 10)
    tissue = trunk & (brightness <= np.quantile(brightness[trunk], 0.4))
    return Body(arrival_s, trunk, tissue, size, from_midline_mm if is_posterior else -from_midline_mm, injection_site)


def sized_by_kidneys(frames: Frames, body: Body, kidneys: list[Mask]) -> Body:
    """With no flank in view the size was a guess. The same body, unless the kidneys show that to be far off."""
    if not kidneys or not body.trunk.any(axis=0).all():
        return body
    # A kidney may be shrunken, or outlined too tightly, and its place does not depend on that.
    length_mm = max(4 * frames.coordinates_mm[0][kidney].std() for kidney in kidneys)
    offset_mm = np.mean([abs(body.rightwards_mm[kidney].mean()) for kidney in kidneys])
    size = float(np.clip(max(length_mm / ADULT_REGION_MM, offset_mm / ADULT_OFFSET_MM), *SIZE_RANGE))
    return body if 0.85 < size / body.size < 1.25 else replace(body, size=size)


def find_blood_pool(frames: Frames, body: Body, kidneys: Mask) -> Mask:
    """Bright in the first pass, and falling most after it: the heart, or else the aorta or spleen."""
    early, mixed, later = (
        frames.smooth(frames.mean_image(body.arrival_s + from_s, body.arrival_s + to_s) * body.usable, 8 * body.size)
        for from_s, to_s in ((0, FIRST_PASS_S), (FIRST_PASS_S, 100), (100, 400))
    )
    early = np.minimum(early, 2 * mixed)  # the vein that brought the bolus is bright too, but only once
    allowed = body.usable & (frames.distance_mm(kidneys) > 15 * body.size) & (abs(body.rightwards_mm) < 120 * body.size)
    if not allowed.any():
        allowed = body.trunk
    steepest_fall = np.quantile((early / later.clip(1e-9))[allowed], 0.97)
    score = early - min(0.75 * steepest_fall, 1) * later
    if frames.shape[0] * frames.pixel_mm[0] > HEART_TO_LOWER_POLE_MM * body.size:
        # From behind, lungs and spleen are as bright as the heart, but farther from the midline.
        centrality = np.exp(-((body.rightwards_mm / (HEART_FROM_MIDLINE_MM * body.size)) ** 2) / 2)
        centre = peak_of(frames.smooth(score.clip(0) * allowed, 15 * body.size) * centrality, allowed)
        near = np.hypot(*(mm - mm[centre] for mm in frames.coordinates_mm)) <= HEART_RADIUS_MM * body.size
        score = np.where(near, score, score - np.ptp(score))
    return brightest(score, allowed, HEART_AREA_MM2 * body.size**2 / frames.pixel_mm.prod())


def blood_curve(frames: Frames, body: Body, heart: Mask) -> Curve:
    """The count rate of a blood pool, less that of the tissue over it."""
    pool = frames.curve(heart)
    overlying = TISSUE_OVER_HEART * frames.curve(body.tissue) * heart.sum() / body.tissue.sum()
    late = frames.clock.average(frames.clock.end_s[-1] / 2, np.inf)
    return pool - overlying * min(1, 0.6 * (late @ pool) / max(late @ overlying, 1e-9))


def find_bladder(frames: Frames, body: Body, kidneys: Mask) -> Mask:
    """The brightest thing near the midline, below the kidneys, that is empty during uptake and fills later."""
    early = frames.smooth(frames.image(body.uptake(frames)), 8)
    late = frames.smooth(frames.mean_image(body.arrival_s + 400, np.inf), 8)
    rows = np.arange(frames.shape[0])[:, None]
    below = rows > np.argwhere(kidneys)[:, 0].mean() if kidneys.any() else rows > frames.shape[0] / 2
    allowed = below & body.usable & (frames.distance_mm(kidneys) > 5) & (np.abs(body.rightwards_mm) < 70 * body.size)
    peak = peak_of(late - early, allowed & (np.abs(body.rightwards_mm) < 30 * body.size))
    bladder = part_at(allowed & (late - early > 0.3 * (late - early)[peak]), peak)
    fills = late[peak] > 2 * max(early[peak], np.median(late[body.trunk]))
    is_wide = bladder.any(axis=0).sum() * frames.pixel_mm[1] > 45 * body.size
    is_apart = bladder.any() and frames.distance_mm(kidneys)[peak] > 20 * body.size  # not a full pelvis's scatter
    return bladder & fills & is_wide & is_apart


def _injection_site(frames: Frames, arrival_s: float, size: float, flanks: Mask) -> Mask:
    """Narrow things that outshine every organ in the first pass: a vein beside the trunk, or a steady depot."""
    early, later, late = (
        frames.smooth(frames.mean_image(arrival_s + from_s, arrival_s + to_s), 4)
        for from_s, to_s in ((0, FIRST_PASS_S), UPTAKE_S, (400, 600))
    )
    organs = frames.opened(early, 32 * size)
    narrow = (early > 1.6 * organs) & (early > 0.4 * organs.max()) & (later < 1.6 * early)
    steady = (later > 0.7 * early) & (later < 1.2 * early) & (late > 0.6 * later) & (late < 1.05 * later)
    noise = frames.smoothed_sd(frames.image_variance(frames.clock.average(arrival_s, arrival_s + FIRST_PASS_S)), 4)
    hot = narrow & (early > 1.5 * organs.max() + 4 * noise)
    depot = frames.distance_mm(hot & steady & (early > 2.5 * organs)) <= 20
    site = ndimage.binary_propagation(hot & (flanks | depot), mask=narrow & (flanks | depot))
    return frames.distance_mm(site) <= 12


def _between_organs(frames: Frames, image: Image) -> float:
    """The level of the soft tissue, roughly: it fills the gaps in a box round the bright organs."""
    (box,) = ndimage.find_objects((frames.distance_mm(image >= image.max() / 10) <= 15).astype(np.uint8))
    inside = image[box]
    return float(np.quantile(inside[inside >= FAINTEST_TISSUE * image.max()], 0.2))


def _gains_outside(frames: Frames, arrival_s: float, columns: Mask) -> bool:
    """Whether something beside these columns brightens during uptake, as a kidney does."""
    sooner, later = (frames.mean_image(arrival_s + from_s, arrival_s + from_s + 80) for from_s in (FIRST_PASS_S, 160))
    gain = frames.opened(frames.smooth(later - sooner, 8), 20).max(axis=0)
    return bool(gain[~columns].max(initial=0) > gain.max() / 8)


def _trunk(frames: Frames, arrival_s: float) -> tuple[Mask, float]:
    """The widest run of columns that hold soft tissue, and the middle column of those that are thicker than an arm."""
    image = frames.opened(frames.smooth(frames.mean_image(arrival_s + FIRST_PASS_S, arrival_s + 240), 5), 40)
    everywhere = np.ones(frames.shape, bool), (frames.shape[1] - 1) / 2
    between = _between_organs(frames, image)
    widths = (image >= 0.3 * between).sum(axis=1)
    rows = widths >= 0.92 * np.quantile(widths[widths >= widths.max() / 2], 0.7)  # the trunk may taper at both ends
    profile = np.quantile(image[rows], 0.12, axis=0)
    tissue = np.quantile(profile[profile >= profile.max() / 5], 0.4)
    if profile.min() > 0.25 * min(tissue, between) and len(profile) * frames.pixel_mm[1] < NARROWEST_CAMERA_MM:
        return everywhere
    runs, _ = ndimage.label(profile >= 0.42 * tissue)
    columns = runs == np.bincount(runs, runs > 0).argmax()
    if tissue > 3 * between and _gains_outside(frames, arrival_s, columns):
        return everywhere  # the body is too faint to show, and those columns are the liver's
    thick = np.flatnonzero(columns & (profile >= 0.75 * np.quantile(profile[columns], 0.4)))
    return columns & (image >= 0.3 * tissue), (thick[0] + thick[-1]) / 2
