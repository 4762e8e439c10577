"""Desktop Slicer runs this for `desktop.py`: it presses the panels' controls, and reports how long Slicer was busy."""

import gc
import json
import os
import sys
import tempfile
import time
import traceback
from contextlib import nullcontext
from pathlib import Path

import qt
import slicer

JOB = json.loads(os.environ["TRACERSEP_DESKTOP_JOB"])
sys.path.append(JOB["root"])

from Testing.benchmarks.speed.costs import peak_bytes, reset_peak  # noqa: E402
from Testing.desktop.user import Desktop  # noqa: E402

STEPS = 5
STILL_S = 0.4
"""Long enough for every timer that an action starts."""


class Clocked(Desktop):
    """Time spent waiting for Slicer's timers is not counted."""

    slept_s = peak_bytes = 0

    def settle(self, seconds=STILL_S):
        for _ in range(round(seconds / 0.02)):
            slicer.app.processEvents()
            start_s = time.perf_counter()
            time.sleep(0.02)
            self.slept_s += time.perf_counter() - start_s

    def busy_s(self, work, is_painted):
        self.settle()
        with nullcontext() if is_painted else slicer.util.RenderBlocker():
            start_s = time.perf_counter() - self.slept_s
            work()
            self.peak_bytes = peak_bytes()
            return time.perf_counter() - self.slept_s - start_s


def pet(desktop, case, is_painted):
    widget = desktop.module("TNNMUSegment")
    ui, logic = widget.ui, widget.logic
    scan, ct = (slicer.util.loadVolume(case[name]) for name in ("scan", "ct"))
    desktop.settle()
    widget.onScan(scan)
    widget.onCt(ct)
    logic.settings["units"], logic.settings["search"] = "SUVbw", case["search"]
    yield "Apply", desktop.busy_s(lambda: desktop.click(ui.applyButton), is_painted)

    if case["search"] == "body":
        return
    selected = widget.lesionPanel.selected
    seed_ras, count = logic.lesions()[selected].seed_ras, len(logic.result().accepted)
    logic.lesionNode.RemoveSegment(selected)
    desktop.click(ui.addButton)
    yield "click", desktop.busy_s(lambda: desktop.click_in_slice("Red", seed_ras), is_painted)
    assert len(logic.result().accepted) == count, "The click found nothing."

    def drag():
        for _ in range(STEPS):
            ui.boundarySlider.value += 2
            desktop.settle(0.04)

    yield "slider", desktop.busy_s(drag, is_painted) / STEPS
    assert logic.lesions()[widget.lesionPanel.selected].edited, "The slider moved nothing."


def renal(desktop, case, is_painted):
    widget = desktop.module("VBFactorAnalysis")
    widget.logic.loadStudy(case["study"])
    yield "Apply", desktop.busy_s(lambda: desktop.click(widget.ui.applyButton), is_painted)
    assert widget.logic.remembered.result.left_percent is not None, "No split function was found."


def renal_peak_bytes(desktop, case, is_painted):
    """What Apply adds to a Slicer that shows the study."""
    widget = desktop.module("VBFactorAnalysis")
    gc.collect()  # so that loading frees the last study, and Apply does not
    widget.logic.loadStudy(case["study"])
    desktop.settle()
    before_bytes = reset_peak(fresh_memory=True)
    desktop.busy_s(lambda: desktop.click(widget.ui.applyButton), is_painted)
    assert widget.logic.remembered.result.left_percent is not None, "No split function was found."
    yield "memory", desktop.peak_bytes - before_bytes


FLOWS = {"pet": pet, "renal": renal, "memory": renal_peak_bytes}


def measure(desktop):
    """For each case and work, the figures without painting and with it."""
    figures = {}
    for name, case in JOB["cases"].items():
        for is_painted in [True, False] * case["rounds"]:
            desktop.begin(Path(tempfile.mkdtemp(dir=JOB["scratch"])))
            for work, figure in FLOWS[case["flow"]](desktop, case, is_painted):
                figures.setdefault(name, {}).setdefault(work, [[], []])[is_painted].append(figure)
            assert not desktop.dialogs, desktop.dialogs
            desktop.close_scene()
    return figures


def main():
    try:
        report = {"version": slicer.app.applicationVersion, "figures": measure(Clocked(JOB))}
    except Exception:
        report = {"fault": traceback.format_exc()}
    Path(JOB["report"]).write_text(json.dumps(report), "utf-8")
    slicer.util.exit()


if __name__ == "__main__":
    qt.QTimer.singleShot(0, main)
