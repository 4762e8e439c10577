"""PET series, classic and Enhanced: choosing one, what its values mean, and its voxels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.dicom.decay import acquisition_offsets, decay_correction, duration_s, find_timing
from tracersep.io.dicom.folder import Export, Series, choose
from tracersep.io.dicom.header import Header
from tracersep.io.dicom.pixels import check_pixels, stored_pixels
from tracersep.io.dicom.stack import Stack, stack_slices
from tracersep.io.suv import BQ_ML, NORMALISED, SUL, Conversion, Facts, SuvOverrides, convert, units_named
from tracersep.io.tracers import nuclide_named
from tracersep.progress import Progress
from tracersep.source import Source
from tracersep.volume import SUV, UNKNOWN_UNITS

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
HUMAN_WEIGHT_KG = (2, 500)
MILLICURIES_UP_TO = 30
"""A dose this small, where Bq belong, may as well be in mCi as in MBq."""


def describe_series(series: Series) -> str:
    header = series[0]
    corrected = {True: "attenuation corrected", False: "not attenuation corrected", None: "corrections not stated"}
    size = f"{sum(each.shape[0] for each in series)} images of {header.shape[2]} x {header.shape[1]}"
    return f"PET, {size}, {_stored_units(header.frames()[0])}, {corrected[_attenuation_corrected(header)]}"


def series_kind(header: Header) -> str:
    """STATIC, WHOLE BODY, DYNAMIC, GATED or REPROJECTION, as far as the header says."""
    kinds = header.texts("SeriesType") or header.texts("ImageType")[2:3]
    projected = {"REPROJECTION", "MIP", "PROJECTION IMAGE"} & {*kinds, *header.texts("ImageType")}
    return "REPROJECTION" if projected else next(iter(kinds), "")


def choose_scan(export: Export, wanted: str | int | None) -> Stack:
    """The one static, attenuation-corrected series."""
    if not export.series:
        raise export.lacks("PET series", "Give a PET scan. A dynamic NM study goes to the renal or factor analysis.")
    candidates = export.series
    if wanted is None:
        for suits in (
            lambda series: series_kind(series[0]) != "REPROJECTION",
            lambda series: _attenuation_corrected(series[0]) is not False,
            lambda series: series_kind(series[0]) not in ("DYNAMIC", "GATED"),
            lambda series: _attenuation_corrected(series[0]) or _stored_units(series[0].frames()[0]) in CALIBRATED,
        ):
            candidates = [series for series in candidates if suits(series)] or candidates
    settled = wanted is None and len(candidates) == 1
    stack = checked_stack(candidates[0] if settled else choose(export.series, wanted, describe_series))
    if len(stack.slices) > 1:
        raise InputError(
            f"The PET series is dynamic or gated, with {len(stack.slices)} frames, and a static scan is needed. "
            "Export a summed frame, or analyse the series as a dynamic study."
        )
    if stack.shape[1] == 1:
        raise InputError("The PET series has only one slice. Give the folder with all of its files.")
    return stack


def checked_stack(series: Series) -> Stack:
    if series_kind(series[0]) == "REPROJECTION":
        raise InputError("The PET series holds projections (a MIP), not slices. Give the reconstructed series.")
    for header in series:
        check_pixels(header)
    return stack_slices(series)


def conversion_of(export: Export, stack: Stack, overrides: SuvOverrides) -> tuple[Conversion, Source]:
    """What turns the series' rescaled values into SUV. No pixel is read."""
    slices = stack.headers
    facts = _facts(slices, overrides, dynamic=len(stack.slices) > 1)
    conversion = convert(facts, overrides)
    conversion = replace(conversion, factors=np.broadcast_to(conversion.factors, len(slices)))
    warnings = list(conversion.warnings)
    expected = slices[0].positive("NumberOfSlices")
    if expected and stack.shape[1] < expected:
        warnings.append(f"The series has {stack.shape[1]} of the {expected:.0f} slices that its header counts.")
    return conversion, export.source(slices, conversion.details, warnings)


def read_voxels(stack: Stack, factors: NDArray, progress: Progress) -> NDArray[np.float32]:
    """(t, k, j, i): each slice rescaled on its own, in floating point, and multiplied by its factor."""
    slices = stack.headers
    voxels = np.empty((len(slices), *stack.shape[2:]), np.float32)
    done = 0
    for _, group in groupby(sorted(range(len(slices)), key=lambda n: str(slices[n].path)), lambda n: slices[n].path):
        progress(done / len(slices))
        indices = list(group)
        stored = stored_pixels(slices[indices[0]])
        for index in indices:
            slope, intercept = np.array(_rescale(slices[index])) * factors[index]
            np.multiply(stored[slices[index].frame], np.float32(slope), out=voxels[index], casting="unsafe")
            if intercept:
                voxels[index] += intercept
        done += len(indices)
    return voxels.reshape(stack.shape)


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


def _attenuation_corrected(header: Header) -> bool | None:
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
    # A stored SUV was made with the header's uptake time, whatever the user now gives.
    stored_suv = (units_named(overrides.units) if overrides.units else units) in NORMALISED
    uptake_s = None if stored_suv or overrides.uptake_min is None else 60 * overrides.uptake_min
    timing = find_timing(slices, half_life_s, uptake_s, dynamic)
    weight_kg, dose_mbq, height = _weight_kg(header), _dose_mbq(header), header.positive("PatientSize")
    doubts = {"uptake time": f" ({timing.rule})"}
    if header.positive("PatientWeight"):
        doubts["weight"] = " (the header's is not plausible)"
    if header.drug.positive("RadionuclideTotalDose"):
        doubts["dose"] = " (the unit of the header's is unclear)"
    warnings = timing.warnings if units == BQ_ML else ()
    if _attenuation_corrected(header) is False:
        units, scale, origin = UNKNOWN_UNITS, 1.0, "the stored values"
        warnings = ("The series is not attenuation corrected, so uptake is distorted with depth.",)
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
        uptake_min=timing.uptake_s and timing.uptake_s / 60,
        decay_s=timing.decay_s,
        timing=timing.rule,
        doubts=doubts,
        warnings=warnings,
    )


def _calibration(slices: Sequence[Header]) -> tuple[str, NDArray[np.float64] | float, str]:
    """The best units within the scanner's own reach, the factor to them, and its rule in words."""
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


def _weight_kg(header: Header) -> float | None:
    weight = header.positive("PatientWeight") or 0
    weight_kg = weight / 1000 if weight > 1000 else weight
    return weight_kg if HUMAN_WEIGHT_KG[0] <= weight_kg <= HUMAN_WEIGHT_KG[1] else None


def _dose_mbq(header: Header) -> float | None:
    """Classic PET states Bq and Enhanced PET MBq, but each is met in the other."""
    dose = header.drug.positive("RadionuclideTotalDose") or 0
    if 1e6 <= dose <= 2e10:
        return dose / 1e6
    smallest = MILLICURIES_UP_TO if header.text("Units") else 0
    return dose if smallest < dose < 1e4 else None
