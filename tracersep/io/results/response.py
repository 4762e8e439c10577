"""The result folder of `response`."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tracersep.io.inputs.response import check_sources, scanner_of
from tracersep.io.results.folder import check_folder, withdraw
from tracersep.io.results.output import DEFAULTS, OutputOptions, output
from tracersep.io.results.pet import PetAnalysis, region_values
from tracersep.io.results.text import Row, write_csv
from tracersep.pet import PreparedScan
from tracersep.pet.response import TIMEPOINTS, Correction, Pair, Response, Timepoint, assess_response
from tracersep.pet.response.registration import Registration
from tracersep.progress import Progress, part, silent
from tracersep.source import Source

_FINDING = ("peak", "volume_ml", "tlg", "centre_ras")


@dataclass(frozen=True, eq=False)
class ResponseAnalysis:
    """Two scans with their lesions, and the response between them.

    Attributes
    ----------
    corrections, allow_incomparable
        What the user asked, for the record.
    notes
        Warnings about the pair of scans, beside the response's own.
    """

    baseline: PetAnalysis
    followup: PetAnalysis
    response: Response
    corrections: tuple[Correction, ...] = ()
    allow_incomparable: bool = False
    interval_days: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        scans: Sequence[tuple[PetAnalysis, bool]],
        corrections: tuple[Correction, ...],
        allow_incomparable: bool,
        registration: Registration | None = None,
        progress: Progress = silent,
    ) -> "ResponseAnalysis":
        """Compare the baseline and the follow-up, each given with whether its lesions were reviewed."""
        notes, interval_days = check_sources([each.source for each, _ in scans], allow_mismatch=True)
        before, after = (_timepoint(*each) for each in scans)
        response = assess_response(
            before,
            after,
            corrections,
            allow_incomparable=allow_incomparable,
            registration=registration,
            progress=progress,
        )
        if response.registration.correlation > 0.9999:
            notes.append("The two scans look identical. Check that the same one was not given twice.")
        first, second = (
            replace(analysis, result=getattr(response, key).result, regions=regions)
            for (analysis, _), key, regions in zip(scans, TIMEPOINTS, response.references, strict=True)
        )
        return cls(first, second, response, corrections, allow_incomparable, interval_days, tuple(notes))

    @property
    def warnings(self) -> tuple[str, ...]:
        """Failed checks first, and each scan's own warnings last."""
        first, second = map(self._own_warnings, TIMEPOINTS)
        shared = [each for each in first if each in second]
        by_scan = {"Both scans": shared} | {
            name.capitalize(): [each for each in own if each not in shared]
            for name, own in zip(TIMEPOINTS.values(), (first, second), strict=True)
        }
        own = (f"{name}: {each}" for name, warnings in by_scan.items() for each in warnings)
        return (*self.response.warnings, *self.notes, *own)

    def _own_warnings(self, key: str) -> list[str]:
        """List a scan's warnings, in which a lesion goes by its pair's number."""
        analysis = getattr(self, key)
        names = {
            f"Lesion {label} ": f"Pair {pair.number} "
            for pair in self.response.pairs
            for label in getattr(pair, key).labels
        }
        warnings = (*analysis.source.warnings, *analysis.result.warnings)
        return [re.sub(r"^Lesion \d+ ", lambda found: names.get(found[0], found[0]), each) for each in warnings]

    def write(self, folder: Path, options: OutputOptions = DEFAULTS, progress: Progress = silent) -> tuple[str, ...]:
        """Write the result folder, with each scan's `pet` files in a folder of its own, and return any notes."""
        options, response = replace(options, dicom=False, margin_mm=None), self.response
        for each in (folder, *(folder / key for key in TIMEPOINTS)):
            check_folder(each, overwrite=options.overwrite)
        with output(folder, "response", self._source(), options, part(progress, 0, 0.5)) as out:
            out.warnings += self.warnings
            out.inputs = {key: out.described(getattr(self, key).source) for key in TIMEPOINTS} | {"path": None}
            out.content = self._content()
            write_csv(out.file("pairs.csv"), [_flat(row) for row in out.content["pairs"]], ["pair", "status", "site"])
            if options.report:
                from tracersep.report.response import write_response_report

                path = out.file("report.pdf")
                write_response_report(path, response, out.source, self.warnings, reviewed=options.reviewed)
            progress(0.5)
            withdraw(folder)  # an earlier result.json no longer describes the scans' folders
            is_settled = options.reviewed and not any(pair.doubt for pair in response.pairs)
            for key in TIMEPOINTS:
                reviewed = is_settled or getattr(response, key).reviewed
                notes = getattr(self, key).write(folder / key, replace(options, report=False, reviewed=reviewed))
                out.staging.notes += [f"In {key}: {note}" for note in notes]
            out.progress = silent  # too late to cancel
        return tuple(out.staging.notes)

    def _source(self) -> Source:
        first, second = self.baseline.source.patient, self.followup.source.patient
        patient = first or second
        if first and second:
            both = zip(asdict(first).items(), asdict(second).values(), strict=True)
            patient = replace(
                first, **{key: " and ".join(dict.fromkeys(filter(None, [one, other]))) for (key, one), other in both}
            )
        return Source(self.baseline.source.path, patient)

    def _content(self) -> Row:
        response, verdict = self.response, self.response.verdict
        asked = {"corrections": self.corrections, "allow_incomparable": self.allow_incomparable}
        scans = {
            key: {
                "target": getattr(verdict, f"{key}_target"),
                "peak": getattr(verdict, f"{key}_peak"),
                "reviewed": getattr(response, key).reviewed,
                "totals": getattr(response, key).result.totals,
                "reference_regions": region_values(regions),
            }
            for key, regions in zip(TIMEPOINTS, response.references, strict=True)
        }
        return {
            "parameters": asdict(response.baseline.result.parameters) | asked,
            "comparable": not response.failures,
            "checks": response.checks,
            "category": response.category,
            "reason": verdict.reason,
            "summary": response.summary,
            "units": response.baseline.scan.units,
            "peak_change_percent": response.peak_change_percent,
            "volume_change_percent": response.volume_change_percent,
            "tlg_change_percent": response.tlg_change_percent,
            "reference": response.organ,
            "measurable_from": response.threshold,
            "interval_days": self.interval_days,
            **scans,
            "pairs": [_pair(pair) for pair in response.pairs],
            "not_counted": [
                {"scan": key, "site": each.site, "peak": each.measures.peak, "centre_ras": each.measures.centre_ras}
                for key, each in response.not_counted
            ],
        }


