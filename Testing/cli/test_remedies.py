"""In a terminal, a message names the option that does what it asks."""

import ast
import re
from pathlib import Path

from Testing.cli.conftest import TUMOUR_RAS, stored
from tracersep.cli.remedies import PHRASES, with_options

PACKAGE = Path(__file__).parents[2] / "tracersep"


def test_each_phrase_is_in_a_message_and_each_option_exists(tracersep):
    files = [file for file in PACKAGE.rglob("*.py") if file.name != "remedies.py"]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    strings = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    assert [phrase for phrase in PHRASES if phrase not in strings] == []
    helps = " ".join(tracersep(command, "--help").out for command in ("pet", "renal", "factors"))
    assert {*re.findall(r"--[\w-]+", " ".join(PHRASES.values()))} <= {*re.findall(r"--[\w-]+", helps)}


def test_the_terminal_names_what_is_lacking_and_the_stored_warning_stays_as_slicer_has_it(tracersep, case, tmp_path):
    given = "--units", "Bq/mL", "--weight-kg", 70, "--nuclide", "F-18"
    run = tracersep("pet", case / "pet.nii.gz", "--point", *TUMOUR_RAS, *given, "--no-report", "--out", "out")
    assert "Use --dose-mbq and --uptake-min.\n" in run.out
    assert "--" not in " ".join(stored(tmp_path / "out")["warnings"])


def test_a_response_is_not_sent_to_an_option_that_it_lacks():
    message = "Baseline: Every focus is faint or reaches in from outside. If one is a lesion, accept it or click it."
    assert with_options(message) == message
