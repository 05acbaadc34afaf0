"""Find the best splits from histograms of the rows.

To grow a split, a row's statistics are its negative gradient and its hessian, and a split scores
the squared gradient over the hessian, summed over its two sides. To move a split, they are what the
row gains by going left and its weight, and a split scores the sum of those gains on its left.
"""

import numpy as np

from ensprune._compress.kernels.lanes import LANES, add_pair, load, repeat, store, total
from ensprune._utils.arrays import Array
from ensprune._utils.jit import inner_kernel, lean_kernel

AT_ONCE = 4  # histograms that one pass over the rows fills


@lean_kernel
def fill_histograms(
    wide: int | None,
    nodes: Array,
    order: Array,
    spans: Array,
    bins: Array,
    columns: Array,
    stats: Array,
    histograms: Array,
) -> None:
    """Sum the statistics of some nodes' rows into (nodes, columns, bins, 2, width).

    `columns` holds a list for each node, whose length is a multiple of four.
    """
    stride = histograms.strides[1] // 4
    for place in range(len(nodes)):
        for f in range(0, columns.shape[1], AT_ONCE):
            first = bins[columns[nodes[place], f]]
            second = bins[columns[nodes[place], f + 1]]
            third = bins[columns[nodes[place], f + 2]]
            fourth = bins[columns[nodes[place], f + 3]]
            sums = histograms[place, f]
            for at in range(0, AT_ONCE * stride, LANES):
                store(sums, at, repeat(0))
            for j in range(spans[nodes[place], 0], spans[nodes[place], 1]):
                i = order[j]
                if wide is None:
                    add_pair(sums, 2 * first[i], stats, 2 * j)
                    add_pair(sums, 2 * second[i] + stride, stats, 2 * j)
                    add_pair(sums, 2 * third[i] + 2 * stride, stats, 2 * j)
                    add_pair(sums, 2 * fourth[i] + 3 * stride, stats, 2 * j)
                else:
                    a = 2 * wide * first[i]
                    b = 2 * wide * second[i] + stride
                    c = 2 * wide * third[i] + 2 * stride
                    d = 2 * wide * fourth[i] + 3 * stride
                    for k in range(0, 2 * wide, LANES):
                        added = load(stats, 2 * wide * j + k)
                        store(sums, a + k, load(sums, a + k) + added)
                        store(sums, b + k, load(sums, b + k) + added)
                        store(sums, c + k, load(sums, c + k) + added)
                        store(sums, d + k, load(sums, d + k) + added)


@lean_kernel
def rank_categories(
    moving: bool, histograms: Array, categorical: Array, ridge: float, ranks: Array, keys: Array
) -> None:
    """Sort the bins of each categorical histogram by the value that they want.

    `ranks` is (nodes, columns, bins).
    """
    for place in range(len(categorical)):
        for f in range(histograms.shape[1]):
            if not categorical[place, f]:
                continue
            histogram = histograms[place, f]
            ranked = ranks[place, f]
            lead = 0  # the class whose gradient differs most among the categories
            most = 0.0
            for k in range(histogram.shape[2]):
                gain = 0.0
                for b in range(len(histogram)):
                    gain += histogram[b, 0, k] * histogram[b, 0, k] / (histogram[b, 1, k] + ridge)
                if gain > most:
                    lead = k
                    most = gain
            count = 0
            for b in range(len(histogram)):
                at = b
                if histogram[b, 1, 0] > 0:  # Empty bins are left at the end.
                    ranked[b] = ranked[count]
                    at = count
                    count += 1
                    key = histogram[b, 0, lead] / (1 if moving else histogram[b, 1, lead] + ridge)
                    while at > 0 and keys[at - 1] < key:
                        keys[at] = keys[at - 1]
                        ranked[at] = ranked[at - 1]
                        at -= 1
                    keys[at] = key
                ranked[at] = b


