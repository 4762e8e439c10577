"""What can be found before the kidneys: the bolus, the trunk and the injection site."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tracersep.renal.preprocessing.frames import Frames, Image
from tracersep.renal.result import Mask

FIRST_PASS_S = 40.0
"""From its arrival, the time in which the bolus has been through every organ."""
UPTAKE_S = (70.0, 150.0)
"""After the bolus: late enough for the kidneys to stand out, and too early for the bladder to."""
ADULT_WIDTH_MM = 310.0
SIZE_RANGE = (0.35, 1.15)
FAINTEST_TISSUE = 0.004
"""Of the brightest organ. What is fainter is air."""
MIXING_S = (20.0, 70.0)
"""After the bolus: the vein has emptied, and no organ has yet taken up much."""
DEPOT_CONTRAST, HALO_MM = 6.0, 80.0
"""A depot under the skin outshines every organ by more than this, and its scatter the body for this far."""
NARROWEST_CAMERA_MM = 350.0
TRUNK_OVER_CROP = 1.3
"""A narrower frame with no air in it was cropped round the kidneys, and the trunk is this much wider."""


@dataclass(frozen=True, eq=False)
class Body:
    """The patient in the frames.

    Attributes
    ----------
    arrival_s
        When the bolus came into the trunk.
    size
        The trunk's width over an adult's. Lengths in this package are an adult's, and are multiplied by it.
    rightwards_mm
        Of each pixel, from the midline towards the patient's right.
    """

    arrival_s: float
    trunk: Mask
    size: float
    rightwards_mm: Image
    injection_site: Mask

    @property
    def usable(self) -> Mask:
        return self.trunk & ~self.injection_site


def find_body(frames: Frames, is_posterior: bool, injection_site: Mask | None = None) -> Body:
    """Time the bolus, and find the trunk, its midline and (unless it is given) the injection site."""
    arrival_s = frames.clock.arrival_s(frames.curve(np.ones(frames.shape)))
    halo = depot_halo(frames, frames.smooth(frames.mean_image(*np.add(arrival_s, MIXING_S)), 5))
    trunk, middle = _trunk(frames, arrival_s, halo)
    width_mm = trunk.any(axis=0).sum() * frames.pixel_mm[1]
    if trunk.all() and width_mm < NARROWEST_CAMERA_MM:
        width_mm *= TRUNK_OVER_CROP
    from_midline_mm = frames.coordinates_mm[1] - middle * frames.pixel_mm[1]
    size = float(np.clip(width_mm / ADULT_WIDTH_MM, *SIZE_RANGE))
    if injection_site is None:
        injection_site = _injection_site(frames, arrival_s, size, np.abs(from_midline_mm) > 0.39 * width_mm, halo)
    trunk_total = frames.curve(trunk & ~injection_site)
    arrival_s = frames.clock.arrival_s(trunk_total) if trunk_total.any() else arrival_s
    return Body(arrival_s, trunk, size, from_midline_mm if is_posterior else -from_midline_mm, injection_site)


def _injection_site(frames: Frames, arrival_s: float, size: float, flanks: Mask, halo: Mask) -> Mask:
    """Narrow things that outshine every organ in the first pass: a vein beside the trunk, or a steady depot."""
    early, later, late = (
        frames.smooth(frames.mean_image(arrival_s + from_s, arrival_s + to_s), 4)
        for from_s, to_s in ((0, FIRST_PASS_S), UPTAKE_S, (400, 600))
    )
    organs = frames.opened(early, 32 * size)
    narrow = (early > 1.6 * organs) & (early > 0.4 * organs.max()) & (later < 1.6 * early)
    steady = (later > 0.7 * early) & (later < 1.2 * early) & (late > 0.6 * later) & (late < 1.05 * later)
    hot = narrow & (early > 1.5 * organs.max())
    depot = frames.distance_mm(hot & steady) <= 20
    site = ndimage.binary_propagation(hot & (flanks | depot), mask=narrow & (flanks | depot))
    scatter = halo & (later < 1.3 * early)  # what it outweighs no longer seems to gain
    return (frames.distance_mm(site) <= 12) | ndimage.binary_propagation(site & scatter, mask=scatter)


def _between_organs(frames: Frames, image: Image) -> float:
    """Give the level of the soft tissue, roughly: it fills the gaps in a box round the bright organs."""
    (box,) = ndimage.find_objects((frames.distance_mm(image >= image.max() / 10) <= 15).astype(np.uint8))
    inside = image[box]
    return float(np.quantile(inside[inside >= FAINTEST_TISSUE * image.max()], 0.2))


def _gains_outside(frames: Frames, arrival_s: float, columns: Mask) -> bool:
    """Whether something beside these columns brightens during uptake, as a kidney does."""
    sooner, later = (frames.mean_image(arrival_s + from_s, arrival_s + from_s + 80) for from_s in (FIRST_PASS_S, 160))
    gain = frames.opened(frames.smooth(later - sooner, 8), 20).max(axis=0)
    return bool(gain[~columns].max(initial=0) > gain.max() / 3)


def depot_halo(frames: Frames, image: Image) -> Mask:
    """Find where the scatter from a depot of tracer under the skin outshines the body, in the image of mixing."""
    return frames.distance_mm(image > DEPOT_CONTRAST * frames.opened(image, 40).max()) < HALO_MM


def _broad_things(frames: Frames, image: Image, depot: Mask) -> Image:
    """Remove small bright things, and bridge the halo of scatter round a depot by the rows above and below it."""
    broad, halo = frames.opened(image, 40), depot.any(axis=1)
    if halo.any() and not halo.all():
        rows = np.arange(len(image))
        bridged = np.array([np.interp(rows, rows[~halo], column[~halo]) for column in broad.T]).T
        return np.minimum(broad, bridged)
    return broad


def _trunk(frames: Frames, arrival_s: float, halo: Mask) -> tuple[Mask, float]:
    """Give the widest run of columns that hold soft tissue, and the middle one of those thicker than an arm."""
    image = _broad_things(frames, frames.smooth(frames.mean_image(arrival_s + FIRST_PASS_S, arrival_s + 240), 5), halo)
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
