"""A dynamic study from gamma camera files, a dynamic PET series, or a stack of frames in an image file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.frame_times import FrameTimes, MissingTimes, parse_frame_times
from tracersep.io.gaps import fill_frame_padding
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
PIXEL_MM = (0.05, 50)
"""From a pinhole camera's for mice to several times the coarsest clinical matrix's."""
FIELD_OF_VIEW_MM = (120, 1200)
"""A renogram's picture is about 400 mm wide. A pixel size in centimetres or metres falls outside."""
BY_HAND = {
    "view": "view",
    "frame_times": "frame times",
    "pixel_mm": "pixel size",
    "nuclide": "nuclide",
    "units": "units",
}


@dataclass(frozen=True, eq=False)
class Loaded:
    """A study as its file has it, before the user is asked anything: a planar one's detectors, or a 3-D study.

    Where `timed` is False the file gave no times, and frames of one second stand in for them. Where `sized` is False
    its pixel size is a writer's default, or none that a gamma camera has.
    """

    content: list[Detector] | DynamicStudy
    source: Source
    timed: bool = True
    sized: bool = True


@dataclass(frozen=True)
class DynamicOptions:
    """What to read of a dynamic study, and what to take in place of its header.

    Attributes
    ----------
    view
        "posterior" or "anterior", or one for each detector in the file's order: "anterior,posterior".
    frame_times
        Such as "30x2,114x10": see `parse_frame_times`.
    pixel_mm
        The side of a planar study's pixels.
    nuclide, units
        Where the file lacks them. A planar stack is in counts unless it is said to be in "counts/s".
    second_view
        The opposite view of the same acquisition, where it is a file of its own.
    continued_in
        A later DICOM series of the same examination, to be joined on at its time in the header.
    series, energy_window
        By number, where there are several.
    need_view
        Refuse a planar study whose view or pixel size is unknown, as the renal analysis must.
    allow_mismatch
        Accept further files from another patient or frame of reference.
    """

    view: Views = None
    frame_times: FrameTimes | None = None
    pixel_mm: float | None = None
    nuclide: str | None = None
    units: str | None = None
    second_view: Files | Loaded | None = None
    continued_in: Files | Loaded | None = None
    series: str | int | None = None
    energy_window: int | None = None
    need_view: bool = False
    allow_mismatch: bool = False

    def __post_init__(self) -> None:
        if self.pixel_mm is not None and not PIXEL_MM[0] <= self.pixel_mm <= PIXEL_MM[1]:
            raise InputError(f"The pixel size must be from {PIXEL_MM[0]} to {PIXEL_MM[1]} mm, not {self.pixel_mm:g}.")


AS_STORED = DynamicOptions()


@dataclass(frozen=True, eq=False)
class _Planar:
    detectors: list[Detector]
    source: Source


def load_dynamic(
    path: Files | Image | Loaded,
    options: DynamicOptions = AS_STORED,
    *,
    static_too: bool = False,
    progress: Progress = silent,
) -> Loaded:
    """Do the first half of `read_dynamic`, which takes the result in place of a path. Nothing is asked for yet."""
    if isinstance(path, Loaded):
        return path
    if isinstance(path, Image):
        return _from_image(path, Source())
    if is_image_file(path):
        image = read_image(str(path))
        return _from_image(image, Source(Path(str(path)), warnings=image.warnings))
    from tracersep.io.dicom import dynamic, header

    with header.suppress_dicom_logging():
        export, files = dynamic.find_study(path, options.series, progress, static_too=static_too)
        if files[0].text("Modality") == "PT":
            overrides = SuvOverrides(options.units, nuclide=options.nuclide)
            return Loaded(*dynamic.read_dynamic_pet(export, files, overrides, progress))
        return Loaded(*dynamic.read_detectors(export, files, options.energy_window))


