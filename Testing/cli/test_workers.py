import os

from tracersep.workflows.batch.workers import local_pool


def blas_threads_or_death(case):
    import scipy.linalg  # noqa: F401  (a second BLAS, loaded after the worker began)
    from threadpoolctl import threadpool_info

    if case == "fatal":
        os._exit(9)
    return {library["num_threads"] for library in threadpool_info()}


def test_a_worker_that_dies_fails_only_its_case_and_the_others_use_one_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with local_pool(2) as run:
        outcomes = dict(run(blas_threads_or_death, ["a", "fatal", "b", "c"]))
    assert outcomes == {"a": {1}, "fatal": None, "b": {1}, "c": {1}}
