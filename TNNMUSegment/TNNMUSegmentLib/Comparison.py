"""Methods against manual contours: the numbers, and a segmentation per method to show them."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import combinations, count, product
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from TNNMUSegmentLib import Views
from TNNMUSegmentLib.Masks import SegmentMasks
from TNNMUSegmentLib.Records import lesionIds
from TNNMUSegmentLib.Selection import CURRENT, Selection
from tracersep.agreement import Agreement, compare_all, disagreement, union
from tracersep.colours import OUTLINE, reader_colour
from tracersep.contour import Contour, on_grid, part_at
from tracersep.errors import InputError
from tracersep.pet import PetResult
from tracersep.pet.grids import voxel_at
from tracersep.progress import Progress, part, silent
from tracersep.scene.nodes import owned_nodes, replace_nodes
from tracersep.scene.segments import add_segment, add_segmentation, contour_from_segment
from tracersep.scene.settings import store, stored
from tracersep.scene.volumes import placing_transform
from tracersep.volume import Volume

NODES = "comparisonNodes"
READER_ROLE = "TracerSep.reader"
"""With a number, the scan's reference to a reader's node. A stored ID would name another once a scene is imported."""
MISSED_COLOUR = (0.1, 0.55, 1.0)
EXTRA_COLOUR = (1.0, 0.85, 0.0)

SegmentKey = tuple[str, str]
"""The IDs of a segmentation node and of one of its segments."""


def manualSegments() -> dict[SegmentKey, str]:
    """List every segment in the scene that this module did not make, with a name that tells it from the others."""
    segments = {}
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if not node.GetAttribute("TracerSep.disagreement") and not node.GetAttribute("TracerSep.pairs"):
            ours = lesionIds(node)
            for segmentId in node.GetSegmentation().GetSegmentIDs():
                if segmentId not in ours:
                    name = node.GetSegmentation().GetSegment(segmentId).GetName()
                    segments[node.GetID(), segmentId] = f"{name} ({node.GetName()})"
    return segments


class Comparison:
    """The Logic's `comparison`. The methods are the Logic's `settings["methods"]`."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.settings = selection, selection.settings

    def selectReaders(self, segments: Sequence[tuple[Any, str]]) -> None:
        """Choose the manual contours, as (segmentation node, segment ID). An export draws and scores them too."""
        for index, (node, _segmentId) in enumerate(segments):
            self.selection.scanNode.SetNodeReferenceID(f"{READER_ROLE}{index}", node.GetID())
        self.settings["readers"] = [segmentId for _node, segmentId in segments]

    def addReaders(self, contours: Sequence[Contour]) -> list[tuple[Any, str]]:
        """Add manual contours, in the scan's own coordinates, to be shown with it. Return them for `selectReaders`."""
        scanNode = self.selection.scanNode
        node = scanNode.GetNodeReference(Views.READERS_ROLE)
        if node is None or node.GetParentTransformNode() is not placing_transform(scanNode):
            node = add_segmentation(f"{scanNode.GetName()} readers", scanNode)
            node.GetDisplayNode().SetOpacity2DFill(0)
            node.GetDisplayNode().SetVisibility3D(False)
            scanNode.SetNodeReferenceID(Views.READERS_ROLE, node.GetID())
        colours = map(reader_colour, count(node.GetSegmentation().GetNumberOfSegments()))
        return [(node, add_segment(node, *each)) for each in zip(contours, colours, strict=False)]

    def loadReaders(self, path: Path | str) -> list[str]:
        """Load a file's contours as `--reference` reads them, and choose one that is alone. Return their warnings."""
        from tracersep.io.inputs.contours import ContourReader
        from tracersep.io.inputs.files import InputFile

        scan = self.selection.scan()
        reader = ContourReader(scan.volume, scan.source, allow_mismatch=False)
        segments, opinions = reader.segments_and_opinions([InputFile(Path(path))])
        added = self.addReaders(opinions)
        if len(added) == 1:
            self.selectReaders([*((slicer.mrmlScene.GetNodeByID(n), each) for n, each in self.readerKeys()), *added])
        return [f"{each.name} {warning}." for each in segments for warning in each.warnings]

    def readerKeys(self) -> list[SegmentKey]:
        chosen = [
            (self.selection.scanNode.GetNodeReferenceID(f"{READER_ROLE}{index}"), segmentId)
            for index, segmentId in enumerate(self.settings["readers"])
        ]
        return [key for key in manualSegments() if key in chosen] if chosen else []

    def readers(self) -> list[Contour]:
        """Return the contours under their own names, by which a batch's table knows them, unless two are the same."""
        readers = {
            key: contour_from_segment(slicer.mrmlScene.GetNodeByID(key[0]), key[1], self.selection.scanNode)
            for key in self.readerKeys()
        }
        for reader in readers.values():
            if not on_grid(reader.mask, self.selection.scan().volume).array.size:
                raise InputError(_("'{name}' is empty or misses the PET. Untick it.").format(name=reader.name))
        if len({reader.name for reader in readers.values()}) < len(readers):
            return [replace(reader, name=manualSegments()[key]) for key, reader in readers.items()]
        return list(readers.values())

    def run(self, progress: Progress = silent) -> tuple[Agreement, ...]:
        """Score each method against each reader, then reader against reader, on the PET's grid."""
        readers, names, scan = self.readers(), self.settings["methods"], self.selection.scan().volume
        if not readers or not names:
            raise InputError(_("Tick at least one manual contour and one method."))
        methods = []
        for index, name in enumerate(names):
            result = self.resultOf(name, part(progress, index / len(names), (index + 1) / len(names)))
            methods.append(union(name, [Contour(str(each.label), each.mask) for each in result.accepted], scan))
        agreement = compare_all(methods, readers, scan)
        progress(1)
        nodes = [_addNode(method, readers, self.selection.scanNode, scan) for method in methods]
        replace_nodes(self.settings.parameter_node(), NODES, nodes)
        self.settings["comparison"] = {"rows": [asdict(each) for each in agreement], "of": self._signature()}
        return agreement

    def resultOf(self, method: str, progress: Progress = silent) -> PetResult:
        """Make the same search by another method or, once the reviewer has picked the lesions, outline those."""
        selection = self.selection
        if method == CURRENT:
            return selection.review().result()
        isHandPicked = selection.lesionNode and selection.review().isHandPicked()
        seeds = [lesion.seed_ras for lesion in selection.review().result().accepted] if isHandPicked else []
        return selection.request(method, seeds).analyse(progress).result

    def agreement(self) -> tuple[Agreement, ...]:
        """Return the last run's table; nothing once a lesion, a manual contour or the choice of them has changed."""
        last = self.settings["comparison"]
        if not last:
            return ()
        then, now = last["of"], self._signature()
        then[-1]["method"] = now[-1]["method"]  # the compared methods go by their own names
        return tuple(Agreement(**row) for row in last["rows"]) if then == now else ()

    def show(self, row: int = 0) -> None:
        """Show the methods side by side, at the worst disagreement of one row of `agreement()`."""
        nodes, readers, rows = owned_nodes(self.settings.parameter_node(), NODES), self.readers(), self.agreement()
        if not rows:
            raise InputError(_("Something has changed since the comparison. Press Compare again."))
        Views.showMethods(nodes)
        Views.showScan(
            self.selection.scanNode, None, self.selection.scan().windowTop
        )  # in grey, which hides no outline
        if row < len(nodes) * len(readers):
            for node in nodes:
                _showDisagreement(node, row % len(readers))
        tests = [_methodContour(node, self.selection.scanNode) for node in nodes]
        test, reader = [*product(tests, readers), *combinations(readers, 2)][row]
        scan = self.selection.scan().volume
        worst = _worstVoxel(test, reader, rows[row], scan)
        Views.zoomMethods(_reachMm(union("", [test, reader], scan).mask, worst))
        Views.jumpTo(worst, self.selection.scanNode)

    def close(self) -> None:
        replace_nodes(self.settings.parameter_node(), NODES)
        self.settings["comparison"] = None
        Views.releaseSegmentations()

    def _signature(self) -> list[Any]:
        selection = self.selection
        masks = (
            selection.review().masks
            if selection.lesionNode
            else SegmentMasks(selection.scanNode, selection.scan().volume)
        )
        readers = [masks.fingerprint(slicer.mrmlScene.GetNodeByID(node), each) for node, each in self.readerKeys()]
        lesions = selection.review().signature() if selection.lesionNode else selection.scan().checksum
        return [lesions, readers, self.settings["methods"], asdict(selection.parameters())]


