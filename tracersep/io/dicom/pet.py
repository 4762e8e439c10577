"""PET series, classic and Enhanced: choosing one, what its values mean, and its voxels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.dicom.decay import acquisition_offsets, decay_correction, duration_s, find_timing
from tracersep.io.dicom.folder import Export, Series, choose
from tracersep.io.dicom.header import Header
from tracersep.io.dicom.pixels import check_pixels, is_grey, stored_pixels
from tracersep.io.dicom.stack import Stack, stack_slices
from tracersep.io.plausibility import LIGHTEST_PATIENT_KG, MILLICURIES_UP_TO
from tracersep.io.suv import (
    BQ_ML,
    NORMALISED,
    RANGES,
    SUL,
    UNCORRECTED,
    Conversion,
    Facts,
    SuvOverrides,
    convert,
    units_named,
)
from tracersep.io.tracers import nuclide_named
from tracersep.progress import Progress
from tracersep.source import Source
from tracersep.volume import SUV, UNKNOWN_UNITS, Volume

UNITS = {"BQML": BQ_ML, "CM2ML": "SUVbsa", "CNTS": "counts", "CPS": "counts/s"}
SUV_TYPES = {"": SUV, "BW": SUV, "LBM": "SUVlbm", "LBMJAMES128": "SUVlbm(James128)", "LBMJANMA": SUL, "IBW": "SUVibw"}
UCUM_UNITS = {
    BQ_ML: "Bq/ml",
    SUV: "g/ml{SUVbw}",
    SUL: "g/ml{SUVlbm(Janma)}",
    "SUVlbm": "g/ml{SUVlbm}",
    "SUVlbm(James128)": "g/ml{SUVlbm(James128)}",
    "SUVibw": "g/ml{SUVibw}",
    "SUVbsa": "cm2/ml{SUVbsa}",
    "counts": "{counts}",
    "counts/s": "{counts}/s",
}
CALIBRATED = (BQ_ML, *NORMALISED)
"""Units that imply attenuation correction, where the header does not list its corrections."""
PHILIPS_FACTORS = {SUV: (0x70531000, "SUV"), BQ_ML: (0x70531009, "activity concentration")}
ANIMAL_PIXEL_MM = 1.0
"""Only a scanner with finer pixels is believed when it states a weight or dose too small for a patient."""
UNCORRECTED_WORDS = r"(?i)(?<![a-z])(nac|nasc|no[nt]?[\W_]*(ac|att[a-z]*)|uncorr[a-z]*)(?![a-z])"
"""In a Series Description."""
FULL_SCALES = (2**15 - 1, 2**16 - 1)


def describe_series(series: Series) -> str:
    header = series[0]
    corrected = {True: "attenuation corrected", False: "not attenuation corrected", None: "corrections not stated"}
    size = f"{sum(each.shape[0] for each in series)} images of {header.shape[2]} x {header.shape[1]}"
    return f"PET, {size}, {_stored_units(header.frames()[0])}, {corrected[_attenuation_corrected(header)]}"


def series_kind(header: Header) -> str:
    """Return STATIC, WHOLE BODY, DYNAMIC, GATED or REPROJECTION, as far as the header says."""
    kinds = header.texts("SeriesType") or header.texts("ImageType")[2:3]
    projected = {"REPROJECTION", "MIP", "PROJECTION IMAGE"} & {*kinds, *header.texts("ImageType")}
    return "REPROJECTION" if projected else next(iter(kinds), "")


def choose_scan(export: Export, wanted: str | int | None) -> Stack:
    """Choose the one static, attenuation-corrected series."""
    if not export.series:
        raise export.lacks("PET series", "Give a PET scan. A dynamic NM study goes to the renal or factor analysis.")
    candidates = export.series
    if wanted is None:
        for suits in (
            lambda series: series_kind(series[0]) != "REPROJECTION" and is_grey(series[0]),
            lambda series: _attenuation_corrected(series[0]) is not False,
            lambda series: not _described_as_uncorrected(series[0]),
            lambda series: series_kind(series[0]) not in ("DYNAMIC", "GATED"),
            lambda series: _attenuation_corrected(series[0]) or _stored_units(series[0].frames()[0]) in CALIBRATED,
        ):
            candidates = [series for series in candidates if suits(series)] or candidates
    settled = wanted is None and len(candidates) == 1
    stack = checked_stack(export, candidates[0] if settled else choose(export.series, wanted, describe_series))
    if len(stack.slices) > 1:
        raise InputError(
            f"The PET series is dynamic or gated, with {len(stack.slices)} frames, and a static scan is needed. "
            "Export a summed frame, or analyse the series as a dynamic study."
        )
    if stack.shape[1] == 1:
        raise InputError("The PET series has only one slice. Give the folder with all of its files.")
    return stack


def checked_stack(export: Export, series: Series) -> Stack:
    export.check_intact(series)
    if series_kind(series[0]) == "REPROJECTION":
        raise InputError("The PET series holds projections (a MIP), not slices. Give the reconstructed series.")
    for header in series:
        check_pixels(header)
    return stack_slices(series)


def conversion_of(
    export: Export, stack: Stack, overrides: SuvOverrides, last_frame: NDArray | None = None
) -> tuple[Conversion, Source]:
    """Find what turns the series' rescaled values into SUV, checked against their `last_frame` if it was read."""
    slices = stack.headers
    facts = _facts(slices, overrides, dynamic=len(stack.slices) > 1)
    conversion = convert(facts, overrides, None if last_frame is None else stack.grid.like(last_frame))
    conversion = replace(conversion, factors=np.broadcast_to(conversion.factors, len(slices)))
    warnings = list(conversion.warnings)
    expected = slices[0].positive("NumberOfSlices")
    if expected and stack.shape[1] < expected:
        warnings.append(f"The series has {stack.shape[1]} of the {expected:.0f} slices that its header counts.")
    return conversion, export.source(slices, conversion.details, warnings)


