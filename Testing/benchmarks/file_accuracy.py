"""SUVs and contours read from public DICOM series, against their published values.

Run as `python -m Testing.benchmarks.file_accuracy`, with TRACERSEP_DATA set.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from Testing.benchmarks.tables import print_table
from Testing.data import data_folder
from tracersep.contour import resample_mask
from tracersep.io.contours import read_contours
from tracersep.io.images import read_volume
from tracersep.io.pet import read_pet

ARCHIVES = {"sts_001": "sts_001-whole-body-dicom.zip", "sts_003": "sts_003-dicom.zip"}


def reference_suvs(folder):
    """The minimum, median and maximum in a reference series' mask, with the scan and its source."""
    scan, source = read_pet(folder)
    values = scan.array[resample_mask(read_volume(folder / "mask" / "DRO_mask.nii.gz"), scan)]
    return np.array([values.min(), np.median(values), values.max()]), scan, source


def against_published(dicom_folder, nifti_folder):
    """The largest difference in SUV, the voxels in which the contours differ, and the voxels in the contour."""
    scan, source = read_pet(dicom_folder)
    published = read_volume(nifti_folder / "pet.nii.gz")
    block = scan.crop(scan.box_around(published.to_ras([[0, 0, 0], np.array(published.array.shape) - 1])))
    ours = resample_mask(read_contours(dicom_folder / "RTSTRUCT", scan, source)[0].mask, scan)
    theirs = resample_mask(read_volume(nifti_folder / "mask.nii.gz"), scan)
    return np.abs(block.upright().array - published.upright().array).max(), np.sum(ours ^ theirs), theirs.sum()


def main():
    data = data_folder() or sys.exit("Set TRACERSEP_DATA to the folder of public scans.")
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(data / "suv-reference.zip", scratch)
        rows = []
        for folder in sorted(Path(scratch).glob("DRO_?_?")):
            values, _, source = reference_suvs(folder)
            rows.append([folder.name, *(f"{value:.2f}" for value in values), source.details["suv_rule"]])
        print_table(["Series", "Minimum", "Median", "Maximum", "Rule"], rows)
        rows = []
        for name, archive in ARCHIVES.items():
            shutil.unpack_archive(data / archive, Path(scratch, name))
            difference, differing, voxels = against_published(Path(scratch, name), data / "contoured" / name)
            rows.append([name, f"{difference:.4f}", f"{differing} of {voxels}"])
        print_table(["Series", "Largest SUV difference", "Contour voxels that differ"], rows)


if __name__ == "__main__":
    main()
