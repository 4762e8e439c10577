import threading

import pytest
import scipy.linalg  # noqa: F401  (loads the second BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from tracersep.factors import separate
from tracersep.pet import delineate
from tracersep.phantoms.pet import pet_phantom
from tracersep.phantoms.renal import renal_phantom
from tracersep.renal import analyse
from tracersep.threads import one_thread


def counts():
    """OpenCV, which the tests of RTSTRUCT load, has a BLAS of its own that the core never calls."""
    libraries = [each for each in threadpool_info() if each["user_api"] == "blas"]
    return {each["num_threads"] for each in libraries if "opencv" not in each["filepath"]}


class Seen(Exception):
    pass


@pytest.fixture(autouse=True)
def _two_threads():
    with threadpool_limits(2, "blas"):
        yield


def test_the_core_works_on_one_thread_and_restores_the_callers_even_when_cancelled():
    def cancel(fraction):
        raise Seen(counts())

    study = renal_phantom(seed=1).study
    for work, given in [(delineate, pet_phantom(1).scan), (separate, study), (analyse, study)]:
        with pytest.raises(Seen) as seen:
            work(given, progress=cancel)
        assert (seen.value.args[0], counts()) == ({1}, {2})


def test_analyses_that_overlap_keep_one_thread_until_the_last_ends():
    has_begun, may_end = threading.Event(), threading.Event()

    @one_thread()
    def first():
        has_begun.set()
        may_end.wait()

    thread = threading.Thread(target=first)
    thread.start()
    has_begun.wait()
    with one_thread():
        may_end.set()
        thread.join()
        during = counts()
    assert (during, counts()) == ({1}, {2})