def _timepoint(analysis: PetAnalysis, reviewed: bool) -> Timepoint:
    values = (analysis.source.details.get(key) for key in ("uptake_min", "dose_mbq"))
    uptake_min, dose_mbq = (None if value is None else float(value) for value in values)
    liver, aorta = (tuple(each) if each else None for each in (analysis.liver_ras, analysis.aorta_ras))
    prepared = analysis.prepared or PreparedScan(analysis.scan, analysis.ct)
    facts = uptake_min, dose_mbq, scanner_of(analysis.source)
    return Timepoint(analysis.scan, analysis.result, reviewed, liver, aorta, *facts, prepared)


def _pair(pair: Pair) -> Row:
    findings = {
        key: {"lesions": finding.labels} | {name: getattr(finding, name) for name in _FINDING}
        for key, finding in zip(TIMEPOINTS, (pair.baseline, pair.followup), strict=True)
    }
    outcome = {"peak_change_percent": pair.peak_change_percent, "by_hand": pair.by_hand, "doubt": pair.doubt or None}
    return {"pair": pair.number, "status": pair.status, "site": pair.site, **findings, **outcome}


def _flat(pair: Row) -> Row:
    """Give each scan's values columns of their own."""
    row = {name: value for name, value in pair.items() if name not in TIMEPOINTS}
    for key in TIMEPOINTS:
        row[f"{key}_lesions"] = " ".join(map(str, pair[key]["lesions"]))
        row |= {f"{key}_{name}": pair[key][name] for name in _FINDING}
    return row
