"""Open a user's tree ensemble: find its adapter, and build and verify smaller models."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import ensemble

from ensprune._adapters.flat.adapter import TreeAdapter
from ensprune._adapters.flat.boosting import GradientTrees, HistogramTrees
from ensprune._adapters.flat.forests import (
    BaggedTrees,
    BalancedBaggedTrees,
    ForestTrees,
    StackedTrees,
)
from ensprune._adapters.wrappers import Unwrapped, reading_rows, unwrap
from ensprune._trees.flat import FlatTrees
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, UnsupportedError

# Matched exactly: a subclass may predict otherwise.
_ADAPTERS: dict[type, type[TreeAdapter]] = {
    ensemble.RandomForestClassifier: ForestTrees,
    ensemble.RandomForestRegressor: ForestTrees,
    ensemble.ExtraTreesClassifier: ForestTrees,
    ensemble.ExtraTreesRegressor: ForestTrees,
    ensemble.BaggingClassifier: BaggedTrees,
    ensemble.BaggingRegressor: BaggedTrees,
    ensemble.GradientBoostingClassifier: GradientTrees,
    ensemble.GradientBoostingRegressor: GradientTrees,
    ensemble.HistGradientBoostingClassifier: HistogramTrees,
    ensemble.HistGradientBoostingRegressor: HistogramTrees,
}
_BALANCED: dict[str, type[TreeAdapter]] = {
    "BalancedRandomForestClassifier": ForestTrees,
    "BalancedBaggingClassifier": BalancedBaggedTrees,
}
# Matched by package, and imported only when a model of theirs arrives.
_LIBRARIES = {"xgboost": ("xgb", "XGBoostTrees"), "lightgbm": ("lgbm", "LightGBMTrees")}
_SUPPORTED = (
    "Supported: a fitted, single-output RandomForest, ExtraTrees, Bagging of decision trees, "
    "GradientBoosting, HistGradientBoosting, BalancedRandomForest, XGBoost or LightGBM model, "
    "bare or in a Pipeline, a search object or a FrozenEstimator."
)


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

    def encode(self, X: Any) -> Array:
        """Take X through the Pipeline, to the dense rows that the trees route."""
        with reading_rows():
            return self.adapter.encode(self.wrappers.transform(X))

    def build(self, trees: FlatTrees) -> Any:
        """Write cut and refitted trees as a model, wrappers and all. It is not yet verified."""
        return self.wrappers.wrap(self.adapter.build(trees))

    def count_nodes(self, trees: FlatTrees) -> int:
        """Count the nodes of `build(trees)`, without building it."""
        return self.adapter.count_nodes(trees)

    def output(self, model: Any, X: Any) -> Floats:
        """Ask the parent, or a built model, for (rows, classes) probabilities or (rows,) values."""
        parts = unwrap(model)
        with reading_rows():
            return np.asarray(self.adapter.output(parts.final, parts.transform(X)), float)

    def verify(self, model: Any, trees: FlatTrees, X: Any, rows: Array | None = None) -> None:
        """Raise unless `model` predicts on X what `trees` do. `rows` is X, if encoded already."""
        expected = trees.predict(self.encode(X) if rows is None else rows)
        answer, wrong = self.output(model, X), np.ones(len(expected), bool)
        labels: Any = getattr(unwrap(model).final, "classes_", None)
        same_labels = labels is None or self.classes is None or np.array_equal(labels, self.classes)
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
        unit = 1e-7 if _library(self.wrappers.final) == "xgboost" else 1e-13
        largest = np.maximum(trees.value.max(axis=1), -trees.value.min(axis=1))
        by_tree = np.maximum.reduceat(np.where(trees.right < 0, largest, 0), trees.starts[:-1])
        base = max(np.abs(trees.base).max(), np.abs(self.trees.base).max())  # XGBoost adds both.
        total = base + np.bincount(trees.column, by_tree).max(initial=0)
        in_scores = unit * (4 + np.sqrt(trees.n_trees)) * total
        if trees.link == "identity":
            return in_scores
        return (in_scores + max(4 * unit, 1e-9)) * (expected if trees.link == "exp" else 1)


def open_trees(model: Any) -> TreeModel:
    """Read a fitted tree ensemble, or say why it cannot be read."""
    wrappers = unwrap(model)
    return TreeModel(wrappers, _adapter(wrappers.final))


def _adapter(final: Any) -> TreeAdapter:
    kind, name, library = type(final), type(final).__name__, _library(final)
    if library in _LIBRARIES and hasattr(kind, "predict"):
        module, reader = _LIBRARIES[library]
        adapter: TreeAdapter = getattr(import_module(f"{__package__}.{module}"), reader)(final)
        return adapter
    known = _BALANCED.get(name) if library == "imblearn" else _ADAPTERS.get(kind)
    if known is None and kind is not ensemble.StackingClassifier:
        raise UnsupportedError(f"{name} is not a tree ensemble of a supported class. {_SUPPORTED}")
    if not len(getattr(final, "estimators_", getattr(final, "_predictors", ()))):
        raise InputError(f"This {name} is not fitted. Call fit first.")
    return _stacked(final) if known is None else known(final)


def _stacked(stack: Any) -> TreeAdapter:
    first = stack.estimators_[0]
    readable = StackedTrees.fits(stack) and hasattr(first, "estimators_")
    forest = _adapter(first) if readable else None
    if not isinstance(forest, ForestTrees):
        raise UnsupportedError(
            "A StackingClassifier can be read only as compress writes it: one forest under a "
            f"LogisticRegression. {_SUPPORTED}"
        )
    return StackedTrees(stack, forest)


def _library(final: Any) -> str:
    return type(final).__module__.partition(".")[0]
