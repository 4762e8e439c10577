"""Whether free text, such as a contour's name, identifies the patient."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import permutations

from tracersep.source import Source

SHORT_WORD = 4
"""A word of up to so many letters, such as Ian, counts only where it stands alone: it is also part of median."""

_PLAIN_LETTERS = str.maketrans("øłđðħ\N{LATIN SMALL LETTER DOTLESS I}æœ", "olddhiao")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+")
"""Chinese, Japanese and Korean, whose names are a few characters with nothing between them."""


def names_patient(text: str, source: Source) -> bool:
    """Tell whether the text identifies the patient whom this source's header names."""
    patient = source.patient
    return patient is not None and identifies(text, patient.name, [patient.id, patient.birth_date])


def identifies(text: str, name: str, codes: Iterable[str] = ()) -> bool:
    """Tell whether the text holds any part of the patient's name, however spelt, or one of their IDs and dates.

    >>> [identifies(text, "Müller^Na") for text in ("GTV_Mueller", "NaGTV", "Adrenal")]
    [True, True, False]
    """
    plain = _without_accents(text)
    joined = _fold("".join(_words(plain)))
    case_changes = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)"
    alone = {_fold(word) for word in [*_words(plain), *_words(re.sub(case_changes, " ", plain))]}
    for identifier in [*_name_parts(name), *(spelling for code in codes for spelling in _spellings(code))]:
        sought = _fold(identifier)
        is_distinctive = len(identifier) > SHORT_WORD or _UNSPACED.match(identifier)
        if sought in alone or (is_distinctive and sought in joined):
            return True
    return False


def _name_parts(name: str) -> Iterator[str]:
    """Yield each word but an initial, and each two run together. A pseudonym, such as LUNG1-001, counts only whole."""
    words: list[str] = []
    for part in re.split(r"[\s^=,]+", _without_accents(name)):
        if re.search(r"\d", part):
            yield from _spellings(part)
        else:
            words += _words(part)
    yield from (word for word in words if len(word) > 1)
    yield from ("".join(pair) for pair in permutations(words, 2) if len("".join(pair)) > 2)
    for characters in _UNSPACED.findall(_without_accents(name)):
        yield characters[0]  # the family name
        yield from (characters[start : start + 2] for start in range(len(characters) - 1))


def _spellings(code: str) -> list[str]:
    """Return an ID without its punctuation; a date in each usual order."""
    plain = "".join(_words(code))
    if date := re.fullmatch(r"((?:19|20)\d\d)([01]\d)([0-3]\d)", plain):
        year, month, day = date.groups()
        return [plain, day + month + year, month + day + year]
    return [plain] if len(plain) > 2 else []


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def _without_accents(text: str) -> str:
    letters = (each for each in unicodedata.normalize("NFKD", text) if not unicodedata.category(each).startswith("M"))
    return unicodedata.normalize("NFC", "".join(letters))


def _fold(word: str) -> str:
    """Return one spelling for Muller and Mueller, Sorensen, Sørensen and Soerensen."""
    return re.sub("(?<=[aou])e|(?<=a)a", "", word.casefold().translate(_PLAIN_LETTERS))
