"""One kidney, or one moiety of a duplex kidney: its shape, and the way of the urine through it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tracersep.phantoms.clinic.body import Body, Part
from tracersep.phantoms.clinic.circulation import delayed
from tracersep.phantoms.compartments import Series, drain
from tracersep.phantoms.renal_anatomy import Point, Shape

REGIONS = 3
"""Parts of a parenchyma from pole to pole, each with its own transit time."""
TUBULAR_RESPONSE = 0.4
"""How much faster urine passes through the nephrons at the height of a diuresis."""


@dataclass(frozen=True)
class Moiety:
    """A parenchyma with its own collecting system. Lengths are an adult's.

    Attributes
    ----------
    name
        "left" or "right", followed in a duplex kidney by "upper" or "lower".
    share
        Of the patient's clearance.
    centre, radii, tilt
        The middle, with its depth from the skin of the back; half the length, width and thickness; and how far the
        lower pole is turned outwards, in radians.
    rim_mm, pelvis_mm, ureter_mm
        The thickness of the parenchyma, and the radii of the pelvis and the ureter.
    scar
        Where along the kidney (-1 to 1) a band without function lies, and half its width in those units.
    transit_s, unevenness
        The mean transit through the parenchyma, and by what fraction that of a region may differ.
    emptying_s, ureter_s
        The mean stay in calyces and pelvis, and in the ureter, without furosemide.
    response
        How many times faster these empty at the height of a diuresis; about 1 where there is an obstruction.
    """

    name: str
    share: float
    centre: Point
    radii: Point
    tilt: float
    rim_mm: float
    pelvis_mm: float
    transit_s: float
    unevenness: float
    emptying_s: float
    response: float
    ureter_mm: float = 3.5
    ureter_s: float = 15.0
    scar: tuple[float, float] | None = None

    @property
    def side(self) -> str:
        return self.name.split()[0]

    @property
    def outwards(self) -> int:
        return -1 if self.side == "left" else 1


@dataclass(frozen=True, eq=False)
class Nephrons:
    """A painted parenchyma. The series are fractions of the dose, and `cortex` is the uptake by label."""

    taken_up: Series
    outflow: Series
    cortex: dict[int, float]
    calyces: Shape
    pelvis: Shape
    hilum: Point


def paint_parenchyma(body: Body, moiety: Moiety, diuresis: Series, taken: Shape) -> Nephrons:
    """Paint a bean of cortex round a medulla round a sinus, outside `taken`, to which it is then added."""
    random = body.random
    cortex, medulla, calyces, pelvis, along, hilum = _shapes(body, moiety)
    cortex, medulla, calyces, pelvis = (shape & ~taken for shape in (cortex, medulla, calyces, pelvis))
    taken |= cortex | medulla | calyces | pelvis
    inside = np.broadcast_to(along, cortex.shape)[medulla] if medulla.any() else 0
    edges = [-np.inf, *np.quantile(inside, np.arange(1, REGIONS) / REGIONS), np.inf]
    regions = [(along >= low) & (along < high) for low, high in pairwise(edges)]
    shares = np.array([np.count_nonzero(cortex & region) for region in regions], float).clip(1)
    shares /= shares.sum()
    transits_s = 1 + moiety.unevenness * random.permutation(np.linspace(-1, 1, REGIONS))
    transits_s *= moiety.transit_s / (shares @ transits_s)
    in_cortex, shortest, shape = random.uniform(0.55, 0.8), random.uniform(0.55, 0.75), random.uniform(1.5, 3)
    speed = 1 + TUBULAR_RESPONSE * diuresis
    uptake = body.circulation.cleared["kidneys"] * moiety.share
    # A kidney that works less has less blood in it, though never none.
    vascularity = float(np.clip(2 * moiety.share, 0.35, 1.1))
    on_grid = float(np.ptp(((body.space.z - moiety.centre[0]) / moiety.radii[0]).clip(-1, 1))) / 2
    outflow, labels = np.zeros(len(uptake)), []
    for region, share, transit_s in zip(regions, shares, transits_s, strict=True):
        flow = uptake * share
        for layer, part, blood in ((cortex, in_cortex, 0.24), (medulla, 1 - in_cortex, 0.12)):
            leaving = _through_tubules(flow, speed, part * transit_s, shape, shortest)
            held = {f"{moiety.name} parenchyma": on_grid * np.cumsum(flow - leaving).clip(0)}
            perfusion = body.perfused("kidney", blood * vascularity, 2.0, 0.3)
            labels.append(body.paint(layer & region, Part(perfusion, held, breathes=True)))
            flow = leaving
        outflow += flow
    by_label = dict(zip(labels[::2], shares * moiety.share, strict=True))
    return Nephrons(np.cumsum(uptake), outflow, by_label, calyces, pelvis, hilum)


def collect(inflow: Series, moiety: Moiety, urge: Series, in_calyces: float) -> tuple[Series, Series, Series]:
    """Return the contents of the calyces and the pelvis, and the outflow. `urge` multiplies the rate of emptying."""
    calyces, onwards = drain(inflow, leaving_per_s(in_calyces * moiety.emptying_s / urge))
    return calyces, *drain(onwards, leaving_per_s((1 - in_calyces) * moiety.emptying_s / urge))


def leaving_per_s(stay_s: Series) -> Series:
    """Return the rate for `drain` that gives this mean stay."""
    return 1 / np.maximum(stay_s, 1)


def _through_tubules(inflow: Series, speed: Series, mean_s: float, shape: float, shortest: float) -> Series:
    """Return the outflow of tubules along which the urine moves at a changing speed."""
    clock_s = np.append(0, np.cumsum(speed))
    ticks_s = np.arange(np.ceil(clock_s[-1]) + 1)
    entering = np.diff(np.interp(ticks_s, clock_s, np.append(0, np.cumsum(inflow))))
    left = np.append(0, np.cumsum(delayed(entering, mean_s, shape, shortest * mean_s)))
    return np.diff(np.interp(clock_s, ticks_s, left))


def _shapes(body: Body, moiety: Moiety) -> tuple[Shape, Shape, Shape, Shape, NDArray, Point]:
    """Cortex, medulla, calyces and pelvis; the place along the kidney, from -1 to 1; and where the ureter starts."""
    space, random, outwards = body.space, body.random, moiety.outwards
    (z, x, depth), (length, width, thickness) = moiety.centre, moiety.radii
    y = depth + body.back_mm(x)
    cos, sin = float(np.cos(moiety.tilt)), float(np.sin(moiety.tilt))
    down, out = space.z - z, (space.x - x) * outwards
    u = down * cos + out * sin
    v = out * cos - down * sin + random.uniform(0.1, 0.35) * width * ((u / length) ** 2 - 0.3)
    w = space.y - y - random.uniform(0.03, 0.2) * u  # the lower pole lies further forwards

    def within(radii: Point, at_u: float = 0, at_v: float = 0, at_w: float = 0) -> Shape:
        return ((w - at_w) / radii[2]) ** 2 < 1 - ((u - at_u) / radii[0]) ** 2 - ((v - at_v) / radii[1]) ** 2

    def under(mm: float) -> Shape:
        return within((length - 1.2 * mm, max(width - 0.8 * mm, 5), max(thickness - 0.8 * mm, 5)), at_v=-0.2 * mm)

    radius = moiety.pelvis_mm
    inwards = random.uniform(0.45, 0.8) * width + 0.15 * radius
    pelvis = within((1.35 * radius, radius, 0.8 * radius), 0.1 * length, -inwards, random.uniform(0, 4))
    whole, inner, sinus = under(0) & ~pelvis, under(0.55 * moiety.rim_mm), under(moiety.rim_mm) & ~pelvis
    # Slim calyces are cups with fat between them. Dilated, they fill the sinus.
    cups = np.cos(u / length * random.uniform(9, 14)) > 1 - radius / 9
    working = whole & ~sinus
    if moiety.scar:
        working &= np.abs((u + random.uniform(-0.3, 0.3) * v) / length - moiety.scar[0]) > moiety.scar[1]
    body.paint(whole, Part(body.perfused("viscera", 0.04), breathes=True))
    hilum = (z + 0.1 * length + inwards * sin + radius, x - outwards * inwards * cos, y)
    return working & ~inner, working & inner, sinus & cups, pelvis, u / length, hilum
