"""The site of a focus, and one score for how much it looks like disease.

Every level is a multiple of the patient's own blood pool, so the scan's units do not matter.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.pet.anatomy.coarse import directions
from tracersep.pet.anatomy.lungs import CLEAR_OF_ORGANS
from tracersep.pet.anatomy.sites import Site
from tracersep.pet.detection.foci import Finder, Focus, semi_axes_mm
from tracersep.pet.grids import fill_holes

SUSPICIOUS, LISTED = 1.0, 0.7
"""The saliences from which a focus counts as disease, and from which it is worth a row."""
SPOT_MM, BACKGROUND_QUANTILE = 11.0, 0.85
"""A spot's background is read this far off, beyond its blur. The quantile keeps vessels and edges from counting."""
COLDEST, COLDEST_RIM = 0.3, 0.6
"""Less than the first is an artefact of breathing. The second keeps out a mass that is no warmer than blood."""
NOISE_PEAKS = 14.0
"""The highest bumps of noise in a chest, as a multiple of its median size."""
END_NOISE = 2.5
"""A scan's first and last slices are this many times noisier, since few lines of response cross them."""
OVOID = 1.5
"""Lesions are seldom longer than this many times their width, as vessels, ureters and bowel are."""
URETER_MM = 20.0
"""With its blur, a ureter is no wider than this."""
LEAST_IN_LUNG = 0.35
"""The share of a lesion that lies in the fitted lung, given that it may invade the wall and that the fit is rough."""
NODE_ML = 12.0
"""The extent of an enlarged lymph node, blur included. A larger mass at the lung's root is the lung's."""
ROOT_MM = (20.0, 45.0)
"""Between these distances from the midline, the great vessels and the spine give way to clear lung."""
QUIET, BUSY, BOWEL, MOUTH = 0.9, 1.3, 1.8, 3.5


@dataclass(frozen=True)
class Prior:
    """What is known of a site.

    Attributes
    ----------
    clutter
        How far normal uptake rises there above its background. It is infinite where PET cannot show disease.
    normal
        The name of that uptake, if it has one.
    tag
        What a lesion there is to a lung cancer.
    """

    name: str
    clutter: float
    normal: str | None = None
    tag: str = "metastasis"


PRIORS = {
    Site.LUNG: Prior("lung", 0.35),
    Site.HILUM: Prior("hilum", BUSY, tag="node"),
    Site.LUNG_EDGE: Prior("mediastinum", BUSY, tag="node"),
    Site.MEDIASTINUM: Prior("mediastinum", BUSY, tag="node"),
    Site.NECK: Prior("neck", BUSY, tag="node"),
    Site.CHEST_WALL: Prior("chest wall", QUIET),
    Site.ABDOMINAL_WALL: Prior("abdominal wall", BUSY),
    Site.LIMB: Prior("limb", BOWEL),
    Site.UNKNOWN: Prior("unknown", QUIET),
    Site.TRUNK: Prior("unknown", QUIET),
    Site.BONE: Prior("bone", BOWEL, "marrow"),
    Site.LIVER: Prior("liver", QUIET, "liver"),
    Site.SPLEEN: Prior("spleen", QUIET, "spleen"),
    Site.ABDOMEN: Prior("abdomen", BOWEL, "bowel"),
    Site.PELVIS: Prior("pelvis", BOWEL, "bowel"),
    Site.RETROPERITONEUM: Prior("posterior abdomen", BUSY, "bowel"),
    Site.URETER: Prior("posterior abdomen", np.inf, "ureter"),
    Site.HEAD: Prior("head and neck", MOUTH, "mouth and throat"),
    Site.THROAT: Prior("throat", MOUTH, "mouth and throat"),
    Site.HEART: Prior("heart", np.inf, "heart"),
    Site.BRAIN: Prior("brain", np.inf, "brain"),
    Site.KIDNEY: Prior("kidney", np.inf, "kidney"),
    Site.BLADDER: Prior("bladder", np.inf, "bladder"),
    Site.FOREARM: Prior("limb", np.inf, "injection site"),
}


@dataclass(frozen=True, eq=False)
class Finding:
    """A focus, judged.

    Attributes
    ----------
    excess
        How far its peak rises above its background.
    salience
        That excess over what noise and normal uptake reach at its site, and lowered for an elongated shape.
    is_hilar
        Whether much of it lies at a hilum, though its site may be the lung.
    """

    focus: Focus
    site: Site
    excess: float
    salience: float
    is_hilar: bool = False

    @property
    def prior(self) -> Prior:
        return PRIORS[self.site]

    @property
    def score(self) -> float:
        """The salience on a scale from 0 to 1, on which a focus is suspicious from a half. It is no probability."""
        return self.salience**4 / (1 + self.salience**4)

    @property
    def is_suspicious(self) -> bool:
        return self.salience >= SUSPICIOUS

    @property
    def is_normal(self) -> bool:
        return self.salience < LISTED and self.prior.normal is not None

    @property
    def is_listed(self) -> bool:
        return self.salience >= LISTED or (self.is_normal and self.excess >= BUSY)


