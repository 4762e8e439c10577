"""Which lesion of the follow-up is which of the baseline, and which of these findings are in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import dist

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.pet.decisions import focus_at, is_decided, outlined_in_full
from tracersep.pet.response.atlas import URETER
from tracersep.pet.response.reference import LIVER, Reference, is_scanned_at
from tracersep.pet.response.registration import Registration
from tracersep.pet.response.timepoint import SLACK_MM, Finding, Timepoint, finding_of, measure_place, share_within
from tracersep.pet.response.transient import INJECTION, NORMAL_ODDS, Body, Odds, is_lump, may_hide_lesion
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
NORMAL = "normal uptake, by its place, its shape and the other scan"
ARISEN = "new since the baseline, where lesions arise"
RESIDUE = "what is left of a lesion of the baseline"
_HIDDEN = "cannot be told from high uptake round it at follow-up"
_FAINT = "is too faint to be surely new"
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
        """None for a lesion that is new or has vanished: a share of the background means nothing."""
        return None if self.status in (NEW, VANISHED) else percent_change(self.baseline.peak, self.followup.peak)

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


def pair_lesions(
    baseline: Timepoint,
    followup: Timepoint,
    registration: Registration,
    reference: Reference | None,
    corrections: Sequence[Correction] = (),
) -> tuple[Timepoint, Timepoint, tuple[Pair, ...]]:
    """Account for every accepted lesion of either scan, the hottest first. `reference` is the follow-up's.

    The scans come back without the foci that the comparison shows to be normal uptake, and with any that it
    shows to be new lesions.
    """
    bodies = Body(baseline.prepared, is_baseline=True), Body(followup.prepared, is_baseline=False)
    while True:
        pairer = _Pairer(baseline, followup, registration, reference, bodies)
        pairs = pairer.pair_all(corrections)
        if not pairer.revised:
            return baseline, followup, pairs
        baseline, followup = (
            replace(at, result=at.result.with_lesions(pairer.revised.get(each, each) for each in at.result.lesions))
            for at in (baseline, followup)
        )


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


def _is_steady(pair: Pair, before: Sequence[Lesion], after: Sequence[Lesion]) -> bool:
    lengths = [max(each.measures.longest_diameter_mm for each in side) for side in (before, after)]
    sizes = (pair.baseline.tlg or 0, pair.followup.tlg or 0), lengths
    return pair.trend < 1 and all(second < STEADY * first for first, second in sizes)


def _is_over(reference: Reference, pair: Pair) -> bool:
    """Tell whether an old place is too warm for a complete response. Normal marrow can be warmer than the liver."""
    is_warm = reference.organ == LIVER and (pair.followup.median or 0) > reference.mean + 2 * reference.sd
    return (pair.followup.highest or 0) > reference.threshold or (is_warm and pair.site != "bone")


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
    bodies: tuple[Body, Body]
    revised: dict[Lesion, Lesion] = field(default_factory=dict)

    def pair_all(self, corrections: Sequence[Correction]) -> tuple[Pair, ...]:
        timepoints = self.baseline, self.followup
        by_hand = _corrected(*timepoints, corrections)
        taken = [lesion for group in by_hand for side in group for lesion in side]

        def judged(status: str, *timepoints: Timepoint | None) -> list[Pair]:
            listed = (at.result.lesions if at else () for at in timepoints)
            free = ([each for each in side if each.status == status and each not in taken] for side in listed)
            return [self.judge(*group) for group in _match(self.registration, *free)]

        pairs = [self.as_told(*group) for group in by_hand] + judged(ACCEPTED, *timepoints)
        pairs += [
            replace(pair, doubt="is suspicious, and was not assessed", otherwise=None)
            for pair in judged(NOT_ASSESSED, *(None if at.reviewed else at for at in timepoints))
            if pair.status != NOT_COMPARED  # most of these are the other side of an accepted lesion
        ]
        pairs += self._overlooked(pairs, self.reference) if self.reference and not self.followup.reviewed else []
        pairs.sort(key=lambda pair: (not pair.baseline.labels, -(pair.baseline.peak or 0) * bool(pair.baseline.labels)))
        return tuple(replace(pair, number=number) for number, pair in enumerate(pairs, 1))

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
        is_steady = bool(before and after) and _is_steady(pair, before, after)
        is_plain = is_sure or (is_steady and all(map(is_lump, before + after)))
        odds = Odds() if is_plain else self._weigh(pair, before, after)
        if pair.baseline.peak and pair.followup.at_most:
            worst = replace(pair, followup=replace(pair.followup, peak=pair.followup.at_most))
            return replace(pair, status=VANISHED, doubt=_HIDDEN, otherwise=worst)
        if None in (pair.baseline.peak, pair.followup.peak):
            return replace(pair, status=NOT_COMPARED, doubt=_UNSEEN)
        if not (before and after):
            if not self.registration.holds_at(pair.baseline.centre_ras):
                return replace(pair, status=NOT_COMPARED, doubt="lies in a part that has moved too far to be followed")
            pair = self._at_old_place(pair) if before else self._at_new_place(pair)
        if odds.is_lesion or (is_steady and not odds.is_normal):
            is_left = not after and before[0].status == ACCEPTED and pair.status == PAIRED and not pair.doubt
            if is_left and not self.followup.reviewed:
                self._count_residue(pair.followup)
            return pair
        return replace(pair, doubt=odds.doubt, otherwise=None)

    def _count_residue(self, place: Finding) -> None:
        """Accept the focus that the search, which knew no baseline, rejected where a lesion still stands out."""
        for focus in self.followup.result.lesions:
            is_open = focus.status == REJECTED and focus.reason != NORMAL and not is_decided(focus)
            if is_open and dist(focus.measures.centre_ras, place.centre_ras) < REACH_MM:
                whole = outlined_in_full(self.followup.scan, self.followup.result, focus)
                if share_within(whole, place.mask) >= 0.5:
                    self.revised[focus] = replace(whole, status=ACCEPTED, reason=RESIDUE)

    def _overlooked(self, pairs: Sequence[Pair], reference: Reference) -> list[Pair]:
        """Look again at what the search rejected in the belly. It could not know what is new since the baseline."""
        doubted = []
        for lesion in filter(may_hide_lesion, self.followup.result.lesions):
            peak, centre = lesion.measures.peak or 0, lesion.measures.centre_ras
            is_open = lesion.status == REJECTED and lesion.reason != NORMAL and not is_decided(lesion)
            is_taken = any(dist(centre, pair.followup.centre_ras) < REACH_MM for pair in pairs)
            if not is_open or is_taken or peak < reference.threshold - 2 * reference.sd:
                continue
            pair = self._measured([], [lesion])
            there = np.array(pair.baseline.centre_ras)
            if pair.trend < 1 or self._at_new_place(pair).status != NEW or not self.registration.holds_at(there):
                continue
            odds = self.bodies[1].odds(lesion, self.bodies[0], there, is_in_both=False)
            if odds.is_lesion and odds.site and peak >= reference.threshold:
                accepted = outlined_in_full(self.followup.scan, self.followup.result, lesion)
                self.revised[lesion] = replace(accepted, status=ACCEPTED, reason=ARISEN, site=odds.site)
            elif odds.value > 1 and odds.site:
                doubted.append(replace(pair, status=NEW, doubt=_FAINT if odds.is_lesion else odds.doubt))
        return doubted

    def _weigh(self, pair: Pair, before: list[Lesion], after: list[Lesion]) -> Odds:
        """Give the pair's odds of being a lesion, and reject what is normal. A hot organ that stays may be diseased."""
        first, second = pair.baseline, pair.followup
        apart_mm = dist(self.registration.to_followup(first.centre_ras), second.centre_ras)
        size_mm = max(each.measures.longest_diameter_mm for each in before + after)
        stays = (
            first.stands_out and second.stands_out and apart_mm < SLACK_MM + size_mm / (2 if before and after else 4)
        )
        stays = stays and (bool(before) or (first.peak or 0) > (second.peak or 0) / 2)
        is_seen = is_scanned_at(self.baseline.scan, first.centre_ras) & is_scanned_at(
            self.followup.scan, second.centre_ras
        )
        holds, weighed = self.registration.holds_at(first.centre_ras), []
        for index, lesions in enumerate((before, after)):
            carry = self.registration.to_baseline if index else self.registration.to_followup
            for lesion in lesions:
                there = carry(lesion.measures.centre_ras) if holds and is_seen else None
                odds = self.bodies[index].odds(lesion, self.bodies[1 - index], there, is_in_both=stays)
                is_plain = odds.is_normal if is_seen else odds.value < NORMAL_ODDS**2
                if is_plain and (odds.normal in (URETER, INJECTION) or not (stays and before and after)):
                    self.revised[lesion] = replace(lesion, status=REJECTED, reason=NORMAL, site=odds.normal, tag=None)
                weighed.append(odds)
        return min(weighed, key=lambda odds: odds.value)

    def _at_old_place(self, pair: Pair) -> Pair:
        if pair.followup.stands_out:
            is_residue = pair.is_sure or pair.trend < 0
            return pair if is_residue else replace(pair, doubt="is in both scans, but counted at baseline only")
        if self.reference and _is_over(self.reference, pair):
            hidden = replace(pair, status=VANISHED, followup=replace(pair.followup, peak=None))
            return replace(pair, doubt=_HIDDEN, otherwise=hidden)
        return replace(pair, status=VANISHED)

    def _at_new_place(self, pair: Pair) -> Pair:
        least_rise = 2 if pair.baseline.stands_out else 1 + CHANGE_PERCENT / 100
        if (pair.followup.peak or 0) < least_rise * (pair.baseline.peak or 0):
            if pair.is_sure:
                return pair
            if pair.trend > 0 and self.reference and (pair.baseline.peak or 0) < self.reference.threshold:
                return replace(pair, status=NEW, doubt="may be new, or a faint spot of the baseline", otherwise=pair)
            return replace(pair, doubt="is in both scans, but counted at follow-up only")
        is_clear = pair.trend > 0 and (pair.followup.peak or 0) > (self.reference.mean if self.reference else 0)
        return replace(pair, status=NEW, doubt="" if pair.is_sure or is_clear else _FAINT)

    def _measured(self, before: list[Lesion], after: list[Lesion]) -> Pair:
        first = finding_of(self.baseline.scan, before) if before else None
        second = finding_of(self.followup.scan, after) if after else None
        if first and not second:
            second = measure_place(self.followup, self.registration.to_followup(first.centre_ras), first)
        if second and not first:
            first = measure_place(self.baseline, self.registration.to_baseline(second.centre_ras), second)
        assert first
        assert second
        return Pair(first, second, (before or after)[0].site)

    def _was_rejected(self, place: Finding) -> bool:
        focus = focus_at(self.followup.result, place.centre_ras, strict=False)
        return focus is not None and focus.status == REJECTED and is_decided(focus)
