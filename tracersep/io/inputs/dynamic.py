"""The input of `factors` and `renal`: as files, and as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from numpy.typing import NDArray

from tracersep.contour import Contour, resample_mask
from tracersep.io.dynamic import AS_STORED, DynamicOptions, read_dynamic, read_post_void
from tracersep.io.inputs.contours import ContourReader
from tracersep.io.inputs.files import (
    InputFile,
    Options,
    by_role,
    file_error_context,
    optional_contours,
    optional_path,
)
from tracersep.io.results.text import from_values
from tracersep.progress import Progress, silent
from tracersep.source import Source
from tracersep.study import DynamicStudy


@dataclass(frozen=True, eq=False)
class StudyInput:
    """A dynamic study, and what was given with it.

    Attributes
    ----------
    post_void, regions
        For a renogram: the later image, and the regions that the user drew, by name.
    mask, contours
        For factors: the pixels to analyse, and contours whose time-activity curves are wanted.
    """

    study: DynamicStudy
    source: Source
    post_void: DynamicStudy | None = None
    regions: Mapping[str, NDArray] = field(default_factory=dict)
    mask: NDArray | None = None
    contours: tuple[Contour, ...] = ()


@dataclass(frozen=True)
class StudyFiles:
    """Where a `StudyInput` lies, and how to read it."""

    study: Path
    reading: DynamicOptions = AS_STORED
    post_void: Path | None = None
    post_void_start_s: float | None = None
    post_void_frame_times: str | None = None
    regions: Mapping[str, InputFile] = field(default_factory=dict)
    mask: InputFile | None = None
    contours: tuple[InputFile, ...] = ()

    @classmethod
    def from_options(cls, options: Options, *, need_view: bool) -> "StudyFiles":
        further = {key: optional_path(options, key) for key in ("second_view", "continued_in")}
        return cls(
            study=Path(options["study"]),
            reading=from_values(DynamicOptions, {**options, **further, "need_view": need_view}),
            post_void=optional_path(options, "post_void"),
            post_void_start_s=options.get("post_void_start_s"),
            post_void_frame_times=options.get("post_void_frame_times"),
            regions={name: InputFile.parse(text) for name, text in options.get("regions", {}).items()},
            mask=optional_contours(options, "region"),
            contours=tuple(map(InputFile.parse, options.get("contours", ()))),
        )

    @property
    def by_role(self) -> dict[str, InputFile]:
        regions = {f"regions {name}": file for name, file in self.regions.items()}
        contours = {f"contour {number}": file for number, file in enumerate(self.contours, 1)}
        return by_role({**self._parts, "post_void": self.post_void, "region": self.mask, **regions, **contours})

    @property
    def _parts(self) -> dict[str, Path]:
        """The files that together hold the study."""
        further = {"second_view": self.reading.second_view, "continued_in": self.reading.continued_in}
        return {"study": self.study} | {role: file for role, file in further.items() if isinstance(file, Path)}

    def read(self, progress: Progress = silent) -> StudyInput:
        with file_error_context("study", " and ".join(map(str, self._parts.values()))):
            study, source = read_dynamic(self.study, self.reading, progress=progress)
        post_void, source = self._read_post_void(study, source)
        grid = study.volume(study.frames[0])
        reader = ContourReader(grid, source, self.reading.allow_mismatch)
        regions = {name: resample_mask(reader.opinion(name, file).mask, grid)[0] for name, file in self.regions.items()}
        region = reader.region(self.mask)
        contours = tuple(segment for file in self.contours for segment in reader.segments("contour", file))
        return StudyInput(study, source, post_void, regions, resample_mask(region, grid) if region else None, contours)

    def _read_post_void(self, study: DynamicStudy, source: Source) -> tuple[DynamicStudy | None, Source]:
        """Return the later image, and the study's source with that image's warnings added."""
        if self.post_void is None:
            return None, source
        with file_error_context("post-void image", self.post_void):
            post_void, later = read_post_void(
                self.post_void,
                study,
                source,
                start_s=self.post_void_start_s,
                frame_times=self.post_void_frame_times,
                view=self.reading.view,
                allow_mismatch=self.reading.allow_mismatch,
            )
        return post_void, replace(source, warnings=(*source.warnings, *later.warnings))
