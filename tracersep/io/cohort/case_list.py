"""The case list: a CSV with one row per case, read as text."""

import csv
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from tracersep.errors import InputError, private

ID_COLUMNS = ("id", "case", "case_id")
INPUT_COLUMNS = {"pet": ("scan",), "renal": ("study",), "response": ("baseline", "followup")}
"""Each job, and the columns that name a case's images. Where several jobs fit, it is the first."""

MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-")
"""How people and programs write an empty cell."""

MAX_BYTES = 50_000_000
MAX_TITLE_LINES = 100
MAX_FOLDER_LENGTH = 60
RESERVED_NAMES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
"""Devices, which Windows allows no folder to be called."""


@dataclass(frozen=True)
class CaseRow:
    """One case: its ID, its line in the file, and its filled cells by column."""

    id: str
    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class CaseList:
    """Column names are in lower case with underscores, however they were typed."""

    path: Path
    delimiter: str
    job: str
    columns: tuple[str, ...]
    rows: tuple[CaseRow, ...]

    @property
    def input_columns(self) -> tuple[str, ...]:
        return INPUT_COLUMNS[self.job]

    def file(self, cell: str) -> str:
        """Return a cell as a path, which counts from the list's folder and may use Windows' separators."""
        return str(self.path.absolute().parent / Path(cell.strip('"').replace("\\", "/")))


def read_case_list(path: Path) -> CaseList:
    """Read the list. Titles above the header and empty rows are passed over."""
    lines = _lines(path)
    start, delimiter, header = _find_header(path, lines)
    columns = [name for name in header if name]
    if repeated := [name for name in columns if columns.count(name) > 1]:
        raise InputError(f"{_named(path)} has two columns called '{repeated[0]}'. Give each its own name.")
    if {"scan", "study"} <= {*columns}:
        raise InputError(f"{_named(path)} has both a 'scan' and a 'study' column. Make one list for each job.")

    rows: dict[str, CaseRow] = {}
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if row := _case_row(path, start + 1 + reader.line_num, header, cells):
                if row.id in rows:
                    raise InputError(
                        f"{_named(path)} has the ID '{row.id}' on lines {rows[row.id].line} and {row.line}. "
                        "Give each case its own ID."
                    )
                rows[row.id] = row
    except csv.Error as error:
        raise InputError(
            f"{_named(path)}, line {start + 1 + reader.line_num}: {error}. Check its quotation marks."
        ) from error
    if not rows:
        raise InputError(f"{_named(path)} lists no cases. Add one row for each, below the header.")
    return CaseList(path, delimiter, _jobs(columns)[0], tuple(columns), tuple(rows.values()))


def column_name(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))


def folder_names(ids: list[str]) -> list[str]:
    """Return a folder for each ID: the ID itself where every system allows that, else its safe part and a checksum."""
    names, taken = [], set()
    for case_id in ids:
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", case_id)[:MAX_FOLDER_LENGTH]
        if name != case_id or RESERVED_NAMES.fullmatch(name) or name.lower() in taken:
            name = f"{name}-{hashlib.sha256(case_id.encode()).hexdigest()[:8]}"
        taken.add(name.lower())
        names.append(name)
    return names


def _named(path: Path) -> str:
    return private(path, "The case list")


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{_named(path)} is over {MAX_BYTES // 10**6} MB, too large for a case list. Give the CSV file."
            )
        with path.open(encoding="utf-8-sig", newline="") as file:
            return file.readlines()
    except OSError as error:
        raise InputError(
            f"{_named(path)} cannot be read ({error.strerror}). Check the path of the case list."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{_named(path)} is not UTF-8 text. Save the case list as 'CSV UTF-8'.") from error


def _jobs(columns: list[str]) -> list[str]:
    return [job for job, inputs in INPUT_COLUMNS.items() if {*inputs} <= {*columns}]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the first line that names an ID and an input, which also shows the delimiter."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            names = ["id" if name in ID_COLUMNS else name for name in map(column_name, cells)]
            names = names if _jobs(names) else [name.replace("follow_up", "followup") for name in names]
            if "id" in names and _jobs(names):
                return number, delimiter, names
    raise InputError(
        f"{_named(path)} has no header row. It needs the columns 'id' and 'scan' for PET, or 'id' and 'study' for "
        "renal studies, or 'id', 'baseline' and 'followup' for response, separated by commas, semicolons or tabs."
    )


def _case_row(path: Path, line: int, header: list[str], cells: list[str]) -> CaseRow | None:
    cells = [cell.strip() for cell in cells]
    if not any(cells):
        return None
    if any(cells[len(header) :]):
        raise InputError(
            f"{_named(path)}, line {line}, has more cells than the header. "
            "Put quotation marks round a cell that holds a comma."
        )
    filled = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
    if "id" not in filled:
        raise InputError(f"{_named(path)}, line {line}, has no ID. Give every case one.")
    case_id = filled.pop("id")
    return CaseRow(case_id, line, {name: cell for name, cell in filled.items() if cell.lower() not in MISSING})