def _addNode(method: Contour, readers: Sequence[Contour], scanNode: Any, scan: Volume) -> Any:
    """Add the method's outline, the readers' as compared, and what the method missed and added for each."""
    node = add_segmentation(f"Comparison: {method.name}", scanNode)
    display = node.GetDisplayNode()
    display.SetVisibility3D(False)
    display.SetOpacity2DFill(0.5)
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
    _showDisagreement(node, 0)
    return node


def _methodContour(node: Any, scanNode: Any) -> Contour:
    return contour_from_segment(node, node.GetSegmentation().GetSegmentIDs()[-1], scanNode)


def _worstVoxel(test: Contour, reader: Contour, row: Agreement, scan: Volume) -> list[float]:
    """Find the missed or extra voxel nearest the worst disagreement, which itself lies between two slices."""
    wrong = union("", disagreement(test, reader, scan), scan).mask
    mask = wrong if wrong.array.any() else on_grid(reader.mask, scan)
    centres = mask.to_ras(np.argwhere(mask.array))
    worst = row.worst_ras if row.worst_ras and mask is wrong else centres.mean(axis=0)
    return centres[np.linalg.norm(centres - worst, axis=1).argmin()].tolist()


def _reachMm(mask: Volume, ras: Sequence[float]) -> float:
    """Return how far, in the axial plane, the part of a mask that holds a point reaches from it."""
    voxels = np.argwhere(part_at(mask.array, voxel_at(mask, ras)))
    return float(np.abs(mask.to_ras(voxels) - ras)[:, :2].max(initial=0))


def _showDisagreement(node: Any, readerIndex: int) -> None:
    """Show the missed and extra regions against one reader."""
    for index, segmentIds in enumerate(stored(node, "disagreement")):
        for segmentId in segmentIds:
            node.GetDisplayNode().SetSegmentVisibility(segmentId, index == readerIndex)
