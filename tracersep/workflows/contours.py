"""Contour files that settings name."""

from collections.abc import Sequence

from tracersep.agreement import union
from tracersep.contour import Contour
from tracersep.io.contours import read_contours
from tracersep.io.images import is_image_file
from tracersep.source import Source
from tracersep.volume import Volume
from tracersep.workflows.settings import SEGMENT_SEPARATOR, Settings, about, chosen, file_error, split_segments


def read_segments(role: str, text: str, scan: Volume, source: Source, settings: Settings) -> tuple[Contour, ...]:
    """The segments of `FILE`, or those of `FILE::NAME`."""
    file, names = split_segments(text)
    with about(role, file) as path:
        return read_contours(path, scan, source, names=names, **chosen(settings, "allow_mismatch"))


def opinions(name: str, text: str, segments: Sequence[Contour], scan: Volume) -> list[Contour]:
    """What the segments of one file give to compare with: each as it is, or all as one reader's, under `name`.

    They are joined if they were chosen by name, or lie apart in a label image. Segments that overlap are rival
    outlines, and a DICOM file often holds organs beside the tumour.
    """
    file, names = split_segments(text)
    if len(segments) > 1 and (names or (is_image_file(file) and not _overlap(segments, scan))):
        return [union(name, segments, scan)]
    return list(segments)


def read_reader(name: str, text: str, scan: Volume, source: Source, settings: Settings) -> Contour:
    """One reader's contour, under the reader's name."""
    first, *rivals = opinions(name, text, read_segments(name, text, scan, source, settings), scan)
    if rivals:
        raise file_error(name, text, f"It holds several outlines. Choose by writing FILE{SEGMENT_SEPARATOR}NAME.")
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
