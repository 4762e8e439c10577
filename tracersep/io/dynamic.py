"""A dynamic study from gamma camera files, a dynamic PET series, or a stack of frames in an image file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.frame_times import FrameTimes, MissingTimes, parse_frame_times
from tracersep.io.images import LPS_TO_RAS, is_image_file, read_image
from tracersep.io.limits import Files
from tracersep.io.planar import SAME_TIME_S, UNKNOWN_VIEW, Detector, as_study, detectors_of, joined, settle_views
from tracersep.io.source import Source
from tracersep.io.suv import SuvOverrides, units_named
from tracersep.io.tracers import HOUR_S, nuclide_named
from tracersep.io.views import OPPOSITE, Facing, Layout, parse_views
from tracersep.progress import Progress, silent
from tracersep.study import DynamicStudy, View
from tracersep.volume import UNKNOWN_UNITS

Views = str | Sequence[str] | None

LATEST_IMAGE_S = 30 * HOUR_S
"""Delayed images are taken up to the next day."""


@dataclass(frozen=True)
class _Options:
    frame_times: FrameTimes | None = None
    series: str | int | None = None
    energy_window: int | None = None
    nuclide: str | None = None
    units: str | None = None
    static_too: bool = False
    progress: Progress = silent

    @property
    def half_life_s(self) -> float | None:
        return nuclide_named(self.nuclide).half_life_s if self.nuclide else None


@dataclass(frozen=True, eq=False)
class _Planar:
    detectors: list[Detector]
    source: Source


def read_dynamic(
    path: Files,
    *,
    view: Views = None,
    frame_times: FrameTimes | None = None,
    second_view: Files | None = None,
    continued_in: Files | None = None,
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
    options = _Options(frame_times, series, energy_window, nuclide, units and units_named(units), progress=progress)
    read = _read(path, options)
    if not isinstance(read, _Planar):
        if second_view or continued_in:
            raise InputError("A second view or series goes with a planar study, and this one is 3-D. Leave it out.")
        return read
    further = replace(options, series=None, progress=silent)
    if second_view:
        read = _paired(read, _read_planar(second_view, further), given, allow_mismatch)
    else:
        read = _settled(read, given, need_view)
    if continued_in:
        read = _continued(read, _read_planar(continued_in, replace(further, frame_times=None)), given, allow_mismatch)
    if len(read.detectors[0].frames) < 2:
        raise InputError("The input holds a single frame, and a dynamic study is needed. Give all of its frames.")
    study = as_study(read.detectors)
    typed = {"view": view, "frame times": frame_times, "nuclide": nuclide, "units": units}
    by_hand = ", ".join(name for name, value in typed.items() if value is not None)
    half_life_s = study.half_life_s and round(study.half_life_s, 1)
    details = {"view": study.view, "half_life_s": half_life_s, "entered_by_hand": by_hand or None}
    return study, replace(read.source, details=details)


def read_post_void(
    path: Files,
    study: DynamicStudy,
    source: Source,
    *,
    start_s: float | None = None,
    frame_times: FrameTimes | None = None,
    view: Views = None,
    allow_mismatch: bool = False,
) -> tuple[DynamicStudy, Source]:
    """A later static image or series, as `as_post_void` gives it. `frame_times` and `view` replace its header's."""
    later = _settled(_read_planar(path, _Options(frame_times, static_too=True)), parse_views(view), need_view=True)
    image = as_study(later.detectors)
    return as_post_void(
        study, source, image, later.source, start_s=start_s, allow_mismatch=allow_mismatch
    ), later.source


def study_from_frames(
    frames: NDArray, ijk_to_ras: NDArray[np.float64], frame_times: FrameTimes | None, *, view: Views = None
) -> tuple[DynamicStudy, Source]:
    """What `read_dynamic` makes of an image file, for frames in memory: (t, k, j, i), or a stack (t, j, i)."""
    array = frames[np.newaxis] if frames.ndim == 3 else frames
    read = _from_array(array, ijk_to_ras, _Options(frame_times), Source())
    if not isinstance(read, _Planar):
        return read
    read = _settled(read, parse_views(view), need_view=False)
    return as_study(read.detectors), read.source


def with_view(study: DynamicStudy, view: View) -> DynamicStudy:
    """A planar study's own frames, now said to be of this view."""
    views = zip(detectors_of(study), (view, OPPOSITE[view]), strict=False)
    return as_study([replace(detector, facing=Facing(each)) for detector, each in views])


