"""How well contours agree, case by case and over a cohort."""

from tracersep.agreement.cohort import (
    Anova,
    BlandAltman,
    LeaveOneOut,
    Regression,
    bland_altman,
    leave_one_out,
    mean_sd,
    regression,
    repeated_measures_anova,
)
from tracersep.agreement.overlap import (
    AGREEMENT_LABELS,
    Agreement,
    compare,
    compare_all,
    consensus,
    dice,
    disagreement,
    union,
)

__all__ = [
    "AGREEMENT_LABELS",
    "Agreement",
    "Anova",
    "BlandAltman",
    "LeaveOneOut",
    "Regression",
    "bland_altman",
    "compare",
    "compare_all",
    "consensus",
    "dice",
    "disagreement",
    "leave_one_out",
    "mean_sd",
    "regression",
    "repeated_measures_anova",
    "union",
]
