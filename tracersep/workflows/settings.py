"""Settings: what the user typed, as options or in a case list, and the files that they name."""

import re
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


class RevealingError(InputError):
    """Bad input whose message holds a path, which may name the patient. `anonymous` says the same without it."""

    def __init__(self, message: str, anonymous: str) -> None:
        super().__init__(message)
        self.anonymous = anonymous


def message(error: InputError, anonymous: bool) -> str:
    return error.anonymous if anonymous and isinstance(error, RevealingError) else str(error)


def file_error(role: str, path: str | Path, text: str) -> RevealingError:
    """A complaint about one file. It may list the file's contours, which are named after the file."""
    name = re.escape(Path(path).name.partition(".")[0])
    unnamed = re.sub(rf"([:,] |'){name}\S*?(?= \d|[,.'])", r"\1label", text) if name else text
    return RevealingError(f"{path}: {text}", f"The {role}: {unnamed}")


@contextmanager
def about(role: str, path: str | Path) -> Iterator[Path]:
    """Say which file a reader's complaint is about."""
    try:
        yield Path(path)
    except InputError as error:
        raise file_error(role, path, str(error)) from error
    except OSError as error:
        raise file_error(role, path, f"It cannot be read ({error.strerror}). Check that you may open it.") from error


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
