"""See through Pipelines, search objects and FrozenEstimator, and put them back on.

A wrapper has two stages: it may change the rows on their way in, and the answers on their way out.
"""

import copy
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import get_tags

from ensprune._utils.arrays import Floats
from ensprune._utils.errors import EnspruneError, InputError


@dataclass(frozen=True)
class Layer:
    """One wrapper, and the model inside it."""

    wrapper: Any
    inner: Any
    steps: tuple[tuple[str, Any], ...] = ()  # the named steps that rows meet on the way in

    def answer(self, output: Floats) -> Floats:
        """Turn the inner model's probabilities or values into the wrapper's."""
        return output

    def around(self, replacement: Any) -> Any:
        """Copy the wrapper, with another model inside."""
        # Told that it has copied `inner` already, deepcopy puts the replacement in its place.
        return copy.deepcopy(self.wrapper, {id(self.inner): replacement})


@dataclass(frozen=True)
class Unwrapped:
    """A final estimator, and the layers around it, outermost first."""

    final: Any
    layers: tuple[Layer, ...]

    @property
    def steps(self) -> list[tuple[str, Any]]:
        """The named steps before the final estimator, in the order that rows meet them."""
        return [step for layer in self.layers for step in layer.steps]

    def transform(self, X: Any) -> Any:
        """Return X as the final estimator receives it when the model predicts."""
        X = shielded(X) if self.steps else X
        with reading_rows():
            for _, step in self.steps:
                if not _resamples(step):  # Samplers act during fit alone.
                    X = step.transform(X)
        return X

    def answer(self, output: Floats) -> Floats:
        """Turn the final estimator's probabilities or values into the model's."""
        for layer in reversed(self.layers):
            output = layer.answer(output)
        return output

    def wrap(self, replacement: Any) -> Any:
        """Put copies of the layers around `replacement`. A search object is not put back."""
        for layer in reversed(self.layers):
            replacement = layer.around(replacement)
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
            layers.append(Layer(model, model.estimator))
            model = model.estimator
        elif isinstance(model, Pipeline) and model.steps:
            layers.append(_pipeline_layer(model))
            model = layers[-1].inner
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
        layers.append(_pipeline_layer(estimator))
        estimator = layers[-1].inner
    return Unwrapped(estimator, tuple(layers))


def _pipeline_layer(pipeline: Any) -> Layer:
    *steps, (_, final) = pipeline.steps
    active = [(name, step) for name, step in steps if not isinstance(step, str | None)]
    return Layer(pipeline, final, tuple(active))


def models_in(model: Any) -> list[Any]:
    """Return the models of a list or a dict, or the one model."""
    if isinstance(model, Mapping):
        return list(model.values())
    if not isinstance(model, list | tuple):
        return [model]
    return [item[1] if isinstance(item, tuple) and len(item) == 2 else item for item in model]


def shielded(X: Any) -> Any:
    """Copy X before a step sees it: one with `copy=False` writes into its input."""
    return X.copy() if hasattr(X, "copy") else X


def without_warnings(model: Any) -> Any:
    """Copy the steps of a model so that they keep quiet about unseen categories.

    This is for rows that the user did not pass. A warning filter would act on every thread.
    """
    parts = unwrap(model)
    # deepcopy notes here what it has copied, and takes a predictor to be copied already.
    copies = {id(parts.final): parts.final} if hasattr(parts.final, "predict") else {}
    quiet = copy.deepcopy(model, copies)
    for part in list(copies.values()):
        if isinstance(part, OneHotEncoder):
            part._transform = partial(_without_warning, part._transform)
    return quiet


def _without_warning(transform: Any, X: Any, **options: Any) -> Any:
    return transform(X, **options | {"warn_on_unknown": False})


@contextmanager
def reading_rows(who: str = "The model") -> Iterator[None]:
    """Turn whatever the user's model raises on X into an InputError that keeps the cause."""
    try:
        yield
    except (EnspruneError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).partition("Stack trace")[0]  # Native code may append its own.
        raise InputError(
            f"{who} could not predict on X. Pass rows with the columns and types that it was "
            f"fitted on. It raised {type(error).__name__}: {' '.join(reason.split())}"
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
