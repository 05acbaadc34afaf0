"""Flat trees, and what they predict."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ensprune._task import Link, apply_link
from ensprune._trees import routing
from ensprune._trees.sparse import Rows, SparseRows
from ensprune._utils.arrays import Array, Floats, chunks, read_only

NODE_FIELDS = ("feature", "threshold", "missing_left", "category_set", "cover", "value")

# A block of rows meets every tree before the next block starts, so that it stays in the cache.
_BLOCK_CELLS = 1 << 21  # of its values, or of its leaves
_BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class FlatTrees:
    """Trees whose leaf values, summed with `base`, give a model's scores.

    The trees lie end to end, each in preorder, so a split's left child is the next node. Every
    scale, such as a learning rate or a forest's 1/n, is already inside the values.
    """

    starts: Array  # (trees + 1,) where each tree begins
    right: Array  # (nodes,) int32: the right child, or -1 at a leaf
    feature: Array  # (nodes,) int32: a column of the encoded rows
    threshold: Floats  # (nodes,) a value goes left if it is at most this
    missing_left: Array  # (nodes,) bool: NaN goes left
    category_set: Array  # (nodes,) int32: a row of `goes_left`, or -1 for a threshold
    cover: Floats  # (nodes,) the weight of the training rows that reach the node
    value: Floats  # (nodes, width), read at leaves only; width is 1 or the number of scores
    column: Array  # (trees,) the first score that each tree adds to
    base: Floats  # (scores,)
    link: Link
    # (sets, categories + 1): which codes go left. The last column is for any other value.
    goes_left: Array = field(default_factory=lambda: np.zeros((0, 1), bool))

    @property
    def n_trees(self) -> int:
        return len(self.column)

    @property
    def n_nodes(self) -> int:
        return len(self.right)

    @property
    def is_split(self) -> Array:
        """Marks the nodes that are not leaves."""
        return np.asarray(self.right >= 0)

    @property
    def is_leaf(self) -> Array:
        return np.asarray(self.right < 0)

    @property
    def categorical(self) -> Array:
        """Marks the splits on a set of categories."""
        return np.asarray(self.is_split & (self.category_set >= 0))

    def splits_on(self, n_columns: int) -> Array:
        """Mark the columns that some split reads."""
        return np.asarray(np.bincount(self.feature[self.is_split], minlength=n_columns) > 0)

    def nodes(self, tree: int) -> slice:
        """One tree's part of the node arrays."""
        return slice(int(self.starts[tree]), int(self.starts[tree + 1]))

    def levels(self) -> list[Array]:
        """List the splits at each depth, from the roots down."""
        levels = []
        nodes = self.starts[:-1]
        while len(splits := nodes[self.right[nodes] >= 0]):
            levels.append(splits)
            nodes = np.concatenate([splits + 1, self.right[splits]])
        return levels

    def left_codes(self, nodes: Array, n_codes: int) -> Array:
        """Return (nodes, n_codes): which of the first codes go left at some categorical splits."""
        codes = np.minimum(np.arange(n_codes), self.goes_left.shape[1] - 1)
        return np.asarray(self.goes_left[np.ix_(self.category_set[nodes], codes)])

    def leaves(self, tree: int, rows: Rows) -> Array:
        """Return each encoded row's leaf in one tree, counted from its root."""
        leaves = np.empty(len(rows), np.uint32)
        for block, reached in self._route(rows, tree, tree + 1):
            leaves[block] = reached[0]
        return leaves - np.uint32(self.starts[tree])

    def scores(self, rows: Rows) -> Floats:
        """Return (rows, scores), before the link."""
        scores = np.tile(self.base.astype(float), (len(rows), 1))
        values = np.ascontiguousarray(self.value, float)
        columns = np.ascontiguousarray(self.column, np.intp)
        for block, reached in self._route(rows, 0, self.n_trees):
            routing.add_leaf_values(scores[block], values, reached, columns)
        return scores

    def predict(self, rows: Rows) -> Floats:
        """Return (rows, classes) probabilities, or (rows,) values."""
        return apply_link(self.link, self.scores(rows))

    def with_cover(self, rows: Rows, weights: Floats | None = None) -> Self:
        """Count each node's cover again, by routing these rows."""
        weights = np.ones(len(rows)) if weights is None else weights
        cover = np.zeros(self.n_nodes)
        for block, reached in self._route(rows, 0, self.n_trees):
            cover += np.bincount(reached.ravel(), np.tile(weights[block], len(reached)), len(cover))
        return replace(self, cover=self.summed_up(cover))

    def summed_up(self, at_leaves: Array) -> Array:
        """Return a quantity with, at each split, its sum over the leaves below."""
        total = at_leaves.copy()
        for splits in reversed(self.levels()):
            total[splits] = total[splits + 1] + total[self.right[splits]]
        return total

    def first(self, count: int) -> Self:
        """Keep the first trees."""
        stop = self.starts[count]
        return replace(
            self,
            starts=self.starts[: count + 1],
            column=self.column[:count],
            **{name: getattr(self, name)[:stop] for name in ("right", *NODE_FIELDS)},
        )

    def cut(self, splits: Array, trees: Array | None = None) -> Self:
        """Keep only the marked splits, and only the marked trees. New leaves keep their `value`."""
        trees = np.ones(self.n_trees, bool) if trees is None else trees
        roots = self.starts[:-1][trees]
        kept = routing.reachable(roots, self.right, splits)
        position = np.cumsum(kept) - 1
        right = np.where(splits & self.is_split, position[self.right], -1)
        return replace(
            self,
            starts=np.append(position[roots], kept.sum()),
            right=right[kept].astype(np.int32),
            column=self.column[trees],
            **{name: getattr(self, name)[kept] for name in NODE_FIELDS},
        )

    def _route(self, rows: Rows, first: int, stop: int) -> Iterator[tuple[slice, Array]]:
        """Yield blocks of rows, each with its (trees, rows) leaves in a run of the trees."""
        feature = self.feature
        used = np.arange(rows.shape[1])
        if isinstance(rows, SparseRows):  # Only the columns that are split on are filled in.
            nodes = slice(self.starts[first], self.starts[stop])
            used = np.unique(feature[nodes][self.right[nodes] >= 0])
            feature = np.zeros(self.n_nodes, np.int32)
            feature[nodes] = np.searchsorted(used, self.feature[nodes])
        structure = (
            _for_kernel(self.starts[first:stop], np.intp),
            _for_kernel(self.right, np.int32),
            _for_kernel(feature, np.int32),
            _for_kernel(self.threshold, float),
            _for_kernel(self.missing_left, bool),
            _for_kernel(self.category_set, np.int32),
            _for_kernel(self.goes_left, bool),
        )
        precision = np.float32 if rows.dtype == np.float32 else float
        width = max(len(used), stop - first, _BLOCK_CELLS // _BLOCK_ROWS)
        for block in chunks(len(rows), width, _BLOCK_CELLS):
            part = rows[block]
            values = part.columns(used) if isinstance(part, SparseRows) else part
            waiting = np.empty(len(values), np.uint32)
            leaves = np.empty((stop - first, len(values)), np.uint32)
            routing.route(_for_kernel(values, precision), *structure, waiting, leaves)
            yield block, leaves


def _for_kernel(array: Array, dtype: type) -> Array:
    """Give an array one type and layout, since numba compiles a kernel again for each other."""
    return read_only(np.ascontiguousarray(array, dtype))
