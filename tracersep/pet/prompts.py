"""The lesion that a user means: at a click, or inside a box or mask."""

import numpy as np
from numpy.typing import ArrayLike

from tracersep.errors import InputError
from tracersep.pet.anatomy.sites import Anatomy
from tracersep.pet.candidates import Candidate, verdict
from tracersep.pet.detection.foci import Finder
from tracersep.pet.detection.focus import Focus
from tracersep.pet.detection.scoring import Finding, judge, lesions_within
from tracersep.pet.grids import dilate, hottest, voxel_at
from tracersep.pet.result import ACCEPTED, REJECTED
from tracersep.progress import Progress, silent
from tracersep.volume import Volume

REACH_RAS_MM = np.array([120.0, 120.0, 170.0])
"""How far from a click a lesion is followed."""
SURROUND_MM = 45.0
"""A box or mask is seen with this much of its surroundings, to tell what reaches in from outside."""
CLICK_SLACK_MM, CORE_RADIUS_MM = 8.0, 35.0
"""How far a click may be from a lesion's edge: outside it, and in a cold core."""
LEAST_CONTRAST = 1.4
"""Noise in the liver or the blood pool reaches about this. A user may pick anything that stands out more."""
TIGHT_FILL = 0.3
"""A box or mask that one focus fills this far was drawn round it, however much of it is left outside."""


def describe_point(ras: ArrayLike) -> str:
    """Write a point as a user would give it."""
    return "({:.1f}, {:.1f}, {:.1f})".format(*np.asarray(ras, float))


def check_point(scan: Volume, ras: ArrayLike) -> None:
    """Refuse a point outside the scan."""
    index = scan.to_index(ras)
    if not np.all((index >= -0.5) & (index <= np.array(scan.array.shape) - 0.5)):
        raise InputError(f"The point {describe_point(ras)} is outside the scan. {describe_scan(scan)}")


def describe_scan(scan: Volume) -> str:
    """Say where the scan lies, and how to give places in it."""
    spans = zip("RAS", scan.corners_ras().T, strict=True)
    covered = ", ".join(f"{axis} {span.min():.0f} to {span.max():.0f}" for axis, span in spans)
    return f"It covers {covered} mm. Give RAS millimetres, as Slicer shows them; from LPS, negate the first two."


def candidate_at(anatomy: Anatomy, ras: ArrayLike) -> Candidate | None:
    """Find the focus at a click. None if the uptake there does not stand out."""
    for without_organs in (True, False):
        finder = Finder(anatomy, np.add(ras, [-REACH_RAS_MM, REACH_RAS_MM]), without_organs=without_organs)
        for radius_mm in (0, CLICK_SLACK_MM, CORE_RADIUS_MM):
            if (focus := _focus_near(finder, ras, radius_mm)) and not (finding := judge(focus, finder)).is_remnant:
                # Where no organ would explain the mass, it is a faint tumour with a hot spot.
                spots = lesions_within(finding, finder) if finding.prior.normal else []
                meant = next((spot for spot in spots if spot.focus.is_at(ras, 1e-3)), finding)
                return Candidate.of(meant, anatomy, ACCEPTED)
        if not finder.subtracted[finder.image.box_around(ras, CLICK_SLACK_MM)].any():
            break
    return None


def _focus_near(finder: Finder, ras: ArrayLike, radius_mm: float) -> Focus | None:
    """Find the focus at a click, starting from the hottest voxel this near to it."""
    box = finder.image.box_around(ras, radius_mm + 1e-3)
    near = finder.image.array[box]
    start = np.add(hottest(near), [side.start for side in box]) if near.size else voxel_at(finder.image, ras)
    basin = finder.tree.basin_of(int(np.ravel_multi_index(tuple(start), finder.sites.shape)))
    foci = [] if basin is None else finder.foci(finder.peaks_with(basin))
    clear = [focus for focus in foci if focus.contrast >= LEAST_CONTRAST]
    return next((focus for slack_mm in (1e-3, CLICK_SLACK_MM) for focus in clear if focus.is_at(ras, slack_mm)), None)


def candidates_within(anatomy: Anatomy, within: Volume, is_box: bool, progress: Progress = silent) -> list[Candidate]:
    """Find the foci whose peak is in an upright mask. That which it was drawn round is accepted, however faint."""
    corners = within.corners_ras()
    finder = Finder(anatomy, [corners.min(axis=0) - SURROUND_MM, corners.max(axis=0) + SURROUND_MM], within)
    is_on_organ = is_box and finder.organs[voxel_at(finder.image, corners.mean(axis=0))]
    if is_on_organ or finder.subtracted[finder.inside].mean() > TIGHT_FILL:
        finder = Finder(anatomy, finder.image.corners_ras(), within, without_organs=False)
    foci = [focus for focus in finder.foci(finder.peaks(), progress) if focus.contrast >= LEAST_CONTRAST]
    findings = [judge(focus, finder) for focus in foci if finder.inside[focus.box][focus.summit]]
    findings = [each for each in findings if not each.is_remnant]
    main = _drawn_round(findings, finder, within, is_box)

    candidates = [] if main is None else [Candidate.of(main, anatomy, ACCEPTED)]
    for each in sorted(findings, key=lambda each: -each.salience):
        if each is main or not each.is_listed:
            continue
        # A lesion often crosses the edge of a lung mask, but a box is drawn to hold its lesions.
        if finder.inside[each.focus.box][dilate(each.focus.active, 1)].mean() < (0.9 if is_box else 0.5):
            candidates.append(Candidate.of(each, anatomy, REJECTED, "reaches in from outside"))
        else:
            candidates.append(
                Candidate.of(each, anatomy, *((ACCEPTED, "") if each.is_suspicious else verdict(each, anatomy)))
            )
    return candidates


def _drawn_round(findings: list[Finding], finder: Finder, within: Volume, is_box: bool) -> Finding | None:
    """Pick the focus that fills a box or mask; or in a box the one at its centre, or else near it with most uptake."""
    shape = np.array(within.array.shape)
    for each in findings:
        if finder.inside[each.focus.box][each.focus.active].sum() > TIGHT_FILL * finder.inside.sum():
            return each

    def is_central(finding: Finding) -> bool:
        """Tell whether most of it is in the box, and that part lies well off the box's sides."""
        focus = finding.focus
        held = np.argwhere(focus.active & finder.inside[focus.box])
        offsets = (within.to_index(focus.block.to_ras(held.mean(axis=0))) + 0.5) / shape - 0.5
        return bool(is_box and 2 * len(held) > focus.active.sum() and np.all(np.abs(offsets) < 0.3))

    def claim(finding: Finding) -> tuple[bool, bool, float]:
        at_centre = finding.focus.is_at(within.to_ras((shape - 1) / 2), CLICK_SLACK_MM)
        return finding.is_suspicious, at_centre, finding.focus.total

    return max(filter(is_central, findings), key=claim, default=None)
