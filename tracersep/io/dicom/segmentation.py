"""Writing a DICOM Segmentation (PS3.3 A.51) and its measurement report (PS3.16 TID 1500), through highdicom."""

from collections.abc import Sequence
from typing import Any

import highdicom as hd
import numpy as np
from pydicom.sr.coding import Code

from tracersep import __version__
from tracersep.colours import colour
from tracersep.contour import resample_mask
from tracersep.io.dicom.cited import Cited
from tracersep.io.dicom.findings import ABNORMAL_STRUCTURE, FINDINGS, LYMPH_NODE, STATUS, Segment
from tracersep.io.dicom.pet import UCUM_UNITS
from tracersep.io.dicom.writing import PRODUCT, new_uid
from tracersep.io.suv import BQ_ML, SUL
from tracersep.volume import SUV

DEVICE_UID = "2.25.20171340594264299437838526357096961245"
"""This software, as the observer in a report."""
HISTOGRAM_ANALYSIS = Code("123105", "DCM", "Histogram Analysis")
MILLILITRE, MILLIMETRE = Code("ml", "UCUM", "milliliter"), Code("mm", "UCUM", "millimeter")
QUANTITIES = {
    SUV: Code("126401", "DCM", "SUVbw"),
    SUL: Code("126405", "DCM", "SUVlbm(Janma)"),
    "SUVlbm": Code("126402", "DCM", "SUVlbm"),
    "SUVlbm(James128)": Code("126406", "DCM", "SUVlbm(James128)"),
    "SUVibw": Code("126404", "DCM", "SUVibw"),
    "SUVbsa": Code("126403", "DCM", "SUVbsa"),
}
ACTIVITY = Code("110821", "DCM", "Nuclear Medicine Tomographic Activity")
METABOLIC_VOLUME = Code("126032", "DCM", "Metabolic Volume")
STATISTICS = {
    "min": Code("255605001", "SCT", "Minimum"),
    "median": Code("373099004", "SCT", "Median"),
    "mean": Code("373098007", "SCT", "Mean"),
    "max": Code("56851009", "SCT", "Maximum"),
    "peak": Code("126031", "DCM", "Peak Value Within ROI"),
}
TLG_UNITS = {SUV: Code("g", "UCUM", "gram"), SUL: Code("g", "UCUM", "gram"), BQ_ML: Code("Bq", "UCUM", "becquerel")}


def segmentation(cited: Cited, segments: Sequence[Segment], method: str) -> Any:
    """Make a binary segment for each. Only the slices that they reach are held in memory."""
    grid, images = cited.stack.grid, cited.datasets
    if len(images) > 1:
        reach = grid.box_around(np.concatenate([segment.contour.mask.corners_ras() for segment in segments]))[0]
        grid, images = grid.crop((reach, *(slice(0, size) for size in grid.array.shape[1:]))), images[reach]
    labels = np.zeros(grid.array.shape, np.min_scalar_type(len(segments)))
    for number, segment in enumerate(segments, 1):
        box = grid.box_around(segment.contour.mask.corners_ras())
        mask = resample_mask(segment.contour.mask, grid.crop(box))
        if labels[box][mask].any():  # segments that overlap need a channel each
            labels = np.stack([resample_mask(each.contour.mask, grid) for each in segments], axis=-1)
            break
        labels[box][mask] = number
    if cited.slices[0].shape[0] > 1:
        labels = labels[np.argsort([header.frame for header in cited.slices])]
    return hd.seg.Segmentation(
        source_images=images,
        pixel_array=labels,
        segmentation_type="BINARY",
        segment_descriptions=[_description(number, each, method) for number, each in enumerate(segments, 1)],
        manufacturer_model_name=PRODUCT,
        software_versions=__version__,
        device_serial_number="0",
        content_label="UNAPPROVED",
        content_description=f"{PRODUCT} {method}, {STATUS}",
        **_new_series(9001, "segmentation"),
    )


