"""The zip, installed as Slicer's Extensions Manager installs it."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = "lib/Slicer-5.12/qt-scripted-modules"
BUNDLED_WITH_SLICER = ["numpy", "scipy", "SimpleITK", "pydicom", "highdicom", "pillow", "pyjpegls"]
BUNDLED_WITH_SLICER += ["charset-normalizer", "packaging", "typing-extensions"]
HOST = ["slicer-core", "vtk", "PySide6-Essentials", "shiboken6"]

RELOAD_AND_TEST = """
import sys
from pathlib import Path
from host.application import HOST

modules, name = Path(sys.argv[1]), sys.argv[2]
with HOST.session():
    HOST.load_module(modules / f"{name}.py")
    getattr(sys.modules[name], f"{name}Test")().runTest()
    import tracersep.report.page
for package in ("tracersep", "reportlab"):
    assert Path(sys.modules[package].__file__).is_relative_to(modules), sys.modules[package]
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    subprocess.run([sys.executable, ROOT / "Resources/Packaging/build_archive.py", folder], check=True)
    with zipfile.ZipFile(next(folder.glob("*.zip"))) as archive:
        yield archive


@pytest.fixture(scope="module")
def installed(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("extensions")
    archive.extractall(folder, [name for name in archive.namelist() if "Slicer.app" not in name])
    (top,) = folder.iterdir()
    return top


@pytest.fixture(scope="module")
def slicer_packages(tmp_path_factory):
    """A folder with the packages that Slicer has, the test host, and nothing else."""
    folder = tmp_path_factory.mktemp("packages")
    for package in map(distribution, BUNDLED_WITH_SLICER + HOST):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (folder / name).exists():
                (folder / name).symlink_to(package.locate_file(name))
    shutil.copytree(ROOT / "Testing/host", folder / "host")
    return folder


@pytest.mark.parametrize("module", ["TNNMUSegment", "VBFactorAnalysis"])
def test_a_module_passes_its_own_test_from_the_zip(installed, slicer_packages, tmp_path, module):
    command = [sys.executable, "-S", "-c", RELOAD_AND_TEST, installed / MODULES, module]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(slicer_packages)}, check=True)


def test_slicer_finds_two_modules_and_their_description(installed):
    assert sorted(path.stem for path in (installed / MODULES).glob("*.py")) == ["TNNMUSegment", "VBFactorAnalysis"]
    lines = (installed / "share/Slicer-5.12/TracerSep.s4ext").read_text().splitlines()
    fields = dict(line.split(" ", 1) for line in lines)
    assert fields["category"] == "Nuclear Medicine"
    for key in ("iconurl", "screenshots"):
        assert (ROOT / fields[key].removeprefix(f"{fields['homepage']}/raw/main/")).is_file()


def test_macos_gets_the_same_files_and_nobody_gets_compiled_code(archive):
    checksums = {member.filename.partition("/")[2]: member.CRC for member in archive.infolist() if not member.is_dir()}
    macos = "Slicer.app/Contents/Extensions-34627/TracerSep/"
    others = {name: crc for name, crc in checksums.items() if not name.startswith("Slicer.app")}
    assert {name.removeprefix(macos): crc for name, crc in checksums.items() if name.startswith(macos)} == others
    assert not [name for name in others if name.endswith((".so", ".pyd", ".dll", ".dylib", ".pyc"))]


def test_the_zip_carries_no_font(archive):
    assert not [name for name in archive.namelist() if re.search(r"DarkGarden|\.(ttf|pfb|sfd)$", name)]


def test_the_catalogue_entry_names_this_project():
    (name,) = re.findall(r"project\((\w+)\)", (ROOT / "CMakeLists.txt").read_text())
    entry = json.loads((ROOT / f"Resources/Packaging/{name}.json").read_text())
    assert entry["scm_url"].endswith(f"/Slicer{name}.git")
