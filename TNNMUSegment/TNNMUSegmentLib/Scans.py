"""A PET volume node as the command line would read it: in SUV where that can be known, and never converted twice."""

import json
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from slicer.i18n import tr as _

from TNNMUSegmentLib.Candidates import looksLikeCt
from tracersep.errors import InputError
from tracersep.io.gaps import fill_padding
from tracersep.io.suv import NO_OVERRIDES, SUL, Facts, SuvOverrides, convert, plain_conversion
from tracersep.progress import Progress
from tracersep.scene.settings import restored_source, store, stored
from tracersep.scene.volumes import add_volume, dicom_files, volume_from_node
from tracersep.source import Source
from tracersep.volume import SUV, Volume

SUV_CODE = "{SUVbw}g/ml"
WINDOW_TOP_SUV = 6.0


@dataclass(frozen=True, eq=False)
class Scan:
    """A PET in its node's own coordinates.

    Attributes
    ----------
    factors
        From the node's values to `volume`'s: one, or one per axial slice.
    voxelChecksum, checksum
        The first changes with the node's values, and the second with their units too.
    """

    volume: Volume
    source: Source
    factors: NDArray
    voxelChecksum: int
    checksum: int

    @property
    def windowTop(self) -> float:
        """The node's value to show as full scale. Without SUV, ordinary tissue is taken to have an SUV of 1."""
        top = WINDOW_TOP_SUV
        if self.volume.units not in (SUV, SUL):
            sample = np.nan_to_num(self.volume.array[::2, ::2, ::2])
            top = min(top * float(np.median(sample[sample >= sample.mean()])), float(sample.max())) or top
        return top / float(np.median(self.factors))


def readScan(node: Any, overrides: SuvOverrides, progress: Progress) -> Scan:
    """Read the node's DICOM files if it still shows them; else what was remembered; else its voxels alone."""
    shown = volume_from_node(node)
    if min(shown.array.shape) == 1:
        raise InputError(_("This volume has only one slice. Choose a 3-D PET scan."))
    if looksLikeCt(node):
        raise InputError(_("This volume is a CT. Choose the PET scan here, and the CT below it."))
    if (files := dicom_files(node)) and (scan := _fromDicom(node, shown, files, overrides, progress)):
        return scan
    memory = stored(node, "scan")
    if memory and memory["voxels"] == _checksum(shown):
        return _fromMemory(shown, memory, overrides)
    return _fromVoxels(node, shown, overrides, isAltered=bool(files or memory))


def addScan(volume: Volume, source: Source, name: str) -> Any:
    """Add a node for a scan whose units are already settled."""
    node = add_volume(volume, name)
    _remember(node, volume, source, [1.0], NO_OVERRIDES)
    return node


def version(node: Any) -> tuple[Any, ...]:
    """Return a value that changes whenever `readScan` might: with the voxels, their place or the recorded units."""
    place, units = volume_from_node(node).ijk_to_ras.tobytes(), node.GetVoxelValueUnits()
    return node.GetImageData().GetMTime(), place, node.GetAttribute("DICOM.instanceUIDs"), units and units.GetAsString()


def _fromDicom(
    node: Any, shown: Volume, files: tuple[Path, ...], overrides: SuvOverrides, progress: Progress
) -> Scan | None:
    """Read the files' voxels, since Slicer or another extension may have multiplied the node's by anything."""
    from tracersep.io.pet import read_pet

    volume, source = read_pet(files, overrides, progress=progress)
    factors = _sliceFactors(shown.upright().array, volume.upright().array)
    if factors is None:
        return None
    if not liesAt(shown, volume.upright().corners_ras()):
        volume, source = replace(volume.upright(), ijk_to_ras=shown.upright().ijk_to_ras), _uncitable(source)
    _remember(node, volume, source, factors.tolist(), overrides)
    return _scan(shown, volume, source, factors)


def liesAt(shown: Volume, cornersRas: ArrayLike) -> bool:
    return np.allclose(shown.upright().corners_ras(), cornersRas, rtol=0, atol=0.5)


def _uncitable(source: Source) -> Source:
    warning = "A transform was hardened on the PET. Its SUV holds, but DICOM exports can no longer cite its images."
    return replace(source, dicom_files=(), warnings=(*source.warnings, warning))


def _sliceFactors(shown: NDArray, read: NDArray) -> NDArray | None:
    """Return the factor from each slice shown to the one read. None if they are not the same picture."""
    if shown.shape != read.shape:
        return None
    factors, misfit, total = np.full(len(shown), np.nan), 0.0, 0.0
    for index in range(len(shown)):
        first, second = shown[index].astype(float).ravel(), read[index].astype(float).ravel()
        if first.any():
            factors[index] = first @ second / (first @ first)
        misfit += np.sum((np.nan_to_num(factors[index]) * first - second) ** 2)
        total += second @ second
    return np.nan_to_num(factors, nan=np.nanmedian(factors)) if misfit < 0.005**2 * total else None


