"""An SUV that the header or the image contradicts is not given."""

from functools import cache

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, distance_transform_edt, gaussian_filter

from Testing.io.scanner import pet, save, suv_factor
from tracersep.errors import InputError
from tracersep.io.images import read_volume, write_volume
from tracersep.io.pet import SuvOverrides, read_pet
from tracersep.io.suv import plain_conversion
from tracersep.volume import Volume

RIGHT = {"units": "Bq/mL", "weight_kg": 70, "dose_mbq": 350, "uptake_min": 60, "nuclide": "F-18"}
SPACING_MM = (50.0, 10.0, 10.0)
SLIPS = [
    {"dose_mbq": 350 / 37},
    {"dose_mbq": 0.35},
    {"dose_mbq": 3500},
    {"weight_kg": 154},
    {"weight_kg": 7},
    {"uptake_min": 3600},
    {"uptake_min": 1},
    {"units": "kBq/mL"},
    {"units": "SUVbw"},
]


@cache
def trunk():
    """SUV of a 70 kg patient's trunk, 34 x 24 x 80 cm, with fat, lungs, a liver and a tumour of SUV 8."""
    z, y, x = np.ix_(np.arange(16) * 50, np.arange(-300, 300, 10), np.arange(-300, 300, 10))
    radius = np.hypot(x / 170, y / 120) + 0 * z
    suv = np.select([radius < 0.85, radius < 1], [0.9, 0.4])
    suv[(radius < 0.75) & (abs(x) > 40) & (z > 500)] = 0.3
    suv[(radius < 0.7) & (x < 0) & (abs(z - 420) < 80)] = 2.2
    suv[12, 29:32, 21:24] = 8
    return suv


def in_bq(suv, spacing_mm=SPACING_MM, weight_kg=70, dose_mbq=350):
    return Volume(suv / suv_factor(3600) * 70 / weight_kg * dose_mbq / 350, np.diag([*spacing_mm[::-1], 1]))


def as_dicom(suv, folder, spacing_mm=SPACING_MM, **changes):
    pixels = np.rint(suv * 1000).astype(np.int16)
    slope = {"RescaleSlope": f"{0.001 / suv_factor(3600):.6g}"}
    return save(pet(pixels, place={"spacing": spacing_mm}, **slope | changes), folder)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trunk")
    write_volume(in_bq(trunk()), folder / "pet.nii")
    return {"dicom": as_dicom(trunk(), folder / "pet"), "nifti": folder / "pet.nii"}


@pytest.mark.parametrize("kind", ["dicom", "nifti"])
@pytest.mark.parametrize("slip", SLIPS, ids=str)
def test_a_value_typed_in_another_unit_is_refused(files, kind, slip):
    with pytest.raises(InputError, match=r"Give|give|Check"):
        read_pet(files[kind], SuvOverrides(**RIGHT | slip))


@pytest.mark.parametrize("kind", ["dicom", "nifti"])
@pytest.mark.parametrize(
    ("correction", "ratio"), [({}, 1), ({"weight_kg": 84}, 1.2), ({"dose_mbq": 280}, 1.25), ({"uptake_min": 90}, 1.209)]
)
def test_an_ordinary_correction_is_taken(files, kind, correction, ratio):
    scan, source = read_pet(files[kind], SuvOverrides(**RIGHT | correction))
    assert (scan.array.max(), scan.units, source.warnings) == (pytest.approx(8 * ratio, rel=1e-3), "SUVbw", ())


