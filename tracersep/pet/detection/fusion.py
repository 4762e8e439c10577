"""Lesions that are fused with the heart.

No valley parts such a lesion from the myocardium, so round a click or in a box the two pass for one mass. The survey
of the chest knows a ventricle's place and shape, and can part them.
"""

import numpy as np

from tracersep.contour import resample_mask
from tracersep.pet.candidates import Candidate, Survey
from tracersep.pet.grids import dilate, fill_holes
from tracersep.volume import Volume

HEART_ML = 80.0
"""A smaller extent cannot hold a ventricle's wall as well as a lesion."""
DRAWN_IN = 0.5
"""An extent that holds this share of the ventricle has run into it. A tumour that invades it holds less."""
FUSED_ML = 2.0
"""A lesion is fused from this contact: a common border of 3 square centimetres, one coarse voxel deep."""


def holds_ventricle(extent: Volume, survey: Survey) -> bool:
    """Whether a rough extent has taken in the left ventricle."""
    if survey.ventricle is None:
        return False
    solid = resample_mask(extent.like(fill_holes(extent.array)), survey.ventricle)
    return bool(solid[survey.ventricle.array].mean() > DRAWN_IN)


def heart_contact_ml(mask: Volume, survey: Survey) -> float:
    """The volume of hot myocardium that a mask holds or touches."""
    if survey.myocardium is None:
        return 0.0
    shared = dilate(resample_mask(mask, survey.myocardium), 1) & survey.myocardium.array
    return np.count_nonzero(shared) * survey.myocardium.voxel_ml


def lesions_in(mask: Volume, survey: Survey) -> list[Candidate]:
    """The survey's lung lesions that lie mostly in a mask."""
    accepted = (each for each in survey.candidates if each.status == "accepted")
    return [each for each in accepted if resample_mask(mask, each.extent)[each.extent.array].mean() > 0.5]
