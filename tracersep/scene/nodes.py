"""Boxes to drag; removing nodes; and owning the ones that are made only to be looked at."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import slicer

OWNER = "TracerSep.owner"
"""The reference from a result, or a frame of a dynamic study, to the study from which it was made."""

VIEW_CONTENTS = {
    "vtkMRMLSliceCompositeNode": ("BackgroundVolumeID", "ForegroundVolumeID"),
    "vtkMRMLPlotViewNode": ("PlotChartNodeID",),
    "vtkMRMLTableViewNode": ("TableNodeID",),
}


@contextmanager
def scene_batch() -> Iterator[None]:
    """Let Slicer's lists and views ignore the block's changes, and rebuild themselves after it."""
    slicer.mrmlScene.StartState(slicer.mrmlScene.BatchProcessState)
    try:
        yield
    finally:
        slicer.mrmlScene.EndState(slicer.mrmlScene.BatchProcessState)


def add_box(name: str, centre_ras: Sequence[float], size_mm: Sequence[float]) -> Any:
    """Add an ROI with handles. It has no fill and no label, which would cover what it holds."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", name)
    node.CreateDefaultDisplayNodes()
    node.SetCenter(*centre_ras)
    node.SetSize(*size_mm)
    display = node.GetDisplayNode()
    display.SetFillVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetHandlesInteractive(True)
    return node


def mark_derived(node: Any, study: Any) -> None:
    """Record that a node was made from a study, so that no module takes it for a scan."""
    node.SetNodeReferenceID(OWNER, study.GetID())
    node.SetAttribute("TracerSep.derived", "true")  # it outlasts the study


def is_derived(node: Any) -> bool:
    return bool(node.GetAttribute("TracerSep.derived") or node.GetNodeReference(OWNER))


def leave_unsaved(node: Any) -> None:
    """Keep a node that can be made again, and its display nodes, out of saved scenes and the Save dialog.

    A segmentation is only hidden. Slicer would still save its segments' names, and log errors on reading them.
    """
    if node.IsA("vtkMRMLSegmentationNode"):
        node.SetHideFromEditors(True)
        return
    for each in (node, *owned_nodes(node, "display"), *owned_nodes(node, "storage")):
        each.SetSaveWithScene(False)


def remove_node(node: Any) -> None:
    """Remove a node, if there is one, with what only it uses: display and storage nodes, and a chart's lines."""
    if node is None or node.GetScene() is None:
        return
    _take_out_of_views(node)
    if node.IsA("vtkMRMLPlotChartNode"):
        clear_chart(node)
    for each in (node, *owned_nodes(node, "display"), *owned_nodes(node, "storage")):
        if each.GetScene():
            slicer.mrmlScene.RemoveNode(each)


def chart_lines(chart: Any) -> list[Any]:
    return list(filter(None, map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes()))))


def clear_chart(chart: Any) -> None:
    """Remove a chart's series and their tables from the scene."""
    lines = chart_lines(chart)
    chart.RemoveAllPlotSeriesNodeIDs()
    for series in lines:
        remove_node(series.GetTableNode())
        remove_node(series)


def owned_nodes(owner: Any, role: str) -> list[Any]:
    nodes = (owner.GetNthNodeReference(role, index) for index in range(owner.GetNumberOfNodeReferences(role)))
    return [node for node in nodes if node]


def replace_nodes(owner: Any, role: str, nodes: Sequence[Any] = ()) -> None:
    """Give the role these nodes, and remove the ones that it had."""
    earlier = owned_nodes(owner, role)
    with slicer.util.NodeModify(owner):
        owner.RemoveNodeReferenceIDs(role)
        for node in nodes:
            owner.AddNodeReferenceID(role, node.GetID())
        for node in earlier:
            remove_node(node)


def _take_out_of_views(node: Any) -> None:
    """Empty the views that show a node. Their selectors would move on to a neighbour, perhaps another patient's."""
    for kind, fields in VIEW_CONTENTS.items():
        for view in slicer.util.getNodesByClass(kind):
            for field in fields:
                if getattr(view, f"Get{field}")() == node.GetID():
                    getattr(view, f"Set{field}")(None)
