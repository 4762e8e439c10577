"""Response between two scans of the scene."""

import json
from dataclasses import replace

import pytest
import slicer

from Testing.pet.response.patient import LEFT, RIGHT, SUL_PER_SUV, lesion, save_dicom, timepoint
from tracersep.cli import main
from tracersep.source import Source


def add_scan(index, lesions):
    from TNNMUSegmentLib.Scans import addScan

    scan = timepoint(index, lesions).scan
    scan = replace(scan, array=scan.array / SUL_PER_SUV, units="SUVbw")
    return addScan(scan, Source(details={"weight_kg": 70}), f"scan {index}")


def test_a_response_is_assessed_corrected_and_exported_and_goes_when_a_lesion_changes(user, tmp_path):
    first, second = add_scan(0, [lesion(RIGHT, 10)]), add_scan(1, [lesion(LEFT, 5)])
    user.ui.responseSection.collapsed = False
    user.pick("baselineSelector", first)
    user.pick("followupSelector", second)
    user.press("assessButton")
    assert "for want of the height and the sex" in user.read_dialog()
    user.ui.responseHeightBox.value, user.ui.responseSexBox.currentIndex = 175, 2
    user.press("assessButton")
    assert [row[3] for row in user.rows("pairTable")] == ["vanished", "new", "reference", ""]

    response = user.logic.response
    response.join(*response.analysis().response.pairs)
    user.press("assessButton")
    assert user.ui.responseLabel.text.startswith("PMR")
    response.export(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["pairs"][0]["by_hand"]

    user.logic.selectScan(second)
    user.logic.setAccepted(user.lesion("left")[0], False)
    assert response.analysis() is None
    assert response.assess().response.category == "CMR"
    slicer.mrmlScene.RemoveNode(first)
    user.host.settle()
    assert not user.ui.assessButton.enabled


def test_a_batch_is_reviewed_and_the_cohort_counts_the_corrected_category(user, tmp_path):
    first = save_dicom(tmp_path / "first", 0, [lesion(RIGHT, 10)])
    second = save_dicom(tmp_path / "second", 1, [lesion(LEFT, 5)])
    (tmp_path / "cases.csv").write_text(
        f"id,baseline,followup,followup_weight_kg,baseline_liver\na,{first},{second},74,80 0 -130\n"
    )
    main(["batch", str(tmp_path / "cases.csv"), "--out", str(out := tmp_path / "cohort"), "--no-report", "--jobs", "1"])
    batch, response, automatic = user.widget.batch, user.logic.response, json.loads((out / "a/result.json").read_text())
    batch.open_folder(out)
    shown = response.analysis().response
    assert (shown.category, shown.verdict.followup_peak) == ("PMD", pytest.approx(automatic["followup"]["peak"]))
    assert (shown.references[0]["liver"].centre_ras, batch.logic.isCaseEdited()) == ((80, 0, -130), False)

    response.join(*shown.pairs)
    user.host.click(batch.accept_button)
    assert "Press Assess response" in user.read_dialog()
    user.press("assessButton")
    user.host.click(batch.accept_button)
    assert batch.cases[0].decision == "edited"
    assert json.loads((out / "cohort.json").read_text())["categories"] == {"CMR": 0, "PMR": 1, "SMD": 0, "PMD": 0}
    assert response.analysis().response.pairs[0].by_hand, "The case is opened again as it was saved."
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 4, "Two scans, and their copies in the views."
