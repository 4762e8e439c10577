"""Which lesion of the follow-up is which of the baseline, and which of these findings are in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.pet.decisions import focus_at, is_decided
from tracersep.pet.response.reference import Reference
from tracersep.pet.response.registration import Registration
from tracersep.pet.response.timepoint import Finding, Timepoint, finding_of, measure_place, moved
from tracersep.pet.response.tubes import as_tube
from tracersep.pet.result import ACCEPTED, NOT_ASSESSED, REJECTED, Lesion

PAIRED, NEW, VANISHED, NOT_COMPARED = "paired", "new", "vanished", "not compared"
CHANGE_PERCENT, CHANGE_SUL = 30.0, 0.8
"""PERCIST's least change in SULpeak. Both must be reached."""
REACH_MM = 15.0
"""Two outlines are one lesion if, once registered, they come this close: about what a breath moves the diaphragm."""
TOUCHING_MM = 4.0
"""A further outline this close is a part that has split off, or will merge."""
STEADY = 1.5
"""A focus in both scans whose TLG and length stay under this multiple of the first is no passing uptake."""
_UNSEEN = "cannot be measured in both scans: it lies at the edge of one, or against other uptake"

Point = tuple[float, ...]
Group = tuple[list[Lesion], list[Lesion]]


@dataclass(frozen=True)
class Correction:
    """A pair set by the user, by a point in each of its lesions. With one point the lesion has vanished, or is new."""

    baseline_ras: Point | None = None
    followup_ras: Point | None = None


@dataclass(frozen=True, eq=False)
class Pair:
    """One lesion in both scans.

    Attributes
    ----------
    status
        "paired", "new", "vanished" (it cannot be told from its surroundings) or "not compared".
    by_hand, is_sure
        The user has set the pair; the user has done that, or has confirmed one of its lesions.
    doubt
        Why it needs the user's decision, as a phrase that follows "Pair 2". No category rests on such a pair.
    otherwise
        What it is if the doubt proves right. None if it is then no lesion at all.
    """

    baseline: Finding
    followup: Finding
    site: str
    status: str = PAIRED
    number: int = 0
    by_hand: bool = False
    is_sure: bool = False
    doubt: str = ""
    otherwise: "Pair | None" = None

    @property
    def peak_change_percent(self) -> float | None:
        return percent_change(self.baseline.peak, self.followup.peak)

    @property
    def trend(self) -> int:
        return trend(self.baseline.peak, self.followup.peak)


def percent_change(before: float | None, after: float | None) -> float | None:
    """Return the change as a share of the first value, where there is one."""
    return 100 * (after - before) / before if before and after is not None else None


def trend(before: float | None, after: float | None) -> int:
    """Return 1 or -1 for a SULpeak that has risen or fallen by PERCIST's measure, and otherwise 0."""
    if before is None or after is None or abs(after - before) < max(CHANGE_SUL, CHANGE_PERCENT / 100 * before):
        return 0
    return 1 if after > before else -1


def is_in_belly(lesion: Lesion) -> bool:
    """Tell whether it lies where bowel and ureter light up from one day to the next."""
    return any(word in lesion.site for word in ("abdomen", "abdominal", "pelvis"))


def pair_lesions(
    baseline: Timepoint,
    followup: Timepoint,
    registration: Registration,
    reference: Reference | None,
    corrections: Sequence[Correction] = (),
) -> tuple[Pair, ...]:
    """Account for every accepted lesion of either scan, the hottest first. `reference` is the follow-up's."""
    by_hand = _corrected(baseline, followup, corrections)
    taken = [lesion for group in by_hand for side in group for lesion in side]
    pairer = _Pairer(baseline, followup, registration, reference)

    def judged(status: str, *timepoints: Timepoint | None) -> list[Pair]:
        listed = (at.result.lesions if at else () for at in timepoints)
        free = ([each for each in side if each.status == status and each not in taken] for side in listed)
        return [pairer.judge(*group) for group in _match(registration, *free)]

    pairs = [pairer.as_told(*group) for group in by_hand] + judged(ACCEPTED, baseline, followup)
    pairs += [
        replace(pair, doubt="is suspicious, and was not assessed", otherwise=None)
        for pair in judged(NOT_ASSESSED, *(None if at.reviewed else at for at in (baseline, followup)))
        if pair.status != NOT_COMPARED  # most of these are the other side of an accepted lesion
    ]
    pairs.sort(key=lambda pair: (not pair.baseline.labels, -(pair.baseline.peak or 0) * bool(pair.baseline.labels)))
    return tuple(replace(pair, number=number) for number, pair in enumerate(pairs, 1))


