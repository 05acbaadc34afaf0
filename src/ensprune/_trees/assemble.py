"""From a library's child arrays to flat trees, and what writers need on the way back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ensprune._task import Link
from ensprune._trees.flat import NODE_FIELDS, FlatTrees
from ensprune._utils.arrays import Array, Floats, ratio
from ensprune._utils.errors import InputError

_LEAST_COVER = 1e-9  # of the heaviest leaf's
_MOST_ROWS = 1e9  # libraries count rows in 32 bits


def assemble(
    *,
    sizes: Sequence[int] | Array,
    left: Array,
    right: Array,
    feature: Array,
    threshold: Array,
    missing_left: Array,
    cover: Array,
    value: Array,
    column: Array,
    base: Array,
    link: Link,
    category_set: Array | None = None,
    goes_left: Array | None = None,
) -> FlatTrees:
    """Put trees into preorder, leaving out any node that no root reaches.

    The node arrays hold all trees end to end, with `sizes` nodes each. Children are counted from
    their tree's root, which comes first, and a leaf has a negative `left`.
    """
    roots = np.cumsum(sizes, dtype=np.intp) - sizes
    offset = np.repeat(roots, sizes)
    left = np.where(left < 0, -1, left + offset)
    right = right + offset
    position, starts = _preorder(roots, left, right)
    reached = np.flatnonzero(position >= 0)
    order = np.empty(len(reached), np.intp)
    order[position[reached]] = reached
    # Trees that were grown depth first are in order already, and their values can be large.
    pick = slice(None) if np.array_equal(order, np.arange(len(left))) else order
    sets = np.full(len(left), -1, np.int32) if category_set is None else category_set
    return FlatTrees(
        starts=starts,
        right=np.where(left < 0, -1, position.take(right, mode="clip"))[pick].astype(np.int32),
        feature=np.ascontiguousarray(feature[pick], np.int32),
        threshold=np.ascontiguousarray(threshold[pick], float),
        missing_left=np.ascontiguousarray(missing_left[pick], bool),
        category_set=np.ascontiguousarray(sets[pick], np.int32),
        cover=np.ascontiguousarray(cover[pick], float),
        value=np.ascontiguousarray((value[:, None] if value.ndim == 1 else value)[pick], float),
        column=np.asarray(column, np.intp),
        base=np.array(base, float).ravel(),
        link=link,
        goes_left=np.zeros((0, 1), bool) if goes_left is None else np.array(goes_left, bool),
    )


def _preorder(roots: Array, left: Array, right: Array) -> tuple[Array, Array]:
    """Return each node's position in preorder, or -1, and where each tree begins."""
    levels = []
    nodes = roots
    n_visited = 0
    while len(splits := nodes[left[nodes] >= 0]):
        levels.append(splits)
        nodes = np.concatenate([left[splits], right[splits]])
        n_visited += len(nodes)
        if n_visited > len(left):
            raise InputError("The model is damaged: the nodes of one of its trees form a loop.")
    size = np.ones(len(left), np.intp)
    for splits in reversed(levels):
        size[splits] += size[left[splits]] + size[right[splits]]
    starts = np.append(0, np.cumsum(size[roots]))
    position = np.full(len(left), -1)
    position[roots] = starts[:-1]
    for splits in levels:
        position[left[splits]] = position[splits] + 1
        position[right[splits]] = position[splits] + 1 + size[left[splits]]
    return position, starts


def category_table(sets: Mapping[int, tuple[int, ...]], n_nodes: int) -> tuple[Array, Array]:
    """Return each node's row, or -1, in a table that marks the codes of each distinct set."""
    rows = {codes: row for row, codes in enumerate(dict.fromkeys(sets.values()))}
    width = 1 + max((max(codes, default=0) for codes in rows), default=-1)
    table = np.zeros((len(rows), width + 1), bool)  # the last column is for any other value
    for codes, row in rows.items():
        table[row, list(codes)] = True
    row_of = np.full(n_nodes, -1, np.int32)
    row_of[list(sets)] = [rows[codes] for codes in sets.values()]
    return row_of, table


def to_bitsets(marked: Array) -> Array:
    """Pack each row of booleans into 32-bit words, lowest bit first."""
    padded = np.pad(marked, [(0, 0), (0, -marked.shape[1] % 32)])
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view("<u4")


def from_bitsets(words: Array) -> Array:
    """Undo `to_bitsets`."""
    as_bytes = np.ascontiguousarray(words, "<u4").view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, bitorder="little").astype(bool)


