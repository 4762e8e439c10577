"""Compartments of a simulated renal study: where the tracer is, second by second, as fractions of the dose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.phantoms.compartments import Series, drain, hold
from tracersep.phantoms.renal_patient import RenalPatient, SimulatedKidney

ZONES = 4
"""Parts of a parenchyma, each with its own transit time."""

TRANSIT_TAIL = 0.15
"""The mean of what is added to a zone's shortest transit, as a share of it."""

CLEARANCE_ML_MIN = {"MAG3": 300.0, "DTPA": 110.0}
LEAK_PER_MIN = {"MAG3": (0.05, 0.12), "DTPA": (0.12, 0.25)}  # plasma to interstitium; protein binding slows MAG3
LIVER_CLEARANCE_ML_MIN = {"MAG3": (8.0, 40.0), "DTPA": (0.0, 0.0)}
BODY_ML = 65_000.0
DIURESIS_ONSET_S = 120.0
DIURESIS_GAIN = 5.0
VOIDING_S = 120.0


@dataclass(frozen=True)
class Kinetics:
    """`per_ml` is the content of 1 mL of blood at a place, or of the interstitium in 1 mL of tissue.

    `amounts` is the content of a whole compartment, and `taken_up` all that each side's kidney has cleared so far.
    """

    per_ml: dict[str, Series]
    amounts: dict[str, Series]
    taken_up: dict[str, Series]


def simulate_kinetics(patient: RenalPatient, seconds: int, random: np.random.Generator) -> Kinetics:
    """Follow a bolus through the circulation, the interstitium, the liver and each urinary tract."""
    mass = patient.size**3
    plasma_ml, blood_ml = random.uniform(2800, 3800) * mass, random.uniform(4500, 5500) * mass
    renal_per_s = CLEARANCE_ML_MIN[patient.tracer] * patient.function * mass / plasma_ml / 60
    liver_per_s = random.uniform(*LIVER_CLEARANCE_ML_MIN[patient.tracer]) * mass / plasma_ml / 60
    leak_per_s = random.uniform(*LEAK_PER_MIN[patient.tracer]) / 60
    return_per_s = random.uniform(0.05, 0.11) / 60

    time_s = np.arange(seconds, dtype=float)
    injected = (time_s == 0).astype(float)
    depot = patient.extravasated * np.exp(-time_s / 2400)
    vein = _pass(injected * (1 - patient.extravasated) + depot / 2400, random.uniform(3, 9))
    circulation_s = random.uniform(15, 30) * patient.size
    first_pass = vein * circulation_s * random.uniform(1.2, 2.2)
    mixed = _mix(_pass(vein, circulation_s), renal_per_s + liver_per_s, leak_per_s, return_per_s)
    # For a minute the tracer is in less than the whole of the blood.
    venous = first_pass + mixed * (1 + random.uniform(0, 0.7) * np.exp(-time_s / 50))
    lungs = _pass(venous, 4)
    arterial = _pass(lungs, random.uniform(3, 6))
    arriving = _pass(arterial, random.uniform(2, 5))
    portal = _pass(arriving, random.uniform(12, 25))
    blood = {
        "right heart": venous,
        "lungs": lungs,
        "arteries": arterial,
        "kidney blood": _pass(arriving, random.uniform(3, 8)),
        "spleen": _pass(arriving, random.uniform(5, 16)),
        "liver": 0.25 * arriving + 0.75 * portal,
        "tissue": _pass(arriving, random.uniform(10, 30)),
    }
    per_ml = {name: series / blood_ml for name, series in blood.items()}
    per_ml["interstitium"] = hold(arriving * leak_per_s, 1 / return_per_s) / (BODY_ML * mass)
    amounts = {
        "vein": hold(vein, 4) + random.uniform(0, 0.02) * hold(vein, random.uniform(20, 120)),
        "depot": depot,
        "liver cells": hold(blood["liver"] * liver_per_s, random.uniform(1200, 6000)),
        "bladder": np.zeros(seconds),
    }
    percents = {"left": patient.left_percent, "right": 100 - patient.left_percent}
    uptake = {side: arriving * renal_per_s * percent / 100 for side, percent in percents.items()}
    for side, kidney in (("left", patient.left), ("right", patient.right)):
        tract, urine = _urinary_tract(uptake[side], kidney, patient)
        amounts |= {f"{side} {name}": series for name, series in tract.items()}
        amounts["bladder"] += urine
    amounts["bladder"] = drain(amounts["bladder"], np.where(_is_voiding(patient, time_s), 0.025, 0.0))[0]
    return Kinetics(per_ml, amounts, {side: np.cumsum(flow) for side, flow in uptake.items()})


def mean_transit_s(kidney: SimulatedKidney) -> float:
    """Through parenchyma and pelvis, without furosemide."""
    return kidney.transit_s * (1 + kidney.transit_spread / 2) * (1 + TRANSIT_TAIL) + kidney.emptying_s


def _urinary_tract(uptake: Series, kidney: SimulatedKidney, patient: RenalPatient) -> tuple[dict[str, Series], Series]:
    """Return the contents of a kidney's zones, pelvis and ureter, and the flow into the bladder."""
    time_s = np.arange(len(uptake), dtype=float)
    contents, to_pelvis = {}, np.zeros(len(uptake))
    for zone in range(ZONES):
        delay_s = kidney.transit_s * (1 + kidney.transit_spread * zone / (ZONES - 1))
        leaving = _pass(np.interp(time_s - delay_s, time_s, uptake / ZONES, left=0), TRANSIT_TAIL * delay_s)
        contents[f"zone {zone}"] = np.cumsum(uptake / ZONES - leaving)
        to_pelvis += leaving
    rate_per_s = np.full(len(uptake), 1 / kidney.emptying_s)
    if patient.furosemide_s is not None:
        rate_per_s[time_s + patient.injection_s > patient.furosemide_s + DIURESIS_ONSET_S] *= DIURESIS_GAIN
    rate_per_s[_is_voiding(patient, time_s)] *= DIURESIS_GAIN
    contents["pelvis"], to_ureter = drain(to_pelvis, rate_per_s)
    contents["ureter"] = hold(to_ureter, 15)
    return contents, contents["ureter"] / 15


def _is_voiding(patient: RenalPatient, time_s: Series) -> NDArray[np.bool_]:
    end_s = np.inf if patient.post_void_s is None else patient.post_void_s - patient.injection_s
    return (time_s > end_s - VOIDING_S) & (time_s <= end_s)


def _pass(flow: Series, mean_s: float) -> Series:
    """Return a flow after a passage whose times follow a gamma distribution."""
    time_s = np.arange(min(len(flow), int(8 * mean_s) + 2))
    kernel = time_s**2 * np.exp(-3 * time_s / mean_s)
    return np.convolve(flow, kernel / kernel.sum())[: len(flow)]


def _mix(inflow: Series, cleared_per_s: float, leak_per_s: float, return_per_s: float) -> Series:
    """Return the content of the blood, which is cleared and exchanges with the interstitium."""
    contents, blood, interstitium = [], 0.0, 0.0
    for gained in inflow.tolist():
        leaked = leak_per_s * blood - return_per_s * interstitium
        blood += gained - cleared_per_s * blood - leaked
        interstitium += leaked
        contents.append(blood)
    return np.array(contents)