def _corrected(baseline: Timepoint, followup: Timepoint, corrections: Sequence[Correction]) -> list[Group]:
    """Find the lesions that the user means. Pairs that share one are joined, as for a lesion that has split."""
    groups: list[Group] = []
    for correction in corrections:
        sides = (baseline, correction.baseline_ras), (followup, correction.followup_ras)
        first, second = ([focus] if point and (focus := focus_at(at.result, point)) else [] for at, point in sides)
        for old in [group for group in groups if {*first, *second} & {*group[0], *group[1]}]:
            if (bool(old[0]), bool(old[1])) != (bool(first), bool(second)):
                raise InputError("A lesion is both paired and called new or vanished. Decide on one.")
            groups.remove(old)
            first, second = list(dict.fromkeys(old[0] + first)), list(dict.fromkeys(old[1] + second))
        groups += [(first, second)] if first or second else []
    return groups


def _match(registration: Registration, before: Sequence[Lesion], after: Sequence[Lesion]) -> list[Group]:
    """Pair the nearest first, one to one. Then add each remaining lesion to the pair whose other side it touches."""
    centres = [np.reshape([each.measures.centre_ras for each in side], (-1, 3)) for side in (before, after)]
    shifts = registration.to_followup(centres[0]) - centres[0]
    apart_mm = np.linalg.norm((centres[0] + shifts)[:, None] - centres[1], axis=-1)
    lengths_mm = np.add.outer(*([each.measures.longest_diameter_mm for each in side] for side in (before, after)))
    near = sorted(np.argwhere(apart_mm < lengths_mm + REACH_MM).tolist(), key=lambda each: apart_mm[tuple(each)])
    links = [(before[i], after[j], _gap_mm(_points(before[i]) + shifts[i], _points(after[j]))) for i, j in near]
    groups: dict[Lesion, Group] = {}
    for first, second, gap_mm in sorted(links, key=lambda link: link[2] > TOUCHING_MM):
        if gap_mm <= REACH_MM and first not in groups and second not in groups:
            groups[first] = groups[second] = ([first], [second])
    for first, second, gap_mm in links:
        if gap_mm <= TOUCHING_MM and (first in groups) != (second in groups):
            side, loose, paired = (1, second, first) if first in groups else (0, first, second)
            groups[loose] = groups[paired]
            groups[paired][side].append(loose)
    alone: list[Group] = [([each], []) for each in before if each not in groups]
    alone += [([], [each]) for each in after if each not in groups]
    return [*{id(group): group for group in groups.values()}.values(), *alone]


def _points(lesion: Lesion) -> NDArray:
    return lesion.mask.to_ras(np.argwhere(lesion.mask.array))


def _gap_mm(points: NDArray, others: NDArray) -> float:
    from scipy.spatial import KDTree  # here, since every `pet` run imports this package for its reference regions

    return float(KDTree(points).query(others, distance_upper_bound=2 * REACH_MM)[0].min())


