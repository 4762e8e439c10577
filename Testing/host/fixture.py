"""For a conftest.py to import."""

import pytest

from .application import HOST


@pytest.fixture
def host():
    with HOST.session():
        yield HOST
