"""A dynamic study from gamma camera files, a dynamic PET series, or a stack of frames in an image file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tracersep.errors import InputError
from tracersep.io.frame_times import FrameTimes, missing_frame_times, parse_frame_times
from tracersep.io.images import LPS_TO_RAS, is_image_file, read_image
from tracersep.io.limits import Files
from tracersep.io.planar import SAME_TIME_S, Detector, as_study, joined, settle_views
from tracersep.io.source import Source
from tracersep.io.suv import SuvOverrides, units_named
from tracersep.io.tracers import HOUR_S, nuclide_named
from tracersep.io.views import OPPOSITE, Facing, Layout, parse_views
from tracersep.progress import Progress, silent
from tracersep.study import DynamicStudy, View
from tracersep.volume import UNKNOWN_UNITS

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


def read_dynamic(
    path: Files,
    *,
    view: str | Sequence[str] | None = None,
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
    """
    given = parse_views(view)
    options = _Options(frame_times, series, energy_window, nuclide, units and units_named(units), False, progress)
    detectors, source = _read(path, options)
    if isinstance(detectors, DynamicStudy):
        if second_view or continued_in:
            raise InputError("A second view or series goes with a planar study, and this one is 3-D. Leave it out.")
        return detectors, source
    more = replace(options, series=None, progress=silent)
    if second_view:
        others, other = _read_planar(second_view, more)
        source = _with_files(source, other)
        offset_s = _offset_s(source, other, "second view", allow_mismatch, same_frame=True)
        if len(detectors) + len(others) > 2:
            raise InputError("With a second view, each file must hold one detector. Give the two-detector file alone.")
        if abs(offset_s or 0) > max(SAME_TIME_S, detectors[0].duration_s[0]) and not allow_mismatch:
            raise InputError("The second view was taken at another time. Give the view that was taken with the first.")
        detectors += others
        if len(given) == 1:
            given = (given[0], OPPOSITE[given[0]])
    detectors, warnings = settle_views(detectors, given, need_view or bool(second_view))
    if continued_in:
        detectors, source = _continued(detectors, source, continued_in, more, given, allow_mismatch)
    if len(detectors[0].frames) < 2:
        raise InputError("The input holds a single frame, and a dynamic study is needed. Give all of its frames.")
    study = as_study(detectors, options.units or "counts")
    by_hand = [name for name, value in (("view", view), ("frame times", frame_times)) if value is not None]
    details = {"view": study.view, "half_life_s": study.half_life_s, "entered_by_hand": ", ".join(by_hand) or None}
    return study, replace(source, details=details, warnings=(*source.warnings, *warnings))


def read_post_void(
    path: Files,
    study: DynamicStudy,
    source: Source,
    *,
    start_s: float | None = None,
    frame_times: FrameTimes | None = None,
    view: str | Sequence[str] | None = None,
    allow_mismatch: bool = False,
) -> tuple[DynamicStudy, Source]:
    """A later static image or series in the study's view, with its times counted from the start of the study.

    `start_s` and `frame_times` replace the headers' times. The patient gets up in between, so the frame of reference
    may differ.
    """
    detectors, later = _read_planar(path, _Options(frame_times, static_too=True))
    offset_s = _offset_s(source, later, "post-void image", allow_mismatch, same_frame=False)
    start_s = offset_s if start_s is None else start_s
    end_s = study.frame_start_s[-1] + study.frame_duration_s[-1]
    if start_s is None or not end_s - SAME_TIME_S <= start_s <= LATEST_IMAGE_S:
        raise InputError(
            f"The post-void image must follow the study, which ends at {end_s:.0f} s, and its start is "
            f"{'not known' if start_s is None else f'at {start_s:.0f} s'}. Give its start, from the start of the study."
        )
    detectors, warnings = settle_views(detectors, parse_views(view), need_view=True)
    detectors.sort(key=lambda each: each.facing.view != study.view)
    if study.view and detectors[0].facing.view != study.view:
        raise InputError(f"The post-void image is not {study.view}, as the study is. Give one in the same view.")
    half_life_s = study.half_life_s or detectors[0].half_life_s
    moved = [replace(each, start_s=each.start_s + start_s, half_life_s=half_life_s) for each in detectors]
    # A static image that is decay corrected is so only to its own start.
    moved = [replace(each, decay_corrected=False) if len(each.frames) == 1 else each for each in moved]
    return as_study(moved, study.units if not later.dicom_files else "counts"), replace(
        later, warnings=(*later.warnings, *warnings)
    )


