"""From stored PET values to standardised uptake values: the arithmetic, and what a user may give by hand.

The rules follow Vácha et al., "Comprehensive Manual for SUV Computation and Digital Reference Objects for its
Verification", and DICOM PS3.3 C.8.9.1.1.3.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError, private
from tracersep.io.body import Body, survey_body
from tracersep.io.plausibility import doubt_of_suv, doubt_of_unit, doubt_of_uptake, doubt_of_weight
from tracersep.io.tracers import nuclide_named
from tracersep.volume import SUV, UNKNOWN_UNITS, Volume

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
BODY_MASS_INDEX = (7, 100)
"""Outside these kg/m², the height or the weight is in another unit."""
UNCORRECTED = "so uptake is distorted with depth and has no SUV"


def units_named(text: str) -> str:
    """Return the units that a user typed, in our spelling."""
    units = SPELLINGS.get(text.strip().lower())
    if units is None:
        known = ", ".join(dict.fromkeys(SPELLINGS.values()))
        raise InputError(f"The units {private(repr(text), 'given')} are not known. Give {known}.")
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
            raise InputError(f"The sex must be M, F or O, not {private(repr(self.sex), 'what was given')}.")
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
    uncorrected
        The header leaves no doubt that attenuation was not corrected.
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
    uncorrected: bool = False
    warnings: tuple[str, ...] = ()

    def warn(self, warning: str) -> "Facts":
        return replace(self, warnings=(*self.warnings, warning))

    def uncalibrated(self) -> "Facts":
        return replace(self, units=UNKNOWN_UNITS, scale=1.0, origin="the stored values")


@dataclass(frozen=True, eq=False)
class Conversion:
    """The file's values, after its own rescale slope, times `factors` (one, or one per slice) are in `units`."""

    units: str
    factors: NDArray[np.float64]
    details: dict[str, str | float | None]
    warnings: tuple[str, ...]


def plain_conversion(overrides: SuvOverrides, image: Volume) -> Conversion:
    """Convert an image with no SUV header. Its values are taken to be decay corrected to the start of the scan."""
    facts = Facts(
        half_life_s=nuclide_named(overrides.nuclide).half_life_s if overrides.nuclide else None,
        decay_s=None if overrides.uptake_min is None else 60 * overrides.uptake_min,
        timing="the start of the scan",
    )
    return convert(facts, overrides, image)


def convert(stated: Facts, overrides: SuvOverrides, image: Volume | None) -> Conversion:
    """Find the factors to SUVbw, or to SUL on request, and check them against the `image` of the file's values.

    Where a needed value is missing, or the image contradicts the header, stay in the stored units and say why.

    Raises
    ------
    InputError
        Where the header or the image contradicts a value given by hand.
    """
    _check_overrides(stated, overrides, image)
    given = apply_overrides(stated, overrides)
    facts = _normalise(given, SUV)
    body = _survey(image, facts)
    weight_confirmed = stated.weight_kg is not None and overrides.weight_kg == stated.weight_kg
    if stated.uncorrected:
        facts = given.uncalibrated()
    elif body.looks_uncorrected:
        facts = given.uncalibrated().warn(f"The image looks uncorrected for attenuation, {UNCORRECTED}.")
    elif doubt := _doubt(facts, body, weight_confirmed=weight_confirmed):
        facts = _withhold_suv(given, overrides, doubt)
    elif overrides.sul and given.units == SUL:
        facts = given
    elif overrides.sul and facts.units == SUV:
        facts = _normalise(facts, SUL)
    if overrides.weight_kg and not stated.weight_kg and (doubt := doubt_of_weight(overrides.weight_kg)):
        facts = facts.warn(doubt)
    details: dict[str, str | float | None] = {
        "suv_rule": facts.origin,
        "weight_kg": facts.weight_kg,
        "dose_mbq": facts.dose_mbq,
        "uptake_min": None if facts.uptake_min is None else round(facts.uptake_min, 2),
        "half_life_s": facts.half_life_s,
        "entered_by_hand": ", ".join(_entered_by_hand(overrides)) or None,
    }
    if overrides.sul:
        details["height_cm"] = facts.height_cm
    return Conversion(facts.units, np.asarray(facts.scale, float), details, facts.warnings)


