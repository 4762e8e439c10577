"""One BLAS thread while the core works.

The core makes thousands of small products. More threads gain nothing on those, and on a busy machine each product waits
for its slowest thread. Slicer bundles no threadpoolctl, so the libraries are asked directly.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import scipy

SWITCHES = (
    ("scipy_openblas_get_num_threads64_", "scipy_openblas_set_num_threads64_"),  # numpy's wheels
    ("scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"),  # scipy's wheels
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
)

_lock = threading.Lock()
_found: list[list[int]] = []
"""What each open block found. The setting is the process's, so the last block to end restores the first's."""


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread in a block or a decorated function, and then give the caller's setting back."""
    with _lock:
        _found.append([get() for get, _ in _switches()])
        _set_counts([1] * len(_switches()))
    try:
        yield
    finally:
        with _lock:
            _set_counts(_found.pop())


def _set_counts(counts: list[int]) -> None:
    for (_, set_count), count in zip(_switches(), counts, strict=True):
        set_count(count)


@cache
def _switches() -> list[tuple[Callable[[], int], Callable[[int], object]]]:
    """Return the getter and setter of each BLAS: those in the wheels, and the one that conda links numpy to."""
    files = [Path(np.linalg._umath_linalg.__file__)]
    for package in (np, scipy):
        folder = Path(package.__path__[0])
        files += [*folder.with_suffix(".libs").glob("*openblas*"), *folder.glob(".dylibs/*openblas*")]
    libraries = [ctypes.CDLL(str(file)) for file in files]
    return [(library[get], library[put]) for library in libraries for get, put in SWITCHES if hasattr(library, get)]
