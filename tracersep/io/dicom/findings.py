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
    """

    contour: Contour
    measures: "Measures | None" = None
    edited: bool = False
    tag: str | None = None
    prompted: bool = False

    @property
    def label(self) -> str:
        """The name as a DICOM long string: 64 bytes, with no control character or backslash, which separates values."""
        text = "".join(char if char.isprintable() and char != "\\" else " " for char in self.contour.name)
        return text.strip().encode()[:64].decode(errors="ignore") or "Lesion"

    @property
    def algorithm_type(self) -> str:
        return "SEMIAUTOMATIC" if self.edited or self.prompted else "AUTOMATIC"

    @property
    def description(self) -> str:
        origin = "Edited by hand" if self.edited else "Chosen by hand" if self.prompted else "Automatic"
        return f"{origin}, {STATUS}"
