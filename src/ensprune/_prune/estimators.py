"""Fit an ensemble and prune it, as one scikit-learn estimator."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ensprune._adapters import open_ensemble
from ensprune._adapters.calling import shielded
from ensprune._adapters.fitting import (
    check_validation_fraction,
    checked_rows,
    checked_weights,
    held_out_rows,
    keeps_rows_out_of_bag,
    take_rows,
    weight_keywords,
)
from ensprune._adapters.wrappers import unwrap_unfitted
from ensprune._evaluate.metrics import MetricLike
from ensprune._prune.prune import prune
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, UnsupportedError
from ensprune._utils.parameters import as_seed
from ensprune.methods._base import Method
from ensprune.methods._registry import get_method


class _Pruned(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        estimator: Any,
        method: str | Method = "auto",
        *,
        size: int | None = None,
        tolerance: float | None = None,
        max_bytes: int | None = None,
        metric: MetricLike = None,
        cv: Any = None,
        voting: str | None = None,
        validation_fraction: float = 0.25,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.size = size
        self.tolerance = tolerance
        self.max_bytes = max_bytes
        self.metric = metric
        self.cv = cv
        self.voting = voting
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit a clone of the ensemble, and keep only its pruned form.

        Parameters
        ----------
        X : array_like
            The training rows. They reach the ensemble as they are given.
        y : array_like
            Their labels or values.
        sample_weight : array_like of shape (rows,), optional
            How much each row counts, in fitting and in selecting.
        groups : array_like of shape (rows,), optional
            Rows of one group are never divided between fitting and selecting.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        seed = as_seed(self.random_state)
        model = clone(self.estimator)
        rows = self._rows(X, y, sample_weight, groups)
        out_of_bag = groups is None and self._can_select_out_of_bag()
        frozen = isinstance(unwrap_unfitted(model).final, FrozenEstimator)
        fitting = selecting = rows
        if not (out_of_bag or frozen):
            held = self._held_out(rows["y"], rows["groups"], seed)
            fitting = {name: take_rows(values, ~held) for name, values in rows.items()}
            selecting = {name: take_rows(values, held) for name, values in rows.items()}
        if not frozen:
            model.fit(
                shielded(fitting["X"]),
                fitting["y"],
                **weight_keywords(model, fitting["sample_weight"]),
            )
        if open_ensemble(model).regression != isinstance(self, RegressorMixin):
            other = "PrunedClassifier" if isinstance(self, RegressorMixin) else "PrunedRegressor"
            raise InputError(f"{type(self).__name__} got a model of the other task. Use {other}.")
        shared = ("size", "tolerance", "max_bytes", "metric", "cv", "voting", "n_jobs")
        options = {name: value for name in shared if (value := getattr(self, name)) is not None}
        result = prune(
            model,
            method=self.method,
            training_rows=out_of_bag,
            random_state=seed,
            **selecting,
            **options,
        )
        self.estimator_ = result.model
        self.selection_ = result.selection
        return self

    def predict(self, X: Any) -> Any:
        """Predict with the pruned model."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @property
    def n_features_in_(self) -> Any:
        """The number of columns that the pruned model takes."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of those columns, if they had any."""
        return self.estimator_.feature_names_in_

    def _check_parameters(self) -> None:
        if self.estimator is None:
            raise InputError(
                "estimator is None. A frozen ensemble is left out when a fitted "
                f"{type(self).__name__} is pickled or copied; give it again with set_params."
            )
        if isinstance(self.estimator, type | list | tuple | Mapping):
            raise UnsupportedError(
                "estimator must be one instance of an ensemble, such as RandomForestClassifier() "
                "or a VotingClassifier. For a list or dict of fitted models, use prune."
            )
        check_validation_fraction(self.validation_fraction)
        get_method(self.method)

    def _rows(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> dict[str, Any]:
        """Check all but X, which is the ensemble's to check."""
        X, y, groups = checked_rows(X, y, groups, classes=isinstance(self, ClassifierMixin))
        if len(y) < 2:
            raise InputError(f"Pruning needs at least 2 rows, but X has {len(y)} sample(s).")
        weights = checked_weights(sample_weight, len(y))
        return {"X": X, "y": y, "sample_weight": weights, "groups": groups}

    def _can_select_out_of_bag(self) -> bool:
        return (
            not hasattr(self.cv, "split")
            and getattr(get_method(self.method), "out_of_bag", False)
            and keeps_rows_out_of_bag(self.estimator)
        )

    def _held_out(self, y: Array, groups: Any, seed: int) -> Array:
        if not (self.cv is None or isinstance(self.cv, Integral) or hasattr(self.cv, "split")):
            raise InputError(
                "Listed splits cover all rows, but this model selects on held-out rows alone. "
                "Give cv a count or a splitter."
            )
        strata = y if isinstance(self, ClassifierMixin) else None
        return held_out_rows(len(y), self.validation_fraction, strata, groups, self.cv, seed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = self.estimator if self.estimator is not None else getattr(self, "estimator_", None)
        if isinstance(inner, BaseEstimator):
            tags.input_tags = get_tags(inner).input_tags
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Once fitted, leave out every fitted member that `estimator` holds."""
        state = dict(super().__getstate__())
        if "estimator_" in state and isinstance(self.estimator, BaseEstimator):
            parts = (self.estimator, *self.estimator.get_params().values())
            frozen = any(isinstance(part, FrozenEstimator) for part in parts)
            state["estimator"] = None if frozen else clone(self.estimator)
        return state


def _has_probabilities(self: _Pruned) -> bool:
    if hasattr(self, "estimator_"):
        return hasattr(self.estimator_, "predict_proba")
    return self.voting == "soft" or hasattr(self.estimator, "predict_proba")


class PrunedClassifier(ClassifierMixin, _Pruned):  # type: ignore[misc]
    """Fit an ensemble of classifiers, and keep the members that work best together.

    Members are selected out of bag where the model and the method allow it, and otherwise on
    held-out rows. A FrozenEstimator is not refitted, and all the rows are used to select.

    Parameters
    ----------
    estimator : estimator
        An ensemble that `prune` supports, bare or in a Pipeline.
    method : str or Method, default="auto"
        A name from `ensprune.methods.available()`, or a method object.
    size : int, optional
        How many members to keep, as in `select`.
    tolerance : float, optional
        How much of `metric` may be lost against the whole ensemble, as in `select`.
    max_bytes : int, optional
        A limit on the size of the pickled `estimator_`.
    metric : str or callable, optional
        A name, a scorer or a function, as in `select`. By default accuracy, or R² for regression.
    cv : int or scikit-learn splitter, optional
        How to split the rows for cross-validation. By default, into five folds.
    voting : str, optional
        "hard" to count votes, or "soft" to average probabilities. By default, the model's own rule.
    validation_fraction : float, default=0.25
        The share of rows, or of groups, to hold out when members cannot be selected out of bag.
    random_state : int, default=0
        Seeds the split and the method. The ensemble has a seed of its own.
    n_jobs : int, optional
        The number of threads, or -1 for one on each core. The result does not depend on it.

    Attributes
    ----------
    estimator_ : estimator
        The pruned model. It loads and predicts without ensprune.
    selection_ : Selection
        The members that were kept, as positions in the fitted ensemble.
    classes_ : ndarray
        The labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> model = PrunedClassifier(RandomForestClassifier(30, random_state=0), size=5)
    >>> len(model.fit(*load_iris(return_X_y=True)).selection_)
    5
    """

    @property
    def classes_(self) -> Any:
        """The labels, in the order of the columns of `predict_proba`."""
        return self.estimator_.classes_

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the pruned model's probabilities."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)


class PrunedRegressor(RegressorMixin, _Pruned):  # type: ignore[misc]
    """Fit an ensemble of regressors, and keep the members that work best together.

    The members are selected as in `PrunedClassifier`.

    Parameters
    ----------
    estimator : estimator
        An ensemble that `prune` supports, bare or in a Pipeline.
    method : str or Method, default="auto"
        A name from `ensprune.methods.available()`, or a method object.
    size : int, optional
        How many members to keep, as in `select`.
    tolerance : float, optional
        How much of `metric` may be lost against the whole ensemble, as in `select`.
    max_bytes : int, optional
        A limit on the size of the pickled `estimator_`.
    metric : str or callable, optional
        A name, a scorer or a function, as in `select`. By default accuracy, or R² for regression.
    cv : int or scikit-learn splitter, optional
        How to split the rows for cross-validation. By default, into five folds.
    voting : None
        A regressor's members are always averaged.
    validation_fraction : float, default=0.25
        The share of rows, or of groups, to hold out when members cannot be selected out of bag.
    random_state : int, default=0
        Seeds the split and the method. The ensemble has a seed of its own.
    n_jobs : int, optional
        The number of threads, or -1 for one on each core. The result does not depend on it.

    Attributes
    ----------
    estimator_ : estimator
        The pruned model. It loads and predicts without ensprune.
    selection_ : Selection
        The members that were kept, as positions in the fitted ensemble.
    """
