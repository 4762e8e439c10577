"""The cohort's one table, with its statistics and report."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from tracersep.io.cohort.batch import DONE, Case, list_cases
from tracersep.io.cohort.renal import expert_cells
from tracersep.io.cohort.run import JOBS
from tracersep.io.cohort.statistics import cohort_statistics
from tracersep.io.results.folder import staged
from tracersep.io.results.text import Row, write_csv, write_json

TABLE = "cohort.csv"
FIRST_COLUMNS = ("id", "status", "decision", "method", "reader")
LAST_COLUMNS = ("reason", "warnings", "folder")


def write_cohort(folder: Path) -> Row:
    """Build cohort.csv, cohort.json and cohort.pdf from the cases as they now stand, and return the statistics."""
    cases = list_cases(folder)
    rows = [row for case in cases for row in _case_rows(case)]
    statistics = cohort_statistics(cases, rows)
    with staged(folder, overwrite=True, index=TABLE) as staging:
        if cases[0].options.report:
            from tracersep.report.cohort import write_cohort_report

            write_cohort_report(staging.file("cohort.pdf"), statistics)
        write_json(staging.file("cohort.json"), statistics)
        measured = [name for row in rows for name in row if name not in LAST_COLUMNS]
        write_csv(staging.file(TABLE), rows, [*FIRST_COLUMNS, *JOBS[cases[0].job].COLUMNS, *measured, *LAST_COLUMNS])
    return statistics | {"warnings": statistics["warnings"] + staging.notes}


def _case_rows(case: Case) -> list[Row]:
    """The automatic rows, which a case has even if it failed, then those of a review that still holds."""
    if case.status == DONE:
        rows = case.record["rows"]
    else:
        experts: Mapping[Any, Row] = expert_cells(case.entry["experts"])
        rows = [
            {"method": method, "reader": reader, "status": case.status, "reason": case.reason} | experts.get(reader, {})
            for method, reader in product(case.entry["methods"], case.entry["readers"] or [None])
        ]
    if case.decision in ("accepted", "edited") and not case.outdated:
        rows = rows + case.review["rows"]
    decision = f"{case.decision} (outdated)" if case.outdated else case.decision
    return [{"id": case.id, "decision": decision, "reader": None, **row, "folder": case.folder.name} for row in rows]