def read_dynamic(
    path: Files | Loaded, options: DynamicOptions = AS_STORED, *, progress: Progress = silent, **fields: Any
) -> tuple[DynamicStudy, Source]:
    """Read a dynamic study as float32. With two views, the posterior is the study and the anterior its `opposite`.

    Parameters
    ----------
    path
        A DICOM file, folder or list of files; or a NIfTI or NRRD file, 3-D with frames along its last axis, or 4-D.
    options, fields
        `DynamicOptions`, or any of its fields by keyword.

    Raises
    ------
    MissingTimes
        An `InputError`, where neither the file nor `frame_times` gives the times.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from tracersep.io.images import Volume, write_volume
    >>> options = DynamicOptions(view="posterior", frame_times="2x5,60", pixel_mm=6.4)
    >>> with TemporaryDirectory() as folder:
    ...     write_volume(Volume(np.ones((3, 64, 64)), np.eye(4)), f"{folder}/stack.nrrd")
    ...     study, source = read_dynamic(f"{folder}/stack.nrrd", options)
    >>> study.frame_start_s, study.pixel_mm
    (array([ 0.,  5., 10.]), array([6.4, 6.4]))
    """
    options = replace(options, **fields)
    views = parse_views(options.view)
    loaded = load_dynamic(path, options, progress=progress)
    if isinstance(loaded.content, DynamicStudy):
        return _override_volume(loaded.content, loaded, options), loaded.source
    read, further = _apply_overrides(loaded, options), replace(options, series=None)
    if options.second_view:
        second = _apply_overrides(load_dynamic(options.second_view, further), further)
        read = _pair_views(read, second, views, options.allow_mismatch)
    else:
        read = _assign_views(read, views, options.need_view)
    if options.continued_in:
        later = _apply_overrides(load_dynamic(options.continued_in, further), replace(further, frame_times=None))
        read = _append_series(read, later, views, options.allow_mismatch)
    if len(read.detectors[0].frames) < 2:
        raise InputError("The input holds a single frame, and a dynamic study is needed. Give all of its frames.")
    study = as_study(read.detectors)
    if options.need_view and not loaded.sized and options.pixel_mm is None:
        raise InputError(
            f"The file's pixel size of {study.pixel_mm[1]:g} mm is a default, or not a gamma camera's, and kidneys are "
            "found by their size. Give the pixel size in mm."
        )
    by_hand = ", ".join(label for name, label in BY_HAND.items() if getattr(options, name) is not None)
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
    """Read a later static image or series in the study's view, with its times counted from the start of the study.

    `start_s`, `frame_times` and `view` replace the header's. The patient gets up in between, so the frame of reference
    may differ. An image file with no pixel size is taken to span the study's field of view.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from tracersep.io.images import Volume, write_volume
    >>> with TemporaryDirectory() as folder:
    ...     write_volume(Volume(np.ones((20, 64, 64)), np.eye(4)), f"{folder}/study.nrrd")
    ...     write_volume(Volume(np.ones((1, 64, 64)), np.eye(4)), f"{folder}/later.nrrd")
    ...     first = read_dynamic(f"{folder}/study.nrrd", view="posterior", frame_times=60, pixel_mm=6.4)
    ...     later, _ = read_post_void(f"{folder}/later.nrrd", *first, start_s=1800, frame_times=60, view="posterior")
    >>> later.frame_mid_s, later.pixel_mm
    (array([1830.]), array([6.4, 6.4]))
    """
    loaded = load_dynamic(path, static_too=True)
    later = _apply_overrides(loaded, DynamicOptions(frame_times=frame_times))
    later = _assign_views(later, parse_views(view), need_view=True)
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
    if not loaded.sized:
        field_mm = study.pixel_mm * study.frames.shape[-2:]
        moved = [replace(each, pixel_mm=field_mm / each.frames.shape[-2:]) for each in moved]
    return as_study(moved), later.source


def _from_image(image: Image, source: Source) -> Loaded:
    """Find the frames. With only one t, the image is a stack whose k counts them, or a single picture."""
    frames = image.array.astype(np.float32, copy=False)
    if len(frames) == 1 and 1 not in frames.shape[2:]:
        frames = frames.swapaxes(0, 1)
    fill_frame_padding(frames)
    times = parse_frame_times(1, len(frames))
    if 1 not in frames.shape[1:]:
        if not image.oriented:
            warning = "The file does not say how it lies in the patient, so left and right are unknown."
            source = replace(source, warnings=(*source.warnings, warning))
        return Loaded(DynamicStudy(frames, *times, image.ijk_to_ras, units=UNKNOWN_UNITS), source, timed=False)
    flat = frames.shape[1:].index(1)
    down, along = np.delete((LPS_TO_RAS @ image.ijk_to_ras)[:3, 2::-1].T, flat, axis=0)
    # Only a coronal geometry says anything: most writers leave the default, which is transverse.
    layout = Layout.of(along, down)
    is_frontal = layout.is_frontal and image.oriented
    facing = Facing(None, layout if is_frontal else None, "an image file does not state it")
    if not is_frontal:
        warning = "Nothing says how the frames lie in the patient, so their first row is taken to be towards the head."
        source = replace(source, warnings=(*source.warnings, warning))
    pixel_mm = np.linalg.norm([down, along], axis=1)
    detector = Detector(frames.squeeze(1 + flat), *times, pixel_mm, facing)
    field_mm = max(pixel_mm * detector.frames.shape[1:])
    sized = not np.allclose(pixel_mm, 1) and bool(FIELD_OF_VIEW_MM[0] < field_mm < FIELD_OF_VIEW_MM[1])
    return Loaded([detector], source, timed=False, sized=sized)


