"""A rough box per kidney, as an ROI that the user drags over the uptake image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from slicer.i18n import tr as _

from tracersep.colours import region_colour
from tracersep.renal.result import SIDES
from tracersep.scene.nodes import add_box
from tracersep.scene.settings import store, stored
from tracersep.volume import Volume

from .Outputs import Outputs

ROLE = "box."
MARGIN_MM = 20.0


def boxNodes(outputs: Outputs) -> dict[str, Any]:
    return {side: node for side in SIDES if (node := outputs.get(ROLE + side))}


def pixelBoxes(outputs: Outputs) -> dict[str, list[int]]:
    """Return, by side, the row and column of one corner pixel, then of the opposite one."""
    boxes = {}
    for side, node in boxNodes(outputs).items():
        bounds, grid = np.zeros(6), Volume(np.zeros((1, 1, 1)), np.array(stored(node, "grid")))
        node.GetRASBounds(bounds)
        corners = np.sort(grid.to_index(bounds.reshape(3, 2).T)[:, 1:], axis=0)
        boxes[side] = [*map(int, np.ceil(corners[0])), *map(int, np.floor(corners[1]))]
    return boxes


def addBox(outputs: Outputs, side: str, kidney: Volume) -> None:
    """Add a box round the kidney's region, given on the whole picture; without one, in the middle of that side."""
    corners = _startingCorners(side, kidney)
    name = outputs.named(_("left box") if side == "left" else _("right box"))
    node = outputs.keep(ROLE + side, add_box(name, corners.mean(axis=0), np.ptp(corners, axis=0) + 2 * MARGIN_MM))
    node.GetDisplayNode().SetSelectedColor(*region_colour(f"{side} kidney"))
    store(node, "grid", kidney.ijk_to_ras.tolist())


def _startingCorners(side: str, kidney: Volume) -> NDArray[np.float64]:
    if kidney.array.any():
        pixels = np.argwhere(kidney.array)
        return kidney.to_ras([pixels.min(axis=0), pixels.max(axis=0)])
    rows, columns = kidney.array.shape[1:]
    places = [
        kidney.to_ras([[0, 0.4 * rows, a * columns], [0, 0.6 * rows, b * columns]]) for a, b in ((0.3, 0.4), (0.6, 0.7))
    ]
    return sorted(places, key=lambda corners: corners[0, 0])[side == "right"]  # the first axis runs to the right
