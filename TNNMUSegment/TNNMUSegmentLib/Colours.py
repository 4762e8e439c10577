"""The windows and colours of a PET and its CT."""

import math
from typing import Any

import slicer

from tracersep.scene.settings import store, stored

INVERTED_GREY = "vtkMRMLColorTableNodeInvertedGrey"
FUSION_COLOURS = {0: (0, 0, 0), 20: (0.05, 0, 0), 95: (0.95, 0.05, 0), 175: (1, 0.6, 0), 255: (1, 1, 0)}
"""Slicer's PET colours end in white, which a CT beneath turns grey."""
FUSION_RANGE = 1.6
"""Colours reach this much higher than greys, so that a tumour is not one flat yellow."""
SOFT_TISSUE_HU = (-160, 240)


def colourScan(scanNode: Any, ctNode: Any, top: float) -> None:
    """Show a PET in inverted grey up to `top`, or in colours if it lies over a CT."""
    display = scanNode.GetDisplayNode()
    ours = stored(scanNode, "windowTop")
    if not stored(scanNode, "isWindowed") or (ours and math.isclose(display.GetWindow(), ours, rel_tol=1e-4)):
        top *= FUSION_RANGE if ctNode else 1  # until the user sets a window of their own
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(0, top)
        store(scanNode, "isWindowed", True)
        store(scanNode, "windowTop", top)
    if ctNode and ctNode.GetDisplayNode().GetAutoWindowLevel():  # which makes soft tissue too pale to carry colours
        ctNode.GetDisplayNode().AutoWindowLevelOff()
        ctNode.GetDisplayNode().SetWindowLevelMinMax(*SOFT_TISSUE_HU)
    display.SetAndObserveColorNodeID(_fusionColours().GetID() if ctNode else INVERTED_GREY)


def isGrey(scanNode: Any) -> bool:
    display = scanNode.GetDisplayNode()
    return not display or "Grey" in (display.GetColorNodeID() or "Grey")


def _fusionColours() -> Any:
    name = "TracerSep PET"
    node = slicer.mrmlScene.GetFirstNode(name, "vtkMRMLProceduralColorNode")
    if node is None:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLProceduralColorNode", name)
        node.SetType(node.User)
        for level, colour in FUSION_COLOURS.items():
            node.GetColorTransferFunction().AddRGBPoint(level, *colour)
    return node
