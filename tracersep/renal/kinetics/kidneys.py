"""Read each kidney's curves from its regions, find the uptake phase, and take the measures."""

from dataclasses import dataclass

import numpy as np

from tracersep.errors import InputError
from tracersep.renal.anatomy.body import blood_curve
from tracersep.renal.anatomy.regions import Anatomy
from tracersep.renal.kinetics.curves import Probe, kidney_probes
from tracersep.renal.kinetics.renogram import Renogram, drainage, mean_transit_s, output_efficiency_percent, patlak_plot
from tracersep.renal.kinetics.transit import Transit
from tracersep.renal.preprocessing.frames import Clock, Frames
from tracersep.renal.result import Curve, Kidney, RenalParameters

UPTAKE_FROM_S = 45.0
UPTAKE_UNTIL_S = (90.0, 180.0)
"""After the bolus. The phase ends when the first pelvis appears, but within these limits."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """By side, for the sides that have a kidney; and what they share."""

    kidneys: dict[str, Kidney]
    probes: dict[str, Probe]
    transits: dict[str, Transit]
    window_s: tuple[float, float]
    time_s: Curve
    blood_curve: Curve


def measure_kidneys(
    frames: Frames, later: Frames | None, anatomy: Anatomy, parameters: RenalParameters
) -> Measurements:
    """`later` holds the frames of a post-void image or a second series, on the grid of `frames`."""
    arrival_s, blood, end_s = anatomy.body.arrival_s, anatomy.blood, float(frames.clock.end_s[-1])
    chosen_s = parameters.uptake_window_s
    if chosen_s is not None and (chosen_s[1] < arrival_s + 50 or chosen_s[0] >= end_s):
        raise InputError(
            f"The uptake window must start within the study and end after the first pass, at {arrival_s + 50:.0f} s "
            "or later. Give it in seconds from the start of the study."
        )
    probes = {side: kidney_probes(frames, anatomy.regions, side, arrival_s) for side in anatomy.sides}
    until_s = chosen_s[1] if chosen_s else np.inf
    transits = {side: parts.fit(frames, anatomy.templates, until_s) for side, parts in probes.items()}
    window_s = chosen_s or _uptake_window_s(arrival_s, transits, end_s)

    whole = frames if later is None else _joined(frames, later)
    furosemide_s = parameters.furosemide_s
    steady_until_s = furosemide_s if furosemide_s is not None and furosemide_s > window_s[1] else end_s
    in_window = whole.clock.average(*window_s)
    kidneys = {}
    for side, parts in probes.items():
        measured, transit = parts.kidney.read(whole), transits[side]
        renogram = Renogram(whole.clock, measured, arrival_s, end_s)
        kidneys[side] = Kidney(
            curve=measured.curve,
            parenchyma_curve=whole.curve(parts.parenchyma.net),
            pelvis_curve=whole.curve(parts.pelvis.net) if parts.pelvis else np.zeros(len(in_window)),
            background_curve=measured.background,
            patlak=patlak_plot(blood, measured.curve, window_s),
            pelvis_appearance_s=transit.appearance_s,
            output_efficiency_percent=output_efficiency_percent(renogram, blood, transit.uptake),
            mean_transit_s=mean_transit_s(renogram, blood, transit.uptake, steady_until_s),
            kidney_to_background=_kidney_to_background(frames, anatomy, side, window_s),
            **drainage(renogram, furosemide_s),
        )
    later_blood = blood_curve(whole, anatomy.body, anatomy.regions["heart"])[len(blood.curve) :]
    kidney_probe = {side: parts.kidney for side, parts in probes.items()}
    return Measurements(
        kidneys, kidney_probe, transits, window_s, whole.clock.mid_s, np.append(blood.curve, later_blood)
    )


def _uptake_window_s(arrival_s: float, transits: dict[str, Transit], end_s: float) -> tuple[float, float]:
    first_pelvis_s = min((transit.appearance_s or np.inf for transit in transits.values()), default=np.inf)
    until_s = np.clip(first_pelvis_s, *(arrival_s + np.array(UPTAKE_UNTIL_S)))
    return float(round(arrival_s + UPTAKE_FROM_S)), float(round(min(until_s, end_s)))


def _kidney_to_background(frames: Frames, anatomy: Anatomy, side: str, window_s: tuple[float, float]) -> float | None:
    """Per pixel, in the last minute of uptake: the brighter half of the kidney's region, over its background."""
    if f"{side} background" not in anatomy.regions:
        return None
    image, kidney = frames.mean_image(window_s[1] - 60, window_s[1]), anatomy.regions[f"{side} kidney"]
    core = kidney & (anatomy.evidence.renal >= np.median(anatomy.evidence.renal[kidney]))
    background = image[anatomy.regions[f"{side} background"]].mean()
    return float(image[core].mean() / background) if background > 0 else None


def _joined(first: Frames, second: Frames) -> Frames:
    clock = Clock(
        np.append(first.clock.start_s, second.clock.start_s), np.append(first.clock.duration_s, second.clock.duration_s)
    )
    rate_per_count = np.append(first.rate_per_count, second.rate_per_count)
    return Frames(np.concatenate([first.counts, second.counts]), rate_per_count, clock, first.pixel_mm)
