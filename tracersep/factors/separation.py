"""From a dynamic study to its factors."""

import numpy as np
from numpy.typing import NDArray

from tracersep.factors.counts import read_counts
from tracersep.factors.engine import Engine
from tracersep.factors.result import FactorParameters, FactorResult
from tracersep.factors.start import starting_state
from tracersep.factors.table import frame_curves, tabulate, voxel_images
from tracersep.progress import Progress, part, silent
from tracersep.study import DynamicStudy

MASK_LEVEL = 0.3
"""A factor's mask holds the pixels above this share of its typical bright value."""


def separate(
    study: DynamicStudy,
    parameters: FactorParameters = FactorParameters(),  # noqa: B008 (it is frozen)
    *,
    mask: NDArray | None = None,
    progress: Progress = silent,
) -> FactorResult:
    """Separate a dynamic study into non-negative images, each with its own curve."""
    counts = read_counts(study, mask)
    table = tabulate(study, counts, isotropic=parameters.noise == "isotropic")
    state, _ = starting_state(table.data, parameters.max_factors, with_regions=parameters.model != "fa")
    engine = Engine(table.data, estimate_noise=parameters.noise == "estimated")
    fit = engine.fit(state, parameters.max_iterations, parameters.tolerance, part(progress, 0.1, 0.6))
    fitted_curves = frame_curves(table, fit.state)
    voxels = voxel_images(table, counts, fit.state, fitted_curves, part(progress, 0.6, 1))
    curves = np.zeros((len(fitted_curves), len(study.frames)))
    curves[:, counts.frames] = fitted_curves / counts.duration_s
    order = np.argsort(curves.argmax(axis=1))
    images = voxels.images[order]
    masks = np.array([image > MASK_LEVEL * (image**3).sum() / (image**2).sum() for image in images])
    scale = images.sum(axis=1, keepdims=True)
    shape = (-1, *study.frames.shape[1:])
    return FactorResult(
        images=(images / scale).reshape(shape),
        curves=curves[order] * scale,
        time_s=study.frame_mid_s,
        units="counts/s" if study.units == "counts" else study.units,
        masks=masks.reshape(shape),
        rois=None if voxels.rois is None else voxels.rois[order].reshape(shape),
        input_curve=None,
        kernels=None,
        lag_s=None,
        residual=voxels.residual.reshape(shape[1:]),
        explained_variance=voxels.explained_variance,
        converged=fit.converged,
        iterations=fit.iterations,
        lower_bound=np.array(fit.bounds),
        parameters=parameters,
        warnings=(),
    )
