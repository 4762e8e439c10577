"""A three-dimensional body, painted part by part, and the blood and tissue that every study shows.

Coordinates are those of `renal_anatomy`: z towards the feet from the kidneys, x towards the patient's right and y
forwards from the couch, in an adult's millimetres whatever the patient's size.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tracersep.phantoms.clinic.circulation import Circulation
from tracersep.phantoms.compartments import Series
from tracersep.phantoms.renal_anatomy import Point, Shape, Space

GRID = 144
FIELD = 128
"""The camera sees this much of the grid. The margin comes into view when the patient moves."""
SLABS, SLAB_MM = 54, 5.0
LUNG_DENSITY = 0.3

PROFILE = np.array(
    [
        (-680, 0.001, 0.001),
        (-650, 0.36, 0.6),
        (-590, 0.47, 0.85),
        (-510, 0.42, 0.8),
        (-470, 0.35, 0.52),
        (-410, 0.38, 0.55),
        (-360, 1.1, 0.8),
        (-220, 1.02, 1.03),
        (-80, 0.98, 1.0),
        (40, 0.88, 0.95),
        (190, 1.05, 0.97),
        (290, 1.02, 0.75),
        (700, 0.7, 0.5),
    ]
).T
"""From the crown to the knees: z, and the body's width and thickness against the trunk's."""


@dataclass(frozen=True, eq=False)
class Part:
    """By the name of the structure that it counts towards: the content of each mL, and what the whole part holds.

    `pool` names a chamber of the heart, a great vessel or the lungs.
    """

    per_ml: dict[str, Series] = field(default_factory=dict)
    held: dict[str, Series] = field(default_factory=dict)
    density: float = 1.0
    breathes: bool = False
    pool: str | None = None


class Body:
    """A label for each voxel, and the `Part` that each label stands for. Label 0 is air."""

    def __init__(
        self, circulation: Circulation, size: float, field_mm: float, centre_mm: float, random: np.random.Generator
    ) -> None:
        """Lay the body under a field `field_mm` across, in true millimetres, which is centred at z = `centre_mm`."""
        self.circulation, self.size, self.random = circulation, size, random
        self.grid_mm = field_mm / FIELD
        self.voxel_ml = self.grid_mm**2 * SLAB_MM * size / 1000
        axis = ((np.arange(GRID) - (GRID - 1) / 2) * self.grid_mm / size).astype(np.float32)
        depth = (np.arange(SLABS, dtype=np.float32) + 0.5) * SLAB_MM
        self.space = Space(axis[:, None, None] + centre_mm, axis[:, None] + random.uniform(-18, 18), depth)
        self.half_width, self.half_thickness = random.uniform(140, 185), random.uniform(92, 128)
        self.labels = np.zeros((GRID, GRID, SLABS), np.uint8)
        self.parts = [Part(density=0.0)]
        self.texture = 1 + np.sum([self._wave() for _ in range(6)], axis=0)
        self.trunk = self._trunk()

    def paint(self, shape: Shape, part: Part) -> int:
        """Put a part in place of whatever was there, and return its label."""
        self.labels[shape] = len(self.parts)
        self.parts.append(part)
        return len(self.parts) - 1

    def fill(self, shape: Shape, structure: str, amount: Series, breathes: bool = False) -> int:
        """Paint a hollow organ, which holds its contents and no blood."""
        return self.paint(shape, Part(held={structure: amount}, breathes=breathes))

    def perfused(self, pool: str, blood: float, viscera: float = 1.0, muscle: float = 1.0) -> dict[str, Series]:
        """`Part.per_ml` of an organ with about that fraction of blood, and those multiples of each interstitium."""
        spaces = self.circulation.interstitium
        return {
            "blood": self.circulation.blood[pool] * min(blood * self.random.uniform(0.75, 1.25), 1),
            "tissue": viscera * spaces["viscera"] + muscle * spaces["muscle"],
        }

    def near(self, z: float, x: float, y: float, by: float) -> Point:
        """Return a point, or three radii, that vary from one patient to the next."""
        dz, dx, dy = self.random.uniform(-by, by, 3).tolist()
        return z + dz, x + dx, y + dy

    def back_mm(self, x: float) -> float:
        """How far the skin of the loin has curved away from the couch."""
        return float(self.half_thickness * (1 - 0.97 * (1 - abs(x / (0.92 * self.half_width)) ** 3) ** (1 / 3)))

    def _wave(self) -> NDArray[np.float32]:
        """No organ is even: its activity swells and fades by a few percent over a hand's breadth."""
        down, across = self.random.normal(0, 1 / 45, 2).tolist()
        phase = self.random.uniform(0, 2 * np.pi)
        return 0.045 * np.cos(down * self.space.z + across * self.space.x + phase)

    def _trunk(self) -> Shape:
        space = self.space
        build = self.random.uniform(0.94, 1.05, PROFILE.shape[1])
        width, thickness = (np.interp(space.z, PROFILE[0], row * build).astype("f") for row in PROFILE[1:])
        outwards = np.abs(space.x / (self.half_width * width))
        across = np.where(space.z > 290, np.abs(2 * outwards - 1), outwards)  # two legs
        return np.abs((space.y / self.half_thickness - 1) / thickness) ** 3 < 1 - across**3