def _remember(node: Any, volume: Volume, source: Source, factors: list[float], overrides: SuvOverrides) -> None:
    """Keep the conversion on the node, for a saved scene that is opened where the files are not."""
    memory = {
        "voxels": _checksum(volume_from_node(node)),
        "corners": volume.upright().corners_ras().tolist(),
        "overrides": asdict(overrides),
        "factors": factors,
        "units": volume.units,
        "tracer": volume.tracer,
        "source": json.loads(json.dumps(asdict(source), default=str)),
    }
    store(node, "scan", memory)


def _fromMemory(shown: Volume, memory: dict[str, Any], overrides: SuvOverrides) -> Scan:
    if asdict(overrides) != memory["overrides"]:
        raise InputError(
            _("This scan's DICOM files are not in the database, so its SUV cannot be changed. Undo what you typed.")
        )
    source = restored_source(memory["source"])
    if source.dicom_files and not liesAt(shown, memory["corners"]):
        source = _uncitable(source)
    volume = replace(_scaled(shown, memory["factors"]), units=memory["units"], tracer=memory["tracer"])
    return _scan(shown, volume, source, memory["factors"])


def _fromVoxels(node: Any, shown: Volume, overrides: SuvOverrides, isAltered: bool) -> Scan:
    code = node.GetVoxelValueUnits()
    if code and code.GetCodeValue() == SUV_CODE and not overrides.units:
        conversion = convert(Facts(SUV, origin="already SUVbw in the scene"), overrides, shown)
    else:
        conversion = plain_conversion(overrides, shown)
    warnings = conversion.warnings
    if isAltered:
        warnings += ("The volume was changed after it was loaded, so its headers are not used.",)
    file = node.GetStorageNode() and node.GetStorageNode().GetFileName()
    volume = _scaled(shown, conversion.factors)
    if not np.isfinite([volume.array.min(), volume.array.max()]).all():
        volume = volume.like(volume.array.copy())  # the node's own voxels must stay as they are
    volume, gaps = fill_padding(replace(volume, units=conversion.units, oriented=_isOriented(node, shown, file)))
    if not volume.oriented:
        warnings += ("The file does not say how it lies in the patient, so left and right are unknown.",)
    source = Source(Path(file) if file else None, None, (), conversion.details, warnings + gaps)
    return _scan(shown, volume, source, conversion.factors)


def _isOriented(node: Any, shown: Volume, file: str | None) -> bool:
    """Tell whether left and right are known. Slicer believes a damaged file or a missing geometry, and we refuse it."""
    from tracersep.io.geometry import AS_STORED, place_scan
    from tracersep.io.images import Image, is_image_file, read_image

    isAsLoaded = file and is_image_file(file) and Path(file).is_file() and not node.GetModifiedSinceRead()
    image = read_image(str(file)) if isAsLoaded else Image(shown.array[None], shown.ijk_to_ras, {})
    try:
        placed = place_scan(image, AS_STORED)
    except InputError as error:
        raise InputError(_("The scan does not state its voxel size. Type it under Volumes, Image Spacing.")) from error
    if isAsLoaded and not _isSamePicture(placed.upright(), shown.upright()):
        raise InputError(_("Slicer has misread this file's orientation or voxel size. Convert it to NIfTI."))
    if not placed.oriented:
        store(node, "isOriented", False)  # a saved scene writes the file anew, with an orientation
    return stored(node, "isOriented", True)


def _isSamePicture(first: Volume, second: Volume) -> bool:
    return (
        first.array.shape == second.array.shape
        and np.allclose(first.axes_mm, second.axes_mm, atol=0.01)
        and np.allclose(first.array[::3, ::3, ::3], second.array[::3, ::3, ::3], rtol=1e-3, equal_nan=True)
    )


def _scaled(shown: Volume, factors: ArrayLike) -> Volume:
    factors = np.asarray(factors, np.float32).reshape(-1, 1, 1)
    if (factors == 1).all():
        return shown.like(shown.array.astype(np.float32, copy=False))
    volume = shown.like(shown.array.astype(np.float32))
    volume.upright().array[...] *= factors
    return volume


def _scan(shown: Volume, volume: Volume, source: Source, factors: ArrayLike) -> Scan:
    factors, voxels = np.asarray(factors, np.float32), _checksum(shown)
    return Scan(volume, source, factors, voxels, zlib.crc32(volume.units.encode() + factors.tobytes(), voxels))


def _checksum(volume: Volume) -> int:
    return zlib.crc32(volume.array.data)
