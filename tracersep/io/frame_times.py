"""Frame times as people type them: 30x2,114x10."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError, private
from tracersep.io.limits import MAX_AXIS

FrameTimes = str | float | Sequence[float] | NDArray[np.float64]
"""Text as for `parse_frame_times`, one duration for all frames, or one for each, in seconds."""

_UNITS_S = {None: 1.0, "s": 1.0, "sec": 1.0, "ms": 0.001, "min": 60.0}
_TERM = re.compile(r"(?:(\d+)\s*[x\u00d7*]\s*|(pause)\s*)?(\d+(?:\.\d*)?|\.\d+)\s*(ms|min|sec|s)?")
_HOW = 'Type them as frames x seconds, such as "30x2,114x10", or as "10" if every frame lasts 10 s.'


class MissingTimes(InputError):
    """The frame times must be asked for."""

    def __init__(self, frame_count: int) -> None:
        super().__init__(
            f"The file does not give usable times for its {frame_count} frames. Give the frame times. {_HOW}"
        )
        self.frame_count = frame_count

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return MissingTimes, (self.frame_count,)


def parse_frame_times(times: FrameTimes, frame_count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each frame's start and duration in seconds.

    Terms, joined by commas, are `COUNTxDURATION`, `DURATION` or `pause DURATION`. A duration is in seconds unless it
    ends in `ms` or `min`. A lone duration holds for every frame.

    >>> parse_frame_times("2x5, pause 20, 1min", 3)
    (array([ 0.,  5., 30.]), array([ 5.,  5., 60.]))
    """
    text = times if isinstance(times, str) else ",".join(f"{each:f}" for each in np.ravel(times))
    terms = [term.strip() for term in re.split(r"[,;+\n]", text.lower()) if term.strip()]
    starts: list[float] = []
    durations: list[float] = []
    clock = 0.0
    for term in terms:
        match = _TERM.fullmatch(term)
        if not match or not (match[2] or float(match[3])):
            raise InputError(f"The frame times cannot be read{private(f' at {term!r}', '')}. {_HOW}")
        seconds = float(match[3]) * _UNITS_S[match[4]]
        if match[2]:
            clock += seconds
            continue
        count = int(match[1]) if match[1] else frame_count if len(terms) == 1 else 1
        if len(starts) + count > MAX_AXIS:
            raise InputError(f"The frame times are for over {MAX_AXIS:,} frames; the study has {frame_count}. {_HOW}")
        starts += [clock + seconds * n for n in range(count)]
        durations += [seconds] * count
        clock += seconds * count
    if len(starts) != frame_count:
        raise InputError(f"The frame times are for {len(starts)} frames, but the study has {frame_count}. {_HOW}")
    return np.array(starts), np.array(durations)