def with_second_view(
    study: DynamicStudy, source: Source, other: DynamicStudy, other_source: Source, *, allow_mismatch: bool = False
) -> tuple[DynamicStudy, Source]:
    """Two planar studies in memory, paired and checked as `read_dynamic` does with `second_view`."""
    pair = _paired(_Planar(detectors_of(study), source), _Planar(detectors_of(other), other_source), (), allow_mismatch)
    warnings = tuple(warning for warning in pair.source.warnings if not warning.startswith(UNKNOWN_VIEW))
    return as_study(pair.detectors), replace(pair.source, warnings=warnings)


def as_post_void(
    study: DynamicStudy,
    source: Source,
    later: DynamicStudy,
    later_source: Source,
    *,
    start_s: float | None = None,
    allow_mismatch: bool = False,
) -> DynamicStudy:
    """A later image in the study's view, with its times counted from the start of the study.

    `start_s` replaces the headers' times. The patient gets up in between, so the frame of reference may differ.
    """
    offset_s = _offset_s(source, later_source, "post-void image", allow_mismatch, same_frame=False)
    start_s = offset_s if start_s is None else start_s
    end_s = study.frame_start_s[-1] + study.frame_duration_s[-1]
    if start_s is None or not end_s - SAME_TIME_S <= start_s <= LATEST_IMAGE_S:
        raise InputError(
            f"The post-void image must follow the study, which ends at {end_s:.0f} s, and its start is "
            f"{'not known' if start_s is None else f'at {start_s:.0f} s'}. Give its start, from the start of the study."
        )
    detectors = sorted(detectors_of(later), key=lambda each: each.facing.view != study.view)
    if detectors[0].facing.view != study.view:
        raise InputError("The post-void image is not known to be in the study's view. Give one that is, and its view.")
    half_life_s = study.half_life_s or later.half_life_s
    return as_study([replace(each, start_s=each.start_s + start_s, half_life_s=half_life_s) for each in detectors])


def _read(path: Files, options: _Options) -> _Planar | tuple[DynamicStudy, Source]:
    """The detectors of a planar study, or else a 3-D study, which needs nothing more."""
    if is_image_file(path):
        image = read_image(str(path))
        return _from_array(image.array, image.ijk_to_ras, options, Source(Path(str(path))))
    from tracersep.io.dicom import dynamic, header

    with header.discreetly():
        export, series = dynamic.find_study(path, options.series, options.progress, static_too=options.static_too)
        if series[0].text("Modality") == "PT":
            overrides = SuvOverrides(units=options.units, nuclide=options.nuclide)
            return dynamic.read_dynamic_pet(export, series, options.frame_times, overrides, options.progress)
        detectors, source = dynamic.read_detectors(export, series, options.frame_times, options.energy_window)
    told = [
        replace(each, half_life_s=options.half_life_s or each.half_life_s, units=options.units or each.units)
        for each in detectors
    ]
    return _Planar(told, source)


def _read_planar(path: Files, options: _Options) -> _Planar:
    read = _read(path, options)
    if not isinstance(read, _Planar):
        raise InputError("A further view or image is 3-D, and the study is planar. Give a planar one.")
    return read


def _from_array(
    array: NDArray, ijk_to_ras: NDArray[np.float64], options: _Options, source: Source
) -> _Planar | tuple[DynamicStudy, Source]:
    """`array` is (t, k, j, i). With only one t, it is a stack whose k counts the frames, or a single picture."""
    frames = array.astype(np.float32, copy=False)
    if len(frames) == 1 and 1 not in frames.shape[2:]:
        frames = frames.swapaxes(0, 1)
    if options.frame_times is None:
        raise MissingTimes(len(frames))
    times = parse_frame_times(options.frame_times, len(frames))
    if 1 not in frames.shape[1:]:
        units = options.units or UNKNOWN_UNITS
        return DynamicStudy(frames, *times, ijk_to_ras, None, units, options.half_life_s), source
    flat = frames.shape[1:].index(1)
    down, along = np.delete((LPS_TO_RAS @ ijk_to_ras)[:3, 2::-1].T, flat, axis=0)
    # Only a coronal geometry says anything: most writers leave the default, which is transverse.
    layout = Layout.of(along, down)
    facing = Facing(None, layout if layout.is_frontal else None, "an image file does not state it")
    pixel_mm = np.linalg.norm([down, along], axis=1)
    detector = Detector(
        frames.squeeze(1 + flat), *times, pixel_mm, facing, options.units or "counts", options.half_life_s
    )
    if not layout.is_frontal:
        warning = "Nothing says how the frames lie in the patient, so their first row is taken to be towards the head."
        source = replace(source, warnings=(warning,))
    return _Planar([detector], source)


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
