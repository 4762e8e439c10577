"""Line and scatter charts, drawn as vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from reportlab.platypus import Flowable

from tracersep.colours import Colour
from tracersep.report.page import INK, MUTED, RULE, SHADE, rgb

_FONT_SIZE = 6.5
_LEGEND_ROW = 8


@dataclass(frozen=True, eq=False)
class Series:
    """Points of one colour. `error` draws a bar that far above and below each. NaN points are left out.

    `names` are written beside the points, by index.
    """

    x: ArrayLike
    y: ArrayLike
    colour: Colour
    label: str = ""
    style: Literal["line", "dashes", "dots"] = "line"
    error: ArrayLike = 0.0
    names: Mapping[int, str] | None = None

    def points(self) -> NDArray[np.float64]:
        """Rows of x, y and error."""
        points = np.stack(np.broadcast_arrays(*(np.asarray(v, float) for v in (self.x, self.y, self.error))), axis=1)
        return points[np.isfinite(points).all(axis=1)]


class Chart(Flowable):
    """A chart with a legend of its labelled series.

    `x_marks` and `y_marks` are named lines across it, and `band` is a named, shaded range of x. `x_names` replaces
    the numbers along x, at 0, 1, 2... With `from_zero`, y includes zero.
    """

    def __init__(
        self,
        series: Sequence[Series],
        width: float,
        height: float,
        *,
        x_label: str = "",
        y_label: str = "",
        x_marks: Mapping[str, float] | None = None,
        y_marks: Mapping[str, float] | None = None,
        band: tuple[str, float, float] | None = None,
        x_names: Sequence[str] = (),
        from_zero: bool = True,
    ) -> None:
        super().__init__()
        self.series, self.width, self.height, self.band = series, width, height, band
        self.x_label, self.y_label, self.x_marks, self.y_marks = x_label, y_label, x_marks or {}, y_marks or {}
        x, y, error = np.vstack([np.empty((0, 3)), *(one.points() for one in series)]).T
        self.x_range, self.x_ticks = _axis([*x, *self.x_marks.values()], width / 45)
        self.y_range, self.y_ticks = _axis(
            [*y - error, *y + error, *self.y_marks.values(), *[0] * from_zero], height / 22
        )
        if x_names:
            self.x_range, self.x_ticks = (-0.5, len(x_names) - 0.5), dict(enumerate(x_names))

    def draw(self) -> None:
        self.canv.setFont("Helvetica", _FONT_SIZE)
        self.left = max(map(self.canv.stringWidth, self.y_ticks.values())) + (13 if self.y_label else 4)
        self.right, self.bottom = self.width - 4, 18 if self.x_label else 10
        self.top = self._draw_legend() - 3
        if self.band:
            self._draw_band(*self.band)
        self._draw_axes()
        self._draw_marks()
        for series in self.series:
            self._draw_series(series)

    def _x(self, value: ArrayLike) -> NDArray[np.float64]:
        return np.interp(np.asarray(value, float), self.x_range, (self.left, self.right))

    def _y(self, value: ArrayLike) -> NDArray[np.float64]:
        return np.interp(np.asarray(value, float), self.y_range, (self.bottom, self.top))

    def _draw_legend(self) -> float:
        """Draw it in rows from the top, and return where it ends."""
        x, y = self.right, self.height
        for series in (one for one in self.series if one.label):
            length = 18 + self.canv.stringWidth(series.label)
            if x + length > self.right:
                x, y = self.left, y - _LEGEND_ROW
            self._pen(series)
            self.canv.line(x, y + 2.5, x + 9, y + 2.5)
            self.canv.setFillColor(INK)
            self.canv.drawString(x + 11, y + 0.5, series.label)
            x += length
        return y

    def _draw_band(self, name: str, start: float, stop: float) -> None:
        left, right = self._x([start, stop])
        self.canv.setFillColor(SHADE)
        self.canv.rect(left, self.bottom, right - left, self.top - self.bottom, stroke=0, fill=1)
        self.canv.setFillColor(MUTED)
        self.canv.drawString(left + 1, self.top - 7, name)

    def _draw_axes(self) -> None:
        canvas = self.canv
        canvas.setDash()
        canvas.setLineWidth(0.3)
        canvas.setStrokeColor(RULE)
        canvas.setFillColor(MUTED)
        canvas.rect(self.left, self.bottom, self.right - self.left, self.top - self.bottom)
        for value, name in self.y_ticks.items():
            canvas.line(self.left, self._y(value), self.right, self._y(value))
            canvas.drawRightString(self.left - 2, self._y(value) - 2, name)
        for value, name in self.x_ticks.items():
            canvas.line(self._x(value), self.bottom, self._x(value), self.bottom - 2)
            canvas.drawCentredString(self._x(value), self.bottom - 8, name)
        canvas.drawCentredString((self.left + self.right) / 2, 2, self.x_label)
        canvas.rotate(90)
        canvas.drawCentredString((self.bottom + self.top) / 2, -_FONT_SIZE, self.y_label)
        canvas.rotate(-90)

    def _draw_marks(self) -> None:
        self.canv.setStrokeColor(MUTED)
        self.canv.setLineWidth(0.6)
        self.canv.setDash(2, 2)
        for name, value in self.x_marks.items():
            self.canv.line(self._x(value), self.bottom, self._x(value), self.top)
            self.canv.drawRightString(self._x(value) - 2, self.top - 7, name)
        for name, value in self.y_marks.items():
            self.canv.line(self.left, self._y(value), self.right, self._y(value))
            self.canv.drawRightString(self.right - 2, self._y(value) + 2, name)

    def _draw_series(self, series: Series) -> None:
        self._pen(series)
        x, y, error = series.points().T
        across, up = self._x(x), self._y(y)
        if series.style == "dots":
            for centre in zip(across, up, strict=True):
                self.canv.circle(*centre, 1.4, stroke=0, fill=1)
        elif len(x):
            path = self.canv.beginPath()
            path.moveTo(across[0], up[0])
            for point in zip(across[1:], up[1:], strict=True):
                path.lineTo(*point)
            self.canv.drawPath(path)
        if error.any():
            self.canv.lines(np.transpose([across, self._y(y - error), across, self._y(y + error)]).tolist())
        for index, name in (series.names or {}).items():
            is_right = across[index] > (self.left + self.right) / 2
            write = self.canv.drawRightString if is_right else self.canv.drawString
            write(across[index] + (-3 if is_right else 3), up[index] - 2, name)

    def _pen(self, series: Series) -> None:
        self.canv.setStrokeColor(rgb(series.colour))
        self.canv.setFillColor(rgb(series.colour))
        self.canv.setLineJoin(1)
        self.canv.setLineWidth(0.6 if series.style == "dashes" else 1)
        self.canv.setDash([2, 1.5] if series.style == "dashes" else [])


def _axis(values: Sequence[float], most_ticks: float) -> tuple[tuple[float, float], dict[float, str]]:
    """Give a range with a little room round the values, and round numbers within it."""
    low, high = min(values, default=0), max(values, default=1)
    room = (high - low) * 0.04 or abs(high) * 0.1 or 1
    low, high = low - room * (low != 0), high + room
    least_step = (high - low) / max(most_ticks, 2.5)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least_step))
    step = steps[steps >= least_step][0]
    ticks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
    return (low, high), {tick: f"{tick:zg}" for tick in ticks.tolist()}
