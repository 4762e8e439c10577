"""The renal analysis from its settings."""

from dataclasses import dataclass, replace
from pathlib import Path

from numpy.typing import NDArray

from tracersep.contour import resample_mask
from tracersep.io.dynamic import read_post_void
from tracersep.io.results.dynamic import write_renal_results
from tracersep.io.results.output import OutputOptions
from tracersep.io.results.text import from_values
from tracersep.progress import Progress, part, silent
from tracersep.renal import SIDES, RenalParameters, RenalResult, analyse
from tracersep.source import Source
from tracersep.study import DynamicStudy
from tracersep.workflows.contours import read_reader
from tracersep.workflows.settings import Settings, about, chosen
from tracersep.workflows.study import read_study


@dataclass(frozen=True, eq=False)
class RenalAnalysis:
    """A study, its renogram, and what the user gave to `analyse`: only the regions, boxes and names that they set."""

    study: DynamicStudy
    source: Source
    result: RenalResult
    post_void: DynamicStudy | None
    regions: dict[str, NDArray]
    boxes: dict[str, tuple[int, int, int, int]]
    factor_names: dict[int, str]

    def write(self, folder: Path, options: OutputOptions, progress: Progress = silent) -> tuple[str, ...]:
        return write_renal_results(
            folder,
            self.result,
            self.source,
            regions=self.regions,
            boxes=self.boxes,
            factor_names=self.factor_names,
            options=options,
            progress=progress,
        )


def analyse_study(
    settings: Settings, progress: Progress = silent, *, regions: dict[str, NDArray] | None = None
) -> RenalAnalysis:
    """Read and analyse the study. `regions` take the place of the region files in the settings."""
    parameters = from_values(RenalParameters, settings)
    study, source = read_study(settings, need_view=True, progress=part(progress, 0, 0.1))
    post_void = None
    if "post_void" in settings:
        post_void, source = _read_post_void(settings, study, source)
    regions = _read_regions(settings, study, source) if regions is None else regions
    boxes = {side: tuple(settings[f"{side}_box"]) for side in SIDES if f"{side}_box" in settings}
    names = {int(number) - 1: name for number, name in settings.get("factor_names", {}).items()}
    result = analyse(
        study,
        parameters,
        regions=regions,
        boxes=boxes,
        factor_names=names,
        post_void=post_void,
        progress=part(progress, 0.1, 1),
    )
    return RenalAnalysis(study, source, result, post_void, regions, boxes, names)


def _read_post_void(settings: Settings, study: DynamicStudy, source: Source) -> tuple[DynamicStudy, Source]:
    """The later image, and the study's source with that image's warnings added."""
    with about("post-void image", settings["post_void"]) as path:
        post_void, later = read_post_void(
            path,
            study,
            source,
            start_s=settings.get("post_void_start_s"),
            frame_times=settings.get("post_void_frame_times"),
            **chosen(settings, "view", "allow_mismatch"),
        )
    return post_void, replace(source, warnings=(*source.warnings, *later.warnings))


def _read_regions(settings: Settings, study: DynamicStudy, source: Source) -> dict[str, NDArray]:
    grid = study.volume(study.frames[0])
    return {
        name: resample_mask(read_reader(name, text, grid, source, settings).mask, grid)[0]
        for name, text in settings.get("regions", {}).items()
    }
