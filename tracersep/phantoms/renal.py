"""A simulated dynamic renal study with known truth: compartments in a 3-D body, seen by a gamma camera."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.phantoms.compartments import TC99M_HALF_LIFE_S, Series, appearance_s, per_frame
from tracersep.phantoms.renal_anatomy import SLAB_MM, Shape, Space, build_anatomy
from tracersep.phantoms.renal_kinetics import Kinetics, simulate_kinetics
from tracersep.phantoms.renal_patient import RenalPatient, SimulatedKidney, random_patient
from tracersep.study import DynamicStudy, View, planar_geometry

__all__ = ["RenalPatient", "RenalPhantom", "SimulatedKidney", "random_patient", "renal_phantom"]

GRID = 128
FIELD_MM = 480.0
DEPTH_MM = 240.0
ATTENUATION_PER_MM = 0.0153
LUNG_DENSITY = 0.3
SCATTER_SIGMA_MM = 28.0
BLUR_LAYERS = 6
POST_VOID_IMAGE_S = 60.0

# For each organ: the blood that fills it, the fraction of it that is blood, and its interstitium against soft tissue's.
PERFUSION = {
    "right heart": ("right heart", 0.85, 0.2),
    "left heart": ("arteries", 0.85, 0.2),
    "arteries": ("arteries", 1.0, 0.0),
    "lungs": ("lungs", 0.13, 0.3),
    "spleen": ("spleen", 0.45, 0.8),
    "liver": ("liver", 0.25, 1.0),
    "tissue": ("tissue", 0.035, 1.0),
    "zone": ("kidney blood", 0.2, 1.0),
}


@dataclass(frozen=True, eq=False)
class RenalPhantom:
    """A study and its truth.

    Attributes
    ----------
    left_percent
        The left kidney's share of the clearance; None where there is no kidney.
    pelvis_appearance_s
        By side: where the tangent at the steepest rise of the pelvis's true content meets zero.
    masks
        The organs' shadows on the first frame of `study`: "left kidney", "left pelvis", "heart", "liver" and so on.
    contents, taken_up
        By side, the fraction of the dose in the kidney's parenchyma and pelvis during each frame, and that which has
        entered it until then.
    """

    study: DynamicStudy
    patient: RenalPatient
    left_percent: float | None
    pelvis_appearance_s: dict[str, float | None]
    masks: dict[str, NDArray[np.bool_]]
    contents: dict[str, NDArray[np.float64]]
    taken_up: dict[str, NDArray[np.float64]]
    post_void: DynamicStudy | None


def renal_phantom(patient: RenalPatient | None = None, seed: int = 0) -> RenalPhantom:
    """Simulate a study of `patient` (by default a healthy adult, on 180 frames of 128 x 128).

    The seed sets the shapes and places of the organs, the circulation, the camera's resolution, sensitivity and
    scatter, and the counting noise.

    Examples
    --------
    >>> phantom = renal_phantom(RenalPatient(left_percent=30, matrix=64, phases=((40, 15.0),)))
    >>> phantom.study.frames.shape, round(phantom.left_percent)
    ((40, 1, 64, 64), 30)
    """
    patient = patient or RenalPatient()
    random = np.random.default_rng([seed, 2])
    duration_s = np.concatenate([np.full(count, seconds, dtype=float) for count, seconds in patient.phases])
    start_s = np.cumsum(duration_s) - duration_s
    end_s = max(duration_s.sum(), (patient.post_void_s or 0) + POST_VOID_IMAGE_S)
    kinetics = simulate_kinetics(patient, int(end_s - patient.injection_s) + 2, random)
    camera = _Camera(patient, random)
    organs = build_anatomy(patient, camera.space, random)
    activity = _activity_per_voxel(organs, kinetics, camera.voxel_ml, random)
    masks = _shadows(organs, patient.matrix)
    window = _kidney_window(masks, camera.pixel_mm) if patient.cropped else (slice(None), slice(None))
    images = {view: camera.project(organs, view) for view in patient.views}

    def acquire(start_s: NDArray, duration_s: NDArray) -> DynamicStudy:
        first, *second = (camera.record(images[view], activity, start_s, duration_s, view, window) for view in images)
        return replace(first, opposite=second[0]) if second else first

    def in_frames(series: Series) -> NDArray[np.float64]:
        return per_frame(series, start_s - patient.injection_s, duration_s) / duration_s

    post_void = None
    study = acquire(start_s, duration_s)
    if patient.post_void_s is not None:
        post_void = acquire(np.array([patient.post_void_s]), np.array([POST_VOID_IMAGE_S]))
    contents = {
        side: sum(kinetics.amounts[name] for name in kinetics.amounts if _is_kidney(name, side))
        for side in ("left", "right")
    }
    return RenalPhantom(
        study=study,
        patient=patient,
        left_percent=patient.left_percent if patient.function > 0 else None,
        pelvis_appearance_s={side: _appearance_s(kinetics.amounts[f"{side} pelvis"], patient) for side in contents},
        masks={name: _as_seen(mask[window], patient.views[0]) for name, mask in masks.items()},
        contents={side: in_frames(np.asarray(content)) for side, content in contents.items()},
        taken_up={side: in_frames(amount) for side, amount in kinetics.taken_up.items()},
        post_void=post_void,
    )


class _Camera:
    """Projects organs with attenuation, depth-dependent blur and scatter, and counts what arrives."""

    def __init__(self, patient: RenalPatient, random: np.random.Generator) -> None:
        self.patient, self.random = patient, random
        zoom = 1 / min(1.0, patient.size + 0.15)
        self.grid_mm = FIELD_MM / zoom / GRID * random.uniform(0.95, 1.1)
        self.pixel_mm = self.grid_mm * GRID / patient.matrix
        self.slab_mm = SLAB_MM * patient.size
        self.voxel_ml = self.grid_mm**2 * self.slab_mm / 1000
        self.counts_per_s = patient.dose_mbq * random.uniform(65, 110)
        self.blur_mm, self.blur_per_mm = random.uniform(2.5, 3.8), random.uniform(0.016, 0.026)
        self.scatter_per_mm = random.uniform(0.003, 0.006)
        axis = ((np.arange(GRID) - (GRID - 1) / 2) * self.grid_mm / patient.size).astype(np.float32)
        depth = np.arange(SLAB_MM / 2, DEPTH_MM, SLAB_MM, dtype=np.float32)
        self.space = Space(
            axis[:, None, None] + random.uniform(-20, 20), axis[:, None] + random.uniform(-15, 15), depth
        )

    def project(self, organs: dict[str, Shape], view: View) -> dict[str, NDArray]:
        """Each organ's image on the fine grid, as seen from behind, for unit activity in each of its voxels."""
        towards = slice(None) if view == "posterior" else slice(None, None, -1)
        body = np.logical_or.reduce(list(organs.values()))
        density = (body - np.float32(1 - LUNG_DENSITY) * organs["lungs"])[..., towards]
        path_mm = (np.cumsum(density, axis=2) - density / 2) * np.float32(self.slab_mm)
        primary = np.exp(-ATTENUATION_PER_MM * path_mm)
        scattered = primary * path_mm * self.scatter_per_mm
        distances_mm = (np.arange(BLUR_LAYERS) + 0.5) / BLUR_LAYERS * DEPTH_MM * self.patient.size
        sigmas = np.hypot(self.blur_mm, self.blur_per_mm * (distances_mm + 60)) / self.grid_mm
        images = {}
        for name, organ in organs.items():
            shape = organ[..., towards]
            layers = np.einsum("zxls,zxls->lzx", *(a.reshape(GRID, GRID, BLUR_LAYERS, -1) for a in (primary, shape)))
            scatter = np.einsum("zxy,zxy->zx", scattered, shape)
            images[name] = ndimage.gaussian_filter(scatter, SCATTER_SIGMA_MM / self.grid_mm) + sum(
                ndimage.gaussian_filter(layer, sigma)
                for layer, sigma in zip(layers, sigmas, strict=True)
                if layer.any()
            )
        return images

    def record(
        self,
        images: dict[str, NDArray],
        activity: dict[str, Series],
        start_s: NDArray,
        duration_s: NDArray,
        view: View,
        window: tuple[slice, slice],
    ) -> DynamicStudy:
        patient = self.patient
        still = np.array(list(images.values()))
        poses = [(still, start_s, duration_s)]
        if any(patient.motion_mm):
            before_s = np.clip(patient.motion_s - start_s, 0, duration_s)
            shift = np.array(patient.motion_mm) / self.grid_mm
            moved = np.array([ndimage.shift(image, shift, order=1, mode="nearest") for image in still])
            poses = [(still, start_s, before_s), (moved, start_s + before_s, duration_s - before_s)]
        expected = np.zeros((len(start_s), patient.matrix, patient.matrix))
        for pose, from_s, for_s in poses:
            seconds = np.array([per_frame(activity[name], from_s - patient.injection_s, for_s) for name in images])
            expected += np.tensordot(seconds.T, _binned(pose, patient.matrix), axes=1)
        expected *= (self.counts_per_s * 0.5 ** ((start_s + duration_s / 2) / TC99M_HALF_LIFE_S))[:, None, None]
        counts = self.random.poisson(_as_seen(expected[:, window[0], window[1]].clip(0), view))
        return DynamicStudy(
            frames=counts.clip(max=np.iinfo(np.uint16).max).astype(np.uint16)[:, None],
            frame_start_s=start_s,
            frame_duration_s=duration_s,
            ijk_to_ras=planar_geometry(view, self.pixel_mm, self.pixel_mm),
            view=view,
            half_life_s=TC99M_HALF_LIFE_S,
            tracer=f"Tc-99m {patient.tracer}",
        )


