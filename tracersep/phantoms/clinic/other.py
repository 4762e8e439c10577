"""The clinic's other dynamic studies, which must not be taken for renograms. Their headers name no tracer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from tracersep.phantoms.clinic.bile import paint_body, paint_bowel
from tracersep.phantoms.clinic.body import Body, Part
from tracersep.phantoms.clinic.camera import Acquisition, Move, Protocol, acquire
from tracersep.phantoms.clinic.cases import draw_case
from tracersep.phantoms.clinic.circulation import Tracer, circulate, delayed
from tracersep.phantoms.clinic.urinary import paint_urinary_tract
from tracersep.phantoms.compartments import Series, drain
from tracersep.study import View

Phases = tuple[tuple[int, float], ...]


def other_phantom(seed: int, kind: str, moves: tuple[Move, ...] = ()) -> Acquisition:
    """Simulate one of `OTHER_KINDS`.

    Examples
    --------
    >>> "gallbladder" in other_phantom(0, "hepatobiliary").structures
    True
    """
    random = np.random.default_rng([seed, 5])
    body, protocol = OTHER_KINDS[kind](random)
    return acquire(body, replace(protocol, moves=moves), None, random)


def _protocol(random: Generator, schemes: tuple[Phases, ...], dose_mbq: float, posterior: float) -> Protocol:
    """Draw an anterior study, or with the probability `posterior` one from behind or from both sides."""
    views: tuple[View, ...] = ("anterior",)
    if random.uniform() < posterior:
        views = ("posterior",) if random.uniform() < 0.5 else ("posterior", "anterior")
    phases, matrix = schemes[random.integers(len(schemes))], int(random.choice([64, 128]))
    return Protocol(phases, dose_mbq * random.uniform(0.6, 1.4), random.uniform(0, 8), matrix, views)


def _injected(
    random: Generator, tracer: Tracer, protocol: Protocol, field_mm: float, centre_mm: float, bile_s: float = 3000.0
) -> Body:
    """Paint a whole patient, adult or child, whose kidneys clear their part of the tracer too."""
    size = random.uniform(0.4, 0.8) if random.uniform() < 0.2 else random.uniform(0.9, 1.08)
    circulation = circulate(tracer, size, protocol.injection_s, 0.0, protocol.seconds, random)
    field_mm *= random.uniform(0.85, 1.15) * min(size + 0.14, 1)
    body = Body(circulation, size, field_mm, centre_mm + random.uniform(-30, 30), random)
    paint_body(body, bile_s, random.uniform() < 0.2, to_gallbladder=random.choice([0, random.uniform(0.3, 0.8)]))
    patient = draw_case(int(random.integers(2**31)), "ordinary")
    paint_urinary_tract(body, replace(patient, protocol=protocol, furosemide_s=None))
    return body


def _hepatobiliary(random: Generator) -> tuple[Body, Protocol]:
    """Give an iminodiacetic acid. One liver in four is failing, and one in four cannot excrete."""
    schemes = (((60, 60.0),), ((36, 10.0),), ((30, 2.0), (44, 60.0)), ((120, 15.0),), ((36, 10.0), (30, 60.0)))
    protocol = _protocol(random, schemes, 170, posterior=0.5)
    liver = random.uniform(130, 250) if random.uniform() < 0.25 else random.uniform(250, 600)
    bile_s = random.uniform(5000, 20_000) if random.uniform() < 0.25 else random.uniform(900, 2200)
    tracer = Tracer("IDA", random.uniform(3, 25), liver, random.uniform(0.2, 0.4))
    return _injected(random, tracer, protocol, 450, -60, bile_s), protocol


def _gastric(random: Generator) -> tuple[Body, Protocol]:
    """Give a meal, eaten before the study or drunk during its first minute, which goes from fundus to antrum."""
    protocol = _protocol(random, (((60, 60.0),), ((90, 20.0),), ((120, 15.0),)), 30, posterior=0.4)
    nothing = circulate(Tracer("meal", 0, 0, 0), 1.0, 0.0, 0.0, protocol.seconds, random)
    empty = {name: 0 * series for name, series in (nothing.blood | nothing.interstitium).items()}
    body = Body(replace(nothing, blood=empty, interstitium=empty), 1.0, random.uniform(380, 520), 0, random)
    body.paint(body.trunk, Part())
    space, front = body.space, body.half_thickness + 20
    flow = (np.arange(protocol.seconds) == 0).astype(float)
    if random.uniform() < 0.4:
        drunk = delayed(flow, random.uniform(15, 50))
        flow = delayed(drunk, 6)
        body.fill(space.tube((-400, 0, 90), (-110, -25, 95), 8), "oesophagus", np.cumsum(drunk - flow).clip(0))
    fundus = space.ellipsoid(body.near(-65, -62, front - 30, by=14), body.near(55, 36, 36, by=10), 0.2)
    antrum = space.ellipsoid(body.near(-5, -20, front + 25, by=10), body.near(50, 21, 21, by=5), 1.1)
    stay_s = random.uniform(600, 5000)
    for shape, share in ((fundus, 0.7), (antrum, 0.3)):
        content, flow = drain(flow, np.full(len(flow), 1 / (share * stay_s)))
        body.fill(shape, "stomach", content, breathes=True)
    paint_bowel(body, flow)
    return body, protocol


def _glands(random: Generator, protocol: Protocol, field_mm: float, centre_mm: float, lemon_s: float) -> Body:
    """Give pertechnetate, which the thyroid and the salivary glands trap. Lemon juice empties those into the mouth."""
    body = _injected(random, Tracer("pertechnetate", 20, 0, 1.0, random.uniform(25, 70)), protocol, field_mm, centre_mm)
    space, middle, trapped = body.space, body.half_thickness, body.circulation.cleared["other"]
    time_s, saliva = np.arange(len(trapped)), np.zeros(len(trapped))
    secreting = 1 / random.uniform(2000, 6000) + 0.012 * ((time_s > lemon_s) & (time_s < lemon_s + 90))
    goitre, avidity = random.uniform(0.9, 1.6), random.choice([0.15, 0.3, 0.8])

    def paint(name: str, shape: np.ndarray, content: Series) -> None:
        body.paint(shape, Part(body.perfused("kidney", 0.15), {name: content}))

    for side in (-1, 1):
        for name, centre, radii, share in (
            ("parotid", (-545, side * 54, middle), (26, 13, 17), 0.09),
            ("submandibular", (-500, side * 32, middle + 40), (15, 12, 11), 0.06),
        ):
            content, flow = drain(trapped * share * random.uniform(0.4, 1.3), secreting)
            paint(name, space.ellipsoid(body.near(*centre, by=4), body.near(*radii, by=3)), content)
            saliva += flow
        lobe = space.ellipsoid((-425, side * 17 * goitre, middle + 38), (24 * goitre, 10 * goitre, 10), -side * 0.2)
        paint("thyroid", lobe, drain(trapped * avidity * random.uniform(0.3, 0.5), np.full(len(trapped), 1 / 1500))[0])
    mouth = space.ellipsoid((-535, 0, middle + 55), (13, 22, 22))
    body.fill(mouth, "mouth", drain(saliva, np.full(len(saliva), 1 / 400))[0])
    return body


def _salivary(random: Generator) -> tuple[Body, Protocol]:
    protocol = _protocol(random, (((60, 30.0),), ((90, 20.0),), ((30, 60.0),), ((150, 10.0),)), 200, posterior=0.15)
    return _glands(random, protocol, 300, -520, lemon_s=random.uniform(600, 1200)), protocol


def _thyroid(random: Generator) -> tuple[Body, Protocol]:
    protocol = _protocol(random, (((30, 2.0), (19, 60.0)), ((60, 20.0),), ((60, 10.0),)), 130, posterior=0.15)
    return _glands(random, protocol, random.choice([180, 260, 400]), -425, lemon_s=np.inf), protocol


def _bone(random: Generator) -> tuple[Body, Protocol]:
    """Give a diphosphonate, and follow the flow and the blood pool in the hips, the legs or the shoulders."""
    schemes = (((60, 2.0), (12, 15.0)), ((40, 3.0), (8, 60.0)), ((60, 5.0),), ((60, 20.0),))
    protocol, centre_mm = _protocol(random, schemes, 650, posterior=0.5), random.choice([-370, 300, 520])
    body = _injected(random, Tracer("MDP", 60, 0, 0.9, random.uniform(50, 110)), protocol, 440, centre_mm)
    space, middle, taken_up = body.space, body.half_thickness, np.cumsum(body.circulation.cleared["other"])
    skeleton = space.tube((-500, 0, 55), (215, 0, 55), 18)
    for side in (-1, 1):
        skeleton |= space.tube((235, side * 100, middle), (700, side * 0.36 * body.half_width, middle), 15)
        skeleton |= space.ellipsoid((160, side * 85, 75), (55, 38, 9), -side * 0.5)
        skeleton |= space.ellipsoid((-345, side * 135, middle), (26, 26, 26))
    in_view = np.count_nonzero(skeleton) * body.voxel_ml / (5000 * body.size**3)
    body.paint(skeleton, Part(body.perfused("viscera", 0.06), {"bone": taken_up * in_view}))
    at = (centre_mm + random.uniform(-40, 60), random.choice([-1, 1]) * random.uniform(60, 100), middle)
    inflamed = space.ellipsoid(at, body.near(32, 24, 24, by=10)) & body.trunk
    body.paint(inflamed, Part(body.perfused("viscera", 0.2, 4, 2), {"bone": taken_up * random.uniform(0, 0.03)}))
    return body, protocol


def _first_pass(random: Generator) -> tuple[Body, Protocol]:
    """Follow a bolus through the chest. Each chamber, and the lungs, is a structure of its own."""
    schemes = (((60, 1.0),), ((150, 1.0),), ((60, 1.0), (24, 10.0)), ((90, 2.0),))
    protocol = _protocol(random, schemes, 600, posterior=0.15)
    body = _injected(random, Tracer("DTPA", random.choice([15, 110]), 0, 1.0), protocol, 330, -225)
    for part in body.parts:
        if part.pool in ("right heart", "lungs", "left heart"):
            part.per_ml[part.pool] = part.per_ml.pop("blood")
    return body, protocol


OTHER_KINDS: dict[str, Callable[[Generator], tuple[Body, Protocol]]] = {
    "hepatobiliary": _hepatobiliary,
    "gastric": _gastric,
    "salivary": _salivary,
    "thyroid": _thyroid,
    "bone": _bone,
    "first pass": _first_pass,
}