@dataclass(frozen=True)
class _Pairer:
    baseline: Timepoint
    followup: Timepoint
    registration: Registration
    reference: Reference | None

    def as_told(self, before: list[Lesion], after: list[Lesion]) -> Pair:
        pair = replace(self._measured(before, after), by_hand=True, is_sure=True)
        if before and after:
            return pair if pair.peak_change_percent is not None else replace(pair, status=NOT_COMPARED, doubt=_UNSEEN)
        return replace(pair, status=VANISHED if before else NEW)

    def judge(self, before: list[Lesion], after: list[Lesion]) -> Pair:
        sides = (self.baseline, before), (self.followup, after)
        is_sure = any(at.reviewed or is_decided(each) for at, lesions in sides for each in lesions)
        pair = replace(self._measured(before, after), is_sure=is_sure)
        if not after and self._was_rejected(pair.followup):
            return replace(pair, status=VANISHED, followup=replace(pair.followup, peak=None, stands_out=False))
        if None in (pair.baseline.peak, pair.followup.peak):
            return replace(pair, status=NOT_COMPARED, doubt=_UNSEEN)
        if before and after:
            lengths = [max(each.measures.longest_diameter_mm for each in side) for side in (before, after)]
            sizes = (pair.baseline.tlg or 0, pair.followup.tlg or 0), lengths
            is_steady = pair.trend < 1 and all(second < STEADY * first for first, second in sizes)
        elif self.registration.holds_at(pair.baseline.centre_ras):
            pair, is_steady = self._at_old_place(pair) if before else self._at_new_place(pair), False
        else:
            return replace(pair, status=NOT_COMPARED, doubt="lies in a part that has moved too far to be followed")
        # The map of sites is rough, so a new tube is doubted wherever it is said to lie.
        is_new_tube = pair.status == NEW and as_tube(self.followup.scan, after[0]) is not None
        if not (is_sure or is_steady) and (is_new_tube or any(map(is_in_belly, before + after))):
            return replace(pair, doubt="may be bowel or ureter", otherwise=None)
        return pair

    def _at_old_place(self, pair: Pair) -> Pair:
        if pair.followup.stands_out:
            is_residue = pair.is_sure or pair.trend < 0
            return pair if is_residue else replace(pair, doubt="is in both scans, but counted at baseline only")
        if self.reference and (pair.followup.peak or 0) > self.reference.threshold:
            hidden = replace(pair, status=VANISHED, followup=replace(pair.followup, peak=None))
            return replace(pair, doubt="cannot be told from high uptake round it at follow-up", otherwise=hidden)
        return replace(pair, status=VANISHED)

    def _at_new_place(self, pair: Pair) -> Pair:
        least_rise = 2 if pair.baseline.stands_out else 1 + CHANGE_PERCENT / 100
        if (pair.followup.peak or 0) < least_rise * (pair.baseline.peak or 0):
            return pair if pair.is_sure else replace(pair, doubt="is in both scans, but counted at follow-up only")
        if pair.site in ("throat", "head and neck") and not pair.is_sure:
            return replace(pair, status=NEW, doubt="may be normal uptake of the mouth or throat")
        is_clear = pair.trend > 0 and (pair.followup.peak or 0) > (self.reference.mean if self.reference else 0)
        return replace(pair, status=NEW, doubt="" if pair.is_sure or is_clear else "is too faint to be surely new")

    def _measured(self, before: list[Lesion], after: list[Lesion]) -> Pair:
        first = finding_of(self.baseline.scan, before) if before else None
        second = finding_of(self.followup.scan, after) if after else None
        if first and not second:
            place = self.registration.to_followup(first.centre_ras)
            second = measure_place(self.followup, place, moved(first.mask, place - first.centre_ras))
        if second and not first:
            place = self.registration.to_baseline(second.centre_ras)
            first = measure_place(self.baseline, place, moved(second.mask, place - second.centre_ras))
        assert first
        assert second
        return Pair(first, second, (before or after)[0].site)

    def _was_rejected(self, place: Finding) -> bool:
        focus = focus_at(self.followup.result, place.centre_ras, strict=False)
        return focus is not None and focus.status == REJECTED and is_decided(focus)
