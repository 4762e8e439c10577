"""The benchmark's verdicts and memory figures can be trusted. Nothing here is timed."""

import sys

import numpy as np
import pytest

from Testing.benchmarks.speed.costs import Cost, Python, cost_of
from Testing.benchmarks.speed.summary import print_races
from Testing.benchmarks.speed.targets import Race

MEBIBYTE = 2**20


@pytest.mark.parametrize(
    ("ours_s", "theirs_s", "verdict"), [(0.09, 0.01, "9.00"), (0.4, 1.0, "0.40"), (0.2, 0.3, "**0.67**")]
)
def test_a_target_is_judged_by_its_worst_patient(ours_s, theirs_s, verdict, capsys):
    times = [(0.01, 1.0), (ours_s, theirs_s)]
    print_races(
        [
            Race("Click", "usual", "Peer", Cost(ours, ours, 0), Cost(theirs, theirs, 0), 0.5, 0.1)
            for ours, theirs in times
        ]
    )
    assert capsys.readouterr().out.split("|")[-3].strip() == verdict


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads memory as Linux reports it")
def test_peak_memory_counts_what_was_freed_and_not_what_the_caller_holds():
    held = np.ones(200 * MEBIBYTE, np.uint8)
    copying = cost_of(lambda: held[: 64 * MEBIBYTE].copy(), fresh_memory=True)
    assert copying.peak_bytes / MEBIBYTE == pytest.approx(64, abs=8)
    assert cost_of(Python("-c", "b'x' * 2**26")).peak_bytes / MEBIBYTE == pytest.approx(64, abs=30)
