"""The module's panel."""

from functools import partial
from itertools import product
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.io.tracers import NUCLIDES
from tracersep.renal.result import FACTOR_NAMES, SIDES
from tracersep.scene.jobs import error_dialog
from tracersep.scene.panels import WarningBox, fill_combo
from tracersep.scene.review import ReviewPanel
from tracersep.scene.segments import open_segment_editor
from tracersep.scene.settings import Settings
from tracersep.scene.widget import ModuleWidget

from . import Boxes, Inputs, Pages, Studies, Views
from .Cases import Cases
from .Inputs import COMPANIONS
from .Logic import VBFactorAnalysisLogic
from .Outputs import ownerOf
from .Pages import AWAY, CHECKS_PAGE, MODELS_PAGE
from .Record import FACTORS, RENOGRAM, Choices, Run

PAUSE_MS = 300
"""The numbers follow a change once the user has stopped typing or painting for this long."""

TEXTS = (
    "frameTimes",
    "pixelMm",
    "furosemideMin",
    "postVoidStartMin",
    "postVoidFrameTimes",
    "leftDepthMm",
    "rightDepthMm",
)


class VBFactorAnalysisWidget(ModuleWidget):
    def build(self) -> Settings:
        self.logic = VBFactorAnalysisLogic()
        self.settings = self.logic.settings
        self._pages: list[str] = []
        self._failure: tuple[Choices, str] | None = None
        self._askedOf: Any = None
        self._pause = self.timer(PAUSE_MS, self.onPause)
        self._buildStudy()
        self._buildMethod()
        self._buildResult()
        self.warnings = WarningBox(self.ui.warningsLabel)
        self.batch = ReviewPanel(self, self.ui.batchSection, "renal", Cases(self.logic), self.onEdit)
        return self.settings

    def enter(self) -> None:
        if self.logic.studyNode is None and (studies := Studies.allStudies()):
            with error_dialog():
                self.logic.selectStudy(studies[-1])
        elif self.logic.studyNode and not Views.areShown() and not self.settings[AWAY]:
            with error_dialog():
                self.logic.show()
        super().enter()

    def watched(self) -> list[tuple[Any, int]]:
        if self.logic.studyNode is None:
            return []
        return list(product(Boxes.boxNodes(self.logic.outputs).values(), [vtk.vtkCommand.ModifiedEvent]))

    def _buildStudy(self) -> None:
        ui = self.ui
        self.on_pick(ui.studySelector, self.onStudy)
        self._companionSelectors = {role: getattr(ui, f"{role}Selector") for role in COMPANIONS}
        for role, selector in self._companionSelectors.items():
            self.on_pick(selector, partial(self.onCompanion, role))
        self.on(ui.openButton, "clicked()", self.onOpen)
        self.on(ui.applyButton, "clicked()", self.onApply)
        for name in TEXTS:
            self.bind_text(getattr(ui, f"{name}Edit"), name)
        views = [(None, _("As in the header")), ("posterior", _("Posterior")), ("anterior", _("Anterior"))]
        self.bind_choice(ui.viewBox, "view", views)
        self.bind_choice(ui.nuclideBox, "nuclide", [views[0], *((each.name, each.name) for each in NUCLIDES)])

    def _buildMethod(self) -> None:
        ui = self.ui
        self.bind_choice(ui.analysisBox, "analysis", [(RENOGRAM, _("Renogram")), (FACTORS, _("Factors only"))])
        self.bind_choice(ui.modelBox, "model", [(None, _("Default")), ("fa", "FA"), ("faroi", "FAROI"), ("cfa", "CFA")])
        self.bind_choice(ui.transplantBox, "transplant", [(None, _("Automatic")), (True, _("Yes")), (False, _("No"))])
        noises = [("correspondence", _("Correspondence")), ("isotropic", _("Isotropic")), ("estimated", _("Estimated"))]
        self.bind_choice(ui.noiseBox, "noise", noises)
        self.bind_integer(ui.maxFactorsSpinBox, "maxFactors")
        self.bind_flag(ui.motionCheckBox, "correctMotion")

    def _buildResult(self) -> None:
        ui = self.ui
        ui.summaryLabel.styleSheet = "font-weight: bold"
        ui.factorNameBox.addItems(list(FACTOR_NAMES))
        self.bind_flag(ui.anonymousCheckBox, "anonymous")
        self.bind_flag(ui.dicomCheckBox, "dicom")
        self.bind_node(ui.segmentationSelector, "segmentation")
        self.on(ui.pageBox, "activated(int)", self.onPage)
        self.on(ui.sheetSpinBox, "valueChanged(int)", self.onSheet)
        self.on(ui.windowStartSpinBox, "valueChanged(double)", self.onWindow)
        self.on(ui.windowEndSpinBox, "valueChanged(double)", self.onWindow)
        self.on(ui.factorBox, "activated(int)", self.update)
        self.on(ui.factorNameBox, "activated(int)", self.onRename)
        self._boxTicks = {side: getattr(ui, f"{side}BoxCheckBox") for side in SIDES}
        for side, tick in self._boxTicks.items():
            self.on(tick, "toggled(bool)", partial(self.onBox, side))
        for button, action in (
            (ui.automaticWindowButton, self.onAutomaticWindow),
            (ui.editButton, self.onEdit),
            (ui.discardButton, self.onDiscard),
            (ui.acceptButton, self.logic.accept),
            (ui.exportButton, self.onExport),
            (ui.plotButton, self.onPlot),
            (ui.saveCurvesButton, self.onSaveCurves),
        ):
            self.on(button, "clicked()", action)

    def refresh(self) -> None:
        self.logic.forgetClosed()
        self._refreshStudy()
        run = self.logic.run
        self._refreshPages(run)
        self._refreshRenogram(run)
        self._refreshResult(run)
        self.batch.refresh()

    def _refreshStudy(self) -> None:
        ui, node = self.ui, self.logic.studyNode
        made = [each.GetID() for each in slicer.util.getNodesByClass("vtkMRMLStorableNode") if ownerOf(each)]
        chosen = [(selector, Inputs.companion(node, role)) for role, selector in self._companionSelectors.items()]
        for selector, each in [(ui.studySelector, node), *chosen]:
            selector.sortFilterProxyModel().hiddenNodeIDs = made  # a study's frames and factors are no studies
            selector.setCurrentNode(each)
        missing = self.logic.whatIsMissing()
        ui.descriptionLabel.text = f"{Studies.header(node).describe() if node else ''} {missing or ''}".strip()
        isAsked = bool(node and missing and (Studies.header(node).isPlanar or not Studies.header(node).timed))
        if isAsked or node is not self._askedOf:  # open where the file leaves a question, and else closed
            ui.acquisitionSection.collapsed, self._askedOf = not isAsked, node
        self.disable(ui.applyButton, missing)

        noStudy = None if node else missing
        isRenogram = self.settings["analysis"] == RENOGRAM
        for control in (ui.frameTimesEdit, ui.analysisBox, ui.modelBox, ui.nuclideBox, ui.extrasSection):
            self.disable(control, noStudy)
        for control in (ui.viewBox, ui.pixelMmEdit, ui.motionCheckBox):
            self.disable(control, noStudy or (None if Studies.header(node).isPlanar else _("This study is 3-D.")))
        for control in (ui.furosemideMinEdit, ui.transplantBox):
            self.disable(control, noStudy or (None if isRenogram else _("This is for a renogram.")))
        for control in (ui.maxFactorsSpinBox, ui.noiseBox):
            self.disable(control, noStudy or (_("This is for the analysis Factors only.") if isRenogram else None))
        noSegments = None if self.settings.node("segmentation") else _("Choose a segmentation.")
        for control in (ui.plotButton, ui.saveCurvesButton):
            self.disable(control, Inputs.whatIsMissing(node, Inputs.reading(self.settings), False) or noSegments)

    def _refreshPages(self, run: Run | None) -> None:
        ui, isRenogram, isAway = self.ui, run and run.isRenogram, self.settings[AWAY]
        titles = {RENOGRAM: _("Renogram"), CHECKS_PAGE: _("Checks")} if isRenogram else {}
        titles |= {FACTORS: _("Factors"), MODELS_PAGE: _("Models side by side")} if run else {}
        self._pages = list(titles)
        page, sheets = self.settings["page"], len(Pages.sheets(self.settings))
        row = self._pages.index(page) if page in titles else 0
        fill_combo(ui.pageBox, list(titles.values()), -1 if isAway else row)
        self.disable(ui.pageBox, None if run else _("Press Apply first."))
        ui.sheetSpinBox.visible = sheets > 1
        ui.sheetSpinBox.maximum = max(sheets, 1)
        ui.sheetSpinBox.suffix = _(" of {count}").format(count=sheets)
        ui.sheetSpinBox.value = self.settings["sheet"]
        played = "renogram.play" if isRenogram else "study"
        isPlaying = self.logic.studyNode and not sheets and not isAway
        browser = self.logic.outputs.get(f"{played}.browser") if isPlaying else None
        if browser:
            slicer.modules.sequences.setToolBarActiveBrowserNode(browser)
        for player in (ui.playWidget, ui.seekWidget):
            player.setMRMLSequenceBrowserNode(browser)
            player.visible = browser is not None

    def _refreshRenogram(self, run: Run | None) -> None:
        ui = self.ui
        isRenogram = bool(run and run.isRenogram)
        ui.editButton.visible = isRenogram
        ui.correctionsSection.visible = isRenogram or self.settings["analysis"] == RENOGRAM
        noResult = None if isRenogram else _("Press Apply first.")
        for control in (ui.windowStartSpinBox, ui.windowEndSpinBox, ui.factorBox, ui.factorNameBox):
            self.disable(control, noResult)
        noWindow = None if self.settings["uptakeWindowS"] else _("The window is the automatic one.")
        self.disable(ui.automaticWindowButton, noWindow)
        boxes = self.logic.boxes() if self.logic.studyNode else {}
        for side, tick in self._boxTicks.items():
            tick.checked = side in boxes
            self.disable(tick, self.logic.whatIsMissing())
        isEdited = boxes or self.settings["factorNames"] or (isRenogram and self.logic.regions.edited())
        self.disable(ui.discardButton, None if isEdited else _("Nothing has been edited."))
        if run is None or run.window is None:
            ui.windowStartSpinBox.value = ui.windowEndSpinBox.value = 0
            fill_combo(ui.factorBox, [], -1)
            return
        chosen = self.settings["uptakeWindowS"]
        for spinBox, value in zip((ui.windowStartSpinBox, ui.windowEndSpinBox), chosen or run.window, strict=True):
            if spinBox.value != round(value):
                spinBox.value = value
        names = [self.settings["factorNames"].get(str(index), name) for index, name in enumerate(run.names)]
        row = min(max(ui.factorBox.currentIndex, 0), len(names) - 1)
        fill_combo(ui.factorBox, [f"{number} {name}" for number, name in enumerate(names, 1)], row)
        if names:
            ui.factorNameBox.currentIndex = ui.factorNameBox.findText(names[row])
        self.disable(ui.editButton, None if self.logic.regions.node else _("Press Apply to draw the regions again."))

    def _refreshResult(self, run: Run | None) -> None:
        """Show the numbers, unless they no longer answer to the settings or to the images on screen."""
        ui, reason = self.ui, self._whyWithheld(run)
        Views.showTable(None if reason else self.logic.outputs.get("renogram.table"))
        if not reason and not self.logic.isCurrent():
            reason = _("Updating…")
            self._pause.start()
        if reason or run is None:
            ui.summaryLabel.text = reason
            self.warnings.show(())
            for button in (ui.acceptButton, ui.exportButton):
                self.disable(button, reason)
            return
        ui.summaryLabel.text = f"{run.summary} {_('Reviewed.') if run.accepted else _('Unreviewed.')}"
        earlier = _("Version {version} made this result. To change or export it, press Apply: the numbers may differ.")
        earlier = None if run.isOfThisVersion else earlier.format(version=run.version)
        self.warnings.show(filter(None, [earlier, *run.notes, *run.warnings]))
        self.disable(ui.exportButton, earlier)
        inBatch = _("This is a batch's case. Accept it under Review a batch.") if self.batch.is_showing_case else None
        self.disable(ui.acceptButton, inBatch or (_("The result is accepted.") if run.accepted else None))

    def _whyWithheld(self, run: Run | None) -> str | None:
        if run is None:
            return _("There is no result yet. Press Apply.")
        if self.settings[AWAY]:
            return _("The views show another image. Choose it as the study, or a page under Show to come back.")
        if self.logic.needsApply():
            return _("The result is out of date. Press Apply.")
        if self._failure and self._failure[0] == self.logic.choices():
            return _("The result is out of date. {cause}").format(cause=self._failure[1])
        return None

    def onPause(self) -> None:
        """Revise the result. What is wrong with a half-typed value goes into the panel, not into a dialog."""
        if self.logic.needsApply() or self.logic.isCurrent():
            return
        self._failure = (self.logic.choices(), "")  # so that a fault is shown once, and not at every pause
        try:
            with self.quietly():
                self.logic.analysis()
            self._failure = None
        except InputError as error:
            self._failure = (self.logic.choices(), str(error))

    def onStudy(self, node: Any) -> None:
        with self.job(_("Reading the study…")):
            self.logic.selectStudy(node)

    def onCompanion(self, role: str, node: Any) -> None:
        with self.job(_("Reading the series…")):
            self.logic.selectCompanion(role, node)

    def onOpen(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), _("A dynamic study")):
            with self.job(_("Reading the study…")) as progress:
                self.logic.loadStudy(path, progress)

    def onApply(self) -> None:
        self._failure = None
        with self.job(_("Analysing the study…")) as progress:
            self.logic.apply(progress, drawsFactors=False)

    def onPage(self) -> None:
        page = self._pages[self.ui.pageBox.currentIndex]
        with self.job(_("Laying out the views…")) as progress:
            self.logic.show(page, progress)

    def onSheet(self) -> None:
        self.settings["sheet"] = self.ui.sheetSpinBox.value
        self.logic.show()

    def onWindow(self) -> None:
        self.settings["uptakeWindowS"] = [self.ui.windowStartSpinBox.value, self.ui.windowEndSpinBox.value]

    def onAutomaticWindow(self) -> None:
        self.settings["uptakeWindowS"] = None

    def onRename(self) -> None:
        self.logic.renameFactor(self.ui.factorBox.currentIndex, FACTOR_NAMES[self.ui.factorNameBox.currentIndex])

    def onBox(self, side: str) -> None:
        self.logic.setBoxed(side, self._boxTicks[side].checked)

    def onEdit(self) -> None:
        regions, uptake = self.logic.regions, self.logic.outputs.get("renogram.uptake")
        if regions.node is None or uptake is None:
            raise InputError(_("There are no regions to edit. Choose the analysis Renogram and press Apply."))
        self.logic.show(RENOGRAM)
        open_segment_editor(regions.node, uptake, regions.segmentIds().get("left kidney"))

    def onDiscard(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Discard your regions, boxes and factor names?")):
            self.logic.discardEdits()

    def onExport(self) -> None:
        seen = self.logic.currentRun()
        if self.logic.remembered is None:  # a reopened scene is analysed again, and other numbers must be seen first
            with self.job(_("Analysing the study…")) as progress:
                self.logic.analysis(progress)
        if self.logic.remembered and self.logic.currentRun().hasNumbersOf(seen):
            self.export(lambda folder, progress: self.logic.export(folder, overwrite=True, progress=progress))

    def onPlot(self) -> None:
        with self.job(_("Measuring the segments…")):
            self.logic.plotSegmentCurves(self.settings.node("segmentation"))

    def onSaveCurves(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), _("Curves"), "curves.csv", "CSV (*.csv)"):
            self.logic.segmentCurves(self.settings.node("segmentation")).save(path)
