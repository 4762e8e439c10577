"""How a lesion's segment is named, coloured and coded."""

import math
import re
from typing import Any

from tracersep import __version__
from tracersep.colours import GREY, NOT_COUNTED, OUTLINE
from tracersep.pet import ACCEPTED, NOT_ASSESSED, REJECTED, Lesion

NAMES = {ACCEPTED: "Lesion", REJECTED: "Rejected", NOT_ASSESSED: "Not assessed"}
IN_FUSION, UNTICKED = (0.1, 0.95, 0.2), (0.0, 0.8, 1.0)
"""The colour of an accepted lesion on a PET in colours, where orange is lost, and that of any other."""
OUR_COLOURS = (OUTLINE, IN_FUSION, UNTICKED, GREY, NOT_COUNTED)  # the last two are format 1's
OUR_NAME = re.compile(rf"(({'|'.join(NAMES.values())}|Normal) \d+( \(\w+\))?)?")

# Slicer's serialised terminology: context~category~type~modifier~anatomic context~region~modifier.
TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~SCT^49755003^Morphologically Altered Structure~{}~^^~"
    "Anatomic codes - DICOM master list~{}~^^"
)
CODES = {
    None: ("SCT^4147007^Mass", "^^"),
    "primary": ("SCT^86049000^Neoplasm, Primary", "^^"),
    "node": ("SCT^14799000^Neoplasm, Secondary", "SCT^59441001^Lymph node"),
    "metastasis": ("SCT^14799000^Neoplasm, Secondary", "^^"),
}


def describeSegment(segment: Any, lesion: Lesion, isOnGrey: bool) -> None:
    """Name and colour it after the lesion, unless the user has. Undo may have brought back an earlier look."""
    kind = "Normal" if lesion.is_normal else NAMES[lesion.status]
    name = f"{kind} {lesion.label}" + (f" ({lesion.tag})" if lesion.tag else "")
    if segment.GetName() != name and usersName(segment) is None:
        segment.SetName(name)
    if any(math.dist(segment.GetColor(), ours) < 0.015 for ours in OUR_COLOURS):
        segment.SetColor(*(UNTICKED if lesion.status != ACCEPTED else OUTLINE if isOnGrey else IN_FUSION))
    # Without this tag, Slicer's own DICOM export would call the segment manual.
    segment.SetTag("DICOM.SegmentAlgorithmType", "SEMIAUTOMATIC" if lesion.edited or lesion.prompted else "AUTOMATIC")


def usersName(segment: Any) -> str | None:
    return None if OUR_NAME.fullmatch(segment.GetName()) else segment.GetName()


def codeSegment(segment: Any, tag: str | None) -> None:
    segment.SetTerminology(TERMINOLOGY.format(*CODES[tag]))


def nameAlgorithm(segment: Any, method: str) -> None:
    segment.SetTag("DICOM.SegmentAlgorithmName", f"TracerSep {__version__} {method}")


def showStatus(node: Any, segmentId: str, status: str) -> None:
    """Hide a rejected candidate. What is drawn in the planes has its surface in the MIP too."""
    node.GetDisplayNode().SetSegmentVisibility(segmentId, status != REJECTED)
    node.GetDisplayNode().SetSegmentVisibility3D(segmentId, True)  # format 1 showed only the accepted
