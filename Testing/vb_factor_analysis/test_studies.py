"""The ways in which a study reaches the module."""

import csv
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import slicer

from Testing.io.scanner import save
from Testing.io.test_frame_stacks import dynamic_pet
from tracersep.contour import Contour
from tracersep.io.dynamic import read_dynamic, read_post_void
from tracersep.io.images import write_volume
from tracersep.renal import analyse
from tracersep.scene.segments import add_segment, add_segmentation
from tracersep.scene.volumes import add_volume, volume_from_node
from tracersep.study import DynamicStudy, planar_geometry
from tracersep.volume import Volume

from .user import node_ids, phantom

TIMES = "10x6, 60x20"


def flat_study(durations_s, view="posterior"):
    """Ten counts a second in every pixel."""
    durations_s = np.array(durations_s, float)
    frames = np.ones((len(durations_s), 1, 16, 16), np.float32) * 10 * durations_s[:, None, None, None]
    return DynamicStudy(frames, np.cumsum(durations_s) - durations_s, durations_s, planar_geometry(view, 4, 4), view)


def stack(study):
    """As stock Slicer loads dynamic NM: frames along k."""
    return Volume(study.frames[:, 0], np.diag([*-study.pixel_mm[::-1], 1, 1]))


def as_stock_slicer_loads(user, path):
    dataset = pydicom.dcmread(path)
    node = add_volume(Volume(dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns), np.eye(4)), path.stem)
    node.SetAttribute("DICOM.instanceUIDs", dataset.SOPInstanceUID)
    user.host.dicom_database.files[dataset.SOPInstanceUID] = path
    return node


def rewrite(path, **values):
    dataset = pydicom.dcmread(path)
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    dataset.save_as(path)
    return path


def plugin_load(path):
    plugin = slicer.modules.dicomPlugins["TracerSepDynamicNMPlugin"]()
    loadables = plugin.examineForImport([[str(path)]])
    assert all(each.selected and each.confidence > 0.5 for each in loadables)
    return [plugin.load(each) for each in loadables]


def users_sequence(frames, index_values, ijk_to_ras):
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "Mine")
    for frame, value in zip(frames, index_values, strict=True):
        volume = add_volume(Volume(frame, ijk_to_ras), "frame")
        sequence.SetDataNodeAtValue(volume, str(value))
        slicer.mrmlScene.RemoveNode(volume)
    browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    return sequence, browser.GetProxyNode(sequence)


def segments_on(volume_node, **masks):
    segmentation, grid = add_segmentation("Mine", volume_node), volume_from_node(volume_node)
    for name, box in masks.items():
        mask = np.zeros(grid.array.shape, bool)
        mask[box] = True
        add_segment(segmentation, Contour(name, grid.like(mask)), (1, 0, 0))
    return segmentation


def test_two_segments_give_two_curves_against_real_time_plotted_and_in_csv(user, tmp_path):
    frames = np.zeros((30, 6, 8, 8), np.float32)
    frames[:, :3] = np.arange(30)[:, None, None, None]
    frames[:, 3:] = 7
    sequence, proxy = users_sequence(frames, np.arange(30) * 20, np.diag([2.0, 2, 3, 1]))
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    shift.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.eye(4) + 9 * np.eye(4, k=1) * [0, 0, 0, 1]))
    proxy.SetAndObserveTransformNodeID(shift.GetID())
    user.pick(user.ui.studySelector, sequence)
    user.pick(user.ui.segmentationSelector, segments_on(proxy, rising=np.s_[:3, :4], level=np.s_[3:, 2:]))
    user.host.click(user.ui.plotButton)
    lines = user.chart()
    assert np.allclose(60 * lines["rising"][0], np.arange(30) * 20 + 10)
    assert np.allclose(lines["rising"][1], np.arange(30))
    assert np.allclose(lines["level"][1], 7)

    user.host.chosen_path = tmp_path / "curves.csv"
    user.host.click(user.ui.saveCurvesButton)
    rows = list(csv.DictReader(user.host.chosen_path.read_text().splitlines()))
    assert [float(row["time_s"]) for row in rows] == list(range(10, 600, 20))
    assert [float(row["rising mean (unknown)"]) for row in rows] == list(range(30))
    assert {float(row["level sum (unknown)"]) for row in rows} == {7 * 3 * 6 * 8}


def test_the_plugin_loads_two_detectors_as_two_views_with_true_times(user):
    anterior = flat_study([10] * 120, "anterior")
    study = replace(anterior, opposite=replace(flat_study([10] * 120), frames=2 * anterior.frames))
    (node,) = plugin_load(user.file(study))
    other = user.logic.outputs.get("detector2")
    assert node.GetNumberOfDataNodes() == other.GetNumberOfDataNodes() == 120
    assert (node.GetNthIndexValue(119), node.GetIndexUnit()) == ("1190", "s")
    assert slicer.util.arrayFromVolume(node.GetNthDataNode(0)).shape == (1, 16, 16)
    assert [slicer.util.arrayFromVolume(each.GetNthDataNode(0)).max() for each in (node, other)] == [200, 100]
    assert "120 frames over 20.0 min; posterior + anterior" in user.ui.descriptionLabel.text
    assert user.logic.outputs.get("sides").GetDisplayVisibility()


