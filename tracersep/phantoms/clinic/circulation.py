"""A closed circulation: the bolus goes round and round, leaking into the tissues and being cleared on each lap."""

from dataclasses import dataclass

import numpy as np
from scipy import signal, special

from tracersep.phantoms.compartments import Series, hold

PLASMA_FRACTION = 0.58
BODY_ML = 65_000.0
FLOW_EXPONENT = 2.25
"""Flows grow with this power of a body's length, and volumes with its cube."""

BEDS = {"kidney": (0.2, 9.0), "gut": (0.25, 45.0), "viscera": (0.3, 25.0), "muscle": (0.25, 105.0)}
"""Each vascular bed's share of the cardiac output, and an adult's seconds from the aorta back to the heart."""


@dataclass(frozen=True)
class Tracer:
    """Clearances are a healthy adult's, in mL of plasma per minute.

    `free` is how readily it leaves the capillaries, against DTPA. `other` is the clearance by all that is neither
    kidney nor liver, such as bone or glands.
    """

    name: str
    kidneys: float
    liver: float
    free: float
    other: float = 0.0


@dataclass(frozen=True, eq=False)
class Circulation:
    """Fractions of the dose, from the start of the study.

    `blood` is the content of 1 mL of blood at each place, and `interstitium` that of 1 mL of "viscera" or "muscle".
    `cleared` is the flow into "kidneys", "liver" and "other". `vein` and `depot` are what the injected arm holds.
    """

    blood: dict[str, Series]
    interstitium: dict[str, Series]
    cleared: dict[str, Series]
    vein: Series
    depot: Series

    @property
    def arrival_s(self) -> float:
        """When the aorta's activity first reaches a tenth of its peak."""
        aorta = self.blood["aorta"]
        rising = aorta[: np.argmax(aorta > aorta.max() / 2) + 1]
        return float(np.interp(aorta.max() / 10, rising, np.arange(len(rising)) + 0.5))


def transit_times(seconds: int, mean_s: float, shape: float = 3.0, shortest_s: float = 0.0) -> Series:
    """Return the share of a flow that takes each number of seconds: `shortest_s`, and then a gamma distribution."""
    beyond_s = (np.arange(seconds + 1) - 0.5 - shortest_s).clip(0)
    return np.diff(special.gammainc(shape, beyond_s * shape / (mean_s - shortest_s)))


def delayed(flow: Series, mean_s: float, shape: float = 3.0, shortest_s: float = 0.0) -> Series:
    """Return a flow after a passage with those `transit_times`."""
    return signal.fftconvolve(flow, transit_times(len(flow), mean_s, shape, shortest_s))[: len(flow)].clip(0)


def circulate(
    tracer: Tracer, size: float, injection_s: float, extravasated: float, seconds: int, random: np.random.Generator
) -> Circulation:
    """Follow an injection into an arm vein, of which the fraction `extravasated` seeps in from under the skin."""
    pace = random.uniform(0.8, 1.3)
    output_ml_s, slowness = 92 * size**FLOW_EXPONENT / pace, pace * size ** (3 - FLOW_EXPONENT)
    per_ml_min = size**FLOW_EXPONENT / 60 / PLASMA_FRACTION / output_ml_s
    extracted = {name: getattr(tracer, name) * per_ml_min for name in ("kidneys", "liver", "other")}
    leaked = {bed: tracer.free * random.uniform(*ml_min) * per_ml_min for bed, ml_min in _LEAK_ML_MIN.items()}
    stay_s = {"viscera": random.uniform(100, 260), "muscle": random.uniform(800, 1600)}

    needle = transit_times(seconds, injection_s + random.uniform(1, 3), 3, injection_s)
    seeping_s = random.uniform(900, 3600)
    depot = hold(needle * extravasated, seeping_s)
    entering, sticking = needle * (1 - extravasated) + depot / seeping_s, random.uniform(0, 0.08)
    injected = (1 - sticking) * delayed(entering, random.uniform(2, 8) * slowness)
    injected += sticking * delayed(entering, random.uniform(20, 120), 1)

    # The loop is closed in the frequency domain. Damping keeps the end of the study from wrapping round to its start.
    damping = np.exp(-12 * np.arange(seconds) / seconds)

    def spectrum(series: Series) -> np.ndarray:
        return np.fft.rfft(series * damping, 2 * seconds)

    def passage(mean_s: float, shape: float = 3.0) -> np.ndarray:
        return spectrum(transit_times(seconds, mean_s, shape))

    chambers = {"right heart": (2.2, 2), "lungs": (2.6, 4), "left heart": (4.0, 5), "aorta": (3.0, 4)}
    stages = np.cumprod([passage(mean_s * slowness, shape) for mean_s, shape in chambers.values()], axis=0)
    kept = {"kidney": -extracted["kidneys"], "gut": -extracted["liver"], "viscera": -extracted["other"], "muscle": 0.0}
    back = sum(
        passage(mean_s * slowness, 4 if mean_s < 60 else 1.5)
        * (share + kept[bed] + (leaked[bed] * (passage(stay_s[bed], 1) - 1) if bed in leaked else 0))
        for bed, (share, mean_s) in BEDS.items()
    )
    venous = spectrum(injected) / (1 - stages[-1] * back)
    flows = (np.fft.irfft(venous * stages)[:, :seconds] / damping).clip(0)
    flow = dict(zip(chambers, flows, strict=True))
    flow |= {bed: delayed(flow["aorta"], random.uniform(*mean_s) * slowness, 2) for bed, mean_s in _FILLING_S.items()}
    flow["liver"] = 0.25 * flow["kidney"] + 0.75 * delayed(flow["gut"], 14 * slowness)
    flow["veins"] = 0.4 * delayed(flow["kidney"], 5 * slowness) + 0.6 * delayed(flow["muscle"], 20 * slowness)
    glomeruli = delayed(flow["aorta"], 2 * slowness)
    supply = {"kidneys": glomeruli, "liver": flow["liver"], "other": flow["viscera"]}
    return Circulation(
        blood={name: series / output_ml_s for name, series in flow.items()},
        interstitium={bed: hold(flow[bed] * leaked[bed], stay_s[bed]) / (BODY_ML * size**3) for bed in leaked},
        cleared={name: supply[name] * share for name, share in extracted.items()},
        vein=np.cumsum(entering - injected).clip(0),
        depot=depot,
    )


_LEAK_ML_MIN = {"viscera": (350, 650), "muscle": (220, 400)}
_FILLING_S = {"kidney": (3, 8), "spleen": (6, 18), "gut": (8, 18), "viscera": (8, 18), "muscle": (25, 60)}
