"""Contours in: label images, segmentations, and structure sets and SEGs that other programs wrote."""

import highdicom as hd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pydicom import uid
from pydicom.sr.codedict import codes
from rt_utils import RTStructBuilder

from Testing.io import scanner
from Testing.io.scanner import change, edit, item, pet, save
from Testing.volumes import ball, grid, restored
from tracersep.contour import Contour, resample_mask
from tracersep.errors import InputError
from tracersep.io.contours import read_contours
from tracersep.io.dynamic import read_dynamic
from tracersep.io.images import write_segmentation, write_volume
from tracersep.io.pet import read_pet
from tracersep.io.polygons import fill, trace
from tracersep.source import Source

SHAPE = (8, 16, 16)
SCAN = grid((12, 14, 16), (3.27, 5.47, 5.47))


def masks(path, scan, source=None, **options):
    return {
        each.name: resample_mask(each.mask, scan) for each in read_contours(path, scan, source or Source(), **options)
    }


def structure_set(rois, kind="CLOSED_PLANAR", **changes):
    """`rois` maps names to polygons in LPS."""
    dataset = scanner.image(uid.RTStructureSetStorage, "RTSTRUCT", np.zeros((1, 1)))
    return change(
        dataset,
        PixelData=...,
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=scanner.FRAME_OF_REFERENCE)
            for number, name in enumerate(rois, 1)
        ],
        ROIContourSequence=[
            item(
                ReferencedROINumber=number,
                ContourSequence=[
                    item(ContourGeometricType=kind, ContourData=[f"{x:.3f}" for x in np.ravel(polygon)])
                    for polygon in polygons
                ],
            )
            for number, polygons in reversed(list(enumerate(rois.values(), 1)))
        ],
        **changes,
    )


def square(x, y, z, half_mm):
    return np.array([x, y, z]) + half_mm * np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])


def sphere(centre, radius_mm, heights, axes=(0, 1, 2)):
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    rings = [(np.sqrt(radius_mm**2 - z**2), z) for z in heights if abs(z) < radius_mm]
    return [centre + np.column_stack([r * np.cos(turn), r * np.sin(turn), z + 0 * turn])[:, axes] for r, z in rings]


@given(arrays(bool, (7, 9)).filter(np.any))
def test_polygons_hold_exactly_their_mask_and_its_area(mask):
    polygons = trace(mask)
    assert np.array_equal(fill(polygons, mask.shape), mask)
    areas = [abs(np.sum(p[:, 0] * np.roll(p[:, 1], 1) - p[:, 1] * np.roll(p[:, 0], 1))) / 2 for p in polygons]
    assert sum(areas) == pytest.approx(mask.sum(), rel=0.021)


@given(layers=arrays(bool, (3, 3, 4, 5)), order=st.permutations(range(3)), flips=st.tuples(*[st.booleans()] * 3))
def test_overlapping_segments_survive_a_seg_nrrd(tmp_path_factory, layers, order, flips):
    layers[:, 1, 1, 1] = True
    scan = grid((3, 4, 5), (3, 4, 5))
    names = ["Läsion 肺", "a:=b \\n c", "007"]
    path = tmp_path_factory.mktemp("segments") / "a.seg.nrrd"
    contours = [Contour(name, scan.like(layer)) for name, layer in zip(names, layers, strict=True)]
    write_segmentation(contours, restored(scan, order, flips), path)
    back = masks(path, scan)
    assert (list(back), np.array(list(back.values())).tolist()) == (names, layers.tolist())


def test_each_label_of_an_image_is_a_contour(tmp_path):
    left, right = ball(SCAN, 10, (-20, 0, 0)).array, ball(SCAN, 10, (20, 0, 0)).array
    write_volume(SCAN.like(np.float32(left + 7 * right)), tmp_path / "reader.nii.gz")
    found = masks(tmp_path / "reader.nii.gz", SCAN)
    assert {name: mask.tolist() for name, mask in found.items()} == {
        "reader 1": left.tolist(),
        "reader 7": right.tolist(),
    }
    assert list(masks(tmp_path / "reader.nii.gz", SCAN, names=["reader 7"])) == ["reader 7"]
    with pytest.raises(InputError, match="Choose from: reader 1, reader 7"):
        masks(tmp_path / "reader.nii.gz", SCAN, names=["GTV"])


@pytest.mark.parametrize(("inside", "outside"), [(255, 0), (0.9, 0.2), (1, np.nan)])
def test_masks_saved_in_other_ways_are_the_same_mask(tmp_path, inside, outside):
    mask = ball(SCAN, 12).array
    write_volume(SCAN.like(np.where(mask, inside, outside)), tmp_path / "a.nrrd")
    assert np.array_equal(masks(tmp_path / "a.nrrd", SCAN)["a"], mask)


