from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pypdf import PdfReader
from scipy import ndimage

from Testing.volumes import ball, grid, restored
from tracersep.agreement import compare_all
from tracersep.colours import NOT_COUNTED, OUTLINE, REFERENCE_REGION, reader_colour
from tracersep.contour import Contour
from tracersep.pet import delineate
from tracersep.pet.response import Finding, Pair
from tracersep.phantoms.renal import RenalPatient, renal_phantom
from tracersep.renal import NO_FUNCTION, analyse
from tracersep.report.factors import study_picture
from tracersep.report.numbers import number
from tracersep.report.page import table
from tracersep.report.pet import write_pet_report
from tracersep.report.pet.pictures import Drawn, planes, projections
from tracersep.report.renal import write_renal_report
from tracersep.report.wording import pair_place
from tracersep.source import Patient, Source

RIGHT_FRONT_TOP = (40, 30, 20)


def pages(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


@pytest.fixture(scope="module")
def scan():
    empty = grid((40, 50, 50), (3.0, 3.0, 3.0))
    return replace(empty, array=1 + 7.0 * ball(empty, 14, RIGHT_FRONT_TOP).array, units="SUVbw")


@pytest.fixture(scope="module")
def found(scan):
    return delineate(scan, points=[RIGHT_FRONT_TOP])


@pytest.fixture(scope="module")
def renogram():
    return analyse(renal_phantom(RenalPatient(left_percent=30, matrix=64, phases=((80, 15.0),))).study)


def test_a_pet_report_is_one_page_with_warnings_before_the_numbers(tmp_path, scan, found):
    reader = Contour("reader", ball(scan, 12, RIGHT_FRONT_TOP))
    agreement = compare_all([Contour("tnnmu", found.accepted[0].mask)], [reader], scan)
    source = Source(warnings=("The weight was typed in.",), details={"weight_kg": 70.0})
    write_pet_report(tmp_path / "a.pdf", scan, found, source, references=[reader], agreement=agreement)
    (page,) = pages(tmp_path / "a.pdf")
    assert page.index("The weight was typed in.") < page.index("Method: local-contrast") < page.index(found.summary)
    for words in ("UNREVIEWED", "research use", "SUVbw", "Weight 70 kg", "8.00", f"{agreement[0].dice:.2f}"):
        assert words in page


def test_many_lesions_take_more_pages_and_none_is_cut(tmp_path, scan, found):
    many = found.with_lesions(found.lesions * 12)
    write_pet_report(tmp_path / "a.pdf", scan, many, Source(patient=Patient(id="007")), reviewed=True)
    written = pages(tmp_path / "a.pdf")
    assert " ".join(written).count("Sagittal") == 12
    assert len(written) > 1
    assert all("Reviewed and accepted" in page and "ID 007" in page for page in written)


@pytest.mark.parametrize("name", ["<b>A & B</b> <img src='x'/>", "Dvořák", "Łukaşğūņ"])
def test_a_name_stays_the_text_that_it_is(tmp_path, scan, found, name):
    write_pet_report(tmp_path / "a.pdf", scan, found, Source(Path("folder"), Patient(name=name)))
    assert name.replace(" ", "") in pages(tmp_path / "a.pdf")[0].replace(" ", "")


def test_the_patients_right_is_on_the_left_however_the_scan_is_stored(scan):
    stored = restored(scan, (1, 2, 0), (True, False, True))
    lesion = Drawn(ball(scan, 14, RIGHT_FRONT_TOP), OUTLINE)
    picture, lateral = projections(stored, [lesion], 200, 100)
    clearance = ndimage.distance_transform_edt(picture.overlays[0].mask)[picture.grey == 0]
    assert clearance.min() >= 2, "The outline covers the focus."
    assert ndimage.distance_transform_edt(picture.grey > 0)[picture.overlays[0].mask].max() < 3
    assert (np.argwhere(picture.grey == 0).max(axis=0) < np.array(picture.grey.shape) / 2).all()
    assert picture.sides == ("R", "L")
    assert lateral.sides == ("A", "P")
    assert np.argwhere(lateral.grey == 0)[:, 1].max() < lateral.grey.shape[1] / 2
    for plane in planes(stored, lesion, [lesion], 100):
        assert np.array_equal(plane.overlays[0].mask, plane.grey == 0)


def test_the_ct_lies_under_the_pet_whatever_its_grid(scan):
    empty = restored(grid((60, 70, 70), (2.0, 2.0, 2.0)), (2, 0, 1), (True, True, False))
    bone_to_the_right = ball(empty, 8, np.add(RIGHT_FRONT_TOP, (22, 0, 0))).array
    ct = replace(empty, array=1000.0 * bone_to_the_right)
    lesion = Drawn(ball(scan, 14, RIGHT_FRONT_TOP), OUTLINE)
    axial, _, _, ct_alone = planes(scan, lesion, [lesion], 100, ct)
    mm_per_pixel = 3 * np.array(axial.grey.shape) / ct_alone.colours.shape
    bone, hot = (
        np.argwhere(mask).mean(axis=0) for mask in (ct_alone.colours == 255, np.ptp(axial.colours, axis=2) > 150)
    )
    assert (bone - hot) * mm_per_pixel == pytest.approx((0, -22), abs=1.5)
    assert len(planes(scan, lesion, [lesion], 100, ct.crop(np.s_[0:9, 0:9, 0:9]))) == 3


def test_a_suspicious_focus_gets_its_planes_and_normal_uptake_a_word(tmp_path, scan, found):
    (lesion,) = found.lesions
    others = [
        replace(lesion, status="not assessed", site="mediastinum"),
        replace(lesion, status="rejected", site="bladder"),
    ]
    write_pet_report(tmp_path / "a.pdf", scan, found.with_lesions([lesion, *others]), Source())
    written = " ".join(pages(tmp_path / "a.pdf"))
    assert written.count("Sagittal") == 2
    assert "Not counted: focus 2, mediastinum" in written
    assert "Taken for normal uptake: bladder." in written


def test_a_renal_report_is_one_page_with_every_measure(tmp_path, renogram):
    write_renal_report(tmp_path / "a.pdf", renogram, Source())
    (page,) = pages(tmp_path / "a.pdf")
    assert f"Integral {renogram.splits['integral']:.1f} {100 - renogram.splits['integral']:.1f}" in page
    for measure in renogram.measures:
        assert measure.label in page
    assert f"Tmax (s) {renogram.kidneys['left'].tmax_s:.0f} {renogram.kidneys['right'].tmax_s:.0f}" in page


def test_a_two_view_report_shows_no_one_view_share_beside_its_headline(tmp_path, renogram):
    splits = dict.fromkeys(renogram.splits, 40.0) | {"integral": 41.5, "geometric_mean": 50.0}
    write_renal_report(tmp_path / "a.pdf", replace(renogram, left_percent=50.0, splits=splits), Source())
    (page,) = pages(tmp_path / "a.pdf")
    assert "Geometric mean 50.0 50.0" in page
    assert "Integral +1.5" in page
    assert "41.5" not in page


def test_a_side_without_a_kidney_reads_no_function_detected(tmp_path, renogram):
    one_sided = replace(renogram, kidneys={**renogram.kidneys, "left": None})
    write_renal_report(tmp_path / "a.pdf", one_sided, Source())
    assert f"Left: {NO_FUNCTION}" in pages(tmp_path / "a.pdf")[0]


@pytest.mark.parametrize(("view", "sides"), [("posterior", ("L", "R")), ("anterior", ("R", "L")), (None, ("", ""))])
def test_sides_are_marked_from_the_view(renogram, view, sides):
    study = replace(renogram.study, view=view)
    assert study_picture(study, study.frames[5], 50, 50, caption="").sides == sides


def test_a_small_value_never_prints_as_zero():
    assert [number(value, 2) for value in (0.00031, 12345.6, 1.234)] == ["0.00031", "12346", "1.23"]


def test_no_reader_has_the_colour_of_another_kind_of_outline():
    assert not {reader_colour(index) for index in range(12)} & {OUTLINE, NOT_COUNTED, REFERENCE_REGION}


def test_a_pair_has_the_side_of_its_outline_in_either_scan(found):
    (lesion,) = found.lesions
    left, right = (replace(lesion, measures=replace(lesion.measures, side=side)) for side in ("left", "right"))
    scans = (SimpleNamespace(result=found.with_lesions(each)) for each in ([left], [left, right]))
    response = SimpleNamespace(**dict(zip(("baseline", "followup"), scans, strict=True)))
    gone, new = (
        Pair(Finding((), lesion.mask, before), Finding((), lesion.mask, after), "neck")
        for before, after in (((1,), ()), ((), (2,)))
    )
    assert (pair_place(response, gone), pair_place(response, new)) == ("neck, left", "neck, right")


def test_a_cell_that_is_wider_than_its_column_wraps():
    one_line, wrapped = (table(["Site"], [["left lung " * count]], width=60).wrap(60, 500)[1] for count in (1, 3))
    assert wrapped >= one_line + 10
