"""A dynamic study from gamma camera files, a dynamic PET series, or a stack of frames in an image file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.frame_times import FrameTimes, MissingTimes, parse_frame_times
from tracersep.io.images import LPS_TO_RAS, Image, is_image_file, read_image
from tracersep.io.limits import Files
from tracersep.io.planar import SAME_TIME_S, Detector, as_study, joined, settle_views
from tracersep.io.suv import SuvOverrides, units_named
from tracersep.io.tracers import HOUR_S, nuclide_named
from tracersep.io.views import OPPOSITE, Facing, Layout, parse_views
from tracersep.progress import Progress, silent
from tracersep.source import Source
from tracersep.study import DynamicStudy, View
from tracersep.volume import UNKNOWN_UNITS

Views = str | Sequence[str] | None

LATEST_IMAGE_S = 30 * HOUR_S
"""Delayed images are taken up to the next day."""


@dataclass(frozen=True, eq=False)
class Loaded:
    """A study as its file has it, before the user is asked anything: a planar one's detectors, or a 3-D study.

    Where `timed` is False the file gave no times, and frames of one second stand in for them.
    """

    content: list[Detector] | DynamicStudy
    source: Source
    timed: bool = True


@dataclass(frozen=True, eq=False)
class _Planar:
    detectors: list[Detector]
    source: Source


def load_dynamic(
    path: Files | Image | Loaded,
    *,
    series: str | int | None = None,
    energy_window: int | None = None,
    nuclide: str | None = None,
    units: str | None = None,
    static_too: bool = False,
    progress: Progress = silent,
) -> Loaded:
    """The first half of `read_dynamic`, which takes the result in place of a path. It asks for no view and no times."""
    if isinstance(path, Loaded):
        return path
    if isinstance(path, Image):
        return _from_image(path, Source())
    if is_image_file(path):
        image = read_image(str(path))
        return _from_image(image, Source(Path(str(path)), warnings=image.warnings))
    from tracersep.io.dicom import dynamic, header

    with header.discreetly():
        export, files = dynamic.find_study(path, series, progress, static_too=static_too)
        if files[0].text("Modality") == "PT":
            return Loaded(*dynamic.read_dynamic_pet(export, files, SuvOverrides(units, nuclide=nuclide), progress))
        return Loaded(*dynamic.read_detectors(export, files, energy_window))


def read_dynamic(
    path: Files | Loaded,
    *,
    view: Views = None,
    frame_times: FrameTimes | None = None,
    second_view: Files | Loaded | None = None,
    continued_in: Files | Loaded | None = None,
    series: str | int | None = None,
    energy_window: int | None = None,
    nuclide: str | None = None,
    units: str | None = None,
    need_view: bool = False,
    allow_mismatch: bool = False,
    progress: Progress = silent,
) -> tuple[DynamicStudy, Source]:
    """Read a dynamic study as float32. With two views, the posterior is the study and the anterior its `opposite`.

    Parameters
    ----------
    path
        A DICOM file, folder or list of files; or a NIfTI or NRRD file, 3-D with frames along its last axis, or 4-D.
    view
        "posterior" or "anterior", or one for each detector in the file's order: "anterior,posterior".
    frame_times
        Such as "30x2,114x10": see `parse_frame_times`. They replace the header's.
    second_view
        The opposite view of the same acquisition, where it is a file of its own.
    continued_in
        A later DICOM series of the same examination, to be joined on at its time in the header.
    series, energy_window
        By number, where there are several.
    nuclide, units
        Where the file lacks them. A planar stack is in counts unless it is said to be in "counts/s".
    need_view
        Refuse a planar study of unknown view, instead of returning it with `view` None.
    allow_mismatch
        Accept further files from another patient or frame of reference.

    Raises
    ------
    MissingTimes
        An `InputError`, where neither the file nor `frame_times` gives the times.
    """
    given = parse_views(view)
    load = partial(load_dynamic, energy_window=energy_window, nuclide=nuclide, units=units)
    loaded = load(path, series=series, progress=progress)
    if isinstance(loaded.content, DynamicStudy):
        if second_view or continued_in:
            raise InputError("A second view or series goes with a planar study, and this one is 3-D. Leave it out.")
        return _told_volume(loaded.content, loaded, frame_times, nuclide, units), loaded.source
    read = _told(loaded, frame_times, nuclide, units)
    if second_view:
        read = _paired(read, _told(load(second_view), frame_times, nuclide, units), given, allow_mismatch)
    else:
        read = _settled(read, given, need_view)
    if continued_in:
        read = _continued(read, _told(load(continued_in), None, nuclide, units), given, allow_mismatch)
    if len(read.detectors[0].frames) < 2:
        raise InputError("The input holds a single frame, and a dynamic study is needed. Give all of its frames.")
    study = as_study(read.detectors)
    typed = {"view": view, "frame times": frame_times, "nuclide": nuclide, "units": units}
    by_hand = ", ".join(name for name, value in typed.items() if value is not None)
    half_life_s = study.half_life_s and round(study.half_life_s, 1)
    details = {"view": study.view, "half_life_s": half_life_s, "entered_by_hand": by_hand or None}
    return study, replace(read.source, details=details, turned=read.detectors[0].turned)


def read_post_void(
    path: Files | Loaded,
    study: DynamicStudy,
    source: Source,
    *,
    start_s: float | None = None,
    frame_times: FrameTimes | None = None,
    view: Views = None,
    allow_mismatch: bool = False,
) -> tuple[DynamicStudy, Source]:
    """A later static image or series in the study's view, with its times counted from the start of the study.

    `start_s`, `frame_times` and `view` replace the header's. The patient gets up in between, so the frame of reference
    may differ.
    """
    later = _settled(_told(load_dynamic(path, static_too=True), frame_times), parse_views(view), need_view=True)
    offset_s = _offset_s(source, later.source, "post-void image", allow_mismatch, same_frame=False)
    start_s = offset_s if start_s is None else start_s
    end_s = study.frame_start_s[-1] + study.frame_duration_s[-1]
    if start_s is None or not end_s - SAME_TIME_S <= start_s <= LATEST_IMAGE_S:
        raise InputError(
            f"The post-void image must follow the study, which ends at {end_s:.0f} s, and its start is "
            f"{'not known' if start_s is None else f'at {start_s:.0f} s'}. Give its start, from the start of the study."
        )
    detectors = sorted(later.detectors, key=lambda each: each.facing.view != study.view)
    if detectors[0].facing.view != study.view:
        raise InputError("The post-void image is not in the study's view. Give one that is.")
    # If it is decay corrected at all, that is to its own start, so the time since the study is still to be corrected.
    half_life_s = study.half_life_s or detectors[0].half_life_s
    moved = [replace(d, start_s=d.start_s + start_s, half_life_s=half_life_s, decay_corrected=False) for d in detectors]
    return as_study(moved), later.source


def _from_image(image: Image, source: Source) -> Loaded:
    """With only one t, the image is a stack whose k counts the frames, or a single picture."""
    frames = image.array.astype(np.float32, copy=False)
    if len(frames) == 1 and 1 not in frames.shape[2:]:
        frames = frames.swapaxes(0, 1)
    times = parse_frame_times(1, len(frames))
    if 1 not in frames.shape[1:]:
        return Loaded(DynamicStudy(frames, *times, image.ijk_to_ras, units=UNKNOWN_UNITS), source, timed=False)
    flat = frames.shape[1:].index(1)
    down, along = np.delete((LPS_TO_RAS @ image.ijk_to_ras)[:3, 2::-1].T, flat, axis=0)
    # Only a coronal geometry says anything: most writers leave the default, which is transverse.
    layout = Layout.of(along, down)
    facing = Facing(None, layout if layout.is_frontal else None, "an image file does not state it")
    if not layout.is_frontal:
        warning = "Nothing says how the frames lie in the patient, so their first row is taken to be towards the head."
        source = replace(source, warnings=(warning,))
    pixel_mm = np.linalg.norm([down, along], axis=1)
    return Loaded([Detector(frames.squeeze(1 + flat), *times, pixel_mm, facing)], source, timed=False)


def _times(loaded: Loaded, frame_times: FrameTimes | None, frame_count: int) -> tuple[NDArray, NDArray] | None:
    """The times that the user gave, which a study without its own must have."""
    if frame_times is None and not loaded.timed:
        raise MissingTimes(frame_count)
    return None if frame_times is None else parse_frame_times(frame_times, frame_count)


def _told(
    loaded: Loaded, frame_times: FrameTimes | None, nuclide: str | None = None, units: str | None = None
) -> _Planar:
    """A planar study's detectors, with what the user gave in place of what the file says."""
    if isinstance(loaded.content, DynamicStudy):
        raise InputError("A further view or image is 3-D, and the study is planar. Give a planar one.")
    detectors = []
    for detector in loaded.content:
        start_s, duration_s = _times(loaded, frame_times, len(detector.frames)) or (
            detector.start_s,
            detector.duration_s,
        )
        detectors.append(replace(detector, start_s=start_s, duration_s=duration_s, **_activity(nuclide, units)))
    return _Planar(detectors, loaded.source)


