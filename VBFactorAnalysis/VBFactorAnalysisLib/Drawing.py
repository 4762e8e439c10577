"""Results as volume, segmentation, chart and table nodes."""

from collections.abc import Mapping, Sequence
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray
from slicer.i18n import tr as _

from tracersep.colours import colour
from tracersep.contour import Contour
from tracersep.factors import FactorResult
from tracersep.renal.result import RenalResult
from tracersep.scene.charts import fill_chart, fill_table
from tracersep.scene.nodes import chart_lines, leave_unsaved, remove_node
from tracersep.scene.segments import add_segment, add_segmentation
from tracersep.scene.settings import store
from tracersep.scene.volumes import place_with
from tracersep.study import DynamicStudy

from . import Charts, Sequences
from .Charts import Chart
from .Outputs import Outputs

BLACK_PERCENTILE = 99.8
"""A few hot pixels must not bleach the rest of an image."""
RESIDUAL_RANGE = (0.75, 2.0)
"""Noise alone is 1, and is drawn pale. What the factors leave unexplained stands out dark."""


def drawFrames(outputs: Outputs, study: DynamicStudy) -> Any:
    """Make the study as analysed playable, and return its current frame, which alone is saved.

    Frames are scaled to the commonest length, so that its brightness does not jump, and most need no copy.
    """
    frameS, gains = _gains(study)
    frames = (frame if gain == 1 else gain * frame for frame, gain in zip(study.frames, gains, strict=True))
    for role in ("renogram.play.browser", "renogram.play"):
        remove_node(outputs.get(role))
    sequence = Sequences.addSequence(outputs.named(_("as analysed")), frames, study.frame_start_s, study.ijk_to_ras)
    frame = outputs.keepPlayer("renogram.play", outputs.keep("renogram.play", sequence))
    store(sequence, "frameS", frameS)
    for node in (sequence, outputs.get("renogram.play.browser")):
        leave_unsaved(node)
    return frame


def drawStudy(outputs: Outputs, result: RenalResult) -> None:
    """Do the same, in greys that suit the kidneys."""
    study = result.study
    kidneys = [mask for name, mask in result.regions.items() if name.endswith("kidney") and mask.any()]
    pixels = np.any(kidneys, axis=0) if kidneys else np.ones(study.frames.shape[2:], bool)
    setGreys(drawFrames(outputs, study), study.frames[:, 0, pixels] * _gains(study)[1][:, np.newaxis])
    seekPastUptake(outputs, study, result.uptake_window_s)


def seekPastUptake(outputs: Outputs, study: DynamicStudy, windowS: Sequence[float]) -> None:
    number = int(np.abs(study.frame_mid_s - 2 * windowS[1]).argmin())
    outputs.get("renogram.play.browser").SetSelectedItemNumber(number)


def drawUptake(outputs: Outputs, study: DynamicStudy, windowS: Sequence[float]) -> Any:
    """Sum the frames of the uptake window, and return that image."""
    startS, endS = windowS
    during = (study.frame_start_s + study.frame_duration_s > startS) & (study.frame_start_s < endS)
    uptake = study.frames[during].sum(axis=0, dtype=np.float32)
    setGreys(node := outputs.makeImage("renogram.uptake", study.volume(uptake), _("uptake phase")), uptake)
    return node


def drawTable(outputs: Outputs, columns: Mapping[str, Sequence[str]]) -> None:
    table = outputs.make("renogram.table", "vtkMRMLTableNode", _("results"))
    fill_table(table, columns)
    leave_unsaved(table)


def drawCharts(outputs: Outputs, charts: Mapping[str, Chart]) -> None:
    """Draw each chart as the node of its role."""
    for role, chart in charts.items():
        leave_unsaved(node := outputs.make(role, "vtkMRMLPlotChartNode", chart.title))
        fill_chart(node, chart.lines, chart.title, chart.xTitle, chart.yTitle, chart.yRange)
        for line in chart_lines(node):
            outputs.file(line, under=node)


def drawFactors(
    outputs: Outputs, group: str, study: DynamicStudy, result: FactorResult, titles: Sequence[str] = ()
) -> int:
    """Draw each factor's image, ROI and curve as a cell, and the residual as one more. Return their number."""
    outputs.drop(f"{group}.")
    titles = titles or Charts.factorTitles(result)
    for index, title in enumerate(titles[:-1]):
        image = _drawImage(outputs, f"{group}.{index}", study, result.images[index], title)
        roi = outputs.keep(f"{group}.{index}.roi", add_segmentation(outputs.named(f"{title} ROI"), image))
        add_segment(roi, Contour(title, study.volume(result.masks[index])), colour(index))
        outlineOnly(roi)
    residual = _drawImage(outputs, f"{group}.{len(result.curves)}", study, result.residual, titles[-1])
    residual.GetDisplayNode().SetWindowLevelMinMax(*RESIDUAL_RANGE)
    drawCharts(outputs, Charts.factorCharts(group, result, titles))
    return len(titles)


def setGreys(volumeNode: Any, values: NDArray) -> None:
    """Show a volume black on white, as scintigrams are read, from zero to nearly the highest of these values."""
    volumeNode.CreateDefaultDisplayNodes()
    display = volumeNode.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeInvertedGrey")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, float(np.percentile(values, BLACK_PERCENTILE) or values.max() or 1))


def outlineOnly(segmentation: Any) -> None:
    """Draw outlines, which leave the image readable. They stay hidden until a page shows them."""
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


def _gains(study: DynamicStudy) -> tuple[float, NDArray[np.float32]]:
    """Return the commonest length of a frame of counts, and what scales each frame to it. Rates need no scaling."""
    seconds = study.frame_duration_s if study.units == "counts" else np.ones(len(study.frames))
    frameS = float(mode(seconds))
    return frameS, (frameS / seconds).astype(np.float32)
