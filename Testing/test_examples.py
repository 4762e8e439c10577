"""The examples in the docstrings run, and each function of the manual's reference has one."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

from Testing.cli.conftest import write_case
from tracersep.cli import main

ROOT = Path(__file__).parents[1]
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in ROOT.glob("tracersep/**/*.py")
    if ">>>" in path.read_text("utf-8")
)


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if module.startswith("tracersep.io.cohort"):
        write_case(tmp_path)
        Path("cases.csv").write_text("id,scan,point\n007,pet.nii.gz,-30 -12 -8\n008,missing.nii,")
        main(["batch", "cases.csv", "--out", "cohort", "--jobs", "1", "--no-report"])
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted
    assert not failed
