"""The factor analysis job."""

from dataclasses import dataclass, field

from tracersep.factors import FactorParameters, separate
from tracersep.io.inputs.dynamic import StudyFiles, StudyInput
from tracersep.io.inputs.files import InputFile, Options
from tracersep.io.results.dynamic import FactorAnalysis
from tracersep.io.results.text import from_values
from tracersep.progress import Progress, part, silent


@dataclass(frozen=True)
class FactorRequest:
    """Separate any dynamic study into factors."""

    input: StudyFiles | StudyInput
    parameters: FactorParameters = field(default_factory=FactorParameters)

    @classmethod
    def from_options(cls, options: Options) -> "FactorRequest":
        return cls(StudyFiles.from_options(options, need_view=False), from_values(FactorParameters, options))

    @property
    def files(self) -> dict[str, InputFile]:
        return self.input.by_role if isinstance(self.input, StudyFiles) else {}

    def analyse(self, progress: Progress = silent) -> FactorAnalysis:
        given = self.input
        if isinstance(given, StudyFiles):
            given, progress = given.read(part(progress, 0, 0.2)), part(progress, 0.2, 1)
        result = separate(given.study, self.parameters, mask=given.mask, progress=progress)
        return FactorAnalysis(given.study, given.source, result, given.contours)
