"""NM studies that an archive or converter has rearranged: a file per frame, or times outside the phases."""

import numpy as np
import pytest

from Testing.io.scanner import ANTERIOR, POSTERIOR, change, detector, nm, pattern, save
from tracersep.io.dynamic import read_dynamic
from tracersep.io.frame_times import MissingTimes

FRAMES = pattern((2, 6, 3, 4))
PHASES = [(3, 2), (3, 15)]
STARTS, DURATIONS = [0, 2, 4, 6, 21, 36], [2, 2, 2, 15, 15, 15]
VECTORS = ("EnergyWindowVector", "DetectorVector", "PhaseVector", "TimeSliceVector")
UNINDEXED = dict.fromkeys(["PhaseVector", "TimeSliceVector"], ...)
UNPHASED = UNINDEXED | dict.fromkeys(["PhaseInformationSequence", "NumberOfPhases"], ...)


def split(frames_per_file, *, clock=False, timed=False, **changes):
    """A two-detector study, shared out among files that each keep the whole header."""
    files = []
    for start in range(0, 12, frames_per_file):
        whole, own = (
            nm(FRAMES, PHASES, [detector(POSTERIOR), detector(ANTERIOR)]),
            slice(start, start + frames_per_file),
        )
        change(whole, **{key: whole[key].value[own] for key in VECTORS}, PixelData=whole.pixel_array[own].tobytes())
        change(whole, NumberOfFrames=frames_per_file, InstanceNumber=start + 1, **changes)
        change(whole, AcquisitionTime=f"1100{STARTS[start % 6] * clock:02}")
        files.append(change(whole, ActualFrameDuration=1000 * DURATIONS[start % 6] if timed else ...))
    return files[::-1]


@pytest.mark.parametrize(
    ("frames_per_file", "options"),
    [
        (1, {}),
        (1, {"clock": True}),
        (1, UNINDEXED),
        (1, UNPHASED | {"clock": True}),
        (1, UNPHASED | {"timed": True}),
        (1, UNPHASED | {"clock": True, "timed": True}),
        (3, {}),
        (3, {"clock": True}),
    ],
)
def test_frames_shared_out_among_files_are_one_study(tmp_path, frames_per_file, options):
    study, source = read_dynamic(save(split(frames_per_file, **options), tmp_path))
    assert np.array_equal([study.frames[:, 0], study.opposite.frames[:, 0]], FRAMES)
    assert (study.frame_start_s.tolist(), study.frame_duration_s.tolist(), source.warnings) == (STARTS, DURATIONS, ())


def test_one_frames_file_stands_for_the_study(tmp_path):
    assert read_dynamic(save(split(1), tmp_path) / "IM0003")[0].frame_start_s.tolist() == STARTS


def test_a_lost_file_leaves_a_gap_or_else_the_times_are_asked_for(tmp_path):
    study, source = read_dynamic(save([split(1)[n] for n in (6, 7, 9, 10, 11)], tmp_path / "phased"))
    assert study.frame_start_s.tolist() == [0, 2, 4, 21, 36]
    assert "lacks 1 of the frames" in source.warnings[0]
    with pytest.raises(MissingTimes):
        read_dynamic(save([split(1, timed=True, **UNPHASED)[n] for n in (6, 7, 9, 10, 11)], tmp_path / "unphased"))


@pytest.mark.parametrize(
    ("vector_s", "starts"),
    [([0, 2, 2, 2, 15, 15], STARTS), (DURATIONS, STARTS), ([0, 2, 2, 62, 15, 15], [0, 2, 4, 66, 81, 96])],
    ids=["steps", "durations", "a pause"],
)
def test_frame_time_vector_gives_the_times(tmp_path, vector_s, starts):
    dataset = nm(FRAMES[0], FrameTimeVector=[1000 * step for step in vector_s], **UNPHASED)
    study, _ = read_dynamic(save(dataset, tmp_path / "nm"))
    assert (study.frame_start_s.tolist(), study.frame_duration_s.tolist()) == (starts, DURATIONS)
