"""Matching two contours' lesions one to one, so that each is scored against its own counterpart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import TypeVar

import numpy as np

from tracersep.agreement.lattice import Patch, canvas, overlaps, painted, patch_of
from tracersep.agreement.overlap import Agreement, JoinedContour, compare
from tracersep.contour import Contour
from tracersep.volume import Volume

Named = TypeVar("Named")

FOUND, MERGED, MISSED, FRAGMENT, FALSE = "found", "merged", "missed", "fragment", "false"
LEAST_DICE = 0.1
"""Two lesions that overlap less only touch, as a tumour does the node beside it, unless one lies within the other."""

LESION_LABELS = {
    "lesions_found": "Found",
    "lesions_missed": "Missed",
    "lesions_false": "False",
    "false_ml": "False (mL)",
    "overall_dice": "Dice with the false lesions",
}
"""The fields that `compare_lesions` adds to an `Agreement`, with their headings."""


@dataclass(frozen=True)
class LesionMatch:
    """A lesion of the reference, of the test, or of both.

    Attributes
    ----------
    status
        "found": a pair. A reference's lesion without a partner is "missed" or, if the test covers most of it all the
        same, "merged". A test's is "false" or, if most of it lies in the reference, a "fragment".
    """

    test: str
    reference: str
    test_lesion: str | None
    reference_lesion: str | None
    status: str
    dice: float | None
    test_ml: float | None
    reference_ml: float | None


_Matches = list[tuple[LesionMatch, Patch | None]]
"""Each with the test's lesion in it."""


def match_lesions(test: Contour, reference: Contour, grid: Volume) -> tuple[LesionMatch, ...]:
    """Pair the lesions so that the sum of the pairs' Dice is largest. The reference's come first, in their order.

    The lesions of a `union` are the contours that it joined. Those of any other contour are its connected parts.

    Examples
    --------
    >>> grid = Volume(np.zeros((1, 1, 9)), np.eye(4))
    >>> test, reference = (
    ...     Contour("", grid.like(np.array([[row]], bool)))
    ...     for row in ([1, 1, 1, 0, 0, 0, 0, 0, 1], [0, 1, 1, 0, 0, 1, 0, 0, 0])
    ... )
    >>> [(each.status, each.dice) for each in match_lesions(test, reference, grid)]
    [('found', 0.8), ('missed', None), ('false', None)]
    """
    return tuple(match for match, _ in _match(test, reference, grid))


def compare_lesions(test: Contour, reference: Contour, grid: Volume, *, whole: bool = False) -> Agreement:
    """Compare the whole reference with the test's lesions that belong to it, and count the false ones apart.

    With `whole`, or where none belongs to it, the whole test is compared.
    """
    return _scored(test, reference, grid, _match(test, reference, grid), whole)


def compare_all(methods: Sequence[Contour], readers: Sequence[Contour], grid: Volume) -> tuple[Agreement, ...]:
    """Compare each method with each reader, then each pair of readers, by `compare_lesions`.

    Neither of two readers is the truth, so they are compared whole, and their order does not change their Dice.

    Examples
    --------
    >>> grid = Volume(np.zeros((1, 1, 5)), np.eye(4))
    >>> method = Contour("method", grid.like(np.array([[[1, 1, 1, 0, 1]]], bool)))
    >>> reader = Contour("reader", grid.like(np.array([[[0, 0, 0, 0, 1]]], bool)))
    >>> [(each.dice, each.lesions_false, round(each.overall_dice, 2)) for each in compare_all([method], [reader], grid)]
    [(1.0, 1, 0.4)]
    """
    return compare_and_match(methods, readers, grid)[0]


def compare_and_match(
    methods: Sequence[Contour], readers: Sequence[Contour], grid: Volume
) -> tuple[tuple[Agreement, ...], tuple[LesionMatch, ...]]:
    """Return what `compare_all` does, and with it the `match_lesions` of every pair."""
    matched = [(*pair, _match(*pair, grid)) for pair in pairs_of(methods, readers)]
    agreement = tuple(_scored(test, other, grid, matches, test not in methods) for test, other, matches in matched)
    return agreement, tuple(match for *_, matches in matched for match, _ in matches)


