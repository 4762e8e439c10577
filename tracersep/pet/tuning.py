"""The masks of one scan over the paper's grid of D and tau, from which a cohort chooses them by leave-one-out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import resample_mask, trimmed
from tracersep.pet.outlining.outlines import outline_in
from tracersep.pet.result import PetResult
from tracersep.progress import Progress, silent
from tracersep.threads import one_thread
from tracersep.volume import Volume

ORDERS = (3, 4, 5, 6, 7, 8, 9)
TAUS = (0.1, 0.15, 0.2, 0.25, 0.3)


@one_thread()
def dice_grid(scan: Volume, result: PetResult, references: Sequence[Volume], progress: Progress = silent) -> NDArray:
    """Dice of the accepted lesions against each reference, for every D in `ORDERS` and tau in `TAUS`.

    Parameters
    ----------
    result
        Fresh from `delineate`, by `tnnmu` or `tnnmu-paper`. Its lesions are outlined again with M = D + 1.
    references
        Masks on any grid.

    Returns
    -------
    (references, D, tau). A scan with no accepted lesion scores 0 throughout.
    """
    places = [lesion.outline.place for lesion in result.accepted if lesion.outline]
    masks = [trimmed(reference) for reference in references] + [place.block for place in places]
    grid = scan.crop(scan.box_around([mask.corners_ras() for mask in masks]))
    truths = [resample_mask(reference, grid) for reference in references]
    scores = np.zeros((len(references), len(ORDERS), len(TAUS)))
    for row, order in enumerate(ORDERS):
        parameters = replace(result.parameters, order=order, component_count=order + 1)
        outlines = [outline_in(place, parameters) for place in places]
        for column, tau in enumerate(TAUS):
            drawn = np.zeros(grid.array.shape, bool)
            for each in outlines:
                drawn |= resample_mask(each.mask(tau), grid)
            scores[:, row, column] = [2 * (drawn & truth).sum() / max(drawn.sum() + truth.sum(), 1) for truth in truths]
        progress((row + 1) / len(ORDERS))
    return scores
