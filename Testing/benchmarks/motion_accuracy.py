"""Motion correction on simulated patients: `python -m Testing.benchmarks.motion_accuracy [PATIENTS]`."""

import sys
from dataclasses import replace

import numpy as np

from Testing.benchmarks.tables import print_table
from tracersep.phantoms.renal import random_patient, renal_phantom
from tracersep.renal.motion import correct_motion, estimate_motion

FIRST_SEED = 2000
"""The thresholds were chosen on seeds below 200."""
DISTANCE_MM = 10.0


def true_jump_mm(study, patient):
    moved = np.clip((study.frame_start_s - patient.motion_s) / study.frame_duration_s + 1, 0, 1)
    return np.outer(moved, patient.motion_mm) * [1, 1 if study.view == "posterior" else -1]


def mean_error_mm(study, true_mm):
    """Over the time after the first minute."""
    weights = study.frame_duration_s * (study.frame_mid_s > 60)
    return np.average(np.linalg.norm(estimate_motion(study) - true_mm, axis=1), weights=weights)


def errors_mm(seed):
    """For one patient: still, with a jump at any time from 50 s, and with a drift."""
    patient = replace(random_patient(seed), motion_mm=(0.0, 0.0))
    move_mm = DISTANCE_MM * np.array([np.cos(seed), np.sin(seed)])
    still = renal_phantom(patient, seed).study
    jumping = replace(patient, motion_mm=tuple(move_mm))
    jumped = renal_phantom(jumping, seed).study
    drift_s = 300 if seed % 2 else still.frame_mid_s[-1] - 60
    drift_mm = np.outer(np.clip((still.frame_mid_s - 60) / drift_s, 0, 1), move_mm)
    return (
        np.linalg.norm(estimate_motion(still), axis=1).max(),
        mean_error_mm(jumped, true_jump_mm(jumped, jumping)),
        mean_error_mm(correct_motion(still, -drift_mm), drift_mm),
    )


def main(count=100):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    still, jump, drift = np.array([errors_mm(seed) for seed in seeds]).T
    moment_s = np.array([random_patient(seed).motion_s for seed in seeds])
    cropped = np.array([random_patient(seed).cropped for seed in seeds])
    print(f"Still patients given any shift: {np.count_nonzero(still)} of {count}; largest {still.max():.1f} mm\n")
    groups = {
        "Jump at 50 to 70 s": jump[moment_s < 70],
        "Jump at 70 to 150 s": jump[(moment_s >= 70) & (moment_s < 150)],
        "Later jump": jump[moment_s >= 150],
        "Drift over 5 min or the whole study": drift,
        "Of these, jumps in tight crops": jump[cropped],
        "Of these, drifts in tight crops": drift[cropped],
    }
    rows = [
        [name, len(errors), f"{np.median(errors):.1f}", sum(errors <= 2), f"{errors.max():.1f}"]
        for name, errors in groups.items()
        if len(errors)
    ]
    print_table(["Motion of 10 mm", "Studies", "Median error, mm", "Within 2 mm", "Worst, mm"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
