"""`tracersep response`, and a batch of it."""

from dataclasses import replace

import pytest

from Testing.cli.conftest import stored, table
from Testing.io.scanner import IDENTIFIERS
from Testing.pet.response.patient import LEFT, LIVER, RIGHT, SUL_PER_SUV, later, lesion, save_dicom, timepoint
from Testing.report.test_reports import pages
from tracersep.io.cohort import list_cases, load_case, record_decision
from tracersep.io.images import write_volume

BEFORE, AFTER = [lesion(RIGHT, 10, 25), lesion(LEFT, 6)], [lesion(RIGHT, 5, 15)]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("response")
    return save_dicom(folder / "first", 0, BEFORE), save_dicom(folder / "second", 1, AFTER)


def test_two_exports_give_a_category_a_page_and_each_scans_files(tracersep, scans, tmp_path):
    run = tracersep("response", *scans, "--out", "out")
    result = stored(tmp_path / "out")
    assert run.out.startswith("PMR, partial metabolic response.")
    assert (result["category"], result["comparable"], result["interval_days"]) == ("PMR", True, 61)
    assert result["peak_change_percent"] == pytest.approx(-50, abs=5)
    assert result["baseline"]["peak"] == pytest.approx(10, rel=0.07)
    assert [row["status"] for row in table(tmp_path / "out" / "pairs.csv")] == ["paired", "vanished"]
    own = [stored(tmp_path / "out" / key) for key in ("baseline", "followup")]
    assert [(each["units"], each["search"], len(each["lesions"])) for each in own] == [
        ("SUL", "body", 2),
        ("SUL", "body", 1),
    ]
    (page,) = pages(tmp_path / "out" / "report.pdf")
    assert all(words in page for words in ("PMR", "2031-04-05 and 2031-06-05", "Liver, mean"))
    assert "earlier results" in tracersep("response", *scans, "--out", "out", status=2).err


def test_a_failed_check_is_said_first_and_nothing_names_the_patient(tracersep, scans, tmp_path):
    run = tracersep("response", *scans, "--followup-uptake-min", 80, "--anonymous", "--out", "out")
    result = stored(tmp_path / "out")
    assert run.out.startswith("Comparability check failed.")
    assert (result["category"], result["warnings"][0]) == (None, run.out.splitlines()[0])
    texts = [path.read_text() for path in (tmp_path / "out").rglob("*.json")] + pages(tmp_path / "out" / "report.pdf")
    assert not [word for word in (*IDENTIFIERS, "2031-0", scans[0].parent.name) if word in " ".join(texts)]


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"PatientID": "other"}, "another patient"),
        ({"PatientBirthDate": "19600101"}, "another patient"),
        ({"StudyDate": "20310101"}, "the earlier scan"),
        ({"PatientSize": ...}, "for want of the height. Give it by hand to get SUL. Use --height-cm.\n"),
        ({"PatientWeight": ...}, "Use --followup-weight-kg.\n"),
        ({"PatientSex": ...}, "for want of the sex"),
    ],
)
def test_scans_that_cannot_be_compared_are_refused(tracersep, scans, tmp_path, tags, message):
    other = save_dicom(tmp_path / "other", 1, [], **tags)
    assert message in tracersep("response", scans[0], other, "--out", "out", status=2).err
    assert not (tmp_path / "out").exists()


def test_it_starts_from_result_folders_and_keeps_their_decisions(tracersep, tmp_path):
    for index, lesions in enumerate((BEFORE, [*AFTER, lesion(LIVER, 8)])):
        scan = timepoint(index, lesions).scan
        write_volume(replace(scan, array=scan.array / SUL_PER_SUV), tmp_path / f"{index}.nii")
    shared = "--units", "SUVbw", "--search", "body", "--no-report"
    tracersep("pet", "0.nii", *shared, "--out", "first")
    tracersep("pet", "1.nii", *shared, "--reject", *later(LIVER), "--out", "second")
    assert "liver" in stored(tmp_path / "first")["reference_regions"]
    patient = "--weight-kg", 70, "--height-cm", 175, "--sex", "M", "--no-report", "--overwrite", "--out", "out"
    tracersep("response", "first", "second", *patient)
    result = stored(tmp_path / "out")
    assert (result["category"], result["baseline"]["peak"]) == ("PMR", pytest.approx(10, rel=0.07))
    tracersep("response", "first", "second", *patient, "--new", *later(LIVER), "--baseline-liver", 80, 0, -130)
    result = stored(tmp_path / "out")
    assert (result["category"], result["baseline"]["reference_regions"]["liver"]["centre_ras"]) == (
        "PMD",
        [80, 0, -130],
    )
    assert (
        "another scan"
        in tracersep("response", "0.nii", "second", "--baseline-result", "second", *patient, status=2).err
    )
    assert "would replace" in tracersep("response", "out/baseline", "second", *patient, status=2).err


def test_a_baseline_that_was_searched_for_lung_lesions_counts_its_metastasis_too(tracersep, tmp_path):
    lesions = [lesion(RIGHT, 10, 25), lesion(LIVER, 9, 25)]
    first, second = (save_dicom(tmp_path / str(index), index, lesions) for index in range(2))
    tracersep("pet", first, "--no-report", "--out", "lungs")
    assert len(stored(tmp_path / "lungs")["lesions"]) == 1
    tracersep("response", "lungs", second, "--no-report", "--out", "out")
    result = stored(tmp_path / "out")
    assert [(pair["status"], pair["doubt"]) for pair in result["pairs"]] == [("paired", None)] * 2
    assert (result["category"], result["volume_change_percent"]) == ("SMD", pytest.approx(0, abs=20))


@pytest.mark.usefixtures("in_process")
def test_a_batch_has_a_row_for_each_pair_of_scans_and_resumes(tracersep, scans, tmp_path):
    first, second = scans
    (tmp_path / "cases.csv").write_text(
        f"id,Baseline,Follow-up,followup_weight_kg\na,{first},{second},71\nb,{second},{first},\n"
    )
    assert "0 CMR, 1 PMR" in tracersep("batch", "cases.csv", "--out", "cohort").out
    done, failed = table(tmp_path / "cohort" / "cohort.csv")
    assert (done["category"], failed["status"], "earlier scan" in failed["reason"]) == ("PMR", "failed", True)
    assert stored(tmp_path / "cohort" / "a")["input"]["followup"]["weight_kg"] == 71
    assert "Categories by PERCIST" in pages(tmp_path / "cohort" / "cohort.pdf")[0]
    case = list_cases(tmp_path / "cohort")[0]
    assert load_case(case).response.peak_change_percent == pytest.approx(float(done["peak_change_percent"]), abs=0.01)
    assert record_decision(case, "accepted").decision == "accepted"
    assert stored(tmp_path / "cohort" / "a" / "reviewed")["category"] == "PMR"
    assert "Unchanged since the last run: 1" in tracersep("batch", "cases.csv", "--out", "cohort").out
