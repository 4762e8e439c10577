"""What a batch's folder remembers.

batch.json lists the cases and their settings. In a case's folder, case.json says how its last run ended, and only a
worker writes it; review.json and reviewed/ hold the reviewer's decision and result, and no run touches them.
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tracersep import __version__
from tracersep.errors import InputError
from tracersep.io.results.folder import check_folder, replacing
from tracersep.io.results.output import OutputOptions
from tracersep.io.results.text import Row, from_values, plain, read_json, write_json
from tracersep.workflows.settings import FILE_KEYS, NAMED_FILE_KEYS, Settings, input_files, split_segments

BATCH, RECORD, REVIEW, REVIEWED = "batch.json", "case.json", "review.json", "reviewed"
PENDING, DONE, FAILED = "pending", "done", "failed"


@dataclass(frozen=True)
class Task:
    """One case to run.

    Attributes
    ----------
    methods, readers
        The rows that the case has in the table, even if it fails.
    problem
        What is wrong with its row of the case list, if anything.
    """

    id: str
    job: str
    folder: Path
    settings: Settings
    options: OutputOptions
    methods: tuple[str, ...]
    readers: tuple[str, ...]
    problem: str = ""

    @property
    def settings_key(self) -> str:
        """A digest of all that shapes the result but the files, which count by content wherever they lie."""
        values = {key: value for key, value in self.settings.items() if key not in (*FILE_KEYS, *NAMED_FILE_KEYS)}
        segments = {role: split_segments(text)[1] for role, text in input_files(self.settings).items()}
        shown = [self.options.report, self.options.anonymous, self.options.dicom]
        return digest([__version__, self.job, values, segments, self.methods, shown, self.problem])


@dataclass(frozen=True)
class Case:
    """One case of a batch, as it now stands.

    Attributes
    ----------
    status, reason
        "done", "failed" or, where a run was stopped before the case, "pending"; and why it failed.
    decision
        None, "accepted", "edited" or "excluded".
    outdated
        The case was run again, with another input or result, after it was accepted or edited.
    """

    id: str
    job: str
    folder: Path
    status: str
    reason: str
    decision: str | None
    outdated: bool
    entry: Row = field(repr=False)
    record: Row = field(repr=False)
    review: Row = field(repr=False)

    @property
    def options(self) -> OutputOptions:
        return from_values(OutputOptions, self.entry["options"])


def start_batch(folder: Path, tasks: list[Task]) -> None:
    """Write down the cases. An anonymous batch leaves out their settings, which hold paths."""
    _check_may_start(folder, tasks)
    entries = [
        {
            "id": task.id,
            "folder": task.folder.name,
            "methods": task.methods,
            "readers": task.readers,
            "experts": task.settings.get("experts", {}),
            "options": task.options,
            "settings": None if task.options.anonymous else task.settings,
            "settings_key": task.settings_key,
        }
        for task in tasks
    ]
    save(folder / BATCH, {"job": tasks[0].job, "cases": entries})


def _check_may_start(folder: Path, tasks: list[Task]) -> None:
    job, options = tasks[0].job, tasks[0].options
    check_folder(folder, overwrite=True)
    if not (folder / BATCH).exists():
        for task in tasks:
            check_folder(task.folder, overwrite=options.overwrite)
        return
    earlier = read_json(folder / BATCH)
    if earlier["job"] != job:
        raise InputError(f"{folder} holds a batch of the other job. Choose another folder.")
    if options.anonymous and not earlier["cases"][0]["options"]["anonymous"]:
        raise InputError(f"{folder} holds results that are not anonymous. Choose another folder.")


def list_cases(folder: Path) -> tuple[Case, ...]:
    """The cases of a batch's folder, in the order of its case list."""
    if not Path(folder, BATCH).exists():
        raise InputError(f"{folder} holds no batch. Choose the folder that `tracersep batch` wrote.")
    batch = read_json(Path(folder, BATCH))
    return tuple(read_case(Path(folder), batch["job"], entry) for entry in batch["cases"])


def read_case(batch_folder: Path, job: str, entry: Row) -> Case:
    folder = batch_folder / entry["folder"]
    record = read_record(folder, entry["settings_key"])
    review = read_json(folder / REVIEW) if (folder / REVIEW).exists() else {}
    decision = review.get("decision")
    outdated = decision in ("accepted", "edited") and review["result_key"] != record.get("result_key")
    status, reason = record.get("status", PENDING), record.get("reason", "")
    return Case(entry["id"], job, folder, status, reason, decision, outdated, entry, record, review)


def read_record(folder: Path, settings_key: str) -> Row:
    """How the case's run with these settings ended; empty if there was none."""
    try:
        record = read_json(folder / RECORD)
    except InputError:
        return {}
    return record if record.get("settings_key") == settings_key else {}


def save(path: Path, content: Row) -> None:
    with replacing(path) as partial:
        write_json(partial, content)


def digest(values: Any) -> str:
    return hashlib.sha256(json.dumps(plain(values), sort_keys=True).encode()).hexdigest()
