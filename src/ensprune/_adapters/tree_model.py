"""A parent whose trees can be read, and the check of any model against its trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._adapters.decisions import check_decisions
from ensprune._adapters.nesting import has_several_outputs, models_in
from ensprune._adapters.parent import Parent
from ensprune._adapters.predictor import TreeReader
from ensprune._adapters.registry import ADAPTERS, adapter_for
from ensprune._adapters.tasks import check_predictor
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._table import Table
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import EnspruneError, InputError, UnsupportedError

_ALSO_EXPORTED = (
    " So are scikit-learn's MLPs, and its linear models that give values or probabilities."
)


@dataclass(frozen=True)
class TreeModel(Parent):
    """A fitted tree ensemble inside its wrappers."""

    inner: TreeReader

    @property
    def trees(self) -> FlatTrees:
        return self.inner.trees

    def check_reading(self, model: Any, table: Table) -> None:
        self.verify(model, table, self.trees, self.encode(table))

    def verify(self, model: Any, table: Table, trees: FlatTrees, rows: Rows) -> None:
        """Raise unless a model like this predicts on a table what `trees` do on its `rows`."""
        expected = trees.predict(rows)
        answer = self._inner_output(model, table)
        labels: Any = getattr(unwrap(model).final, "classes_", None)
        own = self.task.classes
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
        if own is not None:
            check_decisions(model, table, answer, own)

    def _rounding(self, trees: FlatTrees, expected: Floats) -> Any:
        """Bound what summing the trees in the library's precision can change in a prediction."""
        unit = self.inner.rounding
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
        networks = _ALSO_EXPORTED if for_export else ""
        raise UnsupportedError(
            f"{type(final).__name__}{held} is not a tree ensemble of a supported class. {advice}"
            f"Supported: a fitted, single-output {supported} model, bare or inside Pipelines, "
            f"search objects, FrozenEstimator, thresholds and target transforms.{networks}"
        )
    return TreeModel(wrappers, trees)


def can_compress(model: Any) -> bool:
    """Whether advice to use compress would lead anywhere."""
    return why_not_compressible(model) is None


def why_not_compressible(model: Any) -> str | None:
    """Return the refusal that compress would give before it looks at any rows, if any."""
    final = unwrap(model).final
    try:
        for one in final.estimators_[:1] if has_several_outputs(final) else models_in(model):
            wrappers = unwrap(one)
            if readable_trees(wrappers) is None:
                check_predictor(wrappers.final)
    except EnspruneError as error:
        return str(error)
    return None
