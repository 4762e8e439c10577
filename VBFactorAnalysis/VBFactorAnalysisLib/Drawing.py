"""Results as volume, chart and table nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from slicer.i18n import tr as _

from tracersep.colours import GREY, colour, region_colour
from tracersep.contour import Contour
from tracersep.factors import FactorResult
from tracersep.renal.result import NO_FUNCTION, SIDES, SPLIT_LABELS, RenalResult
from tracersep.scene.charts import Series, fill_chart, fill_table
from tracersep.scene.segments import add_segment, add_segmentation
from tracersep.scene.volumes import place_with
from tracersep.study import DynamicStudy

from . import Sequences
from .Outputs import Outputs

BLACK_PERCENTILE = 99.8
"""A few hot pixels must not bleach the rest of an image."""


def drawStudy(outputs: Outputs, result: RenalResult) -> None:
    """The study as analysed, to play. It shows rates, so that its brightness does not jump with the frames' length."""
    study, seconds = result.study, _seconds(result.study).astype(np.float32)
    rates = (frame / each for frame, each in zip(study.frames, seconds, strict=True))  # one at a time, for memory
    sequence = Sequences.addSequence(outputs.named(_("as analysed")), rates, study.frame_start_s, study.ijk_to_ras)
    frame = outputs.keepPlayer("renogram.play", outputs.keep("renogram.play", sequence))
    kidneys = [mask for name, mask in result.regions.items() if name.endswith("kidney") and mask.any()]
    pixels = np.any(kidneys, axis=0) if kidneys else np.ones(study.frames.shape[2:], bool)
    setGreys(frame, study.frames[:, 0, pixels] / seconds[:, np.newaxis])
    browser = outputs.get("renogram.play.browser")
    browser.SetSelectedItemNumber(int(np.abs(study.frame_mid_s - 2 * result.uptake_window_s[1]).argmin()))


def drawUptake(outputs: Outputs, result: RenalResult) -> None:
    """The frames of the uptake window, summed."""
    study, (startS, endS) = result.study, result.uptake_window_s
    during = (study.frame_start_s + study.frame_duration_s > startS) & (study.frame_start_s < endS)
    uptake = study.frames[during].sum(axis=0, dtype=np.float32)
    setGreys(outputs.makeImage("renogram.uptake", study.volume(uptake), _("uptake phase")), uptake)


def drawRenogram(outputs: Outputs, result: RenalResult) -> None:
    """The kidneys' curves, the table, and the charts that check them."""
    drawChart(outputs, "renogram.chart", _renogramLines(result), _("Renogram"), _("Counts/s, less background"))
    fill_table(outputs.make("renogram.table", "vtkMRMLTableNode", _("results")), resultTable(result))

    minutes, (down, across) = result.study.frame_mid_s / 60, result.shifts_mm.T
    shifts = [Series(_("Down"), minutes, down, colour(0)), Series(_("Across"), minutes, across, colour(1))]
    title = _("Patient motion") if result.parameters.correct_motion else _("Motion was not corrected")
    drawChart(outputs, "renogram.motion", shifts, title, _("Shift (mm)"))
    axes = _("Kidney / blood"), _("Integral of blood / blood (s)")
    drawChart(outputs, "renogram.patlak", _patlakLines(result), _("Rutland-Patlak"), *axes)


def resultTable(result: RenalResult) -> dict[str, list[str]]:
    """Split function by each method, then each kidney's measures."""
    rows = [
        [f"{SPLIT_LABELS[method]} (%)", *(["-", "-"] if left is None else [f"{left:.1f}", f"{100 - left:.1f}"])]
        for method, left in result.splits.items()
    ]
    kidneys = [result.kidneys[side] for side in SIDES]
    if not result.transplant and not all(kidneys):
        rows.append([_("Function"), *("" if kidney else NO_FUNCTION for kidney in kidneys)])
    for measure in result.measures:
        rows.append([measure.heading, *(measure.text(kidney) if kidney else "-" for kidney in kidneys)])
    return {title: [row[n] for row in rows] for n, title in enumerate([_("Measure"), _("Left"), _("Right")])}


