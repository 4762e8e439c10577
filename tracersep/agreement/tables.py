"""A cohort's statistics, from the rows of its table: one for each case, method and reader.

A failed or missed outline counts as Dice 0, and a split function that could not be measured as disagreeing with the
expert.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from tracersep.agreement.cohort import bland_altman, leave_one_out, regression, repeated_measures_anova
from tracersep.agreement.estimates import intraclass_correlation, mean_sd, outliers, proportion, summarise

Row = dict[str, Any]

PENDING, DONE, FAILED, MISSED = "pending", "done", "failed", "missed"
CLOSE_SPLIT_POINTS = 5
"""The difference beyond which a renogram's own methods are said to disagree."""


def outline_statistics(rows: Sequence[Row], methods: Sequence[str], readers: Sequence[str]) -> Row:
    """Summarise a PET cohort. The first method is the cases' result."""
    ran = {row["id"]: row for row in rows if row["method"] in methods[:1] and "units" in row}
    main = [row for row in ran.values() if "lesions" in row]
    pairs = [*combinations(readers, 2), *((method, reader) for method in methods[:1] for reader in readers)]
    by_method: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_method[row["method"]].append(row)
    detections = (_detection(by_method[method], method, reader) for method in methods for reader in readers)
    return {
        "methods": methods,
        "readers": readers,
        "not_assessed": [case_id for case_id, row in ran.items() if "lesions" not in row],
        "lesion_free": sum(not row["lesions"] for row in main),
        "volume_ml": _summary([row["volume_ml"] for row in main]),
        "dice": {method: _dice(by_method, method, methods[0], readers) for method in methods} if readers else {},
        "surface": {method: _surface_distances(by_method[method], method) for method in methods} if readers else {},
        "lesions": list(filter(None, detections)),
        "volumes": [_volumes(by_method[test], test, reader) for test, reader in pairs],
    }


def _case_means(rows: Sequence[Row], method: str, column: str, missing: float | None = None) -> dict[str, float]:
    """Average a method's scores over each case's readers. A row with no score counts as `missing`, or not at all."""
    scores: dict[str, list[float]] = {}
    for row in rows:
        score = missing if row.get(column) is None else row[column]
        if row["method"] == method and row["reader"] and score is not None:
            scores.setdefault(row["id"], []).append(score)
    return {case_id: fmean(each) for case_id, each in scores.items()}


def _surface_distances(rows: Sequence[Row], method: str) -> Row:
    """Summarise the cases that have an outline to measure from."""
    return {
        key: _summary(list(_case_means(rows, method, key).values())) for key in ("mean_surface_mm", "surface_95_mm")
    }


def _detection(rows: Sequence[Row], method: str, reader: str) -> Row | None:
    """Count a reader's lesions that a method found, and its false ones. Nobody counted those of a failed case."""
    own = [row for row in rows if (row["method"], row["reader"]) == (method, reader) and "lesions_found" in row]
    if not own:
        return None
    found, missed, false = (sum(row[f"lesions_{key}"] for row in own) for key in ("found", "missed", "false"))
    return {
        "method": method,
        "reader": reader,
        "found": found,
        "missed": missed,
        "false": false,
        "sensitivity": proportion(found, found + missed),
        "false_ml": _summary([row["false_ml"] for row in own]),
        "overall_dice": _summary([row["overall_dice"] or 0 for row in own]),
    }


def _dice(by_method: Mapping[str, Sequence[Row]], method: str, main: str, readers: Sequence[str]) -> Row:
    """Make the paper's Table I (each case averaged over its readers), Fig. 9, and Table II (p against the first)."""
    rows = by_method[method]
    own = [row for row in rows if row["reader"]]
    means = _case_means(rows, method, "dice", missing=0)
    not_missed = {row["id"] for row in own if row["status"] != MISSED}
    is_low = outliers(list(means.values())) & (np.array(list(means.values())) < np.median([*means.values()] or 0))
    failed = {row["id"] for row in own if row["status"] in (FAILED, PENDING)}
    by_reader = {}
    for reader in readers:
        scores, main_scores = _scores(rows, method, reader), _scores(by_method[main], main, reader)
        anova = repeated_measures_anova([(main_scores[key], scores[key]) for key in scores if key in main_scores])
        by_reader[reader] = _summary(list(scores.values())) | {"p": anova and anova.p}
    return _summary(list(means.values())) | {
        FAILED: len(failed),
        MISSED: len(means.keys() - not_missed),
        "outliers": {case_id: mean for (case_id, mean), low in zip(means.items(), is_low, strict=True) if low},
        "without_failed": _summary([mean for case_id, mean in means.items() if case_id not in failed]),
        "readers": by_reader,
    }


