"""Rollback, error dialogs and Cancel."""

import pytest
import slicer

from tracersep.errors import InputError
from tracersep.scene.jobs import Cancelled, error_dialog, progress_dialog, undone_on_failure
from tracersep.scene.settings import STUDY, Settings


def add(kind):
    return slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node")


@pytest.fixture
def settings(host):
    node = add("ScriptedModule")
    return Settings(lambda: node, {"level": 1}, {"weight": None})


@pytest.mark.parametrize("error", [Cancelled, InputError, ZeroDivisionError])
def test_a_failure_takes_back_new_nodes_and_settings(settings, error):
    settings.set_node(STUDY, study := add("ScalarVolume"))
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    count = slicer.mrmlScene.GetNumberOfNodes()

    def fail():
        with undone_on_failure(settings.parameter_node()):
            settings["level"] = 5
            settings.set_node(STUDY, add("ScalarVolume"))
            settings.set_node("other", study)
            add("Segmentation").CreateDefaultDisplayNodes()
            tree.CreateFolderItem(tree.GetSceneItemID(), "New")
            raise error

    with pytest.raises(error):
        fail()
    assert slicer.mrmlScene.GetNumberOfNodes() == count
    assert not tree.GetItemByName("New")
    assert (settings["level"], settings.node(STUDY), settings.node("other")) == (1, study, None)


def test_errors_are_shown_and_a_cancel_is_not(host):
    for error in (Cancelled(), InputError("Bad file."), KeyError("fault")):
        with error_dialog():
            raise error
    assert host.dialogs == ["Bad file.", "TracerSep failed: 'fault'"]


def test_cancel_stops_the_work_at_its_next_report(host):
    with progress_dialog("Working") as progress:
        progress(1)
        progress(0.5)
        with host.cancelling(), pytest.raises(Cancelled):
            progress(0.6)
