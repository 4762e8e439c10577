"""Studies in the scene. Each is a sequence that remembers its header, so a saved scene needs none of its files."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import slicer
from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.io.dynamic import Loaded, load_dynamic
from tracersep.io.images import Image, finite, is_image_file
from tracersep.io.planar import Detector, detectors_of, settle_views
from tracersep.io.results.text import plain
from tracersep.io.views import Facing, Layout
from tracersep.scene.settings import restored_source, store, stored
from tracersep.scene.volumes import dicom_files, place_with, volume_from_node
from tracersep.source import Source
from tracersep.study import DynamicStudy, planar_geometry

from . import Sequences
from .Drawing import setGreys
from .Outputs import Outputs, ownerOf

ARRAYS = ("start_s", "duration_s", "pixel_mm", "frame_start_s", "frame_duration_s")
ORIGINAL = "TracerSep.original"
"""The reference from a study to the user's volume or sequence, where it was made from one."""


@dataclass(frozen=True)
class Header:
    """What a study's sequence remembers of its file.

    Attributes
    ----------
    parts
        The fields, but for the frames, of each `Detector` or of the one 3-D `DynamicStudy`, as JSON values.
    source
        The same of its `Source`.
    stamps
        The size and time of each DICOM file.
    """

    id: str
    parts: list[dict[str, Any]]
    source: dict[str, Any]
    stamps: list[list[int]]
    timed: bool
    sized: bool = True

    @property
    def isPlanar(self) -> bool:
        return "facing" in self.parts[0]

    @property
    def views(self) -> list[str | None]:
        """Each detector's view, the shown one first. None where the header leaves it open."""
        facings = [part["facing"] for part in self.parts if "facing" in part]
        views = [facing["view"] for facing in facings]
        inDoubt = any(each["contradictory"] or views.count(each["view"]) > 1 for each in facings if each["view"])
        return [None] * len(views) if inDoubt else views

    @property
    def view(self) -> str | None:
        return next(iter(self.views), None)

    @property
    def startS(self) -> list[float]:
        return self.parts[0]["start_s" if self.isPlanar else "frame_start_s"]

    @property
    def patient(self) -> dict[str, str]:
        return self.source["patient"] or {}

    def hasItsFiles(self) -> bool:
        """Return False where the study's DICOM files are gone or were replaced, perhaps by another patient's."""
        return _stamps(restored_source(self.source)) == self.stamps

    def describe(self) -> str:
        """Describe the study in one line."""
        endS = self.startS[-1] + self.parts[0]["duration_s" if self.isPlanar else "frame_duration_s"][-1]
        timing = _("{count} frames over {minutes:.1f} min") if self.timed else _("{count} frames of unknown length")
        names = {"posterior": _("posterior"), "anterior": _("anterior"), None: _("unknown view")}
        views = " + ".join(names[view] for view in self.views) or _("3-D")
        who = ", ".join(filter(None, map(self.patient.get, ("name", "id", "study_date"))))
        return "; ".join(filter(None, (who, timing.format(count=len(self.startS), minutes=endS / 60), views))) + "."


