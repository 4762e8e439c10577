"""The input of `response`: that two scans belong together, and starting from a result folder of `pet`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tracersep.errors import InputError
from tracersep.io.images import read_volume
from tracersep.io.inputs.files import Options, file_error, file_error_context, optional_path
from tracersep.io.inputs.pet import remeasured
from tracersep.io.results.folder import INDEX
from tracersep.io.results.pet import read_pet_result
from tracersep.io.results.text import Row, read_json
from tracersep.io.suv import RANGES, SUL
from tracersep.io.tracers import DAY_S
from tracersep.pet import ACCEPTED, PetResult
from tracersep.pet.decisions import outlined_in_full
from tracersep.pet.response import TIMEPOINTS
from tracersep.source import Patient, Source
from tracersep.volume import UNKNOWN_UNITS, Volume

if TYPE_CHECKING:
    from tracersep.io.dicom.header import Header


def is_result_folder(path: Path) -> bool:
    """Tell a result folder from a scan."""
    return (path / INDEX).is_file() and (path / "labels.nii.gz").is_file()


def visit_options(options: Options, key: str) -> tuple[Options, Path | None]:
    """Return one scan's options for `pet`, and any result folder. Those that begin with its key override the shared."""
    own = {name.removeprefix(f"{key}_"): value for name, value in options.items() if name.startswith(f"{key}_")}
    scan, folder = options[key], optional_path(own, "result")
    is_folder = bool(scan) and folder is None and is_result_folder(Path(scan))
    folder = Path(scan) if is_folder else folder
    recorded = recorded_options(folder, TIMEPOINTS[key], needs_scan=is_folder) if folder else {}
    if folder and "points" in own:
        raise InputError(f"The {TIMEPOINTS[key]} has both a result and points to outline. Leave one of them out.")
    return {"scan": scan, **recorded, **options, **own, "sul": True, "search": "body"}, folder


def recorded_options(folder: Path, name: str, *, needs_scan: bool) -> dict[str, Any]:
    """Return the scan that a result of `pet` was made from, and the values that were then given by hand."""
    stored = _stored(folder, name)["input"]
    by_hand = (stored.get("entered_by_hand") or "").split(", ")
    options = {key: stored[key] for key, (label, *_) in RANGES.items() if label in by_hand and stored.get(key)}
    if units := re.match(r"stored as (\S+), as entered by hand", stored.get("suv_rule") or ""):
        options["units"] = units[1]
    if needs_scan and not (stored["path"] and Path(stored["path"]).exists()):
        remedy = f"Give the scan itself, and this folder with --{name.replace('-', '')}-result."
        raise file_error(f"{name}'s result", folder, f"Its scan is not recorded, or has moved. {remedy}")
    return options | ({"scan": stored["path"]} if needs_scan else {})


def read_result_on(folder: Path, scan: Volume, name: str) -> tuple[PetResult, bool]:
    """Return a stored result, measured afresh on the scan as it now reads, and whether it was reviewed."""
    stored = _stored(folder, name)
    with file_error_context(f"{name}'s result", folder):
        old = read_pet_result(folder)
        grid = read_volume(folder / stored["files"]["labels.nii.gz"])
        mismatch = InputError(f"It is the result of another scan than the {name}. Give the two that belong together.")
        if not np.allclose(grid.upright().corners_ras(), scan.upright().corners_ras(), rtol=0, atol=0.5):
            raise mismatch
        result = remeasured(old, scan)
        then, now = (
            np.array([(each.measures.max, each.measures.mean) for each in of.lesions]).ravel() for of in (old, result)
        )
        if not np.allclose(then * now.sum(), now * then.sum(), rtol=0.01):  # other units only scale the values
            raise mismatch
    is_open = not stored["reviewed"] and stored["version"] != "0.1.0"  # there, normal organs were "not assessed" too
    return _of_whole_body(result, scan) if is_open else result, stored["reviewed"]


def _of_whole_body(result: PetResult, scan: Volume) -> PetResult:
    """Count the suspicious foci that a search of the lungs only listed, as PERCIST takes in all disease."""
    if result.search != "lungs" or not result.lungs_placed:
        return result
    counted = {
        each: replace(outlined_in_full(scan, result, each), status=ACCEPTED, reason="suspicious")
        for each in result.suspicious
    }
    return replace(result.with_lesions(counted.get(each, each) for each in result.lesions), search="body")


def _stored(folder: Path, name: str) -> Row:
    role = f"{name}'s result"
    stored = read_json(folder / INDEX) if is_result_folder(folder) else {}
    if stored.get("command") != "pet":
        raise file_error(
            role, folder, "It is no result of `tracersep pet`. Give the folder that holds its result.json."
        )
    return stored


def require_sul(scan: Volume, source: Source, name: str) -> None:
    """Refuse a scan that could not be converted to SUL, and say what it lacks."""
    if scan.units != SUL:
        causes = [each for each in source.warnings if re.search("SU[VL]", each)]
        is_bare = scan.units == UNKNOWN_UNITS and not source.dicom_files
        needs = " An image file in SUVbw needs --units, --weight-kg, --height-cm and --sex." * is_bare
        raise InputError(f"PERCIST needs the {name} in SUL. {' '.join(causes)}{needs}")


def check_sources(sources: Sequence[Source], *, allow_mismatch: bool) -> tuple[list[str], float | None]:
    """Refuse two patients, or the wrong order. Return any warnings, and the days between the scans."""
    notes, interval_days = [], days_between(*sources)
    if not is_same_patient(*sources):
        if not allow_mismatch:
            raise InputError(
                "The follow-up is from another patient than the baseline: the ID, name or date of birth differs. "
                "Check the two scans. If they belong together, allow the mismatch."
            )
        notes.append("The headers name two different patients.")
    if interval_days is None:
        notes.append("A scan has no date, so the order of the two was not checked.")
    elif interval_days < 0:
        raise InputError("The follow-up is the earlier scan. Give the baseline first.")
    return notes, interval_days


def is_same_patient(first: Source, second: Source) -> bool:
    """Tell that nothing contradicts it: no ID, family name or date of birth that both state."""

    def who(patient: Patient) -> tuple[str, ...]:
        family = re.sub(r"[^a-z\d]", "", patient.name.lower().partition(" ")[0])
        return patient.id, family, patient.birth_date

    facts = zip(who(first.patient or Patient()), who(second.patient or Patient()), strict=True)
    return not any(one and other and one != other for one, other in facts)


def days_between(first: Source, second: Source) -> float | None:
    """Return the time from the first scan to the second, where both state their date."""
    try:
        start, end = (date.fromisoformat((each.patient or Patient()).study_date) for each in (first, second))
    except ValueError:
        return None
    if start != end:
        return (end - start).days
    earlier, later = (header and header.acquired for header in map(_header, (first, second)))
    return later.since(earlier) / DAY_S if earlier and later else 0


def scanner_of(source: Source) -> str | None:
    """Return the scanner's maker and model. It is a header's free text, so it is for comparing only."""
    header = _header(source)
    model = header and header.text("ManufacturerModelName")
    return f"{header.text('Manufacturer')} {model}".casefold() if header and model else None


def _header(source: Source) -> "Header | None":
    """Read the first file's header. A saved scene may cite files that are gone."""
    if not source.dicom_files:
        return None
    from tracersep.io.dicom import header

    try:
        with header.suppress_dicom_logging():
            return header.header_of(source.dicom_files[0])
    except (InputError, OSError):
        return None
