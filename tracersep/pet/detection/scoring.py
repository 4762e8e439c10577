"""The site of a focus, and one score for how much it looks like disease.

Every level is a multiple of the patient's own blood pool, so the scan's units do not matter.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tracersep.pet.anatomy.coarse import directions
from tracersep.pet.anatomy.lungs import CLEAR_OF_ORGANS, EVENLY_COLD
from tracersep.pet.anatomy.sites import FLOOR_IN_LUNG, Site
from tracersep.pet.detection.foci import EVEN, RIM, Finder
from tracersep.pet.detection.focus import Focus
from tracersep.pet.grids import dilate, voxel_at
from tracersep.volume import Volume

SUSPICIOUS, LISTED = 1.0, 0.7
"""The saliences from which a focus counts as disease, and from which it is worth a row."""
SPOT_MM, FOOT_MM = 11.0, 9.0
"""A spot's blur ends this far from its summit; and its background is read just inside that, at its foot."""
HIGH = 0.9
"""A background is this quantile of the readings round a focus, so that vessels and edges do not count."""
WARM_LUNG = 0.45
TEXTURE, NOISE_PEAKS = 0.68, 12.0
"""The highest bumps of normal tissue: as a share of its uptake, and as a multiple of the scan's median noise."""
SPOT_TEXTURE = 0.3
"""Normal tissue has wide bumps, but no sharp ones: between a spot's summit and its foot, this share of them shows."""
END_NOISE = 2.5
"""A scan's first and last slices are this many times noisier, since few lines of response cross them."""
OVOID = 1.5
"""Lesions are seldom longer than this multiple of their width."""
URINE_MM, URETER_MM = 14.0, 20.0
"""With its blur, a drop of urine is no wider than the first, and a ureter than the second."""
LUMP = (2.0, 2.7)
"""A lesion on an organ is this many times what lies round it. A heart's apex can pass the first."""
LEAST_IN_LUNG = 0.35
"""The share of a lesion that lies in the fitted lung, given that it may invade the wall and that the fit is rough."""
NODULE_ML, NODE_ML, MASS_ML = 3.0, 12.0, 24.0
"""With their blur, the extents of a nodule, of an enlarged lymph node, and the least of a mass."""
CAP_ML = 1.0
"""A lesion of 15 mm on an organ leaves about this much when the organ is subtracted. Noise leaves less."""
QUIET, MOTTLED, BUSY, BOWEL, MOUTH = 0.22, 0.5, 1.0, 1.6, 3.3
SUBTRACTED = (Site.HEART, Site.BRAIN, Site.BLADDER)
ORGANS = (*SUBTRACTED, Site.KIDNEY)
BEYOND_ORGAN = 1.5
"""What is left of an organ's own uptake can reach nearly this salience, so a focus there counts only from it."""
EDGE_ERROR, HALO = 0.5, 0.02
"""A bladder leaves up to this share of what was subtracted at its edge, and a halo of this share of its uptake."""
OUTSHINING = 1.6
"""A normal part of a heart's wall seldom has this multiple of the wall's level."""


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
    tag: str | None = "metastasis"


PRIORS = {
    Site.LUNG: Prior("lung", QUIET),
    Site.HILUM: Prior("hilum", BUSY, tag="node"),
    Site.LUNG_EDGE: Prior("mediastinum", BUSY, tag="node"),
    Site.MEDIASTINUM: Prior("mediastinum", BUSY, tag="node"),
    Site.NECK: Prior("neck", BUSY, tag="node"),
    Site.CHEST_WALL: Prior("chest wall", BUSY),
    Site.ABDOMINAL_WALL: Prior("abdominal wall", BUSY),
    Site.LIMB: Prior("limb", BOWEL),
    Site.UNKNOWN: Prior("unknown", LISTED * BUSY),
    Site.TRUNK: Prior("unknown", LISTED * BUSY),
    Site.BONE: Prior("bone", BOWEL, "marrow"),
    Site.LIVER: Prior("liver", MOTTLED, "liver"),
    Site.SPLEEN: Prior("spleen", MOTTLED, "spleen"),
    Site.ABDOMEN: Prior("abdomen", BOWEL, "bowel"),
    Site.PELVIS: Prior("pelvis", BOWEL, "bowel"),
    Site.RETROPERITONEUM: Prior("posterior abdomen", (BUSY + BOWEL) / 2, "bowel"),  # the stomach reaches here
    Site.URETER: Prior("posterior abdomen", BOWEL, "ureter"),
    Site.HEAD: Prior("head and neck", MOUTH, "mouth and throat", None),
    Site.THROAT: Prior("throat", MOUTH, "mouth and throat", None),
    Site.HEART: Prior("heart", BOWEL, "heart"),
    Site.BRAIN: Prior("brain", BOWEL, "brain"),
    Site.KIDNEY: Prior("kidney", BOWEL, "kidney"),
    Site.BLADDER: Prior("bladder", BOWEL, "bladder"),
    Site.FOREARM: Prior("limb", np.inf, "injection site"),
}


