"""What a piece of work costs in time and memory. Memory is read as Linux reports it."""

import ctypes
import math
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

MOST_RUNS = 5
REPEAT_WITHIN_S = 0.4
"""Work is repeated until this much time has gone, and the quickest run counts."""

# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""


@dataclass(frozen=True)
class Cost:
    """`peak_bytes` is what a call adds to its process, or all that a command's largest process holds."""

    wall_s: float
    cpu_s: float
    peak_bytes: float


class Python:
    """Work for a new interpreter, given as its arguments."""

    def __init__(self, *arguments):
        self.arguments = [sys.executable, *map(str, arguments)]


@dataclass(frozen=True)
class Afresh:
    """A function that would profit from its earlier runs, and one that makes it forget them, which is not timed."""

    work: Callable[[], object]
    forget: Callable[[], object]


def cost_of(work, expected_s=math.inf, fresh_memory=False):
    """The cost of a function, a `Python` or an `Afresh`. One that is slower than expected gets every run.

    With `fresh_memory` no run reuses memory freed before it, which would hide its peak and favour small inputs.
    """
    run = _run_process if isinstance(work, Python) else partial(_run_function, fresh_memory=fresh_memory)
    runs = [run(work)]
    while len(runs) < MOST_RUNS and (
        sum(each.wall_s for each in runs) < REPEAT_WITHIN_S or _best(runs).wall_s > expected_s
    ):
        runs.append(run(work))
    return _best(runs)


def costs_in_turn(work, peer, rounds):
    """The costs of two pieces of work that take turns, so that a change in the machine's load falls on both."""
    return map(_best, zip(*[(cost_of(work), cost_of(peer)) for _ in range(rounds)], strict=True))


def _best(runs):
    return Cost(min(run.wall_s for run in runs), min(run.cpu_s for run in runs), max(run.peak_bytes for run in runs))


def _run_process(work):
    finished = subprocess.run([sys.executable, "-c", LAUNCHER, *work.arguments], capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return Cost(*map(float, finished.stdout.split()))


def _run_function(work, fresh_memory):
    if isinstance(work, Afresh):
        work.forget()
        work = work.work
    before_bytes, wall_s, cpu_s = reset_peak(fresh_memory), time.perf_counter(), time.process_time()
    work()
    return Cost(time.perf_counter() - wall_s, time.process_time() - cpu_s, peak_bytes() - before_bytes)


def reset_peak(fresh_memory):
    """Set this process's peak memory back to the present, and return that."""
    if fresh_memory:
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
