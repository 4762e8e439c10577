"""From headers to SUV. "Row" counts the reports from users in this package's docstring."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from Testing.io import scanner
from Testing.io.scanner import pattern, pet, save, suv_factor
from Testing.volumes import ball, grid
from tracersep.errors import InputError
from tracersep.io.images import write_volume
from tracersep.io.pet import SuvOverrides, describe_pet, read_pet
from tracersep.pet import PetParameters, delineate

HOUR = suv_factor(3600)
MEAN_ACTIVITY_S = 59.937
"""Within a 120 s frame of F-18."""


@pytest.fixture
def read(tmp_path):
    """The factor by which stored values were multiplied, the units and the source."""

    def read(series, **overrides):
        scan, source = read_pet(save(series, tmp_path), SuvOverrides(**overrides))
        factors = scan.array / pattern()
        assert np.ptp(factors, axis=(1, 2)).max() < 1e-5 * factors.max()
        return factors[:, 0, 0], scan.units, source

    return read


def private(series, tag, value, vr="DS"):
    for dataset in series:
        dataset.add_new(tag, vr, value)
    return series


def two_beds(series, lead_s, *, frame_times=True, decay_factors=True, mean_s=MEAN_ACTIVITY_S):
    """The last slices are taken at 11:00 and the first at 11:02, `lead_s` after the time they are corrected to."""
    for dataset, offset_s in zip(series, (120, 120, 0, 0), strict=True):
        dataset.AcquisitionTime = f"110{offset_s // 60}00"
        if frame_times:
            dataset.FrameReferenceTime = round(1000 * (lead_s + offset_s + mean_s))
        if decay_factors:
            dataset.DecayFactor = f"{2 ** ((lead_s + offset_s + MEAN_ACTIVITY_S) / scanner.HALF_LIFE_S):.6f}"
    return series


def test_bq_per_ml_becomes_suv_and_the_values_used_are_shown(read):
    factors, units, source = read(pet())
    assert (factors, units, source.warnings) == (pytest.approx(HOUR), "SUVbw", ())
    assert [source.details[key] for key in ("weight_kg", "dose_mbq", "uptake_min")] == [70, 350, 60]
    assert "Series Time" in source.details["suv_rule"]


@pytest.mark.parametrize("syntax", ["1.2.840.10008.1.2", "1.2.840.10008.1.2.1"])
@pytest.mark.parametrize(("tag", "expected"), [(0x70531000, 0.001), (0x70531009, 0.001 * HOUR)])
def test_row_1_philips_counts_use_their_scale_factor(read, tag, expected, syntax):
    series = private(pet(Units="CNTS"), tag, "0.001")
    for dataset in series:
        dataset.file_meta.TransferSyntaxUID = syntax
    factors, units, source = read(series)
    assert (factors, units) == (pytest.approx(expected), "SUVbw")
    assert "Philips" in source.details["suv_rule"]


@pytest.mark.parametrize(("factor", "owner"), [("0", "Philips PET Private Group"), ("0.001", "Another vendor")])
def test_row_1_counts_stay_counts_without_a_philips_factor(read, factor, owner):
    factors, units, source = read(private(private(pet(Units="CNTS"), 0x70530010, owner, "LO"), 0x70531000, factor))
    assert (factors, units) == (pytest.approx(1), "counts")
    assert "not SUV" in source.warnings[0]


@pytest.mark.parametrize(
    ("given", "ratio"), [({"weight_kg": 35}, 0.5), ({"dose_mbq": 175}, 2), ({"uptake_min": 60 + 109.77}, 2)]
)
@pytest.mark.parametrize("stored", ["GML", "CNTS"])
def test_a_value_given_by_hand_corrects_an_suv_that_the_scanner_made(read, stored, given, ratio):
    series = private(pet(Units=stored), 0x70531000, "1")
    assert read(series, **given)[:2] == (pytest.approx(ratio), "SUVbw")


@pytest.mark.parametrize(
    "drug",
    [
        {"RadiopharmaceuticalStartTime": "233000"},
        {"RadiopharmaceuticalStartTime": ..., "RadiopharmaceuticalStartDateTime": "20310404233000"},
        {"RadiopharmaceuticalStartTime": "233000", "RadiopharmaceuticalStartDateTime": "20310405233000"},
    ],
    ids=["time alone", "date and time", "wrongly dated to the day of the scan"],
)
def test_row_2_decay_runs_across_midnight(read, drug):
    assert read(pet(drug=drug, SeriesTime="003000", AcquisitionTime="003000"))[0] == pytest.approx(HOUR)


def test_row_2_a_long_lived_nuclide_needs_the_date_of_injection(read):
    zirconium = {"RadionuclideHalfLife": 282276}
    dated = zirconium | {"RadiopharmaceuticalStartDateTime": "20310402100000"}
    assert read(pet(drug=dated))[0] == pytest.approx(suv_factor(73 * 3600, 282276))
    assert read(pet(drug=zirconium))[1] == "Bq/mL"


def test_row_3_images_corrected_to_the_injection_are_not_corrected_again(read):
    assert read(pet(DecayCorrection="ADMIN"))[0] == pytest.approx(suv_factor(0))
    assert read(pet(DecayCorrection="ADMIN"), uptake_min=45)[0] == pytest.approx(suv_factor(0))
    timeless = pet(DecayCorrection="ADMIN", drug={"RadiopharmaceuticalStartTime": ..., "RadionuclideHalfLife": ...})
    assert read(timeless)[0] == pytest.approx(suv_factor(0))


def test_uncorrected_images_are_corrected_bed_by_bed(read):
    factors = read(two_beds(pet(DecayCorrection="NONE"), 0, decay_factors=False))[0]
    assert factors == pytest.approx(suv_factor(3600 + MEAN_ACTIVITY_S + np.array([120, 120, 0, 0])), rel=1e-5)


@pytest.mark.parametrize("frame_times", [True, False])
@pytest.mark.parametrize("decay_factors", [True, False])
def test_row_4_a_late_acquisition_is_corrected_to_the_series_time(read, frame_times, decay_factors):
    series = two_beds(pet(SeriesTime="101000"), 3000, frame_times=frame_times, decay_factors=decay_factors)
    assert read(series)[0] == pytest.approx(suv_factor(600))


@pytest.mark.parametrize("series_time", ["111111", "153000", "103000", "000000", ...])
@pytest.mark.parametrize(
    ("vendor", "evidence"),
    [
        ("SIEMENS", {"frame_times": False}),
        ("Philips", {"decay_factors": False}),
        ("GE MEDICAL SYSTEMS", {"decay_factors": False, "mean_s": 0}),
    ],
)
def test_row_4_a_rewritten_series_time_gives_way_to_the_other_evidence(read, series_time, vendor, evidence):
    series = two_beds(pet(SeriesTime=series_time, Manufacturer=vendor), 300, **evidence)
    assert read(series)[0] == pytest.approx(suv_factor(3300), rel=1e-4)


@pytest.mark.parametrize("tag", [0x0009100D, 0x00711022])
def test_row_4_a_vendors_own_reference_time_counts_unless_it_cannot_be(read, tag):
    assert read(private(pet(SeriesTime="153000"), tag, "19990101105000", "DT"))[0] == pytest.approx(suv_factor(3000))
    assert read(private(pet(), tag, "20310405180000", "DT"))[0] == pytest.approx(HOUR)


@pytest.mark.parametrize("tag", [0x0009100D, 0x00711022])
def test_row_4_a_private_time_that_an_anonymiser_left_unshifted_is_not_believed(read, tag):
    assert read(private(two_beds(pet(), 0), tag, "20310405103000", "DT"))[0] == pytest.approx(HOUR)
    assert read(private(two_beds(pet(), 1800), tag, "20310405103000", "DT"))[0] == pytest.approx(suv_factor(1800))
    _, units, source = read(private(pet(), tag, "20310405103000", "DT"))
    assert units == "Bq/mL"
    assert "disagree by 30 min" in source.warnings[0]


def late_window(**changes):
    """Injected as the recording began at 10:00, to which it is corrected, and imaged from 10:50 to 11:10."""
    window = {"SeriesTime": "100000", "AcquisitionTime": "105000", "ActualFrameDuration": 1_200_000}
    return pet(**window | {"FrameReferenceTime": 3_593_686, "DecayFactor": 1.45967} | changes)


@pytest.mark.parametrize(
    ("changes", "given"),
    [
        ({}, {}),
        ({"DecayFactor": ...}, {}),
        ({"SeriesTime": "105000", "DecayCorrectionDateTime": "20310405100000"}, {}),
        ({"SeriesTime": "153000"}, {}),
        ({"NumberOfSlices": 90}, {}),
        ({}, {"uptake_min": 50}),
        ({"drug": {"RadiopharmaceuticalStartTime": ...}}, {"uptake_min": 50}),
    ],
)
def test_a_late_window_is_corrected_to_the_start_of_its_recording(read, changes, given):
    factors, _, source = read(late_window(**changes), **given)
    assert (factors, source.details["uptake_min"]) == (pytest.approx(suv_factor(0), rel=1e-3), pytest.approx(50))


def test_a_typed_uptake_time_runs_to_the_first_bed_though_that_was_cropped_away(read):
    slab = two_beds(pet(SeriesTime="105000", NumberOfSlices=267), 600)
    assert read(slab, uptake_min=50)[0] == pytest.approx(suv_factor(3000))


@pytest.mark.parametrize(
    ("day", "clock", "injected"),
    [
        ("00010101", "000000.00", "140000"),
        ("00010101", "000000", "230000"),
        (..., "000000", "230000"),
        ("20310406", "000000", "140000"),
        ("19000101", "235959", "140000"),
    ],
)
def test_blanked_scan_times_give_no_suv_until_the_uptake_time_is_typed(read, day, clock, injected):
    drug = {"RadiopharmaceuticalStartTime": injected, "RadiopharmaceuticalStartDateTime": f"20310405{injected}"}
    series = pet(drug=drug, SeriesDate=day, AcquisitionDate=day, SeriesTime=clock, AcquisitionTime=clock)
    _, units, source = read(series)
    assert units == "Bq/mL"
    assert "for want of the uptake time" in source.warnings[0]
    assert read(series, uptake_min=60)[0] == pytest.approx(HOUR)


def test_an_injection_at_midnight_counts_only_if_the_scan_follows_soon(read):
    blank = {"RadiopharmaceuticalStartTime": "000000"}
    assert read(pet(drug=blank, SeriesTime="010000", AcquisitionTime="010000"))[0] == pytest.approx(HOUR)
    assert read(pet(drug=blank, SeriesTime="083000", AcquisitionTime="083000"))[1] == "Bq/mL"


def test_fdg_implies_its_nuclide(read):
    assert read(pet(drug={"RadionuclideHalfLife": ...}))[0] == pytest.approx(HOUR)


def test_the_earliest_acquisition_is_the_last_resort(read):
    factors, _, source = read(pet(SeriesTime="111111"))
    assert factors == pytest.approx(HOUR)
    assert "earliest Acquisition Time" in source.warnings[0]


@pytest.mark.parametrize(
    "drug",
    [
        {"RadiopharmaceuticalStartDateTime": "20310405100000.00"},
        {"RadiopharmaceuticalStartDateTime": "20310405090000+0000"},
        {"RadiopharmaceuticalStartDateTime": "19880101100000"},
        {"RadiopharmaceuticalStartTime": "10:00:00"},
        {"RadiopharmaceuticalStartTime": "1000", "RadionuclideTotalDose": 350},
        {
            "RadiopharmaceuticalStartTime": "100000",
            "RadionuclideHalfLife": ...,
            "RadionuclideCodeSequence": scanner.code("C-111A1", "SRT", "^18^Fluorine"),
        },
    ],
)
def test_row_5_every_way_of_stating_the_injection_gives_one_suv(read, drug):
    series = pet(drug={"RadiopharmaceuticalStartTime": ...} | drug, TimezoneOffsetFromUTC="+0100")
    assert read(series)[0] == pytest.approx(HOUR)


@pytest.mark.parametrize(
    ("changes", "missing", "remedy"),
    [
        ({"PatientWeight": None}, "weight", {"weight_kg": 70}),
        ({"PatientWeight": ...}, "weight", {"weight_kg": 70}),
        ({"PatientWeight": 0}, "weight", {"weight_kg": 70}),
        ({"PatientWeight": 1.75}, "weight", {"weight_kg": 70}),
        ({"drug": {"RadionuclideTotalDose": 0}}, "dose", {"dose_mbq": 350}),
        ({"drug": {"RadionuclideTotalDose": 9.46}}, "dose", {"dose_mbq": 350}),
        ({"drug": {"RadiopharmaceuticalStartTime": None}}, "uptake time", {"uptake_min": 60}),
        ({"drug": {"RadiopharmaceuticalStartTime": "113000"}}, "uptake time", {"uptake_min": 60}),
        ({"drug": {"RadiopharmaceuticalStartTime": "110000"}}, "uptake time", {"uptake_min": 60}),
        ({"drug": {"RadiopharmaceuticalStartTime": "105900"}}, "uptake time", {"uptake_min": 60}),
        ({"drug": {"RadiopharmaceuticalStartTime": "000000"}}, "uptake time", {"uptake_min": 60}),
        ({"drug": {"RadiopharmaceuticalStartDateTime": "20310405093000"}}, "uptake time", {"uptake_min": 60}),
        ({"SeriesTime": "111111", "AcquisitionTime": "111111"}, "uptake time", {"uptake_min": 60}),
        ({"SeriesTime": "103000", "FrameReferenceTime": 60_000}, "uptake time", {"uptake_min": 60}),
        ({"DecayCorrection": ...}, "uptake time", {"uptake_min": 60}),
        ({"drug": {"RadionuclideHalfLife": ..., "Radiopharmaceutical": ...}}, "nuclide", {"nuclide": "18F"}),
    ],
)
def test_row_6_an_unsettled_suv_stays_in_bq_per_ml_until_the_value_is_typed(read, changes, missing, remedy):
    factors, units, source = read(pet(**changes))
    assert (factors, units) == (pytest.approx(1), "Bq/mL")
    assert f"for want of the {missing}" in source.warnings[0]

    factors, units, source = read(pet(**changes), **remedy)
    assert (factors, units, source.details["entered_by_hand"]) == (pytest.approx(HOUR), "SUVbw", missing)


def test_a_weight_in_grams_is_recognised(read):
    assert read(pet(PatientWeight=70_000))[0] == pytest.approx(HOUR)


@pytest.mark.parametrize(
    "given",
    [{"weight_kg": 0}, {"weight_kg": np.nan}, {"dose_mbq": 350e6}, {"height_cm": 1.75}, {"units": "x"}, {"sex": "x"}],
)
def test_impossible_values_given_by_hand_are_refused(given):
    with pytest.raises(InputError):
        SuvOverrides(**given)


def test_row_7_one_scan_reads_alike_as_bq_per_ml_as_suv_and_as_nifti(tmp_path):
    activity, _ = read_pet(save(pet(), tmp_path / "activity"))
    suv, _ = read_pet(save(pet(Units="GML", RescaleSlope=f"{HOUR:.9f}"), tmp_path / "suv"))
    assert suv.array == pytest.approx(activity.array, rel=1e-5)

    write_volume(activity.like(pattern()), tmp_path / "pet.nii.gz")
    plain, source = read_pet(tmp_path / "pet.nii.gz")
    assert plain.units == "unknown"
    assert "not SUV" in source.warnings[0]
    assert read_pet(tmp_path / "pet.nii.gz", SuvOverrides(units="suv"))[0].units == "SUVbw"
    by_hand = SuvOverrides(units="Bq/mL", weight_kg=70, dose_mbq=350, uptake_min=60, nuclide="F-18")
    converted, _ = read_pet(tmp_path / "pet.nii.gz", by_hand)
    assert (converted.array, converted.units) == (pytest.approx(activity.array, rel=1e-5), "SUVbw")


def test_row_7_the_outline_is_the_same_in_any_units_and_suv_thresholds_need_suv(tmp_path):
    space = grid((20, 24, 24), (3, 4, 5))
    pixels = np.int16(gaussian_filter(2000.0 + 20_000 * ball(space, 15).array, 0.8))
    write_volume(space.like(pixels), tmp_path / "pet.nii")
    paths = [
        save(pet(pixels), tmp_path / "suv"),
        save(pet(pixels, PatientWeight=...), tmp_path / "bq"),
        tmp_path / "pet.nii",
    ]
    scans = [read_pet(path)[0] for path in paths]
    assert [scan.units for scan in scans] == ["SUVbw", "Bq/mL", "unknown"]
    first, *others = (delineate(scan, points=[scan.to_ras([10, 12, 12])]).labels(scan) for scan in scans)
    assert first.any()
    assert all(np.array_equal(first, other) for other in others)
    for scan in scans[1:]:
        with pytest.raises(InputError, match="SUV"):
            delineate(scan, PetParameters(method="suv2.5"), points=[scan.to_ras([10, 12, 12])])


def test_units_given_against_the_header_are_flagged(read):
    factors, units, source = read(pet(), units="SUVbw")
    assert (factors, units) == (pytest.approx(1), "SUVbw")
    assert "the header says Bq/mL" in source.warnings[0]


def test_a_series_without_attenuation_correction_gets_no_suv(read):
    factors, units, source = read(pet(CorrectedImage=["DECY"]))
    assert (factors, units) == (pytest.approx(1), "unknown")
    assert "not attenuation corrected" in source.warnings[0]


@pytest.mark.parametrize(("sex", "lean_kg"), [("M", 55.857), ("F", 45.198)])
def test_sul_follows_janmahasatian(read, sex, lean_kg):
    assert read(pet(PatientSex=sex), sul=True)[:2] == (pytest.approx(HOUR * lean_kg / 70, rel=1e-4), "SUL")


def test_sul_without_a_height_stays_suv_and_says_so(read):
    _, units, source = read(pet(PatientSize=...), sul=True)
    assert units == "SUVbw"
    assert "height" in source.warnings[0]


def test_sul_is_not_made_with_a_height_in_inches(read):
    _, units, source = read(pet(), sul=True, height_cm=69)
    assert units == "SUVbw"
    assert "does not go with the weight" in source.warnings[0]


def test_the_factor_is_found_from_a_list_of_files_without_their_pixels(tmp_path, monkeypatch):
    monkeypatch.delattr("tracersep.io.dicom.pet.stored_pixels")
    conversion, source = describe_pet([str(file) for file in save(pet(), tmp_path).iterdir()])
    assert (conversion.factors, len(source.dicom_files)) == (pytest.approx([HOUR] * 4), 4)