@dataclass(frozen=True, eq=False)
class Finding:
    """A focus, judged.

    Attributes
    ----------
    height
        Its peak, without the hottest spot of a mass. It is 0 for the cut end of a slope.
    weight
        From 0 to 1: how far its shape and place allow it to be a lesion.
    background, typical, noise
        A high quantile of the uptake round it, the median of that, and the scan's noise.
    texture_share
        The share of the tissue's texture that shows over the distance at which the background was read.
    is_hilar
        Whether much of it lies at a hilum, though its site may be the lung.
    is_by_organ
        Whether it touches an organ that was subtracted.
    proof
        The salience that it takes to count. Short of that, it is no more than nearly suspicious.
    mimic
        The normal uptake whose pattern it is part of, if any. It then never counts.
    residue
        How much of its height may be left from the bladder. It adds to the site's clutter.
    outshines
        Whether it is far hotter than the heart's wall. It is then shown, however little the subtraction left of it.
    """

    focus: Focus
    site: Site
    height: float
    weight: float = 0.0
    background: float = 0.0
    typical: float = 0.0
    texture_share: float = 1.0
    noise: float = 0.0
    is_hilar: bool = False
    is_by_organ: bool = False
    proof: float = SUSPICIOUS
    mimic: str = ""
    residue: float = 0.0
    outshines: bool = False

    @property
    def prior(self) -> Prior:
        return PRIORS[self.site]

    def salience_by(self, texture: float, noise_peaks: float) -> float:
        """Divide its weighted excess over its background by what is normal there, given these two parameters."""
        clutter = math.hypot(self.prior.clutter, self.residue)
        normal = _normal(clutter, self.typical, texture * self.texture_share, noise_peaks * self.noise)
        return float(self.weight * max(self.height - self.background, 0) / normal)

    @cached_property
    def salience(self) -> float:
        salience = max(self.salience_by(TEXTURE, NOISE_PEAKS), LISTED * self.outshines)
        return max(min(salience, 0.99 * SUSPICIOUS), 0 if self.mimic else salience / self.proof)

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
    def is_remnant(self) -> bool:
        """Whether it is only what the subtraction of an organ left behind. A click overrules the `residue`."""
        return self.is_by_organ and self.site in SUBTRACTED and replace(self, residue=0.0).is_normal

    @property
    def is_listed(self) -> bool:
        return self.salience >= LISTED or (self.is_normal and self.height - self.typical >= BOWEL)


def peaks_worth_judging(finder: Finder) -> NDArray[np.intp]:
    """List the summits that could be listed: as a spot, in the quietest site near them; or as prominent and hot."""
    anatomy, summits = finder.anatomy, finder.tree.summits
    heights, sites = finder.image.array.flat[summits], finder.sites.flat[summits]
    is_quiet = np.array([PRIORS[site].clutter <= MOTTLED for site in Site])[anatomy.sites.array]
    clutter = np.where(anatomy.on(finder.image, dilate(is_quiet, RIM)).flat[summits], QUIET, LISTED * BUSY)
    basins = np.flatnonzero(heights > (FLOOR_IN_LUNG + LISTED * clutter) * anatomy.blood)
    around = _opposite_means(finder.image, np.transpose(np.unravel_index(summits[basins], finder.sites.shape)), FOOT_MM)
    background, typical = np.quantile(around, (HIGH, 0.5), axis=-1) / anatomy.blood
    normal = _normal(clutter[basins], typical, TEXTURE * SPOT_TEXTURE, NOISE_PEAKS * finder.noise)
    is_spot = heights[basins] / anatomy.blood - background > LISTED * normal
    is_mass = heights > anatomy.ceilings()[sites] * np.where(sites == Site.LUNG, EVEN, 1)
    return np.union1d(basins[is_spot], np.intersect1d(np.flatnonzero(is_mass), finder.peaks()))


