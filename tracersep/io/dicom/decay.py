"""The moment that a PET series' values refer to, from whatever evidence anonymisers and workstations have left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import expm1, log

import numpy as np
from numpy.typing import NDArray

from tracersep.io.dicom.header import Header, Moment
from tracersep.io.plausibility import shortest_uptake_s
from tracersep.io.tracers import DAY_S, HOUR_S, MINUTE_S

STATED_REFERENCE = "Decay Correction DateTime"
PRIVATE_REFERENCES = {"GE's private scan time": 0x0009100D, "Siemens' private decay time": 0x00711022}
PLACEHOLDER_S = 11 * 3600 + 11 * 60 + 11
"""111111, which anonymisers write."""
CLOCK_SLACK_S = 5.0
LONGEST_UPTAKE_HALF_LIVES = 6
"""Under 2% of the dose is left: 11 hours for F-18. A longer wait means a rewritten time."""
LONGEST_WAIT_FROM_MIDNIGHT_S = 2.5 * HOUR_S
"""An injection or scan at 000000 was most likely never entered, unless the two lie as close as is usual."""
LONGEST_WAIT_AGAINST_DATES_S = 4 * HOUR_S
"""Where the dates were rewritten the clock may be too, so only a usual uptake time is believed."""
FIRST_REAL_DAY = date(1800, 1, 1).toordinal()
"""Anonymisers shift dates by decades, and blank them with 00010101."""
LONGEST_PASS_S = 40 * 60.0
"""From a whole-body scan's first bed position to its last."""
LONGEST_SCAN_S = 3 * HOUR_S
EARLY_START_S = 600.0
"""A dynamic scan may start this long before the injection."""


@dataclass(frozen=True, eq=False)
class Timing:
    """`decay_s` runs from injection to the moment of each slice's values. Where it is None, `rule` says why."""

    decay_s: NDArray[np.float64] | float | None
    uptake_s: float | None
    rule: str
    warnings: tuple[str, ...] = ()


def decay_correction(header: Header) -> str:
    """START, ADMIN, NONE, or "" where the header does not say."""
    if stated := header.text("DecayCorrection"):
        return stated
    if enhanced := header.text("DecayCorrected"):
        return "START" if enhanced == "YES" else "NONE"
    corrections = header.texts("CorrectedImage")
    if header.date_time("DecayCorrectionDateTime"):
        return "START"
    return "NONE" if corrections and "DECY" not in corrections else ""


def duration_s(header: Header) -> float | None:
    milliseconds = header.positive("FrameAcquisitionDuration") or header.positive("ActualFrameDuration")
    return milliseconds and milliseconds / 1000


def acquisition_offsets(slices: Sequence[Header]) -> tuple[Moment, NDArray[np.float64]] | None:
    """Return the first acquisition, and each slice's seconds after it."""
    moments = [moment for header in slices if (moment := header.acquired)]
    if len(moments) < len(slices) or all(map(_is_placeholder, moments)):
        return None
    offsets = np.array([moment.clock_since(moments[0]) for moment in moments])
    return moments[offsets.argmin()], offsets - offsets.min()


def find_timing(slices: Sequence[Header], half_life_s: float | None, uptake_s: float | None, dynamic: bool) -> Timing:
    """Find when the values hold. A given `uptake_s` replaces the header's time from injection to the scan's start."""
    header, correction = slices[0], decay_correction(slices[0])
    acquisitions = acquisition_offsets(slices)
    if correction == "ADMIN":
        if uptake_s is None and acquisitions and half_life_s:
            uptake_s = _after_injection(acquisitions[0], header, half_life_s, dynamic).uptake_s
        return Timing(0.0, uptake_s, "injection, to which the images are decay corrected")
    if half_life_s is None:
        return Timing(uptake_s, uptake_s, "the start of the scan")
    if correction == "NONE":
        return _uncorrected(slices, half_life_s, uptake_s, dynamic)
    if correction != "START" and uptake_s is None:
        return Timing(None, None, "the header does not say how the images are decay corrected")
    reference, source, warnings = _reference(slices, half_life_s)
    late_s = _late_start_s(slices, acquisitions[0].clock_since(reference), source) if acquisitions and reference else 0
    if uptake_s is not None and uptake_s - late_s < -EARLY_START_S:  # the reference would precede the injection
        late_s = 0
    moment = f"{late_s / 60:.0f} min before the start of the scan" if late_s else "the start of the scan"
    if uptake_s is not None:
        return Timing(max(uptake_s - late_s, 0), uptake_s, moment)
    if reference is None:
        return Timing(None, None, source)
    start = replace(reference, clock_s=reference.clock_s + late_s)
    # Enhanced PET may name the injection itself as the reference.
    timing = _after_injection(start, header, half_life_s, dynamic or source == STATED_REFERENCE)
    if timing.uptake_s is None:
        return timing
    if timing.uptake_s - late_s < -EARLY_START_S:
        return Timing(None, None, f"{source} lies before the injection")
    return Timing(timing.uptake_s - late_s, timing.uptake_s, f"{moment}, from {source}", warnings)


