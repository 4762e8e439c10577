"""Simulated lesions set into the lungs of real scans, and how many of them are found with no input.

    python -m Testing.benchmarks.inserted_lesions [--count N] [--seed N] [--host SCAN R A S R A S]...

A host is a scan in SUV with no lung lesion, and two corners of the box round both its lungs, from the top of the liver
to the apices. Lesions are placed from that box and the scan's intensities, never from the lung mask under test.
"""

import argparse
import tempfile
import zipfile
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from Testing.benchmarks.tables import print_table
from Testing.data import data_folder
from Testing.pet.public import random_box, random_click
from tracersep.agreement import dice
from tracersep.contour import resample_mask
from tracersep.io.pet import read_pet
from tracersep.pet import delineate
from tracersep.pet.candidates import find_candidates
from tracersep.phantoms.pet_lesions import Tumour, insert_tumour
from tracersep.volume import UNKNOWN_UNITS, Volume

STS_001_LUNGS_RAS = ((-140, -100, -315), (108, 58, -155))  # model-labelled; centred on the sternum and the spine
SITES = ("free", "chest wall", "mediastinum", "diaphragm", "heart")
VARIANTS = ("as scanned", "larger", "smaller", "noisier", "smoother", "mirrored", "no units", "cold heart", "hot heart")
ANATOMY_MARGIN_MM = 12
AIRLESS_SUVS = (0.7, 0.9, 1.2)
POOR_DICE = 0.85


@dataclass(frozen=True, eq=False)
class Host:
    name: str
    scan: Volume
    lungs_ras: np.ndarray


@dataclass(frozen=True, eq=False)
class Case:
    """A scan with its true lesions (cropped masks on its grid): none for a clean scan."""

    host: str
    variant: str
    slab: bool
    scan: Volume
    truths: tuple[Volume, ...] = ()
    tumours: tuple[Tumour, ...] = ()
    sites: tuple[str, ...] = ()


def add_host_option(parser):
    parser.add_argument("--host", nargs=7, action="append", default=[], metavar=("SCAN", *"RASRAS"))


def read_hosts(extra=()):
    """The public whole-body scan, where `TRACERSEP_DATA` gives it, and the values of `--host`."""
    hosts = []
    if public := data_folder():
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(public / "sts_001-whole-body-dicom.zip") as file:
            file.extractall(folder)
            hosts.append(Host("sts_001", read_pet(folder)[0].upright(), np.array(STS_001_LUNGS_RAS, float)))
    for number, (path, *corners) in enumerate(extra, start=1):
        hosts.append(Host(f"host {number}", read_pet(path)[0].upright(), np.array(corners, float).reshape(2, 3)))
    return hosts


def clean_cases(hosts):
    """Every variant of every host, whole and as a chest slab."""
    rng = np.random.default_rng(0)
    for host in hosts:
        for variant in VARIANTS:
            for slab in (False, True):
                yield _finished(Case(host.name, variant, slab, _varied(host, variant, slab, rng).scan))


def lesion_cases(hosts, count=30, seed=0):
    """`count` scans per host, half of them chest slabs. Every fourth has a lesion in each lung."""
    for index, host in enumerate(hosts):
        for number in range(count):
            rng = np.random.default_rng([seed, index, number])
            variant, slab = VARIANTS[number % len(VARIANTS)], bool(rng.integers(2))
            varied = _varied(host, variant, slab, rng)
            site = SITES[number % len(SITES)]
            side = -1 if site == "heart" else rng.choice([-1, 1])
            places = [(site, side), ("free", -side)][: 1 + (number % 4 == 3)]
            tumours = tuple(_tumour(varied, *place, rng) for place in places)
            scan, truths = varied.scan, []
            for tumour in tumours:
                scan, truth = insert_tumour(scan, tumour, fwhm_mm=rng.uniform(6, 8) + 2 * (variant == "smoother"))
                truths.append(truth)
            yield _finished(
                Case(host.name, variant, slab, scan, tuple(truths), tumours, next(zip(*places, strict=True)))
            )


