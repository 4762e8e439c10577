"""The renogram's regions on the study's pixels: those of the fitted model, unless the user has drawn them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tracersep.renal.anatomy.outlines import OUTLINE_LEVEL, REACH_MM
from tracersep.renal.model.state import State
from tracersep.renal.preprocessing.body import BLUR_MM, Body
from tracersep.renal.preprocessing.frames import Frames, Image, union
from tracersep.renal.preprocessing.table import Cells
from tracersep.renal.result import SIDES, Mask

RING_WIDTH_MM = 28.0
NOTABLE_CUT, WIDEST_CUT = 0.3, 0.75
"""Of a kidney's widest section. Cut at the first it loses 2%; at the second, half-way out, its loss has no bound."""
UNEXPLAINED_SD = 6.0
UNEXPLAINED_SHARE = 0.05
"""Of the kidneys' uptake. Less than this would move the split by no more than its error."""


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Regions by their names in `REGION_NAMES`, an image of the kidneys' uptake, and where other such uptake lies."""

    body: Body
    regions: dict[str, Mask]
    uptake: Image
    unexplained: Mask
    unexplained_share: float

    @property
    def sides(self) -> tuple[str, ...]:
        """Those that have a kidney."""
        return tuple(side for side in SIDES if f"{side} kidney" in self.regions)

    @property
    def kidneys(self) -> Mask:
        return union(self.body.trunk.shape, [self.regions[f"{side} kidney"] for side in self.sides])

    @property
    def unexplained_side(self) -> str | None:
        return SIDES[int(self.body.rightwards_mm[self.unexplained].mean() >= 0)] if self.unexplained.any() else None

    def cut_by_frame(self, side: str) -> float:
        """Give the section at which the frame's edge cuts a kidney, as a share of its widest."""
        return max(self._ends(side, np.zeros_like(self.body.injection_site)))

    def out_of_sight(self, side: str) -> float:
        """Estimate the share of a kidney that lies beyond the frame or under the injection site.

        Along either axis, an ellipsoid that ends at a share f of its widest section has lost about f^2 / 4.
        """
        return float(1 - np.prod(1 - np.minimum(self._ends(side, self.body.injection_site), 1) ** 2 / 4))

    def _ends(self, side: str, hidden: Mask) -> list[float]:
        """Give the section, on each of four sides, at which a kidney meets what is hidden or the frame's edge."""
        uptake = np.pad(self.uptake.clip(0) * self.regions[f"{side} kidney"], 1)
        unseen = np.pad(hidden, 1, constant_values=True)
        return [
            float((uptake * np.roll(unseen, step, axis)).sum() / max(uptake.sum(axis=1 - axis).max(), 1e-30))
            for axis in (0, 1)
            for step in (-1, 1)
        ]


def find_anatomy(state: State, cells: Cells, frames: Frames, body: Body, given: dict[str, Mask]) -> Anatomy:
    """Give each region that is not `given`. A background ring keeps off every other organ, however late it fills."""

    def on_pixels(mask: Mask) -> Mask:
        return cells.on_pixels(mask) >= 0.5

    regions: dict[str, Mask] = {}
    for side in state.sides:
        kidney = given.get(f"{side} kidney", on_pixels(state.region(state.named(side=side))) & ~body.injection_site)
        pelvis = given.get(f"{side} pelvis", on_pixels(_bright(state, state.named("pelvis", side))) & kidney)
        cortex = kidney & (frames.distance_mm(pelvis) >= BLUR_MM)
        regions |= {
            f"{side} kidney": kidney,
            f"{side} parenchyma": given.get(f"{side} parenchyma", cortex),
            f"{side} pelvis": pelvis,
        }
    if len(state.sides) == 2 and not {"left kidney", "right kidney"} & given.keys():
        regions["left kidney"] &= ~(regions["right kidney"] & (body.rightwards_mm >= 0))
        regions["right kidney"] &= ~regions["left kidney"]
    kidneys = union(frames.shape, [regions[f"{side} kidney"] for side in state.sides])
    clear = (
        body.usable
        & ~kidneys
        & ~on_pixels(state.region(state.named(), core=True) | state.region(state.named("parenchyma")))
    )
    for side in state.sides:
        ring = clear & (frames.distance_mm(regions[f"{side} kidney"]) <= RING_WIDTH_MM * body.size)
        regions[f"{side} background"] = given.get(f"{side} background", ring)
    regions["heart"] = (
        given["heart"] if given.get("heart", kidneys & False).any() else on_pixels(state.survey.regions.heart)
    )
    regions["bladder"] = given.get("bladder", on_pixels(_bright(state, state.named("bladder"))))
    regions["injection site"] = body.injection_site
    unexplained, share = _unexplained(state, cells.mask(kidneys))
    parenchyma = state.images[state.named("parenchyma")].sum(axis=0)
    uptake = cells.on_pixels(state.table.inpainted(parenchyma, state.table.body.injection_site, BLUR_MM))
    return Anatomy(
        body, {name: mask for name, mask in regions.items() if mask.any()}, uptake, on_pixels(unexplained), share
    )


def _bright(state: State, chosen: np.ndarray) -> Mask:
    """Find where the chosen organs hold a good part of their tracer, over the study."""
    image = state.table.smooth(np.tensordot(state.curves[chosen].mean(axis=1), state.images[chosen], 1), BLUR_MM)
    return image > OUTLINE_LEVEL * max(image.max(), 1e-30)


def _unexplained(state: State, kidneys: Mask) -> tuple[Mask, float]:
    """Find clear uptake that lies outside the kidneys and is not the liver's, and its share of all such uptake."""
    table, survey = state.table, state.survey
    uptake = survey.renal - table.opened(survey.renal, REACH_MM[1] * table.body.size).clip(0)
    filling = state.region(np.array([organ.onset_s is not None and organ.side is None for organ in state.organs], bool))
    outside = table.body.usable & ~table.widened(kidneys, 0) & ~filling & ~survey.filled
    own = uptake[kidneys].clip(0)
    pieces, _ = ndimage.label(outside & (uptake > np.maximum(UNEXPLAINED_SD * survey.sd, own.max(initial=0) / 8)))
    masses = np.bincount(pieces.ravel(), uptake.ravel())
    found = (pieces > 0) & (masses[pieces] > UNEXPLAINED_SHARE * own.sum())
    return found, float(uptake[found].sum() / max(uptake[found].sum() + own.sum(), 1e-30))
