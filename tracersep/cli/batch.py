"""`tracersep batch`."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tracersep.cli import DONE, FAILED, pet, renal, response, scan, study
from tracersep.cli.cells import case_options
from tracersep.cli.columns import reader_columns
from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, output_folder, path
from tracersep.cli.remedies import with_options
from tracersep.cli.streams import say
from tracersep.cli.terminal import counter, print_table, shown
from tracersep.errors import InputError
from tracersep.io.cohort.case_list import CaseList, column_name, folder_names, read_case_list
from tracersep.io.cohort.table import TABLE
from tracersep.io.inputs.files import Options
from tracersep.io.results.output import OutputOptions
from tracersep.io.results.text import Row, from_values
from tracersep.pet import METHODS
from tracersep.renal import SPLIT_LABELS
from tracersep.workflows.batch.run import run_batch
from tracersep.workflows.batch.task import UNCHANGED, Task
from tracersep.workflows.batch.workers import core_count, dask_pool, local_pool
from tracersep.workflows.pet import PetRequest
from tracersep.workflows.renal import RenalRequest
from tracersep.workflows.response import ResponseRequest

REQUESTS: dict[str, type[PetRequest | RenalRequest | ResponseRequest]] = {
    "pet": PetRequest,
    "renal": RenalRequest,
    "response": ResponseRequest,
}

COHORT_METHODS = ("local-contrast", "tnnmu", "th50", "th40", "affinity-propagation", "graph-cut", "random-walk")
"""The default and the rows of the paper's Table I, which a PET cohort with readers gets unless methods are named."""

COLUMNS = {
    "pet": (*pet.SEARCH, *pet.DECISIONS, *pet.REGIONS, *pet.TNNMU, *scan.READING, *pet.CT),
    "renal": (*renal.ANALYSIS, *renal.CORRECTIONS, *study.READING),
    "response": (
        *response.BOTH,
        *response.EACH["baseline"],
        *response.EACH["followup"],
        *response.PAIRS,
        response.ALLOW_INCOMPARABLE,
    ),
}
"""The options that a case list may set for each case."""

