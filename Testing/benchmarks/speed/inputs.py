"""Simulated scans and studies of each size, and their files. Each is made when it is first needed."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np
from pydicom import uid

from Testing.benchmarks.follow_ups import with_noise
from Testing.io import scanner
from tracersep.io.images import write_segmentation, write_volume
from tracersep.io.nm_writer import write_nm
from tracersep.pet import delineate
from tracersep.phantoms.pet import FIELD_RAS_MM, pet_phantom
from tracersep.phantoms.pet_lesions import Tumour
from tracersep.phantoms.renal import GRID, random_patient, renal_phantom
from tracersep.renal import analyse
from tracersep.study import planar_geometry
from tracersep.volume import Volume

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
SCANS["1 lesion"] = SCANS["200 lesions"] = SCANS["usual"]
_LATTICE_RAS = list(product(np.arange(-100, 101, 40), np.arange(-55, 56, 36), np.arange(-340, 101, 40)))
_SOWN = [
    Tumour(tuple(centre), volume_ml=1 + number % 5, suv=12, seed=number)
    for number, centre in enumerate(np.random.default_rng(0).permutation(_LATTICE_RAS)[:199])
]
_FIRST = Tumour((80.0, -1.0, 40.0), volume_ml=4, suv=12)
TUMOURS = {"400 mL": [Tumour((75.0, -15.0, 25.0), 400)], "1 lesion": [_FIRST], "200 lesions": [_FIRST, *_SOWN]}
"""In the other scans, the tumour is one of 20 to 50 mL that varies with the seed."""
CT_MATRIX = 512
COHORTS = {"small": 1, "usual": 2, "tenfold": 20}
STUDIES = {
    # name: (pixels along a side, frames, seconds each)
    "small": (64, 72, 20.0),
    "usual": (128, 180, 10.0),
    "tenfold": (256, 450, 4.0),
}


def file_named(name):
    """Make a property of a method that writes a case's file or folder, which it is asked to do once."""

    def decorate(write):
        def path(case):
            if not case.path(name).exists():
                write(case, case.path(name))
            return case.path(name)

        return property(path)

    return decorate


@dataclass(frozen=True)
class Case:
    size: str
    seed: int
    scratch: Path

    float32_bytes = None
    """The size of the input, where memory is judged against it."""

    def path(self, name):
        folder = self.scratch / f"{self.size}-{self.seed}"
        folder.mkdir(exist_ok=True)
        return folder / name


class PetCase(Case):
    """A scan with one lung tumour, unless `TUMOURS` says otherwise."""

    @cached_property
    def scan(self):
        return _padded(_phantom(self.size, self.seed).scan, SCANS[self.size][0])

    @property
    def truth(self):
        return _phantom(self.size, self.seed).lesions[0]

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

    @file_named("scan.nii.gz")
    def nifti(self, path):
        write_volume(self.scan, path)

    @file_named("reader.seg.nrrd")
    def reference(self, path):
        write_segmentation([self.truth], self.scan, path)

    @file_named("export/pet")
    def dicom(self, path):
        """A file per slice, in Bq/mL."""
        suv_per_step = float(self.scan.array.max()) / np.iinfo(np.int16).max
        slope = f"{suv_per_step / scanner.suv_factor(3600):.6g}"
        pixels = (self.scan.array / suv_per_step).astype(np.int16)
        scanner.save(scanner.pet(pixels, place=_place(self.scan), RescaleSlope=slope), path)


class PetCtCase(PetCase):
    """The same with a CT of 512 x 512 pixels on each of its slices."""

    @property
    def float32_bytes(self):
        return super().float32_bytes + 4 * len(self.scan.array) * CT_MATRIX**2

    @cached_property
    def ct(self):
        coarse = _padded(_phantom(self.size, self.seed).ct, SCANS[self.size][0], -1000)
        step = coarse.array.shape[1] / CT_MATRIX
        nearest = ((np.arange(CT_MATRIX) + 0.5) * step).astype(int)
        ijk_to_ras = coarse.ijk_to_ras * [step, step, 1, 1]
        ijk_to_ras[:3, 3] = coarse.to_ras([0, (step - 1) / 2, (step - 1) / 2])
        pixels = coarse.array.astype(np.int16).take(nearest, 1).take(nearest, 2)
        pixels += np.random.default_rng(self.seed).normal(0, 15, pixels.shape[1:]).astype(np.int16)
        return Volume(pixels, ijk_to_ras, "HU")

    @file_named("ct.nii")
    def ct_nifti(self, path):
        write_volume(self.ct, path)

    @file_named("export/ct")
    def ct_dicom(self, path):
        scanner.save(scanner.slices(uid.CTImageStorage, "CT", self.ct.array, number=2, **_place(self.ct)), path)

    @property
    def export(self):
        """One folder that holds both series."""
        (folder,) = {self.dicom.parent, self.ct_dicom.parent}
        return folder


class ResponseCase(PetCase):
    """The same with a follow-up: the tumour has faded, the table has moved, the spine is bent, and the noise is new."""

    @property
    def float32_bytes(self):
        return 2 * super().float32_bytes

    @cached_property
    def followup(self):
        scan = _phantom(self.size, self.seed).scan
        array = scan.array.copy()
        array[scan.box_around(self.truth.mask.corners_ras())][self.truth.mask.array] *= 0.6
        for level, plane in enumerate(array):
            bend_mm = 12 * np.sin(level * scan.spacing_mm[0] / 130)
            plane[:] = np.roll(plane, round(bend_mm / scan.spacing_mm[2]), axis=1)
        ijk_to_ras = scan.ijk_to_ras.copy()
        ijk_to_ras[:3, 3] += (15, -30, 120)
        moved = with_noise(replace(scan, array=array, ijk_to_ras=ijk_to_ras), np.random.default_rng(self.seed))
        return _padded(replace(moved, array=moved.array.astype(np.float32)), SCANS[self.size][0])

    @property
    def in_sul(self):
        """Both scans, of a patient without fat."""
        return [replace(scan, units="SUL") for scan in (self.scan, self.followup)]

    @file_named("followup.nii.gz")
    def followup_nifti(self, path):
        write_volume(self.followup, path)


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

    @file_named("study.dcm")
    def dicom(self, path):
        write_nm(self.study, path)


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


@cache
def _phantom(size, seed):
    _, spacing_mm, superior_mm = SCANS[size]
    phantom = pet_phantom(seed, tumours=TUMOURS.get(size), spacing_mm=spacing_mm, superior_mm=superior_mm)
    return replace(phantom, organs={})  # they would fill the memory


def _padded(volume, shape, air=0):
    missing = np.subtract(shape, volume.array.shape)
    ijk_to_ras = volume.ijk_to_ras.copy()
    ijk_to_ras[:3, 3] = volume.to_ras(-(missing // 2))
    array = np.pad(volume.array, np.transpose([missing // 2, missing - missing // 2]), constant_values=air)
    return replace(volume, array=array, ijk_to_ras=ijk_to_ras)


def _place(volume):
    """Say where an upright volume lies, as `scanner.slices` takes it."""
    origin = volume.to_ras([0, 0, 0]) * [-1, -1, 1]
    return {"spacing": tuple(volume.spacing_mm.round(4)), "cosines": (-1, 0, 0, 0, -1, 0), "origin": origin}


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
