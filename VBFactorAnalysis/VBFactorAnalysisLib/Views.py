"""The layouts, and what each of their views shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from tracersep.scene import layouts
from tracersep.scene.charts import show_chart, show_table
from tracersep.scene.layouts import beside, column, grid, plot_view, row, slice_view, table_view
from tracersep.scene.nodes import leave_unsaved
from tracersep.scene.volumes import moved_points, volume_from_node

from .Boxes import boxNodes
from .Outputs import Outputs, ownerOf
from .Sequences import sequenceBehind
from .Studies import originalOf

STUDY, RENOGRAM, CHECKS, CURVES, MODELS, FIRST_GRID = 7500, 7501, 7502, 7503, 7504, 7510
LAYOUTS = range(7500, 7600)
ROWS, COLUMNS = 3, 2
"""The most factor cells on one sheet, each an image beside its curve. More would be too small to read on a laptop."""
MODEL_COLUMNS = 3

UPTAKE, PLAY, CHART, SECOND_CHART, TABLE = (f"VBFA{name}" for name in ("Uptake", "Play", "Chart", "Chart2", "Table"))
CAMERA = "Camera"
"""The orientation of a planar image. Slicer logs an error on reading a view whose orientation has no name."""
SIDE_LETTERS = {"posterior": "LR", "anterior": "RL"}
"""The patient's sides at a planar image's first and last column."""


def descriptions() -> dict[int, str]:
    """Return every layout by its number."""
    play, chart = slice_view(PLAY, _("Study")), plot_view(CHART, _("Curves"))
    pictures = row(slice_view(UPTAKE, _("Uptake")), play)
    models = [cellTag(number) for number in range(MODEL_COLUMNS)]
    fixed = {
        STUDY: row(play),
        RENOGRAM: beside(column(pictures, chart), table_view(TABLE, _("Results"))),
        CHECKS: column(pictures, row(chart, plot_view(SECOND_CHART, _("Motion")))),
        CURVES: row(play, chart),
        MODELS: grid([view(tag, tag[-2:]) for view in (slice_view, plot_view) for tag in models], MODEL_COLUMNS),
    }
    return fixed | {FIRST_GRID + count: _grid(count) for count in range(1, ROWS * COLUMNS + 1)}


def areShown() -> bool:
    manager = slicer.app.layoutManager()
    return manager is not None and manager.layout in LAYOUTS


def leave() -> None:
    """Give the window back to Slicer's own views, with none of any study's pictures in them."""
    for composite in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        for layer in ("Background", "Foreground"):
            volume = slicer.mrmlScene.GetNodeByID(getattr(composite, f"Get{layer}VolumeID")() or "")
            if volume and ownerOf(volume):
                getattr(composite, f"Set{layer}VolumeID")(None)
    _hideOverlays()
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)


def showStudy(outputs: Outputs, view: str | None) -> None:
    if _arrange(STUDY):
        _showImages(outputs, view, {PLAY: (outputs.get("study.frame"), None)})


def showBoxes(outputs: Outputs, view: str | None) -> None:
    """Show the boxes of a study that has no renogram yet."""
    if _arrange(STUDY):
        _showImages(outputs, view, {PLAY: (outputs.get("renogram.uptake"), None)})
        for box in boxNodes(outputs).values():
            _showIn(PLAY, box)


def showRenogram(outputs: Outputs, view: str | None, withChecks: bool = False) -> None:
    """Show the regions on the uptake image and the study, with curves and table, or Patlak plot and motion."""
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
        show_chart(CHART, outputs.get("renogram.patlak"))
        show_chart(SECOND_CHART, outputs.get("renogram.motion"))
    else:
        show_chart(CHART, outputs.get("renogram.chart"))
        showTable(outputs.get("renogram.table"))


def showTable(table: Any) -> None:
    """Show a table, or with None empty its view."""
    show_table(TABLE, table)


def showCurves(outputs: Outputs, view: str | None, frame: Any, segmentation: Any) -> None:
    if _arrange(CURVES):
        _showImages(outputs, view, {PLAY: (frame, segmentation)})
        show_chart(CHART, outputs.get("curves.chart"))


def sheetsOf(cells: dict[str, int]) -> list[list[str]]:
    """Return each sheet's cells, by role. Several groups stand side by side, a factor at a time."""
    if len(cells) > 1:
        most = max(cells.values())
        factors = [[f"{group}.{n}" if n < count - 1 else "" for group, count in cells.items()] for n in range(most - 1)]
        return [*factors, [f"{group}.{count - 1}" for group, count in cells.items()]]
    roles = [f"{group}.{index}" for group, count in cells.items() for index in range(count)]
    return [sheet.tolist() for sheet in np.array_split(roles, -(-len(roles) // (ROWS * COLUMNS)))]


def showCells(outputs: Outputs, view: str | None, cells: Sequence[str], areModels: bool) -> None:
    """Show each factor's image, under its ROI, with its curve."""
    if not _arrange(MODELS if areModels else FIRST_GRID + len(cells)):
        return
    for number, cell in enumerate(cells):
        show_chart(cellTag(number), outputs.get(f"{cell}.chart"), has_bar=False)
    slicer.app.processEvents()  # the images are fitted to the room that the charts leave
    images = {cellTag(n): (outputs.get(f"{cell}.image"), outputs.get(f"{cell}.roi")) for n, cell in enumerate(cells)}
    _showImages(outputs, view, images)


def cellTag(number: int) -> str:
    """Name both a cell's slice view and its plot view."""
    return f"VBFA{'ABC'[number // ROWS]}{number % ROWS + 1}"


def _grid(count: int) -> str:
    views = [view(tag, tag[-2:]) for tag in map(cellTag, range(count)) for view in (slice_view, plot_view)]
    return grid(views, 2 * (COLUMNS if count > ROWS else 1))


def _arrange(number: int) -> bool:
    return layouts.show_layout(number, descriptions()[number])


def _idOf(node: Any) -> str | None:
    return node.GetID() if node else None


def _showImages(outputs: Outputs, view: str | None, images: dict[str, tuple[Any, Any]]) -> None:
    """Fill slice views, by tag, with a volume and a segmentation. No overlay of another page or study stays on."""
    _hideOverlays()
    _hideOthersOutlines(outputs, [overlay for _image, overlay in images.values()])
    filled = [image for image, _overlay in images.values() if image]
    marks = _sideMarks(outputs, filled[0], view) if view and filled else None
    for tag, (image, overlay) in images.items():
        logic = layouts.slice_logic(tag)
        composite = logic.GetSliceCompositeNode()
        composite.SetBackgroundVolumeID(_idOf(image))
        composite.SetForegroundVolumeID(None)
        composite.SetLabelVolumeID(None)
        composite.SetDoPropagateVolumeSelection(False)  # a volume loaded later must not appear under these overlays
        caption = image.GetName().removeprefix(outputs.named("")) if image else ""
        layouts.set_caption(
            tag, caption, has_bar=bool(image) and image.GetImageData().GetDimensions()[2] > 1, on_white=True
        )
        if image:
            _face(logic, image)
            for node in filter(ownerOf, filter(None, (overlay, marks))):
                _showIn(tag, node)


def _hideOverlays() -> None:
    for kind in ("vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode"):
        for node in filter(ownerOf, slicer.util.getNodesByClass(kind)):
            node.SetDisplayVisibility(False)
            node.GetDisplayNode().RemoveAllViewNodeIDs()


def _hideOthersOutlines(outputs: Outputs, wanted: Sequence[Any]) -> None:
    """Hide segmentations of other images, such as another patient's lesions, which Slicer draws in every view."""
    original = originalOf(outputs.studyNode)
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        image = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
        source = image and (ownerOf(image) or sequenceBehind(image) or image)
        if node in wanted:
            node.SetDisplayVisibility(True)
        elif not source or source not in (outputs.studyNode, original):
            node.SetDisplayVisibility(False)


def _showIn(tag: str, node: Any) -> None:
    node.GetDisplayNode().AddViewNodeID(layouts.slice_logic(tag).GetSliceNode().GetID())
    node.SetDisplayVisibility(True)


def _face(logic: Any, image: Any) -> None:
    """Look at a planar image as its camera did, and at a 3-D one from the front, through its brightest voxel."""
    node, volume = logic.GetSliceNode(), volume_from_node(image)
    if len(volume.array) == 1:
        rightwards, upwards = (volume.axes_mm / volume.spacing_mm).T[[2, 1]] * [[1], [-1]]
        axes = np.column_stack([rightwards, upwards, np.cross(rightwards, upwards)])
        node.AddSliceOrientationPreset(CAMERA, slicer.util.vtkMatrixFromArray(axes))
        node.SetOrientation(CAMERA)
        logic.FitSliceToBackground()
    else:
        node.SetOrientationToCoronal()
        logic.FitSliceToBackground()
        brightest = volume.to_ras(np.unravel_index(volume.array.argmax(), volume.array.shape))
        node.JumpSliceByOffsetting(*moved_points(brightest, image, None)[0])


def _sideMarks(outputs: Outputs, image: Any, view: str) -> Any:
    """Mark L and R at the sides, as points in the patient, which stay right if a view is turned."""
    marks = outputs.make("sides", "vtkMRMLMarkupsFiducialNode", _("sides"))
    marks.CreateDefaultDisplayNodes()
    leave_unsaved(marks)
    marks.SetFixedNumberOfControlPoints(False)
    marks.RemoveAllControlPoints()
    volume = volume_from_node(image)
    rows, columns = volume.array.shape[1:]
    for letter, across in zip(SIDE_LETTERS[view], (0.06, 0.84), strict=True):
        marks.AddControlPoint(volume.to_ras([0, 0.5 * rows, across * columns]).tolist(), letter)
    marks.SetFixedNumberOfControlPoints(True)
    marks.SetLocked(True)
    display = marks.GetDisplayNode()
    display.SetSelectedColor(0.8, 0.1, 0.1)
    display.SetGlyphScale(0.1)
    display.SetTextScale(5)
    display.SetVisibility3D(False)
    return marks
