"""Between a slice's mask and its polygons. Points are (row, column), with pixel centres at whole numbers."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

ON_CENTRE = 0.02
"""In pixels. Coordinates are stored as rounded text."""
CORNER = 0.495
"""We draw along pixel edges, a hair inside, so that readers that round vertices to pixels get the same mask."""
_STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
"""Right, down, left, up: each is a right turn from the one before."""


def fill(polygons: Sequence[NDArray], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return the pixels inside an odd number of polygons, so that holes stay holes.

    A polygon may be a keyhole, or have only one or two points.
    """
    starts = np.concatenate(polygons)
    stops = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    flips = np.zeros((shape[0], shape[1] + 1), np.uint8)
    rows, columns = _crossings(starts, stops, shape[0])
    np.add.at(flips, (rows, np.ceil(columns).clip(0, shape[1]).astype(int)), 1)
    mask = (np.cumsum(flips[:, :-1], axis=1, dtype=np.uint8) & 1).view(bool)

    # Many programs draw through the centres of a mask's border pixels, which are then meant to be inside.
    through_centres = (np.abs(starts - np.rint(starts)) < ON_CENTRE).all()
    for polygon in (polygon for polygon in polygons if through_centres or len(polygon) < 3):
        pixels = _pixels_on(np.rint(polygon).astype(int))
        mask[tuple(pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)].T)] = True
    return mask


def trace(mask: NDArray[np.bool_]) -> list[NDArray[np.float64]]:
    """Draw one polygon round each piece. Holes are joined to it as keyholes, which no reader mistakes for a piece."""
    return [corners - 1 for corners, _ in _borders(np.pad(mask, 1))]


def trace_level(field: NDArray) -> list[NDArray[np.float64]]:
    """Do the same where a field is positive, with each vertex between two pixels where it crosses zero."""
    field = np.pad(field, 1, constant_values=-np.inf)
    polygons = []
    for _, sides in _borders(field > 0):
        pixels, outward = sides[:, :2], np.array(_STEPS)[sides[:, 2]]
        inside, outside = field[tuple(pixels.T)], field[tuple((pixels + outward).T)]
        is_keyhole = outside > 0
        share = np.where(is_keyhole, CORNER, inside / (inside - np.where(is_keyhole, 0, outside)))
        polygons.append(pixels + share[:, np.newaxis] * outward - 1)
    return polygons


def _borders(padded: NDArray[np.bool_]) -> Iterator[tuple[NDArray[np.float64], NDArray[np.int64]]]:
    walls = np.stack([padded & ~np.roll(padded, (-down, -right), axis=(0, 1)) for down, right in _STEPS])
    _cut_to_holes(padded, walls)
    unvisited = walls[3].copy()
    for row, column in np.argwhere(unvisited).tolist():
        if unvisited[row, column]:
            yield _follow(walls, unvisited, row, column)


def _pixels_on(vertices: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the pixels whose centres lie on a closed chain of vertices."""
    runs = np.roll(vertices, -1, axis=0) - vertices
    counts = np.gcd(*runs.T).clip(1)
    edges, steps = _enumerated(counts)
    return vertices[edges] + (runs // counts[:, np.newaxis])[edges] * steps[:, np.newaxis]


def _enumerated(counts: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Every pair of an index and a step below its count."""
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) - (np.cumsum(counts) - counts)[indices]


def _crossings(starts: NDArray, stops: NDArray, count: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Where edges cross the lines 0 to `count` - 1 of the first coordinate. Each edge holds its lower end only."""
    first = np.ceil(np.minimum(starts[:, 0], stops[:, 0])).clip(0, count).astype(int)
    lengths = np.ceil(np.maximum(starts[:, 0], stops[:, 0])).clip(0, count).astype(int) - first
    edges, steps = _enumerated(lengths)
    lines = first[edges] + steps
    start, run = starts[edges], (stops - starts)[edges]
    return lines, start[:, 1] + (lines - start[:, 0]) * run[:, 1] / run[:, 0]


def _cut_to_holes(mask: NDArray[np.bool_], walls: NDArray[np.bool_]) -> None:
    """Put a wall between two columns, from each hole's first pixel up to the next border."""
    from scipy import ndimage

    background, _ = ndimage.label(~mask, np.ones((3, 3)))
    for first in np.unique(background, return_index=True)[1][2:]:  # after the mask itself and the outside
        row, column = divmod(int(first), mask.shape[1])
        while mask[row - 1, column - 1] and mask[row - 1, column]:
            row -= 1
            walls[0, row, column - 1] = walls[2, row, column] = True


def _follow(
    walls: NDArray[np.bool_], unvisited: NDArray[np.bool_], row: int, column: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Walk with the wall on the left, from under a pixel's top wall until back there.

    Return each corner, and each wall as its pixel's row and column and the index of the step across it.
    """
    corners, sides = [], []
    start = (row, column, heading := 0)
    while True:
        left = (heading - 1) % 4
        (down, right), (left_down, left_right) = _STEPS[heading], _STEPS[left]
        sides.append((row, column, left))
        if heading == 0:
            unvisited[row, column] = False
        if walls[heading, row, column]:
            corners.append((row + CORNER * (left_down + down), column + CORNER * (left_right + right)))
            heading = (heading + 1) % 4
        else:
            row, column = row + down, column + right
            if not walls[left, row, column]:
                corners.append((row + CORNER * (left_down - down), column + CORNER * (left_right - right)))
                row, column, heading = row + left_down, column + left_right, left
        if (row, column, heading) == start:
            return np.array(corners), np.array(sides)
