"""The package works once installed, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_demo_runs_from_a_git_url_install(tmp_path):
    repository, installed = tmp_path / "repository", tmp_path / "installed"
    shutil.copytree(ROOT / "tracersep", repository / "tracersep", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE.txt"):
        shutil.copy(ROOT / name, repository)
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m."],
    ):
        subprocess.run(["git", *step], cwd=repository, check=True, capture_output=True)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", installed, f"git+{repository.as_uri()}"], check=True, capture_output=True)
    packaged, written = (
        {path.relative_to(top) for path in (top / "tracersep").rglob("*.py")} for top in (installed, repository)
    )
    assert packaged == written

    command = [shutil.which("tracersep", path=installed / "bin"), "demo", "--out", "demo"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(installed)}, check=True)
    assert len(list((tmp_path / "demo").glob("*/report.pdf"))) >= 2
