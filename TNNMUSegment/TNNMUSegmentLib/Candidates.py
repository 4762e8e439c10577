"""Which of the scene's volumes may be the PET, and which its CT."""

from typing import Any

import numpy as np
import slicer

from tracersep.scene.nodes import OWNER, is_derived
from tracersep.scene.settings import store, stored

CASE_CT_ROLE = "TracerSep.caseCt"
AIR_HU, BONE_HU = -600, 2000
MOST_LABELS = 16
"""A volume with no more values than this is a mask."""


def looksLikeCt(node: Any) -> bool:
    """Judge by the DICOM modality, or else by much air and little above bone. A PET in Bq/mL may undershoot too."""
    if modality := _modality(node):
        return modality == "CT"
    sample = _sample(node)
    return bool(np.mean(sample < AIR_HU) > 0.1 and np.percentile(sample, 99) < BONE_HU)


def likelyScan() -> Any:
    """Return the scene's one PET; None where there is a choice to make."""
    nodes = list(filter(_looksLikePet, _volumes()))
    return nodes[0] if len(nodes) == 1 else None


def newScans() -> list[Any]:
    """List the PETs that were loaded since `markSeen`. One made in the scene, by a filter say, is no new patient."""
    unseen = [node for node in _volumes() if not stored(node, "isSeen")]
    return [node for node in unseen if (node.GetStorageNode() or _modality(node)) and _looksLikePet(node)]


def markSeen() -> None:
    for node in _volumes():
        store(node, "isSeen", True)


def likelyCt(scanNode: Any) -> Any:
    """Return the CT that came with the scan, the one of its DICOM study, or that of a scene of only the two."""
    if ctNode := scanNode.GetNodeReference(CASE_CT_ROLE):
        return ctNode
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()

    def parent(node: Any) -> int:
        item = hierarchy.GetItemByDataNode(node)
        return hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID()

    others = [node for node in _volumes() if node is not scanNode and parent(node) == parent(scanNode)]
    cts = [node for node in others if looksLikeCt(node)]
    return cts[0] if len(cts) == 1 and (_modality(scanNode) or len(others) == 1) else None


def _looksLikePet(node: Any) -> bool:
    if modality := _modality(node):
        return modality == "PT"
    return not looksLikeCt(node) and len(np.unique(_sample(node))) > MOST_LABELS


def _volumes() -> list[Any]:
    """Return the user's 3-D volumes, but for dynamic studies and what was made from them."""
    studies = {node.GetNodeReferenceID(OWNER) for node in slicer.mrmlScene.GetNodes()}
    return [
        node
        for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        if node.GetClassName() == "vtkMRMLScalarVolumeNode"
        and node.GetImageData()
        and min(node.GetImageData().GetDimensions()) > 1
        and not (node.GetHideFromEditors() or is_derived(node) or node.GetID() in studies)
    ]


def _sample(node: Any) -> Any:
    return slicer.util.arrayFromVolume(node)[::4, ::4, ::4]


def _modality(node: Any) -> str:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    return hierarchy.GetItemAttribute(item, "DICOM.Modality") if item else ""
