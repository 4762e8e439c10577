"""The charts and the table of a result, as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from tracersep.colours import GREY, colour, region_colour
from tracersep.factors import FactorResult
from tracersep.renal.result import NO_FUNCTION, SIDES, SPLIT_LABELS, RenalResult
from tracersep.scene.charts import Series
from tracersep.volume import UNKNOWN_UNITS

LEAST_MOTION_MM = 10.0
"""The motion chart spans at least this much either way, so that a still patient's line is flat."""


@dataclass(frozen=True, eq=False)
class Chart:
    """Lines on shared axes. Without a `yRange`, the axis fits them."""

    lines: Sequence[Series]
    title: str
    xTitle: str
    yTitle: str
    yRange: tuple[float, float] | None = None

    @classmethod
    def fromJson(cls, values: dict[str, Any]) -> "Chart":
        return replace(cls(**values), lines=[Series(**line) for line in values["lines"]])


def resultTable(result: RenalResult) -> dict[str, list[str]]:
    """Return split function, with each method's under it, and then each kidney's measures."""
    shares = {_("Split function"): result.left_percent}
    shares |= {f"    {SPLIT_LABELS[method]}": left for method, left in result.splits.items()}
    rows = [
        [f"{label} (%)", *(["-", "-"] if left is None else [f"{left:.1f}", f"{100 - left:.1f}"])]
        for label, left in shares.items()
    ]
    kidneys = [result.kidneys[side] for side in SIDES]
    if not result.transplant and not all(kidneys):
        rows.append([_("Function"), *("" if kidney else NO_FUNCTION for kidney in kidneys)])
    for measure in result.measures:
        rows.append([measure.heading, *(measure.text(kidney) if kidney else "-" for kidney in kidneys)])
    return {title: [row[n] for row in rows] for n, title in enumerate([_("Measure"), _("Left"), _("Right")])}


def renogramCharts(result: RenalResult) -> dict[str, Chart]:
    """Return, by role, the kidneys' curves and the charts that check them."""
    return {"renogram.chart": _renogram(result), "renogram.motion": _motion(result), "renogram.patlak": _patlak(result)}


def factorTitles(result: FactorResult) -> list[str]:
    """Title a model's factors, and last its residual."""
    model, motion = result.parameters.model.upper(), _(", only motion")
    titles = [f"{model} {n + 1}{motion if n in result.motion_factors else ''}" for n in range(len(result.curves))]
    return [*titles, _("{model} residual").format(model=model)]


def renalFactorTitles(result: RenalResult) -> list[str]:
    """Do the same for the joint model's, by side and name."""
    named = enumerate(zip(result.factor_sides, result.factor_names, strict=True), 1)
    return [*(" ".join(filter(None, (str(number), side, name))) for number, (side, name) in named), _("residual")]


def factorCharts(group: str, result: FactorResult, titles: Sequence[str]) -> dict[str, Chart]:
    """Return, by role, each factor's curve; last, CFA's kernels and input, or else any lower bound."""
    units = _("Unknown units") if result.units == UNKNOWN_UNITS else result.units
    charts = [
        timeChart(title, [Series(title, result.time_s / 60, curve, colour(index))], units)
        for index, (title, curve) in enumerate(zip(titles[:-1], result.curves, strict=True))
    ]
    if result.kernels is not None and result.lag_s is not None and result.input_curve is not None:
        lines = [Series(str(n + 1), result.lag_s / 60, kernel, colour(n)) for n, kernel in enumerate(result.kernels)]
        lines.append(Series(_("Input"), result.time_s / 60, result.input_curve, GREY, dashed=True))
        charts.append(timeChart(_("Kernels and input"), lines, _("Relative")))
    elif len(result.lower_bound):
        bound = Series(_("Lower bound"), np.arange(len(result.lower_bound)) + 1, result.lower_bound, GREY)
        charts.append(Chart([bound], _("Convergence"), _("Iteration"), bound.name))
    else:
        charts.append(Chart([], _("Dark is unexplained"), "", ""))
    return {f"{group}.{index}.chart": chart for index, chart in enumerate(charts)}


def timeChart(title: str, lines: Sequence[Series], yTitle: str, yRange: tuple[float, float] | None = None) -> Chart:
    return Chart(lines, title, _("Time (min)"), yTitle, yRange)


def _renogram(result: RenalResult) -> Chart:
    minutes, count = result.time_s / 60, len(result.study.frames)
    names = {
        "left": (_("Left kidney"), _("Left pelvis"), _("Left, post-void")),
        "right": (_("Right kidney"), _("Right pelvis"), _("Right, post-void")),
    }
    lines, top = [], 1.0
    for side, kidney in result.kidneys.items():
        if kidney:
            (whole, pelvis, later), shade = names[side], region_colour(f"{side} kidney")
            lines.append(Series(whole, minutes[:count], kidney.curve[:count], shade))
            lines.append(Series(pelvis, minutes[:count], kidney.pelvis_curve[:count], shade, dashed=True))
            if len(minutes) > count:
                lines.append(Series(later, minutes[count:], kidney.curve[count:], shade, dots=True))
            top = max(top, 1.05 * float(np.nanmax(kidney.curve)))
    window = np.repeat(result.uptake_window_s, 2) / 60
    lines.append(Series(_("Uptake window"), window, [0, top, top, 0], GREY, dashed=True))
    if result.parameters.furosemide_s is not None:
        lines.append(Series(_("Furosemide"), [result.parameters.furosemide_s / 60] * 2, [0, top], colour(2)))
    lowest = min(float(np.nanmin(line.y)) for line in lines)
    bottom = lowest if lowest < -0.05 * top else 0.0  # noise before the bolus is not worth a quarter of the chart
    return timeChart(_("Renogram"), lines, _("Counts/s, less background"), (bottom, top))


def _motion(result: RenalResult) -> Chart:
    minutes, (down, across) = result.study.frame_mid_s / 60, result.shifts_mm.T
    lines = [Series(_("Down"), minutes, down, colour(0)), Series(_("Across"), minutes, across, colour(1))]
    title = _("Patient motion") if result.parameters.correct_motion else _("Motion was not corrected")
    span = max(LEAST_MOTION_MM, 1.2 * float(np.abs(result.shifts_mm).max()))
    return timeChart(title, lines, _("Shift (mm)"), (-span, span))


def _patlak(result: RenalResult) -> Chart:
    lines = []
    for side, names in (("left", (_("Left"), _("Left, fit"))), ("right", (_("Right"), _("Right, fit")))):
        kidney, shade = result.kidneys[side], region_colour(f"{side} kidney")
        if kidney and (fit := kidney.patlak):
            lines.append(Series(names[0], fit.x_s, fit.y, shade, dots=True))
            lines.append(Series(names[1], fit.x_s, fit.intercept + fit.slope_per_s * fit.x_s, shade))
    return Chart(lines, _("Rutland-Patlak"), _("Integral of blood / blood (s)"), _("Kidney / blood"))