def _told_volume(
    study: DynamicStudy, loaded: Loaded, frame_times: FrameTimes | None, nuclide: str | None, units: str | None
) -> DynamicStudy:
    """A DICOM PET took its nuclide and units as it was loaded, on the way to SUV."""
    if times := _times(loaded, frame_times, len(study.frames)):
        study = replace(study, frame_start_s=times[0], frame_duration_s=times[1])
    return study if loaded.source.dicom_files else replace(study, **_activity(nuclide, units))


def _activity(nuclide: str | None, units: str | None) -> dict[str, Any]:
    given = {"half_life_s": nuclide and nuclide_named(nuclide).half_life_s, "units": units and units_named(units)}
    return {name: value for name, value in given.items() if value}


def _settled(read: _Planar, given: Sequence[View], need_view: bool) -> _Planar:
    detectors, warnings = settle_views(read.detectors, given, need_view)
    return _Planar(detectors, replace(read.source, warnings=(*read.source.warnings, *warnings)))


def _paired(first: _Planar, second: _Planar, given: Sequence[View], allow_mismatch: bool) -> _Planar:
    """To call one file the second view of another is to say that they face opposite ways."""
    offset_s = _offset_s(first.source, second.source, "second view", allow_mismatch, same_frame=True)
    if len(first.detectors) + len(second.detectors) > 2:
        raise InputError("With a second view, each file must hold one detector. Give the two-detector file alone.")
    one, other = first.detectors[0], second.detectors[0]
    if abs(offset_s or 0) > max(SAME_TIME_S, one.duration_s[0]) and not allow_mismatch:
        raise InputError("The second view was taken at another time. Give the view that was taken with the first.")
    if np.array_equal(one.frames, other.frames):
        raise InputError("The second view has the same frames as the first. Give the other detector's file.")
    if len(given) == 1:
        given = (given[0], OPPOSITE[given[0]])
    elif not given and one.facing.view and other.facing.is_silent:
        given = (one.facing.view, OPPOSITE[one.facing.view])
    elif not given and other.facing.view and one.facing.is_silent:
        given = (OPPOSITE[other.facing.view], other.facing.view)
    return _settled(_Planar([one, other], _both(first.source, second.source)), given, need_view=True)


