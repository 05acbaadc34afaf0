"""A fitted model as `compress` and the exports see it: what it answers, and what it promises."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ensprune._adapters.calling import reading_rows
from ensprune._adapters.decisions import check_decisions
from ensprune._adapters.predictor import Encoding, Predictor
from ensprune._adapters.promises import Promises
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._table import Table
from ensprune._task import Bounds, Task
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Floats


@dataclass(frozen=True)
class Parent:
    """A predictor inside its wrappers. No method changes the user's model."""

    wrappers: Unwrapped
    inner: Predictor

    @property
    def task(self) -> Task:
        return replace(self.inner.task, threshold=self.wrappers.threshold)

    @cached_property
    def promises(self) -> Promises:
        """The predictor's promises, as far as they hold outside its wrappers."""
        own = self.inner.promises
        trees = self.trees
        return replace(
            own,
            columns=own.columns if trees is None else trees.splits_on(len(own.monotone)),
            bounds=self.wrappers.bounds or own.bounds or self._bounds_of_mean(),
            loss=None if self.wrappers.transformers else own.loss,  # It is on another scale than y.
            fits_mean=own.fits_mean and not self.wrappers.resampling_steps(),
        )

    @property
    def trees(self) -> FlatTrees | None:
        """The model's own trees, if they can be read."""
        return self.inner.trees

    def abridged(self) -> Self:
        """Return a cheaper parent that answers well enough to teach beside others."""
        return replace(self, inner=self.inner.abridged())

    def encode(self, table: Table) -> Rows:
        """Take the user's rows through the Pipeline, to (rows, columns) floats."""
        with reading_rows():
            return self.inner.encode(self.wrappers.prepare(table))

    def encoding(self, table: Table) -> Encoding:
        """Describe what the library does to rows like these, once they have left the Pipeline."""
        return self.inner.encoding(self.wrappers.prepare(table))

    def targets(self, rows: Rows) -> Floats:
        """Return what a student should learn for encoded rows, inside the wrappers.

        That is (rows, 1) values, or (rows, classes) probabilities that add up to 1.
        """
        link = self.inner.task.student_link
        answers = self.inner.predict(rows)
        if link in ("identity", "exp"):
            bounds = self.wrappers.bounds
            return (answers.clip(*bounds) if bounds else answers)[:, None]
        if link == "sigmoid":
            return np.column_stack([1 - answers, answers])
        # Probabilities of each class against the rest need not add up to 1.
        return np.asarray(answers / answers.sum(axis=1, keepdims=True))

    def output(self, model: Any, table: Table) -> Floats:
        """Ask the model, or one like it, for (rows, classes) probabilities or (rows,) values."""
        with reading_rows():
            return unwrap(model).answer(self._inner_output(model, table))

    def check_reading(self, model: Any, table: Table) -> None:
        """Raise unless whatever was read out of `model` answers as it does."""

    def check_threshold(self, model: Any, table: Table) -> None:
        """Refuse a threshold on scores that are not the log odds of the probabilities."""
        if unwrap(model).threshold is not None:
            self.checked_output(model, table)

    def checked_output(self, model: Any, table: Table) -> Floats:
        """As `output`, but raise unless the labels of the model's own `predict` follow from it."""
        output = self.output(model, table)
        if self.task.classes is not None:
            check_decisions(model, table, output, self.task.classes)
        return output

    def likely_misreading(self, training: Table) -> str:
        """Say what may be wrong if the model does no better than a constant on these rows."""
        peculiar = self.inner.likely_misreading(self.wrappers.prepare(training))
        general = (
            "Check that y belongs to these rows, and that X has the same columns as in training: "
            "in the same order, in the same units, and with categories coded in the same way."
        )
        return f"{peculiar} {general}" if peculiar else general

    def _bounds_of_mean(self) -> Bounds | None:
        """A forest's answer lies among those of its trees."""
        trees = self.trees
        if trees is None or not self.inner.averaged or trees.link != "identity":
            return None
        values = trees.base[0] + trees.n_trees * trees.value[trees.is_leaf, 0]
        values[np.abs(values) < 1e-6 * np.ptp(values)] = 0  # but for the rounding of the base
        return Bounds(float(values.min()), float(values.max()))

    def _inner_output(self, model: Any, table: Table) -> Floats:
        parts = unwrap(model)
        with reading_rows():
            return np.asarray(self.inner.output(parts.final, parts.transform(table.data)), float)
