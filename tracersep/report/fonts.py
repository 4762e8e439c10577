"""Fonts for names that Helvetica's Western European letters cannot spell. PDF viewers supply them all."""

import re
import unicodedata
from functools import cache
from xml.sax.saxutils import escape

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

_LATIN_CODE_PAGES = ("cp1250", "cp1254", "cp1257")  # Central European, Turkish, Baltic
_ACCENTS = {"DOT ABOVE": "dotaccent", "DOUBLE ACUTE": "hungarumlaut", "RING ABOVE": "ring"}
_GLYPHS = {"Ł": "Lslash", "ł": "lslash", "Đ": "Dcroat", "đ": "dcroat", "\N{LATIN SMALL LETTER DOTLESS I}": "dotlessi"}
_OTHER_LETTERS = re.compile(r"[\u0100-\u052f\u1e00-\u1eff\u3000-\ud7af\uff00-\uffef]")


def markup(words: str) -> str:
    """Paragraph markup that shows these words as they are, whatever markup they resemble."""
    return _OTHER_LETTERS.sub(lambda letter: f'<font name="{_font_of(letter[0])}">{letter[0]}</font>', escape(words))


def _font_of(letter: str) -> str:
    if letter.encode("cp1252", "ignore"):
        return "Helvetica"
    for code_page in _LATIN_CODE_PAGES:
        if letter.encode(code_page, "ignore"):
            return _helvetica_in(code_page)
    if "HANGUL" in unicodedata.name(letter, ""):
        return _asian_font("HYGothic-Medium")
    return _asian_font("STSong-Light" if letter.encode("gbk", "ignore") else "HeiseiKakuGo-W5")


@cache
def _asian_font(name: str) -> str:
    pdfmetrics.registerFont(UnicodeCIDFont(name))
    return name


@cache
def _helvetica_in(code_page: str) -> str:
    """Helvetica has these letters, under their PostScript names, but reportlab knows neither names nor widths."""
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
