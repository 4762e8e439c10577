"""The cells of a case list as options."""

import argparse
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from tracersep.cli.columns import reader_columns
from tracersep.cli.options import Option, number, path
from tracersep.errors import InputError, private
from tracersep.io.cohort.case_list import CaseList, CaseRow

YES, NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


def case_options(cases: CaseList, row: CaseRow, columns: Mapping[str, Option], shared: dict) -> dict[str, Any]:
    """Return the row's options, on top of those for all cases."""
    options = dict(shared)
    for column in cases.input_columns:
        with _in_cell(row, column):
            if column not in row.cells:
                raise ValueError("It is empty. Give the path of the images.")
            options[column] = cases.file(row.cells[column])
    readers = reader_columns(cases)
    for column, cell in row.cells.items():
        with _in_cell(row, column):
            if option := columns.get(column):
                options.pop(option.setting, None)
                options |= _option_setting(cases, option, cell)
            elif column in readers and cases.job == "pet":
                options.setdefault("readers", {})[column] = cases.file(cell)
            elif column in readers:
                low, high = _expert_range(cases, cell)
                left_share = (100 - high, 100 - low) if readers[column] == "right" else (low, high)
                options.setdefault("experts", {})[column] = left_share
    return options


@contextmanager
def _in_cell(row: CaseRow, column: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, argparse.ArgumentTypeError) as error:
        place = f"Line {row.line} of the case list, column '{column}'"
        raise InputError(f"{place}: {private(error, 'It does not fit. Correct it.')}") from error


def _option_setting(cases: CaseList, option: Option, cell: str) -> dict[str, Any]:
    if not option.values:
        if cell.lower() not in YES + NO:
            raise ValueError(f"'{cell}' does not fit. Give yes or no.")
        if cell.lower() in YES:
            return {option.setting: option.constant}
        return {option.setting: False} if option.constant else {}  # no to a --no- switch leaves the default
    if option.names:
        return {option.setting: dict(_named(cases, option, item) for item in cell.split(";") if item.strip())}
    if option.repeats:
        return {option.setting: [_value(cases, option, item) for item in cell.split(";") if item.strip()]}
    return {option.setting: _value(cases, option, cell)}


def _named(cases: CaseList, option: Option, item: str) -> tuple[str, Any]:
    name, value = option.read(item)
    return name, cases.file(value) if option.type is path else value


def _value(cases: CaseList, option: Option, text: str) -> Any:
    if option.type is path:
        return cases.file(text)
    if option.word_count == 1:
        if option.type in (number, int):  # 70 kg will do under weight_kg
            text = _plain_number(cases, re.sub(rf"(?i)(?<=\d)\s*{option.name.rpartition('_')[2]}$", "", text))
        return option.read(text)
    text = text.strip(" ()[]")
    words = re.split(r",?\s+" if " " in text else ",", text)
    if len(words) != option.word_count:
        raise ValueError(f"'{text}' is not {option.word_count} numbers. Give {option.values}, with spaces between.")
    return [option.read(_plain_number(cases, word)) for word in words]


def _plain_number(cases: CaseList, text: str) -> str:
    """Spell a number for `float`. 1,234 is refused, and so is 1.234 in a list with semicolons, as Europe saves it."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    doubtful = "[,.]" if cases.delimiter == ";" else ","
    if re.fullmatch(rf"-?[1-9]\d{{0,2}}{doubtful}\d{{3}}", text):
        raise ValueError(f"'{text}' may have decimals or thousands. Write it without thousands marks, or add a 0.")
    return re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text).removesuffix(".0")


def _expert_range(cases: CaseList, cell: str) -> tuple[float, float]:
    """Read a kidney's share in percent, such as 48 or 48-51%, as its lowest and highest value."""
    words = [_plain_number(cases, word) for word in re.split("(?<![eE])-|\N{EN DASH}", cell.replace("%", ""))]
    with suppress(ValueError):
        ends = sorted(map(number, words))
        may_be_a_fraction = 0 < ends[-1] < 1 and "%" not in cell
        if len(ends) <= 2 and ends[-1] <= 100 and not may_be_a_fraction:
            return ends[0], ends[-1]
    raise ValueError(f"'{cell}' does not fit. Give the kidney's share in percent, such as 48 or 48-51.")
