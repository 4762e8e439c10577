"""A body of a few even ellipsoids has no blood pool, no shoulders and no gradient in its lungs."""

import numpy as np
import pytest
from scipy import ndimage

from Testing.pet.chests import between, clean_chest, with_tumour
from tracersep.pet import delineate
from tracersep.volume import SUV, Volume

SHAPE = (145, 56, 80)
IJK_TO_RAS = np.array([[5.0, 0, 0, -200], [0, 5, 0, -140], [0, 0, 5, -330], [0, 0, 0, 1]])


def plain_body(lungs=(0.45, 0.45)):
    """A cylinder with the right and left lungs at these uptakes, a liver, a hot ball for a heart, and a brain."""
    scan = Volume(np.zeros(SHAPE, np.float32), IJK_TO_RAS)
    ras = scan.to_ras(np.moveaxis(np.indices(SHAPE), 0, -1))
    for centre, radii, suv in [
        ((0, 0, 0), (170, 115, np.inf), 0.8),
        ((80, 0, 0), (58, 80, 115), lungs[0]),
        ((-80, 0, 0), (58, 80, 115), lungs[1]),
        ((55, 5, -160), (90, 70, 65), 2.7),
        ((-25, 30, -45), (45, 45, 45), 8),
        ((0, 0, 320), (62, 78, 58), 8),
    ]:
        scan.array[np.linalg.norm((ras - centre) / radii, axis=-1) < 1] = suv
    return Volume(ndimage.gaussian_filter(scan.array, 0.6), IJK_TO_RAS, SUV)


@pytest.mark.parametrize("heights_mm", [(-330, 400), (-110, 100)], ids=["whole body", "slab that cuts the liver's top"])
def test_its_lungs_are_clean_until_a_lesion_is_set_in(heights_mm):
    scan = between(plain_body(), *heights_mm)
    assert delineate(scan).summary.startswith("No lesion found (lung only)")
    assert delineate(with_tumour(scan, (85, -10, 30), 30)[0]).totals.volume_ml == pytest.approx(30, rel=0.15)


@pytest.mark.parametrize("lungs", [(0.8, 0.45), (0.45, 0.8), (0.8, 0.8)])
def test_a_lung_as_warm_as_the_body_is_never_called_clean(lungs):
    assert delineate(plain_body(lungs)).summary.startswith("The lungs could not be placed")


def test_beside_an_airless_lung_a_lesion_is_accepted_and_the_totals_are_lung_only():
    result = delineate(with_tumour(clean_chest(airless="left").scan, (80, -20, 30))[0])
    assert (result.lungs_placed, result.totals.count, result.totals.scope) == (False, 1, "lung only")
