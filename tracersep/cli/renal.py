"""`tracersep renal`."""

import argparse
import re

from tracersep.cli.factors import MOTION
from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, number, output_folder, path
from tracersep.cli.streams import say
from tracersep.cli.study import READING, READING_TITLE, add_study_argument
from tracersep.cli.terminal import print_table, shown, summary
from tracersep.factors import MODELS
from tracersep.io.inputs.files import Options
from tracersep.renal import FACTOR_NAMES, REGION_NAMES, SPLIT_LABELS, RenalResult
from tracersep.workflows.renal import RenalRequest


def _region_name(text: str) -> str:
    return REGION_NAMES[REGION_NAMES.index(re.sub("[-_]", " ", text.lower()))]


def _factor_number(text: str) -> str:
    if int(text) < 1:
        raise ValueError(text)
    return str(int(text))


_REGIONS = ", ".join(name.replace(" ", "-") for name in REGION_NAMES)
_CORNERS = "ROW COLUMN ROW COLUMN"

ANALYSIS = (
    Option("--model", "NAME", f"{', '.join(MODELS)} alone (default: the joint model)", choices=MODELS),
    Option("--furosemide-s", "SECONDS", "when furosemide was given; negative if before the study", number),
    Option("--post-void", "FILE", "an image or series taken after voiding", path),
    Option("--post-void-start-s", "SECONDS", "when that began, if its header does not say", number),
    Option("--post-void-frame-times", "LIST", "how long its frames last, if its header does not say"),
    Option("--depths-mm", "LEFT RIGHT", "the kidneys' depths, to correct for attenuation", number),
    Option("--transplant", "", "the kidney is a graft (default: judged by the view and its place)"),
    Option("--no-transplant", "", "the kidneys are the patient's own", key="transplant", constant=False),
    MOTION,
)
CORRECTIONS = (
    Option("--uptake-window-s", "START END", "the uptake phase", number),
    Option("--left-box", _CORNERS, "two opposite corners round the left kidney, in pixels from 0", int),
    Option("--right-box", _CORNERS, "the same for the right", int),
    Option("--roi", "NAME=MASK", f"NAME is one of {_REGIONS}", path, key="regions", names=_region_name),
    Option(
        "--factor-name",
        "NUMBER=NAME",
        f"NUMBER counts from 1, and NAME is one of {', '.join(FACTOR_NAMES)}",
        choices=FACTOR_NAMES,
        key="factor_names",
        names=_factor_number,
    ),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_study_argument(parser)
    groups = {
        "analysis (times count from the start of the study)": ANALYSIS,
        "in place of what is found automatically": CORRECTIONS,
        READING_TITLE: READING,
        "output": (*OUTPUT, DICOM),
    }
    add_options(parser, groups)


def run(options: Options) -> None:
    folder = output_folder(options, "renal", options["study"])
    with summary("Renogram", RenalRequest.from_options(options), folder, options) as (analysis, _):
        _print_renogram(analysis.result)


def _print_renogram(result: RenalResult) -> None:
    say("\n".join(filter(None, [result.summary, result.drainage])))
    splits = [f"{SPLIT_LABELS[name]} {shown(left)}%" for name, left in result.splits.items() if left is not None]
    kidneys = {side: kidney for side, kidney in result.kidneys.items() if kidney}
    rows = [[measure.heading, *map(measure.text, kidneys.values())] for measure in result.measures]
    print_table(["", *map(str.capitalize, kidneys)], rows if kidneys else [])
    if splits:
        say(f"Left share by method: {', '.join(splits)}.")
    if result.depth_note:
        say(result.depth_note)
