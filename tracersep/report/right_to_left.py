"""Hebrew and Arabic in a left-to-right line: their order on the page, and Arabic's joined letters.

reportlab leaves both to compiled packages, which Slicer lacks. The rules are those of Unicode's bidirectional
algorithm (UAX #9) for one level of embedding, and the letters' forms are those of Unicode's own tables.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

_KINDS = {"L": "L", "R": "R", "AL": "R", "EN": "9", "AN": "9", "NSM": "m", "CS": ".", "ES": ".", "ET": "%"}
_MIRRORED = str.maketrans("()[]{}<>«»", ")(][}{><»«")
_JOINERS = "\N{ARABIC TATWEEL}\N{ZERO WIDTH JOINER}"


def is_right_to_left(words: str) -> bool:
    """Tell whether any of these letters is written from the right."""
    return "R" in _kinds(words)


def split_by_direction(line: str) -> Iterator[str]:
    """Yield a line's stretches in turn: one that reads from the left, one that reads from the right, and so on."""
    start = 0
    for stretch in re.finditer(r"R(?:[^L]*(?:R|9%*))?m*", _with_brackets_resolved(line)):
        yield from (line[start : stretch.start()], line[stretch.start() : stretch.end()])
        start = stretch.end()
    yield line[start:]


def visual_order(stretch: str) -> str:
    """Return a right-to-left stretch as it is drawn from the left. Its numbers still read from the left."""
    pieces = (stretch[slice(*piece.span())] for piece in re.finditer(r"%*9+(?:\.9+)*%*|.", _kinds(stretch)))
    return "".join(reversed(list(pieces))).translate(_MIRRORED)


def join_letters(stretch: str) -> str | None:
    """Return the stretch with each Arabic letter in its joined form, or None if Unicode has no code for a form."""
    forms = _arabic_forms()
    letters = list(stretch)
    places = [place for place, letter in enumerate(stretch) if unicodedata.category(letter) != "Mn"]
    bases = [" ", *(stretch[place] for place in places), " "]
    for index, place in enumerate(places):
        before, letter, after = bases[index : index + 3]
        if unicodedata.category(letter) != "Lo" or unicodedata.bidirectional(letter) != "AL" or not letters[place]:
            continue
        if (letter, "isolated") not in forms:
            return None
        if (letter + after, "final") in forms:  # lam and alef are one sign
            letters[place] = forms[letter + after, "final" if _join(before, letter) else "isolated"]
            letters[places[index + 1]] = ""
        elif _join(letter, after):
            letters[place] = forms[letter, "medial" if _join(before, letter) else "initial"]
        elif _join(before, letter):
            letters[place] = forms[letter, "final"]
    return "".join(letters)


def _join(first: str, second: str) -> bool:
    forms = _arabic_forms()
    return (first in _JOINERS or (first, "initial") in forms) and (second in _JOINERS or (second, "final") in forms)


@cache
def _arabic_forms() -> dict[tuple[str, str], str]:
    """Return the presentation form of each letter, and of lam with alef, at each place in a word."""
    forms = {}
    for code in (*range(0xFB50, 0xFBEA), *range(0xFBFC, 0xFC00), *range(0xFE80, 0xFEFD)):
        if decomposition := unicodedata.decomposition(chr(code)):
            place, *letters = decomposition.split()
            forms["".join(chr(int(letter, 16)) for letter in letters), place.strip("<>")] = chr(code)
    return forms


def _kinds(words: str) -> str:
    return "".join(_KINDS.get(unicodedata.bidirectional(letter), " ") for letter in words)


def _with_brackets_resolved(line: str) -> str:
    """Return the letters' kinds, where both brackets of a pair take one direction (rule N0)."""
    kinds = _kinds(line)
    for pair in re.finditer(r"\([^()]*\)|\[[^][]*\]", line):
        start, end = pair.start(), pair.end() - 1
        if re.search("[LR9]", kinds[start:end]):
            kind = "R" if re.search("R[^L]*$", kinds[:start]) and "L" not in kinds[start:end] else "L"
            kinds = kinds[:start] + kind + kinds[start + 1 : end] + kind + kinds[end + 1 :]
    return kinds
