"""The panel: the input, Apply and the export. The lesions and the comparison have files of their own."""

from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from TNNMUSegmentLib import Regions, Scans, Views
from TNNMUSegmentLib.ComparePanel import ComparePanel
from TNNMUSegmentLib.LesionPanel import LesionPanel
from TNNMUSegmentLib.Logic import CT, REGION, TNNMUSegmentLogic
from tracersep.errors import InputError
from tracersep.io.suv import SPELLINGS
from tracersep.io.tracers import NUCLIDES
from tracersep.pet import METHODS, PetResult
from tracersep.scene.export import ask_export_folder
from tracersep.scene.review import ReviewPanel
from tracersep.scene.settings import Settings
from tracersep.scene.widget import ModuleWidget

SETTLING_MS = 150
"""How long the scene must be still, after a brush stroke or a load, before the panel follows it."""


class TNNMUSegmentWidget(ModuleWidget):
    _isRemovingNode = False

    def build(self) -> Settings:
        self.logic = TNNMUSegmentLogic()
        self.settings = self.logic.settings
        self._watches: list[tuple[Any, int]] = []
        self._sceneTimer = self.timer(SETTLING_MS, self._suggestScan)
        self.lesionPanel, self.comparePanel = LesionPanel(self), ComparePanel(self)
        self.batch = ReviewPanel(self, self.ui.batchSection, "pet", self.logic, self.lesionPanel.edit)
        self._connectInput()
        self._bindSettings()
        self.on(self.ui.applyButton, "clicked()", self.apply)
        self.on(self.ui.viewsButton, "clicked()", lambda: self.logic.showReview(self.lesionPanel.selected))
        self.on(self.ui.reviewedBox, "toggled(bool)", lambda: self.logic.setReviewed(self.ui.reviewedBox.checked))
        self.on(self.ui.exportButton, "clicked()", self.export)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._sceneChanged)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAboutToBeRemovedEvent, self._removalStarted)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeRemovedEvent, self._removalEnded)
        return self.settings

    def cleanup(self) -> None:
        super().cleanup()
        self._unwatchNodes()
        self._sceneTimer.stop()

    def enter(self) -> None:
        super().enter()
        self._suggestScan()

    def exit(self) -> None:
        self.lesionPanel.stopAwaiting()

    def timer(self, delayMs: int, action: Callable[[], None]) -> Any:
        """A timer that runs `action` once, this long after its last `start()`, and then refreshes the panel."""
        timer = qt.QTimer(self.parent)
        timer.setSingleShot(True)
        timer.interval = delayMs
        self.on(timer, "timeout()", action)
        return timer

    @property
    def is_listening(self) -> bool:
        """Not while a node is deleted either: a selector then moves to a neighbouring node, which nobody chose."""
        return super().is_listening and not self._isRemovingNode

    def refresh(self) -> None:
        self._watchNodes()
        self._showInput()
        scan, result, whyNoScan = None, None, None
        try:
            scan = self.logic.scan()
            result = self.logic.result() if self.logic.lesionNode else None
        except InputError as error:
            whyNoScan = str(error)
        whyNoResult = whyNoScan or (None if result else _("Press Apply, or click a lesion, first."))
        self._showMessages(scan, result, whyNoScan)
        for control in (self.ui.applyButton, self.ui.addButton, self.ui.boxButton):
            self.disable(control, whyNoScan)
        for control in (self.ui.viewsButton, self.ui.reviewedBox, self.ui.exportButton):
            self.disable(control, whyNoResult)
        self.ui.reviewedBox.checked = result is not None and self.logic.isReviewed()
        self.lesionPanel.refresh(result, whyNoResult)
        self.comparePanel.refresh(whyNoScan)
        self.batch.refresh()

    def apply(self) -> None:
        with self.job(_("Finding the lesions...")) as progress:
            self.logic.apply(progress)
            self.logic.showReview()
            self.lesionPanel.selected = None

    def export(self) -> None:
        if folder := ask_export_folder():
            with slicer.util.WaitCursor():
                notes = self.logic.export(folder, overwrite=True)
            slicer.util.infoDisplay("\n".join([_("The results are written."), *notes]), textFormat=qt.Qt.PlainText)

    def _connectInput(self) -> None:
        ui = self.ui
        self._onChoice(ui.scanSelector, self.logic.selectScan, show=True)
        self._onChoice(ui.ctSelector, self.logic.selectCt, show=True)
        self._onChoice(ui.regionSelector, self.logic.selectRegion, show=False)
        self.on(ui.segmentBox, "currentIndexChanged(int)", self._chooseSegment)
        self.on(ui.boxButton, "clicked()", lambda: self.logic.selectRegion(Regions.addBox(Views.crossing())))

    def _bindSettings(self) -> None:
        ui, asFound = self.ui, (None, _("from the header"))
        self.bind_choice(ui.unitsBox, "units", [asFound, *((name, name) for name in dict.fromkeys(SPELLINGS.values()))])
        self.bind_choice(ui.nuclideBox, "nuclide", [asFound, *((each.name, each.name) for each in NUCLIDES)])
        self.bind_choice(ui.sexBox, "sex", [asFound, ("F", _("female")), ("M", _("male")), ("O", _("other"))])
        self.bind_optional(ui.weightBox, "weight_kg")
        self.bind_optional(ui.doseBox, "dose_mbq")
        self.bind_optional(ui.uptakeBox, "uptake_min")
        self.bind_optional(ui.heightBox, "height_cm")
        self.bind_flag(ui.sulBox, "sul")
        self.bind_choice(ui.methodBox, "method", [(name, name) for name in METHODS])
        self.bind_integer(ui.orderBox, "order")
        self.bind_integer(ui.componentCountBox, "component_count")
        self.bind_number(ui.alphaBox, "alpha")
        self.bind_number(ui.tauBox, "tau")
        self.bind_flag(ui.coreBox, "include_core")
        self.bind_choice(ui.dicomBox, "dicom", [(None, _("None")), ("pet", _("On the PET")), ("ct", _("On the CT"))])
        self.bind_flag(ui.anonymousBox, "anonymous")

    def _onChoice(self, selector: Any, select: Callable[[Any], None], show: bool) -> None:
        def choose() -> None:
            select(selector.currentNode())
            if show:  # at once, so that the views never show another patient than the table
                with suppress(InputError):  # the panel says why this is no PET
                    self.logic.showScan()

        selector.setMRMLScene(slicer.mrmlScene)
        self.on(selector, "currentNodeChanged(vtkMRMLNode*)", choose)

    def _chooseSegment(self) -> None:
        node = self.settings.node(REGION)
        self.logic.selectRegion(node, list(Regions.segmentNames(node))[self.ui.segmentBox.currentIndex])

    def _suggestScan(self) -> None:
        if self.parent.isEntered:
            self.logic.suggestInput()

    def _sceneChanged(self, *_event: Any) -> None:
        self._sceneTimer.start()

    def _removalStarted(self, *_event: Any) -> None:
        self._isRemovingNode = True

    def _removalEnded(self, *_event: Any) -> None:
        self._isRemovingNode = False
        self._sceneChanged()

    def _watchNodes(self) -> None:
        """Follow the edits of every segmentation, and changes to the scan."""
        self._unwatchNodes()
        segmentation, moved = slicer.vtkSegmentation, slicer.vtkMRMLTransformableNode.TransformModifiedEvent
        edits = (segmentation.SourceRepresentationModified, segmentation.SegmentAdded, segmentation.SegmentRemoved)
        watches = list(product(slicer.util.getNodesByClass("vtkMRMLSegmentationNode"), [*edits, moved]))
        if self.logic.scanNode:
            watches += product([self.logic.scanNode], [slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent, moved])
        # Not self.addObserver, which never lets go of a node: a batch would keep every scan in memory.
        self._watches = [(node, node.AddObserver(event, self._sceneChanged)) for node, event in watches]

    def _unwatchNodes(self) -> None:
        while self._watches:
            node, tag = self._watches.pop()
            node.RemoveObserver(tag)

    def _showInput(self) -> None:
        region = self.settings.node(REGION)
        self.ui.scanSelector.setCurrentNode(self.logic.scanNode)
        self.ui.ctSelector.setCurrentNode(self.settings.node(CT))
        self.ui.regionSelector.setCurrentNode(region)
        for control in (self.ui.ctSelector, self.ui.regionSelector, self.ui.unitsSection):
            self.disable(control, None if self.logic.scanNode else _("Choose a PET scan."))
        names = Regions.segmentNames(region)
        chosen = self.settings["regionSegment"]
        self.ui.segmentBox.visible = bool(names)
        self.ui.segmentBox.clear()
        self.ui.segmentBox.addItems(list(names.values()))
        self.ui.segmentBox.currentIndex = list(names).index(chosen) if chosen in names else -1

    def _showMessages(self, scan: Scans.Scan | None, result: PetResult | None, whyNoScan: str | None) -> None:
        warnings = [*(scan.source.warnings if scan else ()), *(result.warnings if result else ())]
        self.ui.warningLabel.text = "\n".join(f"\N{WARNING SIGN} {warning}" for warning in dict.fromkeys(warnings))
        self.ui.warningLabel.visible = bool(warnings)
        if scan is None:
            self.ui.unitsLabel.text, self.ui.ruleLabel.text = whyNoScan or "", ""
            return
        details = scan.source.details
        patterns = {"weight_kg": _("{:.1f} kg"), "dose_mbq": _("{:.1f} MBq"), "uptake_min": _("{:.0f} min uptake")}
        used = [pattern.format(details[name]) for name, pattern in patterns.items() if details.get(name) is not None]
        if details.get("entered_by_hand"):
            used.append(_("typed in: {values}").format(values=details["entered_by_hand"]))
        self.ui.unitsLabel.text = scan.volume.units + (f" ({', '.join(used)})" if used else "")
        self.ui.ruleLabel.text = str(details.get("suv_rule") or "")
