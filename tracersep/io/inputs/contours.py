"""Contour files as a job uses them: as regions, as segments to measure, or as readers' opinions."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tracersep.agreement import union
from tracersep.contour import Contour
from tracersep.io.contours import read_contours
from tracersep.io.images import is_image_file, stem
from tracersep.io.inputs.files import SEGMENT_SEPARATOR, InputFile, file_error, file_error_context
from tracersep.source import Source
from tracersep.volume import Volume

LESION_NAME = re.compile(
    r"(^|/)([gmb]tv|lesion|l[aä]e?sion|tumou?r|primar|nod(e|al|ul)|lymph|ln(?![a-z])|met(s|a|(?![a-z]))|mass(?!e[t])|"
    r"focus|neoplas|(segment|contour|label|roi|voi|[tnm])[ _]?\d)|\b(lesion|tumou?r|node|nodule|metastasis)\b",
    re.IGNORECASE,
)
"""How people and programs name a lesion, or number a segment that they do not name."""


@dataclass(frozen=True, eq=False)
class ContourReader:
    """Reads the contours that belong to one scan."""

    scan: Volume
    source: Source
    allow_mismatch: bool

    def segments(self, role: str, file: InputFile) -> tuple[Contour, ...]:
        with file_error_context(role, file.path):
            return read_contours(
                file.path, self.scan, self.source, names=file.segments, allow_mismatch=self.allow_mismatch
            )

    def region(self, file: InputFile | None) -> Volume | None:
        """Return the mask that limits an analysis: all the segments of its file."""
        return union("region", self.segments("region", file), self.scan).mask if file else None

    def opinion(self, name: str, file: InputFile) -> Contour:
        """Return one reader's contour, under the reader's name."""
        first, *rivals = self._opinions(name, file, self.segments(name, file))
        if rivals:
            raise file_error(
                name, file.path, f"It holds several outlines. Choose by writing FILE{SEGMENT_SEPARATOR}NAME."
            )
        return replace(first, name=name)

    def segments_and_opinions(self, files: Sequence[InputFile]) -> tuple[list[Contour], list[Contour]]:
        """Return every segment of these files, and the outlines to compare, under names that tell the files apart."""
        held = [self.segments("contour", file) for file in files]
        uses = Counter(segment.name for segments in held for segment in segments)
        everything, opinions = [], []
        for file, segments in zip(files, held, strict=True):
            has_namesake = sum(other.path.name == file.path.name for other in files) > 1
            place = file.path.resolve().parent.name if has_namesake else stem(file.path)
            named = [replace(each, name=f"{place}/{each.name}") if uses[each.name] > 1 else each for each in segments]
            everything += named
            opinions += self._opinions(f"{place} (joined)", file, named)
        return everything, opinions

    def _opinions(self, name: str, file: InputFile, segments: Sequence[Contour]) -> list[Contour]:
        """Return the outlines to compare with: each segment of the file as it is, or all as one reader's, under `name`.

        They are joined if they were chosen by name, or lie apart and are all lesions. Segments that overlap are rival
        outlines, and a DICOM file often holds organs beside the tumour, so there the names must say what they are.
        """
        are_lesions = is_image_file(file.path) or all(LESION_NAME.search(segment.name) for segment in segments)
        if len(segments) > 1 and (file.segments or (are_lesions and not self._overlap(segments))):
            return [union(name, segments, self.scan)]
        return list(segments)

    def _overlap(self, segments: Sequence[Contour]) -> bool:
        apart = sum(int(union("", [segment], self.scan).mask.array.sum()) for segment in segments)
        return apart > int(union("", segments, self.scan).mask.array.sum())
