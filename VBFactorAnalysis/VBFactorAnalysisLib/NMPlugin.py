"""The DICOM module's reader for dynamic NM, which stock Slicer loads as one volume with no times and no view."""

from pathlib import Path
from typing import Any

import slicer
from DICOMLib import DICOMLoadable, DICOMPlugin
from slicer.i18n import tr as _

from tracersep.io.dynamic import load_dynamic
from tracersep.scene.jobs import undone_on_failure

from . import Sequences, Studies
from .Logic import VBFactorAnalysisLogic

CONFIDENCE = 0.9
"""Above the scalar volume plugin's, so that this reader is the default."""


class DynamicNMPlugin(DICOMPlugin):
    def __init__(self) -> None:
        super().__init__()
        self.loadType = _("Dynamic NM")
        self.tags["imageType"] = "0008,0008"

    def examineForImport(self, fileLists: list[list[str]]) -> list[Any]:
        return [self._loadable(dynamic) for files in fileLists if (dynamic := list(filter(self._isDynamic, files)))]

    def load(self, loadable: Any) -> Any:
        """Load the files as a sequence, and make it VBFactorAnalysis's study."""
        logic = VBFactorAnalysisLogic()
        with undone_on_failure(logic.getParameterNode()):
            node = Studies.addStudy(load_dynamic([Path(file) for file in loadable.files]), loadable.name)
            self.addSeriesInSubjectHierarchy(loadable, Sequences.proxyOf(node))
            return logic.selectStudy(node)

    def _isDynamic(self, file: str) -> bool:
        modality, imageType = (
            slicer.dicomDatabase.fileValue(file, self.tags[key]) for key in ("modality", "imageType")
        )
        return modality == "NM" and "DYNAMIC" in imageType.upper()

    def _loadable(self, files: list[str]) -> Any:
        loadable = DICOMLoadable()
        loadable.files = files
        seriesUid = slicer.dicomDatabase.fileValue(files[0], self.tags["seriesInstanceUID"])
        loadable.name = self.defaultSeriesNodeName(seriesUid)
        loadable.tooltip = _("A sequence with the frames' true times and the camera's view")
        loadable.selected = True
        loadable.confidence = CONFIDENCE
        return loadable
