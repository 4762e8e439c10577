"""The response between two finished PET results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tracersep.errors import InputError
from tracersep.pet.response.comparability import BODY, REFERENCE, TRACER, UPTAKE_TIME, Check, check_comparability
from tracersep.pet.response.pairing import NORMAL, PAIRED, Correction, Pair, pair_lesions, percent_change
from tracersep.pet.response.percist import CATEGORIES, Verdict, categorise
from tracersep.pet.response.reference import AORTA, LIVER, Reference, place_references
from tracersep.pet.response.registration import Registration, register
from tracersep.pet.response.timepoint import Timepoint
from tracersep.pet.result import SCOPES, Lesion
from tracersep.progress import Progress, silent
from tracersep.threads import one_thread

SUL = "SUL"
TIMEPOINTS = {"baseline": "baseline", "followup": "follow-up"}
"""The scans' keys, and their names in a sentence."""


@dataclass(frozen=True, eq=False)
class Response:
    """What `assess_response` found.

    Attributes
    ----------
    baseline, followup
        As given, but for foci that the comparison showed to be normal uptake, which are rejected, or to be new
        lesions or the remains of old ones, which are accepted.
    references
        The baseline's and the follow-up's regions, by organ.
    organ
        The one that serves as reference: the liver, or else the aorta. None if neither was placed in both scans.
    """

    baseline: Timepoint
    followup: Timepoint
    verdict: Verdict
    pairs: tuple[Pair, ...]
    checks: tuple[Check, ...]
    references: tuple[Mapping[str, Reference], Mapping[str, Reference]]
    organ: str | None
    registration: Registration

    @property
    def category(self) -> str | None:
        """One of `CATEGORIES`, or None."""
        return self.verdict.category

    @property
    def threshold(self) -> float | None:
        """The least SULpeak that is measurable at baseline."""
        return self.references[0][self.organ].threshold if self.organ else None

    @property
    def peak_change_percent(self) -> float | None:
        return percent_change(self.verdict.baseline_peak, self.verdict.followup_peak)

    @property
    def volume_change_percent(self) -> float | None:
        """Of all accepted lesions."""
        return percent_change(self.baseline.result.totals.volume_ml, self.followup.result.totals.volume_ml)

    @property
    def tlg_change_percent(self) -> float | None:
        return percent_change(self.baseline.result.totals.tlg, self.followup.result.totals.tlg)

    @property
    def not_counted(self) -> tuple[tuple[str, Lesion], ...]:
        """The foci that a search accepted and the comparison took for normal uptake, each with its scan's key."""
        return tuple(
            (key, each) for key in TIMEPOINTS for each in getattr(self, key).result.lesions if each.reason == NORMAL
        )

    @property
    def failures(self) -> tuple[str, ...]:
        """The comparability checks that failed. Show them before all else."""
        return tuple(f"Comparability check failed. {check.text}" for check in self.checks if check.passed is False)

    @property
    def summary(self) -> str:
        """The category and the rule that decided it, or why there is none."""
        name = f"{self.category}, {CATEGORIES[self.category]}" if self.category else "No category"
        return f"{name}. {self.verdict.reason}"

    @property
    def warnings(self) -> tuple[str, ...]:
        """The failures first. Each scan's own warnings are in its result."""
        notes = [check.text for check in self.checks if check.passed is None and check.name in (REFERENCE, UPTAKE_TIME)]
        if self.organ == AORTA:
            notes.append("The aorta is the reference, in place of the liver. Check where its cylinder lies.")
        for name, timepoint in zip(TIMEPOINTS.values(), (self.baseline, self.followup), strict=True):
            if timepoint.result.search not in ("body", "scan"):
                notes.append(f"The {name} was not searched in full ({SCOPES[timepoint.result.search]}).")
        for key, name in TIMEPOINTS.items():
            if places := [_described(lesion) for scan, lesion in self.not_counted if scan == key]:
                notes.append(f"Not counted in the {name}, as normal uptake, unless accepted: {'; '.join(places)}.")
            notes += [
                f"Pair {pair.number} shows in the {name} but has no outline there, so the total volume and TLG lack it."
                for pair in self.pairs
                if pair.status == PAIRED and not (pair.doubt or getattr(pair, key).labels)
            ]
        doubts = (f"Pair {pair.number} {pair.doubt}." for pair in self.pairs if pair.doubt)
        return (*self.failures, *notes, *(doubt for doubt in doubts if doubt not in self.verdict.reason))


