"""The host catches the mistakes that would work under PySide and fail in desktop Slicer."""

from functools import partial

import numpy as np
import pytest
import qt
import slicer

from .views import render_slice

MISTAKES = {
    "a property called": (TypeError, lambda: qt.QSpinBox().value()),
    "a setter that is no slot": (AttributeError, lambda: slicer.qMRMLNodeComboBox().setNodeTypes([])),
    "a member of the fake's base alone": (AttributeError, lambda: slicer.qMRMLNodeComboBox().currentIndex),
    "a new attribute": (AttributeError, lambda: setattr(qt.QLabel(), "state", 1)),
    "a read-only property": (AttributeError, lambda: setattr(qt.QComboBox(), "count", 1)),
    "a keyword argument": (TypeError, lambda: qt.QComboBox().addItem("a", userData=1)),
    "too many arguments": (ValueError, lambda: slicer.qMRMLNodeComboBox().currentNode(1)),
    "a wrong signature": (ValueError, lambda: qt.QSpinBox().connect("valueChanged(double)", print)),
    "a signal without its signature": (AttributeError, lambda: qt.QSpinBox().valueChanged),
    "an enum's value": (AttributeError, lambda: qt.Qt.Checked.value),
    "a scoped enum": (AttributeError, lambda: qt.Qt.CheckState),
    "a string for a list": (TypeError, lambda: setattr(slicer.qMRMLNodeComboBox(), "nodeTypes", "vtkMRMLNode")),
    "a float for an int": (TypeError, lambda: setattr(qt.QSpinBox(), "value", 1.5)),
    "None for a string": (TypeError, lambda: setattr(qt.QLabel(), "text", None)),
    "a method of Qt 6": (AttributeError, lambda: qt.QFormLayout().setRowVisible),
    "a name of the wheel alone": (AttributeError, lambda: slicer.arrayFromVolume),
    "a real member that the fake lacks": (NotImplementedError, lambda: slicer.qMRMLNodeComboBox().editCurrentNode),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_planted_mistake_raises(mistake):
    error, make = MISTAKES[mistake]
    with pytest.raises(error):
        make()


def test_a_slot_gets_the_arguments_that_pythonqt_would_pass(host):
    button, received = qt.QPushButton(), []
    button.connect("clicked(bool)", lambda: received.append("none"))
    button.connect("clicked(bool)", lambda side="left": received.append(side))
    button.connect("clicked(bool)", partial(lambda *arguments: received.append(arguments), 1))
    button.connect("clicked()", lambda side="left": received.append(side))
    host.click(button)
    assert received == ["none", False, (1, False), "left"]


def test_exceptions_in_slots_and_observers_are_collected(host):
    button, node = qt.QPushButton(), slicer.vtkMRMLTextNode()
    button.connect("clicked()", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        host.click(button)
    node.AddObserver("ModifiedEvent", lambda *_: {}["absent"])
    node.Modified()
    assert isinstance(host.errors.pop(), KeyError)


def test_a_ui_file_with_an_unknown_property_is_refused(tmp_path):
    path = tmp_path / "panel.ui"
    path.write_text('<ui><widget class="QLabel"><property name="caption"><string>a</string></property></widget></ui>')
    with pytest.raises(AttributeError, match="caption"):
        slicer.util.loadUI(str(path))


def test_a_node_selector_is_empty_until_it_has_the_scene(host):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
    assert selector.currentNode() is None
    selector.setMRMLScene(slicer.mrmlScene)
    assert selector.currentNode() is node


def test_a_slice_view_shows_the_patients_right_on_the_left(host):
    array = np.zeros((3, 20, 20), np.float32)
    array[:, :, 10:] = 1
    slicer.util.setSliceViewerLayers(background=slicer.util.addVolumeFromArray(array), fit=True)
    picture = render_slice("Red")
    assert picture[200, 100].min() > 200 > 50 > picture[200, 300].max()
