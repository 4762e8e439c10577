"""Left and right in planar studies (row 18): right, or asked for."""

import numpy as np
import pytest

from Testing.io.scanner import ANTERIOR, POSTERIOR, detector, nm, pattern, save
from tracersep.errors import InputError
from tracersep.io.dynamic import load_dynamic, read_dynamic

FRAMES = pattern()
LEFT, RIGHT, HEAD, FEET = (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)


@pytest.fixture
def read(tmp_path):
    return lambda dataset, **options: read_dynamic(save(dataset, tmp_path / "nm"), **options)


@pytest.mark.parametrize(
    ("changes", "view"),
    [
        ({"detectors": [detector(POSTERIOR)]}, "posterior"),
        ({"detectors": [detector(("G-5215", "SRT", "Vue de face"))]}, "anterior"),
        ({"detectors": [detector(("G-A106", "SNM3", "Posterior"))]}, "posterior"),
        ({"detectors": [detector(("R-10206", "SRT", "antero-posterior"))]}, "anterior"),
        ({"detectors": [detector(("1", "99LOCAL", "RENAL_POST"))]}, "posterior"),
        ({"detectors": [detector(cosines=[*RIGHT, *FEET])]}, "posterior"),
        ({"detectors": [detector(cosines=[0.99, 0.14, 0, *FEET])]}, "anterior"),
        ({"detectors": [detector(POSTERIOR, [1, 0, 0, 0, 1, 0])]}, "posterior"),
        ({"detectors": [detector()], "PatientOrientation": ["R", "F"]}, "posterior"),
        ({"detectors": [detector()], "PatientOrientation": ["L", "F"]}, "anterior"),
    ],
)
def test_the_view_is_read_from_any_attribute_that_states_it(read, changes, view):
    study, _ = read(nm(FRAMES, **changes), need_view=True)
    assert (study.view, study.frames[:, 0].tolist()) == (view, FRAMES.tolist())
    assert np.sign(study.ijk_to_ras[0, 0]) == (1 if view == "posterior" else -1)


@pytest.mark.parametrize(
    ("stored", "changes"),
    [
        (FRAMES[:, ::-1, ::-1], {"detectors": [detector(POSTERIOR, [*LEFT, *HEAD])]}),
        (FRAMES[:, ::-1, ::-1], {"detectors": [detector(cosines=[*LEFT, *HEAD])]}),
        (FRAMES[:, ::-1], {"detectors": [detector(POSTERIOR, [*RIGHT, *HEAD])]}),
        (FRAMES[..., ::-1], {"detectors": [detector(POSTERIOR, [*LEFT, *FEET])], "PatientOrientation": ["L", "F"]}),
        (np.rot90(FRAMES, 1, (1, 2)), {"detectors": [detector(cosines=[*FEET, *LEFT])], "PixelSpacing": [5, 4]}),
        (np.rot90(FRAMES, -1, (1, 2)), {"PatientOrientation": ["H", "R"], "PixelSpacing": [5, 4]}),
    ],
    ids=["feet first", "feet first, unnamed", "upside down", "mirrored", "turned left", "turned right"],
)
def test_a_flipped_or_turned_picture_is_brought_upright(read, stored, changes):
    for options in ({}, {"view": "posterior"}):
        study, _ = read(nm(stored, **changes), **options)
        assert (study.view, study.pixel_mm.tolist()) == ("posterior", [4, 5])
        assert np.array_equal(study.frames[:, 0], FRAMES)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"detectors": [detector()]}, "does not state"),
        ({"detectors": [detector(("1", "99LOCAL", "POST LASIX"))]}, "does not state"),
        ({"detectors": [detector(cosines=[1, 0, 0, 0, 1, 0])]}, "does not state"),
        ({"detectors": [detector(POSTERIOR, [*LEFT, *FEET])]}, "opposite view"),
        ({"detectors": [detector((*POSTERIOR[:2], "Anterior"))]}, "contradict"),
        ({"detectors": [detector(cosines=[*RIGHT, *FEET])], "PatientOrientation": ["L", "F"]}, "contradict"),
        ({"detectors": [detector(("399136008", "SCT", "Left posterior oblique"))]}, "oblique"),
        ({"detectors": [detector(cosines=[0, -1, 0, *FEET])]}, "lateral"),
    ],
)
def test_silence_or_contradiction_leaves_the_view_to_the_user(read, changes, reason):
    study, source = read(nm(FRAMES, **changes))
    assert study.view is None
    assert reason in source.warnings[0]
    with pytest.raises(InputError, match=f"{reason}.*Give the view"):
        read(nm(FRAMES, **changes), need_view=True)
    for told, _ in (
        read(nm(FRAMES, **changes), view="Post"),
        read_dynamic(load_dynamic(source.path), view="posterior"),
    ):
        assert (told.view, told.frames[:, 0].tolist()) == ("posterior", FRAMES.tolist())


