"""The categories of PERCIST 1.0 (Wahl et al. 2009), from the pairs of lesions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tracersep.pet.response.pairing import NEW, NOT_COMPARED, VANISHED, Pair, percent_change, trend

CATEGORIES = {
    "CMR": "complete metabolic response",
    "PMR": "partial metabolic response",
    "SMD": "stable metabolic disease",
    "PMD": "progressive metabolic disease",
}
CMR, PMR, SMD, PMD = CATEGORIES
EXTENT_PERCENT = 75.0
"""The rise in TLG that shows growth in extent, if SUL has not declined."""
DECLINE_PERCENT = 15.0
"""A smaller fall in SULpeak is no decline: it is what two scans of an unchanged lesion differ by."""
LEAST_GROWTH_ML = 4.0
"""Less can come from one layer of voxels round a small lesion."""


@dataclass(frozen=True)
class Verdict:
    """A category, or None, and the rule that decided it. `baseline_peak` and `followup_peak` are the targets'."""

    category: str | None
    reason: str
    baseline_peak: float | None = None
    followup_peak: float | None = None
    baseline_target: int | None = None
    followup_target: int | None = None
    rests_on_new_lesion: bool = False


def categorise(pairs: Sequence[Pair], threshold: float | None) -> Verdict:
    """Give the category if it is the same whichever way the doubtful pairs are read.

    `threshold` is the least SULpeak that is measurable at baseline, and None without a reference region.
    """
    unseen = [pair for pair in pairs if pair.status == NOT_COMPARED]
    pairs = [pair for pair in pairs if pair.status != NOT_COMPARED or pair.baseline.labels]
    doubted = {pair for pair in pairs if pair.doubt and pair.status != NOT_COMPARED}
    as_found, sure = (_apply_rules(_reading(pairs, each), threshold) for each in (set(), doubted))
    if sure.category != CMR:  # one that nobody has confirmed, and too faint to be a target, bars only that
        unseen = [pair for pair in unseen if pair.is_sure or _known_peak(pair) >= (threshold or 0)]
    if unseen and sure.category != PMD:
        return replace(_without_targets(as_found, unseen), category=None, reason=_pending(unseen))
    choices = [*({pair} for pair in doubted), *(doubted - {pair} for pair in doubted)]
    readings = [as_found, sure, *(_apply_rules(_reading(pairs, each), threshold) for each in choices)]
    # A reading with nothing left to measure contradicts no response, but it does contradict progression.
    possible = {each.category for each in readings if each.category or as_found.category == PMD}
    if as_found.category is None or len(possible) == 1:
        return sure if sure.rests_on_new_lesion else as_found
    deciding = [
        pair
        for pair in pairs
        if pair in doubted
        and any(
            _apply_rules(_reading(pairs, flipped), threshold).category != verdict.category
            for flipped, verdict in (({pair}, as_found), (doubted - {pair}, sure))
        )
    ]
    either = " or ".join(name for name in CATEGORIES if name in possible) + " or none" * (None in possible)
    reason = f"It is {either}. {_pending(deciding or [pair for pair in pairs if pair in doubted])}"
    return replace(as_found, category=None, reason=reason, rests_on_new_lesion=False)


def _known_peak(pair: Pair) -> float:
    return pair.baseline.peak or pair.followup.peak or math.inf


def _reading(pairs: Sequence[Pair], dismissed: set[Pair]) -> list[Pair]:
    read = (
        pair.otherwise and replace(pair.otherwise, number=pair.number) if pair in dismissed else pair for pair in pairs
    )
    return [pair for pair in read if pair]


def _without_targets(verdict: Verdict, unseen: Sequence[Pair]) -> Verdict:
    """Leave out the follow-up's target, since the lesion that was not seen may be the hottest."""
    if any(pair.baseline.labels for pair in unseen):
        return replace(verdict, followup_peak=None, followup_target=None)
    return verdict


def _pending(pairs: Sequence[Pair]) -> str:
    doubts = " ".join(f"Pair {pair.number} {pair.doubt or 'has no SULpeak in one scan'}." for pair in pairs)
    return f"{doubts} Reject what is no lesion, and accept or pair what is one."


def _apply_rules(pairs: Sequence[Pair], threshold: float | None) -> Verdict:
    old = [pair for pair in pairs if pair.status != NEW]
    left = [pair for pair in pairs if pair.status not in (VANISHED, NOT_COMPARED)]
    first = max(old, key=lambda pair: pair.baseline.peak or 0, default=None)
    second = max(left, key=lambda pair: pair.followup.peak or 0, default=first)
    before, after = first.baseline.peak if first else None, second.followup.peak if second else None

    def verdict(category: str | None, reason: str) -> Verdict:
        numbers = first.number if first else None, second.number if second else None
        return Verdict(category, reason, before, after, *numbers)

    if new := [pair for pair in pairs if pair.status == NEW]:
        return replace(verdict(PMD, f"There is a new lesion ({_listed(new)})."), rests_on_new_lesion=True)
    if threshold is None:
        return verdict(None, "Neither the liver nor the aorta could be placed in both scans. Place one by hand.")
    if before is None or before < threshold:
        return verdict(None, f"No lesion is measurable at baseline, which takes a SULpeak of {threshold:.2f}.")
    if not left:
        return verdict(CMR, "No lesion can be told from its surroundings any longer.")
    change = f"The target's SULpeak went from {before:.2f} to {after or 0:.2f}"
    if trend(before, after) > 0:
        return verdict(PMD, f"{change}: up by at least 30% and 0.8.")
    if _has_spread(left) and (percent_change(before, after) or 0) > -DECLINE_PERCENT:
        return verdict(PMD, f"{change}, and the extent has grown: TLG is up by over {EXTENT_PERCENT:.0f}%.")
    if trend(before, after) == 0:
        return verdict(SMD, f"{change}: by less than 30%, or less than 0.8.")
    if worse := [pair for pair in left if pair.trend > 0 or (pair.trend == 0 and _has_spread([pair]))]:
        return verdict(
            SMD, f"{change}, but another lesion has grown ({_listed(worse)}), which bars a partial response."
        )
    return verdict(PMR, f"{change}: down by at least 30% and 0.8, with no new lesion.")


def _has_spread(pairs: Sequence[Pair]) -> bool:
    """Tell whether the lesions that are outlined in both scans have, together, grown in extent."""
    outlined = [pair for pair in pairs if pair.baseline.labels and pair.followup.labels]
    growth_ml = sum((pair.followup.volume_ml or 0) - (pair.baseline.volume_ml or 0) for pair in outlined)
    tlgs = sum(pair.baseline.tlg or 0 for pair in outlined), sum(pair.followup.tlg or 0 for pair in outlined)
    return growth_ml > LEAST_GROWTH_ML and (percent_change(*tlgs) or 0) > EXTENT_PERCENT


def _listed(pairs: Sequence[Pair]) -> str:
    return f"pair{'s' * (len(pairs) > 1)} {', '.join(str(pair.number) for pair in pairs)}"