def pairs_of(methods: Sequence[Named], readers: Sequence[Named]) -> list[tuple[Named, Named]]:
    """List who is compared with whom, in the order of `compare_all`."""
    return [*product(methods, readers), *combinations(readers, 2)]


def _scored(test: Contour, reference: Contour, grid: Volume, matches: _Matches, whole: bool) -> Agreement:
    counts = Counter(match.status for match, _ in matches)
    kept = [patch for match, patch in matches if patch and match.status != FALSE]
    false_ml = float(sum(match.test_ml or 0 for match, _ in matches if match.status == FALSE))
    is_mixed = bool(kept and counts[FALSE] and not whole)
    scored = Contour(test.name, painted(canvas(kept), kept).volume(grid)) if is_mixed else test
    agreement = compare(scored, reference, grid)
    total_ml = agreement.test_ml + false_ml + agreement.reference_ml
    shared_ml = overlaps([patch_of(test.mask, grid)], [patch_of(reference.mask, grid)]).item() * grid.voxel_ml
    return replace(
        agreement,
        lesions_found=counts[FOUND] + counts[MERGED],
        lesions_missed=counts[MISSED],
        lesions_false=counts[FALSE],
        false_ml=false_ml,
        overall_dice=2 * shared_ml / total_ml if is_mixed else agreement.dice,
    )


def _match(test: Contour, reference: Contour, grid: Volume) -> _Matches:
    from scipy.optimize import linear_sum_assignment

    (true_names, trues), (names, tests) = _lesions(reference, grid), _lesions(test, grid)
    shared = overlaps(trues, tests)
    true_sizes, sizes = (np.array([patch.count for patch in patches], int) for patches in (trues, tests))
    dice = 2 * shared / np.add.outer(true_sizes, sizes)
    may_pair = (dice >= LEAST_DICE) | (2 * shared > np.minimum.outer(true_sizes, sizes))
    best = zip(*linear_sum_assignment(dice * may_pair, maximize=True), strict=True)
    partners = {int(row): int(column) for row, column in best if may_pair[row, column]}

    def match(row: int | None, column: int | None, status: str) -> tuple[LesionMatch, Patch | None]:
        found = LesionMatch(
            test.name,
            reference.name,
            test_lesion=None if column is None else names[column],
            reference_lesion=None if row is None else true_names[row],
            status=status,
            dice=float(dice[row, column]) if status == FOUND else None,
            test_ml=None if column is None else float(sizes[column] * grid.voxel_ml),
            reference_ml=None if row is None else float(true_sizes[row] * grid.voxel_ml),
        )
        return found, None if column is None else tests[column]

    is_covered, is_inside = 2 * shared.sum(axis=1) > true_sizes, 2 * shared.sum(axis=0) > sizes
    matches = [
        match(row, partners[row], FOUND) if row in partners else match(row, None, MERGED if is_covered[row] else MISSED)
        for row in range(len(trues))
    ]
    unpaired = sorted(set(range(len(tests))) - set(partners.values()))
    return matches + [match(None, column, FRAGMENT if is_inside[column] else FALSE) for column in unpaired]


def _lesions(contour: Contour, grid: Volume) -> tuple[list[str], list[Patch]]:
    """Return the names and masks of those lesions that hold a voxel of the grid."""
    from scipy import ndimage

    if isinstance(contour, JoinedContour):
        named = [(part.name, patch_of(part.mask, grid)) for part in contour.parts]
    else:
        whole = patch_of(contour.mask, grid)
        labels, count = ndimage.label(whole.array, np.ones((3, 3, 3))) if whole.array.size else (whole.array, 0)
        named = [
            (
                f"{contour.name} {label}" if count > 1 else contour.name,
                Patch(whole.first + np.array([side.start for side in box]), labels[box] == label),
            )
            for label, box in enumerate(ndimage.find_objects(labels) if count else [], 1)
        ]
    named = [(name, patch) for name, patch in named if patch.count]
    return [name for name, _ in named], [patch for _, patch in named]
