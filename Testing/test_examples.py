"""The examples in the docstrings run, and each function of the manual's reference has one."""

import doctest
import inspect
import re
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


def documented():
    """Each name in the reference table of docs/python.md, with the modules of its row."""
    modules = []
    for first, names in re.findall(r"^\|([^|]*)\| (`[^|]*)\|", (ROOT / "docs/python.md").read_text("utf-8"), re.M):
        if listed := re.findall("`(.*?)`", first):
            package = listed[0].rpartition(".")[0]
            modules = [import_module(package + each if each.startswith(".") else each) for each in listed]
        for name in re.findall("`(.*?)`", names):
            yield next(getattr(module, name) for module in modules if hasattr(module, name))


def test_each_documented_function_has_an_example():
    functions = [each for each in documented() if inspect.isfunction(each)]
    assert len(functions) > 20
    assert [each.__name__ for each in functions if ">>>" not in each.__doc__] == []
