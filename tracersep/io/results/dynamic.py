"""The result folders of `factors` and `renal`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tracersep.contour import Contour, resample_mask
from tracersep.errors import InputError, private
from tracersep.factors import FactorResult
from tracersep.io.images import write_segmentation, write_volume
from tracersep.io.results.masks import MASKS, write_masks
from tracersep.io.results.output import DEFAULTS, Output, OutputOptions, output
from tracersep.io.results.text import Row, write_csv
from tracersep.progress import Progress, silent
from tracersep.source import Source
from tracersep.study import DynamicStudy

if TYPE_CHECKING:
    from tracersep.renal import Kidney, RenalResult

PixelBox = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class FactorAnalysis:
    """A study, its factors, and the contours whose time-activity curves are wanted.

    `shifts_mm` is the motion that has been undone in `study`; None if none was looked for.
    """

    study: DynamicStudy
    source: Source
    result: FactorResult
    contours: tuple[Contour, ...] = ()
    shifts_mm: NDArray | None = None

    def write(self, folder: Path, options: OutputOptions = DEFAULTS, progress: Progress = silent) -> tuple[str, ...]:
        return write_factor_results(
            folder,
            self.study,
            self.result,
            self.source,
            contours=self.contours,
            shifts_mm=self.shifts_mm,
            options=options,
            progress=progress,
        )


@dataclass(frozen=True, eq=False)
class RenalAnalysis:
    """A study, its renogram, and what the user gave to `analyse`: only the regions, boxes and names that they set."""

    study: DynamicStudy
    source: Source
    result: "RenalResult"
    post_void: DynamicStudy | None
    regions: dict[str, NDArray]
    boxes: dict[str, PixelBox]
    factor_names: dict[int, str]

    def write(self, folder: Path, options: OutputOptions = DEFAULTS, progress: Progress = silent) -> tuple[str, ...]:
        return write_renal_results(
            folder,
            self.result,
            self.source,
            regions=self.regions,
            boxes=self.boxes,
            factor_names=self.factor_names,
            options=options,
            progress=progress,
        )


def renal_corrections(values: Mapping[str, Any]) -> tuple[dict[str, PixelBox], dict[int, str]]:
    """Return the boxes by side and the factors' names by index, from JSON values, in which factors count from 1."""
    boxes = {side: tuple(values[f"{side}_box"]) for side in ("left", "right") if f"{side}_box" in values}
    return boxes, {int(number) - 1: name for number, name in values.get("factor_names", {}).items()}


def write_factor_results(
    folder: Path,
    study: DynamicStudy,
    result: FactorResult,
    source: Source,
    *,
    contours: Sequence[Contour] = (),
    shifts_mm: NDArray | None = None,
    options: OutputOptions = DEFAULTS,
    progress: Progress = silent,
) -> tuple[str, ...]:
    """Write the factors, and the time-activity curve of each contour. Return notes on any files that were spared.

    Examples
    --------
    >>> from tracersep.factors import separate
    >>> from tracersep.phantoms.renal import RenalPatient, renal_phantom
    >>> study = renal_phantom(RenalPatient(matrix=64, phases=((40, 15.0),))).study
    >>> write_factor_results(Path("factors"), study, separate(study), Source(), options=OutputOptions(report=False))
    ()
    >>> Path("factors/curves.csv").exists()
    True
    """
    with output(folder, "factors", source, options, progress) as out:
        out.warnings += result.warnings
        out.content = {"parameters": result.parameters, **_write_factors(out, study, result)}
        out.content["largest_shift_mm"] = None if shifts_mm is None else _write_motion(out, study, shifts_mm)
        means, columns = contour_curves(study, out.named(contours, "contour"))
        if contours:
            write_columns(out.file("contour_curves.csv"), columns)
        if options.report:
            from tracersep.report.factors import write_factor_report

            path = out.file("report.pdf")
            write_factor_report(path, study, result, out.source, contour_curves=means, reviewed=options.reviewed)
    return tuple(out.staging.notes)


def write_renal_results(
    folder: Path,
    result: "RenalResult",
    source: Source,
    *,
    regions: Mapping[str, NDArray] | None = None,
    boxes: Mapping[str, Sequence[int]] | None = None,
    factor_names: Mapping[int, str] | None = None,
    options: OutputOptions = DEFAULTS,
    progress: Progress = silent,
) -> tuple[str, ...]:
    """Write the renogram, and return notes on any files that were spared.

    `regions`, `boxes` and `factor_names` are what the user gave to `analyse`, for the record.

    Examples
    --------
    >>> from tracersep.renal import analyse
    >>> from tracersep.phantoms.renal import RenalPatient, renal_phantom
    >>> study = renal_phantom(RenalPatient(matrix=64, phases=((40, 15.0),))).study
    >>> write_renal_results(Path("kidneys"), analyse(study), Source(), options=OutputOptions(report=False))
    ()
    >>> Path("kidneys/kidneys.csv").exists()
    True
    """
    study, regions = result.study, regions or {}
    kidneys = {side: kidney and _kidney_row(result, kidney) for side, kidney in result.kidneys.items()}
    with output(folder, "renal", source, options, progress) as out:
        out.warnings += result.warnings
        out.content = {
            "parameters": result.parameters,
            "given": {
                "regions": list(regions),
                "boxes": boxes or {},
                "factor_names": {index + 1: name for index, name in (factor_names or {}).items()},
            },
            "summary": result.summary,
            "left_percent": result.left_percent,
            "left_percent_interval": result.left_percent_interval,
            "splits": result.splits,
            "kidneys": kidneys,
            "transplant": result.transplant,
            "view": study.view,
            "arrival_s": result.arrival_s,
            "zero_s": result.zero_s,
            "uptake_window_s": result.uptake_window_s,
            "largest_shift_mm": _write_motion(out, study, result.shifts_mm),
            **_write_factors(out, study, result.factors, result.factor_names),
        }
        for row, side in zip(out.content["factors"], result.factor_sides, strict=True):
            row["side"] = side
        shown = result.regions | ({"unexplained": result.unexplained} if result.unexplained.any() else {})
        outlines = [Contour(name, study.volume(mask)) for name, mask in shown.items()]
        write_segmentation(outlines, study.volume(study.frames[0]), out.file("regions.seg.nrrd"))
        if regions:
            write_masks(out.file(MASKS), {name: study.volume(mask) for name, mask in regions.items()})
        write_csv(out.file("kidneys.csv"), [{"side": side, **row} for side, row in kidneys.items() if row], ["side"])
        write_columns(out.file("kidney_curves.csv"), _kidney_curves(result))
        if options.report:
            from tracersep.report.renal import write_renal_report

            write_renal_report(out.file("report.pdf"), result, out.source, reviewed=options.reviewed)
    return tuple(out.staging.notes)


