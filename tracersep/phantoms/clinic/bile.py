"""The way of a tracer from the liver's cells to the gallbladder and along the bowel."""

import numpy as np

from tracersep.phantoms.clinic.body import Body, paint_organs
from tracersep.phantoms.clinic.circulation import delayed
from tracersep.phantoms.compartments import Series

BOWEL = ((15, 32), (48, 5), (25, -42), (70, -70), (105, -25), (120, 35))
"""The places, as z and x, of the duodenum and the loops that follow it."""


def paint_body(body: Body, bile_s: float, arm_in_view: bool, to_gallbladder: float) -> None:
    """Paint the organs and the bile, of which that share is stored while the rest goes to the bowel."""
    random, space, front = body.random, body.space, body.half_thickness
    cleared = body.circulation.cleared["liver"]
    bile = delayed(cleared, bile_s, 1.2, min(random.uniform(200, 400), bile_s / 2))
    paint_organs(body, np.cumsum(cleared - bile).clip(0), arm_in_view)
    if not cleared.any():
        return
    onwards = delayed(bile, random.uniform(40, 150))
    duct = space.tube(body.near(-75, 45, front + 10, by=8), (10, 28, front + 5), 5)
    body.fill(duct, "bowel", np.cumsum(bile - onwards).clip(0), breathes=True)
    gallbladder = space.ellipsoid(body.near(-18, 66, front + 25, by=16), body.near(27, 16, 16, by=4), 0.4)
    body.fill(gallbladder, "gallbladder", np.cumsum(onwards * to_gallbladder), breathes=True)
    paint_bowel(body, onwards * (1 - to_gallbladder))


def paint_bowel(body: Body, flow: Series) -> None:
    """Paint loops that each pass their content on to the next after a few minutes."""
    for z, x in BOWEL:
        onwards = delayed(flow, body.random.uniform(120, 500), 2)
        centre = body.near(z, x, body.half_thickness + 15, by=12)
        loop = body.space.ellipsoid(centre, (body.random.uniform(22, 38), 12, 12), body.random.uniform(0, np.pi))
        body.fill(loop, "bowel", np.cumsum(flow - onwards).clip(0))
        flow = onwards
