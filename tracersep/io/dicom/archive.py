"""Files on disk or inside a zip. A zip is read in place, so no copy of the patient's data is ever written."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile, ZipInfo

from tracersep.errors import InputError
from tracersep.io.limits import existing

MAX_MEMBERS = 100_000
MAX_MEMBER_GIB, MAX_UNPACKED_GIB = 2, 32


@dataclass(frozen=True, eq=False)
class File:
    """A zip's member has a path as if the zip were a folder, such as export.zip/PET/IM1."""

    path: Path
    member: tuple[ZipFile, ZipInfo] | None = None

    @property
    def size(self) -> int:
        return self.member[1].file_size if self.member else self.path.stat().st_size

    def open(self) -> BinaryIO:
        if self.member:
            return io.BufferedReader(self.member[0].open(self.member[1]))  # type: ignore[type-var]
        return self.path.open("rb")


def is_zip(path: Path) -> bool:
    """Whether the file starts as a zip does, whatever its name."""
    try:
        with path.open("rb") as file:
            return file.read(4) in (b"PK\3\4", b"PK\5\6")
    except OSError:
        return False


def zip_members(path: Path) -> dict[Path, File]:
    """Return the zip's files by their paths. It stays open for as long as one of them is held."""
    try:
        archive = ZipFile(path)
    except (BadZipFile, NotImplementedError, ValueError):
        raise InputError("The zip archive is truncated or damaged. Copy or export it again.") from None
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
    sizes_gib = [entry.file_size / 2**30 for entry in entries]
    if len(entries) > MAX_MEMBERS or sum(sizes_gib) > MAX_UNPACKED_GIB or max(sizes_gib, default=0) > MAX_MEMBER_GIB:
        raise InputError(
            f"The zip archive is too large: the limits are {MAX_MEMBERS:,} files, {MAX_MEMBER_GIB} GiB in one and "
            f"{MAX_UNPACKED_GIB} GiB in all. Unpack it, and give the study's folder."
        )
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError("The zip archive has a password. Unpack it, and give the folder.")
    members: dict[Path, File] = {}
    for number, entry in enumerate(entries):
        name = path.joinpath(*(part for part in re.split(r"[/\\:]", entry.filename) if part.strip(".")))
        name = name if name != path and name not in members else name / str(number)  # a zip may repeat a name
        members[name] = File(name, (archive, entry))
    return dict(sorted(members.items()))


def files_at(paths: Iterable[str | Path]) -> list[File]:
    """Return the files with these paths, which may lead into a zip."""
    members = cache(zip_members)
    files = []
    for path in map(Path, paths):
        archive = None if path.exists() else next(filter(is_zip, path.parents), None)
        files.append((archive and members(archive).get(path)) or File(existing(path)))
    return files
