"""`tracersep response`."""

import argparse
from dataclasses import replace

from tracersep.cli import pet
from tracersep.cli.options import OUTPUT, Option, add_options, number, output_folder, path
from tracersep.cli.scan import READING
from tracersep.cli.streams import say
from tracersep.cli.terminal import print_table, shown, summary
from tracersep.io.inputs.files import Options
from tracersep.pet.response import TIMEPOINTS
from tracersep.report.numbers import change
from tracersep.report.wording import pair_place
from tracersep.workflows.response import ResponseRequest

_RESULT = Option("--result", "DIR", "start from the lesions in this result folder of 'pet'", path)
_OF_PET = {option.name: option for option in (*READING, *pet.SEARCH, *pet.DECISIONS, *pet.REGIONS, *pet.CT)}
_OWN = ("point", "accept", "reject", "liver", "aorta", "series", "ct", "units", "weight_kg", "dose_mbq", "uptake_min")

BOTH = (*(option for option in READING if option.name != "sul"), _OF_PET["no_ct"])
EACH = {
    key: tuple(
        replace(option, flag=f"--{key}-{option.flag[2:]}", key=f"{key}_{option.setting}", prefix="")
        for option in (_RESULT, *(_OF_PET[name] for name in _OWN))
    )
    for key in TIMEPOINTS
}
PAIRS = (
    Option(
        "--pair",
        "R A S R A S",
        "this focus of the baseline is that one of the follow-up",
        number,
        repeats=True,
        prefix="lesion_",
    ),
    Option("--vanished", "R A S", "this lesion of the baseline has gone", number, repeats=True, prefix="lesion_"),
    Option("--new", "R A S", "this focus of the follow-up is a new lesion", number, repeats=True, prefix="lesion_"),
)
ALLOW_INCOMPARABLE = Option("--allow-incomparable", "", "give a category although a comparability check bars one")
METHOD = replace(pet.METHOD, help="how lesions are outlined, as for 'pet'")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", metavar="BASELINE", help="the earlier scan, or a result folder of 'pet' for it")
    parser.add_argument("followup", metavar="FOLLOWUP", help="the later one")
    groups = {
        "both scans, which are converted to SUL": (*BOTH, METHOD, ALLOW_INCOMPARABLE),
        **{f"the {name} alone": EACH[key] for key, name in TIMEPOINTS.items()},
        "correcting pairs, in RAS millimetres: each may be repeated": PAIRS,
        "output": OUTPUT,
    }
    add_options(parser, groups)


def run(options: Options) -> None:
    folder = output_folder(options, "response", options["followup"])
    with summary("Response", ResponseRequest.from_options(options), folder, options) as (analysis, stored):
        for failure in analysis.response.failures:
            say(failure)
            stored["warnings"].remove(failure)
        say(stored["summary"])
        changes = (change(stored[f"{key}_change_percent"]) for key in ("peak", "volume", "tlg"))
        say("Target's SULpeak {}, total volume {}, TLG {}.".format(*changes))
        rows = [
            [
                str(pair["pair"]),
                pair_place(analysis.response, found) or "-",
                pair["status"] + ", in doubt" * bool(pair["doubt"]),
                " to ".join(shown(pair[key]["peak"], 2) for key in TIMEPOINTS),
                change(pair["peak_change_percent"]),
                *(" ".join(f"{mm:z.0f}" for mm in pair[key]["centre_ras"]) for key in TIMEPOINTS),
            ]
            for pair, found in zip(stored["pairs"], analysis.response.pairs, strict=True)
        ]
        print_table(["Pair", "Site", "Status", "SULpeak", "Change", "Baseline R A S", "Follow-up R A S"], rows)
