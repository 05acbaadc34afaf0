"""The tables of the fast layout. Its three designs all do without branching on the data.

- masks.c answers one row. For each feature it looks up which leaves remain possible.
- blocks.c answers 128 rows at once. It tests every split on all of them, a byte a row.
- walk.c descends several trees or rows in step. It serves models too large for the other two.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._export.c.sums import leaf_unit, sum_constants
from ensprune._export.c.tables import CArray, Definitions, narrowest
from ensprune._export.floats import to_keys
from ensprune._export.program import Program
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array

BLOCK = 128  # rows
_LANES = 8  # 32-bit numbers in a vector, and trees or rows that descend in step
_MOST_MASK_BYTES = 400_000  # Beyond the second-level cache, walking is faster.
_MOST_BLOCK_LEAVES = 256  # in one tree, since a leaf's number is a byte
_EDGES_A_RANKING = 248  # so that a rank, too, is a byte
_MOST_RANKINGS = 192  # Each takes 256 bytes of stack.
_WALK_STACK = 32_768


@dataclass(frozen=True, eq=False)
class _Shape:
    """The numbering of leaves and thresholds that the designs share."""

    trees: FlatTrees
    tree_of: Array  # (nodes,)
    first_leaf: Array  # (nodes,) the leftmost leaf below, counted within the tree
    n_leaves: Array  # (nodes,) below
    splits: Array  # the nodes that are
    edges: list[Array]  # for each feature, its distinct thresholds in ascending order
    edge_of: Array  # (splits,) a place among those

    @property
    def tree_leaves(self) -> Array:
        return np.asarray(self.n_leaves[self.trees.starts[:-1]])

    @property
    def n_edges(self) -> Array:
        return np.array([len(edges) for edges in self.edges])

    @property
    def first_edge(self) -> Array:
        """Each feature's thresholds are padded to whole vectors."""
        return np.append(0, np.cumsum(_whole(self.n_edges, _LANES)))