def _kidney_row(result: "RenalResult", kidney: "Kidney") -> Row:
    """List a kidney's measures. A half-time is followed by how long the curve was seen not to halve, if it did not."""
    row = {}
    for measure in result.measures:
        row[measure.name] = getattr(kidney, measure.name)
        if measure.name.endswith("half_time_s"):
            row[measure.name.removesuffix("_s") + "_over_s"] = kidney.longer_than_s.get(measure.name)
    return row


def _write_motion(out: Output, study: DynamicStudy, shifts_mm: NDArray) -> float:
    """Write the patient's path, and return the largest shift."""
    down_mm, along_mm = shifts_mm.T
    write_columns(out.file("motion.csv"), {**_times(study), "down_rows_mm": down_mm, "along_columns_mm": along_mm})
    return float(np.hypot(down_mm, along_mm).max())


def _write_factors(out: Output, study: DynamicStudy, result: FactorResult, names: Sequence[str] = ()) -> Row:
    """Write the images, ROIs and curves, and return their part of result.json."""
    keys = [f"factor_{index + 1}" for index in range(len(result.curves))]
    for index, key in enumerate(keys):
        write_volume(study.volume(result.images[index]), out.file(f"{key}.nii.gz"))
        if result.rois is not None:
            write_volume(study.volume(result.rois[index]), out.file(f"{key}_roi_probability.nii.gz"))
    rois = [Contour(key, study.volume(mask)) for key, mask in zip(keys, result.masks, strict=True)]
    write_segmentation(rois, study.volume(result.residual), out.file("rois.seg.nrrd"))
    write_volume(study.volume(result.residual), out.file("residual.nii.gz"))

    curves = _times(study) | dict(zip(keys, result.curves, strict=True))
    if result.input_curve is not None and result.kernels is not None and result.lag_s is not None:
        curves["input"] = result.input_curve
        write_columns(out.file("kernels.csv"), {"lag_s": result.lag_s} | dict(zip(keys, result.kernels, strict=True)))
    write_columns(out.file("curves.csv"), curves)
    return {
        "units": result.units,
        "factors": [
            {
                "number": index + 1,
                "name": names[index] if names else None,
                "peak_s": result.time_s[curve.argmax()],
                "is_motion": index in result.motion_factors,
            }
            for index, curve in enumerate(result.curves)
        ],
        "converged": result.converged,
        "iterations": result.iterations,
        "explained_variance": result.explained_variance,
    }


def contour_curves(study: DynamicStudy, contours: Sequence[Contour]) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
    """Return each contour's mean rate in every frame, by name, and CSV columns of the times, means and sums."""
    seconds, units = (study.frame_duration_s, "counts/s") if study.units == "counts" else (1.0, study.units)
    means, columns = {}, _times(study)
    for contour in contours:
        values = study.frames[:, resample_mask(contour.mask, study.volume(study.frames[0]))]
        if not values.size:
            raise InputError(
                f"The contour {private(repr(contour.name))} covers no pixel of the study. Draw it larger, on the study."
            )
        means[contour.name] = np.nanmean(values, axis=1, dtype=float) / seconds
        columns[f"{contour.name} mean ({units})"] = means[contour.name]
        columns[f"{contour.name} sum ({units})"] = np.nansum(values, axis=1, dtype=float) / seconds
    return means, columns


def _kidney_curves(result: "RenalResult") -> dict[str, NDArray]:
    columns = {"time_s": result.time_s, "blood": result.blood_curve}
    for side, kidney in result.kidneys.items():
        if kidney:
            columns[f"{side}_kidney"] = kidney.curve
            for part in ("parenchyma", "pelvis", "background"):
                columns[f"{side}_{part}"] = getattr(kidney, f"{part}_curve")
    return columns


def _times(study: DynamicStudy) -> dict[str, NDArray]:
    return {"time_s": study.frame_mid_s, "frame_duration_s": study.frame_duration_s}


def write_columns(path: Path, columns: Mapping[str, NDArray]) -> None:
    """Write curves of one length as a CSV."""
    write_csv(path, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])
