"""The user's corrections of a renogram: regions, boxes and factor names, and when they no longer apply."""

from dataclasses import replace

import numpy as np
from slicer.i18n import tr as _

from tracersep import __version__
from tracersep.io.results.dynamic import RenalAnalysis
from tracersep.io.results.text import plain
from tracersep.scene.settings import Settings, store, stored
from tracersep.volume import Volume

from . import Boxes, Drawing, Inputs, Studies
from .Inputs import Corrections
from .Outputs import Outputs
from .Record import Choices, Fit, Method, Picture, Review
from .Regions import Regions

INJECTION_SITE = "injection site"
"""The factors are fitted without this region, so an edit of it needs a new fit."""
EARLY_S = 300.0
"""The kidneys stand out within this time, also where the camera was started early."""


class Edits:
    """The corrections of one study, which must be the one that the settings name."""

    def __init__(self, settings: Settings, outputs: Outputs) -> None:
        self.settings, self.outputs = settings, outputs
        self.regions = Regions(outputs)

    def choices(self) -> Choices:
        """Return the settings and corrections as they stand."""
        checksums, edited = self.regions.state()
        leftOut = checksums[INJECTION_SITE] if INJECTION_SITE in edited else None
        method = Inputs.fromSettings(Method, self.settings, version=__version__, out=leftOut)
        review = Inputs.fromSettings(Review, self.settings, boxes=self.boxes())
        return Choices(Inputs.reading(self.settings), method, review, checksums, edited)

    def boxes(self) -> dict[str, list[int]]:
        return self.settings["boxes"] | Boxes.pixelBoxes(self.outputs)

    def setBoxed(self, side: str, isBoxed: bool) -> None:
        kidney = self._kidney(side) if isBoxed else None
        self.outputs.drop(Boxes.ROLE + side)
        self.settings["boxes"] = {each: box for each, box in self.settings["boxes"].items() if each != side}
        if kidney:
            Boxes.addBox(self.outputs, side, kidney)

    def discard(self) -> None:
        self.outputs.drop(Boxes.ROLE)
        self.regions.forgetEdits()
        self.settings["factorNames"] = {}
        self.settings["boxes"] = {}

    def corrections(self) -> Corrections:
        """Return those that were made on these frames and these factors."""
        named, isNewPicture = stored(self.outputs.studyNode, "named"), self._isPictureChanged()
        names = self.settings["factorNames"] if named is None or Fit.fromJson(named) == self._fit() else {}
        boxes = self.settings["boxes"] if isNewPicture else self.boxes()
        return Corrections(
            {} if isNewPicture else self.regions.edited(),
            {side: (top, left, bottom, right) for side, (top, left, bottom, right) in boxes.items()},
            {int(index): name for index, name in names.items()},
        )

    def adopt(self, analysis: RenalAnalysis) -> list[str]:
        """Show an analysis's regions for editing, over its uptake image. Return notes on corrections that it lacks."""
        regions, result, notes = self.regions, analysis.result, []
        if self._isPictureChanged():
            regions.setAside()
            self.outputs.drop(Boxes.ROLE)
        if regions.node is None:
            regions.create(result.study, self.outputs.get("renogram.uptake"))
            store(regions.node, "picture", self._picture())
        regions.write(result.regions | analysis.regions, given=analysis.regions)
        regions.markUnexplained(result.unexplained)
        if self.settings["factorNames"] and not analysis.factor_names:
            notes.append(_("These are other factors than the ones that you named. Check their names."))
        self.settings["factorNames"] = plain(analysis.factor_names)
        store(self.outputs.studyNode, "named", plain(self._fit()))
        return notes

    def _kidney(self, side: str) -> Volume:
        """Return a side's region. Before any renogram it is empty, and a picture is drawn for its box to lie on."""
        if self.regions.node:
            return self.regions.mask(f"{side} kidney")
        study = Inputs.readStudy(self.outputs.studyNode, Inputs.reading(self.settings), needsView=True)[0]
        if self._isPictureChanged():
            self.outputs.drop(Boxes.ROLE)
        image = Drawing.drawUptake(self.outputs, study, study.frame_start_s[0] + np.array([0, EARLY_S]))
        store(image, "picture", self._picture())
        store(image, "view", study.view)
        return study.volume(np.zeros(study.frames.shape[1:], bool))

    def _picture(self) -> Picture:
        reading = Inputs.reading(self.settings)
        view = reading.view or Studies.header(self.outputs.studyNode).view
        return Picture(view, reading.secondView if view == "anterior" else None, reading.pixelMm)

    def _isPictureChanged(self) -> bool:
        drawnOn = stored(self.regions.node or self.outputs.get("renogram.uptake"), "picture")
        return drawnOn is not None and Picture(*drawnOn) != self._picture()

    def _fit(self) -> Fit:
        now = self.choices()
        frames = replace(now.reading, view=None, postVoid=None, postVoidStartMin="", postVoidFrameTimes="")
        heart = now.regions["heart"] if "heart" in now.edited else None
        return Fit(self._picture(), frames, replace(now.method, transplant=None), now.review.boxes, heart)