def test_a_view_given_against_the_header_wins_with_a_warning(read):
    study, source = read(nm(FRAMES, detectors=[detector(ANTERIOR, [*LEFT, *FEET])]), view="posterior")
    assert (study.view, study.frames[:, 0].tolist()) == ("posterior", FRAMES.tolist())
    assert "header says anterior" in source.warnings[0]


@pytest.mark.parametrize(("view", "place"), [("anterior", 0), ("posterior", 1)])
def test_one_view_chooses_between_two_known_detectors(read, view, place):
    frames = [FRAMES, 2 * FRAMES]
    study, _ = read(nm(frames, detectors=[detector(ANTERIOR), detector(POSTERIOR)]), view=view)
    assert (study.view, study.frames[:, 0].tolist()) == (view, frames[place].tolist())


@pytest.mark.parametrize(
    "detectors",
    [
        [detector(), detector()],
        [detector(ANTERIOR), detector()],
        [detector(cosines=[*LEFT, *FEET])] * 2,
        [detector(ANTERIOR, [*LEFT, *FEET]), detector(POSTERIOR, [*LEFT, *FEET])],
    ],
    ids=["silent", "anterior alone", "the same orientation", "one contradicts"],
)
def test_two_unsettled_detectors_need_a_view_each(read, detectors):
    dataset = nm([FRAMES, 2 * FRAMES], detectors=detectors, PatientOrientation=["L", "F"])
    for options in ({"need_view": True}, {"view": "posterior"}):
        with pytest.raises(InputError, match="a view for each"):
            read(dataset, **options)
    study, _ = read(dataset, view="anterior, posterior")
    assert np.array_equal(study.frames[:, 0], 2 * FRAMES)
    assert np.array_equal(study.opposite.frames[:, 0], FRAMES)


def test_a_lateral_detector_is_not_taken_for_the_opposite_view(read):
    study, source = read(nm([FRAMES, 2 * FRAMES], detectors=[detector(cosines=[0, 1, 0, *FEET]), detector(POSTERIOR)]))
    assert (study.opposite, study.frames[:, 0].tolist()) == (None, (2 * FRAMES).tolist())
    assert "left out" in source.warnings[0]


def test_a_second_view_faces_the_other_way_from_the_first(read, tmp_path):
    first, second = nm(FRAMES, detectors=[detector(ANTERIOR)]), nm(2 * FRAMES, detectors=[detector()])
    study, source = read(first, second_view=save(second, tmp_path / "second"))
    assert (study.view, study.frames[:, 0].tolist(), source.warnings) == ("posterior", (2 * FRAMES).tolist(), ())
    with pytest.raises(InputError, match="same frames"):
        read(second, second_view=tmp_path / "second", view="posterior")


@pytest.mark.parametrize("view", ["left", "p", "posterior,posterior", "anterior,posterior"])
def test_a_view_that_cannot_be_is_refused(read, view):
    with pytest.raises(InputError, match="view"):
        read(nm(FRAMES), view=view)
