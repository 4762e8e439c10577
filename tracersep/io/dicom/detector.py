"""What an NM header says of one detector's view (PS3.3 C.8.4.11). Wrong here means left and right swapped."""

import re

from tracersep.io.dicom.header import Header
from tracersep.io.views import UPRIGHT, Facing, Layout
from tracersep.study import View

VIEW_CODES: dict[View, tuple[str, ...]] = {
    # The projection in CID 26, then the plain direction and the radiographic view, in SNOMED CT and SNOMED RT.
    "anterior": ("399321004", "G-5215", "255549009", "G-A105", "R-404CC", "399348003", "R-10206", "G-5200"),
    "posterior": ("399001007", "G-5216", "255551008", "G-A106", "R-404CE", "272479007", "R-10214", "G-5201"),
}
_VIEW_WORDS: dict[View, str] = {
    # "Post" also means after, as in post-void, so it counts only as the last word.
    "anterior": r"\banterior\b|\bant$",
    "posterior": r"\bposterior\b|\bpost$",
}
_SIDE_WORDS = r"obliq|lateral|\b[lr](ao|po|lat)\b"


def facing(header: Header, detector: int) -> Facing:
    """Weigh the View Code Sequence, Image Orientation (Patient) and Patient Orientation."""
    items = header.items("DetectorInformationSequence")
    if len(items) <= 1 and len(set(header.numbers("DetectorVector"))) <= 1:
        own = header.under(header.item("DetectorInformationSequence"))
    else:  # what stands at the top of the file cannot hold for two detectors
        own = items[detector - 1] if detector <= len(items) else Header(header.file, ())
    code = own.item("ViewCodeSequence")
    layouts = [each for each in (_from_cosines(own), _from_letters(own)) if each and not each.is_transverse]
    if re.search(_SIDE_WORDS, code.text("CodeMeaning"), re.IGNORECASE) or not all(each.is_frontal for each in layouts):
        return Facing(None, doubt="the header gives a lateral or oblique view", from_side=True)
    named = _named_views(code)
    layout = layouts[0] if layouts else None
    if len(named) > 1 or len(set(layouts)) > 1:
        return Facing(None, doubt="the header's statements of the view contradict one another", contradictory=True)
    if not named:
        return Facing(layout.view, layout) if layout else Facing(None, doubt="the header does not state the view")
    if layout and layout.view != named[0] and layout.sideways != UPRIGHT[named[0]].sideways and len(layouts) == 1:
        # A mirrored picture, or an orientation written by default: only a second attribute can tell which.
        doubt = f"the header names the view {named[0]}, but its orientation is that of the opposite view"
        return Facing(None, layout, doubt, contradictory=True)
    return Facing(named[0], layout)


def _named_views(code: Header) -> list[View]:
    meaning = " ".join(re.findall("[a-z]+", code.text("CodeMeaning").lower()))
    coded = [view for view, values in VIEW_CODES.items() if code.text("CodeValue") in values]
    worded = [view for view, pattern in _VIEW_WORDS.items() if re.search(pattern, meaning)]
    if re.search(r"antero|postero", meaning):  # a beam's path, whose last word is the far side
        worded = []
    return list(dict.fromkeys(coded + worded))


def _from_cosines(header: Header) -> Layout | None:
    cosines = header.numbers("ImageOrientationPatient")
    return Layout.of(*cosines.reshape(2, 3)) if cosines.size == 6 and cosines.any() else None


def _from_letters(header: Header) -> Layout | None:
    letters = [text[:1].upper() for text in header.texts("PatientOrientation")]
    return Layout(*letters) if len(letters) == 2 and set(letters) <= set("LRHFAP") else None
