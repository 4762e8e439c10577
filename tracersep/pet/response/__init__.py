"""Treatment response between two FDG PET scans, by PERCIST 1.0."""

from tracersep.pet.response.assessment import TIMEPOINTS, Response, assess_response
from tracersep.pet.response.pairing import Correction, Pair
from tracersep.pet.response.percist import CATEGORIES
from tracersep.pet.response.reference import Reference, place_references
from tracersep.pet.response.timepoint import Finding, Timepoint

__all__ = [
    "CATEGORIES",
    "TIMEPOINTS",
    "Correction",
    "Finding",
    "Pair",
    "Reference",
    "Response",
    "Timepoint",
    "assess_response",
    "place_references",
]
