"""Renal cases of a batch: running one, its rows of the table, and opening it again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isclose
from pathlib import Path

from tracersep.io.cohort.batch import DONE, Task
from tracersep.io.results.folder import INDEX
from tracersep.io.results.masks import MASKS, read_masks
from tracersep.io.results.text import Row, read_json
from tracersep.workflows.renal import RenalAnalysis, analyse_study
from tracersep.workflows.settings import Settings

COLUMNS = ("left_percent", "left_percent_low", "left_percent_high", "reader_low", "reader_high")
SAME_SPLIT_POINTS = 0.05


def run(task: Task) -> Row:
    analyse_study(task.settings).write(task.folder, task.options)
    return {"rows": rows(task.folder, task.settings)}


def rows(folder: Path, settings: Settings) -> list[Row]:
    """A stored result as one row, repeated for each expert."""
    stored = read_json(folder / INDEX)
    low, high = stored["left_percent_interval"] or (None, None)
    row = {
        "method": stored["parameters"]["model"] or "combined",
        "status": DONE,
        "left_percent": stored["left_percent"],
        "left_percent_low": low,
        "left_percent_high": high,
        **{f"left_percent_{method}": percent for method, percent in stored["splits"].items()},
        **{f"{side}_{name}": value for side, each in stored["kidneys"].items() for name, value in (each or {}).items()},
        "warnings": " ".join(stored["warnings"]),
    }
    return [row | expert for expert in expert_cells(settings.get("experts", {})).values()] or [row]


def expert_cells(experts: Mapping[str, Sequence[float]]) -> dict[str, Row]:
    """Each expert's columns, by name. A case has them even if it fails."""
    return {name: {"reader": name, "reader_low": low, "reader_high": high} for name, (low, high) in experts.items()}


def load(folder: Path, settings: Settings, earlier: Settings) -> RenalAnalysis:
    """The analysis is repeatable and quick, so it is run again with what the stored one was given.

    `earlier` are the settings of that time. One that the case list has changed since outranks the stored value.
    """
    stored = read_json(folder / INDEX)
    given = stored["given"]
    boxes = {f"{side}_box": box for side, box in given["boxes"].items()}
    used = {**stored["parameters"], **boxes, "factor_names": given["factor_names"]}
    masks = read_masks(folder / stored["files"][MASKS]) if given["regions"] else {}
    analysis = analyse_study(
        {**settings, **{key: value for key, value in used.items() if settings.get(key) == earlier.get(key)}},
        regions={name: mask.array[0] for name, mask in masks.items()},
    )
    before, now = stored["left_percent"], analysis.result.left_percent
    if before == now or (None not in (before, now) and isclose(before, now or 0, abs_tol=SAME_SPLIT_POINTS)):
        return analysis
    note = "The split function differs from the stored one: the input, the options or TracerSep have changed since."
    return replace(analysis, result=replace(analysis.result, warnings=(note, *analysis.result.warnings)))
