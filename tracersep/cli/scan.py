"""What `pet` and `measure` share: the options for reading a scan and contours, and the tables that they print."""

import argparse
from collections.abc import Mapping, Sequence

from tracersep.cli.options import ALLOW_MISMATCH, NUCLIDE, SERIES, UNITS, Option, number
from tracersep.cli.streams import say
from tracersep.cli.terminal import print_records, shown
from tracersep.io.results.text import Row
from tracersep.report.numbers import unit_label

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


def print_measures(result: Row, records: Sequence[Row], names: Mapping[str, str]) -> None:
    """Print the lesions or contours, under these first headings, and then their agreement."""
    units = unit_label(result["units"])
    uptake = {key: f"{key} ({units})" for key in ("max", "mean", "peak")}
    print_records(records, {**names, "side": "side", "volume_ml": "volume (mL)", **uptake})
    agreement = {"test": "outline", "reference": "against", "dice": "Dice", "surface_95_mm": "95% distance (mm)"}
    found = {f"lesions_{word}": word for word in ("found", "missed", "false")}
    print_records(result["agreement"], agreement | {"volume_difference_ml": "difference (mL)", **found})


def print_input(result: Row) -> None:
    """Print how the units came about."""
    facts = {key: value for key, value in result["input"].items() if key not in ("path", "ct") and value is not None}
    used = [f"{key} = {shown(value)}" for key, value in facts.items()] + ["its CT"] * bool(result["input"].get("ct"))
    if used:
        say(f"Read with: {'; '.join(used)}")
