"""Choose among solutions that fit equally well.

Take c times image k from image j, and add c times curve j to curve k: the fit is the same. Left to itself, variational
Bayes drifts the other way, so that one organ's ghost appears in another's image and its own curve is over-subtracted.
A ghost gives itself away by its edges.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tracersep.factors.engine import Engine, State, point_mass
from tracersep.factors.table import Table

STRONG_EDGES = 0.1
"""The share of an image's edges that are compared. The rest are mostly noise."""
EDGE_QUANTILE = 0.4
"""Just under the median, so that an organ which shares only half its border with another is no ghost of it."""
OVERDRAWN = 0.2
"""Noise may make a ghost seem brighter than the image that holds it, in this share of its energy."""
EMPTIED = 0.02
"""An image with less than this share left was nothing but ghosts."""
REFIT_ITERATIONS = 30
REFIT_TOLERANCE = 1e-4


def remove_ghosts(table: Table, neighbours: NDArray, state: State) -> State:
    """Return each ghost to its own factor, and fit the images again to the curves that result."""
    if len(state.curves.mean) == 1 or not neighbours.size:
        return state
    to_density = table.cell_scale / np.bincount(table.cell_of)
    steps = to_density[neighbours] / np.hypot(*to_density[neighbours])
    engine = Engine(table.data, np.ndim(state.noise.bins) > 0, update_curves=lambda last, *_: last)
    images, curves = state.images.mean, state.curves.mean.copy()
    for k in 2 * list(range(len(images))):
        shares = _ghost_shares(images, k, neighbours, steps)
        images = np.maximum(images - np.outer(shares, images[k]), 0)
        curves[k] += shares @ curves
    kept = images.sum(axis=1) > EMPTIED * state.images.mean.sum(axis=1)
    start = replace(
        state, images=point_mass(images[kept], state.images.inside is not None), curves=point_mass(curves[kept])
    )
    return engine.maximise_elbo(start, REFIT_ITERATIONS, REFIT_TOLERANCE).state


def _ghost_shares(images: NDArray, k: int, neighbours: NDArray, steps: NDArray) -> NDArray:
    """How much of image `k` is in each other image: the usual ratio of their edges, if there is that much to take."""
    edges = images[:, neighbours[0]] * steps[0] - images[:, neighbours[1]] * steps[1]
    strong = np.argsort(-np.abs(edges[k]))[: int(STRONG_EDGES * edges.shape[1]) + 1]
    shares = np.minimum(_ratio(edges[:, strong], k, EDGE_QUANTILE), _ratio(images, k, OVERDRAWN))
    shares[k] = 0
    return np.maximum(shares, 0)


def _ratio(rows: NDArray, k: int, quantile: float) -> NDArray:
    """Give a quantile of each row over row `k`, weighted by the square of row `k`."""
    rows = rows[:, np.abs(rows[k]) >= 0.01 * np.abs(rows[k]).max()]
    if not rows[k].any():
        return np.zeros(len(rows))
    # np.quantile with weights takes one row at a time, and five times as long.
    ratios, weights = rows / rows[k], rows[k] ** 2
    order, each = ratios.argsort(axis=1), np.arange(len(rows))
    reached = (weights[order].cumsum(axis=1) >= quantile * weights.sum()).argmax(axis=1)
    return ratios[each, order[each, reached]]
