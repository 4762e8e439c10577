"""The report on a factor analysis, laid out like Figs. 2 and 3 of Tichý's paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from tracersep.colours import GREY, colour, reader_colour
from tracersep.factors import FactorResult
from tracersep.report import page
from tracersep.report.charts import Chart, Series
from tracersep.report.page import heading, side_by_side, text
from tracersep.report.pictures import Overlay, Picture
from tracersep.source import Source
from tracersep.study import DynamicStudy

_SIDES = {"posterior": ("L", "R"), "anterior": ("R", "L"), None: ("", "")}
_MONTAGE_PICTURES = 6
_ROW = 33 * mm
MINUTES = "Time (min)"


def write_factor_report(
    path: Path,
    study: DynamicStudy,
    result: FactorResult,
    source: Source,
    *,
    contour_curves: Mapping[str, NDArray] | None = None,
    reviewed: bool = False,
) -> None:
    """Write the study's montage, each factor's image beside its curve, the residual, and the mean in any contours."""
    cells = [_factor_cell(study, result, index) for index in range(len(result.curves))]
    residual = study_picture(study, result.residual, _ROW, _ROW, caption="Residual")
    cells.append(side_by_side([residual, _kernel_chart(result)], _cell_widths()))
    if result.input_curve is not None:
        series = Series(result.time_s / 60, result.input_curve, GREY, "Input curve")
        cells.append(Chart([series], page.column_width(2), _ROW, x_label=MINUTES, y_label="Relative"))
    rows = [side_by_side(cells[first : first + 2], [page.column_width(2)] * 2) for first in range(0, len(cells), 2)]
    body = [
        text(fit_summary(result), page.LEAD),
        heading("Study (min:s, on one square-root scale)"),
        montage(study),
        heading("Factors"),
        *rows,
    ]
    if contour_curves:
        shades = {name: reader_colour(index) for index, name in enumerate(contour_curves)}
        curves = [Series(result.time_s / 60, curve, shades[name]) for name, curve in contour_curves.items()]
        chart = Chart(curves, page.WIDTH, 1.5 * _ROW, x_label=MINUTES, y_label=result.units)
        body += [heading("Mean in each contour"), chart, page.legend(shades)]
    method = (
        f"Method: variational Bayes {result.parameters.model.upper()} (Tichý), {result.parameters.noise} noise. "
        f"Units: {result.units}. {describe_study(study)} {page.details(source)}"
    )
    page.write_report(
        path, "Factor analysis report", body, source=source, method=method, warnings=result.warnings, reviewed=reviewed
    )


def fit_summary(result: FactorResult) -> str:
    state = "converged" if result.converged else "did not converge"
    return (
        f"Factors: {len(result.curves)}, explaining {result.explained_variance:.1%} of the variance. The fit {state}."
    )


def describe_study(study: DynamicStudy) -> str:
    minutes = (study.frame_start_s[-1] + study.frame_duration_s[-1]) / 60
    view = f"{study.view or 'unknown'} view" if study.is_planar else "shown as maximum projections from the front"
    return f"Study: {len(study.frames)} frames over {minutes:.1f} min, {view}."


def montage(study: DynamicStudy, scaled_to: NDArray | None = None) -> Flowable:
    """Show the study over intervals that lengthen with time, on one square-root scale, set by `scaled_to`."""
    start_s, end_s = study.frame_start_s, study.frame_start_s + study.frame_duration_s
    wanted_s = start_s[0] + (end_s[-1] - start_s[0]) * np.linspace(0, 1, _MONTAGE_PICTURES + 1)[:-1] ** 2
    firsts = np.unique(np.abs(start_s[:, None] - wanted_s).argmin(axis=0))
    spans = list(zip(firsts, [*firsts[1:], len(start_s)], strict=True))
    images = [np.sqrt(mean_rate(study, slice(*span)).clip(0)) for span in spans]
    black = brightest(study, images, scaled_to)
    size = page.column_width(_MONTAGE_PICTURES)
    captions = [f"{_clock(start_s[first])}\N{EN DASH}{_clock(end_s[stop - 1])}" for first, stop in spans]
    pictures = [
        study_picture(study, image, size, 1.3 * size, caption=caption, black=black)
        for image, caption in zip(images, captions, strict=True)
    ]
    return side_by_side(pictures, [size] * len(pictures))


def mean_rate(study: DynamicStudy, frames: slice | NDArray) -> NDArray:
    """Return the mean activity in some frames, so that intervals of unequal length can be compared."""
    total: NDArray = np.nansum(study.frames[frames].astype(np.float32, copy=False), axis=0)
    return total / (study.frame_duration_s[frames].sum() if study.units == "counts" else len(study.frames[frames]))


def brightest(study: DynamicStudy, images: Sequence[NDArray], within: NDArray | None = None) -> float:
    """Return the value to draw black. A few hot pixels must not bleach the rest."""
    shown = (image if study.is_planar else _projected(study, image) for image in images)
    return max(float(np.nanpercentile(image if within is None else image * within, 99.8)) for image in shown)


def study_picture(
    study: DynamicStudy,
    image: NDArray,
    width: float,
    height: float,
    *,
    caption: str,
    overlays: Sequence[Overlay] = (),
    black: float | None = None,
) -> Picture:
    """Give an image on the study's grid, with the patient's sides marked where they are known."""
    if study.is_planar:
        flat, pixel_mm, sides = image.reshape(study.frames.shape[2:]), study.pixel_mm, _SIDES[study.view]
    else:
        flat, pixel_mm, sides = (
            _projected(study, image),
            study.volume(image).upright().spacing_mm[::2],
            _SIDES["anterior"],
        )
    black = black or brightest(study, [image])
    return Picture(flat, pixel_mm, width, height, black=black, overlays=overlays, sides=sides, caption=caption)


def factor_picture(study: DynamicStudy, result: FactorResult, index: int, size: float, caption: str) -> Picture:
    """Give a factor's image under its ROI, in the colour of its curve."""
    mask = result.masks[index]
    roi = Overlay(mask[0] if study.is_planar else _projected(study, mask), colour(index))
    return study_picture(study, result.images[index], size, size, caption=caption, overlays=[roi])


def _projected(study: DynamicStudy, image: NDArray) -> NDArray:
    return study.volume(image).upright().array.max(axis=1)[::-1, ::-1]


def _cell_widths() -> list[float]:
    return [_ROW, page.column_width(2) - _ROW - page.GAP]


def _factor_cell(study: DynamicStudy, result: FactorResult, index: int) -> Flowable:
    curve = Series(result.time_s / 60, result.curves[index], colour(index))
    chart = Chart([curve], _cell_widths()[1], _ROW, x_label=MINUTES, y_label=result.units)
    caption = f"Factor {index + 1}" + ": only motion" * (index in result.motion_factors)
    return side_by_side([factor_picture(study, result, index, _ROW, caption), chart], _cell_widths())


def _kernel_chart(result: FactorResult) -> Flowable:
    if result.kernels is None or result.lag_s is None:
        return text("")
    series = [Series(result.lag_s / 60, kernel, colour(index)) for index, kernel in enumerate(result.kernels)]
    return Chart(series, _cell_widths()[1], _ROW, x_label="Lag (min)", y_label="Kernels")


def _clock(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes}:{seconds:02d}"
