"""Exports that come as a zip."""

import tempfile
import zipfile

import numpy as np
import pytest
from pydicom import dcmread, uid

from Testing.io.scanner import ct, nm, pattern, pet, save, suv_factor
from Testing.io.test_contours import square, structure_set
from tracersep.errors import InputError
from tracersep.io.contours import read_contours
from tracersep.io.ct import read_pet_ct
from tracersep.io.dicom import archive
from tracersep.io.dicom_export import Segment, write_dicom_pdf, write_dicom_segments
from tracersep.io.dynamic import read_dynamic
from tracersep.io.pet import read_pet

SUV = pattern() * suv_factor(3600)


def zipped(datasets, folder, name="DICOM/IM{}", compression=zipfile.ZIP_DEFLATED):
    with tempfile.TemporaryDirectory() as loose, zipfile.ZipFile(folder / "export.ZIP", "w", compression) as written:
        for number, file in enumerate(sorted(save(datasets, loose).iterdir())):
            written.writestr(name.format(number), file.read_bytes())
        written.writestr("viewer/README.TXT", "Viewer")
    return folder / "export.ZIP"


def test_a_zip_gives_its_scan_ct_and_contours_and_exports_cite_it(tmp_path, monkeypatch):
    series = pet()
    path = zipped([*series, *ct(), structure_set({"GTV": [square(0, -22, 103, 6)]})], tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "no such folder"))  # nothing may be unpacked
    scan, source, found = read_pet_ct(path)
    (contour,) = read_contours(path, scan, source)
    assert (scan.array, source.warnings, found[0].units) == (pytest.approx(SUV), (), "HU")
    assert contour.mask.array.sum() == 9
    assert list(tmp_path.iterdir()) == [path]

    (tmp_path / "report.pdf").write_bytes(b"%PDF")
    write_dicom_pdf(tmp_path / "report.dcm", tmp_path / "report.pdf", source, "PET")
    paths = write_dicom_segments(tmp_path, [Segment(contour)], source, units=scan.units, method="tnnmu")
    for written in [*paths, tmp_path / "report.dcm"]:
        assert series[1].SOPInstanceUID in {each.value for each in dcmread(written).iterall() if each.VR == "UI"}


def test_a_zip_gives_its_dynamic_study(tmp_path):
    assert np.array_equal(read_dynamic(zipped([nm(pattern())], tmp_path))[0].frames[:, 0], pattern())


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["../../IM{}", "/IM{}", "C:\\a\\IM{}", "Müller 王/{}", "the same"])
def test_the_names_in_a_zip_do_not_matter(tmp_path, name):
    series = pet()
    series[0].file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    series[1].compress(uid.JPEGLSLossless)
    path = zipped(series, tmp_path, name)
    scan, source = read_pet(path)
    assert all(path in file.parents for file in source.dicom_files)
    assert scan.array == pytest.approx(SUV)
    assert np.array_equal(read_pet(source.dicom_files)[0].array, scan.array)


@pytest.mark.parametrize("shape", [(4, 6, 8), (4, 128, 128)])
def test_a_damaged_zip_is_refused(tmp_path, shape):
    series = pet(np.random.default_rng(0).integers(2000, 4000, shape, np.int16))
    path = zipped(series, tmp_path, compression=zipfile.ZIP_STORED)
    whole = path.read_bytes()
    for damaged in (whole[:-200], whole.replace(series[2].PixelData[-20:], bytes(20))):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="truncated"):
            read_pet(path)


@pytest.mark.parametrize(("limit", "value"), [("MAX_MEMBERS", 3), ("MAX_MEMBER_GIB", 1e-7), ("MAX_UNPACKED_GIB", 1e-6)])
def test_a_zip_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(archive, limit, value)
    with pytest.raises(InputError, match="too large"):
        read_pet(zipped(pet(), tmp_path))


@pytest.mark.parametrize(("offset", "value", "cause"), [(8, 1, "password"), (10, 9, "compression is not supported")])
def test_a_zip_that_cannot_be_opened_says_why(tmp_path, offset, value, cause):
    path = zipped(pet(), tmp_path)
    start, *entries = path.read_bytes().split(b"PK\1\2")
    changed = [entry[: offset - 4] + bytes([value]) + entry[offset - 3 :] for entry in entries]
    path.write_bytes(b"PK\1\2".join([start, *changed]))
    with pytest.raises(InputError, match=cause):
        read_pet(path)
