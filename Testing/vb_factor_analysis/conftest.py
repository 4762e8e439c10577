import hashlib
import pickle

import pytest

from Testing.host.fixture import host
from tracersep.renal import analyse

from .user import User

__all__ = ["host"]

RESULTS = {}


def analyse_once(*arguments, progress, **keywords):
    """The core's result. Most tests start from the same phantom, and the core is repeatable."""
    key = hashlib.sha256(pickle.dumps([arguments, keywords])).digest()
    if key not in RESULTS:
        RESULTS[key] = analyse(*arguments, progress=progress, **keywords)
    progress(1)
    return RESULTS[key]


@pytest.fixture
def user(host, tmp_path, monkeypatch):
    user = User(host, tmp_path)
    monkeypatch.setattr("tracersep.workflows.renal.analyse", analyse_once)
    yield user
    assert host.logged == []
