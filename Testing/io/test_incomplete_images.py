"""Image files that lack geometry or values, and masks that are not plain labels."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from Testing.io.test_image_headers import meta, nrrd
from Testing.volumes import ball, grid
from tracersep.agreement import union
from tracersep.contour import resample_mask
from tracersep.errors import InputError
from tracersep.io.contours import read_contours
from tracersep.io.ct import read_ct
from tracersep.io.dynamic import read_dynamic
from tracersep.io.geometry import Geometry
from tracersep.io.images import write_volume
from tracersep.io.labels import split_labels
from tracersep.io.pet import read_pet
from tracersep.pet import measure
from tracersep.source import Source

GRID = grid((30, 36, 40), (4, 4, 4))
LESION, BODY = ball(GRID, 18.4, (10, 0, 0)).array, ball(GRID, 55).array
SCAN = GRID.like(np.float32(BODY + 7 * LESION))
BARE_WRITERS = {
    "a.mha": lambda array, path: sitk.WriteImage(sitk.GetImageFromArray(array), path),
    "b.nii": lambda array, path: nibabel.save(nibabel.Nifti1Image(array.T, np.eye(4)), path),
    "c.nii": lambda array, path: nibabel.save(nibabel.Nifti1Image(array.T, None), path),
    "d.nrrd": lambda array, path: nrrd(path, sizes=" ".join(map(str, array.T.shape)), data=array.tobytes()),
}


def bare(array, folder, name):
    BARE_WRITERS[name](np.float32(array), folder / name)
    return folder / name


def on_scan(path, scan, source):
    (contour,) = read_contours(path, scan, source)
    return resample_mask(contour.mask, scan)


@pytest.mark.parametrize("name", BARE_WRITERS)
def test_a_mask_without_geometry_takes_the_scans_if_it_has_its_matrix(tmp_path, name):
    (contour,) = read_contours(bare(LESION, tmp_path, name), SCAN, Source())
    assert np.array_equal(resample_mask(contour.mask, SCAN), LESION)
    assert "voxel by voxel" in contour.warnings[0]
    for other in (LESION.T, LESION[5:]):
        with pytest.raises(InputError, match="mask's file does not say where"):
            read_contours(bare(other, tmp_path, name), SCAN, Source())


def test_joined_labels_and_a_ct_do_not_hide_their_missing_geometry(tmp_path):
    contours = read_contours(bare(1 * BODY + LESION, tmp_path, "a.mha"), SCAN, Source())
    assert union("both", contours, SCAN).warnings == contours[0].warnings != ()
    with pytest.raises(InputError, match="CT does not say where"):
        read_ct(bare(1000 * BODY - 1000, tmp_path, "b.nii"), SCAN, Source())


def test_a_mask_that_kept_only_its_voxel_size_takes_the_scans_place(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.uint8(LESION).T, np.diag([-4, -4, 4, 1])), tmp_path / "a.nii")
    assert np.array_equal(on_scan(tmp_path / "a.nii", SCAN, Source()), LESION)


def test_a_mask_in_true_millimetre_voxels_at_the_origin_stays_there(tmp_path):
    scan = grid((10, 10, 10), (4, 4, 4), (19.5, 19.5, 19.5))
    mask = np.zeros((40, 40, 40))
    mask[8:16, 4:12, :20] = 1
    assert on_scan(bare(mask, tmp_path, "b.nii"), scan, Source()).sum() == 2 * 2 * 5


@pytest.mark.parametrize("name", BARE_WRITERS)
def test_a_scan_without_a_voxel_size_asks_for_it(tmp_path, name):
    path = bare(SCAN.array, tmp_path, name)
    with pytest.raises(InputError, match="Give the voxel size"):
        read_pet(path)
    scan, source = read_pet(path, geometry=Geometry((4, 4, 3)))
    assert (scan.spacing_mm.tolist(), scan.oriented) == ([3, 4, 4], False)
    write_volume(GRID.like(LESION), tmp_path / "placed.nrrd")
    scan, source = read_pet(path, geometry=Geometry([4], "lai"))
    assert (scan.to_ras([1, 2, 3]).tolist(), scan.oriented) == ([-12, 8, -4], True)
    assert np.array_equal(on_scan(tmp_path / "placed.nrrd", scan, source), LESION)
    write_volume(GRID.like(LESION[5:]), tmp_path / "cropped.nrrd")
    with pytest.raises(InputError, match="scan's file does not say where"):
        on_scan(tmp_path / "cropped.nrrd", scan, source)


def test_a_voxel_size_that_is_partly_missing_or_in_the_wrong_unit_is_asked_for(tmp_path):
    in_metres = nibabel.Nifti1Image(SCAN.array.T, SCAN.ijk_to_ras)
    in_metres.header.set_xyzt_units("meter")
    nibabel.save(in_metres, tmp_path / "a.nii")
    for path in (
        tmp_path / "a.nii",
        nrrd(tmp_path / "a.nrrd", "spacings: 4 4 nan"),
        nrrd(tmp_path / "b.nrrd", "spacings: 2 2 2", 'units: "pixel" "pixel" "pixel"'),
        meta(tmp_path / "a.mha", "Offset = 5 6 7", "TransformMatrix = 1 0 0 0 1 0 0 0 1"),
    ):
        with pytest.raises(InputError, match="Give the voxel size"):
            read_pet(path)
        assert read_pet(path, geometry=Geometry([4]))[0].voxel_ml == pytest.approx(0.064)


def test_a_scan_without_an_orientation_has_none(tmp_path):
    steps, spacing = "space directions: (4,0,0) (0,4,0) (0,0,3)", "ElementSpacing = 4 4 3"
    for path in (
        nrrd(tmp_path / "a.nrrd", "spacings: 4 4 3"),
        nrrd(tmp_path / "b.nrrd", "space dimension: 3", steps),
        nrrd(tmp_path / "c.nrrd", "space: scanner-xyz", steps),
        nrrd(tmp_path / "d.nrrd", "space: 3D-left-handed", steps),
        meta(tmp_path / "a.mha", spacing, "Offset = 5 6 7"),
        meta(tmp_path / "b.mha", spacing, "TransformMatrix = 1 0 0 0 1 0 0 0 1", "AnatomicalOrientation = ???"),
    ):
        scan, source = read_pet(path)
        assert (scan.oriented, scan.spacing_mm.tolist()) == (False, [3, 4, 4])
        assert "left and right are unknown" in source.warnings[-1]
        assert read_pet(path, geometry=Geometry(orientation="RAS"))[0].axes_mm[0, 2] == 4


@pytest.mark.parametrize("given", [{"voxel_mm": [3]}, {"orientation": "LPS"}])
def test_a_given_geometry_does_not_replace_a_stated_one(tmp_path, given):
    write_volume(SCAN, tmp_path / "a.nii")
    assert read_pet(tmp_path / "a.nii", geometry=Geometry([4], "RAS"))[0].ijk_to_ras == pytest.approx(SCAN.ijk_to_ras)
    with pytest.raises(InputError, match="not the one given"):
        read_pet(tmp_path / "a.nii", geometry=Geometry(**given))


@pytest.mark.parametrize("given", [([0], None), ([4, 4], None), (None, "LRS"), (None, "axial")])
def test_an_impossible_geometry_is_refused(given):
    with pytest.raises(InputError, match="three"):
        Geometry(*given)


def without(box, value=np.nan):
    array = SCAN.array.copy()
    array[box] = value
    return SCAN.like(array)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize(
    "scan",
    [
        without(np.s_[14:17]),
        without(np.s_[14:17], 0),
        without(np.s_[:, 18], np.inf),
        without(np.s_[5]),
        without(np.s_[17:21, :20]),
        without(np.s_[15, 18, 22]),
        without(ball(GRID, 26, (10, 0, 0)).array),
    ],
    ids=[
        "slices",
        "zeroed slices",
        "a coronal plane",
        "a slice elsewhere",
        "half a slab",
        "a voxel",
        "the whole lesion",
    ],
)
def test_a_gap_that_would_cut_or_hide_a_lesion_is_refused(tmp_path, scan, name):
    write_volume(scan, tmp_path / name)
    with pytest.raises(InputError, match="NaN"):
        read_pet(tmp_path / name)


@pytest.mark.parametrize("padding", [~BODY, np.s_[:13], np.s_[:, :, :8]], ids=["air", "into the lesion", "a side"])
def test_padding_is_zero_and_marked(tmp_path, padding):
    write_volume(without(padding), tmp_path / "a.nii")
    scan, source = read_pet(tmp_path / "a.nii")
    assert np.array_equal(scan.array, without(padding, 0).array)
    assert np.array_equal(resample_mask(scan.unscanned, scan), np.isnan(without(padding).array))
    assert not any("NaN" in warning for warning in source.warnings)


def test_masked_air_between_arm_and_trunk_is_padding_and_a_stray_voxel_is_reported(tmp_path):
    array = np.full(GRID.array.shape, np.nan, np.float32)
    array[:, 5:30, 12:35] = array[:, 12:20, 3:10] = 1
    array[LESION], array[3, 10, 15] = 8, np.nan
    write_volume(GRID.like(array), tmp_path / "a.nrrd")
    assert "(NaN) were left out: 1." in read_pet(tmp_path / "a.nrrd")[1].warnings[-1]


@pytest.mark.parametrize(("box", "is_gap"), [(np.s_[15], True), (np.s_[:, 18], True), (np.s_[10:, :3], False)])
def test_a_renogram_may_have_padding_but_no_gaps(tmp_path, box, is_gap):
    write_volume(without(box), tmp_path / "a.nrrd")
    if is_gap:
        with pytest.raises(InputError, match="NaN"):
            read_dynamic(tmp_path / "a.nrrd", frame_times=10)
    else:
        assert np.array_equal(read_dynamic(tmp_path / "a.nrrd", frame_times=10)[0].frames[:, 0], without(box, 0).array)


@pytest.mark.parametrize(("height", "kind"), [(255, np.uint8), (255, float), (1, float), (100, np.int16), (3, float)])
@pytest.mark.parametrize(
    "soften",
    [
        lambda mask: ndimage.gaussian_filter(mask, 0.6),
        lambda mask: ndimage.shift(mask, (0.3, 0.2, -0.4), order=1),
        lambda mask: ndimage.shift(mask, (0.5, 0, 0), order=1),
        lambda mask: ndimage.shift(mask, 0.5, order=1),
        lambda mask: ndimage.zoom(mask, 2.5, order=1, grid_mode=True, mode="grid-constant"),
    ],
    ids=["blurred", "shifted", "by half a slice", "by half a voxel", "enlarged"],
)
def test_a_soft_mask_is_one_mask_of_its_own_volume(soften, height, kind):
    soft = (soften(LESION * float(height)) + (kind is not float) * 1e-6).astype(kind)
    (mask,) = split_labels(GRID.like(soft)).values()
    assert mask.array.sum() / soft.size == pytest.approx(LESION.mean(), rel=0.05)


@pytest.mark.parametrize("height", [1, 255])
def test_a_mask_that_rings_after_cubic_interpolation_is_one_mask(height):
    (mask,) = split_labels(GRID.like(ndimage.shift(LESION * float(height), 0.3, order=3))).values()
    assert mask.array.sum() == pytest.approx(LESION.sum(), rel=0.05)


def test_labels_stay_labels_however_they_are_numbered_and_nested():
    inner, core = ndimage.binary_erosion(LESION), ndimage.binary_erosion(LESION, iterations=3)
    organs = np.arange(1, 121).reshape(5, 4, 6).repeat(6, 0).repeat(9, 1).repeat(6, 2)
    apart = 85 * ball(GRID, 9, (-40, 0, 0)).array + 170 * ball(GRID, 3, (50, 2, 2)).array + 255 * LESION
    for labels in (1 * LESION + inner, 128 * LESION + 127 * core, 255 * LESION - 254 * inner, apart, organs):
        found = split_labels(GRID.like(labels))
        assert {label: mask.array.sum() for label, mask in found.items()} == dict(
            list(zip(*np.unique(labels, return_counts=True), strict=True))[int(labels.min() == 0) :]
        )


def test_a_scan_in_grey_levels_and_interpolated_labels_are_no_masks():
    noisy = ndimage.gaussian_filter(SCAN.array * np.random.default_rng(0).gamma(4, size=BODY.shape), 0.7)
    two_labels = ndimage.shift(1.0 * BODY + LESION, 0.3, order=1)
    for array in (np.uint8(255 * noisy / noisy.max()), two_labels):
        with pytest.raises(InputError, match="intensities"):
            split_labels(GRID.like(array))


@pytest.mark.parametrize("beyond", ["the last slice", "NaN padding"])
def test_a_contour_partly_outside_has_the_glycolysis_of_its_imaged_half(tmp_path, beyond):
    write_volume(without(np.s_[15:]) if beyond == "NaN padding" else SCAN.like(SCAN.array[:15]), tmp_path / "a.nii")
    found, whole_ml = measure(read_pet(tmp_path / "a.nii")[0], GRID.like(LESION)), LESION.sum() * 0.064
    assert (found.volume_ml, found.unscanned_ml) == pytest.approx((whole_ml, whole_ml / 2))
    assert (found.mean, found.active_volume_ml, found.tlg) == pytest.approx((8, whole_ml / 2, 8 * whole_ml / 2))
    assert "partly outside" in found.warnings[0]
