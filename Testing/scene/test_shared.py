"""What both Widgets build on: settings, rollback, dialogs, charts, layouts and export."""

import sys
from contextlib import nullcontext
from types import ModuleType

import pytest
import slicer

from tracersep.errors import InputError
from tracersep.scene import export, layouts
from tracersep.scene.charts import Series, fill_chart
from tracersep.scene.jobs import Cancelled, error_dialog, progress_dialog, undone_on_failure
from tracersep.scene.nodes import remove_node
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


def test_a_chart_leaves_nothing_behind_when_refilled_or_removed(host):
    count, chart = slicer.mrmlScene.GetNumberOfNodes(), add("PlotChart")
    for lines in (3, 1):
        fill_chart(chart, [Series(f"{n}", [0, 2], [n, n], (0, 0, 0)) for n in range(lines)], "Title", "x", "y")
        assert len(slicer.util.getNodesByClass("vtkMRMLTableNode")) == chart.GetNumberOfPlotSeriesNodes() == lines
    remove_node(chart)
    assert slicer.mrmlScene.GetNumberOfNodes() == count


def test_slicers_layout_logic_makes_the_views_of_a_description(host):
    views = layouts.row(layouts.slice_view("Test", "A & B", "Sagittal"), layouts.plot_view("Test", "P"))
    assert layouts.show_layout(7999, layouts.beside(views, layouts.column(layouts.table_view("Test", "T"))))
    node = layouts.slice_logic("Test").GetSliceNode()
    assert (node.GetLayoutLabel(), node.GetOrientation()) == ("A & B", "Sagittal")
    assert layouts.view_node("Test", "vtkMRMLPlotViewNode").GetLayoutLabel() == "P"
    assert layouts.view_node("Test", "vtkMRMLTableViewNode").GetLayoutLabel() == "T"


@pytest.mark.parametrize("agrees", [True, False])
def test_reportlab_is_offered_only_where_it_is_missing(monkeypatch, agrees):
    asked = []

    def pip_ensure(requirements, requester):
        asked.append(requirements)
        if not agrees:
            raise RuntimeError("User declined")

    packaging = ModuleType("slicer.packaging")
    packaging.pip_ensure = pip_ensure
    monkeypatch.setitem(sys.modules, "slicer.packaging", packaging)
    export.ensure_reportlab()
    assert not asked
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    with nullcontext() if agrees else pytest.raises(InputError, match="reportlab"):
        export.ensure_reportlab()
    assert asked == ["reportlab>=4.4,<5"]


def test_earlier_results_are_replaced_only_with_consent(host, tmp_path):
    assert export.ask_export_folder() is None
    host.chosen_path = tmp_path
    (tmp_path / "result.json").touch()
    assert export.ask_export_folder() == tmp_path
    host.answer = None
    assert export.ask_export_folder() is None
    assert len(host.dialogs) == 2


def test_a_removed_volume_leaves_its_view_empty(host):
    _another_patient, shown = add("ScalarVolume"), add("ScalarVolume")
    layers = layouts.slice_logic("Red").GetSliceCompositeNode()
    layers.SetBackgroundVolumeID(shown.GetID())
    remove_node(shown)
    assert layers.GetBackgroundVolumeID() is None


def test_layouts_are_registered_in_one_change(host):
    node, changes = slicer.app.layoutManager().layoutLogic().GetLayoutNode(), []
    tag = node.AddObserver("ModifiedEvent", lambda *_: changes.append(1))
    layouts.register_layouts({number: layouts.row(layouts.plot_view("Test", "P")) for number in range(7990, 7995)})
    node.RemoveObserver(tag)
    assert node.IsLayoutDescription(7994)
    assert len(changes) == 1
