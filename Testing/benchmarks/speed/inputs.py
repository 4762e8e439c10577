"""Simulated scans and studies of each size, and their files. Each is made when it is first needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from Testing.io import scanner
from tracersep.io.images import write_segmentation, write_volume
from tracersep.io.nm_writer import write_nm
from tracersep.pet import delineate
from tracersep.phantoms.pet import FIELD_RAS_MM, pet_phantom
from tracersep.phantoms.pet_lesions import Tumour
from tracersep.phantoms.renal import GRID, random_patient, renal_phantom
from tracersep.renal import analyse
from tracersep.study import planar_geometry

SIZES = ("small", "usual", "tenfold")
SCANS = {
    # name: (voxels, their size in mm, the range of S in mm)
    "small": ((50, 120, 120), (3.27, 5.47, 5.47), (-70, 91)),  # the paper's chest scan
    "usual": ((256, 168, 168), (3.68, 4.07, 4.07), FIELD_RAS_MM[2]),
    "tenfold": ((558, 360, 360), (1.685, 1.9, 1.9), FIELD_RAS_MM[2]),
    "large": ((400, 256, 256), (2.353, 2.73, 2.73), FIELD_RAS_MM[2]),
    "1 mm": ((200, 400, 600), (1.0, 1.0, 1.0), (-80, 119)),
    "400 mL": ((140, 300, 300), (2.0, 2.0, 2.0), (-130, 148)),
}
TUMOURS = {"400 mL": [Tumour((75.0, -15.0, 25.0), volume_ml=400)]}
"""In the other scans, the tumour is one of 20 to 50 mL that varies with the seed."""
COHORTS = {"small": 1, "usual": 2, "tenfold": 20}
STUDIES = {
    # name: (pixels along a side, frames, seconds each)
    "small": (64, 72, 20.0),
    "usual": (128, 180, 10.0),
    "tenfold": (256, 450, 4.0),
}


@dataclass(frozen=True)
class Case:
    size: str
    seed: int
    scratch: Path

    float32_bytes = None
    """The size of the input, where memory is judged against it."""

    def path(self, name):
        folder = self.scratch / f"{type(self).__name__}-{self.size}-{self.seed}"
        folder.mkdir(exist_ok=True)
        return folder / name


class PetCase(Case):
    """A scan with one lung tumour."""

    @cached_property
    def _phantom(self):
        shape, spacing_mm, superior_mm = SCANS[self.size]
        phantom = pet_phantom(self.seed, tumours=TUMOURS.get(self.size), spacing_mm=spacing_mm, superior_mm=superior_mm)
        missing = np.subtract(shape, phantom.scan.array.shape)
        ijk_to_ras = phantom.scan.ijk_to_ras.copy()
        ijk_to_ras[:3, 3] = phantom.scan.to_ras(-(missing // 2))
        array = np.pad(phantom.scan.array, np.transpose([missing // 2, missing - missing // 2]))
        return replace(phantom.scan, array=array, ijk_to_ras=ijk_to_ras), phantom.lesions[0]

    @property
    def scan(self):
        return self._phantom[0]

    @property
    def truth(self):
        return self._phantom[1]

    @property
    def float32_bytes(self):
        return 4 * self.scan.array.size

    @property
    def click_ras(self):
        return self.truth.mask.to_ras(np.argwhere(self.truth.mask.array).mean(axis=0))

    @property
    def box_ras(self):
        """15 mm wider than the tumour on every side."""
        corners = self.truth.mask.corners_ras()
        return np.array([corners.min(axis=0) - 15, corners.max(axis=0) + 15])

    @cached_property
    def result(self):
        result = delineate(self.scan)
        if not result.accepted:
            raise RuntimeError(f"No tumour was found in {self}, so its timings would flatter.")
        return result

    @cached_property
    def nifti(self):
        write_volume(self.scan, self.path("scan.nii.gz"))
        return self.path("scan.nii.gz")

    @cached_property
    def reference(self):
        write_segmentation([self.truth], self.scan, self.path("reader.seg.nrrd"))
        return self.path("reader.seg.nrrd")

    @cached_property
    def dicom(self):
        """A file per slice, in Bq/mL."""
        suv_per_step = float(self.scan.array.max()) / np.iinfo(np.int16).max
        place = {
            "spacing": tuple(self.scan.spacing_mm.round(4)),
            "cosines": (-1, 0, 0, 0, -1, 0),
            "origin": self.scan.to_ras([0, 0, 0]) * [-1, -1, 1],
        }
        slope = f"{suv_per_step / scanner.suv_factor(3600):.6g}"
        series = scanner.pet((self.scan.array / suv_per_step).astype(np.int16), place=place, RescaleSlope=slope)
        return scanner.save(series, self.path("dicom"))


class RenalCase(Case):
    """One whole posterior view of a random patient, who moves by 10 mm if the seed is even."""

    @cached_property
    def study(self):
        matrix, count, duration_s = STUDIES[self.size]
        protocol = {"matrix": min(matrix, GRID), "phases": ((count, duration_s),), "views": ("posterior",)}
        motion_mm = (0.0, 0.0) if self.seed % 2 else (8.0, 6.0)
        patient = replace(random_patient(self.seed), cropped=False, motion_mm=motion_mm, **protocol)
        study = renal_phantom(patient, self.seed).study
        return study if matrix <= GRID else _with_half_size_pixels(study, np.random.default_rng(self.seed))

    @property
    def float32_bytes(self):
        return 4 * self.study.frames.size

    @cached_property
    def result(self):
        result = analyse(self.study)
        if result.left_percent is None:
            raise RuntimeError(f"No split function was found in {self}, so its timings would flatter.")
        return result

    @cached_property
    def dicom(self):
        write_nm(self.study, self.path("study.dcm"))
        return self.path("study.dcm")


class Cohort(Case):
    """It grows in its number of cases, each of which is the same small scan or study."""

    @cached_property
    def pet_list(self):
        case = PetCase("small", self.seed, self.scratch)
        return self._write_list("scans.csv", "scan,reference", f"{case.nifti},{case.reference}")

    @cached_property
    def renal_list(self):
        return self._write_list("studies.csv", "study", RenalCase("small", self.seed, self.scratch).dicom)

    def _write_list(self, name, columns, cells):
        rows = [f"id,{columns}", *(f"case{number},{cells}" for number in range(COHORTS[self.size]))]
        self.path(name).write_text("\n".join(rows))
        return self.path(name)


def _with_half_size_pixels(study, random):
    """Each count falls in either half of its pixel, so that the noise is still Poisson's."""
    frames = study.frames.astype(np.int16)
    for axis in (2, 3):
        first = random.binomial(frames, 0.5).astype(np.int16)
        shape = list(frames.shape)
        shape[axis] *= 2
        frames = np.stack([first, frames - first], axis + 1).reshape(shape)
    ijk_to_ras = planar_geometry(study.view, *study.pixel_mm / 2)
    return replace(study, frames=frames.astype(np.float32), ijk_to_ras=ijk_to_ras)
