"""Settings: what the user typed, as options or in a case list, and the files that they name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tracersep.errors import InputError

Settings = Mapping[str, Any]
"""JSON values by option name, with underscores. What the user did not give is absent."""

FILE_KEYS = ("scan", "study", "region", "second_view", "continued_in", "post_void")
NAMED_FILE_KEYS = ("readers", "regions")
"""Settings that hold a path, and those that hold a path for each of several names."""

SEGMENT_SEPARATOR = "::"


class FileError(InputError):
    """Bad input in one file. A path may name the patient, so `anonymous` says the same by the file's role."""

    def __init__(self, role: str, path: str | Path, message: str) -> None:
        super().__init__(f"{path}: {message}")
        self.anonymous = f"The {role}: {message}"


def message(error: InputError, anonymous: bool) -> str:
    return error.anonymous if anonymous and isinstance(error, FileError) else str(error)


@contextmanager
def about(role: str, path: str | Path) -> Iterator[Path]:
    """Say which file a reader's complaint is about."""
    try:
        yield Path(path)
    except InputError as error:
        raise FileError(role, path, str(error)) from error
    except OSError as error:
        raise FileError(role, path, f"It cannot be read ({error.strerror}). Check that you may open it.") from error


def split_segments(text: str) -> tuple[str, list[str]]:
    """`FILE::NAME::NAME` as the file and the segments wanted from it. A plain `FILE` wants them all."""
    path, *names = text.split(SEGMENT_SEPARATOR)
    return path, names


def input_files(settings: Settings) -> dict[str, str]:
    """What the settings say to read, by role."""
    files = {key: settings[key] for key in FILE_KEYS if key in settings}
    return files | {f"{key} {name}": path for key in NAMED_FILE_KEYS for name, path in settings.get(key, {}).items()}


def chosen(settings: Settings, *keys: str) -> dict[str, Any]:
    """Those of these settings that were given, as keyword arguments."""
    return {key: settings[key] for key in keys if key in settings}