PET_COHORT = (
    pet.METHOD,
    Option("--no-leave-one-out", "", "skip the choice of D and tau", key="leave_one_out", constant=False),
)
BY = Option(
    "--by", "COLUMN", "also give the figures for each value of this column; may be repeated", column_name, repeats=True
)
WORKERS = (
    Option("--jobs", "N", "cases at a time (default: one for each core)", int),
    Option("--scheduler", "ADDRESS", "run on this Dask cluster, whose workers must see the same files"),
)
MEDIANS = {"volume_ml": ("Total lesion volume", " mL"), "left_percent": ("Left kidney's share", "%")}
LIST_HELP = (
    "a CSV with the columns 'id' and either 'scan' (PET), 'study' (renal), or 'baseline' and 'followup' (response). "
    "Columns that begin with 'reference' hold readers' contours, and with 'expert' the left kidney's share in "
    "percent. A column named like an option of that job's command, "
    "such as 'point' or 'furosemide_s', sets it for each case. Paths count from the CSV's folder"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", metavar="CASES.csv", help=LIST_HELP)
    for_pet, for_renal = ([option for option in COLUMNS[job] if option.type is not path] for job in ("pet", "renal"))
    groups = {
        "workers": WORKERS,
        "output (--overwrite runs every case again)": (*OUTPUT, DICOM, pet.MARGIN, BY),
        "for all cases": [option for option in for_pet if option in for_renal],
        "for all PET cases (with readers, the paper's methods run beside the default)": [
            *PET_COHORT,
            *(option for option in for_pet if option not in for_renal),
        ],
        "for all renal cases": [option for option in for_renal if option not in for_pet],
        "for all response cases, beside the PET options for reading": [response.ALLOW_INCOMPARABLE],
    }
    add_options(parser, groups)


def run(options: Options) -> int:
    cases = read_case_list(Path(options["cases"]))
    folder = output_folder(options, "batch", options["cases"])
    tasks = _tasks(cases, folder.resolve(), options)
    worker_count = options.get("jobs", core_count())
    if worker_count < 1:
        raise InputError(f"--jobs is {worker_count}. Give 1 or more.")
    _warn_of_unused_columns(cases, options.get("by", ()))
    endings: Counter[str] = Counter()
    workers = dask_pool(options["scheduler"]) if "scheduler" in options else local_pool(worker_count)
    with workers as pool, counter("Cases", len(tasks)) as count:

        def on_case(status: str) -> None:
            endings[status] += 1
            count()

        statistics = run_batch(cases.job, folder, tasks, pool, on_case)
    _print_cohort(statistics, endings[UNCHANGED])
    say(f"The table is {folder / TABLE}" + ", and the report is beside it" * options.get("report", True))
    return FAILED if endings["failed"] == len(tasks) else DONE


def _tasks(cases: CaseList, folder: Path, options: Options) -> list[Task]:
    """Make a task of each row. One that cannot be read becomes a case that fails, unless no row can be."""
    readers, output = reader_columns(cases), from_values(OutputOptions, options)
    shared = _shared_options(cases, options, any(readers.keys() & row.cells for row in cases.rows))
    columns = {option.column: option for option in COLUMNS[cases.job]}
    if absent := [name for name in options.get("by", ()) if name not in cases.columns]:
        raise InputError(f"--by names no column of the case list: {absent[0]}. Choose from {', '.join(cases.columns)}.")
    tasks = []
    for row, name in zip(cases.rows, folder_names([row.id for row in cases.rows]), strict=True):
        own, request, problem = {}, None, ""
        try:
            own = case_options(cases, row, columns, shared)
            request = REQUESTS[cases.job].from_options(own)
        except InputError as error:
            problem = error.anonymous if output.anonymous else str(error)
        task = Task(
            cases.job,
            row.id,
            folder / name,
            output,
            methods=tuple(shared.get("methods") or [own.get("model", "joint") if cases.job == "renal" else METHODS[0]]),
            readers=tuple(column for column in readers if column in row.cells),
            request=request,
            problem=problem,
            as_typed=own,
            experts=own.get("experts", {}),
            groups={column: row.cells.get(column, "") for column in options.get("by", ())},
            leave_one_out=shared.get("leave_one_out", True),
        )
        tasks.append(task)
    if all(task.problem for task in tasks):
        raise InputError(tasks[0].problem)
    return tasks


def _shared_options(cases: CaseList, options: Options, has_readers: bool) -> Row:
    """Check the options for all cases once, so that a slip does not fail each case in turn."""
    by_job = {
        "pet": (*COLUMNS["pet"], *PET_COHORT),
        "renal": COLUMNS["renal"],
        "response": (*COLUMNS["response"], pet.METHOD),
    }
    for option in (option for each in by_job.values() for option in each):
        if option.setting in options and option not in by_job[cases.job]:
            raise InputError(f"{option.flag} does not apply to a list of {cases.job} cases. Leave it out.")
    shared = {option.setting: options[option.setting] for option in by_job[cases.job] if option.setting in options}
    if cases.job == "pet" and has_readers:
        shared.setdefault("methods", COHORT_METHODS)
    request = REQUESTS[cases.job].from_options(shared | dict.fromkeys(cases.input_columns, ""))
    if isinstance(request, PetRequest):
        shared["methods"] = [parameters.method for parameters in request.methods]
    return shared


def _warn_of_unused_columns(cases: CaseList, groups: Sequence[str]) -> None:
    options = COLUMNS[cases.job]
    known = {"id", *cases.input_columns, *groups, *reader_columns(cases), *(option.column for option in options)}
    if unused := [name for name in cases.columns if name not in known]:
        hints = [f" To set {each.flag}, call it {each.column}." for each in options if each.name in unused]
        say(f"Warning: These columns are not used: {', '.join(unused)}.{''.join(hints)}")


def _split_label(method: str) -> str:
    return SPLIT_LABELS.get(method, method.capitalize())


def _print_dice(by_method: Row) -> None:
    rows = [
        [method, *(shown(of[key], 2) for key in ("mean", "sd", "median")), str(of["missed"]), str(of["failed"])]
        for method, of in by_method.items()
    ]
    print_table(["Method", "Mean Dice", "SD", "Median", "Missed", "Failed"], rows)
    for method, of in list(by_method.items())[:1]:
        if of["failed"]:
            without = shown(of["without_failed"]["mean"], 2)
            say(f"A failed case counts as Dice 0. Without those, the mean of {method} is {without}.")


def _print_cohort(statistics: Row, unchanged: int) -> None:
    counts = f"{statistics['done']} done, {statistics['failed']} failed, {statistics['excluded']} excluded"
    say(f"Cases: {counts}." + f" Unchanged since the last run: {unchanged}." * bool(unchanged))
    if categories := statistics.get("categories"):
        counts = ", ".join(f"{count} {name}" for name, count in categories.items())
        say(f"Categories: {counts}, {len(statistics['no_category'])} with none.")
    scopes = dict.fromkeys(each["scope"] for each in statistics.get("results", ()) if "scope" in each)
    scope = f" ({' or '.join(scopes)})" * bool(scopes)
    for key, (label, unit) in MEDIANS.items():
        if (of := statistics.get(key)) and of["cases"]:
            say(f"{label}{scope}: median {shown(of['median'])}{unit}, in {of['cases']} measured.")
    _print_dice(statistics.get("dice", {}))
    errors = [
        [
            _split_label(of["test"]),
            of["reference"],
            shown(of["mean_error"]),
            shown(of["worst_error"]),
            str(of["not_measured"]),
        ]
        for of in statistics.get("errors", [])
    ]
    print_table(["Method", "Against", "Mean error (points)", "Worst", "Not measured"], errors)
    for each in statistics["case_warnings"]:
        say(f"Warning: {', '.join(each['ids'])}: {with_options(each['warning'])}")
    for failure in statistics["failures"]:
        say(f"Failed: {failure['id']}: {with_options(failure['reason'])}")
    for warning in statistics["warnings"]:
        say(f"Warning: {warning}")
