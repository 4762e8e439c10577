"""Options, declared once for the command line and for the columns of a case list."""

import argparse
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracersep.io.images import stem
from tracersep.io.inputs.files import Options


def number(text: str) -> float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(text)
    return value


def path(text: str) -> str:
    """Mark an option as naming a file, which in a case list counts from the list's folder."""
    return text


@dataclass(frozen=True)
class Option:
    """One option, whose value is absent from the parsed options unless it is given.

    Attributes
    ----------
    values
        A placeholder for each word that it takes. With none, it is a switch that sets `constant`.
    key
        Its name among them, if that is not its own.
    repeats
        It may be given several times, and the setting is a list.
    names
        It takes NAME=VALUE, several times, and the setting is a dict. This function checks and spells the name.
    prefix
        What its column in a case list begins with, where its own name is a word that users have columns of.
    """

    flag: str
    values: str
    help: str
    type: Callable[[str], Any] = str
    choices: Sequence[str] | None = None
    key: str = ""
    repeats: bool = False
    names: Callable[[str], str] | None = None
    constant: bool = True
    prefix: str = ""

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")

    @property
    def column(self) -> str:
        return self.prefix + self.name

    @property
    def setting(self) -> str:
        return self.key or self.name

    @property
    def word_count(self) -> int:
        return len(self.values.split())

    def read(self, word: str) -> Any:
        """Return one word as a value, or as a name and a value."""
        name, _, text = word.partition("=") if self.names else ("", "", word)
        if self.choices:
            text = text.strip().lower()
        try:
            if not text or (self.choices and text not in self.choices):
                raise ValueError(text)
            return (self.names(name.strip()), self.type(text.strip())) if self.names else self.type(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"'{word.strip()}' does not fit. Give {self._wanted()}.") from None

    def _wanted(self) -> str:
        if self.names:
            return f"{self.values}: {self.help}"
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        return {number: "a number", int: "a whole number"}.get(self.type, self.values)


class _Named(argparse.Action):
    def __call__(self, parser: Any, settings: argparse.Namespace, pair: Any, option_string: Any = None) -> None:
        vars(settings).setdefault(self.dest, {}).update([pair])


def add_options(parser: argparse.ArgumentParser, groups: Mapping[str, Sequence[Option]]) -> None:
    for title, options in groups.items():
        group = parser.add_argument_group(title)
        for option in options:
            group.add_argument(option.flag, dest=option.setting, help=option.help, **_how_to_parse(option))


def _how_to_parse(option: Option) -> dict[str, Any]:
    if not option.values:
        return {"action": "store_const", "const": option.constant}
    action = _Named if option.names else "append" if option.repeats else "store"
    several = {"nargs": option.word_count, "metavar": tuple(option.values.split())} if option.word_count > 1 else {}
    return {"action": action, "type": option.read, "metavar": option.values, **several}


UNITS = Option("--units", "UNITS", "what the file's values are, if it does not say: SUVbw, Bq/mL, counts, ...")
NUCLIDE = Option("--nuclide", "NAME", "F-18, Tc-99m, ..., if the file does not say")
SERIES = Option("--series", "NUMBER", "the series to read, where an export holds several")
ALLOW_MISMATCH = Option("--allow-mismatch", "", "use DICOM files from another patient or frame of reference")
DICOM = Option("--dicom", "", "also write the results as DICOM, citing the original images")

OUTPUT = (
    Option("--out", "DIR", "the folder for the results (default: a new one here, named after the input)"),
    Option("--no-report", "", "leave out the PDF", key="report", constant=False),
    Option("--overwrite", "", "replace earlier results, but not files that you edited or added"),
    Option("--anonymous", "", "leave the patient and the input paths out of every file"),
)


def output_folder(options: Options, command: str, input_path: str | Path = "tracersep") -> Path:
    if "out" in options:
        return Path(options["out"])
    named = Path(os.path.abspath(input_path))  # noqa: PTH100 - a link keeps its own name
    return Path(f"{'tracersep' if options.get('anonymous') else stem(named)}-{command}")
