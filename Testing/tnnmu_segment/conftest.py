from pathlib import Path

import pytest

from Testing.host.fixture import host
from Testing.tnnmu_segment.user import User, phantom
from tracersep.source import Source

__all__ = ["host"]

ENTRY_FILE = Path(__file__).parents[2] / "TNNMUSegment" / "TNNMUSegment.py"


@pytest.fixture
def user(host):
    """Someone who has opened the module on an empty scene, and whom no unexpected dialog or logged error stops."""
    host.load_module(ENTRY_FILE)
    yield User(host)
    assert (host.dialogs, host.logged) == ([], [])


@pytest.fixture
def pet(user):
    """The node of a simulated chest PET in SUV, with a tumour in each lung and a hot heart."""
    import slicer
    from TNNMUSegmentLib.Scans import addScan

    node = addScan(phantom().scan, Source(), "chest")
    slicer.util.setSliceViewerLayers(background=node)  # as Slicer's readers do
    user.host.settle()
    return node


@pytest.fixture
def applied(user, pet):
    user.press("applyButton")
    return user