def read_frames(
    export: Export, stack: Stack, overrides: SuvOverrides, progress: Progress
) -> tuple[NDArray[np.float32], str, Source]:
    """Read the voxels as (t, k, j, i), in SUV where that can be known, with their units."""
    voxels = _read_rescaled(stack, progress)
    conversion, source = conversion_of(export, stack, overrides, voxels[-1])
    voxels *= conversion.factors.astype(np.float32).reshape(*stack.shape[:2], 1, 1)
    return voxels, conversion.units, source


def read_scan(
    export: Export, overrides: SuvOverrides, wanted: str | int | None, progress: Progress
) -> tuple[Volume, Source]:
    """Read the export's one static PET, or the one wanted."""
    stack = choose_scan(export.only("PT"), wanted)
    voxels, units, source = read_frames(export, stack, overrides, progress)
    return Volume(voxels[0], stack.ijk_to_ras, units, stack.headers[0].tracer), source


def _read_rescaled(stack: Stack, progress: Progress) -> NDArray[np.float32]:
    """Rescale each slice on its own, in floating point."""
    slices = stack.headers
    voxels = np.empty((len(slices), *stack.shape[2:]), np.float32)
    done = 0
    for _, group in groupby(sorted(range(len(slices)), key=lambda n: str(slices[n].path)), lambda n: slices[n].path):
        progress(done / len(slices))
        indices = list(group)
        voxels[indices] = stored_pixels(slices[indices[0]])[[slices[index].frame for index in indices]]
        done += len(indices)
    slopes, intercepts = np.array([_rescale(header) for header in slices], np.float32).T[..., None, None]
    if np.ptp(slopes) == 0:
        _check_slopes_kept(voxels, float(slopes.max()))
    voxels *= slopes
    if intercepts.any():
        voxels += intercepts
    return voxels.reshape(stack.shape)


