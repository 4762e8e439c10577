"""The DICOM module's reader for dynamic NM, which stock Slicer loads as one volume with no times and no view."""

from pathlib import Path
from typing import Any

import slicer
from DICOMLib import DICOMLoadable, DICOMPlugin
from slicer.i18n import tr as _

from tracersep.io.dynamic import load_dynamic
from tracersep.scene.jobs import error_dialog, undone_on_failure

from . import Sequences, Studies
from .Logic import VBFactorAnalysisLogic

CONFIDENCE = 0.9
"""Above the scalar volume plugin's, so that this reader is the default."""


class DynamicNMPlugin(DICOMPlugin):
    def __init__(self) -> None:
        super().__init__()
        self.loadType = _("Dynamic NM")
        self.tags["imageType"] = "0008,0008"

    def examineFiles(self, files: list[str]) -> list[Any]:
        """Examine one series. The base class keeps the answer, and every series that is loaded passes through here."""
        if not files or self._value(files[0], "modality") != "NM":
            return []
        dynamic = [file for file in files if "DYNAMIC" in self._value(file, "imageType").upper()]
        return [self._loadable(dynamic)] if dynamic else []

    def load(self, loadable: Any) -> Any:
        """Load the files as a sequence, and make it VBFactorAnalysis's study. Slicer would hide a failure's cause."""
        logic = VBFactorAnalysisLogic()
        with error_dialog(), undone_on_failure(logic.getParameterNode()):
            node = Studies.addStudy(load_dynamic([Path(file) for file in loadable.files]), loadable.name)
            self.addSeriesInSubjectHierarchy(loadable, Sequences.proxyOf(node))
            return logic.selectStudy(node)
        return None

    def _value(self, file: str, tag: str) -> str:
        return slicer.dicomDatabase.fileValue(file, self.tags[tag])

    def _loadable(self, files: list[str]) -> Any:
        loadable = DICOMLoadable()
        loadable.files = files
        loadable.name = self.defaultSeriesNodeName(self._value(files[0], "seriesInstanceUID"))
        loadable.tooltip = _("A sequence with the frames' true times and the camera's view")
        loadable.selected = True
        loadable.confidence = CONFIDENCE
        return loadable