def paint_organs(body: Body, liver_cells: Series, arm_in_view: bool) -> None:
    """Paint the soft tissue, gut, lungs, liver, spleen, heart and great vessels, and the injected arm."""
    space, near, random, trunk = body.space, body.near, body.random, body.trunk
    middle = body.half_thickness
    body.paint(trunk, Part(body.perfused("muscle", 0.028, 0.5, 1.1)))
    if arm_in_view:
        arm_x = float(random.choice([-1, 1])) * (body.half_width + 30)
        elbow = (random.uniform(-70, 50), arm_x, 60)
        body.paint(space.tube((-360, arm_x * 0.9, 60), (300, arm_x, 60), 34), Part(body.perfused("muscle", 0.028)))
        body.fill(space.tube((-330, arm_x * 0.85, 60), elbow, 6), "injection site", body.circulation.vein)
        body.fill(space.ellipsoid(elbow, (18, 12, 12)), "injection site", body.circulation.depot)
    for centre in ((20, -55, middle + 25), (70, 40, middle + 30), (120, -20, middle + 20)):
        loops = space.ellipsoid(near(*centre, by=25), near(55, 50, 40, by=15)) & trunk
        body.paint(loops, Part(body.perfused("gut", 0.06, 2.2, 0.6)))
    body.paint(space.tube((-420, 0, 55), (190, 0, 55), 19) & trunk, Part(body.perfused("viscera", 0.06, 1.2, 0.4)))
    lungs = space.ellipsoid((-245, -76, middle), (115, 60, 82)) | space.ellipsoid((-255, 76, middle), (110, 62, 82))
    body.paint(lungs & trunk, Part(body.perfused("lungs", 0.12, 0.5, 0.1), density=LUNG_DENSITY, pool="lungs"))
    liver = space.ellipsoid(near(-78, 70, middle - 5, by=16), near(78, 70, 78, by=10), random.uniform(0, 0.4))
    liver |= space.ellipsoid(near(-105, 0, middle + 40, by=8), (36, 72, 36))
    body.paint(liver & trunk, Part(body.perfused("liver", 0.25, 2.5, 0.3), {"liver": liver_cells}, breathes=True))
    spleen = space.ellipsoid(near(-72, -95, 65, by=16), near(52, 31, 36, by=10), -random.uniform(0.2, 0.6))
    body.paint(spleen & trunk, Part(body.perfused("spleen", 0.4, 2.0, 0.2), breathes=True))
    z, x, y = near(-180, -22, middle + 28, by=14)
    veins = space.tube((-340, 22, middle), (130, 14, 100), 10)
    arteries = space.tube((-290, -14, 80), (125, -4, 105), random.uniform(9, 12))
    for side in (-1, 1):
        arteries |= space.tube((120, -4, 105), (330, side * 85, middle + 15), 6)
        arteries |= space.tube((-540, side * 32, middle), (-290, side * 12, middle), 5)
    right = space.ellipsoid((z, x + 34, y + 10), near(42, 29, 30, by=4))
    right |= space.tube((z - 85, x + 4, y - 10), (z, x + 24, y + 15), 13)
    left = space.ellipsoid((z + 4, x - 20, y - 8), near(44, 31, 33, by=4), -0.6)
    for pool, shape in (("veins", veins), ("aorta", arteries), ("left heart", left), ("right heart", right)):
        body.paint(shape, Part({"blood": 0.9 * body.circulation.blood[pool]}, pool=pool))
