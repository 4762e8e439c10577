"""Every region of a renogram: found automatically, unless the user has drawn it or named its factor."""

from dataclasses import dataclass

from tracersep.errors import InputError
from tracersep.renal.anatomy.body import Body, blood_curve, find_bladder, find_blood_pool, sized_by_kidneys
from tracersep.renal.anatomy.outlines import find_pelvis, sharper_outline, with_margins
from tracersep.renal.anatomy.search import Evidence, find_kidneys, gather_evidence, restricted
from tracersep.renal.kinetics.blood import Blood
from tracersep.renal.kinetics.curves import kidney_probes
from tracersep.renal.kinetics.transit import Templates
from tracersep.renal.preprocessing.frames import Frames, Image, union
from tracersep.renal.result import SIDES, Mask

RING_WIDTH_MM = 28.0
NAMED_LEVEL = 0.4
"""A region that comes from factors holds the pixels above this share of their brightest."""


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Regions by their names in `REGION_NAMES`, with the blood curve and the images from which they were found."""

    body: Body
    regions: dict[str, Mask]
    blood: Blood
    templates: Templates
    evidence: Evidence

    @property
    def sides(self) -> tuple[str, ...]:
        """Those that have a kidney."""
        return tuple(side for side in SIDES if f"{side} kidney" in self.regions)

    @property
    def kidneys(self) -> Mask:
        return union(self.body.trunk.shape, [self.regions[f"{side} kidney"] for side in self.sides])


def find_anatomy(
    frames: Frames, body: Body, given: dict[str, Mask], boxes: dict[str, Mask], named: dict[str, Image]
) -> Anatomy:
    """Find the regions that are not `given`.

    `named` holds, for each name that the user gave to a factor or took from one, the image of all that now bear it.
    """
    shown = {name: frames.smooth(image, 6) for name, image in named.items()}
    masks = {name: image > NAMED_LEVEL * image.max() for name, image in shown.items()}
    given = {"bladder": masks["bladder"]} | given if "bladder" in masks else given
    drawn = {side: given[f"{side} kidney"] for side in SIDES if f"{side} kidney" in given}
    chosen_heart = given.get("heart", masks.get("blood", union(frames.shape, [])))
    kidneys = union(frames.shape, list(drawn.values()))
    # Again only if the blood was read from a kidney, as it may be with the heart out of view, or the size misjudged.
    for is_last in (False, True):
        heart = chosen_heart if chosen_heart.any() else find_blood_pool(frames, body, kidneys)
        blood = Blood(frames.clock, blood_curve(frames, body, heart))
        if body.first_pass(frames) @ blood.curve <= 0:
            raise InputError("The heart region shows no bolus. Draw it over the heart, or else the aorta or spleen.")
        evidence, found = _search(frames, body, blood, boxes, masks.get("liver"), shown.get("parenchyma"))
        found = {side: mask for side, mask in found.items() if side not in drawn}
        kidneys = union(frames.shape, list((found | drawn).values()))
        sized = sized_by_kidneys(frames, body, list(found.values()))
        if is_last or (sized is body and not (heart & kidneys).any()):
            break
        body = sized

    templates = Templates(blood, body.arrival_s)
    rough = _regions_round(frames, body, found | drawn, given, shown.get("pelvis"))
    outlines = {}
    for side, kidney in found.items():
        transit = kidney_probes(frames, rough, side, body.arrival_s).fit(frames, templates)
        other = union(frames.shape, [mask for name, mask in (found | drawn).items() if name != side])
        outlines[side] = sharper_outline(frames, body, blood, evidence.liver, kidney, transit) & ~other
    found |= with_margins(frames, body, {side: mask for side, mask in outlines.items() if mask.any()}, boxes)
    regions = _regions_round(frames, body, found | drawn, given, shown.get("pelvis")) | {"heart": heart}
    return Anatomy(body, regions, blood, templates, evidence)


def _search(
    frames: Frames, body: Body, blood: Blood, boxes: dict[str, Mask], liver: Mask | None, parenchyma: Image | None
) -> tuple[Evidence, dict[str, Mask]]:
    """The kidneys, and the images that show them. A lone kidney's partner is looked for a second time."""

    def look(closely: bool) -> tuple[Evidence, dict[str, Mask]]:
        evidence = gather_evidence(frames, body, blood, liver, closely)
        if parenchyma is not None:
            evidence = restricted(evidence, parenchyma)
        return evidence, find_kidneys(frames, body, evidence, boxes, strictly=closely)

    first = look(closely=False)
    if len(first[1]) == 1 and len((second := look(closely=True))[1]) == 2:
        return second
    return first


def _regions_round(
    frames: Frames, body: Body, kidneys: dict[str, Mask], given: dict[str, Mask], pelves: Image | None
) -> dict[str, Mask]:
    """The regions that follow from the kidneys', where they are not given. None is empty."""
    kidneys = {side: mask for side, mask in kidneys.items() if mask.any()}
    regions = {"injection site": body.injection_site}
    for side, kidney in kidneys.items():
        free = ~union(frames.shape, [mask for other, mask in kidneys.items() if other != side])
        pelvis = given.get(f"{side} pelvis", find_pelvis(frames, body, kidney, pelves) & free)
        beside_pelvis = frames.distance_mm(pelvis) <= 6
        kidneys[side] = regions[f"{side} kidney"] = given.get(f"{side} kidney", kidney | (beside_pelvis & free))
        regions[f"{side} parenchyma"] = given.get(f"{side} parenchyma", kidney & ~beside_pelvis)
        regions[f"{side} pelvis"] = pelvis

    both = union(frames.shape, list(kidneys.values()))
    regions["bladder"] = given.get("bladder", find_bladder(frames, body, both))
    clear = body.usable & ~both & (frames.distance_mm(regions["bladder"]) > 15)
    for side, kidney in kidneys.items():
        ring = clear & (frames.distance_mm(kidney) <= RING_WIDTH_MM * body.size)
        regions[f"{side} background"] = given.get(f"{side} background", ring)
    return {name: mask for name, mask in regions.items() if mask.any()}
