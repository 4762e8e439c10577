"""How a feature's time and memory grow with its input."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from Testing.benchmarks.speed.costs import Cost, Python, cost_of
from Testing.benchmarks.speed.inputs import SIZES

IMPORTS = "tracersep.cli.pet, tracersep.cli.renal, tracersep.report.pet, pydicom, SimpleITK"


@dataclass(frozen=True)
class Feature:
    """Its cost at each size, and its peak memory at the largest: beyond imports, and with the input itself."""

    section: str
    name: str
    costs: list[Cost]
    memory_bytes: float
    input_bytes: int | None

    @property
    def growth(self):
        return max(larger.wall_s / smaller.wall_s for smaller, larger in pairwise(self.costs))

    @property
    def memory_ratio(self):
        return self.input_bytes and self.memory_bytes / self.input_bytes


def time_features(section, list_work, make):
    """`make` gives the case of a size, and `list_work` the named pieces of work on a case."""
    costs, memory_bytes = defaultdict(list), {}
    for case in map(make, SIZES):
        for name, work in list_work(case):
            expected_s = 10 * costs[name][-1].wall_s if costs[name] else math.inf
            cost = cost_of(work, expected_s, fresh_memory=True)
            costs[name].append(cost)
            if isinstance(work, Python):
                memory_bytes[name] = cost.peak_bytes - _imports_bytes()
            else:  # Any call but a reader is handed its input, which is in memory already.
                memory_bytes[name] = cost.peak_bytes + (0 if name.startswith("Reading") else case.float32_bytes or 0)
    return [Feature(section, name, costs[name], memory_bytes[name], case.float32_bytes) for name in costs]


@cache
def _imports_bytes():
    return cost_of(Python("-c", f"import {IMPORTS}")).peak_bytes
