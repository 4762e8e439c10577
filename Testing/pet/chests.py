"""Phantoms shared by the tests of the unaided search."""

from dataclasses import replace
from functools import cache

import numpy as np

from tracersep.phantoms.pet import pet_phantom
from tracersep.phantoms.pet_lesions import Tumour, insert_tumour

CHEST_MM = (-160, 150)


@cache
def clean_chest(seed=0, **options):
    return pet_phantom(seed, tumours=(), superior_mm=CHEST_MM, **options)


@cache
def whole_body():
    return pet_phantom(0)


def with_tumour(scan, centre_ras, volume_ml=20, suv=8, **options):
    return insert_tumour(scan, Tumour(centre_ras, volume_ml, suv, **options))


def between(scan, low_mm, high_mm):
    """The slices of an upright scan between two heights."""
    slices = scan.box_around([(0, 0, low_mm), (0, 0, high_mm)])[0]
    return scan.crop((slices, *(slice(0, size) for size in scan.array.shape[1:])))


def moved(volume, matrix):
    """The volume with a 3 x 3 matrix applied to the patient."""
    transform = np.eye(4)
    transform[:3, :3] = matrix
    return replace(volume, ijk_to_ras=transform @ volume.ijk_to_ras)


def is_found(truth, survey):
    return any(truth.array[truth.box_around(each.seed_ras, 3)].any() for each in accepted(survey))


def accepted(survey):
    return [candidate for candidate in survey.candidates if candidate.status == "accepted"]


def nearest(survey, ras):
    return min(survey.candidates, key=lambda candidate: np.linalg.norm(np.subtract(candidate.seed_ras, ras)))
