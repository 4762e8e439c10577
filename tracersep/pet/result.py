"""The lesions of one scan."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, count, starmap
from math import dist

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import Contour, on_grid, resample_mask, trimmed
from tracersep.pet.measures import Measures, measure
from tracersep.pet.outlining.outlines import Outline
from tracersep.pet.outlining.recipes import Recipe
from tracersep.pet.parameters import PetParameters
from tracersep.volume import Volume

ACCEPTED, REJECTED, NOT_ASSESSED = "accepted", "rejected", "not assessed"
FAINT, UNSURE = "too faint to tell from noise and normal uptake", "may be normal uptake at this site"
MIMICS = {name: f"may be {name}, by its pattern" for name in ("brown fat", "bowel", "marrow")}
"""The reasons of a rejected focus that is in doubt, and so is never folded away."""
TAGS = ("primary", "node", "metastasis")
UNKNOWN_SITE = "unknown"
NORMAL_SITES = (
    "brain",
    "heart",
    "liver",
    "spleen",
    "kidney",
    "ureter",
    "bladder",
    "bowel",
    "marrow",
    "injection site",
    "mouth and throat",
)
BESIDE_LUNGS = ("hilum", "mediastinum", "chest wall")


@dataclass(frozen=True, eq=False)
class Lesion:
    """One outlined focus.

    Attributes
    ----------
    label
        1.. over the accepted lesions of a result; the others are numbered after them.
    mask
        Boolean, on the scan's grid and cropped to the lesion.
    status, reason
        "accepted", "rejected" or "not assessed", and why.
    seed_ras
        A point in the lesion, from which `outline` finds it again.
    tag
        One of `TAGS`, set by a reviewer.
    outline
        The factorisation behind the mask, for another tau or component. None for a stored lesion.
    recipe
        What the outline was made from, for `rebuild_outline`. JSON can hold it.
    site
        Where it lies, such as "right lung" or "mediastinum". One of `NORMAL_SITES` names normal uptake.
    score
        How much it looks like disease, from 0 to 1. None where no search judged it.
    prompted
        Whether a user's point, box or region found it.
    doubts
        What to check, as phrases that follow "Lesion 2".
    name
        What the reviewer called it.
    is_moved
        It is `edited` only by another tau or component, and no voxel of it was painted.
    """

    label: int
    mask: Volume
    measures: Measures
    status: str = ACCEPTED
    reason: str = ""
    seed_ras: tuple[float, ...] = ()
    tag: str | None = None
    edited: bool = False
    outline: Outline | None = field(default=None, repr=False)
    recipe: Recipe | None = field(default=None, repr=False)
    site: str = UNKNOWN_SITE
    score: float | None = None
    prompted: bool = False
    doubts: tuple[str, ...] = ()
    name: str | None = None
    is_moved: bool = False

    @property
    def is_normal(self) -> bool:
        """Whether it is normal uptake which a list may fold away."""
        is_in_doubt = self.reason in (FAINT, UNSURE, *MIMICS.values())
        return self.status == REJECTED and self.site in NORMAL_SITES and not is_in_doubt

    def with_mask(self, scan: Volume, mask: Volume, *, edited: bool = True) -> "Lesion":
        """Give this lesion with another mask, from any grid, measured afresh."""
        mask = on_grid(mask, scan)
        measures = measure(scan, mask)
        measures = replace(measures, side=self.measures.side or measures.side)
        return replace(self, mask=mask, measures=measures, edited=edited, is_moved=False)


@dataclass(frozen=True)
class Totals:
    """Sums and extremes over the accepted lesions. `scope` says what was searched, such as "lung only".

    `dmax_mm` is the greatest distance between the centres of two lesions, and None for fewer than two.
    """

    scope: str
    count: int
    volume_ml: float
    active_volume_ml: float
    tlg: float
    max: float | None
    mean: float | None
    peak: float | None
    dmax_mm: float | None = None


def _totals(scope: str, measures: Sequence[Measures]) -> Totals:
    volume_ml = float(sum(each.volume_ml for each in measures))
    return Totals(
        scope=scope,
        count=len(measures),
        volume_ml=volume_ml,
        active_volume_ml=float(sum(each.active_volume_ml for each in measures)),
        tlg=float(sum(each.tlg for each in measures)),
        max=max((each.max for each in measures), default=None),
        mean=sum(each.mean * each.volume_ml for each in measures) / volume_ml if measures else None,
        peak=max((each.peak for each in measures if each.peak is not None), default=None),
        dmax_mm=max(starmap(dist, combinations([each.centre_ras for each in measures], 2)), default=None),
    )


def _named(one: str, many: str, labels: Sequence[int]) -> str:
    """Make the singular subject of a warning, such as "Lesion 2" or "Each of lesions 2, 3 and 5"."""
    *first, last = map(str, labels)
    return f"Each of {many} {', '.join(first)} and {last}" if first else f"{one} {last}"


SCOPES = {
    "lungs": "lung only",
    "body": "whole body",
    "points": "chosen lesions only",
    "box": "inside the box",
    "region": "inside the region",
    "scan": "whole scan",
}


@dataclass(frozen=True, eq=False)
class PetResult:
    """What `delineate` found.

    Attributes
    ----------
    lesions
        All of them, whatever their status: the accepted ones first.
    search
        "lungs" or "body", "points", "box", "region", or "scan" (no chest in view, or `tnnmu-paper` given nothing).
    lungs_placed
        None where the lungs were not looked for.
    lungs_aerated
        Whether a CT showed air in both. Without that, to find no lesion is not to find them clear.
    notes
        Warnings about the scan and the search. `warnings` adds those about the lesions as they now stand.
    """

    lesions: tuple[Lesion, ...]
    units: str
    parameters: PetParameters
    search: str
    lungs_placed: bool | None = None
    notes: tuple[str, ...] = ()
    lungs_aerated: bool = False

    @property
    def accepted(self) -> tuple[Lesion, ...]:
        return tuple(lesion for lesion in self.lesions if lesion.status == ACCEPTED)

    @property
    def suspicious(self) -> tuple[Lesion, ...]:
        """The foci that look like disease, but lie outside what was searched."""
        return tuple(lesion for lesion in self.lesions if lesion.status == NOT_ASSESSED)

    @property
    def warnings(self) -> tuple[str, ...]:
        doubts, beside, mimics = defaultdict(list), defaultdict(list), defaultdict(list)
        for each in self.accepted:
            for phrase in (*each.doubts, *each.measures.warnings):
                doubts[phrase].append(each.label)
        for each in self.suspicious:
            if each.site.endswith(BESIDE_LUNGS):
                beside[each.site].append(each.label)
        for each in self.lesions:
            if each.status == REJECTED and each.reason in MIMICS.values():
                mimics[each.reason].append(each.label)
        review = "was not accepted. Review it: it may be a tumour of the lung beside it."
        return (
            *dict.fromkeys(self.notes),
            *(f"{_named('Lesion', 'lesions', labels)} {phrase}." for phrase, labels in doubts.items()),
            *(f"{_named('Focus', 'foci', labels)} ({site}) {review}" for site, labels in beside.items()),
            *(f"{_named('Focus', 'foci', labels)} {why}, so it is not counted." for why, labels in mimics.items()),
        )

    @cached_property
    def totals(self) -> Totals:
        return _totals(SCOPES[self.search], [lesion.measures for lesion in self.accepted])

    @cached_property
    def totals_by_tag(self) -> dict[str, Totals]:
        """The totals of each tag that an accepted lesion bears."""
        tagged = {tag: [lesion.measures for lesion in self.accepted if lesion.tag == tag] for tag in TAGS}
        return {tag: _totals(SCOPES[self.search], measures) for tag, measures in tagged.items() if measures}

    @property
    def summary(self) -> str:
        """The headline. It says "no lesion found" only where a search could have found one."""
        totals = self.totals
        if totals.count:
            lesions = "1 lesion" if totals.count == 1 else f"{totals.count} lesions"
            text = f"{lesions}, {totals.volume_ml:.1f} mL ({totals.scope})."
        elif self.lungs_placed is False:
            text = "The lungs could not be placed, so they were not assessed. Click a lesion, or give a box or a mask."
        elif self.search == "points":
            text = "No lesion outlined at the points given."
        else:
            text = f"No lesion found ({totals.scope})."
            if self.lungs_placed and not self.lungs_aerated:
                text += " Fluid or collapse is not excluded without a CT of the whole chest."
        return f"{text} Suspicious foci elsewhere: {len(self.suspicious)}." if self.suspicious else text

    def labels(self, scan: Volume) -> NDArray:
        """Give the accepted lesions' labels on the scan's grid, 0 elsewhere. Where two overlap, the first counts."""
        labels = np.zeros(scan.array.shape, np.min_scalar_type(max((each.label for each in self.lesions), default=0)))
        for lesion in reversed(self.accepted):
            box = scan.box_around(lesion.mask.corners_ras())
            labels[box][resample_mask(lesion.mask, scan.crop(box))] = lesion.label
        return labels

    def contour(self, scan: Volume, name: str) -> Contour:
        """Give the accepted lesions as one contour."""
        return Contour(name, trimmed(scan.like(self.labels(scan))))

    def with_lesions(self, lesions: Iterable[Lesion]) -> "PetResult":
        """Give this result with reviewed, edited or added lesions, labelled 1.. with the accepted ones first."""
        ordered = sorted(lesions, key=lambda lesion: lesion.status != ACCEPTED)
        return replace(self, lesions=tuple(replace(each, label=label) for each, label in zip(ordered, count(1))))
