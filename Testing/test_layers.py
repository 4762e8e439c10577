"""What each part of the source may import."""

import ast
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = {"pet", "factors", "renal", "agreement", "phantoms"}
SHARED = {path.stem for path in (ROOT / "tracersep").glob("*.py")} - {"__init__", "__main__"}
ABOVE_THE_CORE = {
    "report": set(),
    "io": {"report"},
    "workflows": {"io"},
    "cli": {"workflows", "io", "report"},
    "scene": {"workflows", "io", "report"},
}
"""The parts that each may import, beside the core."""
SLICER = {"slicer", "vtk", "vtkmodules", "qt", "ctk", "DICOMLib", "SampleData"}
PACKAGES = {
    "tracersep": ROOT,
    "TNNMUSegmentLib": ROOT / "TNNMUSegment",
    "VBFactorAnalysisLib": ROOT / "VBFactorAnalysis",
}
FILES = {
    ".".join(file.relative_to(top).with_suffix("").parts).removesuffix(".__init__"): file
    for package, top in PACKAGES.items()
    for file in (top / package).rglob("*.py")
}


def imported_names(module):
    """All that a module imports, even inside a function or only for its annotations."""
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = ".".join(filter(None, [module.rsplit(".", node.level)[0] if node.level else "", node.module]))
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def imports(part):
    """The outside packages, and the other parts of tracersep, that a part of tracersep imports."""
    names = {
        name for module in FILES if f"{module}.".startswith(f"tracersep.{part}.") for name in imported_names(module)
    }
    outside = {name.split(".")[0] for name in names} - sys.stdlib_module_names - {"tracersep"}
    return outside | {name.split(".")[1] for name in names if name.startswith("tracersep.")} - {part, "__version__"}


def test_every_part_has_its_layer():
    assert {name.split(".")[1] for name in FILES if name.startswith("tracersep.")} == {
        *CORE,
        *SHARED,
        *ABOVE_THE_CORE,
        "__main__",
    }


@pytest.mark.parametrize("part", sorted(CORE | SHARED))
def test_the_core_imports_only_numpy_scipy_and_itself(part):
    assert imports(part) <= {"numpy", "scipy"} | CORE | SHARED


def test_the_core_has_no_import_cycle():
    graph = {part: imports(part) & (CORE | SHARED) for part in CORE | SHARED}
    assert set(TopologicalSorter(graph).static_order()) == CORE | SHARED


def test_factor_analysis_knows_nothing_of_kidneys():
    assert "renal" not in imports("factors")


@pytest.mark.parametrize("part", ABOVE_THE_CORE)
def test_no_layer_imports_from_above_it(part):
    assert imports(part) & ABOVE_THE_CORE.keys() <= ABOVE_THE_CORE[part]


@pytest.mark.parametrize("part", sorted(ABOVE_THE_CORE.keys() - {"scene"}))
def test_only_the_scene_imports_slicer(part):
    assert not imports(part) & SLICER


def test_no_two_files_import_each_other():
    def file_of(name):
        return name if name in FILES else name.rpartition(".")[0]

    graph = {module: {file_of(name) for name in imported_names(module)} & FILES.keys() for module in FILES}
    assert set(TopologicalSorter(graph).static_order()) == FILES.keys()


@pytest.mark.parametrize("job", ["pet.delineate", "renal.analyse", "factors.separate"])
def test_the_interfaces_run_a_job_only_through_its_workflow(job):
    interfaces = [module for module in FILES if module.startswith(("tracersep.cli", "tracersep.scene", "TNNMU", "VB"))]
    assert [module for module in interfaces if f"tracersep.{job}" in imported_names(module)] == []
