"""PET folders as they leave a scanner or PACS."""

import sys

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.fileset import FileSet
from scipy.spatial.transform import Rotation

from Testing.io.scanner import change, ct, edit, enhanced, nm, pattern, pet, save, suv_factor
from tracersep.errors import InputError
from tracersep.io.images import write_volume
from tracersep.io.pet import read_pet

SUV = pattern() * suv_factor(3600)


def test_the_corrected_series_is_found_in_a_mixed_nested_export(tmp_path):
    save(pet(), tmp_path / "a" / "b")
    save(pet(pattern() * 0, number=2, CorrectedImage=["DECY"]), tmp_path / "a" / "nac")
    save(pet(number=3, SeriesType=["WHOLE BODY", "REPROJECTION"]), tmp_path / "mip")
    save(pet(number=4, SOPClassUID=uid.SecondaryCaptureImageStorage), tmp_path / "captures")
    save(pet(number=5, SOPClassUID=uid.RawDataStorage, PixelData=...), tmp_path / "raw")
    save(ct((2, 4, 4)), tmp_path / "ct")
    (tmp_path / "README.TXT").write_text("Viewer")
    (tmp_path / "a" / "b" / "copy").write_bytes((tmp_path / "a" / "b" / "IM0001").read_bytes())
    scan, source = read_pet(tmp_path)
    assert (scan.array, scan.array.dtype, scan.tracer) == (pytest.approx(SUV), np.float32, "FDG")
    assert len(source.dicom_files) == 4


@pytest.mark.parametrize(
    "sop_class",
    [uid.EncapsulatedPDFStorage, uid.ComprehensiveSRStorage, uid.RealWorldValueMappingStorage, "1.3.12.2.1107.5.9.1"],
)
def test_an_object_that_only_carries_the_modality_is_passed_over(tmp_path, sop_class):
    other = change(pet(number=9)[0], SOPClassUID=sop_class, PixelData=..., Rows=..., Columns=...)
    scan, source = read_pet(save([*pet(), other], tmp_path))
    assert (scan.array, source.warnings) == (pytest.approx(SUV), ())


@pytest.mark.parametrize(("full_scale", "slope"), [(32767, 1), (65535, 1), (32766, 0.37)])
def test_slices_that_lost_their_slopes_are_refused(tmp_path, full_scale, slope):
    activity = np.ones((6, 8, 8))
    activity[2:4, 3:5, 3:5] = 8
    slopes = 3000 * activity.max(axis=(1, 2)) / full_scale
    pixels = np.rint(3000 * activity / slopes[:, None, None]).astype(np.uint16)
    kept = [change(each, RescaleSlope=f"{own:.6g}") for each, own in zip(pet(pixels), slopes, strict=True)]
    assert read_pet(save(kept, tmp_path))[0].array == pytest.approx(3000 * activity * suv_factor(3600), rel=1e-3)
    with pytest.raises(InputError, match="lost its own Rescale Slope"):
        read_pet(save(pet(pixels, RescaleSlope=slope), tmp_path))


def test_a_cylinder_that_fills_the_scale_in_every_slice_is_read(tmp_path):
    series = pet(np.full((6, 8, 8), 32767, np.int16), RescaleSlope=0.1)
    assert read_pet(save(series, tmp_path))[0].array == pytest.approx(3276.7 * suv_factor(3600))


def test_a_dicomdir_or_one_slice_stands_for_the_series(tmp_path):
    disc = FileSet()
    for file in sorted(save(pet(), tmp_path / "files").iterdir()):
        disc.add(file)
    disc.write(tmp_path / "disc")
    for path in ("disc", "disc/DICOMDIR", "files/IM0002"):
        scan, source = read_pet(tmp_path / path)
        assert (scan.array, source.warnings) == (pytest.approx(SUV), ())


def test_a_calibrated_series_is_taken_before_one_that_states_nothing(tmp_path):
    save(pet(CorrectedImage=..., Units="PROPCNTS", number=1), tmp_path / "a")
    save(pet(CorrectedImage=..., number=2), tmp_path / "b")
    assert read_pet(tmp_path)[0].units == "SUVbw"


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_links_to_folders_are_followed_but_not_in_circles(tmp_path):
    save(pet(number=2), tmp_path / "another patient")
    (tmp_path / "case").mkdir()
    for name, target in {"pet": save(pet(), tmp_path / "archive"), "itself": tmp_path / "case", "up": tmp_path}.items():
        (tmp_path / "case" / name).symlink_to(target)
    assert len(read_pet(tmp_path / "case")[1].dicom_files) == 4