def _times(loaded: Loaded, frame_times: FrameTimes | None, frame_count: int) -> tuple[NDArray, NDArray] | None:
    """Parse the times that the user gave, which a study without its own must have."""
    if frame_times is None and not loaded.timed:
        raise MissingTimes(frame_count)
    return None if frame_times is None else parse_frame_times(frame_times, frame_count)


def _apply_overrides(loaded: Loaded, options: DynamicOptions) -> _Planar:
    """Put what the user gave in place of what a planar study's file says."""
    if isinstance(loaded.content, DynamicStudy):
        raise InputError("A further view or image is 3-D, and the study is planar. Give a planar one.")
    detectors = []
    for detector in loaded.content:
        given = _activity(options)
        if times := _times(loaded, options.frame_times, len(detector.frames)):
            given |= {"start_s": times[0], "duration_s": times[1]}
        if options.pixel_mm is not None:
            given["pixel_mm"] = np.full(2, float(options.pixel_mm))
        detectors.append(replace(detector, **given))
    return _Planar(detectors, loaded.source)


def _override_volume(study: DynamicStudy, loaded: Loaded, options: DynamicOptions) -> DynamicStudy:
    """Do the same for a 3-D study. A DICOM PET took its nuclide and units as it was loaded, on the way to SUV."""
    if options.second_view or options.continued_in or options.pixel_mm:
        raise InputError(
            "A second view, a second series or a pixel size goes with a planar study, and this one is 3-D. "
            "Leave it out."
        )
    if times := _times(loaded, options.frame_times, len(study.frames)):
        study = replace(study, frame_start_s=times[0], frame_duration_s=times[1])
    return study if loaded.source.dicom_files else replace(study, **_activity(options))


def _activity(options: DynamicOptions) -> dict[str, Any]:
    nuclide, units = options.nuclide, options.units
    given = {"half_life_s": nuclide and nuclide_named(nuclide).half_life_s, "units": units and units_named(units)}
    return {name: value for name, value in given.items() if value}


def _assign_views(read: _Planar, given: Sequence[View], need_view: bool) -> _Planar:
    detectors, warnings = settle_views(read.detectors, given, need_view)
    return _Planar(detectors, replace(read.source, warnings=(*read.source.warnings, *warnings)))


def _pair_views(first: _Planar, second: _Planar, given: Sequence[View], allow_mismatch: bool) -> _Planar:
    """Join two files as views. To call one the second view of the other is to say that they face opposite ways."""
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
    return _assign_views(_Planar([one, other], _merge_sources(first.source, second.source)), given, need_view=True)


def _append_series(first: _Planar, second: _Planar, given: Sequence[View], allow_mismatch: bool) -> _Planar:
    offset_s = _offset_s(first.source, second.source, "second series", allow_mismatch, same_frame=False)
    if offset_s is None or offset_s > LATEST_IMAGE_S:
        raise InputError("The two series' acquisition times do not put them on one clock. Analyse the first alone.")
    second = _assign_views(second, given if len(given) <= len(second.detectors) else (), need_view=False)
    later = {each.facing.view: replace(each, start_s=each.start_s + offset_s) for each in second.detectors}
    if any(each.facing.view not in later for each in first.detectors):
        raise InputError("The second series lacks a view that the first has. Give one from the same detectors.")
    return _Planar(
        [joined(each, later[each.facing.view]) for each in first.detectors], _merge_sources(first.source, second.source)
    )


def _merge_sources(source: Source, other: Source) -> Source:
    files = source.dicom_files and (*source.dicom_files, *other.dicom_files)
    return replace(source, dicom_files=files, warnings=tuple(dict.fromkeys((*source.warnings, *other.warnings))))


def _offset_s(source: Source, other: Source, what: str, allow_mismatch: bool, *, same_frame: bool) -> float | None:
    """Check that two DICOM inputs belong together, and give the second's start on the first's clock, if known."""
    if not source.dicom_files or not other.dicom_files:
        return None
    from tracersep.io.dicom import header

    with header.suppress_dicom_logging():
        first, second = header.header_of(source.dicom_files[0]), header.header_of(other.dicom_files[0])
        if not allow_mismatch:
            header.check_same_patient(first, second, what, frames=None if same_frame else set())
        starts = first.acquired, second.acquired
    return starts[1].since(starts[0]) if starts[0] and starts[1] else None
