"""Each export, read back by an independent reader and checked against the standard."""

import json
from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pydicom import dcmread
from rt_utils import RTStructBuilder
from scipy.spatial.transform import Rotation

from Testing.io import scanner
from Testing.io.scanner import change, ct, enhanced, nm, pattern, pet, save
from Testing.volumes import ball
from tracersep.contour import Contour, resample_mask, trimmed
from tracersep.errors import InputError
from tracersep.io.contours import read_contours
from tracersep.io.dicom_export import Segment, write_dicom_pdf, write_dicom_segments
from tracersep.io.dynamic import read_dynamic
from tracersep.io.images import read_volume, write_volume
from tracersep.io.pet import read_pet
from tracersep.pet.measures import measure

SHAPE = (10, 16, 16)
CENTRE = (-20, -2, 112)
KINDS = {"segmentation.dcm": "Segmentation", "rtstruct.dcm": "RTStructureSet", "measurements.dcm": "ComprehensiveSR"}


def export(folder, segments, source, **options):
    return write_dicom_segments(folder, segments, source, **{"units": "SUVbw", "method": "tnnmu"} | options)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """A tumour with a necrotic core and a one-voxel tip, and an edited node that overlaps it."""
    scan, source = read_pet(save(pet(pattern(SHAPE), place={"spacing": (3, 4, 4)}), tmp_path_factory.mktemp("pet")))
    tumour = ball(scan, 14, CENTRE).array & ~ball(scan, 6, CENTRE).array
    tumour[9, 8, 8] = True
    masks = [scan.like(tumour), ball(scan, 8, (-30, -8, 112))]
    segments = [
        Segment(Contour("Läsion 肺", trimmed(masks[0])), measure(scan, masks[0]), tag="primary"),
        Segment(Contour("Node", masks[1]), measure(scan, masks[1]), edited=True, tag="node"),
    ]
    folder = tmp_path_factory.mktemp("export")
    export(folder, segments, source)
    return folder, scan, source, segments


@pytest.mark.parametrize("name", KINDS)
def test_each_export_conforms(case, dicom_errors, name):
    assert dicom_errors(case[0] / name, KINDS[name]) == []


@pytest.mark.parametrize("name", KINDS)
def test_row_15_each_export_cites_the_original_study_and_slices(case, name):
    folder, _, source, _ = case
    written, originals = dcmread(folder / name), [dcmread(file) for file in source.dicom_files]
    for key in ("PatientName", "PatientID", "StudyInstanceUID", "AccessionNumber"):
        assert written[key].value == originals[0][key].value
    assert written.SeriesInstanceUID != originals[0].SeriesInstanceUID
    uids = {element.value for element in written.iterall() if element.VR == "UI"}
    assert {originals[0].SeriesInstanceUID, *(each.SOPInstanceUID for each in originals)} <= uids
    assert name == "measurements.dcm" or written.FrameOfReferenceUID == scanner.FRAME_OF_REFERENCE


def test_row_15_each_polygon_and_frame_cites_the_slice_that_it_lies_in(case):
    folder, _, source, _ = case
    heights = {each.SOPInstanceUID: each.ImagePositionPatient[2] for each in map(dcmread, source.dicom_files)}
    for roi in dcmread(folder / "rtstruct.dcm").ROIContourSequence:
        for polygon in roi.ContourSequence:
            assert polygon.ContourData[2] == heights[polygon.ContourImageSequence[0].ReferencedSOPInstanceUID]
    for frame in dcmread(folder / "segmentation.dcm").PerFrameFunctionalGroupsSequence:
        cited = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        assert frame.PlanePositionSequence[0].ImagePositionPatient[2] == heights[cited]


def test_row_15_a_nifti_says_that_it_needs_the_dicom_series(case, tmp_path):
    write_volume(case[1], tmp_path / "pet.nii")
    with pytest.raises(InputError, match="needs the original DICOM series"):
        export(tmp_path, case[3], read_pet(tmp_path / "pet.nii")[1])
    assert [path.name for path in tmp_path.iterdir()] == ["pet.nii"]


def test_exports_are_marked_automatic_or_edited_and_unapproved(case):
    segmentation, structures, report = (dcmread(case[0] / name) for name in KINDS)
    marks = ["AUTOMATIC", "SEMIAUTOMATIC"]
    assert [each.SegmentAlgorithmType for each in segmentation.SegmentSequence] == marks
    assert [each.ROIGenerationAlgorithm for each in structures.StructureSetROISequence] == marks
    assert segmentation.SegmentSequence[0].SegmentLabel == structures.StructureSetROISequence[0].ROIName == "Läsion 肺"
    assert (segmentation.ContentLabel, structures.ApprovalStatus) == ("UNAPPROVED",) * 2
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")


