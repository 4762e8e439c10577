"""A PET case of a batch: its rows of the table, opening it again, and the cohort's statistics."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tracersep.agreement import AGREEMENT_LABELS, LESION_LABELS, pairs_of
from tracersep.agreement.tables import DONE, MISSED, outline_statistics, tuning_statistics
from tracersep.io.cohort.cases import Case, listed
from tracersep.io.cohort.fingerprint import input_key
from tracersep.io.inputs.files import Options
from tracersep.io.inputs.pet import PetFiles, remeasured
from tracersep.io.results.pet import PetAnalysis, read_pet_result
from tracersep.io.results.text import Row
from tracersep.pet import NOT_ASSESSED, ORDERS, TAUS

TOTALS = ("volume_ml", "active_volume_ml", "max", "mean", "peak", "tlg")
LISTED = ("scope", "lesions", "volume_ml", "units", "max", "tlg", "suspicious")
COLUMNS = (
    "units",
    "scope",
    "lesions",
    *TOTALS,
    "scored_volume_ml",
    "reader_volume_ml",
    *AGREEMENT_LABELS,
    *LESION_LABELS,
)


def rows(stored: Row, entry: Row) -> list[Row]:
    """Return a stored result as one row for each method and reader, then one for each pair of readers."""
    readers = entry["readers"]
    methods = {stored["parameters"]["method"]: stored["totals"], **stored["other_methods"]}
    measured = {method: _method_row(stored, method, totals) for method, totals in methods.items()}
    if not readers:
        return list(measured.values())
    table = []
    for (test, reader), agreement in zip(pairs_of(list(methods), readers), stored["agreement"], strict=True):
        row = measured.get(test, {"method": test, "status": DONE}) | _cells(
            agreement, *AGREEMENT_LABELS, *LESION_LABELS
        )
        volumes = {"scored_volume_ml": agreement["test_ml"], "reader_volume_ml": agreement["reference_ml"]}
        row = {"volume_ml": agreement["test_ml"]} | row | volumes | {"reader": reader}
        table.append(row | {"status": MISSED} if agreement["dice"] == 0 else row)
    return table


def _method_row(stored: Row, method: str, totals: Row) -> Row:
    """Make a method's row. Lungs that could not be placed are not free of tumour, so they get no totals."""
    row = {"method": method, "status": DONE, "units": stored["units"], "warnings": " ".join(stored["warnings"])}
    if stored["lungs_placed"] is False and not totals["count"]:
        return row | {"status": NOT_ASSESSED, "reason": "The lungs could not be placed."}
    suspicious = sum(each["status"] == NOT_ASSESSED and each.get("score") is not None for each in stored["candidates"])
    return row | {"lesions": totals["count"], **_cells(totals, "scope", *TOTALS), "suspicious": suspicious}


def _cells(values: Row, *keys: str) -> Row:
    return {key: values[key] for key in keys if key in values}


def files(options: Options) -> list[PetFiles]:
    return [PetFiles.from_options(options)]


def inputs_key(options: Options, batch_folder: Path) -> str:
    return input_key(files(options)[0], batch_folder)


def load(folder: Path, options: Options, _earlier: Options) -> PetAnalysis:
    """Return the stored lesions on the scan as it now reads: an edit may be older than a corrected weight."""
    given = files(options)[0].read()
    result = remeasured(read_pet_result(folder), given.scan)
    return PetAnalysis(given.scan, given.source, result, given.references, ct=given.ct, ct_source=given.ct_source)


def statistics(cases: Sequence[Case], table: Sequence[Row]) -> Row:
    methods = listed(cases, "methods")
    results = {row["id"]: _cells(row, "id", *LISTED) for row in table if row["method"] in methods[:1]}
    return outline_statistics(table, methods, listed(cases, "readers")) | {
        "results": [*results.values()],
        "with_suspicious": [case_id for case_id, row in results.items() if row.get("suspicious")],
    }


def tuning(cases: Sequence[Case]) -> Row:
    tunings = {reader: _tuning(cases, reader) for reader in listed(cases, "readers")}
    return {"leave_one_out": {reader: each for reader, each in tunings.items() if each}}


def _tuning(cases: Sequence[Case], reader: str) -> Row | None:
    """Choose D and tau by leave-one-out. A case that failed has Dice 0 at every setting."""
    grids = {
        case.id: case.record.get("dice_grids", {}).get(reader) for case in cases if reader in case.entry["readers"]
    }
    if not any(grids.values()):
        return None
    nothing = np.zeros((len(ORDERS), len(TAUS)))
    return tuning_statistics({case_id: grid or nothing for case_id, grid in grids.items()}, ORDERS, TAUS)
