from dataclasses import replace

import numpy as np
import pytest

from Testing.pet.outlining.dense import dense_masks, dense_sources
from Testing.pet.public import contoured_case, random_box
from Testing.pet.scans import BOX, overlap, scan_of
from tracersep.agreement import dice
from tracersep.errors import InputError
from tracersep.pet import PetParameters, delineate
from tracersep.pet.outlining.nmu import underapproximate
from tracersep.pet.outlining.tnnmu import entropy, factorise, predictability

PAPER = PetParameters("tnnmu-paper")


@pytest.fixture(scope="module")
def scan():
    return scan_of((22, 8), (10, 12, (6, 0, 0)), shape=(24, 22, 22))


def test_counted_columns_factorise_as_repeated_columns_do():
    rng = np.random.default_rng(0)
    levels, counts = np.append(rng.random(39), 1), rng.integers(1, 60, 40)
    sources = underapproximate(levels ** np.arange(9)[:, None], counts, 4)
    expected = dense_sources(np.repeat(levels, counts), component_count=4)
    np.testing.assert_allclose(np.repeat(sources, counts, axis=1), expected, atol=1e-7)


def test_the_histogram_gives_the_masks_of_dense_nmu(scan):
    factorisation, expected = factorise(scan.array, PAPER), dense_masks(scan.array)
    for component, dense in enumerate(expected):
        assert dice(factorisation.fold(factorisation.threshold(0.15, component)), dense) >= 0.99
    assert dice(delineate(scan, PAPER).labels(scan) > 0, expected[factorisation.chosen]) >= 0.99


def test_the_component_of_lowest_complexity_is_the_tumour(scan):
    (lesion,) = delineate(scan, PAPER, box=BOX).lesions
    drawn = lesion.outline
    dices = [overlap(drawn.mask(component=index), scan, 22) for index in range(9)]
    assert drawn.chosen == np.argmin([each.complexity for each in drawn.components]) == np.argmax(dices)


def test_entropy_is_that_of_a_fair_die_and_nothing_for_a_constant():
    assert entropy(np.linspace(0, 1, 8), np.ones(8)) == pytest.approx(3)
    assert entropy(np.full(8, 0.3), np.arange(1, 9)) == 0


def test_predictability_of_a_ramp_and_of_white_noise_are_as_theory_gives():
    """A ramp's prediction lags by the mean delay of the weights. Noise's error grows with their squares."""
    table = np.linspace(0, 1, 4000, dtype=np.float32)[None]
    noise = np.random.default_rng(0).integers(0, 4000, 20_000)
    assert predictability(table, np.arange(4000)) == pytest.approx(2 * np.log(2.5 / (26 / 15)), abs=0.01)
    assert predictability(table, noise) == pytest.approx(np.log((1 + 1 / 4) / (1 + 85 / 225)), abs=0.01)


def test_with_alpha_at_one_the_order_of_the_voxels_matters_and_at_zero_it_does_not(scan):
    shuffled = np.random.default_rng(0).permutation(scan.array.ravel()).reshape(scan.array.shape)
    for alpha, matters in ((0, False), (1, True)):
        usual, other = (factorise(image, replace(PAPER, alpha=alpha)).scores for image in (scan.array, shuffled))
        assert (abs(usual[1].complexity - other[1].complexity) > 0.1) == matters


def test_the_published_method_warns_that_it_has_no_notion_of_place():
    scan = scan_of((14, 8, (-40, 0, 0)), (18, 10, (40, 0, 0)))
    result = delineate(scan, PAPER)
    assert result.labels(scan)[20, 20, [12, 32]].all()
    assert any("every hot organ" in warning for warning in result.warnings)


def test_the_best_component_is_chosen_on_real_scans(public_data):
    chosen, best = [], []
    for folder in sorted((public_data / "contoured").iterdir())[::3]:
        scan, truth = contoured_case(folder)
        result = delineate(scan, PAPER, box=random_box(truth, np.random.default_rng(0)))
        (lesion,) = result.lesions
        masks = [lesion.outline.mask(component=index) for index in range(9)]
        dices = [
            dice(result.with_lesions([replace(lesion, mask=mask)]).labels(scan) > 0, truth.array) for mask in masks
        ]
        chosen.append(dices[lesion.outline.chosen])
        best.append(max(dices))
    assert np.mean(chosen) > np.mean(best) - 0.08


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "otsu"},
        {"method": "th100"},
        {"method": "th0.4"},
        {"method": "suv0"},
        {"order": 0},
        {"order": 2.5},
        {"component_count": 1},
        {"alpha": 2},
        {"tau": float("nan")},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError):
        PetParameters(**settings)
