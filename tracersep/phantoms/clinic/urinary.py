"""The whole urinary tract of a simulated patient, and the truth about each kidney."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from tracersep.phantoms.clinic.body import Body
from tracersep.phantoms.clinic.cases import Case
from tracersep.phantoms.clinic.kidney import (
    TUBULAR_RESPONSE,
    Moiety,
    Nephrons,
    collect,
    leaving_per_s,
    paint_parenchyma,
)
from tracersep.phantoms.compartments import Series, appearance_s, drain

VOIDING_S = 25
REFLUX_S = 15


@dataclass(frozen=True, eq=False)
class KidneyTruth:
    """A kidney or a moiety. Series are fractions of the dose, and all times count from the start of the study.

    Attributes
    ----------
    taken_up, parenchyma, pelvis
        All that it has cleared so far, and what its nephrons and its calyces and pelvis hold.
    parenchymal_transit_s, mean_transit_s
        Through the nephrons, and through the whole kidney. With furosemide at F-15 they are those of the diuresis,
        and at F+20 those before it. At F0 they change during the passage, and are None.
    pelvis_appearance_s
        Where the tangent at the steepest rise of `pelvis` meets zero, had there been no furosemide later or reflux.
    """

    taken_up: Series
    parenchyma: Series
    pelvis: Series
    parenchymal_transit_s: float | None
    mean_transit_s: float | None
    pelvis_appearance_s: float

    @property
    def content(self) -> Series:
        return self.parenchyma + self.pelvis

    @property
    def tmax_s(self) -> float:
        return float(self.content.argmax()) + 0.5

    def nora(self, zero_s: float, at_s: float = 1200.0) -> float:
        """Return the minute that ends `at_s` after `zero_s`, over the second minute."""
        return _minute(self.content, zero_s + at_s) / _minute(self.content, zero_s + 120)

    def output_efficiency_percent(self, zero_s: float, at_s: float = 1200.0) -> float:
        """Return the share of the uptake that has left, in the minute that ends `at_s` after `zero_s`."""
        return 100 * (1 - _minute(self.content, zero_s + at_s) / _minute(self.taken_up, zero_s + at_s))

    def washout_percent(self, from_s: float, to_s: float) -> float:
        """Return the fall from the minute that ends at one time to the minute that ends at the other."""
        return 100 * (1 - _minute(self.content, to_s) / _minute(self.content, from_s))


def _minute(series: Series, end_s: float) -> float:
    return float(series[round(end_s) - 60 : round(end_s)].mean())


def paint_urinary_tract(body: Body, case: Case) -> tuple[dict[str, KidneyTruth], dict[str, dict[int, float]]]:
    """Return the truth by side and by moiety, and each moiety's `Nephrons.cortex`."""
    random, time_s = body.random, np.arange(case.protocol.seconds, dtype=float)
    diuresis = _diuresis(time_s, case.furosemide_s, random)
    bladder_at = body.near(205, 0, body.half_thickness + 35, by=12)
    taken = np.zeros(body.labels.shape, bool)
    nephrons = {moiety: paint_parenchyma(body, moiety, diuresis, taken) for moiety in case.moieties}
    to_bladder, truths = np.zeros(len(time_s)), {}
    voiding = np.zeros(len(time_s))
    if case.voiding_s is not None:
        voiding[int(case.voiding_s) : int(case.voiding_s) + VOIDING_S] = random.uniform(0.05, 0.12)
    # The side that refluxes comes last, when the rest of the bladder's content is known.
    for moiety in sorted(nephrons, key=lambda moiety: moiety.side == case.side):
        parts, in_calyces = nephrons[moiety], random.uniform(0.2, 0.5)
        urge = (1 + (moiety.response - 1) * diuresis) * _fluctuation(len(time_s), 20, 0.12, random)
        calyces, pelvis, outflow = collect(parts.outflow, moiety, urge, in_calyces)
        early = calyces + pelvis
        if moiety.side == case.side:
            reflux = _reflux(drain(to_bladder + outflow, voiding)[0], case.reflux_s, random)
            returned, again = drain(reflux, leaving_per_s(np.full(len(time_s), random.uniform(80, 200))))
            pelvis, outflow, to_bladder = pelvis + returned, outflow + again, to_bladder - reflux
        body.fill(parts.calyces, f"{moiety.name} pelvis", calyces, breathes=True)
        body.fill(parts.pelvis, f"{moiety.name} pelvis", pelvis, breathes=True)
        if case.nephrostomy and moiety.side == case.side:
            _paint_bag(body, moiety, parts, outflow, taken)
        else:
            to_bladder += _paint_ureter(body, moiety, parts, outflow, urge, bladder_at, taken)
        truths[moiety.name] = _truth(moiety, parts, calyces + pelvis, early, diuresis, case)
    _paint_bladder(body, drain(to_bladder, voiding)[0].clip(0), bladder_at, taken)
    for side in ("left", "right"):
        if f"{side} upper" in truths:
            truths[side] = _joined(truths[f"{side} upper"], truths[f"{side} lower"])
    return truths, {moiety.name: parts.cortex for moiety, parts in nephrons.items()}


