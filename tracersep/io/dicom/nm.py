"""One multi-frame NM file: frames sorted by their index vectors, and timed by their phases (PS3.3 C.8.4)."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.dicom.detector import facing
from tracersep.io.dicom.header import Header
from tracersep.io.dicom.pixels import check_pixels, stored_pixels
from tracersep.io.tracers import NUCLIDES, Nuclide, nuclide_named
from tracersep.io.views import Facing

KINDS = {
    "DYNAMIC": "a dynamic study",
    "STATIC": "a static image",
    "WHOLE BODY": "a whole-body image",
    "GATED": "a gated study",
    "TOMO": "raw SPECT projections",
    "GATED TOMO": "raw projections of a gated SPECT",
    "RECON TOMO": "a reconstructed SPECT volume",
    "RECON GATED TOMO": "a reconstructed gated SPECT",
}
_KIND_BY_VECTOR = {
    "AngularViewVector": "TOMO",
    "SliceVector": "RECON TOMO",
    "TimeSlotVector": "GATED",
    "TimeSliceVector": "DYNAMIC",
    "FrameTimeVector": "DYNAMIC",
}
USUAL_FIELD_MM = 500
USUAL_PEAKS_KEV = [nuclide_named(name).photopeaks_kev[0] for name in ("Tc-99m", "I-123")]
"""Of a study whose nuclide is not named. Either may lie in a scatter window of the other, which has fewer counts."""
Times = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class Recording:
    """One detector's frames, (time, row, column) as stored, with their starts and durations where known."""

    header: Header
    frames: NDArray[np.float32]
    times: Times | None
    pixel_mm: NDArray[np.float64]
    facing: Facing
    warnings: tuple[str, ...]


def image_kind(header: Header) -> str:
    """Image Type's third value, which index vectors of another kind overrule."""
    stated = next((kind for kind in header.texts("ImageType")[2:3] if kind in KINDS), None)
    implied = next((kind for key, kind in _KIND_BY_VECTOR.items() if header.numbers(key).size > 1), None)
    if stated in (None, "DYNAMIC") and implied:
        return implied
    return stated or ("STATIC" if header.shape[0] == 1 else "DYNAMIC")


def read_recordings(header: Header, energy_window: int | None) -> list[Recording]:
    """A recording per detector, in order of their numbers."""
    check_pixels(header)
    count = header.shape[0]
    windows = _vector(header, "EnergyWindowVector", header.positive("NumberOfEnergyWindows"))
    detectors = _vector(header, "DetectorVector", header.positive("NumberOfDetectors"))
    phases, slices = _time_indices(header, len(set(windows)) * len(set(detectors)))
    order = np.lexsort((slices, phases, detectors, windows))
    index = np.column_stack([windows, detectors, phases, slices])[order]
    shape = (len(set(windows)), len(set(detectors)), -1)
    if count % (shape[0] * shape[1]) or len(np.unique(index, axis=0)) < count:
        raise _bad_vectors()
    order, index = order.reshape(shape), index.reshape(*shape, 4)
    if np.ptp(index[..., 2], axis=(0, 1)).any() or np.ptp(index[..., :2], axis=2).any():
        raise _bad_vectors()

    stored = stored_pixels(header)
    chosen, warnings = _choose_windows(header, list(index[:, 0, 0, 0]), order, stored, energy_window)
    times, notes = _times(header, index[0, 0, :, 2], index[0, 0, :, 3])
    pixel_mm = header.numbers("PixelSpacing")
    if pixel_mm.size != 2 or (pixel_mm <= 0).any():
        pixel_mm = np.full(2, USUAL_FIELD_MM / max(header.shape[1:]))
        notes += (f"The pixel size is missing. A {USUAL_FIELD_MM} mm field of view stands in, so lengths are rough.",)
    recordings = []
    for place, detector in enumerate(index[0, :, 0, 1]):
        frames = np.zeros((order.shape[2], *header.shape[1:]), np.float32)
        for window in chosen:
            for frame, source in zip(frames, order[window, place], strict=True):
                frame += stored[source]
        if (slope := header.positive("RescaleSlope") or 1) != 1:
            frames *= slope
        recordings.append(Recording(header, frames, times, pixel_mm, facing(header, detector), (*warnings, *notes)))
    return recordings


def nuclide_of(header: Header) -> Nuclide | None:
    """From the radiopharmaceutical, or else from the name of an energy window."""
    names = "; ".join(item.text("EnergyWindowName") for item in header.items("EnergyWindowInformationSequence"))
    named = [nuclide for nuclide in NUCLIDES if nuclide.is_named_in(names)]
    return header.nuclide or (named[0] if len(named) == 1 else None)


