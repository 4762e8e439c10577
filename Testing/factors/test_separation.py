import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from Testing.benchmarks.factor_accuracy import has_parenchyma_factor, pelvis_factor
from Testing.factors.studies import known_images, known_study, likeness
from tracersep.errors import InputError
from tracersep.factors import MODELS, NOISE_MODELS, FactorParameters, separate
from tracersep.factors.separation import separate_by_each_model
from tracersep.phantoms.renal import RenalPatient, renal_phantom
from tracersep.study import DynamicStudy


def assert_recovered(result, images, curves, at_least=0.97):
    assert len(result.curves) == len(curves)
    assert result.converged
    assert np.min(likeness(result, images, curves)) > at_least


@pytest.mark.parametrize("model", ["fa", "faroi"])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_known_factors_and_their_number_are_recovered(model, count):
    study, images, curves = known_study(count, (1, 48, 48), (10.0,) * 80, peak_cps=10)
    result = separate(study, FactorParameters(model))
    assert_recovered(result, images, curves)
    assert result.images.min() >= 0
    assert result.curves.min() >= 0
    assert result.warnings == ()


def test_images_that_are_not_smooth_are_recovered():
    study, _, curves = known_study(3)
    random = np.random.default_rng(0)
    images = random.exponential(2, (3, 1, 64, 64)) * (random.random((3, 1, 64, 64)) < 0.3)
    study = replace(study, frames=random.poisson(15 * np.tensordot(curves.T, images, 1)))
    assert_recovered(separate(study), images, curves, at_least=0.95)


@pytest.mark.parametrize("noise", NOISE_MODELS)
def test_each_noise_model_recovers_factors_under_its_own_noise(noise):
    study, images, curves = known_study(3, peak_cps=10)
    random = np.random.default_rng(1)
    if noise != "correspondence":
        sd = 10 if noise == "isotropic" else np.where(random.random(images.shape[1:]) < 0.1, 100, 5)
        clean = 15 * np.tensordot(curves.T, images, 1)
        study = replace(study, frames=clean + sd * random.normal(size=clean.shape))
    result = separate(study, FactorParameters(noise=noise))
    assert len(result.curves) == 3
    assert likeness(result, images, curves)[1].min() > 0.99


def test_curves_are_each_factors_count_rate_over_uneven_frames_and_a_pause():
    duration_s = np.array([2.0] * 30 + [20.0] * 30)
    start_s = np.cumsum(duration_s) - duration_s + 200 * (np.arange(60) >= 45)
    study, images, curves = known_study(3, duration_s=duration_s, start_s=start_s, peak_cps=30)
    result = separate(study)
    true_cps = curves * images.sum(axis=(1, 2, 3))[:, None]
    assert np.abs(result.curves - true_cps).max() < 0.06 * true_cps.max()
    assert (result.units, list(result.time_s)) == ("counts/s", list(study.frame_mid_s))


def test_dynamic_pet_gives_concentrations_in_its_own_units():
    duration_s = np.array([10.0] * 6 + [60.0] * 8 + [300.0] * 10)
    study, images, curves = known_study(3, (16, 32, 32), duration_s, peak_cps=20_000)
    noise = gaussian_filter(np.random.default_rng(0).normal(size=study.frames.shape), (0, 0.7, 0.7, 0.7))
    clean = np.tensordot(curves.T, images, 1)
    frames = clean + noise * 200 * np.sqrt((clean + 200) / duration_s[:, None, None, None])
    assert frames.min() < 0
    result = separate(replace(study, frames=frames, units="Bq/mL"))
    assert_recovered(result, images, curves)
    assert result.units == "Bq/mL"
    assert result.curves[2, -1] == pytest.approx(curves[2, -1] * images[2][result.masks[2]].mean(), rel=0.05)


