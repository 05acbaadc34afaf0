"""Visit one tree from the root down while the others stand still: move its splits, and grow it.

A split moves to where the rows that reach it lose least, with everything below it unchanged
(Carreira-Perpiñán and Tavallali, 2018). That loss is exact, so a move never raises it.
"""

from dataclasses import dataclass

import numpy as np

from ensprune._compress.kernels import losses, routing
from ensprune._compress.search import Placed, SplitSearch
from ensprune._compress.training_set import TrainingSet, exponential
from ensprune._compress.tree import MOST_NODES, Tree
from ensprune._utils.arrays import Array


@dataclass(frozen=True)
class VisitRules:
    """What a visit may do. Gains are in units of the summed loss."""

    n_features: int  # drawn anew for each visit
    ridge: float
    min_gain_to_move: float = np.inf
    min_gain_to_split: float = np.inf
    new_levels: int = 0  # how far a leaf may grow
    new_nodes: int = MOST_NODES
    shrinkage: float = 1.0  # multiplies what the new splits add


class Visit:
    """Works on a copy of the tree, and changes nothing else, so visits can run side by side."""

    def __init__(
        self,
        data: TrainingSet,
        tree: Tree,
        others: Array,
        columns: Array,
        rules: VisitRules,
        rows: Array,
    ) -> None:
        """`others` is what the other trees predict, as `losses.leave_out` writes it."""
        self._data = data
        self._original = tree
        self._columns = columns
        self._rules = rules
        self._n_nodes = len(tree)
        room = rules.new_nodes if rules.new_levels else 0
        self._tree = tree.resized(min(len(tree) + room, MOST_NODES))
        self._placed = Placed(rows.astype(np.uint32), np.zeros((len(self._tree), 2), np.uint32))
        self._placed.spans[0, 1] = len(rows)
        self._spare = np.empty(len(rows), np.uint32)
        self._rows = *self._placed, others, data.targets[tree.group], data.weights

    def run(self) -> tuple[Tree, Array]:
        """Return the new tree, and each row's leaf in it."""
        if np.isfinite(self._rules.min_gain_to_move):
            self._move()
        else:
            for nodes in self._original.levels():
                self._partition(nodes)
        if self._rules.new_levels:
            self._grow()
        tree = self._tree.resized(self._n_nodes)
        return tree, tree.leaves(self._data.bins, self._data.features.categorical)

    def _move(self) -> None:
        """Take the rows down the tree, a level at a time, moving each split on the way."""
        data = self._data
        tree = self._tree
        search = SplitSearch(
            data, tree, self._placed, self._own_column_first(), self._rules.ridge, moving=True
        )
        table = self._original.leaves_below(data.bins, data.features.categorical)
        ratios = np.empty(len(self._spare), np.float32)
        arrays = tree.left, tree.value, exponential(tree.value), table, ratios, search.stats
        for nodes in self._original.levels():
            losses.preferences(data.wide, data.squared, nodes, *self._rows, *arrays)
            search.run(nodes, self._rules.min_gain_to_move)
            self._partition(nodes)

    def _own_column_first(self) -> Array:
        """List the columns for each node to try. Its own takes its place, or the last one's."""
        own = self._original.feature
        columns = self._columns[None].repeat(len(own), axis=0)
        drawn = columns == own[:, None]
        drawn[:, -1] = True
        columns[np.arange(len(own)), drawn.argmax(axis=1)] = self._columns[0]
        columns[:, 0] = own
        return columns

    def _grow(self) -> None:
        """Split the leaves that gain enough, a level at a time and the best first."""
        data = self._data
        tree = self._tree
        rules = self._rules
        columns = self._columns[None].repeat(len(tree), axis=0)
        search = SplitSearch(data, tree, self._placed, columns, rules.ridge, moving=False)
        inherited = tree.value.copy()  # each node's value without the new splits
        leaves = np.flatnonzero(self._original.left < 0)
        for level in range(rules.new_levels):
            effect = tree.value if data.squared else exponential(tree.value)
            losses.gradients(data.wide, data.squared, leaves, *self._rows, effect, search.stats)
            # A new tree's root may pay only through the splits below it, as in an exclusive or.
            search.run(leaves, 2 * rules.min_gain_to_split if self._n_nodes > 1 else 1e-9)
            needed, best = search.scores[leaves].T
            count = min(int(np.count_nonzero(best > needed)), (len(tree) - self._n_nodes) // 2)
            if not count:
                break
            grown = leaves[(needed - best).argsort(kind="stable")[:count]]
            leaves = self._add_children(grown, search.sums[grown])
            inherited[leaves] = inherited[grown].repeat(2, axis=0)
            if level + 1 < rules.new_levels:
                self._partition(grown)
        tree.value[:] += (rules.shrinkage - 1) * (tree.value - inherited)

    def _add_children(self, nodes: Array, sums: Array) -> Array:
        """Give each child one Newton step from its parent's value."""
        tree = self._tree
        sums[:, 0] -= sums[:, 1]
        steps = sums[:, :, 0] / (np.abs(sums[:, :, 1]) + self._rules.ridge)
        children = np.arange(self._n_nodes, self._n_nodes + 2 * len(nodes))
        self._n_nodes += len(children)
        tree.left[nodes] = children[::2]
        tree.value[children] = (tree.value[nodes, None] + steps).reshape(len(children), -1)
        return children

    def _partition(self, nodes: Array) -> None:
        tree = self._tree
        structure = tree.left, tree.feature, tree.goes_right
        routing.partition(nodes, self._data.bins, *structure, *self._placed, self._spare)
