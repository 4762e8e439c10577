"""The response job: two scans of one patient, compared by PERCIST."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tracersep.errors import InputError
from tracersep.io.inputs.files import InputFile, Options, optional_path
from tracersep.io.inputs.pet import PetFiles, PetInput, remeasured
from tracersep.io.inputs.response import (
    days_between,
    is_result_folder,
    is_same_patient,
    read_result_on,
    recorded_options,
    require_sul,
    scanner_of,
)
from tracersep.io.results.folder import INDEX
from tracersep.io.results.pet import PetAnalysis
from tracersep.io.results.response import ResponseAnalysis
from tracersep.pet import PetResult
from tracersep.pet.decisions import apply_decisions
from tracersep.pet.response import TIMEPOINTS, Correction, Timepoint, assess_response
from tracersep.pet.response.registration import Registration
from tracersep.progress import Progress, part, silent
from tracersep.source import Source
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
        own = {name.removeprefix(f"{key}_"): value for name, value in options.items() if name.startswith(f"{key}_")}
        scan, folder = options[key], optional_path(own, "result")
        is_folder = bool(scan) and folder is None and is_result_folder(Path(scan))
        folder = Path(scan) if is_folder else folder
        recorded = recorded_options(folder, TIMEPOINTS[key], needs_scan=is_folder) if folder else {}
        if folder and "points" in own:
            raise InputError(f"The {TIMEPOINTS[key]} has both a result and points to outline. Leave one of them out.")
        merged = {"scan": scan, **recorded, **options, **own, "sul": True, "search": "body"}
        return cls(PetRequest.from_options(merged), folder)

    def read(self, name: str, progress: Progress) -> PetInput:
        given = self.pet.input.read(progress) if isinstance(self.pet.input, PetFiles) else self.pet.input
        require_sul(given.scan, given.source, name)
        return given

    def analyse(self, given: PetInput, name: str, progress: Progress) -> tuple[PetAnalysis, Timepoint]:
        result, reviewed = self.result, self.reviewed
        if isinstance(result, Path):
            result, reviewed = read_result_on(result, given.scan, name)
        elif result and result.units != given.scan.units:
            result = remeasured(result, given.scan)
        if result is None:
            analysis = replace(self.pet, input=given, liver_ras=None, aorta_ras=None).analyse(progress)
        else:
            result = apply_decisions(given.scan, result, self.pet.decisions)
            analysis = PetAnalysis(given.scan, given.source, result, ct=given.ct, ct_source=given.ct_source)
        uptake_min, dose_mbq = (_number(given.source, key) for key in ("uptake_min", "dose_mbq"))
        regions = self.pet.liver_ras, self.pet.aorta_ras
        return analysis, Timepoint(
            given.scan, analysis.result, reviewed, *regions, uptake_min, dose_mbq, scanner_of(given.source)
        )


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
        notes, interval_days = check_sources([each.source for each in inputs], allow_mismatch=self.allow_mismatch)
        (first, before), (second, after) = (
            visit.analyse(inputs[n], name, part(progress, 0.3 + 0.3 * n, 0.6 + 0.3 * n)) for n, (name, visit) in visits
        )
        response = assess_response(
            before,
            after,
            self.corrections,
            allow_incomparable=self.allow_incomparable,
            registration=self.registration,
            progress=part(progress, 0.9, 1),
        )
        first, second = (
            replace(first, result=response.baseline.result),
            replace(second, result=response.followup.result),
        )
        if response.registration.correlation > 0.9999:
            notes.append("The two scans look identical. Check that the same one was not given twice.")
        return ResponseAnalysis(
            first, second, response, self.corrections, self.allow_incomparable, interval_days, tuple(notes)
        )


def check_sources(sources: Sequence[Source], *, allow_mismatch: bool) -> tuple[list[str], float | None]:
    """Refuse two patients, or the wrong order. Return any warnings, and the days between the scans."""
    notes, interval_days = [], days_between(*sources)
    if not is_same_patient(*sources):
        if not allow_mismatch:
            raise InputError(
                "The follow-up is from another patient than the baseline: the ID, name or date of birth differs. "
                "Check the two scans. If they belong together, allow the mismatch."
            )
        notes.append("The headers name two different patients.")
    if interval_days is None:
        notes.append("A scan has no date, so the order of the two was not checked.")
    elif interval_days < 0:
        raise InputError("The follow-up is the earlier scan. Give the baseline first.")
    return notes, interval_days


def _number(source: Source, key: str) -> float | None:
    value = source.details.get(key)
    return None if value is None else float(value)
