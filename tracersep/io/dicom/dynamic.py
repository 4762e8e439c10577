"""From a DICOM export to the views of one dynamic study: gamma camera files, or a dynamic PET."""

from collections.abc import Sequence

from tracersep.errors import InputError
from tracersep.io.dicom import nm, pet
from tracersep.io.dicom.detector import facing
from tracersep.io.dicom.folder import Export, Series, choose, find_series
from tracersep.io.dicom.header import Header
from tracersep.io.frame_times import parse_frame_times
from tracersep.io.limits import Files, check_size
from tracersep.io.planar import SAME_TIME_S, Detector, joined
from tracersep.io.suv import NORMALISED, SuvOverrides
from tracersep.io.views import OPPOSITE
from tracersep.progress import Progress, part
from tracersep.source import Source
from tracersep.study import DynamicStudy

NEEDED = "A dynamic study is needed: NM of image type DYNAMIC, or PET with several time frames."


def find_study(
    files: Files, wanted: str | int | None, progress: Progress, *, static_too: bool = False
) -> tuple[Export, Series]:
    """Find the files of one study. Views recorded at the same time belong together, even as separate series."""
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


def read_detectors(export: Export, series: Series, energy_window: int | None) -> tuple[list[Detector], Source, bool]:
    """Each detector's frames, and whether their times are known. Files that follow one another are joined."""
    export.check_intact(series)
    check_size([sum(header.shape[0] for header in series), *series[0].shape[1:]])
    first = series[0].acquired

    def start_s(header: Header) -> float:
        acquired = header.acquired
        return acquired.clock_since(first) if acquired and first else 0

    series = sorted(series, key=lambda header: (start_s(header), header.number("InstanceNumber") or 0))
    recordings = [each for files in nm.group_acquisitions(series) for each in nm.read_recordings(files, energy_window)]
    detectors: list[Detector] = []
    for recording in recordings:
        _add(detectors, _detector(recording, start_s(recording.header) - start_s(series[0])))
    warnings = dict.fromkeys(warning for recording in recordings for warning in recording.warnings)
    return detectors, export.source(series, {}, list(warnings)), all(recording.times for recording in recordings)


def read_dynamic_pet(
    export: Export, series: Series, overrides: SuvOverrides, progress: Progress
) -> tuple[DynamicStudy, Source, bool]:
    """Read the study, and tell whether its times are known."""
    stack = pet.checked_stack(export, series)
    header, times = stack.headers[0], pet.frame_times(stack)
    frames, units, source = pet.read_frames(export, stack, overrides, part(progress, 0.6, 1))
    half_life_s = None if units in NORMALISED else pet.uncorrected_half_life_s(header)
    start_s, duration_s = times or parse_frame_times(1, len(frames))
    study = DynamicStudy(frames, start_s, duration_s, stack.ijk_to_ras, None, units, half_life_s, header.tracer)
    return study, source, times is not None


def _detector(recording: nm.Recording, start_s: float) -> Detector:
    header = recording.header
    times = recording.times or parse_frame_times(1, len(recording.frames))
    nuclide = nm.nuclide_of(header)
    half_life_s = header.half_life_s or (nuclide.half_life_s if nuclide else None)
    return Detector(
        frames=recording.frames,
        start_s=times[0] + (start_s if start_s > SAME_TIME_S else 0),
        duration_s=times[1],
        pixel_mm=recording.pixel_mm,
        facing=recording.facing,
        half_life_s=half_life_s,
        decay_corrected="DECY" in header.texts("CorrectedImage"),
        tracer=header.tracer,
        examination=header.examination,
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
    starts = one.acquired, other.acquired
    views = [facing(header, int(header.positive("DetectorVector") or 1)).view for header in (one, other)]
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
