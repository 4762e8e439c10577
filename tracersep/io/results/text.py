"""Strict JSON, and CSV that a spreadsheet opens safely."""

import csv
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tracersep import __version__
from tracersep.errors import InputError

FORMAT = 1
FORMULA_STARTS = ("=", "+", "-", "@")

Row = dict[str, Any]
Record = TypeVar("Record")


def plain(value: Any) -> Any:
    """Dataclasses, arrays and paths as JSON values. A number that is not finite becomes None."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def from_values(kind: type[Record], values: Mapping[str, Any]) -> Record:
    """Return a flat dataclass from those of the values that name its fields: the reverse of `plain`."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(
        **{name: tuple(item) if isinstance(item, list) else item for name, item in values.items() if name in names}
    )


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = 2) -> None:
    """Write the content under the format's and the program's version."""
    document = plain({"format": FORMAT, "version": __version__, **content})
    path.write_text(json.dumps(document, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Read a file from `write_json`, of this format."""
    try:
        content = json.loads(path.read_bytes())
        stored_format = content["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged. Choose a folder that TracerSep wrote.") from error
    if stored_format != FORMAT:
        raise InputError(f"{path} has format {stored_format}, and this TracerSep reads {FORMAT}. Update TracerSep.")
    return content


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """Write rows under `columns` and whatever further keys they have.

    A point, under a key that ends in `_ras`, takes three columns.
    """
    rows = [_with_points_spread(row) for row in plain(list(rows))]
    header = list(dict.fromkeys(key for row in [_with_points_spread(dict.fromkeys(columns)), *rows] for key in row))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(_cell(name) for name in header)
        writer.writerows([_cell(row.get(name)) for name in header] for row in rows)


def _with_points_spread(row: Mapping[str, Any]) -> Row:
    spread: Row = {}
    for name, value in row.items():
        if name.endswith("_ras"):
            spread |= {f"{name[:-3]}{axis}_mm": part for axis, part in zip("ras", value or [None] * 3, strict=True)}
        else:
            spread[name] = value
    return spread


def _cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
