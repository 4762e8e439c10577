"""The result folders of `pet` and `measure`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from pathlib import Path

from tracersep.agreement import Agreement, compare_all, union
from tracersep.contour import Contour
from tracersep.io.images import write_segmentation, write_volume
from tracersep.io.results.folder import INDEX
from tracersep.io.results.masks import MASKS, read_masks, write_masks
from tracersep.io.results.output import DEFAULTS, Output, OutputOptions, output
from tracersep.io.results.text import Row, from_values, read_json, write_csv
from tracersep.pet import ACCEPTED, Lesion, Measures, PetParameters, PetResult, measure
from tracersep.progress import Progress, silent
from tracersep.source import Source
from tracersep.volume import Volume

_MEASURES = [field.name for field in fields(Measures)]
_REVIEW = ["status", "reason", "tag", "edited"]


def write_pet_results(
    folder: Path,
    scan: Volume,
    result: PetResult,
    source: Source,
    *,
    references: Sequence[Contour] = (),
    others: Sequence[PetResult] = (),
    given: Row | None = None,
    ct: Path | Sequence[Path] | None = None,
    to_ct: Callable[[Volume], Volume] | None = None,
    options: OutputOptions = DEFAULTS,
    progress: Progress = silent,
) -> tuple[str, ...]:
    """Write the lesions, and return notes on any files that were spared or left out.

    Parameters
    ----------
    references
        Readers' contours, with which the result and `others`, the same search by other methods, are compared.
    given
        The points or box that the user gave, for the record.
    ct, to_ct
        A CT series for the DICOM exports to cite, and what moves a mask onto it if it was registered.
    """
    with output(folder, "pet", source, options, progress) as out:
        out.warnings += result.warnings
        out.warnings += [
            f"{each.parameters.method}: {note}" for each in others for note in each.notes if note not in result.notes
        ]
        methods = [union(each.parameters.method, _contours(each), scan) for each in [result, *others]]
        readers = out.named(references, "reference")
        agreement = compare_all(methods, readers, scan)
        lesions = [_lesion(lesion) for lesion in result.lesions]
        out.content = {
            "parameters": {**asdict(result.parameters), **(given or {})},
            "summary": result.summary,
            "units": result.units,
            "search": result.search,
            "lungs_placed": result.lungs_placed,
            "notes": result.notes,
            "lesions": [lesion for lesion in lesions if lesion["status"] == ACCEPTED],
            "candidates": [lesion for lesion in lesions if lesion["status"] != ACCEPTED],
            "totals": result.totals,
            "other_methods": {other.parameters.method: other.totals for other in others},
            "references": [reader.name for reader in readers],
            "agreement": agreement,
        }
        write_volume(scan.like(result.labels(scan)), out.file("labels.nii.gz"))
        write_segmentation(_contours(result), scan, out.file("segmentation.seg.nrrd"))
        write_masks(out.file(MASKS), {str(lesion.label): lesion.mask for lesion in result.lesions})
        _write_table(out.file("lesions.csv"), out.content["lesions"], ["label", "units"], result.units)
        _write_agreement(out, agreement)
        if others:
            write_segmentation(methods, scan, out.file("methods.seg.nrrd"))
        if options.dicom:
            _write_dicom(out, result, ct, to_ct)
        if options.report:
            from tracersep.report.pet import write_pet_report

            path, reviewed = out.file("report.pdf"), options.reviewed
            write_pet_report(path, scan, result, out.source, references=readers, agreement=agreement, reviewed=reviewed)
    return tuple(out.staging.notes)


def write_measure_results(
    folder: Path,
    scan: Volume,
    contours: Sequence[Contour],
    readers: Sequence[Contour],
    source: Source,
    *,
    options: OutputOptions = DEFAULTS,
) -> tuple[str, ...]:
    """Write the measures of all these contours, and the agreement of each pair of `readers`."""
    with output(folder, "measure", source, options) as out:
        everything = list(dict.fromkeys([*contours, *readers]))
        named = dict(zip(everything, out.named(everything, "contour"), strict=True))
        contours = list(named.values())
        measures = [measure(scan, contour.mask) for contour in contours]
        pairs = list(zip(contours, measures, strict=True))
        agreement = compare_all((), [named[reader] for reader in readers], scan)
        out.warnings += [f"{contour.name} {reason}." for contour, each in pairs for reason in each.warnings]
        out.content = {
            "parameters": {},
            "units": scan.units,
            "contours": [{"name": contour.name, **asdict(each)} for contour, each in pairs],
            "agreement": agreement,
        }
        _write_table(out.file("contours.csv"), out.content["contours"], ["name", "units"], scan.units)
        _write_agreement(out, agreement)
        write_segmentation(contours, scan, out.file("contours.seg.nrrd"))
        if options.report:
            from tracersep.report.pet import write_measure_report

            path = out.file("report.pdf")
            write_measure_report(path, scan, contours, measures, agreement, out.source, reviewed=options.reviewed)
    return tuple(out.staging.notes)


def read_pet_result(folder: Path) -> PetResult:
    """A stored result, with its rejected candidates, as it was measured then."""
    stored = read_json(folder / INDEX)
    masks = read_masks(folder / stored["files"][MASKS])
    lesions = tuple(
        Lesion(
            row["label"],
            masks[str(row["label"])],
            from_values(Measures, row),
            seed_ras=tuple(row["seed_ras"]),
            **{name: row[name] for name in _REVIEW},
        )
        for row in [*stored["lesions"], *stored["candidates"]]
    )
    parameters = from_values(PetParameters, stored["parameters"])
    return PetResult(
        lesions, stored["units"], parameters, stored["search"], stored["lungs_placed"], tuple(stored["notes"])
    )


def _contours(result: PetResult) -> list[Contour]:
    return [Contour(f"Lesion {lesion.label}", lesion.mask) for lesion in result.accepted]


def _lesion(lesion: Lesion) -> Row:
    review = {name: getattr(lesion, name) for name in _REVIEW}
    return {"label": lesion.label, **asdict(lesion.measures), **review, "seed_ras": lesion.seed_ras}


def _write_table(path: Path, rows: Sequence[Row], first_columns: Sequence[str], units: str) -> None:
    write_csv(path, [{**row, "units": units} for row in rows], [*first_columns, *_MEASURES])


def _write_agreement(out: Output, agreement: Sequence[Agreement]) -> None:
    if agreement:
        write_csv(out.file("agreement.csv"), [asdict(each) for each in agreement])


def _write_dicom(
    out: Output, result: PetResult, ct: Path | Sequence[Path] | None, to_ct: Callable[[Volume], Volume] | None
) -> None:
    from tracersep.io.dicom_export import Segment, write_dicom_segments

    if not result.accepted:
        out.staging.notes.append("No lesion is accepted, so no DICOM segmentation, measurements or RTSTRUCT were made.")
        return
    segments = [
        Segment(Contour(contour.name, to_ct(each.mask)) if to_ct else contour, each.measures, each.edited, each.tag)
        for contour, each in zip(_contours(result), result.accepted, strict=True)
    ]
    paths = write_dicom_segments(
        out.staging.scratch,
        segments,
        out.source,
        units=result.units,
        method=result.parameters.method,
        ct=ct,
        transformed=to_ct is not None,
    )
    for path in paths:
        path.rename(out.file(path.name))