def peaks_worth_judging(finder: Finder) -> NDArray[np.intp]:
    """List the peaks that rise far enough above the floor to be listed, allowing for a background under it."""
    basins = finder.peaks()
    summits = finder.tree.summits[basins]
    least = np.array([min(LISTED * PRIORS[site].clutter, BUSY) for site in Site])[finder.sites.flat[summits]]
    rises = (finder.image.array.flat[summits] - finder.floor.flat[summits]) / finder.anatomy.blood
    return basins[rises > least - COLDEST]


def judge(focus: Focus, finder: Finder) -> Finding:
    """Give a focus its site and its salience."""
    blood, spacing_mm = finder.anatomy.blood, focus.block.spacing_mm
    axes_mm = 2 * semi_axes_mm(np.array(np.nonzero(fill_holes(focus.active))) * spacing_mm[:, None], spacing_mm)
    roundness = min(1.0, OVOID * axes_mm[0] / axes_mm[2])
    weights = (focus.block.array[focus.active] / focus.peak) ** 2
    shares = np.bincount(finder.sites[focus.box][focus.active], weights, len(Site)) / weights.sum()
    site = _site(focus, shares, blood)
    if site == Site.URETER and (axes_mm[1] > URETER_MM or roundness == 1):
        site = Site.RETROPERITONEUM
    if focus.touches(finder.heart) > 0.5 and (roundness < 0.75 or not focus.stands_alone):
        site = Site.HEART  # a sheet or a slope that the fitted ventricle left out
    background = _background(focus, finder)
    excess = max(focus.peak / blood - background, 0) * (focus.stands_alone or focus.volume_ml > NODE_ML)
    shape = roundness ** (2 if PRIORS[site].normal in ("bowel", "marrow") else 0.5)
    clutter, is_hilar = PRIORS[site].clutter, bool(shares[Site.HILUM] > LEAST_IN_LUNG)
    if site == Site.LUNG and finder.anatomy.midline_mm is not None:
        clutter = np.interp(
            abs(focus.seed_ras[0] - finder.anatomy.midline_mm), ROOT_MM, (QUIET, QUIET if is_hilar else clutter)
        )
    normal = np.hypot(clutter, NOISE_PEAKS * finder.noise * np.sqrt(background))
    if focus.box[0].start + focus.summit[0] in (0, len(finder.sites) - 1):
        normal *= END_NOISE
    return Finding(focus, site, excess, float(shape * excess / normal), is_hilar)


def _site(focus: Focus, shares: NDArray, blood: float) -> Site:
    """Give the site that holds most of a focus's uptake, or the lung if that holds a fair share."""
    root = shares[Site.HILUM] + shares[Site.LUNG_EDGE]
    in_lung = shares[Site.LUNG] + root if focus.volume_ml > NODE_ML else shares[Site.LUNG] * (root < 0.5)
    if in_lung < LEAST_IN_LUNG:
        return Site(int(shares.argmax()))
    is_cut = focus.box[0].start == 0 and focus.active[0].sum() > focus.active.sum(axis=(1, 2)).max() / 2
    return Site.LIVER if is_cut and focus.peak < CLEAR_OF_ORGANS * blood else Site.LUNG


def _background(focus: Focus, finder: Finder) -> float:
    """Read the uptake round a focus, as a spot and as a mass, and take the lower.

    Opposite points are averaged, so that a spot on the slope between lung and mediastinum is judged against that slope.
    """
    summit = np.add(focus.summit, [side.start for side in focus.box])
    offsets = SPOT_MM * directions(30) / focus.block.spacing_mm
    points = np.moveaxis(summit + np.array([offsets, -offsets]), -1, 0)
    pairs = ndimage.map_coordinates(finder.image.array, points, order=1, mode="nearest").mean(axis=0)
    rim = focus.block.array[focus.rim if focus.rim.any() else focus.active]
    spot, mass = (np.quantile(each, BACKGROUND_QUANTILE) / finder.anatomy.blood for each in (pairs, rim))
    return float(min(max(spot, COLDEST), max(mass, COLDEST_RIM)))
