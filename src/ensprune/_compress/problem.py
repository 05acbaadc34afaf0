"""A training set, together with the way back from its bins to the parent's columns and scale."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logsumexp

from ensprune._adapters.network import FedNetwork, NetworkInput
from ensprune._adapters.parent import Parent
from ensprune._adapters.writer import Writer
from ensprune._compress.binning import Binning
from ensprune._compress.coverage import Coverage
from ensprune._compress.network.training import Examples
from ensprune._compress.settings import Settings
from ensprune._compress.student import Student
from ensprune._compress.training_set import FitLoss, TrainingSet
from ensprune._task import Bounds, Link
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Form:
    """The kind of trees that the result must hold. Columns are those of the encoded rows."""

    link: Link
    vector_leaves: bool  # a leaf holds a value for each class
    columns: Array  # (columns,) bool: may be split on
    n_categories: Array
    monotone: Array
    interactions: list[set[int]] | None
    regression: bool
    network: bool  # A network may be fitted too.

    @classmethod
    def of(cls, parent: Parent, writer: Writer, network: bool) -> Self:
        """Keep the parent's promises, in trees that the writer can write."""
        link = writer.link
        columns = parent.promises.columns
        if splittable := writer.builder.splittable():
            columns = columns & np.isin(np.arange(len(columns)), list(splittable))
        return cls(
            link=link,
            vector_leaves=link == "softmax" and writer.leaf_width > 1,
            columns=columns,
            n_categories=parent.inner.n_categories,
            regression=parent.task.regression,
            network=network,
            monotone=parent.promises.monotone,
            interactions=parent.promises.interactions,
        )

    @property
    def loss(self) -> FitLoss:
        """That of the teachers."""
        if self.link in ("identity", "exp"):
            return "squared"
        return "logistic" if self.link in ("logistic", "sigmoid") else "softmax"


@dataclass(frozen=True, eq=False)
class NetworkProblem:
    """The same rows as a network takes them, and others on which any students can be compared."""

    inputs: list[NetworkInput]
    examples: Examples
    centre: float  # a regressor's value is `centre + spread * target`
    spread: float
    logs: bool  # or its logarithm is
    unseen_rows: Rows
    unseen_answers: Floats  # the teachers' (rows, classes) probabilities, or (rows,) values
    unseen_weights: Floats

    def error(self, student: FedNetwork | FlatTrees, bounds: Bounds | None = None) -> float:
        """Return a student's mean squared distance from the teachers, on the unseen rows."""
        answers = student.predict(self.unseen_rows)
        gaps = (answers.clip(*bounds) if bounds else answers) - self.unseen_answers
        if self.logs:  # Under a log link, an error counts against the value's size.
            gaps /= np.sqrt(self.unseen_answers.clip(self.unseen_answers.mean() / 100))
        return float(np.average(gaps.reshape(len(gaps), -1) ** 2, 0, self.unseen_weights).sum())


@dataclass(frozen=True, eq=False)
class Problem:
    """A training set, whose real rows come first, and how to read a model that is fitted to it."""

    data: TrainingSet
    ridge: float
    binning: Binning
    form: Form
    centre: float  # a regressor's score is `centre + scale * target`
    scale: float
    total: float  # of a regressor's targets on the real rows, by their weights
    real_weights: Floats
    settings: Settings
    min_split_gain: float = 0.0  # in the real rows' summed loss. A model grows no further.
    network_gain: float = 0.0  # as the teachers found it
    worth: float = 1.0  # of what a split gains here, against its gain for another output
    for_network: NetworkProblem | None = None
    coverage: Coverage | None = None  # of a parent that is a quantile

    @property
    def n_real(self) -> int:
        return len(self.real_weights)

    def flatten(self, student: Student) -> FlatTrees:
        """Copy a student's trees, on the parent's columns and scale."""
        base = student.base.ravel()[: self.data.n_scores].astype(float) * self.scale + self.centre
        if self.form.link == "exp":
            # A fit to logarithms gives geometric means, whose total falls short of the parent's.
            scores = student.scores_on(self.data.bins[:, : self.n_real])[0, :, 0].astype(float)
            log_total = logsumexp(scores * self.scale + self.centre, b=self.real_weights)
            base += np.log(max(self.total, 1e-30)) - log_total
        trees = self.binning.flatten(student.trees, base, self.form.link)
        width = len(base) if self.form.vector_leaves else 1
        return replace(trees, value=trees.value.reshape(-1, width) * self.scale)
