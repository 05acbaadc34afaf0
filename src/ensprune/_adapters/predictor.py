"""What an adapter makes of a final estimator: something to ask, trees to read, and a builder.

None of these knows of wrappers. `Parent` and `Writer` put those around them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ensprune._adapters.promises import Promises
from ensprune._network import Network
from ensprune._table import Table
from ensprune._task import Task
from ensprune._trees import FlatTrees, Rows
from ensprune._trees.assemble import nodes_in_rounds
from ensprune._utils.arrays import Array


@dataclass(frozen=True, eq=False)
class Encoding:
    """What `Predictor.encode` does to dense rows, in this order, for an exporter to repeat."""

    dtype: type  # Values are rounded to this precision, once categories have become codes.
    # By input position. Any other value is missing, or an error in a column of `closed`.
    categories: dict[int, Any] = field(default_factory=dict)
    closed: frozenset[int] = frozenset()
    zero_within: Array | None = None  # (columns,) a value no further from 0 than this is 0
    missing_marks: tuple[Array, ...] = ()  # each (columns,): a value that means NaN, or NaN
    order: Array | None = None  # the input position of each encoded column
    # (columns,) the value that NaN becomes. The model's own `missing_left` agrees with it.
    missing_as: Array | None = None
    checks_unseen: bool = True  # whether the library's reading of an unseen category is reliable


class Predictor(ABC):
    """A fitted estimator that can be asked about encoded rows. No method changes it.

    Columns are those of the encoded rows.
    """

    model: Any
    task: Task
    promises: Promises
    n_categories: Array  # (columns,) the number of codes, or 0 where only thresholds can split
    trees: FlatTrees | None = None  # the model itself, if it is made of trees that can be read
    averaged: bool = False  # It is a forest, and so errs otherwise than a booster does.

    @abstractmethod
    def encode(self, table: Table) -> Rows:
        """Check rows as the model does, and return them as (rows, columns) floats.

        Categories become codes, and whatever the model treats as missing becomes NaN. Dense rows
        are C-ordered, and sparse rows stay sparse.
        """

    @abstractmethod
    def encoding(self, table: Table) -> Encoding:
        """Describe what `encode` does to rows of the same types as these."""

    @abstractmethod
    def predict(self, rows: Rows) -> Array:
        """Return (rows, classes) probabilities or (rows,) values, for encoded rows."""

    @property
    @abstractmethod
    def outline(self) -> FlatTrees:
        """Trees that show which columns and thresholds matter: its own, or some fitted to it."""

    def output(self, model: Any, X: Any) -> Array:
        """As `predict`, but ask the library: of this model or one like it, on rows as given."""
        return np.asarray(model.predict(X) if self.task.regression else model.predict_proba(X))

    @property
    def positions(self) -> Array:
        """The input position of each encoded column, or -1 for one that is derived."""
        return np.arange(len(self.n_categories))

    def abridged(self) -> Self:
        """Return a cheaper predictor that answers well enough to teach beside others."""
        return self

    def builder(self) -> "TreeBuilder | None":
        """Return what writes new trees as a model of the same class, if that can be done."""
        return None

    def likely_misreading(self, table: Table) -> str | None:
        """Name a way, peculiar to the library, in which rows may differ from those of training."""
        return None


class TreeReader(Predictor):
    """A tree ensemble, which answers from its own trees."""

    trees: FlatTrees
    rounding: float = 1e-13  # the relative error of one of the library's own sums

    def predict(self, rows: Rows) -> Array:
        return self.trees.predict(rows)

    @property
    def outline(self) -> FlatTrees:
        return self.trees


class NetworkReader(Predictor):
    """A network or a linear model, read for an export. `compress` asks one as a `BlackBox`."""

    network: Network

    def predict(self, rows: Rows) -> Array:
        return self.network.predict(np.asarray(rows))

    @property
    def outline(self) -> FlatTrees:
        raise NotImplementedError("Only a parent of `compress` needs an outline.")


@dataclass
class TreeBuilder(ABC):
    """Writes any trees as a model like one that was read.

    That model gives only its parameters, columns and labels, so a stub fitted for one round can
    receive another library's trees.
    """

    like: TreeReader

    @abstractmethod
    def build(self, trees: FlatTrees) -> Any:
        """Return a model that predicts what `trees` do on the rows of `encode`.

        Their link is that of `like.trees`, or the task's `student_link`. Their values are as wide.
        """

    def encode(self, table: Table) -> Rows:
        """Return rows as the trees that are given to `build` route them."""
        return self.like.encode(table)

    def count_nodes(self, trees: FlatTrees) -> int:
        """Count the nodes of `build(trees)`, with any one-leaf trees that fill its rounds."""
        return nodes_in_rounds(trees)

    def splittable(self) -> set[int] | None:
        """Return the columns that new trees should keep to, if not all."""
        return None
