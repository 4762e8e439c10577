"""Settings kept in the scene."""

import pytest
import slicer

from tracersep.errors import InputError
from tracersep.scene.settings import STUDY, Settings, stored


def add(kind):
    return slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node")


@pytest.fixture
def settings(host):
    node = add("ScriptedModule")
    return Settings(lambda: node, {"level": 1}, {"weight": None})


def test_a_studys_values_do_not_carry_over_but_the_methods_do(settings):
    with pytest.raises(InputError, match="Choose the study"):
        settings["weight"] = 70
    first, second = add("ScalarVolume"), add("ScalarVolume")
    settings.set_node(STUDY, first)
    settings["weight"], settings["level"] = 70, 2
    settings.set_node(STUDY, second)
    assert (settings["weight"], settings["level"]) == (None, 2)
    settings.set_node(STUDY, first)
    assert settings["weight"] == 70


def test_a_value_from_a_newer_format_is_refused(settings):
    settings.set_node(STUDY, study := add("ScalarVolume"))
    settings["weight"] = 70
    study.SetAttribute("TracerSep.format", "2")
    with pytest.raises(InputError, match="newer"):
        stored(study, "weight")