@one_thread()
def assess_response(
    baseline: Timepoint,
    followup: Timepoint,
    corrections: Sequence[Correction] = (),
    *,
    allow_incomparable: bool = False,
    registration: Registration | None = None,
    progress: Progress = silent,
) -> Response:
    """Register two scans, pair their lesions, and apply PERCIST 1.0.

    Parameters
    ----------
    corrections
        Pairs that the user has set.
    allow_incomparable
        Give a category although a comparability check bars one.
    registration
        That of an earlier assessment of the same two scans, to save its time.

    Examples
    --------
    >>> from tracersep.pet import delineate
    >>> from tracersep.phantoms.pet import Tumour, pet_phantom
    >>> def timepoint(suv):
    ...     scan = pet_phantom(tumours=[Tumour((70, -10, 30), suv=suv)], superior_mm=(-260, 160)).scan
    ...     scan = replace(scan, array=0.75 * scan.array, units="SUL")
    ...     return Timepoint(scan, delineate(scan))
    >>> assess_response(timepoint(12), timepoint(6)).category
    'PMR'
    """
    timepoints = baseline, followup
    if any(units != SUL for each in timepoints for units in (each.scan.units, each.result.units)):
        raise InputError("PERCIST needs both scans, and their lesions, in SUL. Give the weight, height and sex.")
    grids = [each.prepared.anatomy.uptake for each in timepoints]
    if any(min(grid.array.shape) < 6 for grid in grids):
        raise InputError("A scan is empty, or under 4 cm across, so the two cannot be registered. Give whole scans.")
    progress(0.2)
    first, second = (
        place_references(at.prepared, at.result.accepted, liver_ras=at.liver_ras, aorta_ras=at.aorta_ras)
        for at in timepoints
    )
    organ = _reference_organ(first, second)
    progress(0.4)
    registration = registration or register(*grids)
    progress(0.8)
    references = (first[organ], second[organ]) if organ else None
    baseline, followup, pairs = pair_lesions(*timepoints, registration, references and references[1], corrections)
    checks = check_comparability(baseline, followup, references, registration.correlation)
    verdict = categorise(pairs, references and references[0].threshold)
    if not allow_incomparable:
        verdict = _withheld(verdict, checks)
    progress(1)
    return Response(baseline, followup, verdict, pairs, checks, (first, second), organ, registration)


def _described(lesion: Lesion) -> str:
    return f"{lesion.site} at {' '.join(f'{mm:z.0f}' for mm in lesion.measures.centre_ras)}"


def _reference_organ(*regions: Mapping[str, Reference]) -> str | None:
    """Choose the liver, unless it is missing from a scan, or the user has placed the aorta and not the liver."""
    organs = [organ for organ in (LIVER, AORTA) if all(organ in each for each in regions)]
    return max(organs, key=lambda organ: any(each[organ].by_hand for each in regions), default=None)


def _withheld(verdict: Verdict, checks: Sequence[Check]) -> Verdict:
    """Take the category back if the scans are not comparable. A new lesion is one whatever the scale of the uptake."""
    barring = [check.name for check in checks if check.bars_category]
    if not barring or (verdict.rests_on_new_lesion and not {BODY, TRACER} & {*barring}):
        return verdict
    otherwise = f"Taken as they are, they give {verdict.category}." if verdict.category else verdict.reason
    reason = f"The scans are not comparable ({', '.join(barring)})." + f" {otherwise}" * (BODY not in barring)
    return replace(verdict, category=None, reason=reason, rests_on_new_lesion=False)