def _late_start_s(slices: Sequence[Header], lead_s: float, source: str) -> float:
    """Return how long after its reference time the scan began, as a late window of a longer recording does.

    A series that was cut down may instead have lost the bed positions with which it began.
    """
    header = slices[0]
    is_cut = (header.number("NumberOfSlices") or 0) > len(slices) or "DERIVED" in header.texts("ImageType")
    lost_beds = is_cut and lead_s <= LONGEST_PASS_S and source != STATED_REFERENCE
    return 0 if lost_beds or lead_s < MINUTE_S else lead_s


def _is_placeholder(moment: Moment) -> bool:
    return moment.clock_s == PLACEHOLDER_S or (moment.clock_s == 0 and (moment.day or 0) < FIRST_REAL_DAY)


def _uncorrected(slices: Sequence[Header], half_life_s: float, uptake_s: float | None, dynamic: bool) -> Timing:
    acquisitions = acquisition_offsets(slices)
    if acquisitions is None or not all(duration_s(header) for header in slices):
        return Timing(None, uptake_s, "the images are not decay corrected, and their times or durations are missing")
    if uptake_s is None:
        timing = _after_injection(acquisitions[0], slices[0], half_life_s, dynamic)
        if timing.uptake_s is None:
            return timing
        uptake_s = timing.uptake_s
    decay_s = uptake_s + acquisitions[1] + [_mean_activity_s(header, half_life_s) for header in slices]
    return Timing(decay_s, uptake_s, "each slice's own acquisition, as the images are not decay corrected")


def _mean_activity_s(header: Header, half_life_s: float) -> float:
    """When, within a frame, the decaying activity equals its mean over the frame (PS3.3 C.8.9.4.1.5)."""
    decays = log(2) * (duration_s(header) or 0) / half_life_s
    return half_life_s / log(2) * log(decays / -expm1(-decays)) if decays else 0.0


def _reference(slices: Sequence[Header], half_life_s: float) -> tuple[Moment | None, str, tuple[str, ...]]:
    """Find the time to which START means that the images are corrected, with its source or why there is none."""
    header = slices[0]
    series = header.moment("SeriesTime", "SeriesDate")
    if series and _is_placeholder(series):
        series = None
    acquisitions = acquisition_offsets(slices)
    first = acquisitions[0] if acquisitions else None

    def precedes_scan(moment: Moment) -> bool:
        return first is None or -CLOCK_SLACK_S <= first.clock_since(moment) <= LONGEST_SCAN_S

    if (stated := header.date_time("DecayCorrectionDateTime")) and not _is_placeholder(stated):
        return stated, STATED_REFERENCE, ()
    if series and not precedes_scan(series):
        series = None
    lead_s, witness, firm = _lead(slices, acquisitions[1], half_life_s) if acquisitions else (None, "", False)
    # Scanners differ by half a frame in what Frame Reference Time means.
    slack_s = CLOCK_SLACK_S + (duration_s(header) or 0) / 2
    for name, tag in PRIVATE_REFERENCES.items():
        private = header.date_time(tag)
        if not private or _is_placeholder(private) or not precedes_scan(private):
            continue
        # Anonymisers that shift the clock leave private times behind, so other evidence may overrule them.
        witnessed = first is not None and lead_s is not None and abs(first.clock_since(private) - lead_s) <= slack_s
        if witnessed or not (firm or series) or (series and abs(series.clock_since(private)) <= CLOCK_SLACK_S):
            return private, name, ()
        if series and lead_s is None:
            return None, f"Series Time and {name} disagree by {abs(series.clock_since(private)) / 60:.0f} min", ()
    if acquisitions is None or first is None:
        return series, "Series Time" if series else "the scan's times were removed or rewritten", ()

    if series:
        series_lead_s = first.clock_since(series)
        if lead_s is None or abs(series_lead_s) <= CLOCK_SLACK_S or abs(series_lead_s - lead_s) <= slack_s:
            return series, "Series Time", ()
        if not firm:
            return None, f"Series Time and {witness} disagree by {abs(series_lead_s - lead_s) / 60:.0f} min", ()
    if lead_s is not None and not acquisitions[1].any() and _has_several_beds(slices):
        return first, "the Acquisition Time that all bed positions share", ()
    if lead_s is not None:
        return replace(first, clock_s=first.clock_s - lead_s), f"Acquisition Time and {witness}", ()
    warning = (
        "Series Time is missing or was rewritten, so the earliest Acquisition Time stands for the start of the scan. "
        "SUVs are too high if the first bed position is not among these slices."
    )
    return first, "the earliest Acquisition Time", (warning,)


