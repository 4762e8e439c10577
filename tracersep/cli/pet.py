"""`tracersep pet`."""

import argparse

from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, checked_output, number, path
from tracersep.cli.scan import CONSENSUS, CONTOUR_HELP, READING, add_scan_argument, print_measures, read_readers
from tracersep.cli.terminal import progress_bar, shown, summary
from tracersep.io.limits import existing
from tracersep.io.results.pet import write_pet_results
from tracersep.pet import METHODS, PetParameters, delineate
from tracersep.progress import part
from tracersep.workflows.pet import method_parameters, read_scan, read_search
from tracersep.workflows.settings import Settings, about, chosen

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
    Option("--order", "D", f"the order of the mapping (default: {PetParameters.order})", int),
    Option("--components", "M", f"their number (default: {PetParameters.component_count})", int, key="component_count"),
    Option("--alpha", "ALPHA", f"predictability against entropy (default: {PetParameters.alpha})", number),
    Option("--no-core", "", "leave a necrotic core out of the outline", key="include_core", constant=False),
)
REFERENCE = Option("--reference", "CONTOUR", f"a reader's contour; may be repeated. {CONTOUR_HELP}", repeats=True)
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


def run(settings: Settings) -> None:
    folder, options = checked_output(settings, "pet", settings["scan"])
    methods, ct = method_parameters(settings), None
    if "ct" in settings:
        with about("CT", settings["ct"]) as given:
            ct = existing(given)
    with progress_bar("PET") as progress:
        scan, source = read_scan(settings, part(progress, 0, 0.3))
        search = read_search(settings, scan, source)
        _, readers = read_readers(settings.get("reference", []), scan, source, settings)
        outlining = part(progress, 0.3, 0.9)
        result, *others = (
            delineate(
                scan, method, **search, progress=part(outlining, index / len(methods), (index + 1) / len(methods))
            )
            for index, method in enumerate(methods)
        )
        write_pet_results(
            folder,
            scan,
            result,
            source,
            references=readers,
            others=others,
            given=chosen(settings, "points", "box"),
            ct=ct,
            options=options,
            progress=part(progress, 0.9, 1),
        )
    with summary(folder) as stored:
        print(stored["summary"])
        print_measures(stored, stored["lesions"], "label")
        for method, totals in stored["other_methods"].items():
            print(f"By {method}: {totals['count']} accepted, {shown(totals['volume_ml'])} mL.")
        for candidate in stored["candidates"]:
            point = " ".join(shown(mm) for mm in candidate["seed_ras"])
            print(f"{candidate['status'].capitalize()}, at --point {point}: {candidate['reason']}")
