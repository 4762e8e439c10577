"""Names are planted in every input, every error is provoked, and every output is searched."""

import numpy as np
import pytest

from Testing.cli.conftest import small_scan
from Testing.cli.test_bad_input import BAD_INPUT, files  # noqa: F401
from Testing.cli.test_privacy import text_of
from Testing.io import scanner
from Testing.volumes import ball
from tracersep.contour import Contour
from tracersep.io.dicom_export import Segment, write_dicom_segments
from tracersep.io.images import write_segmentation, write_volume
from tracersep.io.pet import read_pet
from tracersep.volume import Volume

PLANTED = "Wqrst"
"""A name that no header gives as the patient's, so only --anonymous can keep it out."""


def all_text(run, folder):
    written = [path for path in folder.rglob("*") if path.is_file()]
    return {"terminal": run.out + run.err} | {str(path.relative_to(folder)): text_of(path) for path in written}


def holding(word, texts):
    return [name for name, text in texts.items() if word.casefold() in (name + text).casefold()]


def export(folder, **header):
    """Write a DICOM PET, and return it with its source and its tumour's mask."""
    pixels = (small_scan().array * 500).astype(np.int16)
    scan, source = read_pet(scanner.save(scanner.pet(pixels, place={"spacing": (4.0, 4.0, 4.0)}, **header), folder))
    return scan, source, ball(scan, 14, scan.to_ras((13.5, 8.5, 12)))


@pytest.mark.parametrize(
    ("patient", "written"),
    [("王^小明", "王小明"), ("Li^Na", "Li Na"), ("Smith-Jones^Ann", "Jones"), ("Müller^Eva", "Muller")],
)
def test_by_default_a_contour_named_after_the_patient_reaches_no_table(tracersep, tmp_path, patient, written):
    scan, source, tumour = export(tmp_path / "pet", SpecificCharacterSet="ISO_IR 192", PatientName=patient)
    contour = Contour(f"{written} GTV", tumour)
    write_dicom_segments(tmp_path, [Segment(contour)], source, units=scan.units, method="th40")
    write_segmentation([contour], scan, tmp_path / "mine.seg.nrrd")
    contours = ["segmentation.dcm", "rtstruct.dcm", "mine.seg.nrrd"]
    texts = all_text(tracersep("measure", "pet", *contours, "--no-report", "--out", "out"), tmp_path / "out")
    texts |= {name: tracersep("measure", "pet", f"{name}::other", status=2).err for name in contours}
    assert holding(written, texts) == holding(ascii(written).strip("'"), texts) == []


def test_an_anonymous_batch_repeats_no_name_of_a_file_segment_or_cell(tracersep, in_process, tmp_path):
    folder = tmp_path / PLANTED
    scan, source, tumour = export(folder / PLANTED, SeriesDescription=PLANTED)
    outside = Volume(tumour.array, tumour.ijk_to_ras + np.outer([900, 0, 0, 0], [0, 0, 0, 1]))
    rivals = [Contour(f"{PLANTED} {number}", tumour) for number in (1, 2)]
    write_dicom_segments(folder, [Segment(each) for each in rivals], source, units=scan.units, method="th40")
    write_segmentation(rivals, scan, folder / f"{PLANTED}.seg.nrrd")
    write_volume(tumour.like(tumour.array * np.arange(40, dtype=np.uint8)), folder / f"{PLANTED} labels.nii")
    write_volume(outside, folder / f"{PLANTED} far.nii")
    scanner.save([*scanner.pet(SeriesDescription=PLANTED), *scanner.pet(number=2)], folder / f"{PLANTED} two")
    (folder / f"{PLANTED}.mhd").write_text(
        f"NDims = 3\nDimSize = 9 9 9\nElementType = MET_UCHAR\nElementDataFile = {PLANTED}.raw"
    )
    for suffix in ("nii", "nrrd", "mha", "dcm", "zip", "hdr", "v", "txt"):
        (folder / f"{PLANTED}.{suffix}").write_text(f"{PLANTED} " * 99)
    wrong = [path.name for path in folder.glob(f"{PLANTED}?*")] + [f"{PLANTED} missing"]
    named = [
        f"{file}::{name}"
        for file in ("rtstruct.dcm", "segmentation.dcm", f"{PLANTED}.seg.nrrd")
        for name in (PLANTED, f"{PLANTED} 1")
    ]
    columns = [
        "scan",
        "reference",
        "region",
        "ct",
        "units",
        "nuclide",
        "sex",
        "series",
        "weight_kg",
        "scan_orientation",
        "sul",
    ]
    cells = [{column: name} for column in columns[:4] for name in wrong] + [{"reference": name} for name in named]
    cells += [{column: PLANTED} for column in columns[4:]]
    rows = [
        ",".join([str(index), *(({"scan": PLANTED} | each).get(column, "") for column in columns)])
        for index, each in enumerate(cells)
    ]
    (folder / "cases.csv").write_text("\n".join([",".join(["id", *columns]), *rows]))
    point = ("--point", *scan.to_ras((13.5, 8.5, 12)), "--method", "th50")
    run = tracersep("batch", folder / "cases.csv", *point, "--anonymous", "--out", "out")
    assert run.out.count("Failed: ") > 50
    assert holding(PLANTED, all_text(run, tmp_path / "out")) == []


def test_an_anonymous_renal_batch_repeats_no_cell(tracersep, in_process, nm_file, tmp_path):
    columns = ["view", "frame_times", "second_view", "continued_in", "post_void", "nuclide", "units", "series", "roi"]
    columns += ["factor_name", "model", "expert", "energy_window"]
    rows = [f"{index},{nm_file}{',' * (index + 1)}{PLANTED}" for index in range(len(columns))]
    rows.append(f"region,{nm_file}{',' * (columns.index('roi') + 1)}left-kidney={PLANTED}.nrrd::{PLANTED}")
    (tmp_path / "cases.csv").write_text("\n".join([",".join(["id", "study", *columns]), *rows]))
    run = tracersep("batch", "cases.csv", "--anonymous", "--out", "out", status=1)
    assert holding(PLANTED, all_text(run, tmp_path / "out")) == []


@pytest.mark.parametrize("command", [each for each in BAD_INPUT if "--out" not in each])
def test_no_anonymous_refusal_repeats_its_inputs_path(tracersep, files, command):  # noqa: F811
    words = [
        files / word if index and ((files / word).exists() or "missing" in word) else word
        for index, word in enumerate(command.split())
    ]
    assert str(files) not in tracersep(*words, "--anonymous", status=2).err