def test_an_outline_that_a_person_chose_is_semiautomatic(case, tmp_path):
    segmentation, structures, _ = map(dcmread, export(tmp_path, [replace(case[3][0], prompted=True)], case[2]))
    assert segmentation.SegmentSequence[0].SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert structures.StructureSetROISequence[0].ROIGenerationAlgorithm == "SEMIAUTOMATIC"


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize(
    "stated", [{"SliceThickness": 1}, {"SpacingBetweenSlices": -3}, {"SpacingBetweenSlices": 7}], ids=str
)
def test_a_lesion_in_one_slice_keeps_its_volume_whatever_the_source_states(tmp_path, stated, multi_frame):
    series = pet(**stated)
    for number, dataset in enumerate(series):
        dataset.ImageOrientationPatient[1] = f"{1e-6 * number:f}"
    if multi_frame:
        series = [enhanced(series)]
        change(series[0].SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0], **stated)
    scan, source = read_pet(save(series, tmp_path / "pet"))
    mask = np.zeros(scan.array.shape, bool)
    mask[2, 1:3, 1:6] = True
    paths = export(tmp_path, [Segment(Contour("Lesion", scan.like(mask)))], source)
    measures = dcmread(paths[0]).SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    assert (measures.SliceThickness, measures.SpacingBetweenSlices) == (3, 3)
    for path in paths:
        (back,) = read_contours(path, scan, source)
        assert back.mask.array.sum() * back.mask.voxel_ml == pytest.approx(10 * 0.06)


def test_the_report_holds_the_volume_and_mean_that_its_tlg_is_made_of(tmp_path, dicom_errors):
    pixels = np.full((14, 14, 14), 8000, np.int16)
    pixels[5:9, 5:9, 5:9] = 400
    scan, source = read_pet(save(pet(pixels, Units="GML", RescaleSlope=0.001), tmp_path / "pet"))
    mask = scan.like(np.pad(np.ones((12, 12, 12), bool), 1))
    path = export(tmp_path, [Segment(Contour("Necrotic", mask), measure(scan, mask))], source)[2]
    (group,) = hd.sr.srread(path).content.get_volumetric_roi_measurement_groups()
    values = {
        ((each.derivation or each.name).meaning, each.method and each.method.meaning): each.value
        for each in group.get_measurements()
    }
    rim_ml = (12**3 - 4**3) * 0.06
    assert values["Metabolic Volume", None] == pytest.approx(rim_ml)
    assert values["Mean", "Metabolic Volume"] == pytest.approx(8)
    assert values["Total Lesion Glycolysis", None] == pytest.approx(8 * rim_ml)
    assert dicom_errors(path, "ComprehensiveSR") == []


def test_dcmqi_reads_the_same_masks_from_the_seg(case, dcmqi, tmp_path):
    folder, scan, _, segments = case
    dcmqi("segimage2itkimage", "--inputDICOM", folder / "segmentation.dcm", "--outputDirectory", tmp_path)
    for path, segment in zip(sorted(tmp_path.glob("*.nrrd")), segments, strict=True):
        assert np.array_equal(resample_mask(read_volume(path), scan), resample_mask(segment.contour.mask, scan))


def test_dcmqi_reads_the_same_measures_from_the_report(case, dcmqi, tmp_path):
    dcmqi("tid1500reader", "--inputDICOM", case[0] / "measurements.dcm", "--outputMetadata", tmp_path / "read.json")
    groups = json.loads((tmp_path / "read.json").read_text(encoding="utf-8"))["Measurements"]
    for group, segment in zip(groups, case[3], strict=True):
        read = {
            each.get("derivationModifier", each["quantity"])["CodeMeaning"]: (
                float(each["value"]),
                each["units"]["CodeValue"],
            )
            for each in group["measurementItems"]
        }
        assert read["Volume"] == (pytest.approx(segment.measures.volume_ml, rel=1e-5), "ml")
        assert read["Maximum"] == (pytest.approx(segment.measures.max, rel=1e-5), "g/ml{SUVbw}")
        assert read["Total Lesion Glycolysis"] == (pytest.approx(segment.measures.tlg, rel=1e-5), "g")


def test_a_report_in_unknown_units_claims_no_suv(case, tmp_path):
    export(tmp_path, case[3], case[2], units="unknown")
    assert b"SUV" not in (tmp_path / "measurements.dcm").read_bytes()


def test_row_16_rt_utils_reads_the_same_masks_with_hole_and_tip(case):
    folder, scan, source, segments = case
    structures = RTStructBuilder.create_from(str(source.path), str(folder / "rtstruct.dcm"))
    for segment in segments:
        read = structures.get_roi_mask_by_name(segment.contour.name).transpose(2, 0, 1)
        assert np.array_equal(read, resample_mask(segment.contour.mask, scan))