def _entered_by_hand(overrides: SuvOverrides) -> list[str]:
    numbers = [label for name, (label, *_) in RANGES.items() if getattr(overrides, name) is not None]
    return numbers + [name for name in ("units", "sex", "nuclide") if getattr(overrides, name)]


def _survey(image: Volume | None, facts: Facts) -> Body:
    """Survey the image, which in a dynamic series is the last frame."""
    return survey_body(image, np.atleast_1d(facts.scale)[-len(image.array) :]) if image else Body()


def _doubt(facts: Facts, body: Body, *, weight_confirmed: bool = False) -> str | None:
    if facts.units != SUV:
        return None
    return doubt_of_suv(body, facts.weight_kg, facts.dose_mbq, facts.half_life_s, weight_confirmed=weight_confirmed)


def _check_overrides(stated: Facts, overrides: SuvOverrides, image: Volume | None) -> None:
    """Refuse a value typed in another unit, unless the image shows that it is the header's that is wrong."""
    if (
        overrides.uptake_min
        and stated.half_life_s
        and (doubt := doubt_of_uptake(overrides.uptake_min, stated.half_life_s))
    ):
        raise InputError(doubt)
    for name in ("weight_kg", "dose_mbq", "uptake_min"):
        typed, in_header = getattr(overrides, name), getattr(stated, name)
        if typed and in_header and (doubt := doubt_of_unit(name, typed, in_header)):
            rival = _normalise(apply_overrides(stated, replace(overrides, **{name: in_header})), SUV)
            if name == "uptake_min" and stated.units not in NORMALISED and stated.half_life_s:
                rival = replace(rival, scale=rival.scale * 2 ** (60 * (in_header - typed) / stated.half_life_s))
            if not _doubt(rival, _survey(image, rival)):
                raise InputError(doubt)


def _withhold_suv(facts: Facts, overrides: SuvOverrides, doubt: str) -> Facts:
    used = {"weight_kg": facts.weight_kg, "dose_mbq": facts.dose_mbq, "uptake_min": facts.uptake_min}
    values = [f"{value:.4g} {RANGES[name][3]}" for name, value in used.items() if value is not None]
    cause = f"With {', '.join([f'values in {facts.units}', *values])}, {doubt}."
    remedy = "the units, the weight in kg, the dose in MBq (1 mCi is 37 MBq) and the uptake time in minutes"
    if set(_entered_by_hand(overrides)) - {"height", "sex"}:
        raise InputError(f"The SUV cannot be right. {cause} Check {remedy}.")
    facts = facts if facts.units == BQ_ML else facts.uncalibrated()
    return facts.warn(
        f"Values are not SUV, since the header cannot be right. {cause} Check, and give by hand, {remedy}."
    )


def _normalise(facts: Facts, target: str) -> Facts:
    """Take one step, to SUVbw or from there to SUL; or stay, with a warning of what is missing."""
    if facts.units == target:
        return facts
    if facts.units != BQ_ML and facts.units not in NORMALISED:
        return facts.warn(
            f"Values are not SUV: their units are {facts.units}. If you know them to be SUVbw or Bq/mL, give the units."
        )
    if missing := _missing(facts):
        return facts.warn(
            f"Values are in {facts.units}, not {target}, for want of the {' and the '.join(missing)}. "
            f"Give {'it' if len(missing) == 1 else 'them'} by hand to get {target}."
        )
    factor, how = _step(facts, target)
    return replace(facts, units=target, scale=facts.scale * factor, origin=f"{facts.origin}; {how}")


def body_size(units: str, weight_kg: float, height_cm: float, sex: str | None) -> float:
    """Return what these units normalise by, in kg or in 1000 cm² of surface. Sex O takes the mean of M and F."""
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


