"""Real whole-body scans into which lesions are set, with their landmarks, which are model-labelled RAS millimetres."""

import tempfile
import zipfile
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage

from Testing.data import data_folder
from tracersep.io.images import read_volume
from tracersep.io.pet import read_pet
from tracersep.volume import SUV, UNKNOWN_UNITS, Volume

VARIANTS = ("as scanned", "larger", "smaller", "noisier", "smoother", "mirrored", "no units", "cold heart", "hot heart")
STRETCHES = {"larger": (1.15, 1.2, 1.15), "smaller": (0.88, 0.88, 0.92)}
MARGIN_MM = 12
LANDMARKS = {
    # A box round both lungs, from the top of the liver to the apices; and one round the patient's own cancer.
    "GE": (((-140, -100, -315), (108, 58, -155)), ((-140, -80, -860), (-20, 80, -730))),
    "Philips": (((-135, -112, -565), (102, 50, -375)), ((-60, -50, -325), (60, 70, -225))),
    "Siemens": (((-130, 125, -1205), (140, 310, -1060)), ((-75, 180, -1090), (75, 300, -935))),
    "lung_cancer": (((-125, -80, -445), (122, 85, -290)), ((-125, -45, -450), (5, 75, -345))),
}
PLACES = {
    # Where lung cancer spreads, in each host in the order above.
    "liver": ((60, 0, -375), (70, -20, -620), (95, 230, -1270), (75, 0, -520)),
    "spine": ((-18, -50, -410), (-15, -70, -650), (5, 165, -1270), (5, -25, -600)),
    "mediastinum": ((-8, 5, -220), (-5, -15, -455), (15, 235, -1120), (18, 20, -330)),
    "adrenal": ((-52, -30, -395), (-50, -45, -630), (-35, 205, -1300), (-32, -25, -520)),
    "neck": ((25, 15, -135), (30, -20, -360), (55, 235, -1040), (42, 30, -268)),
    "axilla": ((-150, 10, -195), (-150, -20, -430), (-150, 225, -1100), (145, 15, -335)),
    "pelvic bone": ((-75, -65, -590), (55, -65, -820), (-75, 165, -1530), (100, -20, -750)),
    "para-aortic": ((-35, -10, -480), (-35, -25, -700), (-15, 240, -1380), (-12, -17, -600)),
    "rib": ((112, -30, -260), (114, -50, -500), (152, 200, -1160), (130, 0, -400)),
}
ORGANS = {
    # Their centres. The GE scan shows too little of the brain.
    "left kidney": ((-92, -62, -462), (-80, -68, -675), (-72, 185, -1372), (-53, -55, -570)),
    "right kidney": ((60, -62, -472), (62, -68, -700), (100, 182, -1372), (75, -55, -598)),
    "spleen": ((-125, -65, -385), (-112, -65, -620), (-105, 175, -1290), (-88, -60, -515)),
    "bladder": ((-12, 0, -677), (0, 0, -898), (20, 225, -1640), (10, 5, -840)),
    "heart": ((-55, 20, -300), (-45, 10, -548), (-35, 270, -1195), (-50, 35, -455)),
    "brain": (None, (-15, -30, -165), (20, 235, -860), (-5, 45, -118)),
}


@dataclass(frozen=True, eq=False)
class Host:
    """A scan in SUV. Only its `sides`, 1 for the right and -1 for the left, have a clear lung."""

    name: str
    scan: Volume
    ct: Volume | None = None
    sides: tuple[int, ...] = (1, -1)

    @property
    def lungs_ras(self):
        return np.array(LANDMARKS[self.name][0], float)

    def place(self, name):
        ras = (PLACES | ORGANS)[name][list(LANDMARKS).index(self.name)]
        return ras and np.array(ras, float)

    def uptake_along(self, points_ras):
        return ndimage.map_coordinates(self.scan.array, self.scan.to_index(points_ras).T, order=1)

    def surface(self, organ, way, reach_mm):
        """The last point from an organ's centre, along a unit vector, that has half of the highest uptake so far."""
        ray = self.place(organ) + np.arange(reach_mm)[:, None] * way
        uptake = self.uptake_along(ray)
        return ray[np.flatnonzero(uptake >= np.maximum.accumulate(uptake) / 2)[-1]]

    def own_cancer(self):
        """A mask of the box round it."""
        block = self.scan.crop(self.scan.box_around(LANDMARKS[self.name][1]))
        return block.like(np.ones(block.array.shape, bool))


def add_host_option(parser):
    parser.add_argument("--host", nargs=2, action="append", default=[], metavar=("Philips|Siemens", "SCAN"))


def read_hosts(extra=()):
    """The public GE scan, where `TRACERSEP_DATA` gives it, and the values of `--host`."""
    hosts = []
    if public := data_folder():
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(public / "sts_001-whole-body-dicom.zip") as file:
            file.extractall(folder)
            hosts.append(Host("GE", read_pet(folder)[0].upright()))
    return hosts + [Host(name, read_pet(path)[0].upright()) for name, path in extra]


