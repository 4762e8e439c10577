"""What cohort.json says of a batch. Its statistics describe the automatic results, less the excluded cases."""

from collections import Counter
from collections.abc import Sequence

from tracersep.agreement.subgroups import subgroups
from tracersep.agreement.tables import DONE, FAILED, PENDING
from tracersep.io.cohort.cases import REVIEWED, Case
from tracersep.io.cohort.jobs import JOBS, Job
from tracersep.io.results.text import Row


def summarise_cohort(cases: Sequence[Case], rows: Sequence[Row]) -> Row:
    counted = [case for case in cases if case.decision != "excluded"]
    job = JOBS[cases[0].job]
    rows = [row for row in rows if row["decision"] != "excluded" and (job.counts_reviews or row["method"] != REVIEWED)]
    statuses, decisions = Counter(case.status for case in counted), Counter(case.decision for case in cases)
    overview = {
        "job": cases[0].job,
        "cases": len(cases),
        **{status: statuses[status] for status in (DONE, FAILED, PENDING)},
        **{decision: decisions[decision] for decision in ("accepted", "edited", "excluded")},
        "failures": _failures(cases, rows),
        "case_warnings": _case_warnings(counted),
    }
    statistics: Row = overview | _statistics(job, counted, rows) | job.tuning(counted)
    statistics["subgroups"] = [
        {"column": column, "group": name, "ids": ids}
        | _statistics(job, [case for case in counted if case.id in ids], rows)
        for column in cases[0].entry.get("groups", ())
        for name, ids in subgroups({case.id: case.entry["groups"][column] for case in counted}).items()
    ]
    return statistics | {"warnings": _warnings(cases, statistics)}


def _statistics(job: Job, cases: Sequence[Case], rows: Sequence[Row]) -> Row:
    ids = {case.id for case in cases}
    return job.statistics(cases, [row for row in rows if row["id"] in ids])


def _warnings(cases: Sequence[Case], statistics: Row) -> list[str]:
    concerned = {
        "Not reached before the batch was stopped, and counted as failed": [c.id for c in cases if c.status == PENDING],
        "Run again since their review, and to be reviewed again": [case.id for case in cases if case.outdated],
        "Not assessed, since the lungs could not be placed (give a point or a box)": statistics.get("not_assessed"),
        "With suspicious foci that are not counted": statistics.get("with_suspicious"),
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
