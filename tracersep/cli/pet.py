"""`tracersep pet`."""

import argparse
from collections.abc import Mapping, Sequence

from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, number, output_folder, path
from tracersep.cli.remedies import with_options
from tracersep.cli.scan import (
    CONSENSUS,
    CONTOUR_HELP,
    READING,
    add_scan_argument,
    measure_headings,
    print_agreement,
    print_input,
)
from tracersep.cli.streams import say
from tracersep.cli.terminal import print_records, shown, summary
from tracersep.io.inputs.files import Options
from tracersep.io.results.text import Row
from tracersep.pet import METHODS, NOT_ASSESSED, REJECTED, TAGS, PetParameters, PetResult
from tracersep.pet.candidates import SEARCHES
from tracersep.report.wording import place_name
from tracersep.workflows.pet import PetRequest

SEARCH = (
    Option(
        "--search",
        "WHERE",
        "lungs (the default), or body to accept nodes and metastases too",
        str.lower,
        choices=SEARCHES,
    ),
    Option("--point", "R A S", "the lesion at this point; may be repeated", number, key="points", repeats=True),
    Option("--box", "R A S R A S", "the lesions in the box with these opposite corners", number),
    Option("--region", "MASK", "the lesions in this mask, such as a lung segmentation", path),
)
METHOD = Option(
    "--method",
    "NAME",
    f"{', '.join(METHODS)}, or any other threshold, such as th41 or suv3; repeat it to compare others with the first "
    f"(default: {METHODS[0]})",
    str.lower,
    key="methods",
    repeats=True,
)
TNNMU = (
    Option("--tau", "TAU", f"the threshold; lower gives a larger outline (default: {PetParameters.tau})", number),
    Option("--order", "D", f"TNNMU's mapping order (default: {PetParameters.order})", int, prefix="tnnmu_"),
    Option(
        "--components",
        "M",
        f"TNNMU's number of components (default: {PetParameters.component_count})",
        int,
        key="component_count",
        prefix="tnnmu_",
    ),
    Option(
        "--alpha",
        "ALPHA",
        f"TNNMU's weight of predictability against entropy (default: {PetParameters.alpha})",
        number,
        prefix="tnnmu_",
    ),
    Option("--no-core", "", "leave a necrotic core out of the outline", key="include_core", constant=False),
)
REFERENCE = Option(
    "--reference", "CONTOUR", f"a reader's contour; may be repeated. {CONTOUR_HELP}", key="contours", repeats=True
)
MARGIN = Option("--margin-mm", "MM", "with --dicom, add each lesion with this margin to the RTSTRUCT", number)
CT = (
    Option(
        "--ct", "CT", "the CT, as DICOM or an image file (default: the export's own). DICOM exports then cite it", path
    ),
    Option("--no-ct", "", "use the PET alone", key="use_ct", constant=False),
)


def _number_or_tag(word: str) -> float | str:
    return word.lower() if word.isalpha() else number(word)


DECISIONS = (
    Option("--accept", "R A S", "count the focus listed here", number, repeats=True, prefix="lesion_"),
    Option("--reject", "R A S", "do not count the lesion here", number, repeats=True, prefix="lesion_"),
    Option(
        "--tag", "R A S TAG", f"count it as one of: {', '.join(TAGS)}", _number_or_tag, repeats=True, prefix="lesion_"
    ),
)
REGIONS = (
    Option("--liver", "R A S", "move the liver's 3 cm reference sphere here", number, prefix="centre_"),
    Option("--aorta", "R A S", "move the aorta's reference cylinder here", number, prefix="centre_"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    groups = {
        "where to look (default: the lungs), in RAS millimetres as Slicer shows them": SEARCH,
        "review: each may be repeated": DECISIONS,
        "reference regions": REGIONS,
        "method": (METHOD, *TNNMU),
        "comparison": (REFERENCE, CONSENSUS),
        "reading the scan": (*READING, *CT),
        "output": (*OUTPUT, DICOM, MARGIN),
    }
    add_options(parser, groups)


def run(options: Options) -> None:
    folder = output_folder(options, "pet", options["scan"])
    with summary("PET", PetRequest.from_options(options), folder, options) as (analysis, stored):
        say(with_options(stored["summary"]))
        measures = measure_headings(stored["units"])
        _print_foci(stored["lesions"], {"label": "Lesion", "site": "Site", "tag": "Tag", **measures})
        for tag, totals in stored["totals_by_tag"].items():
            if totals["count"] < len(stored["lesions"]):
                say(f"{tag.capitalize()}: {_totals(totals)}.")
        if len(stored["lesions"]) > 1:
            say(f"All: {_totals(stored['totals'])}.")
        for method, totals in stored["other_methods"].items():
            say(f"By {method}: {_totals(totals)}.")
        if suspicious := [row for row in stored["candidates"] if row["status"] == NOT_ASSESSED]:
            all_of_them = ", or --search body for all" * (stored["search"] == "lungs")
            say(f"\nSuspicious, and not counted. To count one, run again with --accept R A S{all_of_them}.")
            _print_foci(suspicious, {"label": "Focus", "site": "Site", "volume_ml": "mL", "max": measures["max"]})
        print_agreement(stored)
        print_input(stored)
        _print_rejected(analysis.result)


def _print_rejected(result: PetResult) -> None:
    """Count the rejected foci. Those in doubt stand apart from normal organs, since one of them may be a node."""
    rejected = [each for each in result.lesions if each.status == REJECTED]
    doubted = [each.measures.max for each in rejected if not each.is_normal]
    if doubted:
        hottest = f"{measure_headings(result.units)['max']} up to {shown(max(doubted), 2)}"
        say(f"Rejected foci to check: {len(doubted)}, with {hottest}.", end=" ")
    if rejected:
        say(f"Taken for normal uptake: {len(rejected) - len(doubted)}. See candidates.csv.")


def _totals(totals: Row) -> str:
    lesions = "1 lesion" if totals["count"] == 1 else f"{totals['count']} lesions"
    return f"{lesions}, {shown(totals['volume_ml'])} mL, TLG {shown(totals['tlg'])}"


def _print_foci(foci: Sequence[Row], headings: Mapping[str, str]) -> None:
    rows = [
        focus
        | {"site": place_name(focus["site"], focus["side"]), "at": "".join(f" {mm:z5.0f}" for mm in focus["seed_ras"])}
        for focus in foci
    ]
    print_records(rows, {**headings, "at": "     R     A     S"})
