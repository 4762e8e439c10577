"""Keep numpy's linear algebra on one thread.

Our matrices are too small to gain from more, and threads that wait for one another make a busy machine several times
slower.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a block, or as a decorator. The caller's setting returns afterwards."""
    libraries = _libraries()
    with nullcontext() if libraries is None else libraries.limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    try:
        from threadpoolctl import ThreadpoolController
    except ModuleNotFoundError:  # Slicer does not bundle it.
        return None
    return ThreadpoolController()
