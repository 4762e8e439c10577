"""The `tracersep` command. Each subcommand is a module with `add_arguments` and `run`, loaded only when chosen."""

import argparse
import atexit
import gc
import io
import os
import re
import sys
import traceback
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module, util
from typing import Any, NoReturn

from tracersep import __version__
from tracersep.cli.remedies import with_options
from tracersep.cli.streams import say
from tracersep.errors import InputError
from tracersep.io.unpacking import use_zlib_ng

COMMANDS = {
    "demo": "Run both jobs on simulated studies, and leave their files to try the other commands on.",
    "pet": "Find and outline lung tumours in a PET scan, or the lesions at points, in a box or in a mask.",
    "response": "Compare a follow-up PET scan with its baseline, by PERCIST.",
    "measure": "Measure existing contours on a PET scan, and their agreement.",
    "factors": "Separate any dynamic study into factor images and curves.",
    "renal": "Report kidney function from a dynamic renal scintigram.",
    "batch": "Run a cohort on all cores, into one table and one report. Run it again to resume.",
}
DONE, FAILED, BAD_INPUT = 0, 1, 2
SELDOM_USED = ("numpy.f2py", "numpy.polynomial", "numpy.testing", "scipy.spatial", "scipy.special")
"""scipy.ndimage and scipy.optimize would import these, which takes a tenth of a short run. They load only if used."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    words = [_as_value(str(word)) for word in (sys.argv[1:] if argv is None else argv)]
    if argv is None and words and words[0] in COMMANDS:
        _tune_process()
    try:
        options = vars(_parser(words[0] if words else "").parse_args(words))
    finally:
        say(end="")  # the help may still wait in a pipe that has closed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name in another script must not stop the summary
    with warnings.catch_warnings(action="ignore"):  # those of DICOM libraries quote the header
        return _run(options.pop("command"), options)


def _tune_process() -> None:
    """Spare a short run BLAS threads, slow unpacking, imports that it would not use, and their search for garbage."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    use_zlib_ng()
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    for name in SELDOM_USED:
        if name not in sys.modules:
            spec: Any = util.find_spec(name)
            spec.loader = util.LazyLoader(spec.loader)
            sys.modules[name] = module = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            package, attribute = name.split(".")
            setattr(sys.modules[package], attribute, module)


def _as_value(word: str) -> str:
    """Keep -1e2 and -5. from being taken for options, by a leading space, which `float` ignores.

    A report's coordinates may be pasted with their commas.
    """
    word = word.removesuffix(",") if re.fullmatch(r"-?[\d.]+,", word) else word
    return f" {word}" if re.fullmatch(r"-[\d.]+(e[-+]?\d+)?", word, re.IGNORECASE) else word


class _Parser(argparse.ArgumentParser):
    """A parser whose complaints are not buried under a screen of usage."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, unknown = super().parse_known_args(args, namespace)
        if unknown:
            longer = [flag for flag in self._option_string_actions if flag.startswith(f"{unknown[0]}-")]
            self.error(f"'{unknown[0]}' is not understood" + f". Give {' or '.join(longer)}" * bool(longer))
        return options, unknown

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message.rstrip('.')}. See '{self.prog} --help'.\n")


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tracersep",
        description="Lung tumour outlines in PET, and kidney function from scintigraphy. For research use only.",
        epilog="See 'tracersep COMMAND --help'. Exit status: 0 done, 2 bad input, 1 anything else.",
    )
    parser.add_argument("--version", action="version", version=f"tracersep {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        if name == chosen:
            import_module(f"{__name__}.{name}").add_arguments(command)
    return parser


def _run(command: str, options: Mapping[str, Any]) -> int:
    try:
        return import_module(f"{__name__}.{command}").run(options) or DONE
    except InputError as error:
        return _complain(with_options(error.anonymous if options.get("anonymous") else str(error)), BAD_INPUT)
    except OSError as error:
        return _complain(f"The results could not be written: {error.strerror or error}.", FAILED)
    except MemoryError:
        return _complain("There is not enough memory. Close other programs, or crop the input.", FAILED)
    except KeyboardInterrupt:
        return _complain("Stopped." + " Run it again to resume." * (command == "batch"), FAILED)
    except Exception as error:
        traceback.print_tb(error.__traceback__)  # without the error's own text, which may quote a header
        return _complain(f"Unexpected {type(error).__name__}. Please report it, with the lines above.", FAILED)


def _complain(text: str, status: int) -> int:
    say(f"tracersep: {text}", stream=sys.stderr)
    return status
