"""The description of a simulated renal study, and a population to draw one from."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tracersep.study import View


@dataclass(frozen=True)
class SimulatedKidney:
    """One kidney. Lengths are an adult's, and shrink with `RenalPatient.size`.

    Attributes
    ----------
    transit_s, transit_spread
        The shortest transit through the parenchyma, and by what fraction it is longer in the slowest part.
    emptying_s
        The time constant of the pelvis: a minute when it drains freely, an hour when it is obstructed.
    depth_mm
        From the skin of the back to the kidney's centre.
    """

    transit_s: float = 140.0
    transit_spread: float = 0.4
    emptying_s: float = 70.0
    depth_mm: float = 65.0
    length_mm: float = 110.0


@dataclass(frozen=True)
class RenalPatient:
    """A patient and the way in which they are imaged. The seed of `renal_phantom` varies the rest.

    Attributes
    ----------
    left_percent
        The left kidney's share of the clearance. At 0 or 100 there is one kidney only.
    function
        Total clearance, as a fraction of normal. At 0 there are no kidneys.
    size
        Linear size, as a fraction of an adult's.
    anatomy
        In "pelvic" the left kidney lies low; a "transplant" is on the side that `left_percent` gives function.
    phases
        (frames, seconds each), in order.
    views
        The first is the study's own, and a second becomes its `opposite`.
    cropped
        Cut the frames down to the kidneys, leaving out heart and bladder.
    extravasated
        The fraction of the dose left in the arm, which is then in view.
    injection_s
        Negative where the camera was started late.
    motion_mm, motion_s
        One movement, towards the feet and towards the patient's right, and when it happens.
    post_void_s
        When a one-minute image is taken after voiding, if one is.
    """

    left_percent: float = 45.0
    function: float = 1.0
    left: SimulatedKidney = SimulatedKidney()
    right: SimulatedKidney = SimulatedKidney(transit_s=165.0)
    tracer: Literal["MAG3", "DTPA"] = "MAG3"
    dose_mbq: float = 120.0
    size: float = 1.0
    anatomy: Literal["usual", "horseshoe", "pelvic", "transplant"] = "usual"
    matrix: int = 128
    phases: tuple[tuple[int, float], ...] = ((180, 10.0),)
    views: tuple[View, ...] = ("posterior",)
    cropped: bool = False
    arm_in_view: bool = False
    extravasated: float = 0.0
    injection_s: float = 2.0
    motion_mm: tuple[float, float] = (0.0, 0.0)
    motion_s: float = 90.0
    furosemide_s: float | None = None
    post_void_s: float | None = None


PROTOCOLS = (((180, 10.0),), ((120, 10.0),), ((100, 15.0),), ((75, 20.0),), ((30, 2.0), (96, 15.0)))


def random_patient(seed: int) -> RenalPatient:
    """Draw a patient whose kidneys are in their usual place, at equal depth unless there are two views."""
    random = np.random.default_rng([seed, 1])

    def chance(probability: float) -> bool:
        return bool(random.random() < probability)

    left_percent = float(random.choice([0, 100])) if chance(0.12) else random.uniform(10, 90)
    size = random.uniform(0.5, 0.8) if chance(0.2) else random.uniform(0.9, 1.1)
    depth_mm = random.uniform(52, 80)
    left, right = (_random_kidney(random, share, depth_mm) for share in (left_percent, 100 - left_percent))
    views: tuple[View, ...] = ("posterior",)
    if chance(0.2):
        views = ("posterior", "anterior") if chance(0.5) else ("anterior", "posterior")
        right = replace(right, depth_mm=max(45.0, depth_mm + random.uniform(-20, 20)))
    is_mag3 = chance(0.6)
    direction, moves = random.uniform(0, 2 * np.pi), chance(0.2)
    return RenalPatient(
        left_percent=left_percent,
        function=random.uniform(0.3, 0.6) if chance(0.35) else random.uniform(0.6, 1.1),
        left=left,
        right=right,
        tracer="MAG3" if is_mag3 else "DTPA",
        dose_mbq=(random.uniform(75, 200) if is_mag3 else random.uniform(150, 370)) * size**2,
        size=size,
        matrix=64 if chance(0.5) else 128,
        phases=PROTOCOLS[random.integers(len(PROTOCOLS))],
        views=views,
        cropped=chance(0.15),
        arm_in_view=chance(0.25),
        injection_s=random.uniform(0, 15),
        motion_mm=(10 * np.cos(direction), 10 * np.sin(direction)) if moves else (0.0, 0.0),
        motion_s=random.uniform(50, 150) if chance(0.5) else random.uniform(150, 900),
    )


def _random_kidney(random: np.random.Generator, share_percent: float, depth_mm: float) -> SimulatedKidney:
    obstructed = random.random() < 0.25
    shrunken = share_percent < 35 and random.random() < 0.5
    return SimulatedKidney(
        transit_s=random.uniform(130, 280) if obstructed else random.uniform(95, 200),
        transit_spread=random.uniform(0.1, 0.7),
        emptying_s=random.uniform(600, 4000) if obstructed else random.uniform(35, 160),
        depth_mm=depth_mm,
        length_mm=random.uniform(75, 95) if shrunken else random.uniform(98, 125),
    )
