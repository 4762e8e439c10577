import pytest

from Testing.host.fixture import host

from .user import User

__all__ = ["host"]


@pytest.fixture
def user(host, tmp_path):
    return User(host, tmp_path)
