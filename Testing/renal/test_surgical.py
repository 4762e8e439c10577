"""The kidneys that go to surgery, from the simulated clinic, which shares no formula with the model."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from Testing.renal.studies import warns
from tracersep.phantoms.clinic import clinic_phantom, draw_case
from tracersep.renal import SIDES, analyse, revise


@cache
def patient(kind, seed=900):
    case = draw_case(seed, kind)
    protocol = replace(case.protocol, matrix=64, views=("posterior",), moves=())
    phantom = clinic_phantom(seed, replace(case, protocol=protocol))
    return phantom, analyse(phantom.study)


@pytest.mark.parametrize("kind", ["scar", "duplex", "gallbladder", "nephrostomy", "dilated pelvis"])
def test_the_split_and_the_drainage_of_the_sick_kidney_are_near_the_truth(kind):
    phantom, result = patient(kind)
    truth, kidney = phantom.kidneys[phantom.case.side], result.kidneys[phantom.case.side]
    assert result.left_percent == pytest.approx(phantom.measurable_percent("left"), abs=3)
    assert kidney.nora == pytest.approx(truth.nora(result.zero_s), rel=0.2, abs=0.2)
    assert kidney.output_efficiency_percent == pytest.approx(truth.output_efficiency_percent(result.zero_s), abs=12)
    assert not result.unexplained.any()


def test_an_upper_moiety_too_faint_to_outline_is_found_by_its_pelvis():
    phantom, result = patient("duplex", 917)
    side = phantom.case.side
    assert result.kidneys[side].nora == pytest.approx(phantom.kidneys[side].nora(result.zero_s), abs=0.15)


def test_a_giant_hydronephrosis_keeps_its_share_and_reads_as_obstructed():
    phantom, result = patient("thin rim")
    side = phantom.case.side
    assert result.left_percent == pytest.approx(phantom.measurable_percent("left"), abs=3)
    assert result.kidneys[side].nora == pytest.approx(phantom.kidneys[side].nora(result.zero_s), rel=0.2)


def test_a_thin_rim_is_found_with_dtpa_although_its_pelvis_leaves_a_hole_in_the_tissue():
    phantom = clinic_phantom(96123, "thin rim")
    assert analyse(phantom.study).left_percent == pytest.approx(phantom.measurable_percent("left"), abs=5)


def test_the_headline_says_that_an_obstructed_kidney_is_still_rising():
    phantom, result = patient("thin rim")
    assert result.drainage.count("still rising") == 1
    assert f"{phantom.case.side} still rising" in result.drainage
    assert "Half-time from peak" not in " ".join(result.warnings)


def test_only_a_duplex_kidney_gets_a_split_between_moieties():
    phantom, result = patient("duplex")
    side = phantom.case.side
    upper = 100 * phantom.measurable_percent(f"{side} upper") / phantom.measurable_percent(side)
    assert result.kidneys[side].upper_moiety_percent == pytest.approx(upper, abs=8)
    assert sum(kidney.upper_moiety_percent is not None for kidney in result.kidneys.values()) == 1
    for kind in ("dilated pelvis", "gallbladder", "scar"):
        assert "upper_moiety_percent" not in [measure.name for measure in patient(kind)[1].measures]


def test_no_pelvis_holds_anything_before_urine_can_have_come():
    _, result = patient("dilated pelvis")
    early = result.time_s < result.arrival_s + 60
    assert all(not result.kidneys[side].pelvis_curve[early].any() for side in SIDES)
    assert {side for side, name in zip(result.factor_sides, result.factor_names, strict=True) if name == "pelvis"} == {
        *SIDES
    }


def test_the_tissue_continues_under_the_kidneys():
    _, result = patient("scar")
    tissue = result.factors.images[result.factor_names.index("tissue"), 0]
    for side in SIDES:
        under, around = (tissue[result.regions[f"{side} {part}"]].mean() for part in ("parenchyma", "background"))
        assert under == pytest.approx(around, rel=0.2)


def test_the_factors_add_up_to_the_study():
    phantom, result = patient("nephrostomy")
    modelled = result.factors.curves.sum(axis=0) * phantom.study.frame_duration_s
    counts = phantom.study.frames.sum(axis=(1, 2, 3))
    mixed = result.time_s > result.arrival_s + 60
    assert modelled[mixed] == pytest.approx(counts[mixed], rel=0.1)


def test_a_bag_that_is_named_pelvis_joins_its_kidney():
    phantom, result = patient("nephrostomy")
    place = phantom.structures["bag"].images.sum(axis=0).squeeze()
    bag = (np.tensordot(result.factors.images[:, 0], place) * result.factors.curves[:, -1]).argmax()
    assert result.factor_names[bag] == "other"
    joined = revise(result, factor_names={bag: "pelvis"})
    assert joined.factor_sides[bag] == phantom.case.side
    assert joined.kidneys[phantom.case.side].nora > 2 * result.kidneys[phantom.case.side].nora


def test_uptake_that_a_drawn_region_leaves_out_is_shown_and_warned_of():
    _, result = patient("scar")
    whole = result.regions["left kidney"]
    lower = whole & (np.arange(64)[:, None] > np.argwhere(whole)[:, 0].mean())
    edited = revise(result, regions={"left kidney": lower})
    assert warns(edited, "Unexplained uptake")
    low, high = edited.left_percent_interval
    assert high - edited.left_percent > 2 * (edited.left_percent - low)
    assert (edited.unexplained & whole & ~lower).sum() > 0.9 * edited.unexplained.sum() > 0


def test_a_liver_that_clears_as_much_as_a_lone_left_kidney_is_no_right_kidney():
    _, result = patient("bright liver", 902)
    assert result.left_percent == 100


@pytest.mark.parametrize(
    ("kind", "seed"),
    [("single kidney", 2303), ("single kidney", 1308), ("bright liver", 1217)],
    ids=["the vena cava", "the vena cava and gut", "a liver fainter than the spleen"],
)
def test_no_right_kidney_is_invented_from(kind, seed):
    assert analyse(clinic_phantom(seed, kind).study).left_percent == 100


def test_the_liver_is_found_although_it_takes_up_no_dtpa():
    phantom, result = patient("weak with DTPA", 901)
    liver, truth = result.factors.images[result.factor_names.index("liver"), 0], phantom.structures["liver"].images[0]
    assert np.corrcoef(liver.ravel(), truth.ravel())[0, 1] > 0.8
    low, high = result.left_percent_interval
    assert low < phantom.measurable_percent("left") < high


def test_an_obstructed_kidney_keeps_its_output_efficiency_with_the_heart_out_of_view():
    case = draw_case(900, "no heart")
    case = case.with_kidney(0.5, emptying_s=8000, response=1)
    phantom = clinic_phantom(900, replace(case, protocol=replace(case.protocol, matrix=64, views=("posterior",))))
    result = analyse(phantom.study)
    truth = phantom.kidneys[case.side].output_efficiency_percent(result.zero_s)
    assert result.kidneys[case.side].output_efficiency_percent == pytest.approx(truth, abs=5)
    assert warns(result, "heart is not in view")


def test_reflux_is_not_taken_for_the_first_appearance_of_the_pelvis():
    phantom = clinic_phantom(90057, "reflux")
    result, side = analyse(phantom.study), phantom.case.side
    appearance_s = result.zero_s + result.kidneys[side].pelvis_appearance_s
    assert appearance_s == pytest.approx(phantom.kidneys[side].pelvis_appearance_s, abs=60)


def test_a_weak_kidney_is_found_beside_the_scatter_of_a_strong_one():
    phantom = clinic_phantom(1006, "weak with DTPA")
    assert analyse(phantom.study).left_percent == pytest.approx(phantom.measurable_percent("left"), abs=4)


def test_a_kidney_that_urine_leaves_early_keeps_its_whole_outline():
    phantom = clinic_phantom(2100, "no heart")
    assert analyse(phantom.study).left_percent == pytest.approx(phantom.measurable_percent("left"), abs=3)


def test_a_megaureter_leaves_the_pelvis_above_it_to_the_kidney():
    phantom, result = patient("megaureter", 52091)
    side = phantom.case.side
    assert result.kidneys[side].nora == pytest.approx(phantom.kidneys[side].nora(result.zero_s), rel=0.2)