def lung_cancer_hosts(public):
    """The patient with lung cancer, without and with the CT."""
    scan, ct = (read_volume(public / "lung_cancer" / f"{name}.nii.gz").upright() for name in ("pet", "ct"))
    return [Host("lung_cancer", replace(scan, units=SUV), each, (1,)) for each in (None, replace(ct, units="HU"))]


def varied(host, variant, slab, rng):
    """The scan as another patient or another scanner might have given it, before any lesion is set in."""
    scan = host.scan
    if variant in ("cold heart", "hot heart") and len(host.sides) == 2:
        scan = _with_heart(host, gain=0.0 if variant == "cold heart" else 2.0)
    if slab:
        lungs = scan.box_around(host.lungs_ras)[0]
        below, above = np.round(rng.uniform((10, -10), (70, 40)) / scan.spacing_mm[0]).astype(int)
        slices = slice(max(lungs.start - below, 0), lungs.stop + above)
        scan = scan.crop((slices, *(slice(0, size) for size in scan.array.shape[1:])))
    if variant == "noisier":
        grain = ndimage.gaussian_filter(rng.standard_normal(scan.array.shape, np.float32), 2.5 / scan.spacing_mm)
        scan = replace(scan, array=scan.array + 0.2 * np.sqrt(np.maximum(scan.array, 0)) * grain / grain.std())
    if variant == "smoother":
        scan = replace(scan, array=ndimage.gaussian_filter(scan.array, 2.5 / scan.spacing_mm))
    return stretched(scan, variant)


def stretched(volume, variant):
    return replace(volume, ijk_to_ras=np.diag([*STRETCHES.get(variant, (1, 1, 1)), 1]) @ volume.ijk_to_ras)


def finished(volume, variant):
    """The variants that apply to the lesions too."""
    if variant == "no units" and volume.units == SUV:
        return replace(volume, array=volume.array * 3700, units=UNKNOWN_UNITS)
    if variant == "mirrored":
        return replace(volume, ijk_to_ras=np.diag([-1.0, 1, 1, 1]) @ volume.ijk_to_ras)
    return volume


def _with_heart(host, gain):
    """The scan with the myocardium's uptake above the blood's multiplied."""
    block, blood = chest(host, margin_mm=48)
    parts = ndimage.label(ndimage.gaussian_filter(block.array, 4 / block.spacing_mm) > 2 * blood)[0]
    heart = ndimage.binary_dilation(parts == np.bincount(parts[parts > 0]).argmax(), iterations=3)
    array = host.scan.array.copy()
    array[host.scan.box_around(host.lungs_ras, 48)] += (gain - 1) * heart * np.maximum(block.array - blood, 0)
    return replace(host.scan, array=array)


def chest(host, margin_mm=MARGIN_MM):
    """The block round the lungs, and the uptake of the great vessels in the middle of it."""
    vessels = host.scan.crop(host.scan.box_around(host.lungs_ras.mean(axis=0), 20))
    return host.scan.crop(host.scan.box_around(host.lungs_ras, margin_mm)), min(np.quantile(vessels.array, 0.7), 2)


@cache
def lung_distances(host, side):
    """On `chest`: the depth within one lung (a dome in the box, less what is warm), and the gap to each neighbour.

    They come from the landmarks and the scan's intensities, never from the anatomy under test.
    """
    low, high = host.lungs_ras
    block, blood = chest(host)
    uptake = ndimage.gaussian_filter(block.array, 4 / block.spacing_mm)
    ras = block.to_ras(np.moveaxis(np.indices(uptake.shape), 0, -1))
    right, anterior, _ = np.moveaxis((2 * ras - low - high) / (high - low), -1, 0)
    height = (ras[..., 2] - low[2]) / (high[2] - low[2])
    cage = np.abs(right) ** 2.5 + np.abs(anterior) ** 2.5 + np.abs(height) ** 3 <= 1
    middle = np.abs(right) < 0.22
    warm = ndimage.binary_fill_holes(uptake > (blood + np.median(uptake[cage & ~middle])) / 2)
    warm = ndimage.binary_opening(warm)
    lung = cage & (right * side > 0.22) & (height > 0) & ~warm
    heart = warm & (height > 0) & (height < 0.35) & (right < -0.3) & (anterior > 0)
    neighbours = {"chest wall": ~cage, "mediastinum": middle, "diaphragm": height <= 0, "heart": heart}
    depth_mm = ndimage.distance_transform_edt(np.pad(lung, 1), block.spacing_mm)[1:-1, 1:-1, 1:-1]
    gaps = {name: ndimage.distance_transform_edt(~mask, block.spacing_mm) for name, mask in neighbours.items()}
    return depth_mm, gaps


def place_in_lung(host, site, side, radius_mm, rng):
    """The centre of a lesion that lies in one lung and, unless its site is "free", touches the named neighbour."""
    depth_mm, gaps_mm = lung_distances(host, side)
    room_mm = radius_mm + 5 if site == "free" else 0.85 * radius_mm
    allowed = depth_mm >= min(room_mm, 0.9 * depth_mm.max())
    if site != "free":
        allowed &= gaps_mm[site] <= max(radius_mm + 2, gaps_mm[site][allowed].min())
    return chest(host)[0].to_ras(rng.choice(np.argwhere(allowed)))
