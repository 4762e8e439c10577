"""PERCIST's category, unaided, on real scans into which lesions are set, and follow-ups made from those scans.

The true category comes from the SULpeak in the true outlines. Heart, bowel, ureter and bladder each change in half of
the pairs, and each of `changes.SPOTS` in a quarter.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from Testing.benchmarks import changes, pet_hosts
from Testing.benchmarks.follow_ups import Posture, rescanned, with_noise
from Testing.benchmarks.inserted_lesions import SITES, Case, _donors
from Testing.benchmarks.tables import print_table
from Testing.data import data_folder
from tracersep.pet import PreparedScan, delineate, measure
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
    """Two scans in SUV, and the truth."""

    host: str
    course: str
    baseline: Volume
    followup: Volume
    category: str
    peak_change_percent: float | None
    story: str
    cts: tuple[Volume | None, Volume | None]


def patient(host, number, seed, donors):
    """One to three lesions, the first in a lung and in every third patient a real one, which take the same course."""
    rng = np.random.default_rng([seed, list(pet_hosts.LANDMARKS).index(host.name), number])
    course, scans, story = list(COURSES)[number % len(COURSES)], [host.scan, host.scan], []
    for organ in changes.ORGANS:
        if rng.random() < (0.25 if organ in changes.SPOTS else 0.5):
            index = int(rng.random() < (0.5 if organ == "heart" else 0.75))
            scans[index] = changes.with_change(host, scans[index], organ, rng)
            story.append(f"{organ} {index}")
    before, after = (Case(host, "as scanned", scan, np.random.default_rng(number)) for scan in scans)
    site, side = rng.choice(SITES[:4]), rng.choice(host.sides)
    *places, new_place = rng.choice(changes.PLACES, rng.integers(1, 4), replace=False)
    gain, growth = rng.uniform(*COURSES[course]) if COURSES[course] else (0, 0)
    tumour = Tumour((0, 0, 0), np.exp(rng.uniform(np.log(6), np.log(120))), rng.uniform(8, 15))
    donor, mask = donors[rng.integers(len(donors))] if donors and number % 3 == 2 else (None, None)
    if donor:
        tumour = replace(tumour, volume_ml=mask.array.sum() * mask.voxel_ml)
        scale = tumour.suv / measure(donor, mask).peak
    centre = pet_hosts.place_in_lung(host, site, side, tumour.radius_mm, rng)
    others = [
        (each, changes.place(host, each, rng), Tumour((0, 0, 0), *rng.uniform((2, 6), (10, 12)))) for each in places
    ]
    for case, factor, size in ((before, 1, 1), (after, gain, growth))[: 1 + bool(gain)]:
        if donor:
            case.transplant(site, centre, replace(donor, array=donor.array * scale * factor), mask)
        for name, ras, each in [(site, centre, tumour), *others][bool(donor) :]:
            case.insert(name, ras, replace(each, suv=each.suv * factor, volume_ml=each.volume_ml * size))
    if course == "appear":
        is_lung = rng.random() < 0.3 and -side in host.sides
        ras = pet_hosts.place_in_lung(host, "free", -side, 10, rng) if is_lung else changes.place(host, new_place, rng)
        after.insert("lung" if is_lung else new_place, ras, Tumour((0, 0, 0), *rng.uniform((2, 6), (10, 12))))

    posture = Posture.draw(host.scan, host.lungs_ras[0, 2], rng)
    baseline, followup = (with_noise(scan, rng) for scan in (before.scan, rescanned(after.scan, posture, rng)))
    peaks = [[SUL_PER_SUV * measure(case.scan, truth, 0).peak for truth in case.truths] for case in (before, after)]
    story += [f"{'real ' * bool(donor)}{tumour.volume_ml:.0f} mL", *(after.sites or before.sites)]
    cts = host.ct, host.ct and rescanned(host.ct, posture, rng)
    return Patient(changes.title(host), course, baseline, followup, *_truth(course, *peaks), ", ".join(story), cts)


def _truth(course, before, after):
    if not after:
        return "CMR", None
    change = max(after) / max(before) - 1
    if course == "appear" or change >= 0.3:
        return "PMD", 100 * change
    if change <= -0.3:
        return "PMR", 100 * change
    return "SMD" if course != "grow" else "PMD or SMD", 100 * change


def searched(scan, ct):
    prepared = PreparedScan(replace(scan, array=SUL_PER_SUV * scan.array, units="SUL"), ct)
    return Timepoint(prepared.scan, delineate(prepared, search="body"), prepared=prepared)


def assess(each):
    return assess_response(*map(searched, (each.baseline, each.followup), each.cts))


def outcome(each, response):
    if response.category is None:
        return "none"
    return "right" if response.category in each.category else "false PMD" if response.category == "PMD" else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    pet_hosts.add_host_option(parser)
    parser.add_argument("--count", type=int, default=25, help="pairs for each host")
    parser.add_argument("--seed", type=int, default=42)
    options, public = parser.parse_args(), data_folder()
    hosts = changes.read_hosts(options.host)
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
    groups = [*map(changes.title, hosts), *COURSES, "all"]
    print_table(["Pairs", *outcomes], [[group, *(counts[group, name] for name in outcomes)] for group in groups])
    print(
        "Error of the change in SULpeak, median and 95th percentile (points):", np.percentile(errors, [50, 95]).round(1)
    )


if __name__ == "__main__":
    main()