def _diuresis(time_s: Series, furosemide_s: float | None, random: np.random.Generator) -> Series:
    """Return its strength, from 0 to 1: it sets in within two minutes, and is near its height after five to ten."""
    onset_s, rise_s = random.uniform(50, 130), random.uniform(90, 220)
    if furosemide_s is None:
        return np.zeros(len(time_s))
    return 1 - np.exp(-(time_s - furosemide_s - onset_s).clip(0) / rise_s)


def _fluctuation(seconds: int, over_s: float, sd: float, random: np.random.Generator) -> Series:
    """Return a factor that wanders about 1."""
    noise = ndimage.gaussian_filter1d(random.normal(size=seconds), over_s)
    return np.exp(sd * noise / noise.std() - sd**2 / 2)


def _reflux(bladder: Series, times_s: tuple[float, ...], random: np.random.Generator) -> Series:
    flow = np.zeros(len(bladder))
    for at_s in map(int, times_s):
        flow[at_s : at_s + REFLUX_S] = random.uniform(0.05, 0.15) * bladder[at_s] / REFLUX_S
    return flow


def _paint_ureter(
    body: Body, moiety: Moiety, parts: Nephrons, flow: Series, urge: Series, bladder_at: tuple, taken: np.ndarray
) -> Series:
    """Paint three lengths that pass the urine on in spurts. A wide ureter is also tortuous."""
    end = (bladder_at[0], bladder_at[1] + moiety.outwards * 22, bladder_at[2] - 15)
    start = (min(parts.hilum[0], end[0] - 30), *parts.hilum[1:])
    points = np.linspace(start, end, 4)
    points[1:3, 1] += body.random.uniform(-2, 2, 2) * moiety.ureter_mm
    for upper, lower in pairwise(points.tolist()):
        spurts = _fluctuation(len(flow), 5, 0.6, body.random)
        content, flow = drain(flow, leaving_per_s(moiety.ureter_s / 3 / urge / spurts))
        body.fill(body.space.tube(upper, lower, moiety.ureter_mm) & ~taken, f"{moiety.side} ureter", content)
    return flow


def _paint_bag(body: Body, moiety: Moiety, parts: Nephrons, flow: Series, taken: np.ndarray) -> None:
    """Paint a tube from the pelvis to a bag that lies on the couch, beside the flank or partly under it."""
    random, (z, x, _) = body.random, moiety.centre
    bag_at = (z + random.uniform(35, 110), x + moiety.outwards * random.uniform(68, 115), 12)
    in_tube, flow = drain(flow, np.full(len(flow), 1 / random.uniform(15, 50)))
    body.fill(body.space.tube((z, x, parts.hilum[2]), bag_at, 4) & ~taken, "bag", in_tube)
    body.fill(body.space.ellipsoid(bag_at, body.near(42, 27, 13, by=5)) & ~taken, "bag", np.cumsum(flow))


def _paint_bladder(body: Body, content: Series, centre: tuple, taken: np.ndarray) -> None:
    """Paint a bladder that swells as it fills, so that ever more of its content lies in an outer shell."""
    radii = np.array(body.near(28, 33, 28, by=6))
    in_shell = 0.55 * np.linspace(0, 1, len(content)) * content / max(content.max(), 1e-12)
    dome = (centre[0] - 8, *centre[1:])
    body.fill(body.space.ellipsoid(dome, tuple(1.35 * radii)) & ~taken, "bladder", content * in_shell)
    body.fill(body.space.ellipsoid(centre, tuple(radii)) & ~taken, "bladder", content * (1 - in_shell))


def _truth(moiety: Moiety, parts: Nephrons, pelvis: Series, early: Series, diuresis: Series, case: Case) -> KidneyTruth:
    level = float(diuresis[int(case.protocol.injection_s) + 300])
    is_steady = case.furosemide_s is None or abs(case.furosemide_s - case.protocol.injection_s) > 600
    transit_s = moiety.transit_s / (1 + TUBULAR_RESPONSE * level)
    whole_s = transit_s + moiety.emptying_s / (1 + (moiety.response - 1) * level)
    return KidneyTruth(
        taken_up=parts.taken_up,
        parenchyma=(parts.taken_up - np.cumsum(parts.outflow)).clip(0),
        pelvis=pelvis,
        parenchymal_transit_s=transit_s if is_steady else None,
        mean_transit_s=whole_s if is_steady else None,
        pelvis_appearance_s=appearance_s(early[: int(case.protocol.injection_s) + 1100]),
    )


def _joined(upper: KidneyTruth, lower: KidneyTruth) -> KidneyTruth:
    """Join the moieties of a duplex kidney, whose pelvis appears when that of either moiety does."""

    def mean(first: float | None, second: float | None) -> float | None:
        if first is None or second is None:
            return None
        return float(np.average([first, second], weights=[upper.taken_up[-1], lower.taken_up[-1]]))

    return KidneyTruth(
        taken_up=upper.taken_up + lower.taken_up,
        parenchyma=upper.parenchyma + lower.parenchyma,
        pelvis=upper.pelvis + lower.pelvis,
        parenchymal_transit_s=mean(upper.parenchymal_transit_s, lower.parenchymal_transit_s),
        mean_transit_s=mean(upper.mean_transit_s, lower.mean_transit_s),
        pelvis_appearance_s=min(upper.pelvis_appearance_s, lower.pelvis_appearance_s),
    )
