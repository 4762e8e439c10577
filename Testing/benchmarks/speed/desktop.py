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
MOST_MS = {"Apply": 1000, "click": 150, "slider": 50}


def cases(seed, scratch):
    usual, many = (PetCtCase(size, seed, scratch) for size in ("usual", "200 lesions"))
    return {
        "PET/CT": {"scan": str(usual.nifti), "ct": str(usual.ct_nifti), "search": "lungs", "rounds": 2},
        "200 lesions": {"scan": str(many.nifti), "ct": str(many.ct_nifti), "search": "body", "rounds": 1},
        "Renogram": {"study": str(RenalCase("usual", seed, scratch).dicom), "rounds": 2},
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m Testing.benchmarks.speed.desktop", description=__doc__)
    parser.add_argument("slicer", type=Path, metavar="SLICER", help="Slicer's executable")
    parser.add_argument("--seed", type=int, default=8000, help="of the simulated patient")
    arguments = parser.parse_args()
    for folder in (ROOT / "tracersep", *MODULES):
        compileall.compile_dir(folder, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        largest = RenalCase("tenfold", arguments.seed, Path(scratch))
        job = {"root": str(ROOT), "size": SIZES[0], "scratch": scratch, "pictures": scratch, "manual": scratch}
        job |= {"cases": cases(arguments.seed, Path(scratch)), "largest": {"study": str(largest.dicom)}}
        script, log = Path(__file__).with_name("in_slicer.py"), Path(scratch, "slicer.log")
        report = run_in_slicer(arguments.slicer, script, job, log, "--additional-module-paths", *MODULES)
        if not report or "fault" in report:
            raise SystemExit(report["fault"] if report else log.read_text("utf-8"))
    rows = []
    for case, works in report["times"].items():
        for work, runs in works.items():
            own_ms, whole_ms = (round(1000 * min(each)) for each in runs)
            own, whole = (marked(each, each <= MOST_MS[work]) for each in (own_ms, whole_ms))
            rows.append([f"{case}: {work}", own, whole, MOST_MS[work]])
    print_table([f"Slicer {report['version']}, ms", "Our share", "With painting", "Limit"], rows)
    ratio = report["peak_bytes"] / largest.float32_bytes
    print(f"The tenfold renogram's Apply peaks at {marked(f'{ratio:.1f}', ratio <= MOST_MEMORY)} times its input.")


if __name__ == "__main__":
    main()