@lean_kernel
def scan_histograms(
    wide: int | None,
    nodes: Array,
    histograms: Array,
    ranks: Array,
    columns: Array,
    categorical: Array,
    found: Array,
    monotone: Array,
    moving: bool,
    ridge: float,
    sums: Array,
    scores: Array,
) -> None:
    """Send each histogram's bins left one by one, and note the best that beats `scores[:, 0]`.

    Categories go in the order of `ranks`. `found` gets the histogram's place, or -1; the last step
    to the left; and whether missing numbers go left. `scores[:, 1]` gets the best score.
    """
    for place in range(len(nodes)):
        node = nodes[place]
        whole = sums[node, 0]
        part = sums[node, 1]
        best = scores[node, 0]
        found[place, 0] = -1
        for f in range(histograms.shape[1]):
            histogram = histograms[place, f]
            ranked = categorical[columns[node, f]]
            direction = monotone[columns[node, f]]
            for missing_left in range(2 if histogram[0, 1, 0] > 0 and not ranked else 1):
                gradient = histogram[0, 0, 0] * np.float32(missing_left)
                hessian = histogram[0, 1, 0] * np.float32(missing_left)
                if wide is not None:
                    for k in range(0, 2 * wide, LANES):
                        store(part, k, load(histogram, k) * repeat(missing_left))
                for step in range(1 - ranked, len(histogram)):
                    b = np.uint8(ranks[place, f, step] if ranked else step)
                    if histogram[b, 1, 0] == 0:
                        continue
                    gradient += histogram[b, 0, 0]
                    hessian += histogram[b, 1, 0]
                    score = gradient
                    if wide is not None:
                        score = _vector_score(histogram[b], whole, part, wide, ridge)
                    elif not moving:
                        on_left = gradient / (hessian + ridge)
                        on_right = (whole[0, 0] - gradient) / (abs(whole[1, 0] - hessian) + ridge)
                        score = gradient * on_left + (whole[0, 0] - gradient) * on_right
                        if direction * (on_right - on_left) < 0:
                            continue
                    if score > best:
                        best = score
                        found[place, 0] = f
                        found[place, 1] = step
                        found[place, 2] = missing_left
        scores[node, 1] = best


@inner_kernel
def _vector_score(added: Array, whole: Array, part: Array, width: int, ridge: float) -> float:
    """Add a bin to the left side's sums, and score the split."""
    score = repeat(0)
    for k in range(0, width, LANES):
        gradients = load(part, k) + load(added, k)
        hessians = load(part, width + k) + load(added, width + k)
        store(part, k, gradients)
        store(part, width + k, hessians)
        rest = load(whole, k) - gradients
        score = score + gradients * gradients / (hessians + repeat(ridge))
        score = score + rest * rest / (load(whole, width + k) - hessians + repeat(ridge))
    return total(score)  # type: ignore[no-any-return]


@lean_kernel
def summarise(
    nodes: Array,
    histograms: Array,
    goes_right: Array,
    least: float,
    moving: bool,
    ridge: float,
    sums: Array,
    scores: Array,
) -> None:
    """Write each node's sums, and the score to beat. For a move, its own column comes first."""
    for place in range(len(nodes)):
        node = nodes[place]
        histogram = histograms[place, 0]
        score = 0.0
        for k in range(histogram.shape[2]):
            gradient = 0.0
            hessian = 0.0
            for b in range(len(histogram)):
                gradient += histogram[b, 0, k]
                hessian += histogram[b, 1, k]
                score += histogram[b, 0, k] * (moving and not goes_right[node, b])
            sums[node, 0, 0, k] = gradient
            sums[node, 0, 1, k] = hessian
            score += 0 if moving else gradient * gradient / (hessian + ridge)
        scores[node, 0] = score + least + 1e-5 * abs(score)  # Rounding is no gain.


@lean_kernel
def write_splits(
    nodes: Array,
    histograms: Array,
    ranks: Array,
    columns: Array,
    categorical: Array,
    found: Array,
    feature: Array,
    goes_right: Array,
    sums: Array,
) -> None:
    """Give nodes the splits that were found, and write the sums on their right to `sums[:, 1]`."""
    for place in range(len(nodes)):
        node = nodes[place]
        f = found[place, 0]
        if f < 0:
            continue
        histogram = histograms[place, f]
        sides = goes_right[node]
        feature[node] = columns[node, f]
        ranked = categorical[columns[node, f]]
        last = found[place, 1]
        gap = 1  # A threshold goes in the middle of any empty bins.
        while not ranked and last + gap < len(histogram) and histogram[last + gap, 1, 0] == 0:
            gap += 1
        for step in range(256):
            b = ranks[place, f, step] if ranked and step < len(histogram) else step
            sides[b] = step > last + gap // 2
        sides[0] = sides[0] if ranked else not found[place, 2]
        lead = 0.0  # of the right side's hessian over the left's
        for k in range(histogram.shape[2]):
            for part in range(2):
                on_right = 0.0
                for b in range(len(histogram)):
                    on_right += histogram[b, part, k] * sides[b]
                sums[node, 1, part, k] = on_right
            lead += 2 * sums[node, 1, 1, k] - sums[node, 0, 1, k]
        # Missing values, if there were none, go where most rows do. Unseen categories join them.
        if histogram[0, 1, 0] == 0:
            sides[0] = lead > 0
        for b in range(256 * ranked):
            if b >= len(histogram) or histogram[b, 1, 0] == 0:
                sides[b] = sides[0]
