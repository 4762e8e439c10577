"""What a user's names and regions change in the fitted model.

Organs keep their places in the list and new ones go last, so that a factor keeps its number from one edit to the next.
"""

from dataclasses import replace

import numpy as np

from tracersep.renal.anatomy.structures import FIRST_ONSET_S, add_structures, name_structures
from tracersep.renal.model.fit import parenchyma
from tracersep.renal.model.state import Organ, State
from tracersep.renal.model.updates import update_curves, update_images
from tracersep.renal.result import SIDES, Mask


def constrain(state: State, drawn: dict[str, Mask], names: dict[int, str]) -> State:
    """Fit the model again under the regions `drawn`, on its cells, and the `names` given to organs by their index."""
    kidneys = {side: drawn[f"{side} kidney"] for side in SIDES if f"{side} kidney" in drawn}
    pelves = {side: drawn[f"{side} pelvis"] for side in SIDES if f"{side} pelvis" in drawn}
    if not (kidneys or pelves or names):
        return state
    for side, kidney in kidneys.items():
        state = _with_kidney(state, side, kidney, kidneys)
    state = replace(state, organs=tuple(_renamed(state, organ, names.get(k)) for k, organ in enumerate(state.organs)))
    for side in state.sides:
        state = _with_pelvis(state, side, pelves[side]) if side in pelves else state
    orphans_apart = (o if o.side in (None, *state.sides) else replace(o, name="other", side=None) for o in state.organs)
    state = replace(state, organs=tuple(orphans_apart))
    for _ in range(2):
        state = update_images(update_curves(state))
    return update_curves(state)


def _with_kidney(state: State, side: str, kidney: Mask, kidneys: dict[str, Mask]) -> State:
    """Widen the side's parenchyma to the drawn region. If it lies elsewhere, start a new one in its place."""
    own = state.named("parenchyma", side)
    if (state.region(own, core=True) & kidney).any():
        organs = (
            replace(o, region=o.region | kidney) if is_own else o for o, is_own in zip(state.organs, own, strict=True)
        )
        return name_structures(replace(state, organs=tuple(organs)), kidneys)
    state = replace(
        state, organs=tuple(replace(o, name="other", side=None) if o.side == side else o for o in state.organs)
    )
    if not kidney.any():
        return state
    uptake = np.maximum(state.survey.renal, state.survey.sd)
    new = replace(parenchyma(state.table, state.backgrounds.blood, side, kidney, uptake * kidney), region=kidney)
    return add_structures(update_curves(update_images(replace(state, organs=(*state.organs, new)))), kidneys)


def _with_pelvis(state: State, side: str, pelvis: Mask) -> State:
    """Confine the side's collecting system to the drawn region. With an empty one, all the kidney is parenchyma."""
    if pelvis.any() and not state.named("pelvis", side).any():
        kidney = state.organs[state.named("parenchyma", side).argmax()]
        first = replace(kidney, name="pelvis", onset_s=FIRST_ONSET_S)
        state = replace(state, organs=(*state.organs, first))

    def confined(organ: Organ) -> Organ:
        if not pelvis.any():
            return replace(organ, name="parenchyma")
        return replace(organ, core=pelvis, region=pelvis, image=organ.image.clip(organ.image.max() / 10) * pelvis)

    own = state.named("pelvis", side)
    return replace(
        state, organs=tuple(confined(o) if is_own else o for o, is_own in zip(state.organs, own, strict=True))
    )


def _renamed(state: State, organ: Organ, name: str | None) -> Organ:
    """Give an organ a name. As a parenchyma or pelvis it joins the kidney on its side of the body."""
    if name is None:
        return organ
    if name not in ("parenchyma", "pelvis"):
        return replace(organ, name=name, side=None)
    side = organ.side or SIDES[int(state.table.body.rightwards_mm[organ.core].mean() >= 0)]
    onset_s = None if name == "parenchyma" else organ.onset_s or FIRST_ONSET_S
    return replace(organ, name=name, side=side, onset_s=onset_s)
