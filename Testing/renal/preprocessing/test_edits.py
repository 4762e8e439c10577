from dataclasses import replace

import numpy as np
import pytest

from Testing.renal.studies import analysed, phantom
from tracersep.errors import InputError
from tracersep.renal import RenalParameters, analyse, revise


def box_round(mask, spare=3):
    rows, columns = np.nonzero(mask)
    return rows.min() - spare, columns.min() - spare, rows.max() + spare, columns.max() + spare


def test_revising_gives_what_a_fresh_analysis_gives():
    edit = {"left kidney": phantom().masks["left kidney"]}
    assert revise(analysed()).splits == analysed().splits
    assert revise(analysed(), regions=edit).splits == analyse(phantom().study, regions=edit).splits


def test_half_a_kidney_has_about_half_its_function():
    half = analysed().regions["left kidney"].copy()
    half[: round(np.argwhere(half)[:, 0].mean())] = False
    background = analysed().regions["left background"]
    result = revise(analysed(), regions={"left kidney": half, "left background": background})
    assert np.array_equal(result.regions["left kidney"], half)
    assert result.left_percent == pytest.approx(100 * 22.5 / 77.5, abs=5)


def test_an_emptied_kidney_has_no_function():
    result = revise(analysed(), regions={"left kidney": np.zeros((64, 64), bool)})
    assert (result.left_percent, result.kidneys["left"]) == (0, None)


def test_a_background_over_the_liver_is_used_as_drawn():
    liver = phantom().masks["liver"] & ~analysed().regions["right kidney"]
    result = revise(analysed(), regions={"right background": liver})
    assert result.splits["integral"] > analysed().splits["integral"] + 0.5


def test_rough_boxes_give_the_automatic_answer():
    boxes = {side: box_round(phantom().masks[f"{side} kidney"]) for side in ("left", "right")}
    assert revise(analysed(), boxes=boxes).left_percent == pytest.approx(analysed().left_percent, abs=1)


def test_a_box_over_nothing_finds_no_kidney():
    assert revise(analysed(), boxes={"left": (46, 14, 54, 24)}).kidneys["left"] is None


def test_the_numbers_follow_the_uptake_window():
    result = revise(analysed(), RenalParameters(uptake_window_s=(40, 100)))
    assert result.uptake_window_s == (40, 100)
    assert all(result.splits[method] != share for method, share in analysed().splits.items())
    assert result.left_percent == pytest.approx(45, abs=3)


def test_the_regions_follow_the_names_of_the_factors():
    names = analysed().factor_names
    result = revise(analysed(), factor_names={i: "other" for i, name in enumerate(names) if name == "parenchyma"})
    assert "parenchyma" not in result.factor_names
    assert result.left_percent is None
    result = revise(analysed(), factor_names={names.index("pelvis"): "parenchyma"})
    assert result.kidneys["left"].pelvis_appearance_s is None


def test_a_heart_drawn_where_there_are_no_counts_is_refused():
    frames, corner = phantom().study.frames.copy(), np.zeros((64, 64), bool)
    corner[:3, :3] = True
    frames[..., corner] = 0
    with pytest.raises(InputError, match="no bolus"):
        analyse(replace(phantom().study, frames=frames), regions={"heart": corner})


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"regions": {"spleen": np.ones((64, 64))}}, "no region"),
        ({"regions": {"heart": np.ones((32, 32))}}, "same grid"),
        ({"boxes": {"left": (100, 100, 120, 120)}}, "misses the frame"),
        ({"boxes": {"left": (20, 34, 45, 50), "right": (20, 14, 45, 30)}}, "other side"),
        ({"regions": {"injection site": np.ones((64, 64))}}, "whole patient"),
        ({"factor_names": {1: "pelvis"}}, "Draw the kidney's region"),
        ({"factor_names": {99: "blood"}}, "no such factor"),
        ({"factor_names": {0: "heart"}}, "cannot be named"),
        ({"parameters": RenalParameters(uptake_window_s=(1, 2.5))}, "in seconds"),
    ],
)
def test_a_mistaken_edit_is_refused(edits, words):
    with pytest.raises(InputError, match=words):
        revise(analysed(), **edits)


@pytest.mark.parametrize("choice", [{"model": "nmf"}, {"uptake_window_s": (120, 60)}, {"depths_mm": (6.5, 7)}])
def test_impossible_parameters_are_refused(choice):
    with pytest.raises(InputError):
        RenalParameters(**choice)
