"""What a user does to the panel and the scene, and what they see."""

from functools import cache

import numpy as np
import qt
import slicer

from Testing.host.proxy import unwrap
from Testing.host.views import click_in_slice
from Testing.volumes import ball
from tracersep.contour import resample_mask
from tracersep.phantoms.pet import pet_phantom
from tracersep.phantoms.pet_lesions import Tumour
from tracersep.scene.segments import add_segment, contour_from_segment

RIGHT, LEFT = (75.0, -20.0, 30.0), (-80.0, -35.0, 50.0)


@cache
def phantom():
    tumours = [Tumour(RIGHT, volume_ml=30, suv=9), Tumour(LEFT, volume_ml=12, suv=7, seed=1)]
    return pet_phantom(tumours=tumours, superior_mm=(-140, 140))


class User:
    def __init__(self, host):
        self.host = host
        self.widget = host.select_module("TNNMUSegment")
        self.ui, self.logic = self.widget.ui, self.widget.logic
        self.ui.advancedSection.collapsed = True
        self.ui.normalBox.checked = True

    def press(self, name):
        self.host.click(getattr(self.ui, name))

    def pick(self, name, node):
        unwrap(getattr(self.ui, name)).pick(node)
        self.host.settle()

    def read_dialog(self):
        (text,) = self.host.dialogs
        self.host.dialogs.clear()
        return text

    def rows(self, name="lesionTable"):
        table = getattr(self.ui, name)
        return [[table.item(row, n).text() for n in range(table.columnCount)] for row in range(table.rowCount)]

    def row_of(self, text, name="lesionTable"):
        return next(index for index, row in enumerate(self.rows(name)) if text in " ".join(row))

    def tick(self, text, ticked=True, name="lesionTable"):
        cell = getattr(self.ui, name).item(self.row_of(text, name), 0)
        cell.setCheckState(qt.Qt.Checked if ticked else qt.Qt.Unchecked)

    def select(self, text, name="lesionTable"):
        table = getattr(self.ui, name)
        table.clearSelection()
        table.selectRow(self.row_of(text, name))

    def click_at(self, ras):
        self.press("addButton")
        click_in_slice("Red", ras)
        self.host.settle()

    def export(self, folder):
        self.host.chosen_path = folder
        self.press("exportButton")
        return self.read_dialog()

    def lesion(self, side):
        """The segment ID and the lesion that is accepted on one side."""
        lesions = self.logic.lesions().items()
        return next((key, each) for key, each in lesions if each.status == "accepted" and each.measures.side == side)

    def paint(self, segment_id, centre, radius_mm, erase=False):
        """A stroke of the Segment Editor's brush, through the logic that the editor itself uses."""
        node, scan = self.logic.lesionNode, self.logic.scanNode
        stroke = ball(self.logic.scan().volume, radius_mm, centre).array
        before = slicer.util.arrayFromSegmentBinaryLabelmap(node, segment_id, scan) > 0
        after = before & ~stroke if erase else before | stroke
        slicer.util.updateSegmentBinaryLabelmapFromArray(after.astype(np.uint8), node, segment_id, scan)
        self.host.settle()
        return after

    def draw(self, contour, node=None):
        """Load a manual contour, and return its node and its segment's ID."""
        if node is None:
            node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "manual")
            node.CreateDefaultDisplayNodes()
        segment_id = add_segment(node, contour, (0, 1, 0))
        self.host.settle()
        return node, segment_id


def in_world(node, segment_id):
    """A segment where the views show it, on the phantom's grid."""
    return resample_mask(contour_from_segment(node, segment_id).mask, phantom().scan)


def move(node, offset_mm):
    """Put a node under a translation."""
    matrix = np.eye(4)
    matrix[:3, 3] = offset_mm
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    node.SetAndObserveTransformNodeID(transform.GetID())


def slice_position():
    """Where the three planes cross."""
    views = [slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLSliceNode") for tag in ("Yellow", "Green", "Red")]
    return np.array([view.GetSliceToRAS().GetElement(axis, 3) for axis, view in enumerate(views)])


def scene_nodes():
    return [node.GetID() for node in slicer.mrmlScene.GetNodes() if not node.GetSingletonTag()]
