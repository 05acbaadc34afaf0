"""Distances, the nearest rows, and weighted votes.

A distance is summed from its own two rows in a fixed order, where a matrix product would round it
by the shape of the batch. So a row has the same neighbours alone as among others.
"""

from typing import Any

from ensprune._utils.arrays import Array
from ensprune._utils.jit import inner_kernel, lean_kernel

COLUMNS_A_PASS = 4  # Callers pad the columns to a multiple of this.
BLOCK = 64  # references that share one minimum
_TILE = 1024  # reference rows whose columns of one pass stay in the fastest cache


@lean_kernel
def add_squared_distances(columns: Array, queries: Array, distances: Array) -> None:
    """Add to (queries, references) the squared distances. `columns` is (features, references)."""
    for start in range(0, columns.shape[1], _TILE):
        stop = start + _TILE
        for j in range(0, len(columns), COLUMNS_A_PASS):
            first = columns[j][start:stop]
            second = columns[j + 1][start:stop]
            third = columns[j + 2][start:stop]
            fourth = columns[j + 3][start:stop]
            for query in range(len(queries)):
                sums = distances[query][start:stop]
                at_first = queries[query, j]
                at_second = queries[query, j + 1]
                at_third = queries[query, j + 2]
                at_fourth = queries[query, j + 3]
                for row in range(len(sums)):
                    a = first[row] - at_first
                    b = second[row] - at_second
                    c = third[row] - at_third
                    d = fourth[row] - at_fourth
                    sums[row] += (a * a + b * b) + (c * c + d * d)


@lean_kernel
def add_mismatches(columns: Array, queries: Array, distances: Array) -> None:
    """Like `add_squared_distances`, but count the columns in which two rows differ."""
    for query in range(len(queries)):
        counts = distances[query]
        for j in range(len(columns)):
            column = columns[j]
            value = queries[query, j]
            for row in range(len(counts)):
                counts[row] += column[row] != value


@lean_kernel
def find_nearest(distances: Array, nearest: Array, minima: Array, taken: int) -> None:
    """Fill (queries, k) with the closest references, nearest first. Of equals, the earlier wins.

    The distances are integers, whose minima vectorise. `minima` is room for the least of each
    block, so that only one block is read again for each neighbour. A neighbour's distance is
    overwritten with `taken`, which exceeds all others.
    """
    for query in range(len(distances)):
        own = distances[query]
        for block in range(len(minima)):
            minima[block] = _least(own[block * BLOCK : (block + 1) * BLOCK])
        for place in range(nearest.shape[1]):
            distance = _least(minima)
            block = _first(minima, distance)
            within = own[block * BLOCK : (block + 1) * BLOCK]
            row = _first(within, distance)
            nearest[query, place] = block * BLOCK + row
            within[row] = taken
            minima[block] = _least(within)


@inner_kernel
def _least(values: Array) -> Any:
    least = values[0]
    for i in range(len(values)):
        least = min(least, values[i])
    return least


@inner_kernel
def _first(values: Array, value: int) -> int:
    position = 0
    while values[position] != value:
        position += 1
    return position


@lean_kernel
def add_votes(labels: Array, weights: Array, votes: Array) -> None:
    """Add each member's weight to its label's cell. The weights are (rows, members)."""
    for row in range(len(weights)):
        for member in range(len(labels)):
            votes[row, labels[member, row]] += weights[row, member]
