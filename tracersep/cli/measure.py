"""`tracersep measure`."""

import argparse

from tracersep.cli.options import OUTPUT, add_options, checked_output
from tracersep.cli.scan import CONSENSUS, CONTOUR_HELP, READING, add_scan_argument, print_measures, read_readers
from tracersep.cli.terminal import progress_bar, summary
from tracersep.io.results.pet import write_measure_results
from tracersep.progress import part
from tracersep.workflows.pet import read_scan
from tracersep.workflows.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    parser.add_argument("contours", metavar="CONTOUR", nargs="+", help=CONTOUR_HELP)
    add_options(parser, {"comparison": (CONSENSUS,), "reading the scan": READING, "output": OUTPUT})


def run(settings: Settings) -> None:
    folder, options = checked_output(settings, "measure", settings["scan"])
    with progress_bar("Measuring") as progress:
        scan, source = read_scan(settings, part(progress, 0, 0.7))
        contours, readers = read_readers(settings["contours"], scan, source, settings)
        write_measure_results(folder, scan, contours, readers, source, options=options)
    with summary(folder) as stored:
        print_measures(stored, stored["contours"], "name")
