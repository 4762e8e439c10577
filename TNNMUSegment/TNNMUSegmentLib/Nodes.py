"""Nodes that are made to be looked at, and removed when the next ones take their place."""

from collections.abc import Sequence
from typing import Any

import slicer

from tracersep.scene.charts import remove_node


def ownedNodes(owner: Any, role: str) -> list[Any]:
    nodes = (owner.GetNthNodeReference(role, index) for index in range(owner.GetNumberOfNodeReferences(role)))
    return [node for node in nodes if node]


def replaceNodes(owner: Any, role: str, nodes: Sequence[Any] = ()) -> None:
    earlier = ownedNodes(owner, role)
    with slicer.util.NodeModify(owner):
        owner.RemoveNodeReferenceIDs(role)
        for node in nodes:
            owner.AddNodeReferenceID(role, node.GetID())
        for node in earlier:
            remove_node(node)
