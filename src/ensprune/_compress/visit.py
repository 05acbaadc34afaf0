"""Visit one tree from the root down while the others stand still: move its splits, and grow it.

A split moves to where the rows that reach it lose least, with everything below it unchanged
(Carreira-Perpiñán and Tavallali, 2018). That loss is exact, so a move never raises it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._compress.kernels import losses, routing, splits
from ensprune._compress.training_set import TrainingSet, exponential
from ensprune._compress.tree import MOST_NODES, Tree
from ensprune._utils.arrays import Array, chunks

_HISTOGRAM_CELLS = 1 << 18  # filled and then scanned, while they are still in the cache


@dataclass(frozen=True)
class Rules:
    """What a visit may do. Gains are in units of the summed loss."""

    n_features: int  # drawn anew for each visit
    ridge: float
    least_move_gain: float = np.inf
    least_split_gain: float = np.inf
    new_levels: int = 0  # how far a leaf may grow
    new_nodes: int = MOST_NODES
    shrinkage: float = 1.0  # multiplies what the new splits add


class Visit:
    """Works on a copy of the tree, and changes nothing else, so that visits can run side by side.

    `others` is what the other trees predict, as `losses.leave_out` writes it.
    """

    def __init__(
        self,
        data: TrainingSet,
        tree: Tree,
        others: Array,
        columns: Array,
        rules: Rules,
        rows: Array,
    ) -> None:
        self._data = data
        self._original = tree
        self._others = others
        self._columns = columns
        self._rules = rules
        self._order = rows
        self._n_nodes = len(tree)

    def run(self) -> tuple[Tree, Array]:
        """Return the new tree, and each row's leaf in it."""
        rules = self._rules
        room = rules.new_nodes if rules.new_levels else 0
        self._tree = self._original.resized(min(self._n_nodes + room, MOST_NODES))
        self._order = self._order.astype(np.uint32)
        self._spare = np.empty_like(self._order)
        self._spans = np.zeros((len(self._tree), 2), np.uint32)
        self._spans[0, 1] = len(self._order)
        self._inherited = self._tree.value.copy()  # each node's value without the new splits
        self._descend()
        leaves = np.flatnonzero(self._original.left < 0)
        for level in range(rules.new_levels):
            if not len(grown := self._grow(leaves)):
                break
            if level + 1 < rules.new_levels:
                leaves = self._partition(grown)
        self._tree.value[:] += (rules.shrinkage - 1) * (self._tree.value - self._inherited)
        tree = self._tree.resized(self._n_nodes)
        return tree, tree.leaves(self._data.bins, self._data.features.categorical)

    def _descend(self) -> None:
        """Take the rows down the tree, a level at a time, moving each split on the way."""
        data = self._data
        tree = self._tree
        moving = np.isfinite(self._rules.least_move_gain) and tree.left[0] >= 0
        if moving:
            table = self._original.leaves_below(data.bins, data.features.categorical)
            growth = exponential(tree.value)
            ratios = np.empty(len(self._order), np.float32)
            stats = np.empty((len(self._order), 2, 1), np.float32)
            columns = self._own_column_first(tree.feature)
        nodes = np.zeros(1, np.intp)
        while len(nodes := nodes[tree.left[nodes] >= 0]):
            if moving:
                arrays = tree.left, tree.value, growth, table, ratios, stats
                losses.preferences(*self._about_rows(nodes), *arrays)
                self._search(nodes, columns[nodes], stats, self._rules.least_move_gain, True)
            nodes = self._partition(nodes)

    def _own_column_first(self, own: Array) -> Array:
        """List the columns for each node to try. Its own takes its place, or the last one's."""
        columns = np.tile(self._columns, (len(own), 1))
        drawn = columns == own[:, None]
        drawn[:, -1] = True
        columns[np.arange(len(own)), drawn.argmax(axis=1)] = self._columns[0]
        columns[:, 0] = own
        return columns

    def _grow(self, leaves: Array) -> Array:
        """Split the leaves that gain enough, the best first, and return them."""
        data = self._data
        tree = self._tree
        stats = np.empty((len(self._order), 2, data.width), np.float32)
        effect = tree.value if data.squared else exponential(tree.value)
        losses.gradients(*self._about_rows(leaves), effect, stats)
        # A new tree's root may pay only through the splits below it, as in an exclusive or.
        least = 2 * self._rules.least_split_gain if self._n_nodes > 1 else 1e-9
        columns = np.tile(self._columns, (len(leaves), 1))
        gains, sums = self._search(leaves, columns, stats, least, False)
        count = min(int(np.count_nonzero(gains)), (len(tree) - self._n_nodes) // 2)
        best = np.argsort(-gains, kind="stable")[:count]
        grown = leaves[best]
        sides = sums[best]
        sides[:, 0] -= sides[:, 1]
        steps = sides[:, :, 0] / (np.abs(sides[:, :, 1]) + self._rules.ridge)
        first = self._n_nodes
        self._n_nodes += 2 * count
        tree.left[grown] = np.arange(first, self._n_nodes, 2)
        values = tree.value[grown, None] + steps
        tree.value[first : self._n_nodes] = values.reshape(2 * count, data.width)
        self._inherited[first : self._n_nodes] = self._inherited[grown].repeat(2, axis=0)
        return grown

    def _search(
        self, nodes: Array, columns: Array, stats: Array, least: float, moving: bool
    ) -> tuple[Array, Array]:
        """Give nodes any split that scores `least` better. Return the surplus, and the sums."""
        features = self._data.features
        tree = self._tree
        width = stats.shape[2]
        wide = None if width == 1 else width
        ridge: Any = np.float32(self._rules.ridge)
        shape = columns.shape[1], features.n_bins[columns].max(), 2, width
        sums = np.zeros((len(nodes), 2, 2, width), np.float32)
        surplus = np.empty(len(nodes), np.float32)
        for part in chunks(len(nodes), shape[0] * shape[1] * 2 * width, _HISTOGRAM_CELLS):
            some = nodes[part]
            tried = columns[part]
            histograms = np.empty((len(some), *shape), np.float32)
            places = some, self._order, self._spans
            splits.fill_histograms(wide, *places, self._data.bins, tried, stats, histograms)
            scores = surplus[part]
            splits.summarise(moving, some, histograms, tree.goes_right, ridge, sums[part], scores)
            scores += least + 1e-5 * np.abs(scores)  # Rounding is no gain.
            needed = scores.copy()
            ranks = np.empty(histograms.shape[:3], np.uint8)
            if (ranked := features.categorical[tried]).any():
                keys = np.empty(256, np.float32)
                splits.rank_categories(moving, histograms, ranked, ridge, ranks, keys)
            found = np.full((len(some), 3), -1)
            choices = histograms, ranks, tried, features.categorical
            splits.scan_histograms(
                wide, moving, *choices, features.monotone, ridge, sums[part], scores, found
            )
            splits.write_splits(some, *choices, found, tree.feature, tree.goes_right, sums[part])
            scores -= needed
        return surplus, sums

    def _partition(self, nodes: Array) -> Array:
        """Hand the rows of some splits on, and return their children."""
        tree = self._tree
        structure = tree.left, tree.feature, tree.goes_right
        routing.partition(nodes, self._data.bins, *structure, self._order, self._spans, self._spare)
        return np.add.outer(tree.left[nodes], (0, 1)).ravel()

    def _about_rows(
        self, nodes: Array
    ) -> tuple[int | None, bool, Array, Array, Array, Array, Array, Array]:
        data = self._data
        targets = data.targets[self._tree.group]
        places = nodes, self._order, self._spans
        return data.wide, data.squared, *places, self._others, targets, data.weights