def describeFit(result: FactorResult) -> str:
    text = _("{count} factors explain {share:.1%} of the variance.")
    return text.format(count=len(result.curves), share=result.explained_variance)


def drawFactors(outputs: Outputs, group: str, study: DynamicStudy, result: FactorResult, names: Sequence[str]) -> int:
    """A cell for each factor: its image, its ROI, and its curve in the ROI's colour. Return the number of cells.

    The last cell holds the residual, beside CFA's kernels and input or else the lower bound.
    """
    outputs.drop(f"{group}.")
    model, count = result.parameters.model.upper(), len(result.curves)
    for index, curve in enumerate(result.curves):
        cell, title = f"{group}.{index}", f"{model} {index + 1} {names[index] if names else ''}".strip()
        image = _drawImage(outputs, cell, study, result.images[index], title)
        roi = outputs.keep(f"{cell}.roi", add_segmentation(outputs.named(f"{title} ROI"), image))
        add_segment(roi, Contour(title, study.volume(result.masks[index])), colour(index))
        outlineOnly(roi)
        drawChart(
            outputs, f"{cell}.chart", [Series(title, result.time_s / 60, curve, colour(index))], title, result.units
        )
    cell = f"{group}.{count}"
    _drawImage(outputs, cell, study, result.residual, _("{model} residual").format(model=model))
    if result.kernels is None or result.lag_s is None or result.input_curve is None:
        bound = Series(model, np.arange(len(result.lower_bound)) + 1, result.lower_bound, GREY)
        drawChart(outputs, f"{cell}.chart", [bound], _("Residual and convergence"), _("Lower bound"), _("Iteration"))
    else:
        lines = [Series(str(n + 1), result.lag_s / 60, kernel, colour(n)) for n, kernel in enumerate(result.kernels)]
        lines.append(Series(_("Input"), result.time_s / 60, result.input_curve, GREY, dashed=True))
        drawChart(outputs, f"{cell}.chart", lines, _("Residual, kernels and input"), _("Relative"))
    return count + 1


def drawChart(outputs: Outputs, role: str, lines: Sequence[Series], title: str, yTitle: str, xTitle: str = "") -> Any:
    chart = outputs.make(role, "vtkMRMLPlotChartNode", title)
    fill_chart(chart, lines, title, xTitle or _("Time (min)"), yTitle)
    for series in map(chart.GetNthPlotSeriesNode, range(len(lines))):
        outputs.file(series.GetTableNode())
    return chart


def setGreys(volumeNode: Any, values: NDArray) -> None:
    """Black on white, as scintigrams are read, from zero to nearly the highest of these values."""
    volumeNode.CreateDefaultDisplayNodes()
    display = volumeNode.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeInvertedGrey")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, float(np.percentile(values, BLACK_PERCENTILE) or values.max() or 1))


def outlineOnly(segmentation: Any) -> None:
    """Outlines leave the image under them readable. They stay hidden until a page shows them in its views."""
    display = segmentation.GetDisplayNode()
    display.SetVisibility(False)
    display.SetVisibility2DFill(False)
    display.SetSliceIntersectionThickness(2)


def _drawImage(outputs: Outputs, cell: str, study: DynamicStudy, image: NDArray, title: str) -> Any:
    node = outputs.makeImage(f"{cell}.image", study.volume(image), title)
    setGreys(node, image)
    if frame := None if study.is_planar else outputs.get("study.frame"):
        place_with(node, frame)
    return node


def _seconds(study: DynamicStudy) -> NDArray[np.float64]:
    return study.frame_duration_s if study.units == "counts" else np.ones(len(study.frames))


def _renogramLines(result: RenalResult) -> list[Series]:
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
    return lines


def _patlakLines(result: RenalResult) -> list[Series]:
    lines = []
    for side, names in (("left", (_("Left"), _("Left, fit"))), ("right", (_("Right"), _("Right, fit")))):
        kidney, shade = result.kidneys[side], region_colour(f"{side} kidney")
        if kidney and (fit := kidney.patlak):
            lines.append(Series(names[0], fit.x_s, fit.y, shade, dots=True))
            lines.append(Series(names[1], fit.x_s, fit.intercept + fit.slope_per_s * fit.x_s, shade))
    return lines
