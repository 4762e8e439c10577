"""What `factors` and `renal` share: the options for reading a dynamic study."""

import argparse

from tracersep.cli.options import ALLOW_MISMATCH, NUCLIDE, SERIES, UNITS, Option, number, path

READING = (
    Option("--view", "VIEW", "posterior or anterior; for two detectors, both in order: anterior,posterior"),
    Option("--frame-times", "LIST", "the frames' lengths in seconds: 10, or in phases, 30x2,114x10"),
    Option("--pixel-mm", "MM", "the side of a pixel, if the file does not say", number),
    Option("--second-view", "FILE", "the other detector's view, where it is a file of its own", path),
    Option("--continued-in", "FILE", "a second series that goes on from this one, on the same clock", path),
    Option("--energy-window", "NUMBER", "the energy window to read, where there are several", int),
    SERIES,
    NUCLIDE,
    UNITS,
    ALLOW_MISMATCH,
)
READING_TITLE = "reading the study (a NIfTI or NRRD stack needs its frame times)"


def add_study_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "study", metavar="STUDY", help="a multi-frame NM file, a DICOM folder, or a NIfTI or NRRD stack"
    )
