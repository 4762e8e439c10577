"""Split function and pelvis appearance time against the truth of simulated patients.

Run as `python -m Testing.benchmarks.renal_accuracy [PATIENTS [FIRST_SEED]]`. The method was developed on lower seeds.
"""

import sys

import numpy as np

from Testing.benchmarks.tables import print_table
from tracersep.phantoms.renal import random_patient, renal_phantom
from tracersep.phantoms.renal_kinetics import mean_transit_s
from tracersep.renal import SIDES, SPLIT_LABELS, analyse
from tracersep.renal.kinetics.renogram import TWENTY_MINUTES_S
from tracersep.renal.kinetics.split import METHODS
from tracersep.renal.preprocessing.frames import Clock, mirrored

DAMAGED_PERCENT = 25
DRAINING_S = 600
"""A longer mean transit time cannot be measured in a study of 20 minutes."""


def drainage_errors(phantom, side, kidney):
    """Of output efficiency in points, and of mean transit time in percent; NaN where there is no value."""
    at_20_min = Clock(phantom.study.frame_start_s, phantom.study.frame_duration_s).average(*TWENTY_MINUTES_S)
    efficiency = 100 * (1 - at_20_min @ phantom.contents[side] / (at_20_min @ phantom.taken_up[side]))
    transit_s = mean_transit_s(getattr(phantom.patient, side))
    found = np.array([kidney.output_efficiency_percent, kidney.mean_transit_s], dtype=float)
    return {"efficiency": found[0] - efficiency, "transit": 100 * (found[1] / transit_s - 1), "transit_s": transit_s}


def run_case(seed):
    phantom = renal_phantom(random_patient(seed), seed)
    result = analyse(phantom.study)
    truth = phantom.left_percent
    present = {"left": truth > 0, "right": truth < 100}
    appearance_errors = [
        np.inf
        if result.kidneys[side] is None or result.kidneys[side].pelvis_appearance_s is None
        else abs(result.kidneys[side].pelvis_appearance_s - phantom.pelvis_appearance_s[side])
        for side in SIDES
        if present[side]
    ]
    low, high = result.left_percent_interval or (np.nan, np.nan)
    mirror = analyse(mirrored(phantom.study)).left_percent
    return {
        "seed": seed,
        "patient": phantom.patient,
        "truth": truth,
        "splits": result.splits,
        "error": error_of(result.left_percent, truth),
        "wrong side": result.left_percent is not None
        and abs(truth - 50) > 3
        and (result.left_percent - 50) * (truth - 50) < 0,
        "right kidneys": present == {side: result.kidneys[side] is not None for side in SIDES},
        "width": high - low,
        "covered": low <= truth <= high,
        "appearance errors": appearance_errors,
        "drainage": [drainage_errors(phantom, s, result.kidneys[s]) for s in SIDES if present[s] and result.kidneys[s]],
        "mirror error": error_of(mirror, 100 - (result.left_percent or 0)),
    }


def error_of(percent, truth):
    """A study that gets no split counts as wrong by the most that it could be."""
    return max(truth, 100 - truth) if percent is None else abs(percent - truth)


def mean_and_worst(errors):
    return f"{np.mean(errors):.2f} ({np.max(errors):.1f})" if len(errors) else "-"


def print_targets(cases):
    errors, widths = ([case[key] for case in cases] for key in ("error", "width"))
    appearance = np.concatenate([case["appearance errors"] for case in cases])
    rows = [
        ("Split function, mean error", "at most 1 point", f"{np.mean(errors):.2f}"),
        ("Split function, worst error", "at most 3 points", f"{max(errors):.1f}; {sum(e > 3 for e in errors)} over 3"),
        ("The better kidney on the wrong side", "never", sum(case["wrong side"] for case in cases)),
        ("A kidney missed or invented", "never", sum(not case["right kidneys"] for case in cases)),
        ("Pelvis appearance within 20 s", "90% of kidneys", f"{np.mean(appearance <= 20):.0%} of {len(appearance)}"),
        ("Interval holds the truth", "90% of studies", f"{np.mean([case['covered'] for case in cases]):.0%}"),
        (
            "Interval's width",
            "at most 8 points",
            f"median {np.nanmedian(widths):.1f}, widest {np.nanmax(widths):.1f}; {sum(w > 8 for w in widths)} over 8",
        ),
        ("Mirroring swaps the kidneys", "within 1 point", f"worst {max(case['mirror error'] for case in cases):.2f}"),
    ]
    print_table(("Measure", "Target", f"Result on {len(cases)} patients"), rows)