def fast_tables(program: Program) -> tuple[Definitions, int]:
    """Choose the designs that suit the trees. Return their tables, and their arrays' stack."""
    shape = _shape(program)
    tree_start, group_words = _place_leaves(shape)
    n_words = _whole(group_words[-1], 4)
    use_masks = (shape.n_edges + 2).sum() * n_words * 8 <= _MOST_MASK_BYTES
    n_rankings = np.ceil(shape.n_edges / _EDGES_A_RANKING).sum()
    use_blocks = shape.tree_leaves.max() <= _MOST_BLOCK_LEAVES and n_rankings <= _MOST_RANKINGS
    if not use_masks:
        tree_start = np.cumsum(shape.tree_leaves) - shape.tree_leaves
    position = tree_start[shape.tree_of] + shape.first_leaf
    part, position = _leaves(program, position, merge=not (use_masks or use_blocks))
    sums_bytes = part.constants["STRIDE"] * part.tables[0].values.itemsize
    stack = 4 * sums_bytes
    if use_masks or use_blocks:
        part += _edges(shape)
    if use_masks:
        part += _masks(shape, position, group_words, n_words)
        stack += 16 * n_words
    else:
        keys_bytes = 4 * (2 * len(shape.edges) + 1)
        block = min(_WALK_STACK // (keys_bytes + sums_bytes), BLOCK) // _LANES * _LANES
        part += _walk(shape, position, 0 if use_blocks else block)
        stack += keys_bytes + part.constants["WALK_ROWS"] * (keys_bytes + sums_bytes)
    if use_blocks:
        part += _blocks(shape, tree_start, part.tables[0].values)
        stack += BLOCK * (2 * int(n_rankings) + sums_bytes + 64)
    return part, stack


def _shape(program: Program) -> _Shape:
    trees = program.trees
    is_leaf = trees.is_leaf
    tree_of = np.repeat(np.arange(trees.n_trees), np.diff(trees.starts))
    before: Array = np.cumsum(is_leaf) - is_leaf
    splits = np.flatnonzero(~is_leaf)
    thresholds = trees.threshold[splits].astype(np.float32)
    tests = (trees.feature[splits].astype(np.int64) << 33) + to_keys(thresholds)
    _, first, test_of = np.unique(tests, return_index=True, return_inverse=True)
    starts = np.searchsorted(trees.feature[splits[first]], np.arange(len(program.features)))
    return _Shape(
        trees,
        tree_of,
        first_leaf=before - before[trees.starts[tree_of]],
        n_leaves=trees.summed_up(is_leaf.astype(np.intp)),
        splits=splits,
        edges=np.split(thresholds[first], starts[1:]),
        edge_of=test_of - starts[trees.feature[splits]],
    )


def _place_leaves(shape: _Shape) -> tuple[Array, Array]:
    """Give each tree a run of bits in 64-bit words. Also return the first word of each score.

    A tree that lies within one word sets exactly one bit there, so the processor can predict how
    many bits each word has. The largest trees are placed first, each in the first word with room.
    """
    trees = shape.trees
    sizes = shape.tree_leaves
    starts = np.zeros(trees.n_trees, np.intp)
    group_words = [0]
    for column in range(0, len(trees.base), trees.value.shape[1]):
        own = np.flatnonzero(trees.column == column)
        used = np.zeros(_whole(sizes[own], 64).sum() // 64 + 1, np.intp)
        for tree in own[np.argsort(-sizes[own], kind="stable")]:
            word = np.argmax(used + min(sizes[tree], 64) <= 64)
            starts[tree] = 64 * (group_words[-1] + word) + used[word]
            n_full, rest = divmod(sizes[tree], 64)
            used[word : word + n_full] = 64
            used[word + n_full] += rest
        group_words.append(group_words[-1] + int(np.count_nonzero(used)))
    return starts, np.array(group_words)


def _leaves(program: Program, position: Array, merge: bool) -> tuple[Definitions, Array]:
    """Tabulate the leaves' values at their positions. The last row is zero, to pad with."""
    trees = program.trees
    is_leaf = trees.is_leaf
    unit, exact_enough = leaf_unit(program)
    dtype = np.dtype(np.int32 if exact_enough else np.float64)
    values = trees.value[is_leaf] / unit
    values = np.rint(values).astype(dtype) if exact_enough else values
    if merge:  # Most leaves of a full-grown forest are pure, and so alike.
        as_bytes = np.ascontiguousarray(values).view(f"V{values[0].nbytes}").ravel()
        _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
        values = values[first]
        position = position.copy()
        position[is_leaf] = place
    n_values = values.shape[1]
    width = _whole(n_values, _LANES) if n_values > 1 else 1
    table = np.zeros((position[is_leaf].max() + 2, width), dtype)
    table[np.arange(len(values)) if merge else position[is_leaf], :n_values] = values
    constants = {"WIDTH": width, "STRIDE": max(width, len(trees.base)), "NO_LEAF": len(table) - 1}
    leaves = CArray("leaf_values", table, "WIDTH values for each leaf, in units of UNIT.")
    sums = sum_constants(program, trees.base, unit, dtype)
    return Definitions(constants, [leaves]) + sums, position


def _edges(shape: _Shape) -> Definitions:
    first = shape.first_edge
    table = np.full(first[-1], np.iinfo(np.int32).max, np.int32)
    for start, edges in zip(first, shape.edges, strict=False):
        table[start : start + len(edges)] = to_keys(edges)
    meaning = "Each feature's ascending thresholds, as from ordered(), padded to a multiple of 8."
    return Definitions(tables=[CArray("edges", table, meaning)])


def _masks(shape: _Shape, position: Array, group_words: Array, n_words: int) -> Definitions:
    """A feature's rows are for NaN, and then for each number of thresholds that it exceeds."""
    trees = shape.trees
    first_mask = np.append(0, np.cumsum(shape.n_edges + 2))
    possible = np.zeros((first_mask[-1], 64 * n_words), bool)
    possible[:, position[trees.is_leaf]] = True
    for node, edge in zip(shape.splits, shape.edge_of, strict=True):
        rows = possible[first_mask[trees.feature[node]] : first_mask[trees.feature[node] + 1]]
        left = slice(position[node], position[trees.right[node]])
        right = slice(left.stop, position[node] + shape.n_leaves[node])
        rows[0, right if trees.missing_left[node] else left] = False
        rows[1 : edge + 2, right] = False
        rows[edge + 2 :, left] = False
    masks = np.packbits(possible, axis=1, bitorder="little").view("<u8").astype(np.uint64)
    tables = [
        CArray.of_integers("first_edge", shape.first_edge),
        CArray("masks", masks, "For NaN and each rank of each feature: the leaves still possible."),
        CArray.of_integers("first_mask", first_mask[:-1] * n_words),
        CArray.of_integers("first_word", group_words, "Where the leaves of each score begin."),
    ]
    if shape.tree_leaves.max() <= 64:
        counts = np.bincount(position[trees.starts[:-1]] // 64, minlength=n_words)
        tables.append(CArray.of_integers("word_trees", counts, "How many trees lie in each word."))
    return Definitions({"N_WORDS": n_words}, tables)


def _blocks(shape: _Shape, tree_start: Array, leaf_values: Array) -> Definitions:
    trees = shape.trees
    counts = -(-shape.n_edges // _EDGES_A_RANKING)
    first_ranking = np.cumsum(counts) - counts
    feature = np.repeat(np.arange(len(counts)), counts)
    skipped = (np.arange(len(feature)) - first_ranking[feature]) * _EDGES_A_RANKING
    rankings = _structs(
        feature=feature,
        first_edge=shape.first_edge[feature] + skipped,
        n_edges=np.minimum(shape.n_edges[feature] - skipped, _EDGES_A_RANKING),
    )
    nodes = shape.splits
    ranking = first_ranking[trees.feature[nodes]] + shape.edge_of // _EDGES_A_RANKING
    splits = _structs(
        ranks=2 * ranking + ~trees.missing_left[nodes],
        limit=(shape.edge_of % _EDGES_A_RANKING - 128).astype(np.int8),
        left=shape.first_leaf[nodes],
        jump=shape.n_leaves[nodes + 1],
    )
    order = np.argsort(trees.column, kind="stable")
    sizes = shape.tree_leaves
    first_split = np.cumsum(sizes - 1) - (sizes - 1)
    entries = _structs(first_split=first_split, n_splits=sizes - 1, first_leaf=tree_start)
    scores = np.arange(0, len(trees.base) + 1, trees.value.shape[1])
    first_tree = np.searchsorted(trees.column[order], scores)
    tables = [
        CArray(
            "rankings", rankings, "A run of one feature's edges, short enough to rank in a byte."
        ),
        CArray("splits", splits, "In preorder: the leftmost leaf, and how many lie on the left."),
        CArray("trees", entries[order]),
        CArray.of_integers("first_tree", first_tree, "Where the trees of each score begin."),
    ]
    if leaf_values.shape[1] == 1 and leaf_values.dtype == np.int32:
        runs = [leaf_values[tree_start[tree] :][: sizes[tree], 0] for tree in order]
        padded = np.concatenate([np.pad(run, (0, -len(run) % 16)) for run in runs])
        planes = padded.astype("<i4").view(np.uint8).reshape(-1, 16, 4).transpose(0, 2, 1)
        meaning = "The values again, 16 leaves at a time: all their first bytes, then the second..."
        tables.append(CArray("leaf_bytes", planes, meaning, avx2_only=True))
    return Definitions({"BLOCK": BLOCK, "N_RANKINGS": len(rankings)}, tables)


def _walk(shape: _Shape, position: Array, block: int) -> Definitions:
    """Put siblings side by side. A leaf leads to itself, and its `limit` is its position."""
    trees = shape.trees
    splits = shape.splits
    place = np.zeros(trees.n_nodes, np.intp)
    place[trees.starts[:-1]] = trees.starts[:-1]
    # A tree of n leaves has 2n - 1 nodes, which makes room for each split's pair after the root.
    pair = 2 * np.arange(len(splits)) + shape.tree_of[splits] + 1
    place[splits + 1] = pair
    place[trees.right[splits]] = pair + 1
    padding = trees.n_nodes
    limit = np.full(padding + 1, position[trees.is_leaf].max() + 1, np.int32)
    limit[place] = position
    limit[place[splits]] = to_keys(trees.threshold[splits].astype(np.float32))
    key = np.zeros(padding + 1, np.intp)
    key[place[splits]] = 1 + 2 * trees.feature[splits] + ~trees.missing_left[splits]
    left = np.arange(padding + 1)
    left[place[splits]] = pair
    order = np.argsort(tree_depths(trees), kind="stable")  # Those in step should end together.
    extra = (0, -trees.n_trees % _LANES)
    roots = np.pad(trees.starts[order], extra, constant_values=padding)
    meaning = "A row goes to left + 1 if its key exceeds the limit, and otherwise to left."
    tables = [
        CArray("nodes", _structs(limit=limit, left=left, key=key), meaning),
        CArray("roots", _structs(node=roots, score=np.pad(trees.column[order], extra))),
    ]
    return Definitions({"N_ROOTS": len(roots), "WALK_ROWS": block}, tables)


def tree_depths(trees: FlatTrees) -> Array:
    """Count the splits on the longest path of each tree."""
    depths = np.zeros(trees.n_trees, np.intp)
    for level, splits in enumerate(trees.levels(), 1):
        depths[np.searchsorted(trees.starts, splits, side="right") - 1] = level
    return depths


def _structs(**fields: Array) -> Array:
    """Join columns. Those that have no narrow type yet are given the narrowest."""
    columns = {name: narrowest(v) if v.itemsize == 8 else v for name, v in fields.items()}
    dtype = np.dtype([(name, column.dtype) for name, column in columns.items()], align=True)
    return np.rec.fromarrays(list(columns.values()), dtype=dtype).view(np.ndarray)


def _whole(count: Any, multiple: int) -> Any:
    """Round up to a multiple."""
    return count + -count % multiple