@pytest.mark.parametrize(
    ("volume", "cause"),
    [
        (SCAN, "empty"),
        (SCAN.like(np.random.default_rng(0).gamma(2, size=SCAN.array.shape)), "intensities"),
        (ball(grid((9, 9, 9), (2, 2, 2), (0, 0, 40)), 8, (0, 0, 40)), "outside the scan"),
    ],
)
def test_a_file_that_outlines_nothing_in_the_scan_is_refused(tmp_path, volume, cause):
    write_volume(volume, tmp_path / "a.nii.gz")
    with pytest.raises(InputError, match=cause):
        masks(tmp_path / "a.nii.gz", SCAN)


def test_row_13_a_mask_on_a_flipped_ct_grid_lands_on_the_pet(tmp_path):
    fine = restored(grid((50, 60, 70), (1, 1, 1), (3, -4, 2)), (0, 1, 2), (False, True, False))
    write_volume(ball(fine, 16, (6, 0, 0)), tmp_path / "ct.nii.gz")
    found, slack_mm = masks(tmp_path / "ct.nii.gz", SCAN)["ct"], np.sqrt(3) / 2  # half a CT voxel's diagonal
    assert found[ball(SCAN, 16 - slack_mm, (6, 0, 0)).array].all()
    assert not found[~ball(SCAN, 16 + slack_mm, (6, 0, 0)).array].any()


@pytest.mark.parametrize(
    ("heights", "axes"),
    [
        (np.arange(-10, 10, 1.25), (0, 1, 2)),
        (np.arange(-7.5, 10, 5), (0, 1, 2)),
        ([-9, -7, -5, -3, -1, 1, 2.5, 4, 5.5, 7, 8.5], (0, 1, 2)),
        ([-8.75, -6.25, -3.75, -1.25, *np.arange(1, 10)], (0, 1, 2)),
        (np.r_[-9:0:2, 1:10], (0, 1, 2)),
        (np.arange(-9.5, 10), (0, 2, 1)),
    ],
    ids=["thin slices", "thick slices", "uneven slices", "thick then thin", "twice as thick then thin", "coronal"],
)
def test_row_13_a_structure_drawn_on_other_slices_keeps_its_volume_and_place(tmp_path, dicom_pet, heights, axes):
    path = save(structure_set({"GTV": sphere((11, 3, 110), 10, heights, axes)}), tmp_path / "rs")
    (contour,) = read_contours(path, *dicom_pet)
    assert contour.mask.array.sum() * contour.mask.voxel_ml == pytest.approx(4.189, rel=0.05)
    assert contour.mask.to_ras(np.argwhere(contour.mask.array)).mean(axis=0) == pytest.approx([-11, -3, 110], abs=0.3)


@pytest.mark.parametrize("kind", ["CLOSED_PLANAR", "CLOSEDPLANAR_XOR"])
def test_row_16_nested_polygons_are_holes_and_tiny_ones_count(tmp_path, dicom_pet, kind):
    ring = [square(20, 2, 106, half) for half in (18, 7, 1)]
    tips = [[[20, 2, 109]], [[20, 2, 112], [25, 2, 112]]]
    expected = np.zeros(SHAPE, bool)
    expected[2, 4:13, 5:12] = True
    expected[2, 7:10, 7:10] = False
    expected[2:5, 8, 8] = expected[4, 8, 9] = True
    found = masks(save(structure_set({"GTV": ring + tips, "empty": []}, kind), tmp_path / "rs"), *dicom_pet)
    assert (list(found), found["GTV"].tolist()) == (["GTV"], expected.tolist())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # rt-utils predates pydicom 3
def test_row_16_a_structure_set_from_rt_utils_gives_its_mask(tmp_path):
    square_pixels = {"spacing": (3, 4, 4)}  # rt-utils confuses the two spacings
    scan, source = read_pet(save(pet(scanner.pattern(SHAPE), place=square_pixels), tmp_path / "pet"))
    mask = ball(scan, 22, (-18, 0, 110)).array & ~ball(scan, 9, (-18, 0, 110)).array
    structures = RTStructBuilder.create_new(str(source.path))
    structures.add_roi(mask.transpose(1, 2, 0), name="GTV")
    structures.save(str(tmp_path / "rs.dcm"))
    assert np.array_equal(masks(tmp_path / "rs.dcm", scan, source)["GTV"], mask)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_with_gaps_between_its_frames_is_read(tmp_path, dicom_pet, kind):
    layers = np.zeros((*SHAPE, 2), np.uint8)
    layers[[0, 3], 2:5, 3:9, 0] = layers[6, 7:, 1:4, 1] = 1
    family = hd.AlgorithmIdentificationSequence("other", codes.DCM.HistogramAnalysis, "1")
    segments = [
        hd.seg.SegmentDescription(n, "Mass", codes.SCT.Mass, codes.SCT.Mass, "AUTOMATIC", family) for n in (1, 2)
    ]
    images = pet(scanner.pattern(SHAPE))
    hd.seg.Segmentation(images, layers.copy(), kind, segments, hd.UID(), 1, hd.UID(), 1, "a", "b", "c", "d").save_as(
        tmp_path / "s"
    )
    found = masks(tmp_path, *dicom_pet)
    assert list(found) == ["Mass (1)", "Mass (2)"]
    assert np.array_equal(np.stack(list(found.values()), axis=-1), layers)
    with pytest.raises(InputError, match="another frame of reference"):
        masks(edit(tmp_path / "s", FrameOfReferenceUID="1.2.3"), *dicom_pet)