def _has_several_beds(slices: Sequence[Header]) -> bool:
    return any(len({header.number(key) for header in slices}) > 1 for key in ("FrameReferenceTime", "DecayFactor"))


def _lead(slices: Sequence[Header], offsets_s: NDArray, half_life_s: float) -> tuple[float | None, str, bool]:
    """By how long the reference precedes the first acquisition, by which attribute, and whether that is beyond doubt.

    Some scanners give every bed position the first one's Acquisition Time, so the smallest lead counts.
    """
    mean_s = np.array([_mean_activity_s(header, half_life_s) for header in slices])
    factors = np.array([header.number("DecayFactor") or 1 for header in slices])
    if (factors > 1).all():
        lead_s = float(np.min(np.log2(factors) * half_life_s - mean_s - offsets_s))
        if -CLOCK_SLACK_S <= lead_s <= LONGEST_SCAN_S:
            return lead_s, "Decay Factor", True
    frame_s = np.array([header.number("FrameReferenceTime") or 0 for header in slices]) / 1000
    if not frame_s.any():
        return None, "", False
    # GE counts to a frame's start, and others to its mean activity.
    leads_s = frame_s - offsets_s
    at_mean_s = float(np.min(leads_s - mean_s))
    from_start = slices[0].text("Manufacturer").upper().startswith("GE") and abs(at_mean_s) > CLOCK_SLACK_S
    lead_s = float(leads_s.min()) if from_start or at_mean_s < -CLOCK_SLACK_S else at_mean_s
    if not -CLOCK_SLACK_S <= lead_s <= LONGEST_SCAN_S:
        return None, "", False
    beds_agree = offsets_s.any() and min(np.ptp(leads_s), np.ptp(leads_s - mean_s)) <= CLOCK_SLACK_S
    return lead_s, "Frame Reference Time", bool(beds_agree)


def _after_injection(moment: Moment, header: Header, half_life_s: float, may_coincide: bool) -> Timing:
    """Dates count where they make sense. Anonymisers shift some and not others, so the clock alone comes next."""
    dated, clock = (
        header.drug.date_time("RadiopharmaceuticalStartDateTime"),
        header.drug.moment("RadiopharmaceuticalStartTime"),
    )
    injections = [each for each in (dated, clock) if each and each.clock_s != PLACEHOLDER_S]
    if not injections:
        return Timing(None, None, "the time of injection is missing")
    earliest_s = -EARLY_START_S if may_coincide else shortest_uptake_s(half_life_s)
    waits = []
    for injection in injections:
        longest_s = LONGEST_UPTAKE_HALF_LIVES * half_life_s
        readings = [moment.since(injection)] if injection.day and moment.day else []
        by_clock = (moment.clock_since(injection) - earliest_s) % DAY_S + earliest_s
        if longest_s < DAY_S and not (by_clock > LONGEST_WAIT_AGAINST_DATES_S and dated and moment.day):
            readings.append(by_clock)
        if 0 in (injection.clock_s, moment.clock_s):
            longest_s = min(longest_s, LONGEST_WAIT_FROM_MIDNIGHT_S)
        waits += [wait for wait in readings if earliest_s <= wait <= longest_s][:1]
    if not waits:
        return Timing(None, None, "the times and dates of injection and scan give none that is possible")
    if np.ptp(waits) > 60:
        return Timing(None, None, "the header gives two different times of injection")
    return Timing(waits[0], waits[0], "")
