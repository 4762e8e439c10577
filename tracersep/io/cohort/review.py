"""Stepping through a batch: opening a case again, and recording what the reviewer decided."""

from dataclasses import replace

from tracersep.errors import InputError
from tracersep.io.cohort import pet, renal
from tracersep.io.cohort.batch import DONE, REVIEW, REVIEWED, Case, read_case, save
from tracersep.io.cohort.inputs import input_key
from tracersep.io.cohort.run import JOBS
from tracersep.io.cohort.table import write_cohort
from tracersep.io.results.text import Row
from tracersep.workflows.pet import PetAnalysis
from tracersep.workflows.renal import RenalAnalysis

DECISIONS = ("accepted", "edited", "excluded")


def load_case(case: Case) -> PetAnalysis | RenalAnalysis:
    """The case's input and its result: the reviewed one if that was edited or still holds, else the automatic one."""
    _check_reviewable(case)
    settings = case.entry["settings"]
    if input_key(settings, case.folder.parent) != case.record["input_key"]:
        raise InputError(f"The files of case {case.id} have moved or changed. Run `tracersep batch` again.")
    holds = case.review.get("edited") or case.review.get("result_key") == case.record["result_key"]
    folder = case.folder / REVIEWED if holds else case.folder
    if case.job == "pet":
        return pet.load(folder, settings)
    return renal.load(folder, settings, case.review["settings"] if holds else settings)


def record_decision(case: Case, decision: str, analysis: PetAnalysis | RenalAnalysis | None = None) -> Case:
    """Save the decision, rebuild the cohort's table and report, and return the case as it then stands.

    An accepted or edited result goes to the case's `reviewed` folder, beside the automatic one. It is `analysis`, or
    what `load_case` gives. Accepting a case that was edited keeps it "edited".
    """
    if decision not in DECISIONS:
        raise InputError(f"There is no decision {decision!r}. Choose one of {', '.join(DECISIONS)}.")
    case = read_case(case.folder.parent, case.job, case.entry)
    review: Row = {"decision": decision}
    if decision != "excluded":
        _check_reviewable(case)
        edited = decision == "edited" or case.review.get("edited", False)
        review = {"decision": "edited" if edited else decision, "edited": edited}
        review |= _write_reviewed(case, analysis or load_case(case))
    save(case.folder / REVIEW, case.review | review)
    write_cohort(case.folder.parent)
    return read_case(case.folder.parent, case.job, case.entry)


def _check_reviewable(case: Case) -> None:
    if case.status != DONE:
        raise InputError(f"Case {case.id} has no result. {case.reason or 'Run `tracersep batch` again to finish it.'}")
    if case.entry["settings"] is None:
        raise InputError("An anonymous batch does not record where its inputs are. Run it without --anonymous.")


def _write_reviewed(case: Case, analysis: PetAnalysis | RenalAnalysis) -> Row:
    """Write the result, and return its rows with what it was made from. The readers are those of the case list."""
    folder, settings = case.folder / REVIEWED, case.entry["settings"]
    if isinstance(analysis, PetAnalysis):
        analysis = replace(analysis, references=pet.read_readers(settings, analysis.scan, analysis.source))
    analysis.write(folder, replace(case.options, reviewed=True, overwrite=True))
    rows = [row for row in JOBS[case.job].rows(folder, settings) if row["method"] not in case.entry["readers"]]
    return {
        "result_key": case.record["result_key"],
        "settings": settings,
        "rows": [row | {"method": REVIEWED} for row in rows],
    }