def _read(path: Files, options: _Options) -> tuple[list[Detector] | DynamicStudy, Source]:
    """The detectors of a planar study, or else a 3-D study, which needs nothing more."""
    half_life_s = nuclide_named(options.nuclide).half_life_s if options.nuclide else None
    if is_image_file(path):
        return _read_stack(Path(str(path)), options, half_life_s)
    from tracersep.io.dicom import dynamic, header

    with header.discreetly():
        export, series = dynamic.find_study(path, options.series, options.progress, static_too=options.static_too)
        if series[0].text("Modality") == "PT":
            overrides = SuvOverrides(units=options.units, nuclide=options.nuclide)
            return dynamic.read_dynamic_pet(export, series, options.frame_times, overrides, options.progress)
        detectors, source = dynamic.read_detectors(export, series, options.frame_times, options.energy_window)
    return [replace(each, half_life_s=half_life_s or each.half_life_s) for each in detectors], source


def _read_planar(path: Files, options: _Options) -> tuple[list[Detector], Source]:
    detectors, source = _read(path, options)
    if isinstance(detectors, DynamicStudy):
        raise InputError("A further view or image is 3-D, and the study is planar. Give a planar one.")
    return detectors, source


def _read_stack(
    path: Path, options: _Options, half_life_s: float | None
) -> tuple[list[Detector] | DynamicStudy, Source]:
    image = read_image(path)
    frames = image.array.astype(np.float32, copy=False)
    if len(frames) == 1 and not (options.static_too and 1 in frames.shape[2:]):
        frames = frames.swapaxes(0, 1)
    if options.frame_times is None:
        raise missing_frame_times(len(frames))
    times = parse_frame_times(options.frame_times, len(frames))
    if 1 not in frames.shape[1:]:
        units = options.units or UNKNOWN_UNITS
        return DynamicStudy(frames, *times, image.ijk_to_ras, None, units, half_life_s), Source(path)
    flat = frames.shape[1:].index(1)
    down, along = np.delete((LPS_TO_RAS @ image.ijk_to_ras)[:3, 2::-1].T, flat, axis=0)
    # Only a coronal geometry says anything: most writers leave the default, which is transverse.
    stated = Layout.of(along, down)
    layout = stated if image.is_oriented and stated.is_frontal else None
    facing = Facing(None, layout, "an image file does not state it")
    detector = Detector(frames.squeeze(1 + flat), *times, np.linalg.norm([down, along], axis=1), facing, half_life_s)
    warning = "The file does not say how its frames lie in the patient. Its first row is taken to be towards the head."
    return [detector], Source(path, warnings=() if layout else (warning,))


def _continued(
    detectors: list[Detector], source: Source, path: Files, options: _Options, given: Sequence[View], allowed: bool
) -> tuple[list[Detector], Source]:
    others, other = _read_planar(path, replace(options, frame_times=None))
    offset_s = _offset_s(source, other, "second series", allowed, same_frame=False)
    if offset_s is None or offset_s > LATEST_IMAGE_S:
        raise InputError("The two series' acquisition times do not put them on one clock. Analyse the first alone.")
    later = {each.facing.view: each for each in settle_views(others, given[: len(others)], need_view=False)[0]}
    if detectors[0].facing.view not in later:
        raise InputError("The second series is not in the view of the first. Give one in the same view.")
    pairs = [(each, later[each.facing.view]) for each in detectors if each.facing.view in later]
    whole = [joined(first, replace(then, start_s=then.start_s + offset_s)) for first, then in pairs]
    return whole, _with_files(source, other)


def _with_files(source: Source, other: Source) -> Source:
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
