"""Search for the best splits of some nodes, among a few features."""

from typing import Any, NamedTuple

import numpy as np

from ensprune._compress.kernels import splits
from ensprune._compress.training_set import TrainingSet
from ensprune._compress.tree import Tree
from ensprune._utils.arrays import Array

_HISTOGRAM_CELLS = 1 << 17  # filled and then scanned, while they are still in the cache


class Placed(NamedTuple):
    """Where the rows are in a tree: in `order`, each node's run from its start to its stop."""

    order: Array
    spans: Array


class SplitSearch:
    """Holds the space for one tree's searches, which either all move splits or all grow them."""

    def __init__(
        self,
        data: TrainingSet,
        tree: Tree,
        placed: Placed,
        columns: Array,
        ridge: float,
        moving: bool,
    ) -> None:
        """`columns` lists, for each node of the tree, the features to try."""
        self._data = data
        self._tree = tree
        self._placed = placed
        self._columns = columns
        self._ridge: Any = np.float32(ridge)
        self._moving = moving
        self._wide = None if moving else data.wide
        width = self._wide or 1
        shape = columns.shape[1], data.features.n_bins[columns].max(), 2, width
        at_once = min(max(_HISTOGRAM_CELLS // (2 * width * shape[0] * shape[1]), 1), len(tree))
        self._histograms = np.empty((at_once, *shape), np.float32)
        self._ranks = np.empty((at_once, *shape[:2]), np.uint8)
        self._found = np.empty((at_once, 3), np.intp)
        self._any_categorical = data.features.categorical[columns].any()
        self.stats = np.empty((len(placed.order), 2, width), np.float32)  # for the caller to fill
        self.scores = np.empty((len(tree), 2), np.float32)  # the score to beat, and the best found
        self.sums = np.empty((len(tree), 2, 2, width), np.float32)  # over the node, and its right

    def run(self, nodes: Array, least: float) -> None:
        """Give each node the best split, if that scores `least` more than what it has."""
        at_once = len(self._histograms)
        for start in range(0, len(nodes), at_once):
            self._run(nodes[start : start + at_once], float(least))

    def _run(self, nodes: Array, least: float) -> None:
        features = self._data.features
        tree = self._tree
        histograms = self._histograms
        columns = self._columns
        rows = *self._placed, self._data.bins
        splits.fill_histograms(self._wide, nodes, *rows, columns, self.stats, histograms)
        if self._any_categorical:
            ranked = features.categorical[columns[nodes]]
            keys = np.empty(256, np.float32)
            splits.rank_categories(self._moving, histograms, ranked, self._ridge, self._ranks, keys)
        terms = self._moving, self._ridge, self.sums, self.scores
        splits.summarise(nodes, histograms, tree.goes_right, least, *terms)
        choices = nodes, histograms, self._ranks, columns, features.categorical, self._found
        splits.scan_histograms(self._wide, *choices, features.monotone, *terms)
        splits.write_splits(*choices, tree.feature, tree.goes_right, self.sums)
