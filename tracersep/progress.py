"""Progress callbacks for long work."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called with the fraction done, 0 to 1. It may raise to cancel the work."""


def silent(fraction: float) -> None:
    """Report to nobody: the default callback."""


def part(progress: Progress, start: float, stop: float) -> Progress:
    """Give one step of a job its own 0 to 1, which fills `start` to `stop` of the whole."""
    return lambda fraction: progress(start + (stop - start) * fraction)
