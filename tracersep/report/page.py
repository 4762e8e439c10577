"""What every report shares: the page, its heading and warnings, text and tables."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from reportlab import rl_config
from reportlab.lib.colors import Color, HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BaseDocTemplate, Flowable, Frame, LongTable, PageTemplate, Paragraph, Spacer, Table

from tracersep import __version__
from tracersep.colours import Colour
from tracersep.report.lettering import LetteredCanvas, markup, paragraph
from tracersep.report.wording import describe_input
from tracersep.source import Source

MARGIN = 13 * mm
WIDTH = A4[0] - 2 * MARGIN
GAP = 3 * mm
LONG_ROWS = 15
"""A longer table starts where it stands, and does not wait for a page on which it would be whole."""
INK, MUTED, RULE, SHADE = HexColor("#1a1a1a"), HexColor("#5c6470"), HexColor("#c9ced6"), HexColor("#eef1f5")
ALERT, ALERT_SHADE, ACCEPTED = HexColor("#a33800"), HexColor("#fff3e0"), HexColor("#1b6b3a")

BODY = ParagraphStyle("body", fontName="Helvetica", fontSize=8, leading=10, textColor=INK)
NOTE = ParagraphStyle("note", BODY, fontSize=7, leading=8.6, textColor=MUTED)
LEAD = ParagraphStyle("lead", BODY, fontName="Helvetica-Bold", fontSize=11, leading=14, spaceBefore=4, spaceAfter=3)
TITLE = ParagraphStyle("title", LEAD, fontSize=15, leading=18, spaceBefore=0, spaceAfter=2)
HEADING = ParagraphStyle("heading", LEAD, fontSize=9, leading=11, spaceBefore=6, spaceAfter=2, keepWithNext=True)
_WARNING = ParagraphStyle("warning", BODY, textColor=ALERT)
_COLUMN_HEAD = ParagraphStyle("column", BODY, fontName="Helvetica-Bold", fontSize=7, leading=8.4)

_CELL_PADDING = 3
_SIGNATURE = f"Physician {'_' * 42}    Date {'_' * 18}    Signature {'_' * 42}"
_SIGNATURE_HEIGHT = 6 * mm


def text(words: str, style: ParagraphStyle = BODY) -> Flowable:
    return paragraph(words, style)


def heading(words: str) -> Flowable:
    return text(words, HEADING)


def legend(colours: Mapping[str, Colour]) -> Paragraph:
    """Return a line that names each colour."""
    entries = (
        f'<font color="{rgb(shade).hexval()}">\N{BLACK SQUARE}</font> {markup(name, NOTE.fontSize)}'
        for name, shade in colours.items()
    )
    return Paragraph("&nbsp; &nbsp;".join(entries), NOTE)


def details(source: Source) -> str:
    """Return what the reader recorded, as a sentence."""
    return describe_input(source.details)


def table(
    head: Sequence[str], rows: Sequence[Sequence[str]], shares: Sequence[float] | None = None, width: float = WIDTH
) -> Table:
    """Return a table whose cells wrap and whose head repeats on each page. `shares` are relative column widths."""
    shares = shares or [1] * len(head)
    widths = [width * share / sum(shares) for share in shares]
    cells = [[text(cell, _COLUMN_HEAD) for cell in head], *(list(map(_cell, row, widths)) for row in rows)]
    style = [
        ("BACKGROUND", (0, 0), (-1, 0), SHADE),
        ("LINEBELOW", (0, 0), (-1, -1), 0.3, RULE),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
        ("FONT", (0, 0), (-1, -1), BODY.fontName, BODY.fontSize, BODY.leading),
        ("TEXTCOLOR", (0, 0), (-1, -1), INK),
        *_padding(_CELL_PADDING, 1.2),
    ]
    kind = LongTable if len(rows) > LONG_ROWS else Table
    return kind(cells, widths, style=style, repeatRows=1, splitInRow=1, hAlign="LEFT")


def side_by_side(items: Sequence[Flowable | list[Flowable]], widths: Sequence[float]) -> Table:
    """Put figures, tables or lists of them in one row, with `GAP` between."""
    spaced = [width + GAP for width in widths[:-1]] + [widths[-1]]
    style = [("VALIGN", (0, 0), (-1, -1), "TOP"), *_padding(0, 0)]
    return Table([list(items)], spaced, style=style, hAlign="LEFT", spaceBefore=2)


def column_width(count: int, width: float = WIDTH) -> float:
    """Return the width of each of `count` equal columns in `side_by_side`."""
    return (width - (count - 1) * GAP) / count


def write_report(
    path: Path,
    title: str,
    body: Sequence[Flowable],
    *,
    source: Source,
    method: str,
    warnings: Sequence[str] = (),
    reviewed: bool | None = False,
) -> None:
    """Write a report on as many pages as it needs.

    The reader's warnings and then these come first. `method` states the method and its units. `reviewed` is None for a
    report that nobody signs, such as a cohort's.
    """
    story = [text(title, TITLE), *_identity(source), *_warnings([*source.warnings, *warnings])]
    story += [Spacer(0, 3), text(method, NOTE), *body]
    for above, item in pairwise(story):
        if isinstance(item, LongTable):
            above.keepWithNext = False
    bottom = MARGIN if reviewed is None else MARGIN + _SIGNATURE_HEIGHT
    frame = Frame(MARGIN, bottom, WIDTH, A4[1] - MARGIN - bottom, 0, 0, 0, 0)
    template = PageTemplate(frames=[frame], onPage=lambda canvas, _: _mark_page(canvas, source, reviewed))
    creator = f"TracerSep {__version__}"
    document = BaseDocTemplate(
        str(path), pagesize=A4, pageTemplates=[template], title=title, author="", creator=creator
    )
    was_ascii, rl_config.useA85 = rl_config.useA85, False  # spelling streams in ASCII is slow, and enlarges them
    try:
        document.build(story, canvasmaker=LetteredCanvas)
    finally:
        rl_config.useA85 = was_ascii


def rgb(colour: Colour) -> Color:
    return Color(*colour)


def _cell(words: str, width: float) -> Flowable | str:
    """Leave plain text that fits its column as it is. A paragraph takes ten times as long."""
    is_plain = words.isascii() and words.isprintable()
    fits = is_plain and stringWidth(words, BODY.fontName, BODY.fontSize) <= width - 2 * _CELL_PADDING
    return words if fits else text(words)


def _padding(across: float, down: float) -> list[tuple]:
    sides = {"LEFT": across, "RIGHT": across, "TOP": down, "BOTTOM": down}
    return [(f"{side}PADDING", (0, 0), (-1, -1), size) for side, size in sides.items()]


def _identity(source: Source) -> list[Flowable]:
    facts = {}
    if patient := source.patient:
        facts = {"Patient": patient.name, "ID": patient.id, "Born": patient.birth_date, "Study": patient.study_date}
    if source.path and not any(facts.values()):
        facts = {"Input": str(Path(*source.path.parts[-2:]))}
    line = " \N{MIDDLE DOT} ".join(f"{name}: {fact}" for name, fact in facts.items() if fact)
    return [text(line)] if line else []


def _warnings(warnings: Sequence[str]) -> list[Flowable]:
    if not warnings:
        return []
    rows = [[text(f"Warning: {warning}", _WARNING)] for warning in dict.fromkeys(warnings)]
    style = [
        ("BACKGROUND", (0, 0), (-1, -1), ALERT_SHADE),
        ("LINEBEFORE", (0, 0), (0, -1), 2, ALERT),
        *_padding(5, 1.5),
    ]
    return [Table(rows, [WIDTH], style=style, splitInRow=1, spaceBefore=3)]


def _mark_page(canvas: Canvas, source: Source, reviewed: bool | None) -> None:
    """Write what a loose page must still say: whose it is, who reviewed it, and what made it."""
    canvas.saveState()
    if reviewed is not None:
        canvas.setFont("Helvetica-Bold", 9)
        canvas.setFillColor(ACCEPTED if reviewed else ALERT)
        canvas.drawRightString(
            MARGIN + WIDTH, A4[1] - MARGIN + 3, "Reviewed and accepted" if reviewed else "UNREVIEWED"
        )
    patient = f" Patient ID {source.patient.id}." if source.patient and source.patient.id else ""
    page = canvas.getPageNumber()
    lines = {MARGIN / 2: f"TracerSep {__version__}. For research use only: not a medical device.{patient} Page {page}."}
    if reviewed is not None:
        lines[MARGIN - 2 * mm] = _SIGNATURE
    for height, words in lines.items():
        footer = text(words, NOTE)
        footer.wrapOn(canvas, WIDTH, MARGIN)
        footer.drawOn(canvas, MARGIN, height)
    canvas.restoreState()