@pytest.mark.parametrize(("slip", "unit"), [({"weight_kg": 154}, "pounds"), ({"dose_mbq": 9.5}, "mCi")])
def test_the_header_names_the_unit_even_in_a_crop(tmp_path, slip, unit):
    with pytest.raises(InputError, match=f"seems to be in {unit}"):
        read_pet(save(pet(), tmp_path), SuvOverrides(**slip))


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"PatientWeight": 154}, {"weight_kg": 70}),
        ({"PatientWeight": 31.75}, {"weight_kg": 70}),
        ({"drug": {"RadionuclideTotalDose": 9.46e6}}, {"dose_mbq": 350}),
        ({"drug": {"RadionuclideTotalDose": 350e6 * 37}}, {"dose_mbq": 350}),
        ({"drug": {"RadiopharmaceuticalStartTime": "040000"}}, {"uptake_min": 60}),
    ],
)
def test_a_header_that_the_image_contradicts_gives_no_suv_until_it_is_corrected(tmp_path, changes, remedy):
    scan, source = read_pet(as_dicom(trunk(), tmp_path, **changes))
    assert (scan.units, scan.array.max()) == ("Bq/mL", pytest.approx(8 / suv_factor(3600), rel=1e-3))
    assert "the header cannot be right" in source.warnings[0]
    assert read_pet(tmp_path, SuvOverrides(**remedy))[0].array.max() == pytest.approx(8, rel=1e-3)


def test_an_suv_that_the_scanner_made_with_millicuries_is_withheld_and_can_be_mended(tmp_path):
    as_dicom(trunk(), tmp_path, Units="GML", RescaleSlope=0.037, drug={"RadionuclideTotalDose": 350e6 / 37})
    assert read_pet(tmp_path)[0].units == "unknown"
    assert read_pet(tmp_path, SuvOverrides(dose_mbq=350))[0].array.max() == pytest.approx(8, rel=1e-3)


def rod(shape, radius, suv):
    _, y, x = np.indices(shape) - np.reshape(shape, (3, 1, 1, 1)) / 2
    return suv * (np.hypot(y, x) < radius)


@pytest.mark.parametrize(
    ("suv", "spacing_mm", "weight_kg", "dose_mbq"),
    [
        (rod((40, 24, 24), 10, 1.0), (2, 1, 1), 0.025, 8),
        (rod((20, 32, 32), 10, 11.1), (10, 10, 10), 70, 20),
        (rod((20, 32, 32), 10, 1.0), (10, 10, 10), 6.3, 20),
        (rod((20, 24, 24), 6, 0.4), (45, 10, 10), 120, 400),
        (rod((12, 24, 24), 7, 9.0), (10, 10, 10), 70, 200),
        (0.8 + rod((8, 24, 24), 4, 30.0), (10, 10, 10), 70, 350),
        (trunk(), SPACING_MM, 70, 25),
        (trunk()[:, :, :30], SPACING_MM, 70, 350),
        (np.where(trunk() > 2, 4, 0.05) * trunk(), SPACING_MM, 70, 150),
        (trunk(), (30, 6, 6), 15, 80),
    ],
    ids=["mouse", "phantom as 70 kg", "phantom", "leg", "brain", "hot crop", "low dose", "half", "hot organs", "child"],
)
def test_unusual_subjects_keep_their_suv(suv, spacing_mm, weight_kg, dose_mbq):
    image = in_bq(suv, spacing_mm, weight_kg, dose_mbq)
    conversion = plain_conversion(SuvOverrides(**RIGHT | {"weight_kg": weight_kg, "dose_mbq": dose_mbq}), image)
    assert (conversion.units, conversion.warnings) == ("SUVbw", ())
    assert image.array.max() * conversion.factors == pytest.approx(suv.max(), rel=1e-3)


@pytest.mark.parametrize(("weight", "units"), [(0.025, "SUVbw"), (25, "Bq/mL")])
def test_a_mouse_gets_its_suv_unless_its_grams_stand_for_kilograms(tmp_path, weight, units):
    mouse = {"PatientWeight": weight, "drug": {"RadionuclideTotalDose": 8e6}, "RescaleSlope": 219.1}
    scan, _ = read_pet(as_dicom(rod((20, 32, 32), 12, 1.0), tmp_path, (4, 0.8, 0.8), **mouse))
    assert (scan.units, scan.array.max()) == (units, pytest.approx(1 if units == "SUVbw" else 219_100, rel=1e-3))


def test_real_crops_keep_their_suv_and_refuse_millicuries(public_data):
    for path in sorted(public_data.glob("contoured/*/pet.nii.gz")):
        scan = read_volume(path)
        image = scan.like(scan.array / suv_factor(3600))
        assert plain_conversion(SuvOverrides(**RIGHT), image).units == "SUVbw"
        with pytest.raises(InputError, match="mCi"):
            plain_conversion(SuvOverrides(**RIGHT | {"dose_mbq": 9.46}), image)


