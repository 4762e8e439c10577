"""Structure sets and SEGs on other slices than the scan's, with thin slices, or compressed."""

import io

import highdicom as hd
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate
from pydicom.sr.codedict import codes
from scipy.spatial.transform import Rotation

from Testing.io import scanner
from Testing.io.scanner import change, item, pet, save
from Testing.io.test_contours import SHAPE, masks, sphere, square, structure_set
from Testing.volumes import ball
from tracersep.errors import InputError
from tracersep.io.contours import read_contours
from tracersep.io.pet import read_pet


def citing(dataset, scan_source, series_by_name=None):
    """Cite the scan's series; and from each polygon, an image of the series that its structure was drawn on."""
    scanned = dcmread(scan_source.dicom_files[0]).SeriesInstanceUID
    drawn_on = [(series_by_name or {}).get(each.ROIName) for each in dataset.StructureSetROISequence]
    images = {each: [item(ReferencedSOPInstanceUID=f"{each}.1")] for each in {scanned, *drawn_on} - {None}}
    for roi in dataset.ROIContourSequence:
        for polygon in roi.ContourSequence:
            change(polygon, ContourImageSequence=images.get(drawn_on[roi.ReferencedROINumber - 1], ...))
    series = [item(SeriesInstanceUID=each, ContourImageSequence=listed) for each, listed in images.items()]
    study = item(RTReferencedSeriesSequence=series)
    return change(dataset, ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[study])])


def prism(heights, tilt_degrees=0):
    """Squares of 20 x 20 mm, 0.4 mL for each mm of height."""
    turn = Rotation.from_euler("x", tilt_degrees, degrees=True)
    return [turn.apply(square(0, 0, z - 110, 10)) + np.array([17.5, 0, 110]) for z in heights]


def volumes_ml(path, scan, **options):
    return {each.name: each.mask.array.sum() * each.mask.voxel_ml for each in read_contours(path, *scan, **options)}


@pytest.mark.parametrize(("step_mm", "first_mm"), [(2.5, 101), (1.5, 103), (1, 100), (5, 102), (6, 100)])
@pytest.mark.parametrize("tilt_degrees", [0, 11, 90])
def test_each_structure_has_the_slices_of_the_series_that_it_was_drawn_on(
    tmp_path, dicom_pet, step_mm, first_mm, tilt_degrees
):
    rois = {"PET": prism([103, 106, 109, 112]), "other": prism(first_mm + step_mm * np.arange(4), tilt_degrees)}
    path = save(citing(structure_set(rois), dicom_pet[1]), tmp_path / "rs")
    assert volumes_ml(path, dicom_pet) == pytest.approx({"PET": 4.8, "other": 1.6 * step_mm}, rel=0.06)


@pytest.mark.parametrize(
    ("heights", "series"), [([105], None), ([103, 111], None), ([101, 107, 113], "1.2.3"), ([119, 121], None)]
)
def test_a_structure_of_few_planes_takes_their_thickness_from_another(tmp_path, dicom_pet, heights, series):
    rois = {"PET": prism([103, 106, 109]), "body": prism(np.arange(101, 116, 2)), "nodes": prism(heights)}
    path = save(citing(structure_set(rois), dicom_pet[1], {"body": series, "nodes": series}), tmp_path / "rs")
    assert volumes_ml(path, dicom_pet)["nodes"] == pytest.approx(0.8 * len(heights), rel=0.06)


def test_a_structure_in_crossing_planes_is_named_and_can_be_left_out(tmp_path, dicom_pet):
    path = save(structure_set({"GTV": prism([103, 106]), "fan": prism([106]) + prism([109], 30)}), tmp_path / "rs")
    with pytest.raises(InputError, match="polygons of fan do not lie in parallel") as refusal:
        volumes_ml(path, dicom_pet)
    assert "fan" not in refusal.value.anonymous
    assert volumes_ml(path, dicom_pet, names=["GTV"]) == pytest.approx({"GTV": 2.4})


@pytest.mark.parametrize("half_mm", [1, 0.2])
def test_a_marker_between_the_voxels_centres_is_not_lost(tmp_path, dicom_pet, half_mm):
    rois = {"GTV": prism([103, 106]), "Marker": [square(12.5, 0, 106, half_mm)]}
    found = volumes_ml(save(citing(structure_set(rois), dicom_pet[1]), tmp_path / "rs"), dicom_pet)
    assert found["GTV"] == pytest.approx(2.4)
    assert 0 < found["Marker"] < 0.06


