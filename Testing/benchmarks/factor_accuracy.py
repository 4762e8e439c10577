"""The factor models on simulations: `python -m Testing.benchmarks.factor_accuracy [PATIENTS]`."""

import sys
import warnings
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy import ndimage
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from Testing.benchmarks.tables import print_table
from Testing.factors.studies import known_study, likeness
from tracersep.factors import MODELS, FactorParameters, separate
from tracersep.phantoms.renal import random_patient, renal_phantom

FIRST_SEED = 1000
"""The engine was tuned on seeds below 40."""
VARIANTS = {
    "FA, ghosts left": FactorParameters("fa", remove_ghosts=False),
    "FAROI, ghosts left": FactorParameters("faroi", remove_ghosts=False),
    **{model.upper(): FactorParameters(model) for model in MODELS},
}
LIKE_A_PELVIS = 0.8
QUIET = 0.15


def scikit_learn_nmf(study, count):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = NMF(count, random_state=0)
        curves = model.fit_transform(study.frames.reshape(len(study.frames), -1))
    return SimpleNamespace(
        images=model.components_.reshape(-1, *study.frames.shape[1:]),
        curves=curves.T / study.frame_duration_s,
        time_s=study.frame_mid_s,
        converged=model.n_iter_ < model.max_iter,
        warnings=(),
    )


def known_factors():
    """Two to five overlapping factors, at three count rates."""
    cases = [
        known_study(count, (1, 64, 64), (10.0,) * 120, peak_cps, seed=FIRST_SEED + count)
        for count in range(2, 6)
        for peak_cps in (0.5, 3, 20)
    ]
    methods = {
        "FA": lambda study, _: separate(study, VARIANTS["FA"]),
        "FAROI": lambda study, _: separate(study, VARIANTS["FAROI"]),
        "scikit-learn's NMF, told the number": scikit_learn_nmf,
    }
    rows = []
    for name, method in methods.items():
        results = [(method(study, len(images)), images, curves) for study, images, curves in cases]
        right = sum(len(result.curves) == len(images) for result, images, _ in results)
        by_image, by_curve = np.hstack([likeness(*case) for case in results])
        scores = [f"{scores.mean():.3f} ({scores.min():.2f})" for scores in (by_image, by_curve)]
        rows.append([name, f"{right} of {len(cases)}", *scores])
    print_table(["Method", "Number right", "Image correlation (worst)", "Curve correlation (worst)"], rows)


def pelvis_factor(phantom, result, side):
    """How like the pelvis the best image is within the kidney, and its curve before the pelvis fills."""
    kidney = ndimage.binary_dilation(phantom.masks[f"{side} kidney"])
    pelvis = ndimage.gaussian_filter(phantom.masks[f"{side} pelvis"].astype(float), 5 / phantom.study.pixel_mm)
    with np.errstate(invalid="ignore", divide="ignore"):  # A factor may be zero throughout the kidney.
        correlations = np.nan_to_num(np.corrcoef(pelvis[kidney], result.images[:, 0, kidney])[0, 1:])
    curve, appearance_s = result.curves[correlations.argmax()], phantom.pelvis_appearance_s[side]
    before = (result.time_s > appearance_s / 2) & (result.time_s < appearance_s - 20)
    return correlations.max(), curve[before].mean() / (curve[result.time_s < appearance_s + 300].max() or 1)


def has_parenchyma_factor(phantom, result):
    """Whether factors that lie mostly in the kidneys hold a third of the counts there before the pelves fill."""
    kidneys = np.any([mask for name, mask in phantom.masks.items() if name.endswith("kidney")], axis=0)
    near = ndimage.distance_transform_edt(~kidneys, phantom.study.pixel_mm) <= 15
    renal = result.images[:, 0, near].sum(axis=1) > result.images.sum(axis=(1, 2, 3)) / 2
    uptake_end_s = min(time_s for time_s in phantom.pelvis_appearance_s.values() if time_s is not None)
    counts = result.curves[:, np.searchsorted(result.time_s, uptake_end_s) - 1] * result.images[:, 0, kidneys].sum(
        axis=1
    )
    return counts[renal].sum() > counts.sum() / 3


def pelvis_separation(phantoms):
    methods = {name: partial(separate, parameters=parameters) for name, parameters in VARIANTS.items()}
    methods["scikit-learn's NMF, six components"] = partial(scikit_learn_nmf, count=6)
    rows = []
    for name, method in methods.items():
        results = [method(phantom.study) for phantom in phantoms]
        correlation, early = np.transpose(
            [
                pelvis_factor(phantom, result, side)
                for phantom, result in zip(phantoms, results, strict=True)
                for side, appearance_s in phantom.pelvis_appearance_s.items()
                if appearance_s is not None
            ]
        )
        own = correlation >= LIKE_A_PELVIS
        rows.append(
            [
                name,
                f"{own.sum()} of {len(own)}",
                np.sum(own & (early <= QUIET)),
                f"{sum(map(has_parenchyma_factor, phantoms, results))} of {len(results)}",
                f"{np.mean([len(result.curves) for result in results]):.1f}",
                f"{sum(result.converged for result in results)} of {len(results)}",
                sum(bool(result.warnings) for result in results),
            ]
        )
    print_table(
        [
            "Model",
            "Pelvis has an image",
            "And starts from zero",
            "Parenchyma apart from background",
            "Factors",
            "Converged",
            "Warned",
        ],
        rows,
    )


def convergence(phantoms):
    """How far the curves still move when the tolerance is a hundred times tighter."""
    rows = []
    for model in MODELS:
        usual = FactorParameters(model)
        tight = replace(usual, tolerance=usual.tolerance / 100, max_iterations=5000)
        changes = []
        for phantom in phantoms:
            first, second = (separate(phantom.study, parameters).curves for parameters in (usual, tight))
            distances = np.linalg.norm(first[:, None] - second, axis=2).min(axis=1)
            changes.extend(distances / np.linalg.norm(first, axis=1))
        rows.append([model.upper(), *(f"{change:.1%}" for change in np.percentile(changes, [50, 90]))])
    print_table(["Model", "Median change in a curve", "90th percentile"], rows)


def main(count=40):
    phantoms = [
        renal_phantom(replace(random_patient(seed), motion_mm=(0.0, 0.0), views=("posterior",)), seed)
        for seed in range(FIRST_SEED, FIRST_SEED + count)
    ]
    known_factors()
    pelvis_separation(phantoms)
    convergence(phantoms[:10])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
