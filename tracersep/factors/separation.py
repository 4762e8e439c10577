"""From a dynamic study to its factors."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tracersep.errors import InputError
from tracersep.factors.cells import neighbouring_cells
from tracersep.factors.convolution import Convolution, Convolved
from tracersep.factors.copies import motion_factors
from tracersep.factors.counts import Counts, read_counts
from tracersep.factors.engine import SEARCH_TOLERANCE, Engine, Fit
from tracersep.factors.ghosts import remove_ghosts
from tracersep.factors.result import MODELS, FactorParameters, FactorResult
from tracersep.factors.start import initial_state
from tracersep.factors.table import Table, frame_curves, keep_cell_amounts, tabulate, voxel_images
from tracersep.progress import Progress, part, silent
from tracersep.study import DynamicStudy
from tracersep.threads import one_thread

MASK_LEVEL = 0.4
"""A factor's mask holds the pixels above this share of its typical bright value."""
MASK_BLUR_MM = 4.0
TOLERATED_MISFIT = 1.15
"""Convolution may leave this many times the squared error of free curves before it is called a poor model."""


@one_thread()
def separate(
    study: DynamicStudy,
    parameters: FactorParameters = FactorParameters(),  # noqa: B008 (it is frozen)
    *,
    mask: NDArray | None = None,
    progress: Progress = silent,
) -> FactorResult:
    """Separate a dynamic study into non-negative images, each with its own curve.

    Parameters
    ----------
    study
        Planar or 3-D. Frames may be uneven or empty, and voxels negative or NaN.
    parameters
        The model, and the noise that it assumes.
    mask
        On the grid of one frame: only its pixels are fitted.
    progress
        Called with the fraction done.

    Notes
    -----
    The curves are found by variational Bayes on a table of cells (groups of pixels) by time bins. Images and curves
    are then inferred at full resolution. docs/methods/factors.md derives the updates.

    References
    ----------
    O. Tichý, "Model considerations for blind source separation of medical image sequences".

    Examples
    --------
    The upper rows of this study empty as the lower ones fill.

    >>> time_s = np.arange(0.0, 600, 20)
    >>> rows = np.arange(16)[:, None] + np.zeros(16)
    >>> emptying = np.exp(-time_s / 200)[:, None, None]
    >>> counts = np.random.default_rng(0).poisson(500 * (emptying * (rows < 10) + (1 - emptying) * (rows >= 6)))
    >>> result = separate(DynamicStudy(counts[:, None], time_s, np.full(30, 20.0), np.eye(4)))
    >>> result.images.shape, result.converged
    ((2, 1, 16, 16), True)
    """
    if parameters.model not in MODELS:
        raise InputError(f"The joint model is fitted by the renal analysis. Choose one of {', '.join(MODELS)}.")
    counts = read_counts(study, mask)
    table = tabulate(counts, parameters.noise == "isotropic", parameters.first_pass)
    free = _fit_freely(counts, table, parameters, part(progress, 0.1, 0.4))
    return _finish(study, counts, table, free, parameters, progress)


def separate_by_each_model(
    study: DynamicStudy, parameters: FactorParameters, mask: NDArray, cells: int, progress: Progress = silent
) -> dict[str, FactorResult]:
    """Fit FA, FAROI and CFA to one table of about so many cells, for images that are to be summed over regions.

    CFA starts from the fit that FAROI ends with.
    """
    counts = read_counts(study, mask)
    table = tabulate(counts, parameters.noise == "isotropic", parameters.first_pass, cells)
    results = {}
    for index, model in enumerate(MODELS):
        own, share = replace(parameters, model=model), part(progress, index / len(MODELS), (index + 1) / len(MODELS))
        if model != "cfa":
            free = _fit_freely(counts, table, own, part(share, 0, 0.4))
        results[model] = _finish(study, counts, table, free, own, share, for_sums=True)
    return results


