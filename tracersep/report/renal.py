"""The report on a renogram."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from tracersep.colours import GREY, colour, region_colour
from tracersep.renal.result import NO_FUNCTION, SIDES, SPLIT_LABELS, RenalResult
from tracersep.report import page
from tracersep.report.charts import Chart, Series
from tracersep.report.factors import (
    MINUTES,
    brightest,
    describe_study,
    factor_picture,
    fit_summary,
    mean_rate,
    montage,
    study_picture,
)
from tracersep.report.numbers import number
from tracersep.report.page import heading, side_by_side, table, text
from tracersep.report.pictures import Overlay
from tracersep.source import Source

_WITH_DEPTH = ("geometric_mean", "depth_corrected")
_LATE_MIN = 3
_REGIONS = 50 * mm
_SMALL_CHART = 34 * mm
_FACTORS_IN_A_ROW = 6


def write_renal_report(path: Path, result: RenalResult, source: Source, *, reviewed: bool = False) -> None:
    """Split function, regions, curves and measures, then the study and the factors that they came from."""
    curves_width, half, third = page.WIDTH - 2 * (_REGIONS + page.GAP), page.column_width(2), page.column_width(3)
    quarter = page.column_width(4)
    checks = side_by_side([_patlak_plot(result, quarter), _motion(result, quarter)], [quarter, quarter])
    body = [
        text(result.summary, page.LEAD),
        text(result.drainage, page.HEADING),
        side_by_side([*_regions(result), _renogram(result, curves_width)], [_REGIONS, _REGIONS, curves_width]),
        side_by_side([[*_split_table(result, half), checks], _measure_table(result, half)], [half, half]),
        heading("Study (min:s, on one square-root scale)"),
        montage(result.study, _kidney_pixels(result)),
        heading(fit_summary(result.factors)),
        side_by_side([_factor_pictures(result), _factor_curves(result, third)], [page.WIDTH - third - page.GAP, third]),
    ]
    method = f"{_method(result)} {describe_study(result.study)} {page.details(source)}"
    page.write_report(
        path, "Renogram report", body, source=source, method=method, warnings=result.warnings, reviewed=reviewed
    )


def _method(result: RenalResult) -> str:
    chosen = result.parameters
    model = f"{chosen.model.upper()} of the uptake phase" if chosen.model else "joint factor model"
    start_s, end_s = result.uptake_window_s
    depths = " Kidney depths: left {:g} mm, right {:g} mm.".format(*chosen.depths_mm) if chosen.depths_mm else ""
    return (
        f"Method: Bayesian factor analysis, after Tichý: {model}; uptake from {start_s:.0f} to {end_s:.0f} s. "
        f"Units: counts/s. Measures count from the injection, put at {result.zero_s:.0f} s by the tracer's arrival; "
        f"charts and frames from the start of the study.{depths}"
    )


def _kidney_pixels(result: RenalResult) -> NDArray | None:
    """Return where the kidneys are. The pictures are scaled to them, since a full bladder would bleach them."""
    masks = [mask for name, mask in result.regions.items() if name.endswith("kidney")]
    return np.any(masks, axis=0) if masks else None


def _regions(result: RenalResult) -> list[Flowable]:
    """Show the regions on the uptake phase, and on the last minutes, when a dilated pelvis or a gallbladder is full."""
    study, end_s = result.study, result.study.frame_start_s + result.study.frame_duration_s
    overlays = [
        Overlay(mask, region_colour(name), dashed=name.endswith("background"))
        for name, mask in result.regions.items()
        if not name.endswith("parenchyma")  # the kidney less its pelvis
    ]
    if result.unexplained.any():
        overlays.append(Overlay(result.unexplained, GREY))
    windows_s = {
        f"Uptake phase, {study.view} view": result.uptake_window_s,
        f"Last {_LATE_MIN} min; backgrounds dashed": (end_s[-1] - 60 * _LATE_MIN, np.inf),
    }
    pictures: list[Flowable] = []
    for caption, (from_s, to_s) in windows_s.items():
        image = mean_rate(study, (end_s > from_s) & (study.frame_start_s < to_s))
        black = brightest(study, [image], _kidney_pixels(result))
        pictures.append(
            study_picture(study, image, _REGIONS, _REGIONS, caption=caption, overlays=overlays, black=black)
        )
    return pictures


def _renogram(result: RenalResult, width: float) -> Flowable:
    minutes, frames = result.time_s / 60, len(result.study.frames)
    series = []
    for side, kidney in result.kidneys.items():
        if kidney:
            shade = region_colour(f"{side} kidney")
            series.append(Series(minutes[:frames], kidney.curve[:frames], shade, f"{side.capitalize()} kidney"))
            series.append(Series(minutes[:frames], kidney.pelvis_curve[:frames], shade, "its pelvis", "dashes"))
            series.append(Series(minutes[frames:], kidney.curve[frames:], shade, style="dots"))
    furosemide_s = result.parameters.furosemide_s
    return Chart(
        series,
        width,
        _REGIONS,
        x_label=MINUTES,
        y_label="Counts/s, less background",
        x_marks={} if furosemide_s is None else {"furosemide": furosemide_s / 60},
        band=("uptake", result.uptake_window_s[0] / 60, result.uptake_window_s[1] / 60),
    )


def _split_table(result: RenalResult, width: float) -> list[Flowable]:
    """List the split by each method. Beside a result that allows for depth, those that do not are only compared."""
    splits, note = result.splits, result.depth_note
    if deep := {method: splits[method] for method in _WITH_DEPTH if splits.get(method) is not None}:
        flat = {method: left for method, left in splits.items() if method not in _WITH_DEPTH and left is not None}
        basis, *_ = [result.parameters.model] if result.parameters.model else list(flat)
        others = [f"{SPLIT_LABELS[name]} {left - flat[basis]:+.1f}" for name, left in flat.items() if name != basis]
        splits = deep
        note += f" Before that, the checks' left shares differ from the model's by these points: {', '.join(others)}."
    rows = [
        [SPLIT_LABELS[method], number(left), number(None if left is None else 100 - left)]
        for method, left in splits.items()
    ]
    return [table(["Split function", "Left (%)", "Right (%)"], rows, [2, 1, 1], width), text(note, page.NOTE)]


def _measure_table(result: RenalResult, width: float) -> Flowable:
    kidneys = {side: result.kidneys[side] for side in SIDES if result.kidneys[side] or not result.transplant}
    head = [side.capitalize() if kidney else f"{side.capitalize()}: {NO_FUNCTION}" for side, kidney in kidneys.items()]
    rows = [
        [measure.heading, *(measure.text(kidney) if kidney else "" for kidney in kidneys.values())]
        for measure in result.measures
    ]
    return table(["Measure", *head], rows, [2.4, *[1] * len(head)], width)


def _factor_pictures(result: RenalResult) -> list[Flowable]:
    size = page.column_width(_FACTORS_IN_A_ROW * 3 // 2)
    sides = [f"{side[0].upper()} " if side else "" for side in result.factor_sides]
    pictures = [
        factor_picture(result.study, result.factors, index, size, f"{index + 1} {side}{name}")
        for index, (side, name) in enumerate(zip(sides, result.factor_names, strict=True))
    ]
    rows = [pictures[first : first + _FACTORS_IN_A_ROW] for first in range(0, len(pictures), _FACTORS_IN_A_ROW)]
    return [side_by_side(row, [size] * len(row)) for row in rows]


def _factor_curves(result: RenalResult, width: float) -> Flowable:
    series = [
        Series(result.factors.time_s / 60, curve / (curve.max() or 1), colour(index))
        for index, curve in enumerate(result.factors.curves)
    ]
    return Chart(series, width, _SMALL_CHART, x_label=MINUTES, y_label="Factors, of peak")


def _patlak_plot(result: RenalResult, width: float) -> Flowable:
    series = []
    for side, kidney in result.kidneys.items():
        if kidney and (fit := kidney.patlak):
            shade = region_colour(f"{side} kidney")
            series.append(Series(fit.x_s, fit.y, shade, style="dots"))
            series.append(Series(fit.x_s, fit.intercept + fit.slope_per_s * fit.x_s, shade))
    return Chart(series, width, _SMALL_CHART, x_label="Rutland-Patlak time (s)", y_label="Kidney / blood")


def _motion(result: RenalResult, width: float) -> Flowable:
    if not result.parameters.correct_motion:
        return text("Motion was not corrected.", page.NOTE)
    if not result.shifts_mm.any():
        return text("No motion was found.", page.NOTE)
    minutes, (down, across) = result.study.frame_mid_s / 60, result.shifts_mm.T
    series = [Series(minutes, down, GREY, "down"), Series(minutes, across, GREY, "across", "dashes")]
    return Chart(series, width, _SMALL_CHART, x_label=MINUTES, y_label="Motion (mm)")
