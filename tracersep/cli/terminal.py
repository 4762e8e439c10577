"""Progress on stderr, and the summary on stdout."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from tracersep.io.results.folder import INDEX
from tracersep.io.results.text import Row, read_json
from tracersep.progress import Progress
from tracersep.report.numbers import number

Item = TypeVar("Item")

QUIET_S = 1.0
"""Work that ends sooner shows no bar, and does not pay for importing one."""
LOG_LINES = 20


def counted(title: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """The items, under a bar on a terminal. A log gets plain lines instead, `LOG_LINES` at most."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        yield from tqdm(items, desc=title, total=total)
        return
    for done, item in enumerate(items, 1):
        if done * LOG_LINES // total > (done - 1) * LOG_LINES // total:
            print(f"{title}: {done} of {total}", file=sys.stderr, flush=True)
        yield item


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar on a terminal, and nothing in a log."""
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
    """A JSON value for the terminal, rounded as in the report."""
    if isinstance(value, float):
        return number(value, decimals)
    return "-" if value is None else str(value)


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column to the left and the others to the right; nothing where there are no rows."""
    lines = [head, *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *others in lines:
        print(
            " ",
            first.ljust(widths[0]),
            *(cell.rjust(width + 1) for cell, width in zip(others, widths[1:], strict=True)),
        )


def print_records(records: Sequence[Row], headings: Mapping[str, str]) -> None:
    print_table(list(headings.values()), [[shown(record[key], 2) for key in headings] for record in records])


@contextmanager
def summary(folder: Path) -> Iterator[Row]:
    """The written result, to print from. Its warnings and its place follow."""
    result = read_json(folder / INDEX)
    yield result
    for warning in result["warnings"]:
        print(f"Warning: {warning}")
    print(f"Results are in {folder}")
