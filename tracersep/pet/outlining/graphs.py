"""Seeded segmentation on the graph of neighbouring voxels: graph cut and random walk."""

import numpy as np
from numpy.typing import NDArray

BETA = 130.0
"""How sharply a step in intensity stops the walker; scikit-image's default, with its scaling."""
MOST_ITERATIONS = 5000
FLOW_BUDGET = 2**30
"""scipy's maximum flow counts in 32-bit integers, and overflows in silence."""


def neighbours(image: NDArray, spacing_mm: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """For each pair of voxels that share a face: both flat indices, the step in intensity, and their distance."""
    index = np.arange(image.size).reshape(image.shape)
    firsts = [np.delete(index, -1, axis).ravel() for axis in range(3)]
    first, second = np.concatenate(firsts), np.concatenate([np.delete(index, 0, axis).ravel() for axis in range(3)])
    values = image.ravel().astype(float)
    return first, second, values[second] - values[first], np.repeat(spacing_mm, [len(each) for each in firsts])


def cut_costs(step: NDArray, distance_mm: NDArray) -> NDArray:
    """Boykov and Jolly's boundary term, with the root mean square step as its scale."""
    return np.exp(-(step**2) / (2 * np.mean(step**2) + 1e-20)) * distance_mm.min() / distance_mm + 1e-3


def graph_cut(image: NDArray, spacing_mm: NDArray, lesion: NDArray, background: NDArray) -> NDArray[np.bool_]:
    """Give the lesion's side of the cheapest surface between two sets of seeds (Boykov and Jolly, 2001)."""
    from scipy.sparse import csgraph, csr_array

    source, sink = image.size, image.size + 1
    node = np.select([lesion.ravel(), background.ravel()], [source, sink], np.arange(image.size))
    first, second, step, distance_mm = neighbours(image, spacing_mm)
    cuttable = node[first] != node[second]
    costs = cut_costs(step[cuttable], distance_mm[cuttable])
    capacities = np.ceil(costs * (FLOW_BUDGET / 2 / costs.sum())).astype(np.int32)
    ends = node[first[cuttable]].astype(np.int32), node[second[cuttable]].astype(np.int32)
    graph = csr_array((capacities, ends), shape=(sink + 1, sink + 1))
    graph = graph + graph.T
    spare = (graph - csgraph.maximum_flow(graph, source, sink).flow) > 0
    reached = csgraph.breadth_first_order(spare, source, return_predecessors=False)
    return np.isin(node, reached).reshape(image.shape)


def random_walk(image: NDArray, spacing_mm: NDArray, lesion: NDArray, background: NDArray) -> NDArray:
    """Give the chance that a walker from each voxel meets a lesion seed before a background seed (Grady, 2006)."""
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import cg

    first, second, step, distance_mm = neighbours(image, spacing_mm)
    weights = np.exp(-BETA / (10 * image.std() + 1e-20) * (step / distance_mm) ** 2) + 1e-10
    graph = csr_array((weights, (first, second)), shape=(image.size, image.size))
    graph = graph + graph.T
    free = np.flatnonzero(~(lesion | background))
    chance = lesion.ravel().astype(float)
    if free.size:
        rows = graph[free]
        laplacian = diags_array(rows.sum(axis=1)) - rows[:, free]
        jacobi = diags_array(1 / laplacian.diagonal())
        chance[free] = cg(laplacian, rows @ chance, rtol=1e-6, maxiter=MOST_ITERATIONS, M=jacobi)[0]
    return chance.reshape(image.shape)
