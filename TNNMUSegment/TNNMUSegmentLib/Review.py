"""The lesions of one scan under review, kept in a segmentation node.

The segments are the masks, so measures follow any edit. A segment that the user adds to the node is a manual contour,
and is left alone.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from itertools import count
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from TNNMUSegmentLib import Mip, Segments
from TNNMUSegmentLib.Colours import isGrey
from TNNMUSegmentLib.Masks import SegmentMasks, disjoint, holds
from TNNMUSegmentLib.Records import CLICKED, TRANSFORM_ROLE, Record, readRecords, writeRecords
from tracersep.colours import OUTLINE
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.pet import (
    ACCEPTED,
    REJECTED,
    Lesion,
    Measures,
    Outline,
    PetParameters,
    PetResult,
    measure,
    outline,
    rebuild_outline,
)
from tracersep.scene.labelmaps import MANY_SEGMENTS, separate_labelmaps, share_labelmaps
from tracersep.scene.nodes import scene_batch
from tracersep.scene.segments import add_segment, in_one_change, set_segment_mask
from tracersep.scene.settings import store, stored
from tracersep.scene.volumes import matrix_between, place_with, placing_transform
from tracersep.volume import Volume


def _batchOf(segmentCount: int) -> AbstractContextManager[None]:
    """Let Slicer rebuild its Data tree after a change of many segments, which is sooner done than following each."""
    return scene_batch() if segmentCount > MANY_SEGMENTS else nullcontext()


class Review:
    """Lesions are named by their segment's ID. The checksums are those of `Scans.Scan`."""

    def __init__(self, node: Any, masks: SegmentMasks, scanChecksum: int, voxelChecksum: int) -> None:
        self.node, self.masks, self.scan = node, masks, masks.scan
        self.scanChecksum, self.voxelChecksum = scanChecksum, voxelChecksum
        self._outlines: dict[str, Outline | InputError] = {}
        self._records: tuple[str | None, dict[str, Record]] = None, {}
        self._measures: dict[int, Measures] = {}
        self._lesions: tuple[Any, dict[str, Lesion]] = None, {}
        self._result: tuple[dict[str, Any], PetResult] | None = None
        self._isChanging, self._isOnGrey = False, isGrey(masks.frame)
        self._completeFormat1()

    def records(self) -> dict[str, Record]:
        text = self.node.GetAttribute("TracerSep.lesions")
        if text != self._records[0]:
            self._records = text, readRecords(self.node)
        return self._records[1]

    def lesions(self) -> dict[str, Lesion]:
        """Return the lesions as they now stand, in the order found. Their segments are renamed and tagged to match."""
        self._followScan()
        records = self.records()
        masks = {each: mask for each in records if (mask := self._mask(each))}
        state = records, masks, [Segments.usersName(self.segment(each)) for each in masks]
        if state != self._lesions[0]:
            self._lesions, self._result = (state, self._measured(masks)), None
        wasOnGrey, self._isOnGrey = self._isOnGrey, isGrey(self.masks.frame)
        with _batchOf(len(masks) * (self._isOnGrey != wasOnGrey)), in_one_change(self.node):
            for segmentId, lesion in self._lesions[1].items():
                Segments.describeSegment(self.segment(segmentId), lesion, self._isOnGrey)
        return dict(self._lesions[1])

    def result(self) -> PetResult:
        lesions, search = self.lesions(), stored(self.node, "search")
        if self._result is None or self._result[0] != search:
            self._result = search, self._resultOf(lesions, search)
        return self._result[1]

    def signature(self) -> int:
        """Return a checksum of everything that a reviewer signs for."""
        lesions = [(self.masks.fingerprintOf(each.mask), each.status, each.tag) for each in self.lesions().values()]
        return zlib.crc32(json.dumps([self.scanChecksum, lesions]).encode())

    def segment(self, segmentId: str) -> Any:
        return self.node.GetSegmentation().GetSegment(segmentId)

    def isEditedByHand(self, segmentId: str) -> bool:
        return self.masks.fingerprint(self.node, segmentId) != self.records()[segmentId].written

    def takeSearch(self, result: PetResult) -> None:
        """Replace the automatic outlines with a new search's. The reviewer's work stays."""
        with _batchOf(len(result.lesions)), self._changing():
            separate_labelmaps(self.node.GetSegmentation())
            self._takeSearch(result)
            if len(result.lesions) > MANY_SEGMENTS and Mip.shownView():  # while each has a small image of its own
                self.node.CreateClosedSurfaceRepresentation()

    def takeClick(self, click: PetResult) -> str:
        """Add a click's lesion. If it is listed already, accept that instead."""
        (lesion,) = click.lesions
        for segmentId, each in self.lesions().items():
            if holds(each.mask, lesion.seed_ras) and (each.status == ACCEPTED or holds(lesion.mask, each.seed_ras)):
                self.accept(segmentId)
                return segmentId
        with self._changing():
            segmentId = self._write(lesion, CLICKED, click)
            self._keep(segmentId, replace(self.records()[segmentId], notes=click.notes))
        return segmentId

    def accept(self, segmentId: str) -> None:
        """Accept a lesion. A candidate, which the search only sketched, is now outlined by the method."""
        record = self.records()[segmentId]
        if record.isSketch and not self._isReshaped(segmentId):
            with suppress(InputError):  # too faint for the method: the sketch stands
                self.redraw(segmentId, None, None)
        self.decide(segmentId, ACCEPTED)

    def isHandPicked(self) -> bool:
        """Tell whether the accepted lesions are others than those that the search accepts."""
        accepted = {segmentId for segmentId, lesion in self.lesions().items() if lesion.status == ACCEPTED}
        return accepted != {segmentId for segmentId, record in self.records().items() if record.inScope}

    def decide(self, segmentId: str, status: str) -> None:
        record = self.records()[segmentId]
        self._keep(segmentId, replace(record, decision=None if status == record.undecided else status))
        Segments.showStatus(self.node, segmentId, status)

    def setTag(self, segmentId: str, tag: str | None) -> None:
        Segments.codeSegment(self.segment(segmentId), tag)
        self._keep(segmentId, replace(self.records()[segmentId], tag=tag))

    def outline(self, segmentId: str) -> Outline:
        """Return the factorisation behind a lesion. A reopened scene has none, so it is made again."""
        if segmentId not in self._outlines:
            try:
                self._outlines[segmentId] = self._rebuild(segmentId)
            except InputError as error:
                self._outlines[segmentId] = error
        if isinstance(fitted := self._outlines[segmentId], InputError):
            raise fitted
        return fitted

    def redraw(self, segmentId: str, tau: float | None, component: int | None) -> None:
        """Replace a segment with another threshold of a component. None is the method's own choice."""
        self._followScan()
        record, fitted = self.records()[segmentId], self.outline(segmentId)
        mask = fitted.mask(tau, component)
        if not mask.array.size:
            raise InputError(_("That leaves nothing of the lesion. Choose another component or a larger boundary."))
        tau = None if tau == fitted.parameters.tau else tau
        component = None if component == fitted.chosen else component
        written = self.masks.fingerprintOf(mask)
        with self._changing():
            set_segment_mask(self.node, segmentId, self._inNode(mask))
            self.masks.remember(self.node, segmentId, mask)
            self._keep(segmentId, replace(record, tau=tau, component=component, written=written, isSketch=False))

    def _resultOf(self, lesions: dict[str, Lesion], search: dict[str, Any]) -> PetResult:
        records = self.records()
        accepted = {each: records[each] for each, lesion in lesions.items() if lesion.status == ACCEPTED}
        notes = list(search["notes"])
        if self._isOutdated(search):
            notes.append("The scan's values changed after the search. The measures follow them; the outlines do not.")
        for segmentId, record in accepted.items():
            label = lesions[segmentId].label
            notes += record.notes
            if record.parameters != search["parameters"]:
                notes.append(f"Lesion {label} was outlined by {record.parameters['method']} with other settings.")
            if lesions[segmentId].mask is not self._mask(segmentId):
                notes.append(f"Lesion {label} overlaps an earlier one, to which the shared voxels are counted.")
        # A total that includes what the search did not accept is no longer "lung only".
        isInScope = all(record.inScope for record in accepted.values())
        scope, placed = (search["search"], search["lungsPlaced"]) if isInScope else ("points", None)
        whole = (replace(lesion, recipe=stored(self.node, f"recipe.{each}")) for each, lesion in lesions.items())
        ordered = tuple(sorted(whole, key=lambda each: (each.status != ACCEPTED, each.label)))
        parameters, isAerated = PetParameters(**search["parameters"]), search.get("lungsAerated", False)
        return PetResult(ordered, self.scan.units, parameters, scope, placed, tuple(notes), isAerated)

    def _takeSearch(self, result: PetResult) -> None:
        self._followScan()
        new = list(result.lesions)
        for segmentId, record in self.records().items():
            mask = self._mask(segmentId)
            same = [each for each in new if holds(each.mask, record.seedRas) or (mask and holds(mask, each.seed_ras))]
            isKept = mask and (record.found == CLICKED or record.decision == ACCEPTED or self._isReshaped(segmentId))
            if same and not isKept:
                new.remove(same[0])
                earlier = record if mask else replace(record, decision=REJECTED)  # it was deleted or erased
                self._write(same[0], same[0].status, result, segmentId, earlier)
            elif isKept or (mask and (record.decision or record.isRetagged)):
                new = [each for each in new if each not in same]
                self._keep(segmentId, replace(record, inScope=any(each.status == ACCEPTED for each in same)))
            else:
                self._remove(segmentId)
        for lesion in new:
            self._write(lesion, lesion.status, result)
        search = {"search": result.search, "lungsPlaced": result.lungs_placed, "notes": result.notes}
        search["lungsAerated"] = result.lungs_aerated
        checksums = {"scanChecksum": self.scanChecksum, "voxelChecksum": self.voxelChecksum}
        store(self.node, "search", {**search, **checksums, "parameters": asdict(result.parameters)})

    def _rebuild(self, segmentId: str) -> Outline:
        """Make an outline from its recipe, or in format 1 from its seed. It must give the mask that was stored."""
        record, recipe = self.records()[segmentId], stored(self.node, f"recipe.{segmentId}")
        parameters = PetParameters(**record.parameters)
        if recipe:
            fitted = rebuild_outline(self.scan, recipe, parameters)
            isSameScan = stored(self.node, "search")["scanChecksum"] == self.scanChecksum
            if record.isSketch or record.written is None or not isSameScan:  # there is no such mask to hold it to
                return fitted
        elif parameters.method == "tnnmu":  # format 1's name for it
            parameters = replace(parameters, method="local-contrast")
        with suppress(InputError):
            fitted = fitted if recipe else outline(self.scan, record.seedRas, parameters)
            mask = fitted.mask(record.tau, record.component)
            if mask.array.size and self.masks.fingerprintOf(mask) == record.written:
                return fitted
        raise InputError(
            _("This stored outline cannot be made again, so it stays as it is. Edit it, or delete it and click anew.")
        )

    def _write(
        self, lesion: Lesion, found: str, result: PetResult, segmentId: str = "", earlier: Record | None = None
    ) -> str:
        isNew = not (segmentId and self.segment(segmentId))
        if isNew:
            self._remove(segmentId)
            segmentId = add_segment(self.node, Contour(lesion.name or "Lesion 0", self._inNode(lesion.mask)), OUTLINE)
        elif self.masks.fingerprint(self.node, segmentId) != self.masks.fingerprintOf(lesion.mask):
            set_segment_mask(self.node, segmentId, self._inNode(lesion.mask))
        record = Record(
            found,
            lesion.reason,
            list(lesion.seed_ras),
            lesion.measures.side,
            asdict(result.parameters),
            written=None if lesion.edited else self.masks.fingerprintOf(lesion.mask),
            inScope=found == ACCEPTED,
            tag=earlier.tag if earlier and earlier.isRetagged else lesion.tag,
            foundTag=lesion.tag if result.search == "body" else None,
            label=earlier.label if earlier else self._freeLabel(lesion.label),
            moved=self.masks.fingerprintOf(lesion.mask) if lesion.is_moved else None,
            isSketch=lesion.status != ACCEPTED,
            **{name: getattr(lesion, name) for name in ("site", "score", "prompted", "doubts")},
        )
        self._keep(segmentId, record)
        store(self.node, f"recipe.{segmentId}", lesion.recipe)  # apart from the records, which change often
        self.decide(segmentId, (earlier and earlier.decision) or record.status)
        Segments.nameAlgorithm(self.segment(segmentId), result.parameters.method)
        if isNew or (earlier and earlier.tag != record.tag):  # else its terminology may be the user's
            self.setTag(segmentId, record.tag)
        self._measures[self.masks.fingerprintOf(lesion.mask)] = lesion.measures
        self._outlines.pop(segmentId, None)
        if lesion.outline:  # made just now, and so on the scan's grid
            self._outlines[segmentId] = lesion.outline
            self.masks.remember(self.node, segmentId, lesion.mask)
        return segmentId

    def _freeLabel(self, wanted: int) -> int:
        """Return the number that the search or a stored result gave, or the next that no listed lesion has."""
        taken = {record.label for record in self.records().values()}
        return next(label for label in count(max(wanted, 1)) if label not in taken)

    def _isOutdated(self, search: dict[str, Any]) -> bool:
        """Tell whether the outlines rest on other values than today's. Units matter only to a threshold in SUV."""
        if search["scanChecksum"] == self.scanChecksum:
            return False
        needsSuv = PetParameters(**search["parameters"]).algorithm.needs_suv
        return needsSuv or search.get("voxelChecksum") != self.voxelChecksum

    def _completeFormat1(self) -> None:
        """Give a scene of format 1 the numbers that it showed, the accepted lesions first, and its second checksum."""
        records, search = self.records(), stored(self.node, "search")
        if not any(record.label for record in records.values()):
            order = sorted(records, key=lambda each: (not self._mask(each), records[each].status != ACCEPTED))
            for label, segmentId in enumerate(order, 1):
                self._keep(segmentId, replace(records[segmentId], label=label))
        if search and search["scanChecksum"] == self.scanChecksum:
            store(self.node, "search", {**search, "voxelChecksum": self.voxelChecksum})

    def _isReshaped(self, segmentId: str) -> bool:
        return self.records()[segmentId].isAdjusted or self.isEditedByHand(segmentId)

    def _inNode(self, mask: Volume) -> Volume:
        """Move from the scan's own coordinates to the segmentation's, which differ once either is hardened."""
        matrix = matrix_between(self.masks.frame, self.node, mask)
        if matrix is None:
            raise InputError(_("A warp lies between the PET and its lesions. Put both under one transform."))
        return Volume(mask.array, matrix @ mask.ijk_to_ras)

    def _remove(self, segmentId: str) -> None:
        if self.segment(segmentId):
            self.node.RemoveSegment(segmentId)
        self.node.RemoveAttribute(f"TracerSep.recipe.{segmentId}")
        self._keep(segmentId, None)

    def _keep(self, segmentId: str, record: Record | None) -> None:
        records = {**self.records(), segmentId: record}
        self._records = self._records[0], {key: each for key, each in records.items() if each}
        if not self._isChanging:
            self._storeRecords()

    def _storeRecords(self) -> None:
        kept = self._records[1]
        writeRecords(self.node, kept)
        self._records = self.node.GetAttribute("TracerSep.lesions"), kept

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Store the records, name the segments and tell Slicer once, at the end of many changes."""
        with in_one_change(self.node):
            self.records()
            self._isChanging = True
            try:
                yield
            finally:
                self._isChanging, self._result = False, None
                self._storeRecords()
            self.lesions()
            share_labelmaps(self.node.GetSegmentation())

    def _measured(self, masks: dict[str, Volume]) -> dict[str, Lesion]:
        """Make a lesion of each mask. A voxel counts once, for the first accepted lesion that holds it."""
        records = self.records()
        accepted = {each: mask for each, mask in masks.items() if records[each].status == ACCEPTED}
        counted = masks | dict(zip(accepted, disjoint(list(accepted.values())), strict=True))
        return {each: self._lesion(each, records[each], mask) for each, mask in counted.items() if mask.array.size}

    def _mask(self, segmentId: str) -> Volume | None:
        """Return None for a segment that was deleted or erased."""
        mask = self.masks.mask(self.node, segmentId) if self.segment(segmentId) else None
        return mask if mask is not None and mask.array.size else None

    def _lesion(self, segmentId: str, record: Record, mask: Volume) -> Lesion:
        key = self.masks.fingerprintOf(mask)
        if key not in self._measures:
            self._measures[key] = measure(self.scan, mask)
        measures = replace(self._measures[key], side=record.side or self._measures[key].side)
        reason = "added by a click" if record.found == CLICKED else record.reason
        if record.decision:
            reason = f"{record.decision} by the reviewer" + (f" (search: {reason})" if record.reason else "")
        drawn = self.masks.fingerprint(self.node, segmentId)
        edited = record.isAdjusted or drawn != record.written
        return Lesion(
            record.label,
            mask,
            measures,
            record.status,
            reason,
            tuple(record.seedRas),
            record.tag,
            edited,
            name=Segments.usersName(self.segment(segmentId)),
            is_moved=edited and drawn in (record.written, record.moved),
            site=record.site,
            score=record.score,
            prompted=record.prompted or record.found == CLICKED,
            doubts=tuple(record.doubts),
        )

    def _followScan(self) -> None:
        """When the scan is put under another transform, take the lesions along. Hardening it moves nothing."""
        scanNode, shared = self.masks.frame, self.node.GetNodeReference(TRANSFORM_ROLE)
        geometry = self.scan.upright().ijk_to_ras
        isUnmoved = np.allclose(stored(self.node, "geometry", geometry), geometry, atol=0.01)
        if self.node.GetParentTransformNode() is shared and isUnmoved:
            place_with(self.node, scanNode)
        if self.node.GetParentTransformNode() is placing_transform(scanNode):
            self.node.SetNodeReferenceID(TRANSFORM_ROLE, self.node.GetTransformNodeID())
            store(self.node, "geometry", geometry.tolist())