def fused_cases(hosts, seed, count=12):
    """Lesions of 60 to 400 mL, every other one necrotic, pushed into the left ventricle from above and behind."""
    for index, host in enumerate(hosts):
        middle = host.lungs_ras.mean(axis=0)
        block = host.scan.crop(host.scan.box_around(np.add(middle, [(-120, -30, -130), (10, 100, 10)])))
        uptake = ndimage.gaussian_filter(block.array, 4 / block.spacing_mm)
        wall = block.to_ras(np.argwhere(uptake > uptake.max() / 2))
        for number in range(count):
            rng = np.random.default_rng([seed, index, number])
            volume_ml, suv, necrosis = rng.uniform((60, 3.5, 0.15), (400, 13, 0.4))
            tumour = Tumour((0, 0, 0), volume_ml, suv, necrosis=necrosis * (number % 2), seed=number)
            way = rng.uniform((-0.8, -1, 0.3), (-0.3, -0.2, 1))
            way /= np.linalg.norm(way)
            reach_mm = np.quantile((wall - wall.mean(axis=0)) @ way, 0.97) + tumour.radius_mm * rng.uniform(0.6, 0.95)
            yield insert_tumour(host.scan, replace(tumour, centre_ras=tuple(wall.mean(axis=0) + reach_mm * way)))


def fused_rows(hosts, seed):
    """Per way in: the mean Dice, the poor outlines, and how many of those are warned of."""
    rng, scores = np.random.default_rng(seed), {}
    for scan, truth in fused_cases(hosts, seed):
        tumour = resample_mask(truth, scan)
        ways = {
            "No input": {},
            "Click": {"points": [random_click(scan, tumour, rng)]},
            "Box": {"box": random_box(truth, rng)},
        }
        for way, where in ways.items():
            result = delineate(scan, **where)
            warned = any("from the heart" in warning for warning in result.warnings)
            scores.setdefault(way, []).append((dice(result.labels(scan) > 0, tumour), warned))
    for way, pairs in scores.items():
        poor = [warned for score, warned in pairs if score < POOR_DICE]
        yield [way, len(pairs), f"{np.mean([score for score, _ in pairs]):.2f}", len(poor), sum(poor)]


