"""The curves of a kidney's regions."""

from dataclasses import dataclass

from tracersep.renal.frames import Frames, Image
from tracersep.renal.regions import Anatomy, background_weights
from tracersep.renal.result import Mask
from tracersep.renal.transit import Measured


@dataclass(frozen=True, eq=False)
class Probe:
    """Weights on the pixels that give a region's count rate, and the background's under it."""

    region: Image
    background: Image

    @property
    def net(self) -> Image:
        return self.region - self.background

    def read(self, frames: Frames) -> Measured:
        return Measured(frames.curve(self.net), frames.curve_variance(self.net), frames.curve(self.background))


def kidney_probes(frames: Frames, anatomy: Anatomy, side: str) -> dict[str, Probe]:
    """For "kidney", "parenchyma" and, if it has a region, "pelvis", from which the parenchyma over it is taken off."""

    def probe(region: Mask) -> Probe:
        return Probe(region * 1.0, background_weights(frames, region, anatomy.regions.get(f"{side} background")))

    names = {part: f"{side} {part}" for part in ("kidney", "parenchyma", "pelvis")}
    probes = {part: probe(anatomy.regions[name]) for part, name in names.items() if name in anatomy.regions}
    probes.setdefault("parenchyma", probes["kidney"])
    if "pelvis" in probes:
        arrival_s = anatomy.body.arrival_s
        early = frames.mean_image(arrival_s + 40, arrival_s + 110)
        pelvis, parenchyma = probes["pelvis"], probes["parenchyma"]
        overlap = min(max((pelvis.net * early).sum() / max((parenchyma.net * early).sum(), 1e-9), 0), 2)
        probes["pelvis"] = Probe(
            pelvis.region - overlap * parenchyma.region, pelvis.background - overlap * parenchyma.background
        )
    return probes
