"""Methods against manual contours: the numbers, and a segmentation per method to show them."""

from collections.abc import Sequence
from typing import Any

import slicer

from TNNMUSegmentLib.Review import isLesion
from tracersep.agreement import disagreement
from tracersep.colours import OUTLINE, reader_colour
from tracersep.contour import Contour, on_grid
from tracersep.scene.segments import add_segment, add_segmentation
from tracersep.scene.settings import store, stored
from tracersep.volume import Volume

MISSED_COLOUR = (0.1, 0.55, 1.0)
EXTRA_COLOUR = (1.0, 0.85, 0.0)

SegmentKey = tuple[str, str]
"""The IDs of a segmentation node and of one of its segments."""


def manualSegments() -> dict[SegmentKey, str]:
    """Every segment in the scene that this module did not make, with a name that tells it from the others."""
    segments = {}
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if not node.GetAttribute("TracerSep.disagreement"):
            for segmentId in node.GetSegmentation().GetSegmentIDs():
                if not isLesion(node, segmentId):
                    name = node.GetSegmentation().GetSegment(segmentId).GetName()
                    segments[node.GetID(), segmentId] = f"{name} ({node.GetName()})"
    return segments


def readerNames(keys: Sequence[SegmentKey]) -> dict[SegmentKey, str]:
    """The segments' own names, which a batch's table knows its readers by, unless two are the same."""
    nodes = {key: slicer.mrmlScene.GetNodeByID(key[0]) for key in keys}
    names = {key: node.GetSegmentation().GetSegment(key[1]).GetName() for key, node in nodes.items()}
    return names if len(set(names.values())) == len(names) else manualSegments()


def addComparisonNode(method: Contour, readers: Sequence[Contour], scanNode: Any, scan: Volume) -> Any:
    """The method's outline, the readers' as they were compared, and what the method missed and added for each."""
    node = add_segmentation(f"Comparison: {method.name}", scanNode)
    display = node.GetDisplayNode()
    display.SetVisibility3D(False)
    display.SetSliceIntersectionThickness(2)

    def add(contour: Contour, colour: Sequence[float], filled: bool) -> str:
        segmentId = add_segment(node, Contour(contour.name, on_grid(contour.mask, scan)), colour)
        display.SetSegmentVisibility2DFill(segmentId, filled)
        display.SetSegmentVisibility2DOutline(segmentId, not filled)
        return segmentId

    regions = []
    for reader in readers:
        missed, extra = disagreement(method, reader, scan)
        regions.append([add(missed, MISSED_COLOUR, filled=True), add(extra, EXTRA_COLOUR, filled=True)])
    for index, reader in enumerate(readers):
        add(reader, reader_colour(index), filled=False)
    add(method, OUTLINE, filled=False)
    store(node, "method", method.name)
    store(node, "disagreement", regions)
    showDisagreement(node, 0)
    return node


def showDisagreement(node: Any, readerIndex: int) -> None:
    """Show the missed and extra regions against one reader."""
    for index, segmentIds in enumerate(stored(node, "disagreement")):
        for segmentId in segmentIds:
            node.GetDisplayNode().SetSegmentVisibility(segmentId, index == readerIndex)
