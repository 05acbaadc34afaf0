"""Which columns and thresholds matter to a parent."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._adapters.sklearn.cart import fit_surrogate
from ensprune._compress.settings import Settings
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Array, Floats

_SURROGATE_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Guide:
    """The parent's first trees or, if it has none to read, a few that are fitted to its answers."""

    trees: FlatTrees
    worth: Floats  # (nodes,) the weight of the rows that each split divides, and 0 at a leaf
    importance: Floats  # (columns,) the worth of all the splits on each
    used: Array  # (columns,) bool: any of the parent's trees splits on it

    @classmethod
    def of(cls, parent: Parent, rows: Rows, settings: Settings) -> Self:
        trees = parent.trees
        if trees is None:
            some = rows[:: -(-len(rows) // _SURROGATE_ROWS)]
            trees = fit_surrogate(some, parent.inner.predict(some))
        used = np.isin(np.arange(rows.shape[1]), trees.feature[trees.is_split])
        trees = trees.first(int(np.searchsorted(trees.starts[:-1], settings.guide_nodes)))
        worth = np.where(trees.is_split, trees.cover, 0)
        return cls(trees, worth, np.bincount(trees.feature, worth, len(used)).astype(float), used)
