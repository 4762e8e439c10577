import json
from dataclasses import replace

import numpy as np
import pytest

from Testing.pet.chests import clean_chest, with_tumour
from Testing.pet.scans import CENTRE, scan_of
from Testing.volumes import ball, restored
from tracersep.contour import resample_mask
from tracersep.errors import InputError
from tracersep.pet import METHODS, PetParameters, delineate, rebuild_outline


def assert_rebuilt(scan, result, reopened):
    assert result.accepted
    for lesion in result.accepted:
        again = rebuild_outline(reopened, json.loads(json.dumps(lesion.recipe)), result.parameters)
        assert np.array_equal(resample_mask(again.mask(), scan), resample_mask(lesion.mask, scan))
        assert np.array_equal(resample_mask(again.mask(0.5), scan), resample_mask(lesion.outline.mask(0.5), scan))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_rebuilt_voxel_for_voxel_however_the_scan_is_stored(method):
    scan = scan_of((14, 8, (-22, 0, 0)), (14, 9, (22, 0, 0)), shape=(24, 24, 34))
    reopened = restored(scan, (2, 0, 1), (True, False, True))
    cutting_box = ((-50, -30, -30), (26, 30, 30))
    for where in ({"points": [(-22, 0, 0), (22, 0, 0)]}, {"box": cutting_box}, {"region": ball(scan, 30)}):
        assert_rebuilt(scan, delineate(scan, PetParameters(method), **where), reopened)


@pytest.mark.parametrize("where", [{}, {"points": [(-83, -6, 14)]}])
def test_a_lesion_fused_with_the_heart_is_rebuilt_from_a_small_record(where):
    scan, _ = with_tumour(clean_chest(1, heart="ring").scan, (-83, -6, -21), 336, 6, necrosis=0.3, seed=1)
    result = delineate(scan, **where)
    assert_rebuilt(scan, result, scan)
    assert len(json.dumps(result.accepted[0].recipe)) < 4000


def test_a_damaged_recipe_or_another_scan_is_refused():
    scan = scan_of((14, 8))
    recipe = delineate(scan, points=[CENTRE]).lesions[0].recipe
    for damaged in ({}, {**recipe, "allowed": "AAAA"}, {**recipe, "start": "x"}):
        with pytest.raises(InputError, match="damaged"):
            rebuild_outline(scan, damaged)
    with pytest.raises(InputError, match="another scan"):
        rebuild_outline(replace(scan, array=scan.array[1:]), recipe)
