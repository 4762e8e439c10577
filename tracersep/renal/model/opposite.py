"""How bright each kidney is from the front, by fitting the model's images to the anterior view."""

from dataclasses import replace

import numpy as np

from tracersep.renal.anatomy.backgrounds import survey
from tracersep.renal.model.kernels import Regression
from tracersep.renal.model.state import State
from tracersep.renal.model.updates import (
    background_errors,
    initial_backgrounds,
    kidney_curves,
    update_curves,
    update_images,
    update_input,
)
from tracersep.renal.preprocessing.table import Table

COMPARED_UNTIL_S = 600.0
"""Later the kidneys hold little, and bile and urine before them hold much."""
PELVIS_DEPTH = 0.2
"""The pelvis's ratio may differ by this share from the parenchyma's."""
USUAL_RATIO = 0.35


def opposite_ratios(state: State, opposite: Table) -> dict[str, tuple[float, float]]:
    """Give each kidney's brightness in `opposite`, which is mirrored, over that in `state`; and its relative error.

    A kidney's curve is the same in both views, and those of the backgrounds under it are not.
    """
    kidneys = state.region(state.is_renal)
    look = survey(opposite, state.survey.regions.heart, kidneys)
    organs = tuple(
        replace(organ, region=opposite.widened(organ.region, 0), image=USUAL_RATIO * opposite.smooth(organ.image, 5))
        for organ in state.organs
    )
    far = State(opposite, look, initial_backgrounds(opposite, look, kidneys), organs)
    far = update_images(update_input(update_curves(update_images(far))))
    near_curves, far_curves, used = kidney_curves(state), kidney_curves(far), state.table.since_s < COMPARED_UNTIL_S
    ratios = {}
    for side in state.sides:
        (whole, pelvis), (seen, _) = near_curves[side], far_curves[side]
        own = whole.curve - state.transits[side].background @ state.backgrounds.curves
        pools = own.max() * far.backgrounds.curves[:3]
        likely = [
            PELVIS_DEPTH * USUAL_RATIO * pelvis.curve,
            *pools,
            *(background_errors(far, side) @ far.backgrounds.curves),
        ]
        ratio, variance = Regression(seen, np.array(likely)[:, used]).amplitudes(own[used])
        ratios[side] = float(ratio), float(np.sqrt(variance) / max(ratio, 1e-9))
    return ratios
