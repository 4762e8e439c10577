"""Name the factors of a renal study from where they lie and how their curves run."""

import numpy as np

from tracersep.factors import FactorResult
from tracersep.renal.anatomy.regions import Anatomy
from tracersep.renal.preprocessing.frames import Frames, Image, union
from tracersep.renal.result import Curve, Mask


def name_factors(factors: FactorResult, frames: Frames, anatomy: Anatomy) -> tuple[str, ...]:
    """One of `FACTOR_NAMES` for each factor."""
    return tuple(
        _name(image[0], curve, frames, anatomy) for image, curve in zip(factors.images, factors.curves, strict=True)
    )


def renamed_images(factors: FactorResult, automatic: tuple[str, ...], chosen: tuple[str, ...]) -> dict[str, Image]:
    """For each name that was given or taken away, the activity of the factors that now bear it."""
    changed = {name for pair in zip(automatic, chosen, strict=True) if pair[0] != pair[1] for name in pair}
    peaks = factors.curves.max(axis=1)
    return {name: np.tensordot(peaks * (np.array(chosen) == name), factors.images[:, 0], axes=1) for name in changed}


def _name(image: Image, curve: Curve, frames: Frames, anatomy: Anatomy) -> str:
    body, nowhere = anatomy.body, np.zeros(frames.shape, bool)
    energy = frames.smooth(image, 5) ** 2

    def share(region: Mask) -> float:
        return float(energy[region].sum() / max(energy.sum(), 1e-30))

    # Each side may have a factor of its own, and each has its own time of filling.
    early = frames.clock.average(body.arrival_s + 70, body.arrival_s + 110) @ curve
    is_delayed = early < 0.2 * curve.max() and frames.clock.mid_s[curve.argmax()] > body.arrival_s + 110
    if share(body.injection_site) > 0.5:
        return "other"
    if share(frames.distance_mm(anatomy.regions.get("bladder", nowhere)) < 10) > 0.5:
        return "bladder"
    if body.first_pass(frames) @ curve > body.uptake(frames) @ curve and not is_delayed:
        return "blood"
    if share(anatomy.kidneys) > 0.35:
        pelves = union(frames.shape, [mask for name, mask in anatomy.regions.items() if name.endswith("pelvis")])
        return "pelvis" if is_delayed and share(pelves) > 0.5 * share(anatomy.kidneys) else "parenchyma"
    liver = (frames.distance_mm(anatomy.evidence.liver) < 50 * body.size) & (body.rightwards_mm > 0) & ~anatomy.kidneys
    if share(liver) > 0.5:
        return "liver"
    return "blood" if frames.clock.mid_s[curve.argmax()] < body.arrival_s + 70 else "tissue"
