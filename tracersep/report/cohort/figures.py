"""How both kinds of cohort show an estimate, and the agreement of paired values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from tracersep.agreement.estimates import Estimate
from tracersep.colours import GREY, colour
from tracersep.report import page
from tracersep.report.charts import Chart, Series
from tracersep.report.numbers import NOT_MEASURED, number
from tracersep.report.page import heading, side_by_side, text

Statistics = Mapping[str, Any]
"""As in cohort.json."""

HALF, HEIGHT = page.column_width(2), 44 * mm
_NAMED_OUTLIERS = 6
_NAME_LENGTH = 16


def interval(ends: Sequence[float], decimals: int) -> str:
    return " to ".join(f"{end:z.{decimals}f}" for end in ends)


def with_range(value: float | None, ends: Sequence[float] | None, decimals: int) -> str:
    if value is None:
        return NOT_MEASURED
    return f"{value:z.{decimals}f}" + (f" ({interval(ends, decimals)})" if ends else "")


def mean_sd(summary: Statistics, decimals: int = 2) -> str:
    mean = number(summary["mean"], decimals)
    return mean if summary["sd"] is None else f"{mean} ± {number(summary['sd'], decimals)}"


def mean_interval(summary: Statistics, decimals: int = 2, most: float = np.inf) -> str:
    """Show the mean of a quantity from 0 to `most`, with its confidence interval cut to that range."""
    ends = summary["mean_interval"] and np.clip(summary["mean_interval"], 0, most).tolist()
    return with_range(summary["mean"], ends, decimals)


def median(summary: Statistics, decimals: int = 2) -> str:
    return with_range(summary["median"], summary["quartiles"] if summary["cases"] > 1 else None, decimals)


def estimate(of: Estimate | None) -> str:
    return with_range(of.value, of.interval, 2) if of else NOT_MEASURED


def agreement_charts(title: str, pair: Statistics, test: str, units: str, difference_units: str) -> list[Flowable]:
    """Draw the regression beside the Bland-Altman plot, with the worst outliers named."""
    fit, limits, across = pair["regression"], pair["bland_altman"], pair["reference_values"]
    if limits is None:
        return [heading(title), text("These plots take two measured cases.", page.NOTE)]
    worst = sorted(map(pair["ids"].index, pair["outliers"]), key=lambda at: -abs(limits.differences[at] - limits.bias))
    names = {index: pair["ids"][index][:_NAME_LENGTH] for index in worst[:_NAMED_OUTLIERS]}
    ends = np.array([min(across), max(across)])
    series = [
        Series(ends, ends, GREY, "Equality", "dashes"),
        Series(across, pair["values"], colour(1), style="dots", names=names),
    ]
    if fit:
        label = f"y = {fit.slope:.3f} x {fit.intercept:+.2f}, r = {fit.r:.3f}"
        series.append(Series(ends, fit.slope * ends + fit.intercept, colour(0), label))
    lines = {"Bias": limits.bias, "+1.96 SD": limits.upper, "-1.96 SD": limits.lower}
    charts = [
        Chart(series, HALF, HEIGHT, x_label=f"{pair['reference']} ({units})", y_label=f"{test} ({units})"),
        Chart(
            [Series(limits.means, limits.differences, colour(1), style="dots", names=names)],
            HALF,
            HEIGHT,
            x_label=f"Mean of the two ({units})",
            y_label=f"Difference ({difference_units})",
            y_marks={f"{name}: {value:z.1f}": value for name, value in lines.items()},
        ),
    ]
    note = (
        f"With their CI: ICC {estimate(pair['icc'])}; bias {with_range(limits.bias, limits.bias_interval, 1)}; limits "
        f"of agreement {with_range(limits.lower, limits.lower_interval, 1)} and "
        f"{with_range(limits.upper, limits.upper_interval, 1)}. "
        f"Outliers: {', '.join(pair['ids'][index] for index in worst) or 'none'}."
    )
    return [heading(f"{title}; {len(across)} cases plotted"), side_by_side(charts, [HALF] * 2), text(note, page.NOTE)]