def _continued(first: _Planar, second: _Planar, given: Sequence[View], allow_mismatch: bool) -> _Planar:
    offset_s = _offset_s(first.source, second.source, "second series", allow_mismatch, same_frame=False)
    if offset_s is None or offset_s > LATEST_IMAGE_S:
        raise InputError("The two series' acquisition times do not put them on one clock. Analyse the first alone.")
    second = _settled(second, given if len(given) <= len(second.detectors) else (), need_view=False)
    later = {each.facing.view: replace(each, start_s=each.start_s + offset_s) for each in second.detectors}
    if any(each.facing.view not in later for each in first.detectors):
        raise InputError("The second series lacks a view that the first has. Give one from the same detectors.")
    return _Planar(
        [joined(each, later[each.facing.view]) for each in first.detectors], _both(first.source, second.source)
    )


def _both(source: Source, other: Source) -> Source:
    files = source.dicom_files and (*source.dicom_files, *other.dicom_files)
    return replace(source, dicom_files=files, warnings=tuple(dict.fromkeys((*source.warnings, *other.warnings))))


def _offset_s(source: Source, other: Source, what: str, allow_mismatch: bool, *, same_frame: bool) -> float | None:
    """Check that two DICOM inputs belong together, and give the second's start on the first's clock, if known."""
    if not source.dicom_files or not other.dicom_files:
        return None
    from tracersep.io.dicom import header

    with header.discreetly():
        first, second = header.header_of(source.dicom_files[0]), header.header_of(other.dicom_files[0])
        if not allow_mismatch:
            header.check_same_patient(first, second, what, frames=None if same_frame else set())
        starts = first.acquired, second.acquired
    return starts[1].since(starts[0]) if starts[0] and starts[1] else None
