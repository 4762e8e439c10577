"""Dividing a cohort by what a column of its case list says."""

from collections.abc import Mapping
from typing import Any

import numpy as np

NOT_GIVEN = "(not given)"
MOST_NUMBERED_GROUPS = 6
"""More different numbers than this are a measurement, such as age, and not a code, such as a stage or a site."""


def subgroups(cells: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the cases of each group, from each case's cell. A measurement is divided at its median.

    Examples
    --------
    >>> subgroups({"a": "GE", "b": "Philips", "c": "ge", "d": ""})
    {'GE': ['a', 'c'], 'Philips': ['b'], '(not given)': ['d']}
    >>> subgroups({case: f"{40 + 5 * place}" for place, case in enumerate("abcdefg")})
    {'up to 55': ['a', 'b', 'c', 'd'], 'over 55': ['e', 'f', 'g']}
    """
    given = {case_id: cell for case_id, cell in cells.items() if cell}
    numbers = _numbers(given)
    groups: dict[str, list[str]] = {}
    if len(set(numbers.values())) > MOST_NUMBERED_GROUPS:
        median = np.median(list(numbers.values()))
        groups[f"up to {median:g}"] = [case_id for case_id, value in numbers.items() if value <= median]
        groups[f"over {median:g}"] = [case_id for case_id, value in numbers.items() if value > median]
    else:
        keys: Mapping[str, Any] = numbers or {case_id: cell.casefold() for case_id, cell in given.items()}
        for key in sorted(set(keys.values())):
            ids = [case_id for case_id in given if keys[case_id] == key]
            groups[given[ids[0]]] = ids
    groups[NOT_GIVEN] = [case_id for case_id in cells if case_id not in given]
    return {name: ids for name, ids in groups.items() if ids}


def _numbers(cells: Mapping[str, str]) -> dict[str, float]:
    """Read all the cells as numbers, or none."""
    try:
        return {case_id: float(cell.replace(",", ".")) for case_id, cell in cells.items()}
    except ValueError:
        return {}
