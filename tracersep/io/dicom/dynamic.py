"""From a DICOM export to the views of one dynamic study: gamma camera files, or a dynamic PET."""

from collections.abc import Sequence

import numpy as np

from tracersep.errors import InputError
from tracersep.io.dicom import nm, pet
from tracersep.io.dicom.detector import facing
from tracersep.io.dicom.folder import Export, Series, choose, find_series
from tracersep.io.dicom.header import Header
from tracersep.io.frame_times import FrameTimes, MissingTimes, parse_frame_times
from tracersep.io.limits import Files, check_size
from tracersep.io.planar import SAME_TIME_S, Detector, joined
from tracersep.io.source import Source
from tracersep.io.suv import SuvOverrides
from tracersep.io.views import OPPOSITE
from tracersep.progress import Progress, part
from tracersep.study import DynamicStudy

NEEDED = "A dynamic study is needed: NM of image type DYNAMIC, or PET with several time frames."


def find_study(
    files: Files, wanted: str | int | None, progress: Progress, *, static_too: bool = False
) -> tuple[Export, Series]:
    """The files of one study. Views recorded at the same time belong together, even as separate series."""
    export = find_series(files, ["NM", "PT"], part(progress, 0, 0.6))
    if not export.series:
        raise export.lacks("gamma camera or PET study", NEEDED)
    kinds = ("DYNAMIC", "STATIC") if static_too else ("DYNAMIC",)
    candidates: list[Series] = []
    for series in export.series:
        if series[0].text("Modality") == "PT":
            candidates += [series] if _is_dynamic_pet(series) else []
        elif suitable := [header for header in series if nm.image_kind(header) in kinds]:
            partner = next((each for each in candidates if _simultaneous(each[0], suitable[0])), None)
            if partner:
                partner += suitable
            else:
                candidates.append(suitable)
    if not candidates:
        found = " and ".join(dict.fromkeys(_kind_in_words(series) for series in export.series))
        raise InputError(f"The input holds {found}. {'A planar image is needed.' if static_too else NEEDED}")
    return export, choose(candidates, wanted, _describe)


def read_detectors(
    export: Export, series: Series, frame_times: FrameTimes | None, energy_window: int | None
) -> tuple[list[Detector], Source]:
    """Each detector's frames. Files of one series that follow one another, a phase each, are joined."""
    check_size([sum(header.shape[0] for header in series), *series[0].shape[1:]])
    first = series[0].acquired

    def start_s(header: Header) -> float:
        acquired = header.acquired
        return acquired.clock_since(first) if acquired and first else 0

    series = sorted(series, key=lambda header: (start_s(header), header.number("InstanceNumber") or 0))
    detectors: list[Detector] = []
    warnings: dict[str, None] = {}
    for header in series:
        for recording in nm.read_recordings(header, energy_window):
            warnings |= dict.fromkeys(recording.warnings)
            _add(detectors, _detector(recording, frame_times, start_s(header) - start_s(series[0]), warnings))
    return detectors, export.source(series, {}, list(warnings))


def read_dynamic_pet(
    export: Export, series: Series, frame_times: FrameTimes | None, overrides: SuvOverrides, progress: Progress
) -> tuple[DynamicStudy, Source]:
    stack = pet.checked_stack(series)
    count, header = len(stack.slices), stack.headers[0]
    times = pet.frame_times(stack) if frame_times is None else parse_frame_times(frame_times, count)
    if times is None:
        raise MissingTimes(count)
    conversion, source = pet.conversion_of(export, stack, overrides)
    frames = pet.read_voxels(stack, conversion.factors, part(progress, 0.6, 1))
    half_life_s = None if conversion.units.startswith("SU") else pet.uncorrected_half_life_s(header)
    return DynamicStudy(frames, *times, stack.ijk_to_ras, None, conversion.units, half_life_s, header.tracer), source


def _detector(recording: nm.Recording, frame_times: FrameTimes | None, start_s: float, warnings: dict) -> Detector:
    header, count = recording.header, len(recording.frames)
    times = recording.times if frame_times is None else parse_frame_times(frame_times, count)
    if times is None:
        raise MissingTimes(count)
    pixel_mm = header.numbers("PixelSpacing")
    if pixel_mm.size != 2 or (pixel_mm <= 0).any():
        pixel_mm = np.full(2, 400 / max(header.shape[1:]))
        warnings["The pixel size is missing. A 400 mm field of view stands in, so lengths in mm are only rough."] = None
    nuclide = nm.nuclide_of(header)
    half_life_s = header.half_life_s or (nuclide.half_life_s if nuclide else None)
    return Detector(
        frames=recording.frames,
        start_s=times[0] + (start_s if start_s > SAME_TIME_S else 0),
        duration_s=times[1],
        pixel_mm=pixel_mm,
        facing=recording.facing,
        half_life_s=half_life_s,
        decay_corrected="DECY" in header.texts("CorrectedImage"),
        tracer=header.tracer,
    )


def _add(detectors: list[Detector], new: Detector) -> None:
    """Append a detector, or continue the one whose view it shares and whose frames it follows."""
    earlier = [n for n, each in enumerate(detectors) if each.end_s <= new.start_s[0] + SAME_TIME_S]
    earlier = [n for n in earlier if new.start_s[0] > detectors[n].start_s[0]]
    if not earlier:
        detectors.append(new)
        return
    same = [n for n in earlier if detectors[n].facing == new.facing]
    if not same:
        raise InputError("The series' files were taken one after another, in different views. Give one of them.")
    detectors[same[0]] = joined(detectors[same[0]], new)


def _simultaneous(one: Header, other: Header) -> bool:
    keys = ("Modality", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "NumberOfFrames", "Rows")
    if any(one.text(key) != other.text(key) for key in keys):
        return False
    starts, views = (one.acquired, other.acquired), [facing(header, 1, 1).view for header in (one, other)]
    apart = starts[0] and starts[1] and abs(starts[0].since(starts[1])) > SAME_TIME_S
    single = all(len(set(header.numbers("DetectorVector"))) <= 1 for header in (one, other))
    return single and not apart and set(views) == set(OPPOSITE)


def _is_dynamic_pet(series: Series) -> bool:
    if pet.series_kind(series[0]) in ("GATED", "REPROJECTION"):
        return False
    places = [frame.text("ImagePositionPatient") for header in series for frame in header.frames()]
    return len(set(places)) < len(places)


def _kind_in_words(series: Sequence[Header]) -> str:
    if series[0].text("Modality") == "PT":
        return "a gated PET" if pet.series_kind(series[0]) == "GATED" else "a static PET"
    kind = nm.image_kind(series[0])
    return f"{nm.KINDS[kind]} (NM image type {kind})"


def _describe(series: Series) -> str:
    header = series[0]
    if header.text("Modality") == "PT":
        return f"dynamic {pet.describe_series(series)}"
    frames = sum(each.shape[0] for each in series)
    return f"NM, {nm.KINDS[nm.image_kind(header)]}, {frames} frames of {header.shape[2]} x {header.shape[1]}"
