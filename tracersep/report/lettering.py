"""Users' words on the page, in any script: drawn rightly, or else named by their Unicode numbers. Never a box."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph

from tracersep.report.fonts import font_for, vertical_extent
from tracersep.report.right_to_left import is_right_to_left, join_letters, split_by_direction, visual_order

# Scripts that reorder, fuse or stack their letters by rules in the font: Syriac to Sinhala (with the Indian ones), Lao
# to Myanmar, Tagalog to Lepcha, and their later additions. Drawn letter by letter, they would spell something else.
_NEEDS_SHAPING = re.compile("[\u0700-\u074f\u0780-\u0dff\u0e80-\u109f\u1700-\u1c4f\ua800-\uabff\U00010a00-\U00011fff]")
_THAI_VOWEL_ABOVE = "[\u0e31\u0e34-\u0e37\u0e47\u0e4d]"
_STACKED_THAI_TONE = re.compile(f"(?<={_THAI_VOWEL_ABOVE})[\u0e48-\u0e4c]|[\u0e48-\u0e4b](?=\u0e33)")
_MARK_GAP = 0.04


class Run(NamedTuple):
    """Letters in one font ("" is the page's own), raised by a fraction of the font's size."""

    letters: str
    font: str = ""
    rise: float = 0


def runs(line: str) -> list[Run]:
    """Return what draws a line, from left to right."""
    line = unicodedata.normalize("NFC", re.sub(r"\s", " ", line))
    if line.isascii() and line.isprintable():
        return [Run(line)]
    found: list[Run] = []
    for stretch in split_by_direction(line):
        found += _right_to_left(stretch) if is_right_to_left(stretch) else _left_to_right(stretch)
    return [Run("".join(run.letters for run in same), *key) for key, same in groupby(found, lambda run: run[1:])]


def markup(line: str, size: float) -> str:
    """Return paragraph markup that shows a line as it is, whatever markup it resembles."""
    parts = []
    for letters, font, rise in runs(line):
        part = f'<font name="{font}">{escape(letters)}</font>' if font else escape(letters)
        parts.append(f'<super rise="{rise * size:.2f}" size="{size}">{part}</super>' if rise else part)
    return "".join(parts)


def width(line: str, font: str, size: float) -> float:
    """Return the width of a line, where `font` is the page's own."""
    return sum(stringWidth(run.letters, run.font or font, size) for run in runs(line))


def paragraph(words: str, style: ParagraphStyle) -> Flowable:
    """Return text that wraps."""
    if is_right_to_left(words):
        return _TwoWayParagraph(words, style)
    return Paragraph(markup(words, style.fontSize), style)


class LetteredCanvas(Canvas):
    """A canvas on which the labels of charts and pictures are drawn as paragraphs are."""

    def stringWidth(self, text: str, fontName: str | None = None, fontSize: float | None = None) -> float:
        return width(text, fontName or self._fontname, fontSize or self._fontsize)

    def drawString(self, x: float, y: float, text: str, *_: Any, **__: Any) -> None:
        own, size = self._fontname, self._fontsize
        for run in runs(text):
            self.setFont(run.font or own, size)
            super().drawString(x, y + run.rise * size, run.letters)
            x += stringWidth(run.letters, run.font or own, size)
        self.setFont(own, size)

    def drawCentredString(self, x: float, y: float, text: str, *_: Any, **__: Any) -> None:
        self.drawString(x - self.stringWidth(text) / 2, y, text)

    def drawRightString(self, x: float, y: float, text: str, *_: Any, **__: Any) -> None:
        self.drawString(x - self.stringWidth(text), y, text)


class _TwoWayParagraph(Flowable):
    """Text that is broken into lines before each is put in order, so that a name's first word is on its first line."""

    def __init__(self, words: str, style: ParagraphStyle) -> None:
        super().__init__()
        self.words, self.style = words, style

    def wrap(self, available_width: float, available_height: float) -> tuple[float, float]:
        font, size = self.style.fontName, self.style.fontSize
        lines = [""]
        for word in self.words.split():
            if lines[-1] and width(f"{lines[-1]} {word}", font, size) > available_width:
                lines.append("")
            lines[-1] = f"{lines[-1]} {word}".lstrip()
        unbroken = ParagraphStyle("unbroken", self.style, splitLongWords=False)
        self.paragraph = Paragraph("<br/>".join(markup(line, size) for line in lines), unbroken)
        self.width, self.height = self.paragraph.wrap(available_width, available_height)
        return self.width, self.height

    def draw(self) -> None:
        self.paragraph.drawOn(self.canv, 0, 0)


def _left_to_right(stretch: str) -> Iterator[Run]:
    """Yield each word in one font if any has all of it, and else letter by letter."""
    for word in re.split("( )", _visible(stretch)):
        if (font := _font(word)) is not None:
            yield from _with_tones_raised(word, font)
            continue
        for font, same in groupby(word, _font):
            letters = "".join(same)
            yield from [_by_number(letters)] if font is None else _with_tones_raised(letters, font)


def _right_to_left(stretch: str) -> list[Run]:
    """Return all of a stretch or none of it: a gap would change how the other letters join and read."""
    joined = join_letters(stretch)
    if joined is not None:
        drawn = _visible(visual_order(joined))
        if (font := _font(drawn)) is not None:
            return [Run(drawn, font)]
        found = list(_left_to_right(drawn))
        if all(_font(letter) is not None for letter in drawn):
            return found
    return [_by_number(stretch)]


def _with_tones_raised(word: str, font: str) -> Iterator[Run]:
    """Yield a word, with each Thai tone mark clear of the vowel beneath it. Some fonts leave that to their rules."""
    start = 0
    for tone in _STACKED_THAI_TONE.finditer(word):
        beneath = "\u0e33" if word[tone.end() :].startswith("\u0e33") else word[tone.start() - 1]
        rise = vertical_extent(beneath, font)[1] + _MARK_GAP - vertical_extent(tone[0], font)[0]
        yield from (Run(word[start : tone.start()], font), Run(tone[0], font, max(rise, 0)))
        start = tone.end()
    if word[start:]:
        yield Run(word[start:], font)


def _font(word: str) -> str | None:
    is_letterless = any(unicodedata.category(letter).startswith("C") for letter in word)  # control or private codes
    return None if is_letterless or _NEEDS_SHAPING.search(word) else font_for(word)


def _visible(words: str) -> str:
    """Return the words without the invisible characters that only steer joining and direction."""
    return "".join(letter for letter in words if unicodedata.category(letter) != "Cf")


def _by_number(letters: str) -> Run:
    return Run(f"[cannot draw {' '.join(f'U+{ord(letter):04X}' for letter in letters)}]")
