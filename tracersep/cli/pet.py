"""`tracersep pet`."""

import argparse

from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, number, output_folder, path
from tracersep.cli.scan import CONSENSUS, CONTOUR_HELP, READING, add_scan_argument, print_input, print_measures
from tracersep.cli.streams import say
from tracersep.cli.terminal import print_records, shown, summary
from tracersep.io.inputs.files import Options
from tracersep.io.results.text import Row
from tracersep.pet import METHODS, NOT_ASSESSED, REJECTED, TAGS, PetParameters, PetResult
from tracersep.pet.candidates import SEARCHES
from tracersep.report.numbers import unit_label
from tracersep.workflows.pet import PetRequest

_LESION_HEADINGS = {"label": "lesion", "site": "site", "tag": "tag", "place": "R A S"}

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
    Option("--order", "D", f"the order of the mapping (default: {PetParameters.order})", int, prefix="tnnmu_"),
    Option(
        "--components",
        "M",
        f"their number (default: {PetParameters.component_count})",
        int,
        key="component_count",
        prefix="tnnmu_",
    ),
    Option(
        "--alpha", "ALPHA", f"predictability against entropy (default: {PetParameters.alpha})", number, prefix="tnnmu_"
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
        say(stored["summary"])
        print_measures(stored, [_with_place(row) for row in stored["lesions"]], _LESION_HEADINGS)
        for tag, totals in stored["totals_by_tag"].items():
            say(f"{tag.capitalize()}: {totals['count']}, {shown(totals['volume_ml'])} mL, TLG {shown(totals['tlg'])}.")
        for method, totals in stored["other_methods"].items():
            say(f"By {method}: {totals['count']} accepted, {shown(totals['volume_ml'])} mL.")
        _print_candidates(analysis.result, stored)
        print_input(stored)


def _print_candidates(result: PetResult, stored: Row) -> None:
    """List the suspicious foci, and only count the others."""
    suspicious = [_with_place(row) for row in stored["candidates"] if row["status"] == NOT_ASSESSED]
    if suspicious:
        say("Suspicious, and not counted (--accept R A S counts one):")
        uptake = {"volume_ml": "volume (mL)", "max": f"max ({unit_label(stored['units'])})"}
        print_records(suspicious, {"label": "focus", "site": "site", "place": "R A S", **uptake})
    normal = dict.fromkeys(lesion.site for lesion in result.lesions if lesion.is_normal)
    rejected = sum(each.status == REJECTED and not each.is_normal for each in result.lesions)
    rest = [f"Normal uptake: {', '.join(normal)}."] * bool(normal) + [f"Rejected foci: {rejected}."] * bool(rejected)
    if rest:
        say(f"{' '.join(rest)} See candidates.csv.")


def _with_place(lesion: Row) -> Row:
    return lesion | {"place": " ".join(f"{mm:z.0f}" for mm in lesion["seed_ras"])}
