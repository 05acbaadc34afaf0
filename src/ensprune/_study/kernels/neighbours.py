"""Nearest neighbours within every bag, from one ranking of the training rows."""

import numpy as np

from ensprune._utils.arrays import Array
from ensprune._utils.jit import kernel


@kernel
def bag_neighbours(columns: Array, counts: Array, queries: Array, k: int, depth: int) -> Array:
    """Return each bag's `k` training rows nearest to each query, as (bags, queries, k).

    `columns` is (features, training rows) and `counts` is (training rows, bags). A row drawn twice
    is two neighbours, and ties go to the earlier row. Only the `depth` nearest rows are ranked,
    unless a bag holds too few of them. Every bag must hold `k` draws.
    """
    features, rows = columns.shape
    found = np.empty((counts.shape[1], len(queries), k), np.int32)
    distances = np.empty(rows)
    for query in range(len(queries)):
        distances[:] = 0
        for feature in range(features):
            value = queries[query, feature]
            for row in range(rows):
                gap = columns[feature, row] - value
                distances[row] += gap * gap
        ranked = _nearest(distances, min(depth, rows))
        for bag in range(len(found)):
            rank = taken = 0
            while taken < k:
                if rank == len(ranked):
                    ranked = _nearest(distances, min(2 * rank, rows))
                for _ in range(min(counts[ranked[rank], bag], k - taken)):
                    found[bag, query, taken] = ranked[rank]
                    taken += 1
                rank += 1
    return found


@kernel
def _nearest(distances: Array, depth: int) -> Array:
    """Return the start of a stable argsort, by insertion."""
    ranked = np.empty(depth, np.int32)
    limit = np.inf
    for row in range(len(distances)):
        if row < depth or distances[row] < limit:
            place = min(row, depth - 1)
            while place > 0 and distances[ranked[place - 1]] > distances[row]:
                ranked[place] = ranked[place - 1]
                place -= 1
            ranked[place] = row
            limit = distances[ranked[min(row, depth - 1)]]
    return ranked
