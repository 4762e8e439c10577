"""A whole batch: from its cases to the cohort's table."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from tracersep.agreement.tables import FAILED
from tracersep.errors import InputError
from tracersep.io.cohort.cases import BATCH, RECORD, REVIEW, batch_key, read_own, save
from tracersep.io.cohort.lock import locked
from tracersep.io.cohort.table import result_rows, write_cohort
from tracersep.io.inputs.files import check_inputs_are_kept
from tracersep.io.results.folder import INDEX, check_folder
from tracersep.io.results.text import Row
from tracersep.workflows.batch.task import Task, attempt, record_failure
from tracersep.workflows.batch.workers import Pool

WORKER_DIED = "Its worker process died, perhaps for lack of memory. Run the batch again with fewer --jobs."
LISTED_FOLDERS = 10


def run_batch(job: str, folder: Path, tasks: Sequence[Task], pool: Pool, on_case: Callable[[str], None]) -> Row:
    """Run the cases whose results do not yet hold, and return what cohort.json then says.

    `on_case` is told "done", "failed" or "unchanged" as each one ends.
    """
    check_folder(folder, overwrite=True)
    _check_nothing_is_lost(job, folder, tasks)
    with locked(folder):
        save(folder / BATCH, {"job": job, "cases": [task.entry for task in tasks]})
        for task, outcome in pool(attempt, tasks):
            status, reason = outcome or (FAILED, WORKER_DIED)
            if status == FAILED:
                record_failure(task, reason)
            on_case(status)
        return write_cohort(folder)


def _check_nothing_is_lost(job: str, folder: Path, tasks: Sequence[Task]) -> None:
    """Refuse the whole batch, since a case that failed for such a reason would count against the method."""
    output, earlier = tasks[0].output, read_own(folder / BATCH)
    if earlier and earlier["job"] != job:
        raise InputError(f"{folder} holds a batch of the other job. Choose another folder.")
    if earlier and output.anonymous and not earlier["cases"][0]["options"]["anonymous"]:
        raise InputError(f"{folder} holds results that are not anonymous. Choose another folder.")
    check_inputs_are_kept([file for task in tasks for file in task.files], [task.folder for task in tasks])
    entries = {entry["folder"]: entry for entry in earlier.get("cases", ())}
    foreign = []
    for task in tasks:
        check_folder(task.folder, overwrite=True)
        record, _ = (read_own(task.folder / name) for name in (RECORD, REVIEW))
        is_ours = batch_key(task.folder) or _is_as_recorded(task.folder, record, entries.get(task.folder.name))
        if (task.folder / INDEX).exists() and not is_ours:
            foreign.append(task.folder.name)
    if foreign and not output.overwrite:
        more = f" and {len(foreign) - LISTED_FOLDERS} more" if foreign[LISTED_FOLDERS:] else ""
        raise InputError(
            f"These folders in {folder} hold results that the batch did not write: "
            f"{', '.join(foreign[:LISTED_FOLDERS])}{more}. Move them away, or replace them with --overwrite."
        )


def _is_as_recorded(folder: Path, record: Row, entry: Row | None) -> bool:
    """Recognise a result of a batch of version 0.1.0, which has no mark, by its still giving the recorded row."""
    with suppress(InputError, LookupError, ValueError):  # no result, or one of other methods and readers
        if entry and record["version"] == "0.1.0":
            return record["rows"][0].items() <= result_rows(folder, entry)[0].items()
    return False
