"""Progress on stderr, and the summary on stdout."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from tracersep.cli.streams import say
from tracersep.io.inputs.files import Options
from tracersep.io.results.folder import INDEX
from tracersep.io.results.output import OutputOptions
from tracersep.io.results.text import Row, from_values, read_json
from tracersep.progress import Progress
from tracersep.report.numbers import number
from tracersep.workflows.job import Finished, Request, run_job

QUIET_S = 1.0
"""Work that ends sooner shows no bar, and does not pay for importing one."""
LOG_LINES = 20


@contextmanager
def counter(title: str, total: int) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each item. A terminal gets a bar, and a log at most `LOG_LINES` lines."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(desc=title, total=total) as bar:
            yield bar.update
        return
    counts = count(1)

    def log() -> None:
        done = next(counts)
        if done * LOG_LINES // total > (done - 1) * LOG_LINES // total:
            say(f"{title}: {done} of {total}", stream=sys.stderr)

    yield log


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Show a bar on a terminal, and nothing in a log."""
    began = time.monotonic()
    bars: list[Any] = []
    with ExitStack() as stack:

        def show(fraction: float) -> None:
            if not bars and time.monotonic() - began >= QUIET_S and sys.stderr.isatty():
                from tqdm import tqdm

                bar = tqdm(desc=title, total=1, initial=fraction, leave=False, bar_format="{l_bar}{bar}|")
                bars.append(stack.enter_context(bar))
            for bar in bars:
                bar.update(fraction - bar.n)

        yield show


def shown(value: Any, decimals: int = 1) -> str:
    """Return a JSON value for the terminal, rounded as in the report."""
    if isinstance(value, float):
        return number(value, decimals)
    return "-" if value is None else str(value)


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print the first column to the left and the others to the right; nothing where there are no rows."""
    lines = [head, *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *others in lines:
        cells = (cell.rjust(width + 1) for cell, width in zip(others, widths[1:], strict=True))
        say(" ".join([" ", first.ljust(widths[0]), *cells]))


def print_records(records: Sequence[Row], headings: Mapping[str, str]) -> None:
    print_table(list(headings.values()), [[shown(record[key], 2) for key in headings] for record in records])


@contextmanager
def summary(title: str, request: Request[Finished], folder: Path, options: Options) -> Iterator[tuple[Finished, Row]]:
    """Run the job, and give its analysis and its written result to print from. Its warnings and its place follow."""
    with progress_bar(title) as progress:
        analysis = run_job(request, folder, from_values(OutputOptions, options), progress)
    stored = read_json(folder / INDEX)
    yield analysis, stored
    for warning in stored["warnings"]:
        say(f"Warning: {warning}")
    say(f"Results are in {folder}")
