"""The panel: the input, Apply and the export. The lesions and the comparison have files of their own."""

from contextlib import suppress
from itertools import product
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from TNNMUSegmentLib import Candidates, Regions, Scans, Views
from TNNMUSegmentLib.ComparePanel import ComparePanel
from TNNMUSegmentLib.LesionPanel import LesionPanel
from TNNMUSegmentLib.Logic import TNNMUSegmentLogic
from TNNMUSegmentLib.ResponseCases import ResponseCases
from TNNMUSegmentLib.ResponsePanel import ResponsePanel
from TNNMUSegmentLib.Selection import CT, REGION
from tracersep.errors import InputError
from tracersep.io.suv import SPELLINGS
from tracersep.io.tracers import NUCLIDES
from tracersep.pet import METHODS, PetParameters, PetResult
from tracersep.scene.panels import WarningBox, fill_combo, reveal
from tracersep.scene.review import ReviewPanel
from tracersep.scene.settings import Settings
from tracersep.scene.widget import ModuleWidget


class TNNMUSegmentWidget(ModuleWidget):
    def build(self) -> Settings:
        self.logic = TNNMUSegmentLogic()
        self.settings = self.logic.settings
        self.lesionPanel, self.comparePanel = LesionPanel(self), ComparePanel(self)
        self.responsePanel = ResponsePanel(self)
        self.batch = ReviewPanel(self, self.ui.batchSection, "pet", self.logic, self.lesionPanel.edit)
        cases = ResponseCases(self.logic, self.responsePanel.present)
        self.batch.add_job("response", cases, self.responsePanel.edit, cases.study)
        self.warnings = WarningBox(self.ui.warningLabel)
        self._connectInput()
        self._bindSettings()
        self.on(self.ui.applyButton, "clicked()", self.onApply)
        self.on(self.ui.viewsButton, "clicked()", lambda: self.logic.showReview(self.lesionPanel.selected))
        self.on(self.ui.reviewedBox, "toggled(bool)", lambda: self.logic.setReviewed(self.ui.reviewedBox.checked))
        self.on(self.ui.exportButton, "clicked()", self.onExport)
        return self.settings

    def cleanup(self) -> None:
        self.lesionPanel.aim.stop()
        self.lesionPanel.mipClicks.follow()
        super().cleanup()

    def enter(self) -> None:
        super().enter()
        self.settled()
        Views.showOverlays(self.logic.scanNode)
        if self.logic.scanNode and not Views.isOnScreen(self.logic.scanNode):
            self.onScan(self.logic.scanNode)

    def exit(self) -> None:
        super().exit()
        self.lesionPanel.aim.stop()

    def settled(self) -> None:
        """Follow what was loaded, so that the views never show another patient than the table."""
        self.responsePanel.settled()
        scanNode = self.logic.suggestedScan()
        if not self.parent.isEntered:
            if scanNode is not self.logic.scanNode:  # Slicer has put the new scan under the last one's outlines
                Views.showOverlays(None)
                Views.stylePlanes()
        elif scanNode is not self.logic.scanNode:
            self.onScan(scanNode)
        else:
            Candidates.markSeen()
            if self.logic.suggestedCt() is not self.settings.node(CT):
                self.onCt(self.logic.suggestedCt())

    def watched(self) -> list[tuple[Any, int]]:
        node = slicer.vtkMRMLVolumeNode
        changes = [vtk.vtkCommand.ModifiedEvent, node.ImageDataModifiedEvent, node.TransformModifiedEvent]
        changes.append(node.DisplayModifiedEvent)  # the MIP follows the window
        return [
            *product([self.logic.scanNode], changes),
            *self.lesionPanel.aim.watched(),
            *self.responsePanel.watched(),
        ]

    def refresh(self) -> None:
        self._showInput()
        scan, result, whyNoScan = None, None, None
        try:
            scan = self.logic.scan()
            result = self.logic.result() if self.logic.lesionNode else None
        except InputError as error:
            whyNoScan = str(error)
        whyNoResult = whyNoScan or (None if result else _("Press Apply, or click a lesion, first."))
        self._showMessages(scan, result, whyNoScan)
        for control in (self.ui.applyButton, self.ui.addButton, self.ui.boxButton, self.ui.viewsButton):
            self.disable(control, whyNoScan)
        for control in (self.ui.reviewedBox, self.ui.exportButton):
            self.disable(control, whyNoResult)
        self.ui.reviewedBox.checked = result is not None and self.logic.isReviewed()
        self.disable(self.ui.marginBox, None if self.settings["dicom"] else _("Choose DICOM objects first."))
        isTnnmu = PetParameters(self.settings["method"]).algorithm.factorises
        for control in (self.ui.orderBox, self.ui.componentCountBox, self.ui.alphaBox):
            self.disable(control, None if isTnnmu else _("Choose a TNNMU method to set this."))
        self.lesionPanel.refresh(result, whyNoResult)
        self.comparePanel.refresh(whyNoScan)
        self.responsePanel.refresh()
        self.batch.refresh()

    def onApply(self) -> None:
        with self.job(_("Finding the lesions…")) as progress:
            self.logic.apply(progress)
            self.logic.showReview()
            self.lesionPanel.selected = None

    def onExport(self) -> None:
        self.export(lambda folder, progress: self.logic.export(folder, overwrite=True, progress=progress))

    def onScan(self, node: Any) -> None:
        with self.job(_("Reading the PET…")) as progress, suppress(InputError):  # the panel says why it is no PET
            self.logic.selectScan(node)
            Views.showOverlays(node)
            self.logic.scan(progress)
            self.logic.showReview()
        reveal(self.ui.scanSelector)

    def onCt(self, node: Any) -> None:
        self.logic.selectCt(node)
        with suppress(InputError):
            self.logic.showScan()

    def onBox(self) -> None:
        self.logic.showPlanes()
        self.logic.selectRegion(Regions.addBox(Views.crossing()))

    def onSegment(self) -> None:
        node = self.settings.node(REGION)
        self.logic.selectRegion(node, list(Regions.segmentNames(node))[self.ui.segmentBox.currentIndex])

    def _connectInput(self) -> None:
        self.on_pick(self.ui.scanSelector, self.onScan)
        self.on_pick(self.ui.ctSelector, self.onCt)
        self.on_pick(self.ui.regionSelector, self.logic.selectRegion)
        self.on(self.ui.segmentBox, "currentIndexChanged(int)", self.onSegment)
        self.on(self.ui.boxButton, "clicked()", self.onBox)

    def _bindSettings(self) -> None:
        ui, asFound = self.ui, (None, _("from the header"))
        self.bind_choice(ui.unitsBox, "units", [asFound, *((name, name) for name in dict.fromkeys(SPELLINGS.values()))])
        self.bind_choice(ui.nuclideBox, "nuclide", [asFound, *((each.name, each.name) for each in NUCLIDES)])
        self.bind_choice(ui.sexBox, "sex", [asFound, ("F", _("female")), ("M", _("male")), ("O", _("other"))])
        self.bind_optional(ui.weightBox, "weight_kg")
        self.bind_optional(ui.doseBox, "dose_mbq")
        self.bind_optional(ui.uptakeBox, "uptake_min")
        self.bind_optional(ui.heightBox, "height_cm")
        self.bind_choice(ui.searchBox, "search", [("lungs", _("Lungs")), ("body", _("Body"))])
        self.bind_flag(ui.sulBox, "sul")
        self.bind_choice(ui.methodBox, "method", [(name, name) for name in METHODS])
        self.bind_integer(ui.orderBox, "order")
        self.bind_integer(ui.componentCountBox, "component_count")
        self.bind_number(ui.alphaBox, "alpha")
        self.bind_number(ui.tauBox, "tau")
        self.bind_flag(ui.coreBox, "include_core")
        self.bind_choice(ui.dicomBox, "dicom", [(None, _("None")), ("pet", _("On the PET")), ("ct", _("On the CT"))])
        self.bind_optional(ui.marginBox, "margin_mm")
        self.bind_flag(ui.anonymousBox, "anonymous")

    def _showInput(self) -> None:
        region = self.settings.node(REGION)
        self.ui.scanSelector.setCurrentNode(self.logic.scanNode)
        self.ui.ctSelector.setCurrentNode(self.settings.node(CT))
        self.ui.regionSelector.setCurrentNode(region)
        for control in (self.ui.ctSelector, self.ui.regionSelector, self.ui.unitsSection):
            self.disable(control, None if self.logic.scanNode else _("Choose a PET scan."))
        names = Regions.segmentNames(region)
        chosen = self.settings["regionSegment"]
        self.ui.searchBox.visible = region is None
        self.ui.segmentBox.visible = bool(names)
        fill_combo(self.ui.segmentBox, list(names.values()), list(names).index(chosen) if chosen in names else -1)

    def _showMessages(self, scan: Scans.Scan | None, result: PetResult | None, whyNoScan: str | None) -> None:
        warnings = [*(scan.source.warnings if scan else ()), *(result.warnings if result else ())]
        self.warnings.show(warnings)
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
