"""Whether a weight, dose and uptake time can be right, judged by the header's and by what the image holds.

SUV times volume, summed over a patient, is the patient's weight. So the sum over an image, divided by the weight, is
the share of the dose that it holds. Each limit lies well beyond what patients, animals and phantoms show.
"""

from math import isclose

from tracersep.io.body import Body
from tracersep.io.tracers import HOUR_S, MINUTE_S

MBQ_PER_MCI, POUNDS_PER_KG = 37.0, 2.2046
MILLICURIES_UP_TO = 30
"""A patient's dose this small may as well be in mCi as in MBq."""
LIGHTEST_PATIENT_KG, RARE_WEIGHT_KG = 2.0, 130.0
MOST_OF_DOSE = 1.4
"""The image cannot hold more than the dose, but for scatter and calibration."""
HIGHEST_MEDIANS = ((15.0, 200.0), (1000.0, 20.0))
"""Pairs of mL and SUV: no tissue of that volume has a higher median."""
HIGHEST_MEDIAN_AT_LOW_DOSE = 8.0
"""Muscle and lung, the palest tissues, reach 13 when mCi are taken for MBq."""
LEAST_PHANTOM_ML = 5000.0
LOWEST_BRIGHT, LOWEST_BRIGHT_AFTER_DAYS, LEAST_TISSUE_ML = 0.15, 0.003, 200.0
"""Resting muscle has an SUV of 0.3 or more, until the tracer has had days to leave it."""
TRUNK_SHARE, TRUNK_LENGTH_MM, TRUNK_SECTION_CM2 = 0.35, 500.0, 400.0
"""A view with this share of the dose, and a body this long and wide, holds an adult's trunk."""
MOST_KG_PER_CM2 = 0.17
"""Adults weigh 0.10 to 0.12 kg per cm² of the trunk's section."""
MOST_LITRES_PER_KG, BLUR_LITRES = 1.5, 0.5
LONGEST_UPTAKE_HALF_LIVES = 12


def shortest_uptake_s(half_life_s: float) -> float:
    """Return how soon after the injection a static scan may start."""
    return min(5 * MINUTE_S, half_life_s / 20)


def doubt_of_uptake(uptake_min: float, half_life_s: float) -> str | None:
    """Say why an uptake time that was typed cannot be in minutes, if so."""
    if uptake_min * MINUTE_S > LONGEST_UPTAKE_HALF_LIVES * half_life_s:
        return (
            f"An uptake time of {uptake_min:g} min is over {LONGEST_UPTAKE_HALF_LIVES} half-lives of the nuclide. "
            "Check the nuclide, and give minutes, not seconds."
        )
    if 0 < uptake_min * MINUTE_S < shortest_uptake_s(half_life_s):
        return (
            f"An uptake time of {uptake_min:g} min is too short for a static scan. Give minutes, not hours; or 0, "
            "if the values are decay corrected to the injection."
        )
    return None


def doubt_of_unit(name: str, typed: float, stated: float) -> str | None:
    """Say so if the value typed is the header's in another unit. `name` is a field of `SuvOverrides`."""
    label, unit, slips = {
        "weight_kg": ("weight", "kg", {"pounds": (POUNDS_PER_KG, 0.1), "grams": (1000, 0.5)}),
        "dose_mbq": ("dose", "MBq", {"mCi": (1 / MBQ_PER_MCI, 0.3), "GBq": (1e-3, 0.5)}),
        "uptake_min": ("uptake time", "minutes", {"seconds": (60, 0.5), "hours": (1 / 60, 0.5)}),
    }[name]
    for other, (ratio, tolerance) in slips.items():
        if isclose(typed, ratio * stated, rel_tol=tolerance):
            return f"The {label} {typed:g} seems to be in {other}, as the header has {stated:.3g} {unit}. Give {unit}."
    return None


def doubt_of_weight(typed_kg: float) -> str | None:
    """Say so if a weight is more often a patient's in pounds than in kg. A crop cannot tell which it is."""
    if typed_kg < RARE_WEIGHT_KG:
        return None
    return f"The weight given, {typed_kg:g} kg, is very high. If it is in pounds, give {typed_kg / POUNDS_PER_KG:.1f}."


def doubt_of_suv(
    body: Body, weight_kg: float | None, dose_mbq: float | None, half_life_s: float | None, *, weight_confirmed: bool
) -> str | None:
    """Say how an image in SUVbw contradicts the values that it was made with, if it does."""
    share = body.total / (1000 * weight_kg) if weight_kg else 0
    if share > MOST_OF_DOSE:
        return f"the image would hold {share:.3g} times the dose"
    may_be_mci = dose_mbq and weight_kg and dose_mbq <= MILLICURIES_UP_TO and weight_kg >= LIGHTEST_PATIENT_KG
    # A phantom holds all of its small dose, and is often given a patient's weight.
    is_phantom = isclose(share, 1, rel_tol=0.1) and body.volume_ml >= LEAST_PHANTOM_ML
    limits = [*HIGHEST_MEDIANS, *([(0, HIGHEST_MEDIAN_AT_LOW_DOSE)] if may_be_mci and not is_phantom else [])]
    if any(body.volume_ml >= volume_ml and body.median > suv for volume_ml, suv in limits):
        return f"ordinary tissue would have an SUV of {body.median:.3g}"
    lowest = LOWEST_BRIGHT if half_life_s and half_life_s < 3 * HOUR_S else LOWEST_BRIGHT_AFTER_DAYS
    if body.volume_ml >= LEAST_TISSUE_ML and max(body.bright, body.total / body.volume_ml) < lowest:
        return f"ordinary tissue would have an SUV of {body.bright:.2g}"
    if not weight_kg or weight_confirmed or not body.is_whole_across:
        return None
    if body.volume_ml / 1000 > MOST_LITRES_PER_KG * weight_kg + BLUR_LITRES:
        return f"the {body.volume_ml / 1000:.0f} litres of body in view weigh more than {weight_kg:g} kg"
    if _shows_trunk(body, share) and weight_kg > MOST_KG_PER_CM2 * body.section_cm2:
        return f"the body in view is too slight for {weight_kg:g} kg, which may be pounds"
    return None


def _shows_trunk(body: Body, share: float) -> bool:
    """Tell whether the outline is a whole trunk's. Where a tracer leaves muscle dark, it may be the organs' alone."""
    is_even = body.bright < 2 * body.median
    return is_even and share > TRUNK_SHARE and body.length_mm > TRUNK_LENGTH_MM and body.section_cm2 > TRUNK_SECTION_CM2