def measurement_report(
    pet: Cited, cited: Cited, stored: Any, segments: Sequence[Segment], units: str, method: str
) -> Any:
    """Report the measures of each segment that has them, unverified and preliminary. They were made on `pet`."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=DEVICE_UID, name=PRODUCT)
    observer = hd.sr.ObserverContext(hd.sr.CodedConcept("121007", "DCM", "Device"), device)
    groups = [
        hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            tracking_identifier=hd.sr.TrackingIdentifier(uid=item.TrackingUID, identifier=item.TrackingID),
            referenced_segment=hd.sr.ReferencedSegment(
                stored.SOPClassUID,
                stored.SOPInstanceUID,
                item.SegmentNumber,
                source_series=hd.sr.SourceSeriesForSegmentation(cited.datasets[0].SeriesInstanceUID),
            ),
            finding_type=FINDINGS[segment.tag],
            algorithm_id=hd.sr.AlgorithmIdentification(f"{PRODUCT} {method}", __version__, [segment.description]),
            measurements=_measurements(segment, units),
        )
        for segment, item in zip(segments, stored.SegmentSequence, strict=True)
        if segment.measures
    ]
    report = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(observer_device_context=observer),
        procedure_reported=Code("44136-0", "LN", "PET unspecified body region"),
        imaging_measurements=groups,
    )
    return hd.sr.ComprehensiveSR(
        evidence=[*cited.datasets, *(pet.datasets if pet is not cited else []), stored],
        content=report,
        is_complete=True,
        **_new_series(9002, "measures"),
    )


def _new_series(number: int, what: str) -> dict[str, Any]:
    return {
        "series_instance_uid": new_uid(),
        "series_number": number,
        "series_description": f"{PRODUCT} {what} ({STATUS})",
        "sop_instance_uid": new_uid(),
        "instance_number": 1,
        "manufacturer": PRODUCT,
    }


def _description(number: int, segment: Segment, method: str) -> Any:
    description = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.label,
        segmented_property_category=ABNORMAL_STRUCTURE,
        segmented_property_type=FINDINGS[segment.tag],
        algorithm_type=segment.algorithm_type,
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            f"{PRODUCT} {method}", HISTOGRAM_ANALYSIS, __version__
        ),
        tracking_uid=new_uid(),
        tracking_id=segment.label,
        anatomic_regions=[LYMPH_NODE] if segment.tag == "node" else None,
        display_color=hd.color.CIELabColor.from_rgb(*(round(255 * part) for part in colour(number - 1))),
    )
    description.SegmentDescription = segment.description
    return description


def _measurements(segment: Segment, units: str) -> list[Any]:
    measures = segment.measures
    assert measures
    quantity = QUANTITIES.get(units, ACTIVITY)
    unit = Code(UCUM_UNITS[units], "UCUM", units) if units in UCUM_UNITS else Code("[arb'U]", "UCUM", "arbitrary unit")
    measurements = [
        _measurement(Code("118565006", "SCT", "Volume"), measures.volume_ml, MILLILITRE),
        _measurement(METABOLIC_VOLUME, measures.active_volume_ml, MILLILITRE),
        _measurement(Code("103339001", "SCT", "Long axis"), measures.longest_diameter_mm, MILLIMETRE),
        *(_measurement(quantity, getattr(measures, name), unit, derivation=code) for name, code in STATISTICS.items()),
    ]
    if units in TLG_UNITS:
        if measures.active_volume_ml < measures.volume_ml:  # TLG leaves a cold core out, so it has a mean of its own
            mean = measures.tlg / measures.active_volume_ml
            measurements.append(
                _measurement(quantity, mean, unit, derivation=STATISTICS["mean"], method=METABOLIC_VOLUME)
            )
        measurements.append(
            _measurement(Code("126033", "DCM", "Total Lesion Glycolysis"), measures.tlg, TLG_UNITS[units])
        )
    return [each for each in measurements if each is not None]


def _measurement(name: Code, value: float | None, unit: Code, **modifiers: Any) -> Any:
    return None if value is None else hd.sr.Measurement(name, float(f"{value:.6g}"), unit, **modifiers)
