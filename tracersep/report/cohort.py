"""A cohort's report: the analyses of Kopriva et al. (2017) for PET, and of Tichý for renal studies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from tracersep.colours import GREY, colour, reader_colour
from tracersep.renal.result import SPLIT_LABELS
from tracersep.report import page
from tracersep.report.charts import Chart, Series
from tracersep.report.numbers import NOT_MEASURED, number
from tracersep.report.page import heading, side_by_side, table, text
from tracersep.source import Source

Statistics = Mapping[str, Any]
"""From cohort.json."""

_HALF, _HEIGHT = page.column_width(2), 44 * mm
_LISTED_IDS = 20
_SPLITS = {"result": "Result", **SPLIT_LABELS}


def write_cohort_report(path: Path, statistics: Statistics) -> None:
    """The tables and figures that the cohort's readers or experts allow, then the cases that failed or warned."""
    is_pet = statistics["job"] == "pet"
    body = [text(_overview(statistics), page.LEAD), *(_pet(statistics) if is_pet else _renal(statistics))]
    if failures := statistics["failures"]:
        body += [heading("Failures"), table(["Case", "Reason"], [[f["id"], f["reason"]] for f in failures], [1, 6])]
    if warned := statistics["case_warnings"]:
        rows = [[_ids(each["ids"]), each["warning"]] for each in warned]
        body += [heading("The cases' warnings"), table(["Cases", "Warning"], rows, [2, 5])]
    page.write_report(
        path,
        "PET cohort" if is_pet else "Renal cohort",
        body,
        source=Source(),
        method="The figures describe the automatic results, before any edit. Only excluded cases are left out.",
        warnings=statistics["warnings"],
        reviewed=None,
    )


def _ids(ids: Sequence[str]) -> str:
    """A table's row cannot run over a page, and cohort.csv has them all."""
    more = len(ids) - _LISTED_IDS
    return ", ".join(ids[:_LISTED_IDS]) + (f" and {more} more" if more > 0 else "")


def _overview(statistics: Statistics) -> str:
    counts = [f"{statistics[key]} {key}" for key in ("done", "failed", "pending", "excluded") if statistics[key]]
    reviewed = f"Reviewed: {statistics['accepted']} accepted, {statistics['edited']} edited."
    warned = len({case_id for each in statistics["case_warnings"] for case_id in each["ids"]})
    warnings = f" With warnings, listed at the end: {warned}." if warned else ""
    return f"Cases: {statistics['cases']} ({', '.join(counts)}). {reviewed}{warnings}"


def _mean_sd(spread: Statistics, decimals: int = 2) -> str:
    mean = number(spread["mean"], decimals)
    return mean if spread["sd"] is None else f"{mean} ± {number(spread['sd'], decimals)}"


def _pet(statistics: Statistics) -> list[Flowable]:
    if not statistics["methods"]:
        return []
    main, readers = statistics["methods"][0], statistics["readers"]
    volumes = (
        f"Total volume by {main}: {_mean_sd(statistics['volume_ml'], 1)} mL (mean ± SD). "
        f"Cases with no lesion accepted: {statistics['lesion_free']}."
    )
    if not readers:
        return [text(volumes), text("Add a 'reference' column to the case list to compare with readers.", page.NOTE)]
    body = [text(volumes), *_dice_tables(statistics["dice"], main, readers), *_dice_chart(statistics["dice"], readers)]
    for pair in statistics["volumes"]:
        title = f"Volumes, {pair['test']} against {pair['reference']} (Fig. 6); Dice {_mean_sd(pair['dice'])}"
        body += _agreement_charts(title, pair, "mL", "% of mean")
    return body + _tuning_charts(statistics["leave_one_out"])


def _dice_tables(dice: Statistics, main: str, readers: Sequence[str]) -> list[Flowable]:
    head = ["Method", "Dice, mean ± SD", "Cases", "Missed", "Failed", "Dice without the failed"]
    rows = [
        [method, _mean_sd(of), *(str(of[key]) for key in ("cases", "missed", "failed")), _mean_sd(of["without_failed"])]
        for method, of in dice.items()
    ]
    body = [
        heading("Dice, averaged over the readers (Table I of Kopriva et al. 2017)"),
        table(head, rows, [2, 2, 1, 1, 1, 2]),
        text("A missed or failed case counts as Dice 0.", page.NOTE),
    ]
    p_values = [
        [method, *(_p_value(of["readers"][reader]["p"]) for reader in readers)]
        for method, of in dice.items()
        if method != main
    ]
    if p_values:
        body += [
            heading(f"P values of Dice against that of {main}, by repeated-measures ANOVA (Table II)"),
            table(["Method", *readers], p_values),
            text("Not corrected for multiple comparisons. A dash: too few cases, or no variation.", page.NOTE),
        ]
    return body


