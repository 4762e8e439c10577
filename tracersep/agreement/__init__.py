"""How well contours agree, case by case and over a cohort."""

from tracersep.agreement.cohort import (
    Anova,
    BlandAltman,
    LeaveOneOut,
    Regression,
    bland_altman,
    leave_one_out,
    regression,
    repeated_measures_anova,
)
from tracersep.agreement.estimates import intraclass_correlation, mean_sd
from tracersep.agreement.matching import (
    LESION_LABELS,
    LesionMatch,
    compare_all,
    compare_and_match,
    compare_lesions,
    match_lesions,
    pairs_of,
)
from tracersep.agreement.overlap import (
    AGREEMENT_LABELS,
    Agreement,
    compare,
    consensus,
    dice,
    disagreement,
    union,
)

__all__ = [
    "AGREEMENT_LABELS",
    "LESION_LABELS",
    "Agreement",
    "Anova",
    "BlandAltman",
    "LeaveOneOut",
    "LesionMatch",
    "Regression",
    "bland_altman",
    "compare",
    "compare_all",
    "compare_and_match",
    "compare_lesions",
    "consensus",
    "dice",
    "disagreement",
    "intraclass_correlation",
    "leave_one_out",
    "match_lesions",
    "mean_sd",
    "pairs_of",
    "regression",
    "repeated_measures_anova",
    "union",
]
