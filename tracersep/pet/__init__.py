"""Finding, outlining and measuring lesions in PET."""

from tracersep.pet.candidates import PreparedScan
from tracersep.pet.delineation import delineate, outline
from tracersep.pet.measures import Measures, measure
from tracersep.pet.outlining.methods import METHODS
from tracersep.pet.outlining.outlines import Component, Outline, rebuild_outline
from tracersep.pet.parameters import PetParameters
from tracersep.pet.result import ACCEPTED, NORMAL_SITES, NOT_ASSESSED, REJECTED, TAGS, Lesion, PetResult, Totals
from tracersep.pet.tuning import ORDERS, TAUS, dice_grid

__all__ = [
    "ACCEPTED",
    "METHODS",
    "NORMAL_SITES",
    "NOT_ASSESSED",
    "ORDERS",
    "REJECTED",
    "TAGS",
    "TAUS",
    "Component",
    "Lesion",
    "Measures",
    "Outline",
    "PetParameters",
    "PetResult",
    "PreparedScan",
    "Totals",
    "delineate",
    "dice_grid",
    "measure",
    "outline",
    "rebuild_outline",
]
