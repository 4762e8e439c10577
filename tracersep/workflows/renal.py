"""The renogram job."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tracersep.errors import InputError
from tracersep.io.inputs.dynamic import StudyFiles, StudyInput
from tracersep.io.inputs.files import InputFile, Options
from tracersep.io.results.dynamic import PixelBox, RenalAnalysis, renal_corrections
from tracersep.io.results.text import from_values
from tracersep.progress import Progress, part, silent
from tracersep.renal import RenalParameters, analyse

MINUTES = (5, 30)
"""A time of furosemide in this range is far more often minutes than seconds."""


@dataclass(frozen=True)
class RenalRequest:
    """Report kidney function.

    Attributes
    ----------
    boxes, factor_names
        The user's corrections, beside the regions of the input: a box by side, and a name by factor, counted from 0.
    """

    input: StudyFiles | StudyInput
    parameters: RenalParameters = field(default_factory=RenalParameters)
    boxes: Mapping[str, PixelBox] = field(default_factory=dict)
    factor_names: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def from_options(cls, options: Options) -> "RenalRequest":
        if MINUTES[0] <= (given := options.get("furosemide_s", 0)) <= MINUTES[1]:
            raise InputError(
                f"Furosemide at {given:g} s may be meant as minutes. Give {60 * given:g} for that, or 0 if it was "
                "given with the tracer."
            )
        files = StudyFiles.from_options(options, need_view=True)
        return cls(files, from_values(RenalParameters, options), *renal_corrections(options))

    @property
    def files(self) -> dict[str, InputFile]:
        return self.input.by_role if isinstance(self.input, StudyFiles) else {}

    def analyse(self, progress: Progress = silent) -> RenalAnalysis:
        given = self.input
        if isinstance(given, StudyFiles):
            given, progress = given.read(part(progress, 0, 0.1)), part(progress, 0.1, 1)
        regions, boxes, names = dict(given.regions), dict(self.boxes), dict(self.factor_names)
        result = analyse(
            given.study,
            self.parameters,
            regions=regions,
            boxes=boxes,
            factor_names=names,
            post_void=given.post_void,
            progress=progress,
        )
        return RenalAnalysis(given.study, given.source, result, given.post_void, regions, boxes, names)
