"""What a lesion's mask cannot say. It is stored on the segmentation node, and so is saved with the scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import slicer

from tracersep.pet import ACCEPTED
from tracersep.pet.result import UNKNOWN_SITE
from tracersep.scene.segments import add_segmentation
from tracersep.scene.settings import store, stored

SCAN_ROLE = "TracerSep.scan"
TRANSFORM_ROLE = "TracerSep.sharedTransform"
CLICKED = "clicked"


@dataclass(frozen=True)
class Record:
    """What is stored beside a segment.

    Attributes
    ----------
    found, reason
        The status that the search gave, or `CLICKED`, and why.
    written
        The fingerprint of the mask that was last written. A segment that differs has been edited by hand.
    inScope
        Whether the latest search accepts it. A lesion kept from an earlier search may lie outside this one's region.
    decision
        The reviewer's status, where it differs from the search's.
    tau, component
        The reviewer's choices, where they differ from the method's.
    notes
        Warnings from the click that made it.
    label
        Its number in the panel and in every export, for as long as it is listed. Format 1 stored none.
    isSketch
        Whether the mask is the search's sketch of a candidate, and not yet the method's outline.
    foundTag
        The tag that the search gave. Any other is the reviewer's.
    moved
        The fingerprint of a batch's reviewed mask, if only its boundary had been moved.
    site, score, prompted, doubts
        As in `Lesion`.
    """

    found: str
    reason: str
    seedRas: list[float]
    side: str | None
    parameters: dict[str, Any]
    written: int | None
    inScope: bool
    decision: str | None = None
    tag: str | None = None
    tau: float | None = None
    component: int | None = None
    notes: Sequence[str] = ()
    label: int = 0
    isSketch: bool = False
    foundTag: str | None = None
    moved: int | None = None
    site: str = UNKNOWN_SITE
    score: float | None = None
    prompted: bool = False
    doubts: Sequence[str] = ()

    @property
    def undecided(self) -> str:
        return ACCEPTED if self.found == CLICKED else self.found

    @property
    def status(self) -> str:
        return self.decision or self.undecided

    @property
    def isRetagged(self) -> bool:
        return self.tag != self.foundTag

    @property
    def isAdjusted(self) -> bool:
        return self.tau is not None or self.component is not None


def lesionNodes() -> dict[Any, Any]:
    """Return each segmentation that holds lesions, with its scan's node."""
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return {node: node.GetNodeReference(SCAN_ROLE) for node in nodes if node.GetAttribute("TracerSep.search")}


def lesionIds(node: Any) -> set[str]:
    return set(stored(node, "lesions", {}))


def addLesionNode(scanNode: Any) -> Any:
    node = add_segmentation(f"{scanNode.GetName()} lesions", scanNode)
    node.SetNodeReferenceID(SCAN_ROLE, scanNode.GetID())
    node.SetNodeReferenceID(TRANSFORM_ROLE, node.GetTransformNodeID())
    node.GetDisplayNode().SetOpacity2DFill(0)  # a fill would change the colours by which uptake is read
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    node.GetDisplayNode().SetAmbient(0.8)
    return node


def readRecords(node: Any) -> dict[str, Record]:
    return {segmentId: Record(**fields) for segmentId, fields in stored(node, "lesions", {}).items()}


def writeRecords(node: Any, records: dict[str, Record]) -> None:
    store(node, "lesions", {segmentId: vars(record) for segmentId, record in records.items()})
