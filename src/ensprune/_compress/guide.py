"""Which columns and thresholds matter to a parent."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._compress.settings import Settings
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class Guide:
    """The parent's first trees or, if it has none to read, a few that are fitted to its answers."""

    trees: FlatTrees
    worth: Floats  # (nodes,) the weight of the rows that each split divides, and 0 at a leaf
    importance: Floats  # (columns,) the worth of all the splits on each

    @classmethod
    def of(cls, parent: Parent, settings: Settings) -> Self:
        trees = parent.inner.outline
        read = parent.promises.columns
        trees = trees.first(int(np.searchsorted(trees.starts[:-1], settings.guide_nodes)))
        worth = np.where(trees.is_split, trees.cover, 0)
        importance = np.bincount(trees.feature, worth, len(read)).astype(float)
        return cls(trees, worth, importance * read)
