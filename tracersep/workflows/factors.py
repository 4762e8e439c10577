"""The factor analysis job."""

from dataclasses import dataclass, field, replace

import numpy as np

from tracersep.factors import FactorParameters, separate
from tracersep.io.inputs.dynamic import StudyFiles, StudyInput
from tracersep.io.inputs.files import InputFile, Options
from tracersep.io.results.dynamic import FactorAnalysis
from tracersep.io.results.text import from_values
from tracersep.progress import Progress, part, silent
from tracersep.renal.motion import correct_motion, estimate_motion


@dataclass(frozen=True)
class FactorRequest:
    """Separate any dynamic study into factors, after undoing any motion in a planar one."""

    input: StudyFiles | StudyInput
    parameters: FactorParameters = field(default_factory=FactorParameters)
    correct_motion: bool = True

    @classmethod
    def from_options(cls, options: Options) -> "FactorRequest":
        files = StudyFiles.from_options(options, need_view=False)
        return cls(files, from_values(FactorParameters, options), options.get("correct_motion", True))

    @property
    def files(self) -> dict[str, InputFile]:
        return self.input.by_role if isinstance(self.input, StudyFiles) else {}

    def analyse(self, progress: Progress = silent) -> FactorAnalysis:
        given = self.input
        if isinstance(given, StudyFiles):
            given, progress = given.read(part(progress, 0, 0.2)), part(progress, 0.2, 1)
        study, shifts_mm = given.study, None
        if self.correct_motion and study.is_planar:
            shifts_mm = estimate_motion(study)
            study = correct_motion(study, shifts_mm)
        result = separate(study, self.parameters, mask=given.mask, progress=progress)
        if shifts_mm is not None and shifts_mm.any():
            moved = f"The patient moved by up to {np.hypot(*shifts_mm.T).max():.0f} mm, and the frames were moved back."
            result = replace(result, warnings=(moved, *result.warnings))
        return FactorAnalysis(study, given.source, result, given.contours, shifts_mm)