def _check_slopes_kept(stored: NDArray, slope: float) -> None:
    """Refuse slices that share a slope though each was stretched to full scale, which only its own slope undoes."""
    peaks = stored.max(axis=(1, 2))
    stretched = np.isclose(peaks[:, np.newaxis], FULL_SCALES, rtol=0.003).any(axis=1)
    if stretched.sum() < max(3, 0.9 * np.count_nonzero(peaks)):
        return
    sums = stored.sum(axis=(1, 2))[stretched]
    if slope == 1 or sums.max() > 1.5 * sums.min():  # a cylinder's slices may truly share their peak
        raise InputError(
            "Every slice peaks at the same full-scale value, so each has lost its own Rescale Slope, and uptake cannot "
            "be compared from slice to slice. Export the series again, with an anonymiser that keeps the slopes."
        )


def frame_times(stack: Stack) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """Each volume's start and duration, or None where the header does not settle them."""
    firsts = [volume[0] for volume in stack.slices]
    durations = np.array([duration_s(header) or np.nan for header in firsts])
    reference = np.array([header.number("FrameReferenceTime") or 0 for header in firsts]) / 1000
    acquisitions = acquisition_offsets(firsts)
    # Frame Reference Time marks a frame's start on some scanners and its middle on others: frames must not overlap.
    by_reference = [reference - durations / 2, reference]
    for starts in [*([acquisitions[1]] if acquisitions else []), *sorted(by_reference, key=lambda s: abs(s[0]))]:
        if (np.diff(starts) > 0).all() and (np.diff(starts) >= durations[:-1] * 0.98 - 1).all() and durations[-1] > 0:
            return starts - starts[0], durations
    return None


def uncorrected_half_life_s(header: Header) -> float | None:
    return header.half_life_s if decay_correction(header) == "NONE" else None


def _described_as_uncorrected(header: Header) -> bool:
    return re.search(UNCORRECTED_WORDS, header.text("SeriesDescription")) is not None


def _attenuation_corrected(header: Header) -> bool | None:
    """Say what the header does. Some scanners list ATTN for every series, and uncorrected ones are not calibrated."""
    if _described_as_uncorrected(header) and _calibration(header.frames()[:1])[0] not in CALIBRATED:
        return False
    if stated := header.text("AttenuationCorrected"):
        return stated == "YES"
    corrections = header.texts("CorrectedImage")
    return "ATTN" in corrections if corrections else None


def _value_mapping(header: Header) -> tuple[str, Header] | None:
    """Enhanced PET has no Units attribute: a Real World Value Mapping gives units and slope together."""
    if not header.text("Units"):
        for mapping in header.items("RealWorldValueMappingSequence"):
            code = mapping.item("MeasurementUnitsCodeSequence").text("CodeValue").lower()
            for units, ucum in UCUM_UNITS.items():
                if code == ucum.lower() or (units, code) == (SUV, "{suvbw}g/ml"):  # as earlier editions spell it
                    return units, mapping
    return None


def _stored_units(header: Header) -> str:
    if mapping := _value_mapping(header):
        return mapping[0]
    if header.number("RescaleSlope") is None:
        return UNKNOWN_UNITS
    code = header.text("Units") or header.text("RescaleType")
    return SUV_TYPES.get(header.text("SUVType"), UNKNOWN_UNITS) if code == "GML" else UNITS.get(code, UNKNOWN_UNITS)


def _rescale(header: Header) -> tuple[float, float]:
    mapping = _value_mapping(header)
    if mapping and (slope := mapping[1].number("RealWorldValueSlope")):
        return slope, mapping[1].number("RealWorldValueIntercept") or 0
    slope = header.number("RescaleSlope")
    return 1 if slope is None else slope, header.number("RescaleIntercept") or 0


