"""One writer at a time in a batch's folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tracersep.errors import InputError

LOCK = ".tracersep-lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder, or refuse at once if another run does.

    SQLite is the standard library's only file lock for every system, and a process that is killed lets go of it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LOCK).touch()
    with closing(sqlite3.connect(folder / LOCK, timeout=0)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"Another batch is running in {folder}. Wait until it ends, or choose another folder."
                ) from None
            raise InputError(f"{folder} cannot be locked ({error}). Choose a folder on another disk.") from error
        yield
