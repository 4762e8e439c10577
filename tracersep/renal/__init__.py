"""Kidney function from a dynamic renal scintigram, with no region drawn by hand."""

from tracersep.renal.analysis import analyse, revise
from tracersep.renal.result import (
    FACTOR_NAMES,
    MEASURES,
    NO_FUNCTION,
    REGION_NAMES,
    SIDES,
    SPLIT_LABELS,
    Kidney,
    Measure,
    RenalParameters,
    RenalResult,
)

__all__ = [
    "FACTOR_NAMES",
    "MEASURES",
    "NO_FUNCTION",
    "REGION_NAMES",
    "SIDES",
    "SPLIT_LABELS",
    "Kidney",
    "Measure",
    "RenalParameters",
    "RenalResult",
    "analyse",
    "revise",
]