def airless_cases(hosts, suv, back_only=False):
    """Each host, whole and as a slab, with the right lung, the left or both filled with soft tissue of this uptake."""
    rng = np.random.default_rng(0)
    for host, slab, sides in product(hosts, (False, True), ((1,), (-1,), (1, -1))):
        varied = _varied(host, "as scanned", slab, rng)
        chest, array = _chest(varied, ANATOMY_MARGIN_MM)[0], varied.scan.array.copy()
        lungs = sum(_anatomy(varied, side)[1] for side in sides).astype(np.float32)
        if back_only:
            lungs[:, lungs.shape[1] // 2 :] = 0
        share = ndimage.gaussian_filter(lungs, 3 / chest.spacing_mm)
        grain = chest.array - ndimage.gaussian_filter(chest.array, 10 / chest.spacing_mm)
        array[varied.scan.box_around(varied.lungs_ras, ANATOMY_MARGIN_MM)] += share * (suv + grain - chest.array)
        yield Case(host.name, "airless", slab, replace(varied.scan, array=array))


def slabs_off_chest(hosts):
    """Slabs of 9 to 25 cm through the abdomen, the pelvis, the thighs and the neck."""
    for host, length_mm in product(hosts, (90, 150, 250)):
        scan, (base_mm, apex_mm) = host.scan, np.sort(host.lungs_ras[:, 2])
        for low_mm in (*(base_mm - length_mm - np.arange(50, 400, 40)), apex_mm - 20):
            slices = scan.box_around([(0, 0, low_mm), (0, 0, low_mm + length_mm)])[0]
            yield scan.crop((slices, *(slice(0, size) for size in scan.array.shape[1:])))


def _varied(host, variant, slab, rng):
    """The host as another patient or another scanner might have given it."""
    scan, lungs_ras = host.scan, host.lungs_ras
    if variant in ("cold heart", "hot heart"):
        scan = _with_heart(host, gain=0.0 if variant == "cold heart" else 2.0)
    if slab:
        low, high = scan.box_around(lungs_ras)[0].start, scan.box_around(lungs_ras)[0].stop
        below, above = np.round(rng.uniform((10, -10), (70, 40)) / scan.spacing_mm[0]).astype(int)
        scan = scan.crop((slice(max(low - below, 0), high + above), *(slice(0, size) for size in scan.array.shape[1:])))
    if stretch := {"larger": (1.15, 1.2, 1.15), "smaller": (0.88, 0.88, 0.92)}.get(variant):
        scan, lungs_ras = replace(scan, ijk_to_ras=np.diag([*stretch, 1]) @ scan.ijk_to_ras), lungs_ras * stretch
    if variant == "noisier":
        grain = ndimage.gaussian_filter(rng.standard_normal(scan.array.shape, np.float32), 2.5 / scan.spacing_mm)
        scan = replace(scan, array=scan.array + 0.2 * np.sqrt(np.maximum(scan.array, 0)) * grain / grain.std())
    if variant == "smoother":
        scan = replace(scan, array=ndimage.gaussian_filter(scan.array, 2.5 / scan.spacing_mm))
    return Host(host.name, scan, lungs_ras)


def _with_heart(host, gain):
    """The scan with the myocardium's uptake above the blood's multiplied."""
    chest, blood = _chest(host, margin_mm=48)
    parts = ndimage.label(ndimage.gaussian_filter(chest.array, 4 / chest.spacing_mm) > 2 * blood)[0]
    heart = ndimage.binary_dilation(parts == np.bincount(parts[parts > 0]).argmax(), iterations=3)
    array = host.scan.array.copy()
    array[host.scan.box_around(host.lungs_ras, 48)] += (gain - 1) * heart * np.maximum(chest.array - blood, 0)
    return replace(host.scan, array=array)


def _chest(host, margin_mm):
    """The block round the lungs, and the uptake of the great vessels in the middle of it."""
    vessels = host.scan.crop(host.scan.box_around(host.lungs_ras.mean(axis=0), 20))
    return host.scan.crop(host.scan.box_around(host.lungs_ras, margin_mm)), np.quantile(vessels.array, 0.7)


def _finished(case):
    """The variants that apply to the lesions too."""
    if case.variant == "no units":
        return replace(case, scan=replace(case.scan, array=case.scan.array * 3700, units=UNKNOWN_UNITS))
    if case.variant == "mirrored":
        mirror = np.diag([-1.0, 1, 1, 1])
        scan, *truths = (replace(each, ijk_to_ras=mirror @ each.ijk_to_ras) for each in (case.scan, *case.truths))
        return replace(case, scan=scan, truths=tuple(truths))
    return case


def _tumour(host, site, side, rng):
    """A random lesion that lies in one lung and, unless its site is "free", touches the named neighbour."""
    tumour = Tumour(
        (0, 0, 0),
        volume_ml=np.exp(rng.uniform(np.log(4), np.log(500))),
        suv=rng.uniform(3.5, 13),
        irregularity=rng.uniform(0.08, 0.22),
        heterogeneity=rng.uniform(0.05, 0.25),
        seed=int(rng.integers(2**31)),
    )
    if tumour.volume_ml > 25 and rng.random() < 0.4:
        tumour = replace(tumour, necrosis=rng.uniform(0.1, 0.35))
    chest, lung, neighbours = _anatomy(host, side)
    depth_mm = ndimage.distance_transform_edt(np.pad(lung, 1), chest.spacing_mm)[1:-1, 1:-1, 1:-1]
    room_mm = tumour.radius_mm + 5 if site == "free" else 0.85 * tumour.radius_mm
    allowed = depth_mm >= min(room_mm, 0.9 * depth_mm.max())
    if site != "free" and neighbours[site].any():
        gap_mm = ndimage.distance_transform_edt(~neighbours[site], chest.spacing_mm)
        allowed &= gap_mm <= max(tumour.radius_mm + 2, gap_mm[allowed].min())
    return replace(tumour, centre_ras=tuple(chest.to_ras(rng.choice(np.argwhere(allowed)))))


def _anatomy(host, side):
    """The block round the lungs, one lung (a dome in the box, less what is warm), and that lung's neighbours."""
    low, high = np.sort(host.lungs_ras, axis=0)
    chest, blood = _chest(host, ANATOMY_MARGIN_MM)
    uptake = ndimage.gaussian_filter(chest.array, 4 / chest.spacing_mm)
    ras = chest.to_ras(np.moveaxis(np.indices(uptake.shape), 0, -1))
    right, anterior, _ = np.moveaxis((2 * ras - low - high) / (high - low), -1, 0)
    height = (ras[..., 2] - low[2]) / (high[2] - low[2])
    cage = np.abs(right) ** 2.5 + np.abs(anterior) ** 2.5 + np.abs(height) ** 3 <= 1
    middle = np.abs(right) < 0.22
    warm = ndimage.binary_fill_holes(uptake > (blood + np.median(uptake[cage & ~middle])) / 2)
    lung = cage & (right * side > 0.22) & (height > 0) & ~ndimage.binary_opening(warm)
    heart = ndimage.binary_opening(warm) & (height > 0) & (height < 0.35) & (right < -0.3) & (anterior > 0)
    neighbours = {"chest wall": ~cage, "mediastinum": middle, "diaphragm": height <= 0, "heart": heart}
    return chest, lung, neighbours


def is_found(truth, survey):
    return any(_lies_in(candidate, truth) for candidate in _accepted(survey))


def _accepted(survey):
    return [candidate for candidate in survey.candidates if candidate.status == "accepted"]


def _lies_in(candidate, truth):
    """A third will do: the rough extent of a small lesion is mostly blur."""
    return resample_mask(truth, candidate.extent)[candidate.extent.array].mean() > 1 / 3


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=45, help="scans with lesions per host")
    parser.add_argument("--seed", type=int, default=100)
    add_host_option(parser)
    arguments = parser.parse_args()
    hosts = read_hosts(arguments.host)
    if not hosts:
        parser.error("no scans: set TRACERSEP_DATA to the public scans' folder, or give --host")

    found, false_count = {}, 0
    for case in lesion_cases(hosts, arguments.count, arguments.seed):
        survey = find_candidates(case.scan)
        false_count += sum(not any(_lies_in(each, truth) for truth in case.truths) for each in _accepted(survey))
        for truth, site in zip(case.truths, case.sites, strict=True):
            for group in ("all", case.host, f"site: {site}", "chest slab" if case.slab else "whole body"):
                found.setdefault(group, []).append(is_found(truth, survey))
    rows = [[group, len(hits), f"{sum(hits)} ({np.mean(hits):.1%})"] for group, hits in sorted(found.items())]
    print_table(["Lesions", "Set in", "Found"], rows)
    print(f"Other foci accepted in those scans: {false_count}")

    clean = [delineate(case.scan) for case in clean_cases(hosts)]
    placed, most_ml = sum(result.lungs_placed for result in clean), max(result.totals.volume_ml for result in clean)
    print(f"Scans with no lesion: {len(clean)}; lungs placed in {placed}; at most {most_ml:.1f} mL accepted")

    header = ["Fused with the heart", "Lesions", "Mean Dice", f"Under {POOR_DICE}", "Of those, warned of"]
    print_table(header, list(fused_rows(hosts, arguments.seed)))

    for back_only, suv in product((False, True), AIRLESS_SUVS):
        noticed = [find_candidates(case.scan).lungs is None for case in airless_cases(hosts, suv, back_only)]
        filled = "half filled" if back_only else "filled"
        print(f"Scans with one or both lungs {filled} at SUV {suv}: {len(noticed)}; noticed in {sum(noticed)}")
    placed = [find_candidates(scan).midline is not None for scan in slabs_off_chest(hosts)]
    print(f"Slabs that miss the chest: {len(placed)}; taken for one: {sum(placed)}")


if __name__ == "__main__":
    main()
