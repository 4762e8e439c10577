import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from Testing.io.scanner import pattern, pet, save
from tracersep.io.pet import read_pet


def _tool(name, remedy):
    found = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    if found is None:
        pytest.skip(f"needs {name}: {remedy}")
    return lambda *arguments: subprocess.run(
        [found, *map(str, arguments)], capture_output=True, text=True, errors="replace", check=False
    )


@pytest.fixture
def dicom_errors():
    """`dicom_errors(path, kind)` lists what dciodvfy holds against a file, which it must recognise as `kind`."""
    run = _tool("dciodvfy", "install dicom3tools")

    def errors(path, kind):
        lines = run(path).stderr.splitlines()
        assert kind in lines
        return [line for line in lines if "Error" in line]

    return errors


@pytest.fixture
def dcmqi():
    return lambda name, *arguments: _tool(name, "pip install dcmqi")(*arguments).check_returncode()


@pytest.fixture(scope="module")
def dicom_pet(tmp_path_factory):
    """Voxel (k, j, i) is at LPS (-20 + 5 i, -30 + 4 j, 100 + 3 k)."""
    return read_pet(save(pet(pattern((8, 16, 16))), tmp_path_factory.mktemp("pet")))
