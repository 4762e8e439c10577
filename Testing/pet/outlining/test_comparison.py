from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from skimage.segmentation import random_walker
from sklearn.cluster import affinity_propagation

from Testing.pet.scans import BOX, CENTRE, overlap, scan_of
from tracersep.errors import InputError
from tracersep.pet import METHODS, PetParameters, delineate
from tracersep.pet.grids import hottest
from tracersep.pet.outlining.affinity import level_similarity, propagate
from tracersep.pet.outlining.graphs import cut_costs, graph_cut, neighbours, random_walk
from tracersep.pet.outlining.methods import VOTERS, automatic_seeds


@pytest.fixture(scope="module")
def scan():
    return scan_of((18, 8), (16, 30, (70, 0, 0)))


def in_box(scan, method):
    return delineate(scan, PetParameters(method), box=BOX).labels(scan) > 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("where", [{"points": [CENTRE]}, {"box": BOX}])
def test_every_method_outlines_a_plain_ball_beside_a_hotter_organ(scan, method, where):
    (lesion,) = delineate(scan, PetParameters(method), **where).accepted
    assert overlap(lesion.mask, scan, 18) > 0.8


def test_thresholds_are_exact_and_take_their_maximum_inside_the_box(scan):
    places = scan.to_ras(np.moveaxis(np.indices(scan.array.shape), 0, -1))
    inside = np.where((np.abs(places) <= 40).all(axis=-1), scan.array, 0)
    for method, level in {
        "th40": 0.4 * inside.max(),
        "th50": 0.5 * inside.max(),
        "suv2.5": 2.5,
        "suv3.2": 3.2,
        "th41": 0.41 * inside.max(),
    }.items():
        assert np.array_equal(in_box(scan, method), inside >= level)


def test_a_threshold_lists_separate_pieces_as_separate_lesions(scan):
    result = delineate(scan, PetParameters("suv4"), box=((-40, -40, -40), (90, 40, 40)))
    assert sorted(round(lesion.measures.centre_ras[0], -1) for lesion in result.accepted) == [0, 70]


def test_suv_thresholds_are_refused_without_suv(scan):
    with pytest.raises(InputError, match="Bq/mL"):
        delineate(replace(scan, units="Bq/mL"), PetParameters("suv2.5"), box=BOX)


def test_a_lesion_below_the_suv_threshold_is_named():
    result = delineate(scan_of((18, 3)), PetParameters("suv4"), points=[CENTRE])
    assert not result.lesions
    assert "suv4 selects no voxel" in result.warnings[0]


def test_the_vote_takes_what_three_of_the_five_methods_take(scan):
    votes = np.sum([in_box(scan, method) for method in VOTERS], axis=0)
    assert {2, 3} & set(votes.ravel())
    assert np.array_equal(in_box(scan, "majority-vote"), votes >= 3)


def test_the_random_walk_agrees_with_scikit_image():
    scan = scan_of((16, 6), shape=(18, 16, 16), noise=0.15)
    image = scan.array.astype(float) / scan.array.max()
    lesion, background = automatic_seeds(image, hottest(image))
    expected = random_walker(image, lesion + 2 * background, mode="bf", spacing=scan.spacing_mm, return_full_prob=True)
    assert (~lesion & ~background).sum() > 100
    np.testing.assert_allclose(random_walk(image, scan.spacing_mm, lesion, background), expected[0], atol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_graph_cut_is_the_cheapest_of_all_labellings(seed):
    image, spacing_mm = np.random.default_rng(seed).random((5, 2, 2)), np.array([3.0, 4.0, 5.0])
    slices = np.indices(image.shape)[0]
    first, second, step, distance_mm = neighbours(image, spacing_mm)
    labellings = np.array([(1,) * 4 + free + (0,) * 4 for free in product((0, 1), repeat=12)], bool)
    costs = (labellings[:, first] != labellings[:, second]) @ cut_costs(step, distance_mm)
    assert np.array_equal(graph_cut(image, spacing_mm, slices == 0, slices == 4).ravel(), labellings[costs.argmin()])


def test_affinity_propagation_agrees_with_scikit_learn(scan):
    similarity = level_similarity(np.histogram(scan.array, 64)[0])
    preference = np.median(similarity)
    exemplars, layers = affinity_propagation(
        similarity, preference=preference, damping=0.8, convergence_iter=50, max_iter=500, random_state=0
    )
    ours = propagate(similarity, preference)
    assert len(set(ours)) == len(exemplars) > 2
    assert np.mean(np.unique(ours, return_inverse=True)[1] == layers) > 0.9
