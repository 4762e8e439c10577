"""Phrases that the PDF, the terminal and Slicer's tables share. It needs no reportlab."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tracersep.report.numbers import unit_label
from tracersep.volume import SUV

if TYPE_CHECKING:
    from tracersep.pet.response import Pair, Response

_UNITS = {"kg": " kg", "cm": " cm", "mbq": " MBq", "min": " min", "kev": " keV"}
_NAMES = {"suv_rule": "uptake is", "uptake_min": "uptake time", "entered_by_hand": "typed in:"}
_UNPAIRED = ("liver", "spleen", "heart", "bladder")


def uptake_heading(statistic: str, units: str) -> str:
    """Return the heading of a column of uptake.

    Examples
    --------
    >>> uptake_heading("max", "SUVbw"), uptake_heading("peak", "SUL"), uptake_heading("mean", "Bq/mL")
    ('SUVmax', 'SULpeak', 'Mean (Bq/mL)')
    """
    short = {SUV: "SUV", "SUL": "SUL"}.get(units)
    return short + statistic if short else f"{statistic.capitalize()} ({unit_label(units)})"


def place_name(site: str | None, side: str | None) -> str:
    """Return where a lesion lies, with its side unless the site says it.

    Examples
    --------
    >>> place_name("left lung", "left"), place_name("neck", "right"), place_name("unknown", None)
    ('left lung', 'neck, right', '')
    """
    site, side = site if site and site != "unknown" else "", side or ""
    return site if side in site or site in _UNPAIRED else ", ".join(filter(None, [site, side]))


def pair_place(response: "Response", pair: "Pair") -> str:
    """Return where a pair lies, with the side of its first outline."""
    scans = (response.baseline, pair.baseline), (response.followup, pair.followup)
    sides = (each.measures.side for at, finding in scans for each in at.result.lesions if each.label in finding.labels)
    return place_name(pair.site, next(sides, None))


def describe_input(details: Mapping[str, Any]) -> str:
    """Return a `Source`'s details as a sentence, or nothing where there are none.

    Examples
    --------
    >>> describe_input({"suv_rule": "stored as SUVbw", "weight_kg": 70.0, "dose_mbq": None, "half_life_s": 6586.2})
    'Uptake is stored as SUVbw. Weight 70 kg, half-life 109.8 min.'
    """
    sentences, quantities = [], []
    for key, value in details.items():
        if key == "half_life_s" and value:
            quantities.append(f"half-life {value / 60:.4g} min")
        elif key == "view":  # it is part of a study's own description
            continue
        elif isinstance(value, str):
            sentences.append(f"{_NAMES.get(key, key.replace('_', ' ') + ':')} {value.rstrip('.')}")
        elif value is not None:
            name, _, ending = key.rpartition("_")
            name, unit = (name, _UNITS[ending]) if ending in _UNITS else (key, "")
            quantities.append(f"{_NAMES.get(key, name.replace('_', ' '))} {value:.4g}{unit}")
    sentences.insert(1, ", ".join(quantities))
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences if sentence)
