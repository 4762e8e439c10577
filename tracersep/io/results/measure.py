"""The result folder of `measure`, and the tables that `pet` shares with it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from tracersep.agreement import Agreement, compare_and_match
from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.io.images import write_segmentation
from tracersep.io.results.output import DEFAULTS, Output, OutputOptions, output
from tracersep.io.results.text import Row, write_csv
from tracersep.pet import Measures, measure
from tracersep.progress import Progress, silent
from tracersep.source import Source
from tracersep.volume import Volume


@dataclass(frozen=True, eq=False)
class Measurement:
    """Contours on a scan. All are measured, and each pair of `readers` is compared."""

    scan: Volume
    source: Source
    contours: tuple[Contour, ...]
    readers: tuple[Contour, ...]

    def write(self, folder: Path, options: OutputOptions = DEFAULTS, progress: Progress = silent) -> tuple[str, ...]:
        """Write the result folder, and return notes on any files that were spared."""
        scan = self.scan
        with output(folder, "measure", self.source, options, progress) as out:
            everything = list(dict.fromkeys([*self.contours, *self.readers]))
            named = dict(zip(everything, out.named(everything, "contour"), strict=True))
            measured = _measure_each(out, scan, list(named.values()))
            contours, measures, pairs = list(measured), list(measured.values()), measured.items()
            out.warnings += [f"{contour.name} {reason}." for contour, each in pairs for reason in each.warnings]
            out.content = {
                "parameters": {},
                "units": scan.units,
                "contours": [{"name": contour.name, **asdict(each)} for contour, each in pairs],
            }
            write_measures(out.file("contours.csv"), out.content["contours"], "name", scan.units)
            agreement = write_agreement(
                out, (), [named[each] for each in self.readers if named[each] in measured], scan
            )
            write_segmentation(contours, scan, out.file("contours.seg.nrrd"))
            if options.report:
                from tracersep.report.pet import write_measure_report

                path = out.file("report.pdf")
                write_measure_report(path, scan, contours, measures, agreement, out.source, reviewed=options.reviewed)
        return tuple(out.staging.notes)


def _measure_each(out: Output, scan: Volume, contours: Sequence[Contour]) -> dict[Contour, Measures]:
    """Measure the contours. One too small to hold a voxel's centre is left out with a warning, unless all are."""
    measured = {}
    for contour in contours:
        try:
            measured[contour] = measure(scan, contour.mask)
        except InputError:
            if contour is contours[-1] and not measured:
                raise
            out.warnings.append(f"{contour.name} is not measured: it holds the centre of no voxel that was scanned.")
    return measured


def write_measures(path: Path, rows: Sequence[Row], name_column: str, units: str) -> None:
    columns = [name_column, "units", *(field.name for field in fields(Measures))]
    write_csv(path, [{**row, "units": units} for row in rows], columns)


def write_agreement(
    out: Output, methods: Sequence[Contour], readers: Sequence[Contour], scan: Volume
) -> tuple[Agreement, ...]:
    """Compare the contours, whole and lesion by lesion, into result.json and a table each."""
    agreement, matches = compare_and_match(methods, readers, scan)
    out.content |= {"agreement": agreement, "lesion_agreement": matches}
    if agreement:
        write_csv(out.file("agreement.csv"), [asdict(each) for each in agreement])
        write_csv(out.file("lesion_agreement.csv"), [asdict(each) for each in matches])
    return agreement
