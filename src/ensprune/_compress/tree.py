"""One small tree, in the form that the kernels reshape."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ensprune._compress.kernels import routing
from ensprune._utils.arrays import Array

MOST_NODES = 511  # in one tree, since routing costs time for every split
_BLOCK_ROWS = 2048  # routed at a time, so that they stay in the cache


@dataclass(frozen=True, eq=False)
class Tree:
    """A parent comes before its children, and the right child is next to the left."""

    left: Array  # (nodes,) the left child, or -1 at a leaf
    feature: Array  # (nodes,) a row of the bins
    goes_right: Array  # (nodes, 256) uint8, by bin
    value: Array  # (nodes, width) float32
    gains: Array  # (nodes,) the loss that each split saved when it was last refitted
    group: int  # which of the scores it adds to

    @classmethod
    def leaf(cls, width: int, group: int) -> Self:
        """Make a tree of one leaf, which adds nothing."""
        return cls(
            left=np.full(1, -1, np.intp),
            feature=np.zeros(1, np.intp),
            goes_right=np.zeros((1, 256), np.uint8),
            value=np.zeros((1, width), np.float32),
            gains=np.zeros(1),
            group=group,
        )

    def __len__(self) -> int:
        return len(self.left)

    def levels(self) -> list[Array]:
        """List the splits at each depth, from the root down."""
        left = self.left.tolist()
        levels = []
        nodes = [0]
        while splits := [node for node in nodes if left[node] >= 0]:
            levels.append(np.array(splits))
            nodes = [left[node] + side for node in splits for side in (0, 1)]
        return levels

    def resized(self, n_nodes: int) -> Self:
        """Copy the first nodes. Any that are added are leaves, for splits to grow into."""
        source = np.arange(n_nodes)
        source[len(self) :] = len(self) - 1  # The last node is always a leaf.
        arrays = self.left, self.feature, self.goes_right, self.value, self.gains
        left, feature, goes_right, value, gains = (array.take(source, 0) for array in arrays)
        return type(self)(left, feature, goes_right, value, gains, self.group)

    def cut(self, splits: Array) -> tuple[Self, Array]:
        """Keep the marked splits, whose parents are marked too. Also map old nodes to new ones."""
        kept = np.zeros(len(self), bool)
        kept[0] = True
        kept[self.left[splits]] = True
        kept[self.left[splits] + 1] = True
        position = np.cumsum(kept) - 1
        survivor = np.arange(len(self))
        dropped = np.flatnonzero((self.left >= 0) & ~splits)
        survivor[self.left[dropped]] = dropped
        survivor[self.left[dropped] + 1] = dropped
        while not kept[survivor].all():
            survivor = survivor[survivor]
        smaller = replace(
            self,
            left=np.where(splits, position[self.left], -1)[kept],
            feature=self.feature[kept],
            goes_right=self.goes_right[kept],
            value=self.value[kept],
            gains=(self.gains * splits)[kept],
        )
        return smaller, position[survivor].astype(np.uint16)

    def leaves(self, bins: Array, categorical: Array) -> Array:
        """Return the leaf of each of the binned rows."""
        return self._route(bins, categorical, min(bins.shape[1], _BLOCK_ROWS))[0]

    def leaves_below(self, bins: Array, categorical: Array) -> Array:
        """Return the table of where each row would end, if it started from each split."""
        return self._route(bins, categorical, bins.shape[1])[1]

    def _route(self, bins: Array, categorical: Array, block: int) -> tuple[Array, Array]:
        leaves = np.zeros(bins.shape[1], np.uint16)
        table = np.empty((len(self) // 2 + 1, block), np.uint16)
        table[0] = 0
        routing.tabulate(bins, categorical, self.left, self.feature, self.goes_right, table, leaves)
        return leaves, table
