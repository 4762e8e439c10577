"""From stored PET values to standardised uptake values: the arithmetic, and what a user may give by hand.

The rules follow Vácha et al., "Comprehensive Manual for SUV Computation and Digital Reference Objects for its
Verification", and DICOM PS3.3 C.8.9.1.1.3.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.tracers import nuclide_named
from tracersep.volume import SUV, UNKNOWN_UNITS

BQ_ML, SUL = "Bq/mL", "SUL"
SPELLINGS = {
    "suv": SUV,
    "suvbw": SUV,
    "g/ml": SUV,
    "sul": SUL,
    "bq/ml": BQ_ML,
    "bqml": BQ_ML,
    "kbq/ml": "kBq/mL",
    "counts": "counts",
    "counts/s": "counts/s",
    "unknown": UNKNOWN_UNITS,
}
NORMALISED = {
    SUV: "body weight",
    SUL: "lean body mass (Janmahasatian)",
    "SUVlbm": "lean body mass (James, multiplier 120)",
    "SUVlbm(James128)": "lean body mass (James, multiplier 128)",
    "SUVibw": "ideal body weight",
    "SUVbsa": "body surface area (Du Bois)",
}
RANGES = {
    "weight_kg": ("weight", 0.01, 500, "kg"),
    "height_cm": ("height", 30, 260, "cm"),
    "dose_mbq": ("dose", 0.01, 20_000, "MBq"),
    "uptake_min": ("uptake time", 0, 30_000, "minutes"),
}


def units_named(text: str) -> str:
    """The units that a user typed, in our spelling."""
    units = SPELLINGS.get(text.strip().lower())
    if units is None:
        raise InputError(f"The units {text!r} are not known. Give {', '.join(dict.fromkeys(SPELLINGS.values()))}.")
    return units


@dataclass(frozen=True)
class SuvOverrides:
    """Values given by hand. Each replaces the header's, and is recorded as entered by hand.

    Attributes
    ----------
    units
        What the file's values are, after its own rescale slope: "SUVbw", "Bq/mL", ...
    dose_mbq
        The activity injected, at the time of injection.
    uptake_min
        From injection to the start of the scan.
    nuclide
        "F-18", "Ga-68", ...
    sul
        Normalise by lean body mass (Janmahasatian's formula), which needs the height and sex.
    """

    units: str | None = None
    weight_kg: float | None = None
    height_cm: float | None = None
    sex: str | None = None
    dose_mbq: float | None = None
    uptake_min: float | None = None
    nuclide: str | None = None
    sul: bool = False

    def __post_init__(self) -> None:
        for name, (label, low, high, unit) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"The {label} must be from {low:g} to {high:g} {unit}, not {value:g}. Check its unit.")
        if self.sex and self.sex.upper() not in ("M", "F", "O", "MALE", "FEMALE", "OTHER"):
            raise InputError(f"The sex must be M, F or O, not {self.sex!r}.")
        if self.units:
            units_named(self.units)
        if self.nuclide:
            nuclide_named(self.nuclide)


NO_OVERRIDES = SuvOverrides()


@dataclass(frozen=True, eq=False)
class Facts:
    """What is known of a scan. Arrays have a value per slice.

    Attributes
    ----------
    units, scale
        The file's values times `scale` are in `units`.
    decay_s
        From injection to the moment that each slice's values refer to.
    timing
        How that moment was found.
    doubts
        Why a value that the header holds was not used, by the value's name.
    """

    units: str = UNKNOWN_UNITS
    scale: NDArray[np.float64] | float = 1.0
    origin: str = "the stored values"
    weight_kg: float | None = None
    height_cm: float | None = None
    sex: str | None = None
    dose_mbq: float | None = None
    half_life_s: float | None = None
    uptake_min: float | None = None
    decay_s: NDArray[np.float64] | float | None = None
    timing: str = ""
    doubts: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Conversion:
    """The file's values, after its own rescale slope, times `factors` (one, or one per slice) are in `units`."""

    units: str
    factors: NDArray[np.float64]
    details: dict[str, str | float | None]
    warnings: tuple[str, ...]


def plain_conversion(overrides: SuvOverrides) -> Conversion:
    """For a format with no SUV header. Its values are taken to be decay corrected to the start of the scan."""
    return convert(
        Facts(
            half_life_s=nuclide_named(overrides.nuclide).half_life_s if overrides.nuclide else None,
            decay_s=None if overrides.uptake_min is None else 60 * overrides.uptake_min,
            timing="the start of the scan",
        ),
        overrides,
    )


def convert(facts: Facts, overrides: SuvOverrides) -> Conversion:
    """To SUVbw, or SUL on request. Where a needed value is missing, stay in the stored units and say why."""
    facts = _overridden(facts, overrides)
    units, factors, rule, warnings = facts.units, facts.scale, facts.origin, list(facts.warnings)
    target = SUL if overrides.sul else SUV
    if units != BQ_ML and units not in NORMALISED:
        warnings.append(
            f"Values are not SUV: their units are {units}. If you know them to be SUVbw or Bq/mL, give the units."
        )
    elif units != target:
        for step in dict.fromkeys([SUV, target]):
            if units == step:
                continue
            if missing := _missing(facts, units):
                warnings.append(
                    f"Values are in {units}, not {step}, for want of the {' and the '.join(missing)}. "
                    f"Give {'it' if len(missing) == 1 else 'them'} by hand to get {step}."
                )
                break
            factor, how = _step(facts, units, step)
            units, factors, rule = step, factors * factor, f"{rule}; {how}"
    by_hand = [label for name, (label, *_) in RANGES.items() if getattr(overrides, name) is not None]
    by_hand += [name for name in ("units", "sex", "nuclide") if getattr(overrides, name)]
    details: dict[str, str | float | None] = {
        "suv_rule": rule,
        "weight_kg": facts.weight_kg,
        "dose_mbq": facts.dose_mbq,
        "uptake_min": None if facts.uptake_min is None else round(facts.uptake_min, 2),
        "half_life_s": facts.half_life_s,
        "entered_by_hand": ", ".join(by_hand) or None,
    }
    if overrides.sul:
        details["height_cm"] = facts.height_cm
    return Conversion(units, np.asarray(factors, float), details, tuple(warnings))


def body_size(units: str, weight_kg: float, height_cm: float, sex: str | None) -> float:
    """What these units normalise by, in kg or, for surface area, in 1000 cm². Sex O takes the mean of M and F."""
    ratio, bmi = (weight_kg / height_cm) ** 2, weight_kg / (height_cm / 100) ** 2
    male, female = {
        SUL: (9270 * weight_kg / (6680 + 216 * bmi), 9270 * weight_kg / (8780 + 244 * bmi)),
        "SUVlbm": (1.10 * weight_kg - 120 * ratio, 1.07 * weight_kg - 148 * ratio),
        "SUVlbm(James128)": (1.10 * weight_kg - 128 * ratio, 1.07 * weight_kg - 148 * ratio),
        "SUVibw": (48.0 + 1.06 * (height_cm - 152), 45.5 + 0.91 * (height_cm - 152)),
        "SUVbsa": (0.07184 * height_cm**0.725 * weight_kg**0.425,) * 2,
    }[units]
    size = male if sex == "M" else female if sex == "F" else (male + female) / 2
    if size <= 0:
        raise InputError(f"The weight and height give no valid {NORMALISED[units]}. Give them by hand.")
    return size


def _overridden(facts: Facts, overrides: SuvOverrides) -> Facts:
    if overrides.units and (units := units_named(overrides.units)) != facts.units:
        clash = f"The units were given as {units}, though the header says {facts.units}. Check that the values are so."
        warnings = facts.warnings if facts.units == UNKNOWN_UNITS else (*facts.warnings, clash)
        facts = replace(
            facts, units=units, scale=1.0, origin=f"stored as {units}, as entered by hand", warnings=warnings
        )
    if facts.units == "kBq/mL":
        facts = replace(facts, units=BQ_ML, scale=1000 * facts.scale)
    told = replace(
        facts,
        weight_kg=overrides.weight_kg or facts.weight_kg,
        height_cm=overrides.height_cm or facts.height_cm,
        sex=overrides.sex[0].upper() if overrides.sex else facts.sex,
        dose_mbq=overrides.dose_mbq or facts.dose_mbq,
        uptake_min=facts.uptake_min if overrides.uptake_min is None else overrides.uptake_min,
    )
    return _renormalised(facts, told, overrides.sul) if facts.units in NORMALISED else told


def _renormalised(stated: Facts, told: Facts, for_sul: bool) -> Facts:
    """An SUV that was stored has the header's values built in. Exchange them for those given by hand."""
    ratio, unused = 1.0, []
    if stated.units != SUV:
        if stated.weight_kg and stated.height_cm and told.weight_kg and told.height_cm:
            ratio *= body_size(told.units, told.weight_kg, told.height_cm, told.sex)
            ratio /= body_size(told.units, stated.weight_kg, stated.height_cm, stated.sex or told.sex)
    elif stated.weight_kg and told.weight_kg:
        ratio *= told.weight_kg / stated.weight_kg
    elif told.weight_kg and not for_sul:
        unused.append("weight")
    if stated.dose_mbq and told.dose_mbq:
        ratio *= stated.dose_mbq / told.dose_mbq
    elif told.dose_mbq:
        unused.append("dose")
    if stated.uptake_min is not None and told.uptake_min is not None and stated.half_life_s:
        ratio *= 2 ** (60 * (told.uptake_min - stated.uptake_min) / stated.half_life_s)
    elif told.uptake_min != stated.uptake_min:
        unused.append("uptake time")
    if ratio != 1:
        told = replace(told, scale=told.scale * ratio, origin=f"{told.origin}; rescaled to the values entered by hand")
    if unused:
        warning = f"The values are stored as SUV already, and the {' and '.join(unused)} given did not change them."
        told = replace(told, warnings=(*told.warnings, warning))
    return told


def _missing(facts: Facts, units: str) -> list[str]:
    needed: dict[str, object] = {"weight": facts.weight_kg}
    if units == BQ_ML:
        needed["dose"] = facts.dose_mbq
        if facts.half_life_s or not facts.doubts:  # a header's times can be judged only once the nuclide is known
            needed["uptake time"] = facts.decay_s
        if facts.decay_s is None or np.any(facts.decay_s):
            needed["nuclide"] = facts.half_life_s
    else:
        needed |= {"height": facts.height_cm} | ({} if units == "SUVbsa" else {"sex": facts.sex})
    return [name + facts.doubts.get(name, "") for name, value in needed.items() if value is None]


def _step(facts: Facts, units: str, target: str) -> tuple[NDArray[np.float64] | float, str]:
    """The factor from these units to SUVbw, or from SUVbw to SUL, with its rule in words."""
    assert facts.weight_kg
    if units == BQ_ML:
        assert facts.dose_mbq
        assert facts.decay_s is not None
        half_lives = facts.decay_s / (facts.half_life_s or np.inf)
        if np.max(half_lives) > 30:
            raise InputError("The uptake time is over 30 half-lives of the nuclide. Check both.")
        factor = 1e3 * facts.weight_kg / (1e6 * facts.dose_mbq) * np.exp2(half_lives)
        return factor, f"times weight over the dose at {facts.timing}"
    assert facts.height_cm
    if target == SUV:
        size = body_size(units, facts.weight_kg, facts.height_cm, facts.sex)
        return facts.weight_kg / size, f"times weight over {NORMALISED[units]}"
    size = body_size(target, facts.weight_kg, facts.height_cm, facts.sex)
    return size / facts.weight_kg, f"times {NORMALISED[target]} over weight"
