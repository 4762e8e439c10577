from dataclasses import replace

import numpy as np
import pytest

from tracersep.phantoms.clinic import KINDS, SURGICAL, Move, clinic_phantom, draw_case
from tracersep.phantoms.clinic.circulation import PLASMA_FRACTION, Tracer, circulate


def test_half_the_cohort_is_surgical_and_every_kind_comes_in_turn():
    kinds = [draw_case(seed).kind for seed in range(2 * len(SURGICAL))]
    assert kinds[::2] == ["ordinary"] * len(SURGICAL)
    assert kinds[1::2] == list(SURGICAL)


def test_the_dose_over_the_area_under_the_plasma_curve_is_the_clearance():
    circulation = circulate(Tracer("MAG3", 300, 0, 0.4), 1.0, 5.0, 0.0, 30_000, np.random.default_rng(0))
    assert circulation.cleared["kidneys"].sum() == pytest.approx(1, abs=0.01)
    assert 60 * PLASMA_FRACTION / circulation.blood["aorta"].sum() == pytest.approx(300, rel=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_the_structures_add_up_to_the_study(kind):
    case = draw_case(1, kind)
    simulated = clinic_phantom(1, replace(case, protocol=replace(case.protocol, moves=(), matrix=64)))
    study = simulated.study
    counted = study.frames.sum(axis=(1, 2, 3)) / study.frame_duration_s * 2 ** (study.frame_mid_s / study.half_life_s)
    expected = sum(structure.curve for structure in simulated.structures.values())
    assert counted[study.frame_mid_s > 200] == pytest.approx(expected[study.frame_mid_s > 200], rel=0.05)
    assert sum(simulated.percent(side) for side in ("left", "right")) == pytest.approx(100)


def test_the_stated_transit_times_are_the_content_over_the_flow_through():
    case = replace(draw_case(2, "scar"), furosemide_s=None)
    for kidney in clinic_phantom(2, case).kidneys.values():
        stays = (kidney.parenchyma, kidney.parenchymal_transit_s), (kidney.content, kidney.mean_transit_s)
        for content, transit_s in stays:
            passed = np.interp(len(content) - transit_s * 0.6, np.arange(len(content)), kidney.taken_up)
            assert content.sum() / passed == pytest.approx(transit_s, rel=0.05)


def test_furosemide_flushes_a_wide_pelvis_and_not_an_obstructed_one():
    case = draw_case(0, "dilated pelvis")
    case = replace(case, furosemide_s=1200.0, protocol=replace(case.protocol, phases=((120, 20.0),)))

    def washout(**outlet):
        return clinic_phantom(0, case.with_kidney(0.4, **outlet)).kidneys[case.side].washout_percent(1200, 2400)

    assert washout(emptying_s=1000, response=5) > 70
    assert washout(emptying_s=8000, response=1.2) < 0


def test_a_move_shifts_the_image_by_the_stated_distance_in_each_view():
    case = draw_case(3, "single kidney")
    protocol = replace(case.protocol, views=("posterior", "anterior"), moves=(Move(0, (8, -6)),))
    moved, still = (clinic_phantom(3, replace(case, protocol=p)) for p in (protocol, replace(protocol, moves=())))

    def centre_mm(study):
        image = study.frames[study.frame_mid_s < 400, 0].sum(axis=0) ** 4.0
        return np.tensordot(np.indices(image.shape), image) / image.sum() * study.pixel_mm

    assert moved.shifts_mm[-1] == pytest.approx([8, -6])
    assert centre_mm(moved.study) - centre_mm(still.study) == pytest.approx([8, -6], abs=1.5)
    assert centre_mm(moved.study.opposite) - centre_mm(still.study.opposite) == pytest.approx([8, 6], abs=2.5)
