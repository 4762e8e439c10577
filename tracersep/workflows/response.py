"""The response job: two scans of one patient, compared by PERCIST."""

from dataclasses import dataclass, replace
from pathlib import Path

from tracersep.io.inputs.files import InputFile, Options
from tracersep.io.inputs.pet import PetFiles, PetInput, remeasured
from tracersep.io.inputs.response import check_sources, read_result_on, require_sul, visit_options
from tracersep.io.results.folder import INDEX
from tracersep.io.results.pet import PetAnalysis
from tracersep.io.results.response import ResponseAnalysis
from tracersep.pet import PetResult
from tracersep.pet.decisions import apply_decisions
from tracersep.pet.response import TIMEPOINTS, Correction
from tracersep.pet.response.registration import Registration
from tracersep.progress import Progress, part, silent
from tracersep.workflows.pet import PetRequest


@dataclass(frozen=True)
class Visit:
    """One of the two scans.

    Attributes
    ----------
    pet
        How to read it, in SUL, and to search it; the decisions on its foci; where its reference regions are moved to.
    result
        Its lesions in any units, or a result folder that holds them, in place of a search.
    reviewed
        Someone has checked those lesions. A result folder says so itself.
    """

    pet: PetRequest
    result: PetResult | Path | None = None
    reviewed: bool = False

    @classmethod
    def from_options(cls, options: Options, key: str) -> "Visit":
        """Take the options for both scans, and over them those that begin with this scan's key."""
        merged, folder = visit_options(options, key)
        return cls(PetRequest.from_options(merged), folder)

    def read(self, name: str, progress: Progress) -> PetInput:
        given = self.pet.input.read(progress) if isinstance(self.pet.input, PetFiles) else self.pet.input
        require_sul(given.scan, given.source, name)
        return given

    def analyse(self, given: PetInput, name: str, progress: Progress) -> tuple[PetAnalysis, bool]:
        """Return the scan with its lesions, and whether those were reviewed."""
        pet, result, reviewed = self.pet, self.result, self.reviewed
        if result is None:
            return replace(pet, input=given).analyse(progress), reviewed
        if isinstance(result, Path):
            result, reviewed = read_result_on(result, given.scan, name)
        elif result.units != given.scan.units:
            result = remeasured(result, given.scan)
        result = apply_decisions(given.scan, result, pet.decisions)
        analysis = PetAnalysis(given.scan, given.source, result, ct=given.ct, ct_source=given.ct_source)
        return replace(analysis, prepared=pet.prepared, liver_ras=pet.liver_ras, aorta_ras=pet.aorta_ras), reviewed


@dataclass(frozen=True)
class ResponseRequest:
    """Compare a follow-up with its baseline.

    Attributes
    ----------
    corrections
        Pairs that the user sets.
    allow_mismatch, allow_incomparable
        Go on although the headers name two patients; give a category although a comparability check bars one.
    registration
        That of an earlier analysis of the same two scans, to save its time.
    """

    baseline: Visit
    followup: Visit
    corrections: tuple[Correction, ...] = ()
    allow_mismatch: bool = False
    allow_incomparable: bool = False
    registration: Registration | None = None

    @classmethod
    def from_options(cls, options: Options) -> "ResponseRequest":
        corrections = [Correction(tuple(each[:3]), tuple(each[3:])) for each in options.get("pair", ())]
        corrections += [Correction(baseline_ras=tuple(each)) for each in options.get("vanished", ())]
        corrections += [Correction(followup_ras=tuple(each)) for each in options.get("new", ())]
        return cls(
            Visit.from_options(options, "baseline"),
            Visit.from_options(options, "followup"),
            tuple(corrections),
            options.get("allow_mismatch", False),
            options.get("allow_incomparable", False),
        )

    @property
    def visits(self) -> dict[str, Visit]:
        """The two, by their names in a sentence."""
        return dict(zip(TIMEPOINTS.values(), (self.baseline, self.followup), strict=True))

    @property
    def files(self) -> dict[str, InputFile]:
        files = {f"{name} {role}": file for name, each in self.visits.items() for role, file in each.pet.files.items()}
        for name, visit in self.visits.items():
            if isinstance(folder := visit.result, Path):  # one of a response's own folders goes when that does
                files[f"{name} result"] = InputFile((folder.parent if folder.name in TIMEPOINTS else folder) / INDEX)
        return files

    def analyse(self, progress: Progress = silent) -> ResponseAnalysis:
        visits = list(enumerate(self.visits.items()))
        inputs = [visit.read(name, part(progress, 0.15 * n, 0.15 * (n + 1))) for n, (name, visit) in visits]
        check_sources([each.source for each in inputs], allow_mismatch=self.allow_mismatch)
        scans = [
            visit.analyse(inputs[n], name, part(progress, 0.3 + 0.3 * n, 0.6 + 0.3 * n)) for n, (name, visit) in visits
        ]
        return ResponseAnalysis.of(
            scans, self.corrections, self.allow_incomparable, self.registration, part(progress, 0.9, 1)
        )
