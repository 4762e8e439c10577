"""What `pet` and `measure` share: the options for reading a scan and contours, and the tables that they print."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tracersep.agreement import consensus
from tracersep.cli.options import ALLOW_MISMATCH, NUCLIDE, SERIES, UNITS, Option, number
from tracersep.cli.terminal import print_records, shown
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.io.images import stem
from tracersep.io.results.text import Row
from tracersep.report.numbers import unit_label
from tracersep.source import Source
from tracersep.volume import Volume
from tracersep.workflows.contours import opinions, read_segments
from tracersep.workflows.settings import Settings, split_segments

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
    ALLOW_MISMATCH,
)
CONSENSUS = Option("--consensus", "", "add the contour that more than half of the readers agree on")
CONTOUR_HELP = "NIfTI, NRRD, DICOM SEG or RTSTRUCT, on any grid; FILE::NAME takes one segment"


def add_scan_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scan", metavar="SCAN", help="a NIfTI or NRRD file, or a DICOM folder as exported")


def read_readers(
    texts: Sequence[str], scan: Volume, source: Source, settings: Settings
) -> tuple[list[Contour], list[Contour]]:
    """Every segment of these files, and the outlines to compare: see `opinions`."""
    files = [read_segments("contour", text, scan, source, settings) for text in texts]
    uses = Counter(segment.name for segments in files for segment in segments)
    everything, readers = [], []
    for text, segments in zip(texts, files, strict=True):
        place = _distinct_part(text, texts)
        named = [replace(each, name=f"{place}/{each.name}") if uses[each.name] > 1 else each for each in segments]
        everything += named
        readers += opinions(f"{place} (joined)", text, named, scan)
    if settings.get("consensus"):
        if len(readers) < 2:
            raise InputError("A consensus takes at least two readers' contours. Give more, or leave out --consensus.")
        readers.append(consensus(readers, scan))
    return everything, readers


def _distinct_part(text: str, texts: Sequence[str]) -> str:
    """The file's name, or its folder's where another file has the same."""
    file = Path(split_segments(text)[0])
    namesakes = sum(Path(split_segments(other)[0]).name == file.name for other in texts)
    return file.resolve().parent.name if namesakes > 1 else stem(file)


def print_measures(result: Row, records: Sequence[Row], name_key: str) -> None:
    """The lesions or contours, then their agreement, then how the units came about."""
    units = unit_label(result["units"])
    uptake = {key: f"{key} ({units})" for key in ("max", "mean", "peak")}
    print_records(records, {name_key: name_key, "side": "side", "volume_ml": "volume (mL)", **uptake})
    agreement = {"test": "outline", "reference": "against", "dice": "Dice", "surface_95_mm": "95% distance (mm)"}
    print_records(result["agreement"], agreement | {"volume_difference_ml": "difference (mL)"})
    used = [f"{key} = {shown(value)}" for key, value in result["input"].items() if key != "path" and value is not None]
    if used:
        print(f"Read with: {'; '.join(used)}")
