"""The tables of a PET report."""

from collections.abc import Sequence

from reportlab.platypus import Flowable

from tracersep.agreement import AGREEMENT_LABELS, Agreement
from tracersep.pet import Lesion, Measures, PetResult, Totals
from tracersep.report.numbers import NOT_MEASURED, number, unit_label
from tracersep.report.page import NOTE, heading, table, text
from tracersep.report.wording import place_name, uptake_heading


def measure_table(first_head: str, rows: Sequence[Sequence[str]], units: str) -> Flowable:
    uptake = [uptake_heading(name, units) for name in ("max", "mean", "peak")]
    sizes, tlg = ["Volume (mL)", "Active volume (mL)"], f"TLG ({unit_label(units)} \N{MULTIPLICATION SIGN} mL)"
    head = [first_head, "Site", *sizes, *uptake, tlg, "Diameter (mm)", "Centre, RAS (mm)"]
    return table(head, rows, [1.9, 1.9, 1, 1, 1.1, 1.2, 1.2, 1.2, 1.1, 1.8])


def measure_row(name: str, each: Measures, site: str | None = None) -> list[str]:
    return [name, site or each.side or NOT_MEASURED, *_sizes(each), number(each.longest_diameter_mm, 0), _place(each)]


def site_of(lesion: Lesion) -> str:
    return place_name(lesion.site, lesion.measures.side)


def lesion_table(result: PetResult) -> list[Flowable]:
    rows = []
    for lesion in result.accepted:
        name = ", ".join(filter(None, [str(lesion.label), lesion.name, lesion.tag, "edited" * lesion.edited]))
        rows.append(measure_row(name, lesion.measures, site_of(lesion)))
    totals, by_tag = result.totals, result.totals_by_tag
    if any(each.count < totals.count for each in by_tag.values()):
        rows += [[f"Total, {tag}", "", *_sizes(each), "", ""] for tag, each in by_tag.items()]
    rows.append([f"Total, {totals.scope}", "", *_sizes(totals), "", ""])
    body = [heading("Lesions"), measure_table("Lesion", rows, result.units)]
    if totals.dmax_mm is not None:
        body.append(
            text(f"Dmax, between the centres of the two lesions farthest apart: {totals.dmax_mm:.0f} mm.", NOTE)
        )
    return body


def candidate_table(title: str, lesions: Sequence[Lesion], units: str) -> list[Flowable]:
    head = ["Focus", "Site", "Why", "Volume (mL)", uptake_heading("max", units), "Centre, RAS (mm)"]
    rows = [
        [
            str(one.label),
            site_of(one) or NOT_MEASURED,
            one.reason,
            number(one.measures.volume_ml),
            number(one.measures.max, 2),
            _place(one.measures),
        ]
        for one in lesions
    ]
    return [heading(title), table(head, rows, [0.7, 2, 5.4, 1.3, 1.4, 1.8])] if rows else []


def agreement_table(agreement: Sequence[Agreement]) -> list[Flowable]:
    if not agreement:
        return []
    rows = [
        [
            pair.test,
            pair.reference,
            *(number(getattr(pair, name), 1 if name.endswith(("_ml", "_mm")) else 2) for name in AGREEMENT_LABELS),
            f"{pair.lesions_found} / {pair.lesions_missed} / {pair.lesions_false}",
        ]
        for pair in agreement
    ]
    head = ["Contour", "Against", *AGREEMENT_LABELS.values(), "Lesions found / missed / false"]
    notes = [
        f"{pair.test} against {pair.reference}: {number(pair.false_ml)} mL of false lesions is left out; with it, Dice "
        f"is {number(pair.overall_dice, 2)}."
        for pair in agreement
        if number(pair.overall_dice, 2) != number(pair.dice, 2)
    ]
    shares = [1.7, 2, *(1.25 if name == "sensitivity" else 1.1 for name in AGREEMENT_LABELS), 1.3]
    return [heading("Agreement"), table(head, rows, shares), *(text(note, NOTE) for note in notes)]


def _sizes(each: Measures | Totals) -> list[str]:
    uptake = (number(value, 2) for value in (each.max, each.mean, each.peak))
    return [number(each.volume_ml), number(each.active_volume_ml), *uptake, number(each.tlg)]


def _place(measures: Measures) -> str:
    return ", ".join(number(value, 0) for value in measures.centre_ras)
