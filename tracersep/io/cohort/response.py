"""A response case of a batch: its row of the table, and the cohort's statistics."""

from collections.abc import Sequence
from dataclasses import asdict

from tracersep.agreement.estimates import summarise
from tracersep.agreement.tables import DONE
from tracersep.io.results.text import Row
from tracersep.pet.response import CATEGORIES, TIMEPOINTS
from tracersep.pet.response.pairing import NEW

CHANGES = ("peak_change_percent", "volume_change_percent", "tlg_change_percent")
COLUMNS = ("comparable", "category", *CHANGES, "new_lesions", "interval_days")


def rows(stored: Row) -> list[Row]:
    """Return a stored result as its one row."""
    row = {key: stored[key] for key in (*COLUMNS, "reference", "reason") if key in stored}
    row["new_lesions"] = sum(pair["status"] == NEW and not pair["doubt"] for pair in stored["pairs"])
    for key in TIMEPOINTS:
        row[f"{key}_peak"] = stored[key]["peak"]
        row |= {f"{key}_{name}": stored[key]["totals"][name] for name in ("volume_ml", "tlg")}
    return [{"method": stored["parameters"]["method"], "status": DONE, "warnings": " ".join(stored["warnings"])} | row]


def statistics(table: Sequence[Row]) -> Row:
    """Count the categories, and summarise the changes of the cases that have one."""
    done = [row for row in table if row["status"] == DONE]
    counted = [row for row in done if row["category"]]
    return {
        "categories": {name: sum(row["category"] == name for row in done) for name in CATEGORIES},
        "no_category": [row["id"] for row in done if not row["category"]],
        **{key: asdict(summarise([row[key] for row in counted if row[key] is not None])) for key in CHANGES},
        "responses": [{key: row[key] for key in ("id", "category", *CHANGES, "reason")} for row in done],
    }
