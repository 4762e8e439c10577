"""The CT beside a PET: choosing it, placing it, and doing without it."""

import numpy as np
import pytest
from pydicom import uid

from Testing.io.scanner import change, edit, enhanced, item, pattern, pet, save, slices
from tracersep.errors import InputError
from tracersep.io.ct import read_ct, read_pet_ct
from tracersep.io.images import write_volume
from tracersep.io.pet import read_pet
from tracersep.volume import Volume

BONE_RAS = (2.5, 16.5, 113)


def ct_series(number=7, count=20, step_mm=2.0, first_mm=96, **changes):
    """Water with padding at one side, and a block of bone round `BONE_RAS`."""
    z, y, x = np.ix_(first_mm + step_mm * np.arange(count), np.arange(36) - 36, np.arange(48) - 24)
    bone = (abs(x + BONE_RAS[0]) < 6) & (abs(y + BONE_RAS[1]) < 6) & (abs(z - BONE_RAS[2]) < 6)
    stored = np.int16(np.where(x < -18, -2000, 1024 + 1000 * bone))
    series = slices(uid.CTImageStorage, "CT", stored, (step_mm, 1, 1), origin=(-24, -36, first_mm), number=number)
    return [change(each, **{"RescaleIntercept": -1024} | changes) for each in series]


def assert_is_the_ct(volume):
    bone = volume.array.clip(0)
    centre = np.average(np.argwhere(bone), axis=0, weights=bone[bone > 0])
    assert (volume.units, volume.array.min(), volume.array.max()) == ("HU", -1024, 1000)
    assert volume.to_ras(centre) == pytest.approx(BONE_RAS, abs=0.6)
    assert volume.spacing_mm == pytest.approx([2.5] * 3, abs=0.6)


@pytest.fixture
def export(tmp_path):
    save(pet(pattern((10, 6, 8))), tmp_path / "pet")
    return tmp_path


def test_of_an_exports_cts_the_one_that_covers_the_pet_is_read(export):
    scout = ct_series(count=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], PixelSpacing=[2, 2])
    rivals = [
        ct_series(1, count=4, step_mm=3),
        ct_series(2, step_mm=3, FrameOfReferenceUID="1.2.3"),
        ct_series(3, step_mm=3, ImageType=["DERIVED", "SECONDARY"]),
        ct_series(4, count=80, step_mm=0.5),
        ct_series(5, step_mm=3)[::3] + ct_series(5, step_mm=3)[1:2],
    ]
    save([*scout, *ct_series(), *(each for series in rivals for each in series)], export / "ct")
    _, source, (volume, ct_source) = read_pet_ct(export)
    assert_is_the_ct(volume)
    assert (ct_source.details["series_number"], len(ct_source.dicom_files), source.warnings) == (7, 20, ())


def test_thin_slices_and_those_far_from_the_pet_are_not_read(export):
    save(ct_series(count=130, step_mm=1, first_mm=96.5), export / "ct")
    volume = read_pet_ct(export)[2][0]
    assert_is_the_ct(volume)
    assert volume.array.shape == (32, 18, 24)


def test_an_export_without_a_ct_has_none(export):
    save(ct_series(count=2, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), export / "scout")
    _, source, found = read_pet_ct(export)
    assert (found, source.warnings) == (None, ())


@pytest.mark.parametrize(
    "fault",
    [
        lambda files: files[5].unlink(),
        lambda files: files[5].write_bytes(b""),
        lambda files: files[0].write_bytes(files[0].read_bytes()[:-500]),
        lambda files: files[0].write_bytes(files[0].read_bytes()[:900]),
        lambda files: [edit(each, ImagePositionPatient=[-24, k - 36, 96 + 2 * k]) for k, each in enumerate(files)],
        lambda files: [edit(each, FrameOfReferenceUID="1.2.3") for each in files],
        lambda files: [edit(each, PatientID="2") for each in files],
        lambda files: [edit(each, ImagePositionPatient=[0, 0, 900 + 2 * k]) for k, each in enumerate(files)],
    ],
    ids=["gap", "empty", "cut pixels", "cut header", "tilted", "another frame", "another patient", "elsewhere"],
)
def test_a_ct_that_cannot_be_used_does_not_stop_the_pet(export, fault):
    fault(sorted(save(ct_series(), export / "ct").iterdir()))
    scan, source, found = read_pet_ct(export)
    assert (scan.units, found) == ("SUVbw", None)
    assert "CT was not used" in source.warnings[-1]


def test_a_given_ct_reads_alike_as_slices_as_one_enhanced_file_and_as_nifti(export):
    series = ct_series(ActualFrameDuration=1)
    whole = change(enhanced(series), SOPClassUID=uid.EnhancedCTImageStorage, Modality="CT")
    for frame in whole.PerFrameFunctionalGroupsSequence:
        frame.PixelValueTransformationSequence = [item(RescaleSlope=1, RescaleIntercept=-1024)]
    ijk_to_ras = np.array([[-1, 0, 0, 24], [0, -1, 0, 36], [0, 0, 2, 96], [0, 0, 0, 1.0]])
    write_volume(Volume(np.array([each.pixel_array for each in series]) - 1024, ijk_to_ras), export / "ct.nii.gz")
    for path in (save(series, export / "ct"), save(whole, export / "enhanced"), export / "ct.nii.gz"):
        assert_is_the_ct(read_ct(path, *read_pet(export / "pet"))[0])


@pytest.mark.parametrize(
    ("changes", "cause"), [({"FrameOfReferenceUID": "1.2.3"}, "frame of reference"), ({"PatientID": "2"}, "patient")]
)
def test_a_given_ct_that_belongs_elsewhere_is_refused_unless_allowed(export, changes, cause):
    path, scan = save(ct_series(**changes), export / "ct"), read_pet(export / "pet")
    with pytest.raises(InputError, match=f"another {cause}"):
        read_ct(path, *scan)
    assert_is_the_ct(read_ct(path, *scan, allow_mismatch=True)[0])


def test_a_pet_given_as_the_ct_is_refused(export):
    scan, source = read_pet(export / "pet")
    write_volume(scan, export / "pet.nii")
    for path, cause in (("pet", "no CT volume, only PET"), ("pet.nii", "not Hounsfield units")):
        with pytest.raises(InputError, match=cause):
            read_ct(export / path, scan, source)
