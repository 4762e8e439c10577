"""A lesion's components as one picture, beside a chart of their scores."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from TNNMUSegmentLib import Views
from tracersep.colours import colour
from tracersep.pet import Component
from tracersep.scene import layouts
from tracersep.scene.charts import Series, fill_chart
from tracersep.scene.volumes import add_volume
from tracersep.volume import Volume

GUTTER = 0.25
"""The grey between the tiles."""


def show(components: Sequence[Component], seedRas: Sequence[float]) -> list[Any]:
    """Show the montage at the lesion's hottest slice, and the scores. Return the nodes that this adds."""
    if not Views.arrange(Views.COMPONENTS_LAYOUT):
        return []
    images = [each.image.upright() for each in components]
    picture, corners = montage(images)
    node = add_volume(picture, _("Components"))
    node.SetHideFromEditors(True)
    node.GetDisplayNode().AutoWindowLevelOff()
    node.GetDisplayNode().SetWindowLevelMinMax(0, 1)

    logic = layouts.slice_logic(Views.COMPONENT_VIEW)
    Views.setLayers(logic.GetSliceCompositeNode(), node, None)
    Views.keepSegmentationsOut(Views.COMPONENT_VIEW)
    layouts.set_caption(Views.COMPONENT_VIEW, "")
    logic.GetSliceNode().SetOrientationToAxial()
    logic.FitSliceToBackground()
    logic.GetSliceNode().JumpSliceByOffsetting(*picture.to_ras([round(images[0].to_index(seedRas)[0]), 0, 0]))
    return [node, _addNumbers(corners, logic.GetSliceNode()), _addScores(components)]


def montage(images: Sequence[Volume]) -> tuple[Volume, list[Any]]:
    """Tile upright images of one shape in an axial view's reading order. Also return where each one's label goes."""
    columns = math.ceil(math.sqrt(len(images)))
    rows = math.ceil(len(images) / columns)
    slices, height, width = np.add(images[0].array.shape, (0, 1, 1))
    array = np.full((slices, rows * height + 1, columns * width + 1), GUTTER, np.float32)
    picture, corners = Volume(array, np.diag([*images[0].spacing_mm[::-1], 1])), []
    for index, image in enumerate(images):
        top, left = (rows - index // columns) * height, (columns - index % columns) * width  # both axes run backwards
        array[:, top - height + 1 : top, left - width + 1 : left] = image.array
        corners.append(picture.to_ras([slices // 2, top - 0.2 * height, left - 0.05 * width]))
    return picture, corners


def _addNumbers(corners: Sequence[Any], view: Any) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", _("Component numbers"))
    node.SetHideFromEditors(True)
    node.CreateDefaultDisplayNodes()
    for number, corner in enumerate(corners, 1):
        node.AddControlPoint(corner.tolist(), str(number))
    node.SetLocked(True)
    display = node.GetDisplayNode()
    display.AddViewNodeID(view.GetID())
    display.SetSelectedColor(1, 0.85, 0)
    display.SetGlyphScale(0.01)
    display.SetTextScale(3.5)
    display.SetSliceProjection(True)  # on every slice
    display.SetSliceProjectionOpacity(1)
    return node


def _addScores(components: Sequence[Component]) -> Any:
    chart = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotChartNode", _("Component scores"))
    names = {"complexity": _("Complexity"), "predictability": _("Predictability"), "entropy": _("Entropy")}
    lines = [
        Series(name, range(1, len(components) + 1), [getattr(each, score) for each in components], colour(index))
        for index, (score, name) in enumerate(names.items())
    ]
    fill_chart(chart, lines, _("The least complex is the tumour"), _("Component"), _("Score"))
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(0, 1.2)  # with room for the legend
    layouts.view_node(Views.SCORES_VIEW, "vtkMRMLPlotViewNode").SetPlotChartNodeID(chart.GetID())
    return chart
