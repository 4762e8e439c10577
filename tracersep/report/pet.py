"""The reports on a PET: of the lesions found, and of contours measured."""

from collections.abc import Sequence
from pathlib import Path

from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from tracersep.agreement import AGREEMENT_LABELS, Agreement
from tracersep.colours import NOT_COUNTED, OUTLINE, reader_colour
from tracersep.contour import Contour, trimmed
from tracersep.pet.measures import Measures
from tracersep.pet.result import ACCEPTED, Lesion, PetResult
from tracersep.report import page
from tracersep.report.numbers import NOT_MEASURED, number, unit_label
from tracersep.report.page import heading, side_by_side, table, text
from tracersep.report.pet_pictures import Drawn, planes, projection
from tracersep.source import Source
from tracersep.volume import Volume

_PLANE = 42 * mm
_PROJECTION = page.WIDTH - 3 * (_PLANE + page.GAP)
_ROWS_BESIDE_PROJECTION = 2


def write_pet_report(
    path: Path,
    scan: Volume,
    result: PetResult,
    source: Source,
    *,
    references: Sequence[Contour] = (),
    agreement: Sequence[Agreement] = (),
    reviewed: bool = False,
) -> None:
    """The projection, three planes of each accepted lesion with the readers' contours, and the tables."""
    accepted = [Drawn(lesion.mask, OUTLINE, str(lesion.label)) for lesion in result.accepted]
    others = [lesion for lesion in result.lesions if lesion.status != ACCEPTED]
    readers = _drawn(references)
    outlines = [
        *readers,
        *(Drawn(lesion.mask, NOT_COUNTED, str(lesion.label), dashed=True) for lesion in others),
        *accepted,
    ]
    legend = {"accepted lesion": OUTLINE} if accepted else {}
    legend |= {"not accepted (dashed)": NOT_COUNTED} if others else {}
    legend |= {contour.name: reader_colour(index) for index, contour in enumerate(references)}
    pictures, more_pictures = _pictures(scan, accepted or readers, outlines)
    body = [text(result.summary, page.LEAD), pictures, page.legend(legend)]
    if accepted:
        body += [heading("Lesions"), _lesion_table(result)]
    if others:
        body += [heading("Not counted (outlines and volumes are rough)"), _candidate_table(others, result.units)]
    body += [*_agreement_section(agreement), *more_pictures]
    method = f"{_method(result)} {_units(scan, source)}"
    page.write_report(
        path, "PET lesion report", body, source=source, method=method, warnings=result.warnings, reviewed=reviewed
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
    """Existing contours, each with its `Measures`, and their agreement."""
    named = [(contour.name, each) for contour, each in zip(contours, measures, strict=True)]
    outlines = _drawn(contours)
    pictures, more_pictures = _pictures(scan, outlines, outlines)
    body = [
        pictures,
        page.legend({contour.name: reader_colour(index) for index, contour in enumerate(contours)}),
        heading("Contours"),
        _measure_table("Contour", [_measure_row(name, each) for name, each in named], scan.units),
        *_agreement_section(agreement),
        *more_pictures,
    ]
    warnings = [f"{name} {reason}." for name, each in named for reason in each.warnings]
    method = f"Contours are measured as given. {_units(scan, source)}"
    page.write_report(
        path, "PET contour report", body, source=source, method=method, warnings=warnings, reviewed=reviewed
    )


def _drawn(contours: Sequence[Contour]) -> list[Drawn]:
    masks = [trimmed(contour.mask) for contour in contours]
    return [Drawn(mask, reader_colour(index)) for index, mask in enumerate(masks) if mask.array.size]


def _method(result: PetResult) -> str:
    chosen = result.parameters
    method = chosen.method
    if chosen.method.startswith("tnnmu"):
        method += f" (Kopriva et al. 2017), D {chosen.order}, M {chosen.component_count}"
        method += f", alpha {chosen.alpha:g}, tau {chosen.tau:g}"
    if chosen.method == "tnnmu":
        method += ", cold core included" if chosen.include_core else ", cold core left out"
    return f"Method: {method}."


def _units(scan: Volume, source: Source) -> str:
    return f"Units: {scan.units}. {page.details(source)}"


def _pictures(scan: Volume, foci: Sequence[Drawn], outlines: Sequence[Drawn]) -> tuple[Flowable, list[Flowable]]:
    """The projection beside the planes of the first foci, and the planes of the rest, for after the tables."""
    rows = [side_by_side(views, [_PLANE] * 3) for focus in foci if (views := planes(scan, focus, outlines, _PLANE))]
    if not rows:
        return projection(scan, outlines, page.WIDTH, 3 * _PLANE), []
    first, rest = rows[:_ROWS_BESIDE_PROJECTION], rows[_ROWS_BESIDE_PROJECTION:]
    overview = projection(scan, outlines, _PROJECTION, 2.5 * _PLANE)
    beside = side_by_side([overview, [*first]], [_PROJECTION, page.WIDTH - _PROJECTION - page.GAP])
    return beside, [heading("Further outlines"), *rest] if rest else []


def _measure_table(first_head: str, rows: Sequence[Sequence[str]], units: str) -> Flowable:
    units = unit_label(units)
    uptake = [f"{name} ({units})" for name in ("Max", "Mean", "Peak")]
    sizes = ["Volume (mL)", "Active volume (mL)"]
    head = [
        first_head,
        "Side",
        *sizes,
        *uptake,
        f"TLG ({units} \N{MULTIPLICATION SIGN} mL)",
        "Diameter (mm)",
        "Centre, RAS (mm)",
    ]
    return table(head, rows, [2, 0.9, 1, 1.1, 1.1, 1.1, 1.1, 1.4, 1, 1.8])


def _measure_row(name: str, each: Measures) -> list[str]:
    return [
        name,
        each.side or NOT_MEASURED,
        *map(number, (each.volume_ml, each.active_volume_ml)),
        *(number(value, 2) for value in (each.max, each.mean, each.peak)),
        number(each.tlg),
        number(each.longest_diameter_mm, 0),
        _place(each),
    ]


def _place(measures: Measures) -> str:
    return ", ".join(number(value, 0) for value in measures.centre_ras)


def _lesion_table(result: PetResult) -> Flowable:
    rows = []
    for lesion in result.accepted:
        name = ", ".join(filter(None, [str(lesion.label), lesion.tag, "edited" * lesion.edited]))
        rows.append(_measure_row(name, lesion.measures))
    total = result.totals
    sizes = map(number, (total.volume_ml, total.active_volume_ml))
    uptake = (number(value, 2) for value in (total.max, total.mean, total.peak))
    rows.append([f"Total, {total.scope}", "", *sizes, *uptake, number(total.tlg), "", ""])
    return _measure_table("Lesion", rows, result.units)


def _candidate_table(lesions: Sequence[Lesion], units: str) -> Flowable:
    head = ["Focus", "Status", "Reason", "Volume (mL)", f"Max ({unit_label(units)})", "Centre, RAS (mm)"]
    rows = [
        [
            str(one.label),
            one.status,
            one.reason,
            number(one.measures.volume_ml),
            number(one.measures.max, 2),
            _place(one.measures),
        ]
        for one in lesions
    ]
    return table(head, rows, [0.7, 1.4, 6, 1.3, 1.4, 1.8])


def _agreement_section(agreement: Sequence[Agreement]) -> list[Flowable]:
    if not agreement:
        return []
    rows = [
        [
            pair.test,
            pair.reference,
            *(number(getattr(pair, name), 1 if name.endswith(("_ml", "_mm")) else 2) for name in AGREEMENT_LABELS),
        ]
        for pair in agreement
    ]
    shares = [1.6, 1.6, *[1] * len(AGREEMENT_LABELS)]
    return [heading("Agreement"), table(["Contour", "Against", *AGREEMENT_LABELS.values()], rows, shares)]
