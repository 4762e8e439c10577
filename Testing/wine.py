"""Run the io and cli tests in Windows' Python, under wine: `python3 -m Testing.wine [pytest arguments]`.

It needs Debian and micromamba. wine comes from apt, Python from conda-forge, and the Windows wheels from pip, into
.venv-wine. Delete that folder to install afresh.
"""

import os
import shutil
import subprocess
import sys
import tomllib

from Testing.data import data_folder
from Testing.run import ROOT, install_system_packages

FOLDER = ROOT / ".venv-wine"
PYTHON = FOLDER / "python"
PYTHON_VERSION = "3.13"
"""In older ones Dask waits for ever for a clock as coarse as Windows', which wine's is not."""
TEST_PACKAGES = ("dask", "hypothesis", "nibabel", "pypdf", "pytest", "rt-utils")
WINDOWS_PACKAGES = ("colorama", "tzdata")
"""pip goes by the system that it runs on, and so leaves out what others need on Windows alone."""
WINE = {
    "WINEPREFIX": str(FOLDER / "prefix"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "ucrtbase=n,b",  # Microsoft's C library, which comes with Python: wine's lacks complex numbers
    "LC_ALL": "C.UTF-8",
    "OPENBLAS_NUM_THREADS": "1",
}


def requirements():
    """List the package's own, the versions that Slicer bundles, and what these tests import."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    own = [name.partition(">")[0] for name in project["dependencies"]]
    tests = [name for name in project["optional-dependencies"]["test"] if name.startswith((*own, *TEST_PACKAGES))]
    return [*project["dependencies"], *tests, *WINDOWS_PACKAGES]


def install(environment):
    if not shutil.which("micromamba"):
        sys.exit("Install micromamba first: it fetches Windows' Python.")
    conda = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--platform", "win-64"]
    subprocess.run([*conda, "--prefix", PYTHON, f"python={PYTHON_VERSION}"], check=True)
    (PYTHON / "DLLs/_wmi.pyd").unlink()  # it crashes under wine, and Python does without
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--platform", "win_amd64"]
    target = ["--python-version", PYTHON_VERSION, "--target", PYTHON / "Lib/site-packages", "--upgrade", "--no-compile"]
    subprocess.run([*pip, *target, *requirements()], check=True)
    (PYTHON / "Lib/site-packages/wine.pth").write_text("import _winapi; del _winapi.CopyFile2")  # wine 8 lacks it
    subprocess.run(["wine", "winecfg", "/v", "win10"], env=environment, check=True)


def main():
    install_system_packages(["wine", "wine64"])
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | WINE
    folders = {"PYTHONPATH": ROOT, "TRACERSEP_DATA": data_folder()}
    environment |= {name: f"Z:{folder.resolve()}" for name, folder in folders.items() if folder}  # wine's root drive
    if not (FOLDER / "prefix").exists():
        install(environment)
    pytest = ["wine", PYTHON / "python.exe", "-m", "pytest", *(sys.argv[1:] or ["Testing/io", "Testing/cli"])]
    # Under wine, Python cannot start with a file as one of its standard streams.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(pytest, cwd=ROOT, env=environment, text=True, errors="replace", **pipes) as run:
        for line in run.stdout:
            print(line, end="", flush=True)
    return run.returncode


if __name__ == "__main__":
    sys.exit(main())
