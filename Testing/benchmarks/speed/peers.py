"""What someone would write without TracerSep, at each library's defaults."""

import warnings

import numpy as np
from skimage.segmentation import random_walker
from sklearn.decomposition import NMF

from Testing.benchmarks.speed.costs import Python

THRESHOLD_SCRIPT = """
import sys, SimpleITK as sitk
sitk.WriteImage(sitk.ReadImage(sys.argv[1]) >= 2.5, sys.argv[2])
"""
READING_SCRIPT = """
import sys, SimpleITK as sitk
for folder in sys.argv[1:]:
    for series in sitk.ImageSeriesReader.GetGDCMSeriesIDs(folder):
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder, series))
"""
NMF_SCRIPT = """
import sys, pydicom, sklearn.decomposition
frames = pydicom.dcmread(sys.argv[1]).pixel_array
sklearn.decomposition.NMF(6).fit_transform(frames.reshape(len(frames), -1).astype("float32"))
"""


def threshold_script(case):
    return Python("-c", THRESHOLD_SCRIPT, case.nifti, case.path("threshold.nii.gz"))


def reading_script(case):
    return Python("-c", READING_SCRIPT, *case.export.iterdir())


def nmf_script(case):
    return Python("-c", NMF_SCRIPT, case.dicom)


def nmf(case):
    """In float32, which is the quicker."""
    with warnings.catch_warnings(action="ignore"):  # It often stops at its limit of 200 iterations.
        NMF(6).fit_transform(case.study.frames.reshape(len(case.study.frames), -1).astype(np.float32, copy=False))


def walk_in_box(case):
    """The box's faces are background, and what is within 80% of its maximum is lesion."""
    block = case.scan.crop(case.scan.box_around(case.box_ras))
    seeds = np.full(block.array.shape, 2, np.int32)
    seeds[1:-1, 1:-1, 1:-1] = (block.array >= 0.8 * block.array.max())[1:-1, 1:-1, 1:-1]
    with warnings.catch_warnings(action="ignore"):
        random_walker(block.array, seeds, spacing=block.spacing_mm)
