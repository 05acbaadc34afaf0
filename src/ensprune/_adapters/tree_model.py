"""Open a user's tree ensemble, and build and verify smaller models like it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._adapters.base import Encoding, TreeAdapter
from ensprune._adapters.registry import ADAPTERS, adapter_for, as_estimator
from ensprune._adapters.tasks import check_predictor
from ensprune._adapters.wrappers import (
    Unwrapped,
    has_several_outputs,
    models_in,
    reading_rows,
    shielded,
    unwrap,
)
from ensprune._table import Table
from ensprune._task import Task
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import EnspruneError, InputError, UnsupportedError


@dataclass(frozen=True)
class TreeModel:
    """A fitted tree ensemble inside its wrappers. No method changes the user's model."""

    wrappers: Unwrapped
    adapter: TreeAdapter

    @property
    def trees(self) -> FlatTrees:
        """The model's own trees."""
        return self.adapter.trees

    @property
    def classes(self) -> Array | None:
        """The labels in the order of the probabilities, or None for regression."""
        return self.adapter.classes

    @property
    def task(self) -> Task:
        return Task(self.classes, self.trees.link, threshold=self.wrappers.threshold)

    def encode(self, X: Any) -> Rows:
        """Take X through the Pipeline, to the rows that the trees route."""
        with reading_rows():
            return self.adapter.encode(self.wrappers.transform(Table.of(X).data))

    def encoding(self, X: Any) -> Encoding:
        """Describe what the library does to rows like X, once they have left the Pipeline."""
        return self.adapter.encoding(self.wrappers.transform(Table.of(X).data))

    def build(self, trees: FlatTrees) -> Any:
        """Write trees as a model, wrappers and all. It is not yet verified."""
        return self.wrappers.wrap(self.adapter.build(trees))

    def count_nodes(self, trees: FlatTrees) -> int:
        """Count the nodes of `build(trees)`, without building it."""
        return self.adapter.count_nodes(trees)

    def output(self, model: Any, X: Any) -> Floats:
        """Ask the parent, or a built model, for (rows, classes) probabilities or (rows,) values."""
        with reading_rows():
            return unwrap(model).answer(self._inner_output(model, X))

    def _inner_output(self, model: Any, X: Any) -> Floats:
        parts = unwrap(model)
        with reading_rows():
            return np.asarray(self.adapter.output(parts.final, parts.transform(Table.of(X).data)), float)

    def check_threshold(self, model: Any, X: Any) -> None:
        """Refuse a threshold on scores that are not the log odds of the probabilities."""
        if unwrap(model).threshold is not None and self.decides_otherwise(model, X).any():
            raise UnsupportedError(
                "The model's threshold is on a decision_function that is not the log odds of its "
                "probabilities. Set the threshold with response_method='predict_proba'."
            )

    def decides_otherwise(self, model: Any, X: Any) -> Array:
        """Mark the rows whose label does not follow from their probabilities and any threshold."""
        if self.classes is None:
            return np.zeros(1, bool)
        expected = self.task.right_choices(self.output(model, X))
        with reading_rows():
            labels = np.reshape(as_estimator(model).predict(shielded(Table.of(X).data)), (-1, 1))
        return np.asarray(~(expected & (labels.astype(object) == self.classes)).any(axis=1))

    def likely_misreading(self, X: Any) -> str:
        """Say what may be wrong if the model does no better than a constant on training rows X."""
        peculiar = self.adapter.likely_misreading(self.wrappers.transform(X))
        general = (
            "Check that y belongs to these rows, and that X has the same columns as in training: "
            "in the same order, in the same units, and with categories coded in the same way."
        )
        return f"{peculiar} {general}" if peculiar else general

    def verify(self, model: Any, trees: FlatTrees, X: Any, rows: Rows | None = None) -> None:
        """Raise unless `model` predicts on X what `trees` do. `rows` is X, if encoded already."""
        expected = trees.predict(self.encode(X) if rows is None else rows)
        answer = self._inner_output(model, X)
        labels: Any = getattr(unwrap(model).final, "classes_", None)
        own = self.adapter.labels
        same_labels = labels is None or own is None or np.array_equal(labels, own)
        wrong = np.ones(len(expected), bool)
        if same_labels and answer.shape == expected.shape:
            close = np.abs(answer - expected) <= self._rounding(trees, expected)
            wrong = ~close.reshape(len(close), -1).all(axis=1)
        if wrong.any():
            raise InputError(
                f"The model differs from its trees on {wrong.sum()} of {len(wrong)} rows, first "
                f"at row {wrong.argmax()}, so nothing was returned. If a step transforms at "
                "random, seed it; otherwise please report this."
            )

    def _rounding(self, trees: FlatTrees, expected: Floats) -> Any:
        """Bound what summing the trees in the library's precision can change in a prediction."""
        unit = self.adapter.rounding
        largest = np.maximum(trees.value.max(axis=1), -trees.value.min(axis=1))
        by_tree = np.maximum.reduceat(np.where(trees.is_leaf, largest, 0), trees.starts[:-1])
        # A library may keep the parent's base, and add the difference.
        base = max(np.abs(trees.base).max(), np.abs(self.trees.base).max())
        total = base + np.bincount(trees.column, by_tree).max(initial=0)
        in_scores = unit * (4 + np.sqrt(trees.n_trees)) * total
        if trees.link == "identity":
            return in_scores
        return (in_scores + max(4 * unit, 1e-9)) * (expected if trees.link == "exp" else 1)


def readable_trees(wrappers: Unwrapped) -> TreeModel | None:
    """Read a tree ensemble that can be written back. None means any other kind of model."""
    trees = adapter_for(wrappers.final).trees(wrappers.final)
    return None if trees is None else TreeModel(wrappers, trees)


def open_trees(model: Any, *, for_export: bool = False) -> TreeModel:
    """Read a fitted tree ensemble, or say why it cannot be read.

    An export needs no writer, so it can take more kinds of model.
    """
    wrappers = unwrap(model)
    final = wrappers.final
    adapter = adapter_for(final)
    trees = adapter.exportable_trees(final) if for_export else adapter.trees(final)
    if trees is None:
        supported = ", ".join(name for one in ADAPTERS for name in one.compressible)
        advice = "Use compress, which learns one from its answers. " if can_compress(model) else ""
        if has_several_outputs(final):
            advice = "Take its `estimators_` one at a time. "
        member = getattr(final, "estimator_", None) if adapter.family(final) else None
        held = "" if member is None else f" of {type(member).__name__} members"
        raise UnsupportedError(
            f"{type(final).__name__}{held} is not a tree ensemble of a supported class. {advice}"
            f"Supported: a fitted, single-output {supported} model, bare or inside Pipelines, "
            "search objects, FrozenEstimator, thresholds and target transforms."
        )
    return TreeModel(wrappers, trees)


def can_compress(model: Any) -> bool:
    """Whether advice to use compress would lead anywhere."""
    try:
        for one in models_in(model):
            wrappers = unwrap(one)
            if has_several_outputs(wrappers.final):
                return one is model and can_compress(wrappers.final.estimators_[:1])
            if readable_trees(wrappers) is None:
                check_predictor(wrappers.final)
    except EnspruneError:
        return False
    return True
