"""The renogram's regions as segments, and which of them the user has edited."""

import zlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from slicer.i18n import tr as _

from tracersep.colours import region_colour
from tracersep.contour import Contour, resample_mask
from tracersep.renal.result import REGION_NAMES
from tracersep.scene.segments import (
    SegmentReader,
    add_segment,
    add_segmentation,
    in_one_change,
    segment_tag,
    set_segment_mask,
)
from tracersep.scene.settings import store, stored
from tracersep.study import DynamicStudy
from tracersep.volume import Volume

from .Drawing import outlineOnly
from .Outputs import Outputs

ROLE = "regions"
NAME_TAG = "TracerSep.region"
AUTOMATIC_TAG = "TracerSep.automatic"
"""The checksum of the mask that the analysis drew. A segment that no longer has it was edited."""
UNEXPLAINED, UNEXPLAINED_COLOUR = "TracerSep.unexplained", (0.9, 0.0, 0.0)


class Regions:
    """Every region has a segment, empty where none was found, so that the user can paint it."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs = outputs
        self._reader = SegmentReader(None, self._onGrid)

    @property
    def node(self) -> Any:
        return self.outputs.get(ROLE)

    def segmentIds(self) -> dict[str, str]:
        """Return the segments' IDs by region. Segments that the user added are not regions."""
        if self.node is None:
            return {}
        segmentation = self.node.GetSegmentation()
        tags = {each: segment_tag(segmentation.GetSegment(each), NAME_TAG) for each in segmentation.GetSegmentIDs()}
        named: dict[str, str] = {}
        for segmentId, name in tags.items():
            if name:
                named.setdefault(name, segmentId)  # a copy of a segment has its tags too
        return named

    def state(self) -> tuple[dict[str, str], list[str]]:
        """Return each region's checksum, and the names of those that were edited."""
        checksums = {name: _checksum(mask) for name, mask in self._masks().items()}
        automatic = {name: segment_tag(segment, AUTOMATIC_TAG) for name, segment in self._segments().items()}
        return checksums, sorted(name for name in checksums if checksums[name] != automatic[name])

    def edited(self) -> dict[str, NDArray[np.bool_]]:
        masks = self._masks()
        return {name: masks[name] for name in self.state()[1]}

    def mask(self, name: str) -> Volume:
        """Return a region on the whole picture; empty if its segment was deleted."""
        grid = self._grid()
        return grid.like(self._masks().get(name, grid.array[0])[np.newaxis])

    def forgetEdits(self) -> None:
        checksums = self.state()[0]
        for name, segment in self._segments().items():
            segment.SetTag(AUTOMATIC_TAG, checksums[name])

    def setAside(self) -> None:
        """Make way for new regions. Edited ones stay in the scene, hidden, as a segmentation of their own."""
        if self.edited():
            self.node.SetName(self.outputs.named(_("regions edited in another view")))
            self.node.SetDisplayVisibility(False)
            self.outputs.release(ROLE)
        self.outputs.drop(ROLE)

    def create(self, study: DynamicStudy, imageNode: Any) -> None:
        node = self.outputs.keep(ROLE, add_segmentation(self.outputs.named(_("regions")), imageNode))
        store(node, "grid", [study.frames.shape[1:], study.ijk_to_ras.tolist()])
        outlineOnly(node)

    def write(self, masks: Mapping[str, NDArray], given: Collection[str]) -> None:
        """Show the analysis's regions. A `given` one is the user's: its segment, if it has one, is not touched."""
        grid, shown, ids = self._grid(), self._masks(), self.segmentIds()
        wanted = {name: masks.get(name, grid.array[0]) for name in (*REGION_NAMES, *ids, *masks)}
        with in_one_change(self.node):
            for name, mask in wanted.items():
                if name not in ids:
                    self._add(name, grid.like(mask[np.newaxis]))
                elif name not in given and not np.array_equal(shown[name], mask):
                    set_segment_mask(self.node, ids[name], grid.like(mask[np.newaxis]))
            for name, segment in self._segments().items():
                segment.SetName(name)
                if name not in given:
                    segment.SetTag(AUTOMATIC_TAG, _checksum(wanted[name]))

    def markUnexplained(self, mask: NDArray) -> None:
        """Outline uptake that no kidney was given. Its segment stays when empty, as Undo logs errors removing one."""
        segmentation, volume = self.node.GetSegmentation(), self._grid().like(mask[np.newaxis])
        ids = [each for each in segmentation.GetSegmentIDs() if segment_tag(segmentation.GetSegment(each), UNEXPLAINED)]
        if not ids:
            segmentId = add_segment(self.node, Contour(_("unexplained uptake"), volume), UNEXPLAINED_COLOUR)
            segmentation.GetSegment(segmentId).SetTag(UNEXPLAINED, "true")
        elif not np.array_equal(self._reader.mask(self.node, ids[0]).array, volume.array):  # a change ends Redo
            set_segment_mask(self.node, ids[0], volume)

    def _add(self, name: str, mask: Volume) -> None:
        paleness = 0.6 if name.endswith("background") else 0.0
        segmentId = add_segment(
            self.node, Contour(name, mask), [part + paleness * (1 - part) for part in region_colour(name)]
        )
        self.node.GetSegmentation().GetSegment(segmentId).SetTag(NAME_TAG, name)
        isShown = not name.endswith("parenchyma")  # it is the kidney less its pelvis
        self.node.GetDisplayNode().SetSegmentVisibility(segmentId, isShown)

    def _segments(self) -> dict[str, Any]:
        return {name: self.node.GetSegmentation().GetSegment(each) for name, each in self.segmentIds().items()}

    def _grid(self) -> Volume:
        shape, ijkToRas = stored(self.node, "grid")
        return Volume(np.zeros(shape, bool), np.array(ijkToRas))

    def _onGrid(self, mask: Volume) -> Volume:
        grid = self._grid()
        return grid.like(resample_mask(mask, grid))

    def _masks(self) -> dict[str, NDArray[np.bool_]]:
        return {name: self._reader.mask(self.node, each).array[0] for name, each in self.segmentIds().items()}


def _checksum(array: NDArray) -> str:
    return str(zlib.crc32(np.ascontiguousarray(array).data))
