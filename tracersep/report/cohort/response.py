"""The sections of a cohort's report on response."""

from reportlab.platypus import Flowable

from tracersep.pet.response import CATEGORIES
from tracersep.report.cohort.figures import Statistics
from tracersep.report.numbers import change
from tracersep.report.page import heading, table


def response_sections(statistics: Statistics) -> list[Flowable]:
    """Count the categories, overall and in each subgroup, and list the cases."""
    groups = {"All": statistics} | {f"{each['column']}: {each['group']}": each for each in statistics["subgroups"]}
    counts = [
        [
            name,
            *map(str, [*of["categories"].values(), len(of["no_category"])]),
            change(of["peak_change_percent"]["median"]),
        ]
        for name, of in groups.items()
    ]
    cases = [
        [row["id"], row["category"] or "none"]
        + [change(row[f"{key}_change_percent"]) for key in ("peak", "volume", "tlg")]
        + [row["reason"]]
        for row in statistics["responses"]
    ]
    return [
        heading("Categories by PERCIST 1.0"),
        table(["Cases", *CATEGORIES, "No category", "Median change in SULpeak"], counts, [2, 1, 1, 1, 1, 1, 2]),
        heading("Each case"),
        table(["Case", "Category", "SULpeak", "Volume", "TLG", "Reason"], cases, [1.5, 1, 1, 1, 1, 7]),
    ]
