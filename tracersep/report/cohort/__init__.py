"""A cohort's report: the analyses of Kopriva et al. (2017) for PET, and of Tichý for renal studies."""

from collections.abc import Sequence
from pathlib import Path

from tracersep.report import page
from tracersep.report.cohort.figures import Statistics
from tracersep.report.cohort.pet import pet_sections
from tracersep.report.cohort.renal import renal_sections
from tracersep.report.cohort.response import response_sections
from tracersep.report.page import heading, table, text
from tracersep.source import Source

_LISTED_IDS = 20
_JOBS = {
    "pet": ("PET cohort", pet_sections),
    "renal": ("Renal cohort", renal_sections),
    "response": ("PET response cohort", response_sections),
}


def write_cohort_report(path: Path, statistics: Statistics) -> None:
    """Write the tables and figures that the cohort's readers or experts allow, then the cases that failed or warned."""
    title, sections = _JOBS[statistics["job"]]
    body = [
        text(_overview(statistics), page.LEAD),
        *sections(statistics),
    ]
    if failures := statistics["failures"]:
        body += [heading("Failures"), table(["Case", "Reason"], [[f["id"], f["reason"]] for f in failures], [1, 6])]
    if warned := statistics["case_warnings"]:
        rows = [[_ids(each["ids"]), each["warning"]] for each in warned]
        body += [heading("The cases' warnings"), table(["Cases", "Warning"], rows, [2, 5])]
    is_response = statistics["job"] == "response"
    described = "the reviewed result where there is one" if is_response else "the automatic results, before any edit"
    page.write_report(
        path,
        title,
        body,
        source=Source(),
        method=f"The figures describe {described}. Only excluded cases are left out. "
        "CI: 95% confidence interval. ICC: two-way, absolute agreement, single ratings.",
        warnings=statistics["warnings"],
        reviewed=None,
    )


def _ids(ids: Sequence[str]) -> str:
    """List the first few. cohort.csv has them all."""
    more = len(ids) - _LISTED_IDS
    return ", ".join(ids[:_LISTED_IDS]) + (f" and {more} more" if more > 0 else "")


def _overview(statistics: Statistics) -> str:
    counts = [f"{statistics[key]} {key}" for key in ("done", "failed", "pending", "excluded") if statistics[key]]
    reviewed = f"Reviewed: {statistics['accepted']} accepted, {statistics['edited']} edited."
    warned = len({case_id for each in statistics["case_warnings"] for case_id in each["ids"]})
    warnings = f" With warnings, listed at the end: {warned}." if warned else ""
    return f"Cases: {statistics['cases']} ({', '.join(counts)}). {reviewed}{warnings}"
