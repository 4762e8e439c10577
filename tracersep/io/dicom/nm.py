"""The NM files of one acquisition: frames sorted by their index vectors, and timed by their phases (PS3.3 C.8.4)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.dicom.detector import facing
from tracersep.io.dicom.header import Header
from tracersep.io.dicom.nm_times import Times, frame_times, planned_counts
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


def group_acquisitions(series: Sequence[Header]) -> list[list[Header]]:
    """Gather the files among which an archive has shared out one acquisition's frames. The order is kept."""
    groups: dict[tuple, list[Header]] = {}
    for header in series:
        view = facing(header, int(header.positive("DetectorVector") or 1))
        groups.setdefault(
            (header.text("SeriesInstanceUID"), planned_counts(header), header.shape[1:], view), []
        ).append(header)
    acquisitions = []
    for files in groups.values():
        is_shared = len(files) == 1 or all(map(_is_one_frame, files)) or _is_distinct(_stated_index(files))
        acquisitions += [files] if is_shared else [[header] for header in files]
    return sorted(acquisitions, key=lambda files: series.index(files[0]))


def read_recordings(files: Sequence[Header], energy_window: int | None) -> list[Recording]:
    """Read one acquisition, whose files are in order of time, as a recording per detector, by their numbers."""
    for header in files:
        check_pixels(header)
    header, owners = files[0], [each for each in files for _ in range(each.shape[0])]
    count = len(owners)
    windows, detectors, phases, slices = _frame_index(files).T
    order = np.lexsort((slices, phases, detectors, windows))
    index = np.column_stack([windows, detectors, phases, slices])[order]
    shape = (len(set(windows)), len(set(detectors)), -1)
    if count % (shape[0] * shape[1]) or not _is_distinct(index):
        raise _bad_vectors()
    order, index = order.reshape(shape), index.reshape(*shape, 4)
    if np.ptp(index[..., 2], axis=(0, 1)).any() or np.ptp(index[..., :2], axis=2).any():
        raise _bad_vectors()

    stored = [frame for each in files for frame in stored_pixels(each)]
    totals = np.array([frame.sum(dtype=float) for frame in stored])[order].sum(axis=(1, 2))
    chosen, warnings = _choose_windows(header, list(index[:, 0, 0, 0]), totals, energy_window)
    times, notes = frame_times([owners[place] for place in order[0, 0]], *index[0, 0, :, 2:].T)
    pixel_mm = header.numbers("PixelSpacing")
    if pixel_mm.size != 2 or (pixel_mm <= 0).any():
        pixel_mm = np.full(2, USUAL_FIELD_MM / max(header.shape[1:]))
        notes += (f"The pixel size is missing. A {USUAL_FIELD_MM} mm field of view stands in, so lengths are rough.",)
    slopes = np.repeat(
        [each.positive("RescaleSlope") or 1 for each in files], [each.shape[0] for each in files]
    ).astype(np.float32)
    recordings = []
    for place, detector in enumerate(index[0, :, 0, 1]):
        frames = np.empty((order.shape[2], *header.shape[1:]), np.float32)
        for frame, (first, *others) in zip(frames, order[chosen, place].T, strict=True):
            np.multiply(stored[first], slopes[first], out=frame)
            for source in others:
                frame += stored[source] * slopes[source]
        recordings.append(Recording(header, frames, times, pixel_mm, facing(header, detector), (*warnings, *notes)))
    return recordings


def nuclide_of(header: Header) -> Nuclide | None:
    """From the radiopharmaceutical, or else from the name of an energy window."""
    names = "; ".join(item.text("EnergyWindowName") for item in header.items("EnergyWindowInformationSequence"))
    named = [nuclide for nuclide in NUCLIDES if nuclide.is_named_in(names)]
    return header.nuclide or (named[0] if len(named) == 1 else None)


def _is_one_frame(header: Header) -> bool:
    return header.shape[0] == 1 and image_kind(header) == "DYNAMIC"


def _is_distinct(index: NDArray) -> bool:
    return len(np.unique(index, axis=0)) == len(index)


def _stated_index(files: Sequence[Header]) -> NDArray[np.int64]:
    """Return each frame's energy window, detector, phase and time slice."""
    keys = ("EnergyWindowVector", "DetectorVector", "PhaseVector", "TimeSliceVector")
    if len(files) > 1 and all(map(_is_one_frame, files)):
        index = np.array([[1 if (n := header.number(key)) is None else n for key in keys] for header in files], int)
        return index + (index.min(axis=0) == 0)
    indices = []
    for header in files:
        windows = _vector(header, keys[0], header.positive("NumberOfEnergyWindows"))
        detectors = _vector(header, keys[1], header.positive("NumberOfDetectors"))
        streams = len(set(windows)) * len(set(detectors))
        indices.append(np.column_stack([windows, detectors, *_time_indices(header, streams)]))
    return np.concatenate(indices)


def _frame_index(files: Sequence[Header]) -> NDArray[np.int64]:
    """Return the stated index. Files of one frame that it does not tell apart follow their own order."""
    index, counts = _stated_index(files), planned_counts(files[0])
    if len(files) > 1 and not _is_distinct(index):
        for stream in np.unique(index[:, :2], axis=0):
            places = np.flatnonzero((index[:, :2] == stream).all(axis=1))
            index[places, 2] = np.repeat(np.arange(len(counts)) + 1, counts) if sum(counts) == len(places) else 0
            index[places, 3] = np.arange(len(places)) + 1
    return index


def _vector(header: Header, key: str, stated_count: float | None) -> NDArray[np.int64]:
    values = header.numbers(key).astype(int)
    if values.size == header.shape[0] and values.min() >= 0:
        return values + (values.min() == 0)  # the standard counts from 1, and some writers from 0
    if values.size > 1 or (stated_count or 1) > 1:
        raise _bad_vectors()
    return np.ones(header.shape[0], int)


def _time_indices(header: Header, streams: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each frame's phase and time slice. With one detector and one window, the order of storage will do."""
    counts = planned_counts(header)
    if header.get("PhaseVector") is None and streams == 1 and sum(counts) == header.shape[0]:
        phases = np.repeat(np.arange(1, len(counts) + 1), counts)
    else:
        phases = _vector(header, "PhaseVector", len(counts))
    if header.get("TimeSliceVector") is None and streams == 1:
        return phases, np.arange(1, header.shape[0] + 1)
    return phases, _vector(header, "TimeSliceVector", 1)


def _choose_windows(
    header: Header, numbers: list[int], totals: NDArray, wanted: int | None
) -> tuple[list[int], tuple[str, ...]]:
    """Return the places, among `numbers`, of the windows to sum: those on the photopeaks, never one for scatter."""
    if wanted is not None:
        if wanted not in numbers:
            raise InputError(f"The file has no energy window {wanted}. Choose from {', '.join(map(str, numbers))}.")
        return [numbers.index(wanted)], ()
    if len(numbers) == 1:
        return [0], ()
    items = dict(enumerate(header.items("EnergyWindowInformationSequence"), 1))
    windows = [items.get(number, Header(header.file, ())) for number in numbers]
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