def _vector(header: Header, key: str, stated_count: float | None) -> NDArray[np.int64]:
    values = header.numbers(key).astype(int)
    if values.size == header.shape[0] and values.min() >= 0:
        return values + (values.min() == 0)  # the standard counts from 1, and some writers from 0
    if values.size > 1 or (stated_count or 1) > 1:
        raise _bad_vectors()
    return np.ones(header.shape[0], int)


def _time_indices(header: Header, streams: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each frame's phase and time slice. With one detector and one window, the order of storage will do."""
    counts = [int(item.positive("NumberOfFramesInPhase") or 0) for item in header.items("PhaseInformationSequence")]
    if header.get("PhaseVector") is None and streams == 1 and sum(counts) == header.shape[0]:
        phases = np.repeat(np.arange(1, len(counts) + 1), counts)
    else:
        phases = _vector(header, "PhaseVector", len(counts))
    if header.get("TimeSliceVector") is None and streams == 1:
        return phases, np.arange(1, header.shape[0] + 1)
    return phases, _vector(header, "TimeSliceVector", 1)


def _times(header: Header, phases: NDArray, slices: NDArray) -> tuple[Times | None, tuple[str, ...]]:
    items = header.items("PhaseInformationSequence")
    if not items:
        return _unphased_times(header, len(phases)), ()
    if phases.max() > len(items):
        return None, ()
    starts: list[float] = []
    durations: list[float] = []
    clock_ms, lost = 0.0, 0
    for number, item in enumerate(items, 1):
        duration_ms, pause_ms = item.positive("ActualFrameDuration"), item.positive("PauseBetweenFrames") or 0
        places = slices[phases == number]
        planned = int(item.positive("NumberOfFramesInPhase") or places.size)
        # Time slices count from 1 in each phase, but some writers count on through the study.
        if places.size and places.max() > planned:
            places = places - places.min() + 1
        if duration_ms is None or (places.size and places.max() > planned):
            return None, ()
        clock_ms += item.positive("PhaseDelay") or 0
        starts += list(clock_ms + (places - 1) * (duration_ms + pause_ms))
        durations += [duration_ms] * places.size
        clock_ms += planned * (duration_ms + pause_ms) - pause_ms
        lost += planned - places.size
    warning = f"The file lacks {lost} of the frames that its phases plan. The others keep their planned times."
    return (np.array(starts) / 1000, np.array(durations) / 1000), ((warning,) if lost else ())


def _unphased_times(header: Header, count: int) -> Times | None:
    """A static image, or frames timed by the general multi-frame attributes."""
    if count == 1:
        duration_ms = header.positive("ActualFrameDuration")
        return (np.zeros(1), np.array([duration_ms / 1000])) if duration_ms else None
    step_ms = header.positive("FrameTime")
    return (np.arange(count) * step_ms / 1000, np.full(count, step_ms / 1000)) if step_ms else None


def _choose_windows(
    header: Header, numbers: list[int], order: NDArray, stored: NDArray, wanted: int | None
) -> tuple[list[int], tuple[str, ...]]:
    """The places, among `numbers`, of the windows to sum: those on the nuclide's photopeaks, never one for scatter."""
    if wanted is not None:
        if wanted not in numbers:
            raise InputError(f"The file has no energy window {wanted}. Choose from {', '.join(map(str, numbers))}.")
        return [numbers.index(wanted)], ()
    if len(numbers) == 1:
        return [0], ()
    items = dict(enumerate(header.items("EnergyWindowInformationSequence"), 1))
    windows = [items.get(number, Header(header.file, ())) for number in numbers]
    totals = stored.sum(axis=(1, 2), dtype=float)[order].sum(axis=(1, 2))
    places = [
        n for n, item in enumerate(windows) if not re.search(r"(?i)scat|(\b|_)sc\b", item.text("EnergyWindowName"))
    ]
    if nuclide := nuclide_of(header):
        on_peaks = [[n for n in places if _holds(windows[n], peak)] for peak in nuclide.photopeaks_kev]
    else:
        on_peaks = [[n for n in places if any(_holds(windows[n], peak) for peak in USUAL_PEAKS_KEV)]]
    chosen = sorted({max(on_peak, key=lambda n: totals[n]) for on_peak in on_peaks if on_peak})
    reason = "on the photopeak" if chosen else "with the most counts"
    chosen = chosen or [max(places or range(len(numbers)), key=lambda n: totals[n])]
    names = " and ".join(str(numbers[n]) for n in chosen)
    return chosen, (f"Of {len(numbers)} energy windows, only {names}, {reason}, was used.",)


def _holds(window: Header, energy_kev: float) -> bool:
    return any(
        (span.number("EnergyWindowLowerLimit") or 0) <= energy_kev <= (span.number("EnergyWindowUpperLimit") or 0)
        for span in window.items("EnergyWindowRangeSequence")
    )


def _bad_vectors() -> InputError:
    return InputError(
        "The file's index vectors do not give each frame its own detector, energy window and time: frames are missing "
        "or the header is damaged. Export the study again."
    )
