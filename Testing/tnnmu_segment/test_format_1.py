"""A scene that version 0.1 saved, in format 1, opens whole.

It is a chest phantom in Bq/mL with typed SUV values. In the order of the table, its lesions were: clicked; found and
painted; found, with the boundary moved; found; found and rejected; and found in a box that cuts it.
"""

import numpy as np
import pytest
import slicer

from Testing.fixtures import FORMAT_1, unpack_batches
from Testing.host.proxy import unwrap
from tracersep.errors import InputError

SCENE = FORMAT_1 / "pet.mrb"


@pytest.fixture
def opened(user):
    assert slicer.mrmlScene.ReadFromMRB(str(SCENE))
    user.host.settle()
    return user


def test_the_lesions_keep_their_outlines_numbers_and_review(opened):
    lesions = opened.logic.lesions().values()
    assert [
        (each.label, each.status, each.tag, each.edited, np.count_nonzero(each.mask.array)) for each in lesions
    ] == [
        (1, "accepted", None, False, 64),
        (2, "accepted", "primary", True, 261),
        (3, "accepted", None, True, 79),
        (4, "accepted", "metastasis", False, 80),
        (6, "rejected", None, False, 65),
        (5, "accepted", None, False, 177),
    ]
    assert [round(each.measures.max, 2) for each in lesions] == [17.97, 16.51, 10.81, 13.15, 12.27, 13.58]
    assert [round(each.measures.mean, 2) for each in lesions] == [12.0, 10.38, 8.89, 9.19, 7.75, 9.76]
    assert "5 lesions, 82.6 mL" in opened.ui.summaryLabel.text
    assert opened.ui.reviewedBox.checked
    assert opened.logic.boundary(list(opened.logic.lesions())[2])[0] == 0.6


def test_the_typed_values_the_box_and_the_comparison_are_there(opened):
    ui = opened.ui
    assert (ui.weightBox.value, ui.doseBox.value, ui.uptakeBox.value, ui.nuclideBox.currentText) == (
        70,
        350,
        60,
        "F-18",
    )
    assert opened.logic.result().units == "SUVbw"
    assert tuple(ui.regionSelector.currentNode().GetSize()) == (70, 70, 36)
    (agreement,) = opened.logic.comparison.agreement()
    assert (agreement.reference, round(agreement.dice, 3), round(agreement.reference_ml, 1)) == ("Reader A", 0.533, 30)


def test_an_outline_that_cannot_be_made_again_stays_as_it_is(opened):
    segment_id, boxed = list(opened.logic.lesions().items())[-1]
    opened.select("Lesion 5")
    assert "stays as it is" in opened.ui.boundarySlider.toolTip
    with pytest.raises(InputError, match="stays as it is"):
        opened.logic.setBoundary(segment_id, tau=0.16)
    opened.logic.resetOutline(segment_id)
    opened.tick("Rejected 6")
    assert opened.logic.lesions()[segment_id].measures == boxed.measures
    assert opened.rows()[5][2] == "8.1"


def test_a_batchs_edited_case_keeps_its_outline_at_reset(user, tmp_path):
    user.host.chosen_path = unpack_batches(tmp_path) / "pet"
    user.host.click(user.widget.batch.open_button)
    user.widget.batch.case_box.currentIndex = 0
    unwrap(user.widget.batch.case_box).activated.emit(0)
    user.press("resetButton")
    assert "stays as it is" in user.read_dialog()
    assert user.rows()[0][:3:2] == ["Lesion 1 (primary)", "17.2"]
