"""The tables and charts of a PET cohort."""

from collections.abc import Sequence

import numpy as np
from reportlab.platypus import Flowable

from tracersep.colours import reader_colour
from tracersep.report import page
from tracersep.report.charts import Chart, Series
from tracersep.report.cohort.figures import (
    HALF,
    HEIGHT,
    Statistics,
    agreement_charts,
    estimate,
    mean_interval,
    mean_sd,
    median,
)
from tracersep.report.numbers import NOT_MEASURED, number
from tracersep.report.page import heading, side_by_side, table, text


def pet_sections(statistics: Statistics) -> list[Flowable]:
    if not statistics["methods"]:
        return []
    main, readers, total = statistics["methods"][0], statistics["readers"], statistics["volume_ml"]
    volumes = (
        f"Total volume by {main}, in mL: mean ± SD {mean_sd(total, 1)}, median and quartiles {median(total, 1)}. "
        f"Cases with no lesion accepted: {statistics['lesion_free']}."
    )
    subgroups = _subgroup_table(statistics["subgroups"], main, bool(readers))
    if not readers:
        advice = text("Add a 'reference' column to the case list to compare with readers.", page.NOTE)
        return [text(volumes), advice, *subgroups, *_case_table(statistics["results"])]
    body = [
        text(volumes),
        *_dice_table(statistics["dice"], main),
        *_surface_table(statistics["surface"]),
        *_lesion_table(statistics["lesions"]),
        *subgroups,
        *_p_table(statistics["dice"], main, readers),
        *(_dice_chart(statistics["dice"], readers) if len(statistics["methods"]) > 1 else ()),
    ]
    for pair in statistics["volumes"]:
        title = f"Volumes, {pair['test']} against {pair['reference']}; Dice {mean_sd(pair['dice'])}"
        body += agreement_charts(title, pair, pair["test"], "mL", "% of mean")
    return body + _tuning_charts(statistics["leave_one_out"]) + _case_table(statistics["results"])


def _case_table(results: Sequence[Statistics]) -> list[Flowable]:
    head = ["Case", "Counted", "Lesions", "Volume (mL)", "Maximum", "TLG", "Units", "Suspicious, not counted"]
    rows = [
        [
            of["id"],
            of.get("scope", NOT_MEASURED),
            *(
                number(of.get(key), digits)
                for key, digits in (("lesions", 0), ("volume_ml", 1), ("max", 2), ("tlg", 1))
            ),
            of.get("units", NOT_MEASURED),
            number(of.get("suspicious"), 0),
        ]
        for of in results
    ]
    return [heading("Each case"), table(head, rows, [2, 2, 1, 1.3, 1.2, 1, 1.2, 2.3])] if rows else []


def _dice_table(dice: Statistics, main: str) -> list[Flowable]:
    head = ["Method", "Mean ± SD", "Mean (CI)", "Median (quartiles)", "Cases", "Missed", "Failed", "Without the failed"]
    rows = [
        [
            method,
            mean_sd(of),
            mean_interval(of, most=1),
            median(of),
            *(str(of[key]) for key in ("cases", "missed", "failed")),
            mean_sd(of["without_failed"]),
        ]
        for method, of in dice.items()
    ]
    low = ", ".join(f"{case_id} ({score:.2f})" for case_id, score in dice[main]["outliers"].items())
    note = f"A missed or failed case counts as Dice 0. False lesions are counted apart. Low outliers of {main}: "
    return [
        heading("Dice of each method, averaged over the readers"),
        table(head, rows, [2.4, 1.6, 2.3, 2.3, 1, 1, 1, 2]),
        text(f"{note}{low or 'none'}.", page.NOTE),
    ]


def _surface_table(surface: Statistics) -> list[Flowable]:
    rows = [
        [method, str(of["mean_surface_mm"]["cases"]), median(of["mean_surface_mm"], 1), median(of["surface_95_mm"], 1)]
        for method, of in surface.items()
    ]
    head = ["Method", "Cases with an outline", "Mean surface distance", "95% surface distance"]
    return [heading("Distance to the readers' surfaces in mm: median (quartiles)"), table(head, rows)]


def _lesion_table(lesions: Sequence[Statistics]) -> list[Flowable]:
    head = ["Method", "Reader", "Found", "Sensitivity (CI)", "False", "False mL a case (CI)", "Dice with the false"]
    rows = [
        [
            of["method"],
            of["reader"],
            f"{of['found']} of {of['found'] + of['missed']}",
            estimate(of["sensitivity"]),
            str(of["false"]),
            mean_interval(of["false_ml"], 1),
            mean_sd(of["overall_dice"]),
        ]
        for of in lesions
    ]
    note = "Failed cases are left out. The interval of the sensitivity takes each lesion as independent."
    shares = [2.4, 1.8, 1.3, 2.3, 1, 2.3, 2.1]
    return [heading("Lesions found and false"), table(head, rows, shares), text(note, page.NOTE)] if rows else []


def _subgroup_table(groups: Sequence[Statistics], main: str, has_readers: bool) -> list[Flowable]:
    head = ["Column", "Group", "Cases", "Volume in mL, median (quartiles)"]
    rows = [[of["column"], of["group"], str(len(of["ids"])), median(of["volume_ml"], 1)] for of in groups]
    if has_readers:
        head += ["Dice, mean (CI)", "Dice, median (quartiles)"]
        for row, of in zip(rows, groups, strict=True):
            dice = of["dice"].get(main)
            row += [mean_interval(dice, most=1), median(dice)] if dice else [NOT_MEASURED] * 2
    return (
        [heading(f"Subgroups, by {main}"), table(head, rows, [1.5, 1.5, 0.8, 3, 2, 2.3][: len(head)])] if rows else []
    )


def _p_table(dice: Statistics, main: str, readers: Sequence[str]) -> list[Flowable]:
    rows = [
        [method, *(_p_value(of["readers"][reader]["p"]) for reader in readers)]
        for method, of in dice.items()
        if method != main
    ]
    note = "By repeated-measures ANOVA, uncorrected for multiple comparisons. A dash: too few cases, or no variation."
    title = heading(f"P values of each method's Dice against that of {main}")
    return [title, table(["Method", *readers], rows), text(note, page.NOTE)] if rows else []


def _p_value(p: float | None) -> str:
    return NOT_MEASURED if p is None else f"{p:.2g}"


def _dice_chart(dice: Statistics, readers: Sequence[str]) -> list[Flowable]:
    series = []
    for index, reader in enumerate(readers):
        spreads = [of["readers"][reader] for of in dice.values()]
        across = np.arange(len(dice)) + 0.1 * (index - (len(readers) - 1) / 2)
        means, sds = [each["mean"] for each in spreads], [each["sd"] or 0 for each in spreads]
        series.append(Series(across, means, reader_colour(index), reader, "dots", sds))
    chart = Chart(series, page.WIDTH, HEIGHT, y_label="Dice", x_names=list(dice))
    return [heading("Dice against each reader, mean ± SD"), chart]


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
        charts.append(Chart(series, HALF, HEIGHT, x_label="Case left out", y_label=name))
    scores = "; ".join(f"{reader} {mean_sd(of['dice'])}" for reader, of in by_reader.items())
    return [
        heading("TNNMU's D and tau, chosen by leave-one-out"),
        side_by_side(charts, [HALF] * 2),
        text(f"Dice with each case's choice: {scores}. The tables above use the settings of the run.", page.NOTE),
    ]
