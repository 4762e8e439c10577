"""PET cases of a batch: running one, its rows of the table, and opening it again."""

from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

from tracersep.agreement import AGREEMENT_LABELS
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.io.cohort.batch import DONE, FAILED, Task
from tracersep.io.results.folder import INDEX
from tracersep.io.results.pet import read_pet_result, write_pet_results
from tracersep.io.results.text import Row, read_json
from tracersep.pet import NOT_ASSESSED, delineate, dice_grid
from tracersep.source import Source
from tracersep.volume import Volume
from tracersep.workflows.contours import read_reader
from tracersep.workflows.pet import PetAnalysis, method_parameters, read_scan, read_search
from tracersep.workflows.settings import Settings, chosen

MISSED = "missed"
TOTALS = ("volume_ml", "active_volume_ml", "max", "mean", "peak", "tlg")
COLUMNS = ("units", "scope", "lesions", *TOTALS, "reader_volume_ml", *AGREEMENT_LABELS)


def run(task: Task) -> Row:
    """Write the case's folder. A method that refuses the scan fails only its own rows."""
    settings = task.settings
    scan, source = read_scan(settings)
    search, readers = read_search(settings, scan, source), read_readers(settings, scan, source)
    results, refusals = [], {}
    for parameters in method_parameters(settings):
        try:
            results.append(delineate(scan, parameters, **search))
        except InputError as error:
            refusals[parameters.method] = str(error)
    if not results:
        raise InputError(next(iter(refusals.values())))
    result, *others = results
    given = chosen(settings, "points", "box")
    write_pet_results(
        task.folder, scan, result, source, references=readers, others=others, given=given, options=task.options
    )
    table = rows(task.folder, settings) + [
        {"method": method, "reader": reader, "status": FAILED, "reason": reason}
        for (method, reason), reader in product(refusals.items(), task.readers or [None])
    ]
    tuned = next((each for each in results if each.parameters.method.startswith("tnnmu")), None)
    if not (readers and tuned and settings.get("leave_one_out", True)):
        return {"rows": table}
    grids = dice_grid(scan, tuned, [reader.mask for reader in readers])
    return {"rows": table, "dice_grids": dict(zip(task.readers, grids, strict=True))}


def rows(folder: Path, settings: Settings) -> list[Row]:
    """A stored result as one row for each method and reader, then one for each pair of readers."""
    stored = read_json(folder / INDEX)
    methods = {stored["parameters"]["method"]: stored["totals"], **stored["other_methods"]}
    measured = {method: _method_row(stored, method, totals) for method, totals in methods.items()}
    readers = list(settings.get("readers", {}))
    if not readers:
        return list(measured.values())
    table = []
    pairs = [*product(methods, readers), *combinations(readers, 2)]  # the order of `compare_all`
    for (test, reader), agreement in zip(pairs, stored["agreement"], strict=True):
        row = measured.get(test, {"method": test, "status": DONE}) | chosen(agreement, *AGREEMENT_LABELS)
        row |= {"reader": reader, "volume_ml": agreement["test_ml"], "reader_volume_ml": agreement["reference_ml"]}
        table.append(row | {"status": MISSED} if agreement["dice"] == 0 else row)
    return table


def _method_row(stored: Row, method: str, totals: Row) -> Row:
    """Lungs that could not be placed are not lungs with no tumour, so they get no totals."""
    row = {"method": method, "status": DONE, "units": stored["units"], "warnings": " ".join(stored["warnings"])}
    if stored["lungs_placed"] is False and not totals["count"]:
        return row | {"status": NOT_ASSESSED, "reason": "The lungs could not be placed."}
    return row | {"lesions": totals["count"], **chosen(totals, "scope", *TOTALS)}


def load(folder: Path, settings: Settings) -> PetAnalysis:
    """The stored lesions on the scan as it now reads: an edit may be older than a corrected weight."""
    scan, source = read_scan(settings)
    stored = read_pet_result(folder)
    lesions = tuple(lesion.with_mask(scan, lesion.mask, edited=lesion.edited) for lesion in stored.lesions)
    result = replace(stored, lesions=lesions, units=scan.units)
    return PetAnalysis(scan, source, result, read_readers(settings, scan, source))


def read_readers(settings: Settings, scan: Volume, source: Source) -> tuple[Contour, ...]:
    return tuple(read_reader(name, text, scan, source, settings) for name, text in settings.get("readers", {}).items())
