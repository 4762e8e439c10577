"""The split within a duplex kidney, whose upper moiety is obstructed."""

import numpy as np

from tracersep.renal.anatomy.structures import BILE_S
from tracersep.renal.model.state import State

UPPER_POLE = 1 / 3
"""An upper moiety's pelvis lies within this share of the kidney's length from its top."""
RETAINED = 0.6
"""A pelvis is obstructed if at 20 minutes it still holds this share of its peak."""
ABOVE_BORDER = 0.96
"""The moieties meet at the level above which this share of the upper pelvis lies."""


def upper_moiety_percent(state: State, side: str) -> float | None:
    """Give the upper moiety's share of a kidney's uptake; None unless only the upper pole holds on to its urine.

    A moiety that drains cannot be told from a calyx.
    """
    table, rows = state.table, np.arange(state.table.shape[0])
    if table.since_s[-1] < BILE_S[1] - 180:
        return None
    cortex, pelves = state.named("parenchyma", side), state.named("pelvis", side)
    top, bottom = np.flatnonzero(state.region(cortex, core=True).any(axis=1))[[0, -1]]
    before, after = (state.curves @ table.window(time_s - 120, time_s) for time_s in BILE_S)
    profiles = state.images.clip(0).sum(axis=2) + 1e-30
    is_upper = profiles @ rows / profiles.sum(axis=1) < top + UPPER_POLE * (bottom - top)
    # Bile ducts and slow nephrons get factors too, but dimmer ones than the parenchyma.
    peaks = state.images.max(axis=(1, 2))
    pelves &= peaks > RETAINED * peaks[cortex].max()
    obstructed = pelves & (after > RETAINED) & (before > after / 4)
    if not obstructed.any() or not is_upper[obstructed].all():
        return None
    pelvis, uptake = (
        np.cumsum(after[obstructed] @ profiles[obstructed]),
        np.cumsum(state.images[cortex].sum(axis=(0, 2))),
    )
    border = np.interp(ABOVE_BORDER * pelvis[-1], pelvis, rows)
    return float(np.clip(100 * np.interp(border, rows, uptake) / uptake[-1], 0, 100))
