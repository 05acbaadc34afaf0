"""Walking flat trees. Nodes are in preorder, so a split's left child is the next node."""

import numpy as np

from ensprune._utils.arrays import Array
from ensprune._utils.jit import lean_kernel


@lean_kernel
def route(
    rows: Array,
    roots: Array,
    right: Array,
    feature: Array,
    threshold: Array,
    missing_left: Array,
    category_set: Array,
    goes_left: Array,
    waiting: Array,
    leaves: Array,
) -> None:
    """Write into (trees, rows) `leaves` the node at which each row ends. `waiting` is scratch.

    All rows that have not reached a leaf take one step before any takes the next. The steps are
    independent and need no branch, so the processor overlaps them. Unsigned indices spare numba
    its test for negative ones.
    """
    n_codes = goes_left.shape[1] - 1
    for tree in range(len(roots)):
        for i in range(len(rows)):
            leaves[tree, i] = roots[tree]
            waiting[i] = i
        n_waiting = len(rows) if right[roots[tree]] >= 0 else 0
        while n_waiting:
            n_kept = 0
            for k in range(n_waiting):
                row = waiting[k]
                node = leaves[tree, row]
                value = rows[row, np.uint32(feature[node])]
                left = (value <= threshold[node]) | ((value != value) & missing_left[node])
                if n_codes and category_set[node] >= 0 and value == value:
                    code = int(value) if 0 <= value < n_codes else n_codes
                    left = goes_left[category_set[node], code]
                child = np.uint32(right[node] + left * (node + 1 - right[node]))
                leaves[tree, row] = child
                waiting[np.uint32(n_kept)] = row
                n_kept += right[child] >= 0
            n_waiting = n_kept


@lean_kernel
def add_leaf_values(scores: Array, values: Array, leaves: Array, columns: Array) -> None:
    """Add the values of (trees, rows) `leaves` to the scores, from each tree's column on."""
    for tree in range(len(leaves)):
        for k in range(values.shape[1]):
            score = np.uint32(columns[tree] + k)
            for i in range(len(scores)):
                scores[i, score] += values[leaves[tree, i], k]


def reachable(roots: Array, right: Array, splits: Array) -> Array:
    """Mark the nodes that remain when only `splits` still split."""
    kept = np.zeros(len(right), bool)
    nodes = roots
    while len(nodes):
        kept[nodes] = True
        inner = nodes[splits[nodes] & (right[nodes] >= 0)]
        nodes = np.concatenate([inner + 1, right[inner]])
    return kept
