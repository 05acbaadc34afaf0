"""From a student's trees to a model of the user's library, inside the parent's wrappers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ensprune._adapters.calling import reading_rows
from ensprune._adapters.predictor import TreeBuilder
from ensprune._adapters.tree_model import TreeModel
from ensprune._adapters.wrappers import Unwrapped
from ensprune._table import Table
from ensprune._task import Bounds, Link, Threshold
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Floats


@dataclass(frozen=True)
class Writer:
    """A builder inside the wrappers that each model it writes will have."""

    wrappers: Unwrapped
    builder: TreeBuilder

    @property
    def like(self) -> TreeModel:
        """A model of the kind that is written, which can ask and verify the others."""
        return TreeModel(self.wrappers, self.builder.like)

    @property
    def link(self) -> Link:
        """The link of a student's trees."""
        return self.builder.like.task.student_link

    @property
    def leaf_width(self) -> int:
        """How many values each leaf must hold: one, or one for each class."""
        return int(self.like.trees.value.shape[1])

    @property
    def fewest_nodes(self) -> int:
        """The size of a model without splits."""
        trees = self.like.trees
        return self.count_nodes(trees.cut(trees.is_split, np.zeros(trees.n_trees, bool)))

    def example(self) -> Any:
        """Return a fitted model of the kind that is written, wrappers and all."""
        return self.wrappers.wrap(self.builder.like.model)

    def with_threshold(self, threshold: Threshold) -> Self:
        """Write models that decide at another level."""
        return replace(self, wrappers=self.wrappers.with_threshold(threshold))

    def with_bounds(self, bounds: Bounds) -> Self:
        """Write models whose values are clipped."""
        return replace(self, wrappers=self.wrappers.with_bounds(bounds))

    def encode(self, table: Table) -> Rows:
        """Take the user's rows to the (rows, columns) floats that a student's trees route."""
        with reading_rows():
            return self.builder.encode(self.wrappers.prepare(table))

    def build(self, trees: FlatTrees) -> Any:
        """Write trees as a model, wrappers and all. It is not yet verified."""
        return self.wrappers.wrap(self.builder.build(trees))

    def count_nodes(self, trees: FlatTrees) -> int:
        """Count the nodes of `build(trees)`, without building it."""
        return self.builder.count_nodes(trees)

    def output(self, model: Any, table: Table) -> Floats:
        """Ask a model that was built here for probabilities or values."""
        return self.like.output(model, table)

    def verify(self, model: Any, trees: FlatTrees, table: Table) -> None:
        """Raise unless a model that was built of `trees` predicts on a table what they do."""
        self.like.verify(model, table, trees, self.encode(table))
