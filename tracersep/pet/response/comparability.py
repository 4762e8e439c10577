"""Whether two scans can be compared."""

from dataclasses import dataclass

from tracersep.pet.response.reference import Reference
from tracersep.pet.response.timepoint import Timepoint

REFERENCE_SHARE, REFERENCE_SUL = 0.2, 0.3
UPTAKE_MIN, UPTAKE_APART_MIN = (50.0, 70.0), 15.0
DOSE_SHARE = 0.2
LEAST_CORRELATION = 0.85
"""Scans of different patients, once registered, correlate by 0.7 to 0.8."""
BODY, TRACER, REFERENCE, UPTAKE_TIME = "body", "tracer", "reference", "uptake time"


@dataclass(frozen=True)
class Check:
    """One condition. `passed` is None where it cannot be known, and `text` then only warns."""

    name: str
    passed: bool | None
    text: str

    @property
    def bars_category(self) -> bool:
        """Whether it failed, in a way that could pass for a change in the disease."""
        return self.passed is False and self.name in (BODY, TRACER, REFERENCE, UPTAKE_TIME)


def check_comparability(
    baseline: Timepoint, followup: Timepoint, references: tuple[Reference, Reference] | None, correlation: float
) -> tuple[Check, ...]:
    """Make PERCIST's checks, and that of the registration."""
    alike = "match" if correlation >= LEAST_CORRELATION else "do not match, so they may be of two patients"
    return (
        Check(
            BODY, correlation >= LEAST_CORRELATION, f"The registered bodies {alike} (correlation {correlation:.2f})."
        ),
        _tracer(baseline.scan.tracer, followup.scan.tracer),
        _reference(references),
        _uptake_time(baseline.uptake_min, followup.uptake_min),
        *_start(baseline.uptake_min, followup.uptake_min),
        _dose(baseline.dose_mbq, followup.dose_mbq),
        _scanner(baseline.scanner, followup.scanner),
    )


def _tracer(*tracers: str | None) -> Check:
    if others := sorted({tracer for tracer in tracers if tracer not in (None, "FDG")} - {None}, key=str):
        return Check(TRACER, False, f"PERCIST is for FDG, not {others[0]}.")
    return (
        Check(TRACER, True, "Both are FDG.") if all(tracers) else Check(TRACER, None, "The tracer is taken to be FDG.")
    )


def _reference(references: tuple[Reference, Reference] | None) -> Check:
    if references is None:
        return Check(REFERENCE, None, "No reference region could be placed in both scans.")
    first, second = (each.mean for each in references)
    passed = abs(first - second) <= min(REFERENCE_SHARE * max(first, second), REFERENCE_SUL)
    verdict = "within 20% and 0.3" if passed else "over 20% or 0.3 apart"
    return Check(REFERENCE, passed, f"The {references[0].organ}'s SUL is {first:.2f} and {second:.2f}: {verdict}.")


def _uptake_time(first: float | None, second: float | None) -> Check:
    if not (first and second):  # 0 stands for values that are corrected to the injection
        return Check(UPTAKE_TIME, None, "An uptake time is unknown. The two should be within 15 min.")
    passed = abs(second - first) <= UPTAKE_APART_MIN
    verdict = "within 15 min" if passed else "over 15 min apart"
    return Check(UPTAKE_TIME, passed, f"Uptake took {first:.0f} and {second:.0f} min: {verdict}.")


def _start(*uptakes_min: float | None) -> list[Check]:
    """Check the uptake times that are known. Two that are equally short or long mimic no change."""
    if not (known := list(filter(None, uptakes_min))):
        return []
    passed = UPTAKE_MIN[0] <= min(known) and max(known) <= UPTAKE_MIN[1]
    verdict = "Each scan began" if passed else "A scan did not begin"
    return [Check("start", passed, f"{verdict} 50 to 70 min after the injection, as PERCIST asks.")]


def _dose(first: float | None, second: float | None) -> Check:
    if not (first and second):
        return Check("dose", None, "A dose is unknown.")
    passed = abs(second - first) <= DOSE_SHARE * first
    verdict = "within 20%" if passed else "over 20% apart"
    return Check("dose", passed, f"The doses are {first:.0f} and {second:.0f} MBq: {verdict}.")


def _scanner(first: str | None, second: str | None) -> Check:
    if not (first and second):
        return Check("scanner", None, "A scanner is unknown.")
    if first == second:
        return Check("scanner", True, "The scanner is of the same model.")
    return Check("scanner", False, "The scanners differ, which alone can change a small lesion's SULpeak.")
