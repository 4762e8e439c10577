"""Small questions about masks on a scan's grid."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tracersep.contour import on_grid, resample_mask, trimmed
from tracersep.scene.segments import SegmentReader
from tracersep.volume import Volume


def holds(mask: Volume, ras: Sequence[float]) -> bool:
    return bool(mask.array[mask.box_around(ras)].any())


def without(mask: Volume, others: Sequence[Volume]) -> Volume:
    """Return the mask less the others. It is the same object where they share nothing."""
    for other in others:
        if mask.array[mask.box_around(other.corners_ras())].any():
            shared = mask.array & resample_mask(other, mask)
            mask = trimmed(mask.like(mask.array & ~shared)) if shared.any() else mask
    return mask


def fingerprint(mask: Volume, scan: Volume) -> int:
    """Return a checksum of which voxels of the scan a mask from `on_grid` holds, however the axes are stored."""
    mask = mask.upright()
    place = [*scan.upright().to_index(mask.to_ras([0, 0, 0])).round(), *mask.array.shape]
    return zlib.crc32(np.array(place, "<i8").tobytes() + np.packbits(mask.array).tobytes())


class SegmentMasks(SegmentReader):
    """Segments on one scan's grid."""

    def __init__(self, scanNode: Any, scan: Volume) -> None:
        super().__init__(scanNode, lambda mask: on_grid(mask, scan))
        self.scan = scan

    def fingerprint(self, node: Any, segmentId: str) -> int:
        return fingerprint(self.mask(node, segmentId), self.scan)
