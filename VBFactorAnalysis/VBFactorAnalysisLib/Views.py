"""The layouts, and what each of their views shows."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from tracersep.scene import layouts
from tracersep.scene.layouts import beside, column, plot_view, row, slice_view, table_view
from tracersep.scene.volumes import moved_points, volume_from_node

from .Boxes import boxNodes
from .Outputs import Outputs, ownerOf

STUDY, RENOGRAM, CHECKS, CURVES, FIRST_GRID = 7500, 7501, 7502, 7503, 7510
MOST_ROWS, MOST_COLUMNS = 4, 3
"""Of factor cells on one sheet. More would be too small to read."""

UPTAKE, PLAY, CHART, SECOND_CHART, TABLE = (f"VBFA{name}" for name in ("Uptake", "Play", "Chart", "Chart2", "Table"))
SIDE_LETTERS = {"posterior": "LR", "anterior": "RL"}
"""The patient's sides at a planar image's first and last column."""


def descriptions() -> dict[int, str]:
    """Every layout by its number."""
    play, chart = slice_view(PLAY, _("Study")), plot_view(CHART, _("Curves"))
    pictures = row(slice_view(UPTAKE, _("Uptake")), play)
    fixed = {
        STUDY: row(play),
        RENOGRAM: beside(column(pictures, chart), table_view(TABLE, _("Results"))),
        CHECKS: column(pictures, row(chart, plot_view(SECOND_CHART, _("Motion")))),
        CURVES: row(play, chart),
    }
    sizes = product(range(1, MOST_ROWS + 1), range(1, MOST_COLUMNS + 1))
    return fixed | {_gridNumber(*size): _grid(*size) for size in sizes}


def showStudy(outputs: Outputs, view: str | None) -> None:
    if _arrange(STUDY):
        _showImages(outputs, view, {PLAY: (outputs.get("study.frame"), None)})


def showRenogram(outputs: Outputs, view: str | None, withChecks: bool = False) -> None:
    """The regions over the uptake image and the playable study; then curves and table, or Patlak plot and motion."""
    if not _arrange(CHECKS if withChecks else RENOGRAM):
        return
    images = {UPTAKE: outputs.get("renogram.uptake"), PLAY: outputs.get("renogram.play.frame")}
    _showImages(outputs, view, {tag: (image, outputs.get("regions")) for tag, image in images.items()})
    for box in boxNodes(outputs).values():
        _showIn(UPTAKE, box)
    # The Segment Editor puts its source volume into every view that lacks it, in place of what the view shows.
    composite = layouts.slice_logic(PLAY).GetSliceCompositeNode()
    composite.SetForegroundVolumeID(_idOf(images[UPTAKE]))
    composite.SetForegroundOpacity(0)
    if withChecks:
        _showChart(CHART, outputs.get("renogram.patlak"))
        _showChart(SECOND_CHART, outputs.get("renogram.motion"))
    else:
        _showChart(CHART, outputs.get("renogram.chart"))
        showTable(outputs.get("renogram.table"))


def showTable(table: Any) -> None:
    """None empties the view."""
    view = layouts.view_node(TABLE, "vtkMRMLTableViewNode")
    if view and view.GetTableNode() is not table:
        view.SetTableNodeID(_idOf(table))


def showCurves(outputs: Outputs, view: str | None, frame: Any, segmentation: Any) -> None:
    if _arrange(CURVES):
        _showImages(outputs, view, {PLAY: (frame, segmentation)})
        _showChart(CHART, outputs.get("curves.chart"))


def sheetsOf(cells: dict[str, int]) -> list[list[list[str]]]:
    """Sheets of columns of cells' roles. Several groups stand side by side; a single one fills the columns."""
    roles = [[f"{group}.{index}" for index in range(count)] for group, count in cells.items()]
    if len(roles) > 1:
        firsts = range(0, max(cells.values()), MOST_ROWS)
        return [[each[first : first + MOST_ROWS] for each in roles] for first in firsts]
    return [_pieces(sheet, MOST_ROWS) for sheet in _pieces(roles[0], MOST_ROWS * MOST_COLUMNS)]


def showCells(outputs: Outputs, view: str | None, columns: Sequence[Sequence[str]]) -> None:
    """Each factor's image, under its ROI, beside its curve."""
    rows = max(map(len, columns))
    if not _arrange(_gridNumber(rows, len(columns))):
        return
    images = {}
    for (across, cells), down in product(enumerate(columns), range(rows)):
        image, roi, chart = (
            outputs.get(f"{cells[down]}.{part}") if down < len(cells) else None for part in ("image", "roi", "chart")
        )
        images[cellTag(down, across)] = (image, roi)
        _showChart(cellTag(down, across), chart)
    _showImages(outputs, view, images)