def _scores(rows: Sequence[Row], method: str, reader: str) -> dict[str, float]:
    return {row["id"]: row.get("dice") or 0.0 for row in rows if (row["method"], row["reader"]) == (method, reader)}


def _volumes(rows: Sequence[Row], test: str, reader: str) -> Row:
    """Make the paper's Fig. 6. A miss is there with the volume that was drawn; a failed case has no volume to plot."""
    measured = [row for row in rows if (row["method"], row["reader"]) == (test, reader) and "volume_ml" in row]
    volumes: Row = {
        row["id"]: (row.get("scored_volume_ml", row["volume_ml"]), row["reader_volume_ml"]) for row in measured
    }
    dice = _summary(list(_scores(rows, test, reader).values()))
    return _paired(test, reader, volumes, relative=True) | {"dice": dice}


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
    """Summarise a renal cohort: Tichý's Table 1, and each method against the middle of each expert's range."""
    columns = {"result": "left_percent"} | {method: f"left_percent_{method}" for method in methods}
    columns = {name: key for name, key in columns.items() if name == "result" or any(key in row for row in rows)}
    for default in ("joint", "combined"):  # the latter in results of version 0.1
        pairs = np.array([(row.get("left_percent"), row.get(f"left_percent_{default}")) for row in rows], float)
        results, defaults = pairs.reshape(-1, 2).T
        if np.allclose(results, defaults, equal_nan=True):
            columns.pop(default, None)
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
        "left_percent": _summary([each["result"] for each in splits.values() if each["result"] is not None]),
        "splits": list(splits.values()),
        "errors": [_split_errors(rows, name, key, reader) for reader in readers for name, key in columns.items()],
    }


def _split_errors(rows: Sequence[Row], method: str, column: str, reader: str) -> Row:
    own = [row for row in rows if row["reader"] == reader]
    measured = [row for row in own if row.get(column) is not None]
    shares = {row["id"]: (row[column], (row["reader_low"] + row["reader_high"]) / 2) for row in measured}
    errors = np.array([abs(value - middle) for value, middle in shares.values()])
    return _paired(method, reader, shares, relative=False) | {
        "cases": len(own),
        "not_measured": len(own) - len(measured),
        "close": int((errors <= CLOSE_SPLIT_POINTS).sum()),
        "mean_error": mean_sd(errors)[0],
        "error": _summary(errors.tolist()),
        "worst_error": max(errors, default=None),
    }


def _summary(values: Sequence[float]) -> Row:
    return asdict(summarise(values))


def _paired(test: str, reference: str, pairs: Mapping[str, tuple[float, float]], relative: bool) -> Row:
    """Set each case's value against the reference's. An outlier lies beyond Tukey's fences or the limits."""
    values, references = np.reshape(list(pairs.values()), (-1, 2)).T
    limits = bland_altman(values, references, relative=relative)
    is_outlier = np.zeros(len(pairs), bool)
    if limits:
        differences = limits.differences
        is_outlier = outliers(differences) | (differences < limits.lower) | (differences > limits.upper)
    return {
        "test": test,
        "reference": reference,
        "ids": list(pairs),
        "values": values.tolist(),
        "reference_values": references.tolist(),
        "regression": regression(references, values),
        "bland_altman": limits,
        "icc": intraclass_correlation(list(pairs.values())),
        "outliers": [case_id for case_id, is_out in zip(pairs, is_outlier, strict=True) if is_out],
    }
