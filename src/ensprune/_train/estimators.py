"""Fit a model and compress it, as one scikit-learn estimator."""

from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ensprune._adapters.calling import shielded
from ensprune._adapters.fitting import (
    check_validation_fraction,
    checked_rows,
    checked_weights,
    held_out_rows,
    take_rows,
    weight_keywords,
)
from ensprune._adapters.tasks import classes_of
from ensprune._compress.compress import compress
from ensprune._evaluate.metrics import MetricLike
from ensprune._train.train import encoder_for_trees
from ensprune._utils.errors import InputError
from ensprune._utils.parameters import as_seed

_LIMITS = ("max_nodes", "max_bytes", "max_flash", "max_inputs")


class _Compressed(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        estimator: Any = None,
        *,
        max_nodes: int | None = None,
        max_bytes: int | None = None,
        max_flash: int | None = None,
        max_inputs: int | None = None,
        tolerance: float | None = None,
        metric: MetricLike = None,
        imitate: bool | None = None,
        into: str | None = None,
        keep_steps: bool = True,
        device: str = "cortex-m4",
        validation_fraction: float = 0.25,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.estimator = estimator
        self.max_nodes = max_nodes
        self.max_bytes = max_bytes
        self.max_flash = max_flash
        self.max_inputs = max_inputs
        self.tolerance = tolerance
        self.metric = metric
        self.imitate = imitate
        self.into = into
        self.keep_steps = keep_steps
        self.device = device
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit a clone of the estimator, and keep only its compressed form.

        Parameters
        ----------
        X : array_like
            The training rows. They reach the estimator as they are given.
        y : array_like
            Their labels or values.
        sample_weight : array_like of shape (rows,), optional
            How much each row counts.
        groups : array_like of shape (rows,), optional
            Rows of one group are never divided between fitting and validating.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_validation_fraction(self.validation_fraction)
        classifies = isinstance(self, ClassifierMixin)
        X, y, groups = checked_rows(X, y, groups, classes=classifies)
        if len(y) < 2:
            raise InputError(f"Compressing needs at least 2 rows, but X has {len(y)} sample(s).")
        validate_data(self, X, skip_check_array=True)
        rows = X, y, checked_weights(sample_weight, len(y))
        seed = as_seed(self.random_state)
        validation = None
        if self.tolerance is not None or all(getattr(self, name) is None for name in _LIMITS):
            strata = y if classifies else None
            held = held_out_rows(len(y), self.validation_fraction, strata, groups, None, seed)
            validation = tuple(take_rows(part, held) for part in rows)
            rows = take_rows(X, ~held), take_rows(y, ~held), take_rows(rows[2], ~held)
        parent = self._default(rows[0], seed) if self.estimator is None else clone(self.estimator)
        parent.fit(shielded(rows[0]), rows[1], **weight_keywords(parent, rows[2]))
        if (classes_of(parent) is not None) != classifies:
            other = "CompressedRegressor" if classifies else "CompressedClassifier"
            raise InputError(f"{type(self).__name__} got a model of the other task. Use {other}.")
        options = self.get_params(deep=False) | {"random_state": seed}
        del options["estimator"], options["validation_fraction"]
        result = compress(
            parent, *rows[:2], sample_weight=rows[2], validation=validation, **options
        )
        self.estimator_ = result.model
        self.n_nodes_ = result.n_nodes
        self.inputs_ = result.inputs
        self.tolerance_met_ = result.tolerance_met
        return self

    def predict(self, X: Any) -> Any:
        """Predict with the compressed model."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    def _default(self, X: Any, seed: int) -> Any:
        kind = (
            RandomForestClassifier if isinstance(self, ClassifierMixin) else RandomForestRegressor
        )
        forest = kind(random_state=seed)
        has_text = (
            isinstance(X, pd.DataFrame)
            and len(X.select_dtypes(["number", "bool"]).columns) < X.shape[1]
        )
        return make_pipeline(encoder_for_trees(X), forest) if has_text else forest

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = self._default(None, 0) if self.estimator is None else self.estimator
        if isinstance(inner, BaseEstimator):
            tags.input_tags = get_tags(inner).input_tags
        return tags


_DOCUMENTATION = """Fit a {kind}, and replace it with a small one.

    With a tolerance, or with no budget at all, some rows are held out to choose the size.

    Parameters
    ----------
    estimator : estimator, optional
        Any {kind}. By default a random forest, behind an encoder if X holds text.
    max_nodes, max_bytes, max_flash, max_inputs, tolerance : optional
        The budget, as in `compress`. With none, the tolerance is 0.005.
    metric, imitate, into, keep_steps, device, random_state, n_jobs, progress : optional
        As in `compress`.
    validation_fraction : float, default=0.25
        The share of rows, or of groups, to hold out for a tolerance.

    Attributes
    ----------
    estimator_ : estimator
        The small model. It loads and predicts without ensprune.
    n_nodes_, inputs_, tolerance_met_
        As on the result of `compress`.
    """


class CompressedClassifier(ClassifierMixin, _Compressed):  # type: ignore[misc]
    __doc__ = _DOCUMENTATION.format(kind="classifier")

    @property
    def classes_(self) -> Any:
        """The labels, in the order of the columns of `predict_proba`."""
        return self.estimator_.classes_

    def predict_proba(self, X: Any) -> Any:
        """Return the compressed model's probabilities."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)


class CompressedRegressor(RegressorMixin, _Compressed):  # type: ignore[misc]
    __doc__ = _DOCUMENTATION.format(kind="regressor")
