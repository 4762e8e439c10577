"""A whole-body FDG PET with known truth.

The body is built of ellipsoids, in RAS millimetres with the origin on the midline, half-way up the lungs. Its build
and every organ's uptake vary with the seed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.contour import Contour
from tracersep.phantoms.pet_lesions import FWHM_PER_SIGMA, Tumour, insert_tumour
from tracersep.volume import SUV, Volume

Heart = Literal["ring", "partial", "ball", "cold"]
HEARTS: tuple[Heart, ...] = ("ring", "partial", "ball", "cold")
Point = tuple[float, float, float]

FIELD_RAS_MM = ((-260.0, 260.0), (-170.0, 170.0), (-540.0, 400.0))
WATER_PER_MM = 0.0096
"""Linear attenuation at 511 keV."""
LUNG_DENSITY = 0.3
SCATTER_FRACTION, SCATTER_SIGMA_MM = 0.04, 35.0
"""What scatter correction leaves behind: a faint, wide halo."""
COUNTS_PER_SUV_ML = 4000.0
"""Counts without attenuation. This gives the liver a noise of about a tenth, as in clinical scans."""
SOFT_TISSUE_HU = 40.0
HOUNSFIELD = {"air": -1000.0, "lungs": -800.0, "fat": -100.0, "fluid": 10.0, "bladder": 10.0, "marrow": 300.0}
SPREAD = (Tumour((12, 12, 58), 4.0, 9.0, seed=1), Tumour((75, 0, -135), 10.0, 9.0, seed=2))


@dataclass(frozen=True, eq=False)
class PetPhantom:
    """A simulated scan in SUV, and the truth behind it. `organs` holds masks by name, such as "myocardium".

    `ct` is a plain CT of the same body and lesions, in Hounsfield units.
    """

    scan: Volume
    lesions: tuple[Contour, ...]
    lungs: Volume
    organs: dict[str, Volume]
    ct: Volume


def pet_phantom(
    seed: int = 0,
    *,
    tumours: Sequence[Tumour] | None = None,
    heart: Heart = "ring",
    arms_up: bool = True,
    spacing_mm: Point = (4.0, 4.0, 4.0),
    fwhm_mm: float = 7.0,
    superior_mm: tuple[float, float] = FIELD_RAS_MM[2],
    airless: Literal["left", "right"] | None = None,
    spread: bool = False,
) -> PetPhantom:
    """Simulate a scan from the thighs to the top of the head.

    Parameters
    ----------
    tumours
        The lesions. By default one in the right lung, whose size and uptake vary with the seed; `()` for none.
        The lungs' centres are near (75, -10, 10) and (-75, -20, 10).
    heart
        The myocardium's uptake: the whole wall of the left ventricle, a part of it, a ball (a small, thick
        ventricle), or no more than the blood's.
    spacing_mm
        Voxel size in array order (k, j, i).
    superior_mm
        The range of S that the scan covers. (-140, 140) is a chest slab.
    airless
        A side whose lung holds fluid instead of air.
    spread
        Whether to add, after the other lesions, a mediastinal node and a metastasis in the liver.

    Examples
    --------
    >>> phantom = pet_phantom(superior_mm=(-170, 140), spread=True)
    >>> len(phantom.lesions), phantom.scan.units, phantom.ct.units
    (3, 'SUVbw', 'HU')
    """
    rng = np.random.default_rng(seed)
    body = _Body(_grid(spacing_mm, superior_mm), build=rng.uniform((0.92, 0.9, 0.93), (1.08, 1.12, 1.07)))
    _add_frame(body, rng, arms_up)
    _add_chest(body, rng, airless)
    _add_abdomen(body, rng)
    _add_heart(body, rng, heart)
    scan = _acquire(body, fwhm_mm, rng)

    lesions, ct = [], np.array([HOUNSFIELD.get(name, SOFT_TISSUE_HU) for name in body.names], np.float32)[body.labels]
    tumours = [*([_usual_tumour(rng)] if tumours is None else tumours), *(SPREAD if spread else ())]
    for number, tumour in enumerate(tumours, start=1):
        scan, mask = insert_tumour(scan, tumour, fwhm_mm=fwhm_mm)
        lesions.append(Contour(f"Lesion {number}", mask))
        ct[scan.box_around(mask.corners_ras())][mask.array] = SOFT_TISSUE_HU
    organs = {name: scan.like(body.labels == label) for label, name in enumerate(body.names) if label}
    lungs = organs.pop("lungs")
    return PetPhantom(scan, tuple(lesions), lungs, organs, Volume(ct, scan.ijk_to_ras, "HU"))


def _usual_tumour(rng: np.random.Generator) -> Tumour:
    right, anterior, superior = rng.uniform((62, -30, 15), (80, 5, 45))
    return Tumour((right, anterior, superior), rng.uniform(20, 50), rng.uniform(6, 10), seed=int(rng.integers(2**31)))


def _grid(spacing_mm: Point, superior_mm: tuple[float, float]) -> Volume:
    limits = np.array([*FIELD_RAS_MM[:2], superior_mm])
    ijk_to_ras = np.diag([*spacing_mm[::-1], 1.0])
    ijk_to_ras[:3, 3] = limits[:, 0]
    shape = np.ptp(limits, axis=1)[::-1] // spacing_mm + 1
    return Volume(np.zeros(shape.astype(int), np.float32), ijk_to_ras, SUV, "FDG")


class _Body:
    """Tissues painted one over another. `build` stretches the whole patient along R, A and S."""

    def __init__(self, grid: Volume, build: NDArray) -> None:
        self.grid = grid
        self.labels = np.zeros(grid.array.shape, np.uint8)
        self.names, self.suvs = ["air"], [0.0]
        steps = np.ogrid[tuple(slice(size) for size in grid.array.shape)][::-1]
        self.ras = [
            ((grid.ijk_to_ras[axis, 3] + steps[axis] * grid.ijk_to_ras[axis, axis]) / build[axis]).astype(np.float32)
            for axis in range(3)
        ]

    def ellipsoid(self, centre: Point, radii: Point, length_power: int = 2) -> NDArray[np.bool_]:
        """Mark an ellipsoid. A higher `length_power` makes it more like an upright cylinder."""
        right, anterior, superior = ((self.ras[axis] - centre[axis]) / radii[axis] for axis in range(3))
        return right**2 + anterior**2 <= 1 - superior**length_power

    def pair(self, centre: Point, radii: Point, length_power: int = 2) -> NDArray[np.bool_]:
        mirrored = (-centre[0], centre[1], centre[2])
        return self.ellipsoid(centre, radii, length_power) | self.ellipsoid(mirrored, radii, length_power)

    def paint(self, name: str, where: NDArray[np.bool_], suv: float) -> None:
        self.labels[where] = len(self.names)
        self.names.append(name)
        self.suvs.append(suv)


def _add_frame(body: _Body, rng: np.random.Generator, arms_up: bool) -> None:
    """Fat, muscle, marrow and the head."""
    fat_mm = rng.uniform(4, 28)
    body.paint("fat", body.ellipsoid((0, 0, -190), (158 + fat_mm, 108 + fat_mm, 372), 12), rng.uniform(0.25, 0.4))
    trunk = body.ellipsoid((0, 0, -190), (158, 108, 366), 12)
    neck = body.ellipsoid((0, -10, 200), (55, 55, 90), 8)
    head = body.ellipsoid((0, 0, 290), (74, 92, 88))
    shoulders = body.pair((130, -10, 130), (85, 58, 48))
    arms = body.pair((165, -10, 290), (42, 45, 170), 8) if arms_up else body.pair((200, -15, -130), (38, 44, 280), 8)
    body.paint("muscle", trunk | neck | head | shoulders | arms, rng.uniform(0.65, 0.9))
    body.paint("marrow", body.ellipsoid((0, -55, -90), (19, 17, 320), 12), rng.uniform(1.5, 3.0))
    body.paint("brain", body.ellipsoid((0, 0, 308), (64, 80, 58)), rng.uniform(7, 11))


def _add_chest(body: _Body, rng: np.random.Generator, airless: str | None) -> None:
    """Paint the lungs, and the mediastinum between them."""
    cage = body.ellipsoid((0, 0, -70), (138, 92, 215), 4)
    lungs = body.pair((66, -8, -70), (78, 100, 200)) & cage & (body.ras[2] > -125) & (np.abs(body.ras[0]) > 22)
    lungs &= ~body.ellipsoid((0, 15, -10), (34, 62, 150), 4)
    body.paint("lungs", lungs, rng.uniform(0.35, 0.6))
    if airless:
        body.paint("fluid", lungs & ((body.ras[0] > 0) == (airless == "right")), 1.0)
    vessels = body.ellipsoid((0, 15, 10), (26, 42, 85), 4) | body.ellipsoid((-24, -32, -90), (12, 12, 170), 8)
    hila = body.pair((36, -5, 10), (16, 12, 18))
    body.paint("blood", vessels | hila | body.ellipsoid((-10, 34, -45), (62, 48, 50)), rng.uniform(1.4, 2.0))


def _add_abdomen(body: _Body, rng: np.random.Generator) -> None:
    """Paint what lies under the diaphragm, whose right dome is the higher."""
    dome_mm = rng.uniform(-10, 10)
    body.paint("bowel", body.ellipsoid((-55, 8, -185 + dome_mm), (82, 80, 105), 4), rng.uniform(0.9, 1.2))
    liver = body.ellipsoid((62, 2, -140 + dome_mm), (76, 80, 82))
    body.paint("liver", liver | body.ellipsoid((0, 45, -128), (65, 38, 32)), rng.uniform(2.0, 3.0))
    body.paint("spleen", body.ellipsoid((-98, -38, -135 + dome_mm), (30, 38, 48)), rng.uniform(1.7, 2.3))
    body.paint("stomach", body.ellipsoid((-58, 22, -128 + dome_mm), (28, 26, 30)), rng.uniform(2.0, 4.5))
    body.paint("kidneys", body.pair((66, -45, -245), (24, 22, 48)), rng.uniform(3, 7))
    body.paint("bladder", body.ellipsoid((0, 40, -465), (36, 32, 30)), rng.uniform(15, 60))


def _add_heart(body: _Body, rng: np.random.Generator, heart: Heart) -> None:
    """Paint the left ventricle: a cup whose apex points to the left, forwards and down."""
    axis = np.array([-0.65, 0.6, -0.45]) + rng.normal(0, 0.08, 3)
    axis = (axis / np.linalg.norm(axis)).astype(np.float32)
    offsets = [ras - centre for ras, centre in zip(body.ras, (-42, 36, -52), strict=True)]
    along = offsets[0] * axis[0] + offsets[1] * axis[1] + offsets[2] * axis[2]
    across_squared = sum(offset**2 for offset in offsets) - along**2
    radius_mm = 27 if heart == "ball" else rng.uniform(31, 38)
    ventricle = across_squared + (along / 1.4) ** 2 <= radius_mm**2
    cavity = across_squared + (along / 1.6) ** 2 <= (5 if heart == "ball" else radius_mm - 11) ** 2
    wall = ventricle & ~cavity & (along > -0.9 * radius_mm)
    if heart == "partial":
        wall &= offsets[0] + offsets[1] < 0  # the lateral wall alone, as after a short fast
    blood_suv = body.suvs[body.names.index("blood")]
    body.paint("ventricle", ventricle, blood_suv)
    body.paint("myocardium", wall, blood_suv if heart == "cold" else rng.uniform(7, 15))


def _acquire(body: _Body, fwhm_mm: float, rng: np.random.Generator) -> Volume:
    """Blur, scatter and count the photons, then correct for attenuation and filter, as a reconstruction does."""
    grid = body.grid
    sigma = fwhm_mm / FWHM_PER_SIGMA / np.sqrt(2) / grid.spacing_mm  # half the variance before counting, half after
    activity = ndimage.gaussian_filter(np.array(body.suvs, np.float32)[body.labels], sigma)
    halo = ndimage.uniform_filter(activity, np.round(SCATTER_SIGMA_MM * np.sqrt(12) / grid.spacing_mm).astype(int))
    activity += SCATTER_FRACTION * (np.maximum(halo, 0) - activity)

    densities = [{"air": 0.0, "lungs": LUNG_DENSITY}.get(name, 1.0) for name in body.names]
    density = np.array(densities, np.float32)[body.labels]
    survival = sum(
        np.exp(-WATER_PER_MM * grid.spacing_mm[axis] * density.sum(axis=axis, keepdims=True)) for axis in (1, 2)
    )
    sensitivity = COUNTS_PER_SUV_ML * grid.voxel_ml * survival / 2
    corrected = (rng.poisson(activity * sensitivity) / sensitivity).astype(np.float32)
    return replace(grid, array=ndimage.gaussian_filter(corrected, sigma))
