"""The font for a word: the page's own, or one of the system's that the PDF then carries, or one that viewers supply."""

import os
import struct
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont

FONT_FOLDERS = (
    Path(os.environ.get("WINDIR", "C:/Windows"), "Fonts"),
    *map(Path, ("/System/Library/Fonts", "/Library/Fonts", "/usr/share/fonts", "/usr/local/share/fonts")),
    *(Path(os.path.expanduser(folder)) for folder in ("~/.local/share/fonts", "~/.fonts")),  # noqa: PTH111 (no home)
)
_SYSTEM_FONTS = (
    *("arial", "tahoma", "segoeui", "arial unicode", "ebrima"),  # Windows and macOS
    *("liberationsans-regular", "dejavusans", "loma", "garuda", "freesans", "freeserif"),
    *(f"notosans{script}-regular" for script in ("", "arabic", "hebrew", "thai", "armenian", "georgian", "ethiopic")),
    *("msyh", "msgothic", "malgun", "droidsansfallbackfull", "wqy-microhei", "nanumgothic"),  # large, so last
)
_ASIAN_FONTS = {"gbk": "STSong-Light", "cp932": "HeiseiKakuGo-W5", "cp949": "HYGothic-Medium"}
_LATIN_CODE_PAGES = ("cp1250", "cp1254", "cp1257")  # Central European, Turkish, Baltic
_ACCENTS = {"DOT ABOVE": "dotaccent", "DOUBLE ACUTE": "hungarumlaut", "RING ABOVE": "ring"}
_GLYPHS = {"Ł": "Lslash", "ł": "lslash", "Đ": "Dcroat", "đ": "dcroat", "\N{LATIN SMALL LETTER DOTLESS I}": "dotlessi"}


def font_for(word: str) -> str | None:
    """Return the name of a font that has all of a word's letters: "" if the page's own has, and None if none has."""
    is_formula = sum(map(str.isalpha, word)) <= 1  # such as τ or ≥, which reportlab takes from its Symbol font
    if all(_encodes(letter, "cp1252") or (is_formula and _encodes(letter, "symbol")) for letter in word):
        return ""
    for font in _system_fonts():
        if all(font.face.charToGlyph.get(ord(letter)) for letter in word):
            pdfmetrics.registerFont(font)
            return font.fontName
    if all(unicodedata.east_asian_width(letter) in "WFH" for letter in word):
        for code_page, name in _ASIAN_FONTS.items():
            if _encodes(word, code_page):
                return _asian_font(name)
    for code_page in _LATIN_CODE_PAGES:
        if _encodes(word, code_page) and all(0x100 <= ord(letter) < 0x180 or letter.isascii() for letter in word):
            return _helvetica_in(code_page)
    return None


def vertical_extent(letter: str, font: str) -> tuple[float, float]:
    """Return the bottom and the top of a letter in one of the system's fonts, as fractions of the font's size."""
    face = pdfmetrics.getFont(font).face
    start = face.glyphPos[face.charToGlyph[ord(letter)]]
    _contours, _left, bottom, _right, top = struct.unpack_from(">5h", face.get_table("glyf"), start)
    return bottom / face.unitsPerEm, top / face.unitsPerEm


def _encodes(word: str, code_page: str) -> bool:
    return all(letter.encode(code_page, "ignore") for letter in word)


def _system_fonts() -> Iterator[TTFont]:
    """Yield the fonts in order of preference, reading each only once it is needed."""
    return filter(None, map(_read_font, _font_files(FONT_FOLDERS)))


@cache
def _font_files(folders: tuple[Path, ...]) -> list[Path]:
    found = {path.stem.lower(): path for folder in folders for path in folder.rglob("*.[tT][tT][fFcC]")}
    return [found[name] for name in _SYSTEM_FONTS if name in found]


@cache
def _read_font(path: Path) -> TTFont | None:
    try:
        return TTFont(f"System-{path.stem}", path)
    except (TTFError, OSError):  # its licence forbids embedding, or it is damaged
        return None


@cache
def _asian_font(name: str) -> str:
    pdfmetrics.registerFont(UnicodeCIDFont(name))
    return name


@cache
def _helvetica_in(code_page: str) -> str:
    """Register the letters that Helvetica has under PostScript names, but whose names and widths reportlab lacks."""
    encoding, widths = pdfmetrics.Encoding(code_page, "WinAnsiEncoding"), list(pdfmetrics.getFont("Helvetica").widths)
    for code, letter in enumerate(bytes(range(256)).decode(code_page, "replace")):
        if 0x100 <= ord(letter) < 0x180 and not letter.encode("cp1252", "ignore"):  # what Latin Extended-A adds
            base, accent = unicodedata.normalize("NFD", letter)[0], unicodedata.name(letter).partition(" WITH ")[2]
            if accent == "CEDILLA" and base not in "Ss":
                accent = "commaaccent"
            encoding[code] = _GLYPHS.get(letter) or base + _ACCENTS.get(accent, accent.lower())
            widths[code] = widths[ord(encoding[code][0])]
    pdfmetrics.registerEncoding(encoding)
    font = pdfmetrics.Font(f"Helvetica-{code_page}", "Helvetica", code_page)
    font.widths = widths
    pdfmetrics.registerFont(font)
    pdfmetrics.registerFontFamily(font.fontName)
    return font.fontName
