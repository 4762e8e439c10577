"""The reports on a PET: of the lesions found, and of contours measured."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from reportlab.lib.units import mm
from reportlab.platypus import Flowable, KeepTogether

from tracersep.agreement import Agreement
from tracersep.colours import NOT_COUNTED, OUTLINE, REFERENCE_REGION, reader_colour
from tracersep.contour import Contour, trimmed
from tracersep.pet import NOT_ASSESSED, REJECTED, Lesion, Measures, PetResult
from tracersep.pet.response import Reference
from tracersep.report import page
from tracersep.report.numbers import number, unit_label
from tracersep.report.page import heading, side_by_side, text
from tracersep.report.pet import tables
from tracersep.report.pet.pictures import Drawn, planes, projections, reference_outlines
from tracersep.source import Source
from tracersep.volume import Volume

_PLANE = page.column_width(4)
_BESIDE = 2 * _PLANE + page.GAP
_PROJECTIONS_HEIGHT = 100 * mm


def write_pet_report(
    path: Path,
    scan: Volume,
    result: PetResult,
    source: Source,
    *,
    ct: Volume | None = None,
    references: Sequence[Contour] = (),
    agreement: Sequence[Agreement] = (),
    regions: Sequence[Reference] = (),
    warnings: Sequence[str] = (),
    reviewed: bool = False,
) -> None:
    """Write the projections, the tables, and planes of each lesion and suspicious focus with the readers' contours.

    `warnings` follow the result's own.
    """
    suspicious = [lesion for lesion in result.lesions if lesion.status == NOT_ASSESSED and not lesion.is_normal]
    rejected = [lesion for lesion in result.lesions if lesion.status == REJECTED and not lesion.is_normal]
    accepted = {Drawn(each.mask, OUTLINE, str(each.label)): _title("Lesion", each, result) for each in result.accepted}
    doubted = {_dashed(each): _title("Not counted: focus", each, result) for each in suspicious}
    readers = _drawn(references)
    outlines = [*readers, *accepted, *doubted, *map(_dashed, rejected), *reference_outlines(regions)]
    legend = {"accepted lesion": OUTLINE} if accepted else {}
    legend |= {"not counted (dashed)": NOT_COUNTED} if suspicious or rejected else {}
    legend |= {_region(each, result.units): REFERENCE_REGION for each in regions}
    legend |= {contour.name: reader_colour(index) for index, contour in enumerate(references)}
    pictures, more_pictures = _pictures(scan, (accepted or readers) | doubted, outlines, ct)
    body = [
        text(result.summary, page.LEAD),
        pictures,
        page.legend(legend),
        *(tables.lesion_table(result) if accepted else ()),
        *tables.candidate_table("Suspicious, and not counted (rough outlines)", suspicious, result.units),
        *tables.agreement_table(agreement),
        *more_pictures,
        *tables.candidate_table("Rejected (rough outlines)", rejected, result.units),
    ]
    if normal := dict.fromkeys(lesion.site for lesion in result.lesions if lesion.is_normal):
        body.append(text(f"Taken for normal uptake: {', '.join(normal)}.", page.NOTE))
    method = f"{_method(result)} {'With CT' if ct else 'PET alone'}. {_units(scan, source)}"
    warnings = (*result.warnings, *warnings)
    page.write_report(
        path, "PET lesion report", body, source=source, method=method, warnings=warnings, reviewed=reviewed
    )


def write_measure_report(
    path: Path,
    scan: Volume,
    contours: Sequence[Contour],
    measures: Sequence[Measures],
    agreement: Sequence[Agreement],
    source: Source,
    *,
    reviewed: bool = False,
) -> None:
    """Write existing contours, each with its `Measures`, and their agreement."""
    named = [(contour.name, each) for contour, each in zip(contours, measures, strict=True)]
    outlines = _drawn(contours)
    pictures, more_pictures = _pictures(scan, outlines, list(outlines), None)
    body = [
        pictures,
        page.legend({contour.name: reader_colour(index) for index, contour in enumerate(contours)}),
        heading("Contours"),
        tables.measure_table("Contour", [tables.measure_row(name, each) for name, each in named], scan.units),
        *tables.agreement_table(agreement),
        *more_pictures,
    ]
    warnings = [f"{name} {reason}." for name, each in named for reason in each.warnings]
    method = f"Contours are measured as given. {_units(scan, source)}"
    page.write_report(
        path, "PET contour report", body, source=source, method=method, warnings=warnings, reviewed=reviewed
    )


def _drawn(contours: Sequence[Contour]) -> dict[Drawn, str]:
    """Return the contours that are not empty, each with its title."""
    outlines = {Drawn(trimmed(each.mask), reader_colour(index)): each.name for index, each in enumerate(contours)}
    return {drawn: name for drawn, name in outlines.items() if drawn.mask.array.size}


def _region(region: Reference, units: str) -> str:
    uptake = f"mean {number(region.mean, 2)}, SD {number(region.sd, 2)} ({unit_label(units)})"
    return f"{region.organ[:2].title()}, {region.organ}: {uptake}"


def _dashed(lesion: Lesion) -> Drawn:
    return Drawn(lesion.mask, NOT_COUNTED, str(lesion.label), dashed=True)


def _title(word: str, lesion: Lesion, result: PetResult) -> str:
    size = f"{number(lesion.measures.volume_ml)} mL, max {number(lesion.measures.max)} ({unit_label(result.units)})"
    return ", ".join(filter(None, [f"{word} {lesion.label}", lesion.tag, tables.site_of(lesion), size]))


def _method(result: PetResult) -> str:
    chosen = result.parameters
    method = chosen.method
    if chosen.algorithm.factorises:
        method += f" (Kopriva et al. 2017), D {chosen.order}, M {chosen.component_count}"
        method += f", alpha {chosen.alpha:g}, tau {chosen.tau:g}"
    elif chosen.algorithm.has_tau:
        method += f", tau {chosen.tau:g}"
    if chosen.algorithm.on_contrast:
        method += ", cold core included" if chosen.include_core else ", cold core left out"
    return f"Method: {method}."


def _units(scan: Volume, source: Source) -> str:
    return f"Units: {scan.units}. {page.details(source)}"


def _pictures(
    scan: Volume, titles: Mapping[Drawn, str], outlines: Sequence[Drawn], ct: Volume | None
) -> tuple[Flowable, list[Flowable]]:
    """Set the projections beside the planes of the first focus. The planes of the rest are for after the tables."""
    foci = [(title, views) for focus, title in titles.items() if (views := planes(scan, focus, outlines, _PLANE, ct))]
    width = page.WIDTH - _BESIDE - page.GAP if foci else page.WIDTH
    mips = projections(scan, outlines, width - page.GAP, _PROJECTIONS_HEIGHT)
    overview = side_by_side(mips, [mip.width for mip in mips])
    if not foci:
        return overview, []
    (title, views), *rest = foci
    first = [text(title), *(side_by_side(pair, [_PLANE] * len(pair)) for pair in (views[:2], views[2:]))]
    more = [KeepTogether([heading(title), side_by_side(views, [_PLANE] * len(views))]) for title, views in rest]
    return side_by_side([overview, first], [width, _BESIDE]), more
