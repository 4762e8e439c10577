"""Nuclides and radiopharmaceuticals by name. Only names from these tables leave a header, never its free text."""

import re
from dataclasses import dataclass

from tracersep.errors import InputError, private

MINUTE_S, HOUR_S, DAY_S = 60.0, 3600.0, 86400.0


@dataclass(frozen=True)
class Nuclide:
    """`codes` are its SNOMED CT and older SNOMED RT values in DICOM's CID 18 and 4020."""

    name: str
    element: str
    half_life_s: float
    codes: tuple[str, str]
    photopeaks_kev: tuple[float, ...] = (511.0,)

    @property
    def mass(self) -> str:
        return self.name.partition("-")[2]

    def is_named_in(self, text: str) -> bool:
        """Recognise Tc-99m, 99mTc, Tc99m-MAG3, ^99m^Technetium and the like."""
        element, mass = f"(?:{self.element}|{self.name.partition('-')[0]})", self.mass.replace("m", "m?")
        pattern = rf"(?<![a-z]){element}\W*{mass}(?!\d)|(?<!\d){mass}\W*{element}"
        return re.search(pattern, text, re.IGNORECASE) is not None


NUCLIDES = (
    Nuclide("Tc-99m", "Technetium", 6.007 * HOUR_S, ("72454006", "C-163A8"), (140.5,)),
    Nuclide("I-123", "Iodine", 13.22 * HOUR_S, ("21572004", "C-114A4"), (159.0,)),
    Nuclide("I-131", "Iodine", 8.025 * DAY_S, ("1368003", "C-114B1"), (364.5,)),
    Nuclide("In-111", "Indium", 2.805 * DAY_S, ("56609000", "C-145A4"), (171.3, 245.4)),
    Nuclide("Ga-67", "Gallium", 3.262 * DAY_S, ("2008008", "C-131A2"), (93.3, 184.6, 300.2)),
    Nuclide("Tl-201", "Thallium", 3.042 * DAY_S, ("60057003", "C-138A9"), (70.8, 167.4)),
    Nuclide("Lu-177", "Lutetium", 6.644 * DAY_S, ("447553000", "C-101ED"), (112.9, 208.4)),
    Nuclide("F-18", "Fluorine", 109.77 * MINUTE_S, ("77004003", "C-111A1")),
    Nuclide("Ga-68", "Gallium", 67.71 * MINUTE_S, ("35337001", "C-131A3")),
    Nuclide("C-11", "Carbon", 20.36 * MINUTE_S, ("40565003", "C-105A1")),
    Nuclide("N-13", "Nitrogen", 9.965 * MINUTE_S, ("21576001", "C-107A1")),
    Nuclide("O-15", "Oxygen", 122.2, ("129504001", "C-B1038")),
    Nuclide("Rb-82", "Rubidium", 75.5, ("79197006", "C-159A2")),
    Nuclide("Cu-64", "Copper", 12.70 * HOUR_S, ("3932008", "C-127A2")),
    Nuclide("Zr-89", "Zirconium", 78.41 * HOUR_S, ("63360001", "C-168A4")),
    Nuclide("I-124", "Iodine", 4.176 * DAY_S, ("40937006", "C-114A5")),
)

TRACERS = {
    "FDG": r"fdg|d[eé]s?oxy.{0,12}gl[uy][ck]o",
    "PSMA": r"psma|dcfpyl|piflufolastat",
    "DOTATATE": r"dota.?tate",
    "DOTATOC": r"dota.?toc",
    "FAPI": r"fapi",
    "FLT": r"\bflt\b|thymidine",
    "NaF": r"\bnaf\b|sodium.?fluoride",
    "choline": r"cholin",
    "MAG3": r"mag.?3|mertiatide|mercaptoacetyl",
    "DTPA": r"dtpa|pentetate",
    "DMSA": r"dmsa|succimer",
    "EC": r"\bec\b|dicysteine",
    "hippuran": r"hippur|\boih\b",
}
LABELLED_WITH = {"FDG": "F-18", "MAG3": "Tc-99m"}
"""Tracers that are made with one nuclide only."""


def nuclide_named(name: str) -> Nuclide:
    """Return the nuclide that a user typed."""
    for nuclide in NUCLIDES:
        if nuclide.is_named_in(name):
            return nuclide
    known = ", ".join(each.name for each in NUCLIDES)
    raise InputError(f"The nuclide {private(repr(name), 'given')} is not known. Give one of {known}.")


def tracer_in(text: str) -> str | None:
    return next((name for name, pattern in TRACERS.items() if re.search(pattern, text, re.IGNORECASE)), None)
