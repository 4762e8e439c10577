"""A cohort's statistics, from the rows of its table: one for each case, method and reader.

A failed or missed outline counts as Dice 0, and a split function that could not be measured as disagreeing with the
expert.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from tracersep.agreement.cohort import bland_altman, leave_one_out, mean_sd, regression, repeated_measures_anova

Row = dict[str, Any]

PENDING, DONE, FAILED, MISSED = "pending", "done", "failed", "missed"
CLOSE_SPLIT_POINTS = 5
"""The difference beyond which a renogram's own methods are said to disagree."""


def outline_statistics(rows: Sequence[Row], methods: Sequence[str], readers: Sequence[str]) -> Row:
    """Summarise a PET cohort. The first method is the cases' result."""
    ran = {row["id"]: row for row in rows if row["method"] in methods[:1] and "units" in row}
    main = [row for row in ran.values() if "lesions" in row]
    pairs = [*combinations(readers, 2), *((method, reader) for method in methods[:1] for reader in readers)]
    return {
        "methods": methods,
        "readers": readers,
        "not_assessed": [case_id for case_id, row in ran.items() if "lesions" not in row],
        "lesion_free": sum(not row["lesions"] for row in main),
        "volume_ml": _summary([row["volume_ml"] for row in main]),
        "dice": {method: _dice(rows, method, methods[0], readers) for method in methods} if readers else {},
        "volumes": [_volumes(rows, test, reader) for test, reader in pairs],
    }


def _dice(rows: Sequence[Row], method: str, main: str, readers: Sequence[str]) -> Row:
    """The paper's Table I (each case averaged over its readers), Fig. 9, and Table II (p against the main method)."""
    own = [row for row in rows if row["method"] == method and row["reader"]]
    by_case: dict[str, list[Row]] = {}
    for row in own:
        by_case.setdefault(row["id"], []).append(row)
    means = {case_id: float(np.mean([row.get("dice") or 0 for row in each])) for case_id, each in by_case.items()}
    failed = {row["id"] for row in own if row["status"] in (FAILED, PENDING)}
    by_reader = {}
    for reader in readers:
        scores, main_scores = _scores(rows, method, reader), _scores(rows, main, reader)
        anova = repeated_measures_anova([(main_scores[key], scores[key]) for key in scores if key in main_scores])
        by_reader[reader] = _summary(list(scores.values())) | {"p": anova and anova.p}
    return _summary(list(means.values())) | {
        FAILED: len(failed),
        MISSED: sum(all(row["status"] == MISSED for row in each) for each in by_case.values()),
        "without_failed": _summary([mean for case_id, mean in means.items() if case_id not in failed]),
        "readers": by_reader,
    }


def _scores(rows: Sequence[Row], method: str, reader: str) -> dict[str, float]:
    return {row["id"]: row.get("dice") or 0.0 for row in rows if (row["method"], row["reader"]) == (method, reader)}


def _volumes(rows: Sequence[Row], test: str, reader: str) -> Row:
    """The paper's Fig. 6. A miss is there with the volume that was drawn; a failed case has no volume to plot."""
    measured = [row for row in rows if (row["method"], row["reader"]) == (test, reader) and "volume_ml" in row]
    volumes, references = ([row[key] for row in measured] for key in ("volume_ml", "reader_volume_ml"))
    dice = _summary(list(_scores(rows, test, reader).values()))
    return _paired(test, reader, volumes, references, relative=True) | {"dice": dice}


def tuning_statistics(grids: Mapping[str, Any], orders: Sequence[int], taus: Sequence[float]) -> Row | None:
    """Choose D and tau for each case from the others' Dice over these orders and taus: the paper's Fig. 7."""
    choice = leave_one_out(list(grids.values()))
    if choice is None:
        return None
    return {
        "ids": list(grids),
        "orders": np.take(orders, choice.choices[:, 0]),
        "taus": np.take(taus, choice.choices[:, 1]),
        "dice": _summary(choice.scores.tolist()),
    }


def split_statistics(rows: Sequence[Row], methods: Sequence[str], readers: Sequence[str]) -> Row:
    """Tichý's Table 1, and each method against the middle of each expert's range."""
    columns = {"result": "left_percent"} | {method: f"left_percent_{method}" for method in methods}
    columns = {name: key for name, key in columns.items() if name == "result" or any(key in row for row in rows)}
    result, combined = (
        np.array([(row.get("left_percent"), row.get("left_percent_combined")) for row in rows], float).reshape(-1, 2).T
    )
    if np.allclose(result, combined, equal_nan=True):
        columns.pop("combined", None)
    splits: dict[str, Row] = {
        row["id"]: {"id": row["id"], "experts": {}} | {name: row.get(key) for name, key in columns.items()}
        for row in rows
    }
    for row in rows:
        if "reader_low" in row:
            splits[row["id"]]["experts"][row["reader"]] = (row["reader_low"], row["reader_high"])
    return {
        "methods": list(columns),
        "readers": readers,
        "splits": list(splits.values()),
        "errors": [_split_errors(rows, name, key, reader) for reader in readers for name, key in columns.items()],
    }


def _split_errors(rows: Sequence[Row], method: str, column: str, reader: str) -> Row:
    own = [row for row in rows if row["reader"] == reader]
    measured = [row for row in own if row.get(column) is not None]
    values, middles = (
        [row[column] for row in measured],
        [(row["reader_low"] + row["reader_high"]) / 2 for row in measured],
    )
    errors = np.abs(np.subtract(values, middles))
    return _paired(method, reader, values, middles, relative=False) | {
        "cases": len(own),
        "not_measured": len(own) - len(measured),
        "close": int((errors <= CLOSE_SPLIT_POINTS).sum()),
        "mean_error": mean_sd(errors)[0],
        "worst_error": max(errors, default=None),
    }


def _summary(values: Sequence[float]) -> Row:
    mean, sd = mean_sd(values)
    return {"cases": len(values), "mean": mean, "sd": sd}


def _paired(test: str, reference: str, values: Sequence[float], references: Sequence[float], relative: bool) -> Row:
    return {
        "test": test,
        "reference": reference,
        "values": values,
        "reference_values": references,
        "regression": regression(references, values),
        "bland_altman": bland_altman(values, references, relative=relative),
    }
