"""A user's own metric: a function of the true and predicted values, or a scikit-learn scorer."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ensprune._evaluate.scorers import regression_loss_of, scorer_call, stand_in
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError

Score = Callable[[Array, Floats, Floats], float]
_WANTS_PROBABILITIES = ("y_score", "y_prob", "y_proba", "proba", "probabilities")


def custom_metric(
    function: Callable[..., float],
    classes: Array | None,
    y: Array | None,
    winners: Callable[[Array], Array],
) -> tuple[str, Score, bool]:
    """Return a name, the score of a joint prediction, and whether greater is better."""
    name = _name(function)
    parameters = _parameters(function)

    def score(codes: Array, output: Floats, weights: Floats) -> float:
        kept = weights > 0  # so that a function without sample weights can still leave rows out
        codes = codes[kept]
        output = output[kept]
        weights = weights[kept]
        keywords = {"sample_weight": weights} if np.ptp(weights) else {}
        truth = codes if classes is None else classes[codes]
        labels = output if classes is None else classes[winners(output)]
        try:
            if parameters[:1] == ["estimator"]:
                value = function(stand_in(classes, labels, output), output, truth, **keywords)
            elif classes is not None and not takes_labels(function):
                value = function(truth, output[:, 1] if len(classes) == 2 else output, **keywords)
            else:
                value = function(truth, labels, **keywords)
            value = float(value)
        except Exception as error:
            raise InputError(
                f"The metric {name} failed with {type(error).__name__}: {error}. It must take "
                "(y_true, y_pred), or (y_true, y_score) for probabilities, and sample_weight if "
                "there are weights, and return a number."
            ) from error
        if not np.isfinite(value):
            raise InputError(f"The metric {name} returned {value}. It must be a finite number.")
        return value

    if y is None:  # Any targets will show which way the metric runs.
        y = np.arange(1.0, 9.0) if classes is None else np.arange(4 * len(classes)) % len(classes)
    return name, score, _greater_is_better(score, classes, y)


def takes_labels(function: Callable[..., float]) -> bool:
    """Whether a function or a scorer judges the predicted labels, and not the probabilities."""
    parameters = _parameters(function)
    if parameters[:1] == ["estimator"]:
        call = scorer_call(function)
        return call is not None and call.takes_labels
    return not set(parameters[1:2]) & set(_WANTS_PROBABILITIES)


def underlying_function(metric: Any) -> tuple[Any, dict[str, Any]]:
    """Return the function inside a partial one or a scorer of values, and its bound keywords."""
    if isinstance(metric, partial):
        return metric.func, metric.keywords
    return regression_loss_of(metric) or (metric, {})


def _name(metric: Any) -> str:
    """The brackets keep it from being taken for a built-in metric."""
    if call := scorer_call(metric):
        return f"{'neg_' if call.negated else ''}{call.function_name}()"
    function, _ = underlying_function(metric)
    return f"{getattr(function, '__name__', 'custom')}()"


def _parameters(function: Callable[..., float]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # built-ins may have no signature
        return []


def _greater_is_better(score: Score, classes: Array | None, y: Array) -> bool:
    """Try near-perfect predictions against poor ones, so that a loss is never maximised."""
    if classes is None:
        spread = y.std() or 1.0
        # A deviance refuses a prediction of 0, even for a count of 0.
        good = np.where((y == 0) & (y.min() >= 0), 1e-9 * spread, y)
        poor = y + spread * np.resize([0.5, 1.5], len(y))
    else:
        sure = 0.9 * np.eye(len(classes)) + 0.1 / len(classes)
        good = sure[y]
        poor = sure[(y + 1) % len(classes)]
    return score(y, good, np.ones(len(y))) >= score(y, poor, np.ones(len(y)))
