"""Distances, the nearest rows, and weighted votes.

A distance is summed from its own two rows in a fixed order, where a matrix product would round it
by the shape of the batch. So a row has the same neighbours alone as among others.
"""

from ensprune._utils.arrays import Array
from ensprune._utils.jit import lean_kernel

COLUMNS_A_PASS = 4  # Callers pad the columns to a multiple of this.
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
def find_nearest(distances: Array, nearest: Array) -> None:
    """Fill (queries, k) with the closest references, nearest first. Of equals, the earlier wins."""
    k = nearest.shape[1]
    for query in range(len(distances)):
        own = distances[query]
        found = nearest[query]
        furthest = own[0]
        for row in range(len(own)):
            distance = own[row]
            if row >= k and distance >= furthest:
                continue
            last = min(row, k - 1)
            place = last
            while place > 0 and own[found[place - 1]] > distance:
                found[place] = found[place - 1]
                place -= 1
            found[place] = row
            furthest = own[found[last]]


@lean_kernel
def add_votes(labels: Array, weights: Array, votes: Array) -> None:
    """Add each member's weight to its label's cell. Both are (rows, members)."""
    for row in range(len(labels)):
        for member in range(labels.shape[1]):
            votes[row, labels[row, member]] += weights[row, member]
