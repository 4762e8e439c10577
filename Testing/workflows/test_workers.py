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


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    started = []

    class Worker:
        def __init__(self, function):
            self.connection = len(started)
            self.send = self.stop = lambda *_: None
            self.receive = lambda: "done"
            started.append(self)

    monkeypatch.setattr("tracersep.workflows.batch.workers._Worker", Worker)
    monkeypatch.setattr("tracersep.workflows.batch.workers.wait", lambda connections: connections)
    monkeypatch.setattr("sys.platform", "win32")
    with local_pool(128) as pool:
        assert len(list(pool(str, range(200)))) == 200
    assert len(started) == 61
