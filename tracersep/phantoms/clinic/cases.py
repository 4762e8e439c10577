"""The patients of a renography clinic: who comes, what is wrong with them, and how they are imaged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from tracersep.phantoms.clinic.camera import Move, Protocol
from tracersep.phantoms.clinic.circulation import Tracer
from tracersep.phantoms.clinic.kidney import Moiety
from tracersep.study import View

FIRST_PHASES: tuple[tuple[tuple[int, float], ...], ...] = ((), (), (), ((30, 2.0),), ((60, 1.0),), ((20, 3.0),))


@dataclass(frozen=True)
class Case:
    """A patient and their study. Times count from the start of the study.

    Attributes
    ----------
    side
        The one that `kind` affects.
    size
        Length, as a fraction of an adult's.
    field_mm, centre_mm
        The camera's field, and how far below the kidneys its middle lies.
    bile_s
        The mean stay of the tracer in the liver's cells, before it goes to the gallbladder and the bowel.
    extravasated
        The fraction of the dose left under the skin.
    """

    kind: str
    side: str
    moieties: tuple[Moiety, ...]
    tracer: Tracer
    size: float
    protocol: Protocol
    field_mm: float
    centre_mm: float
    bile_s: float
    arm_in_view: bool
    furosemide_s: float | None = None
    extravasated: float = 0.0
    nephrostomy: bool = False
    voiding_s: float | None = None
    reflux_s: tuple[float, ...] = ()

    @property
    def affected(self) -> Moiety:
        return next(moiety for moiety in self.moieties if moiety.side == self.side)

    def with_kidney(self, share: float, **changes: Any) -> "Case":
        """Return the case with the affected kidney changed, and the other taking the rest of the clearance."""
        other = next(moiety for moiety in self.moieties if moiety.side != self.side)
        return replace(self, moieties=(replace(self.affected, share=share, **changes), replace(other, share=1 - share)))


def draw_case(seed: int, kind: str | None = None) -> Case:
    """Even seeds are "ordinary", and odd ones go through `SURGICAL` in turn, unless one of `KINDS` is named."""
    kind = kind or (list(SURGICAL)[seed // 2 % len(SURGICAL)] if seed % 2 else "ordinary")
    random = np.random.default_rng([seed, 3])
    return KINDS[kind](_patient(kind, random), random)


def _patient(kind: str, random: Generator) -> Case:
    """Two kidneys that drain freely."""
    uniform = random.uniform
    size = uniform(0.36, 0.43) if kind == "neonate" else uniform(0.5, 0.8) if uniform() < 0.25 else uniform(0.9, 1.08)
    function = uniform(0.35, 0.6) if uniform() < 0.25 else uniform(0.6, 1.15)
    if uniform() < 0.65 or kind in ("neonate", "gallbladder", "renal failure"):
        tracer, dose_mbq = Tracer("MAG3", 300 * function, uniform(6, 30), uniform(0.3, 0.5)), uniform(60, 190)
    else:
        tracer, dose_mbq = Tracer("DTPA", 115 * function, 0.0, uniform(0.85, 1.15)), uniform(140, 350)
    injection_s = uniform(30, 100) if uniform() < 0.15 else uniform(0, 10)
    is_diuretic = uniform() < (0.85 if kind in ("thin rim", "dilated pelvis", "megaureter", "neonate") else 0.2)
    furosemide_s = float(random.choice([-900, 0, 1200, 1200])) if is_diuretic else None
    length_s = injection_s + (uniform(2100, 2400) if furosemide_s == 1200 else float(random.choice([1230, 1500, 1800])))
    first, frame_s = FIRST_PHASES[random.integers(len(FIRST_PHASES))], float(random.choice([10, 10, 15, 20]))
    first = tuple((count + int(injection_s / seconds), seconds) for count, seconds in first)
    frames = int(np.ceil((length_s - sum(count * seconds for count, seconds in first)) / frame_s))
    views: tuple[View, ...] = ("posterior", "anterior") if uniform() < 0.15 else ("posterior",)
    direction, at_s = uniform(0, 2 * np.pi), injection_s + (uniform(40, 180) if uniform() < 0.4 else uniform(180, 1100))
    moves = (Move(at_s, (10 * np.cos(direction), 10 * np.sin(direction))),) if uniform() < 0.15 else ()
    matrix = 64 if uniform() < 0.5 else 128
    share, depth_mm = uniform(0.4, 0.6) if uniform() < 0.5 else uniform(0.12, 0.88), uniform(52, 82)
    unequal_mm = uniform(-20, 20) if len(views) == 2 else 0.0
    return Case(
        kind=kind,
        side="left" if uniform() < 0.5 else "right",
        moieties=(_kidney("left", share, depth_mm, random), _kidney("right", 1 - share, depth_mm + unequal_mm, random)),
        tracer=tracer,
        size=size,
        protocol=Protocol(
            (*first, (frames, frame_s)), max(dose_mbq * size**2.2, 15), injection_s, matrix, views, moves
        ),
        field_mm=uniform(390, 540) * min(size + 0.14, 1),
        centre_mm=uniform(-25, 45),
        bile_s=uniform(2500, 8000),
        arm_in_view=uniform() < 0.25,
        furosemide_s=None if furosemide_s is None else injection_s + furosemide_s,
    )


def _kidney(side: str, share: float, depth_mm: float, random: Generator) -> Moiety:
    uniform, outwards = random.uniform, -1 if side == "left" else 1
    length = uniform(49, 61) * (uniform(0.7, 1) if share < 0.35 else 1)
    width = length * uniform(0.47, 0.58)
    return Moiety(
        name=side,
        share=share,
        centre=(uniform(-14, 14) + 7 * outwards, outwards * uniform(58, 76), max(depth_mm, 42)),
        radii=(length, width, width * uniform(0.75, 0.9)),
        tilt=uniform(0.05, 0.35),
        rim_mm=length * uniform(0.28, 0.34),
        pelvis_mm=uniform(7, 11),
        transit_s=uniform(125, 240),
        unevenness=uniform(0.03, 0.22),
        emptying_s=uniform(30, 150),
        response=uniform(2, 4),
        ureter_s=uniform(10, 40),
    )


def _outlet(random: Generator, obstructed: bool) -> dict[str, float]:
    """Draw a wide pelvis that furosemide flushes, or an obstruction that holds it and slows the nephrons too."""
    if obstructed:
        return {
            "emptying_s": random.uniform(2500, 12_000),
            "response": random.uniform(1, 2),
            "transit_s": random.uniform(190, 360),
        }
    return {"emptying_s": random.uniform(500, 1600), "response": random.uniform(3.5, 7)}


def _ordinary(case: Case, random: Generator) -> Case:
    """One in four has a kidney that drains slowly, with little dilation."""
    if random.uniform() < 0.75:
        return case
    outlet = _outlet(random, random.uniform() < 0.5)
    return case.with_kidney(case.affected.share, pelvis_mm=random.uniform(10, 14), **outlet)


def _thin_rim(case: Case, random: Generator) -> Case:
    length, (z, x, depth) = random.uniform(72, 98), case.affected.centre
    width = length * random.uniform(0.46, 0.56)
    return case.with_kidney(
        random.uniform(0.15, 0.4),
        centre=(z + 10, np.sign(x) * max(abs(x), width + 28), max(depth, 0.8 * width + 15)),
        radii=(length, width, 0.8 * width),
        rim_mm=random.uniform(4.5, 8),
        pelvis_mm=random.uniform(20, 30),
        **_outlet(random, obstructed=True),
    )


def _dilated_pelvis(case: Case, random: Generator) -> Case:
    return case.with_kidney(
        random.uniform(0.28, 0.52),
        radii=tuple(radius * random.uniform(1.05, 1.2) for radius in case.affected.radii),
        rim_mm=random.uniform(10, 14),
        pelvis_mm=random.uniform(17, 27),
        **_outlet(random, random.uniform() < 0.6),
    )


def _scar(case: Case, random: Generator) -> Case:
    place = random.uniform(-0.3, 0.3) if random.uniform() < 0.75 else random.choice([-0.8, 0.8])
    return case.with_kidney(random.uniform(0.2, 0.42), scar=(float(place), random.uniform(0.16, 0.3)))


def _duplex(case: Case, random: Generator) -> Case:
    """Divide a kidney into a small, dilated and obstructed upper moiety, and a lower one that drains."""
    case = case.with_kidney(random.uniform(0.35, 0.55))
    whole, other = case.moieties
    (z, x, depth), (length, width, thickness) = whole.centre, whole.radii
    part, cap = random.uniform(0.12, 0.4), random.uniform(24, 33)
    upper = replace(
        whole,
        name=f"{case.side} upper",
        share=whole.share * part,
        centre=(z - 0.8 * length, x - whole.outwards * 0.8 * length * np.sin(whole.tilt), depth),
        radii=(cap, 0.9 * cap, 0.8 * cap),
        rim_mm=random.uniform(7, 12),
        pelvis_mm=random.uniform(10, 15),
        ureter_mm=random.uniform(4, 8),
        **_outlet(random, obstructed=True),  # type: ignore[arg-type]
    )
    lower = replace(
        whole,
        name=f"{case.side} lower",
        share=whole.share * (1 - part),
        centre=(z + 0.25 * length, x, depth),
        radii=(0.88 * length, width, thickness),
    )
    return replace(case, moieties=(upper, lower, other))


def _gallbladder(case: Case, random: Generator) -> Case:
    """Let the liver clear much of the MAG3 and pass it on quickly, beside a weak right kidney."""
    tracer = replace(case.tracer, kidneys=random.uniform(100, 240), liver=random.uniform(35, 80))
    case = replace(case, side="right", tracer=tracer, bile_s=random.uniform(700, 1800))
    return case.with_kidney(random.uniform(0.15, 0.45))


def _nephrostomy(case: Case, random: Generator) -> Case:
    case = case.with_kidney(random.uniform(0.2, 0.5), emptying_s=random.uniform(25, 90))
    return replace(case, nephrostomy=True, arm_in_view=False)


def _megaureter(case: Case, random: Generator) -> Case:
    return case.with_kidney(
        random.uniform(0.28, 0.5),
        pelvis_mm=random.uniform(12, 18),
        emptying_s=random.uniform(150, 600),
        ureter_mm=random.uniform(9, 16),
        ureter_s=random.uniform(700, 4000),
    )


def _neonate(case: Case, random: Generator) -> Case:
    """Immature kidneys, large for the body, of which one is usually dilated."""
    moieties = tuple(replace(m, radii=(1.1 * m.radii[0], 1.15 * m.radii[1], 1.15 * m.radii[2])) for m in case.moieties)
    tracer = replace(case.tracer, kidneys=random.uniform(70, 160), free=random.uniform(0.5, 0.7))
    case = replace(case, moieties=moieties, tracer=tracer)
    return _dilated_pelvis(case, random) if random.uniform() < 0.7 else case


def _renal_failure(case: Case, random: Generator) -> Case:
    """Leave a tenth to a quarter of the normal clearance, slow nephrons, and a liver that takes over."""
    case = case.with_kidney(random.uniform(0.3, 0.5))
    slowing = random.uniform(1.3, 3)
    moieties = tuple(replace(m, transit_s=m.transit_s * slowing, response=1.5) for m in case.moieties)
    tracer = replace(case.tracer, kidneys=random.uniform(30, 75), liver=random.uniform(15, 45))
    return replace(case, moieties=moieties, tracer=tracer)


def _voiding(case: Case, random: Generator) -> Case:
    return replace(_ordinary(case, random), voiding_s=case.protocol.injection_s + random.uniform(500, 1150))


def _reflux(case: Case, random: Generator) -> Case:
    """Urine returns to a small kidney, once while the bladder fills and perhaps again when it is emptied."""
    case = case.with_kidney(random.uniform(0.2, 0.45), ureter_mm=random.uniform(5, 8), pelvis_mm=random.uniform(10, 14))
    first_s, second_s = (case.protocol.injection_s + random.uniform(*span) for span in ((500, 800), (900, 1150)))
    if random.uniform() < 0.5:
        return replace(case, reflux_s=(first_s,))
    return replace(case, reflux_s=(first_s, second_s), voiding_s=second_s)


def _single_kidney(case: Case, random: Generator) -> Case:
    kidney = _ordinary(case.with_kidney(0.5), random).affected
    length, width, thickness = (radius * random.uniform(1.05, 1.2) for radius in kidney.radii)
    kidney = replace(kidney, share=1.0, radii=(length, width, thickness))
    return replace(case, moieties=(kidney,), tracer=replace(case.tracer, kidneys=0.75 * case.tracer.kidneys))


def _extravasation(case: Case, random: Generator) -> Case:
    return replace(case, extravasated=random.uniform(0.3, 0.7), arm_in_view=random.uniform() < 0.4)


def _ectopic(case: Case, random: Generator) -> Case:
    centre = (random.uniform(100, 140), case.affected.outwards * random.uniform(20, 45), random.uniform(95, 125))
    return case.with_kidney(random.uniform(0.25, 0.45), centre=centre, tilt=random.uniform(-0.6, 0.6))


def _horseshoe(case: Case, random: Generator) -> Case:
    low, tilt = random.uniform(20, 45), -random.uniform(0.4, 0.55)
    moieties = (replace(m, centre=(low, m.outwards * 40, m.centre[2] + 15), tilt=tilt) for m in case.moieties)
    return replace(case, moieties=tuple(moieties))


def _graft(case: Case, random: Generator) -> Case:
    """In an iliac fossa, seen from the front. One in three has tubular necrosis, and hardly excretes."""
    case = _single_kidney(case, random)
    centre = (random.uniform(105, 140), case.affected.outwards * random.uniform(62, 85), random.uniform(125, 145))
    transit_s = random.uniform(600, 2500) if random.uniform() < 1 / 3 else case.affected.transit_s
    return replace(
        case,
        moieties=(replace(case.affected, centre=centre, transit_s=transit_s),),
        protocol=replace(case.protocol, views=("anterior",)),
        centre_mm=random.uniform(70, 130),
    )


def _lower_moiety(case: Case, random: Generator) -> Case:
    """Obstruct a duplex kidney's lower moiety, and let the upper one drain."""
    upper, lower, other = _duplex(case, random).moieties
    draining = replace(upper, rim_mm=14, pelvis_mm=7, transit_s=lower.transit_s, emptying_s=lower.emptying_s)
    dilated = replace(lower, rim_mm=12, pelvis_mm=16, transit_s=upper.transit_s, emptying_s=upper.emptying_s)
    return replace(case, moieties=(draining, dilated, other))


