"""A renal case of a batch: its rows of the table, opening it again, and the cohort's statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isclose
from pathlib import Path

from tracersep import __version__
from tracersep.agreement.tables import DONE, split_statistics
from tracersep.io.cohort.cases import Case, listed
from tracersep.io.cohort.fingerprint import input_key
from tracersep.io.inputs.dynamic import StudyFiles
from tracersep.io.inputs.files import Options
from tracersep.io.results.dynamic import RenalAnalysis, renal_corrections
from tracersep.io.results.folder import INDEX
from tracersep.io.results.masks import MASKS, read_masks
from tracersep.io.results.text import Row, from_values, read_json
from tracersep.renal import SPLIT_LABELS, RenalParameters, RenalResult, analyse
from tracersep.renal.result import SIDES

COLUMNS = ("left_percent", "left_percent_low", "left_percent_high", "reader_low", "reader_high")
DRAINAGE = ("output_efficiency_percent", "nora", "washout_percent")
SAME_SPLIT_POINTS = 0.05


def rows(stored: Row, entry: Row) -> list[Row]:
    """Return a stored result as one row, repeated for each expert."""
    low, high = stored["left_percent_interval"] or (None, None)
    row = {
        "method": stored["parameters"]["model"] or next(iter(stored["splits"])),
        "status": DONE,
        "left_percent": stored["left_percent"],
        "left_percent_low": low,
        "left_percent_high": high,
        **{f"left_percent_{method}": percent for method, percent in stored["splits"].items()},
        **{f"{side}_{name}": value for side, each in stored["kidneys"].items() for name, value in (each or {}).items()},
        "warnings": " ".join(stored["warnings"]),
    }
    return [row | expert for expert in expert_cells(entry["experts"]).values()] or [row]


def expert_cells(experts: Mapping[str, Sequence[float]]) -> dict[str, Row]:
    """Return each expert's columns, by name. A case has them even if it fails."""
    return {name: {"reader": name, "reader_low": low, "reader_high": high} for name, (low, high) in experts.items()}


def files(options: Options) -> list[StudyFiles]:
    return [StudyFiles.from_options(options, need_view=True)]


def inputs_key(options: Options, batch_folder: Path) -> str:
    return input_key(files(options)[0], batch_folder)


def load(folder: Path, options: Options, earlier: Options) -> RenalAnalysis:
    """Work a stored renogram out again from what it was made from, which is all that its folder keeps.

    `earlier` are the case's options of that time. One that the case list has changed since outranks the stored value.
    """
    stored = read_json(folder / INDEX)
    boxes = {f"{side}_box": box for side, box in stored["given"]["boxes"].items()}
    used = {**stored["parameters"], **boxes, "factor_names": stored["given"]["factor_names"]}
    options = {**options, **{key: value for key, value in used.items() if options.get(key) == earlier.get(key)}}
    masks = read_masks(folder / stored["files"][MASKS]) if stored["given"]["regions"] else {}
    regions = {name: mask.array[0] for name, mask in masks.items()}
    boxes, names = renal_corrections(options)
    is_earlier = stored["version"] != __version__
    lost_names, names = (names, {}) if is_earlier else ({}, names)  # its factors' numbers mean other factors now
    given, parameters = files(options)[0].read(), from_values(RenalParameters, options)
    result = analyse(
        given.study, parameters, regions=regions, boxes=boxes, factor_names=names, post_void=given.post_void
    )
    result = replace(result, warnings=(*_changes(stored, result, lost_names), *result.warnings))
    return RenalAnalysis(given.study, given.source, result, given.post_void, regions, boxes, names)


def statistics(cases: Sequence[Case], table: Sequence[Row]) -> Row:
    columns = [f"{side}_{name}" for side in SIDES for name in DRAINAGE]
    drainage = {row["id"]: {"id": row["id"]} | {column: row.get(column) for column in columns} for row in table}
    return split_statistics(table, list(SPLIT_LABELS), listed(cases, "readers")) | {"drainage": [*drainage.values()]}


def _changes(stored: Row, result: RenalResult, lost_names: Mapping[int, str]) -> list[str]:
    """Say how a renogram that was worked out again differs from the stored one."""
    before, now = stored["left_percent"], result.left_percent
    was = f"The stored left share was {'not measured' if before is None else f'{before:.1f}%'}."
    if stored["version"] != __version__:
        names = ", ".join(f"{index + 1} as {name}" for index, name in lost_names.items())
        return [
            f"{was} That result is by TracerSep {stored['version']}, and stays in the table until you decide again. "
            "All that is shown here was worked out anew.",
            *[f"The stored result names factor {names}. The factors are others now, so name them again."] * bool(names),
        ]
    if before != now and (None in (before, now) or not isclose(before, now or 0, abs_tol=SAME_SPLIT_POINTS)):
        return [f"{was} The input or the options have changed since."]
    return []