def test_nan_and_empty_frames_are_left_out_and_reported():
    study, images, curves = known_study(peak_cps=10)
    frames = study.frames.copy()
    frames[np.random.default_rng(0).random(frames.shape) < 0.02] = np.nan
    frames[..., :2] = np.nan
    frames[20], frames[30] = 0, np.nan
    curves[:, [20, 30]] = 0
    result = separate(replace(study, frames=frames))
    assert_recovered(result, images, curves)
    assert not result.images[..., :2].any()
    assert np.isfinite(result.residual).all()
    assert [text[:15] for text in result.warnings] == ["2 of the frames", "Some pixels are"]


def test_each_model_keeps_a_regions_counts_in_a_faint_study():
    study, images, _ = known_study(2, peak_cps=0.3)
    results = separate_by_each_model(study, FactorParameters(max_factors=2), np.ones(images.shape[1:], bool), 100)
    assert [(name, fit.rois is None, fit.kernels is None) for name, fit in results.items()] == [
        ("fa", True, True),
        ("faroi", False, True),
        ("cfa", False, False),
    ]
    for fit in results.values():
        modelled = fit.images[:, 0, :12].sum(axis=(1, 2)) @ fit.curves @ study.frame_duration_s
        assert modelled == pytest.approx(study.frames[:, 0, :12].sum(), rel=0.02)


def test_only_pixels_in_the_mask_are_fitted():
    study, images, curves = known_study(3)
    mask = np.indices((32, 32))[0] < 21
    result = separate(study, mask=mask)
    assert_recovered(result, images[:2] * mask, curves[:2])
    assert not result.images[:, 0, ~mask].any()
    assert not result.masks[:, 0, ~mask].any()


def test_rois_and_masks_outline_the_factors():
    study, images, _ = known_study(3, (1, 64, 64))
    result = separate(study)
    assert result.rois[images > 0.5].mean() > 0.95
    assert result.rois[(images == 0) & (images.max(axis=0) > 0.5)].mean() < 0.1
    assert 2 * (result.masks & (images > 0.4)).sum() / (result.masks.sum() + (images > 0.4).sum()) > 0.93
    assert separate(study, FactorParameters("fa")).rois is None


def test_residual_and_explained_variance_describe_what_the_fit_misses():
    study, images, _ = known_study(3)
    whole, result = separate(study), separate(study, FactorParameters(max_factors=2))
    rates = study.frames / 15
    missed = rates - np.tensordot(result.curves.T, result.images, 1)
    fitted = rates.any(axis=0)
    assert result.explained_variance == pytest.approx(1 - np.mean(missed[:, fitted] ** 2) / rates[:, fitted].var())
    assert result.explained_variance < whole.explained_variance
    assert [whole.residual[image > 0.5].mean() for image in images] == pytest.approx([1, 1, 1], abs=0.1)
    assert max(result.residual[image > 0.5].mean() for image in images) > 1.3
    assert "more than the 2 factors" in result.warnings[0]


@pytest.mark.parametrize("model", MODELS)
def test_a_run_repeats_exactly_and_does_not_depend_on_units_or_mirroring(model):
    study, parameters = known_study()[0], FactorParameters(model)
    result = separate(study, parameters)
    assert np.array_equal(separate(study, parameters).images, result.images)
    changed = separate(replace(study, frames=study.frames[..., ::-1] / 1024), parameters)
    assert np.abs(changed.curves * 1024 - result.curves).max() < 0.02 * result.curves.max()
    assert np.abs(changed.images[..., ::-1] - result.images).max() < 0.05 * result.images.max()


def test_stopping_early_is_reported():
    result = separate(known_study()[0], FactorParameters(max_iterations=5))
    assert (result.converged, result.iterations) == (False, 5)
    assert "not converged" in result.warnings[0]


