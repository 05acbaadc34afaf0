"""Walking flat trees. Nodes are in preorder, so a split's left child is the next node."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensprune._utils.jit import kernel

Array = NDArray[Any]


@kernel
def find_leaves(
    rows: Array,
    root: int,
    right: Array,
    feature: Array,
    threshold: Array,
    missing_left: Array,
    category_set: Array,
    goes_left: Array,
    leaves: Array,
) -> None:
    """Write the leaf at which each row ends in one tree, counted from the tree's root."""
    width = goes_left.shape[1] - 1
    for i in range(len(rows)):
        node = np.uintp(root)
        while right[node] >= 0:
            value = rows[i, np.uintp(feature[node])]
            if value != value:
                left = missing_left[node]
            elif width and category_set[node] >= 0:
                left = goes_left[category_set[node], int(value) if 0 <= value < width else width]
            else:
                left = value <= threshold[node]
            node = node + np.uintp(1) if left else np.uintp(right[node])
        leaves[i] = node - np.uintp(root)


@kernel
def add_leaf_values(scores: Array, values: Array, leaves: Array) -> None:
    """Add `values[leaves]` to (rows, width) scores."""
    for i in range(len(leaves)):
        for k in range(values.shape[1]):
            scores[i, k] += values[leaves[i], k]


@kernel
def preorder(left: Array, right: Array, root: int) -> Array:
    """List the nodes that `root` reaches, parents first and left before right. Leaves have -1."""
    order, stack = np.empty(len(left), np.intp), np.empty(len(left) + 1, np.intp)
    stack[0], waiting, count = root, 1, 0
    while waiting and count < len(left):
        waiting -= 1
        node = order[count] = stack[waiting]
        count += 1
        if left[node] >= 0:
            stack[waiting], stack[waiting + 1] = right[node], left[node]
            waiting += 2
    return order[:count]


@kernel
def reachable(roots: Array, right: Array, splits: Array) -> Array:
    """Mark the nodes that remain when only `splits` still split."""
    kept = np.zeros(len(right), np.bool_)
    kept[roots] = True
    for node in range(len(right)):
        if kept[node] and splits[node] and right[node] >= 0:
            kept[node + 1] = kept[right[node]] = True
    return kept
