"""scikit-learn's ensembles, and what its other estimators demand of their columns."""

from typing import Any, ClassVar

import numpy as np
from sklearn import ensemble
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import QuantileRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from ensprune._adapters.base import BOOSTED, Adapter, Kind, Stub
from ensprune._adapters.family import Family
from ensprune._adapters.predictor import NetworkReader, TreeReader
from ensprune._task import Bounds
from ensprune._utils.arrays import EXACT_IN_FLOAT
from ensprune._utils.errors import InputError, UnsupportedError

# Classes are matched exactly: a subclass may draw, vote or predict otherwise.
FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BAGGING = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
VOTING = (ensemble.VotingClassifier, ensemble.VotingRegressor)
_STACKING = (ensemble.StackingClassifier, ensemble.StackingRegressor)
_GRADIENT = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)


class ScikitLearn(Adapter):
    package = "sklearn"
    title = "scikit-learn"
    most_categories = 255
    prunable: ClassVar[tuple[str, ...]] = tuple(
        kind.__name__
        for kind in (*FORESTS, *BAGGING, *VOTING, *_STACKING, ensemble.AdaBoostClassifier)
    )
    compressible: ClassVar[tuple[str, ...]] = (
        "RandomForest",
        "ExtraTrees",
        "Bagging of decision trees",
        "GradientBoosting",
        "HistGradientBoosting",
    )

    def column_kinds(self, model: Any, n_columns: int) -> dict[int, Kind]:
        if hasattr(model, "categories_"):
            return dict(enumerate(map(_kind, model.categories_)))
        if hasattr(model, "build_analyzer"):
            return {j: [] for j in range(n_columns)}
        if isinstance(model, SimpleImputer):
            takes_either = model.strategy not in ("mean", "median")
        else:
            takes_either = (
                not type(model).__module__.startswith("sklearn.")
                or isinstance(model, FunctionTransformer | MissingIndicator)
                or isinstance(getattr(model, "estimator", None), Pipeline)
            )
        if takes_either:
            return {}
        native = {j: _kind(known) for j, known in native_categories(model).items()}
        return dict.fromkeys(range(n_columns)) | native

    def fits_mean(self, model: Any) -> bool:
        medians = getattr(model, "criterion", None) == "absolute_error"
        return super().fits_mean(model) and not (medians or isinstance(model, QuantileRegressor))

    def bounds(self, model: Any) -> Bounds | None:
        from ensprune._adapters.sklearn.cart import bounds_of

        if type(model) in (DecisionTreeRegressor, ExtraTreeRegressor):
            return bounds_of([model])
        if type(model) is KNeighborsRegressor and not callable(model.weights):
            return Bounds(float(model._y.min()), float(model._y.max()))
        return None

    def bounds_of_output(self, model: Any, output: int) -> Bounds | None:
        members = getattr(model, "estimators_", [model])
        if not all(type(one) in (DecisionTreeRegressor, ExtraTreeRegressor) for one in members):
            return None
        values = [one.tree_.value[:, output, 0] for one in members]
        return Bounds(
            float(min(own.min() for own in values)), float(max(own.max() for own in values))
        )

    def family(self, model: Any) -> type[Family] | None:
        from ensprune._adapters.sklearn import adaboost, bagging, forest, stacking, voting

        families: dict[type, type[Family]] = {
            **dict.fromkeys(FORESTS, forest.Forest),
            **dict.fromkeys(BAGGING, bagging.Bagging),
            **dict.fromkeys(VOTING, voting.Voting),
            **dict.fromkeys(_STACKING, stacking.Stacking),
            ensemble.AdaBoostClassifier: adaboost.AdaBoost,
        }
        return families.get(type(model))

    def why_not_prunable(self, model: Any) -> str:
        if type(model) in (*_GRADIENT, *_HISTOGRAM):
            return BOOSTED
        if hasattr(model, "calibrated_classifiers_"):
            return "its calibrators were fitted to the scores of all the members together"
        if type(model) is ensemble.AdaBoostRegressor:
            return "it takes a weighted median, which is neither a vote nor a mean"
        return super().why_not_prunable(model)

    def trees(self, model: Any) -> TreeReader | None:
        from ensprune._adapters.sklearn import boosted_trees, forest_trees

        readers: dict[type, Any] = {
            **dict.fromkeys(FORESTS, forest_trees.ForestTrees),
            **dict.fromkeys(BAGGING, forest_trees.BaggedTrees),
            **dict.fromkeys(_GRADIENT, boosted_trees.GradientTrees),
            **dict.fromkeys(_HISTOGRAM, boosted_trees.HistogramTrees),
            ensemble.StackingClassifier: forest_trees.StackedTrees,
        }
        reader = readers.get(type(model))
        if reader is None or not forest_trees.holds_only_trees(fitted(model)):
            return None
        return reader(model)  # type: ignore[no-any-return]

    def exportable_trees(self, model: Any) -> TreeReader | None:
        from ensprune._adapters.sklearn.voted_trees import VotedTrees

        votes = type(model) in (*VOTING, ensemble.AdaBoostClassifier)
        return VotedTrees(fitted(model)) if votes else self.trees(model)

    def network(self, model: Any) -> NetworkReader | None:
        from ensprune._adapters.sklearn.networks import NETWORKS, ScikitNetwork

        return ScikitNetwork(model) if type(model) in NETWORKS else None

    def stub(self, wanted: Stub) -> Any:
        if not np.isnan(wanted.missing):
            raise UnsupportedError(f"it cannot read {wanted.missing:g} as a missing value")
        categorical = np.isin(np.arange(wanted.X.shape[1]), wanted.categorical)
        # It moves the categorical columns first, and counts its interactions' columns after that.
        place = np.argsort(np.argsort(~categorical, kind="stable"))
        options = {
            "max_iter": 1,
            "early_stopping": False,
            "categorical_features": wanted.categorical or None,
            "monotonic_cst": wanted.monotone,
            "interaction_cst": [place[one].tolist() for one in wanted.interactions or ()] or None,
            "random_state": 0,
        }
        if wanted.link in ("logistic", "softmax"):
            return ensemble.HistGradientBoostingClassifier(**options).fit(wanted.X, wanted.y)
        loss = "poisson" if wanted.link == "exp" else "squared_error"
        return ensemble.HistGradientBoostingRegressor(loss, **options).fit(wanted.X, wanted.y)

    def tree_sizes(self, model: Any) -> list[int] | None:
        if hasattr(model, "tree_"):
            return [int(model.tree_.node_count)]
        if hasattr(model, "coefs_"):  # A network's weights and biases count as its nodes.
            return [sum(part.size for part in (*model.coefs_, *model.intercepts_))]
        if hasattr(model, "_predictors"):
            return [len(tree.nodes) for trees in model._predictors for tree in trees]
        return [] if type(model).__name__ == "_ConstantPredictor" else None  # of a OneVsRest


def fitted(model: Any) -> Any:
    """Return an ensemble, unless it has no members yet."""
    if not len(getattr(model, "estimators_", getattr(model, "_predictors", ()))):
        raise InputError(f"This {type(model).__name__} is not fitted. Call fit first.")
    return model


def native_categories(model: Any) -> dict[int, Any]:
    """Map the columns that trees split on as categories to those, in the order of their codes."""
    marked = getattr(model, "is_categorical_", None)
    if marked is None or getattr(model, "_preprocessor", None) is None:
        return {}
    encoder = model._preprocessor.transformers_[0][1]
    return dict(zip(np.flatnonzero(marked).tolist(), encoder.categories_, strict=True))


def _kind(categories: Any) -> Kind:
    if categories.dtype.kind in "iu" and np.abs(categories.astype(float)).max() >= EXACT_IN_FLOAT:
        return list(categories.tolist())  # Such codes must not be taken for numbers.
    return None if categories.dtype.kind in "biuf" else list(categories)
