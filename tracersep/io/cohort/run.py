"""Running a batch's cases, each in a worker."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

from tracersep.errors import InputError
from tracersep.io.cohort import pet, renal
from tracersep.io.cohort.batch import DONE, FAILED, RECORD, Task, digest, read_record, save
from tracersep.io.cohort.inputs import input_key
from tracersep.io.cohort.workers import Pool
from tracersep.io.results.folder import is_whole, withdraw
from tracersep.io.results.text import Row
from tracersep.workflows.settings import message

JOBS = {"pet": pet, "renal": renal}
UNCHANGED = "unchanged"
WORKER_DIED = "Its worker process died, perhaps for lack of memory. Run the batch again with fewer --jobs."


def run_cases(tasks: list[Task], pool: Pool) -> Iterator[str]:
    """Run the cases whose results do not yet hold. Yields "done", "failed" or "unchanged" as each one ends."""
    for task, outcome in pool(_attempt, tasks):
        status, reason = outcome or (FAILED, WORKER_DIED)
        if status == FAILED:
            withdraw(task.folder)
            _record(task, FAILED, {"reason": reason})
        yield status


def _attempt(task: Task) -> tuple[str, str]:
    """The case's status, and why it failed. The text of an unforeseen error may quote a header, so it is left out."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _run(task), ""
    except InputError as error:
        return FAILED, message(error, task.options.anonymous)
    except OSError as error:
        return FAILED, f"Its results could not be written: {error.strerror}."
    except Exception as error:
        return FAILED, f"Unexpected {type(error).__name__}. Run the case alone to see where."


def _run(task: Task) -> str:
    if task.problem:
        raise InputError(task.problem)
    inputs = input_key(task.settings, task.folder.parent)
    record = read_record(task.folder, task.settings_key)
    if record.get("input_key") == inputs and is_whole(task.folder) and not task.options.overwrite:
        return UNCHANGED
    (task.folder / RECORD).unlink(missing_ok=True)
    outcome = JOBS[task.job].run(replace(task, options=replace(task.options, overwrite=True)))
    _record(task, DONE, {"input_key": inputs, "result_key": digest([inputs, outcome["rows"][0]]), **outcome})
    return DONE


def _record(task: Task, status: str, content: Row) -> None:
    save(task.folder / RECORD, {"status": status, "settings_key": task.settings_key, **content})
