"""What a journal asks of a cohort."""

import numpy as np
import pytest

from Testing.cli.conftest import TUMOUR_RAS, small_scan, stored, table
from Testing.cli.test_batch import POINT, pdf_text
from Testing.io import scanner
from Testing.volumes import ball
from tracersep.contour import Contour
from tracersep.io.dicom_export import Segment, write_dicom_segments
from tracersep.io.images import write_volume
from tracersep.io.pet import read_pet


def test_subgroups_outliers_and_false_lesions_reach_the_report(tracersep, in_process, tmp_path):
    lines = ["id,scan,reference,point,Scanner model,age"]
    for index in range(8):
        scan, radius_mm = small_scan(11 + index, index), 11 + index
        write_volume(scan, tmp_path / f"{index}.nii")
        write_volume(ball(scan, radius_mm + (9 if index == 5 else 1), TUMOUR_RAS), tmp_path / f"{index}.nrrd")
        heart = ";40 0 30" if index == 2 else ""
        lines.append(f"p{index},{index}.nii,{index}.nrrd,{POINT}{heart},{'AB'[index % 2]},{50 + index}")
    (tmp_path / "cases.csv").write_text("\n".join(lines))
    run = tracersep("batch", "cases.csv", "--method", "th50", "--by", "Scanner model", "--by", "age", "--out", "out")
    rows, statistics = table(tmp_path / "out" / "cohort.csv"), stored(tmp_path / "out", "cohort.json")
    dice = np.array([float(row["dice"]) for row in rows])
    assert "not used" not in run.out
    assert dice[2] > 0.75
    assert [(of["group"], of["dice"]["th50"]["median"]) for of in statistics["subgroups"]] == [
        ("A", pytest.approx(np.median(dice[::2]))),
        ("B", pytest.approx(np.median(dice[1::2]))),
        ("up to 53.5", pytest.approx(np.median(dice[:4]))),
        ("over 53.5", pytest.approx(np.median(dice[4:]))),
    ]
    (found,) = statistics["lesions"]
    assert (found["found"], found["missed"], found["false"]) == (8, 0, 1)
    assert found["false_ml"]["mean"] == pytest.approx(17.2 / 8, rel=0.15)
    assert list(statistics["dice"]["th50"]["outliers"]) == statistics["volumes"][0]["outliers"] == ["p5"]
    assert statistics["surface"]["th50"]["surface_95_mm"]["median"] == 4
    report = pdf_text(tmp_path / "out" / "cohort.pdf")
    assert "Outliers: p5." in report
    assert "over 53.5" in report
    assert "Fig." not in report
    assert "Choose from id" in tracersep("batch", "cases.csv", "--by", "site", status=2).err


@pytest.mark.parametrize(("second", "is_joined"), [("Node 4R", True), ("Lesion 2", True), ("Heart", False)])
def test_a_seg_of_two_lesions_is_one_readers_but_an_organ_is_not_a_lesion(
    tracersep, in_process, tmp_path, second, is_joined
):
    pixels = (small_scan().array * 500).astype(np.int16)
    scan, source = read_pet(scanner.save(scanner.pet(pixels, place={"spacing": (4.0, 4.0, 4.0)}), tmp_path / "pet"))
    tumour, other = scan.to_ras([(13.5, 8.5, 12), (23, 11.5, 29.5)])
    segments = [Segment(Contour("GTVp", ball(scan, 14, tumour))), Segment(Contour(second, ball(scan, 16, other)))]
    write_dicom_segments(tmp_path, segments, source, units=scan.units, method="th40")
    (tmp_path / "cases.csv").write_text(f"id,scan,reference,point\na,pet,segmentation.dcm,{' '.join(map(str, tumour))}")
    run = tracersep("batch", "cases.csv", "--method", "th50", "--no-report", "--out", "out", status=int(not is_joined))
    if not is_joined:
        assert "FILE::NAME" in run.out
        return
    found, missed = table(tmp_path / "out" / "a" / "lesion_agreement.csv")
    assert (found["reference_lesion"], found["status"], missed["status"]) == ("GTVp", "found", "missed")
    assert float(found["dice"]) > 0.85
