"""Recursive non-negative matrix underapproximation (NMU) of a matrix whose columns are repeated."""

import numpy as np
from numpy.typing import NDArray

ITERATIONS = 100
"""Lagrangian updates per component, as in Gillis and Glineur's algorithm, which has no stopping test."""


def underapproximate(matrix: NDArray, counts: NDArray, component_count: int) -> NDArray[np.float64]:
    """Find the sources S of a factorisation V S <= matrix, one at a time.

    Parameters
    ----------
    matrix
        (channels, columns), non-negative.
    counts
        How often each column occurs. Equal columns get equal coefficients, so weighting each distinct column by its
        count is the same computation as factorising them all.
    component_count
        How many sources to extract.

    Returns
    -------
    (component_count, columns). A source is zero once nothing is left to explain.

    References
    ----------
    N. Gillis and F. Glineur, "Using underapproximations for sparse nonnegative matrix factorization", 2010.
    """
    residual = np.array(matrix, float)
    sources = np.zeros((component_count, residual.shape[1]))
    for source in sources:
        if not (residual @ counts).any():
            break
        basis, source[:] = _rank_one(residual, counts)
        residual = np.maximum(residual - np.outer(basis, source), 0)
    return sources


def _rank_one(matrix: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    """Give the best rank-one term that stays below the matrix, by Lagrangian relaxation of that constraint."""
    basis = np.abs(np.linalg.eigh((matrix * counts) @ matrix.T)[1][:, -1])
    source = basis @ matrix
    relaxed = np.minimum(2 * matrix - np.outer(basis, source), matrix)  # the matrix less the Lagrange multipliers
    for iteration in range(ITERATIONS):
        direction = np.maximum(relaxed @ (source * counts), 0)
        direction /= direction.max() + 1e-16
        coefficients = np.maximum(direction @ relaxed, 0)
        if coefficients @ counts > 0:
            basis, source = direction, coefficients / (direction @ direction)
            relaxed += (matrix - np.dot(basis[:, None], source[None])) * (1 / (iteration + 2))
            np.minimum(relaxed, matrix, out=relaxed)
        else:
            relaxed = (relaxed + matrix) / 2
    return basis, source
