"""Progress on stderr, and the summary on stdout."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from tracersep.cli.remedies import with_options
from tracersep.cli.streams import say
from tracersep.io.inputs.files import Options
from tracersep.io.results.folder import INDEX
from tracersep.io.results.output import OutputOptions
from tracersep.io.results.text import Row, from_values, read_json
from tracersep.progress import Progress
from tracersep.report.numbers import number
from tracersep.workflows.job import Finished, Request, run_job

QUIET_S = 1.0
"""Work that ends sooner shows no progress."""
LOG_LINES = 20


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that rewrites the terminal's last line, which is wiped at the end."""
    last = ""

    def show(text: str) -> None:
        nonlocal last
        if text != last:
            say(f"\r{text.ljust(len(last))}\r", end="", stream=sys.stderr)
            last = text

    try:
        yield show
    finally:
        show("")


@contextmanager
def counter(title: str, total: int) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each item. A terminal gets one line, and a log at most `LOG_LINES`."""
    counts = count()
    with _status_line() as show:

        def step() -> None:
            done = next(counts)
            if sys.stderr.isatty():
                show(f"{title}: {done} of {total}")
            elif done and done * LOG_LINES // total > (done - 1) * LOG_LINES // total:
                say(f"{title}: {done} of {total}", stream=sys.stderr)

        step()
        yield step


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Show the percentage done on a terminal, and nothing in a log."""
    began = time.monotonic()
    with _status_line() as show:

        def step(fraction: float) -> None:
            if time.monotonic() - began >= QUIET_S and sys.stderr.isatty():
                show(f"{title}: {fraction:.0%}")

        yield step


def shown(value: Any, decimals: int = 1) -> str:
    """Return a JSON value for the terminal, rounded as in the report."""
    if isinstance(value, float):
        return number(value, decimals)
    return "-" if value in (None, "") else str(value)


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print columns of words to the left and columns of numbers to the right; nothing where there are no rows."""
    columns = []
    for index, (title, *cells) in enumerate(zip(head, *rows, strict=True) if rows else ()):
        align = str.rjust if index and any(re.match(r"[-+]?\d", cell) for cell in cells) else str.ljust
        columns.append([align(cell, max(map(len, [title, *cells]))) for cell in (title, *cells)])
    for line in zip(*columns, strict=True):
        say(f"  {'  '.join(line)}".rstrip())


def print_records(records: Sequence[Row], headings: Mapping[str, str]) -> None:
    """Print the columns that hold anything."""
    keys = [key for key in headings if any(record[key] not in (None, "") for record in records)]
    rows = [[shown(record[key], 1 if key.endswith(("_ml", "_mm", "tlg")) else 2) for key in keys] for record in records]
    print_table([headings[key] for key in keys], rows)


@contextmanager
def summary(title: str, request: Request[Finished], folder: Path, options: Options) -> Iterator[tuple[Finished, Row]]:
    """Run the job, and give its analysis and its written result to print from. Its warnings and its place follow."""
    with progress_bar(title) as progress:
        analysis = run_job(request, folder, from_values(OutputOptions, options), progress)
    stored = read_json(folder / INDEX)
    yield analysis, stored
    for warning in stored["warnings"]:
        say(f"Warning: {with_options(warning)}")
    say(f"Results are in {folder}")
