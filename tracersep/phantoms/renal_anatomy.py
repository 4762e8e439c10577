"""The three-dimensional body of a simulated renal study.

Arrays are indexed (z, x, y): z runs towards the feet from the level of the kidneys, x towards the patient's right from
the midline, and y forwards from the skin of the back. Lengths are an adult's millimetres, whatever the patient's size.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.phantoms.renal_kinetics import ZONES
from tracersep.phantoms.renal_patient import RenalPatient, SimulatedKidney

Shape = NDArray[np.bool_]
Point = tuple[float, float, float]

SLAB_MM = 5.0
OBSTRUCTED_EMPTYING_S = 400.0


@dataclass(frozen=True)
class Space:
    """Coordinates that broadcast to the whole grid."""

    z: NDArray
    x: NDArray
    y: NDArray

    def ellipsoid(self, centre: Point, radii: Point, tilt: float = 0.0) -> Shape:
        """`tilt` turns it in the coronal plane, in radians, its lower end towards the right."""
        z, x = self.z - centre[0], self.x - centre[1]
        along, across = z * np.cos(tilt) + x * np.sin(tilt), x * np.cos(tilt) - z * np.sin(tilt)
        return ((self.y - centre[2]) / radii[2]) ** 2 < 1 - (along / radii[0]) ** 2 - (across / radii[1]) ** 2

    def tube(self, start: Point, end: Point, radius: float) -> Shape:
        """Return a vessel that runs towards the feet."""
        along = (self.z - start[0]) / (end[0] - start[0])
        x, y = (start[axis] + along * (end[axis] - start[axis]) for axis in (1, 2))
        return (self.y - y) ** 2 < np.where((along >= 0) & (along <= 1), radius**2 - (self.x - x) ** 2, -1)


def build_anatomy(patient: RenalPatient, space: Space, random: np.random.Generator) -> dict[str, Shape]:
    """Return the organs by name. They do not overlap, and "tissue" is the rest of the body."""

    def near(*values: float, by: float) -> Point:
        z, x, y = np.array(values) + random.uniform(-by, by, 3)
        return z, x, y

    half_width, half_thickness = random.uniform(145, 180), random.uniform(98, 120)
    across = np.abs(space.x / half_width) ** 4 * (1 + 0.15 * np.cos(space.z / 90))
    trunk = np.abs(space.y / half_thickness - 1) ** 4 < 1 - across
    organs: dict[str, Shape] = {}
    shares = {"left": patient.left_percent, "right": 100 - patient.left_percent}
    for side, kidney in (("left", patient.left), ("right", patient.right)):
        parts = _urinary_tract(side, kidney, patient, space, random, (half_width, half_thickness))
        if shares[side] * patient.function > 0:
            organs |= {f"{side} {name}": shape for name, shape in parts.items()}
    heart = near(-175, -22, 135, by=14)
    organs |= {
        "bladder": space.ellipsoid(near(205, 0, 150, by=10), near(32, 38, 32, by=7)),
        "right heart": space.ellipsoid((heart[0], heart[1] + 28, heart[2] + 12), (42, 30, 32)),
        "left heart": space.ellipsoid((heart[0], heart[1] - 18, heart[2] - 10), (42, 36, 36)),
        "arteries": space.tube((-190, -10, 85), (140, -5, 105), 11) | space.tube((-150, 16, 95), (140, 12, 105), 9),
        "spleen": space.ellipsoid(near(-68, -98, 62, by=16), near(50, 32, 36, by=9), -0.4),
        "liver": space.ellipsoid(near(-72, 72, 108, by=15), near(72, 72, 78, by=9))
        | space.ellipsoid(near(-100, 5, 150, by=8), (35, 70, 35)),
        "lungs": space.ellipsoid((-225, -78, 105), (105, 58, 80)) | space.ellipsoid((-235, 78, 105), (105, 58, 80)),
        "tissue": trunk,
    }
    free = trunk.copy()
    for name, shape in organs.items():
        organs[name] = shape & free
        free &= ~shape
    if patient.arm_in_view or patient.extravasated:
        arm_x = random.choice([-1, 1]) * (half_width + 22)
        elbow = (random.uniform(-60, 60), arm_x, 60)
        organs["vein"] = space.tube((-260, arm_x * 0.9, 60), elbow, 6)
        organs["depot"] = space.ellipsoid(elbow, (16, 11, 11))
        organs["tissue"] |= space.tube((-300, arm_x, 60), (300, arm_x, 60), 28) & ~trunk
    return organs


def _urinary_tract(
    side: str,
    kidney: SimulatedKidney,
    patient: RenalPatient,
    space: Space,
    random: np.random.Generator,
    trunk_radii: tuple[float, float],
) -> dict[str, Shape]:
    """Return a bean of parenchyma in zones, round a pelvis that opens towards the midline, and a ureter."""
    outwards = -1 if side == "left" else 1
    z, x = random.uniform(-14, 14) + 6 * outwards, outwards * random.uniform(58, 76)
    y = kidney.depth_mm + trunk_radii[1] * (1 - (1 - (x / trunk_radii[0]) ** 4) ** 0.25)  # the back curves away
    tilt = outwards * random.uniform(0.05, 0.35)
    if patient.anatomy == "horseshoe":
        z, x, tilt = 25, outwards * 48, -outwards * 0.35
    elif patient.anatomy == "transplant":
        z, x, y = 125, outwards * 75, 2 * trunk_radii[1] - 55
    elif patient.anatomy == "pelvic" and side == "left":
        z, x, y = 125, outwards * 35, y + 35
    half = kidney.length_mm / 2
    width = half * random.uniform(0.46, 0.58)
    dilation = random.uniform(1.1, 1.5) if kidney.emptying_s > OBSTRUCTED_EMPTYING_S else 1.0
    hilum = (z + 0.1 * half, x - outwards * width * random.uniform(0.4, 0.75), y)
    pelvis = space.ellipsoid(hilum, (0.36 * half * dilation, 0.45 * width * dilation, 0.4 * width * dilation), tilt)
    parenchyma = space.ellipsoid((z, x, y), (half, width, 0.8 * width), tilt)
    if patient.anatomy == "horseshoe":
        parenchyma |= space.ellipsoid((z + 0.8 * half, 0, y + 12), (17, 45, 12)) & (space.x * outwards > 0)
    if random.random() < 0.2:
        parenchyma &= ~space.ellipsoid((z + random.choice([-0.8, 0.8]) * half, x + outwards * 12, y), (18, 18, 30))
    # The slow zones lie deep in the kidney, or towards one of its poles.
    slowness = np.hypot((space.z - z) / half, (space.x - x) / width) * -1 + random.uniform(-1, 1) * space.z / half
    slowness = slowness + 2 * np.sin(space.y)
    parenchyma &= ~pelvis
    edges = np.quantile(slowness[parenchyma], np.linspace(0, 1, ZONES + 1))
    zones = {f"zone {n}": parenchyma & (slowness >= edges[n]) & (slowness < edges[n + 1]) for n in range(ZONES)}
    return zones | {"pelvis": pelvis, "ureter": space.tube(hilum, (200, outwards * 22, 135), 4.5)}
