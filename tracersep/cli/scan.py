"""What `pet` and `measure` share: the options for reading a scan and contours, and the tables that they print."""

import argparse

from tracersep.cli.options import ALLOW_MISMATCH, NUCLIDE, SERIES, UNITS, Option, number
from tracersep.cli.streams import say
from tracersep.cli.terminal import print_records
from tracersep.io.results.text import Row
from tracersep.report.wording import describe_input, uptake_heading
from tracersep.volume import UNKNOWN_UNITS

READING = (
    SERIES,
    UNITS,
    Option("--weight-kg", "KG", "the patient's weight; this and those below replace the header's values", number),
    Option("--dose-mbq", "MBQ", "the activity injected, at the time of injection", number),
    Option("--uptake-min", "MINUTES", "from injection to the start of the scan", number),
    NUCLIDE,
    Option("--sul", "", "normalise by lean body mass, which needs the height and sex"),
    Option("--height-cm", "CM", "the patient's height", number),
    Option("--sex", "M|F", "the patient's sex"),
    Option("--voxel-mm", "I J K", "the voxel's size along the file's three axes, where the file lacks it", number),
    Option(
        "--orientation",
        "LETTERS",
        "where those axes point in the patient, such as LPS, if the file does not say",
        prefix="scan_",
    ),
    ALLOW_MISMATCH,
)
CONSENSUS = Option("--consensus", "", "add the contour that more than half of the readers agree on")
CONTOUR_HELP = "NIfTI, NRRD, DICOM SEG or RTSTRUCT, on any grid; FILE::NAME takes one segment"


def add_scan_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scan", metavar="SCAN", help="a NIfTI or NRRD file, or a DICOM folder as exported")


def measure_headings(units: str) -> dict[str, str]:
    uptake = {
        key: key.capitalize() if units == UNKNOWN_UNITS else uptake_heading(key, units)
        for key in ("max", "mean", "peak")
    }
    return {"volume_ml": "mL", **uptake, "tlg": "TLG"}


def print_agreement(stored: Row) -> None:
    if stored["agreement"]:
        say("\nAgreement:")
    outlines = {"test": "Outline", "reference": "Against", "dice": "Dice", "surface_95_mm": "95% distance (mm)"}
    found = {f"lesions_{word}": word.capitalize() for word in ("found", "missed", "false")}
    print_records(stored["agreement"], outlines | {"volume_difference_ml": "Difference (mL)", **found})


def print_input(stored: Row) -> None:
    """Print how the units came about."""
    details = {key: value for key, value in stored["input"].items() if key not in ("path", "ct")}
    say(f"\n{describe_input(details)}" + " The CT was used." * bool(stored["input"].get("ct")))