def _facts(slices: Sequence[Header], overrides: SuvOverrides, dynamic: bool) -> Facts:
    header = slices[0]
    units, scale, origin = _calibration(slices)
    half_life_s = nuclide_named(overrides.nuclide).half_life_s if overrides.nuclide else header.half_life_s
    timing = in_header = find_timing(slices, half_life_s, None, dynamic)
    # A stored SUV was made with the header's uptake time, whatever the user now gives.
    stored_suv = (units_named(overrides.units) if overrides.units else units) in NORMALISED
    if overrides.uptake_min is not None and not stored_suv:
        timing = find_timing(slices, half_life_s, 60 * overrides.uptake_min, dynamic)
    weight_kg, dose_mbq, height = _weight_kg(header), _dose_mbq(header), header.positive("PatientSize")
    doubts = {"uptake time": f" ({timing.rule})"}
    if header.positive("PatientWeight"):
        doubts["weight"] = " (the header's is not plausible)"
    if header.drug.positive("RadionuclideTotalDose"):
        doubts["dose"] = " (the unit of the header's is unclear)"
    warnings = timing.warnings if units == BQ_ML else ()
    if uncorrected := _attenuation_corrected(header) is False:
        # Units given by hand overrule a list of corrections that merely lacks ATTN, unless the rest bears it out.
        uncorrected = not overrides.units or units not in CALIBRATED or _described_as_uncorrected(header)
        units, warnings = UNKNOWN_UNITS, (f"The series is not attenuation corrected, {UNCORRECTED}.",) * uncorrected
    height_cm = height and (height if height > 3 else 100 * height)
    return Facts(
        units=units,
        scale=scale,
        origin=origin,
        weight_kg=weight_kg,
        height_cm=height_cm if height_cm and 30 <= height_cm <= 260 else None,
        sex=header.text("PatientSex") if header.text("PatientSex") in ("M", "F", "O") else None,
        dose_mbq=dose_mbq,
        half_life_s=half_life_s,
        uptake_min=in_header.uptake_s and in_header.uptake_s / 60,
        decay_s=timing.decay_s,
        timing=timing.rule,
        doubts=doubts,
        uncorrected=uncorrected,
        warnings=warnings,
    )


def _calibration(slices: Sequence[Header]) -> tuple[str, NDArray[np.float64] | float, str]:
    """Return the best units within the scanner's own reach, the factor to them, and its rule in words."""
    stored = {_stored_units(header) for header in slices}
    if len(stored) > 1:
        raise InputError("The slices are in different units, or some lack a Rescale Slope. Export the series again.")
    units = stored.pop()
    if units == "counts":
        for target, (tag, name) in PHILIPS_FACTORS.items():
            factors = np.array([header.positive(tag) or 0 for header in slices])
            if factors.all() and _is_philips(slices[0]):
                return target, factors, f"counts times Philips' {name} scale factor"
    return units, 1.0, f"stored as {units}" if units != UNKNOWN_UNITS else "the stored values"


def _is_philips(header: Header) -> bool:
    """Anonymisers may drop the private creator and keep its attributes."""
    return "PHILIPS" in (header.text(0x70530010).upper() or "PHILIPS")


def _is_for_animals(header: Header) -> bool:
    return (header.positive("PixelSpacing") or np.inf) < ANIMAL_PIXEL_MM


def _weight_kg(header: Header) -> float | None:
    weight = header.positive("PatientWeight") or 0
    weight_kg = weight / 1000 if weight > 1000 else weight
    _, lightest, heaviest, _ = RANGES["weight_kg"]
    return (
        weight_kg if (lightest if _is_for_animals(header) else LIGHTEST_PATIENT_KG) <= weight_kg <= heaviest else None
    )


def _dose_mbq(header: Header) -> float | None:
    """Read the dose, which classic PET states in Bq and Enhanced PET in MBq, though each is met in the other."""
    dose = header.drug.positive("RadionuclideTotalDose") or 0
    if (1e5 if _is_for_animals(header) else 1e6) <= dose <= 2e10:
        return dose / 1e6
    smallest = MILLICURIES_UP_TO if header.text("Units") else 0
    return dose if smallest < dose < 1e4 else None
