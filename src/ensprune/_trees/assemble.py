"""From a library's child arrays to flat trees, and what writers need on the way back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ensprune._trees import routing
from ensprune._trees.flat import FlatTrees, Link
from ensprune._utils.arrays import Array, Floats


def assemble(
    *,
    left: Sequence[Array],
    right: Sequence[Array],
    feature: Array,
    threshold: Array,
    missing_left: Array,
    value: Array,
    column: Array,
    base: Array,
    link: Link,
    category_set: Array | None = None,
    goes_left: Array | None = None,
) -> FlatTrees:
    """Put trees into preorder, leaving out any node that no root reaches.

    `left` and `right` hold an array a tree, whose root is node 0 and whose leaves have a negative
    `left`. The other node arrays hold all trees end to end, and `origin` is a position in them.
    """
    orders, rights = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    starts, read = [0], 0
    for lefts, children in zip(left, right, strict=True):
        lefts, children = (np.array(side, np.intp) for side in (lefts, children))
        order = routing.preorder(lefts, children, 0)
        position = np.empty(len(lefts), np.intp)
        position[order] = np.arange(starts[-1], starts[-1] + len(order))
        rights.append(np.where(lefts < 0, -1, position.take(children, mode="clip"))[order])
        orders.append(order + read)
        starts.append(starts[-1] + len(order))
        read += len(lefts)
    origin = np.concatenate(orders)
    # Trees that were grown depth first are in order already, and their values can be large.
    pick = slice(None) if np.array_equal(origin, np.arange(read)) else origin
    sets = np.full(read, -1, np.int32) if category_set is None else category_set
    value = np.asarray(value, float)
    return FlatTrees(
        starts=np.array(starts),
        right=np.concatenate(rights).astype(np.int32),
        feature=np.ascontiguousarray(feature[pick], np.int32),
        threshold=np.ascontiguousarray(threshold[pick], float),
        missing_left=np.ascontiguousarray(missing_left[pick], bool),
        category_set=np.ascontiguousarray(sets[pick], np.int32),
        origin=origin,
        value=np.ascontiguousarray((value[:, None] if value.ndim == 1 else value)[pick]),
        column=np.asarray(column, np.intp),
        base=np.array(base, float).ravel(),
        link=link,
        goes_left=np.zeros((0, 1), bool) if goes_left is None else np.array(goes_left, bool),
    )


def children(trees: FlatTrees, tree: int) -> tuple[Array, Array]:
    """Return one tree's left and right children, counted from its root, with -1 at leaves."""
    right = trees.right[trees.nodes(tree)]
    left = np.arange(1, len(right) + 1)
    return np.where(right < 0, -1, left), np.where(right < 0, -1, right - trees.starts[tree])


def in_rounds(trees: FlatTrees) -> FlatTrees:
    """Order trees in whole rounds over the scores, one round at least.

    Each gap is filled by a one-leaf tree with value 0 and origin -1.
    """
    columns = np.arange(0, len(trees.base), trees.value.shape[1])
    table = np.full((_n_rounds(trees), len(columns)), trees.n_trees)
    for place, column in enumerate(columns):
        own = np.flatnonzero(trees.column == column)
        table[: len(own), place] = own
    sizes = np.append(np.diff(trees.starts), 1)[table.ravel()]
    starts = np.append(0, np.cumsum(sizes))
    shift = np.repeat(trees.starts[table.ravel()] - starts[:-1], sizes)
    source = np.arange(starts[-1]) + shift

    def moved(nodes: Array, filler: float) -> Array:
        leaf = np.full((1, *nodes.shape[1:]), filler, nodes.dtype)
        return np.asarray(np.concatenate([nodes, leaf])[source])

    right = moved(trees.right, -1)
    return replace(
        trees,
        starts=starts,
        right=np.where(right < 0, -1, right - shift).astype(np.int32),
        feature=moved(trees.feature, 0),
        threshold=moved(trees.threshold, 0),
        missing_left=moved(trees.missing_left, False),
        category_set=moved(trees.category_set, -1),
        origin=moved(trees.origin, -1),
        value=moved(trees.value, 0),
        column=np.tile(columns, len(table)),
    )


def nodes_in_rounds(trees: FlatTrees) -> int:
    """Count the nodes of `in_rounds(trees)`."""
    per_round = len(trees.base) // trees.value.shape[1]
    return int(trees.n_nodes + _n_rounds(trees) * per_round - trees.n_trees)


def depths(trees: FlatTrees) -> Array:
    """Return each node's distance from its root."""
    depth = np.zeros(trees.n_nodes, np.intp)
    for level, splits in enumerate(_splits_by_level(trees), start=1):
        depth[splits + 1] = depth[trees.right[splits]] = level
    return depth


def with_inner_values(trees: FlatTrees, weight: Array) -> Floats:
    """Return the values, with the weighted mean of its children at each split."""
    value = trees.value.astype(float)
    for splits in reversed(_splits_by_level(trees)):
        left, right = splits + 1, trees.right[splits]
        total = weight[left] + weight[right]
        share = np.divide(weight[left], total, out=np.full(len(splits), 0.5), where=total > 0)
        value[splits] = value[right] + share[:, None] * (value[left] - value[right])
    return value


def _n_rounds(trees: FlatTrees) -> int:
    return int(np.bincount(trees.column).max(initial=1))


def _splits_by_level(trees: FlatTrees) -> list[Array]:
    levels, nodes = [], trees.starts[:-1]
    while len(splits := nodes[trees.right[nodes] >= 0]):
        levels.append(splits)
        nodes = np.concatenate([splits + 1, trees.right[splits]])
    return levels