def _activity_per_voxel(
    organs: dict[str, Shape], kinetics: Kinetics, voxel_ml: float, random: np.random.Generator
) -> dict[str, Series]:
    """Each organ's blood, its interstitium, and whatever it has taken up or been sent."""
    vascularity = {key: random.uniform(0.7, 1.3) for key in ("left", "right", "spleen", "liver", "tissue", "lungs")}
    activity = {}
    for name, organ in organs.items():
        held = kinetics.amounts.get("liver cells" if name == "liver" else name, 0.0) / max(int(organ.sum()), 1)
        blood, fraction, interstitium = PERFUSION.get("zone" if "zone" in name else name, ("tissue", 0.0, 0.0))
        fraction *= vascularity.get(name.split()[0], 1.0)
        activity[name] = held + voxel_ml * (
            fraction * kinetics.per_ml[blood] + interstitium * kinetics.per_ml["interstitium"]
        )
    return activity


def _is_kidney(name: str, side: str) -> bool:
    return name.startswith((f"{side} zone", f"{side} pelvis"))


def _shadows(organs: dict[str, Shape], matrix: int) -> dict[str, NDArray[np.bool_]]:
    groups: dict[str, list[str]] = {
        name: [name] for name in ("liver", "spleen", "bladder", "left pelvis", "right pelvis") if name in organs
    }
    groups["heart"] = ["left heart", "right heart"]
    groups |= {f"{side} kidney": [name for name in organs if _is_kidney(name, side)] for side in ("left", "right")}
    shadows = {key: np.any([organs[name].any(axis=2) for name in names], axis=0) for key, names in groups.items()}
    return {key: _binned(shadow, matrix) >= (GRID / matrix) ** 2 / 2 for key, shadow in shadows.items() if groups[key]}


def _kidney_window(masks: dict[str, NDArray[np.bool_]], pixel_mm: float) -> tuple[slice, slice]:
    """Return the kidneys with 20 mm to spare, and the place opposite to one that is alone."""
    kidneys = [mask for name, mask in masks.items() if name.endswith("kidney")]
    rows, columns = np.nonzero(kidneys[0] | (kidneys[1] if len(kidneys) == 2 else kidneys[0][:, ::-1]))
    spare = round(20 / pixel_mm)
    return slice(rows.min() - spare, rows.max() + spare + 1), slice(columns.min() - spare, columns.max() + spare + 1)


def _binned(images: NDArray, matrix: int) -> NDArray:
    step = GRID // matrix
    return images.reshape(*images.shape[:-2], matrix, step, matrix, step).sum(axis=(-3, -1))


def _as_seen(images: NDArray, view: View) -> NDArray:
    return images if view == "posterior" else images[..., ::-1]


def _appearance_s(pelvis: Series, patient: RenalPatient) -> float | None:
    return appearance_s(pelvis) + patient.injection_s if pelvis.any() else None
