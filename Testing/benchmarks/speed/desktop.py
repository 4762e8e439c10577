"""Time Apply, a click and a slider step in desktop Slicer, with this checkout's modules."""

import argparse
import compileall
import tempfile
from pathlib import Path

from Testing.benchmarks.speed.inputs import PetCtCase, RenalCase
from Testing.benchmarks.speed.summary import MOST_MEMORY, marked
from Testing.benchmarks.tables import print_table
from Testing.desktop.launch import ROOT, SIZES, run_in_slicer

MODULES = [ROOT / "TNNMUSegment", ROOT / "VBFactorAnalysis"]
LIMITS = {"Apply": 1000, "click": 150, "slider": 50, "memory": MOST_MEMORY}
"""Milliseconds, and times the input."""


def cases(seed, scratch):
    usual, many = (PetCtCase(size, seed, scratch) for size in ("usual", "200 lesions"))
    study, largest = (RenalCase(size, seed, scratch) for size in ("usual", "tenfold"))

    def pet(case, search, rounds):
        return {"flow": "pet", "scan": str(case.nifti), "ct": str(case.ct_nifti), "search": search, "rounds": rounds}

    return {
        "Renogram": {"flow": "renal", "study": str(study.dicom), "rounds": 2},
        "Tenfold": {"flow": "memory", "study": str(largest.dicom), "bytes": largest.float32_bytes, "rounds": 1},
        "PET/CT": pet(usual, "lungs", 2),
        "200 lesions": pet(many, "body", 1),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m Testing.benchmarks.speed.desktop", description=__doc__)
    parser.add_argument("slicer", type=Path, metavar="SLICER", help="Slicer's executable")
    parser.add_argument("--seed", type=int, default=8000, help="of the simulated patient")
    arguments = parser.parse_args()
    for folder in (ROOT / "tracersep", *MODULES):
        compileall.compile_dir(folder, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        job = {"root": str(ROOT), "size": SIZES[0], "scratch": scratch, "pictures": scratch, "manual": scratch}
        job["cases"] = cases(arguments.seed, Path(scratch))
        script, log = Path(__file__).with_name("in_slicer.py"), Path(scratch, "slicer.log")
        report = run_in_slicer(arguments.slicer, script, job, log, "--additional-module-paths", *MODULES)
        if not report or "fault" in report:
            raise SystemExit(report["fault"] if report else log.read_text("utf-8"))
    rows = []
    for case, works in report["figures"].items():
        for work, runs in works.items():
            if work == "memory":
                figures = [round(1 + min(each) / job["cases"][case]["bytes"], 1) for each in runs]
            else:
                figures = [round(1000 * min(each)) for each in runs]
            rows.append([f"{case}: {work}", *(marked(each, each <= LIMITS[work]) for each in figures), LIMITS[work]])
    print_table([f"Slicer {report['version']}, ms", "Our share", "With painting", "Limit"], rows)


if __name__ == "__main__":
    main()
