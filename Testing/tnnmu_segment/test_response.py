"""Response between two scans of the scene."""

import json
from dataclasses import replace

import slicer

from Testing.pet.response.patient import LEFT, RIGHT, SUL_PER_SUV, lesion, timepoint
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
