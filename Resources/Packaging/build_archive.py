"""Build the zip that Slicer's "Install from file" accepts on Windows, Linux and macOS. It needs only Python and pip."""

import argparse
import json
import re
import runpy
import subprocess
import sys
import tempfile
import time
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NAME = "TracerSep"
SLICER = "Slicer-5.12"
MACOS_REVISIONS = {"5.12.3": 34627, "5.12.4": 34645}


def extension_files() -> dict[str, bytes]:
    """Return what CMake installs into Slicer's folder of scripted modules."""
    files = {path.relative_to(ROOT): path for path in (ROOT / "tracersep").rglob("*.py")}
    for module in (ROOT / "TNNMUSegment", ROOT / "VBFactorAnalysis"):
        files |= {path.relative_to(module): path for path in module.rglob("*") if path.suffix in {".py", ".ui", ".png"}}
    return {name.as_posix(): path.read_bytes() for name, path in files.items()}


def reportlab_files() -> dict[str, bytes]:
    """Return the one dependency that Slicer lacks, with its licence.

    It is pure Python, so one wheel serves every system. Its fonts are left out: no report uses them, and one is GPL.
    """
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    (requirement,) = (each for each in dependencies if each.startswith("reportlab"))
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--platform=any", "--dest", folder]
        subprocess.run([sys.executable, "-m", "pip", *download, requirement], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            names = (member.filename for member in wheel.infolist() if not member.is_dir())
            return {name: wheel.read(name) for name in names if not name.startswith("reportlab/fonts/")}


def description(version: str) -> bytes:
    """Return the .s4ext file, from what CMakeLists.txt and the catalogue entry say."""
    cmake = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (ROOT / "CMakeLists.txt").read_text("utf-8")))
    entry = json.loads(Path(__file__).with_name(f"{NAME}.json").read_text("utf-8"))
    fields = {
        "scm": entry["scm_type"],
        "scmurl": entry["scm_url"],
        "scmrevision": version,
        "screenshots": cmake["SCREENSHOTURLS"],
        **{
            key.lower(): cmake[key]
            for key in ("HOMEPAGE", "CATEGORY", "CONTRIBUTORS", "DESCRIPTION", "ICONURL", "DEPENDS")
        },
    }
    lines = "".join(f"{key} {value}\n" for key, value in fields.items())
    return lines.replace("${EXTENSION_HOMEPAGE}", cmake["HOMEPAGE"]).encode()


def build(folder: Path, revisions: list[int]) -> Path:
    version = runpy.run_path(str(ROOT / "tracersep" / "__init__.py"))["__version__"]
    modules = extension_files() | reportlab_files()
    files = {
        f"share/{SLICER}/{NAME}.s4ext": description(version),
        f"share/{SLICER}/LICENSE.txt": (ROOT / "LICENSE.txt").read_bytes(),
        **{f"lib/{SLICER}/qt-scripted-modules/{name}": content for name, content in sorted(modules.items())},
    }
    # Windows and Linux install the top folder. macOS installs the copy that is named after its own revision.
    layouts = ["", *(f"Slicer.app/Contents/Extensions-{revision}/{NAME}/" for revision in revisions)]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{NAME}-{version}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for layout in layouts:
            for name, content in files.items():
                member = zipfile.ZipInfo(f"{path.stem}/{layout}{name}", time.localtime()[:6])
                member.external_attr = 0o100644 << 16  # a file that every user of the computer may read
                archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR")
    parser.add_argument(
        "--revision",
        type=int,
        action="append",
        default=list(MACOS_REVISIONS.values()),
        help=f"on macOS, the revision under Help > About of a Slicer 5.12 other than {' or '.join(MACOS_REVISIONS)}",
    )
    arguments = parser.parse_args()
    print(build(arguments.out_dir, sorted(set(arguments.revision))))


if __name__ == "__main__":
    main()
