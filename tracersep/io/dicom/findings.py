"""An outline as it is exported, and the codes that describe it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydicom.sr.coding import Code

from tracersep.contour import Contour

if TYPE_CHECKING:
    from tracersep.pet.measures import Measures

ABNORMAL_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
LYMPH_NODE = Code("59441001", "SCT", "Lymph node")
_SECONDARY = Code("14799000", "SCT", "Neoplasm, Secondary")
FINDINGS = {
    None: Code("4147007", "SCT", "Mass"),
    "primary": Code("86049000", "SCT", "Neoplasm, Primary"),
    "node": _SECONDARY,
    "metastasis": _SECONDARY,
}
STATUS = "unapproved, research use"


@dataclass(frozen=True, eq=False)
class Segment:
    """A contour to export.

    Attributes
    ----------
    edited, prompted
        A person changed the outline; or chose it, with a point, a box or a region.
    tag
        None, "primary", "node" or "metastasis".
    structure_name
        Its name in the RTSTRUCT, if not the contour's.
    is_painted
        A person drew its voxels, so it is never smoothed.
    """

    contour: Contour
    measures: "Measures | None" = None
    edited: bool = False
    tag: str | None = None
    prompted: bool = False
    structure_name: str = ""
    is_painted: bool = False

    @property
    def label(self) -> str:
        return long_string(self.contour.name)

    @property
    def algorithm_type(self) -> str:
        return "SEMIAUTOMATIC" if self.edited or self.prompted else "AUTOMATIC"

    @property
    def description(self) -> str:
        origin = "Edited by hand" if self.edited else "Chosen by hand" if self.prompted else "Automatic"
        return f"{origin}, {STATUS}"


def long_string(name: str, room: int = 64) -> str:
    """Fit a name into so many bytes, with no control character or backslash, which separates DICOM's values."""
    text = "".join(char if char.isprintable() and char != "\\" else " " for char in name)
    return text.strip().encode()[:room].decode(errors="ignore") or "Lesion"