def print_methods(cases):
    """The paper's Table 1, on patients with two kidneys at equal depth."""
    paired = [case for case in cases if 0 < case["truth"] < 100 and len(case["patient"].views) == 1]
    damaged = [case for case in paired if min(case["truth"], 100 - case["truth"]) < DAMAGED_PERCENT]
    labels = [SPLIT_LABELS[method] for method in METHODS]
    rows = [
        (
            f"{name} ({len(group)})",
            *(mean_and_worst([error_of(c["splits"][m], c["truth"]) for c in group]) for m in METHODS),
        )
        for name, group in (("Two kidneys, one view", paired), (f"One kidney under {DAMAGED_PERCENT}%", damaged))
    ]
    print_table(("Mean error (worst), points", *labels), rows)
    rows = [
        (
            case["seed"],
            *("-" if value is None else f"{value:.1f}" for value in (case["truth"], *map(case["splits"].get, METHODS))),
        )
        for case in paired[:6]
    ]
    print_table(("Left share, %: seed", "Truth", *labels), rows)


def print_groups(cases):
    groups = {
        "MAG3": lambda p: p.tracer == "MAG3",
        "DTPA": lambda p: p.tracer == "DTPA",
        "Function under 60% of normal": lambda p: p.function < 0.6,
        "One kidney": lambda p: p.left_percent in (0, 100),
        "Obstructed": lambda p: max(p.left.emptying_s, p.right.emptying_s) > 400,
        "Children": lambda p: p.size < 0.85,
        "64 matrix": lambda p: p.matrix == 64,
        "Fast phase first": lambda p: len(p.phases) > 1,
        "Arm in view": lambda p: p.arm_in_view,
        "10 mm of motion": lambda p: any(p.motion_mm),
        "Two views, unequal depths": lambda p: len(p.views) == 2,
        "Cropped": lambda p: p.cropped,
    }
    errors = {name: [case["error"] for case in cases if holds(case["patient"])] for name, holds in groups.items()}
    print_table(
        ("Group", "Patients", "Mean error (worst)"), [(n, len(e), mean_and_worst(e)) for n, e in errors.items()]
    )


def print_drainage(cases):
    rows = []
    for view, cropped in (("heart in view", False), ("cropped", True)):
        kidneys = [kidney for case in cases if case["patient"].cropped == cropped for kidney in case["drainage"]]
        draining = [kidney for kidney in kidneys if kidney["transit_s"] < DRAINING_S]
        for name, errors in (
            ("Output efficiency, points", np.array([kidney["efficiency"] for kidney in kidneys])),
            ("Mean transit time, %", np.array([kidney["transit"] for kidney in draining])),
        ):
            low, median, high = np.nanpercentile(errors, [5, 50, 95]) if len(errors) else [np.nan] * 3
            measured = f"{np.isfinite(errors).sum()} of {len(errors)}"
            rows.append((f"{name}; {view}", measured, f"{median:+.1f}", f"{low:+.1f} to {high:+.1f}"))
    print_table(("Error", "Kidneys measured", "Median", "5th to 95th percentile"), rows)


def main(patients=200, first_seed=30_000):
    cases = [run_case(seed) for seed in range(first_seed, first_seed + patients)]
    print_targets(cases)
    print_methods(cases)
    print_groups(cases)
    print_drainage(cases)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