def children(trees: FlatTrees) -> tuple[Array, Array]:
    """Return each node's left and right child, counted from its root, with -1 at leaves."""
    root = np.repeat(trees.starts[:-1], np.diff(trees.starts))
    leaf = trees.is_leaf
    left = np.arange(1, trees.n_nodes + 1)
    return np.where(leaf, -1, left - root), np.where(leaf, -1, trees.right - root)


def in_rounds(trees: FlatTrees) -> FlatTrees:
    """Order trees in whole rounds over the scores, one round at least.

    Each gap is filled by a one-leaf tree of value 0.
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
    filler = {"right": -1, "category_set": -1, "cover": trees.cover.max(initial=1)}

    def moved(name: str) -> Array:
        nodes = getattr(trees, name)
        leaf = np.full((1, *nodes.shape[1:]), filler.get(name, 0), nodes.dtype)
        return np.asarray(np.concatenate([nodes, leaf])[source])

    right = moved("right")
    return replace(
        trees,
        starts=starts,
        right=np.where(right < 0, -1, right - shift).astype(np.int32),
        column=np.tile(columns, len(table)),
        **{name: moved(name) for name in NODE_FIELDS},  # type: ignore[arg-type]
    )


def with_one_value_a_leaf(trees: FlatTrees) -> FlatTrees:
    """Repeat trees whose leaves hold several scores, once for each score."""
    width = trees.value.shape[1]
    if width == 1:
        return trees
    shifts = np.arange(width)[:, None] * trees.n_nodes
    fields = {name: np.tile(getattr(trees, name), width) for name in NODE_FIELDS if name != "value"}
    return replace(
        trees,
        starts=np.append(trees.starts[:-1] + shifts, width * trees.n_nodes),
        right=np.where(trees.is_leaf, -1, trees.right + shifts).ravel().astype(np.int32),
        value=trees.value.T.reshape(-1, 1),
        column=np.repeat(np.arange(width), trees.n_trees),
        **fields,  # type: ignore[arg-type]
    )


def nodes_in_rounds(trees: FlatTrees) -> int:
    """Count the nodes of `in_rounds(trees)`."""
    per_round = len(trees.base) // trees.value.shape[1]
    return int(trees.n_nodes + _n_rounds(trees) * per_round - trees.n_trees)


def _n_rounds(trees: FlatTrees) -> int:
    return int(np.bincount(trees.column).max(initial=1))


def with_base_in_first_round(trees: FlatTrees, base: Floats) -> FlatTrees:
    """Change the base of one-score trees in whole rounds. The first round makes up the rest."""
    value = trees.value.astype(float)
    for tree, rest in enumerate(trees.base - base):
        value[trees.nodes(tree)] += rest
    return replace(trees, value=value, base=base)


@dataclass(frozen=True, eq=False)
class Statistics:
    """What libraries store of each node beside its split, for importances and SHAP values."""

    cover: Floats  # never 0, since SHAP divides by it
    count: Array  # the same in whole rows
    value: Floats  # at a split, the mean of its leaves
    gain: Floats  # the squared error in the tree's values that a split removes
    impurity: Floats  # the variance of the leaves below
    depth: Array


def statistics(trees: FlatTrees) -> Statistics:
    """Derive every node's statistics from the leaves' cover and values."""
    at_leaves = np.where(trees.is_leaf, trees.cover, 0.0)
    cover = trees.summed_up(at_leaves.clip(_LEAST_COVER * (at_leaves.max(initial=0) or 1)))
    value = trees.value.astype(float)
    gain = np.zeros(trees.n_nodes)
    error = np.zeros(trees.n_nodes)
    depth = np.zeros(trees.n_nodes, np.intp)
    levels = trees.levels()
    for level, splits in reversed(list(enumerate(levels))):
        left = splits + 1
        right = trees.right[splits]
        share = cover[left] / cover[splits]
        step = value[left] - value[right]
        value[splits] = value[right] + share[:, None] * step
        gain[splits] = share * cover[right] * np.square(step).sum(axis=1)
        error[splits] = gain[splits] + error[left] + error[right]
        depth[left] = depth[right] = level + 1
    # Weights far from 1 are scaled, so that the lightest leaf is a row and the root fits.
    lightest = at_leaves[at_leaves > 0].min(initial=1)
    scale = min(1 / lightest, _MOST_ROWS / cover.max(initial=1))
    count = trees.summed_up(np.rint(at_leaves * scale).clip(1).astype(np.int64))
    return Statistics(cover, count, value, gain, ratio(error, cover), depth)


def with_inner_values(trees: FlatTrees) -> FlatTrees:
    """Give each split the mean of its leaves, for a library that stores no such value."""
    return replace(trees, value=statistics(trees).value)
