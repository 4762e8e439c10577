"""Install what the tests need, then run them: `python3 Testing/run.py [pytest options]`.

Python packages go into .venv-test. On Debian and Ubuntu, missing system packages are installed with apt-get.

`python3 Testing/run.py --slicer PATH` instead runs the tutorials' flows in that desktop Slicer. Add `--help` for more.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv-test"
SYSTEM_PACKAGES = [
    # Offscreen Qt.
    *("fonts-dejavu-core", "libdbus-1-3", "libfontconfig1", "libgl1", "libglib2.0-bin", "libxkbcommon0"),
    # VTK's rendering without a display.
    *("libegl1", "libegl-mesa0", "libgl1-mesa-dri"),
    # Thai names in the PDF.
    "fonts-tlwg-loma-ttf",
    # dciodvfy, and installing from a git URL.
    *("dicom3tools", "git"),
]


def install_system_packages(packages=SYSTEM_PACKAGES):
    if not shutil.which("apt-get"):
        return
    query = subprocess.run(["dpkg-query", "-W", "-f", "${Status}\n", *packages], capture_output=True, text=True)
    if query.stdout.count("install ok installed") < len(packages):
        print("Installing system packages:", *packages, flush=True)
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "-y", "--no-install-recommends", *packages], check=True)


def main():
    if any(argument.partition("=")[0] == "--slicer" for argument in sys.argv):
        return subprocess.run([sys.executable, ROOT / "Testing/desktop/launch.py", *sys.argv[1:]]).returncode
    install_system_packages()
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--editable", ".[test]"], cwd=ROOT, check=True)
    one_thread_a_worker = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    pytest = [python, "-m", "pytest", "--numprocesses", "auto", "--maxprocesses", "4", "--dist", "loadfile"]
    return subprocess.run([*pytest, *sys.argv[1:]], cwd=ROOT, env=one_thread_a_worker).returncode


if __name__ == "__main__":
    sys.exit(main())
