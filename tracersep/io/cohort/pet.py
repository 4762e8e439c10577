"""A PET case of a batch: its rows of the table, and opening it again."""

from collections.abc import Sequence
from pathlib import Path

from tracersep.agreement import AGREEMENT_LABELS, LESION_LABELS, pairs_of
from tracersep.agreement.tables import DONE, MISSED
from tracersep.io.inputs.pet import PetFiles, remeasured
from tracersep.io.results.pet import PetAnalysis, read_pet_result
from tracersep.io.results.text import Row
from tracersep.pet import NOT_ASSESSED

TOTALS = ("volume_ml", "active_volume_ml", "max", "mean", "peak", "tlg")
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


def rows(stored: Row, readers: Sequence[str]) -> list[Row]:
    """Return a stored result as one row for each method and reader, then one for each pair of readers."""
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
    return row | {"lesions": totals["count"], **_cells(totals, "scope", *TOTALS)}


def _cells(values: Row, *keys: str) -> Row:
    return {key: values[key] for key in keys if key in values}


def load(folder: Path, files: PetFiles) -> PetAnalysis:
    """Return the stored lesions on the scan as it now reads: an edit may be older than a corrected weight."""
    given = files.read()
    result = remeasured(read_pet_result(folder), given.scan)
    return PetAnalysis(given.scan, given.source, result, given.references, ct=given.ct, ct_source=given.ct_source)
