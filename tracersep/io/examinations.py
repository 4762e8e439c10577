"""What a gamma camera's study is of, by the words in its header. Only a name from this table leaves the header."""

import re

EXAMINATIONS = {
    "renal": r"(?<![a-z])(?:r[eé]nal|reno|rein|ri[nñ][oó]n|n[eé](?:ph|f)ro)|kidney|nier|lasix|furosemid|mag.?3",
    "hepatobiliary": r"h[eé]pat|(?<![a-z])(?:liver|leber|foie|hida)|biliar|gall.?bla|mebrofenin|disofenin|disida|brida",
    "gastric": r"gastri|stomach|magen|estomac|meckel|sophag",
    "salivary": r"saliva|parotid|sialo|speichel",
    "thyroid": r"th?[yi]ro[iï]d|schilddr",
    "bone": r"(?<![a-z])(?:bone|[hm]dp|hmdp|dpd)(?![a-z])|medronate|oxidronate|s[kc]elet|knochen|osseu",
    "cardiac": r"cardia|(?<![a-z])(?:heart|herz|muga)|ventriculo",
}
"""Pertechnetate and DTPA are not here, since each serves several of them."""


def examination_in(text: str) -> str | None:
    """Return the one examination that a text names; None if it names none, or several."""
    named = [name for name, pattern in EXAMINATIONS.items() if re.search(pattern, text, re.IGNORECASE)]
    return named[0] if len(named) == 1 else None
