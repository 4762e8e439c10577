"""What the renal analysis is given and what it returns, with the names under which its numbers are shown."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.factors import MODELS, FactorResult
from tracersep.study import DynamicStudy

Mask = NDArray[np.bool_]
"""A region of a planar frame, indexed (row, column)."""

Curve = NDArray[np.float64]
"""One value per frame."""

SIDES = ("left", "right")
KIDNEY_PARTS = ("kidney", "parenchyma", "pelvis", "background")
REGION_NAMES = (*(f"{side} {part}" for side in SIDES for part in KIDNEY_PARTS), "heart", "bladder", "injection site")
FACTOR_NAMES = ("blood", "tissue", "liver", "parenchyma", "pelvis", "bladder", "other")
NO_FUNCTION = "no function detected"
"""How a side without a `Kidney` reads. A scintigram cannot show that a kidney is absent."""

SPLIT_LABELS = {
    "joint": "Joint factor model",
    "combined": "Combined",
    "fa": "FA",
    "faroi": "FAROI",
    "cfa": "CFA",
    "integral": "Integral",
    "patlak": "Rutland-Patlak",
    "geometric_mean": "Geometric mean",
    "depth_corrected": "Depth-corrected",
}
"""The keys of `RenalResult.splits`. The last two need two views, or depths. Only version 0.1 stored "combined"."""
INJECTION_TO_ARRIVAL_S = 10.0


def zero_s(arrival_s: float) -> float:
    """Give the time in the study from which every measure counts: that of the injection, as its arrival shows it.

    Examples
    --------
    >>> zero_s(6.0), zero_s(100.0)
    (0.0, 90.0)
    """
    return max(arrival_s - INJECTION_TO_ARRIVAL_S, 0.0)


class Measure(NamedTuple):
    """How one field of `Kidney` is shown."""

    name: str
    label: str
    unit: str
    decimals: int

    @property
    def heading(self) -> str:
        """The label, with its unit where it has one."""
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def text(self, kidney: "Kidney") -> str:
        """Give the value or its lower limit, without the unit; a dash where it was not measured."""
        value = getattr(kidney, self.name)
        if self.name in kidney.longer_than_s:
            return f"over {kidney.longer_than_s[self.name]:.0f}"
        return "-" if value is None else f"{value:.{self.decimals}f}"

    def phrase(self, kidney: "Kidney") -> str:
        """Give the value as it reads in a sentence, with times in minutes; empty where it was not measured."""
        value = getattr(kidney, self.name)
        if self.name in kidney.longer_than_s:
            return f"over {int(kidney.longer_than_s[self.name] / 60 + 0.25)} min"
        if value is None:
            return ""
        return f"{value / 60:.1f} min" if self.unit == "s" else self.text(kidney) + self.unit


MEASURES = (
    Measure("pelvis_appearance_s", "Pelvis appearance time", "s", 0),
    Measure("tmax_s", "Tmax", "s", 0),
    Measure("half_time_s", "Half-time from peak", "s", 0),
    Measure("ratio_20_min_to_max", "20 min/max", "", 2),
    Measure("nora", "NORA at 20 min", "", 2),
    Measure("output_efficiency_percent", "Output efficiency at 20 min", "%", 0),
    Measure("final_nora", "NORA at the end", "", 2),
    Measure("final_output_efficiency_percent", "Output efficiency at the end", "%", 0),
    Measure("mean_transit_s", "Mean transit time", "s", 0),
    Measure("parenchymal_transit_s", "Parenchymal transit time", "s", 0),
    Measure("cortical_tmax_s", "Cortical Tmax", "s", 0),
    Measure("cortical_20_min_to_max", "Cortical 20 min/max", "", 2),
    Measure("diuretic_half_time_s", "Half-time after furosemide", "s", 0),
    Measure("washout_percent", "Washout after furosemide", "%", 0),
    Measure("post_void_to_max", "Post-void/max", "", 2),
    Measure("post_void_to_pre_void", "Post-void/pre-void", "", 2),
    Measure("post_void_nora", "NORA after voiding", "", 2),
    Measure("upper_moiety_percent", "Upper moiety's share of the kidney", "%", 0),
    Measure("kidney_to_background", "Kidney-to-background ratio", "", 1),
)


@dataclass(frozen=True)
class RenalParameters:
    """Choices for `analyse`. Times count from the start of the study.

    Attributes
    ----------
    model
        None takes the split function from the joint model of the whole study; else from that model of the uptake phase.
    uptake_window_s
        Start and end of the uptake phase; None finds them.
    furosemide_s
        When furosemide was given; negative if before the study.
    depths_mm
        From the skin that faces the camera to the centre of the left kidney, and of the right.
    transplant
        Whether the kidney is a graft; None decides from the view and the kidney's place.
    """

    model: Literal["fa", "faroi", "cfa"] | None = None
    correct_motion: bool = True
    uptake_window_s: tuple[float, float] | None = None
    furosemide_s: float | None = None
    depths_mm: tuple[float, float] | None = None
    transplant: bool | None = None

    def __post_init__(self) -> None:
        if self.model is not None and self.model not in MODELS:
            raise InputError(f"There is no model {self.model!r}. Choose from {', '.join(MODELS)}.")
        if self.uptake_window_s is not None and not 0 <= self.uptake_window_s[0] < self.uptake_window_s[1] < np.inf:
            raise InputError(f"The uptake window {self.uptake_window_s} must be a start and a later end, in seconds.")
        if self.furosemide_s is not None and not np.isfinite(self.furosemide_s):
            raise InputError("Give the time of furosemide in seconds from the start of the study.")
        if self.depths_mm is not None and not all(15 <= depth <= 250 for depth in self.depths_mm):
            raise InputError(f"Kidney depths of {self.depths_mm} are not 15 to 250 mm. Give them in millimetres.")


@dataclass(frozen=True, eq=False)
class Patlak:
    """A Rutland-Patlak plot over the uptake window: kidney/blood against (integral of blood)/blood, and its line."""

    x_s: Curve
    y: Curve
    slope_per_s: float
    intercept: float


@dataclass(frozen=True, eq=False)
class Kidney:
    """One kidney's curves, and the measures in `MEASURES`; a measure that could not be taken is None.

    Curves are counts per second at `RenalResult.time_s`, corrected for background and decay. `curve` is the whole
    kidney's, and `background_curve` is the rest of what its region holds. Times count from `RenalResult.zero_s`.
    `longer_than_s` holds a lower limit for each half-time that is None because the curve did not halve.
    """

    curve: Curve
    parenchyma_curve: Curve
    pelvis_curve: Curve
    background_curve: Curve
    patlak: Patlak | None = None
    pelvis_appearance_s: float | None = None
    tmax_s: float | None = None
    half_time_s: float | None = None
    ratio_20_min_to_max: float | None = None
    nora: float | None = None
    output_efficiency_percent: float | None = None
    mean_transit_s: float | None = None
    diuretic_half_time_s: float | None = None
    post_void_to_max: float | None = None
    post_void_to_pre_void: float | None = None
    post_void_nora: float | None = None
    kidney_to_background: float | None = None
    final_nora: float | None = None
    final_output_efficiency_percent: float | None = None
    parenchymal_transit_s: float | None = None
    cortical_tmax_s: float | None = None
    cortical_20_min_to_max: float | None = None
    washout_percent: float | None = None
    upper_moiety_percent: float | None = None
    longer_than_s: dict[str, float] = field(default_factory=dict)

    @property
    def is_rising(self) -> bool:
        """Whether the curve has no peak because it was highest at the end."""
        return self.tmax_s is None and (self.final_nora or 0) > 1


@dataclass(frozen=True, eq=False)
class RenalResult:
    """A renogram.

    Attributes
    ----------
    left_percent, left_percent_interval
        The left kidney's share of the uptake, and its 95% interval. With one view both leave out depth. None where
        there is no kidney, for a transplant or a late start, where the frame cuts off much of a kidney, and where the
        sides cannot be told apart.
    splits
        The left kidney's share by each method in `SPLIT_LABELS`.
    kidneys
        By side. None reads `NO_FUNCTION`.
    regions
        Those of `REGION_NAMES` that were found or given, on the frames of `study`.
    factors, factor_names, factor_sides
        The joint model's factors; for each, one of `FACTOR_NAMES`, and the kidney that it is part of or None.
    unexplained
        Where there is uptake like a kidney's that no kidney was given.
    arrival_s
        When the bolus came into the trunk, from the start of the study.
    uptake_factors
        By model, the factors of the uptake phase round the kidneys, from which that model's split comes.
    time_s, blood_curve
        The middle of each frame, followed by those of a later series, and the blood's count rate there.
    shifts_mm
        How far the patient had moved in each frame of `study`: (frames, 2), down the rows and along the columns.
    study
        As analysed: the posterior view where there are two, after any correction for motion.
    transplant
        The kidney was taken for a graft, so the other side is not reported on.
    automatic_fit
        The model before any edit, for `revise` alone.
    lost_frames
        How many frames of the input were empty after the bolus, and are not in `study`.
    """

    left_percent: float | None
    left_percent_interval: tuple[float, float] | None
    splits: dict[str, float | None]
    kidneys: dict[str, Kidney | None]
    regions: dict[str, Mask]
    factors: FactorResult
    factor_names: tuple[str, ...]
    uptake_factors: dict[str, FactorResult]
    time_s: Curve
    blood_curve: Curve
    uptake_window_s: tuple[float, float]
    shifts_mm: NDArray[np.float64]
    study: DynamicStudy
    transplant: bool
    parameters: RenalParameters
    warnings: tuple[str, ...]
    factor_sides: tuple[str | None, ...]
    unexplained: Mask
    arrival_s: float
    lost_frames: int = 0
    automatic_fit: Any = field(default=None, repr=False)

    @property
    def zero_s(self) -> float:
        """The time in the study from which the measures count."""
        return zero_s(self.arrival_s)

    @property
    def summary(self) -> str:
        """The split function, or why there is none, in one line."""
        found = [side for side in SIDES if self.kidneys[side]]
        if not found:
            return "No kidney function was detected, so there is no split function."
        if self.transplant:
            return "Transplanted kidney: curves only, and no split function."
        if self.left_percent is None:
            return "No split function: see the warnings."
        if len(found) == 1:
            return f"Left 100%; right: {NO_FUNCTION}." if found == ["left"] else f"Left: {NO_FUNCTION}; right 100%."
        left, (low, high) = self.left_percent, self.left_percent_interval or (0, 100)
        return f"Left {left:.1f}% (95% interval {low:.1f} to {high:.1f}), right {100 - left:.1f}%."

    @property
    def drainage(self) -> str:
        """Each kidney's half-time and output efficiency in one line, with no diagnosis; empty where there are none."""
        half_time = "half_time_s" if self.parameters.furosemide_s is None else "diuretic_half_time_s"
        sentences = []
        for measure in (each for each in MEASURES if each.name in (half_time, "output_efficiency_percent")):
            values = {side: measure.phrase(kidney) for side, kidney in self.kidneys.items() if kidney}
            if measure.name == "half_time_s":
                values |= {side: "still rising" for side, kidney in self.kidneys.items() if kidney and kidney.is_rising}
            if any(values.values()):
                listed = ", ".join(f"{side} {value or 'not measured'}" for side, value in values.items())
                sentences.append(f"{measure.label}: {listed}.")
        return " ".join(sentences)

    @property
    def depth_note(self) -> str:
        """What the interval makes of the kidneys' depth; empty unless two kidneys were compared."""
        if self.left_percent_interval is None or not all(self.kidneys.values()):
            return ""
        if self.splits.get("geometric_mean") is not None:
            return "The result and its interval are the geometric mean's, which makes up for the kidneys' depth."
        if self.splits.get("depth_corrected") is not None:
            return "The result is corrected for the depths given. Its interval leaves out any error in them."
        return "The interval leaves out the kidneys' depth, which one view cannot show."

    @property
    def measures(self) -> tuple[Measure, ...]:
        """The rows of `MEASURES` that apply, given any furosemide, voiding, later end or duplex kidney."""
        length_s = self.study.frame_start_s[-1] + self.study.frame_duration_s[-1] - self.zero_s
        unused = ("diuretic", "washout") * (self.parameters.furosemide_s is None)
        unused += ("upper",) * all(k is None or k.upper_moiety_percent is None for k in self.kidneys.values())
        unused += ("final",) * bool(1170 <= length_s < 1320)
        unused += ("post_void",) * (len(self.time_s) == len(self.study.frames))
        return tuple(measure for measure in MEASURES if not measure.name.startswith(unused))
