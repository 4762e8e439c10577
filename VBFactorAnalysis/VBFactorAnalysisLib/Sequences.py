"""Frames to and from Slicer's sequences."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

from tracersep.errors import InputError
from tracersep.scene.volumes import volume_from_node

SECONDS = {"s": 1.0, "ms": 0.001, "min": 60.0}


def addSequence(name: str, frames: Iterable[NDArray], startS: NDArray, ijkToRas: NDArray) -> Any:
    """Add a sequence of frames (time, k, j, i), indexed by the second at which each starts.

    It shares their memory. Slicer copies a frame to show it, so nothing that is done to that copy reaches them.
    """
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    sequence.SetIndexName("time")
    sequence.SetIndexUnit("s")
    volume = slicer.vtkMRMLScalarVolumeNode()
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijkToRas))
    with slicer.util.NodeModify(sequence):
        for frame, start in zip(frames, startS, strict=True):
            _share(sequence.SetDataNodeAtValue(volume, f"{start:.10g}"), frame)
    return sequence


def addStack(name: str, frames: NDArray, startS: NDArray, ijkToRas: NDArray) -> Any:
    """Add a sequence of one array's frames, which `framesOf` then gives back without a copy."""
    stack = np.ascontiguousarray(frames, np.float32)
    sequence = addSequence(name, stack, startS, ijkToRas)
    sequence.stack = stack
    return sequence


def sharedFramesOf(sequence: Any) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Return `framesOf` one of our own sequences. A reopened one then holds that array, in place of its own."""
    frames, ijkToRas = framesOf(sequence)
    if frames is not getattr(sequence, "stack", None):
        sequence.stack = frames
        for node, frame in zip(frameNodes(sequence), frames, strict=True):
            _share(node, frame)
    return frames, ijkToRas


def addBrowser(sequence: Any, frame: Any = None) -> tuple[Any, Any]:
    """Return a new browser of the sequence, and the volume that shows its current frame: `frame`, or a new one."""
    browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{sequence.GetName()} browser")
    with slicer.util.NodeModify(browser):
        browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
        if frame:
            browser.AddProxyNode(frame, sequence, False)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return browser, browser.GetProxyNode(sequence)


def proxyOf(sequence: Any) -> Any:
    """Return the volume that shows a sequence's current frame, or None."""
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(sequence)
    return browser.GetProxyNode(sequence) if browser else None


def sequenceBehind(proxy: Any) -> Any:
    """Return the sequence whose current frame this volume shows, or None."""
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(proxy)
    return browser.GetSequenceNode(proxy) if browser else None


def holdsVolumes(sequence: Any) -> bool:
    return sequence.GetDataNodeClassName() == "vtkMRMLScalarVolumeNode"


def frameNodes(sequence: Any) -> list[Any]:
    return [sequence.GetNthDataNode(index) for index in range(sequence.GetNumberOfDataNodes())]


def framesOf(sequence: Any) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Return a sequence's frames (time, k, j, i), and their `ijk_to_ras`."""
    first, *others = volumes = [volume_from_node(node) for node in frameNodes(sequence)]
    if any(
        each.array.shape != first.array.shape or not np.allclose(each.ijk_to_ras, first.ijk_to_ras) for each in others
    ):
        raise InputError(_("The sequence's frames differ in size or position. Resample them to one grid."))
    stack: Any = getattr(sequence, "stack", ())
    if [each.array.ctypes.data for each in volumes] == [frame.ctypes.data for frame in stack]:
        return stack, first.ijk_to_ras
    return np.array([volume.array for volume in volumes], np.float32), first.ijk_to_ras


def indexValues(sequence: Any) -> NDArray[np.float64]:
    return np.array([float(sequence.GetNthIndexValue(n)) for n in range(sequence.GetNumberOfDataNodes())])


def evenFrameS(sequence: Any) -> float | None:
    """Return the frames' length, where the index settles it: even steps in time from zero.

    Uneven values could be starts or middles, and 0, 1, 2 s is what Slicer writes where it knows no time.
    """
    if sequence.GetIndexUnit() not in SECONDS or sequence.GetIndexType() != sequence.NumericIndex:
        return None
    values = indexValues(sequence)
    if len(values) < 2 or values[1] == 1 or not np.allclose(values, np.arange(len(values)) * values[1], rtol=1e-4):
        return None
    return float(values[1]) * SECONDS[sequence.GetIndexUnit()]


def _share(volumeNode: Any, frame: NDArray) -> None:
    image = vtk.vtkImageData()
    image.SetDimensions(*frame.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(frame.ravel()))
    volumeNode.SetAndObserveImageData(image)
