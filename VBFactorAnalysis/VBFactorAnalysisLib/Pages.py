"""Which page of which study is on screen, as scenes are opened and other images are loaded."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk

from tracersep.scene.nodes import chart_lines, is_derived, remove_node
from tracersep.scene.settings import STUDY, Settings, stored

from . import Boxes, Results, Studies, Views
from .Outputs import Outputs, ownerOf
from .Record import FACTORS, Run, storedRun

MODELS_PAGE, CHECKS_PAGE = "models", "checks"
AWAY = "isAway"
"""The setting that is True while the views show an image that was loaded after the study."""


def show(settings: Settings) -> None:
    """Lay out the page and the sheet that the settings name."""
    outputs = Outputs(settings.node(STUDY))
    if run := storedRun(outputs.studyNode):
        Results.restore(outputs, run)
        if settings["page"] in (FACTORS, MODELS_PAGE) and not sheets(settings):
            settings["page"] = run.request.method.analysis
    page = settings["page"]
    if run and (found := sheets(settings)):
        Views.showCells(outputs, run.view, found[min(settings["sheet"], len(found)) - 1], page == MODELS_PAGE)
    elif run and run.isRenogram:
        Views.showRenogram(outputs, run.view, withChecks=page == CHECKS_PAGE)
    elif Boxes.boxNodes(outputs):
        Views.showBoxes(outputs, stored(outputs.get("renogram.uptake"), "view"))
    else:
        Views.showStudy(outputs, certainView(settings, outputs.get("study.frame")))
    settings[AWAY] = False
    settings.parameter_node().Modified()


def drawnCells(outputs: Outputs, run: Run, page: str) -> dict[str, int]:
    """Return how many cells each group on a page has. A reopened scene lacks the groups that it did not save."""
    groups = {FACTORS: [FACTORS], MODELS_PAGE: [group for group in run.cells if group != FACTORS]}.get(page, [])
    return {group: run.cells[group] for group in groups if outputs.get(f"{group}.0.image")}


def sheets(settings: Settings) -> list[list[str]]:
    """Return the cells on each sheet of the page that is shown, if it is one of factors."""
    run = storedRun(settings.node(STUDY))
    cells = drawnCells(Outputs(settings.node(STUDY)), run, settings["page"]) if run else {}
    return Views.sheetsOf(cells) if cells else []


def certainView(settings: Settings, frame: Any) -> str | None:
    """Return the view that marks a volume's sides: none where the user's word or another geometry may differ."""
    outputs = Outputs(settings.node(STUDY))
    if (run := storedRun(outputs.studyNode)) and frame is outputs.get("renogram.play.frame"):
        return run.view
    stated = Studies.header(outputs.studyNode).view
    return stated if frame is outputs.get("study.frame") and settings["view"] in (None, stated) else None


class SceneFollower:
    """Keeps the module's views true to the scene, whether or not its panel was ever opened."""

    def __init__(self, settings: Callable[[], Settings]) -> None:
        self._settings = settings
        self._activeId: str | None = None
        self._wasImported = False
        self._lines: dict[Any, list[Any]] = {}
        scene = slicer.mrmlScene
        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._stopPlaying)
        scene.AddObserver(scene.StartCloseEvent, self._removeSegmentations)
        scene.AddObserver(scene.EndImportEvent, self._noteImport, 10)  # before the plot views hear of it
        scene.AddObserver(scene.EndBatchProcessEvent, self._follow, -10)  # after the layout manager has made the views
        slicer.app.applicationLogic().GetSelectionNode().AddObserver("ModifiedEvent", self._follow)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _stopPlaying(self, scene: Any, _event: Any, node: Any) -> None:
        """Remove a deleted study's browser, which would log errors."""
        if node.IsA("vtkMRMLSequenceNode") and not scene.IsBatchProcessing():
            Outputs(node).drop("study.browser")

    def _removeSegmentations(self, *_event: Any) -> None:
        """Remove them before their images, whose removal from a closing scene makes the Data module log errors."""
        for node in filter(ownerOf, slicer.util.getNodesByClass("vtkMRMLSegmentationNode")):
            remove_node(node)

    def _noteImport(self, *_event: Any) -> None:
        self._wasImported = True
        charts = filter(ownerOf, slicer.util.getNodesByClass("vtkMRMLPlotChartNode"))
        self._lines = {chart: chart_lines(chart) for chart in charts}

    def _mendCharts(self) -> None:
        """Put back the line that a plot view's own selector takes out of its chart when a scene is imported."""
        while self._lines:
            chart, lines = self._lines.popitem()
            if chart_lines(chart) != lines:
                chart.RemoveAllPlotSeriesNodeIDs()
                for line in lines:
                    chart.AddAndObservePlotSeriesNodeID(line.GetID())

    def _follow(self, *_event: Any) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self._mendCharts()
        activeId = slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID()
        loaded = slicer.mrmlScene.GetNodeByID(activeId) if activeId not in (None, self._activeId) else None
        wasImported, self._wasImported, self._activeId = self._wasImported, False, activeId
        for node in Studies.allStudies() if wasImported else ():
            if run := storedRun(node):
                Results.restore(Outputs(node), run)
        if not Views.areShown():
            return
        if wasImported and self._settings().node(STUDY):
            slicer.util.getModuleWidget("VBFactorAnalysis")  # it is the panel that makes the numbers follow an edit
            show(self._settings())
        elif loaded and not is_derived(loaded):  # it may be another patient's
            self._settings()[AWAY] = True
            Views.leave()