def _normal(clutter: float | NDArray, typical: float | NDArray, texture: float, noise: float) -> NDArray:
    """Give how far a site's clutter, the tissue's texture and noise together rise above a background."""
    return np.sqrt(clutter**2 + (texture * typical) ** 2 + noise**2 * typical)


def judge(focus: Focus, finder: Finder) -> Finding:
    """Give a focus its site and its salience."""
    height = _height(focus, finder) * (focus.stands_alone or focus.volume_ml > NODE_ML)
    background, typical, texture_share = _background(focus, finder, height)
    weights = (focus.block.array[focus.active] / focus.peak) ** 2
    shares = np.bincount(finder.sites[focus.box][focus.active], weights, len(Site)) / weights.sum()
    site, organs, is_slope = _site(focus, finder, shares, background), finder.organs[focus.box], False
    organ = Site(organs[dilate(focus.active, RIM)].max() if organs.any() else 0)
    is_beside = site not in ORGANS or (site == Site.BRAIN and not organs[focus.summit])
    if organ and is_beside and focus.volume_ml <= MASS_ML:
        is_slope, may_be_wall = _against_organ(focus, finder)
        site = organ if is_slope or may_be_wall else site
    weight = _form(focus, finder, site) * (not is_slope)
    if focus.index[0] in (0, len(finder.sites) - 1):
        weight /= END_NOISE
    is_hilar = bool(shares[Site.HILUM] > LEAST_IN_LUNG)
    proof = _proof(focus, finder, site)
    finding = Finding(
        focus, site, height, weight, background, typical, texture_share, finder.noise, is_hilar, bool(organ), proof
    )
    return _seen_with_organ(finding, finder) if organ == site else finding


def lesions_within(finding: Finding, finder: Finder) -> list[Finding]:
    """Judge the hot spots of a mass whose bulk passes for normal, such as a stomach with a node against it."""
    if finding.is_suspicious or finding.focus.volume_ml <= MASS_ML:
        return []
    return [spot for each in finder.hot_spots(finding.focus, MASS_ML) if (spot := judge(each, finder)).is_suspicious]


def _seen_with_organ(finding: Finding, finder: Finder) -> Finding:
    """Weigh a focus at the bladder or the heart against the uptake that was subtracted there."""
    focus, level = finding.focus, float(finder.anatomy.levels[finding.site])
    whole = float(finder.whole.array[focus.box][focus.summit])
    if finding.site == Site.BLADDER:
        residue = math.hypot(EDGE_ERROR * (whole - focus.peak), HALO * level)
        return replace(finding, residue=residue / finder.anatomy.blood)
    return replace(finding, outshines=finding.site == Site.HEART and finding.height > 0 and whole > OUTSHINING * level)


def _site(focus: Focus, finder: Finder, shares: NDArray, background: float) -> Site:
    """Give the site that holds most of a focus's uptake, or the lung if that holds a fair share.

    The fitted lung is rough, so a nodule just outside it is the lung's if its surroundings are as cold as lung.
    """
    root, site = shares[Site.HILUM] + shares[Site.LUNG_EDGE], Site(int(shares.argmax()))
    in_lung = shares[Site.LUNG] + root if focus.volume_ml > NODE_ML else shares[Site.LUNG] * (root < 0.5)
    if in_lung >= LEAST_IN_LUNG:
        is_cut = focus.box[0].start == 0 and focus.active[0].sum() > focus.active.sum(axis=(1, 2)).max() / 2
        return Site.LIVER if is_cut and focus.peak < CLEAR_OF_ORGANS * finder.anatomy.blood else Site.LUNG
    if site not in (Site.BONE, Site.LUNG_EDGE) and focus.volume_ml < NODULE_ML and background < EVENLY_COLD:
        return Site.LUNG if (finder.sites[focus.box][focus.rim] == Site.LUNG).any() else site
    is_ball = focus.elongation < OVOID and focus.axes_mm[0] > URINE_MM
    if site == Site.URETER and (is_ball or focus.axes_mm[0] > URETER_MM):
        return Site.RETROPERITONEUM
    return site


