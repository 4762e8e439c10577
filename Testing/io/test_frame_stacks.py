"""Dynamic studies that are not NM: stacks in image files, and dynamic PET."""

import pickle

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from Testing.io.scanner import enhanced, pattern, pet, save, suv_factor
from tracersep.errors import InputError
from tracersep.io.dynamic import DynamicOptions, load_dynamic, read_dynamic, read_post_void
from tracersep.io.frame_times import MissingTimes, parse_frame_times
from tracersep.io.images import Image, write_volume
from tracersep.study import planar_geometry
from tracersep.volume import Volume

FRAMES = pattern((5, 6, 8))
PLAIN = np.diag([5.0, 4, 1, 1])


def nifti(array, path, affine=PLAIN):
    nibabel.save(nibabel.Nifti1Image(array.T, affine), path)
    return path


@pytest.mark.parametrize(
    ("times", "starts", "last"),
    [
        ("2x2,2x10", [0, 2, 4, 14], 10),
        (" 2 X 2 s; 2\u00d71min ", [0, 2, 4, 64], 60),
        ("2*500ms + pause 9 + 1.5 + 3", [0, 0.5, 10, 11.5], 3),
        ("10", [0, 10, 20, 30], 10),
        (15, [0, 15, 30, 45], 15),
        ([1, 2, 3, 4], [0, 1, 3, 6], 4),
    ],
)
def test_frame_times_are_read_as_people_type_them(times, starts, last):
    start_s, duration_s = parse_frame_times(times, 4)
    assert (start_s.tolist(), duration_s[-1]) == (starts, last)


@pytest.mark.parametrize("times", ["", "4x0", "4x-1", "ten", "3x10", "10x4", "4x2,5", "999999999999x1", "nan", "4x1h"])
def test_frame_times_that_do_not_fit_are_refused(times):
    with pytest.raises(InputError, match="such as"):
        parse_frame_times(times, 4)


@pytest.mark.parametrize("form", ["3-D", "4-D", "nrrd", "nrrd list"])
def test_a_stack_takes_its_times_and_view_from_the_user(tmp_path, form):
    if "nrrd" in form:
        image = sitk.GetImageFromArray(FRAMES if form == "nrrd" else np.moveaxis(FRAMES, 0, -1), form != "nrrd")
        image.SetSpacing([5, 4, 1][: image.GetDimension()])
        sitk.WriteImage(image, path := tmp_path / "a.nrrd")
    else:
        path = nifti(FRAMES if form == "3-D" else FRAMES[:, None], tmp_path / "a.nii.gz")
    with pytest.raises(MissingTimes, match="its 5 frames") as asked:
        read_dynamic(path, view="posterior")
    assert pickle.loads(pickle.dumps(asked.value)).frame_count == 5
    with pytest.raises(InputError, match="Give the view"):
        read_dynamic(path, frame_times="10", need_view=True)
    study, source = read_dynamic(path, frame_times="2x1,3x10", view="anterior", nuclide="Tc99m")
    assert np.array_equal(study.frames[:, 0], FRAMES)
    assert (study.view, study.units, study.pixel_mm.tolist()) == ("anterior", "counts", [4, 5])
    assert (study.frame_start_s[-1], study.half_life_s) == (22, pytest.approx(21625, abs=5))
    assert source.details["entered_by_hand"] == "view, frame times, nuclide"


def test_a_stack_with_a_coronal_geometry_is_turned_by_it(tmp_path):
    leftwards_and_up = np.array([[-5.0, 0, 0, 0], [0, 0, 1, 0], [0, 4, 0, 0], [0, 0, 0, 1]])
    stored = FRAMES[:, ::-1, ::-1]
    for stack in (
        nifti(stored, tmp_path / "a.nii", leftwards_and_up),
        load_dynamic(Image(stored[None], leftwards_and_up, {})),
    ):
        study, _ = read_dynamic(stack, frame_times="10", view="posterior")
        assert np.array_equal(study.frames[:, 0], FRAMES)


def test_a_picture_in_an_image_file_serves_as_a_post_void_image(tmp_path):
    study, source = read_dynamic(nifti(FRAMES, tmp_path / "a.nii"), frame_times="10", view="posterior")
    path = nifti(FRAMES[0], tmp_path / "later.nii")
    later, _ = read_post_void(path, study, source, start_s=1800, frame_times="60", view="posterior")
    assert (later.frames.shape, later.frame_mid_s.tolist()) == ((1, 1, 6, 8), [1830])
    with pytest.raises(InputError, match="single frame"):
        read_dynamic(path, frame_times="60")


