"""Build the zip, install it in a Slicer with throw-away settings, and run the flows at each screen size."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SIZES = ["1366x768", "1920x1080"]
TIME_LIMIT_S = 3600


def parse():
    parser = argparse.ArgumentParser(prog="Testing/run.py", description=__doc__)
    parser.add_argument("--slicer", type=Path, required=True, metavar="PATH", help="Slicer's executable")
    parser.add_argument("-k", dest="words", nargs="+", default=[""], help="only flows whose name has one of these")
    parser.add_argument("--size", choices=SIZES, help="only this screen size")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "desktop", help="where logs and pictures go")
    parser.add_argument("--pictures", action="store_true", help="replace the manual's pictures")
    options = parser.parse_args()
    if not options.slicer.is_file():
        parser.error(f"{options.slicer} is not a file. On macOS, give Slicer.app/Contents/MacOS/Slicer.")
    return options


def run_in_slicer(slicer, script, job, log, *options):
    """Run a script, by default one of this folder's, in Slicer. Return its report; None if Slicer stopped early."""
    scratch = Path(job["scratch"])
    report = scratch / "report.json"
    report.unlink(missing_ok=True)
    # These settings are Slicer's second, temporary set. Its launcher must not add the user's extensions to the path.
    launcher = [] if sys.platform == "darwin" else ["--launcher-ignore-user-additional-settings"]
    isolated = ["--disable-settings", "--keep-temporary-settings", "--ignore-slicerrc", "--no-splash"]
    command = [slicer.absolute(), *launcher, *isolated, *options, "--python-script", Path(__file__).parent / script]
    if sys.platform == "linux" and "DISPLAY" not in os.environ:
        command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1920x1080x24 -dpi 96", *command]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["SLICER_EXTENSIONS_MANAGER_SERVER_URL"] = ""  # no look-up before the settings say so
    environment["TRACERSEP_DESKTOP_JOB"] = json.dumps({**job, "report": str(report)})
    with log.open("wb") as output:
        subprocess.run(command, cwd=scratch, env=environment, stdout=output, stderr=output, timeout=TIME_LIMIT_S)
    return json.loads(report.read_text("utf-8")) if report.exists() else None


def run_flows(options, job, size):
    """Run the flows at one screen size, print how each ended, and return whether all passed."""
    folder = options.out.resolve() / size
    folder.mkdir(exist_ok=True)
    manual = ROOT / "Resources" / "Screenshots" if options.pictures and size == SIZES[0] else folder
    job = {**job, "size": size, "words": options.words, "pictures": str(folder), "manual": str(manual)}
    outcomes = run_in_slicer(options.slicer, "session.py", job, folder / "slicer.log")
    if outcomes is None:
        print(f"FAILED {size}: Slicer stopped early. Read {folder / 'slicer.log'}")
        return False
    for name, faults in outcomes.items():
        print("FAILED" if faults else "passed", size, name, flush=True)
        for fault in faults:
            print("    " + fault.rstrip().replace("\n", "\n    "))
    return not any(outcomes.values())


def main():
    options = parse()
    options.out.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="tracersep-")).resolve()
    installed = None
    try:
        builder = ROOT / "Resources" / "Packaging" / "build_archive.py"
        subprocess.run([sys.executable, builder, scratch], check=True, stdout=subprocess.DEVNULL)
        job = {"root": str(ROOT), "scratch": str(scratch)}
        log = options.out / "install.log"
        installed = run_in_slicer(options.slicer, "install.py", job, log, "--no-main-window", "--disable-modules")
        if not (installed and installed["succeeded"]):
            print(f"FAILED: Slicer did not install the zip. Read {log}")
            return 1
        print(f"Installed in Slicer {installed['version']}. Logs and pictures go to {options.out}", flush=True)
        passed = [run_flows(options, job, size) for size in ([options.size] if options.size else SIZES)]
        return 0 if all(passed) else 1
    finally:
        for settings in installed["settings"] if installed else []:
            Path(settings).unlink(missing_ok=True)
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main())