def test_two_corrected_series_are_listed_and_one_can_be_chosen(tmp_path):
    save(pet(number=3) + pet(pattern() * 2, number=12), tmp_path)
    with pytest.raises(InputError, match=r"(?s)several series.*3: PET, 4 images of 8 x 6.*12: PET"):
        read_pet(tmp_path)
    assert read_pet(tmp_path, series=12)[0].array == pytest.approx(2 * SUV)
    with pytest.raises(InputError, match="no such series"):
        read_pet(tmp_path, series=5)


@given(
    angles=st.tuples(*[st.sampled_from([0, 90, 180, 270]) | st.floats(-180, 180)] * 3),
    order=st.permutations(range(4)),
    multi_frame=st.booleans(),
)
def test_each_voxel_lies_where_its_header_puts_it(tmp_path_factory, angles, order, multi_frame):
    along, down, _ = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    series = pet(place={"cosines": (*along, *down)}, Units="GML")
    shuffled = [series[k] for k in order]
    folder = tmp_path_factory.mktemp("pet")
    scan, _ = read_pet(save([enhanced(shuffled, "g/ml{SUVbw}")] if multi_frame else shuffled, folder))
    for k, j, i in [(0, 0, 0), (3, 5, 7), (1, 4, 2)]:
        lps = np.array(series[k].ImagePositionPatient, float) + 4 * j * down + 5 * i * along
        index = scan.to_index(lps * [-1, -1, 1])
        assert index == pytest.approx(np.rint(index), abs=0.01)
        assert scan.array[tuple(np.rint(index).astype(int))] == pattern()[k, j, i]


@pytest.mark.parametrize("multi_frame", [False, True])
def test_row_8_each_slice_has_its_own_slope(tmp_path, multi_frame):
    slopes = np.array([1, 0.37, 250.5, 1e-4])
    series = [change(dataset, RescaleSlope=slope) for dataset, slope in zip(pet(), slopes, strict=True)]
    scan, _ = read_pet(save([enhanced(series)] if multi_frame else series, tmp_path))
    assert (scan.array, scan.units) == (pytest.approx(SUV * slopes[:, None, None]), "SUVbw")


def test_row_9_negative_values_are_kept(tmp_path):
    assert read_pet(save(pet(-pattern()), tmp_path / "signed"))[0].array == pytest.approx(-SUV)
    shifted = pet(pattern().astype(np.uint16), RescaleIntercept=-1100)
    assert read_pet(save(shifted, tmp_path / "shifted"))[0].array.min() == pytest.approx(-100 * suv_factor(3600))


def compressed(dataset, compressor, folder):
    """The dataset with its frames compressed by GDCM."""
    fragments = []
    for frame in dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns):
        sitk.WriteImage(sitk.GetImageFromArray(frame), folder / "frame.dcm", True, compressor=compressor)
        written = dcmread(folder / "frame.dcm")
        (folder / "frame.dcm").unlink()
        fragments += generate_frames(written.PixelData, number_of_frames=1)
    dataset.file_meta.TransferSyntaxUID = written.file_meta.TransferSyntaxUID
    assert dataset.file_meta.TransferSyntaxUID.is_compressed
    dataset.PixelData = encapsulate(fragments)
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    return dataset


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize("syntax", ["JPEG", "JPEG2000", uid.JPEGLSLossless, uid.RLELossless, "deflated", "big endian"])
def test_every_transfer_syntax_gives_the_same_voxels(tmp_path, syntax, multi_frame):
    pixels = pattern((3, 32, 32)) - 1500
    series = pet(pixels, RescaleSlope=0.37)
    for number, dataset in enumerate([enhanced(series)] if multi_frame else series):
        if syntax == "deflated":
            dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
        elif syntax == "big endian":
            dataset.PixelData = dataset.pixel_array.astype(">i2").tobytes()
            dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
        elif isinstance(syntax, uid.UID):
            dataset.compress(syntax)
        else:
            compressed(dataset, syntax, tmp_path)
        dcmwrite(tmp_path / str(number), dataset, enforce_file_format=True)
    assert read_pet(tmp_path)[0].array == pytest.approx(pixels * 0.37 * suv_factor(3600))