def test_a_4d_image_is_a_volume_in_time(tmp_path):
    frames = pattern((3, 4, 6, 8))
    study, _ = read_dynamic(nifti(frames, tmp_path / "a.nii"), frame_times="1min", units="Bq/mL", need_view=True)
    assert np.array_equal(study.frames, frames)
    assert (study.units, study.ijk_to_ras.tolist()) == ("Bq/mL", PLAIN.tolist())


@pytest.mark.parametrize(("view", "mirrored"), [("anterior", False), ("posterior", True)])
def test_a_coronal_geometry_that_mirrors_the_given_view_is_pointed_out(tmp_path, view, mirrored):
    write_volume(Volume(pattern(), planar_geometry("anterior", 4, 5)), tmp_path / "a.nrrd")
    study, source = read_dynamic(tmp_path / "a.nrrd", view=view, frame_times=10)
    assert np.array_equal(study.frames[:, 0], pattern()[..., :: -1 if mirrored else 1])
    assert ["mirrored" in warning for warning in source.warnings] == [True] * mirrored


def dynamic_pet(timing):
    """Frames of 10, 10 and 60 s that start 5 s before the injection, with the last written first."""
    frames = [
        pet(
            pattern() * (number + 1),
            drug={"RadiopharmaceuticalStartTime": "110005"},
            SeriesType=["DYNAMIC", "IMAGE"],
            ActualFrameDuration=1000 * duration,
            AcquisitionTime=f"1100{start:02}" if timing in ("acquisition", "enhanced") else "110000",
            FrameReferenceTime=1000 * (start + (duration / 2 if timing == "middle" else 0)),
        )
        for number, (start, duration) in enumerate([(0, 10), (10, 10), (20, 60)])
    ]
    return [dataset for frame in frames[::-1] for dataset in frame]


@pytest.mark.parametrize("timing", ["acquisition", "start", "middle", "enhanced"])
def test_row_19_dynamic_pet_gets_its_true_frame_starts(tmp_path, timing):
    files = dynamic_pet(timing)
    study, _ = read_dynamic(save([enhanced(files)] if timing == "enhanced" else files, tmp_path))
    assert (study.frame_start_s.tolist(), study.frame_duration_s.tolist()) == ([0, 10, 20], [10, 10, 60])
    factor = suv_factor(3600 if timing == "enhanced" else -5)
    assert study.frames == pytest.approx(np.array([1, 2, 3])[:, None, None, None] * pattern() * factor)
    assert (study.units, study.half_life_s) == ("SUVbw", None)


@pytest.mark.parametrize("next_day", ["20310406", "20310405"], ids=["dated", "with the date left as it was"])
def test_dynamic_pet_runs_on_through_midnight(tmp_path, next_day):
    files = dynamic_pet("acquisition")
    for dataset in files:
        start = int(dataset.AcquisitionTime[-2:])
        dataset.AcquisitionTime = f"0000{start - 10:02}" if start else "235950"
        dataset.AcquisitionDate = next_day if start else "20310405"
    study, _ = read_dynamic(save(files, tmp_path))
    assert study.frame_start_s.tolist() == [0, 10, 20]
    assert study.frames[:, 0, 0, 0] / study.frames[0, 0, 0, 0] == pytest.approx([1, 2, 3])


def test_a_slice_missing_from_one_time_frame_is_refused(tmp_path):
    with pytest.raises(InputError, match="missing"):
        read_dynamic(save(dynamic_pet("acquisition")[1:], tmp_path))


@pytest.mark.parametrize("stored_mm", [1, 0.48, 0.0048, 4800], ids=["default", "cm", "m", "um"])
def test_a_renogram_stack_without_a_true_pixel_size_asks_for_it(tmp_path, stored_mm):
    path = nifti(np.ones((3, 128, 128), np.uint8), tmp_path / "a.nii", np.diag([stored_mm, stored_mm, 1, 1]))
    options = DynamicOptions(view="posterior", frame_times="10", need_view=True)
    with pytest.raises(InputError, match="Give the pixel size"):
        read_dynamic(path, options)
    study, source = read_dynamic(path, options, pixel_mm=4.8)
    assert study.pixel_mm.tolist() == [4.8, 4.8]
    assert "pixel size" in source.details["entered_by_hand"]
    with pytest.raises(InputError, match="pixel size must be"):
        read_dynamic(path, options, pixel_mm=float("nan"))
