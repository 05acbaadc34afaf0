"""Each row's loss, as one tree changes and the others stand still.

Under squared loss, `predicted` holds the scores. Under log loss it holds their exponentials, whose
sum over the classes is in `totals`, and a tree's `growth` is the exponential of its values. So a
change of leaf multiplies the odds, and no exponential is taken for any row.
"""

import math

import numpy as np

from ensprune._compress.kernels.lanes import LANES, load, magnitude, repeat, store, total
from ensprune._utils.arrays import Array
from ensprune._utils.jit import inner_kernel, lean_kernel

_ONE = np.float32(1)
_LEAST_HESSIAN = np.float32(1e-6)
_LEAST_REST = 1e-12  # the share left to the other classes, however sure one of them is
_DAMPING = np.float32(0.5)  # times the gradient, bounds a Newton step on a confidently wrong row


@lean_kernel
def leave_out(
    wide: int | None,
    squared: bool,
    predicted: Array,
    totals: Array,
    effect: Array,
    leaves: Array,
    others: Array,
) -> None:
    """Write what the other trees predict: a score, the odds of one class, or those of all.

    `effect` is the tree's values under squared loss, and otherwise its growth.
    """
    for i in range(len(leaves)):
        if wide is not None:
            for k in range(0, wide, LANES):
                own = load(effect, leaves[i] * wide + k)
                store(others, i * wide + k, load(predicted, i * wide + k) / own)
        elif squared:
            others[i, 0] = predicted[i, 0] - effect[leaves[i], 0]
        else:
            rest = max(totals[i] - predicted[i, 0], _LEAST_REST * totals[i])
            others[i, 0] = predicted[i, 0] / (np.float32(rest) * effect[leaves[i], 0])


@lean_kernel
def gradients(
    wide: int | None,
    squared: bool,
    nodes: Array,
    order: Array,
    spans: Array,
    others: Array,
    targets: Array,
    weights: Array,
    effect: Array,
    stats: Array,
) -> None:
    """Write the negative gradient and the hessian of each row in some leaves."""
    for node in nodes:
        own = effect[node, 0]
        for j in range(spans[node, 0], spans[node, 1]):
            i = order[j]
            weight = weights[i]
            if wide is not None:
                at = 2 * j * wide
                summed = repeat(0)
                for k in range(0, wide, LANES):
                    shares = load(others, i * wide + k) * load(effect, node * wide + k)
                    store(stats, at + k, shares)
                    summed = summed + shares
                scale = repeat(_ONE / total(summed))
                for k in range(0, wide, LANES):
                    shares = load(stats, at + k) * scale
                    gaps = load(targets, i * wide + k) - shares
                    curved = shares * (repeat(1) - shares) + repeat(_DAMPING) * magnitude(gaps)
                    store(stats, at + k, gaps * repeat(weight))
                    store(stats, at + wide + k, (curved + repeat(_LEAST_HESSIAN)) * repeat(weight))
            elif squared:
                stats[j, 0, 0] = weight * (targets[i, 0] - others[i, 0] - own)
                stats[j, 1, 0] = weight
            else:
                rest = _ONE / (_ONE + others[i, 0] * own)
                gap = targets[i, 0] - (_ONE - rest)
                hessian = rest * (_ONE - rest) + _DAMPING * abs(gap) + _LEAST_HESSIAN
                stats[j, 0, 0] = weight * gap
                stats[j, 1, 0] = weight * hessian


@lean_kernel
def preferences(
    wide: int | None,
    squared: bool,
    nodes: Array,
    order: Array,
    spans: Array,
    others: Array,
    targets: Array,
    weights: Array,
    left: Array,
    value: Array,
    growth: Array,
    table: Array,
    ratios: Array,
    stats: Array,
) -> None:
    """Write what each row at some splits gains by going left and not right, and its weight.

    `table` is as `routing.tabulate` leaves it, and `stats` has a width of 1.
    """
    for node in nodes:
        child = left[node]
        on_left = table[(left[child] + 1) // 2]
        on_right = table[(left[child + 1] + 1) // 2]
        left_leaf = np.uint16(child * (left[child] < 0))
        right_leaf = np.uint16((child + 1) * (left[child + 1] < 0))
        start = spans[node, 0]
        stop = spans[node, 1]
        for j in range(start, stop):
            i = order[j]
            a = np.uint16(on_left[i] + left_leaf)
            b = np.uint16(on_right[i] + right_leaf)
            stats[j, 1, 0] = weights[i]
            if wide is not None:
                if_left = repeat(0)
                if_right = repeat(0)
                lead = repeat(0)
                for k in range(0, wide, LANES):
                    odds = load(others, i * wide + k)
                    if_left = if_left + odds * load(growth, a * wide + k)
                    if_right = if_right + odds * load(growth, b * wide + k)
                    step = load(value, a * wide + k) - load(value, b * wide + k)
                    lead = lead + load(targets, i * wide + k) * step
                ratios[j] = total(if_right) / total(if_left)
                stats[j, 0, 0] = total(lead)
            elif squared:
                gap = targets[i, 0] - others[i, 0] - (value[a, 0] + value[b, 0]) * np.float32(0.5)
                stats[j, 0, 0] = weights[i] * (value[a, 0] - value[b, 0]) * gap
            else:
                rest = others[i, 0]
                ratios[j] = (_ONE + rest * growth[b, 0]) / (_ONE + rest * growth[a, 0])
                stats[j, 0, 0] = targets[i, 0] * (value[a, 0] - value[b, 0])
        if not squared:
            _add_logarithms(ratios[start:stop], stats[start:stop])


@inner_kernel
def _add_logarithms(ratios: Array, stats: Array) -> None:
    """Finish the preferences. Unlike the library's logarithm, this series vectorises."""
    for j in range(len(ratios)):
        bits = np.float32(ratios[j]).view(np.int32)
        exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # which leaves a number near 1
        rest = np.int32(bits - (exponent << 23)).view(np.float32)
        z = (rest - _ONE) / (rest + _ONE)
        series = np.float32(2) + z * z * (np.float32(2 / 3) + z * z * np.float32(0.41))
        ratios[j] = np.float32(exponent) * np.float32(math.log(2)) + z * series
    for j in range(len(ratios)):
        stats[j, 0, 0] = (stats[j, 0, 0] + ratios[j]) * stats[j, 1, 0]


@lean_kernel
def replace_tree(
    wide: int | None,
    squared: bool,
    old: Array,
    old_leaves: Array,
    new: Array,
    new_leaves: Array,
    scores: Array,
    predicted: Array,
    totals: Array,
) -> None:
    """Update the predictions for a change in one tree.

    `old` and `new` are (nodes, 2, width): the tree's values, and its growth.
    """
    for i in range(len(scores)):
        a = old_leaves[i]
        b = new_leaves[i]
        if wide is not None:
            for k in range(0, wide, LANES):
                at = i * wide + k
                step = load(new, 2 * b * wide + k) - load(old, 2 * a * wide + k)
                store(scores, at, load(scores, at) + step)
                factor = load(new, (2 * b + 1) * wide + k) / load(old, (2 * a + 1) * wide + k)
                store(predicted, at, load(predicted, at) * factor)
        else:
            scores[i, 0] += new[b, 0, 0] - old[a, 0, 0]
            was = predicted[i, 0]
            predicted[i, 0] = scores[i, 0] if squared else was * (new[b, 1, 0] / old[a, 1, 0])
            totals[i] += np.float64(predicted[i, 0]) - was
