"""A training set, together with the way back from its bins to the parent's columns and scale."""

from dataclasses import dataclass, replace
from typing import Self

from scipy.special import logsumexp

from ensprune._adapters.parent import Parent
from ensprune._adapters.writer import Writer
from ensprune._compress.binning import Binning
from ensprune._compress.settings import Settings
from ensprune._compress.student import Student
from ensprune._compress.training_set import FitLoss, TrainingSet
from ensprune._task import Link
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array


@dataclass(frozen=True, eq=False)
class Form:
    """The kind of trees that the result must hold. Columns are those of the encoded rows."""

    link: Link
    vector_leaves: bool  # a leaf holds a value for each class
    n_categories: Array
    monotone: Array
    interactions: list[set[int]] | None

    @classmethod
    def of(cls, parent: Parent, writer: Writer) -> Self:
        """Keep the parent's promises, in trees that the writer can write."""
        link = parent.task.student_link
        splittable = writer.builder.splittable()
        return cls(
            link=link,
            vector_leaves=link == "softmax" and writer.leaf_width > 1,
            n_categories=parent.inner.n_categories,
            monotone=parent.promises.monotone,
            interactions=[splittable] if splittable else parent.promises.interactions,
        )

    @property
    def loss(self) -> FitLoss:
        if self.link in ("identity", "exp"):
            return "squared"
        return "logistic" if self.link in ("logistic", "sigmoid") else "softmax"


@dataclass(frozen=True, eq=False)
class Problem:
    """A training set, whose real rows come first, and how to read a model that is fitted to it."""

    data: TrainingSet
    n_real: int
    ridge: float
    binning: Binning
    form: Form
    centre: float  # a regressor's score is `centre + scale * target`
    scale: float
    settings: Settings

    def flatten(self, student: Student) -> FlatTrees:
        """Copy a student's trees, on the parent's columns and scale."""
        base = student.base.ravel()[: self.data.n_scores].astype(float) * self.scale + self.centre
        if self.form.link == "exp":
            # A fit to logarithms gives geometric means, whose total falls short of the parent's.
            scores = student.scores_on(self.data.bins[:, : self.n_real])
            base += self._log_total(self.data.targets) - self._log_total(scores)
        trees = self.binning.flatten(student.trees, base, self.form.link)
        width = len(base) if self.form.vector_leaves else 1
        return replace(trees, value=trees.value.reshape(-1, width) * self.scale)

    def _log_total(self, scores: Array) -> float:
        real = scores[0, : self.n_real, 0].astype(float) * self.scale
        return float(logsumexp(real, b=self.data.weights[: self.n_real]))