def addStudy(loaded: Loaded, name: str) -> Any:
    """Put a study into the scene and return its sequence. Each further detector gets a sequence of its own."""
    name = slicer.mrmlScene.GenerateUniqueName(name)
    if isinstance(loaded.content, DynamicStudy):
        parts: list[Any] = [loaded.content]
        node = Sequences.addStack(name, parts[0].frames, parts[0].frame_start_s, parts[0].ijk_to_ras)
    else:
        parts = _uprightIfKnown(loaded.content)
        node = _addDetector(parts[0], name)
    outputs = Outputs(node)
    for number, detector in enumerate(parts[1:], 2):
        title = detector.facing.view or _("detector {number}").format(number=number)
        other = outputs.keep(f"detector{number}", _addDetector(detector, outputs.named(title)))
        outputs.keepPlayer(f"detector{number}", other)
    frame = outputs.keepPlayer("study", node)
    outputs.get("study.browser").SetSelectedItemNumber(node.GetNumberOfDataNodes() // 3)  # the first frames are blank
    setGreys(frame, volume_from_node(frame).array)
    described = [{field.name: getattr(part, field.name) for field in fields(part)[1:]} for part in parts]
    kept = Header(uuid4().hex, described, plain(loaded.source), _stamps(loaded.source), loaded.timed, loaded.sized)
    store(node, "header", plain(kept))
    outputs.hangUnder(frame)
    return node


def addSettledStudy(study: DynamicStudy, source: Source, name: str, startS: float = 0.0) -> Any:
    """Do the same for a planar study that has been read or simulated already. Its clock is set to zero at `startS`."""
    detectors = [replace(each, start_s=each.start_s - startS) for each in detectors_of(study)]
    return addStudy(Loaded(detectors, source, timed=True), name)


def asStudy(node: Any, isStatic: bool = False) -> Any:
    """Return the study that a sequence or volume belongs to. If there is none, it is made as a copy."""
    node = ownerOf(node) or Sequences.sequenceBehind(node) or node
    if stored(node, "header"):
        return node
    if study := next((each for each in allStudies() if originalOf(each) is node), None):
        return study
    study = addStudy(_loadForeign(node, isStatic), _("{name} study").format(name=node.GetName()))
    study.SetNodeReferenceID(ORIGINAL, node.GetID())
    shown = Sequences.proxyOf(node) if node.IsA("vtkMRMLSequenceNode") else node
    if shown and not header(study).isPlanar:
        place_with(Sequences.proxyOf(study), shown)
    return study


def allStudies() -> list[Any]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLSequenceNode") if stored(node, "header")]


def originalOf(study: Any) -> Any:
    return study.GetNodeReference(ORIGINAL)


def isSamePatient(one: Any, other: Any) -> bool:
    """Return False only where both headers name a patient, and not the same."""
    patients = [header(node).patient for node in (one, other)]
    return all(len({patient.get(field) for patient in patients} - {None, ""}) <= 1 for field in ("id", "name"))


def header(node: Any) -> Header:
    return Header(**stored(node, "header"))


def loadedFrom(node: Any) -> Loaded:
    """Return a study as `addStudy` was given it."""
    kept = header(node)
    source = restored_source(kept.source)
    source = source if kept.hasItsFiles() else replace(source, dicom_files=())
    sequences = [node, *(Outputs(node).get(f"detector{number}") for number in range(2, len(kept.parts) + 1))]
    parts = []
    for sequence, part in zip(sequences, kept.parts, strict=True):
        values: dict[str, Any] = {name: np.array(value) if name in ARRAYS else value for name, value in part.items()}
        if sequence is None or sequence.GetNumberOfDataNodes() != len(part.get("start_s") or part["frame_start_s"]):
            raise InputError(_("Frames of this study have been deleted or added. Load it again."))
        frames, ijkToRas = Sequences.sharedFramesOf(sequence)
        if not kept.isPlanar:
            values["ijk_to_ras"] = ijkToRas
            return Loaded(DynamicStudy(frames, **values), source, kept.timed, kept.sized)
        layout = values["facing"]["layout"]
        values["facing"] = Facing(**values["facing"] | {"layout": layout and Layout(**layout)})
        parts.append(Detector(frames[:, 0], **values))
    return Loaded(parts, source, kept.timed, kept.sized)


def _stamps(source: Source) -> list[list[int]]:
    return [[status.st_size, status.st_mtime_ns] for status in map(Path.stat, source.dicom_files)]


def _uprightIfKnown(detectors: list[Detector]) -> list[Detector]:
    """Turn detectors upright. Those of unknown view stay as stored, until the user gives the view."""
    settled, warnings = settle_views(detectors, (), need_view=False)
    return detectors if warnings else settled


def _addDetector(detector: Detector, name: str) -> Any:
    geometry = planar_geometry(detector.facing.view, *detector.pixel_mm)
    return Sequences.addStack(name, detector.frames[:, np.newaxis], detector.start_s, geometry)


def _loadForeign(node: Any, isStatic: bool) -> Loaded:
    """Load the DICOM files behind a node, whose times and view Slicer drops; failing those, its voxels."""
    isSequence = node.IsA("vtkMRMLSequenceNode")
    if isSequence and not Sequences.holdsVolumes(node):
        raise InputError(_("This sequence holds no grey-scale volumes. Choose a dynamic study."))
    if isSequence:
        frames, ijkToRas = Sequences.framesOf(node)
    else:
        volume = volume_from_node(node)
        frames, ijkToRas = volume.array[np.newaxis].astype(np.float32), volume.ijk_to_ras
    if files := _filesBehind(node):
        loaded = load_dynamic(files, static_too=isStatic)
        first = loaded.content if isinstance(loaded.content, DynamicStudy) else loaded.content[0]
        if sorted(first.frames.shape[-2:]) == sorted(frames.shape[-2:]):  # else it has been cropped or resampled
            return loaded
    loaded = load_dynamic(Image(finite(frames), ijkToRas, {}), static_too=isStatic)
    frameS = Sequences.evenFrameS(node) if isSequence else None
    return _timed(loaded, frameS) if frameS else loaded


def _timed(loaded: Loaded, frameS: float) -> Loaded:
    """Stretch frames of unknown length, which stand at 1 s each."""
    old = loaded.content
    if isinstance(old, DynamicStudy):
        study = replace(old, frame_start_s=old.frame_start_s * frameS, frame_duration_s=old.frame_duration_s * frameS)
        return replace(loaded, content=study, timed=True)
    detectors = [replace(each, start_s=each.start_s * frameS, duration_s=each.duration_s * frameS) for each in old]
    return replace(loaded, content=detectors, timed=True)


def _filesBehind(node: Any) -> list[Path]:
    frames = Sequences.frameNodes(node) if node.IsA("vtkMRMLSequenceNode") else []
    if files := list(dict.fromkeys(file for each in (node, *frames) for file in dicom_files(each))):
        return files
    storage = node.GetStorageNode()
    name = storage.GetFileName() if storage and not frames else None
    return [Path(name)] if name and Path(name).is_file() and _isDicom(name) else []


def _isDicom(name: str) -> bool:
    from pydicom.misc import is_dicom

    return not is_image_file(name) and is_dicom(name)
