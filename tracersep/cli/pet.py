"""`tracersep pet`."""

import argparse

from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, number, output_folder, path
from tracersep.cli.scan import CONSENSUS, CONTOUR_HELP, READING, add_scan_argument, print_measures
from tracersep.cli.streams import say
from tracersep.cli.terminal import shown, summary
from tracersep.errors import InputError
from tracersep.io.inputs.files import Options
from tracersep.pet import METHODS, PetParameters
from tracersep.workflows.pet import PetRequest

SEARCH = (
    Option("--point", "R A S", "the lesion at this point; may be repeated", number, key="points", repeats=True),
    Option("--box", "R A S R A S", "the lesions in the box with these opposite corners", number),
    Option("--region", "MASK", "the lesions in this mask, such as a lung segmentation", path),
)
METHOD = Option(
    "--method",
    "NAME",
    f"{', '.join(METHODS)}; repeat it to compare others with the first (default: {PetParameters.method})",
    choices=METHODS,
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
CT = Option("--ct", "DIR", "with --dicom, cite this CT series, in the same frame of reference, instead of the PET")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    groups = {
        "where to look (default: the lungs), in RAS millimetres as Slicer shows them": SEARCH,
        "method": (METHOD, *TNNMU),
        "comparison": (REFERENCE, CONSENSUS),
        "reading the scan": READING,
        "output": (*OUTPUT, DICOM, CT),
    }
    add_options(parser, groups)


def run(options: Options) -> None:
    if "ct" in options and not options.get("dicom"):
        raise InputError("--ct chooses the images that DICOM exports cite. Add --dicom.")
    folder = output_folder(options, "pet", options["scan"])
    with summary("PET", PetRequest.from_options(options), folder, options) as (_, stored):
        say(stored["summary"])
        print_measures(stored, stored["lesions"], "label")
        for method, totals in stored["other_methods"].items():
            say(f"By {method}: {totals['count']} accepted, {shown(totals['volume_ml'])} mL.")
        for candidate in stored["candidates"]:
            point = " ".join(shown(mm) for mm in candidate["seed_ras"])
            say(f"{candidate['status'].capitalize()}, at --point {point}: {candidate['reason']}")