@settings(max_examples=15)
@given(
    masks=arrays(bool, (2, 4, 5, 7), fill=st.nothing()),
    empty=st.sets(st.integers(0, 3), max_size=3),
    angles=st.sampled_from([(0, 0, 0), (180, 0, 0), (90, 0, 90), (20, -35, 10)]),
    multi_frame=st.booleans(),
)
def test_row_16_any_mask_survives_the_round_trip(tmp_path_factory, masks, empty, angles, multi_frame):
    masks[:, :, 0, 0] = True
    masks[:, list(empty)] = False
    along, down, _ = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    series = pet(pattern((4, 5, 7)), place={"cosines": (*along, *down)})
    shuffled = [series[k] for k in (2, 0, 3, 1)]
    folder = tmp_path_factory.mktemp("trip")
    scan, source = read_pet(save([enhanced(shuffled)] if multi_frame else shuffled, folder / "pet"))
    segments = [Segment(Contour(f"Lesion {n}", scan.like(mask))) for n, mask in enumerate(masks)]
    for path in export(folder, segments, source):
        assert np.array_equal([resample_mask(each.mask, scan) for each in read_contours(path, scan, source)], masks)


def test_row_13_exports_can_cite_the_ct_and_lie_on_its_grid(case, tmp_path, dicom_errors):
    _, scan, source, segments = case
    images = ct((34, 70, 90), cosines=(1, 0, 0, 0, -1, 0), origin=(-25.2, 35.3, 130.4))
    paths = export(tmp_path, segments, source, ct=save(images, tmp_path / "ct"))
    for path in paths[:2]:
        assert images[0].SeriesInstanceUID in {
            element.value for element in dcmread(path).iterall() if element.VR == "UI"
        }
        for back, segment in zip(read_contours(path, scan, source), segments, strict=True):
            changed = resample_mask(back.mask, scan) ^ resample_mask(segment.contour.mask, scan)
            assert changed.sum() <= (3 if path.name == "rtstruct.dcm" else 0)  # of 225: that one is smoothed
    assert dcmread(paths[0]).Columns == 90
    assert [dicom_errors(path, KINDS[path.name]) for path in paths] == [[]] * 3


def test_a_ct_in_another_frame_of_reference_needs_a_transform(case, tmp_path):
    _, _, source, segments = case
    folder = save(
        [change(each, FrameOfReferenceUID="1.2.3") for each in ct((20, 70, 90), origin=(-25, -35, 305))],
        tmp_path / "ct",
    )
    with pytest.raises(InputError, match="another frame of reference"):
        export(tmp_path, segments, source, ct=folder)
    with pytest.raises(InputError, match="covers no voxel"):
        export(tmp_path, segments, source, ct=folder, transformed=True)
    shift = np.eye(4)
    shift[2, 3] = 200
    mask = segments[1].contour.mask
    moved = Segment(Contour("Node", replace(mask, ijk_to_ras=shift @ mask.ijk_to_ras)))
    paths = export(tmp_path, [moved], source, ct=sorted(folder.iterdir()), transformed=True)
    assert [dcmread(path).FrameOfReferenceUID for path in paths] == ["1.2.3"] * 2


def test_a_ct_of_another_patient_is_refused(case, tmp_path):
    folder = save([change(each, PatientID="2") for each in ct()], tmp_path / "ct")
    with pytest.raises(InputError, match="another patient"):
        export(tmp_path, case[3], case[2], ct=folder, transformed=True)


def test_anonymised_images_and_awkward_names_still_give_conformant_exports(tmp_path, dicom_errors):
    keys = ["AccessionNumber", "StudyID", "StudyTime", "ReferringPhysicianName"]
    removed = dict.fromkeys([*keys, "PositionReferenceIndicator", "SliceThickness", "Manufacturer"], ...)
    removed |= {"PatientBirthDate": "00000000", "PatientSex": "U", "StudyID": "longer than sixteen"}
    removed |= {"ReferencedStudySequence": [scanner.item(ReferencedSOPClassUID="", ReferencedSOPInstanceUID="1.2")]}
    scan, source = read_pet(save(pet(pattern(SHAPE), **removed), tmp_path / "pet"))
    mask = ball(scan, 10, CENTRE)
    paths = export(tmp_path, [Segment(Contour("a\\b\n" + "é" * 80, mask), measure(scan, mask))], source)
    assert [dicom_errors(path, KINDS[path.name]) for path in paths] == [[]] * 3


def test_a_pdf_is_filed_under_its_study(tmp_path, dicom_errors):
    original = nm(pattern())
    _, source = read_dynamic(save(original, tmp_path / "nm"))
    (tmp_path / "report.pdf").write_bytes(document := b"%PDF-1.4 of odd length.")
    write_dicom_pdf(tmp_path / "report.dcm", tmp_path / "report.pdf", source, "Renogram")
    written = dcmread(tmp_path / "report.dcm")
    assert written.EncapsulatedDocument[: written.EncapsulatedDocumentLength] == document
    assert (written.StudyInstanceUID, written.PatientName) == (original.StudyInstanceUID, original.PatientName)
    assert written.SourceInstanceSequence[0].ReferencedSOPInstanceUID == original.SOPInstanceUID
    assert dicom_errors(tmp_path / "report.dcm", "EncapsulatedPDF") == []
