"""A CT volume node: as the core takes it, and as a DICOM export cites it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from slicer.i18n import tr as _

from TNNMUSegmentLib import Scans
from TNNMUSegmentLib.Candidates import looksLikeCt
from tracersep.errors import InputError
from tracersep.io.ct_grid import HU, coverage, downsample
from tracersep.progress import silent
from tracersep.scene.settings import restored_source, store, stored
from tracersep.scene.volumes import add_volume, dicom_files, matrix_between, volume_from_node
from tracersep.source import Source
from tracersep.volume import Volume

if TYPE_CHECKING:
    from tracersep.io.results.pet import CitedCt


def addCt(ct: Volume, source: Source, name: str) -> Any:
    """Add a node for a CT that is already on a coarse grid."""
    node = add_volume(ct, name)
    store(node, "ctSource", json.loads(json.dumps(asdict(source), default=str)))
    return node


def readCt(ctNode: Any, scanNode: Any) -> tuple[Volume, Source] | tuple[None, None]:
    """Bring a CT into the PET's own coordinates. One that is no CT, is warped or misses the PET is only shown."""
    if ctNode is None or ctNode.GetImageData() is None:
        return None, None
    shown, scan, source = volume_from_node(ctNode), volume_from_node(scanNode), stored(ctNode, "ctSource")
    matrix = matrix_between(ctNode, scanNode, shown)
    if matrix is None or not (source or looksLikeCt(ctNode)):
        return None, None
    ct = Volume(shown.array, matrix @ shown.ijk_to_ras, HU)
    if not coverage(ct, scan):
        return None, None
    if source:
        return ct, restored_source(source)
    file = ctNode.GetStorageNode() and ctNode.GetStorageNode().GetFileName()
    return downsample(ct, scan, lambda level: (ct.array[level], 1, 0), silent), Source(Path(file) if file else None)


def version(ctNode: Any, scanNode: Any) -> tuple[Any, ...] | None:
    """Return a value that changes whenever `readCt` might, for one PET: with the CT's voxels or its place."""
    if ctNode is None or ctNode.GetImageData() is None:
        return None
    matrix = matrix_between(ctNode, scanNode, volume_from_node(ctNode))
    return ctNode, Scans.version(ctNode), None if matrix is None else matrix.tobytes()


def citedCt(ctNode: Any, scanNode: Any) -> "CitedCt":
    """Return the CT for a DICOM export to cite, with the lesions where the views show them on it."""
    from tracersep.io.dicom import folder, header, stack
    from tracersep.io.results.pet import CitedCt

    files = dicom_files(ctNode) if ctNode else ()
    if not files:
        raise InputError(_("To cite the CT, load it through the DICOM module and choose it as the CT."))
    with header.suppress_dicom_logging():
        grids = [stack.stack_slices(series).grid for series in folder.find_series(files, ["CT"]).series]
    if not any(Scans.liesAt(volume_from_node(ctNode), grid.upright().corners_ras()) for grid in grids):
        raise InputError(_("The CT no longer lies where its files say. Load it again, and do not harden or crop it."))
    matrix = matrix_between(scanNode, ctNode, volume_from_node(scanNode))
    if matrix is None:
        raise InputError(_("A warp lies between the PET and the CT. Use a linear registration, or cite the PET."))
    if np.allclose(matrix, np.eye(4), atol=1e-6):
        return CitedCt(files)
    return CitedCt(files, lambda mask: Volume(mask.array, matrix @ mask.ijk_to_ras))
