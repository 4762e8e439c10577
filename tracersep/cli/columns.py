"""Which columns of a case list hold a reader's opinion."""

import re

from tracersep.errors import InputError
from tracersep.io.cohort.case_list import CaseList

LEFT = re.compile("left|links|gauche|izquierd[ao]|sinistr[ao]|l[tk]?|sin")
RIGHT = re.compile("right|rechts|droite?|derech[ao]|destr[ao]|dx")
RIGHT_OR_INITIALS = re.compile("r[tk]?")
NOT_A_SHARE = re.compile(
    "name|id|initials|notes?|comments?|dates?|age|years?|experience|confidence|score|grade|"
    "tmax|t12|thalf|half|time|ttp|mtt|nora|oe|efficiency|gfr|erpf|clearance|depth|sec|min|ml|mm|cm"
)
"""Words for what else a list may say of an expert, or that an expert may have measured."""


def reader_columns(cases: CaseList) -> dict[str, str | None]:
    """Find the columns of readers' contours, or of experts' split functions with the kidney that each gives."""
    if cases.job == "response":
        return {}
    if cases.job == "pet":
        return {column: None for column in cases.columns if column.startswith(("reference", "reader"))}
    experts = [column for column in cases.columns if column.startswith("expert")]
    shares = [column for column in experts if not _has(NOT_A_SHARE, _words(column))]
    lefts = {_expert(column) for column in shares if _has(LEFT, _words(column))}
    sides: dict[str, str | None] = {}
    for column in shares:
        words = _words(column)
        may_be_right = _has(RIGHT_OR_INITIALS, words)
        is_right = _has(RIGHT, words) or (may_be_right and _expert(column) in lefts)
        if _has(LEFT, words) if is_right else (may_be_right and "left" not in words):
            raise InputError(f"The column '{column}' may hold either kidney's share. Put left or right in its name.")
        if not (is_right and _expert(column) in lefts):  # that expert's left share says the same
            sides[column] = "right" if is_right else "left"
    return sides


def _words(column: str) -> list[str]:
    return re.findall(r"t12|[^\W\d_]+|\d+", column.removeprefix("expert"))


def _has(pattern: re.Pattern, words: list[str]) -> bool:
    return any(pattern.fullmatch(word) for word in words)


def _expert(column: str) -> tuple[str, ...]:
    """Return what is left of the column's name without its side."""
    sides = LEFT, RIGHT, RIGHT_OR_INITIALS
    return tuple(word for word in _words(column) if not any(side.fullmatch(word) for side in sides))
