"""Writing to a terminal or a pipe."""

import os
import sys
from typing import TextIO


def say(text: str = "", *, end: str = "\n", stream: TextIO | None = None) -> None:
    """Print at once. If the reader has gone, as after `| head`, the job goes on and nothing more is said there."""
    stream = stream or sys.stdout
    try:
        print(text, end=end, file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
