"""Where a tracer is, second by second: the arithmetic that the dynamic phantoms share."""

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]
"""One value per second."""

TC99M_HALF_LIFE_S = 21_624.0


def hold(inflow: Series, mean_s: float) -> Series:
    """Return the content of a well-mixed compartment."""
    return drain(inflow, np.full(len(inflow), 1 / mean_s))[0]


def drain(inflow: Series, rate_per_s: Series) -> tuple[Series, Series]:
    """Return the content and outflow of a well-mixed compartment whose rate of emptying varies."""
    contents, content = [], 0.0
    for gained, rate in zip(inflow.tolist(), rate_per_s.tolist(), strict=True):
        content += gained - rate * content
        contents.append(content)
    return np.array(contents), np.array(contents) * rate_per_s


def per_frame(series: Series, start_s: NDArray, duration_s: NDArray) -> NDArray[np.float64]:
    """Return the integral of a series over each frame."""
    total = np.concatenate([[0], np.cumsum(series)])
    seconds = np.arange(len(total))
    return np.interp(start_s + duration_s, seconds, total) - np.interp(start_s, seconds, total)


def appearance_s(content: Series) -> float:
    """Where the tangent at the steepest rise of a content meets zero."""
    slope = np.gradient(content)
    steepest = int(slope.argmax())
    return float(steepest + 0.5 - content[steepest] / slope[steepest])
