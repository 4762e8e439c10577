"""`tracersep batch`."""

import argparse
from collections import Counter
from pathlib import Path

from tracersep.cli import DONE, FAILED, pet, renal, scan, study
from tracersep.cli.cells import READER_PREFIXES, case_settings, readers
from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, output_folder, path
from tracersep.cli.terminal import counted, print_table, shown
from tracersep.errors import InputError
from tracersep.io.cohort.batch import Task, start_batch
from tracersep.io.cohort.case_list import CaseList, folder_names, read_case_list
from tracersep.io.cohort.run import UNCHANGED, run_cases
from tracersep.io.cohort.table import TABLE, write_cohort
from tracersep.io.cohort.workers import core_count, dask_pool, local_pool
from tracersep.io.results.output import OutputOptions
from tracersep.io.results.text import Row, from_values
from tracersep.io.suv import SuvOverrides
from tracersep.renal import RenalParameters
from tracersep.workflows.pet import method_parameters
from tracersep.workflows.settings import Settings, chosen, message

PAPERS_METHODS = ("tnnmu", "th50", "th40", "affinity-propagation", "graph-cut", "random-walk")
"""The rows of the paper's Table I, which a PET cohort with readers gets unless methods are named."""

COLUMNS = {
    "pet": (*pet.SEARCH, *pet.TNNMU, *scan.READING),
    "renal": (*renal.ANALYSIS, *renal.CORRECTIONS, *study.READING),
}
"""The options that a case list may set for each case."""

PET_COHORT = (
    pet.METHOD,
    Option("--no-leave-one-out", "", "skip the choice of D and tau", key="leave_one_out", constant=False),
)
WORKERS = (
    Option("--jobs", "N", "cases at a time (default: one for each core)", int),
    Option("--scheduler", "ADDRESS", "run on this Dask cluster, whose workers must see the same files"),
)
LIST_HELP = (
    "a CSV with the columns 'id' and either 'scan' (PET) or 'study' (renal). Columns that begin with 'reference' "
    "hold readers' contours, and with 'expert' the left kidney's share in percent. A column named like an option "
    "of 'pet' or 'renal', such as 'point' or 'furosemide_s', sets it for each case. Paths count from the CSV's folder"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", metavar="CASES.csv", help=LIST_HELP)
    for_pet, for_renal = ([option for option in COLUMNS[job] if option.type is not path] for job in ("pet", "renal"))
    groups = {
        "workers": WORKERS,
        "output (--overwrite runs every case again)": (*OUTPUT, DICOM),
        "for all cases": [option for option in for_pet if option in for_renal],
        "for all PET cases (with readers, the default is all of the paper's methods)": [
            *PET_COHORT,
            *(option for option in for_pet if option not in for_renal),
        ],
        "for all renal cases": [option for option in for_renal if option not in for_pet],
    }
    add_options(parser, groups)


def run(settings: Settings) -> int:
    cases = read_case_list(Path(settings["cases"]))
    folder = output_folder(settings, "batch", settings["cases"])
    tasks = _tasks(cases, folder.resolve(), settings)
    worker_count = settings.get("jobs", core_count())
    if worker_count < 1:
        raise InputError(f"--jobs is {worker_count}. Give 1 or more.")
    known = ("id", cases.input_column, *(option.column for option in COLUMNS[cases.job]))
    if unused := [
        name for name in cases.columns if name not in known and not name.startswith(READER_PREFIXES[cases.job])
    ]:
        print(f"Warning: These columns are not used: {', '.join(unused)}.")

    with dask_pool(settings["scheduler"]) if "scheduler" in settings else local_pool(worker_count) as pool:
        start_batch(folder, tasks)
        endings = Counter(counted("Cases", run_cases(tasks, pool), len(tasks)))
    statistics = write_cohort(folder)
    _print_cohort(statistics, endings[UNCHANGED])
    print(f"The table is {folder / TABLE}")
    return FAILED if endings["failed"] == len(tasks) else DONE


def _tasks(cases: CaseList, folder: Path, settings: Settings) -> list[Task]:
    """A row that cannot be read becomes a case that fails, unless no row can be."""
    shared, options = _shared_settings(cases, settings), from_values(OutputOptions, settings)
    columns = {option.column: option for option in COLUMNS[cases.job]}
    tasks = []
    for row, name in zip(cases.rows, folder_names([row.id for row in cases.rows]), strict=True):
        try:
            own, problem = case_settings(cases, row, columns, shared), ""
        except InputError as error:
            own, problem = {}, message(error, options.anonymous)
        methods = tuple(shared.get("methods") or [own.get("model", "combined")])
        tasks.append(Task(row.id, cases.job, folder / name, own, options, methods, readers(cases, row), problem))
    if all(task.problem for task in tasks):
        raise InputError(tasks[0].problem)
    return tasks


def _shared_settings(cases: CaseList, settings: Settings) -> Row:
    """The options for all cases, checked once here, so that a slip does not fail each case in turn."""
    by_job = {"pet": (*COLUMNS["pet"], *PET_COHORT), "renal": COLUMNS["renal"]}
    for option in (*by_job["pet"], *by_job["renal"]):
        if option.setting in settings and option not in by_job[cases.job]:
            raise InputError(f"{option.flag} does not apply to a list of {cases.job} cases. Leave it out.")
    shared = chosen(settings, *(option.setting for option in by_job[cases.job]))
    if cases.job == "renal":
        from_values(RenalParameters, shared)
        return shared
    from_values(SuvOverrides, shared)
    if any(readers(cases, row) for row in cases.rows):
        shared.setdefault("methods", PAPERS_METHODS)
    return shared | {"methods": [parameters.method for parameters in method_parameters(shared)]}


def _print_cohort(statistics: Row, unchanged: int) -> None:
    counts = f"{statistics['done']} done, {statistics['failed']} failed, {statistics['excluded']} excluded"
    print(f"Cases: {counts}." + f" Unchanged since the last run: {unchanged}." * bool(unchanged))
    dice = [
        [method, shown(of["mean"], 2), shown(of["sd"], 2), str(of["missed"]), str(of["failed"])]
        for method, of in statistics.get("dice", {}).items()
    ]
    print_table(["method", "mean Dice", "SD", "missed", "failed"], dice)
    errors = [
        [of["test"], of["reference"], shown(of["mean_error"]), shown(of["worst_error"]), str(of["not_measured"])]
        for of in statistics.get("errors", [])
    ]
    print_table(["method", "against", "mean error (points)", "worst", "not measured"], errors)
    for failure in statistics["failures"]:
        print(f"Failed: {failure['id']}: {failure['reason']}")
    for warning in statistics["warnings"]:
        print(f"Warning: {warning}")
