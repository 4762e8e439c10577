"""Studies drawn as flat ellipses, which share no anatomy, kinetics or camera with the project's phantom."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from Testing.renal.studies import warns
from tracersep.renal import analyse
from tracersep.study import DynamicStudy, planar_geometry

FRAME_S, SECONDS = 15, 900
LEFT_PERCENT = 30


def drawn_study(trunk="tapering", tissue=1.0, size=1.0, field_mm=450.0, transit_s=150, depot_mm=None):
    """The bolus is there from the first second."""
    down, across = (np.indices((64, 64)) - 31.5) * field_mm / 64 / size

    def ellipse(x, y, half_width, half_length):
        return np.hypot((across - x) / half_width, (down - y) / half_length) < 1

    time_s = np.arange(SECONDS)
    blood = 1.5 * np.exp(-time_s / 15) + 0.5 * np.exp(-time_s / 90) + 0.5 * np.exp(-time_s / 1500)
    body = ellipse(0, 0, 160, 260) if trunk == "tapering" else np.ones(down.shape)
    organs = [
        (body, tissue * (0.25 * blood + 0.4 * (1 - np.exp(-time_s / 200)))),
        (ellipse(-20, -160, 48, 42), 4 * blood),
        (ellipse(-95, -70, 30, 40), 2 * blood),
        (ellipse(65, -75, 85, 55), 1.5 * blood + 0.003 * np.cumsum(blood)),
    ]
    for x, percent in ((-62, LEFT_PERCENT), (62, 100 - LEFT_PERCENT)):
        uptake = 0.0008 * percent * blood
        pelvis = np.convolve(uptake, (time_s >= transit_s) * np.exp((transit_s - time_s) / 80))[:SECONDS]
        kidney, hilum = ellipse(x, 0, 30, 55), ellipse(0.75 * x, 0, 12, 20)
        organs.append((kidney, blood + np.convolve(uptake, time_s < transit_s)[:SECONDS]))
        organs.append((hilum * kidney.sum() / hilum.sum(), pelvis))
    if depot_mm is not None:
        organs.append((ellipse(depot_mm, 0, 10, 40), 60 * np.exp(-time_s / 3000)))
    expected = sum(
        curve.reshape(-1, FRAME_S).sum(axis=1)[:, None, None] * ndimage.gaussian_filter(1.0 * shape, 300 / field_mm)
        for shape, curve in organs
    )
    counts = np.random.default_rng(0).poisson(expected * (field_mm / 450 / size) ** 2)
    start_s = np.arange(0.0, SECONDS, FRAME_S)
    geometry = planar_geometry("posterior", field_mm / 64, field_mm / 64)
    return DynamicStudy(counts[:, None], start_s, np.full(len(start_s), float(FRAME_S)), geometry, "posterior")


CASES = {
    "a trunk that tapers": {},
    "faint soft tissue": {"tissue": 0.1},
    "no soft tissue": {"tissue": 0.0},
    "a child on an even background": {"trunk": "everywhere", "size": 0.55, "field_mm": 300},
    "a tight crop": {"field_mm": 220},
    "pelves that fill within a minute": {"transit_s": 55},
}


@pytest.mark.parametrize("changes", CASES.values(), ids=CASES)
def test_the_split_is_near_the_truth_and_the_start_is_not_called_late(changes):
    result = analyse(drawn_study(**changes))
    assert result.left_percent == pytest.approx(LEFT_PERCENT, abs=3)
    assert not warns(result, "start late")


def test_an_injection_site_over_a_kidney_is_flagged_and_the_interval_allows_for_it():
    result = analyse(drawn_study(field_mm=220, depot_mm=95))
    assert warns(result, "hides part of the right kidney")
    assert result.left_percent_interval[0] < LEFT_PERCENT < result.left_percent - 5


def cut_at(columns):
    """The kidneys reach from column 18 to 27, and from 36 to 45."""
    study = drawn_study()
    return analyse(replace(study, frames=study.frames[..., columns], examination="renal"))


def test_the_interval_reaches_further_on_the_side_of_a_kidney_that_the_frame_just_cuts():
    result = cut_at(np.s_[:45])
    low, high = result.left_percent_interval
    assert result.left_percent - low > 1.5 * (high - result.left_percent)
    assert low < LEFT_PERCENT < high
    assert warns(result, "right kidney is cut")


@pytest.mark.parametrize("columns", [np.s_[:42], np.s_[37:]], ids=["a third of one", "one, and a part of the other"])
def test_there_is_no_split_where_much_of_a_kidney_may_be_out_of_the_frame(columns):
    result = cut_at(columns)
    assert (result.left_percent, result.left_percent_interval) == (None, None)
    assert warns(result, "is cut by the edge")
    assert any(kidney and kidney.tmax_s for kidney in result.kidneys.values())
