"""Result folders that appear whole or not at all, and never cost a user a file.

Files are written to a hidden folder on the same disk and then renamed into place. A new folder takes one rename. In a
folder that exists, the old files leave before the new ones arrive, and the index (result.json) leaves first and arrives
last, so a folder that has its index is whole. A manifest of checksums tells our files from edited or added ones.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tracersep.errors import InputError

INDEX = "result.json"
MANIFEST = ".tracersep-files.json"


class Staging:
    """The files of one result, while they are being written.

    Attributes
    ----------
    names
        The name that each file gets, by its usual name. They differ where a user's file holds the usual one.
    notes
        What the user should know about files that were spared.
    scratch
        A folder on the same disk, for a writer that names its own files. Move them to `file` afterwards.
    """

    def __init__(self, folder: Path, scratch: Path, index: str) -> None:
        self.names: dict[str, str] = {}
        self.notes: list[str] = []
        self._folder, self.scratch, self._index = folder, scratch, index
        self._ours = _unedited_files(folder)
        self._set_aside: list[tuple[Path, Path]] = []
        if self._is_users(index):
            # Scripts trust the index to describe the folder, so here it is the user's file that takes another name.
            spare = _free_name(folder, index, "edited")
            self._set_aside.append((folder / index, folder / spare))
            self.notes.append(f"The {index} in this folder had been edited or added, and is kept as {spare}.")

    def file(self, name: str) -> Path:
        """Return where to write the file that is usually called `name`."""
        if name not in self.names and name != self._index and self._is_users(name):
            self.names[name] = _free_name(self._folder, name, "new", self._ours)
            self.notes.append(f"{name} had been edited or added, and is untouched. The new one is {self.names[name]}.")
        return self.scratch / "new" / self.names.setdefault(name, name)

    def _is_users(self, name: str) -> bool:
        return os.path.lexists(self._folder / name) and name not in self._ours

    def _publish(self) -> None:
        folder, new, old = self._folder, self.scratch / "new", self.scratch / "old"
        arriving = sorted(self.names.values(), key=lambda name: name == self._index)
        (new / MANIFEST).write_text(json.dumps({name: checksum(new / name) for name in arriving}), encoding="utf-8")
        for path in new.iterdir():
            _flush(path)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            new.rename(folder)
            return
        old.mkdir()
        leaving = [*sorted(self._ours, key=lambda name: name != self._index), MANIFEST]
        _move_all(
            self._set_aside
            + [(folder / name, old / name) for name in leaving if (folder / name).exists()]
            + [(new / name, folder / name) for name in [MANIFEST, *arriving]]
        )


@contextmanager
def staged(folder: Path, *, overwrite: bool, index: str = INDEX) -> Iterator[Staging]:
    """Write a result's files, which appear in `folder` when the block ends without an error."""
    folder = Path(folder).resolve()
    check_folder(folder, overwrite=overwrite, index=index)
    prefix = f".tracersep-partial-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}-"
    disk = _nearest_existing(folder)
    for left_by_a_kill in [*disk.glob(f"{prefix}*"), *disk.parent.glob(f"{prefix}*")]:
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    scratch = disk / f"{prefix}{uuid.uuid4().hex[:8]}"
    try:
        (scratch / "new").mkdir(parents=True)
        staging = Staging(folder, scratch, index)
        yield staging
        staging._publish()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def check_folder(folder: Path, *, overwrite: bool, index: str = INDEX) -> None:
    """Refuse a folder that cannot take a result. Call it before long work, too."""
    existing = _nearest_existing(Path(folder).resolve())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, so results cannot go to {folder}. Choose a folder.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"You may not write to {existing}. Choose another folder for the results.")
    if not overwrite and Path(folder, index).exists():
        raise InputError(f"{folder} holds earlier results. Choose another folder, or replace them with --overwrite.")


def would_replace(folder: Path, path: Path) -> bool:
    """Tell whether this file goes when a new result takes the folder."""
    return path.resolve().parent == folder.resolve() and path.resolve().name in _unedited_files(folder)


def withdraw(folder: Path) -> None:
    """Rename the index of a result that no longer holds, so that no script takes it for current. Nothing is deleted."""
    written = _manifest(folder)
    if INDEX in written and (folder / INDEX).exists():
        name = _free_name(folder, INDEX, "outdated")
        (folder / INDEX).rename(folder / name)
        written[name] = written.pop(INDEX)
        with replacing(folder / MANIFEST) as partial:
            partial.write_text(json.dumps(written), encoding="utf-8")


def is_whole(folder: Path) -> bool:
    """Tell whether the folder holds a result with all its files, edited or not."""
    names = _manifest(folder)
    return INDEX in names and all((folder / name).exists() for name in names)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Return where to write one file that then takes the place of `path`, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        _flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest(folder: Path) -> dict[str, str]:
    """Return checksums of the files as they were written. Without them, every file counts as the user's."""
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _unedited_files(folder: Path) -> set[str]:
    written = _manifest(folder)
    files = [path for path in folder.glob("*") if path.name in written and path.is_file()]
    return {path.name for path in files if checksum(path) == written[path.name]}


def _free_name(folder: Path, name: str, label: str, leaving: Collection[str] = ()) -> str:
    stem, _, suffixes = name.partition(".")
    names = (f"{stem}.{label}{number if number > 1 else ''}.{suffixes}" for number in count(1))
    return next(free for free in names if free in leaving or not os.path.lexists(folder / free))


def _nearest_existing(folder: Path) -> Path:
    for path in [folder, *folder.parents]:
        if os.path.exists(path):  # noqa: PTH110 - unlike Path's, it does not raise for a share that is out of reach
            return path
    raise InputError(f"The drive {folder.anchor} does not exist. Connect it, or choose another folder for the results.")


def _flush(path: Path) -> None:
    """Write the file through to the disk. Some file systems report a full disk only now."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename each file, or, if one cannot be (Windows locks an open PDF), put the others back."""
    done = []
    try:
        for origin, destination in moves:
            origin.replace(destination)
            done.append((origin, destination))
    except BaseException:
        for origin, destination in reversed(done):
            destination.replace(origin)
        raise
