"""The search of a whole scan: every focus of uptake, and what each one is."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from numpy.typing import ArrayLike
from scipy import ndimage

from tracersep.contour import trimmed
from tracersep.errors import InputError
from tracersep.pet.anatomy.lungs import CLEAR_OF_ORGANS
from tracersep.pet.anatomy.sites import Anatomy, Site, map_anatomy
from tracersep.pet.detection.foci import Finder
from tracersep.pet.detection.patterns import with_mimics
from tracersep.pet.detection.scoring import (
    MASS_ML,
    MOTTLED,
    ORGANS,
    PRIORS,
    Finding,
    judge,
    lesions_within,
    peaks_worth_judging,
)
from tracersep.pet.result import ACCEPTED, FAINT, MIMICS, NOT_ASSESSED, REJECTED, UNSURE
from tracersep.progress import Progress, part, silent
from tracersep.volume import Volume

SEARCHES = ("lungs", "body")
FDG = re.compile("fdg|deoxy.*glucose", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A focus of uptake.

    Attributes
    ----------
    seed_ras
        Its hottest place, in RAS millimetres.
    status
        "accepted": a lesion. "not assessed": suspicious, but outside the search. "rejected": normal, or too faint.
    reason
        Why, in words for the user.
    extent, avoid
        Rough boolean masks of it, and of the hot neighbours that its outline must not enter.
    site, score, tag
        As for a `Lesion`.
    """

    seed_ras: tuple[float, ...]
    status: str
    reason: str
    extent: Volume
    avoid: Volume
    site: str
    score: float
    tag: str | None = None

    @classmethod
    def of(
        cls, finding: Finding, anatomy: Anatomy, status: str, reason: str = "", tag: str | None = None
    ) -> "Candidate":
        """Describe a finding, which has been given a status."""
        focus, normal = finding.focus, finding.is_normal and status == REJECTED and finding.prior.normal
        site = normal or site_name(finding.site, focus.seed_ras, anatomy)
        seed_ras, avoid = tuple(focus.seed_ras.tolist()), focus.block.like(focus.neighbours)
        return cls(seed_ras, status, reason, trimmed(focus.extent), avoid, site, finding.score, tag)


@dataclass(frozen=True, eq=False)
class Survey:
    """What a look at the whole scan found.

    Attributes
    ----------
    candidates
        The accepted ones, those with most uptake first; then the others, most suspicious first and normal uptake last.
    """

    anatomy: Anatomy
    candidates: tuple[Candidate, ...]
    warnings: tuple[str, ...] = ()

    @property
    def lungs(self) -> Volume | None:
        """A coarse mask. None where they could not be placed: then to accept nothing is not to find them clear."""
        return self.anatomy.lungs

    @property
    def midline(self) -> float | None:
        """The R coordinate of the body's midline in millimetres, or None where the scan shows no chest."""
        return self.anatomy.midline_mm


@dataclass(eq=False)
class PreparedScan:
    """A PET, with its CT if it has one, that keeps its anatomy and its foci from one click or method to the next.

    Make a new one when either image changes.

    Examples
    --------
    >>> from tracersep.pet import delineate
    >>> from tracersep.phantoms.pet import pet_phantom
    >>> prepared = PreparedScan(pet_phantom(spread=True).scan)
    >>> [delineate(prepared, search=search).totals.count for search in ("lungs", "body")]
    [1, 3]
    """

    scan: Volume
    ct: Volume | None = None
    _findings: list[Finding] | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, scan: "Volume | PreparedScan", ct: Volume | None) -> "PreparedScan":
        """Prepare a scan, unless it has been prepared with this CT or no CT is given."""
        if isinstance(scan, Volume):
            return cls(scan, ct)
        return scan if ct is None or ct is scan.ct else cls(scan.scan, ct)

    @cached_property
    def anatomy(self) -> Anatomy:
        return map_anatomy(self.scan, self.ct)

    def findings(self, progress: Progress = silent) -> list[Finding]:
        """List the foci of the whole scan that are worth a row."""
        if self._findings is None:
            finder = Finder(self.anatomy, self.anatomy.sites.corners_ras())
            foci = finder.foci(peaks_worth_judging(finder), part(progress, 0.5, 1))
            judged = [judge(focus, finder) for focus in foci]
            spots = [spot for each in judged for spot in lesions_within(each, finder)]
            listed = [*(each for each in judged if each.is_listed), *spots]
            self._findings = _with_whole_organs(with_mimics(listed, finder), finder)
        return self._findings


