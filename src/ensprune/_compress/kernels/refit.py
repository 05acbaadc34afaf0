"""Refit and cut one tree while the others stand still.

The loss is taken as quadratic in each row's score: `stats` holds its negative gradient and its
hessian. A node's value is its parent's plus an increment, and each increment costs half of a ridge
times its square.
"""

import math

import numpy as np

from ensprune._compress.kernels.lanes import LANES, load, store
from ensprune._utils.arrays import Array
from ensprune._utils.jit import lean_kernel

# What `solve_tree` tallies for each node. The pull is the ridge that ties it to its parent.
N_TALLIES = 7
_PARENT, _PULL, _SAVED, _WORTH, SPLITS_KEPT, _LOW, _HIGH = range(N_TALLIES)


@lean_kernel
def shift_and_sum(
    wide: int | None, changed: Array, change: Array, leaves: Array, stats: Array, sums: Array
) -> None:
    """Account for a change in one tree's values, then add up the rows in the next tree's leaves.

    `changed` and `leaves` are the rows' leaves in the two trees. `sums` is (nodes, 2, width).
    """
    for i in range(len(leaves)):
        if wide is None:
            hessian = stats[i, 1, 0]
            gradient = stats[i, 0, 0] - hessian * change[changed[i], 0]
            stats[i, 0, 0] = gradient
            sums[leaves[i], 0, 0] += gradient
            sums[leaves[i], 1, 0] += hessian
        else:
            for k in range(0, wide, LANES):
                row = 2 * i * wide + k
                leaf = 2 * leaves[i] * wide + k
                hessians = load(stats, row + wide)
                gaps = load(stats, row) - hessians * load(change, changed[i] * wide + k)
                store(stats, row, gaps)
                store(sums, leaf, load(sums, leaf) + gaps)
                store(sums, leaf + wide, load(sums, leaf + wide) + hessians)


@lean_kernel
def solve_tree(
    left: Array,
    value: Array,
    sums: Array,
    directions: Array,
    ridge: float,
    lasso: float,
    penalty: float,
    parabolas: Array,
    tallies: Array,
    gains: Array,
) -> None:
    """Give a tree its best values, when each split costs `penalty`.

    Seen from above, a subtree's cost is a parabola in its root's value, so one pass up and one down
    give the exact values. A subtree that does not earn its penalty gets one value throughout.
    `gains` receives what each split saves beyond the splits below it. `parabolas` is (nodes, 4,
    width) and `tallies` (nodes, N_TALLIES), both zero, for working in.
    """
    n_nodes, width = value.shape
    tallies[0, _PULL] = 1e-12
    for node in range(n_nodes):
        a = left[node]
        if a < 0:
            continue
        effect = 0.0
        for k in range(width):
            effect += (value[a, k] - value[a + 1, k]) * (value[a, k] - value[a + 1, k])
        for child in range(a, a + 2):
            tallies[child, _PARENT] = node
            # A ridge that is inverse to a split's present effect acts as an L1 penalty on it.
            tallies[child, _PULL] = ridge + lasso / (math.sqrt(effect) + 0.02)
    # A node's parabolas, each as a slope and a curvature: as a leaf, and with its best subtree.
    for node in range(n_nodes - 1, -1, -1):
        a = left[node]
        own = parabolas[node]
        if a < 0:
            for k in range(width):
                own[0, k] = sums[node, 0, k] + sums[node, 1, k] * np.float64(value[node, k])
                own[1, k] = sums[node, 1, k]
        else:
            tie = tallies[a, _PULL]
            below = tallies[a, _SAVED] + tallies[a + 1, _SAVED]
            here = 0.0
            rise = 0.0
            for k in range(width):
                for child in range(a, a + 2):
                    slope = parabolas[child, 2, k]
                    ease = 1 / (parabolas[child, 3, k] + tie)
                    below += slope * slope * ease
                    rise += (2 * (child - a) - 1) * (slope + tie * value[node, k]) * ease
                    own[0, k] += parabolas[child, 0, k]
                    own[1, k] += parabolas[child, 1, k]
                    own[2, k] += tie * slope * ease
                    own[3, k] += tie * parabolas[child, 3, k] * ease
                up = tallies[node, _PULL]
                prior = up * value[int(tallies[node, _PARENT]), k]
                here += (own[2, k] + prior) * (own[2, k] + prior) / (own[3, k] + up)
                here -= (own[0, k] + prior) * (own[0, k] + prior) / (own[1, k] + up)
            gain = (below + here) / 2
            gains[node] = max(gain - tallies[a, _WORTH] - tallies[a + 1, _WORTH], 0.0)
            if directions[node] * rise < 0:  # The constraint will undo this split.
                gain -= gains[node]
                gains[node] = 0
            size = tallies[a, SPLITS_KEPT] + tallies[a + 1, SPLITS_KEPT] + 1
            if penalty <= 0 or gain > penalty * size:
                tallies[node, _SAVED] = below
                tallies[node, _WORTH] = gain
                tallies[node, SPLITS_KEPT] = size
                continue
        for k in range(width):
            own[2, k] = own[0, k]
            own[3, k] = own[1, k]
    for k in range(width):
        value[0, k] = (parabolas[0, 2, k] + 1e-12 * value[0, k]) / (parabolas[0, 3, k] + 1e-12)
    tallies[0, _LOW] = -np.inf
    tallies[0, _HIGH] = np.inf
    for node in range(n_nodes):
        a = left[node]
        if a < 0:
            continue
        for child in range(a, a + 2):
            tie = tallies[child, _PULL]
            tallies[child, _LOW] = tallies[node, _LOW]
            tallies[child, _HIGH] = tallies[node, _HIGH]
            for k in range(width):
                fitted = np.float64(value[node, k])
                if tallies[node, SPLITS_KEPT] > 0:
                    fitted = (parabolas[child, 2, k] + tie * fitted) / (
                        parabolas[child, 3, k] + tie
                    )
                value[child, k] = min(max(fitted, tallies[node, _LOW]), tallies[node, _HIGH])
            if tallies[node, SPLITS_KEPT] == 0:
                tallies[child, SPLITS_KEPT] = 0
        direction = directions[node]
        if direction:  # The two sides stay on either side of one value, and so do all below them.
            lower = a if direction > 0 else a + 1
            upper = a + 1 if direction > 0 else a
            if value[lower, 0] > value[upper, 0]:
                value[lower, 0] = value[node, 0]
                value[upper, 0] = value[node, 0]
            middle = np.float32((value[lower, 0] + value[upper, 0]) / 2)
            tallies[lower, _HIGH] = middle
            tallies[upper, _LOW] = middle


@lean_kernel
def worth_keeping(left: Array, gains: Array, penalty: float, surplus: Array) -> None:
    """Leave a positive `surplus` at the splits that remain when each costs `penalty`."""
    for node in range(len(left) - 1, -1, -1):
        a = left[node]
        surplus[node] = (
            max(gains[node] - penalty + surplus[a] + surplus[a + 1], 0.0) if a >= 0 else 0
        )
    for node in range(len(left)):
        a = left[node]
        if a >= 0 and surplus[node] == 0:
            surplus[a] = 0
            surplus[a + 1] = 0
