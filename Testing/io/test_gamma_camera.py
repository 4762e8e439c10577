"""Multi-frame NM files: frame order, times, energy windows, and studies in several files."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from Testing.io.scanner import ANTERIOR, POSTERIOR, code, detector, item, nm, pattern, pet, save, static_nm
from tracersep.errors import InputError
from tracersep.io.dynamic import read_dynamic, read_post_void
from tracersep.io.frame_times import MissingTimes
from tracersep.io.nm_writer import write_nm
from tracersep.study import DynamicStudy, planar_geometry

FRAMES = pattern()
BOTH = [detector(ANTERIOR), detector(POSTERIOR)]
PHASES = st.lists(
    st.tuples(st.integers(2, 4), st.integers(1, 60), st.integers(0, 90), st.integers(0, 3)), min_size=1, max_size=3
)


def clock(phases):
    """Starts and durations, frame by frame."""
    times, now = [], 0
    for count, duration, delay, pause in phases:
        for place in range(count):
            now += pause if place else delay
            times.append((now, duration))
            now += duration
    return np.array(times, float).T


@given(phases=PHASES, posterior=st.integers(0, 1), peak=st.integers(0, 1), random=st.randoms())
def test_frames_stored_in_any_order_are_sorted_and_timed(tmp_path_factory, phases, posterior, peak, random):
    frames = pattern((2, 2, sum(phase[0] for phase in phases), 3, 4))
    order = random.sample(range(frames[..., 0, 0].size), frames[..., 0, 0].size)
    windows = [(105, 125, "A"), (126, 154, "B")][:: 1 if peak else -1]
    dataset = nm(frames, phases, BOTH[:: 1 if posterior else -1], windows=windows, order=order)
    study, _ = read_dynamic(save(dataset, tmp_path_factory.mktemp("nm") / "study"))
    assert np.array_equal(study.frames[:, 0], frames[peak, posterior])
    assert np.array_equal(study.opposite.frames[:, 0], frames[peak, 1 - posterior])
    assert np.array_equal([study.frame_start_s, study.frame_duration_s], clock(phases))


def test_row_18_one_file_of_240_frames_is_two_views_of_120(tmp_path):
    frames = pattern((2, 120, 4, 4))
    study, source = read_dynamic(save(nm(frames, detectors=BOTH), tmp_path / "nm"))
    assert (study.frames.shape, study.opposite.frames.shape) == ((120, 1, 4, 4),) * 2
    assert (study.view, study.opposite.view, study.tracer, source.warnings) == ("posterior", "anterior", "MAG3", ())
    assert (study.pixel_mm.tolist(), study.half_life_s) == ([4, 5], pytest.approx(21625, abs=5))


def test_row_19_a_constant_rate_stays_flat_across_phases(tmp_path):
    counts = np.repeat([6, 30], [30, 114])[:, None, None] * np.ones((4, 4))
    study, _ = read_dynamic(save(nm(counts, [(30, 2), (114, 10)]), tmp_path / "nm"))
    assert set(study.frames[:, 0, 0, 0] / study.frame_duration_s) == {3}
    assert (study.frame_start_s[30], study.frame_start_s[-1] + study.frame_duration_s[-1]) == (60, 1200)


@pytest.mark.parametrize(
    "changes",
    [
        {"TimeSliceVector": [1, 2, 3, 4]},
        {"TimeSliceVector": [0, 1, 0, 1]},
        dict.fromkeys(["EnergyWindowVector", "DetectorVector", "PhaseVector", "TimeSliceVector"], ...),
    ],
    ids=["counted through", "counted from zero", "no vectors"],
)
def test_writers_that_bend_the_index_vectors_are_understood(tmp_path, changes):
    study, _ = read_dynamic(save(nm(FRAMES, [(2, 1), (2, 10)], **changes), tmp_path / "nm"))
    assert (study.frame_start_s.tolist(), study.frames[:, 0].tolist()) == ([0, 1, 2, 12], FRAMES.tolist())


def test_detectors_counted_from_zero_keep_their_own_views(tmp_path):
    dataset = nm([FRAMES, 2 * FRAMES], detectors=BOTH[::-1], DetectorVector=[0] * 4 + [1] * 4)
    assert np.array_equal(read_dynamic(save(dataset, tmp_path / "nm"))[0].frames[:, 0], FRAMES)


@pytest.mark.parametrize("both_described", [False, True])
def test_a_file_split_off_for_each_detector_keeps_its_view(tmp_path, both_described):
    for place in (0, 1):
        described = BOTH if both_described else [BOTH[place]]
        dataset = nm((place + 1) * FRAMES, detectors=described, DetectorVector=[place + 1] * 4, number=place + 1)
        save(dataset, tmp_path / str(place))
    study, _ = read_dynamic(tmp_path)
    assert (study.view, study.opposite.view, study.frames[:, 0].tolist()) == (
        "posterior",
        "anterior",
        (2 * FRAMES).tolist(),
    )


def test_a_study_that_was_stopped_early_keeps_its_times(tmp_path):
    study, source = read_dynamic(save(nm(FRAMES, [(2, 1), (9, 10)]), tmp_path / "nm"))
    assert study.frame_start_s.tolist() == [0, 1, 2, 12]
    assert "lacks 7" in source.warnings[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"DetectorVector": ...},
        {"DetectorVector": [1] * 8},
        {"DetectorVector": [1] * 5 + [2] * 3},
        {"PhaseVector": [1, 1]},
    ],
)
def test_vectors_that_do_not_index_the_frames_are_refused(tmp_path, changes):
    with pytest.raises(InputError, match="index vectors"):
        read_dynamic(save(nm([FRAMES, FRAMES], detectors=BOTH, **changes), tmp_path / "nm"))


@pytest.mark.parametrize("phases", [..., [], [item(NumberOfFramesInPhase=4, ActualFrameDuration=0)]])
def test_unknown_times_are_asked_for(tmp_path, phases):
    path = save(nm(FRAMES, PhaseInformationSequence=phases), tmp_path / "nm")
    with pytest.raises(MissingTimes, match="its 4 frames"):
        read_dynamic(path)
    assert read_dynamic(path, frame_times="2x5,2x20")[0].frame_start_s.tolist() == [0, 5, 10, 30]


def test_photopeaks_are_summed_and_a_window_can_be_chosen(tmp_path):
    indium = [item(RadionuclideCodeSequence=code("56609000", "SCT", "^111^Indium"))]
    windows = [(154, 188, ""), (190, 220, ""), (221, 270, "")]
    frames = np.array([1, 10, 2])[:, None, None, None, None] * FRAMES
    path = save(nm(frames, windows=windows, RadiopharmaceuticalInformationSequence=indium), tmp_path / "nm")
    assert np.array_equal(read_dynamic(path)[0].frames[:, 0], 3 * FRAMES)
    assert np.array_equal(read_dynamic(path, energy_window=2)[0].frames[:, 0], 10 * FRAMES)
    with pytest.raises(InputError, match="Choose from 1, 2, 3"):
        read_dynamic(path, energy_window=4)


@pytest.mark.parametrize("windows", [[(127, 143, ""), (143, 175, "")], [(154, 170, ""), (126, 154, "")]])
def test_the_photopeak_of_an_unnamed_nuclide_is_told_from_scatter(tmp_path, windows):
    dataset = nm([[FRAMES], [3 * FRAMES]], windows=windows, RadiopharmaceuticalInformationSequence=...)
    assert np.array_equal(read_dynamic(save(dataset, tmp_path / "nm"))[0].frames[:, 0], 3 * FRAMES)


def test_frames_that_are_already_decay_corrected_have_no_half_life(tmp_path):
    assert read_dynamic(save(nm(FRAMES, CorrectedImage=["UNIF", "DECY"]), tmp_path / "nm"))[0].half_life_s is None


@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.RLELossless])
def test_compressed_frames_are_read_and_truncated_ones_refused(tmp_path, syntax):
    frames = pattern((4, 32, 32))
    dataset = nm(frames)
    dataset.compress(syntax)
    path = save(dataset, tmp_path / "nm")
    assert np.array_equal(read_dynamic(path)[0].frames[:, 0], frames)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        read_dynamic(path)


def test_a_file_cut_short_anywhere_is_refused(tmp_path):
    whole = save(nm(pattern((4, 16, 16))), tmp_path / "nm").read_bytes()
    for length in range(132, len(whole), 53):
        (tmp_path / "nm").write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read_dynamic(tmp_path / "nm")


@pytest.mark.parametrize("changes", [{"NumberOfFrames": 2_000_000_000}, {"Rows": 60_000, "Columns": 60_000}])
def test_an_oversized_study_is_refused_from_its_header(tmp_path, changes):
    with pytest.raises(InputError, match="too large"):
        read_dynamic(save(nm(FRAMES, **changes), tmp_path / "nm"))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("TOMO", "raw SPECT projections"),
        ("RECON TOMO", "reconstructed SPECT"),
        ("GATED TOMO", "gated SPECT"),
        ("GATED", "gated study"),
        ("STATIC", "static image"),
        ("WHOLE BODY", "whole-body image"),
    ],
)
def test_row_20_another_kind_of_nm_is_named_with_what_is_needed(tmp_path, kind, words):
    with pytest.raises(InputError, match=f"{words}.*type {kind}.*dynamic study is needed"):
        read_dynamic(save(nm(FRAMES, ImageType=["ORIGINAL", "PRIMARY", kind, "EMISSION"]), tmp_path / "nm"))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (lambda: [nm(FRAMES, ImageType=..., AngularViewVector=[1, 2, 3, 4])], "SPECT projections"),
        (pet, "static PET"),
        (lambda: pet(SeriesType=["GATED", "IMAGE"]) + pet(SeriesType=["GATED", "IMAGE"]), "gated PET"),
    ],
)
def test_row_20_pet_and_unlabelled_spect_are_refused_too(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        read_dynamic(save(files(), tmp_path), frame_times="10", view="posterior")


@pytest.mark.parametrize("number", [1, 2], ids=["one series", "two series"])
def test_views_in_two_files_are_paired(tmp_path, number):
    files = [nm(FRAMES, detectors=BOTH[:1]), nm(FRAMES * 2, number=number)]
    save([*files, static_nm(FRAMES[0], number=3)], tmp_path)
    for study, _ in (read_dynamic(tmp_path), read_dynamic(tmp_path / "IM0000", second_view=tmp_path / "IM0001")):
        assert np.array_equal(study.frames[:, 0], 2 * FRAMES)
        assert np.array_equal(study.opposite.frames[:, 0], FRAMES)


@pytest.mark.parametrize(
    ("changes", "cause", "may_be_allowed"),
    [
        ({"PatientID": "2"}, "another patient", True),
        ({"PatientID": None, "PatientName": "Other^One"}, "another patient", True),
        ({"FrameOfReferenceUID": "1.2.3"}, "another frame of reference", True),
        ({"AcquisitionTime": "120000"}, "another time", True),
        ({"phases": [(4, 20)]}, "frame times", False),
        ({"detectors": BOTH[1:]}, "same view", False),
    ],
)
def test_a_second_view_that_does_not_belong_is_refused(tmp_path, changes, cause, may_be_allowed):
    first = save(nm(FRAMES), tmp_path / "first")
    second = save(nm(FRAMES * 2, **{"detectors": BOTH[:1]} | changes), tmp_path / "second")
    with pytest.raises(InputError, match=cause):
        read_dynamic(first, second_view=second)
    if may_be_allowed:
        assert read_dynamic(first, second_view=second, allow_mismatch=True)[0].opposite.view == "anterior"


def test_phases_in_separate_files_are_joined_on_their_clock(tmp_path):
    save([nm(FRAMES * 2, AcquisitionTime="110100"), nm(FRAMES, [(4, 2)])], tmp_path / "one")
    save([nm(FRAMES, [(4, 2)]), nm(FRAMES * 2, number=2, AcquisitionTime="110100")], tmp_path / "two")
    with pytest.raises(InputError, match="Choose a series"):
        read_dynamic(tmp_path / "two")
    joined = read_dynamic(tmp_path / "two", series=1, continued_in=tmp_path / "two" / "IM0001")
    for study, _ in (read_dynamic(tmp_path / "one"), joined):
        assert study.frame_start_s.tolist() == [0, 2, 4, 6, 60, 70, 80, 90]
        assert np.array_equal(study.frames[:, 0], [*FRAMES, *2 * FRAMES])


def test_a_post_void_image_joins_the_studys_clock_and_view(tmp_path):
    study, source = read_dynamic(save(nm(FRAMES, AcquisitionTime="234000"), tmp_path / "study"))
    later = {"AcquisitionDate": "20310406", "AcquisitionTime": "002000", "FrameOfReferenceUID": "1.2.3"}
    image = static_nm(FRAMES[:2, None], detectors=BOTH, **later)
    post_void, _ = read_post_void(save(image, tmp_path / "later"), study, source)
    assert (post_void.frame_start_s.tolist(), post_void.frame_duration_s.tolist()) == ([2400], [60])
    assert np.array_equal(post_void.frames[0, 0], FRAMES[1])
    assert read_post_void(tmp_path / "later", study, source, start_s=1800)[0].frame_start_s.tolist() == [1800]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"PatientID": "2"}, "another patient"),
        ({"AcquisitionTime": "100000"}, "must follow"),
        ({"AcquisitionTime": ...}, "not known"),
        ({"detectors": BOTH[:1]}, "study's view"),
    ],
)
def test_a_post_void_image_that_does_not_belong_is_refused(tmp_path, changes, cause):
    study, source = read_dynamic(save(nm(FRAMES), tmp_path / "study"))
    path = save(static_nm(FRAMES[0], **{"AcquisitionTime": "114000"} | changes), tmp_path / "later")
    with pytest.raises(InputError, match=cause):
        read_post_void(path, study, source)


def two_view_study(phases):
    times = clock(phases)
    frames = pattern((2, times.shape[1], 1, 3, 4))
    back = DynamicStudy(frames[0], *times, planar_geometry("posterior", 4, 5), "posterior", "counts", 21624, "DTPA")
    return replace(back, opposite=replace(back, frames=frames[1], view="anterior"))


@given(PHASES)
def test_a_written_study_reads_back_the_same(tmp_path_factory, phases):
    study, path = two_view_study(phases), tmp_path_factory.mktemp("nm") / "study.dcm"
    write_nm(study, path)
    back, _ = read_dynamic(path)
    for name in ("frames", "frame_start_s", "frame_duration_s", "ijk_to_ras", "view", "tracer"):
        assert np.array_equal(getattr(back, name), getattr(study, name))
    assert np.array_equal(back.opposite.frames, study.opposite.frames)
    assert back.half_life_s == pytest.approx(study.half_life_s, rel=1e-3)


def test_a_written_study_conforms(tmp_path, dicom_errors):
    write_nm(two_view_study([(3, 2, 0, 0), (2, 10, 5, 1)]), tmp_path / "nm.dcm")
    assert dicom_errors(tmp_path / "nm.dcm", "NMImage") == []


def test_counts_that_do_not_fit_are_not_wrapped_round(tmp_path):
    study = two_view_study([(2, 1, 0, 0)])
    with pytest.raises(InputError, match="65,535"):
        write_nm(replace(study, frames=study.frames * 100.0), tmp_path / "nm.dcm")