def test_a_deflated_structure_set_is_read(tmp_path, dicom_pet):
    dataset = structure_set({"GTV": sphere((11, 3, 110), 10, np.arange(-9.5, 10))})
    plain = volumes_ml(save(dataset, tmp_path / "plain"), dicom_pet)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert volumes_ml(save(dataset, tmp_path / "deflated"), dicom_pet) == plain


def segmentation(mask, kind="BINARY", images=None, **options):
    tumour = hd.seg.SegmentDescription(1, "Mass", codes.SCT.Mass, codes.SCT.Mass, "MANUAL")
    images = images or pet(scanner.pattern(SHAPE))
    return hd.seg.Segmentation(images, np.uint8(mask), kind, [tumour], hd.UID(), 1, hd.UID(), 1, *"abcd", **options)


@pytest.mark.parametrize("slices", [[3], [2, 3], [2, 3, 4, 5], [1, 4]], ids=str)
@pytest.mark.parametrize(("thickness", "spacing"), [(1.5, ...), (1, ...), (5, ...), (3, -3), (3, 1), (3, 7)])
def test_a_segs_slices_are_the_scans_whatever_thickness_it_states(tmp_path, dicom_pet, slices, thickness, spacing):
    mask = np.zeros(SHAPE, bool)
    mask[slices, 2:4, 3:8] = True
    written = segmentation(mask)
    measures = written.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    change(measures, SliceThickness=thickness, SpacingBetweenSlices=spacing)
    assert volumes_ml(save(written, tmp_path / "seg"), dicom_pet) == pytest.approx({"Mass": 0.6 * len(slices)})


def test_a_seg_on_another_series_takes_its_spacing_from_its_frames(tmp_path, dicom_pet):
    written = segmentation(np.ones((4, 10, 10)), images=scanner.ct((4, 10, 10), spacing=(4, 2, 2)))
    change(
        written.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0], SliceThickness=2, SpacingBetweenSlices=...
    )
    assert volumes_ml(save(written, tmp_path / "seg"), dicom_pet) == pytest.approx({"Mass": 6.4})


@pytest.mark.parametrize(
    ("kind", "syntax"),
    [
        ("BINARY", uid.JPEG2000Lossless),
        ("BINARY", uid.DeflatedExplicitVRLittleEndian),
        ("FRACTIONAL", uid.JPEGLSLossless),
        ("FRACTIONAL", uid.JPEG2000Lossless),
        ("LABELMAP", uid.RLELossless),
    ],
)
def test_a_compressed_seg_is_read(tmp_path, dicom_pet, kind, syntax):
    mask = ball(dicom_pet[0], 12, (-18, 0, 110)).array
    written = segmentation(mask, kind, omit_empty_frames=False)
    frames = np.uint8(written.pixel_array)
    if syntax == uid.JPEG2000Lossless:
        streams = [io.BytesIO() for _ in frames]
        for frame, stream in zip(frames, streams, strict=True):
            Image.fromarray(frame).save(stream, "JPEG2000", no_jp2=True)
        written.add_new("PixelData", "OB", encapsulate([stream.getvalue() for stream in streams]))
        written["PixelData"].is_undefined_length = True
    elif syntax.is_encapsulated:
        written = segmentation(mask, kind, transfer_syntax_uid=syntax)
    written.file_meta.TransferSyntaxUID = syntax
    assert np.array_equal(masks(save(written, tmp_path / "seg"), *dicom_pet)["Mass"], mask)


@pytest.mark.parametrize(("patient", "name"), [("王^小明", "王小明 GTV"), ("Li^Na", "GTV Li"), ("Müller^Jo", "Muller")])
@pytest.mark.parametrize("stated_in", ["scan", "contour"])
def test_a_name_is_replaced_whichever_file_states_the_patient(tmp_path, patient, name, stated_in):
    named = {key: patient if key == stated_in else "" for key in ("scan", "contour")}
    utf8 = {"SpecificCharacterSet": "ISO_IR 192"}
    scan = read_pet(save(pet(scanner.pattern(SHAPE), PatientName=named["scan"], **utf8), tmp_path / "pet"))
    path = save(structure_set({name: prism([103])}, PatientName=named["contour"], **utf8), tmp_path / "rs")
    assert list(volumes_ml(path, scan)) == ["Contour 1"]
