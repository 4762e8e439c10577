"""A gamma camera: attenuation, blur that grows with distance, scatter, motion, decay and counting noise."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tracersep.phantoms.clinic.body import FIELD, GRID, SLAB_MM, SLABS, Body
from tracersep.phantoms.compartments import TC99M_HALF_LIFE_S, per_frame
from tracersep.phantoms.renal import ATTENUATION_PER_MM
from tracersep.study import DynamicStudy, View, planar_geometry

BLUR_LAYERS = 3


@dataclass(frozen=True)
class Move:
    """A sudden movement, towards the feet and towards the patient's right, undone after `lasts_s`.

    A `breath` moves only the organs under the diaphragm.
    """

    at_s: float
    mm: tuple[float, float]
    lasts_s: float = np.inf
    breath: bool = False


@dataclass(frozen=True)
class Protocol:
    """How a study is acquired. `phases` are (frames, seconds each), and a second view becomes the `opposite`."""

    phases: tuple[tuple[int, float], ...]
    dose_mbq: float
    injection_s: float
    matrix: int = 64
    views: tuple[View, ...] = ("posterior",)
    moves: tuple[Move, ...] = ()

    @property
    def duration_s(self) -> NDArray[np.float64]:
        return np.concatenate([np.full(count, seconds, dtype=float) for count, seconds in self.phases])

    @property
    def seconds(self) -> int:
        """How long the tracer must be followed."""
        return max(int(self.duration_s.sum()) + 2, 600)


@dataclass(frozen=True, eq=False)
class Structure:
    """What one structure adds to the first view of a still patient, in decay-corrected counts per second.

    It is a sum of parts, each with an image (row, column) and a curve, so it need not be a single factor.
    """

    images: NDArray[np.float32]
    curves: NDArray[np.float64]

    @property
    def image(self) -> NDArray[np.float64]:
        """The mean over the frames."""
        return np.tensordot(self.curves.mean(axis=1), self.images, axes=1)

    @property
    def curve(self) -> NDArray[np.float64]:
        """The sum over the field."""
        return self.images.sum(axis=(1, 2)) @ self.curves


@dataclass(frozen=True, eq=False)
class Acquisition:
    """A study and what made it.

    `shifts_mm` is the body's mean displacement in each frame, down the rows and along the columns of the first view.
    `transmission` is, by label, the share of a part's photons that leave the body towards that view unscattered.
    """

    study: DynamicStudy
    structures: dict[str, Structure]
    shifts_mm: NDArray[np.float64]
    transmission: NDArray[np.float64]


def acquire(body: Body, protocol: Protocol, tracer: str | None, random: np.random.Generator) -> Acquisition:
    """Image a body from each of the protocol's views."""
    camera = _Camera(body, protocol, tracer, random)
    first, *second = (camera.record(view) for view in protocol.views)
    return replace(first, study=replace(first.study, opposite=second[0].study)) if second else first


