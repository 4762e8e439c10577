"""A file that a user named, and saying which one an error is about."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracersep.errors import InputError, private
from tracersep.io.results.folder import would_replace

Options = Mapping[str, Any]
"""JSON values by option name, from the command line or a case list's row. Only a `from_options` takes them."""

SEGMENT_SEPARATOR = "::"


@dataclass(frozen=True)
class InputFile:
    """A file or folder and, if it holds contours, those wanted from it. With none named, all are."""

    path: Path
    segments: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "InputFile":
        """Read `FILE` or `FILE::NAME::NAME`."""
        path, *names = str(text).split(SEGMENT_SEPARATOR)
        return cls(Path(path), tuple(names))


def optional_path(options: Options, key: str) -> Path | None:
    return Path(options[key]) if key in options else None


def optional_contours(options: Options, key: str) -> InputFile | None:
    return InputFile.parse(options[key]) if key in options else None


def by_role(files: Mapping[str, InputFile | Path | None]) -> dict[str, InputFile]:
    """Return those of the files that were given."""
    return {role: InputFile(file) if isinstance(file, Path) else file for role, file in files.items() if file}


def file_error(role: str, path: str | Path, text: str) -> InputError:
    """Return a complaint about one file, which in an anonymous run goes by its role."""
    return InputError(f"{private(path, f'The {role}')}: {text}")


@contextmanager
def file_error_context(role: str, path: str | Path) -> Iterator[None]:
    """Say which file a reader's complaint is about."""
    try:
        yield
    except InputError as error:
        raise file_error(role, path, error.marked) from error
    except OSError as error:
        raise file_error(role, path, f"It cannot be read ({error.strerror}). Check that you may open it.") from error


def check_inputs_are_kept(files: Iterable[InputFile], folders: Iterable[Path]) -> None:
    """Refuse an input that would go when new results take these folders."""
    taken = {folder.resolve() for folder in folders}
    for file in files:
        if (folder := file.path.resolve().parent) in taken and would_replace(folder, file.path):
            text = "It is among the results that this run would replace. Copy it elsewhere, or choose another --out."
            raise file_error("input", file.path, text)