def test_files_without_a_preamble_and_with_unused_high_bits_are_read(tmp_path):
    for number, dataset in enumerate(pet(pattern().astype(np.uint16) | 0x8000, BitsStored=12, HighBit=11)):
        del dataset.file_meta
        dcmwrite(tmp_path / str(number), dataset, implicit_vr=True, little_endian=True)
    assert read_pet(tmp_path)[0].array == pytest.approx(SUV)


@pytest.mark.parametrize("lost", [[1], [3], [2, 3], [1, 3, 5]])
def test_missing_slices_are_refused(tmp_path, lost):
    series = [dataset for k, dataset in enumerate(pet(pattern((7, 4, 4)))) if k not in lost]
    with pytest.raises(InputError, match=f"{len(lost)} slice.* missing"):
        read_pet(save(series, tmp_path))


def test_tilted_slices_keep_their_places_and_are_never_squared_up(tmp_path):
    series = [change(each, ImagePositionPatient=[-20, k - 30, 100 + 3 * k]) for k, each in enumerate(pet())]
    scan, _ = read_pet(save(series, tmp_path / "pet"))
    assert scan.to_ras([3, 0, 0]) == pytest.approx([20, 27, 109])
    with pytest.raises(InputError, match="right angles"):
        write_volume(scan, tmp_path / "labels.nii.gz")


def test_slices_missing_from_an_end_are_noted(tmp_path):
    assert "3 of the 4 slices" in read_pet(save(pet(NumberOfSlices=4)[1:], tmp_path))[1].warnings[0]


@pytest.mark.parametrize("rle", [False, True])
@pytest.mark.parametrize("name", ["IM0000", "IM0002"])
def test_a_slice_cut_short_anywhere_is_refused(tmp_path, name, rle):
    series = pet(pattern((4, 16, 16)))
    for dataset in series if rle else []:
        dataset.compress(uid.RLELossless)
    whole = (save(series, tmp_path) / name).read_bytes()
    for length in [0, 100, 131, 132, *range(140, len(whole) - 10, 61)]:
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read_pet(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ImagePositionPatient": [-20, -30, 104.2]}, "unevenly spaced"),
        ({"ImagePositionPatient": [-20, -30, 106]}, "occur more often"),
        ({"ImagePositionPatient": ...}, "position"),
        ({"ImageOrientationPatient": [0, 1, 0, 1, 0, 0]}, "orientation"),
        ({"PixelSpacing": [2, 2]}, "differ in size"),
        ({"RescaleSlope": ...}, "Rescale Slope"),
        ({"Units": "GML"}, "different units"),
        ({"Rows": 65535, "Columns": 65535}, "too large"),
    ],
)
def test_one_odd_slice_is_refused_with_its_cause(tmp_path, changes, cause):
    edit(save(pet(), tmp_path) / "IM0001", **changes)
    with pytest.raises(InputError, match=cause):
        read_pet(tmp_path)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (lambda: [nm(pattern())], "no PET series, only a gamma camera study"),
        (lambda: ct((2, 4, 4)), "no PET series, only CT"),
        (lambda: pet() + pet(AcquisitionTime="110200"), "dynamic or gated, with 2 frames"),
        (lambda: pet(SeriesType=["STATIC", "REPROJECTION"]), "projections"),
        (lambda: pet()[:1], "only one slice"),
        (list, "no DICOM image"),
    ],
)
def test_the_wrong_kind_of_study_is_named(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_pet(save(files(), tmp_path))


def test_reading_reports_progress_and_can_be_cancelled(tmp_path):
    fractions = []
    read_pet(save(pet(), tmp_path), progress=fractions.append)
    assert fractions == sorted(fractions)
    assert len(fractions) >= 8

    def cancel(fraction):
        if fraction > 0.7:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        read_pet(tmp_path, progress=cancel)