def test_a_constant_rate_over_unequal_frames_is_a_flat_curve(user):
    plugin_load(user.file(flat_study([2] * 30 + [10] * 114)))
    user.pick(user.ui.segmentationSelector, segments_on(user.logic.outputs.get("study.frame"), all=np.s_[:]))
    user.host.click(user.ui.plotButton)
    minutes, rates, _colour = user.chart()["all"]
    assert np.allclose(rates, 10)
    assert 60 * minutes[-1] + 5 == pytest.approx(1200)


@pytest.mark.parametrize(("kind", "words"), [("TOMO", "projections"), ("STATIC", "static"), ("RECON TOMO", "SPECT")])
def test_other_nm_is_left_to_other_plugins_and_refused_by_name(user, kind, words):
    path = rewrite(user.file(flat_study([10] * 8)), ImageType=["ORIGINAL", "PRIMARY", kind, "EMISSION"])
    assert plugin_load(path) == []
    volume = as_stock_slicer_loads(user, path)
    nodes = node_ids()
    user.open(path)
    user.pick(user.ui.studySelector, volume)
    assert [words in dialog and "dynamic study is needed" in dialog for dialog in user.host.dialogs] == [True, True]
    assert node_ids() == nodes
    assert user.ui.studySelector.currentNode() is None


def test_a_frame_stack_gets_its_times_and_view_back_from_its_header(user):
    path = user.file(phantom().study)
    volume = as_stock_slicer_loads(user, path)
    user.pick(user.ui.studySelector, volume)
    study = user.logic.studyNode
    user.apply()
    assert user.logic.result().left_percent == analyse(read_dynamic(path)[0]).left_percent
    user.pick(user.ui.studySelector, volume)
    assert user.logic.studyNode is study


def test_a_stack_without_a_header_waits_for_its_times_and_view(user):
    user.pick(user.ui.studySelector, add_volume(stack(phantom().study), "Stack"))
    assert "Type the frame times" in user.ui.applyButton.toolTip
    user.type(user.ui.frameTimesEdit, TIMES)
    assert "Choose the view" in user.ui.applyButton.toolTip
    user.choose(user.ui.viewBox, "Posterior")
    user.apply()
    assert user.left_percent == pytest.approx(25, abs=8)


def test_a_stack_without_a_pixel_size_asks_for_it_and_its_regions_lie_on_its_kidneys(user):
    study = phantom().study
    assert user.ui.acquisitionSection.collapsed
    user.pick(user.ui.studySelector, add_volume(Volume(study.frames[:, 0], np.diag([-1, -1, 1, 1])), "Stack"))
    assert not user.ui.acquisitionSection.collapsed
    user.type(user.ui.frameTimesEdit, TIMES)
    user.choose(user.ui.viewBox, "Posterior")
    assert "Type the pixel size" in user.ui.applyButton.toolTip
    user.type(user.ui.pixelMmEdit, f"{study.pixel_mm[0]:.3f}")
    user.apply()
    assert user.left_percent == pytest.approx(25, abs=8)
    assert user.image(user.views.PLAY).GetSpacing()[0] == pytest.approx(study.pixel_mm[0], abs=1e-3)
    assert user.region("right kidney")[phantom().masks["right kidney"]].mean() > 0.7


@pytest.mark.parametrize("index_values", [range(6), [0, 2, 4, 14, 24, 34], range(5, 65, 10)])
def test_an_index_that_does_not_settle_the_times_is_not_trusted(user, index_values):
    sequence, _proxy = users_sequence(np.ones((6, 1, 8, 8), np.float32), index_values, np.eye(4))
    user.pick(user.ui.studySelector, sequence)
    assert "Type the frame times" in user.ui.applyButton.toolTip


def test_an_image_file_stored_feet_first_gives_the_command_lines_sides(user, tmp_path):
    study = phantom().study
    turned = study.ijk_to_ras @ np.diag([-1, -1, 1, 1])
    write_volume(Volume(study.frames[:, 0, ::-1, ::-1], turned), tmp_path / "stack.nrrd")
    user.open(tmp_path / "stack.nrrd")
    user.type(user.ui.frameTimesEdit, TIMES)
    user.choose(user.ui.viewBox, "Posterior")
    user.host.save_and_reopen(tmp_path / "scene.mrb")
    user.apply()
    expected = analyse(read_dynamic(tmp_path / "stack.nrrd", view="posterior", frame_times=TIMES)[0])
    assert user.logic.result().left_percent == pytest.approx(expected.left_percent, abs=1e-3)
    assert expected.left_percent < 40


