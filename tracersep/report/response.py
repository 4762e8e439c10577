"""The report on a response: the category, both scans' projections on one scale, and the pairs."""

from collections.abc import Sequence
from pathlib import Path

from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from tracersep.colours import NEW_LESION, NOT_COUNTED, OUTLINE, REFERENCE_REGION
from tracersep.pet.response import TIMEPOINTS, Finding, Pair, Response
from tracersep.pet.response.pairing import NEW
from tracersep.report import page
from tracersep.report.numbers import NOT_MEASURED, change, number
from tracersep.report.page import heading, side_by_side, table, text
from tracersep.report.pet.pictures import Drawn, projections, reference_outlines
from tracersep.report.wording import pair_place
from tracersep.source import Source

BLACK_SUL = 5.0
"""About three times the liver's."""
_HALF = page.column_width(2)


def write_response_report(
    path: Path, response: Response, source: Source, warnings: Sequence[str], *, reviewed: bool = False
) -> None:
    """Write one page, or more where the lesions are many."""
    legend = {
        "lesion, by its pair's number": OUTLINE,
        "new lesion": NEW_LESION,
        "N, not counted; dashed, place in the other scan": NOT_COUNTED,
        "Li, liver; Ao, aorta": REFERENCE_REGION,
    }
    body = [
        text(response.summary, page.LEAD),
        side_by_side([_scan(response, index) for index in range(2)], [_HALF] * 2),
        page.legend(legend),
        side_by_side([_overview(response), [text(check.text, page.NOTE) for check in response.checks]], [_HALF] * 2),
        *([heading("Pairs"), _pairs(response)] if response.pairs else ()),
    ]
    methods = dict.fromkeys(each.result.parameters.method for each in (response.baseline, response.followup))
    method = (
        "PERCIST 1.0, on the hottest lesion of each scan. Units: SUL, by Janmahasatian's lean body mass. "
        f"Outlines: {' and '.join(methods)}. Tested on simulated follow-ups only."
    )
    page.write_report(
        path, "PET response report", body, source=source, method=method, warnings=warnings, reviewed=reviewed
    )


def _scan(response: Response, index: int) -> list[Flowable]:
    key, name = list(TIMEPOINTS.items())[index]
    outlines = [_drawn(pair, getattr(pair, key)) for pair in response.pairs]
    outlines += [Drawn(each.mask, NOT_COUNTED, "N") for scan, each in response.not_counted if scan == key]
    outlines += reference_outlines(response.references[index].values())
    mips = projections(getattr(response, key).scan, outlines, _HALF - page.GAP, 105 * mm, BLACK_SUL)
    return [heading(name.capitalize()), side_by_side(mips, [mip.width for mip in mips])]


def _drawn(pair: Pair, finding: Finding) -> Drawn:
    colour = NOT_COUNTED if not finding.labels else NEW_LESION if pair.status == NEW else OUTLINE
    return Drawn(finding.mask, colour, str(pair.number), dashed=not finding.labels)


def _overview(response: Response) -> Flowable:
    verdict, totals = response.verdict, [each.result.totals for each in (response.baseline, response.followup)]
    targets = (verdict.baseline_peak, verdict.baseline_target), (verdict.followup_peak, verdict.followup_target)
    peaks = [number(peak, 2) + f" (pair {pair})" * (peak is not None) for peak, pair in targets]
    rows = [
        ["Target's SULpeak", *peaks, change(response.peak_change_percent)],
        ["Volume (mL)", *(number(each.volume_ml) for each in totals), change(response.volume_change_percent)],
        [
            "TLG (SUL \N{MULTIPLICATION SIGN} mL)",
            *(number(each.tlg) for each in totals),
            change(response.tlg_change_percent),
        ],
    ]
    for organ in dict.fromkeys(organ for regions in response.references for organ in regions):
        regions = [each.get(organ) for each in response.references]
        cells = [f"{number(each.mean, 2)} ({number(each.sd, 2)})" if each else NOT_MEASURED for each in regions]
        rows.append([f"{organ.capitalize()}, mean (SD)", *cells, "reference" * (organ == response.organ)])
    rows.append(["Measurable from", number(response.threshold, 2), "", ""])
    return table(["", "Baseline", "Follow-up", "Change"], rows, [1.6, 1.25, 1.25, 0.9], _HALF)


def _pairs(response: Response) -> Flowable:
    head = ["Pair", "Site", "Status", "SULpeak", "Change", "Volume (mL)", "TLG", "Baseline, RAS", "Follow-up, RAS"]
    rows = []
    for pair in response.pairs:
        findings = pair.baseline, pair.followup
        peak, volume, tlg = (
            " to ".join(number(getattr(each, name), decimals) for each in findings)
            for name, decimals in (("peak", 2), ("volume_ml", 1), ("tlg", 1))
        )
        status = pair.status + ", by hand" * pair.by_hand + ", in doubt" * bool(pair.doubt)
        places = (" ".join(f"{value:z.0f}" for value in each.centre_ras) for each in findings)
        site = pair_place(response, pair) or NOT_MEASURED
        rows.append([str(pair.number), site, status, peak, change(pair.peak_change_percent), volume, tlg, *places])
    return table(head, rows, [0.5, 1.8, 1.3, 1.4, 0.8, 1.4, 1.5, 1.5, 1.5])