def apply_overrides(facts: Facts, overrides: SuvOverrides) -> Facts:
    """Put the values given by hand in place of the header's."""
    if overrides.units and (units := units_named(overrides.units)) != facts.units:
        if facts.units != UNKNOWN_UNITS:
            facts = facts.warn(
                f"The units were given as {units}, though the header says {facts.units}. Check that the values are so."
            )
        facts = replace(facts, units=units, scale=1.0, origin=f"stored as {units}, as entered by hand")
    if facts.units == "kBq/mL":
        facts = replace(facts, units=BQ_ML, scale=1000 * facts.scale)
    given = replace(
        facts,
        weight_kg=overrides.weight_kg or facts.weight_kg,
        height_cm=overrides.height_cm or facts.height_cm,
        sex=overrides.sex[0].upper() if overrides.sex else facts.sex,
        dose_mbq=overrides.dose_mbq or facts.dose_mbq,
        uptake_min=facts.uptake_min if overrides.uptake_min is None else overrides.uptake_min,
    )
    return _renormalise(facts, given, overrides.sul) if facts.units in NORMALISED else given


def _renormalise(stated: Facts, given: Facts, for_sul: bool) -> Facts:
    """Exchange the header's values, which a stored SUV has built in, for those given by hand."""
    ratio, unused = 1.0, []
    if stated.units != SUV:
        if stated.weight_kg and stated.height_cm and given.weight_kg and given.height_cm:
            ratio *= body_size(given.units, given.weight_kg, given.height_cm, given.sex)
            ratio /= body_size(given.units, stated.weight_kg, stated.height_cm, stated.sex or given.sex)
    elif stated.weight_kg and given.weight_kg:
        ratio *= given.weight_kg / stated.weight_kg
    elif given.weight_kg and not for_sul:
        unused.append("weight")
    if stated.dose_mbq and given.dose_mbq:
        ratio *= stated.dose_mbq / given.dose_mbq
    elif given.dose_mbq:
        unused.append("dose")
    if stated.uptake_min is not None and given.uptake_min is not None and stated.half_life_s:
        ratio *= 2 ** (60 * (given.uptake_min - stated.uptake_min) / stated.half_life_s)
    elif given.uptake_min != stated.uptake_min:
        unused.append("uptake time")
    if ratio != 1:
        given = replace(
            given, scale=given.scale * ratio, origin=f"{given.origin}; rescaled to the values entered by hand"
        )
    if unused:
        given = given.warn(
            f"The values are stored as SUV already, and the {' and '.join(unused)} given did not change them."
        )
    return given


def _missing(facts: Facts) -> list[str]:
    units, doubts = facts.units, facts.doubts
    needed: dict[str, object] = {"weight": facts.weight_kg}
    if units == BQ_ML:
        needed["dose"] = facts.dose_mbq
        if facts.half_life_s or not facts.doubts:  # a header's times can be judged only once the nuclide is known
            needed["uptake time"] = facts.decay_s
        if facts.decay_s is None or np.any(facts.decay_s):
            needed["nuclide"] = facts.half_life_s
    else:
        needed |= {"height": facts.height_cm} | ({} if units == "SUVbsa" else {"sex": facts.sex})
        index = facts.weight_kg and facts.height_cm and facts.weight_kg / (facts.height_cm / 100) ** 2
        if index and not BODY_MASS_INDEX[0] <= index <= BODY_MASS_INDEX[1]:
            needed["height"], doubts = None, {"height": f" ({facts.height_cm:.0f} cm does not go with the weight)"}
    return [name + doubts.get(name, "") for name, value in needed.items() if value is None]


def _step(facts: Facts, target: str) -> tuple[NDArray[np.float64] | float, str]:
    """Return the factor from these units to SUVbw, or from SUVbw to SUL, with its rule in words."""
    assert facts.weight_kg
    if facts.units == BQ_ML:
        assert facts.dose_mbq
        assert facts.decay_s is not None
        half_lives = facts.decay_s / (facts.half_life_s or np.inf)
        factor = 1e3 * facts.weight_kg / (1e6 * facts.dose_mbq) * np.exp2(half_lives)
        return factor, f"times weight over the dose at {facts.timing}"
    assert facts.height_cm
    if target == SUV:
        size = body_size(facts.units, facts.weight_kg, facts.height_cm, facts.sex)
        return facts.weight_kg / size, f"times weight over {NORMALISED[facts.units]}"
    size = body_size(target, facts.weight_kg, facts.height_cm, facts.sex)
    return size / facts.weight_kg, f"times {NORMALISED[target]} over weight"
