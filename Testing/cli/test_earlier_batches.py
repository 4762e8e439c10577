"""Two reviewed batches that version 0.1.0 wrote, with their inputs, in the folder /cohort."""

import pytest

from Testing.cli.conftest import stored, table
from Testing.fixtures import unpack_batches
from tracersep.io.cohort import list_cases, load_case, record_decision


@pytest.fixture
def cohort(tmp_path):
    return unpack_batches(tmp_path)


def test_the_pet_cases_open_with_their_decisions_edits_and_readers(cohort):
    edited, accepted, excluded, _ = cases = list_cases(cohort / "pet")
    assert [(case.status, case.decision, case.outdated) for case in cases] == [
        ("done", "edited", False),
        ("done", "accepted", False),
        ("done", "excluded", False),
        ("failed", None, False),
    ]
    analysis = load_case(edited)
    (lesion,) = analysis.result.accepted
    assert (lesion.edited, lesion.tag, analysis.result.units) == (True, "primary", "SUVbw")
    assert (lesion.measures.volume_ml, lesion.measures.max) == pytest.approx((17.152, 8.17957), rel=1e-5)
    assert [reader.name for reader in analysis.references] == ["reference_a", "reference_b"]
    boxed = load_case(accepted).result
    assert (boxed.totals.volume_ml, boxed.parameters.tau, boxed.search) == (pytest.approx(10.752), 0.3, "box")
    assert load_case(excluded).result.search == "region"


@pytest.mark.parametrize("job", ["pet", "renal"])
def test_a_new_decision_keeps_every_stored_cell(cohort, job):
    before = table(cohort / job / "cohort.csv")
    last = list_cases(cohort / job)[-1]
    record_decision(last, "excluded")
    after = table(cohort / job / "cohort.csv")
    expected = [
        row | {"decision": "excluded"} if row["id"] == last.id else row
        for row in before
        if (row["id"], row["method"]) != (last.id, "reviewed")
    ]
    assert [{key: row[key] for key in before[0]} for row in after] == expected


def test_accepting_an_edit_again_keeps_its_agreement(cohort):
    record_decision(list_cases(cohort / "pet")[0], "accepted")
    reviewed = [row for row in table(cohort / "pet" / "cohort.csv")[:7] if row["method"] == "reviewed"]
    assert [float(row["dice"]) for row in reviewed] == pytest.approx([0.770642, 1])
    assert stored(cohort / "pet", "cohort.json")["dice"]["tnnmu"]["cases"] == 3


def test_the_renal_case_opens_with_its_region_names_and_options(cohort):
    (case,) = list_cases(cohort / "renal")
    analysis = load_case(case)
    parameters = analysis.result.parameters
    assert (case.decision, case.outdated) == ("edited", False)
    assert (parameters.furosemide_s, parameters.uptake_window_s) == (300, (60, 135))
    assert analysis.regions["right kidney"].sum() == 54
    assert analysis.result.left_percent == pytest.approx(100 * 30 / (30 + 70 / 2), abs=5)  # half the right is erased
    assert "The stored left share was 64.1%" in analysis.result.warnings[0]
    assert "names factor 1 as liver" in analysis.result.warnings[1]


def test_running_it_again_keeps_the_reviews(tracersep, in_process, cohort):
    edit = (cohort / "pet" / "edited" / "reviewed" / "labels.nii.gz").read_bytes()
    tracersep("batch", "pet.csv", "--out", "pet", "--method", "th40", "--no-report")
    assert [case.decision for case in list_cases(cohort / "pet")] == ["edited", "accepted", "excluded", None]
    assert (cohort / "pet" / "edited" / "reviewed" / "labels.nii.gz").read_bytes() == edit


def test_a_case_redone_by_hand_since_is_not_replaced(tracersep, in_process, cohort):
    tracersep("pet", "pet.nii.gz", "--point", 40, 0, 30, "--out", "pet/accepted", "--overwrite", "--no-report")
    assert "did not write: accepted." in tracersep("batch", "pet.csv", "--out", "pet", status=2).err
