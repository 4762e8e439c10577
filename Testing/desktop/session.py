"""Slicer runs this once the zip is installed: each flow on an empty scene, with the log and the dialogs watched."""

import json
import os
import re
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

import qt
import slicer

OURS = re.compile("tracersep|TNNMU|VBFactor|Traceback", re.IGNORECASE)
RUNNER = {"__init__", "launch", "install", "session"}


def find_flows(words):
    flows = {
        f"{path.stem}.{name.removeprefix('flow_')}": function
        for path in sorted(Path(import_module("Testing.desktop").__file__).parent.glob("*.py"))
        if path.stem not in RUNNER
        for name, function in vars(import_module(f"Testing.desktop.{path.stem}")).items()
        if name.startswith("flow_")
    }
    return {name: flow for name, flow in flows.items() if any(word in name for word in words)}


def start_up_faults(desktop, job):
    """Return what went wrong in loading the extension. Slicer's other start-up messages are not ours."""
    faults = [fault for fault in desktop.log.new_faults() if OURS.search(fault.replace(job["scratch"], ""))]
    for name in ("TNNMUSegment", "VBFactorAnalysis", "tracersep"):
        file = getattr(sys.modules.get(name), "__file__", "nowhere")
        if not Path(file).resolve().is_relative_to(job["scratch"]):
            faults.append(f"{name} was loaded from {file}, not from the zip.")
    return faults


def run_flow(desktop, name, flow, job):
    """Return what went wrong in a flow, or in closing its scene."""
    print(f"Flow {name}", flush=True)
    faults = []
    desktop.begin(Path(tempfile.mkdtemp(dir=job["scratch"])))
    try:
        flow(desktop)
    except Exception:
        faults.append(traceback.format_exc())
        desktop.save_picture(desktop.pictures / f"failed-{name}.png")
    desktop.close_scene()
    return [*faults, *(f"Unexpected dialog: {text}" for text in desktop.dialogs), *desktop.log.new_faults()]


def check_that_faults_are_seen(desktop, job):
    """Plant one fault of each kind, and return those that went unnoticed."""
    planted = {
        "ZeroDivisionError": lambda desktop: qt.QTimer.singleShot(0, lambda: 1 / 0),
        "invalid orientation preset": lambda desktop: slicer.vtkMRMLSliceNode().GetSliceOrientationPreset("planted"),
        "planted()": lambda desktop: slicer.util.mainWindow().connect("planted()", print),
        "Unexpected dialog: planted": lambda desktop: slicer.util.infoDisplay("planted"),
    }

    def plant_all(desktop):
        for plant in planted.values():
            plant(desktop)

    seen = "\n".join(run_flow(desktop, "with planted faults", plant_all, job))
    return [f"A planted fault went unnoticed: {words}" for words in planted if words not in seen]


def main():
    job = json.loads(os.environ["TRACERSEP_DESKTOP_JOB"])
    outcomes = {}
    try:
        sys.path.append(job["root"])  # last, so that the checkout supplies the flows and not the product
        desktop = import_module("Testing.desktop.user").Desktop(job)
        outcomes["start-up"] = start_up_faults(desktop, job)
        flows = find_flows(job["words"])
        if not flows:
            raise LookupError(f"No flow's name has any of {job['words']}.")
        for name, flow in flows.items():
            outcomes[name] = run_flow(desktop, name, flow, job)
        outcomes["planted faults are seen"] = check_that_faults_are_seen(desktop, job)
    except Exception:
        outcomes["the runner"] = [traceback.format_exc()]
    Path(job["report"]).write_text(json.dumps(outcomes), "utf-8")
    slicer.util.exit()


if __name__ == "__main__":
    qt.QTimer.singleShot(0, main)