@pytest.mark.parametrize("fault", ["another patient", "another frame of reference"])
def test_a_contour_that_belongs_elsewhere_is_refused_unless_allowed(tmp_path, dicom_pet, fault):
    dataset = structure_set({"GTV": [square(20, 2, 106, 9)]})
    if fault == "another patient":
        dataset.PatientID = "2"
    else:
        dataset.StructureSetROISequence[0].ReferencedFrameOfReferenceUID = "1.2.3"
    with pytest.raises(InputError, match=fault):
        masks(save(dataset, tmp_path / "rs"), *dicom_pet)
    assert masks(tmp_path / "rs", *dicom_pet, allow_mismatch=True)["GTV"].sum() == 15


def test_a_structure_outside_the_scan_is_named_and_can_be_left_out(tmp_path, dicom_pet):
    path = save(structure_set({"GTV": [square(20, 2, 106, 9)], "Lens": [square(20, 2, 400, 9)]}), tmp_path / "rs")
    with pytest.raises(InputError, match="outside the scan: Lens"):
        masks(path, *dicom_pet)
    assert masks(path, *dicom_pet, names=["GTV"])["GTV"].sum() == 15


@pytest.mark.parametrize("undefined_length", [False, True])
def test_a_truncated_structure_set_is_refused(tmp_path, dicom_pet, undefined_length):
    dataset = structure_set({"GTV": [square(20, 2, z, 9) for z in range(100, 121, 3)]})
    dataset["ROIContourSequence"].is_undefined_length = undefined_length
    whole = save(dataset, tmp_path / "rs").read_bytes()
    for length in range(300, len(whole) - 8, 29):
        (tmp_path / "rs").write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            masks(tmp_path / "rs", *dicom_pet)


def test_a_structure_of_absurd_extent_is_refused_before_it_is_filled(tmp_path, dicom_pet):
    with pytest.raises(InputError, match="too large"):
        masks(save(structure_set({"GTV": [square(0, 0, 106, 1e7)]}), tmp_path / "rs"), *dicom_pet)


@pytest.mark.parametrize("name", ["GTVZyxwv", "ptv_MRN8675309", "GTV 19510203", "ACC31337-1"])
def test_a_name_that_identifies_the_patient_is_replaced(tmp_path, dicom_pet, name):
    rois = {name: [square(10, 2, 103, 9)], "median node": [square(10, 2, 106, 9)]}
    path = save(structure_set(rois, PatientName="Zyxwv^Ian"), tmp_path / "rs")
    assert sorted(each.name.split()[0] for each in read_contours(path, *dicom_pet)) == ["Contour", "median"]


@pytest.mark.parametrize("frames", [(), (1,), (4,)], ids=["a picture", "one frame", "on a frame of the stack"])
def test_row_17_another_programs_mask_fits_a_planar_study_pixel_by_pixel(tmp_path, frames):
    study, source = read_dynamic(save(scanner.nm(scanner.pattern()), tmp_path / "nm"))
    picture, drawn = study.volume(study.frames[0]), np.zeros((*frames, 6, 8), np.uint8)
    drawn.reshape(-1, 6, 8)[-1, :3, 5:7] = 1
    sitk.WriteImage(sitk.GetImageFromArray(drawn), tmp_path / "roi.nrrd")
    assert np.array_equal(masks(tmp_path / "roi.nrrd", picture, source)["roi"][0], drawn.reshape(-1, 6, 8)[-1])

    upside_down = scanner.nm(scanner.pattern(), PatientOrientation=["L", "H"])
    with pytest.raises(InputError, match="turned"):
        masks(tmp_path / "roi.nrrd", picture, read_dynamic(save(upside_down, tmp_path / "nm"))[1])
    sitk.WriteImage(sitk.GetImageFromArray(drawn[..., 1:]), tmp_path / "roi.nrrd")
    with pytest.raises(InputError, match="8 x 6 pixels"):
        masks(tmp_path / "roi.nrrd", picture, source)


def test_images_are_not_taken_for_contours(dicom_pet):
    with pytest.raises(InputError, match="no contours, only PET"):
        masks(dicom_pet[1].path, *dicom_pet)
