"""Any dynamic study, as factor images beside their curves."""

import json

import numpy as np
import pytest
import slicer

from Testing.host.views import render_slice
from tracersep.cli import main
from tracersep.colours import colour
from tracersep.factors import FactorParameters, separate

from .test_studies import users_sequence
from .user import phantom


def separate_only(user, model="FAROI"):
    user.open(user.file(phantom().study))
    user.choose(user.ui.analysisBox, "Factors only")
    user.choose(user.ui.modelBox, model)
    user.apply()


def test_each_factors_image_is_beside_its_curve_in_the_colour_of_its_roi(user, tmp_path):
    separate_only(user)
    result, tags = user.logic.result(), user.cells()
    assert len(tags) == len(result.curves) + 1
    for index, tag in enumerate(tags[:-1]):
        assert np.array_equal(slicer.util.arrayFromVolume(user.image(tag)), result.images[index])
        ((minutes, curve, shade),) = user.chart(tag).values()
        assert np.allclose(60 * minutes, phantom().study.frame_mid_s)
        assert np.array_equal(curve, result.curves[index])
        assert shade == pytest.approx(colour(index))
    picture = render_slice(tags[1]) / 255
    assert [(np.abs(picture - colour(index)).max(axis=-1) < 0.05).any() for index in (0, 1, 2)] == [False, True, False]

    assert main(["factors", str(tmp_path / "study.dcm"), "--no-report", "--out", str(tmp_path / "cli")]) == 0
    assert (user.export() / "curves.csv").read_text() == (tmp_path / "cli" / "curves.csv").read_text()


def test_cfa_also_shows_its_kernels_and_input(user):
    separate_only(user, "CFA")
    result, lines = user.logic.result(), user.chart(user.cells()[-1])
    assert np.array_equal(lines["Input"][1], result.input_curve)
    assert np.array_equal(lines["1"][1], result.kernels[0])


def test_the_models_stand_side_by_side_a_sheet_at_a_time(user):
    separate_only(user)
    user.choose(user.ui.pageBox, "Models side by side")
    assert [next(iter(user.chart(user.views.cellTag(across)))) for across in range(3)] == [
        "FA 1",
        "FAROI 1",
        "CFA 1",
    ]
    expected = separate(phantom().study, FactorParameters("fa"))
    assert np.allclose(user.chart(user.views.cellTag(0))["FA 1"][1], expected.curves[0], rtol=1e-3, atol=1e-2)
    seen = set()
    for sheet in range(user.ui.sheetSpinBox.maximum):
        user.ui.sheetSpinBox.value = sheet + 1
        seen |= {user.image(tag).GetName() for tag in user.cells()}
    assert {f"study: {name}" for name in ("FA residual", "FAROI residual", "CFA residual", "CFA 2")} <= seen


def test_a_renograms_models_are_those_of_its_uptake_phase_and_follow_an_edit(user):
    user.analyse()
    user.choose(user.ui.pageBox, "Models side by side")
    user.erase_lower_half("left kidney")
    for across, (model, fit) in enumerate(user.logic.result().uptake_factors.items()):
        assert np.array_equal(user.chart(user.views.cellTag(across))[f"{model.upper()} 1"][1], fit.curves[0])


def test_a_3d_sequence_is_separated_in_its_own_geometry(user):
    time = np.arange(24)
    images = np.zeros((2, 8, 10, 12))
    images[0, 1:4, 1:4, 1:5] = images[1, 4:7, 6:9, 6:11] = 1
    frames = np.einsum("rt,rkji->tkji", [100 * np.exp(-time / 5), 4.0 * time], images)
    frames = np.random.default_rng(0).poisson(frames + 1).astype(np.float32)
    ijk_to_ras = np.array([[-3.0, 0, 0, 20], [0, -3, 0, 5], [0, 0, 4, -50], [0, 0, 0, 1]])
    _sequence, proxy = users_sequence(frames, time * 30, ijk_to_ras)
    user.pick(user.ui.studySelector, proxy)
    assert not user.ui.viewBox.enabled
    user.apply()
    first = user.cells()[0]
    assert user.image(first).GetOrigin() == (20, 5, -50)
    assert np.corrcoef(slicer.util.arrayFromVolume(user.image(first)).ravel(), images[0].ravel())[0, 1] > 0.95
    assert np.allclose(60 * next(iter(user.chart(first).values()))[0], time * 30 + 15)
    assert (np.abs(render_slice(first) / 255 - colour(0)).max(axis=-1) < 0.05).any()
    assert json.loads((user.export() / "result.json").read_text())["command"] == "factors"


def test_motion_is_undone_for_factors_too_unless_that_is_turned_off(user):
    user.open(user.file(phantom(motion_mm=(14.0, 0.0), motion_s=300.0).study))
    user.choose(user.ui.analysisBox, "Factors only")
    user.apply()
    assert "moved back" in user.ui.warningsLabel.text
    user.host.click(user.ui.motionCheckBox)
    user.apply()
    assert user.logic.analysis().shifts_mm is None


def test_a_renograms_factors_are_drawn_after_an_edit_only_when_they_are_shown(user):
    user.analyse()
    user.erase_lower_half("left kidney")
    assert user.logic.outputs.get("factors.0.image") is None
    user.choose(user.ui.pageBox, "Factors")
    shown = slicer.util.arrayFromVolume(user.image(user.cells()[3]))
    assert np.array_equal(shown, user.logic.result().factors.images[3])
