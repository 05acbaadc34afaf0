"""Refit and cut one tree while the others stand still.

The loss is taken as quadratic in each row's score: `residuals` is minus its slope and `curvature`
its second derivative, both (rows, width). A node's value is its parent's plus an increment, and
each increment costs its parent's ridge / 2 times its square. Trees are in preorder, with `right`
negative at leaves.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensprune._utils.jit import kernel, summing_kernel
from ensprune._utils.lanes import LANES, add_product, padded

Array = NDArray[Any]


@summing_kernel
def _sum_by_leaf(leaves: Array, residuals: Array, curvature: Array, sums: Array) -> None:
    """Write each leaf's total residual and curvature to `sums`, of shape (nodes, 2, width).

    Here and in `_shift_residuals`, the tables are `padded`.
    """
    sums[:] = 0
    width = residuals.shape[1]
    if width == 1:
        flat, slopes, bends = sums.reshape(-1), residuals.reshape(-1), curvature.reshape(-1)
        for i in range(len(leaves)):
            at = np.uintp(2) * leaves[i]
            flat[at] += slopes[i]
            flat[at + np.uintp(1)] += bends[i]
        return
    ones = np.ones(LANES, sums.dtype)
    for i in range(len(leaves)):
        row, leaf = i * width, 2 * np.intp(leaves[i]) * width
        for k in range(0, width, LANES):
            add_product(sums, leaf + k, residuals, row + k, ones, 0)
            add_product(sums, leaf + width + k, curvature, row + k, ones, 0)


@summing_kernel
def _shift_residuals(leaves: Array, change: Array, curvature: Array, residuals: Array) -> None:
    """Account for a change in each leaf's value."""
    width = residuals.shape[1]
    if width == 1:
        steps, slopes, bends = change.reshape(-1), residuals.reshape(-1), curvature.reshape(-1)
        for i in range(len(leaves)):
            slopes[i] -= bends[i] * steps[leaves[i]]
        return
    fall = -change
    for i in range(len(leaves)):
        row, leaf = i * width, np.intp(leaves[i]) * width
        for k in range(0, width, LANES):
            add_product(residuals, row + k, curvature, row + k, fall, leaf + k)


@summing_kernel
def solve_tree(
    right: Array,
    sums: Array,
    ridges: Array,
    price: float,
    value: Array,
    splits: Array,
    gains: Array,
) -> None:
    """Write the best subtree to `splits` and its values to `value`, when a split costs `price`.

    Seen from above, a subtree's cost is a parabola in its root's value, so one pass up and one down
    give the exact values. `gains` receives what each split saves beyond the splits below it. The
    root's value is free, and `right` is counted from the root.
    """
    n_nodes, width = value.shape
    # Each node's parabola, as slope and bend: if it were a leaf, and with its best subtree.
    merged, best = np.empty((n_nodes, 2, width)), np.empty((n_nodes, 2, width))
    saved, gain, count = np.zeros(n_nodes), np.zeros(n_nodes), np.zeros(n_nodes)
    parent, pull = np.zeros(n_nodes, np.uint32), np.full(n_nodes, 1e-12)
    for node in range(n_nodes):
        if right[node] >= 0:
            parent[node + 1] = parent[right[node]] = node
            pull[node + 1] = pull[right[node]] = ridges[node]
    for node in range(n_nodes - 1, -1, -1):
        a, b, splits[node] = node + 1, right[node], False
        if b < 0:
            for k in range(width):
                merged[node, 0, k] = sums[node, 0, k] + sums[node, 1, k] * np.float64(
                    value[node, k]
                )
                merged[node, 1, k] = sums[node, 1, k]
        else:
            below, here, ridge, up = saved[a] + saved[b], 0.0, ridges[node], parent[node]
            for k in range(width):
                ease_a, ease_b = 1 / (best[a, 1, k] + ridge), 1 / (best[b, 1, k] + ridge)
                slope = ridge * (best[a, 0, k] * ease_a + best[b, 0, k] * ease_b)
                bend = ridge * (best[a, 1, k] * ease_a + best[b, 1, k] * ease_b)
                below += best[a, 0, k] ** 2 * ease_a + best[b, 0, k] ** 2 * ease_b
                total, mass = merged[a, 0, k] + merged[b, 0, k], merged[a, 1, k] + merged[b, 1, k]
                prior = pull[node] * value[up, k]
                here += (slope + prior) ** 2 / (bend + pull[node])
                here -= (total + prior) ** 2 / (mass + pull[node])
                best[node, 0, k], best[node, 1, k] = slope, bend
                merged[node, 0, k], merged[node, 1, k] = total, mass
            worth, size = (below + here) / 2, count[a] + count[b] + 1
            gains[node] = max(worth - gain[a] - gain[b], 0.0)
            if price <= 0 or worth > price * size:
                splits[node], saved[node], gain[node], count[node] = True, below, worth, size
                continue
        for k in range(width):
            best[node, 0, k], best[node, 1, k] = merged[node, 0, k], merged[node, 1, k]
    for node in range(n_nodes):
        up = parent[node]
        cut_off = node > 0 and not splits[up]
        splits[node] &= not cut_off
        for k in range(width):
            fitted = (best[node, 0, k] + pull[node] * value[up, k]) / (
                best[node, 1, k] + pull[node]
            )
            value[node, k] = value[up, k] if cut_off else fitted


@kernel
def sweep(
    order: Array,
    starts: Array,
    right: Array,
    groups: Array,
    leaves: Array,
    residuals: Array,
    curvature: Array,
    ridges: Array,
    price: float,
    value: Array,
) -> tuple[Array, Array]:
    """Solve each tree in turn against what the others leave; return the splits and their gains.

    A tree works on its group of `residuals` and `curvature`, which are (groups, rows, width).
    """
    splits, gains = np.zeros(len(right), np.bool_), np.zeros(len(right))
    slopes, bends = padded(residuals), padded(curvature)
    for tree in order:
        a, b, group = starts[tree], starts[tree + 1], groups[tree]
        sums, before = np.empty((b - a, 2, slopes.shape[2]), value.dtype), value[a:b].copy()
        _sum_by_leaf(leaves[tree], slopes[group], bends[group], sums)
        solve_tree(right[a:b] - a, sums, ridges[a:b], price, value[a:b], splits[a:b], gains[a:b])
        _shift_residuals(leaves[tree], padded(value[a:b] - before), bends[group], slopes[group])
    residuals[:] = slopes[:, :, : value.shape[1]]
    return splits, gains


@kernel
def renumber(leaves: Array, numbers: Array, out: Array) -> None:
    """Write `numbers[leaves]` to `out`."""
    for i in range(len(leaves)):
        out[i] = numbers[leaves[i]]


@kernel
def worth_keeping(right: Array, gains: Array, price: float) -> Array:
    """Mark the splits whose subtree gains more than it costs; `right` is counted over all trees."""
    surplus = np.zeros(len(right))
    for node in range(len(right) - 1, -1, -1):
        if right[node] >= 0:
            surplus[node] = max(gains[node] - price + surplus[node + 1] + surplus[right[node]], 0.0)
    return surplus > 0