def convolved_study(voided=False):
    """Blood, an organ that holds tracer for 150 s, and a store that it then reaches."""
    time_s = np.arange(60) * 10.0
    blood = 0.6 * np.exp(-time_s / 80) + 0.4 * np.exp(-time_s / 900)
    curves = np.array([np.convolve(blood, kernel)[:60] for kernel in (time_s == 0, time_s < 150, time_s >= 150)])
    curves[2, 45:] *= 0.05 if voided else 1
    curves *= 10 / curves.max(axis=1, keepdims=True)
    images = known_images((1, 32, 32))[:3]
    frames = np.random.default_rng(0).poisson(10 * np.tensordot(curves.T, images, 1))
    return DynamicStudy(frames, time_s, np.full(60, 10.0), np.eye(4)), images, curves


def test_cfa_finds_the_input_and_a_delayed_kernel():
    study, images, curves = convolved_study()
    result = separate(study, FactorParameters("cfa"))
    assert_recovered(result, images, curves)
    assert result.warnings == ()
    assert np.corrcoef(result.input_curve, curves[0])[0, 1] > 0.99
    assert result.kernels[1][result.lag_s > 200].max() < 0.15
    assert result.lag_s[np.argmax(result.kernels[2] > 0.5)] == pytest.approx(150, abs=25)
    for kernel, curve in zip(result.kernels, result.curves, strict=True):
        assert np.corrcoef(np.convolve(result.input_curve, kernel)[:60], curve)[0, 1] > 0.95


def test_cfa_says_so_when_the_study_is_no_convolution():
    result = separate(convolved_study(voided=True)[0], FactorParameters("cfa"))
    assert "fit this study poorly" in result.warnings[0]


@pytest.mark.parametrize("model", MODELS)
def test_a_renal_study_with_a_fast_first_pass_separates_into_organs(model):
    phantom = renal_phantom(RenalPatient(matrix=64, phases=((30, 2.0), (76, 15.0)), arm_in_view=True))
    result = separate(phantom.study, FactorParameters(model))
    over_by_two_minutes = result.curves[:, result.time_s > 120].max(axis=1) < 0.05 * result.curves.max(axis=1)
    assert over_by_two_minutes.sum() <= 1
    assert has_parenchyma_factor(phantom, result)
    for side in ("left", "right"):
        correlation, early_level = pelvis_factor(phantom, result, side)
        assert correlation > 0.8
        assert early_level < 0.2


def test_removing_ghosts_brings_fa_closer_to_the_truth():
    study, images, curves = known_study(3, peak_cps=2)
    haunted, clean = (separate(study, FactorParameters("fa", remove_ghosts=choice)) for choice in (False, True))
    assert 1 - likeness(clean, images, curves)[1].min() < (1 - likeness(haunted, images, curves)[1].min()) / 2


def test_a_large_study_is_never_copied():
    study = known_study(3, (1, 160, 160), (5.0,) * 240)[0]
    tracemalloc.start()
    separate(study)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < study.frames.nbytes / 2


def test_progress_rises_to_one():
    fractions = []
    separate(known_study()[0], FactorParameters("cfa"), progress=fractions.append)
    assert fractions == sorted(fractions)
    assert (len(fractions) > 20, fractions[-1]) == (True, 1)


@pytest.mark.parametrize(
    ("change", "mask", "cause"),
    [
        (np.zeros_like, None, "at least 3 frames"),
        (np.negative, None, "no more than zero"),
        (np.copy, np.zeros((32, 32)), "covers the patient"),
        (np.copy, np.ones((16, 64)), "same grid"),
    ],
)
def test_a_study_that_cannot_be_separated_is_refused(change, mask, cause):
    study = known_study()[0]
    with pytest.raises(InputError, match=cause):
        separate(replace(study, frames=change(study.frames)), mask=mask)


@pytest.mark.parametrize(
    "wrong", [{"model": "pca"}, {"noise": "pink"}, {"max_factors": 0}, {"max_iterations": 0}, {"tolerance": np.nan}]
)
def test_wrong_parameters_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        FactorParameters(**wrong)