def find_candidates(
    scan: Volume | PreparedScan, *, search: str = "lungs", ct: Volume | None = None, progress: Progress = silent
) -> Survey:
    """List the foci of uptake with their sites, and accept the suspicious ones in the lungs or in the whole body.

    Parameters
    ----------
    scan
        An attenuation-corrected whole-body scan or chest slab, in any units and stored in any orientation. Where it
        shows no chest, as in a limb or a tight crop, its foci are listed and none is accepted.
    search
        "lungs" or "body".
    ct
        A CT in Hounsfield units, on any grid in the scan's space.

    Examples
    --------
    >>> from tracersep.phantoms.pet import pet_phantom
    >>> survey = find_candidates(pet_phantom(superior_mm=(-140, 140)).scan)
    >>> [(each.site, each.status) for each in survey.candidates][:2]
    [('right lung', 'accepted'), ('heart', 'rejected')]
    """
    check_search(search)
    prepared = PreparedScan.of(scan, ct)
    scan, anatomy = prepared.scan, prepared.anatomy
    progress(0.3)
    warnings = [*anatomy.ct_warnings, *anatomy.warnings]
    if anatomy.has_hot_marrow:
        warnings.append(
            "The spine is hot throughout: reactive marrow, or widespread disease. In bone, only what is hotter than "
            "the spine is listed."
        )
    if scan.tracer and not FDG.search(scan.tracer):
        warnings.append(
            f"The tracer is {scan.tracer}, not FDG. The search relies on FDG's normal pattern: check every candidate."
        )
    findings = prepared.findings(progress)

    def is_accepted(finding: Finding) -> bool:
        is_searched = finding.site == Site.LUNG or (search == "body" and anatomy.midline_mm is not None)
        return finding.is_suspicious and is_searched

    lesions = sorted(filter(is_accepted, findings), key=lambda each: (each.site != Site.LUNG, -each.focus.total))
    candidates = []
    for each in lesions:
        tag = "node" if each.is_hilar else each.prior.tag
        if each is lesions[0] and each.site == Site.LUNG:
            tag = "primary"
        elif each is lesions[0] and tag == "metastasis" and each.focus.volume_ml > MASS_ML:
            tag = None  # with no lung cancer in sight, the largest mass may be another cancer
        reason = "in the lung" if each.site == Site.LUNG else "suspicious"
        candidates.append(Candidate.of(each, anatomy, ACCEPTED, reason, tag if search == "body" else None))
    for each in sorted(findings, key=lambda each: (each.is_normal, -each.salience, -each.height)):
        if not is_accepted(each):
            candidates.append(Candidate.of(each, anatomy, *verdict(each, anatomy)))
    return Survey(anatomy, tuple(candidates), tuple(warnings))


def site_name(site: Site, ras: ArrayLike, anatomy: Anatomy) -> str:
    """Name a site, with its side if it is a lung or a hilum."""
    side = anatomy.side_of(ras) if site in (Site.LUNG, Site.HILUM) else None
    return f"{side} {PRIORS[site].name}" if side else PRIORS[site].name


def check_search(search: str) -> None:
    """Refuse an unknown search."""
    if search not in SEARCHES:
        raise InputError(f"There is no search {search!r}. Choose one of: {', '.join(SEARCHES)}.")


def verdict(finding: Finding, anatomy: Anatomy) -> tuple[str, str]:
    """Give the status and the reason of a finding that is not accepted."""
    if finding.is_suspicious:
        return NOT_ASSESSED, "the lungs could not be placed" if anatomy.midline_mm is None else "outside the lungs"
    if finding.is_normal:
        return REJECTED, "the heart" if finding.site == Site.HEART else "normal uptake"
    if finding.mimic:
        return REJECTED, MIMICS[finding.mimic]
    return REJECTED, FAINT if finding.prior.clutter <= MOTTLED else UNSURE


def _with_whole_organs(findings: list[Finding], finder: Finder) -> list[Finding]:
    """Make one finding of the normal uptake of the heart, the brain, the bladder, each kidney and a hot marrow."""
    whole, blood = finder.whole, finder.anatomy.blood
    organs = finder.organs.copy()
    organs[finder.sites == Site.KIDNEY] = Site.KIDNEY
    if finder.anatomy.has_hot_marrow:
        organs[finder.sites == Site.BONE] = Site.BONE
    organs[whole.array < CLEAR_OF_ORGANS * blood] = 0
    others = [each for each in findings if not (each.is_normal and each.site in ORGANS)]
    for each in findings:
        organs[each.focus.box][each.focus.active] = each.site if each.is_normal and each.site in ORGANS else 0
    right = organs[..., round(whole.to_index([finder.anatomy.midline_mm or 0, 0, 0])[2]) :]
    right[right == Site.KIDNEY] = len(Site)
    for label, box in enumerate(ndimage.find_objects(organs), 1):
        if box:
            focus = finder.organ(organs[box] == label, box)
            others.append(Finding(focus, Site.KIDNEY if label == len(Site) else Site(label), focus.peak / blood))
    return others
