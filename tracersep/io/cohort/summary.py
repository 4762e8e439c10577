"""What cohort.json says of a batch. Its statistics describe the automatic results, less the excluded cases."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tracersep.agreement.subgroups import subgroups
from tracersep.agreement.tables import DONE, FAILED, PENDING, outline_statistics, split_statistics, tuning_statistics
from tracersep.io.cohort import response
from tracersep.io.cohort.cases import REVIEWED, Case
from tracersep.io.results.text import Row
from tracersep.pet import ORDERS, TAUS
from tracersep.renal import SPLIT_LABELS


def summarise_cohort(cases: Sequence[Case], rows: Sequence[Row]) -> Row:
    counted = [case for case in cases if case.decision != "excluded"]
    counts_reviews = cases[0].job == "response"  # the others score a method, which a review would flatter
    rows = [row for row in rows if row["decision"] != "excluded" and (counts_reviews or row["method"] != REVIEWED)]
    statuses, decisions = Counter(case.status for case in counted), Counter(case.decision for case in cases)
    overview = {
        "job": cases[0].job,
        "cases": len(cases),
        **{status: statuses[status] for status in (DONE, FAILED, PENDING)},
        **{decision: decisions[decision] for decision in ("accepted", "edited", "excluded")},
        "failures": _failures(cases, rows),
        "case_warnings": _case_warnings(counted),
    }
    statistics: Row = overview | _statistics(cases[0].job, counted, rows)
    if cases[0].job == "pet":
        tunings = {reader: _tuning(counted, reader) for reader in statistics["readers"]}
        statistics["leave_one_out"] = {reader: tuning for reader, tuning in tunings.items() if tuning}
    statistics["subgroups"] = [
        {"column": column, "group": name, "ids": ids}
        | _statistics(cases[0].job, [case for case in counted if case.id in ids], rows)
        for column in cases[0].entry.get("groups", ())
        for name, ids in subgroups({case.id: case.entry["groups"][column] for case in counted}).items()
    ]
    return statistics | {"warnings": _warnings(cases, statistics)}


def _statistics(job: str, cases: Sequence[Case], rows: Sequence[Row]) -> Row:
    ids, readers = {case.id for case in cases}, _names(cases, "readers")
    rows = [row for row in rows if row["id"] in ids]
    if job == "pet":
        return outline_statistics(rows, _names(cases, "methods"), readers)
    if job == "response":
        return response.statistics(rows)
    return split_statistics(rows, list(SPLIT_LABELS), readers)


def _warnings(cases: Sequence[Case], statistics: Row) -> list[str]:
    concerned = {
        "Not reached before the batch was stopped, and counted as failed": [c.id for c in cases if c.status == PENDING],
        "Run again since their review, and to be reviewed again": [case.id for case in cases if case.outdated],
        "Not assessed, since the lungs could not be placed (give a point or a box)": statistics.get("not_assessed"),
        "No category, for the reason in the table": statistics.get("no_category"),
    }
    return [f"{what}: {', '.join(ids)}." for what, ids in concerned.items() if ids]


def _case_warnings(cases: Sequence[Case]) -> list[Row]:
    """Return each warning once, with the cases that have it."""
    ids: dict[str, list[str]] = {}
    for case in cases:
        for warning in case.warnings:
            ids.setdefault(warning, []).append(case.id)
    return [{"warning": warning, "ids": each} for warning, each in ids.items()]


def _failures(cases: Sequence[Case], rows: Sequence[Row]) -> list[Row]:
    """Return each failed case, and each method that refused a case which others finished."""
    finished = {case.id for case in cases if case.status == DONE}
    failures = [(case.id, case.reason) for case in cases if case.status == FAILED]
    failures += [
        (row["id"], f"{row['method']}: {row['reason']}")
        for row in rows
        if row["status"] == FAILED and row["id"] in finished
    ]
    return [{"id": case_id, "reason": reason} for case_id, reason in dict.fromkeys(failures)]


def _names(cases: Sequence[Case], key: str) -> list[str]:
    return list(dict.fromkeys(name for case in cases for name in case.entry[key]))


def _tuning(cases: Sequence[Case], reader: str) -> Row | None:
    """Choose D and tau by leave-one-out. A case that failed has Dice 0 at every setting."""
    grids = {
        case.id: case.record.get("dice_grids", {}).get(reader) for case in cases if reader in case.entry["readers"]
    }
    if not any(grids.values()):
        return None
    nothing = np.zeros((len(ORDERS), len(TAUS)))
    return tuning_statistics({case_id: grid or nothing for case_id, grid in grids.items()}, ORDERS, TAUS)