class _Camera:
    def __init__(self, body: Body, protocol: Protocol, tracer: str | None, random: np.random.Generator) -> None:
        self.body, self.protocol, self.tracer, self.random = body, protocol, tracer, random
        self.counts_per_s = protocol.dose_mbq * random.uniform(60, 110)
        self.intrinsic_mm, self.blur_per_mm = random.uniform(2.0, 3.2), random.uniform(0.018, 0.028)
        self.scatter_per_mm, self.scatter_mm = random.uniform(0.003, 0.006), random.uniform(18, 35)
        self.breathing_mm = random.uniform(1.5, 4) * body.size
        self.duration_s = protocol.duration_s
        self.start_s = np.cumsum(self.duration_s) - self.duration_s
        self.voxels = np.nonzero(body.labels)
        self.label = body.labels[self.voxels].astype(np.intp)
        self.texture = body.texture[..., 0][self.voxels[:2]]
        self.volume = np.bincount(self.label, self.texture, len(body.parts)).clip(1e-9)
        self.activity = [
            {name: series * volume * body.voxel_ml for name, series in part.per_ml.items()} | part.held
            for part, volume in zip(body.parts, self.volume, strict=True)
        ]

    def record(self, view: View) -> Acquisition:
        fine, transmission = self._project(view)
        start_s, end_s = self.start_s, self.start_s + self.duration_s
        totals = [sum(amounts.values(), np.zeros(self.protocol.seconds)) for amounts in self.activity]
        breathes = np.array([part.breathes for part in self.body.parts])
        moves = self.protocol.moves
        changes_s = np.unique([0, np.inf, *(m.at_s for m in moves), *(m.at_s + m.lasts_s for m in moves)])
        expected = np.zeros((len(start_s), self.protocol.matrix, self.protocol.matrix), np.float32)
        shifts_mm = np.zeros((len(start_s), 2))
        for from_s, to_s in pairwise(changes_s):
            current = [move for move in moves if move.at_s <= from_s < move.at_s + move.lasts_s]
            whole, organs = (sum((np.array(m.mm) for m in current if m.breath == b), np.zeros(2)) for b in (0, 1))
            images = self._detect(fine, whole, view)
            if organs.any():
                images[breathes] = self._detect(fine[breathes], whole + organs, view)
            within_s = (np.minimum(end_s, to_s) - np.maximum(start_s, from_s)).clip(0)
            seconds = np.array([per_frame(total, np.maximum(start_s, from_s), within_s) for total in totals], "f")
            expected[within_s > 0] += np.tensordot(seconds.T[within_s > 0], images, axes=1)
            shifts_mm += np.outer(within_s / self.duration_s, whole * (1, 1 if view == "posterior" else -1))
        decay = 0.5 ** ((start_s + end_s) / 2 / TC99M_HALF_LIFE_S)
        counts = self.random.poisson(expected.clip(0) * decay[:, None, None])
        pixel_mm = self.body.grid_mm * FIELD / self.protocol.matrix
        study = DynamicStudy(
            frames=counts.clip(max=np.iinfo(np.uint16).max).astype(np.uint16)[:, None],
            frame_start_s=start_s,
            frame_duration_s=self.duration_s,
            ijk_to_ras=planar_geometry(view, pixel_mm, pixel_mm),
            view=view,
            half_life_s=TC99M_HALF_LIFE_S,
            tracer=self.tracer,
        )
        return Acquisition(study, self._structures(self._detect(fine, np.zeros(2), view)), shifts_mm, transmission)

    def _project(self, view: View) -> tuple[NDArray, NDArray]:
        """Each part's image on the fine grid, as seen from behind, per photon emitted; and its transmission."""
        body, (z, x, y) = self.body, self.voxels
        density = np.array([part.density for part in body.parts], np.float32)[body.labels]
        behind = np.cumsum(density, axis=2) - density / 2
        path = behind if view == "posterior" else density.sum(axis=2, keepdims=True) - behind
        path_mm = path[self.voxels] * np.float32(SLAB_MM * body.size)
        primary = np.exp(-ATTENUATION_PER_MM * path_mm) * self.texture / self.volume[self.label]
        layer = (y if view == "posterior" else SLABS - 1 - y) * BLUR_LAYERS // SLABS
        pixel, shape = (self.label * GRID + z) * GRID + x, (len(body.parts), GRID, GRID)
        scattered = np.bincount(pixel, primary * path_mm * self.scatter_per_mm, np.prod(shape))
        images = self._blur(self.scatter_mm) @ scattered.reshape(shape).astype("f") @ self._blur(self.scatter_mm)
        for index in range(BLUR_LAYERS):
            direct = np.bincount(pixel[layer == index], primary[layer == index], np.prod(shape)).reshape(shape)
            distance_mm = 40 + (index + 0.5) / BLUR_LAYERS * SLABS * SLAB_MM * body.size
            blur, present = self._blur(self.blur_per_mm * distance_mm), direct.any(axis=(1, 2))
            images[present] += blur @ direct[present].astype("f") @ blur
        breathes = [part.breathes for part in body.parts]
        images[breathes] = self._blur(self.breathing_mm) @ images[breathes]
        return images, np.bincount(self.label, primary, len(body.parts))

    def _blur(self, sigma_mm: float) -> NDArray[np.float32]:
        return _gaussian_bins(np.arange(GRID + 1), sigma_mm / self.body.grid_mm)

    def _detect(self, fine: NDArray, shift_mm: NDArray, view: View) -> NDArray[np.float32]:
        """Return the count rate in the camera's pixels, for the whole dose in each part."""
        edges = np.linspace(0, FIELD, self.protocol.matrix + 1) + (GRID - FIELD) / 2
        grid_mm = self.body.grid_mm
        rows, columns = (_gaussian_bins(edges - mm / grid_mm, self.intrinsic_mm / grid_mm) for mm in shift_mm)
        return rows @ fine @ (self.counts_per_s * (columns if view == "posterior" else columns[::-1]).T)

    def _structures(self, images: NDArray) -> dict[str, Structure]:
        structures = {}
        for name in dict.fromkeys(name for amounts in self.activity for name in amounts):
            labels = [label for label, amounts in enumerate(self.activity) if name in amounts]
            seconds = [per_frame(self.activity[label][name], self.start_s, self.duration_s) for label in labels]
            structures[name] = Structure(images[labels], np.array(seconds) / self.duration_s)
        return structures


def _gaussian_bins(edges: NDArray, sigma: float) -> NDArray[np.float32]:
    """(bin, fine pixel): how much of a blurred point at each pixel's centre falls between each pair of edges."""
    shares = np.diff(special.ndtr((edges[:, None] - np.arange(GRID) - 0.5) / sigma), axis=0)
    return np.where(shares > 1e-7, shares, 0).astype(np.float32)
