"""How numbers read, in the PDF, the terminal and Slicer's tables. It needs no reportlab."""

from tracersep.volume import UNKNOWN_UNITS

NOT_MEASURED = "\N{EN DASH}"


def unit_label(units: str) -> str:
    """Return what stands beside a value in these units."""
    return "stored units" if units == UNKNOWN_UNITS else units


def number(value: float | None, decimals: int = 1) -> str:
    """Format a table cell. Large values lose their decimals, and small ones keep two significant digits."""
    if value is None:
        return NOT_MEASURED
    if decimals and 0 < abs(value) < 10.0**-decimals:
        return f"{value:.2g}"
    return f"{value:z.{0 if abs(value) >= 1000 else decimals}f}"


def change(percent: float | None) -> str:
    """Write a change in percent, with its sign."""
    return NOT_MEASURED if percent is None else f"{percent:+z.0f}%"