def cellTag(down: int, across: int) -> str:
    """Names both a cell's slice view and its plot view."""
    return f"VBFA{'ABC'[across]}{down + 1}"


def _pieces(items: list[str], most: int) -> list[list[str]]:
    """As few pieces as will do, as even as they can be."""
    return [piece.tolist() for piece in np.array_split(items, -(-len(items) // most))]


def _gridNumber(rows: int, columns: int) -> int:
    return FIRST_GRID + 10 * rows + columns


def _grid(rows: int, columns: int) -> str:
    def cell(tag: str) -> str:
        return row(slice_view(tag, tag[-2:]), plot_view(tag, tag[-2:]))

    return row(*(column(*(cell(cellTag(down, across)) for down in range(rows))) for across in range(columns)))


def _arrange(number: int) -> bool:
    return layouts.show_layout(number, descriptions()[number])


def _idOf(node: Any) -> str | None:
    return node.GetID() if node else None


def _showChart(tag: str, chart: Any) -> None:
    layouts.view_node(tag, "vtkMRMLPlotViewNode").SetPlotChartNodeID(_idOf(chart))


def _showImages(outputs: Outputs, view: str | None, images: dict[str, tuple[Any, Any]]) -> None:
    """Fill slice views, by tag, with a volume and a segmentation. No overlay of another page or study stays on."""
    for kind in ("vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode"):
        for node in filter(ownerOf, slicer.util.getNodesByClass(kind)):
            node.SetDisplayVisibility(False)
            node.GetDisplayNode().RemoveAllViewNodeIDs()
    filled = [image for image, _overlay in images.values() if image]
    marks = _sideMarks(outputs, filled[0], view) if view and filled else None
    for tag, (image, overlay) in images.items():
        logic = layouts.slice_logic(tag)
        composite = logic.GetSliceCompositeNode()
        composite.SetBackgroundVolumeID(_idOf(image))
        composite.SetForegroundVolumeID(None)
        composite.SetLabelVolumeID(None)
        composite.SetDoPropagateVolumeSelection(False)  # a volume loaded later must not appear under these overlays
        if image:
            _face(logic, image)
            for node in filter(ownerOf, filter(None, (overlay, marks))):
                _showIn(tag, node)


def _showIn(tag: str, node: Any) -> None:
    node.GetDisplayNode().AddViewNodeID(layouts.slice_logic(tag).GetSliceNode().GetID())
    node.SetDisplayVisibility(True)


def _face(logic: Any, image: Any) -> None:
    """Look at a planar image as its camera did, and at a 3-D one from the front, through its brightest voxel."""
    node, volume = logic.GetSliceNode(), volume_from_node(image)
    if len(volume.array) == 1:
        rightwards, upwards = (volume.axes_mm / volume.spacing_mm).T[[2, 1]] * [[1], [-1]]
        sliceToRas = np.eye(4)
        sliceToRas[:3, :3] = np.column_stack([rightwards, upwards, np.cross(rightwards, upwards)])
        node.GetSliceToRAS().DeepCopy(slicer.util.vtkMatrixFromArray(sliceToRas))
        node.UpdateMatrices()
        logic.FitSliceToBackground()
    else:
        node.SetOrientationToCoronal()
        logic.FitSliceToBackground()
        brightest = volume.to_ras(np.unravel_index(volume.array.argmax(), volume.array.shape))
        node.JumpSliceByOffsetting(*moved_points(brightest, image, None)[0])


def _sideMarks(outputs: Outputs, image: Any, view: str) -> Any:
    """L and R in the image's upper corners. They are points in the patient, so they stay right if a view is turned."""
    marks = outputs.make("sides", "vtkMRMLMarkupsFiducialNode", _("sides"))
    marks.CreateDefaultDisplayNodes()
    marks.SetFixedNumberOfControlPoints(False)
    marks.RemoveAllControlPoints()
    volume = volume_from_node(image)
    rows, columns = volume.array.shape[1:]
    for letter, across in zip(SIDE_LETTERS[view], (0.04, 0.86), strict=True):
        marks.AddControlPoint(volume.to_ras([0, 0.1 * rows, across * columns]).tolist(), letter)
    marks.SetFixedNumberOfControlPoints(True)
    marks.SetLocked(True)
    display = marks.GetDisplayNode()
    display.SetSelectedColor(0.8, 0.1, 0.1)
    display.SetGlyphScale(0.1)
    display.SetTextScale(5)
    display.SetVisibility3D(False)
    return marks
