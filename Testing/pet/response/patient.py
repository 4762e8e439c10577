"""One simulated patient, scanned twice, with outlines that are the truth."""

from dataclasses import replace
from functools import cache

import numpy as np

from Testing.benchmarks.follow_ups import Posture, rescanned, with_noise
from Testing.io import scanner
from tracersep.pet import Lesion, PetParameters, PetResult, PreparedScan, measure
from tracersep.pet.response import Timepoint, assess_response
from tracersep.pet.response.registration import register
from tracersep.phantoms.pet import pet_phantom
from tracersep.phantoms.pet_lesions import Tumour, insert_tumour

RIGHT, LEFT, LIVER = (75, -10, 30), (-80, -30, 40), (70, 0, -135)
SUL_PER_SUV = 9270 / (6680 + 216 * 70 / 1.75**2)
"""Of the man of 70 kg and 175 cm whom the DICOM files describe."""


@cache
def scans():
    """The two scans without lesions, in SUL, and the posture of the second."""
    scan = pet_phantom(tumours=(), arms_up=False, superior_mm=(-320, 180), spacing_mm=(5, 5, 5)).scan
    scan, rng = replace(scan, array=0.7 * scan.array, units="SUL"), np.random.default_rng(0)
    posture = Posture.draw(scan, -60, rng)
    return scan, with_noise(rescanned(scan, posture, rng), rng, 0.08), posture


@cache
def prepared(index):
    return PreparedScan(scans()[index])


@cache
def registration():
    return register(*(prepared(index).anatomy.uptake for index in range(2)))


def later(ras):
    """Where a place of the baseline lies in the follow-up."""
    return tuple(scans()[2].to_followup(np.array(ras, float)).tolist())


def lesion(ras, sul, volume_ml=12, *, outlined=True, **attributes):
    return ras, sul, volume_ml, outlined, attributes


def timepoint(index, lesions, **facts):
    scan, masks = scans()[index], []
    for ras, sul, volume_ml, outlined, attributes in lesions:
        scan, mask = insert_tumour(scan, Tumour(later(ras) if index else ras, volume_ml, sul, heterogeneity=0))
        masks += [(mask, attributes)] * outlined
    found = [Lesion(0, mask, measure(scan, mask, 0), **attributes) for mask, attributes in masks]
    result = PetResult((), "SUL", PetParameters(), "body").with_lesions(found)
    return Timepoint(scan, result, **facts)


def response(before, after, corrections=(), **options):
    first, second = (
        each if isinstance(each, Timepoint) else timepoint(index, each) for index, each in enumerate((before, after))
    )
    return assess_response(first, second, corrections, **{"registration": registration()} | options)


def save_dicom(folder, index, lesions, **tags):
    """Write the baseline (0) or, two months later, the follow-up (1) in Bq/mL, as a scanner would."""
    scan = timepoint(index, lesions).scan.upright()
    stored = np.round(scan.array[:, ::-1, ::-1] / SUL_PER_SUV / scanner.suv_factor(3600) / 10).astype(np.int16)
    place = {
        "spacing": scan.spacing_mm,
        "origin": scan.to_ras(np.subtract(scan.array.shape, 1) * (0, 1, 1)) * (-1, -1, 1),
    }
    dates = {f"{event}Date": ("20310405", "20310605")[index] for event in ("Study", "Series", "Acquisition")}
    tags = dates | {"StudyInstanceUID": f"2.25.{index + 1}", "RescaleSlope": 10} | tags
    return scanner.save(scanner.pet(stored, place=place, number=index + 1, **tags), folder)
