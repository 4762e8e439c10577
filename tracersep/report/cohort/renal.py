"""The tables and charts of a renal cohort."""

from collections.abc import Sequence

from reportlab.platypus import Flowable

from tracersep.renal import SPLIT_LABELS
from tracersep.renal.result import MEASURES, SIDES
from tracersep.report import page
from tracersep.report.cohort.figures import (
    Statistics,
    agreement_charts,
    mean_interval,
    median,
)
from tracersep.report.numbers import NOT_MEASURED, number
from tracersep.report.page import heading, table, text

_SPLITS = {"result": "Result", **SPLIT_LABELS}


def renal_sections(statistics: Statistics) -> list[Flowable]:
    methods, readers, errors = statistics["methods"], statistics["readers"], statistics["errors"]
    body = _error_table(errors) if errors else []
    body += _subgroup_table(statistics["subgroups"])
    for pair in errors:
        if pair["test"] == "result":
            body += agreement_charts(f"Left kidney's share, against {pair['reference']}", pair, "Result", "%", "points")
    rows = [
        [
            case["id"],
            *(_range(case["experts"].get(name)) for name in readers),
            *(number(case[name]) for name in methods),
        ]
        for case in statistics["splits"]
    ]
    head = ["Case", *readers, *(_SPLITS[name] for name in methods)]
    shares = [14, *(max(len(label), 8) for label in head[1:])]
    body += [heading("Left kidney's share in %, case by case"), table(head, rows, shares)]
    return body + _drainage_table(statistics["drainage"])


def _drainage_table(cases: Sequence[Statistics]) -> list[Flowable]:
    """List each kidney's drainage, since an obstructed one can have an ordinary share."""
    columns = {
        f"{side.capitalize()}: {measure.heading}": (f"{side}_{measure.name}", measure.decimals)
        for measure in MEASURES
        for side in SIDES
        if any(case.get(f"{side}_{measure.name}") is not None for case in cases)
    }
    rows = [[case["id"], *(number(case[key], decimals) for key, decimals in columns.values())] for case in cases]
    shares = [1.4, *[1] * len(columns)]
    return [heading("Drainage, case by case"), table(["Case", *columns], rows, shares)] if columns else []


def _error_table(errors: Sequence[Statistics]) -> list[Flowable]:
    head = [
        "Method",
        "Expert",
        "Within 5 points",
        "Not measured",
        "Mean error (CI)",
        "Median (quartiles)",
        "Worst",
        "Bias",
        "ICC",
    ]
    rows = []
    for of in errors:
        limits = of["bland_altman"]
        rows.append(
            [
                _SPLITS[of["test"]],
                of["reference"],
                f"{of['close']} of {of['cases']}",
                str(of["not_measured"]),
                mean_interval(of["error"], 1),
                median(of["error"], 1),
                number(of["worst_error"]),
                f"{limits.bias:z.1f}" if limits else NOT_MEASURED,
                number(of["icc"] and of["icc"].value, 2),
            ]
        )
    note = (
        "In percentage points, from the middle of an expert's range. A case that failed or gave no split function "
        "counts as not within 5 points, and has no error to average."
    )
    return [
        heading("Split function against the experts"),
        table(head, rows, [2, 1.5, 1.3, 1.4, 2.1, 2.1, 1, 1, 1]),
        text(note, page.NOTE),
    ]


def _subgroup_table(groups: Sequence[Statistics]) -> list[Flowable]:
    head = ["Column", "Group", "Cases", "Left share, median (quartiles)", "Expert", "Mean error (CI)", "Worst error"]
    rows = []
    for group in groups:
        cells = [group["column"], group["group"], str(len(group["ids"])), median(group["left_percent"], 1)]
        rows += [
            [*cells, of["reference"], mean_interval(of["error"], 1), number(of["worst_error"])]
            for of in group["errors"]
            if of["test"] == "result"
        ] or [[*cells, *[NOT_MEASURED] * 3]]
    return [heading("Subgroups"), table(head, rows, [1.5, 1.5, 0.8, 2.8, 1.5, 2, 1.2])] if rows else []


def _range(ends: Sequence[float] | None) -> str:
    return "\N{EN DASH}".join(f"{end:g}" for end in dict.fromkeys(ends)) if ends else NOT_MEASURED
