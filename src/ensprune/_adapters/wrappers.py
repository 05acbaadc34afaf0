"""See through Pipelines, search objects and FrozenEstimator, and put them back on."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ensprune._utils.errors import EnspruneError, InputError, listing


@dataclass(frozen=True)
class Unwrapped:
    """A final estimator, and the Pipelines and FrozenEstimators around it, outermost first."""

    final: Any
    layers: tuple[Any, ...]

    @property
    def steps(self) -> list[tuple[str, Any]]:
        """The named steps before the final estimator, in the order that rows meet them."""
        return [
            (name, step)
            for layer in self.layers
            if isinstance(layer, Pipeline)
            for name, step in layer.steps[:-1]
            if step is not None and not isinstance(step, str)
        ]

    def transform(self, X: Any) -> Any:
        """Return X as the final estimator receives it when the model predicts."""
        X = shielded(X) if self.steps else X
        with reading_rows():
            for _, step in self.steps:
                if not _resamples(step):  # Samplers act during fit alone.
                    X = step.transform(X)
        return X

    def wrap(self, replacement: Any) -> Any:
        """Put copies of the layers around `replacement`. A search object is not put back."""
        for layer in reversed(self.layers):
            inner = layer.steps[-1][1] if isinstance(layer, Pipeline) else layer.estimator
            # Told that it has copied `inner` already, deepcopy puts the replacement in its place.
            replacement = copy.deepcopy(layer, {id(inner): replacement})
        return replacement

    def resampling_steps(self) -> list[str]:
        """Name the steps that added or dropped rows during fit."""
        return [name for name, step in self.steps if any(map(_resamples, _parts(step)))]

    def supervised_steps(self) -> list[str]:
        """Name the steps that learned from y, as far as their tags and signatures tell."""
        return [name for name, step in self.steps if any(map(_needs_y, _parts(step)))]


def unwrap(model: Any) -> Unwrapped:
    """Find the estimator that makes a model's predictions."""
    layers = []
    while True:
        if isinstance(model, type):
            raise InputError(
                f"{model.__name__} is a class, not a fitted model. Pass an instance that has been "
                f"fitted, such as {model.__name__}(...).fit(X, y)."
            )
        if isinstance(model, FrozenEstimator):
            layers.append(model)
            model = model.estimator
        elif isinstance(model, Pipeline) and model.steps:
            layers.append(model)
            model = model.steps[-1][1]
        elif isinstance(model, BaseSearchCV):
            if not hasattr(model, "best_estimator_"):
                raise InputError(
                    f"This {type(model).__name__} has no best_estimator_: it is not fitted, or "
                    "has refit=False. Fit it with refit=True."
                )
            model = model.best_estimator_
        elif hasattr(model, "selection_") and type(model).__module__.startswith("ensprune."):
            model = model.estimator_  # A fitted PrunedClassifier or PrunedRegressor.
        else:
            return Unwrapped(model, tuple(layers))


def unwrap_unfitted(estimator: Any) -> Unwrapped:
    """Look through the Pipelines of a model that is yet to be fitted, and nothing else."""
    layers = []
    while isinstance(estimator, Pipeline) and estimator.steps:
        layers.append(estimator)
        estimator = estimator.steps[-1][1]
    return Unwrapped(estimator, tuple(layers))


def shielded(X: Any) -> Any:
    """Copy X before a step sees it: one with `copy=False` writes into its input."""
    return X.copy() if hasattr(X, "copy") else X


def check_column_order(model: Any, X: Any, who: str = "The model") -> None:
    """Refuse reordered columns, which LightGBM would read by position without a word."""
    if not hasattr(X, "columns"):
        return
    known = (
        model.feature_name()
        if callable(getattr(model, "feature_name", None))
        else getattr(model, "feature_names_in_", ())
    )
    fitted, given = ([str(name).replace(" ", "_") for name in part] for part in (known, X.columns))
    if fitted != given and sorted(fitted) == sorted(given):
        raise InputError(
            f"{who} was fitted with these feature names in another order: {listing(known)}. Put "
            "the columns of X in that order."
        )


@contextmanager
def reading_rows(who: str = "The model") -> Iterator[None]:
    """Turn whatever the user's model raises on X into an InputError that keeps the cause."""
    try:
        yield
    except (EnspruneError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{who} could not predict on X. Pass rows with the columns and types that it was "
            f"fitted on. It raised {type(error).__name__}: {' '.join(str(error).split())}"
        ) from error


def _parts(step: Any) -> list[Any]:
    """List a step and the estimators nested in it."""
    # IterativeImputer's regressor learns one column from the others, never from y.
    if not isinstance(step, BaseEstimator) or type(step).__name__ == "IterativeImputer":
        return [step]
    nested = [value for key, value in step.get_params().items() if "__" not in key]
    fitted = [value for value in nested if hasattr(value, "fit") and not isinstance(value, type)]
    return [step, *(part for value in fitted for part in _parts(value))]


def _resamples(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def _needs_y(step: Any) -> bool:
    if isinstance(step, BaseEstimator) and get_tags(step).target_tags.required:
        return True
    if hasattr(step, "score_func"):  # SelectKBest and its kin are tagged as if y were optional.
        return True
    y = inspect.signature(step.fit).parameters.get("y") if hasattr(step, "fit") else None
    return y is not None and y.default is y.empty and not isinstance(step, FrozenEstimator)