def _p_value(p: float | None) -> str:
    return NOT_MEASURED if p is None else f"{p:.2g}"


def _dice_chart(dice: Statistics, readers: Sequence[str]) -> list[Flowable]:
    series = []
    for index, reader in enumerate(readers):
        spreads = [of["readers"][reader] for of in dice.values()]
        across = np.arange(len(dice)) + 0.1 * (index - (len(readers) - 1) / 2)
        means, sds = [each["mean"] for each in spreads], [each["sd"] or 0 for each in spreads]
        series.append(Series(across, means, reader_colour(index), reader, "dots", sds))
    chart = Chart(series, page.WIDTH, _HEIGHT, y_label="Dice", x_names=list(dice))
    return [heading("Dice against each reader, mean ± SD (Fig. 9)"), chart]


def _agreement_charts(title: str, pair: Statistics, units: str, difference_units: str) -> list[Flowable]:
    """The regression beside the Bland-Altman plot."""
    fit, limits, across = pair["regression"], pair["bland_altman"], pair["reference_values"]
    if limits is None:
        return [heading(title), text("These plots take two measured cases.", page.NOTE)]
    ends = np.array([min(across), max(across)])
    series = [Series(ends, ends, GREY, "Equality", "dashes"), Series(across, pair["values"], colour(1), style="dots")]
    if fit:
        label = f"y = {fit.slope:.3f} x {fit.intercept:+.2f}, r = {fit.r:.3f}"
        series.append(Series(ends, fit.slope * ends + fit.intercept, colour(0), label))
    test = _SPLITS.get(pair["test"], pair["test"])
    lines = {"Bias": limits.bias, "+1.96 SD": limits.upper, "-1.96 SD": limits.lower}
    charts = [
        Chart(series, _HALF, _HEIGHT, x_label=f"{pair['reference']} ({units})", y_label=f"{test} ({units})"),
        Chart(
            [Series(limits.means, limits.differences, colour(1), style="dots")],
            _HALF,
            _HEIGHT,
            x_label=f"Mean of the two ({units})",
            y_label=f"Difference ({difference_units})",
            y_marks={f"{name}: {value:z.1f}": value for name, value in lines.items()},
        ),
    ]
    return [heading(f"{title}; {len(across)} cases plotted"), side_by_side(charts, [_HALF] * 2)]


def _tuning_charts(by_reader: Statistics) -> list[Flowable]:
    if not by_reader:
        return []
    charts = []
    for key, name in {"orders": "D", "taus": "tau"}.items():
        series = [
            Series(
                np.arange(1, len(of[key]) + 1) + 0.1 * index,
                of[key],
                reader_colour(index),
                f"{reader}: mean {np.mean(of[key]):.3g}",
                "dots",
            )
            for index, (reader, of) in enumerate(by_reader.items())
        ]
        charts.append(Chart(series, _HALF, _HEIGHT, x_label="Case left out", y_label=name))
    scores = "; ".join(f"{reader} {_mean_sd(of['dice'])}" for reader, of in by_reader.items())
    return [
        heading("TNNMU's D and tau, chosen by leave-one-out (Fig. 7)"),
        side_by_side(charts, [_HALF] * 2),
        text(f"Dice with each case's choice: {scores}. Tables I and II use the settings of the run.", page.NOTE),
    ]


def _renal(statistics: Statistics) -> list[Flowable]:
    methods, readers, errors = statistics["methods"], statistics["readers"], statistics["errors"]
    body = _error_table(errors) if errors else []
    for pair in errors:
        if pair["test"] == "result":
            body += _agreement_charts(f"Left kidney's share, against {pair['reference']}", pair, "%", "points")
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
    return [*body, heading("Left kidney's share in % (Table 1 of Tichý)"), table(head, rows, shares)]


def _error_table(errors: Sequence[Statistics]) -> list[Flowable]:
    head = ["Method", "Expert", "Within 5 points", "Not measured", "Mean error", "Worst error", "Bias", "95% limits"]
    rows = []
    for of in errors:
        limits = of["bland_altman"]
        rows.append(
            [
                _SPLITS[of["test"]],
                of["reference"],
                f"{of['close']} of {of['cases']}",
                str(of["not_measured"]),
                number(of["mean_error"]),
                number(of["worst_error"]),
                f"{limits.bias:z.1f}" if limits else NOT_MEASURED,
                f"{limits.lower:z.1f} to {limits.upper:z.1f}" if limits else NOT_MEASURED,
            ]
        )
    note = (
        "In percentage points, from the middle of an expert's range. A case that failed or gave no split function "
        "counts as not within 5 points, and has no error to average."
    )
    return [heading("Split function against the experts"), table(head, rows), text(note, page.NOTE)]


def _range(ends: Sequence[float] | None) -> str:
    return "\N{EN DASH}".join(f"{end:g}" for end in dict.fromkeys(ends)) if ends else NOT_MEASURED