def _finish(
    study: DynamicStudy,
    counts: Counts,
    table: Table,
    free: tuple[Fit, list[str]],
    parameters: FactorParameters,
    progress: Progress,
    for_sums: bool = False,
) -> FactorResult:
    """Go on from the fit with free curves: to CFA's if that is the model, and then to frames and voxels."""
    fit, warnings = free
    input_curve = kernels = lag_s = None
    if parameters.model == "cfa":
        convolution = Convolution(counts.start_s, counts.duration_s, table.bin_of, table.bin_scale)
        fit, misfit_warnings = _fit_convolved(table, parameters, convolution, fit, part(progress, 0.4, 0.6))
        warnings = warnings + misfit_warnings
        lag_s = study.frame_start_s - study.frame_start_s[0]
        assert isinstance(fit.state.curves, Convolved)
        input_curve, kernels = convolution.sample(fit.state.curves, study.frame_mid_s, lag_s)

    frame_counts = frame_curves(table, fit.state)
    curves = np.zeros((len(frame_counts), len(study.frames)))
    curves[:, counts.frames] = frame_counts / counts.duration_s
    order = np.lexsort((curves @ study.frame_mid_s / curves.sum(axis=1), curves.argmax(axis=1)))
    voxels = voxel_images(table, counts, fit.state, frame_counts, part(progress, 0.6, 1))
    if for_sums:
        keep_cell_amounts(voxels.images, table, counts, fit.state)
    shape = (-1, *counts.shape)
    images, curves = _reorder(voxels.images, order).reshape(shape), curves[order]
    masks = np.array([_bright_part(image, study) for image in images]) & (counts.magnitude > 0).reshape(shape)
    for image, curve, bright in zip(images, curves, masks, strict=True):
        scale = image.sum() if study.units == "counts" else image[bright].mean()
        image /= scale
        curve *= scale
    copies = motion_factors(images, curves, study.volume(images[0]).spacing_mm)
    progress(1)
    return FactorResult(
        images=images,
        curves=curves,
        time_s=study.frame_mid_s,
        units="counts/s" if study.units == "counts" else study.units,
        masks=masks,
        rois=None if voxels.rois is None else _reorder(voxels.rois, order).reshape(shape),
        input_curve=input_curve,
        kernels=None if kernels is None else kernels[order],
        lag_s=lag_s,
        residual=voxels.residual.reshape(shape[1:]),
        explained_variance=voxels.explained_variance,
        converged=fit.converged,
        iterations=fit.iterations,
        lower_bound=np.array(fit.bounds),
        parameters=parameters,
        warnings=(*_input_warnings(counts), *warnings, *_convergence_warnings(fit), *_motion_warnings(copies)),
        motion_factors=copies,
    )


def _fit_freely(
    counts: Counts, table: Table, parameters: FactorParameters, progress: Progress
) -> tuple[Fit, list[str]]:
    state, supported = initial_state(table.data, parameters.max_factors, with_regions=parameters.model != "fa")
    engine = Engine(table.data, estimate_noise=parameters.noise == "estimated", progress=progress)
    tolerance = SEARCH_TOLERANCE if parameters.model == "cfa" else parameters.tolerance  # CFA only starts from here.
    fit = engine.fit(state, parameters.max_iterations, tolerance)
    is_crowded = supported > len(fit.state.curves.mean) == parameters.max_factors
    if parameters.remove_ghosts:
        neighbours = neighbouring_cells(table.cell_of, counts.magnitude.reshape(counts.shape) > 0)
        fit = replace(fit, state=remove_ghosts(table, neighbours, fit.state))
    if is_crowded:
        return fit, [
            f"The study holds more than the {parameters.max_factors} factors allowed, so some are mixtures. Look at "
            "the residual image, and for patient motion; or allow more factors."
        ]
    return fit, []


def _fit_convolved(
    table: Table, parameters: FactorParameters, convolution: Convolution, free: Fit, progress: Progress
) -> tuple[Fit, list[str]]:
    """Start CFA from the fit with free curves, which also shows how much the constraint costs."""
    state = replace(free.state, curves=convolution.start(free.state.curves, free.state.images.gram()))
    engine = Engine(table.data, parameters.noise == "estimated", convolution.update, progress)
    fit = engine.maximise_elbo(state, parameters.max_iterations, parameters.tolerance)
    fit = replace(fit, iterations=free.iterations + fit.iterations)
    misfit = np.mean(free.state.noise.bins / fit.state.noise.bins)
    if misfit > TOLERATED_MISFIT:
        return fit, [
            f"One input and a kernel per factor fit this study poorly, with {misfit:.1f} times the squared error of "
            "free curves (as when an organ empties suddenly). Use the faroi model, or give only the early frames."
        ]
    return fit, []


def _reorder(rows: NDArray, order: NDArray) -> NDArray:
    """In place and piece by piece, since the images of a large study are a large part of the memory used."""
    for piece in np.array_split(rows, 16, axis=1):
        piece[:] = piece[order]
    return rows


def _bright_part(image: NDArray, study: DynamicStudy) -> NDArray[np.bool_]:
    blur = MASK_BLUR_MM / study.volume(image).spacing_mm * (np.array(image.shape) > 1)
    smooth = ndimage.gaussian_filter(image, blur, truncate=2.5).ravel()
    smooth /= smooth.max()
    return (smooth > MASK_LEVEL * (smooth @ smooth) / smooth.sum()).reshape(image.shape)


def _input_warnings(counts: Counts) -> list[str]:
    warnings = []
    if empty := len(counts.values) - counts.frames[0] - len(counts.frames):  # Before the injection they are expected.
        warnings.append(f"{empty} of the frames held no activity and were left out. The curves read zero there.")
    if counts.has_gaps:
        warnings.append("Some pixels are NaN in some frames only. Each such gap was filled from the frame before.")
    return warnings


def _motion_warnings(copies: tuple[int, ...]) -> list[str]:
    return [
        f"Factor {index + 1} is only motion: it appears as the patient or an organ moves, and is a displaced copy of "
        "what other factors show. Do not read its curve as an organ's."
        for index in copies
    ]


def _convergence_warnings(fit: Fit) -> list[str]:
    if fit.converged:
        return []
    return [
        f"The factor analysis had not converged after {fit.iterations} iterations. Allow more before relying on it."
    ]
