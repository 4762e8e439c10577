"""PERCIST's category, unaided, on real scans into which lesions are set, and follow-ups made from those scans.

The true category comes from the SULpeak in the true outlines. Heart, bowel, ureter and bladder each change in half of
the pairs.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import expit

from Testing.benchmarks import pet_hosts
from Testing.benchmarks.follow_ups import Posture, rescanned, with_noise
from Testing.benchmarks.inserted_lesions import SITES, Case, _donors
from Testing.benchmarks.tables import print_table
from Testing.data import data_folder
from tracersep.pet import delineate, measure
from tracersep.pet.response import Timepoint, assess_response
from tracersep.phantoms.pet_lesions import Tumour
from tracersep.volume import Volume

SUL_PER_SUV = 0.75
COURSES = {
    # The ranges of the factors on each lesion's uptake and volume.
    "vanish": None,
    "shrink": ((0.35, 0.3), (0.6, 1)),
    "stay": ((0.87, 0.9), (1.15, 1.1)),
    "grow": ((1.5, 1), (2, 2)),
    "appear": ((0.5, 0.7), (1.1, 1)),
}


@dataclass(frozen=True, eq=False)
class Patient:
    """Two scans in SUL, and the truth."""

    host: str
    course: str
    baseline: Volume
    followup: Volume
    category: str
    peak_change_percent: float | None
    story: str


def without_own_cancer(host):
    """The host with the uptake round its own cancer cut down to the blood's."""
    array, box = host.scan.array.copy(), host.scan.box_around(pet_hosts.LANDMARKS[host.name][1], 10)
    array[box] = np.minimum(array[box], 1.3)
    return replace(host, scan=replace(host.scan, array=array))


def with_tube(scan, start, length_mm, width_mm, suv, way, rng):
    """Add a winding stretch of bowel or ureter."""
    turns = np.cumsum(rng.normal(0, 0.12, (int(length_mm / 2), 3)), axis=0) * (1, 0.3, 1) * (width_mm > 10)
    path = start + 2 * np.cumsum((way + turns) / np.linalg.norm(way + turns, axis=1, keepdims=True), axis=0)
    path += start - path.mean(axis=0)
    box = scan.box_around(path, width_mm + 10)
    block = scan.crop(box)
    line = np.ones(block.array.shape, bool)
    line[tuple(np.round(block.to_index(path)).astype(int).T)] = False
    tube = ndimage.distance_transform_edt(line, block.spacing_mm) <= width_mm / 2
    tube = ndimage.gaussian_filter(tube.astype(np.float32), 3 / block.spacing_mm)
    array = scan.array.copy()
    array[box] += suv * tube / tube.max()
    return replace(scan, array=array)


def with_change(host, scan, organ, rng):
    """The scan with one organ's normal uptake as on another day."""
    (middle, back, _), level = host.place("spine"), host.place("para-aortic")[2]
    if organ == "heart":
        other = pet_hosts._with_heart(replace(host, scan=scan), rng.choice([0, 0, 2]))
        wall = np.nonzero(other.array != scan.array)
        if rng.random() < 0.5:  # only a part of the wall changes
            points, way = scan.to_ras(np.transpose(wall)), rng.normal(size=3)
            share = expit((points - points.mean(axis=0)) @ way / np.linalg.norm(way) / 4)
            other.array[wall] += share * (scan.array[wall] - other.array[wall])
        return other
    if organ == "bowel":
        start = np.add((middle, back, level), rng.uniform((-70, 65, -90), (70, 90, 0)))
        return with_tube(scan, start, *rng.uniform((40, 14, 4), (160, 24, 9)), rng.normal(0, (1, 0.2, 1)), rng)
    if organ == "ureter":
        start = np.add((middle, back, level), rng.uniform((30, 30, -100), (50, 50, -20)) * (rng.choice([1, -1]), 1, 1))
        return with_tube(scan, start, *rng.uniform((12, 6, 5), (80, 9, 15)), np.array([0, 0.1, 1]), rng)
    box = scan.box_around(np.add((middle, back, host.place("pelvic bone")[2]), [(-60, -20, -130), (60, 140, 10)]), 15)
    array, block = scan.array.copy(), scan.crop(box)
    urine = np.where(block.array > 0.4 * block.array.max(), block.array, 0)
    fuller = ndimage.grey_dilation(urine, np.round(rng.uniform(12, 28) / block.spacing_mm).astype(int))
    array[box] = np.maximum(block.array, rng.uniform(0.6, 1.5) * ndimage.gaussian_filter(fuller, 3 / block.spacing_mm))
    return replace(scan, array=array)