@pytest.mark.parametrize(("organs", "muscle"), [(1, 1), (1.5, 0.6), (2, 0.2), (2, 0.07)])
def test_a_real_patient_keeps_the_suv_with_a_tracer_that_leaves_muscle_dark(unzipped, organs, muscle):
    scan, _ = read_pet(unzipped("sts_001-whole-body-dicom.zip"))
    image = scan.like(scan.array * np.where(scan.array > 1.3, organs, muscle) / suv_factor(3600))
    for view in (image, image.crop((slice(0, None), slice(22, 106), slice(22, 106)))):
        assert plain_conversion(SuvOverrides(**RIGHT), view).units == "SUVbw"


def uncorrected(scatter):
    """The trunk, dimmed with depth, under a broad haze of scatter."""
    depth_mm = np.array([distance_transform_edt(each > 0, SPACING_MM[1:]) for each in trunk()])
    suv = np.where(trunk() > 0, 0.9, 0) * np.exp(-depth_mm / (120 if scatter else 40))
    return suv + scatter * gaussian_filter(suv, (0, 7, 7))


@pytest.mark.parametrize("scatter", [0, 0.5])
@pytest.mark.parametrize("given", [{}, RIGHT, {"units": "SUVbw"}], ids=["header", "Bq/mL", "SUV"])
def test_an_uncorrected_image_gets_no_suv_whatever_is_claimed(tmp_path, scatter, given):
    scan, source = read_pet(as_dicom(uncorrected(scatter), tmp_path), SuvOverrides(**given))
    assert scan.units == "unknown"
    assert "uncorrected for attenuation" in source.warnings[-1]


def test_an_uncorrected_belly_gets_no_suv_though_its_liver_outshines_the_skin():
    belly = uncorrected(0.5)[:5] + 0.45 * binary_erosion(trunk()[0] > 0, iterations=4)
    assert plain_conversion(SuvOverrides(units="SUVbw"), Volume(belly, in_bq(belly).ijk_to_ras)).units == "unknown"


def test_a_crop_cannot_show_pounds_so_a_rare_weight_is_queried():
    crop = in_bq(trunk()[10:14, 24:36, 18:30])
    assert plain_conversion(SuvOverrides(**RIGHT), crop).warnings == ()
    (warning,) = plain_conversion(SuvOverrides(**RIGHT | {"weight_kg": 154}), crop).warnings
    assert "pounds, give 69.9" in warning


def test_a_ct_is_not_read_as_a_pet_but_a_noisy_pet_is(tmp_path):
    scan = in_bq(trunk())
    write_volume(scan.like(np.where(trunk() > 0, 40.0, -1000.0)), tmp_path / "ct.nii")
    with pytest.raises(InputError, match="is a CT"):
        read_pet(tmp_path / "ct.nii")
    write_volume(scan.like(scan.array + np.random.default_rng(0).normal(0, 900, trunk().shape)), tmp_path / "pet.nii")
    assert read_pet(tmp_path / "pet.nii")[0].array.min() < -1000


def test_a_corrected_chest_with_its_pale_lungs_is_not_taken_for_uncorrected(tmp_path):
    assert read_pet(as_dicom(trunk()[11:], tmp_path))[0].units == "SUVbw"


@pytest.mark.parametrize("description", ["PET NAC", "WB_NoAC", "[WB_NAC] Body", "PET uncorrected", "non-attenuated"])
def test_a_series_described_as_uncorrected_gets_no_suv_and_gives_way_to_the_other(tmp_path, description):
    save(pet(Units="PROPCNTS", SeriesDescription=description), tmp_path / "first")
    scan, source = read_pet(tmp_path, SuvOverrides(units="Bq/mL"))
    assert scan.units == "unknown"
    assert "not attenuation corrected" in source.warnings[0]
    save(pet(number=2, SeriesDescription="Restaging after NAC"), tmp_path / "second")
    assert read_pet(tmp_path)[0].units == "SUVbw"
