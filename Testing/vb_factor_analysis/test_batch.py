"""Stepping through a batch's cases."""

import csv

import numpy as np
import pytest
import slicer

from tracersep.cli import main
from tracersep.io.results.dynamic import RenalAnalysis
from tracersep.renal import analyse
from tracersep.source import Source

from .user import node_ids, phantom


@pytest.fixture
def batch(user, tmp_path):
    """The panel, with a batch open: two studies with furosemide given for the first, and a broken file between."""
    user.file(phantom().study, "a.dcm")
    user.file(phantom(left_percent=70).study, "c.dcm")
    (tmp_path / "b.dcm").write_bytes(b"not a study")
    (tmp_path / "cases.csv").write_text("id,study,furosemide_s\n007,a.dcm,600\n008,b.dcm,\n009,c.dcm,\n")
    main(["batch", str(tmp_path / "cases.csv"), "--jobs", "1", "--no-report", "--out", str(tmp_path / "out")])
    user.host.chosen_path = tmp_path / "out"
    user.host.click(user.widget.batch.open_button)
    return user.widget.batch


def cohort(tmp_path):
    return list(csv.DictReader((tmp_path / "out" / "cohort.csv").read_text().splitlines()))


def test_each_decision_is_saved_to_the_cohort_table(user, batch, tmp_path):
    assert user.ui.furosemideMinEdit.text == "10"
    user.host.click(batch.edit_button)
    assert user.host.segment_editor.segmentation is user.logic.regions.node
    painted = user.erase_lower_half("right kidney")
    edited_percent = user.left_percent
    user.host.click(batch.accept_button)

    assert user.logic.studyNode is None
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")
    assert not batch.accept_button.enabled
    user.host.click(batch.exclude_button)

    assert user.ui.furosemideMinEdit.text == ""
    assert user.left_percent > 60
    user.host.click(batch.accept_button)
    assert not user.host.dialogs
    rows = cohort(tmp_path)
    assert {row["id"]: row["decision"] for row in rows} == {"007": "edited", "008": "excluded", "009": "accepted"}
    reviewed = next(row for row in rows if row["method"] == "reviewed")
    assert float(reviewed["left_percent"]) == pytest.approx(edited_percent, abs=0.06)

    user.choose(batch.case_box, "007: edited")
    assert user.left_percent == edited_percent
    assert np.array_equal(user.logic.regions.edited()["right kidney"], painted)


def test_no_decision_is_taken_on_anything_but_the_case_as_shown(user, batch, tmp_path):
    user.erase_lower_half("left kidney")
    user.host.answer = None
    user.host.click(batch.next_button)
    assert "not saved" in user.host.dialogs.pop()
    assert batch.index == 0

    user.choose(user.ui.viewBox, "Anterior")
    user.host.click(batch.accept_button)
    assert "out of date" in user.host.dialogs.pop()
    user.apply()
    user.host.click(batch.accept_button)
    assert "case list" in user.host.dialogs.pop()

    user.host.samples["Simulated renogram"]()
    assert not batch.accept_button.enabled
    assert not batch.exclude_button.enabled
    assert not any(row["decision"] for row in cohort(tmp_path))


def test_a_case_keeps_its_second_view_and_post_void_image_through_an_edit(user):
    simulated = phantom(views=("anterior", "posterior"), post_void_s=1800.0)
    result = analyse(simulated.study, post_void=simulated.post_void)
    nodes = node_ids()
    user.cases.openCase("case", RenalAnalysis(simulated.study, Source(), result, simulated.post_void, {}, {}, {}))
    user.apply()
    assert not user.cases.isCaseEdited()
    painted = user.erase_lower_half("left kidney")
    expected = analyse(simulated.study, post_void=simulated.post_void, regions={"left kidney": painted})
    reviewed = user.cases.reviewedCase().result
    assert reviewed.splits == pytest.approx(expected.splits)
    assert reviewed.kidneys["left"].post_void_to_max == pytest.approx(expected.kidneys["left"].post_void_to_max)
    user.cases.closeCase(user.logic.studyNode)
    assert not {name for name in node_ids() - nodes if "Transform" not in name and "Model" not in name}
