"""Time-activity curves of any segments."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from slicer.i18n import tr as _

from tracersep.contour import Contour
from tracersep.errors import InputError
from tracersep.io.results.dynamic import contour_curves, write_columns
from tracersep.io.results.folder import replacing
from tracersep.scene.charts import Series
from tracersep.scene.segments import contour_from_segment
from tracersep.scene.settings import stored
from tracersep.study import DynamicStudy

from . import Charts, Drawing, Sequences, Studies
from .Outputs import Outputs, ownerOf


class SegmentCurves:
    """A segmentation's curves, taken from the frames on which it was drawn.

    Attributes
    ----------
    means
        By segment name, the mean rate per voxel in each frame.
    columns
        The frames' times, and each segment's mean and sum.
    frame
        The volume on which the segments lie.
    """

    def __init__(self, outputs: Outputs, study: DynamicStudy, segmentation: Any) -> None:
        self.outputs = outputs
        self.study, self.frame = _drawnOn(outputs, study, segmentation)

        contours: dict[str, Contour] = {}
        self.colours = []
        for segmentId in segmentation.GetSegmentation().GetSegmentIDs():
            contour = contour_from_segment(segmentation, segmentId, self.frame)
            if contour.mask.array.size:
                name = f"{contour.name} ({len(contours) + 1})" if contour.name in contours else contour.name
                contours[name] = replace(contour, name=name)
                self.colours.append(segmentation.GetSegmentation().GetSegment(segmentId).GetColor())
        if not contours:
            raise InputError(_("The segmentation is empty. Draw a segment on the study first."))
        self.means: dict[str, NDArray]
        self.means, self.columns = contour_curves(self.study, list(contours.values()))

    def draw(self) -> None:
        minutes = self.study.frame_mid_s / 60
        pairs = zip(self.means.items(), self.colours, strict=True)
        lines = [Series(name, minutes, mean, colour) for (name, mean), colour in pairs]
        units = "counts/s" if self.study.units == "counts" else self.study.units
        yTitle = _("Mean per voxel ({units})").format(units=units)
        Drawing.drawCharts(self.outputs, {"curves.chart": Charts.timeChart(_("Time-activity curves"), lines, yTitle)})
        self.outputs.get("curves.chart").SetLegendVisibility(True)

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as partial:
            write_columns(partial, self.columns)


def _drawnOn(outputs: Outputs, study: DynamicStudy, segmentation: Any) -> tuple[DynamicStudy, Any]:
    """Return the frames under a segmentation, and the volume that shows them.

    A study may be in the scene in several geometries: the user's, each detector's, and as analysed.
    """
    studyNode, original = outputs.studyNode, Studies.originalOf(outputs.studyNode)
    volume = segmentation.GetNodeReference(segmentation.GetReferenceImageGeometryReferenceRole())
    owner = ownerOf(segmentation) or (volume and ownerOf(volume))
    if owner and owner is not studyNode:
        raise InputError(_("These segments were drawn on another study. Choose that study, or other segments."))
    if owner:
        sequence = (volume and Sequences.sequenceBehind(volume)) or outputs.get("renogram.play")
    elif original and original.IsA("vtkMRMLSequenceNode"):
        sequence = original
    elif original and volume is original:
        message = _("These segments lie on a stack whose slices are frames. Draw them on '{name}' instead.")
        raise InputError(message.format(name=studyNode.GetName()))
    else:
        sequence = studyNode
    if sequence is None:
        return study, volume
    frames, ijkToRas = Sequences.framesOf(sequence)
    if sequence is outputs.get("renogram.play"):
        if not np.allclose(Sequences.indexValues(sequence), study.frame_start_s):
            raise InputError(_("The frame times have changed since the analysis. Press Apply first."))
        study = replace(study, units="counts/s" if study.units == "counts" else study.units)
        frames = frames / stored(sequence, "frameS", 1.0)
    count = len(frames)  # a second series is not in the sequence that was loaded
    startS, durationS = study.frame_start_s[:count], study.frame_duration_s[:count]
    shown = replace(
        study, frames=frames, frame_start_s=startS, frame_duration_s=durationS, ijk_to_ras=ijkToRas, opposite=None
    )
    return shown, Sequences.proxyOf(sequence)