def test_a_second_view_adds_the_geometric_mean_unless_it_is_another_patients(user):
    both = phantom(views=("posterior", "anterior")).study
    first = user.file(replace(both, opposite=None))
    frame = pydicom.dcmread(first).get("FrameOfReferenceUID")
    second = rewrite(user.file(both.opposite, "anterior.dcm"), FrameOfReferenceUID=frame)
    stranger = rewrite(user.file(both.opposite, "stranger.dcm"), PatientID="OTHER")
    user.open(first)
    user.pick(user.ui.secondViewSelector, as_stock_slicer_loads(user, stranger))
    assert "another patient" in user.host.dialogs.pop()
    assert user.ui.secondViewSelector.currentNode() is None
    user.pick(user.ui.secondViewSelector, as_stock_slicer_loads(user, second))
    user.apply()
    expected = analyse(read_dynamic(first, second_view=second)[0])
    assert user.table["Geometric mean (%)"][0] == f"{expected.splits['geometric_mean']:.1f}"
    user.open(first)
    assert user.ui.secondViewSelector.currentNode() is None


def test_a_post_void_image_adds_its_ratios_and_needs_no_file_once_saved(user, tmp_path):
    simulated = phantom(post_void_s=1800.0)
    first = user.file(simulated.study)
    later = user.file(replace(simulated.post_void, frame_start_s=np.array([20.0])), "later.dcm")
    rewrite(first, AcquisitionTime="100000", SeriesTime="100000")
    rewrite(later, AcquisitionTime="103000", SeriesTime="103000")
    user.open(first)
    user.pick(user.ui.postVoidSelector, as_stock_slicer_loads(user, later))
    user.apply()
    study, source = read_dynamic(first)
    expected = analyse(study, post_void=read_post_void(later, study, source)[0])
    assert user.table["Post-void/max"][0] == f"{expected.kidneys['left'].post_void_to_max:.2f}"
    assert user.chart()["Left, post-void"][0] == pytest.approx([1850 / 60])

    later.unlink()
    user.host.save_and_reopen(tmp_path / "scene.mrb")
    assert user.logic.result().time_s[-1] == 1850


def test_a_patients_name_survives_a_saved_scene_as_text(user, tmp_path):
    name = 'Müller <b>&"Jo"; 50%'
    user.open(rewrite(user.file(flat_study([10] * 8)), SpecificCharacterSet="ISO_IR 192", PatientName=name))
    user.host.save_and_reopen(tmp_path / "scene.mrb")
    assert name in user.ui.descriptionLabel.text


def test_the_report_goes_out_as_dicom_unless_the_studys_file_was_replaced(user, tmp_path):
    user.analyse()
    user.ui.dicomCheckBox.checked = True
    assert pydicom.dcmread(user.export() / "report.dcm").PatientID == "PHANTOM"
    rewrite(tmp_path / "study.dcm", PatientID="SOMEONE ELSE")
    assert not user.export("later").exists()
    assert "DICOM" in user.host.dialogs.pop()


def test_a_second_series_is_joined_on_at_its_time(user):
    study = flat_study([10] * 6)
    first = rewrite(user.file(study), AcquisitionDate="20310405", AcquisitionTime="100000")
    patient = {name: pydicom.dcmread(first).get(name) for name in ("PatientID", "PatientName", "StudyInstanceUID")}
    second = rewrite(user.file(study, "second.dcm"), AcquisitionDate="20310405", AcquisitionTime="100500", **patient)
    (later,), _ = plugin_load(second), plugin_load(first)
    user.pick(user.ui.secondSeriesSelector, later)
    user.choose(user.ui.nuclideBox, "Tc-99m")
    joined = user.read(needs_view=True)
    assert joined.frame_start_s[5:7].tolist() == [50, 300]
    assert joined.half_life_s == pytest.approx(6 * 3600, rel=0.01)
    curves = user.logic.segmentCurves(segments_on(user.logic.outputs.get("study.frame"), all=np.s_[:]))
    assert curves.means["all"] == pytest.approx([10] * 6, rel=0.01)


def test_a_dynamic_pet_sequence_gets_its_times_and_suv_from_the_database(user, tmp_path):
    folder = save(dynamic_pet("acquisition"), tmp_path / "pet")
    files = user.host.dicom_database.files
    files.update({pydicom.dcmread(file).SOPInstanceUID: file for file in folder.iterdir()})
    expected = read_dynamic(folder)[0]
    sequence, _proxy = users_sequence(expected.frames * 1000, [0, 1, 2], expected.ijk_to_ras)
    sequence.SetAttribute("DICOM.instanceUIDs", " ".join(files))
    user.pick(user.ui.studySelector, sequence)
    study = user.read(needs_view=False)
    assert (study.frame_start_s.tolist(), study.units) == ([0, 10, 20], "SUVbw")
    assert np.array_equal(study.frames, expected.frames)


def test_the_plugin_says_why_a_file_cannot_be_loaded(user):
    path = user.file(flat_study([10] * 6))
    path.write_bytes(path.read_bytes()[:-500])
    before = node_ids()
    assert plugin_load(path) == [None]
    assert "failed" not in user.host.dialogs.pop()
    assert node_ids() == before
