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
from tracersep.pet.outlining.tnnmu import factorise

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
        assert dice(factorisation.select(0.15, component)[factorisation.bins], dense) >= 0.99
    assert dice(delineate(scan, PAPER).labels(scan) > 0, expected[factorisation.chosen]) >= 0.99


def test_the_component_of_lowest_complexity_is_the_tumour(scan):
    (lesion,) = delineate(scan, PAPER, box=BOX).lesions
    drawn = lesion.outline
    dices = [overlap(drawn.mask(component=index), scan, 22) for index in range(9)]
    assert drawn.chosen == np.argmin([each.complexity for each in drawn.components]) == np.argmax(dices)


def test_alpha_weighs_predictability_against_entropy(scan):
    by_entropy, by_predictability = (factorise(scan.array, replace(PAPER, alpha=alpha)).scores for alpha in (0, 1))
    for first, second in zip(by_entropy, by_predictability, strict=True):
        assert first.complexity - second.complexity == pytest.approx((first.predictability - first.entropy) / 2)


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
    [{"method": "otsu"}, {"order": 0}, {"order": 2.5}, {"component_count": 1}, {"alpha": 2}, {"tau": float("nan")}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError):
        PetParameters(**settings)