def _weak_with_dtpa(case: Case, random: Generator) -> Case:
    tracer = Tracer("DTPA", random.uniform(35, 90), 0.0, random.uniform(0.85, 1.15))
    protocol = replace(case.protocol, dose_mbq=max(random.uniform(140, 350) * case.size**2.2, 15))
    return replace(case, tracer=tracer, protocol=protocol).with_kidney(random.uniform(0.08, 0.22))


def _bright_liver(case: Case, random: Generator) -> Case:
    """Leave only a left kidney, and a liver that clears as much as it does."""
    tracer = Tracer("MAG3", random.uniform(55, 210), random.uniform(50, 140), 0.4)
    return _single_kidney(replace(case, side="left", tracer=tracer, bile_s=random.uniform(700, 5000)), random)


def _no_heart(case: Case, random: Generator) -> Case:
    """Place the camera so low that its field ends in the liver."""
    return replace(_ordinary(case, random), centre_mm=case.field_mm / 2 / case.size - random.uniform(95, 135))


SURGICAL: dict[str, Callable[[Case, Generator], Case]] = {
    "thin rim": _thin_rim,
    "scar": _scar,
    "duplex": _duplex,
    "gallbladder": _gallbladder,
    "nephrostomy": _nephrostomy,
    "dilated pelvis": _dilated_pelvis,
    "megaureter": _megaureter,
    "neonate": _neonate,
    "renal failure": _renal_failure,
    "reflux": _reflux,
    "voiding": _voiding,
    "single kidney": _single_kidney,
    "extravasation": _extravasation,
}
KINDS = {
    "ordinary": _ordinary,
    **SURGICAL,
    "ectopic": _ectopic,
    "horseshoe": _horseshoe,
    "graft": _graft,
    "lower moiety": _lower_moiety,
    "weak with DTPA": _weak_with_dtpa,
    "bright liver": _bright_liver,
    "no heart": _no_heart,
}