def patient(host, number, seed, donors):
    """One to three lesions, the first in a lung and in every third patient a real one, which take the same course."""
    rng = np.random.default_rng([seed, list(pet_hosts.LANDMARKS).index(host.name), number])
    course, scans, story = list(COURSES)[number % len(COURSES)], [host.scan, host.scan], []
    for organ in ("heart", "bowel", "ureter", "bladder"):
        if rng.random() < 0.5:
            index = int(rng.random() < (0.5 if organ == "heart" else 0.75))
            scans[index] = with_change(host, scans[index], organ, rng)
            story.append(f"{organ} {index}")
    before, after = (Case(host, "as scanned", scan, np.random.default_rng(number)) for scan in scans)
    site, side = rng.choice(SITES[:4]), rng.choice(host.sides)
    *places, new_place = rng.choice(list(pet_hosts.PLACES), rng.integers(1, 4), replace=False)
    gain, growth = rng.uniform(*COURSES[course]) if COURSES[course] else (0, 0)
    tumour = Tumour((0, 0, 0), np.exp(rng.uniform(np.log(6), np.log(120))), rng.uniform(8, 15))
    donor, mask = donors[rng.integers(len(donors))] if donors and number % 3 == 2 else (None, None)
    if donor:
        tumour = replace(tumour, volume_ml=mask.array.sum() * mask.voxel_ml)
        scale = tumour.suv / measure(donor, mask).peak
    centre = pet_hosts.place_in_lung(host, site, side, tumour.radius_mm, rng)
    others = [(each, host.place(each), Tumour((0, 0, 0), *rng.uniform((2, 6), (10, 12)))) for each in places]
    for case, factor, size in ((before, 1, 1), (after, gain, growth))[: 1 + bool(gain)]:
        if donor:
            case.transplant(site, centre, replace(donor, array=donor.array * scale * factor), mask)
        for name, ras, each in [(site, centre, tumour), *others][bool(donor) :]:
            case.insert(name, ras, replace(each, suv=each.suv * factor, volume_ml=each.volume_ml * size))
    if course == "appear":
        free = [pet_hosts.place_in_lung(host, "free", -side, 10, rng), host.place(new_place)]
        is_lung = rng.random() < 0.3
        after.insert(
            "lung" if is_lung else new_place, free[not is_lung], Tumour((0, 0, 0), *rng.uniform((2, 6), (10, 12)))
        )

    posture = Posture.draw(host.scan, host.lungs_ras[0, 2], rng)
    baseline, followup = (with_noise(scan, rng) for scan in (before.scan, rescanned(after.scan, posture, rng)))
    peaks = [[SUL_PER_SUV * measure(case.scan, truth, 0).peak for truth in case.truths] for case in (before, after)]
    story += [f"{'real ' * bool(donor)}{tumour.volume_ml:.0f} mL", *(after.sites or before.sites)]
    baseline, followup = (replace(each, array=SUL_PER_SUV * each.array, units="SUL") for each in (baseline, followup))
    return Patient(host.name, course, baseline, followup, *_truth(course, *peaks), ", ".join(story))


def _truth(course, before, after):
    if not after:
        return "CMR", None
    change = max(after) / max(before) - 1
    if course == "appear" or change >= 0.3:
        return "PMD", 100 * change
    if change <= -0.3:
        return "PMR", 100 * change
    return "SMD" if course != "grow" else "PMD or SMD", 100 * change


def assess(each):
    return assess_response(
        *(Timepoint(scan, delineate(scan, search="body")) for scan in (each.baseline, each.followup))
    )


def outcome(each, response):
    if response.category is None:
        return "none"
    return "right" if response.category in each.category else "false PMD" if response.category == "PMD" else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    pet_hosts.add_host_option(parser)
    parser.add_argument("--count", type=int, default=25, help="pairs for each host")
    parser.add_argument("--seed", type=int, default=2)
    options, public = parser.parse_args(), data_folder()
    hosts = [without_own_cancer(host) for host in pet_hosts.read_hosts(options.host)]
    counts, errors = Counter(), []
    for host, number in product(hosts, range(options.count)):
        each = patient(host, number, options.seed, _donors(public)[1:] if public else ())
        response = assess(each)
        counts.update((group, outcome(each, response)) for group in (each.host, each.course, "all"))
        if None not in (response.category, each.peak_change_percent, response.peak_change_percent):
            errors.append(abs(response.peak_change_percent - each.peak_change_percent))
        if outcome(each, response) != "right":
            print(f"{each.host} {number} ({each.story}) is {each.category}: {response.summary}", flush=True)
    outcomes = ("right", "none", "false PMD", "wrong")
    groups = [*(host.name for host in hosts), *COURSES, "all"]
    print_table(["Pairs", *outcomes], [[group, *(counts[group, name] for name in outcomes)] for group in groups])
    print(
        "Error of the change in SULpeak, median and 95th percentile (points):", np.percentile(errors, [50, 95]).round(1)
    )


if __name__ == "__main__":
    main()
