"""Bowel and ureter, which a search may take for lesions, and which their shape and a second scan betray."""

from collections.abc import Sequence
from dataclasses import replace

from tracersep.pet.response.pairing import NEW, VANISHED, Pair, is_in_belly
from tracersep.pet.response.timepoint import Timepoint
from tracersep.pet.response.tubes import as_tube
from tracersep.pet.result import REJECTED

REASON = "a tube in the belly, which the other scan does not confirm as a lesion"


def without_tubes(timepoint: Timepoint, pairs: Sequence[Pair], key: str) -> Timepoint:
    """Reject each ureter, and each loop of bowel that only this scan shows. `key` names the scan in a pair.

    What a user has decided stands. A wider tube along the spine may be a chain of nodes, and is left in doubt.
    """
    tubes = {}
    for pair in pairs:
        for lesion in timepoint.result.lesions:
            if lesion.label not in getattr(pair, key).labels or pair.is_sure or not is_in_belly(lesion):
                continue
            tube = as_tube(timepoint.scan, lesion)
            may_be_nodes = tube and tube.is_upright and "posterior" in lesion.site
            if tube and (tube.is_thin or (pair.status in (NEW, VANISHED) and not may_be_nodes)):
                site = "ureter" if tube.is_thin else "bowel"
                tubes[lesion] = replace(lesion, status=REJECTED, reason=REASON, site=site, tag=None)
    if not tubes:
        return timepoint
    result = timepoint.result.with_lesions(tubes.get(lesion, lesion) for lesion in timepoint.result.lesions)
    return replace(timepoint, result=result)
