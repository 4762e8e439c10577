"""Small questions about masks on a scan's grid."""

import zlib
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tracersep.contour import on_grid, resample_mask, trimmed
from tracersep.scene.segments import SegmentReader
from tracersep.volume import Volume


def holds(mask: Volume, ras: Sequence[float]) -> bool:
    low, high = mask.bounds_ras
    return low[2] <= ras[2] <= high[2] and bool(mask.array[mask.box_around(ras)].any())


def without(mask: Volume, others: Sequence[Volume]) -> Volume:
    """Return the mask less the others. It is the same object where they share nothing."""
    for other in filter(mask.may_meet, others):
        shared = mask.array & resample_mask(other, mask)
        mask = trimmed(mask.like(mask.array & ~shared)) if shared.any() else mask
    return mask


class SegmentMasks(SegmentReader):
    """Segments on one scan's grid."""

    def __init__(self, scanNode: Any, scan: Volume) -> None:
        super().__init__(scanNode, lambda mask: on_grid(mask, scan))
        self.scan = scan
        self._fingerprints: WeakKeyDictionary[Volume, int] = WeakKeyDictionary()

    def fingerprint(self, node: Any, segmentId: str) -> int:
        return self.fingerprintOf(self.mask(node, segmentId))

    def fingerprintOf(self, mask: Volume) -> int:
        """Return a checksum of which voxels of the scan a mask from `on_grid` holds, however the axes are stored."""
        if mask not in self._fingerprints:
            upright = mask.upright()
            place = [*self.scan.upright().to_index(upright.to_ras([0, 0, 0])).round(), *upright.array.shape]
            content = np.array(place, "<i8").tobytes() + np.packbits(upright.array).tobytes()
            self._fingerprints[mask] = zlib.crc32(content)
        return self._fingerprints[mask]