def _height(focus: Focus, finder: Finder) -> float:
    """Give a spot's peak; or a mass's high uptake, away from what the subtraction of an organ may have left."""
    if focus.volume_ml <= MASS_ML:
        return focus.peak / finder.anatomy.blood
    clear = focus.active & ~dilate(finder.subtracted[focus.box], RIM)
    return float(np.quantile(focus.block.array[clear if clear.any() else focus.active], HIGH)) / finder.anatomy.blood


def _form(focus: Focus, finder: Finder, site: Site) -> float:
    """Give how far a focus's size and shape allow it to be a lesion at its site, from 0 to 1."""
    width_mm, _, length_mm = focus.axes_mm
    if site in SUBTRACTED:  # of a lesion, subtraction leaves a cap; of the organ, specks and wide sheets
        return min(1, OVOID * max(width_mm, URETER_MM) / length_mm) ** 2 * min(focus.volume_ml / CAP_ML, 1)
    form = np.sqrt(min(1, OVOID / focus.elongation))
    if site == Site.KIDNEY and finder.anatomy.calyces[voxel_at(finder.anatomy.sites, focus.seed_ras)]:
        return form * (width_mm > URINE_MM) / 2
    is_thread = site in (Site.KIDNEY, Site.URETER) and width_mm <= URETER_MM and length_mm > 2 * width_mm
    return 0 if is_thread else form


def _proof(focus: Focus, finder: Finder, site: Site) -> float:
    """Give the salience from which a focus counts. None is enough for what may be urine, or a part of the heart."""
    if site not in (*ORGANS, Site.URETER):
        return SUSPICIOUS
    is_urine = site == Site.URETER or finder.anatomy.on(focus.block, finder.anatomy.calyces)[focus.active].any()
    return np.inf if site == Site.HEART or is_urine or focus.volume_ml < CAP_ML else BEYOND_ORGAN


def _against_organ(focus: Focus, finder: Finder) -> tuple[bool, bool]:
    """Tell whether a focus, seen with the organ that it touches, is a mere slope; and whether it may be its wall."""
    peak = finder.whole.array[focus.box][focus.summit]
    around = np.median(_opposite_means(finder.whole, focus.index, (focus.axes_mm[0] + SPOT_MM) / 2))
    return peak < LUMP[0] * around, CLEAR_OF_ORGANS * finder.anatomy.blood < peak < LUMP[1] * around


def _background(focus: Focus, finder: Finder, height: float) -> tuple[float, float, float]:
    """Read the uptake round a focus as a spot's and as a mass's, and keep the reading by which it stands out more.

    A mass's background is at least a warm lung's, which keeps out one that is no warmer than blood.

    Returns
    -------
    The `background`, `typical` and `texture_share` of a `Finding`.
    """
    foot = _opposite_means(finder.image, focus.index, FOOT_MM)
    rim = focus.block.array[focus.rim if focus.rim.any() else focus.active]
    spot, mass = (np.quantile(each, (HIGH, 0.5)) / finder.anatomy.blood for each in (foot, rim))
    return max(
        (spot[0], spot[1], SPOT_TEXTURE),
        (max(mass[0], FLOOR_IN_LUNG), max(mass[1], WARM_LUNG), 1.0),
        key=lambda each: float(
            (height - each[0]) / _normal(QUIET, each[1], TEXTURE * each[2], NOISE_PEAKS * finder.noise)
        ),
    )


_DIRECTIONS = directions(30)


def _opposite_means(image: Volume, summits: ArrayLike, distance_mm: float) -> NDArray:
    """Average opposite points round summits (..., 3), so that a spot on a slope is judged against that slope."""
    offsets, summits = max(distance_mm, FOOT_MM) * _DIRECTIONS / image.spacing_mm, np.expand_dims(summits, -2)
    points = np.moveaxis(np.array([summits + offsets, summits - offsets]), -1, 0)
    return ndimage.map_coordinates(image.array, points, order=1, mode="nearest").mean(axis=0)
