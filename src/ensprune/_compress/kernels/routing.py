"""Send binned rows down a small tree."""

import numpy as np

from ensprune._compress.kernels.lanes import LANES, load, store
from ensprune._utils.arrays import Array
from ensprune._utils.jit import lean_kernel


@lean_kernel
def tabulate(
    bins: Array,
    categorical: Array,
    left: Array,
    feature: Array,
    goes_right: Array,
    table: Array,
    leaves: Array,
) -> None:
    """Write each row's leaf, taking as many rows at a time as `table` has columns.

    Every split is evaluated for every row, from the leaves up. That has no branches and takes many
    rows an instruction, so it is several times as fast as following each row's path.

    Row `(a + 1) // 2` of the table is left with the leaf at which each row would end if it started
    from the split whose left child is `a`. Row 0 must be zeros.
    """
    for first in range(0, len(leaves), table.shape[1]):
        found = leaves[first : first + table.shape[1]]
        for node in range(len(left) - 1, -1, -1):
            a = left[node]
            if a < 0:
                continue
            # A child that is a leaf reads the zeros, and adds its own number.
            on_left = table[(left[a] + 1) // 2]
            on_right = table[(left[a + 1] + 1) // 2]
            left_leaf = np.uint16(a * (left[a] < 0))
            right_leaf = np.uint16((a + 1) * (left[a + 1] < 0))
            reached = table[(a + 1) // 2] if node else found
            column = bins[feature[node]][first:]
            sides = goes_right[node]
            if categorical[feature[node]]:
                for i in range(len(found)):
                    one = np.uint16(on_left[i] + left_leaf)
                    other = np.uint16(on_right[i] + right_leaf)
                    reached[i] = other if sides[column[i]] else one
                continue
            # Taking 1 from every bin turns that of missing values from the lowest into the highest.
            shift = np.uint8(sides[0])
            limit = np.uint8(255)
            for b in range(256):
                limit = np.uint8(limit - sides[b])
            for i in range(len(found)):
                one = np.uint16(on_left[i] + left_leaf)
                other = np.uint16(on_right[i] + right_leaf)
                reached[i] = other if np.uint8(column[i] - shift) > limit else one


@lean_kernel
def partition(
    nodes: Array,
    bins: Array,
    left: Array,
    feature: Array,
    goes_right: Array,
    order: Array,
    spans: Array,
    spare: Array,
) -> None:
    """Hand the rows of some splits on to their children, each side in its old order."""
    for node in nodes:
        rows = order[spans[node, 0] : spans[node, 1]]
        column = bins[feature[node]]
        sides = goes_right[node]
        n_left = np.uintp(0)
        n_right = np.uintp(0)
        for j in range(len(rows)):
            row = rows[j]
            side = np.uintp(sides[column[row]])
            rows[n_left] = row
            spare[n_right] = row
            n_left += np.uintp(1) - side
            n_right += side
        for at in range(n_right):
            rows[n_left + at] = spare[at]
        child = left[node]
        spans[child, 0] = spans[node, 0]
        spans[child, 1] = spans[node, 1] - n_right
        spans[child + 1, 0] = spans[child, 1]
        spans[child + 1, 1] = spans[node, 1]


@lean_kernel
def add_values(wide: int | None, value: Array, leaves: Array, scores: Array) -> None:
    """Add each row's leaf to its scores."""
    for i in range(len(leaves)):
        if wide is None:
            scores[i, 0] += value[leaves[i], 0]
        else:
            for k in range(0, wide, LANES):
                added = load(value, leaves[i] * wide + k)
                store(scores, i * wide + k, load(scores, i * wide + k) + added)
