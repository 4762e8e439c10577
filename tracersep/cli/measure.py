"""`tracersep measure`."""

import argparse

from tracersep.cli.options import OUTPUT, add_options, output_folder
from tracersep.cli.scan import (
    CONSENSUS,
    CONTOUR_HELP,
    READING,
    add_scan_argument,
    measure_headings,
    print_agreement,
    print_input,
)
from tracersep.cli.terminal import print_records, summary
from tracersep.io.inputs.files import Options
from tracersep.workflows.pet import MeasureRequest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    parser.add_argument("contours", metavar="CONTOUR", nargs="+", help=CONTOUR_HELP)
    add_options(parser, {"comparison": (CONSENSUS,), "reading the scan": READING, "output": OUTPUT})


def run(options: Options) -> None:
    folder = output_folder(options, "measure", options["scan"])
    with summary("Measuring", MeasureRequest.from_options(options), folder, options) as (_, stored):
        print_records(stored["contours"], {"name": "Contour", "side": "Side", **measure_headings(stored["units"])})
        print_agreement(stored)
        print_input(stored)
