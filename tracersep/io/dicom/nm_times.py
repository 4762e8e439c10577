"""When the frames of an NM acquisition were taken (PS3.3 C.8.4.14, C.7.6.5)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tracersep.io.dicom.decay import acquisition_offsets
from tracersep.io.dicom.header import Header
from tracersep.io.planar import SAME_TIME_S

Times = tuple[NDArray[np.float64], NDArray[np.float64]]
"""Starts and durations, in seconds."""


def planned_counts(header: Header) -> tuple[int, ...]:
    """Return the number of frames in each phase."""
    return tuple(int(item.positive("NumberOfFramesInPhase") or 0) for item in header.items("PhaseInformationSequence"))


def frame_times(owners: Sequence[Header], phases: NDArray, slices: NDArray) -> tuple[Times | None, tuple[str, ...]]:
    """Time one detector's frames, given the file that holds each, with any warnings. None where they cannot be."""
    times, warnings = _phase_times(owners[0], phases, slices)
    if times:
        return times, warnings
    if len(set(owners)) == len(owners):
        return _file_times(owners), ()
    return _cine_times(owners[0], len(owners)) if len(set(owners)) == 1 else None, ()


def _phase_times(header: Header, phases: NDArray, slices: NDArray) -> tuple[Times | None, tuple[str, ...]]:
    items = header.items("PhaseInformationSequence")
    if phases.min() < 1 or phases.max() > len(items):
        return None, ()
    starts: list[float] = []
    durations: list[float] = []
    clock_ms, lost = 0.0, 0
    for number, item in enumerate(items, 1):
        duration_ms, pause_ms = item.positive("ActualFrameDuration"), item.positive("PauseBetweenFrames") or 0
        places = slices[phases == number]
        planned = int(item.positive("NumberOfFramesInPhase") or places.size)
        # Time slices count from 1 in each phase, but some writers count on through the study.
        if places.size and places.max() > planned:
            places = places - places.min() + 1
        if duration_ms is None or (places.size and places.max() > planned):
            return None, ()
        clock_ms += item.positive("PhaseDelay") or 0
        starts += list(clock_ms + (places - 1) * (duration_ms + pause_ms))
        durations += [duration_ms] * places.size
        clock_ms += planned * (duration_ms + pause_ms) - pause_ms
        lost += planned - places.size
    warning = f"The study lacks {lost} of the frames that its phases plan. The others keep their planned times."
    return (np.array(starts) / 1000, np.array(durations) / 1000), ((warning,) if lost else ())


def _cine_times(header: Header, count: int) -> Times | None:
    """Time frames by the general multi-frame attributes. Frame Time Vector holds each one's step from the last."""
    steps_s = header.numbers("FrameTimeVector")[:count] / 1000
    if steps_s.size < count:
        steps_s = np.full(count, (header.positive("FrameTime") or 0) / 1000)
    if count < 2 or (steps_s[1:] <= 0).any():
        return None
    if steps_s[0] > 0:  # the standard's first step is 0, so these are durations
        return np.cumsum(steps_s) - steps_s, steps_s
    return np.cumsum(steps_s), _durations_s(steps_s[1:])


def _file_times(files: Sequence[Header]) -> Times | None:
    """Time frames that are a file each, by their own durations and Acquisition Times."""
    phases = [
        each.under(each.item("PhaseInformationSequence")) if len(planned_counts(each)) == 1 else each for each in files
    ]
    durations = np.array([each.positive("ActualFrameDuration") or 0 for each in phases]) / 1000
    acquisitions = acquisition_offsets(files)
    steps_s = np.diff(acquisitions[1]) if acquisitions else np.zeros(len(files) - 1)
    if not durations.all():
        return (np.cumsum([0, *steps_s]), _durations_s(steps_s)) if steps_s.size and (steps_s > 0).all() else None
    pauses_s = steps_s - durations[:-1]
    if not steps_s.any():  # without a clock, only their numbers show that none is missing
        skips = np.diff([each.number("InstanceNumber") or 0 for each in files])
        if (skips < 1).any() or len(set(skips)) > 1:
            return None
    elif (pauses_s < -SAME_TIME_S).any():
        return None
    return np.cumsum([0, *(durations[:-1] + pauses_s * (pauses_s > SAME_TIME_S / 2))]), durations


def _durations_s(steps_s: NDArray) -> NDArray[np.float64]:
    """Let each frame last until the next. A lone long step holds a pause, and the last frame is as the one before."""
    durations = steps_s.copy()
    pauses = np.flatnonzero(steps_s[1:-1] > 1.5 * np.maximum(steps_s[:-2], steps_s[2:])) + 1
    durations[pauses] = steps_s[pauses - 1]
    return np.append(durations, durations[-1])
