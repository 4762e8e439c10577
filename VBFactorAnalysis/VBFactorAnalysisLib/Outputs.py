"""The nodes made from one study. They hang on the study's node, so each study keeps its own through a saved scene."""

from typing import Any

import slicer

from tracersep.scene.nodes import OWNER, leave_unsaved, mark_derived, remove_node
from tracersep.scene.volumes import add_volume
from tracersep.volume import Volume

from .Sequences import addBrowser

PREFIX = "TracerSep.output."


class Outputs:
    """A study's nodes by role, such as "renogram.chart". They share a folder under the study in the Data module."""

    def __init__(self, studyNode: Any) -> None:
        self.studyNode = studyNode

    def get(self, role: str) -> Any:
        return self.studyNode.GetNodeReference(PREFIX + role)

    def make(self, role: str, className: str, title: str) -> Any:
        """Return the role's node, created if there is none."""
        return self.get(role) or self.keep(role, slicer.mrmlScene.AddNewNodeByClass(className, self.named(title)))

    def makeImage(self, role: str, volume: Volume, title: str) -> Any:
        """Return the role's volume node, filled in place so that views and the Segment Editor keep hold of it."""
        node = self.get(role)
        if node is None:
            return self.keep(role, add_volume(volume, self.named(title)))
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.ijk_to_ras))
        slicer.util.updateVolumeFromArray(node, volume.array)
        return node

    def keepPlayer(self, role: str, sequence: Any) -> Any:
        """Give a sequence a browser, and return the volume that shows its current frame."""
        browser, frame = addBrowser(sequence, self.get(f"{role}.frame"))
        self.keep(f"{role}.browser", browser)
        return self.get(f"{role}.frame") or self.keep(f"{role}.frame", frame)

    def keep(self, role: str, node: Any) -> Any:
        remove_node(self.get(role))
        self.studyNode.SetNodeReferenceID(PREFIX + role, node.GetID())
        mark_derived(node, self.studyNode)
        self.file(node)
        return node

    def release(self, role: str) -> None:
        """Leave the role's node in the scene, as the user's own."""
        self.get(role).SetNodeReferenceID(OWNER, None)
        self.studyNode.SetNodeReferenceID(PREFIX + role, None)

    def drop(self, *groups: str) -> None:
        """Remove the nodes whose roles begin with one of these words."""
        for node in self._nodes(groups):
            remove_node(node)

    def leaveUnsaved(self, *groups: str) -> None:
        for node in self._nodes(groups):
            leave_unsaved(node)

    def roles(self) -> list[str]:
        roles: list[str] = []
        self.studyNode.GetNodeReferenceRoles(roles)
        return [role.removeprefix(PREFIX) for role in roles if role.startswith(PREFIX)]

    def named(self, title: str) -> str:
        return f"{self.studyNode.GetName()}: {title}"

    def file(self, node: Any, under: Any = None) -> None:
        """Put a node into the study's folder, or under one that is there."""
        tree = slicer.mrmlScene.GetSubjectHierarchyNode()
        folder = self._folder() or tree.CreateFolderItem(tree.GetSceneItemID(), "TracerSep")
        tree.SetItemAttribute(folder, OWNER, "folder")
        parent = tree.GetItemByDataNode(under) if under else folder
        tree.SetItemParent(tree.GetItemByDataNode(node) or tree.CreateItem(parent, node), parent)

    def hangUnder(self, frame: Any) -> None:
        """Make the study's frame its one entry in the tree, with the folder closed under it."""
        tree, folder = slicer.mrmlScene.GetSubjectHierarchyNode(), self._folder()
        self.file(self.studyNode)
        tree.SetItemParent(item := tree.GetItemByDataNode(frame), tree.GetSceneItemID())
        tree.SetItemParent(folder, item)
        tree.SetItemExpanded(folder, False)

    def removeAll(self) -> None:
        """Take the study and all its nodes out of the scene."""
        folder, frame = self._folder(), self.get("study.frame")
        for node in (*self._nodes(("",)), self.studyNode):
            if node is not frame:
                remove_node(node)
        if folder:
            slicer.mrmlScene.GetSubjectHierarchyNode().RemoveItem(folder, False, False)
        remove_node(frame)  # last, since the rest hangs under it

    def _nodes(self, groups: tuple[str, ...]) -> list[Any]:
        return [node for role in self.roles() if role.startswith(groups) and (node := self.get(role))]

    def _folder(self) -> int:
        tree = slicer.mrmlScene.GetSubjectHierarchyNode()
        items = map(tree.GetItemByDataNode, self._nodes(("",)))
        parents = (tree.GetItemParent(item) for item in items if item)
        return next((parent for parent in parents if tree.HasItemAttribute(parent, OWNER)), 0)


def ownerOf(node: Any) -> Any:
    """Return the study from which a node was made, or None."""
    return node.GetNodeReference(OWNER)
