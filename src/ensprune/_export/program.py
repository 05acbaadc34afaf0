"""A model in the one form that every backend renders."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ensprune._adapters.sklearn.steps import Steps
from ensprune._export.ending import Ending
from ensprune._export.features import Feature, read_features
from ensprune._export.inputs import Inputs
from ensprune._network import Network
from ensprune._task import Task
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.text import counted


@dataclass(frozen=True, eq=False)
class Program:
    """Inputs become features, the body turns those into scores, and the ending into answers."""

    inputs: Inputs
    features: list[Feature]  # the plain ones first, and the categorical ones last
    # It reads the features. Trees have thresholds only, and a split in every one.
    body: FlatTrees | Network
    ending: Ending
    # Each input that is read only as a number, and the columns that the model encodes from it.
    numbers: dict[int, list[int]]
    # Each is 1 where the model raises an error. There are none unless the backend can raise one.
    refusals: list[Feature] = field(default_factory=list)
    # The inputs that pass through a function whose rounding may not quite keep their order.
    rough: frozenset[int] = frozenset()
    # The steps, left for a backend that can run them, that turn the user's columns into the inputs.
    unfolded: Steps = ()

    @property
    def task(self) -> Task:
        return self.ending.task

    @property
    def trees(self) -> FlatTrees:
        """The body, for code that is reached only if that is made of trees."""
        assert isinstance(self.body, FlatTrees)
        return self.body

    @property
    def link(self) -> str:
        """That of the task, or "vote" after `with_margins`."""
        votes = self.task.link == "mean" and len(self.trees.base) < self.task.n_classes
        return "vote" if votes else self.task.link

    @property
    def read(self) -> list[int]:
        """The inputs on which the answers depend."""
        return sorted({feature.input for feature in self.features})

    @property
    def description(self) -> str:
        """Say what the body is, for the top of a file."""
        if isinstance(self.body, FlatTrees):
            return f"{counted(self.body.n_trees, 'tree')} with {self.body.n_nodes:,} nodes"
        kind = "a network" if len(self.body.layers) > 1 else "a linear model"
        return f"{kind} with {self.body.n_nodes:,} weights and biases"

    def with_margins(self) -> Self:
        """Store two classes' mean probabilities as one score, which is their difference."""
        trees = self.body
        if isinstance(trees, Network) or trees.link != "mean" or trees.value.shape[1] != 2:
            return self
        margins = replace(trees, value=np.diff(trees.value), base=np.diff(trees.base))
        return replace(self, body=margins)

    def predict(self, rows: Array) -> Floats:
        """Work out in NumPy what an export should answer on (rows, inputs)."""
        precision = np.float64 if isinstance(self.body, Network) else None
        return self.answers(self.body.scores(read_features(self.features, rows, precision)))

    def answers(self, scores: Floats) -> Floats:
        """Turn the body's (rows, scores) into probabilities or values."""
        if self.link == "vote":
            return np.asarray(np.hstack([1 - scores, 1 + scores]).clip(0, 2) / 2)
        return self.ending.answers(scores)


def largest_score(trees: FlatTrees, base: Floats | None) -> float:
    """Bound the size of any score, and of any partial sum on the way to it."""
    sizes = np.abs(trees.value).max(axis=1) * trees.is_leaf
    by_tree = np.maximum.reduceat(sizes, trees.starts[:-1])
    start = 0 if base is None else np.abs(base).max()
    return float(np.bincount(trees.column, by_tree).max() + start)
