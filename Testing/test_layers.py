"""What each part of the source may import."""

import ast
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = {"pet", "factors", "renal", "agreement", "phantoms"}
SHARED = {path.stem for path in (ROOT / "tracersep").glob("*.py")} - {"__init__", "__main__"}
SLICER = {"slicer", "vtk", "vtkmodules", "qt", "ctk", "DICOMLib", "SampleData"}


def imports(part):
    """The top-level packages, and the parts of tracersep, that a part of tracersep imports anywhere."""
    path = ROOT / "tracersep" / part
    names = set()
    for file in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import, which this test cannot follow"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {name.removeprefix("tracersep.").split(".")[0] for name in names} - sys.stdlib_module_names.difference(
        {"io"}
    )


@pytest.mark.parametrize("part", sorted(CORE | SHARED))
def test_the_core_imports_only_numpy_scipy_and_itself(part):
    assert imports(part) <= {"numpy", "scipy"} | CORE | SHARED


def test_the_core_has_no_import_cycle():
    graph = {part: (imports(part) & (CORE | SHARED)) - {part} for part in CORE | SHARED}
    assert set(TopologicalSorter(graph).static_order()) == CORE | SHARED


@pytest.mark.parametrize("part", ["io", "report", "cli"])
def test_only_the_scene_imports_slicer(part):
    assert not imports(part) & (SLICER | {"scene"})
