"""The patient's path: the fewest jumps, brief excursions and drifts that explain the shifts matched within a study."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from tracersep.renal.motion.matching import trust

TEMPLATE_S = 50.0
"""Each image is matched with the sum of those in this much time after it; early on, when the image changes
fast, only in as much time as has gone by."""
WANDER_MM, APPARENT_MM = 1.1, 0.5
"""The tracer's own progress looks like motion. While the time since injection grows e-fold, the whole picture seems
to wander by the first of these, and any one match errs by the second."""
OWN_NOISE = 0.2
"""The share of a match's variance that it does not have in common with other matches of the same images."""
EVIDENCE = 22.0
"""The chi-square that a movement must explain. Noise gives it to one of 400 movements in one study of 150."""
SMALLEST_MM = 2.0
"""Less is not worth the blur of a correction."""
LONGEST_BREATH = 3
"""In images."""
DRIFT_KNOTS = 12
SHORTEST_DRIFT_S = 150.0
"""A shorter one cannot be told from a jump, which is the commoner."""
BEFORE_JUMP = (0, 0.25, 0.5, 0.75)
"""The share of an image that may have been recorded before a jump."""


class PathModel:
    """Which sums of images are compared, and how each possible movement would show in them."""

    def __init__(self, age_s: NDArray, counts: NDArray) -> None:
        count, index = len(age_s), np.arange(len(age_s))
        stops = np.maximum(np.searchsorted(age_s, age_s + age_s.clip(max=TEMPLATE_S), side="right"), index + 3).clip(
            max=count
        )
        spans = [(first, first + 1, first + 1, stops[first]) for first in range(count - 1)]
        # The same area passes through every blood pool, so the whole first pass looks like the mixed blood after it.
        spans += [(0, last + 1, last + 1, stops[last]) for last in range(1, count - 1) if age_s[last] < TEMPLATE_S]
        for width in (2**power for power in range(2, int(np.log2(count)))):
            spans += [(a, a + width, a + width, min(a + 2 * width, count)) for a in range(0, count - width, width)]
        self.spans = np.array(spans)
        inside = (index >= self.spans[:, ::2, None]) & (index < self.spans[:, 1::2, None])
        means = inside * counts / (inside @ counts)[..., None]
        self.difference = means[:, 1] - means[:, 0]
        self.apparent_mm = APPARENT_MM * self.difference @ np.log(age_s)
        knots_s = np.linspace(age_s[0] ** 0.5, age_s[-1] ** 0.5, DRIFT_KNOTS) ** 2
        drifts = [
            np.interp(age_s, ends_s, (0, 1)) for ends_s in combinations(knots_s, 2) if np.ptp(ends_s) > SHORTEST_DRIFT_S
        ]
        jumps = [(np.tri(count).T - before * np.eye(count))[1:] for before in BEFORE_JUMP]
        # The first image is too unlike the rest to show that the second has gone out and come back.
        breaths = [(np.tri(count, k=n) - np.tri(count, k=-1))[2:] for n in range(LONGEST_BREATH)]
        self.moves = np.vstack([*jumps, *breaths, *drifts])
        log_age = np.log(age_s / age_s[0])
        self.wander = WANDER_MM**2 * np.minimum.outer(log_age, log_age)

    def fit(self, shifts_mm: NDArray, variance: NDArray, last_mm: NDArray | None) -> NDArray:
        """Return the path (image, 2), given the shifts (match, 2) and their variances.

        A match that disagrees with the last path counts for little.
        """
        difference, count = self.difference, len(self.wander)
        # An image's counting noise displaces it alike in every match, and is known from its own match.
        jitter = variance[: count - 1] / (difference[: count - 1] ** 2).sum(axis=1, keepdims=True)
        jitter = np.vstack([jitter, jitter[-1]]).T
        own = OWN_NOISE * variance + self.apparent_mm[:, None] ** 2
        if last_mm is not None:
            misfit = (shifts_mm - difference @ last_mm) ** 2 / (variance + self.apparent_mm[:, None] ** 2)
            own /= trust(misfit.sum(axis=1, keepdims=True) - 2)
        weighted = difference.T / own.T[:, None]
        information, pull = weighted @ difference, weighted @ shifts_mm.T[..., None]
        damping = np.linalg.inv(np.eye(count) + information @ (self.wander + jitter[:, None] * np.eye(count)))
        return _select(self.moves, damping @ information, (damping @ pull)[..., 0])


def _select(moves: NDArray, information: NDArray, pull: NDArray) -> NDArray:
    """Add the movement that explains most, and choose the oldest again, until none is worth adding.

    `information` (axis, image, image) and `pull` (axis, image) are the natural parameters of the path's likelihood.
    """
    weighted, pull = moves @ information, pull @ moves.T
    own = (weighted * moves).sum(axis=2)

    def with_best(chosen: list[int]) -> list[int]:
        cross = weighted @ moves[chosen].T
        regression = cross @ np.linalg.inv(cross[:, chosen])
        left = pull - np.einsum("ami,ai->am", regression, pull[:, chosen])
        sizes_mm = left / (own - (regression * cross).sum(axis=2)).clip(1e-6)
        gain = (left * sizes_mm).sum(axis=0)
        best = int(gain.argmax())
        return [*chosen, best] if gain[best] > EVIDENCE and np.hypot(*sizes_mm[:, best]) > SMALLEST_MM else chosen

    chosen: list[int] = []
    for _ in range(len(information[0])):
        if len(more := with_best(chosen)) == len(chosen):
            break
        chosen = with_best(more[1:])
    sizes_mm = np.linalg.solve((weighted @ moves[chosen].T)[:, chosen], pull[:, chosen, None])
    return moves[chosen].T @ sizes_mm[..., 0].T
