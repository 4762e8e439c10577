"""A scene that version 0.1.0 saved: a phantom, edited in every way and then accepted."""

import json
from pathlib import Path

import pytest
import slicer

SCENE = Path(__file__).parents[1] / "fixtures" / "format-1" / "renal.mrb"
SUMMARY = "Left 26.5% (95% interval 24.1 to 29.0), right 73.5%."
TABLE = {
    "Combined (%)": ("26.5", "73.5"),
    "FA (%)": ("26.0", "74.0"),
    "FAROI (%)": ("26.0", "74.0"),
    "CFA (%)": ("26.1", "73.9"),
    "Integral (%)": ("25.9", "74.1"),
    "Rutland-Patlak (%)": ("25.1", "74.9"),
    "Pelvis appearance time (s)": ("175", "195"),
    "Tmax (s)": ("283", "290"),
    "Half-time from peak (s)": ("344", "350"),
    "20 min/max": ("0.18", "0.18"),
    "NORA at 20 min": ("0.41", "0.42"),
    "Output efficiency at 20 min (%)": ("92", "92"),
    "Mean transit time (s)": ("287", "295"),
    "Half-time after furosemide (s)": ("301", "312"),
    "Kidney-to-background ratio": ("4.0", "8.1"),
}
PIXELS = {
    "left kidney": 95,
    "left parenchyma": 85,
    "left pelvis": 10,
    "left background": 152,
    "right kidney": 117,
    "right parenchyma": 107,
    "right pelvis": 10,
    "right background": 167,
    "heart": 74,
    "bladder": 48,
    "injection site": 0,
}


@pytest.fixture
def reader(user):
    assert slicer.mrmlScene.ReadFromMRB(str(SCENE), True)
    user.host.settle()
    # Slicer's own parser logs this of a view that was saved without a named orientation, before any module sees it.
    user.host.logged[:] = [text for text in user.host.logged if "preset name: Reformat" not in text]
    return user


def test_it_opens_with_its_table_regions_and_edits(reader):
    ui, logic = reader.ui, reader.logic
    assert reader.table == TABLE
    assert ui.summaryLabel.text.startswith(SUMMARY)
    assert "Reviewed." in ui.summaryLabel.text
    assert {name: reader.region(name).sum() for name in PIXELS} == PIXELS
    assert list(logic.regions.edited()) == ["left kidney"]
    assert logic.boxes() == {"right": [23, 33, 40, 46]}
    assert ui.factorBox.itemText(1) == "2 liver"
    assert (ui.windowStartSpinBox.value, ui.windowEndSpinBox.value, ui.furosemideMinEdit.text) == (60, 135, "10")
    assert list(reader.chart())[:4] == ["Left kidney", "Left pelvis", "Right kidney", "Right pelvis"]
    assert reader.chart()["Furosemide"][0].tolist() == [10, 10]
    assert logic.studyNode.GetNumberOfDataNodes() == 30


def test_it_is_saved_again_and_shown_as_it_was_accepted(reader, tmp_path):
    reader.host.save_and_reopen(tmp_path / "again.mrb")
    reader.choose(reader.ui.pageBox, "Factors")
    assert "FAROI 2 liver" in reader.chart(reader.cells()[1])
    reader.choose(reader.ui.pageBox, "Models side by side")
    assert "Press Apply" in reader.host.dialogs.pop()
    reader.choose(reader.ui.pageBox, "Renogram")
    assert reader.table == TABLE
    assert "Reviewed." in reader.ui.summaryLabel.text


def test_the_panel_computes_nothing_with_another_method_until_apply(reader):
    assert not reader.ui.exportButton.enabled
    assert "Version 0.1.0" in reader.ui.warningsLabel.text
    reader.type(reader.ui.furosemideMinEdit, "12")
    assert not reader.table
    assert "Press Apply" in reader.ui.summaryLabel.text
    reader.type(reader.ui.furosemideMinEdit, "10")
    assert reader.table == TABLE


def test_other_numbers_keep_the_edits_and_the_accepted_table_but_not_the_acceptance(reader, tmp_path):
    painted = reader.region("left kidney")
    notes = reader.logic.export(tmp_path / "out")
    reader.host.settle()
    exported = json.loads((tmp_path / "out" / "result.json").read_text())
    assert not exported["reviewed"]
    assert "Unreviewed" in reader.ui.summaryLabel.text
    assert SUMMARY in notes[0]
    assert SUMMARY in reader.ui.warningsLabel.text
    assert "Check their names" in reader.ui.warningsLabel.text
    assert (reader.region("left kidney") == painted).all()
    assert (exported["given"]["regions"], exported["uptake_window_s"]) == (["left kidney"], [60, 135])
    assert reader.logic.boxes() == {"right": [23, 33, 40, 46]}
    assert slicer.util.getNode("*accepted in version 0.1.0").GetCellText(0, 1) == "26.5"
