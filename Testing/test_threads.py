from threadpoolctl import threadpool_info, threadpool_limits

from Testing.factors.studies import known_study
from tracersep.factors import separate


def fewest_blas_threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def test_an_analysis_uses_one_thread_and_gives_back_the_callers():
    study, _, _ = known_study(2, (1, 16, 16), (10.0,) * 20, 20, seed=0)
    during = set()
    with threadpool_limits(2):
        separate(study, progress=lambda _: during.add(fewest_blas_threads()))
        assert fewest_blas_threads() == 2
    assert during == {1}
