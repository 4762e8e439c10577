"""Contour files that settings name."""

from collections.abc import Sequence

from tracersep.agreement import union
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.io.contours import read_contours
from tracersep.io.jobs.settings import SEGMENT_SEPARATOR, Settings, about, chosen, split_segment
from tracersep.io.source import Source
from tracersep.volume import Volume


def read_segments(role: str, text: str, scan: Volume, source: Source, settings: Settings) -> tuple[Contour, ...]:
    """The segments of `FILE`, or the one of `FILE::NAME`."""
    file, names = split_segment(text)
    with about(role, file) as path:
        return read_contours(path, scan, source, names=names, **chosen(settings, "allow_mismatch"))


def opinions(name: str, segments: Sequence[Contour], scan: Volume) -> list[Contour]:
    """What one file gives to compare with.

    Segments that lie apart are one reader's lesions, and are joined under `name`. Segments that overlap are rival
    outlines, and stay as they are.
    """
    if len(segments) == 1 or _overlap(segments, scan):
        return list(segments)
    return [union(name, segments, scan)]


def read_reader(name: str, text: str, scan: Volume, source: Source, settings: Settings) -> Contour:
    """One reader's contour, under the reader's name."""
    first, *rivals = opinions(name, read_segments(name, text, scan, source, settings), scan)
    if rivals:
        with about(name, text):
            raise InputError(f"Its segments overlap. Choose one by writing FILE{SEGMENT_SEPARATOR}NAME.")
    return Contour(name, first.mask)


def read_region(settings: Settings, scan: Volume, source: Source) -> Volume | None:
    """The mask that limits the analysis, if one is given: all the segments of its file."""
    if "region" not in settings:
        return None
    return union("region", read_segments("region", settings["region"], scan, source, settings), scan).mask


def _overlap(segments: Sequence[Contour], scan: Volume) -> bool:
    joined = union("", segments, scan)
    apart = sum(int(union("", [segment], scan).mask.array.sum()) for segment in segments)
    return apart > int(joined.mask.array.sum())
