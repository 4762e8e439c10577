import numpy as np
import pytest
from scipy.integrate import quad

from Testing.factors.studies import known_study
from tracersep.factors import MODELS, NOISE_MODELS, FactorParameters, separate
from tracersep.factors.cells import FEWEST_CELLS, group_voxels
from tracersep.factors.convolution import Convolution
from tracersep.factors.counts import read_counts
from tracersep.factors.engine import Engine, State, point_mass, update_free_curves
from tracersep.factors.posterior import Prior, Regression, truncated_moments
from tracersep.factors.start import initial_state
from tracersep.factors.table import tabulate


@pytest.mark.parametrize("z", [-1e7, -2000, -101, -99, -8, 0, 1.5, 11, 13, 1e4])
def test_truncated_moments_match_numerical_integration(z):
    mode, width = max(z, 0), 1 / max(1, -z)

    def log_density(a):
        return -(a - mode) * (a + mode - 2 * z) / 2

    def integral(function):
        limits = max(mode - 40, 0), mode + 40 * width
        return quad(lambda a: function(a) * np.exp(log_density(a)), *limits, points=[mode], epsabs=0)[0]

    mass = integral(lambda a: 1)
    expected = integral(lambda a: a) / mass, integral(np.square) / mass, np.log(mass) - integral(log_density) / mass
    assert np.ravel(truncated_moments(np.array([float(z)]))) == pytest.approx(expected, rel=1e-6)


def test_the_probability_of_a_region_follows_bayes_rule():
    projection, gram, weight, rate, odds = 1.3, 2.0, 3.0, 0.7, 0.25
    slab = quad(lambda a: rate * np.exp(-rate * a + weight * (projection * a - gram * a**2 / 2)), 0, 30)[0]
    prior = Prior(np.array([[rate]]), np.array([[odds]]))
    posterior = Regression(np.array([[projection]]), np.array([[gram]]), weight, prior).posterior(np.zeros((1, 1)))
    assert posterior.inside.item() == pytest.approx(odds * slab / (1 + odds * slab))


@pytest.mark.parametrize("noise", NOISE_MODELS)
@pytest.mark.parametrize("model", MODELS)
def test_no_plain_step_lowers_the_bound(model, noise):
    """With no momentum, and so with no step ever dropped."""
    counts = read_counts(known_study(shape=(1, 20, 20))[0], None)
    table = tabulate(counts, isotropic=noise == "isotropic")
    state, _ = initial_state(table.data, 8, with_regions=model != "fa")
    update = update_free_curves
    if model == "cfa":
        convolution = Convolution(counts.start_s, counts.duration_s, table.bin_of, table.bin_scale)
        state = State(state.images, convolution.start(state.curves, state.images.gram()), state.noise, -np.inf)
        update = convolution.update
    engine = Engine(table.data, noise == "estimated", update)
    bounds = [(state := engine.step(state)).elbo for _ in range(200)]
    assert np.diff(bounds).min() > -1e-7
    assert bounds[-1] > bounds[0] + 10


@pytest.mark.parametrize("model", MODELS)
def test_the_reported_bound_never_falls(model):
    bound = separate(known_study()[0], FactorParameters(model)).lower_bound
    assert len(bound) > 10
    assert np.diff(bound).min() > -1e-7


@pytest.mark.parametrize("with_regions", [False, True])
def test_relevance_determination_removes_surplus_factors(with_regions):
    data = tabulate(read_counts(known_study(2)[0], None), isotropic=False).data
    noise = initial_state(data, 8, with_regions)[0].noise
    random = np.random.default_rng(0)
    images, curves = random.random((7, len(data))) / 2, random.random((7, data.shape[1]))
    fit = Engine(data, False).fit(
        State(point_mass(images, with_regions), point_mass(curves), noise, -np.inf), 2000, 1e-5
    )
    assert len(fit.state.curves.mean) == 2


def test_cells_are_small_where_the_counts_are():
    magnitude = np.ones((1, 101, 128), np.float32)
    magnitude[0, 32:48, 32:48] = 1000
    cell_of = group_voxels(magnitude)
    sizes = np.bincount(cell_of)
    assert sizes.min() == 1
    assert FEWEST_CELLS <= len(sizes) < 2 * FEWEST_CELLS
    assert (sizes[cell_of].reshape(101, 128)[32:48, 32:48] == 1).all()
