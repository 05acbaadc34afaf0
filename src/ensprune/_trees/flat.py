"""The one form that every library's trees are read into, and written from."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from ensprune._trees import routing
from ensprune._utils.arrays import Array, Floats

# How summed scores become a prediction. With "mean" they are class probabilities already, and
# "logistic" has one score, for the second of two classes.
Link = Literal["identity", "exp", "mean", "logistic", "softmax"]

_NODE_FIELDS = ("feature", "threshold", "missing_left", "category_set", "origin")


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
    origin: Array  # (nodes,) the reader's own number for the node, for the writer to copy from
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

    def nodes(self, tree: int) -> slice:
        """One tree's part of the node arrays."""
        return slice(int(self.starts[tree]), int(self.starts[tree + 1]))

    def leaves(self, tree: int, rows: Array) -> Array:
        """Return each encoded row's leaf in one tree, counted from its root."""
        leaves = np.empty(len(rows), np.uint32)
        splits = self.feature, self.threshold, self.missing_left, self.category_set, self.goes_left
        routing.find_leaves(rows, self.starts[tree], self.right, *splits, leaves)
        return leaves

    def scores(self, rows: Array) -> Floats:
        """Return (rows, scores), before the link."""
        scores, width = np.tile(self.base.astype(float), (len(rows), 1)), self.value.shape[1]
        for tree, column in enumerate(self.column):
            values, leaves = self.value[self.nodes(tree)], self.leaves(tree, rows)
            routing.add_leaf_values(scores[:, column : column + width], values, leaves)
        return scores

    def predict(self, rows: Array) -> Floats:
        """Return (rows, classes) probabilities, or (rows,) values."""
        return apply_link(self.link, self.scores(rows))

    def cut(self, splits: Array, trees: Array | None = None) -> Self:
        """Keep only the marked splits, and only the marked trees. New leaves keep their `value`."""
        trees = np.ones(self.n_trees, bool) if trees is None else trees
        roots = self.starts[:-1][trees]
        kept = routing.reachable(roots, self.right, splits)
        position = np.cumsum(kept) - 1
        right = np.where(splits & (self.right >= 0), position[self.right], -1)
        return replace(
            self,
            starts=np.append(position[roots], kept.sum()),
            right=right[kept].astype(np.int32),
            value=self.value[kept],
            column=self.column[trees],
            **{name: getattr(self, name)[kept] for name in _NODE_FIELDS},
        )


def apply_link(link: Link, scores: Array) -> Floats:
    """Turn (rows, scores) into (rows, classes) probabilities, or (rows,) values."""
    if link in ("identity", "exp"):
        return np.asarray(scores[:, 0] if link == "identity" else np.exp(scores[:, 0]))
    if link == "mean":
        return scores
    if link == "logistic":
        scores = np.hstack([np.zeros_like(scores), scores])
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
